"""Counting groups of values, with a few samples of each."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

from stream_dq.learn.investigate.report import Pattern, percent

K = TypeVar("K", bound=Hashable)


class Tally(Generic[K]):
    """Add the commonest values first, and they become the samples."""

    def __init__(self, samples: int) -> None:
        self.counts: Counter[K] = Counter()
        self.samples: dict[K, list[str]] = {}
        self._room = samples

    def add(self, group: K, value: str, count: int) -> None:
        self.counts[group] += count
        samples = self.samples.setdefault(group, [])
        if len(samples) < self._room and value not in samples:
            samples.append(value)


def top_patterns(tally: Tally[str], total: int, top: int | None) -> list[Pattern]:
    return [
        Pattern(pattern, count, percent(count, total), tally.samples[pattern])
        for pattern, count in tally.counts.most_common(top)
    ]
