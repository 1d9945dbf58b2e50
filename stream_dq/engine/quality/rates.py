"""Judges a source's counts: recent records against usual ones, and all against training."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.windows import BLOCK, Share, Subject, Window, Windows
from stream_dq.engine.queries.sampling import is_beyond_chance
from stream_dq.engine.queries.status import Drift, Rate
from stream_dq.engine.queries.summaries import field_places
from stream_dq.match.trained import FieldSummary, read_trained
from stream_dq.spec.sources import DEFAULT_SOURCE

REJECTED: Subject = ("", "rejected")
RULE = "rule:"
"""With the name of one of the spec's rules, the measure of the records that break it."""
NEW_SOURCE = "new_source"


class _Measure(NamedTuple):
    least: float
    """The least change that matters."""
    both_ways: bool
    words: str


_MEASURES = {
    "rejected": _Measure(0.1, False, "of the records are rejected"),
    "missing": _Measure(0.2, False, "of the records lack it"),
    "filled": _Measure(0.2, True, "of the records fill it"),
    "invalid": _Measure(0.1, False, "of its values are invalid"),
    "commonest": _Measure(0.3, False, "of its values are one and the same"),
    "digits": _Measure(0.25, True, "of its values are mostly digits"),
    "other_script": _Measure(0.25, True, "of its values are not in Latin letters"),
    "odd_length": _Measure(0.25, False, "of its values are unusually long or short"),
}
_RECORDS_PER_ENTITY = 2
"""Records of one entity are alike, so they count for less than their number."""
_VARIED = 0.1
"""Where the commonest value usually has more, the input may be sorted by the field."""
_LEAST_FEED = Share(10, 1000)
"""A source with fewer records, or a smaller share of all, was entered by hand and is no feed."""


class RateCheck:
    def __init__(self, plan: Plan) -> None:
        spec = self._spec = plan.spec
        self.summaries = dict(read_trained(spec).sources)
        if len(self.summaries) == 1 and len(spec.sources) <= 1:
            # The name of the file that it was trained on need not be that of its only source.
            (only,) = self.summaries.values()
            self.summaries[next(iter(spec.sources), DEFAULT_SOURCE)] = only
        self._matched = {
            p if p in spec.fields else p.rpartition(".")[0] for p in plan.matcher.parts
        }
        self.matched_places = field_places(spec, self._matched)

    def usual(self, source: str, subject: Subject, window: Window) -> Share | None:
        """What training saw stands in until the source has a past of its own."""
        if window.earlier_total >= BLOCK:
            return window.earlier
        return self._trained(source, subject)

    def is_alarming(self, source: str, subject: Subject, window: Window) -> bool:
        measure, usual = subject[1], self.usual(source, subject, window)
        if usual is None or (measure == "commonest" and usual.rate > _VARIED):
            return False
        return _has_moved(measure, usual, window.recent)

    def rates(self, windows: Windows) -> Iterator[Rate]:
        for source, own in sorted(windows.items()):
            for subject, window in own.items():
                recent, usual = window.recent, self.usual(source, subject, window)
                yield Rate(
                    source,
                    *subject,
                    recent=round(recent.rate, 4) if recent.total else None,
                    usual=round(usual.rate, 4) if usual else None,
                    counted=int(recent.total),
                    is_alarming=self.is_alarming(source, subject, window),
                    last_alarm=_time_of(window.last_alarm),
                )

    def drift(self, windows: Windows) -> Iterator[Drift]:
        sizes = {source: own[REJECTED].overall.total for source, own in windows.items()}
        for source, own in sorted(windows.items()):
            share = Share(sizes[source], sum(sizes.values()))
            if source in self.summaries:
                yield from self._drift_of(source, own)
            elif (
                self.summaries and share.hits >= _LEAST_FEED.hits and share.rate >= _LEAST_FEED.rate
            ):
                yield Drift(source, "", NEW_SOURCE, 0.0, round(share.rate, 4))

    def _drift_of(self, source: str, own: dict[Subject, Window]) -> Iterator[Drift]:
        """A share has drifted if it is off among all the records, and the feed is not mended."""
        for (field, measure), window in own.items():
            trained = self._trained(source, (field, measure))
            if trained is None or not (field in self.matched_places or field in self._matched):
                continue
            shares = [trained, window.overall, window.recent]
            if measure == "missing":
                measure, shares = "filled", [Share(n - hits, n) for hits, n in shares]
            trained, overall, recent = shares
            is_mended = recent.total >= BLOCK and not _has_moved(measure, trained, recent)
            if _has_moved(measure, trained, overall) and not is_mended:
                yield Drift(source, field, measure, round(trained.rate, 4), round(overall.rate, 4))

    def _trained(self, source: str, subject: Subject) -> Share | None:
        (field, measure), summaries = subject, self.summaries.get(source, {})
        if measure == "invalid" and field not in summaries:
            return self._trained_in_parts(summaries, field)
        if (summary := summaries.get(field)) is None:
            return None
        if measure == "missing":
            return Share((1 - summary.filled) * summary.records, summary.records)
        if measure not in summary.__struct_fields__:
            return None
        filled = summary.filled * summary.records
        return Share(getattr(summary, measure) * filled, filled)

    def _trained_in_parts(self, summaries: dict[str, FieldSummary], field: str) -> Share | None:
        """Training counts by column. No more values were invalid than all the columns had."""
        parts = [summaries[each] for each in field_places(self._spec, [field]) if each in summaries]
        if not parts:
            return None
        filled = max(each.filled * each.records for each in parts)
        invalid = sum(each.invalid * each.filled * each.records for each in parts)
        return Share(min(invalid, filled), filled)


def alarm_in_words(rate: Rate) -> str:
    subject = f'"{rate.field}" in "{rate.source}"' if rate.field else f'"{rate.source}"'
    if not rate.is_alarming:
        return f"the records of {subject} were bad for a moment ({rate.measure}). Check the feed."
    return (
        f"the latest records of {subject} have gone bad: {rate.recent or 0:.0%} "
        f"{_measure(rate.measure).words}, against a usual {rate.usual or 0:.0%}. Check the feed."
    )


def drift_in_words(drift: Drift) -> str:
    if drift.measure == NEW_SOURCE:
        return f'the source "{drift.source}" is new, and has {drift.now:.0%} of the records'
    return (
        f'"{drift.field}" in "{drift.source}": {drift.now:.0%} {_measure(drift.measure).words}, '
        f"against {drift.trained:.0%}"
    )


def _measure(name: str) -> _Measure:
    if name in _MEASURES:
        return _MEASURES[name]
    words = f'of the records break the rule "{name.removeprefix(RULE)}"'
    return _MEASURES["invalid"]._replace(words=words)


def _has_moved(measure: str, old: Share, new: Share) -> bool:
    least, both_ways, _ = _measure(measure)
    change = new.rate - old.rate
    if (abs(change) if both_ways else change) < least:
        return False
    counts = [old.total / _RECORDS_PER_ENTITY, new.total / _RECORDS_PER_ENTITY]
    return is_beyond_chance(old.rate, new.rate, counts)


def _time_of(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
