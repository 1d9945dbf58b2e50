"""How each source is to be read: its country, and the order of its names and of its dates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean

from msgspec.structs import replace

from stream_dq.fields.dates import infer_day_first, puts_day_first
from stream_dq.fields.names.evidence import name_orders
from stream_dq.fields.parsing.text import fold
from stream_dq.learn.columns.column import SAMPLE, Column, Table, of_kind
from stream_dq.learn.columns.country import Guess, infer_country
from stream_dq.learn.columns.fields import Found
from stream_dq.learn.columns.sources import SpecColumn, renamings
from stream_dq.records import Change
from stream_dq.spec.fields import Field, NameOrder
from stream_dq.spec.sources import Source

MAX_PLACED = 20
"""Only the largest sources are each given a country."""
DEPENDS_ON_COUNTRY = ("address", "postcode", "state", "phone", "tax_id", "company_number", "date")
_DATE_ROWS = 4000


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
    if field.type == "date" and len(orders := set(_day_orders(found).values())) == 1:
        field = replace(field, day_first=orders.pop())
    if country and field.type in DEPENDS_ON_COUNTRY:
        field = replace(field, country=country)
    return replace(field, columns=()) if field.columns == (name,) else field


def _day_orders(found: Found) -> dict[str, bool]:
    """For each source whose dates show it, whether the day comes first."""
    orders: dict[str, bool] = {}
    for column in (member for each in found.columns for member in each.members):
        values: dict[str, list[str]] = {}
        for row, value in zip(column.rows[:_DATE_ROWS], column.values, strict=False):
            values.setdefault(row.source, []).append(value)
        for source, own in values.items():
            filled = [value for value in own if value][:SAMPLE]
            telling = [value for value in filled if infer_day_first([value]) is not None]
            # Where nearly all dates begin with their year, the few others are typos.
            if len(telling) > len(filled) / 10 and (order := infer_day_first(telling)) is not None:
                orders[source] = order
    return orders


def with_day_orders(
    sources: Mapping[str, Source], fields: Mapping[str, Found]
) -> dict[str, Source]:
    """Where sources differ in a field, each that keeps to one order in all its dates gets that."""
    shown = [_day_orders(each) for each in fields.values() if each.field.type == "date"]
    differing = {source for each in shown if len(set(each.values())) > 1 for source in each}
    found = dict(sources)
    for source in differing:
        if len(own := {each[source] for each in shown if source in each}) == 1:
            found[source] = replace(sources[source], day_first=own.pop())
    return found


def date_hints(
    fields: Mapping[str, Found],
    reasons: Mapping[str, str],
    sources: Mapping[str, Source],
    country: str,
) -> Iterator[str]:
    """A source that writes its dates in both orders is left to its country."""
    for name, found in fields.items():
        orders = _day_orders(found) if found.field.type == "date" and name not in reasons else {}
        for source, day_first in sorted(orders.items()) if len(set(orders.values())) > 1 else ():
            own = sources[source]
            usual = puts_day_first(own.country or country or "US")
            if own.day_first is None and day_first != usual:
                yield (
                    f'{source} writes the {"day" if day_first else "month"} first in "{name}", '
                    "unlike other sources and its own other dates, so a date such as 03/04/1980 is "
                    "misread. Export its dates as 1980-04-03."
                )
