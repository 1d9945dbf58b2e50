"""Which column of a file holds its records' ids, and which ids are repeated."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from stream_dq.errors import InputError, did_you_mean
from stream_dq.files.table import Table
from stream_dq.records import fold_column
from stream_dq.reporting import Warn
from stream_dq.spec.sources import Source

JOINED_KEY = "__id"
"""The column that a database's table gains if its primary key has several."""


def joined_id(key: Mapping[str, str]) -> str:
    """A key's columns, joined by "|" in the order of their names. Tables and messages agree."""
    values = [key[name] for name in sorted(key)]
    if len(values) > 1:
        values = [value.replace("\\", "\\\\").replace("|", "\\|") for value in values]
    return "|".join(values)


class IdColumns:
    """The columns that were named with --id, as COLUMN or SOURCE:COLUMN.

    A file uses the one that is named for its source, or else the one that it has.
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = tuple(names)
        self.by_source: dict[str, str] = {}
        """The named column that each source's ids came from, filled in as files are read."""
        self._unused = dict.fromkeys(self.names)
        self._seen: dict[str, None] = {}

    def column_of(self, table: Table, source: str) -> str | None:
        own: dict[str, None] = {}
        shared: dict[str, None] = {}
        for name in self.names:
            if columns := _spellings(table.columns, name):
                shared.update(dict.fromkeys(columns))
            elif columns := _spellings(table.columns, name.removeprefix(f"{source}:")):
                own.update(dict.fromkeys(columns))
            if columns:
                self._unused.pop(name, None)
        self._seen.update(dict.fromkeys(table.columns))
        if any(":" in name for name in self.names):
            self._seen.update(dict.fromkeys(f"{source}:{each}" for each in table.columns))
        found = own or shared
        if len(found) > 1:
            first, second, *_ = found
            raise InputError(
                f'{table.name} has both "{first}" and "{second}", and --id names both. A record '
                f'has one id: say which, as "{source}:{first}" or "{source}:{second}".'
            )
        return next(iter(found), None)

    def check_used(self) -> None:
        """Call once every file's columns have been seen."""
        for name in self._unused:
            raise InputError(
                f'--id names "{name}", but no file has that column. '
                + did_you_mean(name, self._seen)
            )

    def only_column(self, table: Table) -> str | None:
        """For a command that reads one file."""
        column = self.column_of(table, Path(table.name).stem)
        self.check_used()
        return column or table.key


def find_column(table: Table, wanted: str) -> str | None:
    """The table's spelling of a column with a fixed name, such as "id"."""
    found = [name for name in table.columns if name.casefold().replace(" ", "_") == wanted]
    return _only(table, found, wanted)


def source_column(table: Table) -> str | None:
    return find_column(table, "source") if table.may_name_sources else None


def declared_column(table: Table, sources: Mapping[str, Source], *names: str) -> str | None:
    """The id column of the spec's only source, or else of the first of these that names one."""
    for wanted in declared_ids(sources, *names):
        nearest = find_column(table, wanted.casefold().replace(" ", "_"))
        if column := nearest or _only(table, _spellings(table.columns, wanted), wanted):
            return column
    return None


def declared_ids(sources: Mapping[str, Source], *names: str) -> list[str]:
    """What the spec calls the id column: of its only source, or else of each of these."""
    listed = [sources[name] for name in names if name in sources]
    return [
        source.id_field or "cluster_id"
        for source in (sources.values() if len(sources) == 1 else listed)
        if source.id_field or source.golden
    ]


def _only(table: Table, found: Sequence[str], wanted: str) -> str | None:
    if len(found) > 1:
        raise InputError(
            f'{table.name}: both "{found[0]}" and "{found[1]}" could be "{wanted}". Rename one.'
        )
    return found[0] if found else None


def _spellings(columns: Sequence[str], name: str) -> list[str]:
    if name in columns:
        return [name]
    return [column for column in columns if fold_column(column) == fold_column(name)]


class IdLog:
    """Finds repeated ids in some 30 bytes a row, where a set of them would take 130."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._lines = array("q")
        self._ends = array("q", [0])
        self._ids = bytearray()

    def add(self, source: str, id: str, line: int, deleted: bool) -> None:
        self._hashes.append(hash((source, id)))
        self._lines.append(0 if deleted else line)
        self._ids += id.encode()
        self._ends.append(len(self._ids))

    def report(self, name: str, warn: Warn) -> None:
        for id, earlier, later in self._repeats():
            where = f"{name}, line {later}"
            warn(f"{where}: repeats the id {id!r} of line {earlier}, so only one is kept")

    def _repeats(self) -> Iterator[tuple[str, int, int]]:
        """(id, earlier line, later line) in file order. A delete between two rows parts them."""
        hashes, lines = np.asarray(self._hashes), np.asarray(self._lines)
        order = np.argsort(hashes, kind="stable")
        same = np.flatnonzero(np.diff(hashes[order]) == 0)
        same = same[np.argsort(order[same + 1])]
        for earlier, later in zip(order[same], order[same + 1], strict=True):
            if lines[earlier] and lines[later] and self._id(earlier) == self._id(later):
                yield self._id(later), self._lines[earlier], self._lines[later]

    def _id(self, index: int) -> str:
        return self._ids[self._ends[index] : self._ends[index + 1]].decode()
