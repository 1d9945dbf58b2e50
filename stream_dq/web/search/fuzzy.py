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
LEAST_SCORE = 0.3
SHARE_OF_BEST = 0.7
"""A hit scores at least this share of the best one."""


class Term(NamedTuple):
    variants: dict[str, float]
    """The words that may stand for it, each with its similarity."""
    weight: float


class FuzzyQuery:
    def __init__(self, index: WordIndex, text: str) -> None:
        runs = runs_of(text)
        if len(runs) > MAX_WORDS:
            raise InputError(f"a search can have at most {MAX_WORDS} words.")
        self._terms = []
        totals = np.zeros(0, np.float32)
        for word in dict.fromkeys(_query_words(index, runs)):
            variants = _variants(index, word)
            found = index.similarities(variants)
            # A rare word says more than a common one.
            weight = math.log(2 + len(found) / (1 + np.count_nonzero(found)))
            self._terms.append(Term(variants, weight))
            totals = np.pad(totals, (0, len(found) - len(totals))) + found * weight
        self._full_weight = sum(term.weight for term in self._terms) or 1
        scores = totals / self._full_weight
        self._floor = max(LEAST_SCORE, SHARE_OF_BEST * float(scores.max(initial=0)))
        hits = np.flatnonzero(scores >= self._floor)
        self.numbers = hits[np.argsort(-scores[hits], kind="stable")]
        """The clusters that the index proposes, the best first."""

    def score(self, values: Iterable[str]) -> float | None:
        """From 0 to 1 for a golden record as it is now, or None if it is no hit after all."""
        words = words_of(values)
        total = sum(
            term.weight
            * max(map(term.variants.__getitem__, words & term.variants.keys()), default=0)
            for term in self._terms
        )
        score = total / self._full_weight
        return round(score, 3) if score >= self._floor - 1e-4 else None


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
    return bool(index.similarities({word_of(number): 1}).any())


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
