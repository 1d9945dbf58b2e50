"""Crossed columns: a phone must not be both the home and the work phone while another is lost."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from stream_dq.events import ValueOrigin
from stream_dq.records import StoredRecord
from stream_dq.survive.contest import BY_VALUE, Contest
from stream_dq.survive.derived import GoldenSoFar
from stream_dq.survive.slots import Slot, likeness

NOT_REPEATED = "not_repeated"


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
            slot: likeness(slot.line({r: golden.values.get(c, "") for r, c in slot.roles.items()}))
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
    return next((likeness(slot.line(value)) for value in slot.values(member)), "")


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
