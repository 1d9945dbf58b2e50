"""How each source is to be read: its country, and how it writes names, dates and numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from statistics import mean
from typing import Any

from msgspec.structs import replace

from stream_dq.fields.dates import (
    APPLES_YEAR,
    EPOCH,
    NEW_YEAR,
    Date,
    is_birth_date,
    usual_stand_ins,
)
from stream_dq.fields.day_order import infer_day_first, puts_day_first
from stream_dq.fields.names.evidence import name_orders
from stream_dq.fields.numbers import infer_decimal_mark
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.registry import type_of
from stream_dq.learn.columns.column import SAMPLE, Column, Table, of_kind
from stream_dq.learn.columns.country import Guess, infer_country
from stream_dq.learn.columns.fields import Found
from stream_dq.learn.columns.sources import SpecColumn, renamings
from stream_dq.records import Change
from stream_dq.spec.fields import Field, NameOrder
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import Source

MAX_PLACED = 20
"""Only the largest sources are each given a country."""
_ROWS_READ = 4000
"""Enough to show a column's habits, and few enough to parse in a moment."""
_MANY_BIRTHS = 500
"""With fewer, a column cannot show whether 1970-01-01 is commoner than other days."""
_SPREADSHEET_YEARS = (1900, 1904)
"""A spreadsheet's calendar starts in one of these, so a birthday without a year may land there."""
_FEWEST_ESTIMATES, _ESTIMATED_SHARE = 10, 0.03
"""A day that so many different birth dates share is an estimate: chance gives a tenth of that."""


def describe_sources(
    records: Sequence[Change], tables: Sequence[Table], columns: Sequence[SpecColumn]
) -> tuple[dict[str, Source], str, list[str]]:
    """The sources, the country that they all have if there is one, and hints."""
    sizes = Counter(sorted(record.source for record in records))
    members = [column for table in tables for column in table]
    guesses = {name: infer_country(members, name) for name, _ in sizes.most_common(MAX_PLACED)}
    countries = {guess.country for guess in guesses.values()} - {""}
    sources = {
        name: Source(
            columns=renamings(columns, name),
            country=guesses[name].country if name in guesses and countries != {"US"} else "",
            name_order=_name_order(members, name) if name in guesses else None,
        )
        for name in sorted(sizes)
    }
    common = countries.pop() if len(countries) == 1 else ""
    return sources, common, list(_country_hints(guesses, common))


def _country_hints(guesses: Mapping[str, Guess], common: str) -> Iterator[str]:
    for name, guess in sorted(guesses.items()):
        if guess.others:
            mixed = ", ".join(filter(None, [guess.country, *guess.others]))
            yield (
                f'The source "{name}" mixes {mixed}. Records that show no country are read as '
                f"{guess.country or common or 'US'}. A country column would help."
            )
        elif guess.is_abroad and common in ("", "US"):
            yield (
                f'The postcodes or phones of the source "{name}" are not those of the US, but are '
                "read as such. Give that source a country in the spec."
            )


def _name_order(columns: Sequence[Column], source: str) -> NameOrder | None:
    """A comma or a script tells the order by itself, so only the other names are asked."""
    for column in of_kind(columns, "name"):
        if source in column.sources and not column.owner and not column.group:
            names = [n for n in column.clean(column.values_of(source)) if "," not in n]
            orders = [name_orders(name) for name in names if fold(name[:1]) == name[:1]]
            reverse = [second > first for first, second in orders if abs(first - second) > 0.3]
            if len(reverse) >= 5 and mean(reverse) >= 0.85:
                return "surname_first"
    return None


def finished(name: str, found: Found, country: str) -> Field:
    """The field, with the settings on which all the sources agree."""
    field = found.field
    for setting in type_of(field).source_settings:
        shown = set(_shown_by_sources(setting, found).values())
        if len(shown) == 1:
            field = replace(field, **{setting: shown.pop()})
    if country and type_of(field).depends_on_country:
        field = replace(field, country=country)
    if field.type == "date":
        field = with_birth_settings(name, field, found, date.today())
    return replace(field, columns=()) if field.columns == (name,) else field


def _day_order(values: Sequence[str]) -> bool | None:
    values = values[:SAMPLE]
    telling = [value for value in values if infer_day_first([value]) is not None]
    # Where nearly all dates begin with their year, the few others are typos.
    return infer_day_first(telling) if len(telling) > len(values) / 10 else None


_INFER: dict[str, Callable[[Sequence[str]], Any]] = {
    "day_first": _day_order,
    "decimal_mark": infer_decimal_mark,
}
"""For each setting that a source can have, how its values show it."""


def _shown_by_sources(setting: str, found: Found) -> dict[str, Any]:
    """The setting of each source whose values in this field show one."""
    shown: dict[str, Any] = {}
    if setting not in type_of(found.field).source_settings:
        return shown
    for column in found.members:
        values: dict[str, list[str]] = {}
        for row, value in zip(column.rows[:_ROWS_READ], column.values, strict=False):
            if value:
                values.setdefault(row.source, []).append(value)
        for source, own in values.items():
            inferred = _INFER[setting](own)
            if inferred is not None:
                shown[source] = inferred
    return shown


def with_own_settings(
    sources: Mapping[str, Source], fields: Mapping[str, Found]
) -> dict[str, Source]:
    """Where sources differ in a field, each that keeps to one way in all its fields gets that."""
    found = dict(sources)
    for setting in _INFER:
        shown = [_shown_by_sources(setting, each) for each in fields.values()]
        differing = {source for each in shown if len(set(each.values())) > 1 for source in each}
        for source in differing:
            own = {each[source] for each in shown if source in each}
            if len(own) == 1:
                found[source] = replace(found[source], **{setting: own.pop()})
    return found


def with_birth_settings(name: str, field: Field, found: Found, today: date) -> Field:
    """No standard form may read a clock, so what follows from today's date is written down."""
    is_named = is_birth_date(name, field)
    if not is_named and not any(column.has("birth") for column in found.columns):
        return field
    cells = Counter[str]()
    for column in found.members:
        cells.update(filter(None, column.values[:_ROWS_READ]))
    plain = Field("date", day_first=field.day_first, first_year=today.year - 99, stand_ins=())
    reader = Date(Spec({"date": plain}), "date")
    days, short_years = Counter[str](), []
    for text, count in cells.items():
        standard = reader.read([text])
        if standard.reason or not standard.parts.get("day"):
            continue
        if standard.parts["year"] in text or text.isdigit():
            days[standard.value] += count
        else:
            short_years.append(standard.value)
    if short_years:
        is_ahead = max(short_years) > today.isoformat()  # Later this year, so a century ago.
        field = replace(field, first_year=today.year - 99 - is_ahead)
    if days and int(max(days)[:4]) > today.year:
        field = replace(field, last_year=today.year)
    stand_ins = _stand_ins(days)
    return field if stand_ins == usual_stand_ins(is_named) else replace(field, stand_ins=stand_ins)


def _stand_ins(days: Counter[str]) -> tuple[str, ...]:
    """The usual ones, less those that this column shows to be true, and any of its own."""
    stand_ins = list(usual_stand_ins(is_birth=True))
    years = {int(day[:4]) for day in days}
    if days.total() >= _MANY_BIRTHS and 0 < days[EPOCH] <= _usual_repeats(days):
        stand_ins.remove(EPOCH)
    if _has_neighbours(1604, years, within=100):
        stand_ins.remove(APPLES_YEAR)
    for year in _SPREADSHEET_YEARS:
        if year in years and len(years) > 1 and not _has_neighbours(year, years, within=15):
            stand_ins.append(f"{year}-*")
    years_of_day = Counter(f"*{day[4:]}" for day in days)
    for day, count in sorted(years_of_day.items()):
        if day != NEW_YEAR and count >= max(_FEWEST_ESTIMATES, _ESTIMATED_SHARE * len(days)):
            stand_ins.append(day)
    return tuple(stand_ins)


def _usual_repeats(days: Counter[str]) -> int:
    """How often the commonest date occurs, of those that cannot be estimates."""
    return max((count for day, count in days.items() if not day.endswith("-01-01")), default=0)


def _has_neighbours(year: int, years: set[int], within: int) -> bool:
    return any(0 < abs(other - year) <= within for other in years)


def date_hints(
    fields: Mapping[str, Found],
    reasons: Mapping[str, str],
    sources: Mapping[str, Source],
    country: str,
) -> Iterator[str]:
    """A source that writes its dates in both orders is left to its country."""
    for name, found in fields.items():
        orders = _shown_by_sources("day_first", found)
        if name in reasons or len(set(orders.values())) < 2:
            continue
        for source, day_first in sorted(orders.items()):
            own = sources[source]
            usual = puts_day_first(own.country or country or "US")
            if own.day_first is None and day_first != usual:
                yield (
                    f'{source} writes the {"day" if day_first else "month"} first in "{name}", '
                    "unlike other sources and its own other dates, so a date such as 03/04/1980 is "
                    "misread. Export its dates as 1980-04-03."
                )
