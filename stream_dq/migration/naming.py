"""Names a second state's clusters a few at a time, and again whenever either state changes.

Old and new clusters that share records, directly or through others, form a *family*. Its ids and
its announcement depend on nothing outside it, nor on the ids that its new clusters had so far.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import replace

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.cluster.owners import Provenance
from stream_dq.engine.commit.announcements import (
    cluster_subject,
    ids_in,
    subjects_of,
    withdraw,
    write_announcement,
)
from stream_dq.engine.commit.clusters import with_all_records
from stream_dq.engine.commit.ownership import ownership_events, ownership_row
from stream_dq.engine.commit.rows import Announcement
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_unpublished
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import Event, encode
from stream_dq.migration.mirror import Kind, Mirror, Side
from stream_dq.migration.renaming import Renamer, write_renamed
from stream_dq.migration.succession import PublishedResult, Succession, partners
from stream_dq.records import Ref, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store, Table

Item = TypeVar("Item")

PAGE_SIZE = 1_000


class Naming:
    """The mirror holds what subscribers know. Fresh ids and their ages come from `id_source`."""

    def __init__(
        self,
        id_source: Store,
        new: Engine,
        mirror: Mirror,
        keep_alive: Callable[[], None] = lambda: None,
    ) -> None:
        self._id_source, self._new, self._keep_alive = id_source, new, keep_alive
        self.plan, self.mirror = new.plan, mirror
        self.result_tables: list[Table] = ["reviews", "lookups"] if new.plan.lookup else ["reviews"]
        self.position: int | None = None
        """Of the second state, as far as its changes have been noted. None until `run`."""
        self.changed_ids: set[str] = set()
        """What has changed on either side, and must be named again."""
        self._changed_pairs: set[bytes] = set()
        self._has_begun = False

    def run(self, reporter: Reporter, keep_up: Callable[[], None] = lambda: None) -> None:
        """Name everything. Between two pages, `keep_up` may change either side."""
        new, mirror = self._new.store, self.mirror

        def pages_of(table: Table) -> Iterator[list[bytes]]:
            for rows in filter(None, new.scan(table)):
                yield [key for key, _ in rows]
                keep_up()
                self.settle()

        for keys in pages_of("announcements"):  # An earlier run left them.
            with self._transaction() as tx:
                for key in keys:
                    tx.announcements.write(key, None)
        self.position = new.position()
        for table in self.result_tables:
            for keys in pages_of(table):
                self.take_results("new", new, table, keys)
        for keys in pages_of("clusters"):
            self.changed_ids.update(map(bytes.decode, keys))
        self._has_begun = True
        with reporter.progress("Naming", None) as advance:
            while ids := mirror.waiting("cluster", PAGE_SIZE):
                self.changed_ids.update(ids)
                self.settle()
                keep_up()
                advance(len(ids))
            while pairs := mirror.waiting("pair", PAGE_SIZE):
                self._changed_pairs.update(pairs)
                self.settle()
                keep_up()

    def take_results(self, side: Side, store: Store, table: Table, keys: Sequence[bytes]) -> None:
        """Note these rows of one of the `result_tables` as they are now."""
        rows = zip(keys, store.read(table, keys), strict=True)
        if table == "reviews":
            self._changed_pairs |= self.mirror.take_reviews(side, rows)
        else:
            homes = map(self.mirror.home, self.mirror.take_lookups(side, rows))
            self.changed_ids.update(filter(None, homes))

    def settle(self) -> None:
        """Name what has changed, or until the naming begins, note that it is waiting."""
        mirror, ids, pairs = self.mirror, self.changed_ids, self._changed_pairs
        self.changed_ids, self._changed_pairs = set(), set()
        if not self._has_begun:
            mirror.add_waiting("cluster", ids)
            mirror.add_waiting("pair", pairs)
            return
        named: set[str] = set()
        for page in self.pages(sorted(ids)):
            with self._transaction() as tx:
                named |= self._name_clusters(tx, set(page) - named)
        for some in self.pages(sorted(pairs)):
            with self._transaction() as tx:
                self._compare_reviews(tx, some)
        mirror.drop_waiting("cluster", named)
        mirror.drop_waiting("pair", pairs)

    def pages(self, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
        """All work under a hold on the writers goes by these, so each shows that it goes on."""
        for start in range(0, len(items), PAGE_SIZE):
            self._keep_alive()
            yield items[start : start + PAGE_SIZE]

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """Its commit is refused if the second state has changes that were not noted."""
        tx = Transaction(self._new.store)
        tx.begin()
        self._new.check_identity()
        yield tx
        commit = tx.effects().as_commit()
        if not commit.writes:
            return
        if self.position is None:
            write_unpublished(tx.store, tx.position, commit)
        else:
            self.position = write_unpublished(tx.store, self.position, commit)

    def _name_clusters(self, tx: Transaction, seeds: Iterable[str]) -> set[str]:
        """Name the families of these old or new ids. Give every id that they had or now have."""
        families = _Families(self.mirror, tx, seeds)
        successions = list(families.successions(bool(self.plan.lookup)))
        fresh = sum(each.fresh for each in successions)
        first = self._id_source.reserve(CLUSTER_IDS, fresh) - fresh + 1 if fresh else 0
        position = self._id_source.position()
        announcements: list[Announcement] = []
        regroupings: list[tuple[str, Kind, list[str]]] = []
        renamed = []
        for succession in successions:
            refs = [ref for id in succession.current_ids for ref in families.new_members[id]]
            hits = {ref: self.mirror.hits("new", ref) for ref in refs} if self.plan.lookup else {}
            renamer = Renamer(self.plan, succession, first, hits, position)
            first += succession.fresh
            events: list[Event] = []
            owners = dict.fromkeys(sorted(succession.known.clusters), b"")
            for index, id in enumerate(succession.current_ids):
                cluster, told = renamer.renamed(tx, families.new[id], index)
                renamed.append((id, cluster))
                events += told
                owners[cluster.id] = ownership_row(cluster)
            for id, row in owners.items():
                events += ownership_events(id, self.mirror.logged_owners(id), row)
            announcements += self._announcement(succession, renamer, events)
            regroupings += _regroupings(succession, renamer.final_ids)
        write_renamed(tx, renamed)
        withdraw(tx, [subject for each in announcements for subject in each.subjects])
        for announcement in announcements:
            write_announcement(tx, announcement)
        self.mirror.take_regroupings(families.ids, regroupings)
        return families.ids | {cluster.id for _, cluster in renamed}

    def _compare_reviews(self, tx: Transaction, pairs: Collection[bytes]) -> None:
        withdraw(tx, subjects_of(("clerical", pair, None) for pair in pairs))
        for pair in pairs:
            sides = self.mirror.reviews(pair)
            if sides.get("old") != sides.get("new"):
                event = clerical_event(sides.get("new") or replace(sides["old"], status="closed"))
                write_announcement(tx, Announcement([event], subjects=subjects_of([event])))

    def _announcement(
        self, succession: Succession, renamer: Renamer, events: list[Event]
    ) -> Iterator[Announcement]:
        """None, if nothing differs."""
        last = renamer.departures()
        if not events and not last.events:
            return
        rejects = list(filter(None, map(self.mirror.reject, sorted(succession.gone))))
        counts = Counter(
            inserted=succession.arrived, deleted=len(succession.gone), rejected=len(rejects)
        )
        ids = [*renamer.final_ids, *succession.known.clusters, *map(bytes.decode, last.retired)]
        # Any other event about a record comes with a change to its cluster.
        subjects = subjects_of([*events, *last.events] if self.plan.lookup else last.events)
        subjects = list(dict.fromkeys([*map(cluster_subject, ids), *subjects]))
        events = [*events, *(("rejects", each.key, encode(each)) for each in rejects), *last.events]
        yield Announcement(events, last.retired, +counts, subjects)


class _Families:
    """All that the seeds lead to, with their earlier announcements withdrawn.

    An id also leads to the cluster that has it on the other side, and to all that was announced
    with it: a retired id may be the only seed of a family whose announcement it is in.
    """

    def __init__(self, mirror: Mirror, tx: Transaction, seeds: Iterable[str]) -> None:
        self._mirror, self._tx = mirror, tx
        self.ids: set[str] = set()
        self.new: dict[str, StoredCluster] = {}
        self.new_members: dict[str, list[Ref]] = {}
        self._whole: dict[str, StoredCluster] = {}
        self._old: dict[str, StoredCluster] = {}
        self._old_members: dict[str, dict[Ref, Provenance]] = {}
        self._old_homes: dict[Ref, str] = {}
        self._new_homes: dict[Ref, str] = {}
        waiting = set(seeds)
        while waiting:
            self.ids |= waiting
            waiting = self._load(waiting) - self.ids

    def successions(self, with_partners: bool) -> Iterator[Succession]:
        olds_left, news_left = dict(self._old), dict(self._whole)
        while olds_left or news_left:
            olds, news = ([olds_left.popitem()], []) if olds_left else ([], [news_left.popitem()])
            known, built = PublishedResult({}, {}, {}, {}, {}, {}), []
            while olds or news:
                if olds:
                    id, known.clusters[id] = olds.pop()
                    known.owners.update(self._old_members[id])
                    known.problems.update(self._mirror.problems(id))
                    known.membership.update(dict.fromkeys(self._old_members[id], id))
                    news += _taken(news_left, map(self._new_homes.get, self._old_members[id]))
                else:
                    id, cluster = news.pop()
                    built.append(cluster)
                    olds += _taken(olds_left, map(self._old_homes.get, self.new_members[id]))
            for ref in known.membership if with_partners else ():
                known.partners[ref] = partners(ref, self._mirror.hits("old", ref))
            yield Succession(known, built)

    def _load(self, ids: set[str]) -> set[str]:
        """Give the other clusters that these ones' records are in."""
        mirror, tx, old_refs, new_refs = self._mirror, self._tx, list[Ref](), list[Ref]()
        for id in ids:
            if cluster := mirror.cluster(id):
                self._old[id], self._old_members[id] = cluster, mirror.members(id)
                self._old_homes.update(dict.fromkeys(self._old_members[id], id))
                old_refs += self._old_members[id]
        for id, cluster in tx.clusters.read(ids).items():
            self.new[id], self._whole[id] = cluster, with_all_records(tx, cluster)
            self.new_members[id] = [member.ref for member in members_of(self._whole[id].nodes)]
            self._new_homes.update(dict.fromkeys(self.new_members[id], id))
            new_refs += self.new_members[id]
        keys = [record_key(ref.source, ref.id) for ref in old_refs if ref not in self._new_homes]
        nodes = tx.nodes.read({each.node for each in tx.records.read(keys).values() if each.node})
        homes = (mirror.home(ref) for ref in new_refs if ref not in self._old_homes)
        withdrawn = [id for each in withdraw(tx, map(cluster_subject, ids)) for id in ids_in(each)]
        # A former id may return, so a new cluster that has it now must be named again too.
        former = [each for id in ids & self._old.keys() for each in self._old[id].former]
        return {
            *former,
            *filter(None, homes),
            *(row.cluster_id for row in nodes.values()),
            *withdrawn,
        }


def _taken(
    left: dict[str, StoredCluster], ids: Iterable[str | None]
) -> list[tuple[str, StoredCluster]]:
    return [(id, left.pop(id)) for id in ids if id and id in left]


def _regroupings(succession: Succession, ids: list[str]) -> Iterator[tuple[str, Kind, list[str]]]:
    for id, sources in zip(ids, succession.lineage.sources, strict=True):
        if len(sources) > 1:
            yield id, "merge", sorted(sources)
    for old_id, parts in succession.lineage.parts.items():
        if len(parts) > 1:
            yield old_id, "split", [old_id]
