"""Ranks clusters by how much of a text their golden records hold, typing mistakes allowed."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from stream_dq.errors import InputError
from stream_dq.fields.names.likeness import name_roots, nicknames_of
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.words import (
    LONG_NUMBER,
    compounds_of,
    mistypings,
    runs_of,
    typed_runs,
    word_of,
    words_of,
)

MAX_WORDS = 16
MAX_RUNS = 64
"""An id such as a UUID is one word of many runs."""
MAX_VARIANTS = 100
"""Of one word, for each way of being alike."""
NICKNAME, PREFIX, FELLOW_NICKNAME, MISTYPED_NUMBER, SAME_SOUND = 0.85, 0.75, 0.72, 0.7, 0.6
COMPOUND_WEIGHT = 0.5
"""Less than any word's: it puts the exact holder first, and leaves near ones in the list."""
LEAST_FIT = 0.3
SHARE_OF_BEST = 0.7
"""A hit's fit is at least this share of the best one's."""

Rank = tuple[float, int]
"""A cluster's fit and its number."""


class QueryWord(NamedTuple):
    variants: dict[str, float]
    """The words that may stand for it, each with its similarity."""
    weight: float


class Scale(Struct, array_like=True, frozen=True):
    """What turns words into a fit. A cursor keeps it, so that writes do not reorder the pages."""

    weights: list[Annotated[float, Meta(gt=0, lt=100)]]
    floor: Annotated[float, Meta(ge=LEAST_FIT, le=1)]


class FuzzyQuery:
    def __init__(self, index: WordIndex, text: str, scale: Scale | None = None) -> None:
        runs = typed_runs(text)
        if len(text.split()) > MAX_WORDS or len(runs) > MAX_RUNS:
            raise InputError(
                f"a search can have at most {MAX_WORDS} words, with {MAX_RUNS} runs of letters or "
                "digits in all."
            )
        variants = [_variants(index, word) for word in dict.fromkeys(_query_words(index, runs))]
        holders = list(map(index.similarities, variants))
        # A rare word says more than a common one.
        counts = [sum(len(numbers) for numbers, _ in held) for held in holders]
        weights = [math.log(2 + index.clusters / (1 + count)) for count in counts]
        for compound in sorted(compounds_of(text)):
            variants.append({compound: 1})
            holders.append(index.similarities({compound: 1}))
            weights.append(COMPOUND_WEIGHT)
        if scale and len(scale.weights) == len(weights):
            weights = scale.weights
        self._terms = list(map(QueryWord, variants, weights))
        self._full_weight = sum(weights) or 1
        shares = [
            (numbers, similarity * weight / self._full_weight)
            for held, weight in zip(holders, weights, strict=True)
            for numbers, similarity in held
        ]
        fits = np.zeros(max((int(numbers.max()) + 1 for numbers, _ in shares), default=0), "f4")
        for numbers, share in shares:
            fits[numbers] += share
        floor = scale.floor if scale else max(LEAST_FIT, SHARE_OF_BEST * float(fits.max(initial=0)))
        self.scale = Scale(weights, floor)
        self._numbers = np.flatnonzero(fits >= floor)
        self._fits = fits[self._numbers]
        self.count = len(self._numbers)

    def ranked(self, after: Rank | None) -> Iterator[Rank]:
        """The clusters that the index proposes, the best first."""
        fits, numbers = self._fits, self._numbers
        if after:
            later = (fits < after[0]) | ((fits == after[0]) & (numbers > after[1]))
            fits, numbers = fits[later], numbers[later]
        return ((float(fits[at]), int(numbers[at])) for at in np.argsort(-fits, kind="stable"))

    def fit(self, values: Iterable[str]) -> float | None:
        """From 0 to 1 for a golden record as it is now, or None if it is no hit after all."""
        words = words_of(values)
        total = sum(
            term.weight
            * max(map(term.variants.__getitem__, words & term.variants.keys()), default=0)
            for term in self._terms
        )
        fit = total / self._full_weight
        return round(fit, 3) if fit >= self.scale.floor - 1e-4 else None


def _query_words(index: WordIndex, runs: list[str]) -> Iterator[str]:
    """Neighbouring numbers are one word if together they spell a long number that is known."""
    start = 0
    while start < len(runs):
        ends = range(len(runs), start + 1, -1)
        end = next((e for e in ends if _is_known_number(index, runs[start:e])), start + 1)
        yield from _parted(index, word_of("".join(runs[start:end])))
        start = end


def _parted(index: WordIndex, word: str) -> tuple[str, ...]:
    """An unknown word is two, such as "maryann", if some cluster holds both."""
    known = index.vocabulary
    for cut in range(2, 0 if word in known else len(word) - 1):
        if word[:cut] in known and word[cut:] in known:
            first, second = (index.similarities({half: 1}) for half in (word[:cut], word[cut:]))
            if any(np.isin(one, other).any() for one, _ in first for other, _ in second):
                return word[:cut], word[cut:]
    return (word,)


def _is_known_number(index: WordIndex, runs: list[str]) -> bool:
    number = "".join(runs)
    # Since only a number's end is kept, a longer one would swallow the number before it.
    if not (number.isdigit() and LONG_NUMBER <= len(number) <= 13):
        return False
    return bool(index.similarities({word_of(number): 1}))


def _variants(index: WordIndex, word: str) -> dict[str, float]:
    if not word.isascii():
        return dict.fromkeys(runs_of(word), SAME_SOUND) | {word: 1}
    if word.isdigit():
        near = mistypings(word) if len(word) >= LONG_NUMBER else ()
        return dict.fromkeys(near, MISTYPED_NUMBER) | {word: 1}
    edits = 0 if len(word) < 3 else 1 if len(word) < 7 else 2
    misspelt = index.vocabulary.near(word, edits, MAX_VARIANTS)
    roots = name_roots(word)
    alike = [
        *((other, PREFIX) for other in index.vocabulary.starting(word, MAX_VARIANTS)),
        *((other.lower(), NICKNAME) for other in roots | nicknames_of(word)),
        *((other.lower(), FELLOW_NICKNAME) for root in roots for other in nicknames_of(root)),
        *((other, 1 - distance / max(len(word), len(other))) for other, distance in misspelt),
        (word, 1),
    ]
    return dict(sorted(alike, key=lambda variant: variant[1]))
