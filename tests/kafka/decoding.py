"""Short ways to write a message, and to decode it."""

import io
import json
from decimal import Decimal

import fastavro

from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.records import Origin
from stream_dq.spec.loading import parse_spec

UNAVAILABLE = "__debezium_unavailable_value"


def decoder(settings="", url=""):
    spec = parse_spec(f'[fields]\nborn = {{ type = "date" }}\n[sources.crm]\n{settings}')
    return Decoder.for_source(spec, "crm", Registry(url))


def as_bytes(part):
    if isinstance(part, dict | list):
        return json.dumps(part).encode()
    return part.encode() if isinstance(part, str) else part


def decode(key, value, using=None):
    return (using or decoder()).decode(Origin("t", 0, 0, as_bytes(key), as_bytes(value)))


def avro(schema, value, named=None):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, fastavro.parse_schema(schema, named), value)
    return data.getvalue()


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


ROW = record(
    "Value",
    born=["null", {"type": "int", "connect.name": "io.debezium.time.Date"}],
    seen={"type": "long", "logicalType": "timestamp-millis"},
    balance={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    tags={"type": "array", "items": "string"},
)
ENVELOPE = record("Envelope", before=["null", "Value"], after=["null", "Value"], op="string")


def avro_event(registry):
    registry.add(ROW, subject="row")
    named = {}
    fastavro.parse_schema(ROW, named)
    row = {"born": -3077, "seen": 1709211909000, "balance": Decimal("-1204.50"), "tags": ["x"]}
    value = avro(ENVELOPE, {"before": None, "after": row, "op": "c"}, named)
    key = registry.add(record("Key", id="int")) + avro(record("Key", id="int"), {"id": 7})
    return key, registry.add(ENVELOPE, references=["row"]) + value
