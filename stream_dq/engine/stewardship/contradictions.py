"""Why a decision is refused: it contradicts another, or its clusters have changed.

No set of standing decisions may ask for two records to be both together and apart.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.cluster.roles import APART, REST, TOGETHER
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.answers import revision_of
from stream_dq.engine.queries.finding import find_cluster, latest_decisions
from stream_dq.errors import DecisionError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref, Tag, record_key

DECISIONS_SEARCHED = 500
DECISION_SECONDS = 10
"""At most this long passes between asking for a decision and making it."""


def check_contradictions(tx: Transaction, new_tags: Mapping[Ref, Tag]) -> None:
    """Deleted records count, since they may return."""
    new = next(iter(new_tags.values()))
    seen: set[Ref] = set()
    for start in [list(new_tags)] if new.role == TOGETHER else [[ref] for ref in new_tags]:
        if seen.issuperset(start):
            continue
        merged = _merged_with(tx, start)
        seen.update(merged)
        tags = Counter(tag for stored in merged.values() for tag in stored)
        tags.update(new_tags[ref] for ref in merged if ref in new_tags)
        for tag, count in tags.items():
            if tag.role == APART and count + tags[Tag(tag.decision, REST)] > 1:
                merges = sorted({each.decision for each in tags if each.role == TOGETHER})
                raise DecisionError(_message(tx, merges if tag == new else [tag.decision]))


def _merged_with(tx: Transaction, refs: list[Ref]) -> dict[Ref, tuple[Tag, ...]]:
    """These records and all that standing merges tie to them, each with its tags."""
    found: dict[Ref, tuple[Tag, ...]] = {}
    followed: set[int] = set()
    while refs:
        keys = {record_key(ref.source, ref.id): ref for ref in refs}
        entries = tx.records.read(keys)
        found.update(
            {ref: entries[key].tags if key in entries else () for key, ref in keys.items()}
        )
        merges = {t.decision for ref in refs for t in found[ref] if t.role == TOGETHER}
        decisions = tx.decisions.read(merges - followed)
        followed |= merges
        refs = [ref for each in decisions.values() for ref in each.bound if ref not in found]
    return found


def _message(tx: Transaction, decision_ids: list[int]) -> str:
    earlier = " and ".join(map(_in_words, tx.decisions.read(decision_ids[:5]).values()))
    return f"this contradicts {earlier}. Undo that first."


def check_revisions(tx: Transaction, revisions: Mapping[str, str]) -> None:
    """Refuse a decision about a cluster that is no longer as it was seen, and say what happened."""
    for cluster_id, revision in revisions.items():
        cluster = find_cluster(tx, cluster_id)
        if cluster is None or revision_of(cluster) != revision:
            happened = _what_happened(tx, cluster_id, cluster)
            raise DecisionError(f"cluster {cluster_id} has changed since you saw it: {happened}.")


def _what_happened(tx: Transaction, cluster_id: str, cluster: StoredCluster | None) -> str:
    if cluster is None:
        return "all of its records were deleted"
    step = cluster.history[-1]
    others = " and ".join(step.others)
    happened = {
        "merged with": f"it was merged with {others}",
        "split into": f"some of its records went to {others}",
        "split from": f"it was split from {others}",
    }.get(step.kind, "one of its records was added, changed or deleted")
    if cluster.id != cluster_id:
        happened = f"it became part of {cluster.id}"
    around = [cluster, *tx.clusters.read(step.others).values()]
    refs = {member.ref for each in around for member in members_of(each.nodes)}
    # History does not name its causes, but a decision is made in the moment of its step.
    for decision in latest_decisions(tx, None, DECISIONS_SEARCHED) if step.others else ():
        when = datetime.fromisoformat(decision.undone_when or decision.when).timestamp()
        if abs(step.when - when) <= DECISION_SECONDS and not refs.isdisjoint(decision.bound):
            undoing = f"{decision.undone_by} undid " if decision.undone_when else ""
            return f"{happened}, {'when' if undoing else 'through'} {undoing}{_in_words(decision)}"
    return f"{happened}, through a change in the data"


def _in_words(decision: DecisionEvent) -> str:
    named = [f"{ref.source}:{ref.id}" for ref in decision.records]
    records = " and ".join(named if len(named) < 3 else [named[0], f"{len(named) - 1} others"])
    note = f', with the note "{decision.note}"' if decision.note else ""
    lead = f"decision {decision.decision_id} ({decision.kind.replace('_', ' ')}, by {decision.who})"
    return f"{lead} about {records}{note}"
