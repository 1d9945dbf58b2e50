"""One search over golden records. It works for a bounded time, and its cursor goes on from there.

It looks at the index's hits if there is a text, and else at every cluster, a small page at a time.
So it holds one page of the store and one of hits, however much is stored. A sorted search must see
all clusters, so until it has, its cursor carries the best so far. Each further page is another
scan, for the hits that sort after the last one shown.
"""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, msgpack

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.stages.golden import golden_of
from stream_dq.errors import InputError
from stream_dq.records import Kind
from stream_dq.spec.expression_filter import Filter
from stream_dq.store.base import StaleCursorError, Store
from stream_dq.web.search.fuzzy import FuzzyQuery, Rank, Scale
from stream_dq.web.search.ids import named_clusters
from stream_dq.web.search.indexer import Indexer
from stream_dq.web.search.table import GoldenTable, SortKey
from stream_dq.web.search.words import searched_values

MAX_LIMIT = 200
PAGE = 100
_BAD_CURSOR = "this is not a cursor that a search gave."

Count = Annotated[int, Meta(ge=0)]
Ids = Annotated[list[str], Meta(max_length=10 * MAX_LIMIT)]


class GoldenQuery(Struct, forbid_unknown_fields=True):
    q: Annotated[str, Meta(max_length=500, description="Words to find; typos are allowed.")] = ""
    filter: Annotated[str, Meta(description='Such as: state == "NY" and cluster_size > 2')] = ""
    sort: Annotated[str, Meta(description='A column; "-cluster_size" descends.')] = ""
    columns: Annotated[list[str], Meta(description="Repeat it for each. By default, all.")] = []
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 25
    seconds: Annotated[float, Meta(gt=0, le=10, description="How long it may scan.")] = 0.1
    cursor: str = ""


class Hit(Struct):
    cluster_id: str
    size: int
    values: dict[str, str]
    fit: float | None
    """How well it fits the text, from 0 to 1."""
    through_records: bool = False
    """Whether the text fits the cluster's records better than its golden record."""
    by_id: bool = False
    """Whether the text is its id, or the id of one of its records."""
    cluster_kind: Kind = ""


class GoldenPage(Struct):
    items: list[Hit]
    scanned: int
    """Clusters looked at so far, on this page and those before it."""
    total: int
    """How many there are to look at: those that the index proposes for a text, or else all."""
    indexed: float
    """The share of the clusters that a text can find. Under 1 while the index is being built."""
    next_cursor: str
    """Empty once every cluster was looked at."""
    matched: int
    """Hits so far, on all pages. Once every cluster was looked at, it is their number."""
    skipped: int
    """Hits on the pages before this one."""
    next_page: str
    """With a sort: the cursor for the hits that follow these, if the scan has ended and any do."""
    warnings: list[str]


class RankedHit(NamedTuple):
    hit: Hit
    key: SortKey | None


class SearchCursor(Struct, array_like=True):
    scanned: Count = 0
    matched: Count = 0
    skipped: Count = 0
    page: str | None = ""
    """The store's cursor, or None at the end. A page is never read twice: it may have shifted."""
    rank: Rank | None = None
    """The last of the index's hits that was fetched."""
    scale: Scale | None = None
    waiting: Ids = []
    """Fetched, and not yet looked at."""
    found: Ids = []
    """The hits of a page that is not finished."""
    after: SortKey | None = None
    following: Count = 0
    """How many hits sort after that key."""


class GoldenSearch:
    """With `gather`, an answer repeats the hits before it until they fill a page."""

    def __init__(
        self, plan: Plan, store: Store, indexer: Indexer, query: GoldenQuery, *, gather: bool
    ) -> None:
        self._plan, self._store, self._query, self._gather = plan, store, query, gather
        self._table = table = GoldenTable(plan)
        self._filter = Filter(query.filter, table.contents) if query.filter.strip() else None
        sort = query.sort.removeprefix("-")
        for name in [sort, *query.columns] if query.sort else query.columns:
            table.require(name)
        self._warnings = table.warnings({sort, *(self._filter.names if self._filter else ())})
        self._place = place = _decode_place(query.cursor)
        self._hits: dict[str, RankedHit] = {}
        self._fuzzy, self._named = None, list[str]()
        if text := query.q.strip():
            indexer.wait_for(store.position(), 0.05)
        self._indexed = indexer.progress
        if text:
            self._named = read_consistently(
                store, lambda tx: named_clusters(tx, indexer.index, text, indexer.sources)
            )
            self._fuzzy = FuzzyQuery(indexer.index, text, place.scale)
            self._ranks = self._fuzzy.ranked(place.rank)
            if place.scale is None:
                place.scale, place.waiting = self._fuzzy.scale, list(self._named)

    def run(self, cluster_count: int, in_turn: Callable[[Callable[[], bool]], bool]) -> GoldenPage:
        query, place = self._query, self._place
        for cluster in self._read(place.found):
            self._keep(self._judge(cluster))
        deadline = time.monotonic() + query.seconds
        while in_turn(self._look_at_page) and time.monotonic() < deadline:
            pass
        has_ended = place.page is None and not place.waiting
        hits, skipped, next_page = list(self._hits.values()), place.skipped, ""
        is_full = len(hits) >= query.limit
        if query.sort or (self._gather and not is_full):
            place.found = list(self._hits)
        else:
            place.found, place.skipped = [], skipped + len(hits)
        if has_ended and query.sort and is_full and place.following > len(hits):
            next_page = _encode(SearchCursor(skipped=skipped + len(hits), after=hits[-1].key))
        total = self._fuzzy.count if self._fuzzy else cluster_count
        return GoldenPage(
            [hit for hit, _ in hits],
            place.scanned,
            place.scanned if has_ended else max(total, place.scanned + 1),
            self._indexed,
            "" if has_ended else _encode(place),
            place.matched,
            skipped,
            next_page,
            self._warnings,
        )

    def _look_at_page(self) -> bool:
        """False at the end, and at the first hit that there is no room for."""
        place, query = self._place, self._query
        clusters = self._read(place.waiting) if place.waiting else self._fetch()
        place.waiting = []
        for at, cluster in enumerate(clusters):
            if found := self._judge(cluster):
                if not query.sort and len(self._hits) >= query.limit:
                    place.waiting = [each.id for each in clusters[at:]]
                    return False
                place.matched += 1
                place.following += self._keep(found)
            place.scanned += 1
        if query.sort:
            hits = sorted(self._hits.values(), key=attrgetter("key"), reverse=query.sort[0] == "-")
            self._hits = {each.hit.cluster_id: each for each in hits[: query.limit]}
        return place.page is not None

    def _fetch(self) -> list[StoredCluster]:
        place = self._place
        if place.page is None:
            return []
        if self._fuzzy:
            ranks = list(islice(self._ranks, PAGE))
            if ranks:
                place.rank = ranks[-1]
            place.page = "" if len(ranks) == PAGE else None
            return self._read(id for _, n in ranks if (id := f"c{n}") not in self._named)
        try:
            rows, following = self._store.page("clusters", place.page, PAGE)
        except StaleCursorError as stale:
            if not self._query.cursor:
                raise
            raise InputError(str(stale)) from None  # The same request would fail again.
        except ValueError:
            raise InputError(_BAD_CURSOR) from None
        place.page = following or None
        return Transaction(self._store).clusters.values_of(rows)

    def _read(self, ids: Iterable[str]) -> list[StoredCluster]:
        return list(Transaction(self._store).clusters.read(list(ids)).values())

    def _judge(self, cluster: StoredCluster) -> RankedHit | None:
        golden, query = golden_of(self._plan, cluster), self._query
        if self._filter and not self._filter.accepts(self._table.row(golden)):
            return None
        hit = Hit(
            golden.cluster_id, golden.size, golden.values, None, cluster_kind=golden.cluster_kind
        )
        if cluster.id in self._named:
            hit.fit, hit.by_id = 1.0, True
        elif self._fuzzy:
            hit.fit = self._fuzzy.fit(searched_values(cluster, golden))
            if hit.fit is None:
                return None
            hit.through_records = hit.fit != self._fuzzy.fit(golden.values.values())
        if query.columns:
            hit.values = {name: hit.values[name] for name in query.columns if name in hit.values}
        return RankedHit(hit, self._table.sort_key(golden, query.sort) if query.sort else None)

    def _keep(self, found: RankedHit | None) -> bool:
        """False for a hit that belongs on an earlier page."""
        if found is None:
            return False
        (hit, key), after = found, self._place.after
        if key and after and (key >= after if self._query.sort[0] == "-" else key <= after):
            return False
        self._hits[hit.cluster_id] = found
        return True


def _encode(place: SearchCursor) -> str:
    return urlsafe_b64encode(msgpack.encode(place)).decode()


def _decode_place(cursor: str) -> SearchCursor:
    try:
        place = (
            msgpack.decode(urlsafe_b64decode(cursor), type=SearchCursor)
            if cursor
            else SearchCursor()
        )
    except ValueError:
        raise InputError(_BAD_CURSOR) from None
    if place.after and not place.after.number.is_finite():
        raise InputError(_BAD_CURSOR)
    return place
