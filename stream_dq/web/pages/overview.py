"""The overview, and the API's reference."""

from stream_dq.web.activity import SAMPLE_SECONDS, SAMPLES_KEPT, weight_histogram
from stream_dq.web.openapi import openapi
from stream_dq.web.pages.rendering import Page
from stream_dq.web.routing import Ask, Routes

routes = Routes()


@routes.add("GET", "/")
def overview(ask: Ask) -> Page:
    site = ask.site
    status = site.status()
    return Page(
        "overview.html",
        status=status,
        rates=site.activity.rates(),
        slots=SAMPLES_KEPT,
        minutes=SAMPLES_KEPT * SAMPLE_SECONDS // 60,
        lag=site.lag.by_partition(status) if site.lag else None,
        lag_problem=site.lag.problem if site.lag else "",
        histogram=site.read(lambda draft: weight_histogram(draft.store, status.clusters)),
        latest=site.decisions(None, 5),
    )


@routes.add("GET", "/docs")
def docs(ask: Ask) -> Page:
    return Page("docs.html", document=openapi())
