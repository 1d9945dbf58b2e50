"""Spreadsheets: the largest of the visible sheets."""

from collections.abc import Iterator
from typing import BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stream_dq.errors import InputError
from stream_dq.files.grid import Line, grid_table
from stream_dq.files.table import Table
from stream_dq.files.values import as_text
from stream_dq.reporting import Warn

_EXACT_BELOW = 1e15  # A spreadsheet keeps fifteen digits of a number.


def workbook_table(name: str, stream: BinaryIO, warn: Warn) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(stream)
        visible = (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
        sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}") from None
    if not sheets:
        raise InputError(f"{name} is empty. It needs a header row.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if others := ", ".join(f'"{other.name}"' for other in sheets if other is not sheet):
        warn(f'{name}: only the largest sheet, "{sheet.name}", is read, and not {others}')
    return grid_table(name, _lines(sheet), warn)


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    # Rows start at the top of the sheet, but columns at the first that is used.
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = [_cell_text(value) for value in values]
        yield number, cells, "\t".join(cells)


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return as_text(value)
    return f"{value:.15g}" if abs(value) < _EXACT_BELOW else f"{value:.10E}"
