"""The log of decisions, and the forms that make and undo them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from stream_dq.engine.stewardship.refusals import BlockedError
from stream_dq.events import DecisionEvent
from stream_dq.web import api, shapes
from stream_dq.web.pages.pairs import look_up
from stream_dq.web.pages.previews import REFUSALS, outcome_digest, read_decision, refusal
from stream_dq.web.pages.rendering import Page, Redirect, local_url, url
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
    """A ShownDecision as JSON."""
    note: str = ""
    back: str = "/"


class ClearNoteForm(Struct):
    decision_id: shapes.DecisionId
    back: str = "/"


class UndoForm(Struct):
    decision_id: shapes.DecisionId
    back: str = "/"
    only_latest: bool = False
    """A page that was left open, or gone back to, must not undo an older one with a key."""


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
    return _log_page(ask, [decision], len(decision.bound), None, None)


@routes.add("POST", "/decide", writes=True)
def decide(ask: Ask, form: DecideForm) -> Page | Redirect:
    """If it would do other than the page showed, the steward is first shown what it would do."""
    decision, back = read_decision(form.decision), local_url(form.back)
    request = replace(decision.request, note=form.note.strip())
    try:
        if decision.shown:
            outcome = api.preview(ask, request).after
            if outcome_digest(ask.site.plan, outcome) != decision.shown:
                return Redirect(
                    url("/preview", decision=form.decision, note=request.note, back=back)
                )
        made = api.decide(ask, request).decision_id
    except REFUSALS as error:
        return refusal(ask, error, request.records, request.note, back)
    return Redirect(_showing(made, back), made)


@routes.add("POST", "/undo", writes=True)
def undo(ask: Ask, form: UndoForm) -> Page | Redirect:
    back = local_url(form.back)
    try:
        if form.only_latest and str(form.decision_id) != ask.last_decision:
            raise BlockedError(
                f"decision {form.decision_id} is no longer your latest, so it was not undone. "
                "Undo it among the decisions if you mean that one.",
                [form.decision_id],
            )
        api.undo(ask, shapes.DecisionQuery(form.decision_id))
    except REFUSALS as error:
        return refusal(ask, error, [], "", back)
    return Redirect(_showing(form.decision_id, back))


@routes.add("POST", "/clear-note", writes=True)
def clear_note(ask: Ask, form: ClearNoteForm) -> Redirect:
    api.clear_note(ask, shapes.DecisionQuery(form.decision_id))
    return Redirect(local_url(form.back))


def _showing(decision_id: int, back: str) -> str:
    return str(URL(back, encoded=True).without_query_params("note").update_query(done=decision_id))


def _log_page(
    ask: Ask, decisions: list[DecisionEvent], most: int, show: str | None, older: int | None
) -> Page:
    refs = [ref for decision in decisions for ref in decision.bound[:most]]
    known = ask.site.read(lambda draft: look_up(ask.site.plan, draft, refs))
    return Page(
        "decisions.html", decisions=decisions, most=most, known=known, show=show, older=older
    )
