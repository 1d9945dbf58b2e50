"""The columns by which customers are screened: all that hold a name or a birth date.

Learning for duplicates leaves out a column that it is unsure of. Here that would hide an alias,
while a column too many only adds names that nobody has. So these tests err towards yes.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from statistics import median, pstdev
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.learn.columns.column import Column
from stream_dq.learn.columns.fields import Found, free_name
from stream_dq.learn.columns.layout import Layout
from stream_dq.learn.columns.settings import finished
from stream_dq.learn.columns.sources import SpecColumn
from stream_dq.spec.fields import Field

_PARTS = ("given", "middle", "particle", "surname")
_UNSURE = ("text", "category", "city", "street2", "identifier")
"""What a column of names is taken for if they are few, or in another script."""
_ALIAS = re.compile(
    r"ALIAS|\b[AFN] ?K ?AS?\b|KNOWN|VARIA|PSEUDON|SCRIPT\b|NATIVE|LATIN|CYRILLIC|ARABIC|TRANSLIT"
    r"|\b(?:ALT\w*|OTHER|FORMER|PREVIOUS|ORIGINAL) NAMES?\b"
)
_ABOUT_A_NAME = re.compile(r"TYPE|QUALITY|STRENGTH|LANG|COUNT\b|\bID\b|LIST|PROGRAM|REGIME|SOURCE")
_SEPARATORS = (";", "|", "\n", " / ")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d")
_ADULT, _BIRTHS_SPREAD = 18, 8
"""In years. Unlike the days on which people were listed, births are long ago and decades apart."""


class Screened(NamedTuple):
    layout: Layout
    names: list[str]
    births: list[str]
    """The fields of the layout that hold names, and those that hold birth dates."""


def screened_layout(layout: Layout) -> Screened:
    """Each name gets a field of its own, which may hold several. Other fields stay as they are."""
    columns = [column for found in layout.found.values() for column in found.columns]
    names = list(_name_fields([each for each in columns if any(map(_holds_names, each.members))]))
    taken = {column for found in names for column in found.columns}
    others = []
    for name, found in layout.found.items():
        if taken.isdisjoint(found.columns):
            others.append(found._replace(wish=name, field=layout.fields[name]))
        else:  # Such as the title beside the parts of a name.
            rest = [column for column in found.columns if column not in taken]
            others += [Found(each.name, Field("text", (each.name,)), [each]) for each in rest]

    births = _births(others)
    found_fields: dict[str, Found] = {}
    screened = Screened(layout._replace(fields={}, found=found_fields), [], [])
    for found in [*names, *others]:
        name, field = free_name(found.wish, found_fields), found.field
        if found in births:
            screened.births.append(name)
            field = _as_birth_dates(found)
        elif found in names:
            screened.names.append(name)
        found_fields[name] = found
        screened.layout.fields[name] = _without_own_column(name, field, found.wish)
    return screened


def sources_with(layout: Layout, fields: Sequence[str]) -> set[str]:
    """The sources that fill one of these fields."""
    columns = [column for name in fields for column in layout.found[name].columns]
    return {source for column in columns for source in column.sources}


def _without_own_column(name: str, field: Field, old_name: str) -> Field:
    columns = field.columns or (old_name,)
    return replace(field, columns=() if columns == (name,) else columns)


def _header_text(column: Column) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*", column.name)).upper()


def _is_alias(column: Column) -> bool:
    return bool(_ALIAS.search(_header_text(column)))


def _holds_names(column: Column) -> bool:
    header = column.header
    if _ABOUT_A_NAME.search(_header_text(column)) and column.kind not in ("name", *_PARTS):
        return False
    if _is_alias(column):
        return column.kind in ("name", "firm", *_PARTS, *_UNSURE)
    if column.kind == "firm":
        return column.owner in ("", "employer")
    if column.kind in ("name", *_PARTS):
        return not column.owner or not header.has("other")
    concepts = {concept.name for concept in header.concepts}
    return column.kind in _UNSURE and bool(concepts) and concepts <= {"name", "full name"}


def _name_fields(columns: Sequence[SpecColumn]) -> Iterator[Found]:
    """The parts that one source fills make one name, and so do those of an alias."""
    groups: dict[tuple[str, bool], list[SpecColumn]] = {}
    for column in columns:
        if column.kind not in _PARTS:
            field = Field("name", (column.name,), several=True, separator=_separator(column))
            yield Found(column.name, field, [column])
            continue
        for member in column.members:
            for source in sorted(member.sources):
                groups.setdefault((source, _is_alias(member)), []).append(column)
    has_whole = any(column.kind not in _PARTS for column in columns)
    for parts in dict.fromkeys(map(tuple, groups.values())):
        yield Found("name_in_parts" if has_whole else "name", _of_parts(parts), list(parts))


def _of_parts(parts: Sequence[SpecColumn]) -> Field:
    own = [each for each in parts if not each.has("former")] or parts
    roles = {each.kind: each.name for each in own}
    if len(roles) < len(own) or "particle" in roles:
        # Lists number the parts of a name, up to six. They are read as one text.
        return Field("name", tuple(each.name for each in parts))
    positions = [roles, *(roles | {each.kind: each.name} for each in parts if each not in own)]
    separator = max(each.separator for each in parts)
    if len(positions) == 1:
        return Field("name", {**roles}, several=True, separator=separator)
    kinds = dict.fromkeys(each.kind for each in parts)
    columns = {kind: tuple(position.get(kind, "") for position in positions) for kind in kinds}
    return Field("name", {**columns}, several=True, separator=separator)


def _separator(column: SpecColumn) -> str:
    """One cell with a semicolon makes a list. A comma may only put the surname first."""
    cells = [cell for member in column.members for cell in member.counts]
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in cell for cell in cells))
    if any(separator in cell for cell in cells):
        return separator
    with_commas = [cell.split(",") for cell in cells if "," in cell]
    of_whole_names = sum(all(" " in item.strip() for item in items) for items in with_commas)
    is_list = any(map(_is_alias, column.members)) and of_whole_names > len(with_commas) / 2
    return "," if is_list else column.separator or ";"


def _births(fields: Sequence[Found]) -> list[Found]:
    """Those that their headers name, and for a source with none of these, those that look so."""
    dated = [each for each in fields if each.field.type == "date" or _has_years(each)]
    named = [each for each in dated if any(column.has("birth") for column in each.columns)]
    covered = {source for each in named for column in each.columns for source in column.sources}
    for found in dated:
        is_needed = any(column.sources - covered for column in found.columns)
        if is_needed and found not in named and _looks_like_births(found):
            named.append(found)
    return named


def _has_years(found: Found) -> bool:
    """A list's dates may be too vague to have been taken for dates."""
    sample = found.columns[0].lead.sample
    return len(found.columns) == 1 and len(_years(sample)) > len(sample) / 2


def _looks_like_births(found: Found) -> bool:
    if any(column.has("handling") for column in found.columns):
        return False
    years = _years([text for column in found.columns for text in column.lead.sample])
    if len(years) < 2 or found.field.type not in ("date", "year", "text"):
        return False
    return median(years) <= date.today().year - _ADULT and pstdev(years) >= _BIRTHS_SPREAD


def _years(texts: Sequence[str]) -> list[int]:
    return [int(found[0]) for found in map(_YEAR.search, texts) if found]


def _as_birth_dates(found: Found) -> Field:
    field = found.field
    if field.type != "date":
        dates = Field("date", (found.columns[0].name,), separator=field.separator)
        field = finished(found.wish, found._replace(field=dates), "")
    is_one_text = isinstance(field.columns, tuple) and len(field.columns) > 1
    return field if is_one_text else replace(field, several=True)
