"""The events that keep the `quality` topic true.

The topic holds exactly the live records that have a problem. So a clean record publishes nothing,
unless it takes the place of one that had some.
"""

from collections.abc import Mapping, Sequence

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.clusters import record_in
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.stages.entries import Move
from stream_dq.events import Event, QualityEvent, encode
from stream_dq.records import Problem, Ref, record_key


def quality_event(ref: Ref, problems: Sequence[Problem]) -> Event:
    value = encode(QualityEvent(ref.source, ref.id, list(problems))) if problems else None
    return "quality", record_key(ref.source, ref.id), value


def tell_problems(
    tx: Transaction, moves: Sequence[Move], stored: Mapping[bytes, tuple[StoredCluster, Node]]
) -> None:
    """`stored` has the nodes that the records are in, before any is edited."""
    if not tx.meta.get(PUBLISHING):
        return
    for record, before, _ in moves:
        old = record_in(tx, stored[before.node][1], record.id) if before.node else None
        had = old.problems if old else ()
        has = record.member.problems if record.member else ()
        if has != had and (member := record.member or old):
            tx.emit(record.key, [quality_event(member.ref, has)])
