"""Which clusters hold a word, at eight bytes for each word of each golden record.

A posting is a word's hash above a cluster's number, and a segment is a sorted array of them. Each
update adds a segment, and segments of like size are merged. A posting is stale once a later
update has named its cluster. Hashes can collide, so whoever searches must check each hit.

One thread updates; any may read.

SQLite's FTS5 would not serve as well. At a million records it takes two to four times as long to
rank a long text or an e-mail address, and its file would hold whole addresses and ids.
"""

from collections.abc import Iterable, Mapping, Set
from itertools import chain, compress
from threading import Lock
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stream_dq.web.search.vocabulary import Vocabulary

_LOW_HALF = np.uint64(0xFFFF_FFFF)
_GONE = np.iinfo(np.uint32).max


class Segment(NamedTuple):
    postings: NDArray[np.uint64]
    last_update: int


class WordIndex:
    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self.clusters = 0
        self._segments: list[Segment] = []
        self._updated = np.full(0, _GONE, np.uint32)
        """By cluster number: the update that holds its words."""
        self.updates = 0
        self.has_stale_words = False
        self._lock = Lock()

    @classmethod
    def restored(
        cls, numbers: NDArray[np.int64], segments: list[NDArray[np.uint64]], words: Iterable[str]
    ) -> Self:
        index = cls()
        index.vocabulary.add(words)
        index.clusters = len(numbers)
        index._make_room(int(numbers.max(initial=0)))
        index._updated[numbers] = index.updates
        index._segments = [Segment(postings, index.updates) for postings in segments]
        return index

    def contents(self) -> tuple[NDArray[np.int64], list[NDArray[np.uint64]]]:
        """Its clusters' numbers and its segments. After a purge, they are all that it knows."""
        return np.flatnonzero(self._updated != _GONE), [each.postings for each in self._segments]

    def unchanged_since(self, updates: int) -> set[int]:
        return set(np.flatnonzero(self._updated <= updates).tolist())

    def update(self, words: Mapping[int, Set[str]], gone: Set[int] = frozenset()) -> None:
        """Replace these clusters' words, and forget the clusters that are gone."""
        numbers = np.fromiter(words, np.uint64, len(words))
        flat = list(chain.from_iterable(words.values()))
        postings = _hashes(flat) | np.repeat(numbers, [len(each) for each in words.values()])
        postings.sort()
        self.vocabulary.add(flat)
        with self._lock:
            self.updates += 1
            self._make_room(max(words, default=0))
            dropped = [each for each in gone if each < len(self._updated)]
            named = np.array([*words, *dropped], np.int64)
            self.has_stale_words |= bool((self._updated[named] != _GONE).any())
            self.clusters += int(np.count_nonzero(self._updated[numbers] == _GONE))
            self._updated[numbers] = self.updates
            self.clusters -= int(np.count_nonzero(self._updated[dropped] != _GONE))
            self._updated[dropped] = _GONE
            self._segments.append(Segment(postings, self.updates))
        self._merge()

    def similarities(self, variants: Mapping[str, float]) -> list[tuple[NDArray[np.int64], float]]:
        """The clusters that hold a variant, each once, under the highest similarity that it has."""
        ordered = sorted(variants, key=variants.__getitem__, reverse=True)
        lows, held = _hashes(ordered), []
        with self._lock:
            seen = np.zeros(len(self._updated), bool)
            for segment in self._segments:
                starts = segment.postings.searchsorted(lows)
                ends = segment.postings.searchsorted(lows | _LOW_HALF, "right")
                # A cluster's current postings are all in one segment.
                for at in np.flatnonzero(ends > starts):
                    numbers = _numbers(self._current(segment, slice(starts[at], ends[at])))
                    if len(numbers := numbers[~seen[numbers]]):
                        seen[numbers] = True
                        held.append((numbers, variants[ordered[at]]))
        return held

    def purge(self) -> None:
        """Drop the stale postings, and the words that no cluster holds any more."""
        words = list(self.vocabulary)
        lows, held = _hashes(words), np.zeros(len(words), bool)
        for at, segment in enumerate(self._segments):
            postings = self._current(segment)
            held |= postings.searchsorted(lows | _LOW_HALF, "right") > postings.searchsorted(lows)
            with self._lock:
                self._segments[at] = segment._replace(postings=postings)
        if not held.all():
            vocabulary = Vocabulary()
            vocabulary.add(compress(words, held))
            self.vocabulary = vocabulary
        self.has_stale_words = False

    def _current(self, segment: Segment, part: slice = slice(None)) -> NDArray[np.uint64]:
        postings = segment.postings[part]
        return postings.compress(self._updated[_numbers(postings)] <= segment.last_update)

    def _make_room(self, number: int) -> None:
        if number >= len(self._updated):
            room = np.full(number * 5 // 4 + 1 - len(self._updated), _GONE, np.uint32)
            self._updated = np.concatenate([self._updated, room])

    def _merge(self) -> None:
        segments = self._segments
        while len(segments) > 1 and len(segments[-2].postings) <= 2 * len(segments[-1].postings):
            postings = np.concatenate([self._current(each) for each in segments[-2:]])
            postings.sort(kind="stable")
            with self._lock:
                segments[-2:] = [Segment(postings, segments[-1].last_update)]


def _numbers(postings: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (postings & _LOW_HALF).view(np.int64)


def _hashes(words: list[str]) -> NDArray[np.uint64]:
    # Python's own hash differs between processes, and an index is saved for the next one.
    hashes = np.fromiter(map(crc32, map(str.encode, words)), np.uint64, len(words))
    return hashes << np.uint64(32)
