"""The phases of a rebuild or a recovery. Each is stored, so one that is killed can be resumed.

1. `OPEN`: a second state is built beside the first, which still takes writes.
2. `FENCED`: other writers are refused. The second state catches up, and its clusters take over
   the old ids, a page for each commit. Its `HandoverProgress` says how far that has got.
3. `ANNOUNCING`: the second state's tables have taken the place of the first's. What differs goes
   to the outbox, a page for each commit. Then the state is `OPEN` again.

A recovery also marks the state from when it fences it until Kafka knows the state's new id.
"""

from enum import Enum

from msgspec import Struct, json

from stream_dq.engine.commit.meta import REBUILDING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.store.base import Store

_HANDOVER = b"handover"
_RECOVERY = b"recovery"
_INTACT = b"intact"


class Phase(Enum):
    OPEN = None
    FENCED = b"fenced"
    ANNOUNCING = b"announcing"


class HandoverProgress(Struct):
    first_fresh_id: int
    pages_done: int = 0


def phase_of(store: Store) -> Phase:
    return Phase(Transaction(store).meta.get(REBUILDING))


def enter(phase: Phase, tx: Transaction) -> None:
    tx.meta.write(REBUILDING, phase.value)
    if phase is Phase.OPEN:
        tx.meta.write(_HANDOVER, None)


def handover_progress(store: Store) -> HandoverProgress | None:
    row = Transaction(store).meta.get(_HANDOVER)
    return json.decode(row, type=HandoverProgress) if row else None


def note_handover(tx: Transaction, progress: HandoverProgress) -> None:
    tx.meta.write(_HANDOVER, json.encode(progress))


def begin_recovery(tx: Transaction, is_intact: bool) -> None:
    """Its own commits move the position, so a later run could not tell what the state had lost."""
    enter(Phase.FENCED, tx)
    tx.meta.write(_RECOVERY, _INTACT if is_intact else Phase.FENCED.value)


def was_intact(store: Store) -> bool:
    return Transaction(store).meta.get(_RECOVERY) == _INTACT


def recovered_rows(published: int) -> dict[bytes, bytes]:
    """The mark of a state that was made from the topics as they stood at this position."""
    return {_RECOVERY: json.encode(published)}


def is_recovering(store: Store) -> bool:
    return Transaction(store).meta.get(_RECOVERY) is not None


def is_recovered(store: Store, published: int) -> bool:
    return Transaction(store).meta.get(_RECOVERY) == json.encode(published)


def end_recovery(tx: Transaction) -> None:
    tx.meta.write(_RECOVERY, None)
