"""The places where a record keeps values of one kind: a home phone, a list of addresses."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from stream_dq.fields.registry import TYPES
from stream_dq.records import ITEM, StoredRecord
from stream_dq.spec.fields import list_depth
from stream_dq.spec.model import Spec

WHOLE = "whole"
Value = dict[str, str]
"""The display form of each role of one value."""


class Slot:
    """The columns that hold one value of a field, or one list of them."""

    def __init__(self, spec: Spec, name: str, roles: dict[str, str], taken: set[str]) -> None:
        field = spec.fields[name]
        self.roles = {role: column for role, column in roles.items() if column not in taken}
        """Its own columns. It may borrow others, as a former surname borrows the given name."""
        self.columns = tuple(self.roles.values())
        self._own = {role: spec.columns.index(column) for role, column in self.roles.items()}
        self.borrowed = {r: spec.columns.index(c) for r, c in roles.items() if c in taken}
        self.mask = sum(1 << index for index in self._own.values())
        names = [s.columns.get(c, c) for s in spec.sources.values() for c in self.columns]
        self.is_list = bool(field.separator) or any(map(list_depth, [*self.columns, *names]))
        self._order = ["", *TYPES[field.type].role_names] if field.type in TYPES else [""]
        self._comma = ", " if field.type == "address" else " "

    def values(self, member: StoredRecord) -> list[Value]:
        shown = member.shown
        borrowed = {role: shown[index].partition(ITEM)[0] for role, index in self.borrowed.items()}
        rows = zip_longest(*[shown[at].split(ITEM) for at in self._own.values()], fillvalue="")
        return [borrowed | dict(zip(self._own, row, strict=True)) for row in rows if any(row)]

    def line(self, value: Value) -> str:
        """A value as one text."""
        if whole := value.get("") or value.get(WHOLE):
            return whole
        text, last = "", ""
        for role in filter(value.get, self._order):
            gap = " " if last == "number" or role == "postcode" else self._comma
            text, last = f"{text}{gap if text else ''}{value[role]}", role
        return text


def slots_of(spec: Spec, name: str) -> list[Slot]:
    slots: list[Slot] = []
    for roles in spec.fields[name].positions(name):
        slots.append(Slot(spec, name, roles, {c for slot in slots for c in slot.columns}))
    return slots


@lru_cache(maxsize=4096)
def likeness(text: str) -> str:
    """Two texts with one likeness show the same value."""
    return " ".join(text.casefold().replace(",", " ").split())


def row_likeness(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(likeness, texts))
