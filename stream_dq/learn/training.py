"""Fitting a spec's numbers to a sample."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from stream_dq.errors import RecordError
from stream_dq.learn.blocking import (
    Floats,
    Indexes,
    Matches,
    choose_keys,
    encode,
    key_pieces,
    try_keys,
)
from stream_dq.learn.em import DIFFERENT, SAME, Evidence, Fit
from stream_dq.learn.frequencies import count_values, count_words, rounded
from stream_dq.learn.pairs import choose_pairs
from stream_dq.learn.reservoir import Sample
from stream_dq.match.comparisons import BANDS, MISSING, Comparer, band, rarity_bits
from stream_dq.match.language import Compiler
from stream_dq.match.plan import complete
from stream_dq.match.trained import Chances, Frequencies, Trained
from stream_dq.records import Change, Profile
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import Standardizer

MIN_RECORDS = 100
MIN_MATCHES = 20
PRIOR_RECORDS = 10_000
"""Built-in priors describe a population, so they are never applied as if to a smaller one."""

Decision = tuple[Change, Change, bool]


class Training:
    """Fits on creation. `start` holds the numbers to begin from, and to keep if data is short."""

    def __init__(
        self,
        spec: Spec,
        sample: Sample,
        start: Trained,
        truth: Mapping[tuple[str, str], str] | None = None,
        decisions: Sequence[Decision] = (),
    ) -> None:
        self.warnings: list[str] = []
        self.fitted = False
        self._spec, self._sample = spec, sample
        self._match = complete(spec, start)
        self._read([*sample.records, *(record for *pair, _ in decisions for record in pair)])
        self.trained = replace(start, records=max(sample.total, PRIOR_RECORDS))
        if len(sample.records) >= MIN_RECORDS:
            self._fit(truth or {}, [same for _, _, same in decisions])
        if not self.fitted:
            self.warnings.append(
                f"{len(sample.records):,} records with few duplicates are too little to train on, "
                "so the built-in priors are kept."
            )

    def idle_comparisons(self) -> list[str]:
        """Those that no record of the sample has a value for, or that tell no pairs apart."""

        def is_idle(name: str, value: str) -> bool:
            levels = self.trained.levels[name].values()
            return not any(self._values[value]) or (
                self.fitted and sum(abs(level.m - level.u) for level in levels) < 0.02
            )

        return [name for name, each in self._match.comparisons.items() if is_idle(name, each.value)]

    def best_keys(self, expected: int) -> tuple[list[str], float]:
        """Keys for this many records, and the share of the sample's matches that they find."""
        matches = self._matches(self._chances[1])
        records = len(self._sample.records)
        return choose_keys(self._trials, matches, records, expected, self._match.max_block)

    def _read(self, records: Sequence[Change]) -> None:
        """Standardize the sample, and take from it every value that training counts or blocks on."""
        spec = self._spec
        self._compiler = compiler = Compiler(spec, self._match, Trained())
        Comparer(compiler, self._match.comparisons)
        used = {part if part in spec.fields else part.rpartition(".")[0] for part in compiler.parts}
        pieces = key_pieces({name: field for name, field in spec.fields.items() if name in used})
        terms = [term for each in self._match.passes for term in each.terms.values()]
        self._counted = [
            *(each.value for each in self._match.comparisons.values() if each.frequencies),
            *(compiler.similarity(term.similarity)[1] for term in terms),
        ]
        for rule in (rule for each in self._match.passes for rule in each.rules):
            compiler.test(rule.when)
        compared = [each.value for each in self._match.comparisons.values()]
        wanted = [*compared, *self._counted, *compiler.words, *(piece.text for piece in pieces)]
        readers = {text: compiler.reader(text) for text in wanted}
        self._profiles = _standardize(spec, compiler.parts, records)
        self._values = {text: list(map(read, self._profiles)) for text, read in readers.items()}
        size = len(self._sample.records)
        self._trials = try_keys({p: encode(self._values[p.text][:size]) for p in pieces})

    def _fit(self, truth: Mapping[tuple[str, str], str], decided: Sequence[bool]) -> None:
        sample, size = self._sample, len(self._sample.records)
        free = {name for name, source in self._spec.sources.items() if source.duplicate_free}
        pairs = choose_pairs(sample, self._trials, free, truth)
        if not len(pairs.left) or pairs.matchable <= 0:
            return
        self._random = pairs.random_left, pairs.random_right
        firsts = size + 2 * np.arange(len(decided))
        self._left, self._right = np.append(pairs.left, firsts), np.append(pairs.right, firsts + 1)
        self._in_sample = np.append(pairs.in_sample, np.zeros(len(decided)))
        stands_for = pairs.in_sample / sample.chance_of_pairs(pairs.left, pairs.right)
        self._stands_for = np.append(stands_for, np.full(len(decided), stands_for.min()))

        words = {v: found for v in self._compiler.words if (found := count_words(self._values[v]))}
        for value, counted in words.items():
            self._compiler.words[value].learn(counted)
        comparer = Comparer(self._compiler, self._match.comparisons)
        all_pairs = sample.total * (sample.total - 1) / 2
        evidence = Evidence(
            self._compare(comparer, self._left, self._right),
            self._stands_for,
            np.append(pairs.label, np.where(decided, SAME, DIFFERENT)).astype(np.int8),
            self._compare(comparer, pairs.random_left, pairs.random_right),
            all_pairs,
            all_pairs * pairs.matchable,
            np.zeros(comparer.rows * BANDS),
        )
        fit, frequencies = self._run(evidence, comparer, trust_priors=False)
        if fit.has_strayed() and not truth:
            self.warnings.append(
                "the pairs that training took for matches differ on most fields, so they are "
                "probably just related. The built-in m is kept; labels (train --truth) would help."
            )
            fit, frequencies = self._run(evidence, comparer, trust_priors=True)
        if self._chances[1].sum() >= MIN_MATCHES:
            self.fitted = True
            self.trained = self._numbers(fit, comparer, frequencies, words)
            self.warnings += _doubts(fit, self.trained, self._chances[1])
        else:
            self.trained = replace(self.trained, words=words)

    def _run(
        self, evidence: Evidence, comparer: Comparer, *, trust_priors: bool
    ) -> tuple[Fit, dict[str, Frequencies]]:
        fit = Fit(self._match.comparisons, self._match.lookalikes or {}, 1 / self._sample.total)
        fit.pinned_m, fit.pinned_u = self._pins("m") | trust_priors, self._pins("u")
        # Frequencies count entities, which only a first fit can tell from records.
        frequencies = self._count(None)
        self._chances = fit.run(self._with_rarity(evidence, comparer, frequencies), rounds=8)
        frequencies = self._count(self._matches(1 - self._chances[0], most=None))
        self._chances = fit.run(self._with_rarity(evidence, comparer, frequencies))
        return fit, frequencies

    def _compare(self, comparer: Comparer, left: Indexes, right: Indexes) -> Indexes:
        at = self._profiles.__getitem__
        sides = zip(map(at, left.tolist()), map(at, right.tolist()), strict=True)
        return comparer.cells([(a, b) if a <= b else (b, a) for a, b in sides])

    def _pins(self, number: str) -> np.ndarray:
        pins = [True]
        for name, comparison in self._match.comparisons.items():
            own = self._spec.match.comparisons.get(name)
            pinned = (
                {level.test for level in own.levels if getattr(level, number)} if own else set()
            )
            pins += [level.test in pinned for level in comparison.levels]
        return np.array(pins)

    def _count(self, related: Matches | None) -> dict[str, Frequencies]:
        counted = {value: count_values(self._values[value], related) for value in self._counted}
        return {value: each for value, each in counted.items() if each}

    def _matches(self, chance: Floats, most: int | None = 20_000) -> Matches:
        rows = np.flatnonzero((chance > 0.3) & (self._in_sample > 0))
        step = len(rows) // most + 1 if most else 1
        rows = rows[::step]
        weight, in_sample = (
            step * (chance * each)[rows] for each in (self._stands_for, self._in_sample)
        )
        return Matches(self._left[rows], self._right[rows], weight, in_sample)

    def _with_rarity(
        self, evidence: Evidence, comparer: Comparer, frequencies: Mapping[str, Frequencies]
    ) -> Evidence:
        """Move each cell to its frequency band, as a Comparer with these frequencies would."""
        cells = np.concatenate([evidence.cells, evidence.random_cells])
        left, right = (
            np.append(self._left, self._random[0]),
            np.append(self._right, self._random[1]),
        )
        rarity = np.zeros((comparer.rows, BANDS))
        for column, (name, comparison) in enumerate(comparer.comparisons.items()):
            if not comparison.frequencies or not (counted := frequencies.get(comparison.value)):
                continue
            rows = slice(
                comparer.first_row[name], comparer.first_row[name] + len(comparison.levels)
            )
            rarity[rows] = np.outer(
                [each.rarity for each in comparison.levels], rarity_bits(counted)
            )
            listed, rare = {v: band(f) for v, f in counted.values.items()}, band(counted.rare)
            bands = np.array([listed.get(value, rare) for value in self._values[comparison.value]])
            moves = rarity.any(axis=1)[cells[:, column] // BANDS] & (cells[:, column] != MISSING)
            cells[:, column] += np.minimum(bands[left], bands[right]) * moves
        cells, random_cells = np.split(cells, [len(evidence.cells)])
        return evidence._replace(cells=cells, random_cells=random_cells, rarity=rarity.ravel())

    def _numbers(
        self,
        fit: Fit,
        comparer: Comparer,
        frequencies: dict[str, Frequencies],
        words: dict[str, Frequencies],
    ) -> Trained:
        levels = {
            name: {
                level.test: Chances(rounded(fit.m[row]), rounded(fit.u[row]))
                for row, level in enumerate(comparison.levels, comparer.first_row[name])
            }
            for name, comparison in comparer.comparisons.items()
        }
        lookalikes = {}
        for at, (name, each) in enumerate((self._match.lookalikes or {}).items()):
            shares = dict(zip(levels, map(rounded, fit.shares[at, 1:]), strict=True))
            share = {shared: shares[shared] for shared in each.share}
            lookalikes[name] = replace(each, share=share, rate=rounded(fit.rates[at]))
        total = self._sample.total
        matches = rounded(fit.match_rate * (total - 1))
        return Trained(1, total, matches, levels, lookalikes, frequencies, words)


def _standardize(spec: Spec, parts: Sequence[str], records: Sequence[Change]) -> list[Profile]:
    """A record that would be rejected gets a blank profile, which is like no other."""
    columns, standardize = ColumnReader(spec), Standardizer(spec, parts).standardize
    profiles = [("",) * len(parts)] * len(records)
    for at, record in enumerate(records):
        with suppress(RecordError):
            profiles[at] = standardize(columns.read(record.source, record.fields)[0])[0]
    return profiles


def _doubts(fit: Fit, trained: Trained, chances: Floats) -> list[str]:
    """Signs that the fit took something other than "the same entity" for a match."""
    doubts = []
    for name, levels in trained.levels.items():
        *agreeing, differing = levels.values()
        if differing.m > 0.7 and agreeing and agreeing[0].u < 0.01:
            doubts.append(
                f'{differing.m:.0%} of the matches found differ on "{name}". '
                "If one entity's records should agree on it, check the fit with tune."
            )
    if fit.match_rate > 0.2:
        doubts.append(f"{fit.match_rate:.0%} of all pairs seem to match, which is seldom right.")
    if (chances * (1 - chances)).sum() > 0.3 * chances.sum():
        doubts.append("many pairs are about as likely to match as not: the fields say too little.")
    return doubts
