"""Pages about two things: the review queue, an explanation, and the step before a merge."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from stream_dq.engine import views
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import find_records
from stream_dq.errors import InputError
from stream_dq.records import Ref, readable
from stream_dq.web import api, shapes
from stream_dq.web.pages.differences import ComparisonRow, side_by_side
from stream_dq.web.pages.rendering import Page, Redirect
from stream_dq.web.routing import Ask, Routes

routes = Routes()

PAIRS_PER_PAGE = 15


class ReviewQuery(Struct):
    cursor: Annotated[str, Meta(max_length=200)] = ""
    at: Annotated[int, Meta(ge=0)] = 0


class ExplainQuery(shapes.PairQuery, forbid_unknown_fields=False):
    pass


class MergeQuery(Struct):
    left: str
    right: str


class Pair(NamedTuple):
    explanation: views.Explanation
    clusters: tuple[views.Cluster, views.Cluster]
    rows: list[ComparisonRow]
    scale: float
    """The weight that fills a bar."""

    @property
    def revisions(self) -> dict[str, str]:
        return {cluster.cluster_id: cluster.revision for cluster in self.clusters}


@routes.add("GET", "/review")
def review(ask: Ask, query: ReviewQuery) -> Page | Redirect:
    queue = api.list_reviews(ask, shapes.PageQuery(query.cursor, PAIRS_PER_PAGE))
    if query.cursor and not queue.items:
        return Redirect(str(ask.url.without_query_params("cursor", "at")))
    at = min(query.at, len(queue.items) - 1)
    refs = [ref for item in queue.items for ref in (item.left, item.right)]
    return Page(
        "review.html",
        queue=queue,
        cursor=query.cursor,
        at=at,
        waiting=ask.site.count("reviews"),
        known=ask.site.read(lambda tx: look_up(ask.site.plan, tx, refs)),
        pair=_pair(ask, queue.items[at].left, queue.items[at].right) if queue.items else None,
    )


@routes.add("GET", "/explain")
def explain(ask: Ask, query: ExplainQuery) -> Page:
    return Page("explain.html", pair=_pair(ask, *query.refs))


@routes.add("GET", "/merge")
def merge(ask: Ask, query: MergeQuery) -> Page:
    left, right = (api.require_cluster(ask, each) for each in (query.left, query.right))
    if left.cluster_id == right.cluster_id:
        raise InputError(f"these are one cluster already: {left.cluster_id}.")
    return Page(
        "merge.html",
        clusters=(left, right),
        rows=side_by_side(ask.site.spec, left.values, right.values, {}),
        explanation=ask.site.resolver.explain(left.master, right.master),
        revisions={each.cluster_id: each.revision for each in (left, right)},
    )


class Known(NamedTuple):
    cluster_id: str
    values: dict[str, str]


def look_up(plan: Plan, tx: Transaction, refs: list[Ref]) -> dict[Ref, Known]:
    """Those of the records that are live, in one read."""
    return {
        ref: Known(
            at.cluster.id, dict(zip(plan.column_names, map(readable, at.member.shown), strict=True))
        )
        for ref, at in find_records(tx, refs).items()
    }


def _pair(ask: Ask, left: Ref, right: Ref) -> Pair:
    # The clusters are read first, so a change while the rest is read fails their revisions.
    one, other = (
        api.require_cluster(ask, api.get_record(ask, shapes.RecordQuery(r.source, r.id)).cluster_id)
        for r in (left, right)
    )
    explanation = ask.site.resolver.explain(left, right)
    records, weights = explanation.records, explanation.pair.weights
    rows = side_by_side(ask.site.spec, records[0].standardized, records[-1].standardized, weights)
    return Pair(explanation, (one, other), rows, max([10, *map(abs, weights.values())]))
