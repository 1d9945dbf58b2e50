"""Builds the word index from the stored clusters, and keeps it up with the store's commit log."""

import re
import time
from collections.abc import Iterable
from threading import Event

from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_of
from stream_dq.standardize.nicknames import nicknames_of
from stream_dq.store.base import Store, poll
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.words import searched_values, words_of

PAGE = 1_000
PURGE_SECONDS = 60
"""A deleted record is not found from the next step on. Its words leave memory this often."""
_CLUSTER_KEY = re.compile(rb"c[0-9]+")


class Indexer:
    """It reads nothing until its first step, so that the server answers at once."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.wanted = Event()
        """Set when a search waits for the next step."""
        self._plan, self._store = plan, store
        self.index = WordIndex()
        self.sources = frozenset(plan.spec.sources)
        """The spec's, and any other that a record has come from."""
        self._position: int | None = None
        self._cursor: str | None = ""
        """Where the first scan goes on. None once it is done."""
        self._read = self._total = 0
        self._next_purge = 0.0

    @property
    def progress(self) -> float:
        """The share of the clusters that is indexed. It is 1 only when all are."""
        return 1.0 if self._cursor is None else min(self._read / max(self._total, 1), 0.99)

    def step(self) -> bool:
        """Take in what was committed, and one more page of the first scan. True if more waits."""
        position, written = 0, None
        if self._position is not None:
            position, written = self._store.written_since(self._position)
        if written is None:
            self._begin()
            return True
        keys = list(set(filter(_CLUSTER_KEY.fullmatch, written)))
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
            self._take(zip(page, self._store.read("clusters", page), strict=True))
        self._position = position
        if self._cursor is not None:
            rows, cursor = self._store.page("clusters", self._cursor, PAGE)
            self._take(rows)
            self._read += len(rows)
            self._cursor = cursor or None
        if self.index.has_stale_words and time.monotonic() >= self._next_purge:
            self.index.purge()
            self._next_purge = time.monotonic() + PURGE_SECONDS
        return self._cursor is not None

    def wait_for(self, position: int, seconds: float) -> None:
        """Give the index a moment to reach `position`, so that a search finds a fresh write."""
        if (self._position or 0) < position:
            self.wanted.set()
            poll(lambda: (self._position or 0) >= position, seconds)

    def _begin(self) -> None:
        nicknames_of("warm")  # Loads the table, which the first search would otherwise wait for.
        position, total = self._store.position(), self._store.count("clusters")
        self._cursor = ""
        self._position, self._total, self._read = position, total, 0
        self.index = WordIndex()

    def _take(self, rows: Iterable[tuple[bytes, bytes | None]]) -> None:
        words, gone, sources = {}, set(), set(self.sources)
        for key, row in rows:
            if row is None:
                gone.add(int(key[1:]))
            else:
                cluster = CLUSTERS.decode(row)
                sources.update([node.members[0].source for node in cluster.nodes])
                values = searched_values(cluster, golden_of(self._plan, cluster))
                words[int(key[1:])] = words_of(values)
        self.sources = frozenset(sources)
        self.index.update(words, gone)
