"""The overview, and the API's reference."""

from math import ceil, log10

from stream_dq.engine.commit.meta import fingerprint
from stream_dq.reports.audit.report import last_audit
from stream_dq.spec.sources import DEFAULT_SOURCE
from stream_dq.web.activity import MINUTES_SHOWN
from stream_dq.web.examples import examples
from stream_dq.web.openapi import openapi
from stream_dq.web.pages.histogram import EDGES, histogram
from stream_dq.web.pages.rendering import Page
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.search.table import GoldenTable

routes = Routes()


@routes.add("GET", "/", scans=True)
def overview(ask: Ask) -> Page:
    site = ask.site
    status = site.status()
    tally, position = site.read(lambda tx: (site.activity.tally(tx.store), tx.position))
    last = site.read(lambda tx: last_audit(tx.store))
    return Page(
        "overview.html",
        status=status,
        audit=last and last.audit,
        since_audit=last and last.outdated_by(status, fingerprint(site.spec)),
        tally=tally,
        is_behind=tally.position < position,
        count_name=GoldenTable(site.plan).count_name,
        throughput=site.activity.throughput(),
        minutes=MINUTES_SHOWN,
        lag=site.lag.by_partition(status) if site.lag else None,
        lag_problem=site.lag.problem if site.lag else "",
        histogram=site.lanes.in_turn(lambda: site.read(lambda tx: histogram(tx.store, tally))),
        edges=EDGES,
        axis_top=axis_top,
        latest=site.decisions(None, 5),
        indexed=site.indexer.progress,
    )


def axis_top(highest: float) -> int:
    """A round number that is at least `highest`, and whose half is whole."""
    unit = 10 ** max(ceil(log10(highest or 1)) - 1, 0)
    return next(int(step * unit) for step in (2, 4, 6, 8, 10) if step * unit >= highest)


@routes.add("GET", "/docs")
def docs(ask: Ask) -> Page:
    site = ask.site
    sources = sorted(site.indexer.sources) or [DEFAULT_SOURCE]
    return Page(
        "docs.html",
        document=openapi(),
        examples=examples(ask),
        host=ask.host,
        sources={name: site.plan.columns.names_in(name) for name in sources},
        versions=site.plan.versions,
        types={c: f.type for n, f in site.spec.fields.items() for c in f.column_names(n)},
        golden=site.plan.survivor.columns,
    )
