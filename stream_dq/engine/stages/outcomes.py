"""The events that tell what happened on the way: matches, residuals, merges and splits."""

from stream_dq.cluster.graph import Cluster, Link, Node
from stream_dq.engine.plan import Plan
from stream_dq.events import ChangeEvent, Event, MatchEvent, ResidualEvent, encode
from stream_dq.records import BIT, Ref, StoredRecord

IDS_PER_EVENT = 10_000
"""A split into more parts than this is told in several events, so that none is too large."""
STEWARD = "steward"
"""Stands for the pass where only a decision holds a record in its cluster."""


def strongest_link(
    node_links: dict[bytes, Link], inside: dict[bytes, Node]
) -> tuple[Node, Link] | None:
    """A node's best match link within its cluster, after the node at its other end."""
    best = None
    for other, link in node_links.items():
        if link.is_match and other in inside and (best is None or (link.weight, other) > best):
            best = (link.weight, other)
    return None if best is None else (inside[best[1]], node_links[best[1]])


def outcome_event(
    plan: Plan,
    cluster: Cluster,
    node: Node,
    member: StoredRecord,
    key: bytes,
    strongest: tuple[Node, Link] | None,
) -> Event:
    scored: Node | Link | None = None
    if len(node.members) > 1:
        partner, scored = node.members[node.members[0] is member], node
    elif strongest:
        partner, scored = strongest[0].members[0], strongest[1]
    elif len(cluster.nodes) > 1:
        partner = cluster.nodes[cluster.nodes[0] is node].members[0]
    else:
        return "residuals", key, encode(ResidualEvent(member.source, member.id, cluster.id))
    event = MatchEvent(
        member.source,
        member.id,
        cluster.id,
        Ref(partner.source, partner.id),
        plan.pass_names[scored.pass_index] if scored else STEWARD,
        scored.weight / BIT if scored else 0.0,
        plan.named_weights(scored.weights) if scored else {},
    )
    return "matches", key, encode(event)


def lineage_events(old_id: str, parts: list[str]) -> list[Event]:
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
