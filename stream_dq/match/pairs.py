"""The pairs of profiles that are to be compared, one by one or as columns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import gt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.values import Indexes, Mask, ProfileColumns, Stored, Texts, Value
from stream_dq.records import Profile

FEW = 150
"""Up to this many pairs are compared one by one: each step on columns has a fixed cost."""

Ends = NDArray[np.integer[Any]]


class Pairs:
    def __init__(self, profiles: Sequence[Profile], left: Ends, right: Ends) -> None:
        self.profiles, self.left, self.right = profiles, left, right

    def __len__(self) -> int:
        return len(self.left)

    def __iter__(self) -> Iterator[tuple[Profile, Profile]]:
        at = self.profiles.__getitem__
        return zip(map(at, self.left.tolist()), map(at, self.right.tolist()), strict=True)

    def subset(self, rows: Indexes | Mask) -> "Pairs":
        return Pairs(self.profiles, self.left[rows], self.right[rows])

    @cached_property
    def columns(self) -> "PairColumns":
        """They hold only the profiles that some pair has."""
        used = np.zeros(len(self.profiles), bool)
        used[self.left] = used[self.right] = True
        profiles = list(map(self.profiles.__getitem__, used.nonzero()[0].tolist()))
        row = used.cumsum() - 1
        return PairColumns(profiles, row[self.left], row[self.right])


class PairColumns:
    """A batch's values on both sides of its pairs. A mask has a place for every pair."""

    def __init__(self, profiles: Sequence[Profile], left: Indexes, right: Indexes) -> None:
        self.table = ProfileColumns(profiles)
        self.left, self.right = left, right
        self.answers: dict[object, tuple[Mask, Mask]] = {}
        """For each named test, the pairs that it was asked about and those where it held."""
        self.numbers: dict[object, tuple[Mask, NDArray[np.float64]]] = {}
        """For each measure on its values, the pairs that it has not measured, and its results."""
        self._present: dict[Value, Mask] = {}

    def mask(self, everywhere: bool) -> Mask:
        return np.ones(len(self.left), bool) if everywhere else np.zeros(len(self.left), bool)

    def read(self, value: Value, rows: Indexes) -> tuple[Texts, Texts]:
        return self.table.read(value, self.left[rows]), self.table.read(value, self.right[rows])

    def present(self, value: Value, asked: Mask) -> Mask:
        """Those of the pairs where both sides have the value."""
        for stored in value.required:
            if stored not in self._present:
                filled = self.table.stored(stored).astype(bool)
                self._present[stored] = filled[self.left] & filled[self.right]
            asked = asked & self._present[stored]
        if not isinstance(value, Stored) and len(rows := asked.nonzero()[0]):
            ours, theirs = self.read(value, rows)
            asked = self.mask(False)
            asked[rows] = ours.astype(bool) & theirs.astype(bool)
        return asked


def ordered_pairs(profiles: Sequence[Profile], left: Ends, right: Ends) -> Pairs:
    """With the lesser profile first, which makes every measure symmetric."""
    if left is right:
        return Pairs(profiles, left, right)
    at = profiles.__getitem__
    turned = np.fromiter(map(gt, map(at, left.tolist()), map(at, right.tolist())), bool, len(left))
    return Pairs(profiles, np.where(turned, right, left), np.where(turned, left, right))
