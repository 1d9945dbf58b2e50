"""The three kinds of pass. Each gives a pair shares on one scale, and a verdict by its cutoffs."""

from collections.abc import Sequence
from math import log2
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.match.comparisons import Comparer
from stream_dq.match.judging import Judge, Judges
from stream_dq.match.language import Compiler
from stream_dq.match.pairs import Pairs
from stream_dq.match.source import SIDES, PairFunction, Source
from stream_dq.match.trained import Frequencies
from stream_dq.match.weights import Weights
from stream_dq.records import BIT
from stream_dq.spec.matching import Matching, Pass, Term

PRIOR = "prior"
LOOKALIKE = "lookalike"
DEFAULT_POINTS = 80.0
"""The match cutoff of a conditional or weighted pass that names none."""
POINTS_PER_BIT = 5


class Scored(NamedTuple):
    shares: NDArray[np.int32]
    verdict: NDArray[np.uint8]


class Scorer(Protocol):
    names: tuple[str, ...]
    """What each column of the shares stands for. A row of shares sums to the pair's weight."""

    def score(self, pairs: Pairs) -> Scored: ...


def make_scorer(compiler: Compiler, match: Matching, prior: float, settings: Pass) -> Scorer:
    if sum(map(bool, (settings.rules, settings.terms, settings.comparisons))) > 1:
        raise SpecError('give only one of "rules", "terms" and "comparisons".')
    if settings.rules:
        return Conditional(compiler, settings)
    if settings.terms:
        return WeightedScore(compiler, settings)
    return Probabilistic(compiler, match, prior, settings)


class Probabilistic:
    def __init__(self, compiler: Compiler, match: Matching, prior: float, settings: Pass) -> None:
        chosen = tuple(dict.fromkeys(settings.comparisons or match.comparisons))
        for name in chosen:
            if name not in match.comparisons:
                hint = did_you_mean(name, match.comparisons)
                raise SpecError(f'"{name}" is not a comparison. {hint}')
        if not chosen:
            raise SpecError("no field suits the preset, so there is nothing to compare.")
        self.names: tuple[str, ...] = (*chosen, LOOKALIKE, PRIOR)
        self.comparer = Comparer(compiler, {name: match.comparisons[name] for name in chosen})
        corrections = compiler.trained.corrections
        self._weights = Weights(self.comparer, match.lookalikes or {}, prior, corrections)
        self._cutoffs = _Cutoffs(settings, match.match_cutoff, match.clerical_cutoff)

    def score(self, pairs: Pairs) -> Scored:
        cells = self.comparer.cells(pairs)
        shares = np.empty((len(pairs), len(self.names)), np.int32)
        shares[:, :-2] = self._weights.shares(cells)
        shares[:, -2] = self._weights.lookalike_share(cells)
        shares[:, -1] = self._weights.prior
        return Scored(shares, self._cutoffs.verdict(shares.sum(axis=1) / BIT))


class Conditional:
    """The highest-scoring rule that holds decides. Its score is read as a percent chance."""

    def __init__(self, compiler: Compiler, settings: Pass) -> None:
        rules = sorted(settings.rules, key=lambda rule: -rule.score)
        if len({PRIOR, *(rule.name for rule in rules)}) <= len(rules):
            raise SpecError(f'each rule needs a name of its own, other than "{PRIOR}".')
        self.names: tuple[str, ...] = (*(rule.name for rule in rules), PRIOR)
        self._first_rule = Judges([_FirstRule(compiler, [rule.when for rule in rules])], np.intp)
        scores = [*(rule.score for rule in rules), 0]
        self._shares = np.diag([_percent_weight(score) for score in scores]).astype(np.int32)
        self._verdicts = _Cutoffs(settings, DEFAULT_POINTS).verdict(np.array(scores))
        self._verdicts[-1] = 0

    def score(self, pairs: Pairs) -> Scored:
        rules = self._first_rule.results(pairs).ravel()
        return Scored(self._shares[rules], self._verdicts[rules])


class WeightedScore:
    """Similarity times uniqueness times weight, summed to at most 100 points."""

    def __init__(self, compiler: Compiler, settings: Pass) -> None:
        if PRIOR in settings.terms:
            raise SpecError(f'"{PRIOR}" cannot be the name of a term.')
        self.names: tuple[str, ...] = (*settings.terms, PRIOR)
        terms = settings.terms.values()
        judges = [_Term(compiler, term) for term in terms]
        lists = compiler.places(judge.similarity for judge in judges)
        for judge in judges:
            judge.lists = lists  # So all terms try the same alternatives, where there are too many.
        self._terms = Judges(judges, float)
        self._points = (
            np.array([term.weight for term in terms]) / sum(t.weight for t in terms) * 100
        )
        self._cutoffs = _Cutoffs(settings, DEFAULT_POINTS)

    def score(self, pairs: Pairs) -> Scored:
        points = np.nan_to_num(self._terms.results(pairs)).clip(0, 1) * self._points
        points = np.column_stack([points, np.full(len(pairs), -self._cutoffs.match)])
        shares = np.rint(points * BIT / POINTS_PER_BIT).astype(np.int32)
        total = np.rint(points[:, :-1] * 1e6).sum(axis=1).round(-2) / 1e6
        return Scored(shares, self._cutoffs.verdict(total))


class _FirstRule(Judge):
    """The number of the first rule that holds, or else the number of rules."""

    def __init__(self, compiler: Compiler, rules: Sequence[str]) -> None:
        self._tests = [compiler.test(rule) for rule in rules]
        self.lists = compiler.places(self._tests)

    def function(self, source: Source) -> PairFunction:
        for number, test in enumerate(self._tests):
            source.return_if(test.write(source), number)
        return source.finish(len(self._tests))

    def best(self, results: list[int]) -> int:
        return min(results)


class _Term(Judge):
    """A similarity, times its value's uniqueness if the term asks for that."""

    def __init__(self, compiler: Compiler, term: Term) -> None:
        self.similarity, value = compiler.similarity(term.similarity)
        self._frequencies = compiler.trained.frequencies.get(value) if term.uniqueness else None

    def function(self, source: Source) -> PairFunction:
        result = self.similarity.write_result(source)
        if self._frequencies:
            values = [self.similarity.values[0].write(source, side) for side in SIDES]
            result = source.call(_times_uniqueness, result, source.name(self._frequencies), *values)
        return source.finish(self.similarity.write_guarded(source, result))

    def best(self, results: list[float]) -> float:
        """A user's function may give None or not-a-number, which count as 0."""
        return max([result for result in results if result and result > 0], default=0)


class _Cutoffs:
    def __init__(self, settings: Pass, match: float, clerical: float | None = None) -> None:
        self.match = match if settings.match_cutoff is None else settings.match_cutoff
        if settings.clerical_cutoff is None:
            self.clerical = self.match if clerical is None else min(clerical, self.match)
        elif settings.clerical_cutoff <= self.match:
            self.clerical = settings.clerical_cutoff
        else:
            raise SpecError(f"the clerical cutoff is above the match cutoff, {self.match:g}.")

    def verdict(self, score: NDArray[np.float64]) -> NDArray[np.uint8]:
        return (score >= self.clerical).astype(np.uint8) + (score >= self.match)


def _percent_weight(score: float) -> int:
    return round(BIT * log2(max(score, 0.01) / max(100 - score, 0.01)))


def _times_uniqueness(similarity: float, frequencies: Frequencies, left: str, right: str) -> float:
    """Uniqueness is 1 for a rare value, and falls to 0 for one that everybody holds."""
    if not similarity:
        return 0
    commoner = max(frequencies.of(left), frequencies.of(right))
    return similarity * (log2(commoner) / (log2(frequencies.rare) or 1))
