"""Counting groups of values, with a few examples of each."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

from stream_dq.reports.investigate.report import Pattern, percent

K = TypeVar("K", bound=Hashable)


class Tally(Generic[K]):
    """Add the commonest values first, and they become the examples."""

    def __init__(self, examples: int) -> None:
        self.counts: Counter[K] = Counter()
        self.examples: dict[K, list[str]] = {}
        self._room = examples

    def add(self, group: K, value: str, count: int) -> None:
        self.counts[group] += count
        examples = self.examples.setdefault(group, [])
        if len(examples) < self._room and value not in examples:
            examples.append(value)


def top_patterns(tally: Tally[str], total: int, top: int | None) -> list[Pattern]:
    return [
        Pattern(pattern, count, percent(count, total), tally.examples[pattern])
        for pattern, count in tally.counts.most_common(top)
    ]
