"""From records to a spec's fields and sources. `infer_layout` lists the steps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.fields.parsing.placeholders import country_placeholders
from stream_dq.learn.columns.column import Table, read_tables
from stream_dq.learn.columns.context import settle_kinds
from stream_dq.learn.columns.fields import Found, make_fields, separator_hints
from stream_dq.learn.columns.groups import find_groups
from stream_dq.learn.columns.owners import find_owners
from stream_dq.learn.columns.settings import (
    date_hints,
    describe_sources,
    finished,
    with_own_settings,
)
from stream_dq.learn.columns.sources import SpecColumn, line_up
from stream_dq.learn.columns.types import recognize
from stream_dq.learn.columns.unfit import id_hints, left_out
from stream_dq.records import Change
from stream_dq.spec.fields import Field
from stream_dq.spec.sources import Source

MAX_ROWS = 4000

Columns = Mapping[str, Sequence[str]]


class Layout(NamedTuple):
    fields: dict[str, Field]
    sources: dict[str, Source]
    left_out: dict[str, str]
    """The fields that must never be compared, each with the reason."""
    hints: list[str]
    """Sentences for the user."""
    owners: dict[str, str]
    """The fields that seem to describe somebody else: "employer", "branch", "agent", "relative",
    "contact" or "maker" by their headers, or "shared" if many unrelated entities have one value."""
    found: dict[str, Found]
    """The columns behind each field."""


def infer_layout(records: Sequence[Change]) -> tuple[Layout, Columns]:
    """The layout of some records, and a sample of rows under the spec's column names."""
    tables = [understand(table) for table in read_tables(records) if table]
    columns = line_up(tables) if tables else []
    if not columns:
        raise InputError("the records have no fields to match on, besides their id and source.")
    found = make_fields(columns)
    reasons = left_out(found)
    sources, country, hints = describe_sources(records, tables, columns)
    sources = with_own_settings(sources, found)
    fields = {name: finished(name, each, country) for name, each in found.items()}
    for name, field in fields.items():
        if field.type == "country":
            values = (column.values for table in tables for column in table)
            fields[name] = replace(field, placeholders=country_placeholders(values))
    hints += [*id_hints(found, reasons), *date_hints(found, reasons, sources, country)]
    hints += separator_hints(found)
    owners = {name: each.owner for name, each in found.items() if each.owner}
    layout = Layout(fields, sources, reasons, hints, owners, found)
    return layout, _rows(tables, columns, len(records))


def understand(table: Table) -> Table:
    """The table, with each column's kind, owner and group."""
    table = [recognize(column) for column in table]
    settle_kinds([column for column in table if column.filled])
    find_owners(table)
    find_groups(table)
    return table


def _rows(tables: Sequence[Table], columns: Sequence[SpecColumn], total: int) -> Columns:
    step = total // MAX_ROWS + 1
    found: dict[str, list[str]] = {column.name: [] for column in columns}
    for table in tables:
        blank = [""] * len(table[0].rows[::step])
        for column in columns:
            own = [member.values[::step] for member in column.members if member in table]
            found[column.name] += map("".join, zip(blank, *own, strict=True))
    return found
