"""A data frame's columns as a table of text, like that of the same frame saved as a file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from stream_dq.errors import InputError, RecordError
from stream_dq.files.grid import SAMPLE_ROWS, are_whole
from stream_dq.files.objects import nested_table
from stream_dq.files.table import MAX_COLUMNS, MemoryTable, Row, Table
from stream_dq.files.values import as_text, flat_fields, plain
from stream_dq.reporting import Warn

_NESTED = (Mapping, list, tuple, np.ndarray)


class FrameColumn(NamedTuple):
    cells: list[object]
    """Text, but for values that are nested or cannot be read, and None for the gaps among those."""
    is_whole: bool
    """It holds whole numbers, even if gaps have made them floats."""
    is_rounded: bool
    """It holds floats that are too large to have kept all of a whole number's digits."""


def read_column(series: "nw.Series[Any]") -> FrameColumn:
    try:
        values = series.to_list()
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'the column "{series.name}" holds a value that cannot be read ({error}). '
            "Cast it to text."
        ) from None
    exact_below = 2**53
    if series.dtype == nw.Float32:
        values = [np.float32(each) if isinstance(each, float) else each for each in values]
        exact_below = 2**24
    if any(issubclass(kind, _NESTED) for kind in set(map(type, values))):
        return FrameColumn(
            [each if isinstance(each, _NESTED) else plain(each) for each in values], False, False
        )
    values = list(map(plain, values))
    given = [each for each in values if each is not None]
    is_whole = all(type(v) is int or (type(v) is float and v.is_integer()) for v in given)
    is_rounded = is_whole and any(type(v) is float and abs(v) >= exact_below for v in given)
    cells = list(map(_text_if_possible, values))
    if are_whole([each for each in cells[:SAMPLE_ROWS] if isinstance(each, str)]):
        cells = [each.removesuffix(".0") if isinstance(each, str) else each for each in cells]
    return FrameColumn(cells, is_whole, is_rounded)


def frame_table(name: str, columns: Mapping[str, FrameColumn]) -> MemoryTable:
    """A row's "line" is its place in the frame, from 1."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{name} has {len(columns):,} columns. The limit is {MAX_COLUMNS:,}.")
    cells = [column.cells for column in columns.values()]
    is_plain_text = all(map(_is_valid_text, cells))

    def open_table(warn: Warn) -> Table:
        for column in (column for column, each in columns.items() if each.is_rounded):
            warn(
                f'{name}: "{column}" holds long numbers as floats, which may have lost their last '
                "digits. Load that column as text."
            )
        if is_plain_text:
            return Table(name, list(columns), _text_rows(list(columns), cells))
        return nested_table(name, list(columns), _records(list(columns), cells), _fields)

    size = sum(len(each) + 1 if isinstance(each, str) else 20 for own in cells for each in own)
    return MemoryTable(name, open_table, size)


def _text_if_possible(value: object) -> object:
    try:
        return as_text(value)
    except RecordError:  # Its row is rejected when it is read.
        return value


def _is_valid_text(cells: list[Any]) -> bool:
    try:
        "".join(cells).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def _text_rows(names: Sequence[str], cells: Sequence[list[Any]]) -> Iterator[Row]:
    for line, row in enumerate(zip(*cells, strict=True), 1):
        yield Row(line, dict(zip(names, row, strict=True)))


def _records(
    names: Sequence[str], cells: Sequence[list[object]]
) -> Iterator[tuple[int, dict[str, object]]]:
    for line, row in enumerate(zip(*cells, strict=True), 1):
        yield line, {name: cell for name, cell in zip(names, row, strict=True) if cell is not None}


def _fields(record: dict[str, object]) -> dict[str, str]:
    fields = flat_fields(plain(record, 0))
    try:
        "".join([*fields, *fields.values()]).encode()
    except UnicodeEncodeError:
        raise RecordError("a field holds text that is not valid Unicode") from None
    return fields
