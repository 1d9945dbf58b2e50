"""The pairs that a spec's own keys bring together in a sample, compared."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from stream_dq.learn.model.blocking import Indexes, encode
from stream_dq.learn.model.frequencies import learn_counts
from stream_dq.learn.model.readings import standardize_records
from stream_dq.match.comparisons import Comparer
from stream_dq.match.constraints import Constraints
from stream_dq.match.keys import Keys
from stream_dq.match.language import Compiler
from stream_dq.match.pairs import ordered_pairs
from stream_dq.match.trained import Trained
from stream_dq.records import Change
from stream_dq.spec.matching import Matching
from stream_dq.spec.model import Spec

MAX_PAIRS = 150_000
"""Above this, duplicates are looked for among a random part of the records."""
NEIGHBOURS = 2


class TextPairs:
    """`left` and `right` index the records."""

    def __init__(self, spec: Spec, match: Matching, records: Sequence[Change]) -> None:
        compiler = Compiler(spec, match, Trained())
        self.comparer = Comparer(compiler, match.comparisons)
        self.constraints = Constraints(compiler, match.constraints or {})
        keys = Keys(compiler, [key for each in match.passes for key in each.keys])
        counts = compiler.counts
        readers = {value: compiler.reader(value) for value in counts.words | counts.grams}
        self.profiles = standardize_records(spec, compiler.parts, records)
        values = {value: list(map(read, self.profiles)) for value, read in readers.items()}
        self.words, self.grams = learn_counts(spec, counts, values)
        free = {name for name, source in spec.sources.items() if source.duplicate_free}
        self.source = encode([each.source if each.source in free else "" for each in records])
        """A number for each record's duplicate-free source, or 0."""
        self.left, self.right = self._candidates(keys, match.max_block)

    def _candidates(self, keys: Keys, max_block: int) -> tuple[Indexes, Indexes]:
        count, source = len(self.source), self.source
        blocks: dict[str, list[int]] = {}
        texts = keys.texts(self.profiles)
        for at in sorted(range(count), key=self.profiles.__getitem__):
            for key in texts[at]:
                blocks.setdefault(key, []).append(at)
        found = chain.from_iterable(_pairs(block, max_block) for block in blocks.values())
        ends = np.fromiter(chain.from_iterable(found), np.intp)
        if not source.all():
            # Where no two titles are nearly alike, only these show what strangers agree on.
            ends = np.append(
                ends, np.random.default_rng(0).integers(count, size=2 * min(count, 1000))
            )
        left, right = np.sort(ends.reshape(-1, 2)).T
        allowed = (left != right) & ((source[left] != source[right]) | (source[left] == 0))
        left, right = np.divmod(np.unique((left * count + right)[allowed]), count)
        if len(left) > MAX_PAIRS and not source.all():
            kept = np.random.default_rng(0).random(count) < (MAX_PAIRS / len(left)) ** 0.5
            left, right = (ends[kept[left] & kept[right]] for ends in (left, right))
        return left, right

    def cells(self, left: Indexes, right: Indexes) -> Indexes:
        return self.comparer.cells(ordered_pairs(self.profiles, left, right))


def _pairs(block: list[int], max_block: int) -> Iterator[tuple[int, int]]:
    """As the engine does: all pairs, or in an overflowed block those of neighbours."""
    if len(block) <= max_block:
        yield from combinations(block, 2)
    else:
        for gap in range(1, NEIGHBOURS + 1):
            yield from zip(block, block[gap:], strict=False)
