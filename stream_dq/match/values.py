"""The tree of a value, such as `first(zip, 3) + name.surname`, and its columns in a batch."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_dq.records import Profile

Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]
Thing = TypeVar("Thing")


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

    def column(self, profiles: Sequence[Profile], known: dict["Value", list[str]]) -> list[str]:
        """The value in each profile. It is taken from `known`, or else added to it."""
        if self not in known:
            known[self] = list(map(self.of, profiles))
        return known[self]


class Stored(Value):
    """What a profile holds at one position."""

    def __init__(self, position: int, lists: tuple[str, ...] = ()) -> None:
        self.of, self.lists, self.required = itemgetter(position), lists, (self,)


class Computed(Value):
    """A function of other values. If it `needs_all`, a blank argument gives a blank."""

    def __init__(
        self, function: Callable[..., str], arguments: Sequence[Value], *, needs_all: bool
    ) -> None:
        self.function, self.arguments = function, arguments
        self.lists = distinct(each.lists for each in arguments)
        self.required = distinct(each.required for each in arguments) if needs_all else ()
        self.several = any(each.several for each in arguments)
        match [each.of for each in arguments]:
            case [only]:
                self.of = lambda profile: function(only(profile))
            case [first, second]:
                self.of = lambda profile: function(first(profile), second(profile))
            case readers:
                self.of = lambda profile: function(*[read(profile) for read in readers])

    def column(self, profiles: Sequence[Profile], known: dict[Value, list[str]]) -> list[str]:
        if self not in known:
            arguments = [each.column(profiles, known) for each in self.arguments]
            known[self] = list(map(self.function, *arguments))
        return known[self]


class ProfileColumns:
    """Values in many profiles. One is computed when it is first asked for, and then kept."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles
        self._columns: dict[Value, Texts] = {}
        self._unknown: dict[Value, Mask] = {}

    def stored(self, value: Value) -> Texts:
        if value not in self._columns:
            self._columns[value] = _texts(map(value.of, self.profiles), len(self.profiles))
        return self._columns[value]

    def read(self, value: Value, rows: Indexes) -> Texts:
        if not isinstance(value, Computed):
            return self.stored(value)[rows]
        if value not in self._columns:
            self._columns[value] = np.empty(len(self.profiles), object)
            self._unknown[value] = np.ones(len(self.profiles), bool)
        column, unknown = self._columns[value], self._unknown[value]
        wanted = np.zeros(len(unknown), bool)
        wanted[rows] = True
        if len(new := (wanted & unknown).nonzero()[0]):
            arguments = [self.read(each, new).tolist() for each in value.arguments]
            column[new] = _texts(map(value.function, *arguments), len(new))
            unknown[new] = False
        return column[rows]


def distinct(groups: Iterable[Iterable[Thing]]) -> tuple[Thing, ...]:
    """All that the groups hold, once each and in order."""
    return tuple({each: None for group in groups for each in group})


def _texts(values: Iterable[str], count: int) -> Texts:
    return np.fromiter(values, object, count)
