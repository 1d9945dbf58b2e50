"""Opening a file of records. Its content tells its format, so a wrong extension does no harm."""

import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import chardet

from stream_dq.errors import InputError
from stream_dq.files.delimited import delimited_table
from stream_dq.files.objects import json_lines_table, json_table
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.parquet import parquet_table
from stream_dq.files.table import DatabaseTable, Input, MemoryTable, Row, Table, bounded_lines
from stream_dq.files.urls import open_database
from stream_dq.files.workbook import workbook_table
from stream_dq.reporting import Warn, log_warning

__all__ = ["STANDARD_INPUT", "Row", "Table", "open_table"]

STANDARD_INPUT = Path("-")
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# What Windows saves, by region.
_CODE_PAGES = [
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
]
# Four accented letters in a row, or a sign such as ³ inside a word, if read as Windows-1252.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4,}|[A-Za-z][\xb3\xb9\xbf\x9f][a-z\xe0-\xff]+")

_HEAD_BYTES = 8 << 20
_CHUNK = 1 << 16
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# How other formats begin, what they are, and what to do. Some would pass for text of one column.
_OTHER_FORMATS = [
    (rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "compressed", "Unpack it."),
    (rb"SQLite format 3\0", "a SQLite database", "Name a table, as in sqlite:///{path}#customers."),
    (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file", "Save it as Parquet or CSV."),
    (rb"Obj\x01", "an Avro file", "Save it as Parquet or JSON Lines."),
    (rb"%PDF-\d", "a PDF", "Export the table as CSV or xlsx."),
]
# Many web applications' "export to Excel" gives such text, under a name that ends in .xls.
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|head|meta|body|table)[\s>]", re.IGNORECASE)
# JSON under a comment or a code fence is faulty JSON, and must not pass for CSV.
_ABOVE_JSON = re.compile(r"\A(?:\s*(?:#|//|```).*\n)+")
_JSON_LINES = re.compile(r'\s*\{\s*".*(?:\}[ \t,]*[\r\n]+\s*\S|[\r\n]\{)')
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]])')


@contextmanager
def open_table(
    path: Input, *, on_warning: Warn = log_warning, options: FileOptions = UNSTATED
) -> Iterator[Table]:
    """Open CSV, TSV, JSON Lines, JSON, a spreadsheet or Parquet. The path "-" is standard input."""
    if isinstance(path, MemoryTable):
        yield path.open(on_warning)
        return
    if isinstance(path, DatabaseTable):
        database = open_database(path.url)
        from stream_dq.files.database_reading import database_table

        with database_table(database, path, on_warning) as table:
            yield table
        return
    name = "stdin" if path == STANDARD_INPUT else path.name
    with ExitStack() as stack:
        try:
            raw = (
                sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            head = raw.read(_HEAD_BYTES)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        stream = io.BufferedReader(_Rejoined(head, raw), _CHUNK)
        if head.startswith(_WORKBOOK_MARKS):
            with workbook_table(name, _seekable(stream, stack), on_warning, options.sheet) as table:
                yield table
        elif head.startswith(b"PAR1\x15"):
            yield parquet_table(name, _seekable(stream, stack))
        else:
            _refuse_other_formats(name, path, head)
            yield _text_table(name, head, stream, on_warning, options)


def _refuse_other_formats(name: str, path: Path, head: bytes) -> None:
    for start, kind, advice in _OTHER_FORMATS:
        if re.match(start, head):
            raise InputError(f"{name} is {kind}. {advice.format(path=path)}")


def _encoding(name: str, head: bytes, warn: Warn) -> str:
    found = _detect(head, ["ascii", *_UNICODE, *_CODE_PAGES])
    # The detector takes ASCII with a control character, such as FileMaker's line break, for cp1252.
    if found not in _CODE_PAGES or head.isascii():
        return found if found in _UNICODE else "utf-8"
    # English headers and e-mail addresses would outvote a few such words.
    if words := _NOT_WESTERN.findall(head):
        found = _detect(b" ".join(words), _CODE_PAGES) or found
    # Names are too little for a sure guess: Peña in Windows-1252 passes for Peńa in Windows-1250.
    if head.decode(found, "replace") != head.decode("cp1252", "replace"):
        raise InputError(
            f"{name} is not UTF-8, and may be {found}. Save it as UTF-8, or name its encoding, as "
            f"in --encoding {found}. Windows in western Europe and the Americas saves cp1252."
        )
    warn(f"{name} is not UTF-8, and is read as Windows-1252. For another, give --encoding.")
    return "cp1252"


def _detect(content: bytes, candidates: list[str]) -> str | None:
    return chardet.detect(
        content, max_bytes=_HEAD_BYTES, include_encodings=candidates, compat_names=False
    )["encoding"]


def _text_table(
    name: str, head: bytes, stream: BinaryIO, warn: Warn, options: FileOptions
) -> Table:
    encoding = options.encoding or _encoding(name, head, warn)
    text = io.TextIOWrapper(stream, encoding, newline="")
    start = head[:_CHUNK].decode(encoding, "ignore")
    if start.startswith("\ufeff"):  # Most stated encodings leave the byte-order mark in.
        next(_decoded(name, map(text.read, [1])))
    start = _ABOVE_JSON.sub("", start.removeprefix("\ufeff"))
    if _MARKUP.match(start):
        raise InputError(
            f"{name} holds HTML or XML. Open it in a spreadsheet, and save it as CSV or xlsx."
        )
    lines = _decoded(name, bounded_lines(text))
    if _JSON_LINES.match(start):
        return json_lines_table(name, lines)
    if _JSON.match(start):
        return json_table(name, _decoded(name, iter(lambda: text.read(_CHUNK), "")))
    return delimited_table(name, lines, warn, options)


def _decoded(name: str, pieces: Iterable[str]) -> Iterator[str]:
    try:
        yield from pieces
    except UnicodeError as error:
        raise InputError(
            f"{name} is not text in one encoding ({error}). "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None


def _seekable(stream: BinaryIO, stack: ExitStack) -> BinaryIO:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


class _Rejoined(io.RawIOBase):
    """A stream with its head put back, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
