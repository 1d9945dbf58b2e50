"""Builds the word index from the stored clusters, and keeps it up with the store's commit log."""

import re
from collections.abc import Iterable
from threading import Event

from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.golden import golden_of
from stream_dq.standardize.nicknames import name_roots
from stream_dq.store.base import Store, poll
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.words import searched_values, words_of

PAGE = 1_000
_CLUSTER_KEY = re.compile(rb"c[0-9]+")


class Indexer:
    _position: int
    _read: int
    _cursor: str | None
    """Where the first scan goes on. None once it is done."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.wanted = Event()
        """Set when a search waits for the next step."""
        self._plan, self._store = plan, store
        self._begin()
        name_roots("warm")  # Loads the table, which the first search would otherwise wait for.

    @property
    def progress(self) -> float:
        """The share of the clusters that is indexed. It is 1 only when all are."""
        return 1.0 if self._cursor is None else min(self._read / max(self._total, 1), 0.99)

    def step(self) -> bool:
        """Take in what was committed, and one more page of the first scan. True if more waits."""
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
        return self._cursor is not None

    def wait_for(self, position: int, seconds: float) -> None:
        """Give the index a moment to reach `position`, so that a search finds a fresh write."""
        if self._position < position:
            self.wanted.set()
            poll(lambda: self._position >= position, seconds)

    def _begin(self) -> None:
        position, total = self._store.position(), self._store.count("clusters")
        self._cursor = ""
        self._position, self._total, self._read = position, total, 0
        self.index = WordIndex()

    def _take(self, rows: Iterable[tuple[bytes, bytes | None]]) -> None:
        words, gone = {}, set()
        for key, row in rows:
            if row is None:
                gone.add(int(key[1:]))
            else:
                cluster = CLUSTERS.decode(row)
                values = searched_values(cluster, golden_of(self._plan, cluster))
                words[int(key[1:])] = words_of(values)
        self.index.update(words, gone)
