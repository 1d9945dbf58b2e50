"""Rules that make a value instead of choosing a record's: all_distinct, copy and sequence."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.events import ValueOrigin
from stream_dq.fields.registry import type_of
from stream_dq.records import ITEM, StoredRecord, listed
from stream_dq.spec.model import Spec
from stream_dq.survive.reading import field_of
from stream_dq.survive.rules import Settings
from stream_dq.survive.target import Members


class GoldenSoFar(NamedTuple):
    """A cluster, and its golden record so far."""

    members: Members
    master: StoredRecord
    sequence: int
    values: dict[str, str]
    origins: dict[str, ValueOrigin]

    def put(self, column: str, value: str, member: StoredRecord, rule: str) -> None:
        """A blank value takes the column out."""
        self.values[column] = value
        self.origins[column] = ValueOrigin(member.source, member.id, rule)
        if not value:
            del self.values[column], self.origins[column]


Derive = Callable[[GoldenSoFar], tuple[str, ValueOrigin] | None]


def _all_distinct(settings: Settings, column: str, spec: Spec) -> Derive:
    read = settings.text("all_distinct") if settings.has("all_distinct") else column
    separator = settings.text("separator", '"; "') if settings.has("separator") else None
    if read not in spec.columns:
        raise SpecError(
            f'"all_distinct" reads "{read}", which is not a column of any field. '
            + did_you_mean(read, spec.columns)
        )
    index = spec.columns.index(read)
    is_several = any(f.several and read in f.column_names(n) for n, f in spec.fields.items())
    distinct = type_of(spec.fields[field_of(spec, read)]).distinct

    def derive(cluster: GoldenSoFar) -> tuple[str, ValueOrigin] | None:
        filled = [member for member in cluster.members if member.shown[index]]
        givers = [member for member in filled if not member.invalid >> index & 1] or filled
        if is_several:  # One invalid item must not take the others of its list with it.
            givers = filled
        items = {item for member in givers for item in member.shown[index].split(ITEM) if item}
        values = [item for (item,) in distinct([(item,) for item in sorted(items)])]
        if not values:
            return None
        first = next(member for member in givers if values[0] in member.shown[index].split(ITEM))
        text = listed(ITEM.join(values)) if separator is None else separator.join(values)
        return text, ValueOrigin(first.source, first.id, "all_distinct")

    return derive


def _copy(settings: Settings, _: str, __: Spec) -> Derive:
    original = settings.text("copy")

    def derive(cluster: GoldenSoFar) -> tuple[str, ValueOrigin] | None:
        if original not in cluster.values:
            return None
        origin = cluster.origins[original]
        return cluster.values[original], ValueOrigin(origin.source, origin.id, "copy")

    return derive


def _sequence(_: Settings, __: str, ___: Spec) -> Derive:
    return lambda cluster: (
        str(cluster.sequence),
        ValueOrigin(cluster.master.source, cluster.master.id, "sequence"),
    )


DERIVED: dict[str, Callable[[Settings, str, Spec], Derive]] = {
    "all_distinct": _all_distinct,
    "copy": _copy,
    "sequence": _sequence,
}


def lineage(column: str, derived: Mapping[str, Settings], spec: Spec) -> list[str]:
    """`column`, then the column that it copies, and so on to one that is no copy."""
    line = [column]
    while line[-1] in derived and derived[line[-1]].name == "copy":
        original = derived[line[-1]].text("copy")
        if original in line:
            raise SpecError(f"the copies go round in a circle: {' -> '.join([*line, original])}.")
        if original not in derived and original not in spec.columns:
            hint = did_you_mean(original, [*spec.columns, *derived])
            raise SpecError(f'"{line[-1]}" copies "{original}", which is not a column. {hint}')
        line.append(original)
    return line
