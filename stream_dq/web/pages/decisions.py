"""The log of decisions, and the forms that make and undo them."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct
from yarl import URL

from stream_dq.errors import DecisionError, InputError
from stream_dq.events import DecisionEvent
from stream_dq.web import api, shapes
from stream_dq.web.pages.pairs import look_up
from stream_dq.web.pages.rendering import Page, Redirect, local_url
from stream_dq.web.routing import Ask, Routes

routes = Routes()

DECISIONS_PER_PAGE = 25
DECISIONS_SCANNED = 2_000
RECORDS_SHOWN = 4
TABS = {
    "merged": ("merge", "accept"),
    "unmerged": ("take_out", "dissolve"),
    "apart": ("keep_apart", "reject"),
    "chosen": ("choose",),
}


class LogQuery(Struct):
    show: Literal["", "merged", "unmerged", "apart", "chosen"] = ""
    before: shapes.DecisionId | None = None


class DecisionPageQuery(shapes.DecisionQuery, forbid_unknown_fields=False):
    pass


class DecideForm(Struct):
    decision: str
    """A DecisionRequest as JSON."""
    note: str = ""
    back: str = "/"


class UndoForm(Struct):
    decision_id: shapes.DecisionId
    back: str = "/"


@routes.add("GET", "/decisions")
def log(ask: Ask, query: LogQuery) -> Page:
    limit = DECISIONS_SCANNED if query.show else DECISIONS_PER_PAGE
    scanned = ask.site.decisions(query.before, limit)
    wanted = [each for each in scanned if not query.show or each.kind in TABS[query.show]]
    shown = wanted[:DECISIONS_PER_PAGE]
    seen = shown if len(wanted) > len(shown) else scanned
    oldest = seen[-1].decision_id if seen else 1
    return _log_page(ask, shown, RECORDS_SHOWN, query.show, oldest if oldest > 1 else None)


@routes.add("GET", "/decisions/{decision_id}")
def one_decision(ask: Ask, query: DecisionPageQuery) -> Page:
    decision = api.get_decision(ask, query)
    return _log_page(ask, [decision], len(decision.records), None, None)


@routes.add("POST", "/decide", writes=True)
def decide(ask: Ask, form: DecideForm) -> Page | Redirect:
    try:
        request = msgspec.json.decode(form.decision, type=shapes.DecisionRequest)
    except msgspec.DecodeError as error:
        raise InputError(f"cannot read the decision: {error}") from None
    request.note = form.note.strip()
    return _then_back(lambda: api.decide(ask, request), form.back)


@routes.add("POST", "/undo", writes=True)
def undo(ask: Ask, form: UndoForm) -> Page | Redirect:
    return _then_back(lambda: api.undo(ask, shapes.DecisionQuery(form.decision_id)), form.back)


def _then_back(act: Callable[[], DecisionEvent], back: str) -> Page | Redirect:
    back = local_url(back)
    try:
        decision = act()
    except (DecisionError, InputError) as error:
        status = 409 if isinstance(error, DecisionError) else 400
        return Page("problem.html", status, status=status, message=str(error), back=back)
    return Redirect(str(URL(back, encoded=True).update_query(done=decision.decision_id)))


def _log_page(
    ask: Ask, decisions: list[DecisionEvent], most: int, show: str | None, older: int | None
) -> Page:
    refs = [ref for decision in decisions for ref in decision.records[:most]]
    known = ask.site.read(lambda draft: look_up(ask.site.plan, draft, refs))
    return Page(
        "decisions.html", decisions=decisions, most=most, known=known, show=show, older=older
    )
