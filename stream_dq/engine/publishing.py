"""Turns on the outbox, and publishes what a state already held before a worker first came."""

from collections.abc import Iterator

from stream_dq.cluster.graph import Cluster, members_of
from stream_dq.engine.draft import NO_UNIT, Draft
from stream_dq.engine.golden import golden_of
from stream_dq.engine.identity import PUBLISHING
from stream_dq.engine.plan import Plan
from stream_dq.engine.reviews import clerical_event
from stream_dq.engine.rows import decode_cluster, decode_decision, decode_review
from stream_dq.engine.writer import Writer
from stream_dq.events import DecisionEvent, Event, MembershipEvent, encode
from stream_dq.records import record_key
from stream_dq.store.base import Table

_BACKLOG = b"backlog"
_PUBLISHED_TABLES: list[Table] = ["clusters", "reviews", "decisions"]


def start_publishing(plan: Plan, writer: Writer) -> None:
    """Safe to run in several workers at once, and to resume after a crash."""

    def turn_on(draft: Draft) -> None:
        if not draft.read("meta", [PUBLISHING], bytes):
            draft.writes["meta"].update({PUBLISHING: b"yes", _BACKLOG: b"0 "})

    def publish_page(draft: Draft) -> bool:
        (row,) = draft.store.read("meta", [_BACKLOG])
        if row is None:
            return False
        stage, cursor = row.decode().split(" ")
        table = _PUBLISHED_TABLES[int(stage)]
        rows, cursor = draft.store.page(table, cursor, 2000)
        draft.events.append(
            (NO_UNIT, [each for _, row in rows for each in _events(plan, table, row)])
        )
        following = int(stage) + (not cursor)
        finished = following == len(_PUBLISHED_TABLES)
        draft.writes["meta"][_BACKLOG] = None if finished else f"{following} {cursor}".encode()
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
