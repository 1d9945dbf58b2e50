"""Messages into changes.

debezium.jsonl holds one invented row, as Debezium 3.1's Envelope and ExtractNewRecordState and
Kafka Connect 4.0's JsonConverter wrote it.
"""

import io
import json
import random
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import fastavro
import msgpack
import pytest

from stream_dq.errors import UnavailableError
from stream_dq.files.reading import open_table
from stream_dq.kafka.feeds import registry as registry_module
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.keys import write_key
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.feeds.unchanged import Filler
from stream_dq.records import Change, Origin, Reject
from stream_dq.spec.loading import parse_spec

DEBEZIUM = [
    json.loads(line) for line in Path(__file__).with_name("debezium.jsonl").read_text().splitlines()
]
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


def filled(values, stored):
    messages = [Origin("t", 0, 0, b"1", as_bytes(value)) for value in values]
    return Filler(decoder(), stored, None).decode(messages)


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


def test_json_and_msgpack_flatten_to_the_same_text():
    document = {"n": 7, "ok": True, "none": None, "a": {"city": "Lund"}, "phones": ["1", "2"]}
    fields = {
        "n": "7",
        "ok": "true",
        "none": "",
        "a.city": "Lund",
        "phones.0": "1",
        "phones.1": "2",
    }
    assert decode("1", document).fields == decode("1", msgpack.packb(document)).fields == fields


def test_msgpacks_timestamps_and_nil():
    times = {
        "born": datetime(1961, 7, 30, tzinfo=UTC),
        "seen": msgpack.Timestamp(1709211909, 250_000_001),
    }
    fields = decode("1", msgpack.packb(times, datetime=True)).fields
    assert fields == {"born": "1961-07-30T00:00:00", "seen": "2024-02-29T13:05:09.250000"}
    assert decode("1", msgpack.packb(None)).deleted


def test_a_record_has_the_same_fields_in_a_file_as_in_a_message(tmp_path):
    text = '{"id": 1, "phones": ["5", 6.50], "homes": [{"zip": "007"}, null], "tags": []}'
    (tmp_path / "dump.jsonl").write_text(text)
    with open_table(tmp_path / "dump.jsonl") as table:
        assert [row.fields for row in table.rows] == [decode("1", text).fields]
        assert table.columns == ["id", "phones.0", "phones.1", "homes.0.zip", "homes.1"]


def test_numbers_keep_their_digits():
    change = decode("1", '{"id": 123456789012345678901234, "price": 1.50, "born": 19610730}')
    assert change.fields == {"id": "123456789012345678901234", "price": "1.50", "born": "19610730"}


@pytest.mark.parametrize(
    "value", [None, "null", {"__deleted": True}, {"__op": "d"}, {"schema": None, "payload": None}]
)
def test_deletes(value):
    change = decode("1", value)
    assert (change.id, change.deleted) == ("1", True)


def test_an_unclear_delete_is_rejected():
    assert "neither true nor false" in decode("1", {"__deleted": "gone"}).reason


@pytest.mark.parametrize("message", DEBEZIUM, ids=lambda m: "-".join(map(str, [*m.values()][:3])))
def test_debezium(message):
    item = decode(message["key"], message["value"], decoder('epochs = { seen = "microseconds" }'))
    if message["event"] == "truncate":
        assert "truncated table" in item.reason
        return
    assert (item.id, item.deleted) == ("7", message["event"] != "create")
    if message["event"] == "create":
        row = {"name": "Ines Carvalho", "born": "1961-07-30", "seen": "2024-02-29T13:05:09.250000"}
        decimals = {"balance": "-1204.50", "score": "0.125"} if message["schemas"] else {}
        assert (row | decimals).items() <= item.fields.items()


def test_a_plain_record_may_have_debeziums_column_names():
    fields = {"op": "d", "before": "x", "after": "y", "source": "z"}
    assert decode("1", fields) == Change("crm", "1", fields, False, decode("1", fields).origin)


def test_a_year_is_not_read_as_days_when_the_spec_says_so():
    assert decode({"id": 1}, {"born": 1961}, decoder('epochs = { born = "none" }')).fields == {
        "born": "1961"
    }


def test_a_placeholder_takes_the_value_that_the_record_had():
    values = [{"a": UNAVAILABLE}, {"a": "new"}, {"a": UNAVAILABLE}, None, {"a": UNAVAILABLE}]
    items = filled(values, lambda ref: {"A": f"stored {ref.source}:{ref.id}"})
    assert [item.fields.get("a") for item in items] == ["stored crm:1", "new", "new", None, ""]


@pytest.mark.parametrize(
    ("whole", "unchanged"),
    [
        (["555", "556"], [UNAVAILABLE]),
        ({"home": "555", "work": "556"}, {UNAVAILABLE: UNAVAILABLE}),
        ('{"home":"555"}', f'{{"{UNAVAILABLE}":"{UNAVAILABLE}"}}'),
    ],
    ids=["array", "hstore as a map", "hstore as JSON"],
)
def test_one_placeholder_stands_for_a_whole_collection(whole, unchanged):
    stored = decode("1", {"phones": whole, "phones_old": ["1", "2"]}).fields
    [change] = filled([{"phones": unchanged, "phones_old": ["1"]}], lambda _: stored)
    assert change.fields == decode("1", {"phones": whole, "phones_old": ["1"]}).fields


@pytest.mark.parametrize(
    ("number", "scale", "text"),
    [("1.50", 2, "1.50"), ("0E-8", 8, "0.00000000"), ("1E+3", -3, "1000"), ("1234", 0, "1234")],
)
def test_decimals_as_java_writes_them_in_numbers(number, scale, text):
    kind = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}
    schema = json.dumps({"type": "struct", "fields": [{"field": "n", "type": "bytes", **kind}]})
    value = f'{{"schema": {schema}, "payload": {{"n": {number}}}}}'
    assert decode("1", value).fields == {"n": text}


@pytest.mark.parametrize(
    ("key", "id"),
    [
        ("Struct{id=7}", "7"),
        ("Struct{region=eu,id=7}", "7|eu"),
        ({"region": "e|u", "id": 7}, r"7|e\|u"),
        ("{3F2504E0-4F89}", "{3F2504E0-4F89}"),
    ],
)
def test_keys(key, id):
    assert decode(key, {}).id == id


@pytest.mark.parametrize("id", ["7", '{"id":7}', "Struct{id=7}", "\0x", "{GUID}", "Åsa"])
def test_any_id_survives_being_a_key(id):
    assert decode(write_key(id), {}).id == id


def test_the_id_from_a_field():
    by_field = decoder('id_field = "account.Number"')
    assert decode("other", {"account": {"number": 5}}, by_field).id == "5"
    assert decode({"account": {"number": 5}}, None, by_field).id == "5"
    assert decode(None, {"op": "d", "before": {"account": {"number": 5}}}, by_field).id == "5"
    assert "account.Number" in decode(None, None, by_field).reason
    assert (decode("42", None, by_field).id, decode("42", None, by_field).deleted) == ("42", True)


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        (None, {}, "no key"),
        (" ", {}, "blank"),
        (b"\xff", {}, "not UTF-8"),
        ("1", b"", "neither JSON nor msgpack"),
        ("1", b'{"a": "\xff"}', "UTF-8"),
        ("1", {"é": float("nan")}, "JSON has no NaN, so send null"),
        ("1", {"a": [float("-inf")]}, "JSON has no Infinity"),
        ("1", '{"a": "NaN", "b": oops}', "invalid character"),
        ("1", [1], "not an object"),
        ("1", {"a.b": 1, "a": {"b": 2}}, "one path"),
        ("1", b"\0\0\0\0\1{}", "--schema-registry"),
        ("1", {"schema": {"type": "struct"}, "payload": {}}, "does not fit"),
        ("1", {"a": "x" * (1 << 20)}, "larger than"),
        ("1", '{"a":' * 17 + "1" + "}" * 17, "nested"),
        ("1", "[" * 500_000, "nested"),
        ("1", b"\x81\xa1a" * 300_000, "nested"),
        ("1", b"\x81\xa1a" + b"\xdd\x7f\xff\xff\xff" * 100, "neither JSON nor msgpack"),
        ("1", b"\x81\xa1a" + b"\xdd\0\1\0\0" * 900 + bytes(70_000), "neither JSON nor msgpack"),
        ("1", msgpack.packb({"a": 1}) + b"more", "neither JSON nor msgpack"),
        ("1", msgpack.packb({"a": msgpack.ExtType(5, b"x")}), "unknown type 5"),
        ("1", msgpack.packb({"a": msgpack.Timestamp(1 << 50)}), "outside the years"),
        ("1", {"a" * 900: [0] * 200_000}, "more than 10,000 values"),
        ("1", {"a" * 500_000: [0] * 9000}, "path is longer"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_message_is_rejected_with_its_reason_in_bounded_memory(key, value, reason):
    key, value, using = as_bytes(key), as_bytes(value), decoder()
    tracemalloc.start()
    item = decode(key, value, using)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reason in item.reason
    assert (item.origin.key, item.origin.value) == (key, value)
    assert peak < 30 << 20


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


def mutate_bytes(draw, data):
    data = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 9])] = draw.randbytes(draw.choice([0, 1, 1, 5]))
    return bytes(data)


def mutate_document(draw, value):
    if draw.random() < 0.02:
        return draw.choice([None, "", "d", "{", -1, 10**30, 1e300, True, [], {}, [[]], {"a": {}}])
    if isinstance(value, dict):
        return {k: mutate_document(draw, v) for k, v in value.items() if draw.random() > 0.01}
    return [mutate_document(draw, each) for each in value] if isinstance(value, list) else value


def test_fuzzed_messages_give_a_change_or_a_reject(registry):
    draw = random.Random(1)
    using = [decoder(text, registry.url) for text in ("", 'id_field="id"\nepochs={seen="days"}')]
    texts = [(m["key"].encode(), m["value"].encode()) for m in DEBEZIUM if m["key"] and m["value"]]
    binary = [(key, msgpack.packb(json.loads(value))) for key, value in texts]
    avro_key, avro_value = avro_event(registry)
    outcomes = {Change: 0, Reject: 0}
    for _ in range(3000):
        key, value = draw.choice(texts)
        for message in [
            (key, json.dumps(mutate_document(draw, json.loads(value)))),
            (json.dumps(mutate_document(draw, json.loads(key))), value),
            (key, b"\x89" + mutate_bytes(draw, draw.choice(binary)[1])[1:]),
            (key, mutate_bytes(draw, draw.choice(binary + texts)[1])),
            (avro_key, avro_value[:5] + mutate_bytes(draw, avro_value[5:])),
        ]:
            item = decode(*message, draw.choice(using))
            outcomes[type(item)] += 1
            if isinstance(item, Change):
                assert {type(part) for field in item.fields.items() for part in field} <= {str}
            else:
                assert "Carvalho" not in item.reason
    assert min(outcomes.values()) > 3000
