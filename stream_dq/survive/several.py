"""Several values of one kind in a golden record: a home and a work phone, a list of addresses.

A `Slot` is one place for such values. A `Gathering` lists them all, and `Repeats` sees to it that
one phone is not both the home and the work phone while another is lost.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, zip_longest
from typing import NamedTuple

from stream_dq.events import ValueOrigin
from stream_dq.fields.registry import type_of
from stream_dq.records import ITEM, StoredRecord
from stream_dq.spec.fields import list_depth
from stream_dq.spec.model import Spec
from stream_dq.survive.contest import BY_VALUE, Contest
from stream_dq.survive.derived import GoldenSoFar
from stream_dq.survive.target import Members

WHOLE = "whole"
NOT_REPEATED = "not_repeated"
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
        self.kind = type_of(field)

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
        for role in filter(value.get, self.kind.role_names):
            if last == "number" or (last and role == "postcode"):
                text += " "
            elif last:
                text += self.kind.joiner
            text, last = text + value[role], role
        return text


def slots_of(spec: Spec, name: str) -> list[Slot]:
    slots: list[Slot] = []
    for roles in spec.fields[name].positions(name):
        slots.append(Slot(spec, name, roles, {c for slot in slots for c in slot.columns}))
    return slots


@lru_cache(maxsize=4096)
def loose_form(text: str) -> str:
    """Texts that differ only in letter case, commas and spaces show the same value."""
    return " ".join(text.casefold().replace(",", " ").split())


class Gathering(NamedTuple):
    """Columns that run in parallel, with an item in each for every value that `slots` hold."""

    columns: tuple[str, ...]
    slots: Sequence[Slot]
    row: Callable[[Slot, Value], tuple[str, ...]]

    def gather(self, members: Members) -> Iterator[tuple[str, str, ValueOrigin]]:
        """Each column that has a value, with that value and its origin."""
        givers: dict[tuple[str, ...], StoredRecord] = {}
        for member in members:
            for slot in self.slots:
                for value in slot.values(member):
                    givers.setdefault(self.row(slot, value), member)
        distinct: dict[tuple[str, ...], tuple[str, ...]] = {}
        for row in sorted(filter(any, givers)):
            distinct.setdefault(tuple(map(loose_form, row)), row)
        rows = self.slots[0].kind.distinct(list(distinct.values()))
        if not rows:
            return
        origin = ValueOrigin(givers[rows[0]].source, givers[rows[0]].id, "all_distinct")
        for column, texts in zip(self.columns, zip(*rows, strict=True), strict=True):
            if any(texts):
                yield column, ITEM.join(texts), origin


def list_gathering(slot: Slot, slots: Sequence[Slot]) -> Gathering:
    """A field's only list takes in the values of its plain columns too."""
    is_only = sum(each.is_list for each in slots) == 1 and not slot.borrowed
    return Gathering(
        slot.columns,
        slots if is_only else [slot],
        lambda _, value: tuple([value.get(role, "") for role in slot.roles]),
    )


def field_gathering(column: str, slots: Sequence[Slot]) -> Gathering:
    return Gathering((column,), slots, lambda slot, value: (slot.line(value),))


def fill_from_lists(slots: Sequence[Slot], golden: GoldenSoFar) -> None:
    """If only lists hold values, the first plain slot shows one, so that records have one shape."""
    plain = [slot for slot in slots if not slot.is_list]
    if not plain or any(column in golden.values for slot in plain for column in slot.columns):
        return
    offers = [
        (slot.line(value), not member.invalid & slot.mask, value, member)
        for member in golden.members
        for slot in slots
        if slot.is_list and not slot.borrowed
        for value in slot.values(member)
    ]
    if offers:
        votes = Counter[str]()
        for line, *_, member in offers:
            votes[line] += member.copies
        line, _, value, member = min(offers, key=lambda o: (not o[1], -votes[o[0]], o[0]))
        for role, column in plain[0].roles.items():
            golden.put(column, line if role == WHOLE else value.get(role, ""), member, "from_list")


def one_list_holds_all(slots: Sequence[Slot]) -> bool:
    lists = [slot for slot in slots if slot.is_list]
    return len(lists) == 1 and all(
        not slot.borrowed and slot.roles.keys() <= lists[0].roles.keys() for slot in slots
    )


class Repeats:
    """Plain slots for values of one kind. Only those with a contest of their own can change."""

    def __init__(self, slots: Sequence[Slot], contests: Mapping[tuple[str, ...], Contest]) -> None:
        self._slots = slots
        self._contests = {s: contests[s.columns] for s in slots if s.columns in contests}

    def mend(
        self, golden: GoldenSoFar, primary: StoredRecord | None, chosen: Collection[str]
    ) -> None:
        """Each change shows one more value, so this ends."""
        while self._mend_one(golden, primary, chosen):
            pass

    def _mend_one(
        self, golden: GoldenSoFar, primary: StoredRecord | None, chosen: Collection[str]
    ) -> bool:
        shown = {
            slot: loose_form(
                slot.line({r: golden.values.get(c, "") for r, c in slot.roles.items()})
            )
            for slot in self._slots
        }
        for one, other in combinations(self._slots, 2):
            if not shown[one] or shown[one] != shown[other] or _is_meant(golden, one, other):
                continue
            held = {slot: [_held(slot, m) for m in golden.members] for slot in (other, one)}
            holders = {slot: _holders(golden, held[slot], shown[slot]) for slot in held}
            for slot in sorted(held, key=holders.__getitem__):
                offers = [
                    member
                    for member, value in zip(golden.members, held[slot], strict=True)
                    if value and value not in shown.values() and not member.invalid & slot.mask
                ]
                if offers and slot in self._contests and slot.columns[0] not in chosen:
                    contest = self._contests[slot]
                    offered = contest.target.values(offers)
                    winner = contest.decide(offers, offered, golden.master, primary)[0]
                    for column, at in zip(slot.columns, contest.target.indexes, strict=True):
                        golden.put(column, winner.shown[at], winner, NOT_REPEATED)
                    return True
        return False


def _held(slot: Slot, member: StoredRecord) -> str:
    return next((loose_form(slot.line(value)) for value in slot.values(member)), "")


def _holders(golden: GoldenSoFar, held: Sequence[str], value: str) -> int:
    return sum(m.copies for m, own in zip(golden.members, held, strict=True) if own == value)


def _is_meant(golden: GoldenSoFar, one: Slot, other: Slot) -> bool:
    """A rule preferred a record that has the value twice, as when a landline was given up."""
    preferred = {
        (origin.source, origin.id)
        for origin in (_origin(golden, one), _origin(golden, other))
        if origin.rule.split()[0] not in (*BY_VALUE, NOT_REPEATED)
    }
    members = (each for each in golden.members if (each.source, each.id) in preferred)
    return any(_held(one, member) == _held(other, member) for member in members)


def _origin(golden: GoldenSoFar, slot: Slot) -> ValueOrigin:
    return next(golden.origins[column] for column in slot.columns if column in golden.origins)
