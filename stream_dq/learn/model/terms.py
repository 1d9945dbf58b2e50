"""The ways in which answers may change a model, as the columns of a regression.

A comparison's share of the weight can be scaled, and its levels can gain a few fixed shapes. No
shape falls as agreement rises, and neither a shape nor a scale may weigh less than nothing. So the
levels stay in order, whatever the answers are.
"""

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.learn.model.evidence import Compared, Evidence
from stream_dq.match.comparisons import BANDS
from stream_dq.match.derived import written_out
from stream_dq.match.trained import Corrections
from stream_dq.match.weights import level_bits, midpoints
from stream_dq.spec.matching import Comparison
from stream_dq.spec.model import Spec

# Each spread says how far a term is expected to lie from its start. All but the first are in bits.
# They are wide, since the test of a new model is what guards against a poor fit.
SCALE_SPREAD = 0.7
SLOPE_SPREAD, BEND_SPREAD = 9.0, 6.0
"""For an added comparison: from its lowest level to its highest, and over a part of that way."""
OWN_SPREAD = 3.0
"""For one of the spec's comparisons: over all its levels, and at the step to agreement."""
PRESENCE_SPREAD, PRIOR_SPREAD = 3.0, 6.0
FIXED = 1e-3
"""The spread of a term that must not move."""
SLOPE_START = 2.0
"""Any column is expected to say a little, even before an answer shows it."""


class Terms:
    """The last term is always 0, so that the others can be held above it."""

    def __init__(self, spec: Spec, evidence: Evidence, doubt: Floats) -> None:
        """Terms are centred on the pairs in `doubt`, so that none acts as a shift of the cutoff."""
        self._comparer, self._own = evidence.comparer, evidence.matcher.settings.comparisons
        pinned = {name for name, each in written_out(spec).comparisons.items() if _is_pinned(each)}
        is_scaled = np.array([*(name not in pinned for name in self._own), True], float)
        # A comparison's scale is the sum of one that all have in common and one of its own.
        self._scales = np.column_stack([is_scaled, np.diag(is_scaled)])
        self._is_prior_pinned = spec.match.prior is not None
        self._usual_shares = np.zeros(len(is_scaled))
        if not self._is_prior_pinned:
            self._usual_shares = doubt @ evidence.pairs.shares / (doubt.sum() or 1)
        neutral = [0.5] * self._scales.shape[1]
        start, spread, free = list(neutral), [SCALE_SPREAD] * len(neutral), []

        self.added = [name for name in self._comparer.comparisons if name not in self._own]
        self._shapes: dict[str, Floats] = {}
        self.columns: dict[str, slice] = {}
        for name, comparison in self._comparer.comparisons.items():
            if name in pinned:
                continue
            first = len(start)
            if name in self._own:
                bits = np.array(list(map(level_bits, comparison.levels)))
                ranks = np.unique(bits, return_inverse=True)[1]
                shapes = np.column_stack([ranks / max(ranks.max(), 1), bits > 0])
                start += [0, 0]
                spread += [OWN_SPREAD, OWN_SPREAD]
            else:
                rise = np.linspace(1, 0, len(comparison.levels))
                halves = (2 * rise - 1).clip(0), (2 * rise).clip(max=1)
                shapes = np.column_stack([rise, *halves, rise == 1])
                start += [SLOPE_START, 0, 0, 0]
                spread += [SLOPE_SPREAD, BEND_SPREAD, BEND_SPREAD, BEND_SPREAD]
            reached = self._reached(name, evidence.pairs.cells)
            usual = doubt @ reached + 1e-9
            shapes = shapes - usual @ shapes / usual.sum()
            if not reached.any(axis=1).all():
                shapes = np.column_stack([shapes, np.ones(len(shapes))])
                free.append(len(start))
                start += [0]
                spread += [PRESENCE_SPREAD]
            self._shapes[name], self.columns[name] = shapes, slice(first, len(start))

        self.start = np.array([*start, 0, 0], float)
        self.spread = np.array([*spread, FIXED if self._is_prior_pinned else PRIOR_SPREAD, FIXED])
        self.neutral = np.pad(neutral, (0, len(self.start) - len(neutral)))
        """The weights that change nothing."""
        zero = len(self.start) - 1
        self.ordered = [(term, zero) for term in range(len(start)) if term not in free]

    def rows(self, pairs: Compared) -> Floats:
        rows = np.zeros((len(pairs.bits), len(self.start)))
        rows[:, : self._scales.shape[1]] = (pairs.shares - self._usual_shares) @ self._scales
        for name, shapes in self._shapes.items():
            rows[:, self.columns[name]] = self._reached(name, pairs.cells) @ shapes
        rows[:, -2] = 1
        rows[~pairs.is_weighed] = 0
        return rows

    def corrections(self, weights: Floats) -> Corrections:
        weights = weights.copy()
        bounded = [term for term, _ in self.ordered]
        weights[bounded] = weights[bounded].clip(0)
        change = self._scales @ (weights - self.neutral)[: self._scales.shape[1]]
        *scales, lookalike_scale = np.round(1 + change, 3).tolist()
        levels = {}
        for name, shapes in self._shapes.items():
            bits = np.round(shapes @ weights[self.columns[name]], 2) + 0.0
            if bits.any():
                tests = [level.test for level in self._comparer.comparisons[name].levels]
                levels[name] = dict(zip(tests, bits.tolist(), strict=True))
        return Corrections(
            prior=round(float(weights[-2] - self._usual_shares @ change), 2),
            scales=dict(zip(self._own, scales, strict=True)),
            lookalike_scale=lookalike_scale,
            levels=levels,
            comparisons={n: self._comparer.comparisons[n] for n in levels if n not in self._own},
        )

    def _reached(self, name: str, cells: Indexes) -> Floats:
        """1 at the level that each pair reaches. A graded one shares that between two levels."""
        comparer = self._comparer
        own = cells[:, list(comparer.comparisons).index(name)]
        count = len(comparer.comparisons[name].levels)
        if name not in comparer.limits:
            return np.equal.outer(own // BANDS, comparer.first_row[name] + np.arange(count)) * 1.0
        points, similarity = midpoints(comparer.limits[name])[::-1], own % BANDS / (BANDS - 1)
        shares = [np.interp(similarity, points, level[::-1]) for level in np.eye(count)]
        return np.asarray(np.column_stack(shares) * (own > 0)[:, None])


def _is_pinned(comparison: Comparison) -> bool:
    return any(level.weight is not None or (level.m and level.u) for level in comparison.levels)
