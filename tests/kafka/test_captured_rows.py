"""Change data capture's rarer messages, written by hand. `test_debezium.py` has the real ones."""

import json
import random
import tomllib
from base64 import b64encode

import pytest
from msgspec.structs import replace

from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.records import stored_changes
from stream_dq.kafka.admin.sampling import sample_messages
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.feeds.unchanged import Filler
from stream_dq.records import Origin
from stream_dq.spec.loading import parse_spec
from tests.kafka.decoding import UNAVAILABLE, as_bytes, decode, decoder
from tests.kafka.people import FIELDS

UUID = "123e4567-e89b-12d3-a456-426614174000"
OID = "596e275826f08b2730779e1f"


def message(key, value, partition=0, **headers):
    named = [(f"__debezium.{name}", as_bytes(each)) for name, each in headers.items()]
    return Origin("t", 0, partition, as_bytes(key), as_bytes(value), headers=named)


def sample(messages):
    warnings = []
    found = sample_messages("crm", "t", messages, Registry(), warnings.append)
    return found.source, found.records, "\n".join(warnings)


def mongo(operation, document=None):
    after = document and json.dumps(document)
    return {"id": json.dumps({"$oid": OID})}, {"op": operation, "source": {}, "after": after}


def test_mongodbs_types_are_unwrapped():
    document = {
        "_id": {"$oid": OID},
        "born": {"$date": -265852800000},
        "seen": [{"$date": {"$numberLong": "1709211909000"}}, {"$date": "2024-02-29T13:05:09Z"}],
        "card": {"number": {"$numberLong": "9007199254740993"}, "owed": {"$numberDecimal": "1.50"}},
    }
    source, [record], _ = sample([message(*mongo("c", document))])
    assert record.fields == {
        "_id": OID,
        "born": "1961-07-30T00:00:00",
        "seen.0": "2024-02-29T13:05:09",
        "seen.1": "2024-02-29T13:05:09Z",
        "card.number": "9007199254740993",
        "card.owed": "1.50",
    }
    using = decoder(f'id_field = "{source.id_field}"')
    key, deletion = mongo("d")
    assert record.id == decode(key, deletion, using).id == decode(key, None, using).id == OID


@pytest.mark.parametrize(
    ("binary", "text"),
    [
        ({"$binary": "Ej5FZ+ibEtOkVkJmFBdAAA==", "$type": "04"}, UUID),
        ({"$binary": {"base64": "Ej5FZ+ibEtOkVkJmFBdAAA==", "subType": "04"}}, UUID),
        ({"$binary": "Ej5FZ+ibEtOkVkJmFBdAAA==", "$type": "03"}, "Ej5FZ+ibEtOkVkJmFBdAAA=="),
        ({"$binary": "AQI=", "$type": "04"}, "AQI="),
    ],
)
def test_mongodbs_binary_values_and_ids(binary, text):
    key = {"id": json.dumps(binary)}
    _, creation = mongo("c", {"_id": binary, "owner": binary})
    source, [record], _ = sample([message(key, creation)])
    assert (record.id, record.fields) == (text, {"_id": text, "owner": text})
    assert decode(key, None, decoder(f'id_field = "{source.id_field}"')).id == text


@pytest.mark.parametrize("settings", ["", 'id_field = "ID"'])
def test_a_key_that_is_oracles_number(settings):
    key, using = {"ID": {"scale": 0, "value": "BBI="}}, decoder(settings)
    assert decode(key, {"op": "c", "after": key}, using).id == decode(key, None, using).id == "1042"
    assert decode(key | {"REGION": "eu"}, None).id == "1042|eu"
    assert "JsonConverter" in decode("Struct{ID=Struct{scale=0,value=[B@4e2b1a}}", None).reason


def test_mysqls_zero_date_joins_no_strangers_and_loses_no_birthday():
    spec = FIELDS.replace('"date"', '"date", required = true')
    rows = {
        "mary": ("Mary", "Smith", 0, ""),
        "maria": ("Maria", "Smith", 0, ""),
        "zero": ("Ottilie", "Vandermeer", 0, "ov@example.com"),
        "dated": ("Ottilie", "Vandermeer", 5000, "ov@example.com"),
    }
    using = Decoder.for_source(parse_spec(spec), "crm", Registry())

    def golden(rows):
        with Resolver(tomllib.loads(spec)) as resolver:
            for id, values in rows.items():
                after = dict(zip(["first_name", "last_name", "dob", "email"], values, strict=True))
                event = {"op": "c", "source": {"connector": "mysql"}, "after": after}
                resolver.upsert("crm", id, decode({"id": id}, event, using).fields)
            return sorted(each.values["dob"] for each in resolver.clusters())

    assert golden(rows) == ["1970-01-01", "1970-01-01", "1983-09-10"]
    assert golden({name: (name, "Smith", 77, "") for name in ("Mary", "Maria")}) == ["1970-03-19"]


def test_a_tables_column_named_like_mongodbs_id_is_not_taken_for_the_id():
    source, [record], _ = sample([message({"id": 7}, {"op": "c", "after": {"id": 7, "_id": OID}})])
    assert (source.id_field, record.id) == ("", "7")


def test_a_spec_that_reads_mongodbs_wrappers_keeps_its_values_and_ids():
    using = decoder('columns = { born = "dob.$date" }')
    change = decode(*mongo("c", {"dob": {"$date": "1961-07-30"}}), using)
    assert (change.id, change.fields["dob.$date"]) == (json.dumps({"$oid": OID}), "1961-07-30")


@pytest.mark.parametrize(
    ("path", "text", "fields"),
    [
        ("doc.life.born", '{"life": {"born": 1.50}}', {"doc.life.born": "1.50"}),
        ("Doc.0", ' ["a", null]', {"doc.0": "a", "doc.1": ""}),
        ("doc.born", "{not JSON", {"doc": "{not JSON"}),
        ("doc", '{"born": 1}', {"doc": '{"born": 1}'}),
    ],
)
def test_json_in_a_column_is_opened_where_the_spec_reads_into_it(path, text, fields):
    assert decode("1", {"doc": text}, decoder(f'columns = {{ born = "{path}" }}')).fields == fields


@pytest.mark.parametrize(
    ("field", "key", "value", "kept"),
    [
        ("v", "1", {"v": 0}, True),
        ("v", {"id": 1}, {"v": 3}, True),
        ("v", {"id": 1}, {"v": 0}, False),
        ("v", "Struct{id=1}", {"v": "1970-01-01T00:00:00Z"}, False),
        ("v", {"id": 1}, {"v": 3, "__op": "d"}, False),
        ("__lsn", {"id": 1}, {"__lsn": 3, "__op": "d"}, True),
    ],
)
def test_a_delete_keeps_only_a_version_of_its_own(field, key, value, kept):
    spec = parse_spec(f'version_field = "{field}"\n[fields]\nborn = {{ type = "date" }}')
    change = decode(key, value | {"__deleted": "true"}, Decoder.for_source(spec, "a", Registry()))
    assert (change.deleted, field in change.fields) == (True, kept)


def test_deletes_that_cannot_name_their_record_by_its_id_field_are_rejected():
    using = decoder('id_field = "no"')
    filler, whole = ({"op": "d", "before": {"id": 1, "no": each}} for each in (0, 5))
    assert "REPLICA IDENTITY" in decode({"id": 1}, filler, using).reason
    assert "only changed" in using.decode(message({"id": 1}, whole, newkey={"id": 2})).reason
    assert decode({"id": 1}, whole, using).id == "5"


def test_a_worker_says_once_that_a_column_holds_base64(caplog):
    using = decoder('columns = { born = "amount" }')
    for _ in range(2):
        decode({"id": 1}, {"amount": "BOI=", "unread": "BOI="}, using)
    assert caplog.text.count("decimal.handling.mode") == 1 and '"amount"' in caplog.text


@pytest.mark.parametrize(
    ("column", "values", "unit"),
    [
        ("dob", [12108, -3077, 2147483647], "days"),
        ("geburtsdatum", [-3077, 120, 9000], "days"),
        ("hiredOn", [12108, 15000], "days"),
        ("date_of_birth", [-265852800000, 1046131200000], "milliseconds"),
        ("modified", [1709211909000000000], "nanoseconds"),
        ("born", [1961, 2003], "none"),
        ("birth_date", [19610730, 20030225], None),
        ("updated_by", [17, 12108], "none"),
        ("zip", [12108, 60614], "none"),
        ("phone", [2125550101], None),
    ],
)
def test_which_numbers_a_sample_takes_for_dates(column, values, unit):
    source, *_ = sample([message({"id": n}, {column: each}) for n, each in enumerate(values)])
    assert source.epochs.get(column) == unit


def test_a_sample_tells_unpadded_base64_from_short_words():
    draw = random.Random(1)
    sums = [b64encode(draw.randint(40_000, 8_000_000).to_bytes(3)).decode() for _ in range(40)]
    rows = [{"sum": each, "name": "Anna", "code": f"AB{n:02}"} for n, each in enumerate(sums)]
    _, records, warnings = sample([message({"id": n}, row) for n, row in enumerate(rows)])
    assert records[0].fields.keys() == {"name", "code"} and '"sum"' in warnings


def test_a_null_array_or_object_is_no_column_in_a_sample():
    full = {"tags": ["a"], "doc": '{"in": {"lang": "en"}}', "at": {"x": 1}, "note": "n"}
    rows = [full, dict.fromkeys(full), {"doc": '{"in": null}', "at": "home"}]
    _, records, _ = sample([message({"id": n}, row) for n, row in enumerate(rows)])
    assert [each.fields for each in records] == [
        {"tags.0": "a", "doc.in.lang": "en", "at.x": "1", "note": "n"},
        {"at": "", "note": ""},
        {"at": "home"},
    ]


@pytest.mark.parametrize(("path", "fields"), [("doc.born", {}), ("doc", {"doc": ""})])
def test_a_worker_keeps_a_null_only_where_the_spec_reads_the_column_whole(path, fields):
    using = decoder(f'columns = {{ born = "{path}" }}')
    assert decode("1", {"doc": None, "a": "b"}, using).fields == {"a": "b", **fields}


@pytest.mark.parametrize(
    ("key", "row", "fields"),
    [
        ({"id": 7}, {"id": 7, "a": "b"}, {"a": "b"}),
        ({"ID": 7}, {"ID": 7, "a": "b"}, {"a": "b"}),
        ({"no": 7}, {"id": 8, "no": 7}, {"id": "8", "no": "7"}),
    ],
)
def test_a_sample_leaves_out_an_id_column_that_repeats_the_key(key, row, fields):
    _, [record], _ = sample([message(key, row)])
    assert (record.id, record.fields) == ("7", fields)


def history(draw, steps):
    """Debezium's messages for a table whose few keys are changed and used again, and its rows."""
    table, messages = {}, []

    def send(id, row, **headers):
        sent = message({"id": id}, row, id % 3, **headers)
        messages.append(replace(sent, timestamp=2000 * len(messages)))

    for step in range(steps):
        id, other = draw.sample(range(6), 2)
        if id not in table or draw.random() < 0.2:
            table[id] = f"note {step}"
            send(id, {"note": table[id]})
        elif other in table:
            send(id, None if draw.random() < 0.3 and table.pop(id) else {"note": UNAVAILABLE})
        else:
            table[other] = table.pop(id)
            for _ in range(draw.randint(1, 2)):
                send(id, None, newkey={"id": other})
            send(other, {"note": UNAVAILABLE}, oldkey={"id": id})
    return messages, {str(id): note for id, note in table.items()}


def consume(draw, messages):
    """As workers do, each with a partition, in any order. Gives each record's note."""
    state = {}
    waiting = [[each for each in messages if each.partition == n] for n in range(3)]

    def topic(whole):
        return messages if whole else [each for part in waiting for each in part]

    fillers = [Filler(decoder(), lambda ref: state.get(ref.id, {}), topic) for _ in range(2)]
    while parts := [n for n, part in enumerate(waiting) if part]:
        n, size = draw.choice(parts), draw.randint(1, 4)
        for change in fillers[n % 2].decode(waiting[n][:size]):
            state[change.id] = change.fields
        del waiting[n][:size]
    return {id: fields["note"] for id, fields in state.items() if fields}


def test_changed_keys_keep_their_values_in_any_order_of_reading():
    for seed in range(150):
        draw = random.Random(seed)
        messages, table = history(draw, 30)
        assert consume(draw, messages) == table, seed


def test_a_value_that_is_gone_is_missed_aloud_and_never_taken_from_another_row(caplog):
    moved = message({"id": 2}, {"note": UNAVAILABLE}, oldkey={"id": 1})
    filler = Filler(decoder(), lambda _: {"note": "of a new row 1"}, lambda _: [moved])
    assert filler.decode([moved])[0].fields == {"note": ""}
    assert "REPLICA IDENTITY FULL" in caplog.text


@pytest.mark.parametrize("batch_size", [1, 9])
@pytest.mark.parametrize(("leaves_by", "has_key"), [("u", True), ("u", False), ("d", True)])
@pytest.mark.parametrize("is_taken", ["never", "earlier", "later"])
def test_an_id_that_its_row_has_left_is_deleted_unless_another_row_has_it(
    is_taken, leaves_by, batch_size, has_key
):
    spec = parse_spec(f'{FIELDS}\n[sources.crm]\nid_field = "no"')
    using = Decoder.for_source(spec, "crm", Registry())

    def event(op, before, after):
        key = {"pk": (before or after)["pk"]} if has_key else None
        return decode(key, {"op": op, "before": before, "after": after}, using)

    ann, bob = {"pk": 1, "no": "x", "first_name": "Ann"}, {"pk": 2, "no": "x", "first_name": "Bob"}
    moved = ann | {"no": "y"} if leaves_by == "u" else None
    changes = [event("c", None, ann), event(leaves_by, ann, moved)]
    expected = {"y": "Ann"} if moved else {}
    if is_taken != "never":
        changes.insert(1 if is_taken == "earlier" else 2, event("c", None, bob))
        expected["x"] = "Bob"
    with Engine.open(spec, None) as engine:
        for at in range(0, len(changes), batch_size):
            engine.apply(changes[at : at + batch_size])
        stored = stored_changes(engine.plan, engine.store)
        assert {each.id: each.fields["first_name"] for each in stored} == expected
