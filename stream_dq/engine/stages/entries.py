"""Applies a batch's arrivals to the records' entries, in order, and tells what moves where."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stream_dq.engine.commit.clusters import find_nodes, record_in
from stream_dq.engine.commit.rows import NO_ENTRY, Entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import PreparedRecord
from stream_dq.engine.stages.versions import VersionReader, is_in_future, is_older
from stream_dq.records import StoredRecord, fold_column, parse_record_key


class Move(NamedTuple):
    """A record's last arrival in the batch, and its entry before and after."""

    record: PreparedRecord
    before: Entry
    after: Entry


def update_entries(plan: Plan, tx: Transaction, arrivals: Sequence[PreparedRecord]) -> list[Move]:
    stored = tx.records.read([arrival.key for arrival in arrivals])
    moves: dict[bytes, Move] = {}
    previous = None
    for arrival in arrivals:
        key = arrival.key
        before = stored.get(key, NO_ENTRY)
        current = moves[key].after if key in moves else before
        is_further = previous is not None and previous.item == arrival.item
        previous = arrival
        outdated = is_older(arrival.version, current.version)
        if outdated and _dates_mislead(plan.versions, arrival, current):
            outdated = False
        if arrival.only_if and current.node:
            holder = (
                moves[key].record.member if key in moves else _stored(tx, current.node, arrival)
            )
            outdated = outdated or _is_another_row(plan, holder, arrival.only_if)
        if not outdated:
            moves[key] = Move(arrival, before, _entry_after(arrival, current))
        outcome = "ignored" if outdated else _outcome(arrival, current)
        if arrival.tags is None and not (is_further and outcome == "ignored"):
            tx.count(key, outcome)
    for key, (_, before, after) in moves.items():
        if after != before:
            tx.records.write(key, None if after == NO_ENTRY else after)
    return list(moves.values())


def _dates_mislead(versions: VersionReader, arrival: PreparedRecord, current: Entry) -> bool:
    """A date in the data is weaker evidence than a database's log, and none if it is yet to come.

    Otherwise one typo, or a clock that was set back, would keep true updates out.
    """
    if not versions.are_dates(parse_record_key(arrival.key.decode()).source):
        return False
    return arrival.in_commit_order or is_in_future(current.version)


def _stored(tx: Transaction, node_id: bytes, arrival: PreparedRecord) -> StoredRecord:
    _, node = find_nodes(tx, [node_id])[node_id]
    return record_in(tx, node, arrival.id)


def _is_another_row(plan: Plan, holder: StoredRecord | None, row: Mapping[str, str]) -> bool:
    """Rows are on different partitions, so the one that took an id may have been read first."""
    fields = plan.columns.change_of(holder).fields if holder else {}
    held = {fold_column(name): value for name, value in fields.items()}
    return any(held.get(fold_column(name), value) != value for name, value in row.items())


def _entry_after(arrival: PreparedRecord, current: Entry) -> Entry:
    tags = current.tags if arrival.tags is None else arrival.tags
    if arrival.member is not None:
        return Entry(arrival.node_id(tags), arrival.version, tags)
    # A delete that names a version keeps it, so that an older upsert cannot revive the record.
    return Entry(None, arrival.version or ("" if current.node else current.version), tags)


def _outcome(arrival: PreparedRecord, current: Entry) -> str:
    if arrival.member is None:
        return "deleted" if current.node else "ignored"
    return "updated" if current.node else "inserted"
