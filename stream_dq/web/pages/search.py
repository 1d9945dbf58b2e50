"""The search page. It also finds the two clusters for a comparison."""

from msgspec import Struct, field

from stream_dq.errors import InputError
from stream_dq.web.api import require_cluster
from stream_dq.web.pages.rendering import Page, Redirect, title_of, url
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.search.golden import GoldenQuery
from stream_dq.web.search.table import GoldenTable

routes = Routes()

USUAL_COLUMNS = 9


class SearchPageQuery(GoldenQuery, forbid_unknown_fields=False):
    merge: str = ""
    """The cluster that the steward wants to compare with one of the hits."""


class CompareQuery(Struct):
    cluster: list[str] = field(default_factory=list)


@routes.add("GET", "/search", scans=True)
def search(ask: Ask, query: SearchPageQuery) -> Page:
    columns = ask.site.plan.survivor.columns
    query.columns = query.columns or list(columns[:USUAL_COLUMNS])
    try:
        found, problem = ask.site.find_golden(query, gather=True), ""
    except InputError as error:
        found, problem = None, str(error)
    return Page(
        "search.html",
        400 if problem else 200,
        query=query,
        columns=columns,
        count_name=GoldenTable(ask.site.plan).count_name,
        found=found,
        problem=problem,
        merging=require_cluster(ask, query.merge) if query.merge else None,
    )


@routes.add("GET", "/compare")
def compare(ask: Ask, query: CompareQuery) -> Redirect:
    """Two ticked hits are compared. With one, the other is looked for in a further search."""
    match query.cluster:
        case [left, right]:
            return Redirect(url("/merge", left=left, right=right))
        case [only]:
            title = title_of(ask.site.spec, require_cluster(ask, only).values)
            return Redirect(url("/search", merge=only, q=" ".join(title.split()[:4])))
    raise InputError("tick one or two golden records to compare them.")
