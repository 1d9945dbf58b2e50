"""Builds the word index from the stored clusters, and keeps it up with the store's commit log."""

import logging
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from threading import Event, Lock

from stream_dq.engine.commit.meta import HAS_ERASURES
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import whole_clusters
from stream_dq.engine.stages.golden import golden_of
from stream_dq.errors import StreamDQError
from stream_dq.fields.names.likeness import nicknames_of
from stream_dq.store.base import Store, poll
from stream_dq.web.search.ids import id_words
from stream_dq.web.search.index import WordIndex
from stream_dq.web.search.saving import IndexFile, SavedIndex
from stream_dq.web.search.words import searched_values, words_of

PAGE = 1_000
PURGE_SECONDS = 60
"""A deleted record is not found from the next step on. Its words leave memory this often."""
SAVE_SECONDS = 600
FEWEST_SAVED = 10_000
"""Fewer clusters are indexed in about a second."""
_CLUSTER_KEY = re.compile(rb"c[0-9]+")

log = logging.getLogger(__name__)


class Indexer:
    """It reads nothing until its first step, so that the server answers at once.

    A scan of all clusters fills the index, and mends it whenever the log has moved on too far. An
    index from a file is scanned too, slowly: a state restored from a backup can repeat a position.
    """

    def __init__(self, plan: Plan, store: Store, file: IndexFile | None = None) -> None:
        self.wanted = Event()
        """Set when a search waits for the next step."""
        self._plan, self._store, self._file = plan, store, file
        self.index = WordIndex()
        self.sources = frozenset(plan.spec.sources)
        """The spec's, and any other that a record has come from."""
        self._position: int | None = None
        self._is_complete = False
        self._cursor: str | None = ""
        """Where the scan goes on. None once it is done."""
        self._read = self._total = self._updates_before_scan = 0
        self._saved_position: int | None = None
        self._next_purge = self._next_save = self._next_page = 0.0
        self._busy = Lock()

    @property
    def progress(self) -> float:
        """The share of the clusters that is indexed. It is 1 only when all are."""
        return 1.0 if self._is_complete else min(self._read / max(self._total, 1), 0.99)

    def step(self) -> bool:
        """Take in what was committed, and one more page of the scan. True if more waits."""
        with self._busy:
            self._follow(self._start() if self._position is None else self._position)
            if self._cursor is not None and time.monotonic() >= self._next_page:
                self._scan_page(self._cursor)
            if self.index.has_stale_words and time.monotonic() >= self._next_purge:
                self.index.purge()
                self._next_purge = time.monotonic() + PURGE_SECONDS
            if self._is_complete and time.monotonic() >= self._next_save:
                self._save()
        return not self._is_complete

    def wait_for(self, position: int, seconds: float) -> None:
        """Give the index a moment to reach `position`, so that a search finds a fresh write."""
        if (self._position or 0) < position:
            self.wanted.set()
            poll(lambda: (self._position or 0) >= position, seconds)

    def close(self) -> None:
        with self._busy:
            if self._is_complete:
                self._save()
                # An erasure may have removed the file just before it was saved.
                with suppress(StreamDQError):
                    self._follow(self._position or 0)

    def _start(self) -> int:
        nicknames_of("warm")  # Loads the table, which the first search would otherwise wait for.
        if self._file and (saved := self._file.load()):
            self.index, self._saved_position, self.sources = saved
            self._follow(saved.position, is_complete=True)
        else:
            self._drop_file()  # Nothing would tell an unused file of later erasures.
            self._begin_scan(self._store.position())
        return self._position or 0

    def _follow(self, since: int, is_complete: bool = False) -> None:
        position, written = self._store.written_since(since)
        if written is None or HAS_ERASURES in written:
            self._drop_file()
        if written is None:
            self._begin_scan(position)
            return
        keys = list(set(filter(_CLUSTER_KEY.fullmatch, written)))
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
            self._take(zip(page, self._store.read("clusters", page), strict=True))
        self._is_complete |= is_complete
        self._position = position

    def _drop_file(self) -> None:
        """It may hold the words of a forgotten record. The next save purges those first."""
        self._saved_position = None
        try:
            if self._file:
                self._file.remove()
        except OSError as error:
            log.warning(
                "The saved search index may hold erased words, and cannot be removed: %s", error
            )

    def _begin_scan(self, position: int) -> None:
        """What the index holds stays until the scan replaces it, since most of it is right."""
        self._total, self._read, self._cursor = self._store.count("clusters"), 0, ""
        self._is_complete, self._updates_before_scan = False, self.index.updates
        self._position, self._next_page = position, 0

    def _scan_page(self, cursor: str) -> None:
        start = time.monotonic()
        rows, following = self._store.page_with_repeats("clusters", cursor, PAGE)
        self._take(rows)
        self._read, self._cursor = self._read + len(rows), following or None
        if not following:
            self.index.update({}, self.index.unchanged_since(self._updates_before_scan))
            self._is_complete, self._saved_position = True, None
        elif self._is_complete:
            # A scan that only checks takes at most a tenth of the time.
            self._next_page = start + 10 * (time.monotonic() - start)

    def _save(self) -> None:
        self._next_save = time.monotonic() + SAVE_SECONDS
        if self._file is None or self._position is None or self._position == self._saved_position:
            return
        try:
            if self.index.clusters < FEWEST_SAVED:
                self._file.remove()
            else:
                self.index.purge()
                self._file.save(SavedIndex(self.index, self._position, self.sources))
            self._saved_position = self._position
        except (OSError, StreamDQError) as error:
            log.warning("The search index cannot be saved for the next start: %s", error)

    def _take(self, rows: Iterable[tuple[bytes, bytes | None]]) -> None:
        stored = dict(rows)
        clusters = list(filter(None, Transaction(self._store).clusters.decoded(stored.values())))
        gone = {int(key[1:]) for key, row in stored.items() if row is None}
        words, sources = {}, set(self.sources)
        for cluster in whole_clusters(self._store, clusters):
            sources.update([node.members[0].source for node in cluster.nodes])
            values = searched_values(cluster, golden_of(self._plan, cluster))
            words[int(cluster.id[1:])] = words_of(values) | id_words(cluster)
        self.sources = frozenset(sources)
        self.index.update(words, gone)
