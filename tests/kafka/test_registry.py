"""Messages whose schemas are in a schema registry."""

import json
from types import SimpleNamespace
from uuid import UUID

import pytest

from stream_dq.errors import UnavailableError
from stream_dq.kafka.feeds import registry as registry_module
from stream_dq.records import Change, Origin, Reject
from tests.kafka.decoding import avro, avro_event, decode, decoder, record


def test_debezium_in_avro_with_a_referenced_schema(registry):
    using, message = decoder(url=registry.url), avro_event(registry)
    change = decode(*message, using)
    fields = {"born": "1961-07-30", "seen": "2024-02-29T13:05:09", "balance": "-1204.50"}
    assert (change.id, change.fields) == ("7", fields | {"tags.0": "x"})
    assert decode(*message, using) == change
    assert len(registry.logins) == 3, "each schema is fetched once"


def test_a_schema_may_refer_to_a_deleted_version(registry):
    message = avro_event(registry)
    registry.deleted.add("/subjects/row/versions/1")
    assert decode(*message, decoder(url=registry.url)).id == "7"


def test_a_schema_is_looked_for_in_its_subjects_context_and_then_anywhere(registry):
    frame = registry.add(record("Other", other="string"))
    ours = {"schema": json.dumps(record("Ours", ours="string"))}
    registry.contexts = {("a-value", "/schemas/ids/1"): ours, ("c-value", "/schemas/ids/1"): None}
    using = decoder(url=registry.url)
    changes = [using.decode(Origin(topic, 0, 0, b"1", frame + b"\2x")) for topic in ("a@id", *"bc")]
    assert [each.fields for each in changes] == [{"ours": "x"}, {"other": "x"}, {"other": "x"}]


@pytest.mark.parametrize("number", [25, 0, -62])
@pytest.mark.parametrize("as_guid", [True, False])
def test_schema_ids_in_headers(registry, number, as_guid):
    """In Avro these keys are "2", a zero byte and "{"."""
    row = record("Row", n="int", who="string")
    ids = {"key": registry.add("int"), "value": registry.add(row)}
    for part, frame in ids.items() if as_guid else ():
        guid = UUID(int=frame[-1])
        registry.pages[f"/schemas/guids/{guid}"] = registry.pages.pop(f"/schemas/ids/{frame[-1]}")
        ids[part] = b"\1" + guid.bytes
    headers = [(f"__{part}_schema_id", id) for part, id in ids.items()]
    using, key = decoder(url=registry.url), avro("int", number)

    upsert = using.decode(
        Origin("t", 0, 0, key, avro(row, {"n": 0, "who": "Ana"}), headers=headers)
    )
    delete = using.decode(Origin("t", 1, 0, key, None, headers=headers[:1]))

    assert (upsert.id, upsert.fields) == (str(number), {"n": "0", "who": "Ana"})
    assert (delete.id, delete.deleted) == (str(number), True)


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (("__key_schema_id", b"\0\0\0\0\1"), "--schema-registry"),
        (("__key_schema_id", b"\1short"), "cut short"),
        (("__key_schema_id", b""), "cut short"),
        (("apicurio.key.globalId", bytes(8)), "Apicurio"),
    ],
)
def test_a_key_whose_schema_cannot_be_had_is_never_read_as_text(header, reason):
    assert (
        reason
        in decoder().decode(Origin("t", 0, 0, avro("int", 25), None, headers=[header])).reason
    )


def test_a_failing_registry_is_waited_for_and_its_password_stays_secret(registry):
    value = registry.add({"type": "object"}, "JSON") + b'{"a": "b"}'
    using = decoder(url=registry.url.replace("//", "//me:s%40fe@"))
    registry.failure = 503
    with pytest.raises(UnavailableError, match="503") as failure:
        decode("1", value, using)
    assert "s%40fe" not in str(failure.value)
    registry.failure = None
    assert decode("1", value, using).fields == {"a": "b"}
    assert registry.logins[-1] == "Basic bWU6c0BmZQ=="


def test_an_unknown_schema_is_rejected_but_a_wrong_url_is_waited_for(registry):
    value = registry.add({"type": "object"}, "JSON") + b"{}"
    assert "has no" in decode("1", b"\0\0\0\0\7{}", decoder(url=registry.url)).reason
    astray = decoder(url=f"{registry.url}/wrong")
    with pytest.raises(UnavailableError, match="404"):
        decode("1", value, astray)
    assert "no schema id" in decode("1", b"\0\xff\0\0\7{}", astray).reason


@pytest.fixture
def clock(monkeypatch):
    """The registry client's own time, which passes only in `sleep`."""
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(registry_module, "time", clock)
    return clock


def test_an_unreadable_schema_is_asked_for_once_a_minute(registry, clock):
    using, protobuf = decoder(url=registry.url), registry.add("message A {}", "PROTOBUF")
    unknown = b"\0\0\0\0\2{}"
    assert all(isinstance(decode("1", each, using), Reject) for each in [protobuf, unknown] * 150)
    assert len(registry.logins) == 3, "an unknown one with its subject, and without"

    registry.add({"type": "object"}, "JSON")
    clock.sleep(61)
    assert isinstance(decode("1", unknown, using), Change)


def test_a_batch_gets_through_a_registry_that_limits_its_rate(registry, clock):
    using = decoder(url=registry.url)
    batch = [b"\0" + (100 + number % 40).to_bytes(4) + b"{}" for number in range(300)]
    batch.append(registry.add({"type": "object"}, "JSON") + b"{}")
    registry.is_throttled = lambda: len(registry.logins) % 6 == 0
    items = None
    while items is None and clock.now < 1000:
        try:
            items = [decode("1", value, using) for value in batch]
        except UnavailableError as error:
            assert "429" in str(error)
            clock.sleep(1)
    assert list(map(type, items)) == [Reject] * 300 + [Change]
    assert len(registry.logins) == 81 + 16, "each path once, and again after each refusal"
    assert clock.now >= 16 * 30, "Retry-After is kept to"


@pytest.mark.parametrize(
    ("schema", "kind", "reason"),
    [
        ("message A {}", "PROTOBUF", "only Avro and JSON"),
        (record("Chain", next=["null", "Chain"]), None, "recursive"),
        (record("Bomb", items={"type": "array", "items": "null"}), None, "empty values"),
        (record("Short", a="string"), None, "does not fit"),
        (record("Broken", a="nothing"), None, "not valid"),
    ],
)
def test_schemas_that_cannot_be_read(registry, schema, kind, reason):
    value = registry.add(schema, kind) + b"\xfe\xff\xff\xff\x0f"
    assert reason in decode("1", value, decoder(url=registry.url)).reason
