"""The steps around a decision: what it would do, and why it was refused."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace
from xxhash import xxh3_64_hexdigest
from yarl import URL

from stream_dq.engine.plan import Plan
from stream_dq.engine.stewardship.previews import Preview, PreviewedCluster
from stream_dq.engine.stewardship.queue import cursor_of
from stream_dq.engine.stewardship.refusals import BlockedError
from stream_dq.errors import DecisionError, InputError, StreamDQError, UnavailableError
from stream_dq.events import encode
from stream_dq.records import Ref
from stream_dq.web import api, shapes
from stream_dq.web.pages.pairs import look_up
from stream_dq.web.pages.rendering import Page, explain_url, local_url, title_of, url
from stream_dq.web.routing import Ask, Routes

routes = Routes()

CLUSTERS_PER_PAGE = 12
REFUSALS = (DecisionError, InputError, UnavailableError)
"""The errors after which a steward may want their note again."""


class ShownDecision(shapes.DecisionRequest):
    shown: str = ""
    """The `outcome_digest` of what the page said that it would do."""

    @property
    def request(self) -> shapes.DecisionRequest:
        fields = asdict(self)
        del fields["shown"]
        return shapes.DecisionRequest(**fields)


class PreviewQuery(Struct):
    decision: str
    """A ShownDecision as JSON."""
    note: str = ""
    back: str = "/"
    page: shapes.PageNumber = 1
    listed: shapes.PageNumber = 12
    """How many of each cluster's records are named."""


class ValueChange(NamedTuple):
    column: str
    before: str
    after: str


class ClusterChanges(NamedTuple):
    cluster: PreviewedCluster
    changes: list[ValueChange]
    """Against the cluster whose id it keeps. A new cluster has none."""


@routes.add("GET", "/preview", writes=True)
def preview_page(ask: Ask, query: PreviewQuery) -> Page:
    request, back = read_decision(query.decision), local_url(query.back)
    try:
        preview = api.preview(ask, request.request)
    except REFUSALS as error:
        return refusal(ask, error, request.records, query.note, back)
    outcome = outcome_digest(ask.site.plan, preview.after)
    titles = {title_of(ask.site.spec, each.values) for each in preview.before}
    results = _results(ask.site.plan.survivor.columns, preview)
    pages = -(-len(results) // CLUSTERS_PER_PAGE)
    page = min(query.page, pages)
    return Page(
        "preview.html",
        query=query,
        request=request,
        back=back,
        confirmed=encode(replace(request, shown=outcome)).decode(),
        is_unexpected=request.shown not in ("", outcome),
        titles=sorted(titles),
        preview=preview,
        results=results[(page - 1) * CLUSTERS_PER_PAGE :][:CLUSTERS_PER_PAGE],
        page=page,
        pages=pages,
        blanked=[each.column for result in results for each in result.changes if not each.after],
        regroups=[each.records for each in preview.before] != [e.records for e in preview.after],
    )


def read_decision(text: str) -> ShownDecision:
    try:
        return msgspec.json.decode(text, type=ShownDecision)
    except msgspec.DecodeError as error:
        raise InputError(f"cannot read the decision: {error}") from None


def outcome_digest(plan: Plan, clusters: Iterable[PreviewedCluster]) -> str:
    """Of which records are together, and their golden values. Ids and their numbers are chance."""
    outcome = []
    for cluster in clusters:
        columns = sorted(cluster.values.keys() - plan.survivor.history_columns)
        outcome.append((cluster.records, [(name, cluster.values[name]) for name in columns]))
    return xxh3_64_hexdigest(encode(sorted(outcome)))


def _results(columns: tuple[str, ...], preview: Preview) -> list[ClusterChanges]:
    before = {cluster.cluster_id: cluster.values for cluster in preview.before}
    results = []
    for cluster in preview.after:
        old = before.get(cluster.cluster_id, cluster.values)
        pairs = [ValueChange(c, old.get(c, ""), cluster.values.get(c, "")) for c in columns]
        results.append(
            ClusterChanges(cluster, [each for each in pairs if each.before != each.after])
        )
    return sorted(results, key=lambda each: (not each.cluster.cluster_id, each.cluster.records[0]))


def refusal(ask: Ask, error: StreamDQError, records: Sequence[Ref], note: str, back: str) -> Page:
    if isinstance(error, UnavailableError):
        status, again = 503, back
    else:
        status = 409 if isinstance(error, DecisionError) else 400
        again = _same_records(ask, records[:2], back)
    if again and note:
        again = str(URL(again, encoded=True).update_query(note=note[:2000]))
    onward = back if URL(back, encoded=True).path == "/review" else ""
    blamed = error if isinstance(error, BlockedError) else BlockedError("")
    return Page(
        "refused.html",
        status,
        message=str(error),
        decision_ids=blamed.decision_ids,
        records=blamed.records,
        note=note,
        again=again,
        onward=onward,
    )


def _same_records(ask: Ask, records: Sequence[Ref], back: str) -> str:
    """Where they can be seen now. It is empty if all of them are deleted."""
    live = ask.site.read(lambda tx: look_up(ask.site.plan, tx, list(records)))
    cluster_ids = {each.cluster_id for each in live.values()}
    if len(live) < len(records):
        return f"/clusters/{min(cluster_ids)}" if live else ""
    if (queue := URL(back, encoded=True)).path != "/review" or len(records) < 2:
        return back
    items = (e for e in ask.site.reviews() if {e.left_cluster, e.right_cluster} == cluster_ids)
    if not (item := ask.site.take_review(ask.seat, items)):
        return explain_url(*records)
    fitting: dict[str, list[str]] = {"source": item.sources, "kind": [item.kind]}
    filters = {name: value for name, value in queue.query.items() if value in fitting.get(name, ())}
    return url("/review", item=cursor_of(item), **filters)
