"""Turns on the outbox, and publishes what a state already held before a worker first came."""

from collections.abc import Iterator

from stream_dq.cluster.graph import members_of
from stream_dq.engine.commit.changelog import (
    COMPLETE,
    LOGGED_META,
    PARTITIONS,
    RETIRED_HOUSEHOLD,
    delete_event,
    log_spec_again,
    upsert_event,
)
from stream_dq.engine.commit.clusters import find_nodes, record_in, with_all_records
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.ownership import ownership_events, ownership_row
from stream_dq.engine.commit.rows import ERASURES, RECORDS, RETIRED
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.problems import quality_event
from stream_dq.engine.relating.ties import NO_TIES, events_between
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stages.outcomes import membership_event
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import DecisionEvent, Event, encode
from stream_dq.records import parse_record_key
from stream_dq.store.base import Table

_BACKLOG = b"backlog"
"""The stage that publishing has reached, and its cursor."""
_FILLING = b"filling"
"""The id of the changelog topic that the backlog is for."""
_STAGES: list[Table] = ["clusters", "reviews", "decisions", "erasures", "records", "retired"]
_CHANGELOG_STAGE = _STAGES.index("erasures")


def start_publishing(plan: Plan, writer: Writer, changelog_id: str, partitions: int) -> None:
    """Safe to run in several workers at once, and to resume after a crash.

    A changelog with another id than last time is a new topic, and is given every record.
    """
    topic = changelog_id.encode()

    def turn_on(tx: Transaction) -> None:
        if not tx.meta.get(PUBLISHING):
            tx.meta.write(PUBLISHING, b"yes")
            tx.meta.write(_BACKLOG, b"0 ")
        if not (tx.meta.get(PARTITIONS) or b"").startswith(topic + b" "):
            tx.meta.write(PARTITIONS, b"%b %d" % (topic, partitions))
        if topic not in (tx.meta.get(COMPLETE), tx.meta.get(_FILLING)):
            tx.meta.write(_FILLING, topic)
            restart = f"{_CHANGELOG_STAGE} ".encode()
            tx.meta.write(_BACKLOG, min(tx.meta.get(_BACKLOG) or restart, restart))
            _publish_own_rows(tx)

    def publish_page(tx: Transaction) -> bool:
        if (row := tx.meta.get(_BACKLOG)) is None:
            return False
        stage, cursor = row.decode().split(" ")
        table = _STAGES[int(stage)]
        rows, cursor = tx.store.page_with_repeats(table, cursor, 2000)
        if table == "erasures":
            for key, row in rows:
                tx.erasures.write(key, ERASURES.decode(row))
        elif table == "retired":
            for key, row in rows:
                if key.startswith(RETIRED_HOUSEHOLD):
                    tx.retired.write(key.decode(), RETIRED.decode(row))
        elif table == "records":
            tx.emit(NO_UNIT, list(_record_events(plan, tx, rows)))
        else:
            tx.emit(NO_UNIT, list(_events(plan, tx, table, rows)))
        if table == "clusters" and plan.ties:
            for id, ties in tx.ties.read([key.decode() for key, _ in rows]).items():
                tx.emit(NO_UNIT, events_between(id, NO_TIES, ties))
        if (following := int(stage) + (not cursor)) < len(_STAGES):
            tx.meta.write(_BACKLOG, f"{following} {cursor}".encode())
            return True
        tx.meta.write(COMPLETE, tx.meta.get(_FILLING))
        tx.meta.write(_FILLING, None)
        tx.meta.write(_BACKLOG, None)
        return False

    writer.write_alone(turn_on)
    while writer.write_alone(publish_page):
        pass


def restart_backlog_stage(tx: Transaction) -> None:
    """A cursor means nothing in the table that has taken its own table's place."""
    if row := tx.meta.get(_BACKLOG):
        tx.meta.write(_BACKLOG, row.partition(b" ")[0] + b" ")


def _publish_own_rows(tx: Transaction) -> None:
    """The changelog is given those that a commit writes, so they are written as they are."""
    for rows in tx.store.scan("meta"):
        for key, row in rows:
            if key.startswith(LOGGED_META):
                tx.meta.write(key, row)
    tx.meta.write(COMPLETE, None)
    log_spec_again(tx)
    tx.added_counts["inserted"] = 0  # Any count has the counters published.


def _record_events(plan: Plan, tx: Transaction, rows: list[tuple[bytes, bytes]]) -> Iterator[Event]:
    """By entry and not by cluster: a scan would miss a record that changes clusters meanwhile."""
    entries = {key: RECORDS.decode(row) for key, row in rows}
    nodes = find_nodes(tx, {entry.node for entry in entries.values() if entry.node})
    for cluster in {cluster.id: cluster for cluster, _ in nodes.values()}.values():
        yield from ownership_events(cluster.id, b"", ownership_row(cluster))
    for key, entry in entries.items():
        if (id := parse_record_key(key.decode()).id) != sent_id(plan, id):
            continue
        if entry.node:
            yield upsert_event(plan, key, record_in(tx, nodes[entry.node][1], id))
        elif entry.version:
            yield delete_event(plan, key, entry)


def decision_event(decision: DecisionEvent) -> Event:
    return "decisions", str(decision.decision_id).encode(), encode(decision)


def _events(
    plan: Plan, tx: Transaction, table: Table, rows: list[tuple[bytes, bytes]]
) -> Iterator[Event]:
    """All that the compacted topics hold about these rows."""
    if table == "clusters":
        for cluster in tx.clusters.values_of(rows):
            yield "golden", cluster.id.encode(), encode(golden_of(plan, cluster))
            for member in members_of(with_all_records(tx, cluster).nodes):
                yield membership_event(member, cluster.id)
                if member.problems:
                    yield quality_event(member.ref, member.problems)
    elif table == "reviews":
        yield from map(clerical_event, tx.reviews.values_of(rows))
    else:
        yield from map(decision_event, tx.decisions.values_of(rows))
