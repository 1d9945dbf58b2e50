"""Keeps a SQLite table of golden records: `python examples/subscriber.py [BROKERS [FILE]]`.

Each event replaces or deletes one row, so applying it twice does no harm. The offset is stored
after the row, which is then enough to keep the table right through any crash.
"""

import json
import sqlite3
import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer


def apply(database, cluster_id, value):
    with database:
        if value is None:
            database.execute("DELETE FROM golden WHERE cluster_id = ?", [cluster_id])
            return f"{cluster_id} was retired"
        golden = json.loads(value)
        row = [cluster_id, golden["size"], json.dumps(golden["values"])]
        database.execute("REPLACE INTO golden VALUES (?, ?, ?)", row)
        return f"{cluster_id} is {row[2]}"


def main(brokers="127.0.0.1:9092", path="golden.db"):
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS golden (cluster_id PRIMARY KEY, size, fields)")
    config = {
        "bootstrap.servers": brokers,
        "group.id": f"golden-table-{path}",
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
        # Without this, events of an aborted transaction would be seen.
        "isolation.level": "read_committed",
    }
    with closing(Consumer(config)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe(["dq.golden"])
        while True:
            if (message := consumer.poll(1)) is None:
                continue
            if message.error():
                sys.exit(message.error().str())
            print(apply(database, message.key().decode(), message.value()), flush=True)
            consumer.store_offsets(message)


if __name__ == "__main__":
    main(*sys.argv[1:])
