"""Sends a few invented customers to dq.records: `python examples/producer.py [BROKERS]`."""

import json
import sys

from confluent_kafka import Producer

COLUMNS = ["first_name", "last_name", "birth_date", "email", "phone", "postcode"]
CHANGES = [
    ("1", ["Margaret", "Okafor", "1984-03-09", "m.okafor@example.com", "202-555-0143", "20002"]),
    ("2", ["Peggy", "Okafor", "March 9, 1984", "M.Okafor@example.com", "", "20002"]),
    ("3", ["Tomas", "Lindqvist", "1991-11-23", "tomas@example.org", "312-555-0177", "60614"]),
    ("4", ["Thomas", "Lindquist", "1991-11-23", "", "(312) 555-0177", "60614"]),
    ("5", ["Ines", "Carvalho", "1976-07-30", "ines@example.net", "", "02139"]),
    ("5", None),  # A null value deletes the record.
]


def main(brokers="127.0.0.1:9092"):
    errors = []
    # Every producer must put an id on the same partition; this is Java's default partitioner.
    config = {"partitioner": "murmur2_random", "enable.idempotence": True}
    producer = Producer({"bootstrap.servers": brokers, "message.timeout.ms": 15_000, **config})
    for id, values in CHANGES:
        value = values and json.dumps(dict(zip(COLUMNS, values, strict=True)))
        producer.produce("dq.records", value, id, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    if failure := next(filter(None, errors), None):
        sys.exit(f"not sent: {failure.str()}")
    print(f"Sent {len(CHANGES)} changes.")


if __name__ == "__main__":
    main(*sys.argv[1:])
