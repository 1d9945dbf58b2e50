"""A cluster's page, and a record's."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine import views
from stream_dq.engine.commit.rows import ReferenceHit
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
from stream_dq.web.search.ids import stored_id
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


class Background(NamedTuple):
    """What the state holds about a cluster, beside its records."""

    history: Sequence[views.HistoryEntry] = ()
    decisions: Sequence[DecisionEvent] = ()
    """Those that stand, the latest first."""
    reviews: Sequence[ClericalEvent] = ()
    matches: Sequence[ReferenceHit] = ()
    """What its records' look-ups found in other clusters."""
    uses: int = 0
    """How many look-ups found one of its records."""


@routes.add("GET", "/clusters/{cluster_id}")
def cluster_page(ask: Ask, query: ClusterPageQuery) -> Page:
    cluster = require_cluster(ask, query.cluster_id)
    pages = -(-cluster.size // RECORDS_PER_PAGE)
    page = min(query.page, pages)
    shown = range(cluster.size)[(page - 1) * RECORDS_PER_PAGE :][:RECORDS_PER_PAGE]
    site, id = ask.site, cluster.cluster_id
    background = site.read(lambda tx: _background(tx, id, bool(site.plan.lookup)))
    if site.plan.lookup:
        # A reference record does not know who found it. Only the queue has a hit by both its ends.
        waiting = [each for each in site.reviews() if id in (each.left_cluster, each.right_cluster)]
        background = background._replace(reviews=waiting)
    connections = site.read(
        lambda tx: connections_of(site.plan, tx, id, query.path_to.strip(), query.listed)
    )
    return Page(
        "cluster.html",
        cluster=cluster,
        asked_for=stored_id(query.cluster_id),
        columns=site.plan.survivor.columns,
        rows=[(at + 1, cluster.records[at], cells_of(ask, cluster.records[at])) for at in shown],
        numbers={(each.source, each.id): at for at, each in enumerate(cluster.records, 1)},
        page=page,
        pages=pages,
        per_page=RECORDS_PER_PAGE,
        picture=draw(cluster, shown, background.decisions),
        listed=query.listed,
        connections=connections,
        **background._asdict(),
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


def _background(tx: Transaction, cluster_id: str, looks_up: bool) -> Background:
    if (cluster := find_cluster(tx, cluster_id)) is None:
        return Background()
    numbers = {tag.decision for node in cluster.nodes for tag in node.members[0].tags}
    decisions = tx.decisions.read(sorted(numbers, reverse=True))
    inside = {node.id for node in cluster.nodes}
    lookups = tx.lookups.read(inside if looks_up else ()).values()
    hits = [hit for lookup in lookups for hit in lookup.hits if hit.node not in inside]
    return Background(
        full_history(tx, cluster),
        list(decisions.values()),
        _reviews(tx, cluster),
        [hit for hit in hits if hit.role != "clerical"],
        sum(lookup.uses for lookup in lookups),
    )


def _reviews(tx: Transaction, cluster: StoredCluster) -> list[ClericalEvent]:
    """Of the links that leave the cluster, the strongest first."""
    inside = {node.id for node in cluster.nodes}
    leaving = [link for link in cluster.links if not inside.issuperset((link.left, link.right))]
    leaving.sort(key=lambda link: -link.weight)
    return list(tx.reviews.read([(link.left, link.right) for link in leaving]).values())
