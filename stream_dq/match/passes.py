"""The three kinds of pass. Each gives a pair shares on one scale, and a verdict by its cutoffs."""

from collections.abc import Iterable
from math import log2
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.match.comparisons import Comparer, Pairs
from stream_dq.match.language import Compiler
from stream_dq.match.trained import Frequencies
from stream_dq.match.weights import Weights
from stream_dq.records import BIT
from stream_dq.spec.matching import Matching, Pass, Term

PRIOR = "prior"
LOOKALIKE = "lookalike"
DEFAULT_POINTS = 80.0
"""The match cutoff of a conditional or weighted pass that names none."""
POINTS_PER_BIT = 5


class Outcome(NamedTuple):
    shares: NDArray[np.int32]
    verdict: NDArray[np.uint8]


class Scorer(Protocol):
    names: tuple[str, ...]
    """What each column of the shares stands for. A row of shares sums to the pair's weight."""

    def score(self, pairs: Pairs) -> Outcome: ...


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
        self._comparer = Comparer(compiler, {name: match.comparisons[name] for name in chosen})
        self._weights = Weights(self._comparer, match.lookalikes or {}, prior)
        self._cutoffs = _Cutoffs(settings, match.match_cutoff, match.clerical_cutoff)

    def score(self, pairs: Pairs) -> Outcome:
        cells = self._comparer.cells(pairs)
        shares = np.empty((len(pairs), len(self.names)), np.int32)
        shares[:, :-2] = self._weights.shares(cells)
        shares[:, -2] = self._weights.lookalike_share(cells)
        shares[:, -1] = self._weights.prior
        return Outcome(shares, self._cutoffs.verdict(shares.sum(axis=1) / BIT))


class Conditional:
    """The highest-scoring rule that holds decides. Its score is read as a percent chance."""

    def __init__(self, compiler: Compiler, settings: Pass) -> None:
        rules = sorted(settings.rules, key=lambda rule: -rule.score)
        if len({PRIOR, *(rule.name for rule in rules)}) <= len(rules):
            raise SpecError(f'each rule needs a name of its own, other than "{PRIOR}".')
        self.names: tuple[str, ...] = (*(rule.name for rule in rules), PRIOR)
        tests = [f"if {compiler.test(rule.when)}: return {at}" for at, rule in enumerate(rules)]
        self._first_rule = compiler.define("a, b", [*tests, f"return {len(rules)}"], min)
        scores = [*(rule.score for rule in rules), 0]
        self._shares = np.diag([_percent_weight(score) for score in scores]).astype(np.int32)
        self._verdicts = _Cutoffs(settings, DEFAULT_POINTS).verdict(np.array(scores))
        self._verdicts[-1] = 0

    def score(self, pairs: Pairs) -> Outcome:
        rules = np.array([self._first_rule(a, b) for a, b in pairs], np.intp)
        return Outcome(self._shares[rules], self._verdicts[rules])


class WeightedScore:
    """Similarity times uniqueness times weight, summed to at most 100 points."""

    def __init__(self, compiler: Compiler, settings: Pass) -> None:
        if PRIOR in settings.terms:
            raise SpecError(f'"{PRIOR}" cannot be the name of a term.')
        self.names: tuple[str, ...] = (*settings.terms, PRIOR)
        terms = settings.terms.values()
        codes = [_term_code(compiler, term) for term in terms]
        self._terms = compiler.define("a, b", [f"return [{', '.join(codes)}]"], _highest)
        self._points = (
            np.array([term.weight for term in terms]) / sum(t.weight for t in terms) * 100
        )
        self._cutoffs = _Cutoffs(settings, DEFAULT_POINTS)

    def score(self, pairs: Pairs) -> Outcome:
        terms = np.array([self._terms(a, b) for a, b in pairs], float).reshape(
            -1, len(self._points)
        )
        points = np.nan_to_num(terms).clip(0, 1) * self._points
        points = np.column_stack([points, np.full(len(pairs), -self._cutoffs.match)])
        shares = np.rint(points * BIT / POINTS_PER_BIT).astype(np.int32)
        total = np.rint(points[:, :-1] * 1e6).sum(axis=1).round(-2) / 1e6
        return Outcome(shares, self._cutoffs.verdict(total))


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


def _highest(rows: Iterable[list[float]]) -> list[float]:
    return [max(column) for column in zip(*rows, strict=True)]


def _percent_weight(score: float) -> int:
    return round(BIT * log2(max(score, 0.01) / max(100 - score, 0.01)))


def _term_code(compiler: Compiler, term: Term) -> str:
    code, value = compiler.similarity(term.similarity)
    frequencies = compiler.trained.frequencies.get(value)
    if not term.uniqueness or frequencies is None:
        return code
    values = ", ".join([compiler.bind(frequencies), *(compiler.value(value, p) for p in "ab")])
    return f"{code} * {compiler.bind(_uniqueness)}({values})"


def _uniqueness(frequencies: Frequencies, left: str, right: str) -> float:
    """1 for a rare value, falling to 0 for one that everybody holds."""
    commoner = max(frequencies.values.get(value, frequencies.rare) for value in (left, right))
    return log2(commoner) / (log2(frequencies.rare) or 1)
