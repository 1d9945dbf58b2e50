"""How a long job tells its user what it is doing."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

Warn = Callable[[str], None]
Advance = Callable[[int], None]
"""Hears how many more items are done."""

log_warning: Warn = logging.getLogger("stream_dq").warning


class RowsInDoubt(str):
    """A warning that a file may have more records than were read. Nothing may be deleted then."""


def ignore(_: object) -> None:
    """The `Warn` or `Advance` of a caller who does not want to hear."""


def _no_progress(title: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(ignore)


class Reporter(NamedTuple):
    warn: Warn = log_warning
    progress: Callable[[str, int | None], AbstractContextManager[Advance]] = _no_progress


QUIET = Reporter()
