"""The search page. It also finds the other cluster for a merge."""

from stream_dq.engine import views
from stream_dq.errors import InputError
from stream_dq.records import Ref, parse_record_key
from stream_dq.spec.sources import DEFAULT_SOURCE
from stream_dq.web.api import require_cluster
from stream_dq.web.pages.rendering import Page
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.search.golden import GoldenQuery

routes = Routes()

USUAL_COLUMNS = 9


class SearchPageQuery(GoldenQuery, forbid_unknown_fields=False):
    merge: str = ""
    """The cluster that the steward wants to merge with one of the hits."""


@routes.add("GET", "/search")
def search(ask: Ask, query: SearchPageQuery) -> Page:
    columns = ask.site.plan.survivor.columns
    query.columns = query.columns or list(columns[:USUAL_COLUMNS])
    try:
        found, problem = ask.site.find_golden(query), ""
    except InputError as error:
        found, problem = None, str(error)
    return Page(
        "search.html",
        400 if problem else 200,
        query=query,
        columns=columns,
        found=found,
        problem=problem,
        by_id=_clusters_by_id(ask, query.q.strip()),
        merging=require_cluster(ask, query.merge) if query.merge else None,
    )


def _clusters_by_id(ask: Ask, text: str) -> list[views.Cluster]:
    """Those that `text` names as a cluster's id, a record's id, or `source:id`."""
    if not text:
        return []
    resolver = ask.site.resolver
    refs = [Ref(source, text) for source in ask.site.spec.sources or [DEFAULT_SOURCE]]
    refs.append(parse_record_key(text))
    found = [resolver.cluster_of(ref.source, ref.id) for ref in refs if ref.source and ref.id]
    return list(
        {each.cluster_id: each for each in [resolver.cluster(text), *found] if each}.values()
    )
