"""The events that tell what happened on the way: matches, residuals, merges and splits."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from stream_dq.cluster.graph import Graph, Node, StoredCluster, StoredLink, node_id
from stream_dq.cluster.lineage import Inheritance, Lineage
from stream_dq.engine.commit.clusters import records_from
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.events import ChangeEvent, Event, MatchEvent, MembershipEvent, ResidualEvent, encode
from stream_dq.records import BIT, Ref, StoredRecord, record_key

IDS_PER_EVENT = 10_000
"""A split into more parts than this is told in several events, so that none is too large."""
STEWARD = "steward"
"""Stands for the pass where only a decision holds a record in its cluster."""


class News(Struct, gc=False):
    """Those records of a node that are new, changed, in another cluster or left alone."""

    cluster: StoredCluster
    node: Node
    members: list[StoredRecord]


class IdChange(NamedTuple):
    old_id: str
    successor: str
    """The live id that it leads to now. Empty if all of its records were deleted."""
    events: list[Event]


def tell_outcomes(plan: Plan, tx: Transaction, news: Iterable[News], graph: Graph) -> None:
    cluster, inside = None, set[bytes]()
    for each in news:
        if each.cluster is not cluster:
            cluster, inside = each.cluster, set(map(node_id, each.cluster.nodes))
        tx.emit(each.node.id, outcome_events(plan, tx, each, graph, inside))


def outcome_events(
    plan: Plan, tx: Transaction, news: News, graph: Graph, inside: Container[bytes]
) -> list[Event]:
    """A match or a residual for each record. `inside` has the ids of the cluster's nodes."""
    cluster, node, members = news.cluster, news.node, news.members
    scored: Node | StoredLink | None = None
    if node.size > 1:
        partners, scored = list(islice(records_from(tx, node), 2)), node
    elif len(cluster.nodes) == 1:
        (only,) = members
        residual = ResidualEvent(only.source, only.id, cluster.id)
        return [("residuals", record_key(only.source, only.id), encode(residual))]
    elif other := _strongest(graph.links[node.id], inside):
        partners, scored = graph.nodes[other].members, graph.links[node.id][other]
    else:
        partners = cluster.nodes[cluster.nodes[0].id == node.id].members
    pass_name = plan.pass_names[scored.pass_index] if scored else STEWARD
    weight, weights = (
        (scored.weight / BIT, plan.named_weights(scored.weights)) if scored else (0.0, {})
    )
    events: list[Event] = []
    for member in members:
        partner = partners[scored is node and partners[0].id == member.id]
        ref = Ref(partner.source, partner.id)
        event = MatchEvent(member.source, member.id, cluster.id, ref, pass_name, weight, weights)
        events.append(("matches", record_key(member.source, member.id), encode(event)))
    return events


def membership_event(member: StoredRecord, cluster_id: str) -> Event:
    event = MembershipEvent(member.source, member.id, cluster_id)
    return "membership", record_key(member.source, member.id), encode(event)


def id_changes(
    old_ids: Iterable[str],
    lineage: Lineage,
    inherited: Mapping[int, Inheritance],
    ids: Sequence[str],
) -> Iterator[IdChange]:
    """What became of the old clusters, and then of former ids that now lead elsewhere."""
    for old_id in old_ids:
        parts = [ids[index] for index in lineage.parts.get(old_id, [])]
        if not parts and old_id in lineage.returned:
            # Subscribers still know of its earlier merge, and must not follow that to a stranger.
            dead_end = ("changes", old_id.encode(), encode(ChangeEvent("merge", [old_id], [""])))
            yield IdChange(old_id, "", [dead_end, *_lineage_events(old_id, parts)])
        elif parts != [old_id]:
            yield IdChange(old_id, parts[0] if parts else "", _lineage_events(old_id, parts))
    for index, inheritance in inherited.items():
        for former, previous in inheritance.redirected:
            # As a merge, so that whoever follows merges follows this too.
            event = ChangeEvent("merge", [ids[index], former], [ids[index]], previous_id=previous)
            yield IdChange(former, ids[index], [("changes", former.encode(), encode(event))])


def _strongest(links: Mapping[bytes, StoredLink], inside: Container[bytes]) -> bytes | None:
    """The node at the other end of the best match link within the cluster."""
    matches = [(link.weight, to) for to, link in links.items() if link.is_match and to in inside]
    return max(matches)[1] if matches else None


def _lineage_events(old_id: str, parts: list[str]) -> list[Event]:
    """What became of a cluster whose records are now in `parts`, its heir first."""
    key = old_id.encode()
    events: list[Event] = []
    for start in range(0, len(parts) if len(parts) > 1 else 0, IDS_PER_EVENT):
        split = ChangeEvent("split", [old_id], parts[start : start + IDS_PER_EVENT])
        events.append(("changes", key, encode(split)))
    if parts[:1] != [old_id]:
        events.append(("golden", key, None))
        if parts:
            merge = ChangeEvent("merge", [parts[0], old_id], [parts[0]])
            events.append(("changes", key, encode(merge)))
    return events
