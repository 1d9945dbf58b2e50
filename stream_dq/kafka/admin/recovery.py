"""Makes a lost state again from our own topics.

1. Fence the relays, so that the output topics stand still.
2. Beside the old state, apply the published decisions and the changelog (see refilling.py), under
   the spec that the changelog holds.
3. Name its clusters as a rebuild does, with the output topics as the result before, and hand over.
   The state gets a new id, which stops whatever held the old one.
4. Move its position past the published one, so that event ids go on rising.
5. Give Kafka the new id. Until then workers refuse the state, so this can be run again.
6. Work out households and relations, starting from those that were published.
"""

from contextlib import closing
from functools import partial
from itertools import chain

from stream_dq.engine.commit.meta import PUBLISHING, fingerprint, stored_identity, stored_spec
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.errors import LossError, StateError
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.admin.history import History, skip_to, skip_used_ids
from stream_dq.kafka.admin.refilling import Refill
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.relay.position import Published, read_published
from stream_dq.kafka.relay.publisher import Publisher
from stream_dq.kafka.topics import describe_topics, output_topics
from stream_dq.migration import phases
from stream_dq.migration.handover import REPLACED_TABLES, add_news, announce, hand_over, name_all
from stream_dq.migration.mirror import open_mirror
from stream_dq.migration.naming import Naming
from stream_dq.migration.rebuild import open_staging
from stream_dq.migration.relating import RELATING, START, mend_all, restore_ties
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.loading import check_name
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.store.base import TABLES, Commit, Store
from stream_dq.store.opening import open_store

_WAY_OUT = "To go on without them, give --allow-missing, and then send them again."


def recover(
    connection: Connection,
    given: Spec | None,
    state: str,
    registry: Registry,
    *,
    name: str | None = None,
    allow_missing: bool = False,
    force: bool = False,
    reporter: Reporter = QUIET,
) -> Status:
    """The `given` spec, or else `name`, names the state and its topics."""
    if given:
        check_name(given, name)
    spec = given or Spec(fields={}, name=name or DEFAULT_NAME)
    admin = connection.admin()
    if force:
        _discard_if_torn(state, spec.name, reporter)
    with connection.explained(), closing(open_store(state, spec.name)) as store:
        describe_topics(admin, output_topics(spec).values())
        if not force:
            _require_loss(store, read_published(connection, admin, spec, settled=False))
        Publisher(connection, spec)
        published = read_published(connection, admin, spec, settled=True)
        position, is_intact = published.position, _is_intact(store, published)
        # An earlier run may have got as far as step 4, with nothing published since.
        if not phases.is_recovered(store, position):
            changelog = Changelog(connection, spec)
            spec = _spec_in_use(store, is_intact, changelog, given, allow_missing)
            if given and fingerprint(given) != fingerprint(spec):
                reporter.warn(
                    f"{given.path or 'the given spec'} is not the spec that was last in use, so "
                    "the state gets that one instead. Start the workers without --spec."
                )
            plan, history = Plan(spec), History(connection, spec)
            with (
                Engine.open(
                    None if _state_id(store) else plan, state, spec.name, any_release=True
                ) as old,
                open_staging(state, plan, resume=False) as new,
            ):
                try:
                    start = store.position()
                    refill = Refill(old, new, history, changelog, is_intact)
                    refill.run(connection, registry, reporter)
                    untold = restore_ties(history.ties(), new.store, store if is_intact else None)
                    _name_clusters(old.store, new, history, is_intact, position, reporter)
                    _check_complete(refill.problems(), allow_missing, reporter)
                    add_news(new.store, chain(refill.news(), untold), refill.added_counts())
                    write_alone(store, partial(_fence, start, is_intact))
                except StateError:
                    new.store.destroy()
                    raise
                _replace(old.store, new, position)
                new.store.destroy()
        write_alone(store, partial(skip_to, position))
        announce(store)
        Publisher(connection, spec).publish([], Published(position, _state_id(store)))
        write_alone(store, phases.end_recovery)
        Published(position, "").check(store, "")
        mend_all(Engine(Plan(stored_spec(store)), store), reporter)
        return read_status(spec.name, store)


def _spec_in_use(
    store: Store, is_intact: bool, changelog: Changelog, given: Spec | None, allow_missing: bool
) -> Spec:
    """The one that the topics were written under. Any other would merge and split clusters."""
    if is_intact:
        return stored_spec(store)
    if logged := changelog.spec:
        return logged
    # The topic is new, or an earlier release wrote it, which left at most a fingerprint.
    candidates = [given] if given else []
    if _state_id(store):
        candidates.append(stored_spec(store))
    for candidate in candidates:
        if changelog.fingerprint in ("", fingerprint(candidate)):
            return candidate
    if given and allow_missing:
        return given
    raise StateError(
        "the changelog does not hold the spec that was last in use. Give that spec, with the "
        "trained file that it had then, as --spec. If they are lost, add --allow-missing: "
        "clusters will then merge and split to suit the spec that you give."
    )


def _discard_if_torn(state: str, name: str, reporter: Reporter) -> None:
    """When a cluster has lost part of a state, the other parts cannot be trusted."""
    with closing(open_store(state, name)) as store:
        try:
            store.position()
        except LossError:
            reporter.warn("the state's parts disagree, so it is made from the topics alone.")
            store.destroy()


def _state_id(store: Store) -> str:
    identity = stored_identity(store)
    return identity.state_id if identity else ""


def _require_loss(store: Store, published: Published) -> None:
    if _has_lost(store, published):
        return
    if phases.is_recovering(store):
        if phases.phase_of(store) is not phases.Phase.OPEN:
            return
        write_alone(store, phases.end_recovery)
    raise StateError(
        f"there is nothing to recover: the state at {store.address} has lost nothing that was "
        "published. If the output topics have lost events, give --force."
    )


def _is_intact(store: Store, published: Published) -> bool:
    if phases.is_recovering(store):
        return phases.was_intact(store)
    return not _has_lost(store, published) and bool(Transaction(store).meta.get(PUBLISHING))


def _has_lost(store: Store, published: Published) -> bool:
    tx = Transaction(store)
    tx.begin()
    return bool(published.loss_in(tx, _state_id(store)))


def _check_complete(problems: list[str], allowed: bool, reporter: Reporter) -> None:
    if problems and not allowed:
        raise StateError(f"{' '.join(problems)} {_WAY_OUT}")
    for problem in problems:
        reporter.warn(problem)


def _fence(start: int, is_intact: bool, tx: Transaction) -> None:
    if tx.position != start:
        raise StateError(
            f"the state at {tx.store.address} changed meanwhile. Stop the workers and whatever "
            "else writes to it, and run `stream-dq recover` again."
        )
    phases.begin_recovery(tx, is_intact)


def _name_clusters(
    old: Store, new: Engine, history: History, is_intact: bool, position: int, reporter: Reporter
) -> None:
    def first_free_id(amount: int) -> int:
        return old.reserve(CLUSTER_IDS, amount) - amount + 1

    def retire(successors: dict[str, str], tx: Transaction) -> None:
        for old_id, successor in successors.items():
            tx.retired.write(old_id, successor)

    with open_mirror() as mirror:
        with reporter.progress("Reading the output", None):
            history.fill(mirror)
            history.give_owners(mirror, new.store, old if is_intact else None)
            for page in history.successors():
                write_alone(new.store, partial(retire, page))
        skip_used_ids(old, history.highest_id, position)
        with reporter.progress("Naming", None) as advance:
            for size in name_all(new.store, Naming(new.plan, mirror, first_free_id), position):
                advance(size)


def _replace(old: Store, new: Engine, position: int) -> None:
    """The tables that a handover leaves alone are added to the old state's."""
    reached = old.position()
    for table in (each for each in TABLES if each not in REPLACED_TABLES):
        for rows in filter(None, new.store.scan(table)):
            if (following := old.commit(reached, Commit({table: dict(rows)}))) is None:
                raise StateError("another recovery of this state is running.")
            reached = following
    old.trim_outbox(reached)
    meta = {PUBLISHING: b"yes", **phases.recovered_rows(position)}
    if new.spec.households or new.spec.has_relations:
        meta[RELATING] = START
    hand_over(old, reached, new, meta)
