"""Moves a state to a new spec, a retrained model or a later release's format and standardizers.

The new state is built beside the old one while workers go on. Only then are they fenced, and the
new state catches up with what they did meanwhile.
"""

from collections import Counter
from contextlib import closing
from functools import partial

from msgspec import Struct

from stream_dq.engine.commit.fence import check_fence
from stream_dq.engine.commit.meta import (
    COMMON,
    REBUILDING,
    fingerprint,
    identity_rows,
    stored_identity,
)
from stream_dq.engine.commit.rows import Announcement
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import find_records
from stream_dq.errors import StateError
from stream_dq.events import RejectEvent, encode
from stream_dq.migration.copying import copy_state
from stream_dq.migration.handover import announce, hand_over
from stream_dq.migration.phases import Phase, enter, handover_progress, is_recovering, phase_of
from stream_dq.migration.succession import Succession, known_from
from stream_dq.records import Ref
from stream_dq.reporting import QUIET, Reporter
from stream_dq.spec.loading import check_name
from stream_dq.spec.model import Spec
from stream_dq.store.opening import open_store

EXAMPLES = 5
_PASSING_IDS = 10**15
"""Until the handover, new clusters are numbered from here, clear of the old ones."""


class Regrouping(Struct):
    """An example: a few records of each cluster that merges, or of each part of one that splits."""

    cluster_ids: list[str]
    parts: list[list[Ref]]


class RebuildReport(Struct):
    clusters_before: int
    clusters_after: int
    merges: int
    splits: int
    rejected: int
    merge_examples: list[Regrouping]
    split_examples: list[Regrouping]
    reject_examples: list[str]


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
    with Engine.open(None, state, spec.name if spec else name) as old:
        plan = plan or old.plan
        if is_recovering(old.store):
            raise StateError("a recovery of this state has not ended. Run `stream-dq recover`.")
        if dry_run:
            with Engine.open(plan, None) as trial:
                rejects = copy_state(old, trial, reporter)
                return _report(Succession(known_from(old.store), trial.store), trial, rejects)
        check_fence(Transaction(old.store))
        if phase_of(old.store) is Phase.ANNOUNCING:
            announce(old.store)
        with open_staging(state, plan) as new:
            resumed = handover_progress(new.store) is not None
            rejects = [] if resumed else _catch_up(old, new, allow_rejects, reporter)
            with reporter.progress("Handing over", None):
                succession = Succession(known_from(old.store), new.store)
                report = _report(succession, new, rejects)
                meta = dict(row for rows in old.store.scan("meta") for row in rows)
                meta.pop(COMMON, None)  # The new state has counted its own.
                meta |= identity_rows(new.spec, old.state_id)
                hand_over(old, new, succession, _news(succession, rejects), meta)
                new.store.destroy()
                announce(old.store)
            return report


def open_staging(state: str, plan: Plan, *, resume: bool = True) -> Engine:
    """The state being built. What an earlier run left is kept if it was built the same way."""
    name = f"{plan.spec.name}~rebuild"
    with closing(open_store(state, name)) as store:
        left = stored_identity(store) if resume else None
        if not left or not left.is_current or left.fingerprint != fingerprint(plan.spec):
            store.destroy()
    new = Engine(plan, open_store(state, name))
    new.store.reserve(CLUSTER_IDS, 0 if new.store.counters().get(CLUSTER_IDS) else _PASSING_IDS)
    return new


def fence(engine: Engine) -> None:
    """Refuse every other writer until the handover has ended."""
    write_alone(engine.store, partial(enter, Phase.FENCED))


def _catch_up(
    old: Engine, new: Engine, allow_rejects: bool, reporter: Reporter
) -> list[RejectEvent]:
    start = old.store.position()
    rejects = _checked(copy_state(old, new, reporter), allow_rejects)
    fence(old)
    if old.store.written_since(start)[1] == [REBUILDING]:
        return rejects
    try:
        return _checked(copy_state(old, new, reporter), allow_rejects)
    except StateError:
        write_alone(old.store, partial(enter, Phase.OPEN))
        raise


def _checked(rejects: list[RejectEvent], allowed: bool) -> list[RejectEvent]:
    if rejects and not allowed:
        raise StateError(
            f"the new spec rejects {len(rejects):,} stored records, such as "
            f"{_describe(rejects[0])}. Change the spec, or give --allow-rejects to drop them."
        )
    return rejects


def _describe(reject: RejectEvent) -> str:
    return f"{reject.origin}:{(reject.key or b'').decode(errors='replace')} ({reject.reason})"


def _news(succession: Succession, rejects: list[RejectEvent]) -> Announcement:
    counts = Counter(
        inserted=succession.arrived, deleted=len(succession.gone), rejected=len(rejects)
    )
    return Announcement([("rejects", each.key, encode(each)) for each in rejects], {}, +counts)


def _report(succession: Succession, new: Engine, rejects: list[RejectEvent]) -> RebuildReport:
    known, lineage = succession.known, succession.lineage
    merges = [sorted(sources) for sources in lineage.sources if len(sources) > 1]
    splits = [[old_id] for old_id, parts in sorted(lineage.parts.items()) if len(parts) > 1]
    shown = {old_id for ids in merges[:EXAMPLES] + splits[:EXAMPLES] for old_id in ids}
    records = sorted(ref for ref, old_id in known.membership.items() if old_id in shown)
    places = find_records(Transaction(new.store), records)

    def example(old_ids: list[str]) -> Regrouping:
        parts: dict[tuple[str, str], list[Ref]] = {}
        for ref, place in places.items():
            if known.membership[ref] in old_ids:
                parts.setdefault((known.membership[ref], place.cluster.id), []).append(ref)
        return Regrouping(old_ids, [refs[:EXAMPLES] for refs in parts.values()][: 2 * EXAMPLES])

    return RebuildReport(
        len(known.clusters),
        len(lineage.sources),
        len(merges),
        len(splits),
        len(rejects),
        [example(ids) for ids in merges[:EXAMPLES]],
        [example(ids) for ids in splits[:EXAMPLES]],
        [_describe(reject) for reject in rejects[:EXAMPLES]],
    )
