"""Takes records out of their old nodes and puts them in their new ones."""

from collections.abc import Sequence

from stream_dq.cluster.graph import Node
from stream_dq.cluster.roles import TOGETHER
from stream_dq.engine.commit.rows import decision_key, decode_decision, decode_entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.entries import Move
from stream_dq.engine.stages.neighbourhood import Neighbourhood
from stream_dq.records import StoredRecord, record_key


class Placement:
    """What placing a batch's records did to the nodes."""

    def __init__(self) -> None:
        self.born: dict[bytes, Sequence[bytes]] = {}
        self.dead: dict[bytes, Sequence[bytes]] = {}
        """Nodes, each with its blocking keys."""
        self.arrived: dict[bytes, dict[str, str | None]] = {}
        """For each node, its new or changed records' ids, with the cluster that each was in."""
        self.edited: set[str] = set()
        """Stored clusters that gained, lost or changed a record."""


def place_records(
    plan: Plan, tx: Transaction, around: Neighbourhood, moves: list[Move]
) -> Placement:
    node_ids = [node for _, before, after in moves for node in (before.node, after.node) if node]
    tx.read_nodes(node_ids)
    around.load([node for node in node_ids if node in tx.homes])
    placement = Placement()
    rosters = _Rosters(around)
    for arrival, before, after in moves:
        tx.tie([key for key in (arrival.key, before.node, after.node) if key])
        old = rosters[before.node].pop(arrival.id) if before.node else None
        if arrival.member is None or after.node is None:
            if before.node:
                placement.edited.add(around.home[before.node])
                tx.events.append((arrival.key, [("membership", arrival.key, None)]))
            continue
        member = arrival.member
        member.tags = after.tags
        if after.node not in around.graph.nodes:
            marks = plan.matcher.marks(arrival.profile)
            node = Node(after.node, [], arrival.weight, arrival.pass_index, arrival.weights, marks)
            around.graph.nodes[node.id], around.graph.links[node.id] = node, {}
            tx.profiles[node.id] = arrival.profile
            placement.born[node.id] = arrival.blocking_keys
        rosters[after.node][member.id] = member
        if member != old or before.node != after.node:
            came_from = around.home[before.node] if before.node else None
            placement.arrived.setdefault(after.node, {})[member.id] = came_from
            placement.edited.update(filter(None, (came_from, around.home.get(after.node))))
    _settle_rosters(plan, tx, around, rosters, placement)
    _load_merged_partners(tx, around, moves)
    around.touched |= placement.edited
    return placement


class _Rosters(dict[bytes, dict[str, StoredRecord]]):
    """The members of each node that records enter or leave, by id."""

    def __init__(self, around: Neighbourhood) -> None:
        self._nodes = around.graph.nodes

    def __missing__(self, node_id: bytes) -> dict[str, StoredRecord]:
        roster = self[node_id] = {member.id: member for member in self._nodes[node_id].members}
        return roster


def _settle_rosters(
    plan: Plan, tx: Transaction, around: Neighbourhood, rosters: _Rosters, placement: Placement
) -> None:
    graph = around.graph
    emptied, renamed = [], []
    for node_id, roster in rosters.items():
        node = graph.nodes[node_id]
        members = [roster[id] for id in sorted(roster)]
        if not members:
            emptied.append(node_id)
        elif node.members and node.members[0].id != members[0].id:
            # A clerical pair is named by the first record of each node.
            renamed.append(node_id)
        node.members = members
    around.load(other for node_id in emptied + renamed for other in graph.links[node_id])
    keys = plan.matcher.keys([tx.profiles[node_id] for node_id in emptied]) if emptied else []
    placement.dead = dict(zip(emptied, keys, strict=True))
    for node_id in emptied:
        del graph.nodes[node_id]
        partners = graph.links.pop(node_id)
        around.touch(partners)
        for other in partners:
            del graph.links[other][node_id]
        tx.writes["nodes"][node_id] = None


def _load_merged_partners(tx: Transaction, around: Neighbourhood, moves: list[Move]) -> None:
    """A steward's merge holds without any link, so links do not lead to its other records."""
    merges = [
        (move.arrival.key, decision_key(tag.decision))
        for move in moves
        for tag in move.after.tags
        if tag.role == TOGETHER
    ]
    decisions = tx.read("decisions", {key for _, key in merges}, decode_decision)
    for merge in merges:
        tx.tie(merge)
    for key, decision in decisions.items():
        partners = [record_key(ref.source, ref.id) for ref in decision.records]
        entries = tx.read("records", partners, decode_entry)
        node_ids = [entry.node for entry in entries.values() if entry.node]
        tx.tie([key, *partners, *node_ids])
        around.load(node_ids)
        around.touch(node_ids)
