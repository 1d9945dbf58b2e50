"""Moves a state to a new spec, a retrained model or a later release's format and standardizers.

It follows the procedure in replacing.py while the workers go on. They are held back only while
the second state catches up for the last time and is switched, and then take up the new spec.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

from stream_dq.engine.commit.fence import check_fence, renew_hold
from stream_dq.engine.commit.meta import (
    ANNOUNCING,
    PUBLISHING,
    REBUILDING,
    identity_rows,
    meta_rows,
    stored_identity,
)
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, StateError, StreamDQError
from stream_dq.migration.announcing import announce_all, publish
from stream_dq.migration.following import Follower, LostTrackError
from stream_dq.migration.mirror import Mirror, open_mirror
from stream_dq.migration.phases import Phase, enter, is_recovering, phase_of
from stream_dq.migration.relating import TIE_TABLES
from stream_dq.migration.replacing import (
    LASTING_TABLES,
    after_the_switch,
    open_second_state,
    second_state,
    switch,
)
from stream_dq.migration.report import RebuildReport, RejectsError, check_rejects, report_of
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.loading import check_name
from stream_dq.spec.model import Spec, source_topics, sources_of
from stream_dq.store.base import Store
from stream_dq.store.scratch import ScratchStore

TRIES = 3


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
            # A killed rebuild of 0.1.0 left announcements, and had no flag for them.
            write_alone(old.store, lambda tx: tx.meta.write(ANNOUNCING, b"yes"))
        # The switch would discard any announcements that an earlier run left.
        announce_all(old.store, reporter)
        with open_second_state(state, plan) as new:
            _let_go(old.store)
            report = _replace_patiently(old, new, allow_rejects, reporter)
            new.store.destroy()
        with after_the_switch():
            publish(Engine(plan, old.store), reporter)
        return report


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


def _rehearse(old: Engine, plan: Plan, reporter: Reporter) -> RebuildReport:
    with second_state(plan, ScratchStore()) as trial, open_mirror() as mirror:
        follower = Follower(old, trial, mirror, None)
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
    follower = Follower(old, new, mirror, partial(held_back, old.store))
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
    old.check_identity()
    meta = meta_rows(old.store) | identity_rows(new.spec, old.state_id)
    if meta.pop(REBUILDING, None) is None:
        raise LostTrackError("the rebuild stalled for so long that the writers went on.")
    renew_hold(old.store)
    switch(old.store, position, new, meta, [*LASTING_TABLES, *TIE_TABLES])
