"""JSON Lines and JSON arrays, both read one record at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from stream_dq.errors import InputError, RecordError
from stream_dq.files.header import column_key
from stream_dq.files.table import MAX_COLUMNS, TOO_LONG, LongLine, Row, Table, reject
from stream_dq.files.values import decode_json, flat_fields
from stream_dq.records import Reject

SAMPLE_RECORDS = 1000
MAX_RECORD = 1 << 22
_IN_LISTED_OBJECT = re.compile(r"(.+?)\.0\..+")
_IN_NUMBERED_COLUMN = re.compile(r"(.+)\.\d+")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_ARRAY_START = re.compile(r'\s*(?:\[|(\{)\s*"[^"]*"\s*:\s*\[(?=\s*\{))')
_find_end = json.JSONDecoder(parse_int=str).raw_decode


def json_lines_table(name: str, lines: Iterable[str]) -> Table:
    texts = ((n, _trimmed(line)) for n, line in enumerate(lines, 1))
    return _table(name, (item for item in texts if item[1]))


def _trimmed(line: str) -> str:
    return line if type(line) is LongLine else line.rstrip().removesuffix(",")


def json_table(name: str, chunks: Iterator[str]) -> Table:
    """An array of records, alone or as an object's only member, or records one after another."""
    return _table(name, _Scanner(name, chunks).records())


def _table(name: str, texts: Iterator[tuple[int, str]]) -> Table:
    return object_table(name, texts, _fields)


def _fields(text: str) -> dict[str, str]:
    if type(text) is LongLine:
        raise RecordError(TOO_LONG)
    return flat_fields(decode_json(text))


def object_table(
    name: str,
    records: Iterator[tuple[int, Any]],
    read: Callable[[Any], dict[str, str]],
    *,
    may_be_envelope: bool = True,
) -> Table:
    """A table of numbered records that need not all have the same fields."""
    columns = _Columns(read)
    rows = (columns.row(name, line, record) for line, record in records)
    head = list(islice(rows, SAMPLE_RECORDS))
    if may_be_envelope and len(head) == 1 and isinstance(head[0], Row):
        _refuse_envelope(name, head[0].fields)
        _refuse_columns(name, head[0].fields)
    for row in head:
        if isinstance(row, Row) and len(row.fields) < len(columns.names):
            row.fields = columns.blank | row.fields
    return Table(name, columns.names, chain(head, rows))


def nested_table(
    name: str,
    columns: list[str],
    records: Iterator[tuple[int, Any]],
    read: Callable[[Any], dict[str, str]],
) -> Table:
    """A frame or a database's table, some of whose `columns` may hold lists or objects."""
    table = object_table(name, records, read, may_be_envelope=False)
    return Table(name, table.columns or columns, _with_all_columns(table))


def _with_all_columns(table: Table) -> Iterator[Row | Reject]:
    """Unlike a JSON object, such a row has every column, even where a struct is null."""
    known = len(table.columns)
    for row in table:
        if isinstance(row, Row):
            row.given = None if len(row.fields) == known else row.fields
        yield row


def _refuse_envelope(name: str, fields: dict[str, str]) -> None:
    """A lone object around a list of objects, as an API answers, must not pass for one record."""
    lists = [found[1] for key in fields if (found := _IN_LISTED_OBJECT.fullmatch(key))]
    if lists and "id" not in map(column_key, fields):
        raise InputError(
            f'{name} is one object, and its records seem to be under "{lists[0]}". '
            "Save that array alone."
        )


def _refuse_columns(name: str, fields: dict[str, str]) -> None:
    """Nor must a lone object with a list for each column, which pandas writes by default."""
    cells = [_IN_NUMBERED_COLUMN.fullmatch(key) for key in fields]
    if cells and all(cells):
        raise InputError(
            f"{name} is one object that holds whole columns. Save an object for each record, as "
            'pandas does with to_json(orient="records").'
        )


class _Columns:
    """The keys met so far. Each keeps its first spelling, and every row has them all."""

    def __init__(self, read: Callable[[Any], dict[str, str]]) -> None:
        self._read = read
        self.names: list[str] = []
        self.blank: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def row(self, name: str, line: int, record: Any) -> Row | Reject:
        try:
            fields = self._read(record)
            filled = self.blank | fields
            if len(filled) != len(self.blank):
                fields = self._respell(fields)
                filled = self.blank | fields
            return Row(line, filled, fields)
        except RecordError as error:
            return reject(name, line, str(record), str(error))

    def _respell(self, fields: dict[str, str]) -> dict[str, str]:
        if len(self.blank | fields) > MAX_COLUMNS:
            # Every later row would get these columns too, and be too wide for the engine.
            raise RecordError(f"the record would give the file over {MAX_COLUMNS:,} fields")
        respelled: dict[str, str] = {}
        for key, value in fields.items():
            column = self._spellings.setdefault(column_key(key), key.strip())
            if column != key and (column in fields or column in respelled):
                column = key
            if column not in self.blank:
                self.names.append(column)
                self.blank[column] = ""
            respelled[column] = value
        return respelled


class _Scanner:
    """Cuts JSON text into its records, holding little more than one of them."""

    def __init__(self, name: str, chunks: Iterator[str]) -> None:
        self._name = name
        self._chunks = chunks
        self._text = next(chunks, "")
        self._at = 0
        self._line = 1

    def records(self) -> Iterator[tuple[int, str]]:
        closers = ""
        if start := _ARRAY_START.match(self._text):
            closers = "]}" if start[1] else "]"
            self._advance(start.end())
        while self._peek() not in ("", "]"):
            yield self._line, self._advance(self._record_end())
        for closer in closers:
            if self._peek() != closer:
                raise self._error(f'"{closer}" is missing. Give one whole array of records.')
            self._advance(self._at + 1)
        if self._peek():
            raise self._error("more text follows the records. Give one array of records.")

    def _peek(self) -> str:
        while True:
            if gap := _BETWEEN_RECORDS.match(self._text, self._at):
                self._advance(gap.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _record_end(self) -> int:
        while True:
            try:
                end = _find_end(self._text, self._at)[1]
                if end < len(self._text) or not self._read_more():
                    return end
            except json.JSONDecodeError as error:
                lines_in = self._text.count("\n", self._at, error.pos)
                if len(self._text) - self._at > MAX_RECORD or not self._read_more():
                    self._line += lines_in
                    raise self._error(
                        f"not valid JSON ({error.msg}), or a record over {MAX_RECORD >> 20} MB"
                    ) from None
            except RecursionError:
                raise self._error("the record is nested too deeply") from None

    def _read_more(self) -> bool:
        if chunk := next(self._chunks, ""):
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)

    def _advance(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self._line += passed.count("\n")
        return passed

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._name}, line {self._line}: {problem}")
