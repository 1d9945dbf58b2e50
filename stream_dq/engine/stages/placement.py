"""Takes records out of their old nodes and puts them in their new ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.cluster.owners import NEW_RECORD, Provenance, provenance_of
from stream_dq.cluster.roles import APART, TOGETHER
from stream_dq.engine.commit.clusters import edit_node, find_nodes, record_in
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.problems import tell_problems
from stream_dq.engine.stages.entries import Move
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.records import StoredRecord, record_key


class Placement(NamedTuple):
    """What placing a batch's records did to the nodes."""

    nodes: dict[bytes, Node]
    """The live nodes that gained, lost or changed a record, as they are now."""
    born: dict[bytes, Sequence[bytes]]
    dead: dict[bytes, Sequence[bytes]]
    """Nodes, each with its blocking keys."""
    arrived: dict[bytes, dict[str, Provenance]]
    """For each node, its new or changed records by id."""
    edited: set[str]
    """The stored clusters that gained, lost or changed a record."""
    moved_out_of: dict[str, bytes]
    moved_into: set[bytes]
    """For the stored records that were changed or deleted: their clusters, each with the key of
    one, and their new nodes."""
    renamed: list[bytes]
    """Nodes with another first record than before. That one names the node in a clerical pair."""
    merged_with: list[bytes]
    """The nodes that stewards' merges hold to these records. No link need lead to them."""
    decision: int
    """The steward's decision that the batch makes or undoes, if any."""
    is_undo: bool


def place_records(plan: Plan, tx: Transaction, moves: list[Move]) -> Placement:
    named = [node for _, before, after in moves for node in (before.node, after.node) if node]
    stored = find_nodes(tx, tx.nodes.read(named))
    tell_problems(tx, moves, stored)
    merged_with = _merged_with(tx, moves)
    placement = Placement({}, {}, {}, {}, set(), {}, set(), [], merged_with, *_decision(moves))
    edits: defaultdict[bytes, dict[str, StoredRecord | None]] = defaultdict(dict)
    for move in moves:
        record, before, after = move
        if record.member:
            record.member.tags = after.tags
        came_from = NEW_RECORD
        if before.node:
            cluster, node = stored[before.node]
            if before.node == after.node and record_in(tx, node, record.id) == record.member:
                continue
            edits[before.node][record.id] = None
            came_from = provenance_of(record.id, node, cluster.id)
            came_from = came_from._replace(asked_to_leave=_asks_to_leave(move))
            placement.moved_out_of[cluster.id] = record.key
            if after.node:
                placement.moved_into.add(after.node)
        if after.node:
            edits[after.node][record.id] = record.member
            placement.arrived.setdefault(after.node, {})[record.id] = came_from
            if after.node not in stored and after.node not in placement.born:
                placement.nodes[after.node] = empty_node(after.node, record)
                placement.born[after.node] = record.blocking_keys
                tx.add_profile(after.node, record.profile)
        elif before.node:
            tx.emit(record.key, [("membership", record.key, None)])
    _edit_nodes(plan, tx, stored, edits, placement)
    return placement


def empty_node(node_id: bytes, record: PreparedRecord) -> Node:
    return Node(node_id, [], record.weight, record.pass_index, record.weights, record.marks)


def _decision(moves: list[Move]) -> tuple[int, bool]:
    """A decision is a batch of its own, which adds its tag to each record or takes it away."""
    for _, before, after in moves[:1]:
        for tag in set(before.tags).symmetric_difference(after.tags):
            return tag.decision, tag in before.tags
    return 0, False


def _asks_to_leave(move: Move) -> bool:
    if move.record.tags is None:
        return move.before.node != move.after.node
    return any(tag.role == APART and tag not in move.before.tags for tag in move.after.tags)


def _edit_nodes(
    plan: Plan,
    tx: Transaction,
    stored: Mapping[bytes, tuple[StoredCluster, Node]],
    edits: Mapping[bytes, Mapping[str, StoredRecord | None]],
    placement: Placement,
) -> None:
    emptied, variant = [], plan.survivor.variant
    for node_id, own in edits.items():
        if node_id not in stored:
            born = placement.nodes[node_id]
            if len(own) == 1:
                born.members += filter(None, own.values())
            else:
                placement.nodes[node_id] = edit_node(tx, born, own, variant)
            continue
        cluster, before = stored[node_id]
        placement.edited.add(cluster.id)
        node = edit_node(tx, before, own, variant)
        if not node.members:
            emptied.append(node_id)
            continue
        if node.other_owners:
            staying = {id: owner for id, owner in node.other_owners.items() if id not in own}
            node = replace(node, other_owners=staying)
        placement.nodes[node_id] = node
        if node.members[0].id != before.members[0].id:
            placement.renamed.append(node_id)
    if emptied:
        profiles = list(map(tx.profiles(emptied).__getitem__, emptied))
        placement.dead.update(zip(emptied, plan.matcher.keys(profiles), strict=True))
    for node_id in emptied:
        tx.nodes.write(node_id, None)


def _merged_with(tx: Transaction, moves: list[Move]) -> list[bytes]:
    merges = {tag.decision for move in moves for tag in move.after.tags if tag.role == TOGETHER}
    decisions = tx.decisions.read(merges).values()
    partners = [record_key(ref.source, ref.id) for each in decisions for ref in each.bound]
    return [entry.node for entry in tx.records.read(partners).values() if entry.node]
