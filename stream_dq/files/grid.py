"""From lines of cells, as a delimited file or a sheet gives them, to a table."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode

from stream_dq.errors import InputError
from stream_dq.files.formulas import unguard
from stream_dq.files.header import find_header, name_columns, width
from stream_dq.files.table import MAX_COLUMNS, Row, Table, reject
from stream_dq.records import Reject
from stream_dq.reporting import Warn

Line = tuple[int, list[str], str]
"""A row's line number, its cells and its text."""

SAMPLE_ROWS = 200
ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d{1,10})?E\+[012]\d")
"""How a spreadsheet saves a long number, without its last digits."""

_WHOLE_NUMBER = re.compile(r"-?\d+\.0")
_TOTALS_WORD = (
    r"(?:(?:grand |sub[- ]?)?tota(?:l|ls|le|al|les)|sum|(?:gesamt|zwischen)?summe|gesamt"
    r"|gesamtergebnis|razem|итого|всего|合計|合计|총계)"
)
_STARTS_WITH_TOTALS = re.compile(rf"\W*{_TOTALS_WORD}", re.IGNORECASE)
_TOTALS_LABEL = re.compile(
    rf"{_TOTALS_WORD}(?: (?:g[eé]n[eé]ral|geral|records|rows|count))?"
    r"[\s:]*(?:\(?\d[\d.,]*(?: \w+)?\)?)?",
    re.IGNORECASE,
)
_ALSO_A_NAME = re.compile(r"(?:total|sum)(?: \d+)?", re.IGNORECASE)
# Not a phone, a date or a code, which a firm called Total or a person called Sum would have.
_AMOUNT = re.compile(
    r"[-(]?[$€£¥]? ?(?:0|[1-9]\d{0,8}|[1-9]\d{0,2}(?:[.,'\s]\d{3})+)(?:[.,]\d+)? ?[$€£¥%]?\)?"
    r"|-|\d+ (?:records|rows)|=.+"
)
# What SQL clients print around a table. Markdown has the first too.
_UNDERLINE = re.compile(r"[-:+ ]*---[-:+ ]*")
_ROW_COUNT = re.compile(r"\(\d+ rows?(?:\(s\))?(?: affected)?\)|\d+ rows? selected\.")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def grid_table(name: str, lines: Iterator[Line | Reject], warn: Warn) -> Table:
    head = list(islice((line for line in lines if _holds_anything(line)), SAMPLE_ROWS))
    sample = [line for line in head if not isinstance(line, Reject)]
    if head and isinstance(first := head[0], Reject):
        raise InputError(f"{name}, line {first.origin.offset}: {first.reason}")
    if not sample:
        raise InputError(f"{name} is empty. It needs a header row.")
    at = find_header([cells for _, cells, _ in sample])
    number, header, _ = sample[at]
    if at:
        warn(f"{name}: the header is on line {number}; the text above it is skipped as a title")
    last_above = number
    if sample[at + 1 :] and _is_underline(sample[at + 1][1]):
        at += 1
        last_above = sample[at][0]
    body = [cells for _, cells, _ in sample[at + 1 :]]
    widths = [width(cells) for cells in body if len(cells) == len(header)]
    # One far cell must cost its own row, and not make every record too wide.
    count = max([width(header), *(each for each in widths if each <= MAX_COLUMNS)])
    columns = name_columns(header, count, f"{name}, line {number}")
    below = (line for line in head if isinstance(line, Reject) or line[0] > last_above)
    return Table(name, columns, _Grid(name, header, columns, body, warn).rows(chain(below, lines)))


def _holds_anything(line: Line | Reject) -> bool:
    return isinstance(line, Reject) or width(line[1]) > 0


def _is_underline(cells: list[str]) -> bool:
    return bool(_UNDERLINE.fullmatch("".join(cells)))


def _shape(cells: list[str]) -> list[tuple[int, bool]]:
    """Which cells are filled, and whether each has letters."""
    return [(at, any(map(str.isalpha, cell))) for at, cell in enumerate(cells) if cell.strip()]


def are_whole(cells: list[str]) -> bool:
    """Whether a column of whole numbers was saved as fractions, 60620 as 60620.0."""
    return any(cells) and all(_WHOLE_NUMBER.fullmatch(cell) for cell in cells if cell)


class _Grid:
    def __init__(
        self, name: str, header: list[str], columns: list[str], body: list[list[str]], warn: Warn
    ) -> None:
        self._name = name
        self._header = header
        self._columns = columns
        self._body = body
        self._warn = warn
        self._rounded: set[str] = set()
        # Empty cells may trail only where the file always has them: in one row, they are the
        # sign of a stray separator that has pushed its values along.
        self._padded_lengths = {len(header), mode(map(len, body or [header]))}
        self._whole_numbers = [
            column for n, column in enumerate(columns) if are_whole([r[n] for r in body if r[n:]])
        ]

    def rows(self, lines: Iterator[Line | Reject]) -> Iterator[Row | Reject]:
        columns, count, header = self._columns, len(self._columns), self._header
        for line in lines:
            if isinstance(line, Reject):
                yield line
                continue
            number, cells, text = line
            if not cells[0].strip() and not width(cells):
                continue
            if _STARTS_WITH_TOTALS.match(text) and count > 1 and self._is_totals(number, cells):
                self._warn(f"{self._name}, line {number}: a row of totals; skipped")
            elif len(cells) == 1 < count and _ROW_COUNT.fullmatch(cells[0].strip()):
                self._warn(f"{self._name}, line {number}: a count of the rows; skipped")
            elif len(cells) != count and not self._is_padded(cells):
                reason = f"the header has {count} cells, but the row has {len(cells)}"
                yield reject(self._name, number, text, reason)
            elif cells == header and count > 1:
                self._warn(f"{self._name}, line {number}: the header again; skipped")
            else:
                fields = dict(zip(columns, cells))  # noqa: B905 (a keyword makes zip slower)
                if "'" in text or "=" in text or "E+" in text:
                    self._undo_spreadsheet(number, fields)
                for column in self._whole_numbers:
                    fields[column] = fields[column].removesuffix(".0")
                yield Row(number, fields)

    def _is_totals(self, number: int, cells: list[str]) -> bool:
        """Whether a row holds only a label such as "Total", and amounts after it."""
        label, *others = [cell.strip() for cell in cells if cell.strip()]
        if not _TOTALS_LABEL.fullmatch(label) or not all(map(_AMOUNT.fullmatch, others)):
            return False
        if others and _ALSO_A_NAME.fullmatch(label) and self._is_like_other_rows(cells):
            self._warn(f"{self._name}, line {number}: a row of totals? It is read as a record")
            return False
        return True

    def _is_like_other_rows(self, cells: list[str]) -> bool:
        """The firm Total and its postcode are, in a list of firms and their postcodes."""
        shape = _shape(cells)
        rows = (row for row in self._body if not _STARTS_WITH_TOTALS.match("".join(row)))
        return any(_shape(row) == shape for row in rows)

    def _is_padded(self, cells: list[str]) -> bool:
        return len(cells) in self._padded_lengths and width(cells) <= len(self._columns) < len(
            cells
        )

    def _undo_spreadsheet(self, number: int, fields: dict[str, str]) -> None:
        for column, cell in fields.items():
            if quoted := _TEXT_FORMULA.fullmatch(cell):
                fields[column] = quoted[1]
            elif ROUNDED_NUMBER.fullmatch(cell) and column not in self._rounded:
                self._rounded.add(column)
                self._warn(
                    f'{self._name}, line {number}: "{column}" holds {cell}, a long number that a '
                    "spreadsheet has rounded. Export it again with the column formatted as text."
                )
            else:
                fields[column] = unguard(cell)
