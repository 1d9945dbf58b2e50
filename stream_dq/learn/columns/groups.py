"""Which columns of one table make one address, one name or one date."""

from collections.abc import Callable, Sequence
from itertools import count

from stream_dq.learn.columns.column import (
    STREETS,
    Column,
    Table,
    containment,
    is_independent,
    of_kind,
)
from stream_dq.learn.columns.owners import SHARED, variety

AREAS = ("city", "state", "postcode", "country")
ADDRESS_PARTS = ("house", "street2", "unit", "box", *AREAS)
DATE_PARTS = ("year", "month", "day")
ALONE = "alone"
"""The group of a column that could be part of an address, a name or a date, but is not."""

_WHOSE = ("other", "further", "former", "company")


def find_groups(table: Table) -> None:
    table = [column for column in table if column.filled or column.header.says()]
    _addresses(table)
    _names(table)
    _dates(table)


def list_path(column: Column) -> str:
    """The "addresses.*" of "addresses.*.city"."""
    return column.name[: column.name.rfind(".*") + 2] if column.is_nested else ""


def _addresses(table: Table) -> None:
    streets = sorted(of_kind(table, *STREETS), key=_is_secondary)
    heads: list[Column] = []
    for street in streets:
        same = next((head for head in heads if _is_same_address(head, street)), None)
        street.group = same.group if same else _free_group(street, heads)
        if not same:
            heads.append(street)
    parts = of_kind(table, *ADDRESS_PARTS)
    for part in parts:
        part.group = ALONE
    # Where the table runs backwards, a street's parts come before it.
    areas = of_kind(table, *AREAS)
    ahead = not areas or not streets or max(s.position for s in streets) < areas[-1].position
    for part, street in _pairs(parts, streets, lambda p, s: _distance(p, s, ahead)):
        part.group, part.owner = street.group, street.owner
    for part in of_kind(parts, *AREAS):
        # With no street of its own here, it may still belong to one that another source has.
        is_free = part.group == ALONE and not part.owner and not part.is_nested
        own = [c for c in [*streets, *of_kind(parts, part.kind)] if c.group == ""]
        if is_free and not part.header.has("elsewhere", "birth", "further", "former"):
            part.group = ALONE if any(c.sources & part.sources for c in own) else ""
    for country in of_kind(parts, "country"):
        if country.group == ALONE and (country.owner or country.header.has("former")):
            country.settle("category")  # As a `country` field it would govern the record.


def _is_secondary(column: Column) -> tuple[bool, ...]:
    is_further = bool(column.header.named("further", "former") - {"home"})
    return not column.filled, column.is_nested, is_further


def _is_same_address(*two: Column) -> bool:
    street, whole = sorted(two, key=lambda column: STREETS.index(column.kind))
    is_pair = (street.kind, whole.kind) == ("street", "whole_address")
    return is_pair and list_path(street) == list_path(whole) and containment(whole, street) >= 0.6


def _free_group(column: Column, heads: Sequence[Column]) -> str:
    """The first of "", "2", "3" that no earlier column has in the same sources."""
    if column.is_nested:
        return list_path(column)
    taken = {h.group for h in heads if h.sources & column.sources or not column.filled}
    names = (f"{column.owner}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)


def _pairs(
    parts: Sequence[Column], heads: Sequence[Column], cost: Callable[[Column, Column], float | None]
) -> list[tuple[Column, Column]]:
    """Each part with the head that costs least, and no head with two parts of a kind at once."""
    costs = [(cost(part, head), part, head) for part in parts for head in heads]
    possible = [(each, part, head) for each, part, head in costs if each is not None]
    chosen: dict[Column, Column] = {}
    for _, part, head in sorted(possible, key=lambda each: each[0]):
        rivals = (p for p, h in chosen.items() if h.group == head.group and p.kind == part.kind)
        if part not in chosen and all(
            p.filled and part.filled and not p.sources & part.sources for p in rivals
        ):
            chosen[part] = head
    return list(chosen.items())


def _distance(part: Column, street: Column, ahead: bool) -> float | None:
    """How unlikely the part is to belong to that street. None if it cannot."""
    own, streets = part.header.named(*_WHOSE), street.header.named(*_WHOSE)
    if list_path(part) != list_path(street) or part.header.has("elsewhere", "birth"):
        return None
    if part.filled and street.filled and not part.sources & street.sources:
        return None
    if own - streets - {"home"} or (part.header.words and streets and not own and street.owner):
        return None
    if part.kind in AREAS and not own and street.owner == SHARED and is_independent(part, street):
        return None
    if street.kind == "whole_address" and part.kind in ("house", "street2"):
        return None
    steps = part.position - street.position
    is_in_place = (steps > 0) == ahead or (part.kind == "house" and abs(steps) == 1)
    in_common = len(part.header.words & street.header.words)
    in_common += part.header.number == street.header.number > 0
    return abs(steps) + 100 * (not is_in_place) + 1000 * ((own != streets) - in_common)


def _names(table: Table) -> None:
    """A whole name belongs with the parts that it holds. Any other name is somebody else's."""
    own = [c for c in table if not c.owner and not c.header.has("former")]
    parts = of_kind(own, "surname") or of_kind(own, "given")
    names = of_kind(own, "name")

    def likelihood(one: Column) -> tuple[float, ...]:
        holds = sum(containment(one, each) > max(0.5, containment(each, one)) for each in names)
        is_plain = one.scores["name"] >= max(each.scores["name"] for each in names) - 0.35
        return holds, is_plain, *variety(one, names)

    wholes = sorted(names, key=likelihood, reverse=True)
    taken: list[Column] = []
    for whole in wholes:
        beside = [p for p in parts if containment(whole, p) < 0.5 and _mostly_together(whole, p)]
        if (beside and len(beside) == len(parts)) or any(_mostly_together(whole, t) for t in taken):
            whole.group = ALONE
        else:
            taken.append(whole)
    for column in of_kind(table, "given", "middle", "surname", "name", "title", "suffix"):
        column.group = list_path(column) or (
            "former" if column.header.has("former") else column.group
        )


def _mostly_together(one: Column, other: Column) -> bool:
    both = sum(1 for a, b in zip(one.values, other.values, strict=True) if a and b)
    return both > 0.5 * min(one.filled, other.filled)


def _dates(table: Table) -> None:
    years = [c for c in of_kind(table, "year", "date") if "year" in c.scores]
    months = of_kind(table, "month")
    for at, month in enumerate(months):
        month.group = f"date {at}"
    for column in of_kind(table, "day"):
        column.group = ALONE

    def cost(part: Column, month: Column) -> float | None:
        if not part.sources & month.sources:
            return None
        return abs(part.position - month.position) - 100 * len(
            part.header.words & month.header.words
        )

    kinds = {year: year.kind for year in years}
    for year in years:
        year.kind = "year"
    found = dict(_pairs([*years, *of_kind(table, "day")], months, cost))
    for part, month in found.items():
        part.group = month.group
    for year in years:
        # A year of birth alone is a vague date of birth, and lines up with one.
        alone = "date" if year.header.has("birth") else kinds[year]
        year.settle("year" if year in found else alone)
