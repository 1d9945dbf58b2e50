"""How many records of a duplicate-free source have a *twin*: a sure match in that same source.

The engine never compares such pairs, so nothing else would show that the source has come to hold
duplicates. Lookalikes are twins too, so training notes its own share, measured in the same way.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from heapq import nlargest
from itertools import chain
from math import ceil
from typing import NamedTuple, Self, TypeVar

import numpy as np
from msgspec import json
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import MATCH, Plan
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.queries.sampling import is_beyond_chance
from stream_dq.engine.queries.status import Drift
from stream_dq.engine.stages.blocks import candidates_of, probes_of
from stream_dq.engine.stages.node_ids import are_repeats, source_hash_of
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import Corrections, Twins, read_trained
from stream_dq.match.values import Indexes
from stream_dq.records import BIT, Profile
from stream_dq.store.base import Store

Holder = TypeVar("Holder", bound=Hashable)

TWINS = "twins"
LEAST_RISE = 0.02
"""In the share of records with a twin. Learning itself lets one duplicate in a hundred pass."""
RECORDS_TRIED = 1_500
"""Of each source. A twin for one record in fifty then shows well beyond chance."""
CANDIDATES = 3
"""Those that share most keys with a record. A duplicate shares nearly all."""
SURE = 10 * BIT
"""Above the cutoff. Namesakes seldom reach it."""
NEARLY_EQUAL = 1 * BIT
"""A title may never reach `SURE`. Its twin comes this close to its weight against itself."""


def twins_among(
    matcher: Matcher, profiles: Sequence[Profile], ends: Indexes, shared: NDArray[np.float64]
) -> Twins:
    """For training to store. `profiles` are one source's. `ends` has a column for each pair of
    them that shares a key, and `shared` is the higher the more keys it shares."""
    step = ceil(len(profiles) / RECORDS_TRIED)
    met: dict[int, dict[int, float]] = {at: {} for at in range(0, len(profiles), step)}
    for ours, theirs in (ends, ends[::-1]):
        for pair in np.flatnonzero(ours % step == 0):
            met[ours[pair]][theirs[pair]] = shared[pair]
    found = _count_twins(matcher, met, lambda holders: [profiles[at] for at in holders])
    return Twins(len(profiles), round(found / len(met), 4))


class TwinCounts(NamedTuple):
    """By source. Those of several parts of a result can be added up."""

    records: Counter[str]
    """Estimated, if the clusters were a sample."""
    tried: Counter[str]
    found: Counter[str]

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return cls(*(sum((part[at] for part in parts), Counter[str]()) for at in range(3)))


class TwinCheck:
    """It weighs pairs as training did, since what answers taught later would shift the share."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._matcher, spec = plan, plan.matcher, plan.spec
        self._trained: dict[str, Twins] = {}
        if plan.duplicate_free and not plan.lookup:
            trained = read_trained(spec)
            self._trained = {s: e for s, e in trained.twins.items() if s in plan.duplicate_free}
            if self._trained and trained.corrections != Corrections():
                numbers = json.encode(replace(trained, corrections=Corrections())).decode()
                files = spec.files | {spec.match.trained: numbers}
                self._matcher = Matcher(replace(spec, files=files))
        self.is_needed = bool(self._trained)

    def count(self, store: Store, sample: Sequence[StoredCluster], clusters: int) -> TwinCounts:
        """`sample` is drawn at random from the state's so many `clusters`."""
        counts = TwinCounts.total([])
        for source in self._trained:
            own = [n.id for each in sample for n in each.nodes if n.members[0].source == source]
            if own:
                tried = own[:: ceil(len(own) / RECORDS_TRIED)]
                counts.records[source] = round(len(own) * clusters / len(sample))
                counts.tried[source] = len(tried)
                counts.found[source] = read_consistently(store, partial(self._count_among, tried))
        return counts

    def drift(self, counts: TwinCounts) -> Iterator[Drift]:
        for source, tried in sorted(counts.tried.items()):
            then, now = self._trained[source], counts.found[source] / tried
            # Among more records, each has more chances of a lookalike.
            expected = 1 - (1 - then.share) ** max(counts.records[source] / then.records, 1)
            # Twins come in twos. Training's share is itself a sample only of a large source.
            sizes = [tried / 2, *([RECORDS_TRIED] if then.records > RECORDS_TRIED else [])]
            if now - expected >= LEAST_RISE and is_beyond_chance(expected, now, sizes):
                yield Drift(source, "", TWINS, then.share, round(now, 4))

    def _count_among(self, nodes: Sequence[bytes], tx: Transaction) -> int:
        places = [self._plan.matcher.parts.index(part) for part in self._matcher.parts]

        def profiles_of(holders: Sequence[bytes]) -> list[Profile]:
            stored = tx.profiles(holders)
            return [tuple([stored[node][at] for at in places]) for node in holders]

        live = list(tx.nodes.read(nodes))
        met = {}
        for node, own in zip(live, candidates_of(tx, probes_of(self._plan, tx, live)), strict=True):
            met[node] = {other: n for other, n in own.items() if self._never_join(node, other)}
        return _count_twins(self._matcher, met, profiles_of)

    def _never_join(self, node: bytes, other: bytes) -> bool:
        """Repeats are joined, even when a decision has given one of them a node of its own."""
        is_same_source = source_hash_of(node) == source_hash_of(other)
        return is_same_source and not are_repeats(self._plan.repeating, (node, other))


def twin_warning(drift: Drift) -> str:
    return (
        f'the source "{drift.source}" seems to hold duplicates now, but the spec says that it is '
        f"duplicate-free, so they are kept apart: {drift.now:.1%} of its records surely match "
        f"another of its own, against {drift.trained:.1%} in training. If records were sent again "
        'under new ids, delete the copies, or set duplicate_free = "except_repeats" for that '
        "source. Otherwise set duplicate_free = false. After either setting, run "
        "`stream-dq train`, then `stream-dq rebuild` or `dedupe`."
    )


def _count_twins(
    matcher: Matcher,
    met: Mapping[Holder, Mapping[Holder, float]],
    profiles_of: Callable[[Sequence[Holder]], list[Profile]],
) -> int:
    """`met` has each record's candidates, with how many keys they share."""
    pairs = [(one, other) for one, shared in met.items() for other in _closest(one, shared)]
    if not pairs:
        return 0
    rows = {holder: row for row, holder in enumerate(dict.fromkeys(chain.from_iterable(pairs)))}
    left, right = np.array([(rows[one], rows[other]) for one, other in pairs]).T
    profiles, tried = profiles_of(list(rows)), np.unique(left)
    scores = matcher.score(profiles, left, right)
    own = matcher.score(profiles, tried, tried).weight[np.searchsorted(tried, left)]
    least = np.minimum(matcher.settings.match_cutoff * BIT + SURE, own - NEARLY_EQUAL)
    return len(np.unique(left[(scores.verdict == MATCH) & (scores.weight >= least)]))


def _closest(holder: Holder, shared: Mapping[Holder, float]) -> Iterable[Holder]:
    others = (each for each in shared if each != holder)
    return nlargest(CANDIDATES, others, key=shared.__getitem__)
