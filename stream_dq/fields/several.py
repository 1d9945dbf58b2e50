"""Fields that hold several values of one kind, each read by the type for one such value."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from stream_dq.errors import SpecError
from stream_dq.fields.base import BLANK, PLACEHOLDER, Derive, FieldType, Standard
from stream_dq.fields.parsing.text import ENTITY, MAX_LENGTH
from stream_dq.records import ITEM
from stream_dq.spec.fields import Field, list_depth, listed
from stream_dq.spec.model import Spec

MAX_ITEMS = 200
"""Matching reads this many of a field's values, the first in sorted order. All are shown."""

_QUOTED = re.compile(r"""'([^'\\]*)'|"([^"\\]*)\"""")
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_QUOTED.pattern})(?:, ?|(?=\])))+\]")


class Item(NamedTuple):
    """One of a field's values."""

    standard: Standard
    raw: str
    places: dict[int, int]
    """For each role that it has a column for, that column's place in the field."""


class Items(Standard, gc=False):
    distinct: Sequence[Item] = ()
    """One item for each form for matching, in sorted order."""
    invalid: frozenset[int] = frozenset()


class Several(FieldType):
    """Each part is its items' parts, joined by ITEM. Their order and columns leave no trace."""

    def __init__(self, spec: Spec, name: str, kind: type[FieldType]) -> None:
        self.field = field = spec.fields[name]
        roles = list(field.columns) if isinstance(field.columns, dict) else []
        single = replace(field, several=False, separator="", columns={r: r for r in roles} or ())
        self.one = kind(replace(spec, fields={**spec.fields, name: single}), name)
        """The reader of one value."""
        self.parts, self.repeats = self.one.parts, self.one.repeats
        derived = {part: partial(_derive, each) for part, each in self.one.derived.items()}
        self.derived = {**derived, "raw": _raw}
        columns = field.column_names(name)
        self.roles = ("",) * len(columns)
        self._positions: list[tuple[dict[int, int], dict[int, int]]] = []
        """Each position's own columns, and those that it borrows from an earlier one."""
        taken: set[int] = set()
        for position in field.positions(name):
            at = {self.one.roles.index(role): columns.index(c) for role, c in position.items()}
            own = {role: place for role, place in at.items() if place not in taken}
            self._positions.append((own, {r: place for r, place in at.items() if r not in own}))
            taken.update(at.values())

    def read(self, values: Sequence[str]) -> Standard:
        found = list(self._items([items_in(text, self.field.separator) for text in values]))
        items = [item for item in found if item.standard.value or any(item.standard.shown)]
        if not items:
            return self.missing(min({i.standard.reason for i in found} - {BLANK}, default=BLANK))
        distinct = _distinct(items)[:MAX_ITEMS]
        flaws = {place: i.standard.reason for i in items for place in self._to_blame(i)}
        standards = [item.standard for item in distinct]
        unhandled = next((each for each in standards if not each.handled), None)
        return Items(
            ITEM.join([each.value for each in standards]),
            self._shown(items),
            {p: ITEM.join([each.parts.get(p, "") for each in standards]) for p in self.parts},
            min(flaws.values(), default=""),
            unhandled.pattern if unhandled else "",
            unhandled is None,
            distinct,
            frozenset(flaws),
        )

    def invalid_columns(self, standard: Standard) -> list[bool]:
        invalid = standard.invalid if isinstance(standard, Items) else ()
        return [place in invalid for place in range(len(self.roles))]

    def without_invalid(self, values: Sequence[str]) -> list[str]:
        """The valid items stay, even in a column that holds an invalid one."""
        cells = [items_in(text, self.field.separator) for text in values]
        for index in range(max(map(len, cells))):
            row = [cell[index : index + 1] or [""] for cell in cells]
            for item in self._items(row):
                for place in self._to_blame(item):
                    if index < len(cells[place]):
                        cells[place][index] = ""
        return [ITEM.join(cell) for cell in cells]

    def part_names(self) -> tuple[str, ...]:
        return self.one.part_names()

    def _items(self, cells: list[list[str]]) -> Iterator[Item]:
        for own, borrowed in self._positions:
            rows = zip_longest(*[cells[place] for place in own.values()], fillvalue="")
            for row in filter(any, dict.fromkeys(rows)):
                given = dict(zip(own, row, strict=True))
                if borrowed and not any(map(self.one.clean, row)):
                    continue  # A given name does not make a former name out of a blank surname.
                given |= {role: cells[place][0] for role, place in borrowed.items()}
                texts = [given.get(role, "") for role in range(len(self.one.roles))]
                yield Item(self.one.read(texts), " ".join(texts)[:MAX_LENGTH], own)

    def _to_blame(self, item: Item) -> list[int]:
        if item.standard.reason in ("", BLANK, PLACEHOLDER):
            return []
        blamed = self.one.invalid_columns(item.standard)
        return [place for role, place in item.places.items() if blamed[role]]

    def _shown(self, items: list[Item]) -> tuple[str, ...]:
        """Each column's own items. The columns of one position stay parallel."""
        shown = [""] * len(self.roles)
        for own, _ in self._positions:
            forms = (item.standard.shown for item in items if item.places is own)
            rows = sorted({tuple([form[role] for role in own]) for form in forms})
            for place, texts in zip(own.values(), zip(*rows, strict=True), strict=False):
                shown[place] = ITEM.join(texts) if any(texts) else ""
        return tuple(shown)


def items_in(text: str, separator: str) -> list[str]:
    """The values in a column's text. Blanks keep their places, as other columns run beside it."""
    texts = text.split(ITEM)
    if separator:
        texts = [item for each in texts for item in _bracketed(each) or _split(each, separator)]
    return [each.strip() for each in texts]


def _split(text: str, separator: str) -> list[str]:
    """The semicolon that ends "&amp;" separates nothing."""
    if not (separator.startswith(";") and "&" in text):
        return text.split(separator)
    items, start = [], 0
    for found in re.finditer(f"(?P<entity>{ENTITY};)|{re.escape(separator)}", text):
        if not found["entity"]:
            items.append(text[start : found.start()])
            start = found.end()
    return [*items, text[start:]]


def check_several(field: Field, name: str) -> None:
    """Refuse what only a field of several values can have, and what such a field cannot."""
    roles = field.columns if isinstance(field.columns, dict) else {}
    if field.several:
        if field.split or field.mixed:
            raise SpecError(f"several cannot go with {'split' if field.split else 'mixed'} = true.")
        _check_positions(field.positions(name), [len(listed(each)) for each in roles.values()])
    elif field.separator:
        raise SpecError("a separator stands between several values. Add several = true.")
    elif many := [role for role, columns in roles.items() if not isinstance(columns, str)]:
        raise SpecError(f'the role "{many[0]}" has a list of columns. Add several = true.')
    elif lists := list(filter(list_depth, field.column_names(name))):
        raise SpecError(f'"{lists[0]}" stands for every item of a list. Add several = true.')


def _check_positions(positions: list[dict[str, str]], lengths: list[int]) -> None:
    if len(set(lengths)) > 1 or not positions:
        raise SpecError(
            "its roles' columns go together by position, so each role needs as many as the "
            'others. Write "" where a position lacks a role.'
        )
    taken: set[str] = set()
    for number, position in enumerate(positions, 1):
        own = sorted(set(position.values()) - taken, key=lambda each: (list_depth(each), each))
        if not own:
            raise SpecError(f"position {number} has no column of its own. Leave it out.")
        if list_depth(own[0]) != list_depth(own[-1]):
            raise SpecError(
                f'"{own[0]}" and "{own[-1]}" make one value, so they need the same number of "*".'
            )
        taken.update(own)


def _bracketed(text: str) -> list[str]:
    """The items of a list that was exported as JSON, or by Python."""
    if not text.startswith("["):
        return []
    with suppress(ValueError, RecursionError):
        items = json.loads(text, parse_int=str, parse_float=str)
        if all(isinstance(item, str | None) for item in items):
            return [item or "" for item in items] or [""]
    return ["".join(each) for each in _QUOTED.findall(text)] if _PYTHON_LIST.fullmatch(text) else []


def _distinct(items: list[Item]) -> list[Item]:
    """Of two spellings of one value the fuller is kept, whichever came first."""

    def order(item: Item) -> tuple[str, int, str]:
        return item.standard.value, -sum(map(bool, item.standard.parts.values())), item.raw

    kept: dict[str, Item] = {}
    for item in sorted(items, key=order):
        kept.setdefault(item.standard.value, item)
    return [item for value, item in kept.items() if value]


def _derive(derive: Derive, standard: Standard) -> str:
    assert isinstance(standard, Items)
    return ITEM.join([derive(item.standard) for item in standard.distinct])


def _raw(standard: Standard) -> str:
    assert isinstance(standard, Items)
    return ITEM.join([item.raw for item in standard.distinct]).encode(errors="replace").decode()
