"""A cluster's page, and a record's."""

from functools import partial
from typing import NamedTuple

from msgspec import Struct

from stream_dq.engine import views
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.queries.finding import find_cluster
from stream_dq.engine.queries.history import full_history
from stream_dq.events import ClericalEvent, DecisionEvent
from stream_dq.spec.columns import fields_for
from stream_dq.spec.fields import list_depth
from stream_dq.web.api import get_record, require_cluster
from stream_dq.web.pages.connections import connections_of
from stream_dq.web.pages.picture import draw
from stream_dq.web.pages.rendering import Page
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.shapes import PageNumber, RecordQuery

routes = Routes()

RECORDS_PER_PAGE = 50


class ClusterPageQuery(Struct):
    cluster_id: str
    page: PageNumber = 1
    listed: PageNumber = 20
    """How many of its decisions, of its pairs in review and of its connections are shown."""
    path_to: str = ""
    """Another cluster's id."""


class Cell(NamedTuple):
    column: str
    shown: str
    raw: str
    invalid: bool


@routes.add("GET", "/clusters/{cluster_id}")
def cluster_page(ask: Ask, query: ClusterPageQuery) -> Page:
    cluster = require_cluster(ask, query.cluster_id)
    pages = -(-cluster.size // RECORDS_PER_PAGE)
    page = min(query.page, pages)
    shown = range(cluster.size)[(page - 1) * RECORDS_PER_PAGE :][:RECORDS_PER_PAGE]
    decisions, reviews = ask.site.read(lambda tx: _related(tx, cluster.cluster_id))
    return Page(
        "cluster.html",
        cluster=cluster,
        asked_for=query.cluster_id,
        columns=ask.site.plan.survivor.columns,
        rows=[(at + 1, cluster.records[at], cells_of(ask, cluster.records[at])) for at in shown],
        numbers={(each.source, each.id): at for at, each in enumerate(cluster.records, 1)},
        page=page,
        pages=pages,
        per_page=RECORDS_PER_PAGE,
        picture=draw(cluster, shown, decisions),
        decisions=decisions,
        reviews=reviews,
        history=ask.site.read(partial(_history, cluster.cluster_id)),
        listed=query.listed,
        connections=ask.site.read(
            partial(
                connections_of,
                ask.site.plan,
                cluster.cluster_id,
                query.path_to.strip(),
                query.listed,
            )
        ),
    )


@routes.add("GET", "/record")
def record_page(ask: Ask, query: RecordQuery) -> Page:
    record = get_record(ask, query)
    read = ask.site.plan.columns.names_in(record.source)
    read += [name for each in filter(list_depth, read) for name in fields_for(each, record.fields)]
    others = {name: value for name, value in record.fields.items() if name not in read}
    return Page("record.html", record=record, cells=cells_of(ask, record), others=others)


def _raw(record: views.Record, column: str) -> str:
    if not list_depth(column):
        return record.fields.get(column, "")
    return "; ".join(filter(None, map(record.fields.get, fields_for(column, record.fields))))


def cells_of(ask: Ask, record: views.Record) -> dict[str, Cell]:
    names = ask.site.plan.columns.names_in(record.source)
    return {
        column: Cell(column, shown, _raw(record, name), column in record.invalid)
        for (column, shown), name in zip(record.standardized.items(), names, strict=True)
    }


def _history(cluster_id: str, tx: Transaction) -> list[views.HistoryEntry]:
    cluster = find_cluster(tx, cluster_id)
    return full_history(tx, cluster) if cluster else []


def _related(tx: Transaction, cluster_id: str) -> tuple[list[DecisionEvent], list[ClericalEvent]]:
    """The standing decisions on a cluster's records, and its pairs that wait for review."""
    if (cluster := find_cluster(tx, cluster_id)) is None:
        return [], []
    numbers = {tag.decision for node in cluster.nodes for tag in node.members[0].tags}
    newest = sorted(numbers, reverse=True)
    inside = {node.id for node in cluster.nodes}
    leaving = [link for link in cluster.links if not inside.issuperset((link.left, link.right))]
    leaving.sort(key=lambda link: -link.weight)
    pairs = [(link.left, link.right) for link in leaving]
    return (
        list(tx.decisions.read(newest).values()),
        list(tx.reviews.read(pairs).values()),
    )
