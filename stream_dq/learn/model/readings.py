"""A sample, standardized, with every value that training counts or blocks on."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from stream_dq.engine.isolation import every_record_fails
from stream_dq.errors import RecordError
from stream_dq.learn.model.blocking import (
    TRAINING_BLOCK,
    Indexes,
    Mask,
    Piece,
    Trial,
    encode,
    key_pieces,
    try_keys,
)
from stream_dq.learn.model.frequencies import fewest_holders, learn_counts
from stream_dq.learn.reservoir import Sample
from stream_dq.match.comparisons import Comparer
from stream_dq.match.constraints import Constraints
from stream_dq.match.language import Compiler
from stream_dq.match.matcher import MATCH
from stream_dq.match.pairs import Pairs, ordered_pairs
from stream_dq.match.passes import Probabilistic
from stream_dq.match.trained import Trained
from stream_dq.records import ITEM, Change, Profile
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.fields import Field
from stream_dq.spec.matching import Matching, Pass
from stream_dq.spec.model import Spec
from stream_dq.standardize.quality import QualityCheck
from stream_dq.standardize.record import SOURCE, Standardizer

GIANT_SAMPLE = 10
"""About how many records are kept of an entity that has hundreds."""
SUPPORTING_PIECES = 2
_GIANT_PRIOR = -12.0
_GIANT_PROBES = 4000


class Standardized:
    """Records as the profiles that a compiler's code reads. It hands that code the counts of words
    and grams, so all must be compiled first. `values` has each `wanted` value of each record."""

    def __init__(
        self, spec: Spec, compiler: Compiler, records: Sequence[Change], wanted: Iterable[str] = ()
    ) -> None:
        readers = {text: compiler.reader(text) for text in wanted}
        readers |= {text: compiler.reader(text) for text in compiler.counts.words}
        readers |= {text: compiler.reader(text) for text in compiler.counts.grams}
        compiler.part(SOURCE)  # The learned spec may come to compare it.
        self._spec, self._parts, self.records = spec, list(compiler.parts), records
        self.profiles = standardize_records(spec, self._parts, records)
        self.values = {text: list(map(read, self.profiles)) for text, read in readers.items()}
        self.words, self.grams = learn_counts(spec, compiler.counts, self.values)

    def of_source(self, source: str, parts: Sequence[str]) -> list[Profile]:
        """Its profiles with these parts."""
        is_own = [record.source == source for record in self.records]
        if not set(parts) <= set(self._parts):
            return standardize_records(self._spec, parts, list(compress(self.records, is_own)))
        places = list(map(self._parts.index, parts))
        return [tuple([each[at] for at in places]) for each in compress(self.profiles, is_own)]


class Readings:
    """Profiles and values follow the sample's records."""

    def __init__(self, spec: Spec, match: Matching, sample: Sample) -> None:
        self.match, self.sample = match, sample
        self.compiler = compiler = Compiler(spec, match, Trained())
        supporting = {n: each for n, each in match.comparisons.items() if each.supporting}
        Comparer(compiler, {n: c for n, c in match.comparisons.items() if n not in supporting})
        pieces = key_pieces(fields_with(spec, compiler.parts))
        self.comparer = Comparer(compiler, match.comparisons)
        self.constraints = Constraints(compiler, match.constraints or {})
        self.counted = {v: fewest_holders(spec, v) for v in _counted_values(compiler, match)}
        """The values whose frequencies matching reads, each with the least count that is listed."""
        weighed = [*(each.value for each in match.comparisons.values()), *self.counted]
        wanted = [*weighed, *(piece.text for piece in pieces)]
        self.standardized = Standardized(spec, compiler, sample.records, wanted)
        values = self.standardized.values
        varied = sorted(supporting, key=lambda name: -len(set(values[supporting[name].value])))
        pieces += [Piece(supporting[n].value, frozenset([n])) for n in varied[:SUPPORTING_PIECES]]
        codes = {piece: encode(_first_items(values[piece.text])) for piece in pieces}

        self.profiles = self.standardized.profiles
        kept = self._thin_giants([Trial([piece], [each]) for piece, each in codes.items()])
        flags = kept.tolist()
        self.sample = sample.subset(kept)
        self.profiles = list(compress(self.profiles, flags))
        self.values = {text: list(compress(values[text], flags)) for text in set(weighed)}
        self.trials = try_keys({piece: each[kept] for piece, each in codes.items()})

    def pairs(self, left: Indexes, right: Indexes) -> Pairs:
        return ordered_pairs(self.profiles, left, right)

    def _thin_giants(self, trials: Sequence[Trial]) -> Mask:
        """Which records to keep. One entity with a thousand records would make its own name look
        common, and its pairs would outvote all others. It is known by this: two records drawn from
        a large block match, even by the starting numbers."""
        count = len(self.sample.records)
        trials = [each for each in trials if each.sizes.max(initial=0) > TRAINING_BLOCK / 2]
        random = np.random.default_rng(0)
        size, mate = np.full(count, count + 1), np.arange(count)
        for trial in trials:
            sizes = trial.block_sizes()
            order = np.lexsort((random.random(count), trial.blocks))
            smaller = ((sizes > TRAINING_BLOCK) & (sizes < size))[order]
            size[order[smaller]] = sizes[order[smaller]]
            mate[order[smaller]] = np.roll(order, 1)[smaller]
        chance = min(_GIANT_PROBES / count, 1)
        probed = (size <= count) & (random.random(count) < chance)
        crowded = np.flatnonzero(probed)
        own = tuple(name for name, each in self.match.comparisons.items() if not each.supporting)
        scorer = Probabilistic(self.compiler, self.match, _GIANT_PRIOR, Pass("", comparisons=own))
        giant = np.zeros(count, bool)
        giant[crowded] = scorer.score(self.pairs(crowded, mate[crowded])).verdict == MATCH
        # A match in a block with few others is one of an ordinary entity.
        for trial in trials:
            codes, sizes = trial.blocks, trial.block_sizes()
            asked = np.maximum(np.bincount(codes, probed), TRAINING_BLOCK * chance)
            mostly = (np.bincount(codes, giant) > asked / 2)[codes] & (sizes > TRAINING_BLOCK / 2)
            size = np.where(mostly & (sizes > 0), -sizes, size)
        return np.asarray((size > 0) | (random.random(count) < GIANT_SAMPLE / -size))


def fields_with(spec: Spec, parts: Iterable[str]) -> dict[str, Field]:
    """Those of the spec's fields that these parts of a profile come from."""
    names = {part if part in spec.fields else part.rpartition(".")[0] for part in parts}
    return {name: field for name, field in spec.fields.items() if name in names}


def _first_items(values: list[str]) -> list[str]:
    """A trial has room for one value a record."""
    return [value.partition(ITEM)[0] for value in values] if ITEM in "".join(values) else values


def _counted_values(compiler: Compiler, match: Matching) -> list[str]:
    for rule in (rule for each in match.passes for rule in each.rules):
        compiler.test(rule.when)  # So that the compiler knows which words the rule weighs.
    terms = [term for each in match.passes for term in each.terms.values()]
    return [
        *(each.value for each in match.comparisons.values() if each.frequencies),
        *(compiler.similarity(term.similarity)[1] for term in terms),
    ]


def standardize_records(
    spec: Spec, parts: Sequence[str], records: Sequence[Change]
) -> list[Profile]:
    """A record that would be rejected gets a blank profile, which is like no other."""
    columns, quality = ColumnReader(spec), QualityCheck(spec, Standardizer(spec, parts))
    profiles = [("",) * len(parts)] * len(records)
    failures = 0
    for at, record in enumerate(records):
        try:
            values, _ = columns.read(record.source, record.fields)
            profiles[at] = quality.profile(values, record.source)
        except Exception as error:
            failures += not isinstance(error, RecordError)
            if failures == len(records):
                raise every_record_fails(error) from error
    return profiles
