"""A command for each request of the API, made from this state's own fields and records.

An example that changes something works on a copy of a record, undoes its decision at once, or is
a dry run.
"""

from shlex import quote
from typing import Any
from urllib.parse import quote as quote_path
from urllib.parse import urlencode

from msgspec.structs import fields

from stream_dq.engine import views
from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.queries.answers import record_view
from stream_dq.events import encode
from stream_dq.spec.sources import DEFAULT_SOURCE
from stream_dq.web import api, shapes
from stream_dq.web.pages.rendering import title_of
from stream_dq.web.routing import Ask, Endpoint
from stream_dq.web.search.table import GoldenTable

EXAMPLE_ID = "api-example"
_SAMPLED = 20
_DECISION_ID = r"""sed -n 's/^{"decision_id":\([0-9]*\),.*/\1/p'"""
"""Prints nothing for an error, whose text may hold the number of someone else's decision."""


def examples(ask: Ask) -> dict[tuple[str, str], str]:
    """Shell commands by method and path. They expect the server's address in $DQ."""
    maker = _Examples(ask)
    return {(each.method.lower(), each.path): maker.script(each) for each in api.routes}


class _Examples:
    def __init__(self, ask: Ask) -> None:
        self._has_token = ask.visitor.has_token
        record, other, *_ = _sample(ask) * 2
        column = next((c for c, value in record.standardized.items() if value), "")
        ref = {"source": record.source, "id": record.id}
        choice = {"kind": "choose", "records": [ref], "column": column, "note": "An example"}
        given = {name: value for name, value in record.fields.items() if value}
        if (versions := ask.site.plan.versions).is_required(record.source):
            given.setdefault(versions.name_in(record.source), "1")
        self._bodies: dict[Any, Any] = {
            shapes.Fields: given,
            shapes.DecisionRequest: choice,
            shapes.ForgetRequest: {"record": ref, "dry_run": True},
        }
        ties = ask.site.read(lambda tx: tx.ties.get(record.cluster_id))
        self._values = ref | {
            "household_id": ties.household.id if ties and ties.household else "h1",
            "cluster_id": record.cluster_id,
            "other_id": other.cluster_id,
            "left_source": record.source,
            "left_id": record.id,
            "right_source": other.source,
            "right_id": other.id,
            "q": " ".join(title_of(ask.site.spec, record.standardized).split()[:3]),
            "filter": f"{GoldenTable(ask.site.plan).count_name} >= 1",
        }

    def script(self, endpoint: Endpoint) -> str:
        if endpoint.function not in (api.decide, api.get_decision, api.clear_note, api.undo):
            return self._command(endpoint)
        decide, undo = (_endpoint(function) for function in (api.decide, api.undo))
        steps = [
            f"MADE=$({self._command(decide)})",
            f'ID=$(printf %s "$MADE" | {_DECISION_ID})',
            """if [ -z "$ID" ]; then printf '%s\\n' "$MADE"; else""",
        ]
        if endpoint.function in (api.get_decision, api.clear_note):
            steps.append(self._command(endpoint))
        return "\n".join([*steps, self._command(undo), "fi"])

    def _command(self, endpoint: Endpoint) -> str:
        values = self._values | ({"id": EXAMPLE_ID} if endpoint.writes else {})
        names = [each.name for each in fields(endpoint.types.get("query", shapes.Strict))]
        query = {n: values[n] for n in names if n in values and f"{{{n}}}" not in endpoint.path}
        encoded = {name: quote_path(value, safe="") for name, value in values.items()}
        path = endpoint.path.format(**encoded, decision_id="$ID")
        target = f'"$DQ{path}{"?" + urlencode(query) if query else ""}"'
        method = "" if endpoint.method == "GET" else f"-X {endpoint.method} "
        lines = [f"curl -sS {method}{target}"]
        if self._has_token:
            lines.append('-H "Authorization: Bearer $SECRET"')
        if body := self._bodies.get(endpoint.types.get("body")):
            lines += '-H "Content-Type: application/json"', f"-d {quote(encode(body).decode())}"
        return " \\\n  ".join(lines)


def _endpoint(function: object) -> Endpoint:
    return next(each for each in api.routes if each.function is function)


def _sample(ask: Ask) -> list[views.Record]:
    """Stored records, the fullest first unless it is long. An empty state gets a made-up one."""
    plan = ask.site.plan
    clusters = [CLUSTERS.decode(row) for _, row in ask.site.page("clusters", "", _SAMPLED)[0]]
    records = [record_view(plan, each.id, each.nodes[0].members[0]) for each in clusters]
    records.sort(
        key=lambda each: (
            each.id in (".", "..") or len(encode(each.fields)) > 2_000,
            -sum(map(bool, each.fields.values())),
        )
    )
    source = next(iter(plan.spec.sources), DEFAULT_SOURCE)
    given = dict.fromkeys(plan.columns.names_in(source), "Example")
    shown = dict.fromkeys(plan.column_names, "Example")
    return records or [views.Record(source, EXAMPLE_ID, "c1", given, shown, [])]
