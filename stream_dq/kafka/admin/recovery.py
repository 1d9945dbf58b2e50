"""Makes a lost state again from the topics. What is left of it, such as a backup, is the start.

1. Fence the relays, so that the output topics stand still, and read them back.
2. Beside the old state, apply the published decisions, what is left, and the rest of the input.
3. Hand over as a rebuild does, with the output topics as the result before. Input that was never
   published shows as a difference. The state gets a new id, which stops whatever held the old one.
4. Move its position past the published one, so that event ids go on rising.
5. Give Kafka the new id. Until then workers refuse the state, so this can be run again.
"""

from collections import Counter
from contextlib import closing
from functools import partial

from stream_dq.engine.commit.meta import NOTE_PREFIX, PUBLISHING, stored_identity
from stream_dq.engine.commit.offsets import OFFSET_PREFIX
from stream_dq.engine.commit.publishing import decision_event
from stream_dq.engine.commit.rows import REJECTS, Announcement
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.engine.stages.prepare import person_number
from stream_dq.engine.stewardship.decisions import all_decisions, import_decisions
from stream_dq.errors import StateError
from stream_dq.events import DecisionEvent, Event, encode
from stream_dq.kafka.admin.history import History
from stream_dq.kafka.admin.replay import Replay
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.relay.position import Published, read_published
from stream_dq.kafka.relay.publisher import Publisher
from stream_dq.kafka.topics import describe_topics, output_topics
from stream_dq.migration import phases
from stream_dq.migration.copying import copy_decisions, copy_records
from stream_dq.migration.handover import announce, hand_over
from stream_dq.migration.rebuild import open_staging
from stream_dq.migration.succession import Succession
from stream_dq.records import Ref
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store
from stream_dq.store.opening import open_store

_WAY_OUT = "Send those records again, restore a later backup, or give --allow-missing."


def recover(
    connection: Connection,
    spec: Spec,
    state: str,
    registry: Registry,
    *,
    allow_missing: bool = False,
    force: bool = False,
    reporter: Reporter = QUIET,
) -> Status:
    plan, admin = Plan(spec), connection.admin()
    with connection.explained(), closing(open_store(state, spec.name)) as store:
        describe_topics(admin, output_topics(spec).values())
        if not force:
            _require_loss(store, read_published(connection, admin, spec, settled=False))
        Publisher(connection, spec)
        position = read_published(connection, admin, spec, settled=True).position
        # An earlier run may have got as far as step 4, with nothing published since.
        if not phases.is_recovered(store, position):
            with reporter.progress("Reading the output", None):
                history = History.read(connection, spec)
            with (
                Engine.open(None if _state_id(store) else plan, state, spec.name) as old,
                open_staging(state, plan, resume=False) as new,
            ):
                try:
                    start = store.position()
                    replay = _refill(connection, old, new, history, registry, reporter)
                    succession = Succession(history.known, new.store)
                    _check_complete(new, replay, succession, allow_missing, reporter)
                    write_alone(store, partial(_fence, start))
                except StateError:
                    new.store.destroy()
                    raise
                with reporter.progress("Handing over", None):
                    _replace(old, new, history, replay, succession, position)
                new.store.destroy()
        write_alone(store, partial(_skip_to, position))
        announce(store)
        Publisher(connection, spec).publish([], Published(position, _state_id(store)))
        write_alone(store, phases.end_recovery)
        return read_status(spec.name, store)


def _state_id(store: Store) -> str:
    identity = stored_identity(store)
    return identity.state_id if identity else ""


def _skip_to(position: int, tx: Transaction) -> None:
    tx.skipped_positions = max(position - tx.position, 0)


def _require_loss(store: Store, published: Published) -> None:
    try:
        published.check(store, _state_id(store))
    except StateError:
        return
    if phases.is_recovering(store):
        if phases.phase_of(store) is not phases.Phase.OPEN:
            return
        write_alone(store, phases.end_recovery)
    raise StateError(
        f"there is nothing to recover: the state at {store.address} has lost nothing that was "
        "published. If the output topics have lost events, give --force."
    )


def _refill(
    connection: Connection,
    old: Engine,
    new: Engine,
    history: History,
    registry: Registry,
    reporter: Reporter,
) -> Replay:
    held = all_decisions(old)
    copy_decisions(_numbered(history.decisions, held), new)
    for refusal in import_decisions(new, held)[1]:
        reporter.warn(f"the state held a decision that was never published: {refusal}")
    copy_records(old, new, reporter)
    new.writer.write_alone(partial(_copy_offsets, old.store))
    replay = Replay(connection, new, registry)
    replay.run(reporter)
    return replay


def _copy_offsets(source: Store, tx: Transaction) -> None:
    for page in source.scan("meta"):
        for key, row in page:
            if key.startswith((OFFSET_PREFIX, NOTE_PREFIX)):
                tx.meta.write(key, row)


def _numbered(told: dict[int, DecisionEvent], held: list[DecisionEvent]) -> list[DecisionEvent]:
    """Every decision up to the last published one. The state fills any gap in the topic."""
    found = {each.decision_id: each for each in held} | told
    numbers = range(1, max(told, default=0) + 1)
    if lacking := [number for number in numbers if number not in found]:
        raise StateError(
            f"the decisions topic lacks {len(lacking):,} decisions, such as number {lacking[0]}. "
            "Restore a backup that has them, and run `stream-dq recover` again."
        )
    return [found[number] for number in numbers]


def _check_complete(
    new: Engine, replay: Replay, succession: Succession, allowed: bool, reporter: Reporter
) -> None:
    def sent_as(ref: Ref) -> Ref:
        further = new.plan.standardizer.max_split > 1 and person_number(ref.id) > 1
        return Ref(ref.source, ref.id.rpartition("#")[0]) if further else ref

    problems = [
        f"{topic} partition {number} no longer holds the offset that the state had reached."
        for topic, number in replay.gaps()
    ]
    if missing := sorted(ref for ref in succession.gone if sent_as(ref) not in replay.accounted):
        problems.append(
            f"the input topics lack {len(missing):,} published records, such as "
            f"{missing[0].source}:{missing[0].id}."
        )
    if problems and not allowed:
        raise StateError(f"{' '.join(problems)} {_WAY_OUT}")
    for problem in problems:
        reporter.warn(problem)


def _fence(start: int, tx: Transaction) -> None:
    if tx.position != start:
        raise StateError(
            f"the state at {tx.store.address} changed meanwhile. Stop the workers and whatever "
            "else writes to it, and run `stream-dq recover` again."
        )
    phases.begin_recovery(tx)


def _replace(
    old: Engine,
    new: Engine,
    history: History,
    replay: Replay,
    succession: Succession,
    position: int,
) -> None:
    def keep(tx: Transaction) -> None:
        for old_id, successor in history.successors.items():
            tx.retired.write(old_id, successor)
        for page in new.store.scan("rejects"):
            for key, row in page:
                tx.rejects.write(key, REJECTS.decode(row))

    store = old.store
    write_alone(store, keep)
    store.trim_outbox(store.position())
    # Compaction may have removed every trace of the highest ids. Each of them raised the position.
    used = history.highest_id + position
    store.reserve(CLUSTER_IDS, max(used - store.counters().get(CLUSTER_IDS, 0), 0))
    meta = {PUBLISHING: b"yes", **phases.recovered_rows(position)}
    news = Announcement(_unpublished(new, history, replay), {}, _counts(old, new, replay))
    hand_over(old, new, succession, news, meta)


def _unpublished(new: Engine, history: History, replay: Replay) -> list[Event]:
    told = history.decisions
    events = [decision_event(d) for d in all_decisions(new) if d != told.get(d.decision_id)]
    rejects = [each for each in replay.rejects if not history.has_reject(each)]
    return events + [("rejects", each.key, encode(each)) for each in rejects]


def _counts(old: Engine, new: Engine, replay: Replay) -> dict[str, int]:
    """What to add to the old counters. Stored records that the spec rejects count as deleted."""
    counts = Counter(replay.counts)
    counts["deleted"] = old.status().records + counts["inserted"] - new.status().records
    return dict(counts)
