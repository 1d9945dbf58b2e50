"""CSV and its relatives. One broken row never takes its neighbours with it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from stream_dq.files.grid import SAMPLE_ROWS, Line, grid_table
from stream_dq.files.table import Table, reject
from stream_dq.records import Reject
from stream_dq.reporting import Warn

SEPARATORS = ",;\t|"
MAX_CELL = 131_072  # The csv module's own limit.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


def delimited_table(name: str, lines: Iterator[str], warn: Warn) -> Table:
    head = list(islice(lines, SAMPLE_ROWS))
    if head and (declared := _SEPARATOR_LINE.fullmatch(head[0])):
        separator, head[0] = declared[1], ""
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(head, candidate))
    spaced = _is_spaced(head, separator)
    return grid_table(name, _Splitter(name, chain(head, lines), separator, spaced).split(), warn)


def _fit(head: list[str], separator: str) -> tuple[int, ...]:
    """How many rows the separator cuts, how many of them evenly, and into how many cells."""
    rows = _Splitter("", iter(head), separator, _is_spaced(head, separator)).split()
    lengths = [len(row[1]) for row in rows if not isinstance(row, Reject) and row[2].strip()]
    cut = Counter(length for length in lengths if length > 1)
    # In a file of one column, a mark in a few values is no separator.
    if not cut or (lengths[0] == 1 and cut.total() < max(2, len(lengths) / 3)):
        return ()
    cells, even = cut.most_common(1)[0]
    return cut.total(), even, separator == "\t", cells


def _is_spaced(head: list[str], separator: str) -> bool:
    """Whether the file was typed with a space after each separator."""
    lines = [line.rstrip(f"\r\n{separator}") for line in head]
    lines = [line for line in lines if separator in line]
    spaced = sum(line.count(separator) == line.count(separator + " ") for line in lines)
    return spaced * 2 > len(lines)


class _Splitter:
    def __init__(self, name: str, lines: Iterator[str], separator: str, spaced: bool) -> None:
        self._name = name
        self._lines = lines
        self._separator = separator
        self._spaced = spaced
        self._put_back: list[str] = []
        self._taken: list[str] = []
        self._strict = self._reader(iter(self._take, None), strict=True)

    def split(self) -> Iterator[Line | Reject]:
        number = 0
        lines, put_back, separator = self._lines, self._put_back, self._separator
        while (line := put_back.pop() if put_back else next(lines, None)) is not None:
            number += 1
            if '"' in line or self._spaced or len(line) > MAX_CELL:
                put_back.append(line)
                yield self._split_quoted(number)
                number += len(self._taken) - 1
            else:
                yield number, line.rstrip("\r\n").split(separator), line

    def _split_quoted(self, number: int) -> Line | Reject:
        self._taken.clear()
        try:
            return number, next(self._strict) or [""], "".join(self._taken)
        except csv.Error:
            self._strict = self._reader(iter(self._take, None), strict=True)
        line, *swallowed = self._taken
        self._put_back.extend(reversed(swallowed))
        del self._taken[1:]
        if len(line) > MAX_CELL:
            return reject(self._name, number, line, f"a cell is over {MAX_CELL:,} characters long")
        if line.count('"') % 2:
            return reject(self._name, number, line, "a quotation mark opens and is never closed")
        # Text follows a closing quotation mark, as in `"Bud" Ames`.
        return number, next(self._reader(iter([line]), strict=False)), line

    def _take(self) -> str | None:
        line = self._put_back.pop() if self._put_back else next(self._lines, None)
        if line is not None:
            self._taken.append(line)
        return line

    def _reader(self, lines: Iterator[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self._separator, skipinitialspace=self._spaced, strict=strict
        )
