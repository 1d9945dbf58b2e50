"""Picking the keys that bring most matches together within a budget of comparisons."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_dq.learn.blocking import Floats, Matches, Trial

KEY_COST = 3.0
"""Keeping and looking up one key costs about as much as scoring this many candidates."""
WINDOW = 4
"""The neighbours that a record meets in an overflowed block."""


def choose_keys(
    trials: Sequence[Trial],
    matches: Matches,
    strangers: NDArray[np.bool_],
    expected: int,
    max_block: int,
) -> tuple[list[str], float]:
    """The keys, taken greedily, and the share of matches that they find.

    `strangers` marks one record of each entity or household in the sample.
    """
    most_keys = int(np.clip(6 * (1e6 / expected) ** 0.25, 6, 16))
    budget = float(np.clip(1e6 / expected, 4, 60))
    scale = max(expected / len(strangers), 1)
    tried = [_cover(trial, matches, strangers, scale, max_block) for trial in trials]
    covers = np.array([cover for cover, _ in tried], np.float32)
    wasted = np.array([waste for _, waste in tried])
    # The smaller the file, the less a wasted comparison matters.
    costs = KEY_COST * (1 + np.array([trial.fill for trial in trials])) / 2 + wasted * 4 / budget
    missed = (matches.weight / matches.weight.sum()).astype(np.float32)
    chosen: list[str] = []
    while len(chosen) < most_keys:
        gains = np.round((covers * missed).sum(axis=1, dtype=np.float64), 6) * (wasted <= budget)
        best = int(np.argmax(gains / costs))
        if gains[best] < np.clip(expected / 2e8, 1e-5, 2e-3):
            break
        chosen.append(trials[best].text)
        missed *= 1 - covers[best]
        covers[best] = 0
        budget -= wasted[best]
    return chosen, 1 - float(missed.sum())


def _cover(
    trial: Trial, matches: Matches, strangers: NDArray[np.bool_], scale: float, max_block: int
) -> tuple[Floats, float]:
    """Each match's chance to meet through a key, and the other candidates that a record gets."""
    codes, block, held = np.unique(trial.codes(), return_inverse=True, return_counts=True)
    held = held * (codes > 0)
    # Only a block's strangers grow in number with the file, and two may be there by chance.
    others = np.maximum(np.bincount(block, strangers) - 1, 0) * (codes > 0)
    growth = (scale - 1) * held / (others + 1)
    sizes = held + others * growth
    full = (held > max_block) | ((sizes > max_block) & (others > 1))

    ours = block[matches.left]
    shares = (ours == block[matches.right]) & (codes[ours] > 0)
    candidates = (held * np.maximum(sizes - 1, 0) / 2)[~full].sum() + WINDOW * held[full].sum()
    waste = max(candidates - matches.in_sample[shares & ~full[ours]].sum(), 0)
    meets = np.where(full[ours], WINDOW / np.maximum(sizes[ours], WINDOW), 1)
    return shares * meets, float(waste / len(block))
