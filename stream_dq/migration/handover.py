"""Gives a rebuilt state's clusters their old ids, moves it into place and publishes what differs.

Every step is a commit that also notes how far the work has got, so it can be resumed anywhere.
"""

import time
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, msgpack
from msgspec.structs import replace

from stream_dq.cluster.graph import Cluster, Graph, Step
from stream_dq.engine.commit.identity import PUBLISHING, REBUILDING
from stream_dq.engine.commit.rows import Hit, decode_cluster
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS
from stream_dq.engine.engine import Engine
from stream_dq.engine.reference.events import lookup_event
from stream_dq.engine.stages.golden import golden_digest, golden_of
from stream_dq.engine.stages.outcomes import lineage_events, outcome_event, strongest_link
from stream_dq.engine.stages.results import HISTORY_LENGTH
from stream_dq.engine.stewardship.reviews import clerical_event
from stream_dq.events import Event, MembershipEvent, encode
from stream_dq.migration.succession import Succession, open_reviews, partners, returned_hits
from stream_dq.records import Ref, record_key
from stream_dq.store.base import TABLES, Commit, Store, pack

PAGE_SIZE = 2_000
STEPS_DONE = b"handover"
ANNOUNCING = b"announcing"
RECOVERY = b"recovery"
"""The key of a row that is there from when `recover` fences a state until it has ended."""

Meta = dict[bytes, bytes | None]

_FIRST_ID = b"first fresh id"
_KEPT_TABLES = ("retired", "rejects")


class Announcement(Struct):
    events: list[Event] = []
    retired: dict[bytes, bytes] = {}
    counts: dict[str, int] = {}


def hand_over(
    old: Engine, new: Engine, succession: Succession, news: Announcement, meta: Meta
) -> None:
    """`old` must be fenced. `news` is announced with the differences, and `meta` is kept."""
    if (first_id := new.store.read("meta", [_FIRST_ID])[0]) is None:
        first_id = b"%d" % (old.store.reserve(CLUSTER_IDS, succession.fresh) - succession.fresh + 1)
    handover = _Handover(new, succession, int(first_id), old.store.position())
    if new.store.read("meta", [STEPS_DONE]) == [None]:
        new.store.commit_alone(partial(handover.closing_step, news))
    while (done := int(new.store.read("meta", [STEPS_DONE])[0] or 0)) < handover.steps:
        new.store.commit_alone(partial(handover.renaming_step, done))
    new.store.commit_alone(lambda: Commit({"meta": meta | {REBUILDING: ANNOUNCING}}))
    old.store.adopt(new.store, [table for table in TABLES if table not in _KEPT_TABLES])


def announce(store: Store) -> None:
    """Move the differences to the outbox, a page at a time, and then lift the fence."""

    def publish(key: bytes) -> Commit:
        page = Transaction(store).read("announcements", [key], _decode).get(key, Announcement())
        events = page.events if store.read("meta", [PUBLISHING]) != [None] else []
        return Commit({"announcements": {key: None}, "retired": page.retired}, events, page.counts)

    for key in sorted(key for rows in store.scan("announcements") for key, _ in rows):
        store.commit_alone(partial(publish, key))
    store.commit_alone(lambda: Commit({"meta": dict.fromkeys([REBUILDING, STEPS_DONE, _FIRST_ID])}))


_decode = msgpack.Decoder(Announcement).decode


class _Handover:
    def __init__(self, new: Engine, succession: Succession, first_id: int, position: int) -> None:
        self._new, self._known, self._position = new, succession.known, position
        self._succession, self._first_id = succession, first_id
        self._final_ids = succession.final_ids(first_id)
        self._hits = returned_hits(new.store)
        self.steps = -(-len(self._final_ids) // PAGE_SIZE)

    def closing_step(self, news: Announcement) -> Commit:
        """What is published last: retired ids, departed records and the review queue."""
        succession = self._succession
        events = news.events + [
            ("membership", record_key(r.source, r.id), None) for r in sorted(succession.gone)
        ]
        retired = {}
        for old_id, indexes in succession.parts.items():
            parts = [self._final_ids[index] for index in indexes]
            events += lineage_events(old_id, parts)
            if parts[:1] != [old_id]:
                retired[old_id.encode()] = pack(parts[0] if parts else None)
        before, after = self._known.reviews, open_reviews(self._new.store)
        changed = [replace(before[key], status="closed") for key in before if key not in after]
        changed += [review for key, review in after.items() if review != before.get(key)]
        events += map(clerical_event, changed)
        pages = [Announcement([], retired, news.counts)]
        pages += [
            Announcement(events[at : at + PAGE_SIZE]) for at in range(0, len(events), PAGE_SIZE)
        ]
        rows = {b"2 %010d" % number: pack(page) for number, page in enumerate(pages)}
        return Commit(
            {"announcements": rows, "meta": {STEPS_DONE: b"0", _FIRST_ID: b"%d" % self._first_id}}
        )

    def renaming_step(self, step: int) -> Commit:
        tx, page = Transaction(self._new.store), slice(step * PAGE_SIZE, (step + 1) * PAGE_SIZE)
        keys = [cluster_id.encode() for cluster_id in self._succession.current_ids[page]]
        clusters = tx.read("clusters", keys, decode_cluster)
        tx.read_nodes(node.id for cluster in clusters.values() for node in cluster.nodes)
        events: list[Event] = []
        for key, final_id in zip(keys, self._final_ids[page], strict=True):
            cluster = clusters[key]
            events += self._rename(cluster, final_id)
            events += self._member_events(cluster)
            tx.writes["clusters"].update({key: None, final_id.encode(): pack(cluster)})
            for node in cluster.nodes:
                tx.writes["nodes"][node.id] = pack((final_id, tx.profiles[node.id]))
        tx.writes["announcements"][b"1 %010d" % step] = pack(Announcement(events))
        tx.writes["meta"][STEPS_DONE] = b"%d" % (step + 1)
        return Commit(tx.writes)

    def _rename(self, cluster: Cluster, final_id: str) -> list[Event]:
        old = self._known.clusters.get(final_id) or Cluster("", self._position, 0, 0, [], [], [])
        cluster.id, cluster.born, cluster.version = final_id, old.born, old.version + 1
        payload = encode(golden_of(self._new.plan, cluster))
        cluster.golden_digest, cluster.history = golden_digest(payload), old.history
        if cluster.golden_digest == old.golden_digest:
            cluster.version = old.version
            return []
        moment = Step(int(time.time()), "rebuilt", cluster.size)
        cluster.history = [*old.history[1 - HISTORY_LENGTH :], moment]
        return [("golden", final_id.encode(), payload)]

    def _member_events(self, cluster: Cluster) -> Iterator[Event]:
        plan, graph = self._new.plan, Graph()
        graph.add_cluster(cluster)
        for node in cluster.nodes:
            for member in node.members:
                ref, key = member.ref, record_key(member.source, member.id)
                if moved := self._known.membership.get(ref) != cluster.id:
                    yield "membership", key, encode(MembershipEvent(ref.source, ref.id, cluster.id))
                hits = self._hits.get(ref, [])
                if plan.lookup and (moved or _differ(ref, hits, self._known.partners.get(ref, []))):
                    yield lookup_event(plan, cluster.id, ref, hits)
                elif moved:
                    strongest = strongest_link(graph.links[node.id], graph.nodes)
                    yield outcome_event(plan, cluster, node, member, key, strongest)


def _differ(record: Ref, hits: list[Hit], told: list[Ref]) -> bool:
    """A reference record's event names any one of its data records, so only having one counts."""
    return not told if hits and hits[0].reference == record else partners(record, hits) != told
