"""Publishes what a rebuild changed, at a pace that leaves the relay room for the workers."""

import time
from collections.abc import Iterator
from functools import partial

from stream_dq.engine.commit.fence import check_fence
from stream_dq.engine.commit.meta import ANNOUNCING, REBUILDING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.store.base import Store, poll

PAGE_SIZE = 500
MOST_WAITING = 10_000
"""Events in the outbox, above which announcements wait for the relay."""
RELAY_PATIENCE = 10
"""If the outbox does not shrink for so many seconds, no relay is running."""


def is_announcing(store: Store) -> bool:
    return _may_announce(Transaction(store))


def announce_pages(store: Store) -> Iterator[int]:
    """Commit a page for each step, and give its size. Any number of processes may do so at once."""
    cursor = ""
    while is_announcing(store):
        rows, cursor = store.page_with_repeats("announcements", cursor, PAGE_SIZE)
        write_alone(store, partial(_announce, [key for key, _ in rows]))
        yield len(rows)


def announce_all(store: Store) -> Iterator[int]:
    """With no relay at work there are no workers to make room for, so it stops waiting."""
    is_relayed = True
    for size in announce_pages(store):
        yield size
        while is_relayed and (waiting := store.outbox_length()) > MOST_WAITING:
            is_relayed = poll(partial(_has_shrunk, store, waiting), RELAY_PATIENCE)


def _may_announce(tx: Transaction) -> bool:
    return list(tx.meta.read([ANNOUNCING, REBUILDING])) == [ANNOUNCING]


def _has_shrunk(store: Store, waiting: int) -> bool:
    time.sleep(0.05)
    return store.outbox_length() < waiting


def _announce(keys: list[bytes], tx: Transaction) -> None:
    if not _may_announce(tx):
        return
    # These commits raise the position, which could then pass for that of lost ones.
    check_fence(tx)
    for key in keys:
        tx.announcements.write(key, None)
    if not keys and not tx.store.count("announcements"):
        tx.meta.write(ANNOUNCING, None)
