"""Builds a second state beside one that is in use, and keeps it level by reading the commit log.

First every record is resolved, and then every cluster is named. Between two pages of that work it
catches up with the workers. So at the end, catching up is all that is left to do.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from math import inf

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.fence import renew_hold
from stream_dq.engine.commit.ownership import ownership_row
from stream_dq.engine.commit.rows import DECISIONS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import whole_clusters
from stream_dq.engine.queries.records import changes_in
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.errors import StateError
from stream_dq.migration.bare_ids import BareIds
from stream_dq.migration.copying import copy_changes, copy_decisions, copy_versions, deletion
from stream_dq.migration.mirror import Mirror
from stream_dq.migration.naming import Naming
from stream_dq.migration.reading_ahead import PreparedAhead, reading_ahead
from stream_dq.records import Ref, parse_record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store, Table

MOST_BEHIND = 50_000
"""Keys in the log. Further behind than this, it holds the writers back while it catches up."""

_CLUSTER_KEY = re.compile(rb"c[0-9]+")


class LostTrackError(StateError):
    """The log no longer lists what was written."""


class Follower:
    """Without `hold_back`, as in a dry run, it does not follow what others write."""

    def __init__(
        self,
        old: Engine,
        new: Engine,
        mirror: Mirror,
        hold_back: Callable[[], AbstractContextManager[object]] | None,
    ) -> None:
        self._old, self._new, self._mirror = old, new, mirror
        self._hold_back = hold_back
        self.position = old.store.position()
        """Of the state in use, as far as it has been followed."""
        self.bare_ids = BareIds(old)
        if hold_back:
            self._naming = Naming(old.store, new, mirror, partial(renew_hold, old.store))
        else:
            self._naming = Naming(new.store, new, mirror)  # A dry run uses up no ids.

    def resolve(self, reporter: Reporter) -> None:
        old, new = self._old, self._new
        self.bare_ids.warn(reporter)
        is_resumed = new.store.page("records", "", 1) != ([], "")
        # Decisions come first, for then they only leave tags, and no cluster is resolved twice.
        for keys in self._keys(old.store, "decisions"):
            self._take_decisions(keys)
        total, start = old.store.count("clusters"), self.position
        with (
            reporter.progress("Resolving", total) as advance,
            reading_ahead(old, new.plan, total) as pages,
        ):
            for page, ahead in pages:
                clusters = {cluster.id: cluster for cluster in page}
                if self.position != start:
                    # The page may be older than what has been followed, and would undo that.
                    clusters = self._read_clusters(list(clusters))
                self._take_clusters(clusters, ahead)
                self._keep_up()
                advance(len(page))
        for keys in self._keys(new.store, "records") if is_resumed else ():
            self._remove([parse_record_key(key.decode()) for key in keys])
            copy_versions(old, new, keys, self.bare_ids)
        for keys in self._keys(old.store, "records") if old.spec.version_field else ():
            copy_versions(old, new, keys, self.bare_ids)

    def name(self, reporter: Reporter) -> None:
        for table in self._naming.result_tables:
            for keys in self._keys(self._old.store, table):
                self._naming.take_results("old", self._old.store, table, keys)
        self._naming.run(reporter, self._keep_up)

    def behind(self) -> int:
        return self._old.store.position() - self.position

    def close_in(self) -> None:
        """Catch up for as long as each round leaves less to do than the one before."""
        before = inf
        while 0 < (behind := self.behind()) < 0.8 * before:
            self._keep_up()
            before = behind

    def catch_up(self) -> None:
        naming = self._naming
        keys, clusters = self._read_log()
        # What changed during that read is read with no commit between, so the clusters agree.
        if self.behind():
            with self._old.store.exclusive():
                later, changed = self._read_log()
            keys, clusters = list({*keys, *later}), clusters | changed
        for ids in naming.pages(sorted(clusters)):
            self._take_clusters({id: clusters[id] for id in ids}, PreparedAhead())
        for page in naming.pages(keys):
            copy_versions(self._old, self._new, page, self.bare_ids)
            self._take_decisions(page)
            self._read_new_log()
            for table in naming.result_tables:
                naming.take_results("old", self._old.store, table, page)
        naming.settle()

    def _keep_up(self) -> None:
        if self._hold_back and (behind := self.behind()):
            with self._hold_back() if behind > MOST_BEHIND else nullcontext():
                self.catch_up()
        self._naming.settle()

    def _keys(self, store: Store, table: Table) -> Iterator[list[bytes]]:
        """A table's keys, with time to catch up after each page."""
        for rows in store.scan(table):
            if rows:
                yield [key for key, _ in rows]
                self._keep_up()

    def _read_log(self) -> tuple[list[bytes], dict[str, StoredCluster | None]]:
        old = self._old.store
        self.position, keys = _written(old, self.position)
        clusters: dict[str, StoredCluster | None] = dict.fromkeys(_cluster_ids(keys))
        for ids in self._naming.pages(list(clusters)):
            clusters.update(self._read_clusters(ids))
        return keys, clusters

    def _read_clusters(self, ids: Sequence[str]) -> dict[str, StoredCluster]:
        """Those that the state in use still has."""
        found = Transaction(self._old.store).clusters.read(ids).values()
        return {each.id: each for each in whole_clusters(self._old.store, found)}

    def _read_new_log(self) -> None:
        naming = self._naming
        if naming.position is None:
            return
        naming.position, keys = _written(self._new.store, naming.position)
        naming.changed_ids.update(_cluster_ids(keys))
        for page in naming.pages(keys):
            for table in naming.result_tables:
                naming.take_results("new", self._new.store, table, page)

    def _take_clusters(
        self, clusters: Mapping[str, StoredCluster | None], ahead: PreparedAhead
    ) -> None:
        clusters = {id: self.bare_ids.cluster(each) for id, each in clusters.items()}
        self._remove(self._mirror.take_clusters(clusters))
        # An earlier release gave the changelog no owners, so its rebuild publishes them all.
        for id, cluster in clusters.items() if self._old.writer.identity.is_readable else ():
            if row := ownership_row(cluster):
                self._mirror.take_logged_owners(id, 0, row)
        changes = list(changes_in(self._old.plan, filter(None, clusters.values())))
        refs = [Ref(change.source, change.id) for change in changes]
        self._mirror.take_rejects(refs, copy_changes(self._new, changes, ahead))
        self._naming.changed_ids.update(clusters)
        self._read_new_log()

    def _remove(self, refs: Iterable[Ref]) -> None:
        """Delete those of these records that the state in use does not hold."""
        sent = {Ref(ref.source, sent_id(self._new.plan, ref.id)) for ref in refs}
        if gone := [ref for ref in sent if self._mirror.home(ref) is None]:
            self._new.apply([deletion(ref) for ref in gone])
            self._mirror.take_rejects(gone, [])

    def _take_decisions(self, keys: Sequence[bytes]) -> None:
        rows = filter(None, self._old.store.read("decisions", keys))
        copy_decisions([self.bare_ids.decision(DECISIONS.decode(row)) for row in rows], self._new)


def _written(store: Store, position: int) -> tuple[int, list[bytes]]:
    current, keys = store.written_since(position)
    if keys is None:
        raise LostTrackError(f"{store.address} changed faster than the rebuild could follow.")
    return current, list(set(keys))


def _cluster_ids(keys: Iterable[bytes]) -> list[str]:
    """The log does not say which table a key is from."""
    return [key.decode() for key in keys if _CLUSTER_KEY.fullmatch(key)]
