"""The two things that keep every writer out of a state: lost commits, and a rebuild's hold.

A state that has lost published commits, or may have, would give published cluster ids to other
people. Only a process that reads Kafka can tell, so it leaves what it found in the state, where
`dedupe`, Python and HTTP see it too.

The hold is a row that every writer reads, and a lease that the rebuild renews. A writer that finds
the lease run out removes the row, and a rebuild that was only paused then starts again.
"""

from msgspec import Struct, json

from stream_dq.engine.commit.meta import REBUILDING, SWITCHING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import LossError, UnavailableError
from stream_dq.store.base import Store

LOSS = b"loss"
VOUCHED = b"vouched"
"""The run of the server on which the state was last found to hold all that was published."""


class Loss(Struct):
    position: int
    """Where the state ended. Storing this has raised its position."""
    message: str


def stored_loss(tx: Transaction) -> Loss | None:
    row = tx.meta.get(LOSS)
    return json.decode(row, type=Loss) if row else None


def note_finding(tx: Transaction, loss: Loss | None) -> None:
    tx.meta.write(LOSS, json.encode(loss) if loss else None)
    tx.meta.write(VOUCHED, tx.store.server_run().encode() or None)


def is_vouched_for(tx: Transaction) -> bool:
    return (tx.meta.get(VOUCHED) or b"").decode() == tx.store.server_run()


def check_fence(tx: Transaction) -> None:
    if loss := stored_loss(tx):
        raise LossError(loss.message)
    # A server loses commits only when it restarts or fails over.
    if tx.meta.get(VOUCHED) and tx.store.server_run() and not is_vouched_for(tx):
        raise UnavailableError(
            f"the state at {tx.store.address} has restarted or changed servers, and takes no "
            "writes until a worker has checked it against the topics. Start one if none is running."
        )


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
