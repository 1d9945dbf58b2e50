"""Fitting a spec's numbers to a sample, and judging how far the fit can be trusted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_dq.learn.model.blocking import Floats
from stream_dq.learn.model.em import Fit
from stream_dq.learn.model.fitting import Fitting
from stream_dq.learn.model.key_choice import choose_keys
from stream_dq.learn.model.pairs import choose_pairs
from stream_dq.learn.model.readings import Readings
from stream_dq.learn.reservoir import Sample
from stream_dq.match.plan import complete
from stream_dq.match.trained import Trained
from stream_dq.records import Change
from stream_dq.spec.model import Spec

MIN_RECORDS = 100
MIN_MATCHES = 20
MIN_RECORDS_TO_COUNT = 1000
"""From this many records, u and frequencies are worth keeping even if there are no matches."""
PRIOR_RECORDS = 10_000
"""Built-in priors describe a population, so they are never applied as if to a smaller one."""
FEW_MATCHES_PER_RECORD = 0.1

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
        self.trained = replace(start, records=max(sample.total, PRIOR_RECORDS))
        self.fitted = False
        """Whether m was learned."""
        self.warnings: list[str] = []
        self._spec = spec
        decided = [record for left, right, _ in decisions for record in (left, right)]
        self._readings = readings = Readings(spec, complete(spec, start), sample, decided)
        if len(readings.sample.records) >= MIN_RECORDS:
            free = {name for name, source in spec.sources.items() if source.duplicate_free}
            same = [same for _, _, same in decisions]
            pairs = choose_pairs(readings.sample, readings.trials, free, truth or {}, same)
            if pairs.matchable > 0:
                self._fitting = Fitting(readings, pairs)
                self._fit(labelled=bool(truth))
        if not self.fitted:
            self.warnings.append(
                f"{len(sample.records):,} records with few duplicates are too little to train on, "
                "so the built-in priors are kept."
            )

    def idle_comparisons(self) -> list[str]:
        """Those that no record of the sample has a value for, or that tell no pairs apart."""

        def is_idle(name: str, value: str) -> bool:
            contrast = sum(abs(level.m - level.u) for level in self.trained.levels[name].values())
            return contrast < 0.02 or not any(self._readings.values[value])

        comparisons = self._readings.match.comparisons
        return [name for name, each in comparisons.items() if is_idle(name, each.value)]

    def best_keys(self, expected: int) -> tuple[list[str], float]:
        """Keys for this many records, and the share of the sample's matches that they find."""
        readings, matches = self._readings, self._fitting.matches(most=20_000)
        strangers = np.ones(len(readings.sample.records), bool)
        strangers[self._fitting.related().right] = False
        return choose_keys(readings.trials, matches, strangers, expected, readings.match.max_block)

    def _fit(self, *, labelled: bool) -> None:
        fitting, pinned_m, pinned_u = self._fitting, self._pins("m"), self._pins("u")
        fit = fitting.run(pinned_m, pinned_u)
        strayed = fit.has_strayed() and not labelled
        if strayed or fitting.chances[1].sum() < MIN_MATCHES:
            fit = fitting.run(np.ones_like(pinned_m), pinned_u)
        self.fitted = fitting.chances[1].sum() >= MIN_MATCHES
        numbers = fitting.numbers(fit)
        if self.fitted:
            self.trained = numbers
            self.warnings += _doubts(fit, numbers, fitting.chances[1], strayed)
        elif len(self._readings.sample.records) >= MIN_RECORDS_TO_COUNT:
            few = FEW_MATCHES_PER_RECORD
            self.trained = replace(numbers, matches_per_record=few, lookalikes={})

    def _pins(self, number: str) -> NDArray[np.bool_]:
        """For each row of the fit, whether the spec itself gives its m (or its u)."""
        pins = [True]
        for name, comparison in self._readings.match.comparisons.items():
            own = self._spec.match.comparisons.get(name)
            pinned = {level.test for level in own.levels if getattr(level, number)} if own else ()
            pins += [level.test in pinned for level in comparison.levels]
        return np.array(pins)


def _doubts(fit: Fit, trained: Trained, chances: Floats, strayed: bool) -> Iterator[str]:
    """Signs that the fit took something other than "the same entity" for a match."""
    if strayed:
        yield (
            "the pairs that training took for matches differ on most fields, so they are probably "
            "just related. The built-in m is kept; labels (train --truth) would do better."
        )
    for name, levels in trained.levels.items():
        *agreeing, differing = levels.values()
        if differing.m > 0.7 and agreeing and agreeing[0].u < 0.01:
            yield (
                f'{differing.m:.0%} of the matches found differ on "{name}". '
                "If one entity's records should agree on it, check the fit with tune."
            )
    if fit.match_rate > 0.2:
        yield f"{fit.match_rate:.0%} of all pairs seem to match, which is seldom right."
    if (chances * (1 - chances)).sum() > 0.3 * chances.sum():
        yield "many pairs are about as likely to match as not: the fields say too little."
