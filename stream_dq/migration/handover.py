"""Gives a rebuilt state's clusters their old ids, moves it into place and publishes what differs.

Every commit also notes how far the work has got (see phases.py), so it can be resumed anywhere.
"""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from stream_dq.cluster.graph import Graph, Node, StoredCluster
from stream_dq.cluster.lineage import inheritances
from stream_dq.cluster.owners import Provenance, with_owners, without_owners
from stream_dq.engine.commit.clusters import whole_node
from stream_dq.engine.commit.rows import RETIRED, Announcement, NodeRow, ReferenceHit
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS, write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.reference.events import lookup_event
from stream_dq.engine.stages.golden import next_version, unborn
from stream_dq.engine.stages.outcomes import News, id_changes, membership_event, outcome_events
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import Event
from stream_dq.migration.phases import (
    HandoverProgress,
    Phase,
    enter,
    handover_progress,
    note_handover,
)
from stream_dq.migration.succession import Succession, open_reviews, partners, returned_hits
from stream_dq.records import Ref, record_key
from stream_dq.store.base import TABLES, Store

PAGE_SIZE = 2_000
_KEPT_TABLES = ("retired", "rejects", "erasures")


def hand_over(
    old: Engine,
    new: Engine,
    succession: Succession,
    news: Announcement,
    meta: Mapping[bytes, bytes],
) -> None:
    """`old` must be fenced. `news` is announced with the differences, and `meta` is kept."""

    def finish(tx: Transaction) -> None:
        for key, row in meta.items():
            tx.meta.write(key, row)
        enter(Phase.ANNOUNCING, tx)

    begun = handover_progress(new.store)
    fresh = succession.fresh
    progress = begun or HandoverProgress(old.store.reserve(CLUSTER_IDS, fresh) - fresh + 1)
    handover = _Handover(new, succession, progress.first_fresh_id, old.store.position())
    if not begun:
        write_alone(new.store, partial(handover.write_last_announcements, news))
    for page in range(progress.pages_done, handover.pages):
        write_alone(new.store, partial(handover.rename_page, page))
    write_alone(new.store, finish)
    old.store.adopt(new.store, [table for table in TABLES if table not in _KEPT_TABLES])


def announce(store: Store) -> None:
    """Move the differences to the outbox, a page at a time, and then lift the fence."""

    def publish(key: bytes, tx: Transaction) -> None:
        page = tx.announcements.get(key) or Announcement()
        tx.announcements.write(key, None)
        for old_id, successor in page.retired.items():
            tx.retired.write(old_id.decode(), RETIRED.decode(successor))
        tx.emit(NO_UNIT, page.events)
        tx.added_counts.update(page.counts)

    for key in sorted(key for rows in store.scan("announcements") for key, _ in rows):
        write_alone(store, partial(publish, key))
    write_alone(store, partial(enter, Phase.OPEN))


class _Handover:
    def __init__(self, new: Engine, succession: Succession, first_id: int, position: int) -> None:
        self._new, self._known, self._position = new, succession.known, position
        self._succession, self._first_id = succession, first_id
        self._final_ids = succession.final_ids(first_id)
        self._inherited = inheritances(succession.lineage, self._final_ids)
        self._hits = returned_hits(new.store)
        self.pages = -(-len(self._final_ids) // PAGE_SIZE)

    def write_last_announcements(self, news: Announcement, tx: Transaction) -> None:
        """What is published after the clusters: retired ids, departed records and the reviews."""
        succession, retired = self._succession, {}
        events = news.events + [
            (topic, record_key(ref.source, ref.id), None)
            for ref in sorted(succession.gone)
            for topic in ("membership", "changelog")
        ]
        old_ids = sorted(self._known.clusters)
        for change in id_changes(old_ids, succession.lineage, self._inherited, self._final_ids):
            events += change.events
            if change.successor != change.old_id:
                retired[change.old_id.encode()] = RETIRED.encode(change.successor)
        before, after = self._known.reviews, open_reviews(self._new.store)
        changed = [replace(before[key], status="closed") for key in before if key not in after]
        changed += [review for key, review in after.items() if review != before.get(key)]
        events += map(clerical_event, changed)
        pages = [Announcement([], retired, news.counts)]
        pages += [
            Announcement(events[at : at + PAGE_SIZE]) for at in range(0, len(events), PAGE_SIZE)
        ]
        for number, page in enumerate(pages, self.pages):
            tx.announcements.write(_page_key(number), page)
        note_handover(tx, HandoverProgress(self._first_id))

    def rename_page(self, page: int, tx: Transaction) -> None:
        start = page * PAGE_SIZE
        passing_ids = self._succession.current_ids[start : start + PAGE_SIZE]
        clusters = tx.clusters.read(passing_ids)
        profiles = tx.profiles(node.id for each in clusters.values() for node in each.nodes)
        events: list[Event] = []
        for index, passing_id in enumerate(passing_ids, start):
            cluster, told = self._renamed(tx, clusters[passing_id], index)
            events += told
            tx.clusters.write(passing_id, None)
            tx.clusters.write(cluster.id, cluster)
            for node in cluster.nodes:
                tx.nodes.write(node.id, NodeRow(cluster.id, profiles[node.id]))
        tx.announcements.write(_page_key(page), Announcement(events))
        note_handover(tx, HandoverProgress(self._first_id, page + 1))

    def _renamed(
        self, tx: Transaction, built: StoredCluster, index: int
    ) -> tuple[StoredCluster, list[Event]]:
        final_id, graph = self._final_ids[index], Graph()
        graph.add_cluster(built)
        whole = [whole_node(tx, node) for node in built.nodes]
        nodes, former = without_owners(built.nodes), {}
        if inheritance := self._inherited.get(index):
            former = inheritance.former
            arrived = {node.id: self._provenances(node) for node in whole}
            nodes = with_owners(nodes, {}, arrived, inheritance.owners, graph.links)
        old = self._known.clusters.get(final_id) or unborn(final_id, self._position)
        cluster, events = next_version(self._new.plan, old, nodes, built.links, former, "rebuilt")
        for node in whole:
            events += self._member_events(tx, cluster, node, graph)
        return cluster, events

    def _provenances(self, node: Node) -> dict[str, Provenance]:
        return {each.id: self._known.provenance(each.ref) for each in node.members}

    def _member_events(
        self, tx: Transaction, cluster: StoredCluster, node: Node, graph: Graph
    ) -> Iterator[Event]:
        plan, known = self._new.plan, self._known
        moved = [each for each in node.members if known.membership.get(each.ref) != cluster.id]
        yield from (membership_event(member, cluster.id) for member in moved)
        if plan.lookup:
            hits = self._hits.get(ref := node.members[0].ref, [])
            if moved or _differ(ref, hits, known.partners.get(ref, [])):
                yield lookup_event(plan, cluster.id, ref, hits)
        elif moved:
            yield from outcome_events(plan, tx, News(cluster, node, moved), graph, graph.nodes)


def _page_key(number: int) -> bytes:
    return b"%010d" % number


def _differ(record: Ref, hits: list[ReferenceHit], told: list[Ref]) -> bool:
    """A reference record's event names any one of its data records, so only having one counts."""
    return not told if hits and hits[0].reference == record else partners(record, hits) != told
