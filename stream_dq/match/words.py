"""Comparing texts as words in any order, where a rare word counts for more."""

from collections.abc import Iterable
from functools import lru_cache
from math import log2
from typing import NamedTuple

from rapidfuzz.distance import OSA

from stream_dq.match.trained import Frequencies
from stream_dq.remembering import Remembered

MAX_WORDS = 40
"""Words past this many are not read, since the work grows with the square of their number."""
VARIANT_CREDIT = 0.875
"""How much of a word's weight a misspelling or a shortening of it earns."""
RECENT_TEXTS = 512
"""So many texts are kept as read. Pairs come block by block, so that is enough for most of them,
and reading a text again from its words costs no more than fetching it from a large cache."""


class _Wording(NamedTuple):
    familiar: list[str]
    by_initial: dict[str, list[str]]
    joined: str


class WordWeights:
    def __init__(self, frequencies: Frequencies | None) -> None:
        self._frequencies = frequencies
        self._listed = Remembered(self.frequency)
        self._weigh = lru_cache(maxsize=20_000)(self._weigh_words)
        self._wording = lru_cache(RECENT_TEXTS)(self._read_wording)

    def learn(self, frequencies: Frequencies) -> None:
        self._frequencies = frequencies
        self._listed.clear()
        self._weigh.cache_clear()
        self._wording.cache_clear()

    def frequency(self, word: str) -> float:
        """The share of the trained texts that held a word, or 0 if too few did to list it."""
        return self._frequencies.listed(word) if self._frequencies else 0

    def holders(self, word: str) -> float:
        """An unlisted word counts as two texts' in `rare`, which so gives the number of texts."""
        return 2 * self.frequency(word) / self._frequencies.rare if self._frequencies else 0

    def by_rarity(self, words: Iterable[str]) -> tuple[list[str], list[str]]:
        """The unlisted words, and then the others from the rarest on."""
        ranked = sorted([(self._listed[word], word) for word in set(words)])
        return [word for n, word in ranked if not n], [word for n, word in ranked if n]

    def similarity(self, left: str, right: str) -> float:
        """The share of both texts' weight that they have in common."""
        common, left_total, right_total = self._common(left, right)
        return 2 * common / (left_total + right_total or 1)

    def containment(self, left: str, right: str) -> float:
        """The share of the lighter text's weight that the other one holds."""
        common, left_total, right_total = self._common(left, right)
        return common / (min(left_total, right_total) or 1)

    def replaced(self, left: str, right: str) -> int:
        """How many familiar words each text has that the other lacks: North against South."""
        if left == right:
            return 0
        ours, theirs = self._wording(left), self._wording(right)
        lacked = _lacked(ours, theirs, len(theirs.familiar))
        return _lacked(theirs, ours, lacked)

    def _read_wording(self, text: str) -> _Wording:
        familiar = []
        by_initial: dict[str, list[str]] = {}
        for word in set(text.split()[:MAX_WORDS]):
            by_initial.setdefault(word[0], []).append(word)
            if word.isalpha() and self._listed[word]:
                familiar.append(word)
        return _Wording(familiar, by_initial, text.replace(" ", ""))

    def _common(self, left: str, right: str) -> tuple[float, int, int]:
        (ours, left_total), (theirs, right_total) = self._weigh(left), self._weigh(right)
        spare = [word for word in theirs if word not in ours]
        common = 0.0
        for word, weight in ours.items():
            if word in theirs:
                common += weight
                continue
            for other in spare:
                if word[0] == other[0] and _variants(word, other):
                    # A misspelling is rare, so both count as the commoner spelling.
                    lighter = min(weight, theirs[other])
                    common += lighter * VARIANT_CREDIT
                    left_total -= weight - lighter
                    right_total -= theirs[other] - lighter
                    spare.remove(other)
                    break
        return common, left_total, right_total

    def _weigh_words(self, text: str) -> tuple[dict[str, int], int]:
        weights = {word: self._weight(word) for word in text.split()[:MAX_WORDS]}
        return weights, sum(weights.values())

    def _weight(self, word: str) -> int:
        if self._frequencies is None:
            return min(len(word) + 1, 5)
        return 1 + round(-10 * log2(self._frequencies.of(word)))


def _lacked(ours: _Wording, theirs: _Wording, most: int) -> int:
    """How many of our familiar words they lack, counted no further than `most`."""
    _, by_initial, joined = theirs
    lacked = 0
    for word in ours.familiar:
        if lacked == most:
            break
        if word in joined:
            continue
        for other in by_initial.get(word[0], ()):
            if _variants(word, other):
                break
        else:
            lacked += 1
    return lacked


def _variants(left: str, right: str) -> bool:
    short, long = (left, right) if len(left) <= len(right) else (right, left)
    if len(short) < 3 or short[0].isdigit():
        return False
    if long.startswith(short):
        return True
    slips = len(long) // 5
    return len(long) - len(short) <= slips and OSA.distance(short, long) <= slips
