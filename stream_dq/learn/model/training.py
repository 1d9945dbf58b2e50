"""Fitting a spec's numbers to a sample, and judging how far the fit can be trusted."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Floats, Mask
from stream_dq.learn.model.em import FittedModel
from stream_dq.learn.model.fitting import Fitting
from stream_dq.learn.model.frequencies import cautious, rounded
from stream_dq.learn.model.key_choice import choose_keys
from stream_dq.learn.model.outcome import MIN_MATCHES, Outcome, broken_constraints
from stream_dq.learn.model.pairs import choose_pairs
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.readings import Readings
from stream_dq.learn.reservoir import Sample
from stream_dq.match.derived import written_out
from stream_dq.match.plan import complete
from stream_dq.match.trained import Chances, Trained
from stream_dq.spec.model import Spec

MIN_RECORDS = 100
MIN_RECORDS_TO_COUNT = 1000
"""From this many records, u and frequencies are worth keeping even if there are no matches."""
PRIOR_RECORDS = 10_000
"""Built-in priors describe a population, so they are never applied as if to a smaller one."""
FEW_MATCHES_PER_RECORD = 0.1
SOME_MATCHES = 100
"""Records with fewer matches among them are most likely a small part of the whole."""


class Training:
    """Fits on creation. `start` holds the numbers to begin from, and to keep if data is short.
    `stated` says of some sources whether they are duplicate-free."""

    def __init__(
        self, spec: Spec, sample: Sample, start: Trained, stated: Mapping[str, bool]
    ) -> None:
        self._written, self._stated = written_out(spec), stated
        free = frozenset(name for name in stated if stated[name])
        self._readings = readings = Readings(spec, complete(spec, start), sample)
        self.standardized = readings.standardized
        few = f"{len(sample.records):,} records with few duplicates are too little to train on"
        supporting = [name for name, each in readings.match.comparisons.items() if each.supporting]
        outcome = Outcome(
            replace(start, records=max(sample.total, PRIOR_RECORDS)),
            False,
            Quality(doubts=(f"{few}, so the built-in priors are kept",)),
            dict.fromkeys(supporting, "there are too few matches to tell what it adds"),
            {},
            [],
            free,
        )
        if len(readings.sample.records) >= MIN_RECORDS:
            pairs = choose_pairs(readings.sample, readings.trials)
            pairs = pairs.parted_within(free, [each.source for each in readings.sample.records])
            if pairs.matchable > 0 and len(pairs.apart):
                self._fitting = Fitting(readings, pairs)
                outcome = self._fit(outcome)
        idle = self._blank_or_constant(outcome.trained) | outcome.idle
        self.outcome = outcome._replace(
            trained=_weightless(outcome.trained, outcome.idle), idle=idle
        )

    def matches_seen(self) -> float:
        return float(self._fitting.chances[1].sum()) if self.outcome.fitted else 0

    def best_keys(self, expected: int) -> tuple[list[str], float]:
        """Keys for this many records and more, and the share of the sample's matches they find."""
        readings, matches = self._readings, self._fitting.matches(most=20_000)
        strangers = np.ones(len(readings.sample.records), bool)
        strangers[self._fitting.related().right] = False
        trials = [each for each in readings.trials if each.roles.isdisjoint(self.outcome.idle)]
        return choose_keys(trials, matches, strangers, expected, readings.match.max_block)

    def _fit(self, unfitted: Outcome, *, recount: bool = True) -> Outcome:
        fitting, pinned_m, pinned_u = self._fitting, self._pins("m"), self._pins("u")
        fit = fitting.run(pinned_m, pinned_u, recount=recount)
        strayed = fit.has_strayed()
        if strayed or fitting.chances[1].sum() < MIN_MATCHES:
            held = [not each.supporting for each in self._readings.match.comparisons.values()]
            fit = fitting.run(pinned_m | np.array([True, *held])[fit.owner], pinned_u)
        if fitting.chances[1].sum() < MIN_MATCHES:
            return unfitted._replace(trained=self._without_matches(unfitted.trained, fit))
        readings = self._readings
        broken = broken_constraints(readings.constraints, readings.profiles, *fitting.sure_pairs())
        idle = fitting.admit(fit)
        if len(idle) < len(unfitted.idle):
            fitting.resume(fit)
        free = fitting.find_duplicate_free(self._stated)
        if free != unfitted.duplicate_free:
            # Start again, since a fit that took some matches for relatives does not recover.
            self._stated = {name: name in free for name in {*readings.sample.sources, *free}}
            return self._fit(unfitted._replace(duplicate_free=free), recount=False)
        fit.put_in_order(pinned_m)
        numbers = self._numbers(fit)
        if free >= readings.sample.sources:
            numbers = replace(numbers, unrivalled=fitting.unrivalled_bits())
        doubts = (*_doubts(fit, fitting.chances[1], strayed), *self._uncovered())
        own = {n: each for n, each in numbers.levels.items() if n not in unfitted.idle}
        return Outcome(
            numbers, True, Quality(doubts=doubts), idle, broken, list(_oddities(own)), free
        )

    def _without_matches(self, priors: Trained, fit: FittedModel) -> Trained:
        """Few matches teach no m, but they do say that matches are rare."""
        count = len(self._readings.sample.records)
        trained = priors
        if count >= MIN_RECORDS_TO_COUNT:
            trained = replace(self._numbers(fit), lookalikes={}, records=priors.records)
        seen = fit.match_rate * trained.records
        return replace(
            trained, matches_per_record=rounded(np.clip(seen, FEW_MATCHES_PER_RECORD, 1))
        )

    def _numbers(self, fit: FittedModel) -> Trained:
        numbers, count = self._fitting.numbers(fit), len(self._readings.sample.records)
        if (seen := self._fitting.chances[1].sum()) >= SOME_MATCHES:
            return numbers
        frequencies = {value: cautious(each, count) for value, each in numbers.frequencies.items()}
        # Wrong merges grow with the square of the records, so the rate errs on the low side.
        rate = rounded(numbers.matches_per_record / (1 + 4 / (seen + 1) ** 0.5))
        return replace(numbers, frequencies=frequencies, matches_per_record=rate)

    def _uncovered(self) -> Iterator[str]:
        """A match between records with nothing to compare is one that no estimate can see."""
        readings = self._readings
        own = [each.value for each in readings.match.comparisons.values() if not each.supporting]
        held = sum(np.array(list(map(bool, readings.values[value])), int) for value in own)
        if (bare := float(np.mean(held < min(2, len(own))))) > 0.15:
            yield f"{bare:.0%} of the records have at most one identifying value"

    def _blank_or_constant(self, trained: Trained) -> dict[str, str]:
        def is_idle(name: str, value: str) -> bool:
            levels = trained.levels.get(name, {}).values()
            contrast = sum(abs(level.m - level.u) for level in levels) if levels else 1
            return contrast < 0.02 or not any(self._readings.values[value])

        comparisons = self._readings.match.comparisons
        idle = [name for name, each in comparisons.items() if is_idle(name, each.value)]
        return dict.fromkeys(idle, "it tells no records apart")

    def _pins(self, number: str) -> Mask:
        """For each row of the fit, whether the spec itself gives its m (or its u)."""
        pins = [True]
        for name, comparison in self._readings.match.comparisons.items():
            own = self._written.comparisons.get(name)
            pinned = {level.test for level in own.levels if getattr(level, number)} if own else ()
            pins += [level.test in pinned for level in comparison.levels]
        return np.array(pins)


def _weightless(trained: Trained, idle: Iterable[str]) -> Trained:
    levels = {
        name: {test: replace(each, weight=0) for test, each in trained.levels[name].items()}
        for name in idle
        if name in trained.levels
    }
    return replace(trained, levels=trained.levels | levels)


def _doubts(fit: FittedModel, chances: Floats, strayed: bool) -> Iterator[str]:
    """Signs that the fit took something other than "the same entity" for a match."""
    if strayed:
        yield (
            "the pairs that training took for matches differ on most fields, so they are probably "
            "just related, and the built-in m is kept"
        )
    if fit.match_rate > 0.2:
        yield f"{fit.match_rate:.0%} of all pairs seem to match, which is seldom right"
    if (chances * (1 - chances)).sum() > 0.15 * chances.sum():
        yield "the fields say so little that many pairs are about as likely to match as not"
    elif fit.telling_comparisons() < 3:
        yield "too few fields identify an entity for each to be checked against the others"


def _oddities(levels: Mapping[str, Mapping[str, Chances]]) -> Iterator[str]:
    for name, chances in levels.items():
        *agreeing, differing = chances.values()
        if differing.m > 0.7 and agreeing and agreeing[0].u < 0.01:
            yield (
                f'{differing.m:.0%} of the matches found differ on "{name}". '
                "If one entity's records should agree on it, check the fit with tune."
            )
