"""Reading tables: the built-in ones in `data/`, and the users' that a spec names."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from unicodedata import is_normalized

from stream_dq.errors import SpecError
from stream_dq.fields.parsing.text import tidy_whole
from stream_dq.records import fold_column
from stream_dq.spec.fields import Files, listed
from stream_dq.spec.model import Spec

File = tuple[str, str]
"""A table's name and its text."""


def built_in(name: str) -> File:
    return name, (files("stream_dq.fields") / "data" / name).read_text(encoding="utf-8")


def users_files(spec: Spec, names: Files) -> tuple[File, ...]:
    for name in listed(names):
        if name not in spec.files:
            raise SpecError(f'the spec names the table "{name}", but its text was not loaded.')
    return tuple((name, spec.files[name]) for name in listed(names))


def read_rows(
    file: File, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Where each row is, for messages, and its cells in the order asked for."""
    name, text = file
    lines = io.StringIO(text, newline="")
    skipped, separator, header = _find_header(name, lines, columns)
    rows = csv.reader(lines, delimiter=separator, strict=True)
    try:
        for row in rows:
            where = f"{name}, line {rows.line_num + skipped}"
            cells = list(map(tidy_cell, row))
            if any(cells[len(header) :]):
                raise SpecError(f'{where}: too many cells. Quote any that holds "{separator}".')
            if any(cells):
                named = dict(zip(header, cells, strict=False))
                yield where, [named.get(column, "") for column in (*columns, *optional)]
    except csv.Error as error:
        raise SpecError(f"{name}, line {rows.line_num + skipped}: {error}.") from None


def tidy_cell(cell: str) -> str:
    """Values lose their no-break spaces and control characters, so a rule with one fits none."""
    is_plain = cell.isprintable() and is_normalized("NFC", cell)
    return cell.strip() if is_plain else tidy_whole(cell)


def _find_header(
    name: str, lines: Iterator[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Its line number, its separator and its names. A title or "sep=;" may stand above it."""
    for number, line in enumerate(lines, 1):
        separator = max(",;\t", key=line.count)
        with suppress(csv.Error):
            cells = next(csv.reader([line.lstrip(" ")], delimiter=separator))
            header = [fold_column(cell) for cell in cells]
            if set(columns) <= set(header):
                return number, separator, header
    raise SpecError(f'{name} must start with the header "{",".join(columns)}".')
