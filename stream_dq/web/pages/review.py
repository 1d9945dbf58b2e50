"""The review page: one question, with the queue around it."""

from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, members_of, node_id
from stream_dq.engine import views
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.answers import record_view, revision_of
from stream_dq.engine.queries.finding import find_cluster
from stream_dq.engine.stages.golden import golden_of
from stream_dq.engine.stewardship.previews import PreviewedCluster
from stream_dq.engine.stewardship.questions import sides_of
from stream_dq.engine.stewardship.queue import after, cursor_of, place_in, place_of
from stream_dq.errors import InputError
from stream_dq.web import shapes
from stream_dq.web.pages.differences import side_by_side
from stream_dq.web.pages.pairs import compare, look_up
from stream_dq.web.pages.previews import outcome_digest
from stream_dq.web.pages.rendering import Page, just_decided, url
from stream_dq.web.pages.wording import one_entity
from stream_dq.web.routing import Ask, Routes

routes = Routes()

ITEMS_LISTED = 15
ITEMS_BEHIND = 3
RECORDS_SHOWN = 50
ROWS_FIRST = 10
"""Further golden values follow the records, which would else be out of sight."""
TRIES = 3
"""An item may be settled, or lose a record, between the reading of the queue and its own."""

KINDS: dict[views.ReviewKind, str] = {
    "clerical": "Too close to call",
    "refused": "Alike, but held apart",
    "weak_link": "Merged on little evidence",
    "near_miss": "Nearly alike enough to ask",
}


class ReviewPageQuery(Struct):
    """A place is an item's cursor, never a number, since every answer shifts the queue."""

    item: shapes.Cursor = ""
    after: shapes.Cursor = ""
    before: shapes.Cursor = ""
    source: str = ""
    kind: str = ""


class Side(NamedTuple):
    cluster_id: str
    revision: str
    values: dict[str, str]
    size: int
    records: list[views.Record]


class Outcomes(NamedTuple):
    """What the page says that each answer does. All are empty for a look-up, which has no sides."""

    merged: dict[str, str]
    """The golden record of both sides together."""
    accepted: str
    rejected: str
    """Each as an `outcome_digest`."""


@routes.add("GET", "/review")
def review(ask: Ask, query: ReviewPageQuery) -> Page:
    for _ in range(TRIES - 1):
        try:
            return _review(ask, query)
        except InputError:
            continue
    return _review(ask, query)


def _review(ask: Ask, query: ReviewPageQuery) -> Page:
    site, filters = ask.site, {"source": query.source, "kind": query.kind}
    items = site.reviews(**filters)
    asked = _asked_for(ask, query, items)
    later = after(items, query.item or query.after or query.before)
    earlier = items[: len(items) - len(later)]
    if query.before:
        offered = [e for e in reversed(earlier) if place_of(e) < place_in(query.before)] + earlier
    else:
        offered = later + earlier
    item = ask.site.take_review(ask.seat, chain([asked] if asked else [], offered))
    context = {
        "filters": filters,
        "kinds": KINDS,
        "sources": [(name, name) for name in sorted({*site.indexer.sources, query.source} - {""})],
        "waiting": len(items),
    }
    if item is None:
        return Page("review.html", item=None, **context)
    at = len(items) - len(after(items, cursor := cursor_of(item))) - 1
    listed = items[max(at - ITEMS_BEHIND, 0) :][:ITEMS_LISTED]
    refs = [ref for each in listed for ref in (each.left, each.right)]
    # The sides are read first, so a change while the rest is read fails their revisions.
    (left, right), outcomes = site.read(lambda tx: _sides(site.plan, tx, item))
    rows = side_by_side(site.spec, left.values, right.values, {})
    return Page(
        "review.html",
        item=item,
        at=at,
        cursor=cursor,
        listed=[(each, cursor_of(each)) for each in listed],
        known=site.read(lambda tx: look_up(site.plan, tx, refs)),
        sides=(left, right),
        outcomes=outcomes,
        revisions={side.cluster_id: side.revision for side in (left, right)},
        rows=[row for row in rows if row.left or row.right],
        rows_first=ROWS_FIRST,
        pair=compare(ask, item.left, item.right),
        entity=one_entity(site.spec),
        # At the head, an answer may raise a question that is worth more than the next one.
        onward=url("/review", after=cursor if at else "", **filters),
        is_taken=bool(asked and asked is not item),
        is_gone=bool(query.item and not asked),
        **context,
    )


def _asked_for(ask: Ask, query: ReviewPageQuery, items: list[views.Review]) -> views.Review | None:
    """By its records, since its value may have changed. An undo asks its question again."""
    if (decision := just_decided(ask)) and decision.undone_when:
        return next((e for e in items if [e.left, e.right] == decision.records), None)
    if not query.item:
        return None
    digest = place_in(query.item)[1]
    return next((each for each in items if place_of(each)[1] == digest), None)


def _sides(plan: Plan, tx: Transaction, item: views.Review) -> tuple[list[Side], Outcomes]:
    sides, parts = [], sides_of(tx, item)
    for part in parts:
        members = sorted(members_of(part.nodes), key=lambda m: m.ref not in (item.left, item.right))
        shown = [record_view(plan, part.id, member) for member in members[:RECORDS_SHOWN]]
        values = golden_of(plan, part).values
        revision = revision_of(find_cluster(tx, part.id) or part)
        sides.append(Side(part.id, revision, values, len(members), shown))
    if {side.cluster_id for side in sides} != {item.left_cluster, item.right_cluster}:
        raise InputError("this question changed while it was read. Load the page again.")
    return sides, _outcomes(plan, *parts)


def _outcomes(plan: Plan, left: StoredCluster, right: StoredCluster) -> Outcomes:
    def previewed(cluster: StoredCluster) -> PreviewedCluster:
        records = [member.ref for member in members_of(cluster.nodes)]
        return PreviewedCluster(cluster.id, golden_of(plan, cluster).values, records)

    if plan.lookup:
        return Outcomes({}, "", "")
    older = min(left, right, key=lambda cluster: cluster.age)
    merged = previewed(replace(older, nodes=sorted(left.nodes + right.nodes, key=node_id)))
    apart = [previewed(left), previewed(right)]
    return Outcomes(merged.values, outcome_digest(plan, [merged]), outcome_digest(plan, apart))
