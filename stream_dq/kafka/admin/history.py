"""What subscribers have been told, read back from the output topics into a mirror on disk."""

import time
from collections.abc import Iterator
from itertools import islice

from confluent_kafka import Message
from msgspec import DecodeError, json
from msgspec.structs import replace

from stream_dq.cluster.graph import Owner, Retirement, Step, StoredCluster, id_number
from stream_dq.engine.commit.changelog import OWN_PREFIX, RETIRED_HOUSEHOLD
from stream_dq.engine.commit.ownership import (
    OWNERS_PREFIX,
    decode_ownership,
    ownership_row,
    parse_owners_key,
)
from stream_dq.engine.commit.rows import RETIRED, REVIEWS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import CLUSTER_IDS
from stream_dq.engine.queries.finding import find_records
from stream_dq.engine.relating.households import household_in, household_number
from stream_dq.engine.stages.golden import golden_digest
from stream_dq.errors import StateError
from stream_dq.events import (
    EVENT_TYPES,
    ChangeEvent,
    ChangelogEvent,
    ClericalEvent,
    DecisionEvent,
    GoldenEvent,
    HouseholdEvent,
    MatchEvent,
    MembershipEvent,
    QualityEvent,
    RejectEvent,
    RelationEvent,
)
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, read_topic
from stream_dq.kafka.topics import output_topics
from stream_dq.migration.mirror import Mirror
from stream_dq.records import Ref
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store

PAGE_SIZE = 2_000

_DECODERS = {kind: json.Decoder(type_).decode for kind, type_ in EVENT_TYPES.items()}


class History:
    def __init__(self, connection: Connection, spec: Spec) -> None:
        self.highest_id = 0
        """Of the clusters and households that have been read so far, retired ones included."""
        self._connection, self._spec, self._topics = connection, spec, output_topics(spec)
        self.decisions = {
            event.decision_id: event
            for _, event in self.latest("decisions")
            if isinstance(event, DecisionEvent)
        }

    def latest(self, *kinds: str) -> Iterator[tuple[bytes, object]]:
        """Each key's last event on any of these topics. A tombstone is None."""
        topics = {self._topics[kind]: kind for kind in kinds}
        for message in latest_events(self._connection, *topics):
            yield message.key() or b"", decode_event(topics[message.topic() or ""], message)

    def fill(self, mirror: Mirror) -> None:
        for key, event in self.latest("golden"):
            if isinstance(event, GoldenEvent):
                self._take_cluster(mirror, key.decode(), event)
            else:
                self._note_id(key.decode())
        for _, event in self.latest("membership"):
            if isinstance(event, MembershipEvent):
                mirror.take_home(Ref(event.source, event.id), event.cluster_id)
        for _, event in self.latest("quality"):
            if isinstance(event, QualityEvent):
                mirror.take_problems(Ref(event.source, event.id), event.problems)
        lacking = [""]
        while lacking := mirror.unknown_homes(lacking[-1], PAGE_SIZE):
            for cluster_id in lacking:
                self._take_cluster(mirror, cluster_id, None)
        for key, event in self.latest("clerical"):
            if isinstance(event, ClericalEvent) and event.status == "open":
                mirror.add_waiting(
                    "pair", mirror.take_reviews("old", [(key, REVIEWS.encode(event))])
                )
        for _, event in self.latest("matches", "residuals") if self._spec.reference else ():
            if isinstance(event, MatchEvent):
                others = [Ref(each.source, each.id) for each in event.duplicates or []]
                mirror.take_partners(Ref(event.source, event.id), [event.partner, *others])

    def give_owners(self, mirror: Mirror, refilled: Store, intact: Store | None) -> None:
        """After `fill`. A state that has lost nothing knows better than the changelog."""
        for key, event in self._every("changelog", OWNERS_PREFIX):
            row = event.row if isinstance(event, ChangelogEvent) else None
            mirror.take_logged_owners(*parse_owners_key(key), row or b"")
        if intact is None:
            for cluster_id in mirror.clusters_with_logged_owners():
                _take_owners(mirror, refilled, cluster_id, mirror.logged_owners(cluster_id))
            return
        for page in Transaction(intact).clusters.scan():
            for cluster in page:
                _take_owners(mirror, refilled, cluster.id, ownership_row(cluster))

    def successors(self) -> Iterator[dict[str, str]]:
        """Where retired ids lead, a page at a time. A later page overrules an earlier one."""
        merges = (
            (key.decode(), event.new_ids[0])
            for key, event in self._every("changes")
            if isinstance(event, ChangeEvent) and event.kind == "merge"
        )
        while page := dict(islice(merges, PAGE_SIZE)):
            self._note_id(max(page, key=id_number))
            yield page
        heirs = (
            (key.removeprefix(OWN_PREFIX).decode(), RETIRED.decode(event.row))
            for key, event in self._every("changelog", OWN_PREFIX + RETIRED_HOUSEHOLD)
            if isinstance(event, ChangelogEvent) and event.row
        )
        while page := dict(islice(heirs, PAGE_SIZE)):
            for key in page:
                self._note_household(household_in(key))
            yield page

    def ties(self) -> Iterator[HouseholdEvent | RelationEvent]:
        for kind in self._topics.keys() & {"households", "relations"}:
            for _, event in self.latest(kind):
                if isinstance(event, HouseholdEvent):
                    self._note_household(event.household_id)
                if isinstance(event, HouseholdEvent | RelationEvent):
                    yield event

    def rejects(self) -> Iterator[RejectEvent]:
        return (event for _, event in self._every("rejects") if isinstance(event, RejectEvent))

    def _every(self, kind: str, prefix: bytes = b"") -> Iterator[tuple[bytes, object]]:
        for message in read_topic(self._connection, self._topics[kind]):
            # Whatever has no event id came from another producer.
            if (message.key() or b"").startswith(prefix) and event_id_of(message):
                yield message.key() or b"", decode_event(kind, message)

    def _take_cluster(self, mirror: Mirror, cluster_id: str, golden: GoldenEvent | None) -> None:
        """When it was born is lost, so its number stands for its age."""
        self._note_id(cluster_id)
        version, digest = (golden.version, golden_digest(golden)) if golden else (0, 0)
        steps = [Step(int(time.time()), "recovered", golden.size if golden else 0)]
        mirror.take_head(StoredCluster(cluster_id, 0, version, digest, [], [], steps))
        mirror.add_waiting("cluster", [cluster_id])

    def _note_id(self, cluster_id: str) -> None:
        self.highest_id = max(self.highest_id, id_number(cluster_id))

    def _note_household(self, household_id: str) -> None:
        self.highest_id = max(self.highest_id, household_number(household_id))


def _take_owners(mirror: Mirror, refilled: Store, cluster_id: str, row: bytes) -> None:
    if not row or (cluster := mirror.cluster(cluster_id)) is None:
        return
    ownership = decode_ownership(row)
    former = dict(ownership.former)
    # After a loss was accepted, the row may tell of a merge that the state never made.
    if any(map(mirror.cluster, former)):
        return
    found = find_records(Transaction(refilled), [node.first for node in ownership.nodes])
    owners: dict[Ref, Owner] = {}
    for node in ownership.nodes:
        if node.first in found:
            owners |= {member.ref: node.owner for member in found[node.first].node.members}
        owners |= {Ref(node.first.source, id): owner for id, owner in node.others}
    retirements = {id: Retirement(0, version) for id, version in ownership.versions}
    mirror.take_head(replace(cluster, former=former, retirements=retirements))
    mirror.take_owners(cluster_id, owners)


def skip_to(position: int, tx: Transaction) -> None:
    """So that event ids go on rising."""
    tx.skipped_positions = max(position - tx.position, 0)


def skip_used_ids(store: Store, highest_id: int, position: int) -> None:
    """Compaction may have removed every trace of the highest ids. Each raised the position."""
    used = highest_id + position
    store.reserve(CLUSTER_IDS, max(used - store.counters().get(CLUSTER_IDS, 0), 0))


def decode_event(kind: str, message: Message) -> object:
    try:
        return None if (value := message.value()) is None else _DECODERS[kind](value)
    except DecodeError as error:
        where = f"{message.topic()} partition {message.partition()}, offset {message.offset()}"
        raise StateError(f"{where} is not an event of this release: {error}") from None
