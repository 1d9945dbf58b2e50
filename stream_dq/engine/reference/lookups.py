"""Each data record's look-up of its reference records, and what is stored of it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.cluster.roles import TOGETHER, kept_apart
from stream_dq.engine.commit.clusters import find_nodes
from stream_dq.engine.commit.rows import Lookup, ReferenceHit
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import MATCH, Plan
from stream_dq.engine.reference.events import LookupEvents
from stream_dq.engine.reference.screening import screened
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.engine.stages.node_ids import source_hash_of
from stream_dq.engine.stages.placement import Placement
from stream_dq.records import BIT, Ref
from stream_dq.spec.matching import Reference


def look_up(
    plan: Plan, reference: Reference, tx: Transaction, data: list[bytes]
) -> dict[bytes, list[ReferenceHit]]:
    nodes = find_nodes(tx, data)
    candidates = zip(data, candidates_of(tx, probes_of(plan, tx, data)), strict=True)
    pairs = [(node, other) for node, others in candidates for other in others]
    hits: dict[bytes, list[ReferenceHit]] = {node: [] for node in data}
    if pairs:
        scores = plan.score(compared_profiles(plan, tx, {e for pair in pairs for e in pair}), pairs)
        rows = [row for row, verdict in enumerate(scores.verdict.tolist()) if verdict]
        nodes |= find_nodes(tx, [pairs[row][1] for row in rows])
        for row, weights in zip(rows, plan.pack_weights(scores.weights[rows]), strict=True):
            node, other = pairs[row]
            role = "match" if scores.verdict[row] == MATCH else "clerical"
            ours, theirs = (nodes[each][1].members[0].ref for each in (node, other))
            weight, pass_index = scores.weight[row].item(), scores.pass_index[row].item()
            hits[node].append(ReferenceHit(other, ours, theirs, role, weight, pass_index, weights))
    if plan.screens:
        return {node: screened(plan, nodes[node][1], hits[node], nodes) for node in data}
    return {node: _returned(reference, nodes[node][1], hits[node], nodes) for node in data}


def counterpart(plan: Plan, lookup: Lookup) -> ReferenceHit | None:
    """What a data record counts as when a result is scored: its match, or its strongest hit."""
    if lookup.hits and (plan.screens or lookup.hits[0].role == "match"):
        return lookup.hits[0]
    return None


def counterpart_clusters(
    plan: Plan, tx: Transaction, clusters: Sequence[StoredCluster]
) -> dict[Ref, str]:
    """For each record of these clusters: its counterpart's cluster, or else its own."""
    homes = {node.id: (cluster, node) for cluster in clusters for node in cluster.nodes}
    found = {node.members[0].ref: cluster.id for cluster, node in homes.values()}
    hits = [counterpart(plan, lookup) for lookup in tx.lookups.read(homes).values()]
    rows = tx.nodes.read([hit.node for hit in hits if hit])
    return found | {hit.data: rows[hit.node].cluster_id for hit in hits if hit}


def write_lookups(
    plan: Plan,
    tx: Transaction,
    placement: Placement,
    hits: dict[bytes, list[ReferenceHit]],
    source: bytes,
) -> None:
    """Store the data nodes' hits, count each reference node's uses, and tell what changed."""
    events = LookupEvents(plan, tx, find_nodes(tx, hits))
    hits = hits | {node: [] for node in placement.dead if source_hash_of(node) != source}
    stored = tx.lookups.read(hits)
    uses = Counter({node: 0 for node in placement.arrived if source_hash_of(node) == source})
    for node, found in hits.items():
        before = stored.get(node, Lookup())
        if found != before.hits or node in placement.arrived:
            uses.update(hit.node for hit in found if hit.role != "clerical")
            uses.subtract(hit.node for hit in before.hits if hit.role != "clerical")
            tx.lookups.write(node, Lookup(found) if found else None)
            events.tell_data(node, before.hits, found)
    stored = tx.lookups.read(uses)
    live = find_nodes(tx, [node for node in uses if node not in placement.dead])
    for node, change in uses.items():
        count = stored.get(node, Lookup()).uses
        if change:
            tx.lookups.write(node, Lookup([], count + change) if count + change else None)
        if node in live and (node in placement.born or bool(count) != bool(count + change)):
            events.tell_reference(*live[node])
    events.finish()


def _returned(
    reference: Reference,
    data: Node,
    hits: list[ReferenceHit],
    nodes: Mapping[bytes, tuple[StoredCluster, Node]],
) -> list[ReferenceHit]:
    """The best match and what the mode adds to it or, without a match, the clerical pairs."""
    tags = set(data.members[0].tags)
    accepted, matches, clerical = list[ReferenceHit](), list[ReferenceHit](), list[ReferenceHit]()
    for hit in sorted(hits, key=lambda hit: (-hit.weight, hit.reference)):
        theirs = set(nodes[hit.node][1].members[0].tags)
        if any(tag.role == TOGETHER for tag in tags & theirs):
            accepted.append(hit)
        elif kept_apart(tags, theirs) is None:
            (matches if hit.role == "match" else clerical).append(hit)
    if not accepted and not matches:
        return clerical
    best, *others = accepted + matches
    if reference.mode == "ties":
        others = [hit for hit in others if hit.weight == best.weight]
    elif reference.duplicate_cutoff is not None:
        others = [hit for hit in others if hit.weight >= reference.duplicate_cutoff * BIT]
    best.role = "match"
    for hit in others:
        hit.role = "duplicate"
    return [best] if reference.mode == "best" else [best, *others]
