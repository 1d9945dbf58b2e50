"""The tree of a test, such as `exact(zip) and edits(city) <= 1`.

Each node answers for one pair (`holds`) and for a batch (`where`). In a batch it is asked only
about the pairs that are still undecided, so a dear measure runs on few of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.measures import Measure
from stream_dq.match.pairs import PairColumns
from stream_dq.match.values import Indexes, Mask, Texts, Value, distinct
from stream_dq.records import Profile

Compare = Callable[[Any, Any], Any]


class Measured:
    """A measure on its values. It has no result unless both sides have the `needed` ones."""

    def __init__(self, measure: Measure, values: Sequence[Value], needed: Sequence[Value]) -> None:
        self.measure, self.values, self.needed = measure, values, needed
        self.lists = distinct(each.lists for each in values)
        self.number: Callable[[Profile, Profile], float] = self.for_one_pair()
        """The result, or 0 if there is none."""

    def for_one_pair(
        self, compare: Compare | None = None, limit: float = 0
    ) -> Callable[[Profile, Profile], Any]:
        """The result, compared with a `limit` if there is one, or False if there is no result."""
        function, readers = self.measure.function, [each.of for each in self.values]
        read, guards = readers[0], [each.of for each in self.needed]

        def of_one_value(left: Profile, right: Profile) -> Any:
            ours, theirs = read(left), read(right)
            if guards and not (ours and theirs):
                return False
            return compare(function(ours, theirs), limit) if compare else function(ours, theirs)

        def of_several(left: Profile, right: Profile) -> Any:
            for guard in guards:
                if not (guard(left) and guard(right)):
                    return False
            arguments: list[str] = []
            for each in readers:
                arguments += each(left), each(right)
            return compare(function(*arguments), limit) if compare else function(*arguments)

        return of_several if readers[1:] else of_one_value

    def rows(self, batch: PairColumns, asked: Mask) -> Indexes:
        """Those of the pairs that have a result."""
        for value in self.needed:
            asked = batch.present(value, asked)
        return asked.nonzero()[0]

    def arguments(self, batch: PairColumns, rows: Indexes) -> list[Texts]:
        return [side for value in self.values for side in batch.read(value, rows)]

    def numbers(self, batch: PairColumns, asked: Mask) -> NDArray[np.float64]:
        numbers, rows = np.zeros(len(asked)), self.rows(batch, asked)
        numbers[rows] = self.numbers_at(batch, rows)
        return numbers

    def numbers_at(self, batch: PairColumns, rows: Indexes) -> NDArray[np.float64]:
        """Several levels often put limits on one number, so the batch keeps it for each pair."""
        key = (self.measure.function, *self.values)
        if key not in batch.numbers:
            batch.numbers[key] = batch.mask(True), np.empty(len(batch.left))
        unknown, numbers = batch.numbers[key]
        if len(new := rows[unknown[rows]]):
            arguments = self.arguments(batch, new)
            if self.measure.bulk:
                numbers[new] = self.measure.bulk(*arguments)
            else:
                numbers[new] = list(map(self.measure.function, *[a.tolist() for a in arguments]))
            unknown[new] = False
        return numbers[rows]


class Condition(ABC):
    lists: tuple[str, ...]
    """The fields of several values that it reads one value at a time."""
    measured: tuple[Measured, ...]
    """Its leaves, with named tests written out."""
    holds: Callable[[Profile, Profile], bool]

    @abstractmethod
    def where(self, batch: PairColumns, asked: Mask) -> Mask:
        """Those of the `asked` pairs for which it holds. It changes no mask that it is given."""


class MeasureHolds(Condition):
    """A measure is true or, given a way to `compare` it with a `limit`, is within that."""

    def __init__(
        self, measured: Measured, compare: Compare | None = None, limit: float = 0
    ) -> None:
        self.lists, self.measured = measured.lists, (measured,)
        self._compare, self._limit = compare, limit
        self.holds = measured.for_one_pair(compare, limit)

    def where(self, batch: PairColumns, asked: Mask) -> Mask:
        measured, held = self.measured[0], batch.mask(False)
        if len(rows := measured.rows(batch, asked)):
            held[rows] = self._answers(measured, batch, rows)
        return held

    def _answers(self, measured: Measured, batch: PairColumns, rows: Indexes) -> Any:
        measure, compare, limit = measured.measure, self._compare, self._limit
        if compare and measure.gives != "truth":
            return compare(measured.numbers_at(batch, rows), limit)
        arguments = measured.arguments(batch, rows)
        if measure.bulk:
            return compare(measure.bulk(*arguments), limit) if compare else measure.bulk(*arguments)
        results = map(measure.function, *[each.tolist() for each in arguments])
        answers = map(compare, results, repeat(limit)) if compare else results
        return np.fromiter(answers, bool, len(arguments[0]))


class _Junction(Condition):
    def __init__(self, conditions: Sequence[Condition]) -> None:
        self._conditions = conditions
        self.lists = distinct(each.lists for each in conditions)
        self.measured = tuple(leaf for each in conditions for leaf in each.measured)
        self._tests, self.holds = [each.holds for each in conditions], self._holds

    @abstractmethod
    def _holds(self, left: Profile, right: Profile) -> bool: ...


class AllHold(_Junction):
    def _holds(self, left: Profile, right: Profile) -> bool:
        for holds in self._tests:  # noqa: SIM110 (a generator costs three times as much)
            if not holds(left, right):
                return False
        return True

    def where(self, batch: PairColumns, asked: Mask) -> Mask:
        for condition in self._conditions:
            asked = condition.where(batch, asked)
            if not np.count_nonzero(asked):
                break
        return asked


class AnyHolds(_Junction):
    def _holds(self, left: Profile, right: Profile) -> bool:
        for holds in self._tests:  # noqa: SIM110
            if holds(left, right):
                return True
        return False

    def where(self, batch: PairColumns, asked: Mask) -> Mask:
        undecided = asked
        for condition in self._conditions:
            undecided = undecided ^ condition.where(batch, undecided)
            if not np.count_nonzero(undecided):
                break
        return asked ^ undecided


class NamedTest(Condition):
    """A test that several levels use. A batch works it out once for each pair."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self.lists, self.measured, self.holds = condition.lists, condition.measured, condition.holds

    def where(self, batch: PairColumns, asked: Mask) -> Mask:
        known, held = batch.answers.get(self) or (batch.mask(False), batch.mask(False))
        if np.count_nonzero(new := asked & ~known):
            known, held = known | new, held | self._condition.where(batch, new)
            batch.answers[self] = known, held
        return held & asked
