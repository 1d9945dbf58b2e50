"""Fitting records that are known by a title, or by many weak columns together.

Their columns are far from independent, so the weights are fitted together, by regression.
"""

from collections.abc import Mapping, Set

import numpy as np
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Floats, Indexes, Mask
from stream_dq.learn.model.candidates import Candidates
from stream_dq.learn.model.design import INTERCEPT, SIMILARITY, USUAL_CUTOFF, Design
from stream_dq.learn.model.duplicate_free import Matches, duplicate_free_sources
from stream_dq.learn.model.duplicates import fit_duplicates
from stream_dq.learn.model.frequencies import rounded
from stream_dq.learn.model.logistic import chance
from stream_dq.learn.model.outcome import MIN_MATCHES, Outcome, broken_constraints
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.runners_up import Links, bits_inside_a_source, fit_links
from stream_dq.learn.reservoir import Sample
from stream_dq.match.plan import complete, prior_bits
from stream_dq.match.trained import Chances, Trained
from stream_dq.match.weights import midpoints
from stream_dq.spec.model import Spec

IDLE_BITS = 0.5
"""A supporting comparison whose weights all lie within this of each other adds nothing."""
LEAST_FOUND = 0.005
"""A further key is worth its comparisons if it alone finds this share of the matches."""
LEAST_FREE = 0.4
"""Without a title, duplicate-free sources must hold about half of the records to teach the weights.
A cutoff learned on a short list is far too low for the many more strangers inside a long one."""
EQUAL_TITLES = 2
"""The bits above the cutoff that equal titles keep inside a source. Other columns may take some."""
PRIOR_ROUNDS = 50
"""Of expectation-maximization, which is slow where chance explains nearly all agreement."""


class Regression:
    """Fits on creation. `stated` says of some sources whether they are duplicate-free."""

    def __init__(self, spec: Spec, sample: Sample, stated: Mapping[str, bool]) -> None:
        self._match, self._sample = complete(spec, Trained()), sample
        self._pairs = pairs = Candidates(spec, self._match, sample.records)
        self.standardized = pairs.standardized
        self._design = design = Design(pairs.comparer, pairs.random_cells, sample.total)
        self._rows = rows = design.rows(pairs.cells)
        self.unrelated = design.unrelated_columns(rows)
        unrelated = design.mask(self.unrelated)
        rows[:, unrelated] = design.start[unrelated] = 0
        fitted = bool((rows @ design.start > 0).sum() >= MIN_MATCHES)

        # The starting weights serve best, but where they chain many lookalikes a fit sees more.
        weights = design.start
        free = self._duplicate_free(weights, stated)
        if fitted and design.title and not self._can_link(free):
            weights = fit_duplicates(design, rows, pairs)
            free = self._duplicate_free(weights, stated)
        is_free = self._by_source(free)
        self._links = Links(pairs.left, pairs.right, pairs.source, is_free)
        doubts = [] if fitted else ["there are too few matches to learn from"]
        inside = 0.0
        if self._can_link(free):
            weights = fit_links(design, rows, self._links)
            # Records with equal titles must still match, even if no other source has them.
            most = max(weights[SIMILARITY] + weights[INTERCEPT] - EQUAL_TITLES, 0)
            inside = max(bits_inside_a_source(rows @ weights, self._links), -float(most))
        elif not design.title:
            weights = self._with_fitted_prior(weights)
            doubts.append("no field identifies an entity, so strangers may agree by chance")
        self._weights = weights

        one, other = pairs.source[pairs.left], pairs.source[pairs.right]
        self._may_match = (one != other) | ~is_free[one]
        self._chances = chance(rows @ self._weights) * self._may_match
        broken = broken_constraints(pairs.constraints, pairs.profiles, *self._sure_pairs())
        quality = Quality(doubts=tuple(doubts))
        self.outcome = Outcome(
            self._numbers(), fitted, quality, self._idle(fitted), broken, [], free, inside
        )

    def best_keys(self, kept: int) -> list[str]:
        """The first so many of the spec's keys, and each further one that finds more matches."""
        keys = self._match.passes[0].keys
        matches = np.flatnonzero(self._chances > 0.5)
        matches = matches[:: len(matches) // 5000 + 1]
        if len(matches) < MIN_MATCHES:
            return list(keys)
        chosen, missed = [], np.ones(len(matches), bool)
        for at, found in enumerate(self._pairs.found_by_each_key(matches)):
            if at < kept or (found & missed).mean() >= LEAST_FOUND:
                chosen.append(keys[at])
                missed &= ~found
        return chosen

    def _duplicate_free(self, weights: Floats, stated: Mapping[str, bool]) -> frozenset[str]:
        sources = [each.source for each in self._sample.records]
        matches = Matches(self._pairs.left, self._pairs.right, self._rows @ weights, sources)
        return duplicate_free_sources(matches, stated)

    def _by_source(self, names: Set[str]) -> Mask:
        is_named = np.zeros(self._pairs.source.max() + 1, bool)
        is_named[self._pairs.source] = [each.source in names for each in self._sample.records]
        return is_named

    def _can_link(self, free: Set[str]) -> bool:
        """Whether enough records of these sources match elsewhere for their runners-up to teach."""
        pairs = self._pairs
        is_free = self._by_source(free)[pairs.source]
        if not self._design.title and is_free.mean() < LEAST_FREE:
            return False
        ends = np.stack([pairs.left, pairs.right])[:, self._rows @ self._design.start > 0]
        partnered = np.unique(ends[:, pairs.source[ends[0]] != pairs.source[ends[1]]])
        return bool(is_free[partnered].sum() >= MIN_MATCHES)

    def _with_fitted_prior(self, start: Floats) -> Floats:
        """The start expects a match for each record, and so would take agreement by chance for
        one. The prior falls until it expects no more matches than it finds."""
        weights, records = start.copy(), len(self._pairs.source)
        all_pairs = max(records * (records - 1) / 2, 1)
        for _ in range(PRIOR_ROUNDS):
            found = chance(self._rows @ weights) @ self._pairs.stands_for
            weights[INTERCEPT] = min(np.log2((found + 0.5) / all_pairs), start[INTERCEPT])
        return weights

    def _numbers(self) -> Trained:
        """A title's levels carry the intercept, since a cutoff among near misses does not move with
        the records that are expected. Without a title the intercept is the prior."""
        design, rows, weights = self._design, self._rows, self._weights
        total = max(self._sample.total, 2)
        trained = Trained(1, total, words=self.standardized.words, grams=self.standardized.grams)
        if not design.title:
            matches = (total - 1) * float(chance(weights[[INTERCEPT]])[0])
            trained = replace(trained, matches_per_record=rounded(matches))
        levels = {}
        for name, comparison in design.comparer.comparisons.items():
            reached, bits = rows[:, design.columns(name)], weights[design.columns(name)]
            if name == design.title:
                limits = design.comparer.limits[name]
                reached = np.eye(len(bits))[
                    np.searchsorted(np.negative(limits), -rows[:, SIMILARITY])
                ]
                bits = weights[SIMILARITY] * np.array(midpoints(limits)) + weights[INTERCEPT]
                bits -= prior_bits(self._match, trained)
            m, u = (each @ reached + 0.5 for each in (self._chances, 1 - self._chances))
            levels[name] = {
                level.test: Chances(
                    rounded(m[at] / m.sum()), rounded(u[at] / u.sum()), round(float(bits[at]), 2)
                )
                for at, level in enumerate(comparison.levels)
            }
        # The fit allowed for no lookalikes, so those that a spec names must weigh nothing.
        lookalikes = {
            n: replace(each, rate=1e-6) for n, each in (self._match.lookalikes or {}).items()
        }
        return replace(trained, levels=levels, lookalikes=lookalikes)

    def _idle(self, fitted: bool) -> dict[str, str]:
        reason = (
            "it adds nothing to the others"
            if fitted
            else "there are too few matches to tell what it adds"
        )
        idle = {}
        for name in self._design.names(lambda each: each.supporting):
            if np.ptp(self._weights[self._design.columns(name)]) < IDLE_BITS:
                idle[name] = reason
        return idle

    def _sure_pairs(self) -> tuple[Indexes, Indexes]:
        """Between duplicate-free sources, the matches with alike titles and no rival as alike."""
        left, right, source, is_free = self._links
        between_free = self._may_match & is_free[source[left]] & is_free[source[right]]
        alike = np.flatnonzero(between_free & (self._rows[:, SIMILARITY] >= USUAL_CUTOFF))
        rivals = np.bincount(np.append(left[alike], right[alike]), minlength=len(source))
        alone = (rivals[left[alike]] == 1) & (rivals[right[alike]] == 1)
        sure = alike[alone & (self._chances[alike] > 0.5)]
        return left[sure], right[sure]
