"""A rebuild's hold on the writers, which ends by itself if the rebuild dies.

The hold is a row that every writer reads, and a lease that the rebuild renews. A writer that finds
the lease run out removes the row, and a rebuild that was only paused then starts again.
"""

from stream_dq.engine.commit.meta import REBUILDING, SWITCHING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.store.base import Store

HOLD_SECONDS = 20
"""Far longer than a page of the rebuild's work, and shorter than Python and HTTP wait for it."""

_LEASE = "switch"


def renew_hold(store: Store) -> None:
    store.hold_lease(_LEASE, "rebuild", HOLD_SECONDS)


def has_expired(tx: Transaction) -> bool:
    """Whether the state has a hold that no rebuild renews."""
    # A lease can be given up only if nobody else has it.
    return tx.meta.get(REBUILDING) == SWITCHING and tx.store.hold_lease(_LEASE, "writer", 0)


def end_expired_hold(tx: Transaction) -> None:
    if has_expired(tx):
        tx.meta.write(REBUILDING, None)
