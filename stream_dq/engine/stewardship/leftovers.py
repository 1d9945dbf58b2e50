"""What still keeps records as a decision had them, now that it is undone."""

from typing import Literal, NamedTuple

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.cluster.roles import CHOSEN, TOGETHER, decisions_between
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.explain import explain
from stream_dq.engine.queries.finding import FoundRecord, find_records
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref, Tag


class Leftover(NamedTuple):
    state: Literal["together", "apart", "chosen"]
    records: list[Ref]
    decisions: list[DecisionEvent]
    """Standing ones. Without any, it is the records' own matches that hold them together."""


def leftover_of(plan: Plan, tx: Transaction, undone: DecisionEvent) -> Leftover | None:
    """None if the undo has had its effect."""
    places = list(find_records(tx, undone.records).values())
    if undone.kind == "choose":
        return _still_chosen(tx, places[0], undone.column) if places else None
    if len(places) < 2:
        return None
    first, *others = places
    homes = {place.cluster.id for place in places}
    if undone.kind in ("merge", "accept"):
        if len(homes) > 1:
            return None
        merges = _merges_between(plan, tx, first, others[-1])
        return _leftover(tx, "together", [first, others[-1]], merges)
    if any(other.cluster.id == first.cluster.id for other in others):
        return None
    ours = _tags(first.cluster)
    for other in others:
        if apart := decisions_between(ours, _tags(other.cluster)):
            return _leftover(tx, "apart", [first, other], apart)
    return None


def _still_chosen(tx: Transaction, place: FoundRecord, column: str) -> Leftover | None:
    choices = [tag for tag in _tags(place.cluster) if tag.role == CHOSEN and tag.column == column]
    return _leftover(tx, "chosen", [place], {max(choices).decision}) if choices else None


def _merges_between(plan: Plan, tx: Transaction, one: FoundRecord, other: FoundRecord) -> set[int]:
    """Those that name both records, or else those along the chain of links between them."""
    tags = {member.ref: set(member.tags) for member in members_of(one.cluster.nodes)}

    def naming(left: Ref, right: Ref) -> set[int]:
        return {tag.decision for tag in tags[left] & tags[right] if tag.role == TOGETHER}

    ends = one.member.ref, other.member.ref
    merges = naming(*ends)
    if not merges:
        for link in explain(plan, tx, *ends).chain:
            merges |= naming(link.left, link.right)
    return merges


def _tags(cluster: StoredCluster) -> set[Tag]:
    return {tag for member in members_of(cluster.nodes) for tag in member.tags}


def _leftover(
    tx: Transaction,
    state: Literal["together", "apart", "chosen"],
    places: list[FoundRecord],
    decision_ids: set[int],
) -> Leftover:
    decisions = tx.decisions.read(sorted(decision_ids))
    return Leftover(state, [place.member.ref for place in places], list(decisions.values()))
