"""Copies a state, row for row, to another store.

The copy gets its `meta` rows last, and without them it is no state: nothing opens or writes it.
So a copy that is killed leaves nothing that could be mistaken for the whole, and is run again.
"""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing

from stream_dq.engine.commit.fence import VOUCHED, check_fence
from stream_dq.engine.commit.meta import COPYING, REBUILDING, meta_rows, stored_identity
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_unpublished
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.errors import StateError
from stream_dq.reporting import QUIET, Reporter
from stream_dq.store.base import TABLES, Commit, Store, Table
from stream_dq.store.opening import open_store

COMMIT_BYTES = 4 << 20
COMMIT_ROWS = 20_000


def copy_state(
    source: str, target: str, name: str | None = None, reporter: Reporter = QUIET
) -> Status:
    with Engine.open(None, source, name) as engine:
        origin, name = engine.store, engine.spec.name
        engine.writer.require_current()
        position = origin.position()
        _check_at_rest(origin)
        _clear_leftovers(target, name)
        with closing(open_store(target, name)) as store:
            copy = _Copy(store)
            try:
                _copy_rows(origin, position, copy, reporter)
            except _ChangedError:
                store.destroy()
                raise
            return read_status(name, store)


class _ChangedError(StateError):
    pass


class _Copy:
    """It counts positions by itself, so another writer's commit stops it."""

    def __init__(self, store: Store) -> None:
        self.store, self._mark = store, secrets.token_hex(8).encode()
        self.position = write_unpublished(store, 0, Commit({"meta": {COPYING: self._mark}}))

    def write(self, commit: Commit) -> None:
        if self.store.read("meta", [COPYING]) != [self._mark]:
            raise StateError(f"another copy to {self.store.address} has taken this one's place.")
        self.position = write_unpublished(self.store, self.position, commit)


def _copy_rows(origin: Store, position: int, copy: _Copy, reporter: Reporter) -> None:
    def require_unchanged() -> None:
        if origin.position() != position:
            raise _ChangedError(
                f"the state at {origin.address} changed during the copy, which was removed. "
                "Stop the workers and whatever else writes to it, and copy again."
            )

    tables: list[Table] = [table for table in TABLES if table != "meta"]
    counts = {table: origin.count(table) for table in tables}
    with reporter.progress("Copying", sum(counts.values())) as advance:
        for table in tables:
            for rows in _batches(origin, table):
                require_unchanged()
                copy.write(Commit({table: rows}))
                advance(len(rows))
    meta = {**meta_rows(origin), COPYING: None, VOUCHED: None}
    counters = origin.counters()
    require_unchanged()
    for table, count in counts.items():
        if (copied := copy.store.count(table)) != count:
            raise StateError(f"the copy has {copied:,} {table} of {count:,}. Copy again.")
    # Event ids, and the ages of clusters, must go on rising.
    copy.write(Commit({"meta": meta}, counts=counters, skip=max(position - copy.position, 0)))


def _batches(store: Store, table: Table) -> Iterator[Mapping[bytes, bytes]]:
    batch: dict[bytes, bytes] = {}
    size = 0
    for rows in store.scan(table):
        batch.update(rows)
        size += sum([len(row) for _, row in rows])
        if size >= COMMIT_BYTES or len(batch) >= COMMIT_ROWS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _check_at_rest(store: Store) -> None:
    tx = Transaction(store)
    check_fence(tx)
    if tx.meta.get(REBUILDING):
        raise StateError(f"a rebuild or a recovery of the state at {store.address} has not ended.")
    if waiting := store.outbox_length():
        raise StateError(
            f"the state at {store.address} has {waiting:,} events that are not yet published. Run "
            "a worker on it, or the `dedupe` that was cut short, until `status` shows none."
        )


def _clear_leftovers(target: str, name: str) -> None:
    """Only what an unfinished copy left is removed."""
    with closing(open_store(target, name)) as store:
        (mark,) = store.read("meta", [COPYING])
        if stored_identity(store) or (store.position() and mark is None):
            raise StateError(
                f'{store.address} already holds a state called "{name}", and a copy never '
                "replaces one. Copy to another place, or remove that state first."
            )
        if store.position():
            store.destroy()
