"""Golden columns that hold every distinct value of a field of several values."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stream_dq.events import ValueOrigin
from stream_dq.records import ITEM, StoredRecord, readable
from stream_dq.survive.derived import GoldenSoFar
from stream_dq.survive.slots import WHOLE, Slot, Value, row_likeness
from stream_dq.survive.target import Members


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
            distinct.setdefault(row_likeness(row), row)
        if not (rows := list(distinct.values())):
            return
        origin = ValueOrigin(givers[rows[0]].source, givers[rows[0]].id, "all_distinct")
        for column, texts in zip(self.columns, zip(*rows, strict=True), strict=True):
            if any(texts):
                # A semicolon inside an item would put parallel columns out of step.
                items = [text.replace(";", ",") for text in texts] if self.columns[1:] else texts
                yield column, readable(ITEM.join(items)), origin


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
