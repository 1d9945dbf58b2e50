"""A sample's likely pairs, compared by the spec and on every column besides."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from stream_dq.fields import roles
from stream_dq.fields.numbers import Number
from stream_dq.fields.presets import compared_in
from stream_dq.fields.registry import type_of
from stream_dq.fields.texts import Text
from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.candidates import is_near, sharing_a_key
from stream_dq.learn.model.clusters import Clusterer
from stream_dq.learn.model.frequencies import learn_counts
from stream_dq.learn.model.readings import standardize_records
from stream_dq.match.common import WatchedValues
from stream_dq.match.comparisons import Comparer
from stream_dq.match.keys import Keys
from stream_dq.match.language import MAX_LENGTH, Compiler
from stream_dq.match.matcher import Matcher
from stream_dq.match.pairs import ordered_pairs
from stream_dq.match.passes import LOOKALIKE
from stream_dq.match.trained import ADDED, read_trained
from stream_dq.records import BIT, Change, Profile
from stream_dq.spec.fields import quote
from stream_dq.spec.matching import ELSE, Comparison, Level
from stream_dq.spec.model import Spec

MOST_PAIRS = 120_000
"""About so many are compared on every column, which takes a few seconds."""
NEAREST = (2, 30)
"""The least and the most candidates that a record keeps in each source. Two show a runner-up."""
HOPELESS = -10
"""A pair this many bits from the cutoff is compared further only if its records have no better."""
LONGEST_TEXT = 100
"""The start of a description says most, and the rest is slow to compare."""

_ALIKE = [f"alike >= {limit}" for limit in (0.95, 0.8, 0.65, 0.5, 0.35, 0.2)]
_NUMBER = ["exact", *(f"difference <= {n}" for n in (1, 2, 5)), "percent <= 5", "percent <= 20"]
_DATE = ["exact", "edits <= 1", "days <= 366", "days <= 1830"]


class Compared(NamedTuple):
    """Pairs of records. `bits` is the uncorrected weight above the cutoff."""

    left: Indexes
    right: Indexes
    bits: Floats
    shares: Floats
    """Of the weight: a column for each of the spec's comparisons, and the last for lookalikes."""
    cells: Indexes
    """A column for each comparison, the added ones last."""
    is_weighed: Mask
    """Whether a probabilistic pass gave the weight. No fit can change another."""
    is_keyed: Mask
    """Whether one of the spec's keys finds the pair."""


class Evidence:
    def __init__(self, spec: Spec, records: Sequence[Change]) -> None:
        """`spec` has no corrections."""
        self.matcher = matcher = Matcher(spec)
        self._source = encode([each.source for each in records])
        is_one_to_one = spec.reference is not None and spec.reference.mode == "one_to_one"
        free = {name for name, each in spec.sources.items() if each.duplicate_free or is_one_to_one}
        self._is_duplicate_free = np.array([each.source in free for each in records])
        reference = spec.reference and spec.reference.source
        self._is_reference = np.array([each.source == reference for each in records])

        own = matcher.settings.comparisons
        added = {name: each for name, each in _added_comparisons(spec).items() if name not in own}
        self._passes = [each for each in matcher.settings.passes if each.enabled]
        compiler = _compiler_after(spec, matcher)
        self.comparer = Comparer(compiler, own | added)
        own_keys = Keys(compiler, [key for each in self._passes for key in each.keys])
        spare = {key: Keys(compiler, [key]) for key in _spare_keys(spec)}
        counts = compiler.counts  # What the spec counts itself stays as it was trained.
        counts.words = {v: e for v, e in counts.words.items() if v not in matcher.counts.words}
        counts.grams = {v: e for v, e in counts.grams.items() if v not in matcher.counts.grams}
        readers = {value: compiler.reader(value) for value in counts.words | counts.grams}
        profiles = standardize_records(spec, compiler.parts, records)
        values = {value: list(map(read, profiles)) for value, read in readers.items()}
        self.words, self.grams = learn_counts(spec, counts, values)
        self._profiles = _without_common_values(WatchedValues(spec, matcher), profiles)
        cohesion, sources = spec.match.cohesion, [each.source for each in records]
        if reference:  # A look-up gives each record its best match, whatever else has that match.
            cohesion, free = 0, free | {reference}
        self.clusterer = Clusterer(matcher, sources, self._profiles, free, cohesion)

        max_block = matcher.settings.max_block
        self._spare = {t: _in_small_blocks(k.texts(profiles), max_block) for t, k in spare.items()}
        texts = own_keys.texts(profiles)
        left, right, _ = sharing_a_key(profiles, [texts], max_block)
        self._keyed = left * len(profiles) + right
        found = sharing_a_key(profiles, [texts, *self._spare.values()], max_block)
        self.pairs = self.compare(*self._likely_pairs(*found))

    def compare(self, left: Indexes, right: Indexes) -> Compared:
        matcher = self.matcher
        scores = matcher.score(self._profiles, left, right, ignore_keys=True)
        shares = np.zeros((len(left), len(matcher.settings.comparisons) + 1))
        for column, name in enumerate([*matcher.settings.comparisons, LOOKALIKE]):
            if name in matcher.weight_names:
                shares[:, column] = scores.weights[:, matcher.weight_names.index(name)] / BIT
        cells = self.comparer.cells(ordered_pairs(self._profiles, left, right))
        is_weighed = np.array([not (e.rules or e.terms) for e in self._passes])[scores.pass_index]
        is_keyed = np.isin(left * len(self._source) + right, self._keyed)
        bits = scores.weight / BIT - matcher.settings.match_cutoff
        return Compared(left, right, bits, shares, cells, is_weighed, is_keyed)

    def spare_keys_shared(self, left: int, right: int) -> set[str]:
        return {key for key, texts in self._spare.items() if set(texts[left]) & set(texts[right])}

    def _likely_pairs(
        self, left: Indexes, right: Indexes, shared: Floats
    ) -> tuple[Indexes, Indexes]:
        source = self._source
        can_join = (source[left] != source[right]) | ~self._is_duplicate_free[left]
        can_join &= (
            self._is_reference[left] != self._is_reference[right]
        ) | ~self._is_reference.any()
        left, right, shared = left[can_join], right[can_join], shared[can_join]
        keep = int(np.clip(MOST_PAIRS / len(source) / source.max(), *NEAREST))
        # The engine meets every keyed pair. A fit that saw only the nearest could join the rest
        # by mistake, and count that as no change.
        kept = np.isin(left * len(source) + right, self._keyed)
        kept |= is_near(left, right, source, shared, keep)
        left, right, shared = left[kept], right[kept], shared[kept]
        bits = self.matcher.score(self._profiles, left, right, ignore_keys=True).weight / BIT
        is_kept = bits > self.matcher.settings.match_cutoff + HOPELESS
        if is_kept.sum() > MOST_PAIRS:
            is_kept &= is_near(left, right, source, bits, keep)
        for score in (bits, shared):
            is_kept |= is_near(left, right, source, score, 1)
        return left[is_kept], right[is_kept]


def _compiler_after(spec: Spec, matcher: Matcher) -> Compiler:
    """Its profiles start as the matcher's do, so that the matcher can read them too."""
    compiler = Compiler(spec, matcher.settings, read_trained(spec))
    for part in matcher.parts:
        compiler.part(part)
    return compiler


def _added_comparisons(spec: Spec) -> dict[str, Comparison]:
    """A plain comparison of each field, and one of the whole record, for values that moved."""
    added, texts = {}, _texts(spec)
    for name, field in spec.fields.items():
        if field.type == "date":
            added[ADDED + name] = _weightless(quote(name), _DATE)
        elif issubclass(type_of(field), Number) and type_of(field).is_compared:
            added[ADDED + name] = _weightless(quote(name), _NUMBER)
    for name, value in texts.items():
        added[ADDED + name] = _weightless(value, _ALIKE)
    for each in compared_in(spec.fields):
        if each.role.name == "location":
            tests = [level.test for level in each.comparison().levels if level.test != ELSE]
            added[ADDED + each.name] = _weightless(each.value, tests)
    if len(texts) > 1 and (whole := _whole_record(spec)):
        added[ADDED + "whole_record"] = _weightless(whole, _ALIKE)
    return added


def _spare_keys(spec: Spec) -> Iterator[str]:
    for name, value in _texts(spec).items():
        kind = type_of(spec.fields[name])
        if kind is Text or kind.identifies == "name":
            yield f"rare_words({value})"
            yield f"first(compact({value}), 4)"
            yield f"last(compact({value}), 5)"
        else:
            yield value
    if whole := _whole_record(spec):
        yield f"rare_pairs({whole})"


def _in_small_blocks(keys: list[list[str]], max_block: int) -> list[list[str]]:
    """A value that many records share finds no pair for certain, so it is no reason for a key."""
    holders = Counter(chain.from_iterable(keys))
    return [[key for key in own if holders[key] <= max_block] for own in keys]


def _texts(spec: Spec) -> dict[str, str]:
    texts = {}
    for name, field in spec.fields.items():
        kind = type_of(field)
        if kind.is_compared and field.type != "date" and not issubclass(kind, Number):
            value = quote(name) + (".terms" if kind is Text else "")
            value = f"all({value})" if field.several else value
            is_long = kind is Text or field.several
            texts[name] = f"first({value}, {LONGEST_TEXT})" if is_long else value
    return texts


def _whole_record(spec: Spec) -> str:
    """As many fields as one value can name. Little more would be read of so long a text."""
    whole = ""
    for value in _texts(spec).values():
        if len(whole) + len(value) < MAX_LENGTH / 2:
            whole = roles.joined(whole, value)
    return whole


def _weightless(value: str, tests: Sequence[str]) -> Comparison:
    levels = tuple(Level(test, weight=0) for test in [*tests, ELSE])
    return Comparison(value, levels, frequencies=False, graded=tests == _ALIKE)


def _without_common_values(watched: WatchedValues, profiles: list[Profile]) -> list[Profile]:
    """As the engine scores them."""
    holders = defaultdict(list)
    for profile in profiles:
        for key in watched.values(profile):
            holders[key].append(profile)
    common = {
        k for k, own in holders.items() if len(own) > watched.limit and watched.is_common(own)
    }
    return [watched.without(each, common) for each in profiles] if common else profiles
