"""Going on after a loss that stopped the workers. An operator asks for this, once."""

from collections.abc import Iterator
from functools import partial

from confluent_kafka.admin import AdminClient

from stream_dq.cluster.graph import id_number
from stream_dq.engine.commit.changelog import COMPLETE, partitions_in_use
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.erasure import adopt_erasures
from stream_dq.errors import StateError
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.admin.history import skip_to, skip_used_ids
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, offset_ranges, read_topic
from stream_dq.kafka.relay.clearing import Clearing
from stream_dq.kafka.relay.position import Published, read_published
from stream_dq.kafka.relay.publisher import Publisher, partitions_at_first
from stream_dq.kafka.topics import describe_topics, input_topics, output_topics
from stream_dq.kafka.worker.inputs import adopt_topic, find_place
from stream_dq.kafka.worker.tombstones import accept_lapse, tombstone_retention
from stream_dq.spec.model import Spec

_COMMITS_AT_ONCE = 10
"""Each can hold thousands of events, and a transaction has 30 seconds."""


def accept_losses(connection: Connection, spec: Spec, state: str) -> list[str]:
    """What was given up, in words. Nothing changes if nothing was lost."""
    admin = connection.admin()
    with connection.explained(), Engine.open(spec, state, any_release=True) as engine:
        describe_topics(admin, output_topics(spec).values())
        return [*_accept_lost_state(connection, admin, engine), *_accept_lost_input(admin, engine)]


def _accept_lost_input(admin: AdminClient, engine: Engine) -> Iterator[str]:
    for topic, info in describe_topics(admin, input_topics(engine.spec).values()).items():
        if (place := find_place(engine, topic, info)) is None:
            place = adopt_topic(admin, engine, topic, info)
            yield f"{topic} was created again. It will be read from its beginning."
        retention = tombstone_retention(admin, [topic]).get(topic)
        partitions = [(topic, number) for number in range(info.partitions)]
        for (_, number), held in offset_ranges(admin, partitions).items():
            offset = engine.offset(place, number)
            if offset is not None and offset < held.start:
                engine.apply([], {(place, number): (offset, held.start)})
                yield f"{topic} partition {number} skips offsets {offset:,} to {held.start - 1:,}."
            is_behind = offset is not None and offset < held.stop
            if (
                is_behind
                and retention is not None
                and accept_lapse(engine, place, number, retention)
            ):
                yield f"{topic} partition {number} goes on without any deletes that have expired."


def _accept_lost_state(connection: Connection, admin: AdminClient, engine: Engine) -> Iterator[str]:
    published = read_published(connection, admin, engine.spec, settled=False)
    try:
        published.check(engine.store, engine.state_id)
    except StateError:
        engine.writer.accepts_loss = True
        marks = Changelog(connection, engine.spec).erasures
        if repeated := adopt_erasures(engine, marks):
            yield f"{repeated:,} forgotten records stay forgotten."
        _skip_published_ids(connection, engine, published)
        # The next worker gives the changelog this state's records and offsets.
        engine.writer.write_alone(lambda tx: tx.meta.write(COMPLETE, None))
        _move_past_published(connection, admin, engine)
        Published(0, engine.state_id).check(engine.store, engine.state_id)
        yield (
            "The relay will publish from this state. The output topics may still hold clusters "
            "that the state does not. Once the workers have caught up, "
            "stop them and run `stream-dq recover --force`, which retires those clusters."
        )


def _move_past_published(connection: Connection, admin: AdminClient, engine: Engine) -> None:
    """Event ids come from positions, and the state's next ones have been used.

    So its waiting commits are published here under later ones. If this is cut short, the state
    still counts as lost.
    """
    spec, store = engine.spec, engine.store
    partitions = partitions_at_first(engine, describe_topics(admin, output_topics(spec).values()))
    publisher = Publisher(connection, spec, {**partitions, "changelog": partitions_in_use(store)})
    published = read_published(connection, admin, spec, settled=True)
    while entries := store.read_outbox(0, _COMMITS_AT_ONCE):
        renumbered = list(enumerate([events for _, events in entries], published.position + 1))
        published = Published(published.position + len(entries), published.state_id)
        publisher.publish(renumbered, published, Clearing(connection, spec, store, entries))
        store.trim_outbox(entries[-1][0])
    write_alone(store, partial(skip_to, published.position))
    publisher.publish([], Published(published.position, engine.state_id))


def _skip_published_ids(connection: Connection, engine: Engine, published: Published) -> None:
    """So that none of them comes to mean another entity."""
    highest = 0
    for message in read_topic(connection, output_topics(engine.spec)["golden"]):
        if event_id_of(message):
            highest = max(highest, id_number((message.key() or b"").decode()))
    skip_used_ids(engine.store, highest, published.position)
