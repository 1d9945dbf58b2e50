"""The tree of a test, such as `exact(zip) and edits(city) <= 1`.

Each node writes itself as a Python expression (see source.py).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

from stream_dq.match.measures import Measure
from stream_dq.match.source import SIDES, Source
from stream_dq.match.values import Value, distinct, write_present

Sign = Literal["<", "<=", ">", ">=", "=="]


class Measured:
    """A measure on its values. It has no result unless both sides have the `needed` ones."""

    def __init__(self, measure: Measure, values: Sequence[Value], needed: Sequence[Value]) -> None:
        self.measure, self.values, self.needed = measure, values, needed
        self.lists = distinct(each.lists for each in values)

    def write_result(self, source: Source) -> str:
        arguments = [value.write(source, side) for value in self.values for side in SIDES]
        if self.measure.inline:
            return self.measure.inline.format(*arguments)
        return source.call(self.measure.function, *arguments)

    def write_guarded(self, source: Source, expression: str) -> str:
        """`expression`, or False if the measure has no result."""
        if not self.needed:
            return f"({expression})"
        return f"({expression} if {write_present(source, self.needed)} else False)"


class Condition(ABC):
    lists: tuple[str, ...]
    """The fields of several values that it reads one value at a time."""
    measured: tuple[Measured, ...]
    """Its leaves, with named tests written out."""
    depth = 0
    """How many junctions and named tests lie on the longest way to a leaf."""

    @abstractmethod
    def write(self, source: Source) -> str:
        """An expression, in brackets, that is true where the test holds."""

    def with_own_search(self, search: "Search") -> "Condition":
        """The same test, in which each piece that reads lists tries their values by itself.

        Three lists of two values then cost 12 tries for a pair, in place of 64.
        """
        return search(self) if self.lists else self


Search = Callable[[Condition], Condition]
"""Makes a test that holds if the given one does for any values of its lists."""


class IsTrue(Condition):
    def __init__(self, measured: Measured) -> None:
        self.lists, self.measured = measured.lists, (measured,)

    def write(self, source: Source) -> str:
        measured = self.measured[0]
        return measured.write_guarded(source, measured.write_result(source))


class WithinLimit(Condition):
    def __init__(self, measured: Measured, sign: Sign, limit: float) -> None:
        self.lists, self.measured = measured.lists, (measured,)
        self._sign, self._limit = sign, limit

    def write(self, source: Source) -> str:
        measured = self.measured[0]
        # Several levels often put limits on one number.
        number = source.once_a_pair(measured.write_result(source))
        return measured.write_guarded(source, f"{number} {self._sign} {source.name(self._limit)}")


class Junction(Condition):
    def __init__(self, word: Literal["and", "or"], conditions: Sequence[Condition]) -> None:
        self._word, self._conditions = word, conditions
        self.lists = distinct(each.lists for each in conditions)
        self.measured = tuple(leaf for each in conditions for leaf in each.measured)
        self.depth = 1 + max(each.depth for each in conditions)

    def write(self, source: Source) -> str:
        tests = [each.write(source) for each in self._conditions]
        return "(" + f" {self._word} ".join(tests) + ")"

    def with_own_search(self, search: Search) -> Condition:
        share_a_list = len(self.lists) < sum(len(each.lists) for each in self._conditions)
        if self._word == "and" and share_a_list:  # They must hold for the same value.
            return search(self)
        return Junction(self._word, [each.with_own_search(search) for each in self._conditions])


class NamedTest(Condition):
    """A test that several levels use."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self.lists, self.measured = condition.lists, condition.measured
        self.depth = 1 + condition.depth

    def write(self, source: Source) -> str:
        return source.once_a_pair(self._condition.write(source))
