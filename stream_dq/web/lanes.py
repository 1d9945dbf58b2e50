"""Threads for requests, kept apart by kind of work so that no read queues behind slow work.

Python runs one thread at a time, and a read gives way at each call to the store. It then waits for
every busy thread in turn. So one thread does all writes, and one does all scanning, page by page.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

Lane = Literal["reads", "writes", "scans", "probes"]
Found = TypeVar("Found")

SWITCH_SECONDS = 0.0002
"""How long a busy thread may keep a waiting one from running. Python's own 5 ms add up."""
_THREADS: dict[Lane, int] = {"reads": 8, "writes": 1, "scans": 16, "probes": 1}


class Lanes:
    def __init__(self) -> None:
        self.threads = {lane: ThreadPoolExecutor(count, lane) for lane, count in _THREADS.items()}
        self._turns = ThreadPoolExecutor(1, "turns")

    def in_turn(self, step: Callable[[], Found]) -> Found:
        """Run one step of a scan, after those that other scans have asked for."""
        return self._turns.submit(step).result()

    def close(self) -> None:
        for threads in (*self.threads.values(), self._turns):
            threads.shutdown(cancel_futures=True)
