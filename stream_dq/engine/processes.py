"""Processes that each hold a compiled spec, so that a run can use every core.

Results come back in files. The pool's own pipe would wait for ever for the rest of a large result
whose process was killed while sending it.
"""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from threading import Thread, current_thread, main_thread
from types import ModuleType
from typing import Self, TypeVar

from stream_dq.engine.plan import Plan
from stream_dq.errors import StreamDQError
from stream_dq.garbage import collect_seldom
from stream_dq.spec.model import Spec

MOST_PROCESSES = 8
"""The one process that reads the files cannot keep more of them busy."""

Task = TypeVar("Task")
Result = TypeVar("Result")

_spec: Spec
"""In one of these processes, its spec."""


class Processes:
    """They end when this process does, and leave Ctrl-C to it."""

    def __init__(self, spec: Spec) -> None:
        self._count = min(os.cpu_count() or 1, MOST_PROCESSES)
        context = multiprocessing.get_context("spawn")
        self._results = TemporaryDirectory(prefix="stream-dq-")
        settings = (spec, self._results.name)
        self._pool = ProcessPoolExecutor(self._count, context, _start, settings)
        callers_own = set(multiprocessing.active_children())
        with _starting():
            for _ in range(self._count):
                self._pool.submit(_ready)  # Each of these tasks starts a process.
        self._processes = set(multiprocessing.active_children()) - callers_own

    def map(
        self, work: Callable[[Plan, Task], Result], tasks: Iterable[Task], ahead: int = 2
    ) -> Iterator[Result]:
        """The results in order. Each process has at most `ahead` tasks whose results are unread."""
        submitted = (self._pool.submit(_run, work, task, self._results.name) for task in tasks)
        try:
            waiting: deque[Future[Path]] = deque(islice(submitted, ahead * self._count))
            while waiting:
                path = waiting.popleft().result()
                waiting.extend(islice(submitted, 1))
                result = pickle.loads(path.read_bytes())
                path.unlink()
                yield result
        except BrokenExecutor:
            raise StreamDQError("a process of this run was killed, perhaps for memory.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for process in self._processes if failure else ():
            process.kill()
        self._pool.shutdown(cancel_futures=True)
        self._results.cleanup()


@contextmanager
def _starting() -> Iterator[None]:
    """What a new process inherits before it imports anything.

    It is deaf to Ctrl-C. And it is not told of the main module, which it would run again: a script
    without a `__name__` guard would then start the whole job once more in each process.
    """
    with ExitStack() as undo:
        if current_thread() is main_thread():
            undo.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
        sys.modules["__main__"] = ModuleType("__main__")
        yield


def _start(spec: Spec, results: str) -> None:
    global _spec
    Thread(target=_end_with_parent, args=[results], daemon=True).start()
    collect_seldom()
    _spec = spec


def _ready() -> None:
    _plan()


@cache
def _plan() -> Plan:
    """Made within a task, so that an error in making it reaches the caller."""
    return Plan(_spec)


def _run(work: Callable[[Plan, Task], Result], task: Task, results: str) -> Path:
    with NamedTemporaryFile(dir=results, delete=False) as file:
        pickle.dump(work(_plan(), task), file)
    return Path(file.name)


def _end_with_parent(results: str) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(results, ignore_errors=True)
        os._exit(1)
