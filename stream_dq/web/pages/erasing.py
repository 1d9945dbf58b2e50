"""Erasing a cluster's records: the preview, and then the report."""

from msgspec import Struct

from stream_dq.web import api
from stream_dq.web.access import RefusedError
from stream_dq.web.pages.previews import REFUSALS, refusal
from stream_dq.web.pages.rendering import Page, local_url
from stream_dq.web.routing import Ask, Routes
from stream_dq.web.search.ids import stored_id

routes = Routes()


class EraseQuery(Struct):
    cluster_id: str


class EraseForm(EraseQuery):
    revision: str
    """That of the preview, so that no record is erased unseen."""


@routes.add("GET", "/erase", writes=True)
def erase_page(ask: Ask, query: EraseQuery) -> Page:
    cluster = api.require_cluster(ask, query.cluster_id)
    report = ask.site.writer.forget_cluster(stored_id(query.cluster_id), dry_run=True)
    records = {(record.source, record.id): record for record in cluster.records}
    return Page("erase.html", report=report, cluster=cluster, records=records)


@routes.add("POST", "/erased", writes=True)
def erase(ask: Ask, form: EraseForm) -> Page:
    """The report is the answer itself. It is kept nowhere, since it names the records."""
    if not ask.site.cluster(form.cluster_id):  # As when the report is reloaded.
        raise RefusedError(
            404,
            f"the records of cluster {form.cluster_id} are already erased or deleted. An erasure's "
            "report is shown only once.",
        )
    try:
        report = ask.site.writer.forget_cluster(form.cluster_id, revision=form.revision)
    except REFUSALS as error:
        return refusal(ask, error, [], "", local_url(f"/clusters/{form.cluster_id}"))
    return Page("erase.html", report=report, cluster=None, records={})
