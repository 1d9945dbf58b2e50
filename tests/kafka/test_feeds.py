"""Messages into changes.

debezium.jsonl holds one invented row, as Debezium 3.1's Envelope and ExtractNewRecordState and
Kafka Connect 4.0's JsonConverter wrote it.
"""

import json
import random
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import msgpack
import pytest

from stream_dq.files.reading import open_table
from stream_dq.kafka.feeds.keys import write_key
from stream_dq.kafka.feeds.unchanged import Filler
from stream_dq.records import Change, Origin, Reject
from tests.kafka.decoding import UNAVAILABLE, as_bytes, avro_event, decode, decoder

DEBEZIUM = [
    json.loads(line) for line in Path(__file__).with_name("debezium.jsonl").read_text().splitlines()
]


def filled(values, stored):
    messages = [Origin("t", 0, 0, b"1", as_bytes(value)) for value in values]
    return Filler(decoder(), stored, None).decode(messages)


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
