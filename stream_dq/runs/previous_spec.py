"""Keeps the spec and the trained numbers that a folder held before a new one was learned."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from stream_dq.files.writing import write_whole
from stream_dq.reporting import Warn

SPEC, NUMBERS = "spec.toml", "spec.trained.json"
KEPT_SPEC, KEPT_NUMBERS = "spec.previous.toml", "spec.previous.trained.json"


@contextmanager
def keeping_previous_spec(folder: Path, warn: Warn) -> Iterator[None]:
    """If the block changes either file, both are kept, and the kept spec names the kept numbers."""
    before = {name: _content(folder / name) for name in (SPEC, NUMBERS)}
    try:
        yield
    finally:
        if any(old and old != _content(folder / name) for name, old in before.items()):
            _number_the_kept_pair(folder)
            kept = _write_pair(folder, "spec.previous", before[SPEC], before[NUMBERS], NUMBERS)
            names = " and ".join(map(str, kept))
            warn(
                f"{folder / SPEC} and its trained numbers are new, and what was there before is "
                f"now {names}. Use --spec to keep a spec."
            )


def _number_the_kept_pair(folder: Path) -> None:
    """It may hold edits by hand, so it is moved aside and never replaced."""
    spec, numbers = _content(folder / KEPT_SPEC), _content(folder / KEPT_NUMBERS)
    for number in count(1):
        if not any(folder.glob(f"spec.previous.{number}.*")):
            _write_pair(folder, f"spec.previous.{number}", spec, numbers, KEPT_NUMBERS)
            break
    (folder / KEPT_SPEC).unlink(missing_ok=True)
    (folder / KEPT_NUMBERS).unlink(missing_ok=True)


def _write_pair(folder: Path, stem: str, spec: bytes, numbers: bytes, old_name: str) -> list[Path]:
    """Write those of the two that exist. `old_name` is what the spec calls its numbers."""
    new_name = f"{stem}.trained.json"
    naming = rf"""(?<=["'])(?:\./)?{re.escape(old_name)}(?=["'])"""
    spec = re.sub(naming.encode(), new_name.encode(), spec)
    written = []
    for path, content in [(folder / f"{stem}.toml", spec), (folder / new_name, numbers)]:
        if content:
            write_whole(path, content)
            written.append(path)
    return written


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
