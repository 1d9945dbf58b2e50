"""Whether a state's records are still the kind, and the number, that its spec was trained for."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from stream_dq.engine.commit.meta import RATES
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.rates import RateCheck, alarm_in_words, drift_in_words
from stream_dq.engine.quality.windows import decode_windows
from stream_dq.engine.queries.sampling import sample_clusters
from stream_dq.engine.queries.status import Drift, Fit, Rate, Status
from stream_dq.engine.queries.twins import TwinCheck, twin_warning
from stream_dq.match.trained import read_trained
from stream_dq.store.base import Store

OUTGROWN = 10
"""A state has outgrown its spec with more than this many times the expected records."""
RECORDS_SAMPLED = 3_000
RESAMPLE_SECONDS = 60
_MOST_NAMED = 5
"""A feed whose columns have shifted spoils every field, and a few say enough."""


class FitCheck:
    """Only twins need a sample. It is kept until the state has changed enough."""

    def __init__(self, plan: Plan) -> None:
        spec = plan.spec
        self._expected = spec.match.expected_records or (
            read_trained(spec).records if spec.match.trained else None
        )
        self._rates, self._twins = RateCheck(plan), TwinCheck(plan)
        self._last: tuple[int, float, list[Drift]] = -1, 0.0, []

    def checked(self, store: Store, status: Status) -> Status:
        """The status with its fit, its rates and their alarms."""
        windows = decode_windows(store.read("meta", [RATES])[0])
        rates = list(self._rates.rates(windows))
        fit = self._fit(status, list(self._rates.drift(windows)), self._twin_drift(store, status))
        return replace(status, fit=fit, rates=rates, alarms=_alarms(rates))

    def _fit(self, status: Status, moved: list[Drift], twins: list[Drift]) -> Fit:
        expected = self._expected
        outgrown = expected is not None and status.records > OUTGROWN * expected
        warnings = []
        if outgrown:
            warnings.append(
                f"the state holds {status.records:,} records, and its spec was trained for "
                f"{expected:,}. Raise match.expected_records, run `stream-dq train` on the present "
                "data, then `stream-dq rebuild`."
            )
        warnings += map(twin_warning, twins)
        if moved:
            named = "; ".join(map(drift_in_words, moved[:_MOST_NAMED]))
            if others := moved[_MOST_NAMED:]:
                named += f"; and {len(others)} more"
            warnings.append(
                f"the records have drifted from those that the spec was trained on: {named}. If "
                "the feeds are right, run `stream-dq train` on the present data, then "
                "`stream-dq rebuild`."
            )
        return Fit(expected, outgrown, [*moved, *twins], warnings)

    def _twin_drift(self, store: Store, status: Status) -> list[Drift]:
        if not self._twins.is_needed or status.records <= 0:
            return []
        changes = status.changes
        before, when, drift = self._last
        is_old = time.monotonic() - when > RESAMPLE_SECONDS
        if before < 0 or abs(changes - before) > (0 if is_old else status.records / 4):
            wanted = max(50, RECORDS_SAMPLED * status.clusters // status.records)
            sample = sample_clusters(store, status.clusters, wanted)
            drift = list(self._twins.drift(self._twins.count(store, sample, status.clusters)))
            self._last = changes, time.monotonic(), drift
        return drift


def current_alarms(plan: Plan, store: Store) -> list[str]:
    (row,) = store.read("meta", [RATES])
    return _alarms(RateCheck(plan).rates(decode_windows(row))) if row else []


def _alarms(rates: Iterable[Rate]) -> list[str]:
    return [alarm_in_words(each) for each in rates if each.is_alarming][:_MOST_NAMED]
