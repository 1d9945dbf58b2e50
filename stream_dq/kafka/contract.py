"""The subscribers' contract, from the event types: `python -m stream_dq.kafka.contract DIR`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from stream_dq.events import EVENT_TYPES, SCHEMA_VERSION
from stream_dq.kafka.settings import COMPACTED_OUTPUTS

_RECORD_KEY = '`source:id` as UTF-8. Any "%" or ":" in the source is percent-encoded.'
_CLUSTER_KEY = "The cluster id as UTF-8."
_KEYS = {
    "matches": _RECORD_KEY,
    "clerical": "A JSON array of the two records' keys, each `source:id`.",
    "residuals": _RECORD_KEY,
    "golden": _CLUSTER_KEY,
    "membership": _RECORD_KEY,
    "quality": _RECORD_KEY,
    "households": _CLUSTER_KEY,
    "relations": "A JSON array of the left cluster id, the right cluster id and the relation.",
    "tables": 'The word "tables".',
    "changes": _CLUSTER_KEY,
    "decisions": "The decision id in decimal, as UTF-8.",
    "rejects": "The input message's key, which may be null or any bytes.",
    "changelog": f'{_RECORD_KEY} A key that starts with ":" is the state\'s own.',
}
_TOMBSTONES = {
    "golden": " A null value means that the cluster id was retired.",
    "membership": " A null value means that the record was deleted.",
    "quality": " A null value means that the record was mended or deleted.",
    "households": " A null value means that the cluster id was retired, or is now a firm's.",
    "relations": " A null value means that the relation has ended, or has other cluster ids.",
    "changelog": " A null value means that the record was deleted.",
}
_HEADERS = {
    "type": "object",
    "required": ["event_id"],
    "properties": {
        "event_id": {
            "type": "string",
            "pattern": "^[0-9]{16}-[0-9]{8}$",
            "description": "Unique within a state. Sorted as text, ids are in commit order.",
        }
    },
}


def contract_files() -> dict[str, str]:
    """The text of each file in `topics/`."""
    documents = {f"{kind}.schema.json": _schema(kind) for kind in EVENT_TYPES}
    documents["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(each, indent=2) + "\n" for name, each in documents.items()}


def _schema(kind: str) -> dict[str, Any]:
    """Draft 7, which AsyncAPI reads."""
    event = EVENT_TYPES[kind]
    _, parts = msgspec.json.schema_components([event], ref_template="#/definitions/{name}")
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **parts.pop(event.__name__)}
    schema["required"].append("schema_version")
    # A later version may add fields, so a subscriber's check must allow them.
    for part in parts.values():
        part.pop("additionalProperties", None)
    return schema | ({"definitions": parts} if parts else {})


def _asyncapi() -> dict[str, Any]:
    records = {
        "description": "A record's fields as a JSON object or a msgpack map. Null deletes it.",
        "payload": {"type": "object"},
    }
    channels = {"records": _channel("records", records, "The record's id as UTF-8.", True)}
    for kind, event in EVENT_TYPES.items():
        message = {
            "description": f"{event.__doc__}{_TOMBSTONES.get(kind, '')}",
            "headers": _HEADERS,
            "payload": {"$ref": f"./{kind}.schema.json"},
        }
        channels[kind] = _channel(kind, message, _KEYS[kind], kind in COMPACTED_OUTPUTS)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "stream-dq",
            "version": str(SCHEMA_VERSION),
            "description": "Read with isolation.level=read_committed, and ignore unknown fields.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": {
            kind: {
                "action": "send" if kind in EVENT_TYPES else "receive",
                "channel": {"$ref": f"#/channels/{kind}"},
            }
            for kind in channels
        },
    }


def _channel(kind: str, message: dict[str, Any], key: str, compacted: bool) -> dict[str, Any]:
    key_binding = {"kafka": {"key": {"type": "string", "description": key}}}
    policy = ["compact" if compacted else "delete"]
    return {
        "address": f"{{name}}.{kind}",
        "parameters": {"name": {"description": "The spec's name.", "default": "dq"}},
        "messages": {kind: message | {"bindings": key_binding}},
        "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": policy}}},
    }


if __name__ == "__main__":
    for file_name, text in contract_files().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
