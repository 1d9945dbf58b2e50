"""Makes a lost state again from our own topics, by the procedure in migration/replacing.py.

The relays are fenced first, so that the output topics stand still. The second state is filled from
the changelog, under the spec that this holds, and is named after the output topics. It brings a
new id, which stops whatever held the old one. Writers are refused from just before the switch until
the differences are in the outbox and Kafka has that id, so until then this can be run again.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from stream_dq.engine.commit.meta import (
    PUBLISHING,
    fingerprint,
    meta_rows,
    stored_identity,
    stored_spec,
)
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.status import Status, read_status
from stream_dq.engine.stages.erased import ERASED
from stream_dq.errors import LossError, StateError
from stream_dq.events import Event
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.admin.history import History, skip_to, skip_used_ids
from stream_dq.kafka.admin.refilling import Refill
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.relay.position import Published, read_published
from stream_dq.kafka.relay.publisher import Publisher
from stream_dq.kafka.topics import describe_topics, output_topics
from stream_dq.migration import phases
from stream_dq.migration.announcing import announce_all, publish
from stream_dq.migration.copying import copy_tables
from stream_dq.migration.mirror import open_mirror
from stream_dq.migration.naming import Naming
from stream_dq.migration.relating import restore_ties
from stream_dq.migration.replacing import LASTING_TABLES, open_second_state, switch
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.loading import check_name
from stream_dq.spec.model import DEFAULT_NAME, Spec
from stream_dq.store.base import Store
from stream_dq.store.opening import SECOND_STATE, open_store

_AT_ONCE = 100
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
        # An earlier run may have got past the switch, with nothing published since.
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
                open_second_state(state, plan, resume=False) as new,
            ):
                try:
                    start = store.position()
                    refill = Refill(old, new, history, changelog, is_intact)
                    refill.run(connection, registry, reporter)
                    untold = restore_ties(history.ties(), new.store, store if is_intact else None)
                    _name_clusters(old.store, new, history, is_intact, position, reporter)
                    _check_complete(refill.problems(), allow_missing, reporter)
                    refill.announce_news(untold)
                    write_alone(store, partial(_fence, start, is_intact, position))
                except StateError:
                    new.store.destroy()
                    raise
                _switch(old.store, new, position, is_intact)
        with closing(open_store(state, spec.name + SECOND_STATE)) as second:
            second.destroy()
        announce_all(store, reporter)
        Publisher(connection, spec).publish([], Published(position, _state_id(store)))
        write_alone(store, phases.end_recovery)
        Published(position, "").check(store, "")
        publish(Engine(Plan(stored_spec(store)), store), reporter)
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
    if _has_lost(store, published) or phases.is_recovering(store):
        return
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


def _fence(start: int, is_intact: bool, published: int, tx: Transaction) -> None:
    if tx.position != start:
        raise StateError(
            f"the state at {tx.store.address} changed meanwhile. Stop the workers and whatever "
            "else writes to it, and run `stream-dq recover` again."
        )
    phases.begin_recovery(tx, is_intact)
    skip_to(published, tx)


def _name_clusters(
    old: Store, new: Engine, history: History, is_intact: bool, position: int, reporter: Reporter
) -> None:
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
        Naming(old, new, mirror).run(reporter)


def _switch(old: Store, new: Engine, published: int, is_intact: bool) -> None:
    copy_tables(new.store, old, LASTING_TABLES)
    _drop_stale_events(old, published, is_intact)
    meta = {**meta_rows(new.store), PUBLISHING: b"yes", **phases.recovered_rows(published)}
    switch(old, old.position(), new, meta, LASTING_TABLES)


def _drop_stale_events(store: Store, published: int, is_intact: bool) -> None:
    """The announcements take the topics from where they stand, and so replace what waits.

    They have nothing in place of an erasure's tombstone on the input, or of a reject whose message
    will not be read again. Those are added again first, so that a kill cannot lose them.
    """

    def emit(events: list[Event], tx: Transaction) -> None:
        tx.emit(NO_UNIT, events)

    end = store.position()
    if is_intact:
        waiting = _waiting_events(store, published, {ERASED, "rejects"})
    else:
        waiting = _waiting_events(store, 0, {ERASED})
    # A run that was killed here has left each of them twice.
    lasting = list(dict.fromkeys(waiting))
    for start in range(0, len(lasting), _AT_ONCE):
        write_alone(store, partial(emit, lasting[start : start + _AT_ONCE]))
    store.trim_outbox(end)


def _waiting_events(store: Store, after: int, kinds: set[str]) -> Iterator[Event]:
    while commits := store.read_outbox(after, _AT_ONCE):
        after = commits[-1][0]
        for _, events in commits:
            yield from (event for event in events if event[0] in kinds)
