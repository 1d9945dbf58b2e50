"""Turns on the outbox, and publishes what a state already held before a worker first came."""

from collections.abc import Iterator

from stream_dq.cluster.graph import members_of
from stream_dq.engine.commit.clusters import with_all_records
from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.rows import CLUSTERS, DECISIONS, REVIEWS
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stages.outcomes import membership_event
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import DecisionEvent, Event, encode
from stream_dq.store.base import Table

_BACKLOG = b"backlog"
_PUBLISHED_TABLES: list[Table] = ["clusters", "reviews", "decisions"]


def start_publishing(plan: Plan, writer: Writer) -> None:
    """Safe to run in several workers at once, and to resume after a crash."""

    def turn_on(tx: Transaction) -> None:
        if not tx.meta.get(PUBLISHING):
            tx.meta.write(PUBLISHING, b"yes")
            tx.meta.write(_BACKLOG, b"0 ")

    def publish_page(tx: Transaction) -> bool:
        if (row := tx.meta.get(_BACKLOG)) is None:
            return False
        stage, cursor = row.decode().split(" ")
        table = _PUBLISHED_TABLES[int(stage)]
        rows, cursor = tx.store.page(table, cursor, 2000)
        tx.emit(NO_UNIT, [each for _, row in rows for each in _events(plan, tx, table, row)])
        following = int(stage) + (not cursor)
        finished = following == len(_PUBLISHED_TABLES)
        tx.meta.write(_BACKLOG, None if finished else f"{following} {cursor}".encode())
        return not finished

    writer.write_alone(turn_on)
    while writer.write_alone(publish_page):
        pass


def decision_event(decision: DecisionEvent) -> Event:
    return "decisions", str(decision.decision_id).encode(), encode(decision)


def _events(plan: Plan, tx: Transaction, table: Table, row: bytes) -> Iterator[Event]:
    """All that the compacted topics hold about one row."""
    if table == "clusters":
        cluster = CLUSTERS.decode(row)
        yield "golden", cluster.id.encode(), encode(golden_of(plan, cluster))
        for member in members_of(with_all_records(tx, cluster).nodes):
            yield membership_event(member, cluster.id)
    elif table == "reviews":
        yield clerical_event(REVIEWS.decode(row))
    else:
        yield decision_event(DECISIONS.decode(row))
