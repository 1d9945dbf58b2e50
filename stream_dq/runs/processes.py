"""Processes that each hold a compiled spec, so that a run can use every core."""

import gc
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice
from threading import Thread
from typing import Self, TypeVar

from stream_dq.engine.plan import Plan
from stream_dq.errors import StreamDQError
from stream_dq.spec.model import Spec

MOST_PROCESSES = 8
"""The one process that reads the files cannot keep more of them busy."""

Task = TypeVar("Task")
Result = TypeVar("Result")

_plan: Plan
"""In one of these processes, its spec."""


class Processes:
    """They start with the first task, and end when this process does."""

    def __init__(self, spec: Spec) -> None:
        self._count = min(os.cpu_count() or 1, MOST_PROCESSES)
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(self._count, context, _start, (spec, gc.get_threshold()))

    def map(
        self, work: Callable[[Plan, Task], Result], tasks: Iterable[Task], ahead: int = 2
    ) -> Iterator[Result]:
        """The results in order. Each process has at most `ahead` tasks whose results are unread."""
        submitted = (self._pool.submit(_run, work, task) for task in tasks)
        try:
            waiting: deque[Future[Result]] = deque(islice(submitted, ahead * self._count))
            while waiting:
                result = waiting.popleft().result()
                waiting.extend(islice(submitted, 1))
                yield result
        except BrokenExecutor:
            raise StreamDQError("a process of this run was killed, perhaps for memory.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for process in multiprocessing.active_children() if failure else ():
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def _start(spec: Spec, threshold: tuple[int, int, int]) -> None:
    global _plan
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(*threshold)
    _plan = Plan(spec)


def _run(work: Callable[[Plan, Task], Result], task: Task) -> Result:
    return work(_plan, task)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
