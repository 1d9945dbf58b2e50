"""Moves a state to a new spec, a retrained model or a later release's format and standardizers.

1. A second state is built and named beside the first, while workers go on (following.py).
2. Writers are held back while it catches up for the last time, and takes the first's place.
3. Workers go on with the new spec, and the differences are published (announcing.py).
4. Households and relations are brought level with the new clusters (relating.py).

Until the switch the first state is whole, so a rebuild that is killed is simply run again.
"""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import partial
from itertools import count

from stream_dq.engine.commit.fence import check_fence, renew_hold
from stream_dq.engine.commit.meta import (
    ANNOUNCING,
    COMMON,
    NOTES_EDITION,
    PUBLISHING,
    RATES,
    REBUILDING,
    SILENTLY,
    fingerprint,
    identity_rows,
    stored_identity,
)
from stream_dq.engine.commit.publishing import restart_backlog_stage
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, LossError, StateError, StreamDQError, UnavailableError
from stream_dq.migration.announcing import announce_all, is_announcing
from stream_dq.migration.following import Follower, LostTrackError
from stream_dq.migration.handover import REPLACED_TABLES, announce, switch
from stream_dq.migration.mirror import Mirror, open_mirror
from stream_dq.migration.naming import Naming
from stream_dq.migration.phases import Phase, enter, is_recovering, phase_of
from stream_dq.migration.relating import RELATING, START, TIE_TABLES, mend_all
from stream_dq.migration.report import RebuildReport, RejectsError, check_rejects, report_of
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.loading import check_name
from stream_dq.spec.model import Spec, source_topics, sources_of
from stream_dq.store.base import Store
from stream_dq.store.opening import SECOND_STATE, open_store
from stream_dq.store.scratch import ScratchStore

TRIES = 3
_PASSING_IDS = 10**15
"""Until they are named, new clusters are numbered from here, clear of the old ones."""


def rebuild(
    state: str,
    spec: Spec | None,
    name: str | None = None,
    *,
    dry_run: bool = False,
    allow_rejects: bool = False,
    reporter: Reporter = QUIET,
) -> RebuildReport:
    """Without a spec, the state's own is used."""
    if spec:
        check_name(spec, name)
    plan = Plan(spec) if spec else None
    with Engine.open(None, state, spec.name if spec else name, any_release=True) as old:
        plan = plan or old.plan
        if is_recovering(old.store):
            raise StateError("a recovery of this state has not ended. Run `stream-dq recover`.")
        if Transaction(old.store).meta.get(PUBLISHING):
            _check_topics(old.spec, plan.spec)
        if dry_run:
            return _rehearse(old, plan, reporter)
        if phase_of(old.store) is Phase.SWITCHING:
            _let_go(old.store)  # Until then no worker can vouch for a server that has restarted.
        check_fence(Transaction(old.store))
        if phase_of(old.store) is Phase.ANNOUNCING:
            # A killed rebuild of 0.1.0 left these events, and the switch would discard them.
            announce(old.store)
        _announce(old.store, reporter)
        with open_staging(state, plan) as new:
            _let_go(old.store)
            report = _replace_patiently(old, new, allow_rejects, reporter)
            new.store.destroy()
        with _after_the_switch():
            _announce(old.store, reporter)
            mend_all(Engine(plan, old.store), reporter)
        return report


def open_staging(state: str, plan: Plan, *, resume: bool = True) -> Engine:
    """The state being built. What an earlier run left is kept if it was built the same way."""
    name = plan.spec.name + SECOND_STATE
    with closing(open_store(state, name)) as store:
        left = None
        # On a cluster it counts as damaged once a switch has taken its tables.
        with suppress(LossError):
            left = stored_identity(store) if resume else None
        if left and left.is_current and left.fingerprint == fingerprint(plan.spec):
            # The new id stops that run, should it still be going.
            write_alone(store, partial(_write_meta, identity_rows(plan.spec, secrets.token_hex(8))))
        else:
            store.destroy()
    return _second_state(plan, open_store(state, name))


@contextmanager
def held_back(store: Store) -> Iterator[None]:
    """Other writers wait meanwhile, for as long as the hold is renewed."""

    def hold(tx: Transaction) -> None:
        check_fence(tx)
        enter(Phase.SWITCHING, tx)

    try:
        renew_hold(store)
        write_alone(store, hold)
        yield
    finally:
        _let_go(store)


def _check_topics(old: Spec, new: Spec) -> None:
    """A source's default topic depends on whether it is the first, so it can change by accident."""
    old_sources, new_sources = sources_of(old), sources_of(new)
    new_topics = source_topics(new)
    readers = {topic: name for name, topic in new_topics.items()}
    for name, topic in source_topics(old).items():
        if readers.get(topic, name) != name:
            raise InputError(
                f'the topic {topic} would pass from the source "{name}" to "{readers[topic]}", '
                "with its unread messages. Keep the sources in their order, with new ones last, "
                f'or give "{readers[topic]}" a topic of its own with `topic`.'
            )
        if new_topics.get(name, topic) == topic:
            continue
        if not old_sources[name].topic and not new_sources[name].topic:
            raise InputError(
                f'the source "{name}" would move from the topic {topic} to {new_topics[name]}, and '
                "leave its unread messages behind. Keep the sources in their order, with new ones "
                f'last, or give it topic = "{topic}".'
            )


def _let_go(store: Store) -> None:
    if phase_of(store) is not Phase.OPEN and not is_recovering(store):
        write_alone(store, partial(enter, Phase.OPEN))


def _second_state(plan: Plan, store: Store) -> Engine:
    """Its clusters have passing ids, so it keeps no households or relations."""
    plan = copy(plan)
    plan.ties = None
    new = Engine(plan, store)
    new.store.reserve(CLUSTER_IDS, 0 if new.store.counters().get(CLUSTER_IDS) else _PASSING_IDS)
    return new


def _first_free_id(store: Store, amount: int) -> int:
    return store.reserve(CLUSTER_IDS, amount) - amount + 1 if amount else 0


def _rehearse(old: Engine, plan: Plan, reporter: Reporter) -> RebuildReport:
    with _second_state(plan, ScratchStore()) as trial, open_mirror() as mirror:
        naming = Naming(plan, mirror, partial(_first_free_id, trial.store))
        follower = Follower(old, trial, naming, None)
        follower.resolve(reporter)
        follower.name(reporter)
        return report_of(mirror, trial.store)


def _replace_patiently(
    old: Engine, new: Engine, allow_rejects: bool, reporter: Reporter
) -> RebuildReport:
    for tried in count(1):
        try:
            with open_mirror() as mirror:
                _replace(old, new, mirror, allow_rejects, reporter)
                return report_of(mirror, old.store)
        except (LostTrackError, RejectsError) as error:
            if tried == TRIES or isinstance(error, RejectsError):
                # A refusal leaves no copy of the records behind, unless another run has taken it.
                with suppress(StreamDQError):
                    new.check_identity()
                    new.store.destroy()
                raise
            reporter.warn(f"{error} It looks through the records again.")
        except StateError:
            with suppress(StreamDQError):
                found = stored_identity(new.store)
                if found and found.state_id not in (new.state_id, old.state_id):
                    break
            raise
    raise StateError("another rebuild of this state has started, and takes this one's place.")


def _replace(
    old: Engine, new: Engine, mirror: Mirror, allow_rejects: bool, reporter: Reporter
) -> None:
    naming = Naming(new.plan, mirror, partial(_first_free_id, old.store))
    follower = Follower(old, new, naming, partial(held_back, old.store))
    follower.resolve(reporter)
    check_rejects(mirror, allow_rejects)
    follower.name(reporter)
    follower.close_in()
    _check_all_were_read(old.store, mirror, follower)
    with held_back(old.store):
        follower.catch_up()
        check_rejects(mirror, allow_rejects)
        follower.bare_ids.announce(new)
        _switch(old, new, follower.position)


def _check_all_were_read(old: Store, mirror: Mirror, follower: Follower) -> None:
    """The switch discards the old rows. Each write that is yet to be followed may explain one."""
    read, stored = mirror.count("clusters"), old.count("clusters")
    if abs(read - stored) > follower.behind():
        raise LostTrackError(
            f"the rebuild read {read:,} of the state's {stored:,} clusters, so it changed nothing."
        )


def _switch(old: Engine, new: Engine, position: int) -> None:
    def take_meta(tx: Transaction) -> None:
        _write_meta(meta, tx)
        restart_backlog_stage(tx)

    old.check_identity()
    meta = dict(row for rows in old.store.scan("meta") for row in rows)
    meta |= identity_rows(new.spec, old.state_id)
    meta[ANNOUNCING] = b"yes" if PUBLISHING in meta else SILENTLY
    if new.spec.households or new.spec.has_relations or old.store.count("ties"):
        meta[RELATING] = START
    # A switch leaves the position as it is, so only the hold keeps out a batch that has begun.
    if meta.pop(REBUILDING, None) is None:
        raise LostTrackError("the rebuild stalled for so long that the writers went on.")
    renew_hold(old.store)
    tables = [table for table in REPLACED_TABLES if table not in TIE_TABLES]
    if not switch(old.store, position, new, take_meta, tables):
        raise StateError("the state changed at the last moment. Run `stream-dq rebuild` again.")
    with _after_the_switch():
        write_alone(old.store, _break_log)


@contextmanager
def _after_the_switch() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        raise UnavailableError(
            f"the state is rebuilt, and its workers will publish what changed. But {error}"
        ) from error


def _write_meta(rows: dict[bytes, bytes], tx: Transaction) -> None:
    """In place of all but the rows that the new state has worked out for itself."""
    for key in {key for page in tx.store.scan("meta") for key, _ in page} | rows.keys():
        if key not in (COMMON, NOTES_EDITION, RATES):
            tx.meta.write(key, rows.get(key))


def _break_log(tx: Transaction) -> None:
    """This tells whoever follows the log that it does not list what has changed."""
    check_fence(tx)
    tx.skipped_positions = 1


def _announce(store: Store, reporter: Reporter) -> None:
    if is_announcing(store):
        with reporter.progress("Publishing", store.count("announcements")) as advance:
            for size in announce_all(store):
                advance(size)
