"""The review queue in order of value, with one item for each pair of clusters.

The order is kept in memory, since storing it would make every batch dearer. It is built from the
stored reviews and a bounded sample of clusters, and from then on follows the store's log, so
asking again costs only what has changed.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, takewhile
from threading import Lock
from typing import TypeVar, get_args

from xxhash import xxh3_64_hexdigest

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.meta import stored_identity
from stream_dq.engine.commit.rows import REVIEWS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.queries.sampling import sample_clusters
from stream_dq.engine.stages.node_ids import PAIR_LENGTHS
from stream_dq.engine.stewardship.questions import (
    LEAST_DOUBT,
    Question,
    doubt_of,
    near_misses,
    open_questions,
    valued,
    weak_links,
)
from stream_dq.engine.stewardship.rivals import Rivals
from stream_dq.engine.views import Review, ReviewKind
from stream_dq.errors import InputError, did_you_mean
from stream_dq.events import pair_key
from stream_dq.store.base import Store

Item = TypeVar("Item")
Place = tuple[float, str]
"""Where an item stands in the order. It stays a place when the item has gone."""
Sides = tuple[str, str]
"""Two cluster ids in order, or one twice."""

CHECKS: tuple[ReviewKind, ...] = ("weak_link", "near_miss")
MOST_CHECKS = 200
"""In the queue at a time. More are known, and move up as these are answered."""
CLUSTERS_SAMPLED = 25_000
CHANGES_CHECKED = 200
"""Of the clusters that changed since the queue was last asked for."""
NODES_PROBED = 4_000
"""For near misses, those of the largest clusters first."""
HOLD_SECONDS = 300
_READ_AT_ONCE = 500
_CLUSTER_KEY = re.compile(rb"c[0-9]+")


class ReviewQueue:
    """Threads may share one, each with its own connection to the store."""

    def __init__(self, plan: Plan, least_checked: int = 1) -> None:
        """Clusters of fewer than `least_checked` records are searched for no further questions."""
        self._plan, self._least_checked, self._lock = plan, least_checked, Lock()
        self._position: int | None = None
        self._rivals = Rivals(plan, can_score=False)
        self._items: dict[Sides, Review] = {}
        self._rows: dict[bytes, Sides] = {}
        """The keys of the stored reviews."""
        self._about: dict[str, dict[Sides, set[bytes]]] = defaultdict(dict)
        """By cluster: the sides of its items, each with the keys of its stored reviews."""
        self._ordered: list[Review] = []

    def items(self, store: Store, source: str = "", kind: str = "") -> list[Review]:
        """The most valuable first."""
        if kind and kind not in (kinds := get_args(ReviewKind)):
            raise InputError(f"{kind!r} is not a kind of review. {did_you_mean(kind, kinds)}")
        with self._lock:
            self._catch_up(store)
            ordered = self._ordered
        if source or kind:
            return [e for e in ordered if kind in ("", e.kind) and source in ("", *e.sources)]
        return ordered

    def _catch_up(self, store: Store) -> None:
        position, written = store.position(), None
        if position == self._position:
            return
        if self._position is not None:
            position, written = store.written_since(self._position)
        self._position = None  # An error from here on leaves the queue half changed.
        identity = stored_identity(store)
        can_score = bool(identity and identity.is_current)
        could_score, self._rivals = self._rivals.can_score, Rivals(self._plan, can_score=can_score)
        if written is None or can_score != could_score:
            self._build(store)
        else:
            self._follow(store, set(written))
        ordered = sorted(self._items.values(), key=place_of)
        spare = [each for each in ordered if each.kind in CHECKS][MOST_CHECKS:]
        for each in spare[10 * MOST_CHECKS :]:
            self._drop(_sides(each))
        hidden = set(map(id, spare))
        self._ordered = [each for each in ordered if id(each) not in hidden]
        self._position = position

    def _build(self, store: Store) -> None:
        for each in (self._items, self._rows, self._about):
            each.clear()
        for rows in store.scan("reviews"):
            self._take_reviews(store, [key for key, _ in rows])
        if self._has_checks:
            self._check(store, sample_clusters(store, store.count("clusters"), CLUSTERS_SAMPLED))

    def _follow(self, store: Store, written: set[bytes]) -> None:
        """A review that opens or closes has a cluster that was written, or its own row."""
        changed = {key.decode() for key in filter(_CLUSTER_KEY.fullmatch, written)}
        changed.update(id for key in written & self._rows.keys() for id in self._rows[key])
        # Those that had an item come first, so that its successor is found.
        checked = sorted(changed, key=lambda id: (id not in self._about, id))[:CHANGES_CHECKED]
        keys = {key for key in written if len(key) in PAIR_LENGTHS}
        for sides in {sides for id in changed for sides in self._about.get(id, ())}:
            keys |= self._drop(sides)
        self._take_reviews(store, sorted(keys))
        if self._has_checks:
            self._check(store, list(Transaction(store).clusters.read(checked).values()))

    @property
    def _has_checks(self) -> bool:
        return self._rivals.can_score and not self._plan.lookup

    def _take_reviews(self, store: Store, keys: Sequence[bytes]) -> None:
        def read(keys: Sequence[bytes], tx: Transaction) -> list[tuple[Review, set[bytes]]]:
            rows = {k: row for k, row in zip(keys, store.read("reviews", keys), strict=True) if row}
            found = open_questions(self._plan, tx, list(map(REVIEWS.decode, rows.values())))
            by_sides: dict[Sides, dict[bytes, Question]] = defaultdict(dict)
            for key, question in zip(rows, found, strict=True):
                if question:
                    by_sides[min(question.cluster_ids), max(question.cluster_ids)][key] = question
            best = [
                min(own.values(), key=lambda q: (-q.event.weight, q.event.left, q.event.right))
                for own in by_sides.values()
            ]
            reviews = valued(self._plan, tx, best, self._rivals)
            return list(zip(reviews, map(set, by_sides.values()), strict=True))

        for some in _in_runs(keys):
            for review, own in read_consistently(store, partial(read, some)):
                self._add(review, own)

    def _check(self, store: Store, clusters: list[StoredCluster]) -> None:
        def read(ids: Sequence[str], tx: Transaction) -> list[Review]:
            current = list(tx.clusters.read(ids).values())
            questions = [
                *weak_links(self._plan, current),
                *near_misses(self._plan, tx, [each for each in current if each.id in probed]),
            ]
            return valued(self._plan, tx, questions, self._rivals)

        clusters = [each for each in clusters if each.size >= self._least_checked]
        clusters.sort(key=lambda cluster: (-cluster.size, cluster.nodes[0].id))
        totals = accumulate(len(each.nodes) for each in clusters)
        count = len(list(takewhile(lambda total: total <= NODES_PROBED, totals)))
        probed = {each.id for each in clusters[:count]}
        for ids in _in_runs([c.id for c in clusters if len(c.nodes) > 1 or c.id in probed]):
            for review in read_consistently(store, partial(read, ids)):
                if doubt_of(review) >= LEAST_DOUBT:
                    self._add(review, set())

    def _add(self, review: Review, keys: set[bytes]) -> None:
        sides = _sides(review)
        self._items[sides] = min(self._items.get(sides, review), review, key=_precedence)
        self._rows.update(dict.fromkeys(keys, sides))
        for id in sides:
            self._about[id].setdefault(sides, set()).update(keys)

    def _drop(self, sides: Sides) -> set[bytes]:
        """Give the keys of the item's stored reviews."""
        del self._items[sides]
        for id in set(sides):
            keys = self._about[id].pop(sides)
            if not self._about[id]:
                del self._about[id]
        for key in keys:
            self._rows.pop(key, None)
        return keys


def place_of(review: Review) -> Place:
    return -review.value, xxh3_64_hexdigest(pair_key(review.left, review.right))


def cursor_of(review: Review) -> str:
    value, digest = place_of(review)
    return f"{-value:f}_{digest}"


def place_in(cursor: str) -> Place:
    if not (found := re.fullmatch(r"([0-9]+\.[0-9]+)_([0-9a-f]{16})", cursor)):
        raise InputError("this is not a cursor that this list gave.")
    return -float(found[1]), found[2]


def after(items: list[Review], cursor: str) -> list[Review]:
    return items[bisect_right(items, place_in(cursor), key=place_of) :] if cursor else items


def hold(store: Store, review: Review, who: str, seconds: float = HOLD_SECONDS) -> bool:
    """Keep an item's clusters from other stewards, unless one has them. No seconds lets them go.

    A cluster is held rather than an item, since one answer changes every question about it.
    """
    names = [f"review {id}" for id in sorted(set(_sides(review)))]
    if not seconds:
        return all([store.hold_lease(name, who, 0) for name in names])  # noqa: C419
    taken = list(takewhile(lambda name: store.hold_lease(name, who, seconds), names))
    for name in taken if taken != names else ():
        store.hold_lease(name, who, 0)
    return taken == names


def held_for(store: Store, items: Iterable[Review], who: str) -> Iterator[Review]:
    """Those that no other steward holds. Each is held as it is reached."""
    return (each for each in items if hold(store, each, who))


def _sides(review: Review) -> Sides:
    ids = review.left_cluster, review.right_cluster
    return min(ids), max(ids)


def _precedence(review: Review) -> tuple[object, ...]:
    """Of two items about the same clusters: a stored review, the best cut, the strongest pair."""
    strength = review.value if review.kind == "weak_link" else review.weight
    return review.kind in CHECKS, -strength, review.left, review.right


def _in_runs(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[at : at + _READ_AT_ONCE] for at in range(0, len(items), _READ_AT_ONCE))
