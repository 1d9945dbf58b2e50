"""A program that reads a workbook on standard input, and prints one sheet's rows as JSON Lines.

calamine holds a sheet's whole rectangle, and aborts its process if it cannot. So one far cell in a
tiny file would cost gigabytes, or the command, if this had no process and no limit of its own.
"""

import io
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any
from zipfile import ZipFile, is_zipfile

from msgspec import json
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stream_dq.errors import InputError, did_you_mean
from stream_dq.files.values import as_text

BASE_MEMORY = 1 << 30
MEMORY_PER_BYTE = 100
_EXACT_BELOW = 1e15  # A spreadsheet keeps fifteen digits of a number.
_BOOK, _STYLES = "xl/workbook.xml", "xl/styles.xml"
_COUNTS_FROM_1904 = re.compile(rb"""date1904=["'](?:1|true)""")


def main(wanted: str | None = None) -> None:
    content = sys.stdin.buffer.read()
    _limit_memory(BASE_MEMORY + MEMORY_PER_BYTE * len(content))
    try:
        for message in _messages(content, wanted):
            _send(message)
        _send({"end": ""})
    except MemoryError:
        raise
    except InputError as error:
        _send({"error": str(error)})
    except BaseException as error:  # A panic in calamine is no Exception.
        if "Cell limit exceeded" in str(error):
            raise MemoryError from error
        _send({"error": f"cannot be read as a spreadsheet: {error}"})


def _send(message: object) -> None:
    sys.stdout.buffer.write(json.encode(message) + b"\n")


def _limit_memory(size: int) -> None:
    with suppress(ImportError, ValueError):  # The system has no such limit, or a lower one.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (size, size))


def _messages(content: bytes, wanted: str | None) -> Iterator[object]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    names = [_named(book, wanted)] if wanted else visible
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        raise InputError("is empty. It needs a header row.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    # A single row, or one column of notes beside a wider table, holds no records.
    tables = [each for each in sheets if each.height > 1 and each.width >= min(2, sheet.width)]
    if any(each is not sheet for each in tables):
        raise InputError(f"has the sheets {_listed(sheets)}. Name the one to read with --sheet.")
    if others := [each for each in sheets if each is not sheet]:
        only = f'only the sheet "{sheet.name}" is read, and not {_listed(others)}'
        yield {"warning": f"{only}. Choose another with --sheet."}
    yield from _rows(content, sheet)


def _listed(sheets: list[CalamineSheet]) -> str:
    return ", ".join(f'"{sheet.name}"' for sheet in sheets)


def _named(book: CalamineWorkbook, wanted: str) -> str:
    for name in book.sheet_names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    raise InputError(f'has no sheet "{wanted}". {did_you_mean(wanted, book.sheet_names)}')


def _rows(content: bytes, sheet: CalamineSheet) -> Iterator[object]:
    """calamine gives any date before the first day of the workbook's calendar as a time of day."""
    serials, is_checked = None, False
    # Rows start at the top of the sheet, but columns at the first that is used.
    for number, values in enumerate(sheet.iter_rows(), 1):
        if values.count("") == len(values):
            continue
        if not is_checked and time in map(type, values):
            is_xlsx = is_zipfile(file := io.BytesIO(content)) and _BOOK in ZipFile(file).namelist()
            if is_xlsx:
                serials, is_checked = _Serials(content, sheet.name), True
            elif time() in values:
                is_checked = True
                doubt = "may be a date before 1900. If so, save the file as xlsx or CSV."
                yield {"warning": f"00:00:00 in line {number} {doubt}"}
        row = serials.mended(number, values) if serials else values
        yield number, [_cell_text(value) for value in row]


class _Serials:
    """The numbers behind a sheet's dates, from a copy of the workbook that has no styles."""

    def __init__(self, content: bytes, sheet: str) -> None:
        with ZipFile(io.BytesIO(content)) as book, ZipFile(copy := io.BytesIO(), "w") as plain:
            from_1904 = _COUNTS_FROM_1904.search(book.read(_BOOK))
            for name in set(book.namelist()) - {_STYLES}:
                with book.open(name) as old, plain.open(name, "w", force_zip64=True) as new:
                    shutil.copyfileobj(old, new)
        copy.seek(0)
        rows = CalamineWorkbook.from_filelike(copy).get_sheet_by_name(sheet).iter_rows()
        self._rows = enumerate(rows, 1)
        self._day_zero = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)

    def mended(self, number: int, values: list[Any]) -> list[Any]:
        serials: list[Any] = next(row for at, row in self._rows if at == number)
        return [
            self._date(serial) if type(value) is time and _is_negative(serial) else value
            for value, serial in zip(values, serials, strict=True)
        ]

    def _date(self, serial: float) -> datetime | float:
        try:
            return self._day_zero + timedelta(milliseconds=round(serial * 86_400_000))
        except OverflowError:
            return serial


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return as_text(value)
    return f"{value:.15g}" if abs(value) < _EXACT_BELOW else f"{value:.10E}"


if __name__ == "__main__":
    main(*sys.argv[1:])
