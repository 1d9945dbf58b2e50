"""One batch of many-to-one reference matching, after its records are placed.

No links are stored, so a reference record may serve any number of data records. Only reference
records are in the blocks that `max_block` bounds. Data records are listed under twin keys, so
that a changed reference record can find those that it must decide again.
"""

from collections.abc import Mapping, Sequence, Set

from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.reference.lookups import look_up, write_lookups
from stream_dq.engine.stages.blocks import nodes_in_order, probes_of, update_blocks
from stream_dq.engine.stages.clustering import recluster
from stream_dq.engine.stages.common import update_common_values
from stream_dq.engine.stages.naming import NewIds
from stream_dq.engine.stages.node_ids import source_hash, source_hash_of
from stream_dq.engine.stages.placement import Placement
from stream_dq.engine.stages.results import write_clusters
from stream_dq.engine.stopwatch import Stopwatch
from stream_dq.spec.matching import Reference


def look_up_batch(
    plan: Plan,
    reference: Reference,
    tx: Transaction,
    placement: Placement,
    new_ids: NewIds,
    stopwatch: Stopwatch,
) -> None:
    source = source_hash(reference.source)
    update_blocks(plan, tx, _listed(placement.born, source), _listed(placement.dead, source))
    rescored = update_common_values(plan, tx, placement, lambda key: [key, data_key(key)])
    stopwatch.lap("block")

    # With no links, each record is a cluster of its own unless a steward merged it.
    write_clusters(plan, tx, placement, recluster(plan, tx, placement, [], rescored), new_ids)
    stopwatch.lap("survive")

    data = _data_to_decide(plan, tx, placement, rescored, source)
    write_lookups(plan, tx, placement, look_up(plan, reference, tx, sorted(data)), source)
    stopwatch.lap("look up")


def data_key(key: bytes) -> bytes:
    return key + b"d"


def _listed(nodes: Mapping[bytes, Sequence[bytes]], source: bytes) -> dict[bytes, Sequence[bytes]]:
    return {
        node: keys if source_hash_of(node) == source else [data_key(key) for key in keys]
        for node, keys in nodes.items()
    }


def _data_to_decide(
    plan: Plan, tx: Transaction, placement: Placement, rescored: Set[bytes], source: bytes
) -> set[bytes]:
    """The data nodes that changed, and those that share a key with a reference node that did."""
    changed = {slot[1]: keys for slot, keys in probes_of(plan, tx, list(rescored))}
    changed |= placement.born | placement.dead
    twins = {
        node: [data_key(key) for key in keys]
        for node, keys in changed.items()
        if source_hash_of(node) == source
    }
    data = {node for node in [*placement.arrived, *rescored] if source_hash_of(node) != source}
    for key, block in tx.blocks.read_for(twins).items():
        for nodes in nodes_in_order(plan, tx, key, block):
            data.update(nodes)
    return data
