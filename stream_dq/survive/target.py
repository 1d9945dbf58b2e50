"""What a list of rules decides: one column, or a group of columns that come from one record."""

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter, itemgetter
from typing import Any

from stream_dq.records import StoredRecord, readable

Members = Sequence[StoredRecord]
shown_of = attrgetter("shown")


class Target:
    """One column. Its value is that column's text."""

    def __init__(self, columns: Sequence[str], indexes: Sequence[int]) -> None:
        self.columns = tuple(columns)
        self.indexes = tuple(indexes)
        self.mask = sum(1 << index for index in indexes)
        self.value = itemgetter(*indexes)
        """From a record's `shown` to its value."""
        self.blank: Any = self.value([""] * (max(indexes) + 1))

    def values(self, members: Members) -> list[Any]:
        return list(map(self.value, map(shown_of, members)))

    def text(self, member: StoredRecord) -> str:
        return readable(" ".join(filter(None, [member.shown[index] for index in self.indexes])))

    def filled(self, member: StoredRecord) -> int:
        return sum(1 for index in self.indexes if member.shown[index])

    def length(self, value: Any) -> int:
        return len(value)

    def votes(self, values: list[Any], members: Members) -> dict[Any, int]:
        """How many records hold each value. `values` follow `members`."""
        votes = dict.fromkeys(values, 0)
        for at, member in enumerate(members):
            votes[values[at]] += member.copies
        return votes

    # These two are loops because a generator costs three times as much.
    def is_agreed(self, members: Members) -> bool:
        value = self.value
        first = value(members[0].shown)
        for member in members:  # noqa: SIM110
            if value(member.shown) != first:
                return False
        return True

    def has_invalid(self, members: Members) -> bool:
        for member in members:  # noqa: SIM110
            if member.invalid & self.mask:
                return True
        return False

    def without_invalid(self, members: Members) -> Members:
        """Drop the records with an invalid value, if a valid record has as much to give.

        So an address with a mistyped postcode loses to a whole one, but not to a bare state.
        """
        valid = 0
        for member in members:
            if valid < len(self.indexes) and not member.invalid & self.mask:
                valid = max(valid, self.filled(member))
        if not valid:
            return members
        return [m for m in members if not m.invalid & self.mask or self._sound(m) > valid]

    def _sound(self, member: StoredRecord) -> int:
        return sum(1 for at in self.indexes if member.shown[at] and not member.invalid >> at & 1)


class ColumnGroup(Target):
    """Several columns. Its value is the tuple of their texts."""

    def length(self, value: tuple[str, ...]) -> int:
        return len("".join(value))

    def votes(self, values: list[tuple[str, ...]], members: Members) -> dict[Any, int]:
        """A fragment also votes for each value that completes it, or it could outvote them."""
        counts = super().votes(values, members)
        votes = counts.copy()
        shapes = {value: tuple(map(bool, value)) for value in counts}
        if len(distinct := set(shapes.values())) > 1:
            fragments = {
                (shape, tuple(compress(value, shape))): counts[value]
                for value, shape in shapes.items()
                if any(shape)
            }
            for value, own in shapes.items():
                for shape in distinct - {own}:
                    votes[value] += fragments.get((shape, tuple(compress(value, shape))), 0)
        return votes


class GroupWithWhole(ColumnGroup):
    """Parts, and a column that holds them all. Records that agree on the parts vote together."""

    def __init__(self, columns: Sequence[str], indexes: Sequence[int], whole: str) -> None:
        super().__init__(columns, indexes)
        self._whole = self.columns.index(whole)

    def votes(self, values: list[tuple[str, ...]], members: Members) -> dict[Any, int]:
        votes = super().votes(list(map(self._parts, values)), members)
        return {value: votes[self._parts(value)] for value in values}

    def _parts(self, value: tuple[str, ...]) -> tuple[str, ...]:
        parts = (*value[: self._whole], "", *value[self._whole + 1 :])
        return parts if any(parts) else value
