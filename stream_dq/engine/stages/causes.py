"""What in a batch made a cluster change, for its history."""

from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from stream_dq.cluster.graph import Node
from stream_dq.engine.stages.placement import Placement
from stream_dq.records import record_key


class Cause(Struct, frozen=True, gc=False):
    """See `Step` for the fields."""

    record: int = 0
    further_records: int = 0
    decision: int = 0
    is_undo: bool = False


NO_CAUSE = Cause()


def record_hash(source: str, id: str) -> int:
    """History holds no ids, since an erasure could not find every cluster that once named one."""
    return crc32(record_key(source, id))


def cause_of(placement: Placement, nodes: list[Node], cluster_ids: Sequence[str]) -> Cause:
    """A decision, the records that came to these nodes, or one that left these stored clusters."""
    if placement.decision:
        return Cause(decision=placement.decision, is_undo=placement.is_undo)
    record, count = 0, 0
    for node in nodes:
        if arrived := placement.arrived.get(node.id):
            record = record or record_hash(node.members[0].source, next(iter(arrived)))
            count += len(arrived)
    if count:
        return Cause(record, count - 1)
    for id in cluster_ids:
        if key := placement.moved_out_of.get(id):
            return Cause(crc32(key))
    return NO_CAUSE
