"""One search over golden records. It works for a bounded time, and its cursor goes on from there.

It scans the index's hits if there is a text, and else every cluster. A sorted search
must see them all, so until it has, its cursor carries the best so far.
"""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct, msgpack
from msgspec.structs import replace

from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_of
from stream_dq.errors import InputError, did_you_mean
from stream_dq.spec.expression import Expression
from stream_dq.spec.expression_values import read_number
from stream_dq.store.base import Store
from stream_dq.web.search.fuzzy import FuzzyQuery
from stream_dq.web.search.indexer import Indexer
from stream_dq.web.search.words import searched_values

MAX_LIMIT = 200
PAGE = 250
_BAD_CURSOR = "this is not a cursor that a search gave."


class GoldenQuery(Struct, forbid_unknown_fields=True):
    q: Annotated[str, Meta(max_length=500, description="Words to find; typos are allowed.")] = ""
    filter: Annotated[str, Meta(description='Such as: state == "NY" and size > 2')] = ""
    sort: Annotated[str, Meta(description='A column or "size"; "-size" descends.')] = ""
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


class SearchCursor(Struct, array_like=True):
    scanned: Annotated[int, Meta(ge=0)] = 0
    page: str = ""
    after: bytes = b""
    """The last key that was looked at in the store's page."""
    best: Annotated[list[str], Meta(max_length=MAX_LIMIT)] = []


class GoldenSearch:
    def __init__(self, plan: Plan, store: Store, indexer: Indexer, query: GoldenQuery) -> None:
        self._plan, self._store, self._indexer, self._query = plan, store, indexer, query
        names = [*plan.survivor.columns, "size", "cluster_id"]
        self._filter = Expression(query.filter, names) if query.filter.strip() else None
        self._sort = query.sort.removeprefix("-")
        for name in filter(None, [self._sort, *query.columns]):
            if name not in names:
                raise InputError(f'"{name}" is not a column. {did_you_mean(name, names)}')
        self._place = _decode_place(query.cursor)
        self._fuzzy = None
        if query.q.strip():
            indexer.wait_for(store.position(), 0.05)
        self._indexed = indexer.progress
        if query.q.strip():
            self._fuzzy = FuzzyQuery(indexer.index, query.q)

    def run(self, cluster_count: int) -> GoldenPage:
        query, place = self._query, self._place
        carried = self._store.read("clusters", [each.encode() for each in place.best])
        hits = {hit.cluster_id: hit for hit in map(self._hit, carried) if hit}
        deadline, stop, looked = time.monotonic() + query.seconds, False, 0
        for page, key, row in self._ranked(self._fuzzy) if self._fuzzy else self._stored():
            full = len(hits) >= query.limit and not self._sort
            if stop := full or (looked > 0 and time.monotonic() > deadline):
                break
            looked, place.page, place.after = looked + 1, page, key
            if hit := self._hit(row):
                hits[hit.cluster_id] = hit
            if len(hits) > 10 * MAX_LIMIT:
                hits = {hit.cluster_id: hit for hit in self._best(list(hits.values()))}
        best = self._best(list(hits.values()))
        place.scanned += looked
        place.best = [hit.cluster_id for hit in best] if self._sort else []
        total = len(self._fuzzy.numbers) if self._fuzzy else cluster_count
        return GoldenPage(
            [self._summary(hit) for hit in best],
            place.scanned,
            max(total, place.scanned + 1) if stop else place.scanned,
            self._indexed,
            urlsafe_b64encode(msgpack.encode(place)).decode() if stop else "",
        )

    def _ranked(self, fuzzy: FuzzyQuery) -> Iterator[tuple[str, bytes, bytes | None]]:
        for start in range(self._place.scanned, len(fuzzy.numbers), 50):
            keys = [b"c%d" % number for number in fuzzy.numbers[start : start + 50]]
            yield from (("", b"", row) for row in self._store.read("clusters", keys))

    def _stored(self) -> Iterator[tuple[str, bytes, bytes | None]]:
        page, after = self._place.page, self._place.after
        while True:
            try:
                rows, following = self._store.page("clusters", page, PAGE)
            except ValueError:
                raise InputError(_BAD_CURSOR) from None
            yield from ((page, key, row) for key, row in sorted(rows) if key > after)
            if not following:
                return
            page, after = following, b""

    def _hit(self, row: bytes | None) -> Hit | None:
        if row is None:
            return None
        cluster = CLUSTERS.decode(row)
        golden = golden_of(self._plan, cluster)
        hit = Hit(golden.cluster_id, golden.size, golden.values, None)
        if self._filter and not self._filter.accepts(self._named(hit)):
            return None
        if self._fuzzy:
            hit.fit = self._fuzzy.fit(searched_values(cluster, golden))
            if hit.fit is None:
                return None
            hit.through_records = hit.fit != self._fuzzy.fit(golden.values.values())
        return hit

    def _named(self, hit: Hit) -> dict[str, str]:
        """A column of the spec wins over the two built-in names, even where it is blank."""
        built_in = {"size": str(hit.size), "cluster_id": hit.cluster_id}
        columns = self._plan.survivor.columns
        return {name: each for name, each in built_in.items() if name not in columns} | hit.values

    def _best(self, hits: list[Hit]) -> list[Hit]:
        if self._sort:
            descending = self._query.sort.startswith("-")
            hits.sort(key=lambda hit: self._order(hit, descending), reverse=descending)
        return hits[: self._query.limit]

    def _order(self, hit: Hit, descending: bool) -> tuple[bool, bool, Decimal, str, str]:
        """Numbers come before text, and blanks last in either direction."""
        value = self._named(hit).get(self._sort, "")
        number = read_number(value)
        blank_last = bool(value) == descending
        return blank_last, number is None, number or Decimal(0), value.casefold(), hit.cluster_id

    def _summary(self, hit: Hit) -> Hit:
        if not self._query.columns:
            return hit
        values = {name: hit.values[name] for name in self._query.columns if name in hit.values}
        return replace(hit, values=values)


def _decode_place(cursor: str) -> SearchCursor:
    try:
        return (
            msgpack.decode(urlsafe_b64decode(cursor), type=SearchCursor)
            if cursor
            else SearchCursor()
        )
    except ValueError:
        raise InputError(_BAD_CURSOR) from None
