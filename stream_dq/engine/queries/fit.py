"""Whether a state's records are still the kind, and the number, that its spec was trained for."""

import time
from collections.abc import Iterator, Sequence

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.sampling import is_beyond_chance, sample_clusters
from stream_dq.engine.queries.status import Drift, Fit, Status
from stream_dq.engine.queries.summaries import field_places, summarize, without_repeats
from stream_dq.engine.queries.twins import TWINS, TwinCheck, twin_warning
from stream_dq.match.trained import FieldSummary, read_trained
from stream_dq.records import StoredRecord
from stream_dq.spec.sources import DEFAULT_SOURCE
from stream_dq.store.base import Store

OUTGROWN = 10
"""A state has outgrown its spec with more than this many times the expected records."""
RECORDS_SAMPLED = 3_000
RESAMPLE_SECONDS = 60
NEW_SOURCE = "new_source"

_RECORDS_PER_CLUSTER = 100
_MEASURES = {
    "filled": (0.2, True, "of the records fill it"),
    "invalid": (0.1, False, "of its values are invalid"),
    "commonest": (0.1, False, "of its values are one and the same"),
    "digits": (0.25, True, "of its values are mostly digits"),
    "other_script": (0.25, True, "of its values are not in Latin letters"),
    "odd_length": (0.25, False, "of its values are unusually long or short"),
}
"""The least change that matters, whether a fall matters too, and the share in words."""

_Groups = Sequence[Sequence[StoredRecord]]
"""One source's sampled records, cluster by cluster."""


class FitCheck:
    """It keeps its last sample until the state has changed enough, so asking often is cheap."""

    def __init__(self, plan: Plan) -> None:
        spec, trained = plan.spec, read_trained(plan.spec)
        self._expected = spec.match.expected_records or (
            trained.records if spec.match.trained else None
        )
        self._summaries = dict(trained.sources)
        if len(self._summaries) == 1 and len(spec.sources) <= 1:
            # The name of the file that it was trained on need not be that of its only source.
            (only,) = self._summaries.values()
            self._summaries[next(iter(spec.sources), DEFAULT_SOURCE)] = only
        read = {p if p in spec.fields else p.rpartition(".")[0] for p in plan.matcher.parts}
        self._places = field_places(spec, read)
        self._twins = TwinCheck(plan)
        self._last: tuple[int, float, list[Drift]] = -1, 0.0, []

    def check(self, store: Store, status: Status) -> Fit:
        expected = self._expected
        outgrown = expected is not None and status.records > OUTGROWN * expected
        drift = self._recent_drift(store, status) if self._summaries and status.records > 0 else []
        warnings = []
        if outgrown:
            warnings.append(
                f"the state holds {status.records:,} records, and its spec was trained for "
                f"{expected:,}. Raise match.expected_records, run `stream-dq train` on the present "
                "data, then `stream-dq rebuild`."
            )
        warnings += [twin_warning(each) for each in drift if each.measure == TWINS]
        if moved := [each for each in drift if each.measure != TWINS]:
            more = f"; and {len(moved) - 5} more" if moved[5:] else ""
            warnings.append(
                "the records have drifted from those that the spec was trained on: "
                f"{'; '.join(map(_in_words, moved[:5]))}{more}. If the feeds are right, run "
                "`stream-dq train` on the present data, then `stream-dq rebuild`."
            )
        return Fit(expected, outgrown, drift, warnings)

    def _recent_drift(self, store: Store, status: Status) -> list[Drift]:
        changes = status.changes
        before, when, drift = self._last
        is_old = time.monotonic() - when > RESAMPLE_SECONDS
        if before < 0 or abs(changes - before) > (0 if is_old else status.records / 4):
            wanted = max(50, RECORDS_SAMPLED * status.clusters // status.records)
            sample = sample_clusters(store, status.clusters, wanted)
            twins = self._twins.count(store, sample, status.clusters)
            drift = [*self._drift(sample), *self._twins.drift(twins)]
            self._last = changes, time.monotonic(), drift
        return drift

    def _drift(self, clusters: list[StoredCluster]) -> Iterator[Drift]:
        sources: dict[str, list[list[StoredRecord]]] = {}
        for cluster in clusters:
            own: dict[str, list[StoredRecord]] = {}
            for member in members_of(cluster.nodes):
                own.setdefault(member.source, []).append(member)
            for source, members in own.items():
                kept = without_repeats(members)[:_RECORDS_PER_CLUSTER]
                sources.setdefault(source, []).append(kept)
        sizes = {source: sum(map(len, groups)) for source, groups in sources.items()}
        for source, groups in sorted(sources.items()):
            share = sizes[source] / sum(sizes.values())
            if source in self._summaries:
                for field, then in self._summaries[source].items():
                    if field in self._places:
                        yield from _compare(source, field, then, groups, self._places[field])
            elif share >= 0.01 and sizes[source] >= 10:  # A few records by hand are no feed.
                yield Drift(source, "", NEW_SOURCE, 0.0, round(share, 4))


def _compare(
    source: str, field: str, then: FieldSummary, groups: _Groups, places: list[int]
) -> Iterator[Drift]:
    now = summarize([member for group in groups for member in group], places, then.lengths)
    for measure, (least, both_ways, _) in _MEASURES.items():
        old, new = getattr(then, measure), getattr(now, measure)
        if (abs(new - old) if both_ways else new - old) < least:
            continue
        sizes = [
            sum(measure == "filled" or any(m.shown[at] for at in places) for m in group)
            for group in groups
        ]
        # Records of one entity are alike, so they count for less than their number. Training
        # does not know its clusters, and is taken to hold each entity as often as the state does.
        repeats = max(2, sum(size * size for size in sizes) / max(sum(sizes), 1))
        counts = then.records * (1 if measure == "filled" else then.filled), sum(sizes)
        if is_beyond_chance(old, new, [each / repeats for each in counts]):
            yield Drift(source, field, measure, old, new)


def _in_words(drift: Drift) -> str:
    if drift.measure == NEW_SOURCE:
        return f'the source "{drift.source}" is new, and has {drift.now:.0%} of the records'
    return (
        f'"{drift.field}" in "{drift.source}": {drift.now:.0%} {_MEASURES[drift.measure][2]}, '
        f"against {drift.trained:.0%}"
    )
