"""Reads a whole state as it stands after one commit, though others write to it.

A scan can miss a record that moves between clusters, or give it twice. So a state in use is copied
to a scratch file, and after each page the keys that the log lists are read again. The copy is exact
once the log lists no further keys.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import TypeVar

from stream_dq.engine.commit.writer import write_unpublished
from stream_dq.engine.engine import Engine
from stream_dq.errors import UnavailableError
from stream_dq.store.base import TABLES, Commit, Store, Table
from stream_dq.store.scratch import ScratchStore

Found = TypeVar("Found")

MOST_BEHIND = 20_000
"""Keys. Further behind than this, it holds the writers back, so the log does not outrun it."""
KEYS_PER_READ = 2_000
FREE_ROUNDS = 3
"""How often it tries to draw level with the writers before it holds them back."""


class _Overtaken(Exception):
    """A commit came while the state was read."""


@contextmanager
def unchanged(store: Store) -> Iterator[None]:
    """Ends a job of `read_whole` if a commit came, so that it publishes nothing inexact."""
    position = store.position()
    yield
    if store.position() != position:
        raise _Overtaken


def read_whole(engine: Engine, job: Callable[[Engine], Found]) -> Found:
    """Run the job on the state. If a commit came meanwhile, run it again on a snapshot."""
    with suppress(_Overtaken), unchanged(engine.store):
        return job(engine)
    with closing(ScratchStore()) as copy:
        Snapshot(engine.store, copy).fill()
        engine.check_identity()
        return job(Engine(engine.plan, copy))


class Snapshot:
    def __init__(self, store: Store, copy: Store) -> None:
        self._store, self._copy = store, copy
        self._position = store.position()
        self._tables: list[Table] = []
        """Those whose scan has begun. The log does not say which table a key is from."""

    def fill(self) -> None:
        for table in TABLES:
            self._tables.append(table)
            for rows in self._store.scan(table):
                self._write(table, rows)
                self._catch_up()
        for _ in range(FREE_ROUNDS):
            if self._finish():
                return
        with self._store.exclusive():
            while not self._finish():
                pass

    def _finish(self) -> bool:
        counters = self._store.counters()
        if self._catch_up():
            return False
        write_unpublished(self._copy, self._copy.position(), Commit({}, counts=counters))
        return True

    def _catch_up(self) -> bool:
        """Tell whether there was any commit to follow."""
        before = self._position
        self._position, keys = self._store.written_since(before)
        if keys is None:
            raise UnavailableError(
                f"the state at {self._store.address} was rebuilt, or changed faster than it could "
                "be read. Start again."
            )
        with self._store.exclusive() if len(keys) > MOST_BEHIND else nullcontext():
            self._read_again(list(set(keys)))
        return self._position != before

    def _read_again(self, keys: Sequence[bytes]) -> None:
        for start in range(0, len(keys), KEYS_PER_READ):
            some = keys[start : start + KEYS_PER_READ]
            for table in self._tables:
                self._write(table, zip(some, self._store.read(table, some), strict=True))

    def _write(self, table: Table, rows: Iterable[tuple[bytes, bytes | None]]) -> None:
        write_unpublished(self._copy, self._copy.position(), Commit({table: dict(rows)}))
