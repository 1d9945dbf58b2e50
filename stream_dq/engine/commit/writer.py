"""The one way in which a state changes. In order:

1. Note the store's position, and skip the messages that are already applied.
2. Decide the batch. No lock is held, so other writers go on.
3. Holding the others back, drop the units whose keys they wrote since that position.
4. Commit the rest, with its offsets and events, on condition that the position has not moved.
5. Decide the dropped units again. Those that keep losing hold the others back from step 1.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, TypeVar

from stream_dq.engine.batch import decide_batch
from stream_dq.engine.commit.identity import (
    IDENTITY,
    PUBLISHING,
    REBUILDING,
    claim_state,
    decode_identity,
)
from stream_dq.engine.commit.offsets import Offsets, Spans, offset_key
from stream_dq.engine.commit.rejects import draft_reject
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord
from stream_dq.engine.stopwatch import Stopwatch
from stream_dq.errors import StateError
from stream_dq.events import Event
from stream_dq.records import Origin
from stream_dq.standardize.record import VERSION
from stream_dq.store.base import Commit, Store

Result = TypeVar("Result")

CLUSTER_IDS = "cluster_ids"
OPTIMISTIC_TRIES = 2
IDS_RESERVED_AT_ONCE = 100


class Applied(NamedTuple):
    counts: Counter[str]
    """Records inserted, updated, deleted, ignored and rejected."""
    events: list[Event]


class Writer:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.stopwatch = Stopwatch()
        self.retried = 0
        self.keeps_events = False
        """Whether events go to the outbox even though no worker publishes the state."""
        self._plan, self._store = plan, store
        self._identity = claim_state(store, plan.spec)
        self._standardizers = decode_identity(self._identity).standardizers
        self.state_id = decode_identity(self._identity).state_id
        self._committed = 0
        self._free_ids = range(0)

    def write(self, prepared: Prepared, origins: Sequence[Origin | None], spans: Spans) -> Applied:
        applied = Applied(Counter(), [])
        tries = 0
        while True:
            with self._exclusive() if tries >= OPTIMISTIC_TRIES else nullcontext():
                lost = self._try_batch(prepared, origins, spans, applied)
            if not lost.arrivals and not lost.rejects:
                return applied
            self.retried += len(lost.arrivals)
            mostly_lost = len(lost.arrivals) > max(len(prepared.arrivals) / 2, 100)
            tries += OPTIMISTIC_TRIES if mostly_lost else 1
            prepared = lost

    def write_alone(self, decide: Callable[[Transaction], Result]) -> tuple[Result, list[Event]]:
        """Commit all that `decide` drafts, or nothing. For rare changes that are one unit."""
        while True:
            with self._exclusive():
                position, meta = self._begin({})
                tx = Transaction(self._store)
                result = decide(tx)
                if self._commit(position, tx, meta):
                    return result, tx.all_events()

    def decide(self, tx: Transaction, arrivals: Sequence[PreparedRecord], position: int) -> None:
        decide_batch(self._plan, tx, arrivals, position, self._new_ids, self.stopwatch)

    def check_identity(self, row: bytes | None) -> None:
        where = f'the state "{self._plan.spec.name}" at {self._store.address}'
        if row is None or decode_identity(row).state_id != self.state_id:
            raise StateError(f"{where} was emptied. Restore it, or run `stream-dq recover`.")
        if row != self._identity:
            raise StateError(f"{where} was rebuilt with another spec. Start again with that spec.")

    def _try_batch(
        self, prepared: Prepared, origins: Sequence[Origin | None], spans: Spans, applied: Applied
    ) -> Prepared:
        """Commit what can be, add it to `applied`, and give what must be decided again."""
        position, meta = self._begin(spans)
        offsets = Offsets(spans, meta)
        if spans:
            prepared = _unapplied(prepared, origins, offsets)
        tx = Transaction(self._store)
        try:
            self.decide(tx, prepared.arrivals, position)
        except LookupError:
            # Reads are no snapshot. If no one else committed, this is a fault of ours.
            if self._store.position() == position:
                raise
            return prepared
        for _, reject in prepared.rejects:
            draft_reject(tx, reject)

        def commit_without(lost_keys: Set[bytes], at: int) -> Prepared | None:
            lost = [arrival for arrival in prepared.arrivals if arrival.key in lost_keys]
            if spans:
                tx.writes["meta"] = offsets.after(origins, [origins[each.item] for each in lost])
            return Prepared(lost, []) if self._commit(at, tx, meta) else None

        unchallenged = self._store.position() == position
        if not unchallenged or (lost := commit_without(set(), position)) is None:
            with self._exclusive():
                current, written = self._store.written_since(position)
                if written is None or not set(self._meta_keys(spans)).isdisjoint(written):
                    return prepared
                if (lost := commit_without(tx.drop_units(written), current)) is None:
                    return prepared
        applied.counts.update(tx.counts())
        applied.events.extend(tx.all_events())
        self.stopwatch.lap("commit")
        return lost

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        committed = self._committed
        try:
            with self._store.exclusive():
                yield
        except BaseException:
            # SQLite undoes all that was done in here, a reservation of ids included.
            self._committed, self._free_ids = committed, range(0)
            raise

    def _begin(self, spans: Spans) -> tuple[int, dict[bytes, bytes]]:
        position = self._store.position()
        meta = Transaction(self._store).read("meta", self._meta_keys(spans), bytes)
        self.check_identity(meta.get(IDENTITY))
        if REBUILDING in meta:
            raise StateError(
                f"the state at {self._store.address} is being rebuilt. When that has ended, start "
                "again with the new spec. If it was cut short, run `stream-dq rebuild` again."
            )
        if position < self._committed:
            raise StateError(
                f"the state at {self._store.address} was rolled back, and has lost commits. "
                "Restore it, or run `stream-dq recover`."
            )
        if self._standardizers != VERSION:
            raise StateError(
                f"the state at {self._store.address} was standardized by another release. "
                "Run `stream-dq rebuild` on it before changing it."
            )
        return position, meta

    def _meta_keys(self, spans: Spans) -> list[bytes]:
        return [IDENTITY, PUBLISHING, REBUILDING, *map(offset_key, spans)]

    def _commit(self, position: int, tx: Transaction, meta: dict[bytes, bytes]) -> bool:
        to_outbox = self.keeps_events or PUBLISHING in meta
        commit = Commit(tx.writes, tx.all_events() if to_outbox else [], tx.counts())
        following = self._store.commit(position, commit)
        self._committed = following or self._committed
        return following is not None

    def _new_ids(self, count: int) -> Iterator[str]:
        if count > len(self._free_ids):
            amount = max(count, IDS_RESERVED_AT_ONCE)
            last = self._store.reserve(CLUSTER_IDS, amount)
            self._free_ids = range(last - amount + 1, last + 1)
        taken, self._free_ids = self._free_ids[:count], self._free_ids[count:]
        return (f"c{number}" for number in taken)


def _unapplied(prepared: Prepared, origins: Sequence[Origin | None], offsets: Offsets) -> Prepared:
    return Prepared(
        [each for each in prepared.arrivals if not offsets.is_applied(origins[each.item])],
        [each for each in prepared.rejects if not offsets.is_applied(origins[each[0]])],
    )
