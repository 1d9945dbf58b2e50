"""Pages about two things: an explanation, and the step before a merge."""

from typing import NamedTuple

from msgspec import Struct

from stream_dq.engine import views
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.answers import cluster_view
from stream_dq.engine.queries.finding import find_records, require_records
from stream_dq.engine.stewardship.decisions import MAX_RECORDS
from stream_dq.errors import InputError
from stream_dq.records import Ref, readable
from stream_dq.web import api, shapes
from stream_dq.web.pages.differences import ComparisonRow, side_by_side
from stream_dq.web.pages.rendering import Page
from stream_dq.web.pages.wording import in_words
from stream_dq.web.routing import Ask, Routes

routes = Routes()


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
    words: str

    @property
    def revisions(self) -> dict[str, str]:
        return {cluster.cluster_id: cluster.revision for cluster in self.clusters}


@routes.add("GET", "/explain")
def explain(ask: Ask, query: ExplainQuery) -> Page:
    for ref in query.refs:
        api.get_record(ask, shapes.RecordQuery(ref.source, ref.id))
    pair = compare(ask, *query.refs)
    # Merging the two alone could pull one from its duplicates, or get round a steward's reject.
    fits = sum(cluster.size for cluster in pair.clusters) <= MAX_RECORDS
    return Page("explain.html", pair=pair, whole_clusters=fits and not ask.site.plan.lookup)


@routes.add("GET", "/merge")
def merge(ask: Ask, query: MergeQuery) -> Page:
    left, right = (api.require_cluster(ask, each) for each in (query.left, query.right))
    if left.cluster_id == right.cluster_id:
        raise InputError(f"these are one cluster already: {left.cluster_id}.")
    return Page(
        "merge.html",
        clusters=(left, right),
        rows=side_by_side(ask.site.spec, left.values, right.values, {}),
        words=in_words(ask.site.spec, ask.site.resolver.explain(left.master, right.master)),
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


def compare(ask: Ask, left: Ref, right: Ref) -> Pair:
    # The clusters are read first, so a change while the rest is read fails their revisions.
    places = ask.site.read(lambda tx: require_records(tx, [left, right]))
    one, other = (cluster_view(ask.site.plan, place.cluster) for place in places)
    explanation = ask.site.resolver.explain(left, right)
    records, weights = explanation.records, explanation.pair.weights
    rows = side_by_side(ask.site.spec, records[0].standardized, records[-1].standardized, weights)
    scale = max([10, *map(abs, weights.values())])
    return Pair(explanation, (one, other), rows, scale, in_words(ask.site.spec, explanation))
