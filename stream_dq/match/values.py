"""The tree of a value, such as `first(zip, 3) + name.surname`."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.source import SIDES, Side, Source
from stream_dq.records import Profile

Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Thing = TypeVar("Thing")

_DEEPEST_WRITTEN_OUT = 15
"""Each step opens three brackets. Python lets 200 be open, and a test may have opened 125."""


class Value:
    """The compiler makes one node for equal values, so a batch works each out once."""

    of: Callable[[Sequence[str]], str]
    """The value in one profile."""
    lists: tuple[str, ...] = ()
    """The fields of several values that it reads one value at a time."""
    required: tuple["Stored", ...] = ()
    """It is blank wherever one of these is."""
    several = False
    """Whether it may give several results, each of which makes a key."""
    most_keys = 0
    depth = 0
    """How many functions lie on the longest way to a stored value."""

    def column(self, profiles: Sequence[Profile], known: dict["Value", list[str]]) -> list[str]:
        """The value in each profile. It is taken from `known`, or else added to it."""
        if self not in known:
            known[self] = list(map(self.of, profiles))
        return known[self]

    def write(self, source: Source, side: Side) -> str:
        """An expression for the value on one side of a pair."""
        return source.once_a_row(side, self, source.call(self.of, side))


class Stored(Value):
    """What a profile holds at one position."""

    def __init__(self, position: int, lists: tuple[str, ...] = ()) -> None:
        self.of, self.lists, self.required = itemgetter(position), lists, (self,)
        self._position = position

    def write(self, source: Source, side: Side) -> str:
        return f"{side}[{self._position}]"


class Computed(Value):
    """A function of other values. If it `needs_all`, a blank argument gives a blank."""

    def __init__(
        self, function: Callable[..., str], arguments: Sequence[Value], *, needs_all: bool
    ) -> None:
        self.function, self.arguments = function, arguments
        self.lists = distinct(each.lists for each in arguments)
        self.required = distinct(each.required for each in arguments) if needs_all else ()
        self.several = any(each.several for each in arguments)
        self.depth = 1 + max((each.depth for each in arguments), default=0)
        match [each.of for each in arguments]:
            case [only]:
                self.of = lambda profile: function(only(profile))
            case [first, second]:
                self.of = lambda profile: function(first(profile), second(profile))
            case readers:
                self.of = lambda profile: function(*[read(profile) for read in readers])

    def write(self, source: Source, side: Side) -> str:
        if self.depth > _DEEPEST_WRITTEN_OUT:
            return super().write(source, side)
        arguments = [each.write(source, side) for each in self.arguments]
        return source.once_a_row(side, self, source.call(self.function, *arguments))

    def column(self, profiles: Sequence[Profile], known: dict[Value, list[str]]) -> list[str]:
        if self not in known:
            arguments = [each.column(profiles, known) for each in self.arguments]
            known[self] = list(map(self.function, *arguments))
        return known[self]


def write_present(source: Source, values: Sequence[Value]) -> str:
    """A test that both sides have the values. A blank in the profile spares computing them."""
    checked = distinct([*(each.required for each in values), values])
    return " and ".join(value.write(source, side) for value in checked for side in SIDES)


def distinct(groups: Iterable[Iterable[Thing]]) -> tuple[Thing, ...]:
    """All that the groups hold, once each and in order."""
    return tuple({each: None for group in groups for each in group})
