"""Reads a topic as compaction would leave it, in memory that does not grow with the topic.

The topic is read twice. The first reading notes in a temporary file where each key's last message
is, and the second gives those. So a value that was replaced or forgotten is written nowhere again.
"""

from collections.abc import Callable, Iterator
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Message

from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, partitions_of, read_partitions
from stream_dq.store.scratch import scratch_database

_TABLE = "create table last (key blob primary key, part, at, event_id) without rowid"
# A key may be on two topics, or on two partitions once some were added. Event ids tell the order.
_NOTE = (
    "insert into last values (?, ?, ?, ?) on conflict (key) do update "
    "set part = excluded.part, at = excluded.at, event_id = excluded.event_id "
    "where part = excluded.part or event_id < excluded.event_id"
)


def latest_events(
    connection: Connection, *topics: str, keep_alive: Callable[[], None] = lambda: None
) -> Iterator[Message]:
    """The last message of each key, tombstones included.

    Nothing may be published meanwhile. A message without an event id is another producer's.
    `keep_alive` is called for each message that is read, since the first comes only after long.
    """
    partitions = partitions_of(connection.admin(), *topics)
    numbers = {partition: number for number, partition in enumerate(partitions)}

    def read() -> Iterator[tuple[Message, int, int | None]]:
        for message in read_partitions(connection, dict.fromkeys(partitions, OFFSET_BEGINNING)):
            keep_alive()
            yield (
                message,
                numbers[message.topic() or "", message.partition() or 0],
                message.offset(),
            )

    with closing(scratch_database()) as notes:
        notes.executescript(f"{_TABLE}; begin")
        places = (
            (m.key() or b"", part, at, id) for m, part, at in read() if (id := event_id_of(m))
        )
        notes.executemany(_NOTE, places)
        notes.execute("create index places on last (part, at)")
        for message, *place in read():
            if notes.execute("select 1 from last where part = ? and at = ?", place).fetchone():
                yield message
