"""Every pair that the engine compares, key by key. It stores only those that reach a cutoff."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from stream_dq.engine.plan import MATCH
from stream_dq.engine.stages.blocks import candidates_of
from stream_dq.engine.stages.common import compared_profiles
from stream_dq.match.matcher import Scores
from stream_dq.reports.tune.report import FullBlock, KeyFigures
from stream_dq.reports.tune.result import Result

Codes = NDArray[np.int64]
"""Pairs, each as one number: `left * len(nodes) + right`."""

_PAIRS_AT_ONCE = 100_000
_PROBES_AT_ONCE = 5_000


class Candidates:
    def __init__(self, result: Result) -> None:
        self._result, self._matcher = result, result.plan.matcher
        self.nodes = list(result.nodes.values())
        profiles = result.tx.profiles(result.nodes)
        self._profiles = [profiles[node.id] for node in self.nodes]
        self._compared_profiles = compared_profiles(result.plan, result.tx, result.nodes)
        self._sides = [result.side(node) for node in self.nodes]
        self._rows = {node.id: row for row, node in enumerate(self.nodes)}
        self._slots = [
            (self._matcher.order(profile), node.id)
            for profile, node in zip(self._profiles, self.nodes, strict=True)
        ]
        passes = [each for each in self._matcher.settings.passes if each.enabled]
        self._sizes = {key: Counter[str]() for each in passes for key in each.keys}
        self._blocks: dict[str, int] = {}
        self._codes = {key: self._compared(key, held) for key, held in self._held_keys().items()}
        self._all = self._union(self._codes)
        self.left, self.right = np.divmod(self._all, len(self.nodes))
        self.scores = self._score()

    def totals(self, keys: Iterable[str]) -> tuple[int, int, int]:
        """The blocks, overflows and comparisons that these keys make together."""
        distinct = set(keys)
        blocks = sum(self._blocks[key] for key in distinct)
        return blocks, len(self.overflowed(distinct)), len(self._union(distinct))

    def overflowed(self, keys: Iterable[str]) -> list[FullBlock]:
        limit = self._matcher.settings.max_block
        sizes = (each for key in keys for each in self._sizes[key].items())
        full = [FullBlock(text, size) for text, size in sizes if size > limit]
        return sorted(full, key=lambda block: (-block.size, block.key))

    def key_figures(self) -> list[KeyFigures]:
        matching = self._all[self.scores.verdict == MATCH]
        found = {key: np.isin(matching, codes) for key, codes in self._codes.items()}
        alone = np.sum(list(found.values()), axis=0) == 1
        figures = []
        for key, leads_to in found.items():
            blocks, overflows, comparisons = self.totals([key])
            largest = max(self._sizes[key].values(), default=0)
            counts = int(leads_to.sum()), int((leads_to & alone).sum())
            figures.append(KeyFigures(key, blocks, overflows, largest, comparisons, *counts))
        return figures

    def _held_keys(self) -> dict[str, list[tuple[int, bytes]]]:
        """For each key, the rows that look in its blocks. Counts the blocks' sizes on the way."""
        held: dict[str, list[tuple[int, bytes]]] = {key: [] for key in self._sizes}
        lookup = self._result.plan.lookup
        for row, profile in enumerate(self._profiles):
            for hashed, text in self._matcher.describe_keys(profile).items():
                key = next(key for key in held if text.startswith(f"{key} = "))
                if not lookup or self._sides[row] == "reference":
                    self._sizes[key][text] += 1
                if not lookup or self._sides[row] == "data":
                    held[key].append((row, hashed))
        return held

    def _compared(self, key: str, held: list[tuple[int, bytes]]) -> Codes:
        codes, used, count = [], set(), len(self.nodes)
        for (row, hashed), others in zip(held, self._meetings(held), strict=True):
            side = self._sides[row]
            for other in map(self._rows.__getitem__, others):
                # Two nodes meet each other, except that in a look-up only data records look.
                once = row < other or self._result.plan.lookup
                if once and (side is None or side != self._sides[other]):
                    codes.append(row * count + other)
                    used.add(hashed)
        self._blocks[key] = len(used)
        return np.unique(np.array(codes, np.int64))

    def _meetings(self, held: list[tuple[int, bytes]]) -> Iterator[Iterable[bytes]]:
        for start in range(0, len(held), _PROBES_AT_ONCE):
            probes = [(self._slots[row], [key]) for row, key in held[start:][:_PROBES_AT_ONCE]]
            yield from candidates_of(self._result.tx, probes)

    def _union(self, keys: Iterable[str]) -> Codes:
        return np.unique(np.concatenate([self._codes[key] for key in keys]))

    def _score(self) -> Scores:
        pieces = len(self._all) // _PAIRS_AT_ONCE + 1
        ends = zip(
            np.array_split(self.left, pieces), np.array_split(self.right, pieces), strict=True
        )
        profiles = [self._compared_profiles[node.id] for node in self.nodes]
        parts = [self._matcher.score(profiles, left, right) for left, right in ends]
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))
