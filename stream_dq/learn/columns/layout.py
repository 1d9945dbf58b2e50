"""From records to a spec's fields and sources. `infer_layout` lists the steps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.learn.columns.column import SAMPLE, Column, Table, of_kind, read_tables
from stream_dq.learn.columns.country import infer_country
from stream_dq.learn.columns.fields import Found, make_fields
from stream_dq.learn.columns.groups import find_groups
from stream_dq.learn.columns.neighbours import settle_kinds
from stream_dq.learn.columns.owners import find_owners
from stream_dq.learn.columns.sources import SpecColumn, line_up, renamings
from stream_dq.learn.columns.types import recognize
from stream_dq.learn.columns.unfit import id_hints, left_out
from stream_dq.learn.columns.wording import name_orders
from stream_dq.records import Change
from stream_dq.spec.fields import Field, NameOrder
from stream_dq.spec.sources import Source
from stream_dq.standardize.dates import infer_day_first
from stream_dq.standardize.text import fold

MAX_ROWS = 4000
MAX_COMPARED = 30
MAX_PLACED = 20
"""Only the largest sources are each given a country."""
DEPENDS_ON_COUNTRY = ("address", "postcode", "state", "phone", "tax_id", "company_number", "date")

Columns = Mapping[str, Sequence[str]]


class Layout(NamedTuple):
    fields: dict[str, Field]
    sources: dict[str, Source]
    left_out: dict[str, str]
    """The fields that must never be compared, each with the reason."""
    hints: list[str]
    """Sentences for the user."""
    owners: dict[str, str]
    """The fields that seem to describe somebody else: "employer", "branch", "agent", "relative"
    or "maker" by their headers, or "shared" if many unrelated entities have one value."""

    def compared(self, columns: Columns) -> dict[str, Field]:
        """The other fields, with free text last and the most telling of it first."""

        def rank(name: str) -> int:
            field = self.fields[name]
            is_text = field.type == "text"
            return -_detail(columns[field.column_names(name)[0]]) if is_text else -(10**12)

        names = sorted((name for name in self.fields if name not in self.left_out), key=rank)
        return {name: self.fields[name] for name in names[:MAX_COMPARED]}


def infer_layout(records: Sequence[Change]) -> tuple[Layout, Columns]:
    """The layout of some records, and a sample of rows under the spec's column names."""
    tables = [understand(table) for table in read_tables(records) if table]
    if not tables:
        raise InputError("the records have no fields to match on, besides their id and source.")
    columns = line_up(tables)
    found = make_fields(columns)
    reasons = left_out(found)
    sources, country, hints = _sources(records, tables, columns)
    fields = {name: _finished(name, each, country) for name, each in found.items()}
    hints += [*id_hints(found, reasons), *_date_hints(found, reasons, sources)]
    owners = {name: each.owner for name, each in found.items() if each.owner}
    return Layout(fields, sources, reasons, hints, owners), _rows(tables, columns, len(records))


def understand(table: Table) -> Table:
    """The table, with each column's kind, owner and group."""
    table = [recognize(column) for column in table]
    settle_kinds(table)
    find_owners(table)
    find_groups(table)
    return table


def _sources(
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
    hints = [
        f'The source "{name}" mixes {", ".join([guess.country, *guess.others])}. Records that show '
        f"no country are read as {guess.country}. A country column would settle it."
        for name, guess in sorted(guesses.items())
        if guess.others
    ]
    return sources, countries.pop() if len(countries) == 1 else "", hints


def _values_of(column: Column, source: str) -> list[str]:
    return [v for v, row in zip(column.values, column.rows, strict=True) if row.source == source]


def _name_order(columns: Sequence[Column], source: str) -> NameOrder | None:
    """A comma or a script tells the order by itself, so only the other names are asked."""
    for column in of_kind(columns, "name"):
        if source in column.sources and not column.owner and not column.group:
            names = [n for n in column.clean(_values_of(column, source)) if "," not in n]
            orders = [name_orders(name) for name in names if fold(name[:1]) == name[:1]]
            reverse = [second > first for first, second in orders if abs(first - second) > 0.3]
            if len(reverse) >= 5 and mean(reverse) >= 0.85:
                return "surname_first"
    return None


def _finished(name: str, found: Found, country: str) -> Field:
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
        for row, value in zip(column.rows[:MAX_ROWS], column.values, strict=False):
            values.setdefault(row.source, []).append(value)
        for source, own in values.items():
            filled = [value for value in own if value][:SAMPLE]
            telling = [value for value in filled if infer_day_first([value]) is not None]
            # Where nearly all dates begin with their year, the few others are typos.
            if len(telling) > len(filled) / 10 and (order := infer_day_first(telling)) is not None:
                orders[source] = order
    return orders


def _date_hints(
    fields: Mapping[str, Found], reasons: Mapping[str, str], sources: Mapping[str, Source]
) -> Iterator[str]:
    """Where sources differ in their order, each one's country decides it."""
    for name, found in fields.items():
        orders = _day_orders(found) if found.field.type == "date" and name not in reasons else {}
        for source, day_first in sorted(orders.items()) if len(set(orders.values())) > 1 else ():
            if day_first != (sources[source].country not in ("", "US")):
                yield (
                    f'{source} writes the {"day" if day_first else "month"} first in "{name}", '
                    "unlike other sources, so a date such as 03/04/1980 is misread. Give that "
                    "source a country that writes dates so, or export its dates as 1980-04-03."
                )


def _rows(tables: Sequence[Table], columns: Sequence[SpecColumn], total: int) -> Columns:
    step = total // MAX_ROWS + 1
    found: dict[str, list[str]] = {column.name: [] for column in columns}
    for table in tables:
        blank = [""] * len(table[0].rows[::step])
        for column in columns:
            own = [member.values[::step] for member in column.members if member in table]
            found[column.name] += map("".join, zip(blank, *own, strict=True))
    return found


def _detail(values: Sequence[str]) -> int:
    """Roughly how well a column tells entities apart: filled, and varied from its first words."""
    starts = Counter(" ".join(sorted(fold(value).split(), key=len)[-2:]) for value in values)
    filled = len(values) - starts.pop("", 0)
    return int(filled**4 / len(values) / (sum(count * count for count in starts.values()) or 1))
