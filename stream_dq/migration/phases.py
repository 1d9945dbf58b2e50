"""The phases in which a state takes no writes. Each is stored, so that every writer sees it.

- `SWITCHING`: a rebuild is catching up, or putting its state in place. Writers wait for it.
- `FENCED`: a recovery is switching and publishing. Writers are refused until Kafka knows the
  state's new id. A second row says how far it has got.
- `ANNOUNCING`: an earlier release was killed while it published, and refused writers meanwhile.
"""

from collections.abc import Iterator
from enum import Enum

from stream_dq.engine.commit.fence import check_fence
from stream_dq.engine.commit.meta import REBUILDING, SWITCHING, stored_identity
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.errors import LossError, UnavailableError
from stream_dq.store.base import Store
from stream_dq.store.opening import has_second_state

_RECOVERY = b"recovery"
_INTACT = b"intact"
_RECOVERED = b"recovered at %d"


class Phase(Enum):
    OPEN = None
    SWITCHING = SWITCHING
    FENCED = b"fenced"
    ANNOUNCING = b"announcing"


def phase_of(store: Store) -> Phase:
    return Phase(Transaction(store).meta.get(REBUILDING))


def enter(phase: Phase, tx: Transaction) -> None:
    tx.meta.write(REBUILDING, phase.value)


def state_warnings(url: str, name: str, store: Store) -> Iterator[str]:
    """What only a writer would otherwise be told."""
    try:
        check_fence(Transaction(store))
    except (LossError, UnavailableError) as error:
        yield str(error)
    identity = stored_identity(store)
    if identity and not identity.is_current:
        yield str(identity.refusal(store))
    if is_recovering(store):
        yield "a recovery of this state has not ended. If it was killed, run `stream-dq recover`."
    elif has_second_state(url, name):
        yield (
            "a rebuild or a recovery that has not ended holds a second copy of the records. "
            "If it was killed, run it again, which removes the copy."
        )


def begin_recovery(tx: Transaction, is_intact: bool) -> None:
    """Its own commits move the position, so a later run could not tell what the state had lost."""
    enter(Phase.FENCED, tx)
    tx.meta.write(_RECOVERY, _INTACT if is_intact else Phase.FENCED.value)


def recovered_rows(published: int) -> dict[bytes, bytes]:
    """The marks of a state that was made from the topics as they stood at this position."""
    return {REBUILDING: Phase.FENCED.value, _RECOVERY: _RECOVERED % published}


def is_recovering(store: Store) -> bool:
    return _progress(store) is not None


def was_intact(store: Store) -> bool:
    return _progress(store) == _INTACT


def is_recovered(store: Store, published: int) -> bool:
    return _progress(store) == _RECOVERED % published


def end_recovery(tx: Transaction) -> None:
    enter(Phase.OPEN, tx)
    tx.meta.write(_RECOVERY, None)


def _progress(store: Store) -> bytes | None:
    is_fenced = phase_of(store) in (Phase.FENCED, Phase.ANNOUNCING)
    return Transaction(store).meta.get(_RECOVERY) if is_fenced else None
