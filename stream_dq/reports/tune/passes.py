"""One pass's weights: their histogram, the pairs around its cutoffs, and each field's share."""

from math import ceil, log2
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from stream_dq.engine.plan import VERDICTS
from stream_dq.match.matcher import CLERICAL, MATCH, NO_LINK
from stream_dq.match.passes import DEFAULT_POINTS, POINTS_PER_BIT
from stream_dq.records import BIT
from stream_dq.reports.tune.candidates import Candidates
from stream_dq.reports.tune.report import Bin, Cutoff, Figures, PassReport, SamplePair, Share
from stream_dq.reports.tune.result import Result
from stream_dq.reports.tune.truth import Truth
from stream_dq.spec.matching import Matching, Pass

SAMPLE_PAIRS = 4
MOST_BINS = 70
_BIN_WIDTHS = (BIT // 4, BIT // 2, BIT, 2 * BIT, 4 * BIT, 10 * BIT)


class PassWeights:
    """The pairs whose verdict one pass gave."""

    def __init__(
        self, index: int, settings: Pass, result: Result, pairs: Candidates, truth: Truth | None
    ) -> None:
        self._index, self._settings = index, settings
        self._result, self._pairs, self._truth = result, pairs, truth
        self._scores = scores = pairs.scores
        rows = np.flatnonzero(scores.pass_index == index)
        self._rows = rows[np.argsort(-scores.weight[rows], kind="stable")]
        self._verdicts = scores.verdict[self._rows]

    def report(self) -> PassReport:
        settings, result, index = self._settings, self._result, self._index
        figures = Figures(
            *self._pairs.totals(settings.keys),
            result.matches[index],
            result.clerical[index],
            result.residuals_after(index),
        )
        match, clerical = _cutoffs(result.plan.matcher.settings, settings)
        cutoffs = [self._cutoff("match", MATCH, match, match)]
        if clerical < match:
            cutoffs.append(self._cutoff("clerical", CLERICAL, clerical, match))
        kind: Literal["probabilistic", "conditional", "weighted score"] = (
            "conditional"
            if settings.rules
            else "weighted score"
            if settings.terms
            else "probabilistic"
        )
        keys, histogram = list(settings.keys), self._histogram(cutoffs)
        return PassReport(settings.name, kind, keys, figures, cutoffs, histogram, self._shares())

    def _cutoff(
        self, name: Literal["match", "clerical"], verdict: int, setting: float, match: float
    ) -> Cutoff:
        above = self._rows[self._verdicts >= verdict][-SAMPLE_PAIRS:]
        below = self._rows[self._verdicts < verdict][:SAMPLE_PAIRS]
        weight = round(_in_bits(self._settings, setting, match), 2)
        return Cutoff(name, weight, setting, [*map(self._pair, above)], [*map(self._pair, below)])

    def _pair(self, row: int) -> SamplePair:
        pairs, scores, truth = self._pairs, self._scores, self._truth
        left, right = (pairs.nodes[ends[row]].members[0] for ends in (pairs.left, pairs.right))
        names = self._result.plan.matcher.weight_names
        shares = zip(names, scores.weights[row].tolist(), strict=True)
        labelled = truth is not None and (truth.same[row] or truth.different[row])
        return SamplePair(
            self._result.record(left),
            self._result.record(right),
            scores.weight[row].item() / BIT,
            VERDICTS[scores.verdict[row]],
            {name: share / BIT for name, share in shares if share},
            bool(truth.same[row]) if truth and labelled else None,
        )

    def _histogram(self, cutoffs: list[Cutoff]) -> list[Bin]:
        if not len(self._rows):
            return []
        weights, truth = self._scores.weight[self._rows], self._truth
        ends = [int(weights[0]), int(weights[-1]), *(round(c.weight * BIT) for c in cutoffs)]
        low, high = min(ends) - BIT, max(ends) + BIT
        needed = ceil((high - low) / MOST_BINS)
        width = next((each for each in _BIN_WIDTHS if each >= needed), needed)
        first, places = low // width, weights // width - low // width

        def count(chosen: NDArray[np.bool_]) -> list[int]:
            return list(np.bincount(places[chosen], minlength=high // width - first + 1).tolist())

        columns = [count(self._verdicts == each) for each in (NO_LINK, CLERICAL, MATCH)]
        unknown = np.zeros(len(self._scores.weight), bool)
        for labels in (truth.same, truth.different) if truth else (unknown, unknown):
            columns.append(count(labels[self._rows]))
        bins = []
        for at, (no_link, clerical, match, same, different) in enumerate(
            zip(*columns, strict=True)
        ):
            right, wrong = sum(columns[3][at:]), sum(columns[4][at:])
            precision = right / (right + wrong) if right + wrong else None
            recall = right / truth.true_pairs if truth and truth.true_pairs else None
            edges = (first + at) * width / BIT, (first + at + 1) * width / BIT
            bins.append(Bin(*edges, no_link, clerical, match, same, different, precision, recall))
        return bins

    def _shares(self) -> list[Share]:
        weights = self._scores.weights[self._rows]
        groups = [weights[self._verdicts == each] for each in (MATCH, CLERICAL, NO_LINK)]
        return [
            Share(
                name, *(round(g[:, at].mean().item() / BIT, 2) if len(g) else None for g in groups)
            )
            for at, name in enumerate(self._result.plan.matcher.weight_names)
            if weights[:, at].any()
        ]


def _cutoffs(match: Matching, settings: Pass) -> tuple[float, float]:
    """The match and the clerical cutoff, in the pass's own unit."""
    in_points = settings.rules or settings.terms
    upper = settings.match_cutoff
    if upper is None:
        upper = DEFAULT_POINTS if in_points else match.match_cutoff
    if settings.clerical_cutoff is not None:
        return upper, settings.clerical_cutoff
    return upper, upper if in_points else min(match.clerical_cutoff, upper)


def _in_bits(settings: Pass, cutoff: float, match_cutoff: float) -> float:
    if settings.rules:
        return log2(max(cutoff, 0.01) / max(100 - cutoff, 0.01))
    return (cutoff - match_cutoff) / POINTS_PER_BIT if settings.terms else cutoff
