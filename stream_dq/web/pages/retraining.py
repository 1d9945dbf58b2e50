"""The page that retrains the model on the stewards' answers."""

from msgspec import Struct

from stream_dq.errors import DecisionError
from stream_dq.learn.retraining import MIN_ANSWERS
from stream_dq.migration.report import EXAMPLES
from stream_dq.web.access import RefusedError
from stream_dq.web.pages.pairs import look_up
from stream_dq.web.pages.previews import refusal
from stream_dq.web.pages.rendering import Download, Page, Redirect
from stream_dq.web.routing import Ask, Routes

routes = Routes()


class RetrainForm(Struct):
    apply: str = ""
    """The id of a proposal. Without one, a trial is made."""


@routes.add("GET", "/retrain")
def retrain_page(ask: Ask) -> Page:
    progress = ask.site.retraining.progress
    report = progress.proposal.report if progress.proposal else None
    examples = [*report.merge_examples, *report.split_examples] if report else []
    refs = [ref for example in examples for part in example.parts for ref in part]
    objection = None
    if progress.proposal and progress.step == "proposed":
        objection = ask.site.read(progress.proposal.objection)
    return Page(
        "retrain.html",
        progress=progress,
        objection=objection,
        known=ask.site.read(lambda tx: look_up(ask.site.plan, tx, refs)) if refs else {},
        least=MIN_ANSWERS,
        records_shown=EXAMPLES,
        learned_from=ask.site.plan.matcher.corrections.answers,
    )


@routes.add("GET", "/retrain/numbers")
def trained_numbers(ask: Ask) -> Download:
    """As the state holds them, letter for letter, since a spec's fingerprint covers its files."""
    if not (name := ask.site.spec.match.trained):
        raise RefusedError(404, "this state's spec has no trained numbers.")
    return Download(ask.site.spec.files[name])


@routes.add("POST", "/retrain", writes=True)
def retrain(ask: Ask, form: RetrainForm) -> Page | Redirect:
    try:
        if form.apply:
            ask.site.read(lambda tx: ask.site.retraining.apply(form.apply, tx))
        else:
            ask.site.retraining.try_out()
    except DecisionError as error:
        return refusal(ask, error, [], "", "/retrain")
    return Redirect("/retrain")
