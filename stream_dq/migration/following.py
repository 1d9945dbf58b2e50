"""Builds a second state beside one that is in use, and keeps it level by reading the commit log.

First every record is resolved, and then every cluster is named. Between two pages of that work it
catches up with the workers. So at the end, catching up is all that is left to do.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import inf
from typing import TypeVar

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
from stream_dq.migration.mirror import Rows, Side
from stream_dq.migration.naming import Naming
from stream_dq.migration.reading_ahead import PreparedAhead, reading_ahead
from stream_dq.records import Ref, parse_record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store, Table

Item = TypeVar("Item")

PAGE_SIZE = 1_000
MOST_BEHIND = 50_000
"""Keys in the log. Further behind than this, it holds the writers back while it catches up."""

_CLUSTER_KEY = re.compile(rb"c[0-9]+")
_RESULTS: list[Table] = ["reviews", "lookups"]


class LostTrackError(StateError):
    """The log no longer lists what was written."""


class Follower:
    """Without `hold_back`, as in a dry run, it does not follow what others write."""

    def __init__(
        self,
        old: Engine,
        new: Engine,
        naming: Naming,
        hold_back: Callable[[], AbstractContextManager[object]] | None,
    ) -> None:
        self._old, self._new, self._naming, self._mirror = old, new, naming, naming.mirror
        self._hold_back = hold_back
        self.position = old.store.position()
        """Of the state in use, as far as it has been followed."""
        self.bare_ids = BareIds(old)
        self._new_position: int | None = None
        self._is_naming = False
        self._ids: set[str] = set()
        self._pairs: set[bytes] = set()
        """What has changed on either side, and must be named or compared again."""

    def resolve(self, reporter: Reporter) -> None:
        old, new = self._old, self._new
        self.bare_ids.warn(reporter)
        is_resumed = new.store.page("records", "", 1) != ([], "")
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
        for keys in self._keys(old.store, "decisions"):
            self._take_decisions(keys)

    def name(self, reporter: Reporter) -> None:
        new, mirror = self._new.store, self._mirror
        for keys in self._keys(new, "announcements"):
            tx = self._begin()
            for key in keys:
                tx.announcements.write(key, None)
            self._commit(tx)
        self._new_position = new.position()
        sides: dict[Side, Store] = {"old": self._old.store, "new": new}
        for side, store in sides.items():
            for table in _RESULTS:
                for keys in self._keys(store, table):
                    self._take_results(side, table, _rows(store, table, keys))
        for keys in self._keys(new, "clusters"):
            self._ids.update(map(bytes.decode, keys))
        self._is_naming = True
        with reporter.progress("Naming", None) as advance:
            while ids := mirror.waiting("cluster", PAGE_SIZE):
                self._ids.update(ids)
                self._settle()
                self._keep_up()
                advance(len(ids))
            while pairs := mirror.waiting("pair", PAGE_SIZE):
                self._pairs.update(pairs)
                self._settle()
                self._keep_up()

    def behind(self) -> int:
        return self._old.store.position() - self.position

    def close_in(self) -> None:
        """Catch up for as long as each round leaves less to do than the one before."""
        before = inf
        while 0 < (behind := self.behind()) < 0.8 * before:
            self._keep_up()
            before = behind

    def catch_up(self) -> None:
        old = self._old.store
        keys, clusters = self._read_log()
        # What changed during that read is read with no commit between, so the clusters agree.
        if self.behind():
            with old.exclusive():
                later, changed = self._read_log()
            keys, clusters = list({*keys, *later}), clusters | changed
        for ids in self._pages(sorted(clusters)):
            self._take_clusters({id: clusters[id] for id in ids}, PreparedAhead())
        for page in self._pages(keys):
            copy_versions(self._old, self._new, page, self.bare_ids)
            self._take_decisions(page)
            self._read_new_log()
            for table in self._result_tables() if self._new_position is not None else ():
                self._take_results("old", table, _rows(old, table, page))
        self._settle()

    def _keep_up(self) -> None:
        if self._hold_back and (behind := self.behind()):
            with self._hold_back() if behind > MOST_BEHIND else nullcontext():
                self.catch_up()
        self._settle()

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
        for ids in self._pages(list(clusters)):
            clusters.update(self._read_clusters(ids))
        return keys, clusters

    def _read_clusters(self, ids: Sequence[str]) -> dict[str, StoredCluster]:
        """Those that the state in use still has."""
        found = Transaction(self._old.store).clusters.read(ids).values()
        return {each.id: each for each in whole_clusters(self._old.store, found)}

    def _read_new_log(self) -> None:
        if self._new_position is not None:
            new = self._new.store
            self._new_position, keys = _written(new, self._new_position)
            self._ids.update(_cluster_ids(keys))
            for page in self._pages(keys):
                for table in self._result_tables():
                    self._take_results("new", table, _rows(new, table, page))

    def _result_tables(self) -> list[Table]:
        return _RESULTS if self._new.plan.lookup else ["reviews"]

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
        self._ids.update(clusters)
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

    def _take_results(self, side: Side, table: Table, rows: Rows) -> None:
        if table == "reviews":
            self._pairs |= self._mirror.take_reviews(side, rows)
        else:
            homes = map(self._mirror.home, self._mirror.take_lookups(side, rows))
            self._ids.update(filter(None, homes))

    def _settle(self) -> None:
        """Name what has changed, or until the naming begins, note that it is waiting."""
        mirror, ids, pairs = self._mirror, self._ids, self._pairs
        self._ids, self._pairs = set(), set()
        if not self._is_naming:
            mirror.add_waiting("cluster", ids)
            mirror.add_waiting("pair", pairs)
            return
        named: set[str] = set()
        for page in self._pages(sorted(ids)):
            tx = self._begin()
            named |= self._naming.name_clusters(tx, set(page) - named, self.position)
            self._commit(tx)
        for some in self._pages(sorted(pairs)):
            self._naming.compare_reviews(tx := self._begin(), some)
            self._commit(tx)
        mirror.drop_waiting("cluster", named)
        mirror.drop_waiting("pair", pairs)

    def _pages(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """All work under a hold on the writers goes by these, so each shows that it goes on."""
        for start in range(0, len(items), PAGE_SIZE):
            if self._hold_back:
                renew_hold(self._old.store)
            yield items[start : start + PAGE_SIZE]

    def _begin(self) -> Transaction:
        tx = Transaction(self._new.store)
        tx.begin()
        self._new.check_identity()
        return tx

    def _commit(self, tx: Transaction) -> None:
        """No lock is held until now, since on SQLite it would be the workers' lock too."""
        if not (commit := tx.effects().as_commit()).writes:
            return
        is_alone = self._new_position in (None, tx.position)
        if not is_alone or (position := tx.store.commit(tx.position, commit)) is None:
            raise StateError("another rebuild of this state is running, or its server changed.")
        if self._new_position is not None:
            self._new_position = position


def _written(store: Store, position: int) -> tuple[int, list[bytes]]:
    current, keys = store.written_since(position)
    if keys is None:
        raise LostTrackError(f"{store.address} changed faster than the rebuild could follow.")
    return current, list(set(keys))


def _cluster_ids(keys: Iterable[bytes]) -> list[str]:
    """The log does not say which table a key is from."""
    return [key.decode() for key in keys if _CLUSTER_KEY.fullmatch(key)]


def _rows(store: Store, table: Table, keys: Sequence[bytes]) -> Rows:
    return zip(keys, store.read(table, keys), strict=True)
