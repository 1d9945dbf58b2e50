"""How a long job tells its user what it is doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from stream_dq.files.table import Warn, log_warning

Advance = Callable[[int], None]


def _no_progress(title: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


class Reporter(NamedTuple):
    warn: Warn = log_warning
    progress: Callable[[str, int | None], AbstractContextManager[Advance]] = _no_progress


QUIET = Reporter()
