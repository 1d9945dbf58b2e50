"""What the values of two sources' columns have in common."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, product
from statistics import mean, median

from stream_dq.fields.parsing.terms import terms_of
from stream_dq.fields.parsing.text import fold, squeeze
from stream_dq.learn.columns.column import Column
from stream_dq.records import Change

YEAR = re.compile(r"(?:1[6-9]|20)\d\d")
_ROWS_COMPARED = 60
_BY_CHANCE = 3
_ROWS = 3000
_RARE = 5
"""A word that more rows of a source hold leads to no counterpart."""
_MOST_PAIRS = 60
_LEAST_PAIRS = 10
_LONGEST = 500

Sources = frozenset[str]


class Contents:
    """A column's values, in the forms that are compared. Each form is made when first needed."""

    def __init__(self, column: Column) -> None:
        self.column = column

    @cached_property
    def values(self) -> set[str]:
        return {squeeze(value[:100]) for value in self.column.counts} - {""}

    @cached_property
    def words(self) -> set[str]:
        values = self.column.clean(self.column.values, 600)
        return {word for value in values for word in fold(value).split() if len(word) > 2}

    @cached_property
    def length(self) -> float:
        return mean(map(len, self.column.sample)) if self.column.sample else 1

    @cached_property
    def year(self) -> float | None:
        years = [int(found[0]) for v in self.column.sample if (found := YEAR.search(v))]
        return median(years) if years else None


def overlap(one: set[str], other: set[str]) -> float:
    """The share of the smaller set that the larger one has too."""
    return len(one & other) / (min(len(one), len(other)) or 1)


def is_common_identifier(columns: Sequence[Column]) -> bool:
    """Whether records that share a value also share their other words, unlike two row numbers."""
    holders: dict[str, Change] = {}
    pairs = []
    for column in columns:
        for row, value in zip(column.rows, column.values, strict=True):
            if value and (first := holders.setdefault(squeeze(value), row)) is not row:
                pairs.append((_words(first, value), _words(row, value)))
                if len(pairs) == _ROWS_COMPARED:
                    return _are_alike(pairs)
    # Among thousands of codes a few are equal by chance, and so few pairs may look alike too.
    by_chance = min(len(holders) // 1000, _BY_CHANCE)
    return len(pairs) > by_chance and _are_alike(pairs)


def _are_alike(pairs: Sequence[tuple[set[str], set[str]]]) -> bool:
    alike = mean(overlap(one, other) for one, other in pairs)
    strangers = [overlap(pairs[at - 1][0], pairs[at][1]) for at in range(1, len(pairs))]
    return alike >= 0.2 + mean(strangers or [0.1])


def _words(row: Change, without: str) -> set[str]:
    return set(fold(" ".join(row.fields.values())).split()) - set(fold(without).split())


class Counterparts:
    """Rows of two sources that are plainly about one entity, and so show which columns agree.

    Each answer is None if too few of them fill both columns.
    """

    def __init__(self) -> None:
        self._words: dict[Sources, dict[int, set[str]]] = {}
        self._holders: dict[Sources, dict[str, list[int]]] = {}
        self._pairs: dict[tuple[Sources, Sources, int], list[tuple[int, int]]] = {}

    def same_year(self, one: Column, other: Column) -> float | None:
        """How often two columns of dates agree on the year, which every format shows alike."""
        years = [(YEAR.search(a), YEAR.search(b)) for a, b in self._values(one, other, 2)]
        return _mean([a[0] == b[0] for a, b in years if a and b])

    def same_words(self, one: Column, other: Column) -> float | None:
        return _mean([_dice(_terms(a), _terms(b)) for a, b in self._values(one, other, 1)])

    def _values(self, one: Column, other: Column, rare_words: int) -> list[tuple[str, str]]:
        key = one.sources, other.sources, rare_words
        if key not in self._pairs:
            self._pairs[key] = self._find(one, other, rare_words)
        values = ((one.values[a], other.values[b]) for a, b in self._pairs[key])
        return [(a, b) for a, b in values if a and b]

    def _find(self, one: Column, other: Column, rare_words: int) -> list[tuple[int, int]]:
        """The most alike of the rows that share so many rare words."""
        ours, theirs = self._rare_words(one), self._rare_words(other)
        common = ours.keys() & theirs.keys()
        shared = Counter(pair for word in common for pair in product(ours[word], theirs[word]))
        left, right = self._words[one.sources], self._words[other.sources]
        pairs = sorted(pair for pair, count in shared.items() if count >= rare_words)
        return sorted(pairs, key=lambda pair: -_dice(left[pair[0]], right[pair[1]]))[:_MOST_PAIRS]

    def _rare_words(self, column: Column) -> dict[str, list[int]]:
        """Each with the places of its rows in the column's table."""
        sources = column.sources
        if sources not in self._holders:
            rows = ((at, row) for at, row in enumerate(column.rows) if row.source in sources)
            words = {at: _terms(" ".join(row.fields.values())) for at, row in islice(rows, _ROWS)}
            holders: dict[str, list[int]] = {}
            for at, own in words.items():
                for word in own:
                    holders.setdefault(word, []).append(at)
            self._words[sources] = words
            self._holders[sources] = {w: each for w, each in holders.items() if len(each) <= _RARE}
        return self._holders[sources]


def _terms(text: str) -> set[str]:
    return set(terms_of(text[:_LONGEST]).split())


def _dice(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _mean(numbers: list[float]) -> float | None:
    return mean(numbers) if len(numbers) >= _LEAST_PAIRS else None
