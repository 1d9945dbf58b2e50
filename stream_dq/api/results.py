"""A run's result as data frames."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from operator import itemgetter
from typing import Any

from stream_dq.api.frames import Frame, Frames, ResultColumn
from stream_dq.api.specs import SpecDocument
from stream_dq.files.changes import read_changes
from stream_dq.files.ids import IdColumns
from stream_dq.files.schema import Column, Row, Schema, Type
from stream_dq.learn.model.quality import Quality
from stream_dq.records import Change
from stream_dq.reporting import ignore
from stream_dq.reports.pages.rendering import render
from stream_dq.runs.outputs import Output, Paginator, Write
from stream_dq.spec.model import Spec

_KINDS: dict[Type, type] = {Type.INTEGER: int, Type.FLOAT: float, Type.BOOLEAN: bool}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


@dataclass(frozen=True, repr=False, eq=False)
class _Result:
    review: Frame
    rejects: Frame
    problems: Frame
    spec: SpecDocument
    quality: Quality | None
    warnings: list[str]
    tables: dict[str, Frame]
    """Every table of the result, by the name of the file that the command would write."""

    @property
    def households(self) -> Frame | None:
        """None unless they were asked for."""
        return self.tables.get("households")

    @property
    def relations(self) -> Frame | None:
        """None unless the spec has a column of other records' ids."""
        return self.tables.get("relations")

    def _sizes(self) -> dict[str, int]:
        names = [each.name for each in fields(self) if each.type is Frame]
        return {name: len(getattr(self, name)) for name in [*names[3:], *names[:3]]}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {size:,} rows" for name, size in self._sizes().items())
        return f"<{type(self).__name__} {sizes}>"

    def _repr_html_(self) -> str:
        return render(
            "pages/result.html",
            sizes=self._sizes(),
            learned=self.spec._learned,
            warnings=self.warnings,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Deduplication(_Result):
    """What `dedupe` gives. Its frames are of the caller's own kind."""

    clusters: Frame
    golden: Frame
    pairs: Frame


@dataclass(frozen=True, repr=False, eq=False)
class Linkage(_Result):
    """What `link` gives. Its frames are of the caller's own kind."""

    matches: Frame
    data_duplicates: Frame
    reference_duplicates: Frame
    data_residuals: Frame
    reference_residuals: Frame


class FrameOutput(Output):
    """Keeps a result's rows in memory, and passes them on if they are to be stored too."""

    def __init__(self, unwanted: Collection[str], stored: Output | None) -> None:
        self._unwanted, self._stored = unwanted, stored
        self.schemas: dict[str, Schema] = {}
        self.rows: dict[str, list[Row]] = {}

    def makes_frame(self, table: str) -> bool:
        return super().takes(table) and table not in self._unwanted

    def takes(self, table: str) -> bool:
        return self.makes_frame(table) or bool(self._stored and self._stored.takes(table))

    def check(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:
        if stored := self._stored:
            stored.check([each for each in schemas if stored.takes(each.name)], inputs)

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        self.schemas = {schema.name: schema for schema in schemas}
        self.rows = {schema.name: [] for schema in schemas}
        yield lambda table, rows: self.rows[table].extend(rows)
        if stored := self._stored:
            taken = [each for each in schemas if stored.takes(each.name)]
            with stored.writing(taken) as write, Paginator(write, stored.page_rows) as pages:
                for schema in taken:
                    pages.add(schema.name, self.rows[schema.name])


class ResultFrames:
    """The rows that a run gave, as frames of the caller's kind."""

    def __init__(self, output: FrameOutput, frames: Frames, spec: Spec) -> None:
        self._output, self._frames, self._spec = output, frames, spec

    def tables(self) -> dict[str, Frame]:
        tables = {}
        for name in filter(self._output.makes_frame, self._output.schemas):
            rows = self._output.rows[name]
            if name == "rejects":
                tables[name] = self._rejects()
            elif name == "clusters" and self._frames.are_all_frames:
                tables[name] = self._frame(name, *self._in_callers_order(rows))
            else:
                tables[name] = self._frame(name, rows)
        return tables

    def _frame(self, name: str, rows: Sequence[Row], places: Sequence[int] | None = None) -> Frame:
        columns = {}
        for at, column in enumerate(self._output.schemas[name].columns):
            columns[column.name] = self._column(column, [row[at] for row in rows])
        return self._frames.make(columns, places)

    def _column(self, column: Column, cells: list[Any]) -> ResultColumn:
        if column.type is Type.RECORD_ID and self._has_whole_ids:
            return ResultColumn(int, [int(cell) if cell else None for cell in cells])
        if column.type in _KINDS and not column.parse:
            return ResultColumn(_KINDS[column.type], cells)
        return ResultColumn(str, [cell or None for cell in cells])

    @cached_property
    def _has_whole_ids(self) -> bool:
        """A split joint name adds ids such as "7#2", and then all are text."""
        if not self._frames.has_whole_ids:
            return False
        ids: set[Any] = set()
        for name in filter(self._output.makes_frame, self._output.schemas):
            for at, column in enumerate(self._output.schemas[name].columns):
                if column.type is Type.RECORD_ID:
                    ids.update([row[at] for row in self._output.rows[name]])
        return all(map(_is_integer, filter(None, ids)))

    def _in_callers_order(self, records: Sequence[Any]) -> tuple[list[Row], list[int]]:
        """So that `clusters` can be laid beside the caller's rows. Also each one's place there."""
        frames, starts = self._frames, self._frames.starts()
        items = read_changes(
            frames.tables, on_warning=ignore, sources=self._spec.sources, ids=IdColumns(frames.ids)
        )
        place_of = {}
        for item in items:
            if isinstance(item, Change) and item.origin:
                place_of[item.source, item.id] = starts[item.origin.place] + item.origin.offset - 1
        placed = []
        for record in records:
            source, id = record[:2]
            own_id = id if (source, id) in place_of else id.rpartition("#")[0]
            placed.append((place_of[source, own_id], id, record))
        placed.sort(key=itemgetter(0, 1))
        return [record for _, _, record in placed], [place for place, _, _ in placed]

    def _rejects(self) -> Frame:
        """The caller has the rows, so this gives only their places, from 0."""
        header = self._output.schemas["rejects"].header
        rows: list[dict[str, Any]] = [
            dict(zip(header, row, strict=True)) for row in self._output.rows["rejects"]
        ]
        return self._frames.make(
            {
                "frame": ResultColumn(str, [row["origin"] for row in rows]),
                "row": ResultColumn(int, [row["line_or_offset"] - 1 for row in rows]),
                "reason": ResultColumn(str, [row["reason"] for row in rows]),
            }
        )


def _is_integer(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text)) and abs(int(text)) < 2**63
