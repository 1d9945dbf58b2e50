"""Passing warnings on to the caller, through Python's `warnings`."""

import sys
import warnings
from itertools import takewhile
from traceback import walk_stack
from typing import Self

from stream_dq.errors import DataWarning

SHOWN = 20


class Alerts:
    """Collects a job's warnings, and issues them when it has ended."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def add(self, text: str) -> None:
        self._texts[text] = None

    @property
    def texts(self) -> list[str]:
        return list(self._texts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        texts = [] if failure else self.texts
        # Those about the whole result come first or last, and a flood about rows lies between.
        if len(texts) > SHOWN:
            left_out = f"{len(texts) - SHOWN:,} more warnings are not shown."
            texts = [*texts[: SHOWN // 2], left_out, *texts[-SHOWN // 2 :]]
        for text in texts:
            warn_caller(DataWarning, text)


def warn_caller(category: type[Warning], text: str) -> None:
    """The warning points at the first line outside this package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    own = list(takewhile(lambda module: module.startswith("stream_dq."), modules))
    warnings.warn(text, category, stacklevel=len(own) + 1)
