"""Logistic regression in bits, with a prior on the weights and an order among them."""

from collections.abc import Sequence

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes

LN2 = np.log(2)
_MOST_STEPS = 30
_LONGEST_STEP = 3.0
"""In bits. Newton's method overshoots where the pairs are nearly separable."""
_CLOSE_ENOUGH = 0.01
_STIFFNESS = 1e4
"""The penalty on the square of a broken order. It leaves less than rounding would."""


def chance(bits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp2(-bits.clip(-60, 60))))


def smoothed_shares(counts: Floats | Indexes) -> Floats:
    """Half a count is added to each, so that none is impossible."""
    return np.asarray((counts + 0.5) / (counts + 0.5).sum())


def logistic(
    rows: Floats,
    yes: Floats,
    no: Floats,
    start: Floats,
    spread: Floats,
    offset: Floats | float = 0,
    ordered: Sequence[tuple[int, int]] = (),
    guess: Floats | None = None,
) -> Floats:
    """The likeliest weights, if each is expected within its `spread` of its `start`.

    A row counts `yes` times as a match and `no` times as none, and `offset` is added to its bits.
    Of each pair of columns in `ordered`, the first weighs at least as much as the second.
    A `guess` near the result, such as that of an earlier fit, only saves time.
    """
    gaps = np.zeros((len(ordered), len(start)))
    for at, (higher, lower) in enumerate(ordered):
        gaps[at, [higher, lower]] = 1, -1
    weights = (start if guess is None else guess).astype(float)
    for _ in range(_MOST_STEPS):
        p = chance(rows @ weights + offset)
        slope = LN2 * rows.T @ (yes - (yes + no) * p) - (weights - start) / spread**2
        curve = LN2**2 * (rows.T * ((yes + no) * p * (1 - p))) @ rows + np.diag(spread**-2.0)
        step = _ordered_step(weights, slope, curve, gaps)
        longest = np.abs(step).max()
        weights += step / max(longest / _LONGEST_STEP, 1)
        if longest < _CLOSE_ENOUGH:
            break
    return weights


def _ordered_step(weights: Floats, slope: Floats, curve: Floats, gaps: Floats) -> Floats:
    """Newton's step, with the gaps that it would make negative held at zero."""
    held = np.zeros(len(gaps), bool)
    for _ in range(len(gaps) + 1):
        penalty = _STIFFNESS * gaps[held].T @ gaps[held]
        step = np.linalg.solve(curve + penalty, slope - penalty @ weights)
        broken = gaps @ (weights + step) < 0
        if (broken == held).all():
            break
        held = broken
    return np.asarray(step)
