"""The table that names each record's problems, by field and rule."""

from collections.abc import Iterator

from stream_dq.engine.plan import Plan
from stream_dq.files.schema import Column, Row, Type
from stream_dq.records import StoredRecord, readable
from stream_dq.runs.results import Page, Result

_COLUMNS = (
    Column("source"),
    Column("id", Type.RECORD_ID),
    Column("cluster_id"),
    Column("field"),
    Column("rule"),
    Column("action"),
    Column("value"),
)


def _rows(page: Page) -> Iterator[Row]:
    for cluster in page.clusters:
        for node in cluster.nodes:
            for member in node.members:
                for problem in member.problems:
                    broken = problem.field, problem.rule, problem.action
                    value = _as_received(page.plan, member, problem.field)
                    yield member.source, member.id, cluster.id, *broken, value


def _as_received(plan: Plan, member: StoredRecord, field: str) -> str:
    texts = [member.values[place] for place in plan.quality.places.get(field, ())]
    return readable(", ".join(filter(None, texts)))


QUALITY = Result("quality", _COLUMNS, of_page=_rows)
