"""Columns that make one field together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, permutations

from stream_dq.learn.columns.types import filled_values, header_says, header_type, share
from stream_dq.spec.fields import Field

_ADDRESS_ROLES = {
    "number": r"(street|house|st|building|bldg|addr\w*)_?(number|num|no|nr)",
    "unit": r"unit|apt|apartment|suite|flat",
    "street2": r"(addr\w*|street|line)_2",
    "country": r"country(?!_of)",
}
_AREA_ROLES = ("city", "state", "postcode", "country")
_ELSEWHERE = r"birth\w*|born|origin|issu\w*|licen[cs]e|citizen\w*"
_ENDS_IN_POSTCODE = r"(?!P\.? ?O|BOX)(\S+ ){3,}(\d{5}(-\d{4})?|[A-Z]\w{1,3} ?\d[A-Z]\w)"
_DATE_ROLES = {
    "year": (r"\w*year|yyyy|yy|yr|yob|y", r"(1[6-9]|20)\d\d(\.0)?"),
    "month": (
        r"\w*month|mm|mon?|m",
        r"(0?[1-9]|1[012])(\.0)?|(JAN|FEB|MA|APR|JU|AUG|SEP|OCT|NOV|DEC).*",
    ),
    "day": (r"\w*day|dd|dy|d", r"(0?[1-9]|[12]\d|3[01])(\.0)?"),
}

Columns = Mapping[str, Sequence[str]]


def middle_names(types: Mapping[str, str]) -> Iterator[tuple[str, Field]]:
    """A given name straight after another is a middle name, whatever its header."""
    for before, column in pairwise(types):
        if types[before] == types[column] == "given_name" and not header_type(column):
            yield f"middle_{column}", Field("given_name", (column,))


def split_dates(columns: Columns) -> Iterator[tuple[str, Field]]:
    """Three neighbouring columns that hold a year, a month and a day, in any order."""
    names = list(columns)
    fits = {name: _date_roles(name, filled_values(columns[name])) for name in names}
    for three in zip(names, names[1:], names[2:], strict=False):
        for roles in permutations(_DATE_ROLES):
            if all(role in fits[name] for role, name in zip(roles, three, strict=True)):
                fits |= dict.fromkeys(three, ())
                born = header_says(three[0], r"birth\w*|dob|born")
                yield (
                    "born" if born else "date",
                    Field("date", dict(zip(roles, three, strict=True))),
                )
                break


def _date_roles(column: str, values: Sequence[str]) -> tuple[str, ...]:
    fitting = [role for role, (_, shape) in _DATE_ROLES.items() if share(values, shape) >= 0.85]
    named = [role for role in fitting if header_says(column, _DATE_ROLES[role][0])]
    return tuple(named or fitting[:1])


def address_role(column: str) -> str:
    return next((role for role, words in _ADDRESS_ROLES.items() if header_says(column, words)), "")


def split_addresses(columns: Columns, types: Mapping[str, str]) -> Iterator[tuple[str, Field]]:
    """Each street column, with the columns of its address that come before the next street."""
    names = list(columns)
    kinds = {name: _address_kind(name, types[name]) for name in names}
    streets = [at for at, name in enumerate(names) if kinds[name] == "street"]
    # An address begins at its street, or at the house number just before it.
    starts = [at - (kinds[names[at - 1]] == "number") for at in streets[1:]]
    for street, start, end in zip(streets, [0, *starts], [*starts, len(names)], strict=False):
        roles: dict[str, str] = {}
        for name in [*names[street:end], *reversed(names[start:street])]:
            if kinds[name]:
                roles.setdefault(kinds[name], name)
        roles = _unnamed_roles(columns, types, roles) | roles
        if share(filled_values(columns[roles["street"]]), _ENDS_IN_POSTCODE) > 0.5:
            roles = {role: name for role, name in roles.items() if role not in _AREA_ROLES}
        if len(roles) > 1:
            in_order = sorted(roles.items(), key=lambda each: names.index(each[1]))
            yield "other_address" if start else "address", Field("address", dict(in_order))


def _address_kind(column: str, type: str) -> str:
    if header_says(column, _ELSEWHERE):
        return ""
    if type in _AREA_ROLES:
        return type
    role = address_role(column)
    if role and type not in ("email", "phone"):
        return role
    return "street" if type == "address" else ""


def _unnamed_roles(
    columns: Columns, types: Mapping[str, str], known: Mapping[str, str]
) -> dict[str, str]:
    """A house number just before the street, and a unit or a second line just after it."""
    names, roles = list(columns), {}
    for before, after in pairwise(columns):
        if known["street"] not in (before, after) or {before, after} <= {*known.values()}:
            continue
        first, second = filled_values(columns[before]), filled_values(columns[after])
        if after == known["street"] and share(first, r"\d{1,5}(\D.{0,3})?") > 0.9:
            if share(second, r"\d+ .*") < 0.2 and types[before] in ("number", "text"):
                roles["number"] = before
        elif before == known["street"] and share(second, r"(AP|UNIT|STE|SUITE|FLAT|#).*") > 0.4:
            roles["unit"] = after
    for before, line, after in zip(names, names[1:], names[2:], strict=False):
        between = (before, after) == (known["street"], known.get("city"))
        is_open = types[line] in ("text", "firm", "name") and not header_type(line)
        if between and is_open and line not in [*known.values(), *roles.values()]:
            roles["street2"] = line
    return roles
