"""Publishes what a switch changed, at a pace that leaves the relay room for the workers."""

import time
from collections.abc import Iterator
from functools import partial

from stream_dq.engine.commit.fence import check_fence
from stream_dq.engine.commit.meta import ANNOUNCING, REBUILDING, SWITCHING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.migration.phases import is_recovering
from stream_dq.migration.relating import mend_all
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store, poll

PAGE_SIZE = 500
COMMIT_BYTES = 1 << 20
MOST_WAITING = 10_000
"""Events in the outbox, above which announcements wait for the relay."""
RELAY_PATIENCE = 10
"""If the outbox does not shrink for so many seconds, no relay is running."""


def publish(engine: Engine, reporter: Reporter) -> None:
    """All that the last switch left to do. If this is cut short, the workers go on with it."""
    announce_all(engine.store, reporter)
    mend_all(engine, reporter)


def announce_all(store: Store, reporter: Reporter) -> None:
    """With no relay at work there are no workers to make room for, so it stops waiting."""
    if not _may_announce(Transaction(store)):
        return
    is_relayed = not is_recovering(store)
    with reporter.progress("Publishing", store.count("announcements")) as advance:
        for size in announce_pages(store):
            advance(size)
            while is_relayed and (waiting := store.outbox_length()) > MOST_WAITING:
                is_relayed = poll(partial(_has_shrunk, store, waiting), RELAY_PATIENCE)


def announce_pages(store: Store) -> Iterator[int]:
    """Commit a page for each step, and give its size. Any number of processes may do so at once."""
    cursor = ""
    while _may_announce(Transaction(store)):
        rows, cursor = store.page_with_repeats("announcements", cursor, PAGE_SIZE)
        for keys in _by_size(rows):
            write_alone(store, partial(_announce, keys))
            yield len(keys)


def _by_size(rows: list[tuple[bytes, bytes]]) -> Iterator[list[bytes]]:
    """Their keys, for one commit at a time. No rows give one commit, which may end the work."""
    keys: list[bytes] = []
    size = 0
    for key, row in sorted(rows):
        if size > COMMIT_BYTES:
            yield keys
            keys, size = [], 0
        keys.append(key)
        size += len(row)
    yield keys


def _may_announce(tx: Transaction) -> bool:
    """Not while a rebuild holds the writers back, for its switch needs the position to stay."""
    flags = tx.meta.read([ANNOUNCING, REBUILDING])
    return ANNOUNCING in flags and flags.get(REBUILDING) != SWITCHING


def _has_shrunk(store: Store, waiting: int) -> bool:
    time.sleep(0.05)
    return store.outbox_length() < waiting


def _announce(keys: list[bytes], tx: Transaction) -> None:
    if not _may_announce(tx):
        return
    # These commits raise the position, which could then pass for that of lost ones.
    check_fence(tx)
    for key in keys:
        # The writer adds the events of each announcement whose row a commit deletes.
        tx.announcements.write(key, None)
    if not keys and not tx.store.count("announcements"):
        tx.meta.write(ANNOUNCING, None)
