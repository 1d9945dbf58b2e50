"""Builds a cluster's golden record."""

from collections import Counter
from collections.abc import Mapping, Sequence

from stream_dq.events import ValueOrigin
from stream_dq.records import Member
from stream_dq.spec.model import Spec


class Survivor:
    def __init__(self, spec: Spec) -> None:
        self.columns = spec.columns

    def survive(
        self,
        members: Sequence[Member],
        master: Member,
        choices: Mapping[str, Member],
        sequence: int,
    ) -> tuple[dict[str, str], dict[str, ValueOrigin]]:
        """Each column's value and where it came from. `members` are sorted by source and id."""
        values, origins = {}, {}
        for index, column in enumerate(self.columns):
            if column in choices and choices[column].shown[index]:
                winner, rule = choices[column], "steward"
            elif filled := [member for member in members if member.shown[index]]:
                winner, rule = _best(filled, index), "most_frequent"
            else:
                continue
            values[column] = winner.shown[index]
            origins[column] = ValueOrigin(winner.source, winner.id, rule)
        return values, origins


def _best(filled: list[Member], index: int) -> Member:
    valid = [member for member in filled if not member.invalid >> index & 1] or filled
    counts = Counter(member.shown[index] for member in valid)
    best = min(counts, key=lambda value: (-counts[value], -len(value), value))
    return next(member for member in valid if member.shown[index] == best)
