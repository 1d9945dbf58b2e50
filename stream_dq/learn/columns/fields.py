"""From the spec's columns to its fields: parts are joined, and several values become one field."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from keyword import iskeyword
from typing import NamedTuple

from stream_dq.fields.names.matching import is_middle_name
from stream_dq.fields.parsing.text import to_ascii
from stream_dq.learn.columns.column import STREETS, Column, filled_together
from stream_dq.learn.columns.groups import ADDRESS_PARTS, ALONE, DATE_PARTS
from stream_dq.learn.columns.sources import SpecColumn
from stream_dq.learn.columns.types import field_type_of, is_reference
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.flags import is_plain_opt_out, protective_value

_ADDRESS_ROLES = {kind: kind for kind in (*STREETS, *ADDRESS_PARTS)}
_ADDRESS_ROLES |= {"house": "number", "box": "po_box", "whole_address": "whole"}
_NAME_ROLES = {kind: kind for kind in ("title", "given", "middle", "surname", "suffix")}
_NAME_ROLES |= {"name": "whole"}
_CONTACTS = ("phone", "email", "website")
_MOST_STATUSES = 30
_UNRANKED = ("text", "category", "flag", "number", "amount", "identifier", "reference")
"""Every field of these types plays the same part, so their order does not matter."""

Roles = dict[str, SpecColumn]
"""The columns of one value, such as one address."""


class Found(NamedTuple):
    """A field that has no name yet."""

    wish: str
    field: Field
    columns: list[SpecColumn]

    @property
    def members(self) -> list[Column]:
        return [member for column in self.columns for member in column.members]

    @property
    def owner(self) -> str:
        if self.field.type in _CONTACTS and _is_anyones_own(self.columns[0]):
            return ""
        return self.columns[0].lead.owner


def make_fields(columns: Sequence[SpecColumn]) -> dict[str, Found]:
    """In the order of their columns, except that the entity's own lead those of their type."""
    rest, found = list(columns), []
    for make in (_addresses, _names, _stacked, _former_names, _dates, _contacts, _singles):
        for each in list(make(rest)):
            found.append(each)
            rest = [column for column in rest if column not in each.columns]
    found.sort(key=lambda each: min(map(columns.index, each.columns)))

    def place(one: Found) -> tuple[int, tuple[bool, ...]]:
        before = (o for o in found if o.field.type == one.field.type and _rank(o) < _rank(one))
        return max(map(found.index, [one, *before])), _rank(one)

    fields: dict[str, Found] = {}
    for each in sorted(found, key=place):
        fields[free_name(each.wish, fields)] = each
    return fields


def separator_hints(fields: Mapping[str, Found]) -> Iterator[str]:
    for name, found in fields.items():
        for member in found.members:
            if member.separator not in ("", found.field.separator):
                yield (
                    f'The lists in "{member.name}" are separated by {member.separator!r}, but the '
                    f'field "{name}" can have only one separator, {found.field.separator!r}. '
                    "They count as one value each until the two sources agree."
                )


def _rank(found: Found) -> tuple[bool, ...]:
    first = found.columns[0]
    if found.field.type in _UNRANKED:
        return ()
    is_aside = first.lead.group == ALONE or first.has("elsewhere", "handling", "former")
    is_not_birth = found.field.type == "date" and not first.has("birth")
    return not first.sources, bool(found.owner), is_aside, is_not_birth


def free_name(wish: str, taken: Mapping[str, Found]) -> str:
    name = fold_column(to_ascii(wish))
    if not name.isidentifier() or iskeyword(name) or name in (PRIOR, LOOKALIKE):
        name = f"field_{name}" if f"_{name}".isidentifier() else "field"
    while name in taken:
        name += "_"
    return name


def _by_group(columns: Sequence[SpecColumn], roles: Mapping[str, str]) -> dict[str, Roles]:
    """Each group's first column for each role. The main group comes first."""
    groups: dict[str, Roles] = {"": {}}
    for column in sorted(columns, key=lambda column: not column.sources):
        if column.kind in roles and column.lead.group != ALONE:
            groups.setdefault(column.lead.group, {}).setdefault(roles[column.kind], column)
    return {group: found for group, found in groups.items() if found}


def _is_list(columns: Sequence[SpecColumn]) -> bool:
    return any(column.lead.is_nested or column.separator for column in columns)


def _of_roles(wish: str, type: str, values: Sequence[Roles]) -> Found:
    """One field for these values, each of which has its own columns."""
    columns = list(dict.fromkeys(column for roles in values for column in roles.values()))
    if all(len(roles) == 1 for roles in values) and len({r for v in values for r in v}) == 1:
        return _of_columns(columns[0].name if len(columns) == 1 else wish, type, columns)
    several = len(values) > 1 or _is_list(columns)
    names: dict[str, str | tuple[str, ...]] = {}
    present = dict.fromkeys(role for roles in values for role in roles)
    for role in sorted(present, key="whole".__eq__):
        own = tuple(roles[role].name if role in roles else "" for roles in values)
        names[role] = own if len(own) > 1 else own[0]
    separator = max(column.separator for column in columns)
    return Found(wish, Field(type, names, several=several, separator=separator), columns)


def _of_columns(wish: str, type: str, columns: Sequence[SpecColumn]) -> Found:
    """One field in which each column holds whole values."""
    field = Field(
        type,
        tuple(column.name for column in columns),
        several=len(columns) > 1 or _is_list(columns),
        separator=max(column.separator for column in columns),
    )
    return Found(wish, field, list(columns))


def _addresses(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    groups = _by_group(columns, _ADDRESS_ROLES)
    has_street = [roles for roles in groups.values() if roles.keys() & {"street", "whole"}]
    own = [roles for roles in has_street if not _street_of(roles).lead.owner]
    if own:
        yield _of_roles("address", "address", own)
    for roles in has_street:
        if owner := _street_of(roles).lead.owner:
            yield _of_roles(f"{owner}_address", "address", [roles])


def _street_of(roles: Roles) -> SpecColumn:
    return roles.get("street") or roles["whole"]


def _names(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    """Parts stay fields of their own, unless there is a whole name, a title or a suffix too."""
    groups = _by_group([column for column in columns if not column.lead.owner], _NAME_ROLES)
    main, former = groups.get("", {}), groups.pop("former", {})
    values = [roles for roles in groups.values() if roles.keys() & {"given", "surname", "whole"}]
    roles = {role for each in [*values, former] for role in each}
    if not values or not roles & {"whole", "title", "suffix"}:
        return
    if "whole" in former:
        values.append({"whole": former["whole"]})
    for role in ("given", "surname"):
        if role in former:
            values.append(
                {r: main[r] for r in ("given", "surname") if r in main} | {role: former[role]}
            )
    yield _of_roles("name", "name", values)


def _stacked(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    """Where files were pasted below each other under their own headers, a name or a birth date
    stands in several columns, and no row fills two. Read as one text, they are one value."""
    for kind in ("given", "surname", "firm", "date"):
        own = [c for c in columns if c.kind == kind and c.sources and not c.lead.owner]
        own = [c for c in own if not c.has("former") and (kind != "date" or c.has("birth"))]
        pairs = combinations([member for column in own for member in column.members], 2)
        beside = [two for two in pairs if two[0].rows is two[1].rows]
        if beside and not _is_list(own) and not any(filled_together(*two, 1) for two in beside):
            names = tuple(column.name for column in own)
            yield Found(names[0], Field(field_type_of(kind), names), own)


def _former_names(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    """Former names are further values. But "apellido1" and "apellido2" are one surname."""
    for kind in ("given", "surname", "firm"):
        own = [column for column in columns if column.kind == kind and not column.lead.owner]
        main = [column for column in own if not column.has("former")]
        further = [column for column in own if column.has("former") or column.lead.is_nested]
        pieces = [*(c for c in columns if c.kind == "particle" and kind == "surname"), *main]
        if main and further:
            values = list(dict.fromkeys([main[0], *further]))
            yield _of_columns(main[0].name, field_type_of(kind), values)
        elif kind == "surname" and len(pieces) == 2 and _are_neighbours(*pieces):
            yield Found(main[0].name, Field(kind, tuple(c.name for c in pieces)), pieces)


def _are_neighbours(one: SpecColumn, other: SpecColumn) -> bool:
    return any(
        a.rows is b.rows and abs(a.position - b.position) == 1 and not _is_list([one, other])
        for a in one.members
        for b in other.members
    )


def _dates(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    dates = [column for column in columns if column.kind == "date" and not column.has("handling")]
    for group, roles in _by_group(columns, {part: part for part in DATE_PARTS}).items():
        if not group or len(roles) < 3:
            continue
        is_birth = any(column.has("birth") for column in roles.values())
        wish, parts = "born" if is_birth else "date", [roles[part] for part in DATE_PARTS]
        elsewhere = [date for date in dates if date.sources.isdisjoint(parts[0].sources)]
        is_open = not any(member.header.words for part in parts for member in part.members)
        if whole := next((d for d in elsewhere if is_open or d.has("birth") == is_birth), None):
            # Columns without roles are read as one text, and each record fills only one form.
            dates.remove(whole)
            yield Found(
                wish, Field("date", tuple(c.name for c in [*parts, whole])), [*parts, whole]
            )
        else:
            yield _of_roles(wish, "date", [roles])


def _contacts(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    for kind in _CONTACTS:
        own = [column for column in columns if column.kind == kind and _is_anyones_own(column)]
        if len(own) > 1:
            yield _of_columns(kind, kind, own)


def _is_anyones_own(column: SpecColumn) -> bool:
    """One source's "Phone" may be a switchboard, and the one lined up with it a mobile."""
    filled = [member for member in column.members if member.filled]
    return any(not member.owner for member in filled or column.members)


def _singles(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    for column in columns:
        # Matching knows a middle name from a given name by its field's name.
        wish, is_middle = column.name, column.kind == "middle"
        if column.kind in ("given", "middle") and is_middle != is_middle_name(wish):
            wish = f"middle_{wish}" if is_middle else "given_name"
        # And survivorship knows an opt-out by its field's name.
        if protective_value(wish) is None and _is_status_with_opt_outs(column):
            wish += "_opt_out"
        type = "reference" if is_reference(column.lead) else field_type_of(column.kind)
        yield _of_columns(wish, type, [column])


def _is_status_with_opt_outs(column: SpecColumn) -> bool:
    values = {value for member in column.members for value in member.counts}
    is_status = column.kind in ("category", "text") and len(values) <= _MOST_STATUSES
    return is_status and any(map(is_plain_opt_out, values))
