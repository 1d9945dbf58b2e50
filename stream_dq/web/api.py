"""The HTTP API. Each function's docstring is its entry in the OpenAPI document."""

from msgspec.structs import asdict, replace

from stream_dq.api.arguments import as_ref
from stream_dq.engine import views
from stream_dq.engine.queries.related import (
    Household,
    Related,
    ShortestPath,
    find_household,
    related,
    shortest_path,
)
from stream_dq.engine.queries.status import Status
from stream_dq.engine.stewardship.decisions import decide as make_decision
from stream_dq.engine.stewardship.previews import Preview, preview_decision
from stream_dq.engine.stewardship.queue import after, cursor_of
from stream_dq.errors import InputError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref
from stream_dq.web import shapes
from stream_dq.web.access import RefusedError
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.search.golden import GoldenPage, GoldenQuery
from stream_dq.web.search.ids import stored_id

routes = Routes()

_BAD_CURSOR = "this is not a cursor that this list gave."

# A URL's path cannot hold an id such as "..", so a record can also be named in the query.
_RECORD, _RECORD_BY_QUERY = "/api/records/{source}/{id}", "/api/record"


@routes.add("GET", _RECORD_BY_QUERY)
@routes.add("GET", _RECORD)
def get_record(ask: Ask, query: shapes.RecordQuery) -> views.Record:
    """Get a record, as received and as standardized."""
    if record := ask.site.record(Ref(query.source, query.id)):
        return record
    raise RefusedError(404, f"there is no record {query.id!r} in the source {query.source!r}.")


@routes.add("PUT", _RECORD_BY_QUERY, writes=True)
@routes.add("PUT", _RECORD, writes=True)
def upsert(ask: Ask, query: shapes.RecordQuery, body: shapes.Fields) -> shapes.Upserted | None:
    """Insert or replace a record, and get its cluster.

    The body is an object of fields, which may be nested. The answer is null if the record stays
    deleted.
    """
    cluster = ask.site.writer.upsert(query.source, query.id, body)
    warnings = ask.site.writer.warnings_for(body, source=query.source)
    return shapes.Upserted(**asdict(page_of(cluster)), warnings=warnings) if cluster else None


@routes.add("DELETE", _RECORD_BY_QUERY, writes=True)
@routes.add("DELETE", _RECORD, writes=True)
def delete(ask: Ask, query: shapes.DeleteQuery) -> shapes.Deletion:
    """Delete a record, and get what remains of its cluster."""
    resolver = ask.site.writer
    record = resolver.get(query.source, query.id)
    deleted = resolver.delete(query.source, query.id, version=query.version or None)
    cluster = resolver.cluster(record.cluster_id) if record else None
    warnings = resolver.warnings_for({}, source=query.source)
    return shapes.Deletion(deleted, page_of(cluster) if cluster else None, warnings)


@routes.add("POST", "/api/forget", writes=True)
def forget(ask: Ask, body: shapes.ForgetRequest) -> views.Erasure:
    """Erase a record or a cluster for good.

    The answer says what was removed, which copies remain and until when.
    """
    resolver, record = ask.site.writer, body.record
    if bool(record) == bool(body.cluster_id):
        raise InputError('give either "record" or "cluster_id".')
    if record:
        return resolver.forget(
            record.source, record.id, whole_cluster=body.whole_cluster, dry_run=body.dry_run
        )
    require_cluster(ask, body.cluster_id)
    return resolver.forget_cluster(stored_id(body.cluster_id), dry_run=body.dry_run)


@routes.add("GET", "/api/clusters/{cluster_id}")
def get_cluster(ask: Ask, query: shapes.ClusterQuery) -> shapes.ClusterPage:
    """Get a cluster: its golden record, history, and a page of its records.

    A retired id gives the cluster that succeeded it.
    """
    start = _number_in(query.cursor) or 0
    return page_of(require_cluster(ask, query.cluster_id), start, query.limit)


@routes.add("GET", "/api/clusters/{cluster_id}/related")
def get_related(ask: Ask, query: shapes.RelatedQuery) -> Related:
    """Get a cluster's household and relations, and who shares its address, phone or e-mail.

    A common value, such as a switchboard's number, connects nobody.
    """
    id = require_cluster(ask, query.cluster_id).cluster_id
    return ask.site.read(lambda tx: related(ask.site.plan, tx, id, query.limit))


@routes.add("GET", "/api/households/{household_id}")
def get_household(ask: Ask, query: shapes.HouseholdQuery) -> Household:
    """Get the clusters of a household. A retired id gives the household that succeeded it."""
    if household := ask.site.read(lambda tx: find_household(tx, stored_id(query.household_id))):
        return household
    raise RefusedError(404, f"there is no household {query.household_id!r}, or it has no heir.")


@routes.add("GET", "/api/clusters/{cluster_id}/path/{other_id}", scans=True)
def get_path(ask: Ask, query: shapes.PathQuery) -> ShortestPath:
    """Find the fewest connections that lead from one cluster to another.

    "cluster_ids" is empty if there is no path within "max_steps".
    """
    start, end = (require_cluster(ask, id).cluster_id for id in (query.cluster_id, query.other_id))
    return ask.site.read(lambda tx: shortest_path(ask.site.plan, tx, start, end, query.max_steps))


@routes.add("POST", "/api/search")
def search(ask: Ask, query: shapes.SearchQuery, body: shapes.Fields) -> shapes.Matches:
    """Find the stored records that a record matches, without storing it.

    The body is as for an upsert. Each match has the record, its cluster, the pass and the
    weight, the strongest first.
    """
    matches = ask.site.resolver.search(body, source=query.source, limit=query.limit + 1)
    warnings = ask.site.resolver.warnings_for(body, source=query.source)
    return shapes.Matches(matches[: query.limit], len(matches) > query.limit, warnings)


@routes.add("POST", "/api/check")
def check(ask: Ask, query: shapes.CheckQuery, body: shapes.Fields) -> shapes.Checked:
    """Check a partial record at the point of entry, without storing it.

    The answer has its standardized values, its problems, and the clusters that it may belong to,
    weak ones too. A phone or an e-mail address alone finds its holder.
    """
    checked = ask.site.resolver.check(body, source=query.source, limit=query.limit)
    warnings = ask.site.resolver.warnings_for(body, source=query.source)
    return shapes.Checked(**asdict(checked), warnings=warnings)


@routes.add("GET", "/api/golden", scans=True)
def find_golden(ask: Ask, query: GoldenQuery) -> GoldenPage:
    """Search golden records by fuzzy text, a filter or both.

    While "next_cursor" is not empty, send it as "cursor" with the same query to go on. With
    "sort", each answer holds the best of all that were scanned so far, and the last has a
    "next_page" to send as "cursor" if more hits follow in that order.
    """
    return ask.site.find_golden(query)


@routes.add("GET", "/api/explain")
def explain(ask: Ask, query: shapes.PairQuery) -> views.Explanation:
    """Say why two records are in one cluster, or why they are not."""
    for ref in query.refs:
        get_record(ask, shapes.RecordQuery(ref.source, ref.id))
    return ask.site.resolver.explain(*query.refs)


@routes.add("GET", "/api/reviews")
def list_reviews(ask: Ask, query: shapes.ReviewQuery) -> shapes.ReviewPage:
    """List the review queue, the most valuable question first.

    There is one item for each pair of clusters. With "who", the items are held for that steward
    for five minutes, and those that others hold are left out.
    """
    rest = after(ask.site.reviews(query.source, query.kind), query.cursor)
    items = rest[: query.limit]
    if query.who:
        if not ask.visitor.is_steward:
            raise RefusedError(403, f'the token "{ask.visitor.name}" is read-only.')
        items = ask.site.hold_reviews(ask.visitor.sign(query.who), rest, query.limit)
    has_more = len(items) == query.limit and items[-1] is not rest[-1]
    return shapes.ReviewPage(items, cursor_of(items[-1]) if has_more else "")


@routes.add("GET", "/api/decisions")
def list_decisions(ask: Ask, query: shapes.PageQuery) -> shapes.DecisionPage:
    """List the decisions, newest first."""
    items = ask.site.decisions(_number_in(query.cursor), query.limit)
    oldest = items[-1].decision_id if items else 1
    return shapes.DecisionPage(items, str(oldest) if oldest > 1 else "")


@routes.add("POST", "/api/decisions", writes=True)
def decide(ask: Ask, body: shapes.DecisionRequest) -> DecisionEvent:
    """Make a decision.

    It is refused with 409 if it contradicts an earlier one, or if a cluster in "revisions" changed.
    """
    return ask.site.writer.decide(
        body.kind,
        body.records,
        who=ask.visitor.sign(body.who),
        note=body.note,
        column=body.column,
        whole_clusters=body.whole_clusters,
        revisions=body.revisions,
    )


@routes.add("POST", "/api/preview", writes=True)
def preview(ask: Ask, body: shapes.DecisionRequest) -> Preview:
    """See what a decision would do, without making it.

    It takes the body of a decision, and is refused where that would be.
    """
    records = [as_ref(each) for each in body.records]
    asked = asdict(replace(body, records=records, who=ask.visitor.sign(body.who)))
    return preview_decision(ask.site.writer._engine, lambda engine: make_decision(engine, **asked))


@routes.add("GET", "/api/decisions/{decision_id}")
def get_decision(ask: Ask, query: shapes.DecisionQuery) -> DecisionEvent:
    """Get one decision."""
    for decision in ask.site.decisions(query.decision_id + 1, 1):
        if decision.decision_id == query.decision_id:
            return decision
    raise RefusedError(404, f"there is no decision number {query.decision_id}.")


@routes.add("POST", "/api/decisions/{decision_id}/undo", writes=True)
def undo(
    ask: Ask, query: shapes.DecisionQuery, body: shapes.UndoRequest | None = None
) -> DecisionEvent:
    """Undo a decision. It stays in the log, with who undid it and when."""
    get_decision(ask, query)
    return ask.site.writer.undo(query.decision_id, who=ask.visitor.sign(body.who if body else ""))


@routes.add("DELETE", "/api/decisions/{decision_id}/note", writes=True)
def clear_note(ask: Ask, query: shapes.DecisionQuery) -> DecisionEvent:
    """Empty a decision's note for good. The decision stands."""
    get_decision(ask, query)
    return ask.site.writer.clear_note(query.decision_id)


@routes.add("GET", "/api/status")
def status(ask: Ask) -> Status:
    """Get the state's counts and offsets."""
    return ask.site.status()


def require_cluster(ask: Ask, cluster_id: str) -> views.Cluster:
    if cluster := ask.site.cluster(stored_id(cluster_id)):
        return cluster
    raise RefusedError(404, f"there is no cluster {cluster_id!r}, or all its records were deleted.")


def page_of(cluster: views.Cluster, start: int = 0, limit: int = 100) -> shapes.ClusterPage:
    """A link is on the page of its right end, so the pages hold each link once."""
    records = cluster.records[start : start + limit]
    refs = {Ref(record.source, record.id) for record in records}
    links = [link for link in cluster.links if link.right in refs]
    following = str(start + limit) if start + limit < cluster.size else ""
    paged = replace(cluster, records=records, links=links)
    return shapes.ClusterPage(**asdict(paged), next_cursor=following)


def _number_in(cursor: str) -> int | None:
    if cursor and not cursor.isdecimal():
        raise InputError(_BAD_CURSOR)
    return int(cursor) if cursor else None
