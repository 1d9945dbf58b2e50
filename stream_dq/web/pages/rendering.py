"""Templates, and the helpers that they share. Every value is escaped."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from stream_dq.cluster.graph import CERTAIN, probability
from stream_dq.engine.stewardship.decisions import FORGOTTEN
from stream_dq.engine.stewardship.leftovers import leftover_of
from stream_dq.events import DecisionEvent, encode
from stream_dq.records import BIT, ITEM, readable
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.web.routing import Ask

KINDS = {
    "merge": "Merged",
    "keep_apart": "Kept apart",
    "take_out": "Took out",
    "dissolve": "Dissolved",
    "accept": "Accepted",
    "reject": "Rejected",
    "choose": "Chose a value",
}
_NAME_TYPES = ("name", "given_name", "surname", "firm")


class Page:
    def __init__(self, template: str, status: int = 200, /, **context: Any) -> None:
        self.template, self.status, self.context = template, status, context


class Redirect(NamedTuple):
    url: str
    decision_id: int | None = None
    """Of a decision that was just made, for the browser to remember."""


class Download(NamedTuple):
    text: str


class Named(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def id(self) -> str: ...


def just_decided(ask: Ask) -> DecisionEvent | None:
    """`?done=N` on any page shows decision N as just made, with a way to undo it."""
    done = ask.url.query.get("done", "")
    found = ask.site.decisions(int(done) + 1, 1) if re.fullmatch("[0-9]{1,10}", done) else []
    return found[0] if found else None


def render(ask: Ask, page: Page) -> str:
    here, decision = ask.url.without_query_params("done"), just_decided(ask)
    leftover = None
    if decision and decision.undone_when:
        leftover = ask.site.read(lambda tx: leftover_of(ask.site.plan, tx, decision))
    return _templates.get_template(page.template).render(
        leftover=leftover,
        spec=ask.site.spec,
        visitor=ask.visitor,
        here=here,
        notices=[decision] if decision else [],
        last_decision=ask.last_decision,
        title_of=lambda values: title_of(ask.site.spec, values),
        **page.context,
    )


def render_bare(template: str, **context: Any) -> str:
    """A page for someone who may not be signed in."""
    return _templates.get_template(template).render(context)


def title_of(spec: Spec, values: Mapping[str, str]) -> str:
    """What a person would call a record: its name, or else its first values."""
    names: dict[str, str] = {}
    whole_names: set[str] = set()
    for name, field in spec.fields.items():
        if field.type in _NAME_TYPES and field.type not in whole_names:
            parts = _name_parts(name, field, values)
            names |= parts
            # A second whole name is an alias, while a second given name belongs to the first.
            if parts and field.type in ("name", "firm"):
                whole_names.add(field.type)
    words = list(names.values())[:4] or list(filter(None, values.values()))[:2]
    return " ".join(words)[:100] or "(no values)"


def _name_parts(name: str, field: Field, values: Mapping[str, str]) -> dict[str, str]:
    """By column, each name once: not a whole name beside its parts, nor every former name."""
    parts: dict[str, str] = {}
    for roles in field.positions(name):
        columns = [roles["whole"]] if values.get(roles.get("whole", "")) else roles.values()
        parts |= {column: values[column] for column in columns if values.get(column)}
        if parts and field.several:
            return {column: value.partition(readable(ITEM))[0] for column, value in parts.items()}
    return parts


def likelihood(bits: float) -> str:
    """A weight as a chance, which is never rounded to a certainty."""
    percent = 100 * probability(round(bits * BIT)) / CERTAIN
    return "over 99%" if percent > 99 else "under 1%" if percent < 1 else f"{percent:.0f}%"


def local_url(url: str) -> str:
    """`url` if it stays on this site, so that a form cannot send a steward elsewhere."""
    return url if re.fullmatch(r"/(?!/)[!-\[\]-~]*", url) else "/"


def url(path: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def record_url(record: Named) -> str:
    return url("/record", source=record.source, id=record.id)


def explain_url(left: Named, right: Named) -> str:
    ends = {"left_source": left.source, "left_id": left.id}
    return url("/explain", **ends, right_source=right.source, right_id=right.id)


def decision_json(kind: str, *records: Named, **more: Any) -> str:
    """A button's value. As JSON, ids survive a form, which would change their line breaks."""
    refs = [{"source": record.source, "id": record.id} for record in records]
    return encode({"kind": kind, "records": refs, **more}).decode()


_templates = Environment(
    loader=PackageLoader("stream_dq.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    url=url,
    record_url=record_url,
    explain_url=explain_url,
    decision_json=decision_json,
    KINDS=KINDS,
    FORGOTTEN=FORGOTTEN,
    BIT=BIT,
)
_templates.filters.update(
    number=lambda value: f"{value:,.0f}",
    bits=lambda value: f"{value:+z.1f}".replace("-", "−"),
    likely=likelihood,
    counted=lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    moment=lambda when: datetime.fromisoformat(when) if isinstance(when, str) else when,
    sentence=lambda text: text[:1].upper() + text[1:],
    words=lambda name: name.replace("_", " "),
)


def compile_templates() -> None:
    """Spares each page's first visitor the wait."""
    for name in _templates.list_templates():
        _templates.get_template(name)
