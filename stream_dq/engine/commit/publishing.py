"""Turns on the outbox, and publishes what a state already held before a worker first came."""

from collections.abc import Iterator

from stream_dq.cluster.graph import Cluster, members_of
from stream_dq.engine.commit.identity import PUBLISHING
from stream_dq.engine.commit.rows import decode_cluster, decode_decision, decode_review
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import DecisionEvent, Event, MembershipEvent, encode
from stream_dq.records import record_key
from stream_dq.store.base import Table

_BACKLOG = b"backlog"
_PUBLISHED_TABLES: list[Table] = ["clusters", "reviews", "decisions"]


def start_publishing(plan: Plan, writer: Writer) -> None:
    """Safe to run in several workers at once, and to resume after a crash."""

    def turn_on(tx: Transaction) -> None:
        if not tx.read("meta", [PUBLISHING], bytes):
            tx.writes["meta"].update({PUBLISHING: b"yes", _BACKLOG: b"0 "})

    def publish_page(tx: Transaction) -> bool:
        (row,) = tx.store.read("meta", [_BACKLOG])
        if row is None:
            return False
        stage, cursor = row.decode().split(" ")
        table = _PUBLISHED_TABLES[int(stage)]
        rows, cursor = tx.store.page(table, cursor, 2000)
        tx.events.append((NO_UNIT, [each for _, row in rows for each in _events(plan, table, row)]))
        following = int(stage) + (not cursor)
        finished = following == len(_PUBLISHED_TABLES)
        tx.writes["meta"][_BACKLOG] = None if finished else f"{following} {cursor}".encode()
        return not finished

    writer.write_alone(turn_on)
    while writer.write_alone(publish_page)[0]:
        pass


def cluster_events(plan: Plan, cluster: Cluster) -> Iterator[Event]:
    """All that the compacted topics hold about one cluster."""
    yield "golden", cluster.id.encode(), encode(golden_of(plan, cluster))
    for member in members_of(cluster.nodes):
        membership = MembershipEvent(member.source, member.id, cluster.id)
        yield "membership", record_key(member.source, member.id), encode(membership)


def decision_event(decision: DecisionEvent) -> Event:
    return "decisions", str(decision.decision_id).encode(), encode(decision)


def _events(plan: Plan, table: Table, row: bytes) -> Iterator[Event]:
    if table == "clusters":
        yield from cluster_events(plan, decode_cluster(row))
    elif table == "reviews":
        yield clerical_event(decode_review(row))
    else:
        yield decision_event(decode_decision(row))
