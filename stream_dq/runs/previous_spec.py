"""Keeps the spec and the trained numbers that a folder held before a new one was learned."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_dq.files.writing import write_whole
from stream_dq.reporting import Warn

SPEC, NUMBERS = "spec.toml", "spec.trained.json"
KEPT_SPEC, KEPT_NUMBERS = "spec.previous.toml", "spec.previous.trained.json"

_NAMES_NUMBERS = re.compile(rb"""(?<=["'])(?:\./)?spec\.trained\.json(?=["'])""")


@contextmanager
def keeping_previous_spec(folder: Path, warn: Warn) -> Iterator[None]:
    """If the block changes either file, both are kept, and the kept spec names the kept numbers."""
    before = {name: _content(folder / name) for name in (SPEC, NUMBERS)}
    try:
        yield
    finally:
        if any(old and old != _content(folder / name) for name, old in before.items()):
            spec = _NAMES_NUMBERS.sub(KEPT_NUMBERS.encode(), before[SPEC])
            kept = {folder / KEPT_SPEC: spec, folder / KEPT_NUMBERS: before[NUMBERS]}
            for path, content in kept.items():
                if content:
                    write_whole(path, content)
                else:
                    path.unlink(missing_ok=True)  # An older one would not belong with the other.
            names = " and ".join(str(path) for path, content in kept.items() if content)
            warn(
                f"{folder / SPEC} and its trained numbers are new, and what was there before is "
                f"now {names}. Use --spec to keep a spec."
            )


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
