"""The three kinds of pass. Each gives a pair shares on one scale, and a verdict by its cutoffs."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import log2
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.match.comparisons import Comparer
from stream_dq.match.judging import Judge, judge_all
from stream_dq.match.language import Compiler
from stream_dq.match.pairs import PairColumns, Pairs
from stream_dq.match.trained import Frequencies
from stream_dq.match.values import Indexes
from stream_dq.match.weights import Weights
from stream_dq.records import BIT, Profile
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
        self._first_rule = _FirstRule(compiler, [rule.when for rule in rules])
        scores = [*(rule.score for rule in rules), 0]
        self._shares = np.diag([_percent_weight(score) for score in scores]).astype(np.int32)
        self._verdicts = _Cutoffs(settings, DEFAULT_POINTS).verdict(np.array(scores))
        self._verdicts[-1] = 0

    def score(self, pairs: Pairs) -> Scored:
        rules = judge_all([self._first_rule], pairs).astype(np.intp).ravel()
        return Scored(self._shares[rules], self._verdicts[rules])


class WeightedScore:
    """Similarity times uniqueness times weight, summed to at most 100 points."""

    def __init__(self, compiler: Compiler, settings: Pass) -> None:
        if PRIOR in settings.terms:
            raise SpecError(f'"{PRIOR}" cannot be the name of a term.')
        self.names: tuple[str, ...] = (*settings.terms, PRIOR)
        terms = settings.terms.values()
        self._terms = _Terms(compiler, terms)
        self._points = (
            np.array([term.weight for term in terms]) / sum(t.weight for t in terms) * 100
        )
        self._cutoffs = _Cutoffs(settings, DEFAULT_POINTS)

    def score(self, pairs: Pairs) -> Scored:
        terms = judge_all([self._terms], pairs).astype(float).reshape(-1, len(self._points))
        points = np.nan_to_num(terms).clip(0, 1) * self._points
        points = np.column_stack([points, np.full(len(pairs), -self._cutoffs.match)])
        shares = np.rint(points * BIT / POINTS_PER_BIT).astype(np.int32)
        total = np.rint(points[:, :-1] * 1e6).sum(axis=1).round(-2) / 1e6
        return Scored(shares, self._cutoffs.verdict(total))


class _FirstRule(Judge):
    """The number of the first rule that holds, or else the number of rules."""

    def __init__(self, compiler: Compiler, rules: Sequence[str]) -> None:
        self._tests = [compiler.test(rule) for rule in rules]
        self.lists = compiler.places(self._tests)

    def one(self, left: Profile, right: Profile) -> int:
        held = (at for at, test in enumerate(self._tests) if test.holds(left, right))
        return next(held, len(self._tests))

    def many(self, batch: PairColumns) -> Indexes:
        undecided = batch.mask(True)
        rules = np.zeros(len(undecided), np.intp)
        for test in self._tests:
            undecided = undecided ^ test.where(batch, undecided)
            rules += undecided
        return rules

    def best(self, results: Indexes, starts: Indexes) -> Indexes:
        return np.minimum.reduceat(results, starts)


class _Terms(Judge):
    """Each term's similarity, times its value's uniqueness where the term asks for that."""

    def __init__(self, compiler: Compiler, terms: Iterable[Term]) -> None:
        self._terms = []
        for term in terms:
            similarity, value = compiler.similarity(term.similarity)
            frequencies = compiler.trained.frequencies.get(value) if term.uniqueness else None
            self._terms.append((similarity, frequencies))
        self.lists = compiler.places(similarity for similarity, _ in self._terms)

    def one(self, left: Profile, right: Profile) -> list[float]:
        terms = []
        for similarity, frequencies in self._terms:
            terms.append(similarity.number(left, right))
            if frequencies:
                read = similarity.values[0].of
                terms[-1] *= _uniqueness(frequencies, read(left), read(right))
        return terms

    def many(self, batch: PairColumns) -> NDArray[np.float64]:
        columns = []
        for similarity, frequencies in self._terms:
            columns.append(numbers := similarity.numbers(batch, batch.mask(True)))
            if frequencies:
                values = batch.read(similarity.values[0], rows := numbers.nonzero()[0])
                numbers[rows] *= list(map(partial(_uniqueness, frequencies), *values))
        return np.column_stack(columns)

    def best(self, results: NDArray[np.float64], starts: Indexes) -> NDArray[np.float64]:
        return np.fmax.reduceat(results.astype(float), starts)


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


def _uniqueness(frequencies: Frequencies, left: str, right: str) -> float:
    """1 for a rare value, falling to 0 for one that everybody holds."""
    commoner = max(frequencies.of(left), frequencies.of(right))
    return log2(commoner) / (log2(frequencies.rare) or 1)
