"""Keeps a spec and its trained numbers when new ones are learned in their place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from stream_dq.files.writing import write_whole
from stream_dq.reporting import Warn

SPEC, NUMBERS = "spec.toml", "spec.trained.json"


class Pair(NamedTuple):
    spec: Path
    numbers: Path


def kept_pair(spec: Path, suffix: str = "") -> Pair:
    """Where the pair before is kept. The suffix numbers those before that."""
    stem = f"{spec.stem}.previous{suffix}"
    return Pair(spec.with_name(f"{stem}.toml"), spec.with_name(f"{stem}.trained.json"))


@contextmanager
def keeping_previous_spec(spec: Path, numbers: str, warn: Warn) -> Iterator[None]:
    """If the block changes either file, both are kept, and the kept spec names the kept numbers.

    `numbers` is what the spec calls its trained file.
    """
    pair = Pair(spec, spec.parent / numbers)
    before = [_content(path) for path in pair]
    try:
        yield
    finally:
        if any(old and old != _content(path) for path, old in zip(pair, before, strict=True)):
            _number_the_kept_pair(spec)
            kept = _write_pair(kept_pair(spec), before[0], before[1], numbers)
            warn(
                f"{spec} or its trained numbers are new. What was there before is now "
                f"{' and '.join(map(str, kept))}, which --spec can name."
            )


def _number_the_kept_pair(spec: Path) -> None:
    """It may hold edits by hand, so it is moved aside and never replaced."""
    kept = kept_pair(spec)
    for number in count(1):
        older = kept_pair(spec, f".{number}")
        if not older.spec.exists() and not older.numbers.exists():
            _write_pair(older, _content(kept.spec), _content(kept.numbers), kept.numbers.name)
            break
    for path in kept:
        path.unlink(missing_ok=True)


def _write_pair(pair: Pair, spec: bytes, numbers: bytes, old_name: str) -> list[Path]:
    """Write those of the two that exist. `old_name` is what the spec calls its numbers."""
    naming = rf"""(?<=["'])(?:\./)?{re.escape(old_name)}(?=["'])"""
    spec = re.sub(naming.encode(), lambda _: pair.numbers.name.encode(), spec)
    written = []
    for path, content in zip(pair, (spec, numbers), strict=True):
        if content:
            write_whole(path, content)
            written.append(path)
    return written


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
