"""The caller's frames and URLs as named tables on the way in, and their kind on the way out."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
from msgspec.structs import replace
from narwhals.exceptions import DuplicateError

from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, did_you_mean
from stream_dq.files.changes import FieldCheck, check_ids, read_changes
from stream_dq.files.frames import FrameColumn, frame_table, read_column
from stream_dq.files.header import distinct_names
from stream_dq.files.ids import IdColumns, declared_column, find_column, source_column
from stream_dq.files.options import UNSTATED
from stream_dq.files.reading import open_table
from stream_dq.files.table import DatabaseTable, Input, MemoryTable, Table
from stream_dq.files.urls import is_url, table_at
from stream_dq.records import Change, Reject, fold_column
from stream_dq.reporting import Warn, ignore
from stream_dq.runs.feeding import check_files
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import DEFAULT_SOURCE

Frame = Any
"""A pandas or polars DataFrame, or an Arrow Table. On the way in, `URL#TABLE` will do too."""
Ids = str | Sequence[str] | Mapping[str, str]
"""The id column, or several of which each frame has one, or each source's."""


def is_frames(records: object) -> bool:
    return (
        isinstance(records, Mapping) or _is_table_url(records) or hasattr(type(records), "columns")
    )


def _is_table_url(data: object) -> bool:
    return isinstance(data, str) and is_url(data)


class ResultColumn(NamedTuple):
    """Of a result."""

    kind: type
    values: Sequence[object]


_DTYPES: dict[type, Any] = {str: nw.String, int: nw.Int64, float: nw.Float64, bool: nw.Boolean}


class Frames:
    """One frame, or a dict of them by source. Results are of the first one's kind."""

    def __init__(
        self,
        data: Frame | Mapping[str, Frame],
        id: Ids = (),
        spec: Spec | None = None,
        *,
        need_ids: bool = False,
        add_ids: bool = True,
    ) -> None:
        """Rows without an id column get their index labels or places as ids, if `add_ids`."""
        self._frames: dict[str, nw.DataFrame[Any]] = {}
        self.ids = _id_names(id)
        self.tables: list[MemoryTable | DatabaseTable] = []
        self.has_whole_ids = True
        self.naming_sources: list[str] = []
        """The frames that have a "source" column."""
        self._seen: list[str] = []
        for name, each in by_source(data, spec).items():
            if _is_table_url(each):
                self._add_database_table(name, each)
            else:
                self._add_frame(name, _opened(name, each), spec, need_ids, add_ids)
        seen = self._seen
        for each in self.ids:
            if fold_column(each) not in map(fold_column, seen):
                raise InputError(
                    f'id names "{each}", but no frame has that column. {did_you_mean(each, seen)}'
                )

    def _add_database_table(self, name: str, url: str) -> None:
        place = dataclasses.replace(table_at(url), name=name)
        with open_table(place, on_warning=ignore) as header:
            self._note_columns(header)
        self.has_whole_ids = False
        self.tables.append(place)

    def _add_frame(
        self,
        name: str,
        frame: "nw.DataFrame[Any]",
        spec: Spec | None,
        need_ids: bool,
        add_ids: bool,
    ) -> None:
        self._frames[name] = frame
        columns, unnamed_index = self._columns(name, frame)
        table = frame_table(name, columns)
        header = table.open(ignore)  # It has the paths within structs, which may hold the id.
        self._note_columns(header)
        id_column = self._id_column(header, spec)
        if not id_column and add_ids:
            if "id" in columns:
                raise InputError(
                    f'{name}: "id" holds lists or structs. Name another column with id=.'
                )
            id_column = "id"
            index_name, labels = _row_labels(name, frame, need_ids and unnamed_index)
            columns = {"id": labels} | {n: c for n, c in columns.items() if n != index_name}
            table = frame_table(name, columns)
        self.has_whole_ids &= id_column in columns and columns[id_column].is_whole
        self.tables.append(table)

    def _note_columns(self, header: Table) -> None:
        self._seen += header.columns
        if any(":" in each for each in self.ids):
            self._seen += [f"{header.name}:{each}" for each in header.columns]
        if source_column(header):
            self.naming_sources.append(header.name)

    def changes(self, plan: Plan, warn: Warn, check: FieldCheck) -> Iterator[Change | Reject]:
        """For a state. Each offset is the row's place in its frame, from 0."""
        named = IdColumns(self.ids)
        check_ids(self.tables, named, UNSTATED)

        def read(tables: Sequence[Input], **options: Any) -> Iterator[Change | Reject]:
            return read_changes(
                tables, need_ids=True, sources=plan.spec.sources, ids=named, **options
            )

        check_files(plan.spec, self.tables, read, warn)
        for item in read(self.tables, on_warning=warn, check=check):
            assert item.origin
            yield replace(item, origin=replace(item.origin, offset=item.origin.offset - 1))

    def source_names(self, spec: Spec) -> set[str]:
        """Those that have records."""
        items = read_changes(
            self.tables, on_warning=ignore, sources=spec.sources, ids=IdColumns(self.ids)
        )
        return {item.source for item in items if isinstance(item, Change)}

    def make(self, columns: Mapping[str, ResultColumn], rows: Sequence[int] | None = None) -> Frame:
        """`rows` are places among all the frames' rows, whose pandas index labels it gets."""
        frames = list(self._frames.values())
        backend = frames[0].implementation if frames else _installed_backend()
        series = {}
        for name, (kind, values) in columns.items():
            # Before version 3, pandas casts None to the text "None".
            is_inferred = backend.is_pandas_like() and kind is str and len(values) > 0
            series[name] = nw.new_series(
                name, values, None if is_inferred else _DTYPES[kind], backend=backend
            )
        native = nw.from_dict(series).to_native()
        indexes = [nw.maybe_get_index(each) for each in frames]
        if rows is not None and self.are_all_frames and all(each is not None for each in indexes):
            first: Any = indexes[0]
            labels = first.append(indexes[1:]).take(list(rows))
            # An index named as a column would make a merge on that name ambiguous.
            native.index = labels.set_names([None] * labels.nlevels)
        return native

    @property
    def are_all_frames(self) -> bool:
        return len(self._frames) == len(self.tables)

    def starts(self) -> dict[str, int]:
        """The place of each frame's first row among all the rows."""
        lengths = [len(each) for each in self._frames.values()]
        return {name: sum(lengths[:n]) for n, name in enumerate(self._frames)}

    def _columns(
        self, name: str, frame: "nw.DataFrame[Any]"
    ) -> tuple[dict[str, FrameColumn], bool]:
        """A pandas index that has a name is a column too. Also whether there is no such index."""
        index = nw.maybe_get_index(frame)
        levels = [] if index is None else [each for each in index.names if each is not None]
        series: list[Any] = [_level(frame, each) for each in levels if each not in frame.columns]
        series += frame.iter_columns()
        names = distinct_names([_column_name(each.name) for each in series], name)
        return dict(zip(names, map(read_column, series), strict=True)), not levels

    def _id_column(self, table: Table, spec: Spec | None) -> str | None:
        sources = spec.sources if spec else {}
        others = list(sources) if table.name in self.naming_sources else []
        return (
            IdColumns(self.ids).column_of(table, table.name)
            or declared_column(table, sources, table.name, *others)
            or find_column(table, "id")
        )


def by_source(
    data: Frame | Mapping[str, Frame], spec: Spec | None, reference: str = ""
) -> Mapping[str, Frame]:
    """A lone frame is the spec's only source of data, if it has just one.

    Otherwise a database's table is the source of its own name.
    """
    if not isinstance(data, Mapping):
        reference = spec.reference.source if spec and spec.reference else reference
        listed = [name for name in (spec.sources if spec else ()) if name != reference]
        if len(listed) == 1:
            return {listed[0]: data}
        return {table_at(data).name if _is_table_url(data) else DEFAULT_SOURCE: data}
    if not data:
        raise InputError("the dict of frames is empty.")
    for name in data:
        if not isinstance(name, str) or not name or name != name.strip():
            raise InputError(f"a source's name is text with no blank at either end, not {name!r}.")
    return data


def _installed_backend() -> Any:
    """For the results of a call that was given no frame."""
    for library in ("pandas", "polars", "pyarrow"):
        if find_spec(library):
            return nw.Implementation.from_string(library)
    raise InputError("the result is made of data frames. Install pandas, polars or pyarrow.")


def _opened(name: str, native: Frame) -> "nw.DataFrame[Any]":
    try:
        frame = nw.from_native(native, pass_through=True)
    except DuplicateError:
        labels = getattr(native, "column_names", native.columns)
        distinct_names([_column_name(each) for each in labels], name)
        raise
    if isinstance(frame, nw.LazyFrame):
        raise InputError(f"{name} is a lazy frame. Collect it first.")
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f'the source "{name}" is a {type(native).__name__}. Give a pandas or polars DataFrame '
            "or an Arrow Table or a URL#TABLE, or a dict of them by source, as in "
            '{"crm": crm, "shop": shop}.'
        )
    return frame


def _id_names(id: object) -> list[str]:
    """As --id takes them."""
    if isinstance(id, Mapping):
        return [f"{source}:{_column_name(column)}" for source, column in id.items()]
    if isinstance(id, Sequence) and not isinstance(id, str):
        return [_column_name(each) for each in id]
    return [] if id is None else [_column_name(id)]


def _column_name(label: object) -> str:
    """pandas allows any label. The levels of a header read as a nested record's path."""
    steps = label if isinstance(label, tuple) else (label,)
    return ".".join(str(each) for each in steps if each is not None and str(each))


def _level(frame: "nw.DataFrame[Any]", level: object) -> "nw.Series[Any]":
    labels = frame.to_native().index.get_level_values(level)
    return _series(labels)


def _series(index: Any) -> "nw.Series[Any]":
    series: nw.Series[Any] = nw.from_native(index.to_series(), series_only=True)
    return series


def _row_labels(
    name: str, frame: "nw.DataFrame[Any]", refused: bool
) -> tuple[str | None, FrameColumn]:
    """Ids for a frame that has no column of them, and the name of the index that they are."""
    if refused:
        names = ", ".join(map(_column_name, frame.columns))
        raise InputError(
            f'{name} has no "id" column, and row numbers would not name the same records next '
            f"time. Name the column with id=. It has: {names}."
        )
    index = nw.maybe_get_index(frame)
    if index is None:
        return None, FrameColumn(list(map(str, range(len(frame)))), True, False)
    if index.nlevels > 1 or not index.is_unique:
        fault = "has several levels" if index.nlevels > 1 else "repeats labels"
        raise InputError(
            f'{name} has no "id" column, and its index cannot name the records since it {fault}. '
            "Name a column with id=, or call reset_index() first."
        )
    is_extra = index.name is not None and index.name not in frame.columns
    return _column_name(index.name) if is_extra else None, read_column(_series(index))
