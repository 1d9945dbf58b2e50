"""Picking the keys that bring most matches together within a budget of comparisons."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats, LikelyMatches, Trial
from stream_dq.learn.model.candidates import NEIGHBOURS

STARTS = 8
"""How many first keys the search tries."""
WINDOW = 2 * NEIGHBOURS
"""The neighbours that a record meets in an overflowed block."""
TIGHT = 0.5
"""Under one stranger a record, keys do not chain a large file into one inseparable set."""
GROWTH = 50
"""A spec's keys should still serve when the records have grown this many times."""
ROOMY = 60_000
"""Keys for more records than this are so tight that they have that room already."""
MADE_UP = 0.1
"""A sample holds too few of the hardest matches to choose keys for them. So more are made up, each
with the errors of two real ones, and together they weigh this much."""
PRICE, LEAST_PRICE, MOST_PRICE = 2e-8, 5e-4, 3e-3
"""The share of the matches that a key must find, for each record that holds it: 0.2% among 100,000.
Every later record of a stream pays for it too, so it has a floor. The ceiling bounds the loss."""
PAIRS_FOR_A_KEY = 5
"""So many strangers for each record cost as much as the key itself. Fewer would save little time,
and a loose key finds more than a sample shows, whose known matches are the easy ones."""


def choose_keys(
    trials: Sequence[Trial],
    matches: LikelyMatches,
    strangers: NDArray[np.bool_],
    expected: int,
    max_block: int,
) -> tuple[list[str], float]:
    """The keys, and the share of matches that they find.

    `strangers` marks one record of each entity or household in the sample.
    """

    def search(records: int, budget: float, weight: Floats) -> tuple[list[int], Floats]:
        scale = max(records / len(strangers), 1)
        if scale not in tried:
            covers = (_cover(each, matches, strangers, scale, max_block) for each in trials)
            tried[scale] = [(np.append(c, c[one] * (c[other] > 0)), waste) for c, waste in covers]
        found = _Search(tried[scale], [trial.fill for trial in trials], weight, records, budget)
        best = min(map(found.starting_with, found.promising()), key=found.loss, default=[])
        return best, found.missed(best).astype(float)

    tried: dict[float, list[tuple[Floats, float]]] = {}
    real = matches.weight / matches.weight.sum()
    made_up = len(real) // 2 + 1 if expected <= ROOMY else 0
    one, other = np.random.default_rng(0).choice(len(real), (2, made_up), p=real)
    weight = np.append(real, np.full(made_up, MADE_UP / max(made_up, 1)))
    if expected <= ROOMY:
        # First keys that will last, and then looser ones for the matches that those miss today.
        keys, missed = search(GROWTH * expected, _budget(GROWTH * expected), weight)
        more, missed = search(expected, _budget(expected), missed)
        keys += more
    else:
        keys, missed = search(expected, _budget(expected), weight)
        tight, missed_by_tight = search(expected, TIGHT, weight)
        # Loose keys take over twice as long. From 100,000 records they must find 1% more matches.
        if missed_by_tight.sum() - missed.sum() <= min(expected / 1e7, 0.01):
            keys, missed = tight, missed_by_tight
    return [trials[key].text for key in dict.fromkeys(keys)], 1 - float(missed[: len(real)].sum())


def _budget(records: int) -> float:
    """The comparisons that are no match, which each record may cost."""
    return float(np.clip(5e5 / records, TIGHT, 60))


class _Search:
    """Sets of keys, as their places among the trials. The larger the file, the dearer a key."""

    def __init__(
        self,
        tried: Sequence[tuple[Floats, float]],
        fills: Sequence[float],
        weight: Floats,
        expected: int,
        budget: float,
    ) -> None:
        self._most_keys = int(np.clip(5 * (1e6 / expected) ** 0.25, 5, 16))
        self._budget = budget
        self._covers = np.array([cover for cover, _ in tried], np.float32)
        self._wasted = np.array([waste for _, waste in tried])
        self._weight = weight.astype(np.float32)
        price = min(expected * PRICE, MOST_PRICE)
        held = max(price, LEAST_PRICE) * (1 + np.array(fills)) / 2
        self._costs = held + price * self._wasted / PAIRS_FOR_A_KEY
        """Each as the share of matches that the key must find to be worth having."""

    def promising(self) -> list[int]:
        gains = self._gains([])
        return [
            key for key in np.argsort(-gains, kind="stable")[:STARTS].tolist() if gains[key] > 0
        ]

    def starting_with(self, first: int) -> list[int]:
        keys = [first]
        while len(keys) < self._most_keys and (more := self._best_beside(keys)):
            keys += more
        # An early choice may add little to the later ones, so each is made again given the others.
        for key in list(keys):
            others = [each for each in keys if each != key]
            keys = min(others + self._best_beside(others), keys, key=self.loss)
        return keys

    def missed(self, keys: list[int]) -> NDArray[np.float32]:
        return np.asarray(self._weight * np.prod(1 - self._covers[keys], axis=0))

    def loss(self, keys: list[int]) -> float:
        return round(float(self.missed(keys).sum() + self._costs[keys].sum()), 6)

    def _best_beside(self, keys: list[int]) -> list[int]:
        gains = self._gains(keys)
        # While much is still missed, a key that leaves budget for the others is the better one.
        thrift = gains / (1 + self._wasted / self._budget)
        return [int(np.argmax(thrift))] if gains.max() > 0 else []

    def _gains(self, keys: list[int]) -> Floats:
        missed = self.missed(keys)
        rows = np.flatnonzero(missed)
        is_open = self._wasted <= self._budget - self._wasted[keys].sum()
        is_open[keys] = False
        found = (self._covers[is_open][:, rows] * missed[rows]).sum(axis=1, dtype=np.float64)
        gains = np.zeros(len(is_open))
        gains[is_open] = np.round(found, 6) - self._costs[is_open]
        return gains


def _cover(
    trial: Trial, matches: LikelyMatches, strangers: NDArray[np.bool_], scale: float, max_block: int
) -> tuple[Floats, float]:
    """Each match's chance to meet through a key, and the other candidates that a record gets."""
    block, held = trial.blocks, trial.sizes.astype(np.intp)
    # Only a block's strangers grow in number with the file, and two may be there by chance.
    others = np.maximum(np.bincount(block, strangers) - 1, 0) * (held > 0)
    growth = (scale - 1) * held / (others + 1)
    sizes = held + others * growth
    full = (held > max_block) | ((sizes > max_block) & (others > 1))

    ours = block[matches.left]
    shares = (ours == block[matches.right]) & (ours > 0)
    candidates = (held * np.maximum(sizes - 1, 0) / 2)[~full].sum() + WINDOW * held[full].sum()
    waste = max(candidates - matches.in_sample[shares & ~full[ours]].sum(), 0)
    meets = np.where(full[ours], WINDOW / np.maximum(sizes[ours], WINDOW), 1)
    return shares * meets, float(waste / len(block))
