"""Reading a record's values, and the order in which they compare."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.base import PLACEHOLDER
from stream_dq.fields.categories import Flag
from stream_dq.fields.registry import field_type, type_of
from stream_dq.records import StoredRecord, fold_column, readable
from stream_dq.spec.expression_values import read_number
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

Order = tuple[int, Decimal | str]
"""A value's kind, then its place within that kind."""
NUMBER, TIME, TEXT = range(3)
_KINDS = {"number": NUMBER, "time": TIME, "text": TEXT}

_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ].*)?)?)?", re.ASCII)
_COMPACT = re.compile(r"\A\s*\d{8}T?(\d\d)(\d\d)(\d\d)?", re.ASCII)
_CLOCK = re.compile(
    r"(?<![\d:+])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d{1,9})?))?"
    r" ?(?:([ap])\.?m\.?)? ?(?:UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)


class Moment(NamedTuple):
    """When a record was changed: a date, or a number that rises."""

    order: Order
    day: str = ""
    """The date as written, before any UTC offset is applied."""
    time: Decimal | None = None
    """Seconds from the start of that date in UTC, if the record gives a time."""


def is_later(one: Moment | None, other: Moment | None) -> bool:
    """Whether it is surely later. A date without a time lasts all day, and a month all month."""
    if one is None or other is None or one.order[0] != other.order[0]:
        return False
    if not one.day:
        return one.order > other.order
    is_later_day = one.day[: len(other.day)] > other.day
    if one.time is None or other.time is None:
        return is_later_day
    # Databases write midnight for a date that had no time.
    return one.order > other.order and (is_later_day or other.time != 0)


class RuleColumn(NamedTuple):
    """One thing that rules can read from a record."""

    text: Callable[[StoredRecord], str]
    order: Callable[[StoredRecord], Order | None]
    """None if the value is blank or invalid."""
    raw: Callable[[StoredRecord], str]
    """The text that holds a date's time of day."""
    kind: int = TEXT
    display: Callable[[str], str] = str
    """How the column would show a text."""
    meaning: Callable[[str], str] | None = None
    """For a flag, from a display form to the one text that all its spellings share."""

    def moment(self, member: StoredRecord) -> Moment | None:
        order = self.order(member)
        if order is None or order[0] == TEXT:
            return None
        if order[0] == NUMBER:
            return Moment(order)
        day = re.split("[T ]", self.text(member))[0]
        return Moment(order, day, _time_of_day(self.raw(member)))

    def place(self, text: str) -> Order:
        return order_of(self.meaning(text) if self.meaning else text, self.kind == TIME)

    def constants(self, text: str) -> list[Order]:
        """A value that a rule compares with this column's: as written, then as it would show."""
        order = self.place(text)
        if text and self.kind not in (TEXT, order[0]):
            wanted = "a number" if self.kind == NUMBER else 'a date, written as "YYYY-MM-DD"'
            raise SpecError(f'"{text}" is not {wanted}, so it cannot be compared with this column.')
        return [order, self.place(self.display(text))] if text and self.kind == TEXT else [order]


class RuleColumns:
    """The spec's columns, and where those names are free, `source`, `id` and the version field."""

    def __init__(self, spec: Spec) -> None:
        kinds = {}
        for name, field in spec.fields.items():
            column, kind = only_column(name, field), _KINDS[type_of(field).ordered_as]
            if column and kind != TEXT:
                kinds[column] = kind
        self.all = {c: _column(spec, c, kinds.get(c, TEXT)) for c in spec.columns}
        self.all.setdefault("source", _plain(lambda member: member.source))
        self.all.setdefault("id", _plain(lambda member: member.id))
        if spec.version_field:
            self.all.setdefault(spec.version_field, _other(spec.version_field))
        self._stored = spec.columns
        self._readers: dict[str, Callable[[StoredRecord], str]] = {}
        """What rules have asked for that a record's display forms do not show."""

    def find(self, name: str) -> RuleColumn:
        if name not in self.all:
            raise SpecError(
                f'"{name}" is not a column of any field. {did_you_mean(name, self.all)}'
            )
        column = self.all[name]
        if name not in self._stored:
            self._readers[name] = column.text
        elif column.kind == TIME:
            index = self._stored.index(name)
            self._readers[name] = lambda member: member.values[index]
        return column

    def find_all(self) -> None:
        """Note that a rule may tell any two records apart."""
        self._readers[""] = lambda member: member.id

    def unshown(self, member: StoredRecord) -> list[str]:
        """All that rules read of a record besides its display forms."""
        return [read(member) for read in self._readers.values()]


def field_of(spec: Spec, column: str) -> str:
    """The first field that reads a column."""
    return next(name for name, each in spec.fields.items() if column in each.column_names(name))


def only_column(name: str, field: Field) -> str:
    """The column of a field that has one value in one column, and nothing for other fields."""
    column, *more = field.column_names(name)
    return "" if more or field.several else column


def _column(spec: Spec, column: str, kind: int) -> RuleColumn:
    index, is_date = spec.columns.index(column), kind == TIME
    name = field_of(spec, column)
    meaning = _flag_meaning(spec, name)

    def order(member: StoredRecord) -> Order | None:
        shown = member.shown[index]
        if not shown or member.invalid >> index & 1:
            return None
        if meaning:
            return order_of(meaning(shown))
        # A standard date has no time of day, but two updates on one day still have an order.
        return order_of(shown, is_date, member.values[index] if is_date else "")

    def text(member: StoredRecord) -> str:
        return readable(member.shown[index])

    raw = (lambda member: member.values[index]) if is_date else text
    return RuleColumn(text, order, raw, kind, partial(_display, spec, name, column), meaning)


def _display(spec: Spec, name: str, column: str, text: str) -> str:
    """As in a record whose other columns are blank."""
    columns = spec.fields[name].column_names(name)
    standard = field_type(spec, name).read([text if each == column else "" for each in columns])
    if standard.reason == PLACEHOLDER:
        return ""
    return readable(standard.shown[columns.index(column)]) or text


def _flag_meaning(spec: Spec, name: str) -> Callable[[str], str] | None:
    field = spec.fields[name]
    if not issubclass(type_of(field), Flag) or field.several:
        return None
    parse = field_type(spec, name).parse

    @lru_cache(maxsize=256)
    def meaning(text: str) -> str:
        standard = parse(text)
        return text if standard.reason else standard.value

    return meaning


def _plain(text: Callable[[StoredRecord], str]) -> RuleColumn:
    return RuleColumn(text, lambda m: order_of(value) if (value := text(m)) else None, text)


def _other(name: str) -> RuleColumn:
    wanted = fold_column(name)

    def text(member: StoredRecord) -> str:
        others = member.others or {}
        if name in others:
            return others[name].strip()
        return next((others[key].strip() for key in others if fold_column(key) == wanted), "")

    return _plain(text)


@lru_cache(maxsize=4096)
def order_of(text: str, is_date: bool = False, raw: str = "") -> Order:
    """Numbers compare as numbers, ISO dates as times, and other text whatever its letter case."""
    number = read_number(text)
    if (is_date or number is None) and (seconds := _seconds(text, raw or text)) is not None:
        return TIME, seconds
    return (TEXT, text.casefold()) if number is None else (NUMBER, number)


def _seconds(text: str, clock: str) -> Decimal | None:
    """Seconds since the year 1 in UTC. A missing part counts as its earliest value."""
    if not (found := _DATE.fullmatch(text)):
        return None
    try:
        day = date(*map(int, found.groups("1")))
    except ValueError:
        return None
    return day.toordinal() * 86400 + (_time_of_day(clock) or Decimal(0))


@lru_cache(maxsize=4096)
def _time_of_day(text: str) -> Decimal | None:
    text = _COMPACT.sub(lambda found: ":".join(found.groups("00")), text)
    if not (found := _CLOCK.search(text)):
        return None
    hour, minute, second, half, sign, zone_hours, zone_minutes = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.lower() == "p")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return (hours * 60 + int(minute) - zone) * 60 + Decimal(second.replace(",", "."))
