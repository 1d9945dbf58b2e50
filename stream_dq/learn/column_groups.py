"""Columns that make one field together."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, permutations

from stream_dq.learn.types import filled_values, header_says, header_type, share
from stream_dq.spec.fields import Field

_ADDRESS_ROLES = {
    "number": r"(street|house|st|building|bldg|addr\w*)_?(number|num|no|nr)",
    "unit": r"unit|apt|apartment|suite|flat",
    "street2": r"(addr\w*|street|line)_2",
}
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


def split_address(columns: Columns, types: Mapping[str, str]) -> Iterator[tuple[str, Field]]:
    roles: dict[str, str] = {}
    for column in columns:
        if role := address_role(column) or ("street" if types[column] == "address" else ""):
            roles.setdefault(role, column)
    if "street" not in roles:
        return
    for before, after in pairwise(columns):
        first, second = filled_values(columns[before]), filled_values(columns[after])
        if after == roles["street"] and share(first, r"\d{1,5}(\D.{0,3})?") > 0.9:
            if share(second, r"\d+ .*") < 0.2 and types[before] in ("number", "text"):
                roles = {"number": before} | roles
        elif before == roles["street"] and share(second, r"(AP|UNIT|STE|SUITE|FLAT|#).*") > 0.4:
            roles = roles if after in roles.values() else {"unit": after} | roles
    roles = dict(sorted(roles.items(), key=lambda each: list(columns).index(each[1])))
    if len(roles) > 1:
        yield "address", Field("address", roles)
