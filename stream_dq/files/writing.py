"""Writing files whole or not at all, and CSV that a spreadsheet will not run.

What we write holds personal data, so a new file or folder is its owner's alone.
"""

import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, product
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType
from typing import Any, TextIO

from filelock import BaseFileLock, FileLock, Timeout

from stream_dq.errors import InputError
from stream_dq.files.formulas import RISKY_FIRST, guard
from stream_dq.files.table import file_of
from stream_dq.remembering import Remembered
from stream_dq.reporting import Warn

_LOCK = ".stream-dq-lock"
_SCRATCH = ".stream-dq-scratch-"
_ROWS_AT_ONCE = 2_000
# A Path has joined a URL's two slashes. A Windows drive has only one letter before its colon.
_URL = re.compile(r"([a-z][a-z0-9+.:-]+):/", re.IGNORECASE)
_first_character = itemgetter(slice(1))


class CsvWriter:
    """Writes the header at once. Cells may be text, numbers, booleans or None.

    It formats a column at a time, since one look at a whole column mostly shows that no cell of it
    needs quoting or guarding. The `csv` module takes four times as long.
    """

    def __init__(self, stream: TextIO, header: Sequence[str]) -> None:
        self._stream = stream
        self.write_rows([header])

    def write_rows(self, rows: Iterable[Sequence[object]]) -> None:
        remaining = iter(rows)
        while page := list(islice(remaining, _ROWS_AT_ONCE)):
            columns = list(map(_formatted, zip(*page, strict=True)))
            lines = list(map(",".join, zip(*columns, strict=True)))
            if len(columns) == 1:  # Readers skip an empty line.
                lines = [line or '""' for line in lines]
            self._stream.write("\r\n".join(lines) + "\r\n")


def _formatted(cells: Sequence[Any]) -> Iterable[str]:
    types = set(map(type, cells))
    has_blanks = NoneType in types
    types.discard(NoneType)
    if types <= {str}:
        texts = [cell or "" for cell in cells] if has_blanks else cells
        is_safe = RISKY_FIRST.isdisjoint(map(_first_character, texts))
        if is_safe and not _needs_quotes("".join(texts)):
            return texts
    elif len(types) == 1 and (printed := _PRINTED.get(types.pop())) is not None:
        return map(printed.__getitem__, cells)
    return map(_cell_text, cells)


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        return str(cell + 0.0)  # Without the sign of -0.0.
    text = guard(cell) if isinstance(cell, str) else str(cell)
    if _needs_quotes(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _needs_quotes(text: str) -> bool:
    return '"' in text or "," in text or "\n" in text or "\r" in text


_PRINTED: dict[type, Remembered[object, str]] = {
    kind: Remembered(_cell_text) for kind in (int, float, bool)
}
"""Weights repeat, and printing a float takes longer than looking it up. Each kind has its own,
since 1, 1.0 and True are one key."""


@contextmanager
def open_csv(path: Path, header: Sequence[str]) -> Iterator[CsvWriter]:
    with open_text(path) as stream:
        yield CsvWriter(stream, header)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8 text that takes the place of `path` only if the block ends without an error."""
    _refuse_url(path)
    with _explained(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("w", encoding="utf-8", newline="") as stream:
                yield stream
        else:
            yield from _replace(path.resolve())


def write_whole(path: Path, content: bytes) -> None:
    with open_text(path) as stream:
        stream.buffer.write(content)


def make_folder(folder: Path) -> None:
    _refuse_url(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)


def _refuse_url(path: Path) -> None:
    """The message names only the scheme, since the rest may hold a password."""
    if url := _URL.match(path.as_posix()):
        raise InputError(f"cannot write to a {url[1]}:// URL. Give the path of a file or folder.")


def refuse_overwriting(inputs: Iterable[object], outputs: Iterable[Path]) -> None:
    """Call before anything is written. Inputs that are no paths, such as frames, are safe."""
    paths = filter(None, map(file_of, inputs))
    for output, path in product(outputs, paths):
        with suppress(OSError):  # One of them is not there.
            if output.is_file() and output.samefile("/dev/stdin" if path == Path("-") else path):
                raise InputError(
                    f"{output} is an input of this command, and its output would overwrite it. "
                    "Write to another place."
                )


@contextmanager
def output_folder(folder: Path, warn: Warn) -> Iterator[None]:
    """Runs take turns at a folder, since a mix of their files would not agree on cluster ids."""
    lock = FileLock(folder / _LOCK, mode=0o600)
    with _explained(folder):
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        if not _take(lock, folder):
            warn(f"another run is writing to {folder}. This one waits, then replaces its files.")
        while not (lock.is_locked or _take(lock, folder)):
            time.sleep(0.1)
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
            for each in new:  # They are still empty if the run was refused.
                each.rmdir()
        lock.release()


def _take(lock: BaseFileLock, folder: Path) -> bool:
    make_folder(folder)
    with suppress(Timeout, FileNotFoundError):  # A refused run takes its new folder away.
        lock.acquire(blocking=False)
        if not (folder / _LOCK).exists():  # Its last holder removed it just as it was opened.
            lock.release()
    return lock.is_locked


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Within an `output_folder`, which has room for the result where the system's own may not."""
    with _explained(folder):
        for left_by_a_killed_run in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(left_by_a_killed_run)
        with TemporaryDirectory(dir=folder, prefix=_SCRATCH) as scratch:
            yield Path(scratch)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def _replace(path: Path) -> Iterator[TextIO]:
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.touch(0o600, exist_ok=False)
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            if path.exists():  # Its owner may have chosen to share it.
                draft.chmod(path.stat().st_mode)
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
