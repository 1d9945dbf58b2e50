"""Every word of letters that was indexed, for finding those that are spelt like another."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from string import ascii_lowercase
from threading import Lock

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

SHORTEST_PREFIX = 3
_BITS = {letter: 1 << place for place, letter in enumerate(ascii_lowercase)}


class Vocabulary:
    def __init__(self) -> None:
        self._known: set[str] = set()
        self._by_start: defaultdict[str, list[str]] = defaultdict(list)
        self._by_length: defaultdict[int, list[str]] = defaultdict(list)
        self._letters: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))
        """The set of letters in each word of `_by_length`, as bits."""
        self._lock = Lock()

    def __contains__(self, word: str) -> bool:
        return word in self._known

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def add(self, words: Iterable[str]) -> None:
        unknown = set(words).difference(self._known)
        new = [word for word in unknown if word.isalpha() and word.isascii()]
        self._known.update(new)
        with self._lock:
            for word in new:
                self._by_start[word[:SHORTEST_PREFIX]].append(word)
                self._by_length[len(word)].append(word)
                self._letters[len(word)].append(_letters_of(word))

    def starting(self, prefix: str, limit: int) -> list[str]:
        """The shortest words that start with `prefix`."""
        words = self._by_start.get(prefix[:SHORTEST_PREFIX], [])
        return sorted([word for word in words if word.startswith(prefix)], key=len)[:limit]

    def near(self, word: str, edits: int, limit: int) -> list[tuple[str, int]]:
        """The nearest words within `edits` of this one, each with its distance."""
        choices = list(self._candidates(word, edits))
        found = process.extract(word, choices, scorer=OSA.distance, score_cutoff=edits, limit=limit)
        return [(other, int(distance)) for other, distance, _ in found]

    def _candidates(self, word: str, edits: int) -> Iterator[str]:
        """An edit brings in at most one new letter and loses at most one, which rules most out."""
        own = np.uint32(_letters_of(word))
        for length in range(len(word) - edits, len(word) + edits + 1):
            with self._lock:
                words, letters = self._by_length[length], np.array(self._letters[length], np.uint32)
            gained, lost = np.bitwise_count(letters & ~own), np.bitwise_count(own & ~letters)
            grown = length - len(word)
            possible = (gained <= edits + min(grown, 0)) & (lost <= edits - max(grown, 0))
            yield from map(words.__getitem__, np.flatnonzero(possible).tolist())


def _letters_of(word: str) -> int:
    return sum(map(_BITS.__getitem__, set(word)))
