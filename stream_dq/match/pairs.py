"""The pairs of profiles that are to be compared."""

from collections.abc import Callable, Sequence
from operator import gt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.values import Indexes, Mask, Thing
from stream_dq.records import Profile

Ends = NDArray[np.integer[Any]]


class Pairs:
    def __init__(self, profiles: Sequence[Profile], left: Ends, right: Ends) -> None:
        self.profiles, self.left, self.right = profiles, left, right

    def __len__(self) -> int:
        return len(self.left)

    def subset(self, rows: Indexes | Mask) -> "Pairs":
        return Pairs(self.profiles, self.left[rows], self.right[rows])

    def converted(self, convert: Callable[[Profile], Thing]) -> tuple[list[Thing], list[Thing]]:
        """The left and the right ends. Each profile that some pair has is converted once."""
        used = np.zeros(len(self.profiles), bool)
        used[self.left] = used[self.right] = True
        places = used.nonzero()[0]
        profiles = map(self.profiles.__getitem__, places.tolist())
        made = np.empty(len(used), object)
        made[places] = np.fromiter(map(convert, profiles), object, len(places))
        return made[self.left].tolist(), made[self.right].tolist()


def ordered_pairs(profiles: Sequence[Profile], left: Ends, right: Ends) -> Pairs:
    """With the lesser profile first, which makes every measure symmetric."""
    if left is right:
        return Pairs(profiles, left, right)
    at = profiles.__getitem__
    turned = np.fromiter(map(gt, map(at, left.tolist()), map(at, right.tolist())), bool, len(left))
    return Pairs(profiles, np.where(turned, right, left), np.where(turned, left, right))
