"""CSV and its relatives. One broken row never takes its neighbours with it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from stream_dq.files.grid import SAMPLE_ROWS, Line, grid_table
from stream_dq.files.options import NO_QUOTE, FileOptions
from stream_dq.files.table import MAX_LINE, TOO_LONG, LongLine, Table, reject
from stream_dq.records import Reject
from stream_dq.reporting import RowsInDoubt, Warn, ignore

SEPARATORS = ",;\t|"
MAX_CELLS = 16_384  # A spreadsheet's.
_WIDE_ROW = 5  # No address has just so many commas in each of its lines.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_DIGITS = re.compile(r"\d+")

# The module's limit on a cell is lower than ours on a value, and can be set only for the process.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class _Dialect(NamedTuple):
    separator: str
    quote: str
    spaced: bool
    cells: int = 0
    """How many a row usually has, by which stray quotation marks are known. 0 trusts them all."""


def delimited_table(name: str, lines: Iterator[str], warn: Warn, options: FileOptions) -> Table:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == SAMPLE_ROWS or size > MAX_LINE:
            break
    separators = options.separator or SEPARATORS
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[0])):
        separators, head[0] = options.separator or declared[1], ""
    dialects = [_dialect(head, separator, options.quote) for separator in separators]
    dialect = max(dialects, key=lambda candidate: _fit(head, candidate))
    if options.quote is not None:
        dialect = dialect._replace(cells=0)
    return grid_table(name, _Splitter(name, chain(head, lines), dialect, warn).split(), warn)


def _dialect(head: list[str], separator: str, quote: str | None) -> _Dialect:
    dialect = _Dialect(separator, '"' if quote is None else quote, _is_spaced(head, separator))
    if dialect.quote == '"' and (lengths := Counter(_lengths(head, dialect))):
        return dialect._replace(cells=lengths.most_common(1)[0][0])
    return dialect


def _lengths(head: list[str], dialect: _Dialect) -> Iterator[int]:
    for row in _Splitter("", iter(head), dialect, ignore).split():
        if isinstance(row, Reject):
            yield (row.origin.value or b"").count(dialect.separator.encode()) + 1
        elif row[2].strip():
            yield len(row[1])


def _fit(head: list[str], dialect: _Dialect) -> tuple[int, ...]:
    """How many rows the separator cuts, how many of them evenly, and into how many cells."""
    lengths = list(_lengths(head, dialect))
    cut = Counter(length for length in lengths if length > 1)
    # In a file of one column, a mark in a few values is no separator.
    if not cut or (lengths[0] == 1 and cut.total() < max(2, len(lengths) / 3)):
        return ()
    cells, even = cut.most_common(1)[0]
    return cut.total(), even, dialect.separator == "\t", cells


def _is_spaced(head: list[str], separator: str) -> bool:
    """Whether the file was typed with a space after each separator."""
    lines = [line.rstrip(f"\r\n{separator}") for line in head]
    lines = [line for line in lines if separator in line]
    spaced = sum(line.count(separator) == line.count(separator + " ") for line in lines)
    return spaced * 2 > len(lines) and separator != " "


class _Splitter:
    def __init__(self, name: str, lines: Iterator[str], dialect: _Dialect, warn: Warn) -> None:
        self._name = name
        self._lines = lines
        self._dialect = dialect
        self._warn = warn
        self._warned: set[str] = set()
        self._put_back: list[str] = []
        self._taken: list[str] = []
        self._room = MAX_LINE
        self._strict = self._reader(iter(self._take, None), strict=True)

    def split(self) -> Iterator[Line | Reject]:
        number = 0
        lines, put_back = self._lines, self._put_back
        separator, quote, spaced, _ = self._dialect
        while (line := put_back.pop() if put_back else next(lines, None)) is not None:
            number += 1
            if type(line) is LongLine:
                yield reject(self._name, number, line, TOO_LONG)
            elif len(line) >= MAX_CELLS and self._is_too_wide(line):
                yield reject(self._name, number, line, f"the row has over {MAX_CELLS:,} cells")
            elif (quote and quote in line) or spaced:
                put_back.append(line)
                yield self._split_quoted(number)
                number += len(self._taken) - 1
            else:
                yield number, line.rstrip("\r\n").split(separator), line

    def _split_quoted(self, number: int) -> Line | Reject:
        self._taken.clear()
        self._room = MAX_LINE
        try:
            cells = next(self._strict) or [""]
        except csv.Error:
            self._strict = self._reader(iter(self._take, None), strict=True)
            return self._split_broken(number, self._first_line_alone())
        if len(self._taken) > 1 and self._has_swallowed_rows(number):
            return self._split_plain(number, self._first_line_alone())
        return number, cells, "".join(self._taken)

    def _split_broken(self, number: int, line: str) -> Line | Reject:
        if not line.count(self._dialect.quote) % 2:
            # Text follows a closing quotation mark, as in `"Bud" Ames`.
            return number, next(self._reader(iter([line]), strict=False)), line
        if self._dialect.separator == "\t" and self._is_whole_row(line):
            return self._split_plain(number, line)
        return reject(self._name, number, line, "a quotation mark opens and is never closed")

    def _has_swallowed_rows(self, number: int) -> bool:
        """Whether the lines that a pair of quotation marks joins are rows of their own."""
        first, *rest = [line for line in self._taken if line.strip()]
        whole = [line for line in rest if self._is_whole_row(line)]
        if not whole:
            return False
        separator = self._dialect.separator
        if self._dialect.cells > 1 and self._is_whole_row(first) and len(whole) * 2 >= len(rest):
            # The lines of an address have commas too, but do not begin with ids of one form.
            forms = {_DIGITS.sub("0", line.partition(separator)[0]) for line in [first, *whole]}
            has_ids = self._dialect.cells > 2 and len(forms) == 1 and "0" in forms.pop()
            is_wide = self._dialect.cells >= _WIDE_ROW and whole == rest
            if separator == "\t" or has_ids or is_wide:
                return True
        self._warn_once(
            number,
            "a quoted cell runs over lines that look like rows, and is read as one cell. "
            "If they are rows, give --quote none; if not, --quote '\"'.",
            RowsInDoubt,
        )
        return False

    def _split_plain(self, number: int, line: str) -> Line:
        self._warn_once(
            number,
            "a stray quotation mark is read as text, and its line as a row. "
            "If it opens a cell of several lines, give --quote '\"'; if not, --quote none.",
        )
        cells = line.rstrip("\r\n").split(self._dialect.separator)
        return number, [self._unquoted(cell) for cell in cells], line

    def _unquoted(self, cell: str) -> str:
        cell = cell.lstrip(" ") if self._dialect.spaced else cell
        is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
        return cell[1:-1].replace('""', '"') if is_quoted else cell

    def _is_whole_row(self, line: str) -> bool:
        separator, _, _, cells = self._dialect
        return line.count(separator) + 1 == cells

    def _is_too_wide(self, line: str) -> bool:
        separator, quote, _, _ = self._dialect
        outside = "".join(line.split(quote)[::2]) if quote else line
        return outside.count(separator) >= MAX_CELLS

    def _warn_once(self, number: int, text: str, kind: type[str] = str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(kind(f"{self._name}, line {number} (and perhaps others): {text}"))

    def _first_line_alone(self) -> str:
        self._put_back.extend(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._taken[0]

    def _take(self) -> str | None:
        if self._room < 0:
            return None
        line = self._put_back.pop() if self._put_back else next(self._lines, None)
        if line is not None:
            self._taken.append(line)
            self._room -= len(line)
        return None if type(line) is LongLine else line

    def _reader(self, lines: Iterator[str], strict: bool) -> Iterator[list[str]]:
        separator, quote, spaced, _ = self._dialect
        return csv.reader(
            lines,
            delimiter=separator,
            quotechar=quote or None,
            quoting=csv.QUOTE_NONE if quote == NO_QUOTE else csv.QUOTE_MINIMAL,
            skipinitialspace=spaced,
            strict=strict,
        )
