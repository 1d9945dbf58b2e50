"""Reads a topic as compaction would leave it, in memory that does not grow with the topic.

The topic is read twice. The first reading notes in a temporary file where each key's last message
is, and the second gives those. So a value that was replaced or forgotten is written nowhere again.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Message

from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, read_topic

_TABLE = "create table last (key blob primary key, part, at, position) without rowid"
# After partitions are added a key is on two of them, and only its event ids tell the order.
_NOTE = (
    "insert into last values (?, ?, ?, ?) on conflict (key) do update "
    "set part = excluded.part, at = excluded.at, position = excluded.position "
    "where part = excluded.part or position < excluded.position"
)


def latest_events(connection: Connection, topic: str) -> Iterator[Message]:
    """The last message of each key, tombstones included.

    Nothing may be published meanwhile. A message without an event id is another producer's.
    """

    def places() -> Iterator[tuple[bytes, int | None, int | None, str]]:
        for message in read_topic(connection, topic):
            if id := event_id_of(message):
                yield message.key() or b"", message.partition(), message.offset(), id

    # Without a name, SQLite keeps a few megabytes in memory and the rest in a file that it removes.
    with closing(sqlite3.connect("")) as notes:
        notes.execute(_TABLE)
        notes.executemany(_NOTE, places())
        notes.execute("create index places on last (part, at)")
        for message in read_topic(connection, topic):
            place = message.partition(), message.offset()
            if notes.execute("select 1 from last where part = ? and at = ?", place).fetchone():
                yield message
