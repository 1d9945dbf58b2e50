"""Reading files as changes: each row replaces or deletes the record that it names."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from stream_dq.errors import InputError, RecordError
from stream_dq.files.grid import ROUNDED_NUMBER
from stream_dq.files.ids import (
    JOINED_KEY,
    IdColumns,
    IdLog,
    declared_column,
    declared_ids,
    find_column,
    source_column,
)
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.reading import STANDARD_INPUT, open_table
from stream_dq.files.table import DatabaseTable, Input, Table, reject
from stream_dq.records import DELETED_FIELD, ITEM, Change, Origin, Reject, fold_column, is_deleted
from stream_dq.reporting import Warn, ignore, log_warning
from stream_dq.spec.sources import Source

FieldCheck = Callable[[str, tuple[str, ...]], None]


def read_changes(
    paths: Sequence[Input],
    *,
    need_ids: bool = False,
    on_warning: Warn = log_warning,
    sources: Mapping[str, Source] | None = None,
    ids: IdColumns | None = None,
    options: FileOptions = UNSTATED,
    check: FieldCheck | None = None,
    may_repeat: str = "",
) -> Iterator[Change | Reject]:
    """Every row of every file, in order.

    A row that repeats an id replaces the earlier one; `on_warning` hears of each when its file
    ends. Without `need_ids`, a file that has no id column has its rows numbered from 1.
    `ids`, then a spec's `sources`, then a primary key may name another id column. `check` sees each
    upsert's source and field names, and may reject it by raising RecordError. No warning names
    the repeated ids of the source `may_repeat`, whose rows may yet turn out to add up.
    """
    ids = ids or IdColumns()
    for path in paths:
        if isinstance(path, Path) and path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path}: cannot be read: No such file or directory")
    _check_stems(paths, options)
    check_ids(paths, ids, options)
    pipes = [path for path in paths if _is_pipe(path)]
    for path in paths:
        with open_table(path, on_warning=on_warning, options=options) as table:
            ids.column_of(table, default_source(path))
            pipes = [each for each in pipes if each != path]
            if not pipes:
                ids.check_used()
            rows = _RowReader(table, default_source(path), sources, ids, may_repeat)
            if need_ids:
                rows.refuse_other_ids()
            if need_ids and table.columns and not rows.has_ids():
                raise InputError(
                    f'{table.name} has no "id" column, and row numbers would not name the same '
                    "records next time. Name the column with --id, or as the source's id_field in "
                    f"the spec. It has: {', '.join(table.columns)}."
                )
            if isinstance(path, DatabaseTable) and table.columns and not rows.has_ids():
                on_warning(
                    f'{path} has no primary key and no "id" column, so its rows are numbered, and '
                    "the result cannot be joined to it. Name a column with --id."
                )
            yield from _with_further_rows(rows.changes(need_ids, on_warning, check), sources or {})


def check_ids(paths: Sequence[Input], ids: IdColumns, options: FileOptions) -> None:
    """Show `ids` the files' columns before any row is read. A pipe must wait for its turn."""
    for path in paths:
        if ids.names and not _is_pipe(path):
            with open_table(path, on_warning=ignore, options=options) as table:
                ids.column_of(table, default_source(path))


def _with_further_rows(
    items: Iterator[Change | Reject], sources: Mapping[str, Source]
) -> Iterator[Change | Reject]:
    if not any(source.further_rows for source in sources.values()):
        return items
    return _joining_rows(items, sources)


def _joining_rows(
    items: Iterator[Change | Reject], sources: Mapping[str, Source]
) -> Iterator[Change | Reject]:
    """A record whose rows add up is held until its file ends, since they may stand anywhere."""
    held: dict[tuple[str, str], list[Change]] = {}
    for item in items:
        if isinstance(item, Reject) or not _adds_rows(sources, item.source):
            yield item
        elif item.deleted:
            held.pop((item.source, item.id), None)
            yield item
        else:
            held.setdefault((item.source, item.id), []).append(item)
    for (source, id), rows in held.items():
        listed = set(map(fold_column, sources[source].further_rows))
        fields = {}
        for name in dict.fromkeys(name for row in rows for name in row.fields):
            cells = [row.fields.get(name, "") for row in rows]
            if fold_column(name) in listed:
                # Blanks and repeats stay, so that each given name stands beside its surname.
                fields[name] = ITEM.join(cells).rstrip(ITEM)
            else:
                fields[name] = "; ".join(dict.fromkeys(filter(None, cells)))
        yield Change(source, id, fields, origin=rows[0].origin)


def _adds_rows(sources: Mapping[str, Source], name: str) -> bool:
    return name in sources and bool(sources[name].further_rows)


class _RowReader:
    """One file's rows, as changes."""

    def __init__(
        self,
        table: Table,
        stem: str,
        sources: Mapping[str, Source] | None,
        ids: IdColumns,
        may_repeat: str,
    ) -> None:
        """`sources` is None while a spec is yet to be learned."""
        self._has_spec, sources = sources is not None, sources or {}
        self._table, self._stem, self._sources, self._ids = table, stem, sources, ids
        self._repeating = {may_repeat, *(name for name in sources if _adds_rows(sources, name))}
        self._missing_ids: set[str] = set()

    def has_ids(self) -> bool:
        names = [*self._sources] if source_column(self._table) else []
        return any(self._id_column(source)[0] for source in [self._stem, *names])

    def refuse_other_ids(self) -> None:
        """Ids from another column than the spec's would replace other people's stored records.

        A file with a source column has its ids under "id", as `export --records` writes them.
        """
        table, stem = self._table, self._stem
        declared = declared_ids(self._sources, stem)
        column, _ = self._id_column(stem)
        if not declared or not column or source_column(table):
            return
        if not self._ids.column_of(table, stem) and not declared_column(table, self._sources, stem):
            raise InputError(
                f'{table.name} has no column "{declared[0]}", which the spec names as the id. '
                f'Rename the right column, or if "{column}" holds the same ids, give --id {column}.'
            )

    def changes(
        self, need_ids: bool, warn: Warn, check: FieldCheck | None
    ) -> Iterator[Change | Reject]:
        table, known = self._table, -1
        name, columns, log = table.name, table.columns, IdLog()
        checked: set[str] = set()
        for number, row in enumerate(table, 1):
            if isinstance(row, Reject):
                row.id = self._id_in(row)
                yield row
                continue
            if len(columns) != known:
                known, id_column_of = len(columns), cache(partial(self._note_id_column, warn))
                sources_column = source_column(table)
                deleted_column = find_column(table, DELETED_FIELD)
            fields = row.fields
            try:
                source = _checked_source(fields[sources_column]) if sources_column else self._stem
                id_column, is_data = id_column_of(source)
                if need_ids and not id_column:
                    raise RecordError(f'the file has no id column for the source "{source}"')
                id = _checked_id(fields[id_column]) if id_column else str(number)
                deleted = is_deleted(fields[deleted_column]) if deleted_column else False
                if check and not deleted and (row.given is not None or source not in checked):
                    special = (sources_column, deleted_column, None if is_data else id_column)
                    given = fields if row.given is None else row.given
                    _check_names(check, source, [n for n in given if n not in special], table.key)
                    checked.add(source)
            except RecordError as error:
                refused = reject(name, row.line, json.dumps(fields, ensure_ascii=False), str(error))
                refused.id = self._id_in(refused)
                yield refused
                continue
            if id_column:
                if source not in self._repeating:
                    log.add(source, id, row.line, deleted)
                if not is_data:
                    del fields[id_column]
            if sources_column:
                fields.pop(sources_column, None)
            if deleted_column:
                fields.pop(deleted_column, None)
            yield Change(source, id, fields, deleted, Origin(name, row.line))
        log.report(name, warn)

    def _id_in(self, row: Reject) -> str:
        """Of a rejected row, if it shows one. Only in the first cell can it not have shifted."""
        column, _ = self._id_column(self._stem)
        text = (row.origin.value or b"").decode(errors="replace")
        found = None
        if column and text.lstrip().startswith("{"):
            found = re.search(rf'"{re.escape(column)}"\s*:\s*"?([^",}}]*)[",}}]', text)
        elif column and column == self._table.columns[0]:
            found = re.match(r'"?([^",;|\t]*)"?[,;|\t]', text)
        if not found or "\\" in found[1]:  # An escape, so the id is another text.
            return ""
        try:
            return _checked_id(found[1])
        except RecordError:
            return ""

    def _id_column(self, source: str) -> tuple[str | None, bool]:
        """Also whether it stays among the fields, as a spec's id_field does in a message."""
        plain = find_column(self._table, "id")
        declared = declared_column(self._table, self._sources, self._stem, source)
        named = self._ids.column_of(self._table, self._stem) or declared
        if not named and (key := self._table.key):
            # A spec may match on a natural key, such as an e-mail address.
            return key, self._has_spec and key not in (plain, JOINED_KEY)
        column = named or plain
        return column, column == declared != plain

    def _note_id_column(self, warn: Warn, source: str) -> tuple[str | None, bool]:
        named = self._ids.column_of(self._table, self._stem)
        chosen = named or self._table.key
        if chosen and chosen not in (find_column(self._table, "id"), JOINED_KEY):
            self._ids.by_source.setdefault(source, chosen)
        if not named and not declared_column(self._table, self._sources, self._stem, source):
            self._warn_of_missing_id(warn, source)
        return self._id_column(source)

    def _warn_of_missing_id(self, warn: Warn, source: str) -> None:
        """Another column's ids may name other records, which the rows would then replace."""
        declared = declared_ids(self._sources, self._stem, source)
        if declared and declared[0] not in self._missing_ids:
            self._missing_ids.add(declared[0])
            plain = self._table.key or find_column(self._table, "id")
            instead = f'"{plain}" gives the ids' if plain else "its rows have no ids of their own"
            warn(
                f'{self._table.name} has no column "{declared[0]}", which the spec names as the '
                f"id, so {instead}. Rename the right column, or name it with --id."
            )


def _check_names(check: FieldCheck, source: str, names: list[str], key: str | None) -> None:
    """A spec need not know a table's primary key, yet that may be the only column it reads."""
    try:
        check(source, tuple([name for name in names if name != key]))
    except RecordError:
        if key not in names:
            raise
        check(source, tuple(names))


def _is_pipe(path: Input) -> bool:
    """A pipe can be read only once."""
    return isinstance(path, Path) and not path.is_file()


def default_source(path: Input) -> str:
    """That of the rows, unless they have a "source" column."""
    if not isinstance(path, Path):
        return path.name
    return "stdin" if path == STANDARD_INPUT else path.stem


def _check_stems(paths: Sequence[Input], options: FileOptions) -> None:
    """Before any row is read: two files must not fall into one source by their names alone."""
    stems = [default_source(path) for path in paths]
    unnamed: dict[str, Input] = {}
    for path, stem in zip(paths, stems, strict=True):
        if stems.count(stem) == 1 or _names_sources(path, options):
            continue
        if stem in unnamed:
            advice = 'Rename one file, or give them a "source" column.'
            if isinstance(path, DatabaseTable):
                advice = f"Give one another name, as in URL#other={path.table}."
            raise InputError(
                f'{unnamed[stem]} and {path} would both be the source "{stem}", so their ids '
                f"would clash. {advice}"
            )
        unnamed[stem] = path


def _names_sources(path: Input, options: FileOptions) -> bool:
    if _is_pipe(path):
        return False
    with open_table(path, on_warning=ignore, options=options) as table:
        return source_column(table) is not None


def _checked_id(text: str) -> str:
    if not (id := text.strip()):
        raise RecordError("the id is empty")
    if "E+" in id and ROUNDED_NUMBER.fullmatch(id):
        raise RecordError("a spreadsheet has rounded the id; export that column as text")
    return id


def _checked_source(text: str) -> str:
    if not (source := text.strip()):
        raise RecordError("the source is empty")
    return source
