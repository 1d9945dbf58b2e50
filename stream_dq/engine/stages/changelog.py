"""Gives the changelog each record that a batch changed, from whichever way in it came."""

from stream_dq.engine.commit.changelog import delete_event, upsert_event
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.entries import Move
from stream_dq.engine.stages.placement import Placement
from stream_dq.engine.stages.prepare import sent_id


def log_changes(plan: Plan, tx: Transaction, moves: list[Move], placement: Placement) -> None:
    if not tx.meta.get(PUBLISHING):
        return
    for record, _, after in moves:
        if record.tags is not None or record.id != sent_id(plan, record.id):
            continue
        if not record.member:
            # Even if there is no such record: a state that lost commits may have published one.
            tx.emit(record.key, [delete_event(plan, record.key, after)])
        elif record.id in placement.arrived.get(after.node or b"", ()):
            tx.emit(record.key, [upsert_event(plan, record.key, record.member)])
