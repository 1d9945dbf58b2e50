"""How a state changes. No other module commits to a store. A batch goes in this order:

1. Note the store's position, and skip the messages that are already applied.
2. Decide the batch. No lock is held, so other writers go on.
3. Drop the units whose keys they wrote since that position, and again while holding them back.
4. Commit the rest, with its offsets and events, on condition that the position has not moved.
5. Decide the dropped units again. Those that keep losing hold the others back from step 1.

Rare changes, such as a decision or a step of a migration, hold the others back throughout
(`write_alone`). A state that is still being filled has no others (`write_unpublished`).
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, count
from typing import NamedTuple, TypeVar

from stream_dq.engine.batch import decide_batch
from stream_dq.engine.commit.announcements import with_announcements
from stream_dq.engine.commit.changelog import LOGGED_SPEC, own_events, with_spec
from stream_dq.engine.commit.fence import LOSS, VOUCHED, check_fence, end_expired_hold, has_expired
from stream_dq.engine.commit.meta import (
    ANNOUNCING,
    COMMON,
    HAS_ERASURES,
    IDENTITY,
    NOTES_EDITION,
    PUBLISHING,
    REBUILDING,
    SILENTLY,
    SWITCHING,
    Identity,
    check_spec,
    decode_identity,
    first_commit,
    stored_identity,
)
from stream_dq.engine.commit.offsets import Offsets, Spans, offset_key
from stream_dq.engine.commit.pending import PendingCommit
from stream_dq.engine.commit.rejects import write_reject
from stream_dq.engine.commit.tables import TornReadError
from stream_dq.engine.commit.transaction import Effects, Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.mentions import NoteIndex
from stream_dq.engine.stages.naming import NewIds
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord
from stream_dq.engine.stopwatch import Stopwatch
from stream_dq.errors import (
    RebuiltError,
    RecordError,
    StateError,
    StreamDQError,
    SwitchingError,
    UnavailableError,
    describe_failure,
)
from stream_dq.events import Event
from stream_dq.records import Origin, Profile
from stream_dq.spec.model import Spec
from stream_dq.store.base import Commit, Store

Answer = TypeVar("Answer")

CLUSTER_IDS = "cluster_ids"
OPTIMISTIC_TRIES = 2
IDS_RESERVED_AT_ONCE = 100
CACHED_PROFILES = 20_000
SMALL_BATCH = 100
"""Up to this size, a round trip costs more than reading or sending a little in vain."""
_FLAGS = [
    IDENTITY,
    PUBLISHING,
    REBUILDING,
    ANNOUNCING,
    COMMON,
    HAS_ERASURES,
    NOTES_EDITION,
    LOSS,
    VOUCHED,
    LOGGED_SPEC,
]


class Applied(NamedTuple):
    counts: Counter[str]
    """Records inserted, updated, deleted, ignored and rejected."""
    events: list[Event]


class UndecidedError(Exception):
    """A stage raised an error, so none of `prepared` was committed. The text is the reason."""

    def __init__(self, reason: str, prepared: Prepared) -> None:
        super().__init__(reason)
        self.prepared = prepared


def write_alone(
    store: Store, change: Callable[[Transaction], Answer], keeps_events: bool = False
) -> Answer:
    """Commit all that `change` writes, with no other commit after its first read.

    It asks nothing of the state, since a migration must write while all others are refused.
    """
    while True:
        with store.exclusive():
            tx = Transaction(store)
            tx.begin((tx.meta, _FLAGS))
            answer = change(tx)
            commit = tx.effects().as_commit()
            counts = {**commit.counts, **tx.added_counts}
            commit = commit._replace(counts=counts, skip=tx.skipped_positions)
            if _commit(tx, tx.position, commit, keeps_events):
                return answer


def write_unpublished(store: Store, position: int, commit: Commit) -> int:
    """For rows that no subscriber hears of, in a state with one writer. Give the new position.

    No lock is taken beforehand, since on SQLite it would be that of every state in the file.
    """
    following = store.commit(position, commit._replace(events=()))
    if following is None:
        raise StateError(
            f"another rebuild, recovery or copy is writing to {store.address}, or its server "
            "changed. Run the command again."
        )
    return following


class Writer:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.stopwatch = Stopwatch()
        self.retried = 0
        self.keeps_events = False
        """Whether events go to the outbox even though no worker publishes the state."""
        self.accepts_loss = False
        """Whether it writes to a state that is fenced after a loss."""
        self.identity = _claim(store, plan.spec)
        self.plan, self._store = plan, store
        self._committed = 0
        self._free_ids = range(0)
        self._profiles: dict[bytes, Profile] = {}
        self._notes = NoteIndex()

    def continued_with(self, plan: Plan) -> "Writer":
        """A writer for the state's new spec, with this one's figures and what it knows it wrote."""
        writer = Writer(plan, self._store)
        writer.stopwatch, writer.retried = self.stopwatch, self.retried
        writer.keeps_events, writer._committed = self.keeps_events, self._committed
        return writer

    def write(
        self,
        prepared: Prepared,
        origins: Sequence[Origin | None],
        spans: Spans,
        applied: Applied,
        postponed: Sequence[Origin | None] = (),
    ) -> None:
        """Each commit is added to `applied`. The offsets of `postponed` messages stay unapplied."""
        tries = 0
        while True:
            try:
                with self._exclusive() if tries >= OPTIMISTIC_TRIES else nullcontext():
                    lost = self._try_batch(prepared, origins, spans, applied, postponed)
            except SwitchingError:
                if not self._end_expired_hold():
                    raise
                continue
            except UndecidedError as failure:
                if tries >= OPTIMISTIC_TRIES or len(set(failure.prepared.items)) > 1:
                    raise
                # A record is blamed only if it fails twice, and once with no other writer about.
                tries = OPTIMISTIC_TRIES
                continue
            if not lost.arrivals and not lost.rejects:
                return
            self.retried += len(lost.arrivals)
            mostly_lost = len(lost.arrivals) > max(len(prepared.arrivals) / 2, 100)
            tries += OPTIMISTIC_TRIES if mostly_lost else 1
            prepared = lost

    def write_alone(self, change: Callable[[Transaction], Answer]) -> Answer:
        """For rare changes that are one unit, in a state that takes writes."""

        def checked(tx: Transaction) -> Answer:
            self._check_writable(tx)
            return change(tx)

        self._end_expired_hold()
        with self._exclusive():
            answer = write_alone(self._store, checked, self.keeps_events)
            position = self._store.position()
        self._committed = position
        return answer

    def decide(self, tx: Transaction, records: Sequence[PreparedRecord]) -> None:
        decide_batch(self.plan, tx, records, self._new_ids, self._notes, self.stopwatch)

    def rehearse(self, records: list[PreparedRecord]) -> None:
        """Decide the records and commit nothing, to see whether that raises UndecidedError."""
        spare = (f"c{number}" for number in count(2**62))
        with suppress(TornReadError):
            self._effects(self._begin(records, {}), Prepared(records, []), lambda _: spare)

    def check_identity(self, row: bytes | None) -> None:
        where = f'the state "{self.plan.spec.name}" at {self._store.address}'
        if row is None or (found := decode_identity(row)).state_id != self.identity.state_id:
            raise StateError(f"{where} was emptied. Restore it, or run `stream-dq recover`.")
        if found.fingerprint != self.identity.fingerprint:
            raise RebuiltError(
                f"{where} was rebuilt with another spec. Start again with that spec."
            )
        self.identity = found  # It may have been upgraded since it was opened.

    @contextmanager
    def checking_identity(self, store: Store) -> Iterator[None]:
        """Afterwards, so that rows of a rebuilt state are never taken for this spec's."""
        try:
            yield
        except UnavailableError:
            raise
        except Exception:
            self.check_identity(store.read("meta", [IDENTITY])[0])
            raise
        self.check_identity(store.read("meta", [IDENTITY])[0])

    def require_current(self) -> None:
        """After a library has changed, a state can be shown, but not compared with or written."""
        if not self.identity.is_current:
            self.check_identity(self._store.read("meta", [IDENTITY])[0])
        if not self.identity.is_current:
            raise self.identity.refusal(self._store)

    def _end_expired_hold(self) -> bool:
        # An earlier release's rebuild has no lease, and may be alive.
        if not self.identity.is_current or not has_expired(Transaction(self._store)):
            return False
        write_alone(self._store, end_expired_hold)
        return True

    def _effects(self, tx: Transaction, prepared: Prepared, new_ids: NewIds) -> Effects:
        try:
            with tx.noticing_torn_reads():
                decide_batch(self.plan, tx, prepared.arrivals, new_ids, self._notes, self.stopwatch)
            for _, reject in prepared.rejects:
                write_reject(tx, reject)
            return tx.effects()
        except Exception as error:
            is_deliberate = isinstance(error, StreamDQError) and not isinstance(error, RecordError)
            if is_deliberate or isinstance(error, TornReadError):
                raise
            raise UndecidedError(describe_failure(error), prepared) from error

    def _try_batch(
        self,
        prepared: Prepared,
        origins: Sequence[Origin | None],
        spans: Spans,
        applied: Applied,
        postponed: Sequence[Origin | None],
    ) -> Prepared:
        """Commit what can be, add it to `applied`, and give what must be decided again."""
        tx = self._begin(prepared.arrivals, spans)
        offsets = Offsets(spans, tx.meta.read([offset_key(each) for each in spans]))
        if spans:
            prepared = _unapplied(prepared, origins, offsets)
        try:
            effects = self._effects(tx, prepared, self._new_ids)
        except TornReadError:
            return prepared

        def offset_rows(lost: list[PreparedRecord]) -> dict[bytes, bytes | None]:
            unapplied = chain(postponed, (origins[record.item] for record in lost))
            return offsets.after(origins, unapplied)

        pending = PendingCommit(tx, prepared.arrivals, effects, offset_rows)
        is_made = self._take_turn(pending, len(prepared.arrivals) > SMALL_BATCH, applied)
        self.stopwatch.lap("commit")
        return Prepared(pending.lost, []) if is_made else prepared

    def _take_turn(self, pending: PendingCommit, is_large: bool, applied: Applied) -> bool:
        """Steps 3 and 4. For a large batch, all that can be done before its turn is."""
        tx = pending.tx
        if is_large:
            if not pending.catch_up():
                return False
            self._store.expect(_for_outbox(tx, pending.as_commit(), self.keeps_events))
        may_be_alone = not is_large or self._store.position() == tx.position
        if may_be_alone and self._commit_pending(pending, applied):
            return True
        _ = pending.units  # They take too long to be worked out in turn.
        with self._exclusive():
            return pending.catch_up() and self._commit_pending(pending, applied)

    def _commit_pending(self, pending: PendingCommit, applied: Applied) -> bool:
        commit = pending.as_commit()
        if following := _commit(pending.tx, pending.position, commit, self.keeps_events):
            self._committed = following
            applied.counts.update(commit.counts)
            applied.events.extend(commit.events)
        return bool(following)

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

    def _begin(self, records: Sequence[PreparedRecord], spans: Spans) -> Transaction:
        if len(self._profiles) > CACHED_PROFILES:
            self._profiles.clear()
        tx = Transaction(self._store, self._profiles)
        few = records if len(records) <= SMALL_BATCH else ()
        tx.begin(
            (tx.meta, [*_FLAGS, *map(offset_key, spans)]),
            (tx.records, [record.key for record in records]),
            (tx.nodes, [record.node_id(()) for record in few if record.member]),
            (tx.blocks, [key for record in few for key in record.blocking_keys]),
        )
        self._check_writable(tx)
        return tx

    def _check_writable(self, tx: Transaction) -> None:
        self.check_identity(tx.meta.get(IDENTITY))
        where = f"the state at {self._store.address}"
        if tx.meta.get(REBUILDING) == SWITCHING:
            self.require_current()
            raise SwitchingError(f"{where} is being rebuilt, and takes no writes for a moment.")
        if tx.meta.get(REBUILDING):
            raise StateError(
                f"{where} is being rebuilt or recovered. When that has ended, start again. "
                "If it was cut short, run `stream-dq recover` or `stream-dq rebuild` again."
            )
        if tx.position < self._committed:
            raise StateError(
                f"{where} was rolled back, and has lost commits. "
                "Restore it, or run `stream-dq recover`."
            )
        if not self.accepts_loss:
            check_fence(tx)
        self.require_current()

    def _new_ids(self, count: int) -> Iterator[str]:
        if count > len(self._free_ids):
            amount = max(count, IDS_RESERVED_AT_ONCE)
            last = self._store.reserve(CLUSTER_IDS, amount)
            self._free_ids = range(last - amount + 1, last + 1)
        taken, self._free_ids = self._free_ids[:count], self._free_ids[count:]
        return (f"c{number}" for number in taken)


def _claim(store: Store, spec: Spec) -> Identity:
    """The state's identity, after checking it against `spec` or, in a new state, writing it."""
    while (identity := stored_identity(store)) is None:
        with store.exclusive():
            if commit := first_commit(store, spec):
                store.commit(0, commit)
    check_spec(store, identity, spec)
    return identity


def _commit(tx: Transaction, position: int, commit: Commit, keeps_events: bool) -> int | None:
    if announcing := tx.meta.get(ANNOUNCING):
        commit = with_announcements(tx.store, commit, silent=announcing == SILENTLY)
    if tx.meta.get(PUBLISHING):
        commit = with_spec(tx, commit)
        commit = commit._replace(events=[*commit.events, *own_events(tx.store, commit)])
    return tx.store.commit(position, _for_outbox(tx, commit, keeps_events))


def _for_outbox(tx: Transaction, commit: Commit, keeps_events: bool) -> Commit:
    return commit if keeps_events or tx.meta.get(PUBLISHING) else commit._replace(events=())


def _unapplied(prepared: Prepared, origins: Sequence[Origin | None], offsets: Offsets) -> Prepared:
    return Prepared(
        [each for each in prepared.arrivals if not offsets.is_applied(origins[each.item])],
        [each for each in prepared.rejects if not offsets.is_applied(origins[each[0]])],
    )
