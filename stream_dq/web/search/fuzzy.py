"""Ranks clusters by how much of a text their golden records hold, typing mistakes allowed."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stream_dq.errors import InputError
from stream_dq.standardize.nicknames import name_roots
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.words import LONG_NUMBER, mistypings, runs_of, word_of, words_of

MAX_WORDS = 16
MAX_VARIANTS = 100
"""Of one word, for each way of being alike."""
NICKNAME, PREFIX, MISTYPED_NUMBER = 0.85, 0.75, 0.7
LEAST_FIT = 0.3
SHARE_OF_BEST = 0.7
"""A hit's fit is at least this share of the best one's."""


class QueryWord(NamedTuple):
    variants: dict[str, float]
    """The words that may stand for it, each with its similarity."""
    weight: float


class FuzzyQuery:
    def __init__(self, index: WordIndex, text: str) -> None:
        runs = runs_of(text)
        if len(runs) > MAX_WORDS:
            raise InputError(f"a search can have at most {MAX_WORDS} words.")
        self._terms = []
        shares = []
        for word in dict.fromkeys(_query_words(index, runs)):
            variants = _variants(index, word)
            held = index.similarities(variants)
            # A rare word says more than a common one.
            weight = math.log(2 + index.clusters / (1 + sum(len(numbers) for numbers, _ in held)))
            self._terms.append(QueryWord(variants, weight))
            shares += [(numbers, similarity * weight) for numbers, similarity in held]
        self._full_weight = sum(term.weight for term in self._terms) or 1
        fits = np.zeros(max((int(numbers.max()) + 1 for numbers, _ in shares), default=0), "f4")
        for numbers, share in shares:
            fits[numbers] += share / self._full_weight
        self._floor = max(LEAST_FIT, SHARE_OF_BEST * float(fits.max(initial=0)))
        hits = np.flatnonzero(fits >= self._floor)
        self.numbers = hits[np.argsort(-fits[hits], kind="stable")]
        """The clusters that the index proposes, the best first."""

    def fit(self, values: Iterable[str]) -> float | None:
        """From 0 to 1 for a golden record as it is now, or None if it is no hit after all."""
        words = words_of(values)
        total = sum(
            term.weight
            * max(map(term.variants.__getitem__, words & term.variants.keys()), default=0)
            for term in self._terms
        )
        fit = total / self._full_weight
        return round(fit, 3) if fit >= self._floor - 1e-4 else None


def _query_words(index: WordIndex, runs: list[str]) -> Iterator[str]:
    """Neighbouring numbers are one word if together they spell a long number that is known."""
    start = 0
    while start < len(runs):
        ends = range(len(runs), start + 1, -1)
        end = next((e for e in ends if _is_known_number(index, runs[start:e])), start + 1)
        yield word_of("".join(runs[start:end]))
        start = end


def _is_known_number(index: WordIndex, runs: list[str]) -> bool:
    number = "".join(runs)
    # Since only a number's end is kept, a longer one would swallow the number before it.
    if not (number.isdigit() and LONG_NUMBER <= len(number) <= 13):
        return False
    return bool(index.similarities({word_of(number): 1}))


def _variants(index: WordIndex, word: str) -> dict[str, float]:
    if word.isdigit():
        near = mistypings(word) if len(word) >= LONG_NUMBER else ()
        return dict.fromkeys(near, MISTYPED_NUMBER) | {word: 1}
    edits = 0 if len(word) < 3 else 1 if len(word) < 7 else 2
    misspelt = index.vocabulary.near(word, edits, MAX_VARIANTS)
    alike = [
        *((other, PREFIX) for other in index.vocabulary.starting(word, MAX_VARIANTS)),
        *((root.lower(), NICKNAME) for root in name_roots(word)),
        *((other, 1 - distance / max(len(word), len(other))) for other, distance in misspelt),
        (word, 1),
    ]
    return dict(sorted(alike, key=lambda variant: variant[1]))
