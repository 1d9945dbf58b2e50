"""How far the relay has published. Kafka holds this, so that it commits with the events.

It is the offset of a group without members, with the state's id as its metadata.
"""

from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from xxhash import xxh3_64_hexdigest

from stream_dq.engine.commit.fence import (
    LOSS,
    VOUCHED,
    Loss,
    is_vouched_for,
    note_finding,
    stored_loss,
)
from stream_dq.engine.commit.meta import IDENTITY, PUBLISHING, REBUILDING
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.errors import LossError, UnavailableError
from stream_dq.events import Event
from stream_dq.kafka.connection import TIMEOUT, Connection, once_settled
from stream_dq.kafka.reading import event_id_of, offset_ranges, partitions_of, read_partitions
from stream_dq.kafka.topics import output_topics
from stream_dq.spec.model import Spec
from stream_dq.store.base import Store, pack

WAY_OUT = (
    "Restore the state, or run `stream-dq recover`. To go on with what is left, "
    "run `stream-dq topics accept-loss`. See docs/how-to/operations.md."
)


class Published(NamedTuple):
    position: int
    state_id: str
    """Empty if it is not known."""
    digest: str = ""
    """Of the events of that last commit, if it is known."""

    def as_offsets(self, spec: Spec) -> list[TopicPartition]:
        metadata = f"{self.state_id} {self.digest}".rstrip()
        return [TopicPartition(output_topics(spec)["golden"], 0, self.position, metadata)]

    def loss_in(self, tx: Transaction, state_id: str) -> Loss | None:
        """Whether the state lacks commits that subscribers have seen."""
        noted, address = stored_loss(tx), tx.store.address
        end = noted.position if noted else tx.position
        if self._is_from_another(state_id):
            return Loss(
                end,
                f"the output topics were written from another state than the one at "
                f"{address}: it was emptied or replaced. {WAY_OUT}",
            )
        if end < self.position:
            return Loss(
                end,
                f"the state at {address} was emptied or rolled back: it ends at commit "
                f"{end:,}, but commit {self.position:,} was published. {WAY_OUT}",
            )
        if (first := self._first_rewritten(tx)) is not None:
            return Loss(
                first - 1,
                f"the state at {address} was rolled back and then written to: its commit "
                f"{self.position:,} is not the one that was published. {WAY_OUT}",
            )
        return None

    def check(self, store: Store, state_id: str) -> None:
        """Refuse a state that has lost commits, and fence all its writers. Or else let them on."""

        def look(tx: Transaction) -> tuple[Loss | None, bool]:
            """The loss, and whether the state has yet to be told."""
            loss, noted = self.loss_in(tx, state_id), stored_loss(tx)
            # A state in use that is not the topics' own is more likely a mistake than a loss.
            is_a_stranger = self._is_from_another(state_id) and store.count("records")
            if is_a_stranger or not tx.meta.get(IDENTITY) or tx.meta.get(REBUILDING):
                return loss, False
            return loss, not noted if loss else bool(noted) or not is_vouched_for(tx)

        def tell(tx: Transaction) -> Loss | None:
            loss, is_news = look(tx)
            if is_news:
                note_finding(tx, loss)
            return loss

        tx = Transaction(store)
        tx.begin((tx.meta, [IDENTITY, REBUILDING, LOSS, VOUCHED]))
        loss, is_news = look(tx)
        if loss := write_alone(store, tell) if is_news else loss:
            raise LossError(loss.message)

    def _first_rewritten(self, tx: Transaction) -> int | None:
        """An old copy that takes writes reaches the published position again, by other commits.

        They wait in its outbox. A whole state has nothing there up to that position, or else ends
        there with the very commit that was published. That is read first, as a relay may trim.
        """
        if not self.digest:
            return None
        if tx.meta.get(IDENTITY) and not tx.meta.get(PUBLISHING):
            return self.position  # The copy is older than the first worker, so it keeps no events.
        store = tx.store
        for position, events in store.read_outbox(self.position - 1, 1):
            if position == self.position and digest_of(events) == self.digest:
                return None
        return next((at for at, _ in store.read_outbox(0, 1) if at <= self.position), None)

    def _is_from_another(self, state_id: str) -> bool:
        return bool(self.position and self.state_id and self.state_id != state_id)


def digest_of(events: list[Event]) -> str:
    return xxh3_64_hexdigest(pack(events))


def relay_id(spec: Spec) -> str:
    """Names both the relay's transactions and the group that holds its position."""
    return f"{spec.name}.relay"


def read_published(
    connection: Connection, admin: AdminClient, spec: Spec, *, settled: bool
) -> Published:
    """With `settled`, wait for any transaction that might still move the position."""
    found = read_committed_offset(connection, spec, output_topics(spec)["golden"], settled=settled)
    if found.offset >= 0:
        return Published(found.offset, *(found.metadata or "").split(" "))
    return Published(_last_event_position(connection, admin, spec), "")


def read_committed_offset(
    connection: Connection, spec: Spec, topic: str, *, settled: bool
) -> TopicPartition:
    """The relay's, on the topic's first partition."""
    isolation = "read_committed" if settled else "read_uncommitted"
    config = connection.client_config() | {"group.id": relay_id(spec), "isolation.level": isolation}
    anchor = TopicPartition(topic, 0)
    # The admin client's call for this crashes librdkafka 2.16 while a coordinator is moving.
    with closing(Consumer(config)) as consumer:

        def ask() -> TopicPartition:
            (answer,) = consumer.committed([anchor], timeout=3 * TIMEOUT)
            if answer.error:
                raise KafkaException(answer.error)
            return answer

        try:
            return once_settled(ask)
        except KafkaException:
            # That call only times out. Why the brokers refused it comes as a message.
            if (said := consumer.poll(0)) and (refusal := said.error()):
                raise KafkaException(refusal) from None
            if not settled:
                raise
            read_committed_offset(connection, spec, topic, settled=False)
            raise UnavailableError(
                f"Kafka has left a transaction of {relay_id(spec)} hanging. "
                "See docs/how-to/operations.md."
            ) from None


def _last_event_position(connection: Connection, admin: AdminClient, spec: Spec) -> int:
    """Kafka forgets a group's offsets after seven days without a commit. The events still tell."""
    ranges = offset_ranges(admin, partitions_of(admin, *output_topics(spec).values()))
    position, window = 0, 10
    # Markers and aborted events take offsets too, so look further back until one is found.
    while ranges := {each: offsets for each, offsets in ranges.items() if offsets}:
        starts = {each: offsets[-window:][0] for each, offsets in ranges.items()}
        ranges = {each: offsets[:-window] for each, offsets in ranges.items()}
        for message in read_partitions(connection, starts):
            found = (event_id_of(message) or "").partition("-")[0]
            if found.isdecimal():
                position = max(position, int(found))
                ranges.pop((message.topic() or "", message.partition() or 0), None)
        window *= 10
    return position
