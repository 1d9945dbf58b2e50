"""A batch makes many short-lived objects and hardly any cycles, so the collector can run seldom."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = (200_000, 20, 100)


def collect_seldom() -> None:
    """For a process of our own."""
    gc.set_threshold(*_SELDOM)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For a long job in the caller's process, whose own setting comes back afterwards."""
    before = gc.get_threshold()
    if before == _SELDOM or not before[0]:
        yield
        return
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(*before)
