"""What subscribers have been told, read back from the output topics."""

import time

from confluent_kafka import OFFSET_BEGINNING, Message
from msgspec import DecodeError, json

from stream_dq.cluster.graph import Step, StoredCluster
from stream_dq.engine.stages.golden import golden_digest
from stream_dq.errors import StateError
from stream_dq.events import (
    EVENT_TYPES,
    ChangeEvent,
    ClericalEvent,
    DecisionEvent,
    GoldenEvent,
    MatchEvent,
    MembershipEvent,
    RejectEvent,
    ResidualEvent,
)
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, partitions_of, read_partitions
from stream_dq.kafka.topics import output_topics, topic_of_place
from stream_dq.migration.succession import PublishedResult
from stream_dq.records import Ref, parse_record_key
from stream_dq.spec.model import Spec

_DECODERS = {kind: json.Decoder(type_).decode for kind, type_ in EVENT_TYPES.items()}


class History:
    def __init__(self) -> None:
        self.known = PublishedResult({}, {}, {}, {}, {})
        self.successors: dict[str, str] = {}
        self.highest_id = 0
        self.decisions: dict[int, DecisionEvent] = {}
        self._rejects: set[int] = set()
        self._outcome_ids: dict[Ref, str] = {}

    @classmethod
    def read(cls, connection: Connection, spec: Spec) -> "History":
        history = cls()
        skipped = {"changelog"} | (set() if spec.reference else {"matches", "residuals"})
        kinds = {topic: kind for kind, topic in output_topics(spec).items() if kind not in skipped}
        starts = dict.fromkeys(partitions_of(connection.admin(), *kinds), OFFSET_BEGINNING)
        for message in read_partitions(connection, starts):
            # Whatever has no event id came from another producer.
            if event_id_of(message):
                kind = kinds[message.topic() or ""]
                history._hear(kind, message, decode_event(kind, message))
        for cluster_id in set(history.known.membership.values()) - history.known.clusters.keys():
            history._note_cluster(cluster_id, 0, 0, 0)
        return history

    def has_reject(self, reject: RejectEvent) -> bool:
        return _likeness(reject) in self._rejects

    def _hear(self, kind: str, message: Message, event: object) -> None:
        known, key = self.known, message.key() or b""
        match event:
            case GoldenEvent(cluster_id, version, size):
                self._note_cluster(cluster_id, version, golden_digest(event), size)
            case None if kind == "golden":
                self._note_id(key.decode())
                known.clusters.pop(key.decode(), None)
            case MembershipEvent(source, id, cluster_id):
                known.membership[Ref(source, id)] = cluster_id
            case None if kind == "membership":
                known.membership.pop(parse_record_key(key.decode()), None)
            case ChangeEvent("merge", _, new_ids):
                self._note_id(key.decode())
                self.successors[key.decode()] = new_ids[0]
            case ClericalEvent(status="open"):
                known.reviews[key] = event
            case ClericalEvent():
                known.reviews.pop(key, None)
            case DecisionEvent(decision_id):
                self.decisions[decision_id] = event
            case RejectEvent():
                self._rejects.add(_likeness(event))
            case MatchEvent(partner=partner, duplicates=duplicates):
                others = [Ref(each.source, each.id) for each in duplicates or []]
                self._note_partners(message, Ref(event.source, event.id), [partner, *others])
            case ResidualEvent(source, id):
                self._note_partners(message, Ref(source, id), [])

    def _note_cluster(self, cluster_id: str, version: int, digest: int, size: int) -> None:
        """When it was born is lost, so its number stands for its age."""
        self._note_id(cluster_id)
        steps = [Step(int(time.time()), "recovered", size)]
        self.known.clusters[cluster_id] = StoredCluster(
            cluster_id, 0, version, digest, [], [], steps
        )

    def _note_id(self, cluster_id: str) -> None:
        self.highest_id = max(self.highest_id, int(cluster_id.removeprefix("c")))

    def _note_partners(self, message: Message, record: Ref, partners: list[Ref]) -> None:
        """The later of a record's events on two topics holds."""
        if (event_id := event_id_of(message) or "") > self._outcome_ids.get(record, ""):
            self._outcome_ids[record], self.known.partners[record] = event_id, partners


def decode_event(kind: str, message: Message) -> object:
    try:
        return None if (value := message.value()) is None else _DECODERS[kind](value)
    except DecodeError as error:
        where = f"{message.topic()} partition {message.partition()}, offset {message.offset()}"
        raise StateError(f"{where} is not an event of this release: {error}") from None


def _likeness(reject: RejectEvent) -> int:
    topic = topic_of_place(reject.origin)
    return hash((topic, reject.partition, reject.offset, reject.key, reject.value))
