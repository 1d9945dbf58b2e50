"""Spreadsheets. `sheets.py` reads the cells, in a process whose memory is bounded."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO

from msgspec import json

from stream_dq.errors import InputError
from stream_dq.files.grid import Line, grid_table
from stream_dq.files.table import Table
from stream_dq.reporting import Warn

_decode = json.Decoder(tuple[int, list[str]] | dict[str, str]).decode


@contextmanager
def workbook_table(name: str, stream: BinaryIO, warn: Warn, sheet: str | None) -> Iterator[Table]:
    """`stream` must be a file on disk."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "stream_dq.files.sheets", *([sheet] if sheet else [])],
        stdin=stream,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    ) as reader:
        try:
            assert reader.stdout
            yield grid_table(name, _lines(name, reader.stdout, warn), warn)
        finally:
            reader.kill()


def _lines(name: str, output: IO[bytes], warn: Warn) -> Iterator[Line]:
    for line in output:
        match _decode(line) if line.endswith(b"\n") else None:
            case (number, cells):
                yield number, cells, "\t".join(cells)
            case {"warning": text}:
                warn(f"{name}: {text}")
            case {"error": text}:
                raise InputError(f"{name} {text}")
            case {"end": _}:
                return
    raise InputError(
        f"{name} takes too much memory to read, most likely because of a cell far from the rest. "
        "Find it with Ctrl+End and delete it, name another sheet with --sheet, or save as CSV."
    )
