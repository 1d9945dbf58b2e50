"""A run's result as data frames, read from the files that the `dedupe` command writes."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from stream_dq.api.frames import Frame, Frames, ResultColumn
from stream_dq.api.specs import SpecDocument
from stream_dq.files.changes import read_changes
from stream_dq.files.formulas import unguard
from stream_dq.files.ids import IdColumns
from stream_dq.learn.model.quality import Quality
from stream_dq.records import Change
from stream_dq.reporting import ignore
from stream_dq.reports.pages.rendering import render
from stream_dq.spec.model import Spec

_ID_COLUMN = re.compile(r"(?:left_|right_|data_|reference_)?id")
_WEIGHT_COLUMN = re.compile(r"(?:best_|master_)?weight|weight_.*", re.DOTALL)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


@dataclass(frozen=True, repr=False, eq=False)
class _Result:
    review: Frame
    rejects: Frame
    problems: Frame
    spec: SpecDocument
    quality: Quality | None
    warnings: list[str]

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


class Outputs:
    """The files in a run's folder, with the types that CSV does not keep."""

    def __init__(self, folder: Path, frames: Frames, spec: Spec) -> None:
        self._folder, self._frames, self._spec = folder, frames, spec
        self._records = self._read("clusters")
        # A split joint name adds ids such as "7#2", and then all are text.
        is_whole = frames.has_whole_ids and all(map(_is_integer, self._records["id"]))
        self._id_kind = int if is_whole else str

    def table(self, name: str) -> Frame:
        return self._frames.make(self._typed(self._read(name)))

    def clusters(self) -> Frame:
        """In the order of the caller's rows, so that it can be laid beside them."""
        frames, starts = self._frames, self._frames.starts()
        items = read_changes(
            frames.tables, on_warning=ignore, sources=self._spec.sources, ids=IdColumns(frames.ids)
        )
        row_of = {
            (item.source, item.id): starts[item.origin.place] + item.origin.offset - 1
            for item in items
            if isinstance(item, Change) and item.origin
        }
        records = zip(self._records["source"], self._records["id"], strict=True)
        places = sorted(
            (row_of[source, id if (source, id) in row_of else id.rpartition("#")[0]], id, n)
            for n, (source, id) in enumerate(records)
        )
        cells = {name: [own[n] for *_, n in places] for name, own in self._records.items()}
        return frames.make(self._typed(cells), [row for row, *_ in places])

    def golden(self) -> Frame:
        """Apart from the others, since its columns have the user's names."""
        cells = self._read("golden").items()
        return self._frames.make(
            {n: _column(int if n == "cluster_size" else str, c) for n, c in cells}
        )

    def rejects(self) -> Frame:
        cells = self._read("rejects")
        rows = [int(line) - 1 for line in cells["line_or_offset"]]
        return self._frames.make(
            {
                "frame": _column(str, cells["origin"]),
                "row": ResultColumn(int, rows),
                "reason": _column(str, cells["reason"]),
            }
        )

    def _read(self, name: str) -> dict[str, list[str]]:
        # A reject's row holds its record, which may be longer than the module's limit on a cell.
        limit = csv.field_size_limit(2**31 - 1)
        try:
            with (self._folder / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
                columns = zip(*csv.reader(stream), strict=True)
        finally:
            csv.field_size_limit(limit)
        return {unguard(head): list(map(unguard, cells)) for head, *cells in columns}

    def _typed(self, cells: Mapping[str, list[str]]) -> dict[str, ResultColumn]:
        return {name: _column(self._kind(name), own) for name, own in cells.items()}

    def _kind(self, name: str) -> type:
        if _ID_COLUMN.fullmatch(name):
            return self._id_kind
        if _WEIGHT_COLUMN.fullmatch(name):
            return float
        return {"cluster_size": int, "is_master": bool}.get(name, str)


def _is_integer(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text)) and abs(int(text)) < 2**63


def _column(kind: type, cells: Sequence[str]) -> ResultColumn:
    if kind is bool:
        return ResultColumn(kind, [cell == "true" for cell in cells])
    return ResultColumn(kind, [kind(cell) if cell else None for cell in cells])
