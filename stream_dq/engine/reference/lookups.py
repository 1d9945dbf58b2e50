"""Many-to-one reference matching: each data record looks up its reference records.

No links are stored, so a reference record may serve any number of data records. Only reference
records are in the blocks that `max_block` bounds. Data records are listed under twin keys, so
that a changed reference record can find those that it must decide again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from stream_dq.cluster.graph import Cluster, Node
from stream_dq.cluster.roles import TOGETHER, kept_apart
from stream_dq.engine.commit.rows import Hit, Lookup, decode_lookup
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import MATCH, Plan
from stream_dq.engine.queries.finding import find_nodes
from stream_dq.engine.reference.events import LookupEvents
from stream_dq.engine.stages.blocks import candidates_of, nodes_in_blocks, update_blocks
from stream_dq.engine.stages.placement import Placement
from stream_dq.engine.stages.prepare import SOURCE_BYTES, source_hash
from stream_dq.records import BIT
from stream_dq.spec.reference import Reference
from stream_dq.store.base import pack

_DATA = b"d"


def update_lookups(plan: Plan, reference: Reference, tx: Transaction, placement: Placement) -> None:
    """Run after the batch's clusters are drafted, whose rows it reads."""
    source = source_hash(reference.source)
    after = tx.as_committed()
    changed_keys = _update_both_sides(plan, tx, placement, source)
    data = {node for node in placement.arrived if node[SOURCE_BYTES] != source}
    data.update(nodes_in_blocks(after, [key + _DATA for key in changed_keys]))
    hits = _look_up(plan, reference, tx, after, sorted(data))
    hits |= {node: [] for node in placement.dead if node[SOURCE_BYTES] != source}

    stored = tx.read("lookups", hits, decode_lookup)
    events = LookupEvents(plan, tx, find_nodes(after, data))
    uses = Counter({node: 0 for node in placement.arrived if node[SOURCE_BYTES] == source})
    for node, found in hits.items():
        before = stored.get(node, Lookup())
        tx.tie([node, *(hit.node for hit in before.hits + found)])
        if found != before.hits or node in placement.arrived:
            uses.update(hit.node for hit in found if hit.role != "clerical")
            uses.subtract(hit.node for hit in before.hits if hit.role != "clerical")
            tx.writes["lookups"][node] = pack(Lookup(found)) if found else None
            events.tell_data(node, before.hits, found)
    stored = tx.read("lookups", uses, decode_lookup)
    live = find_nodes(after, [node for node in uses if node not in placement.dead])
    for node, change in uses.items():
        count = stored.get(node, Lookup()).uses
        if change:
            row = pack(Lookup([], count + change)) if count + change else None
            tx.writes["lookups"][node] = row
        if node in live and (node in placement.born or bool(count) != bool(count + change)):
            events.tell_reference(*live[node])
    events.finish()


def _update_both_sides(
    plan: Plan, tx: Transaction, placement: Placement, source: bytes
) -> set[bytes]:
    """Give the keys on which reference records came or went."""

    def keys_of(nodes: Mapping[bytes, Sequence[bytes]]) -> dict[bytes, Sequence[bytes]]:
        return {
            node: keys if node[SOURCE_BYTES] == source else [key + _DATA for key in keys]
            for node, keys in nodes.items()
        }

    update_blocks(plan, tx, keys_of(placement.born), keys_of(placement.dead))
    changed = {
        key
        for node, keys in (placement.born | placement.dead).items()
        if node[SOURCE_BYTES] == source
        for key in keys
    }
    for key in changed:
        tx.tie((key, key + _DATA))
    return changed


def _look_up(
    plan: Plan, reference: Reference, tx: Transaction, after: Transaction, data: list[bytes]
) -> dict[bytes, list[Hit]]:
    if not data:
        return {}
    nodes = find_nodes(after, data)
    profiles = [after.profiles[node] for node in data]
    slots = [
        (plan.matcher.order(profile), node) for profile, node in zip(profiles, data, strict=True)
    ]
    probes = list(zip(slots, plan.matcher.keys(profiles), strict=True))
    for (_, node), keys in probes:
        tx.tie((node, nodes[node][0].id.encode(), *keys))
    candidates = zip(data, candidates_of(after, probes), strict=True)
    pairs = [(node, other) for node, others in candidates for other in others]
    hits: dict[bytes, list[Hit]] = {node: [] for node in data}
    if pairs:
        after.read_nodes(other for _, other in pairs)
        scores = plan.score(after.profiles, pairs)
        rows = [row for row, verdict in enumerate(scores.verdict.tolist()) if verdict]
        nodes |= find_nodes(after, [pairs[row][1] for row in rows])
        for row, weights in zip(rows, plan.pack_weights(scores.weights[rows]), strict=True):
            node, other = pairs[row]
            role = "match" if scores.verdict[row] == MATCH else "clerical"
            ours, theirs = (nodes[each][1].members[0].ref for each in (node, other))
            weight, pass_index = scores.weight[row].item(), scores.pass_index[row].item()
            hits[node].append(Hit(other, ours, theirs, role, weight, pass_index, weights))
    return {node: _returned(reference, nodes[node][1], hits[node], nodes) for node in data}


def _returned(
    reference: Reference, data: Node, hits: list[Hit], nodes: Mapping[bytes, tuple[Cluster, Node]]
) -> list[Hit]:
    """The best match and what the mode adds to it or, without a match, the clerical pairs."""
    tags = set(data.members[0].tags)
    accepted, matches, clerical = list[Hit](), list[Hit](), list[Hit]()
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
