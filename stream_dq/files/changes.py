"""Reading files as changes: each row replaces or deletes the record that it names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from stream_dq.errors import InputError, RecordError
from stream_dq.files.grid import ROUNDED_NUMBER
from stream_dq.files.reading import STANDARD_INPUT, open_table
from stream_dq.files.repeats import IdLog
from stream_dq.files.table import Table, reject
from stream_dq.records import DELETED_FIELD, Change, Origin, Reject, is_true
from stream_dq.reporting import Warn, ignore, log_warning
from stream_dq.spec.sources import Source

_FALSE = frozenset({"", "false", "f", "no", "n", "0", "null", "none"})


def read_changes(
    paths: Sequence[Path],
    *,
    need_ids: bool = False,
    on_warning: Warn = log_warning,
    sources: Mapping[str, Source] | None = None,
) -> Iterator[Change | Reject]:
    """Every row of every file, in order.

    A row that repeats an id replaces the earlier one; `on_warning` hears of each when its file
    ends. Without `need_ids`, a file that has no id column has its rows numbered from 1.
    A spec's `sources` may name another id column.
    """
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError(f"{path}: cannot be read: No such file or directory")
    _check_stems(paths)
    for path in paths:
        with open_table(path, on_warning=on_warning) as table:
            id_field = _id_field(sources or {}, _stem(path))
            if need_ids and table.columns and _id_column(table, id_field) is None:
                raise InputError(
                    f'{table.name} has no "id" column, and row numbers would not name the same '
                    "records next time. Add or rename one, or give the source an id_field in the "
                    f"spec. It has: {', '.join(table.columns)}."
                )
            yield from _changes(table, _stem(path), id_field, on_warning)


def find_column(table: Table, wanted: str) -> str | None:
    """The table's spelling of a column with a fixed name, such as "id"."""
    found = [name for name in table.columns if name.casefold().replace(" ", "_") == wanted]
    if len(found) > 1:
        raise InputError(
            f'{table.name}: both "{found[0]}" and "{found[1]}" could be "{wanted}". Rename one.'
        )
    return found[0] if found else None


def _id_field(sources: Mapping[str, Source], stem: str) -> str:
    """As named by the file's own source, or by a spec's only one."""
    source = next(iter(sources.values())) if len(sources) == 1 else sources.get(stem, Source())
    return source.id_field or ("cluster_id" if source.golden else "")


def _id_column(table: Table, id_field: str) -> str | None:
    named = id_field and find_column(table, id_field.casefold().replace(" ", "_"))
    return named or find_column(table, "id")


def _stem(path: Path) -> str:
    return "stdin" if path == STANDARD_INPUT else path.stem


def _check_stems(paths: Sequence[Path]) -> None:
    """Before any row is read: two files must not fall into one source by their names alone."""
    stems = [_stem(path) for path in paths]
    unnamed: dict[str, Path] = {}
    for path, stem in zip(paths, stems, strict=True):
        if stems.count(stem) == 1 or _names_sources(path):
            continue
        if stem in unnamed:
            raise InputError(
                f'{unnamed[stem]} and {path} would both be the source "{stem}", so their ids '
                'would clash. Rename one file, or give them a "source" column.'
            )
        unnamed[stem] = path


def _names_sources(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with open_table(path, on_warning=ignore) as table:
        return find_column(table, "source") is not None


def _changes(table: Table, stem: str, id_field: str, warn: Warn) -> Iterator[Change | Reject]:
    name, columns, known = table.name, table.columns, -1
    log = IdLog()
    for number, row in enumerate(table, 1):
        if isinstance(row, Reject):
            yield row
            continue
        if len(columns) != known:
            known = len(columns)
            id_column = _id_column(table, id_field)
            plain_id, source_column, deleted_column = (
                find_column(table, wanted) for wanted in ("id", "source", DELETED_FIELD)
            )
        fields = row.fields
        try:
            id = _checked_id(fields[id_column]) if id_column else str(number)
            source = _checked_source(fields[source_column]) if source_column else stem
            deleted = _is_deleted(fields[deleted_column]) if deleted_column else False
        except RecordError as error:
            yield reject(name, row.line, json.dumps(fields, ensure_ascii=False), str(error))
            continue
        if id_column:
            log.add(source, id, row.line, deleted)
        if plain_id and plain_id == id_column:
            del fields[plain_id]
        if source_column:
            del fields[source_column]
        if deleted_column:
            del fields[deleted_column]
        yield Change(source, id, fields, deleted, Origin(name, row.line))
    log.report(name, warn)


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


def _is_deleted(text: str) -> bool:
    if text.strip().lower() in _FALSE:
        return False
    if not is_true(text):
        raise RecordError(f'"{DELETED_FIELD}" is neither true nor false')
    return True
