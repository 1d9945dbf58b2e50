"""The table of golden records: its columns, each typed by its field or the rule that makes it."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import partial

from msgspec import Struct, json
from msgspec.structs import replace

from stream_dq.events import GoldenColumn, GoldenEvent
from stream_dq.fields.categories import Flag, read_worded_flag
from stream_dq.fields.dates import Date
from stream_dq.fields.numbers import Number, Year
from stream_dq.fields.registry import type_of
from stream_dq.files.schema import Column, Convert, Row, Type
from stream_dq.records import BETWEEN_ITEMS
from stream_dq.spec.model import Spec
from stream_dq.survive.plan import SurvivalPlan
from stream_dq.survive.reading import field_of
from stream_dq.survive.several import slots_of

Typing = tuple[Type, Convert | None]

_OWN = ("cluster_id", "cluster_size", "cluster_kind", "invalid_columns")
# Only standard forms fit. Python's own parsers also take "19580214", "1_000" and "NaN".
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)  # Any such number fits 64 bits.
_DECIMAL = re.compile(r"-?\d{1,1000}(?:\.\d{1,1000})?", re.ASCII)


class Golden(Struct, gc=False):
    """As much of a golden event as its row needs."""

    cluster_id: str
    size: int
    values: dict[str, str]
    cluster_kind: str = ""
    invalid_columns: list[str] = []


decode_golden = json.Decoder(Golden).decode


def golden_row(golden: Golden | GoldenEvent, columns: Sequence[str]) -> Row:
    values, invalid = map(golden.values.get, columns), golden.invalid_columns or ()
    return [
        golden.cluster_id,
        golden.size,
        *values,
        BETWEEN_ITEMS.join(invalid),
        golden.cluster_kind,
    ]


def golden_columns(spec: Spec) -> list[Column]:
    return table_columns(describe_columns(spec))


def describe_columns(spec: Spec) -> list[GoldenColumn]:
    """All that `table_columns` must know of a spec. A sink reads it from a topic."""
    plan = SurvivalPlan(spec)
    return [replace(_described(spec, plan, column), name=column) for column in plan.columns]


def table_columns(described: Sequence[GoldenColumn]) -> list[Column]:
    """A column of the spec that has one of the table's own names gives way, with a prefix."""
    taken = {*_OWN, *(each.name for each in described)}
    columns = [Column("cluster_id"), Column("cluster_size", Type.INTEGER)]
    for each in described:
        name = each.name
        if name in _OWN:
            while name in taken:
                name = f"golden_{name}"
        columns.append(Column(name, *_typing(each)))
    return [*columns, Column("invalid_columns"), Column("cluster_kind")]


def _described(spec: Spec, plan: SurvivalPlan, column: str) -> GoldenColumn:
    if rule := plan.made.get(column):
        if rule.name == "copy":
            return _described(spec, plan, rule.text("copy"))
        if rule.name == "sequence":
            return GoldenColumn(column, "integer")
        if rule.has("separator"):  # The user asked for one text, joined in this way.
            return GoldenColumn(column, "text")
        return GoldenColumn(column, "list")
    if any(column in gathering.columns for gathering in plan.gatherings):
        return GoldenColumn(column, "list")
    return _described_by_field(spec, column)


def _described_by_field(spec: Spec, column: str) -> GoldenColumn:
    name = field_of(spec, column)
    slot = next(slot for slot in slots_of(spec, name) if column in slot.columns)
    field = spec.fields[name]
    kind, pieces = type_of(field), slot.columns if field.several else field.column_names(name)
    if slot.is_list:
        return GoldenColumn(column, "list")
    if len(pieces) > 1:  # It holds a piece of a value, such as a date's month.
        return GoldenColumn(column, "text")
    if issubclass(kind, Date):
        return GoldenColumn(column, "date")
    if issubclass(kind, Year):
        return GoldenColumn(column, "integer")
    if issubclass(kind, Number):
        return GoldenColumn(column, "decimal")
    if issubclass(kind, Flag):
        return GoldenColumn(column, "boolean", kind(spec, name).protective)
    return GoldenColumn(column, "text")


def _typing(column: GoldenColumn) -> Typing:
    typings: dict[str, Typing] = {
        "text": (Type.TEXT, None),
        "list": (Type.LIST, _items),
        "date": (Type.DATE, _date),
        "integer": (Type.INTEGER, _integer),
        "decimal": (Type.DECIMAL, _decimal),
        "boolean": (Type.BOOLEAN, partial(_boolean, column.opt_out)),
    }
    return typings[column.type]


def _items(text: str) -> list[str]:
    return text.split(BETWEEN_ITEMS)


def _date(text: str) -> date:
    return date.fromisoformat(_matching(_DATE, text))


def _integer(text: str) -> int:
    return int(_matching(_INTEGER, text))


def _decimal(text: str) -> Decimal:
    return Decimal(_matching(_DECIMAL, text))


def _boolean(opt_out: bool | None, text: str) -> bool:
    """A flag is shown as it was written, and only its field knows what "STOP" means."""
    if (flag := read_worded_flag(text, opt_out)) is None:
        raise ValueError("neither a yes nor a no")
    return flag


def _matching(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError("not a standard form")
    return text
