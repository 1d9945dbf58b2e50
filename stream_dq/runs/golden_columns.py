"""The table of golden records: its columns, each typed by its field or the rule that makes it."""

import re
from datetime import date
from decimal import Decimal
from functools import partial

from stream_dq.fields.categories import Flag
from stream_dq.fields.dates import Date
from stream_dq.fields.numbers import Number, Year
from stream_dq.fields.registry import type_of
from stream_dq.files.schema import Column, Convert, Type
from stream_dq.records import ITEM, readable
from stream_dq.spec.model import Spec
from stream_dq.survive.plan import SurvivalPlan
from stream_dq.survive.reading import field_of
from stream_dq.survive.several import slots_of

Typing = tuple[Type, Convert | None]

_OWN = ("cluster_id", "cluster_size", "cluster_kind")
_BETWEEN_ITEMS = readable(ITEM)
# Only standard forms fit. Python's own parsers also take "19580214", "1_000" and "NaN".
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)  # Any such number fits 64 bits.
_DECIMAL = re.compile(r"-?\d{1,1000}(?:\.\d{1,1000})?", re.ASCII)


def golden_columns(spec: Spec) -> list[Column]:
    """A column of the spec that has one of the table's own names gives way, with a prefix."""
    plan = SurvivalPlan(spec)
    columns = [Column("cluster_id"), Column("cluster_size", Type.INTEGER)]
    for column in plan.columns:
        name = column
        if name in _OWN:
            while name in _OWN or name in plan.columns:
                name = f"golden_{name}"
        columns.append(Column(name, *_typing(spec, plan, column)))
    return [*columns, Column("cluster_kind")]


def _typing(spec: Spec, plan: SurvivalPlan, column: str) -> Typing:
    if rule := plan.made.get(column):
        if rule.name == "copy":
            return _typing(spec, plan, rule.text("copy"))
        if rule.name == "sequence":
            return Type.INTEGER, _integer
        if rule.has("separator"):  # The user asked for one text, joined in this way.
            return Type.TEXT, None
        return Type.LIST, _items
    if any(column in gathering.columns for gathering in plan.gatherings):
        return Type.LIST, _items
    return _field_typing(spec, column)


def _field_typing(spec: Spec, column: str) -> Typing:
    name = field_of(spec, column)
    slot = next(slot for slot in slots_of(spec, name) if column in slot.columns)
    field = spec.fields[name]
    kind = type_of(field)
    if slot.is_list:
        return Type.LIST, _items
    together = slot.columns if field.several else field.column_names(name)
    if len(together) > 1:  # It holds a piece of a value, such as a date's month.
        return Type.TEXT, None
    if issubclass(kind, Date):
        return Type.DATE, _date
    if issubclass(kind, Year):
        return Type.INTEGER, _integer
    if issubclass(kind, Number):
        return Type.DECIMAL, _decimal
    if issubclass(kind, Flag):
        return Type.BOOLEAN, partial(_boolean, kind(spec, name))
    return Type.TEXT, None


def _items(text: str) -> list[str]:
    return text.split(_BETWEEN_ITEMS)


def _date(text: str) -> date:
    return date.fromisoformat(_matching(_DATE, text))


def _integer(text: str) -> int:
    return int(_matching(_INTEGER, text))


def _decimal(text: str) -> Decimal:
    return Decimal(_matching(_DECIMAL, text))


def _boolean(flag: Flag, text: str) -> bool:
    """A flag is shown as it was written, and only its field knows what "STOP" means."""
    value = flag.parse(text).value
    if value not in ("TRUE", "FALSE"):
        raise ValueError("neither a yes nor a no")
    return value == "TRUE"


def _matching(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError("not a standard form")
    return text
