"""The page for a decision that was refused: why, the note, and a way back to the same records."""

from collections.abc import Sequence

from yarl import URL

from stream_dq.engine.stewardship.queue import cursor_of
from stream_dq.errors import DecisionError, StreamDQError
from stream_dq.records import Ref
from stream_dq.web.pages.pairs import look_up
from stream_dq.web.pages.rendering import Page, explain_url, url
from stream_dq.web.routing import Ask


def refusal(ask: Ask, error: StreamDQError, records: Sequence[Ref], note: str, back: str) -> Page:
    status = 409 if isinstance(error, DecisionError) else 400
    again = _same_records(ask, records[:2], back)
    if again and note:
        again = str(URL(again, encoded=True).update_query(note=note[:2000]))
    onward = back if URL(back, encoded=True).path == "/review" else ""
    return Page("refused.html", status, message=str(error), note=note, again=again, onward=onward)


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
