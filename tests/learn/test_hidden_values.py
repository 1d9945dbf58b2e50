"""Trained numbers outlive their records, so they hold no value in the clear."""

import json

import pytest

from stream_dq import Resolver, SpecError
from stream_dq.demo.customers import write_workload
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.match.trained import read_trained
from stream_dq.records import Change
from stream_dq.spec.hashing import short_hash
from stream_dq.spec.loading import parse_spec
from tests.kafka.people import FIELDS, person
from tests.release.test_stored_specs import SPECS


def test_no_value_or_word_is_written_even_after_decisions_on_one_record(tmp_path):
    write_workload(400, tmp_path, seed=2)
    records = list(read_changes([tmp_path / "records.csv"]))
    infer_spec(records, tmp_path / "dq.toml")
    first, *others = [each for each in records if "@" in each.fields["email"]][:4]
    with Resolver(tmp_path / "dq.toml") as resolver:
        resolver.upsert_many((each.source, each.id, each.fields) for each in (first, *others))
        for other in others:
            resolver.decide("merge", [(each.source, each.id) for each in (first, other)], who="ann")
        decisions = resolver._engine.labelled_pairs()

    target, _ = train_spec(records, tmp_path / "dq.toml", decisions=decisions)

    text = target.read_text().casefold()
    tables = json.loads(text)["frequencies"].values()
    assert any(table.get("hashed") for table in tables)
    assert not any(table.get("values") for table in tables)
    assert first.fields["email"].strip().casefold() not in text
    assert '"smith"' not in text


def test_a_state_never_takes_in_the_clear_values_of_an_earlier_trained_file(tmp_path):
    folder = SPECS / "0.1.0/texts"
    assert '"KAVA"' in (folder / "spec.trained.json").read_text()
    with Resolver(folder / "spec.toml", tmp_path / "state.db"):
        pass
    stored = (tmp_path / "state.db").read_bytes()
    assert short_hash("KAVA").encode() in stored and b"KAVA" not in stored


@pytest.mark.parametrize("text", ['{"values"', '["values"]', '{"words": {"v": {"values": 1}}}'])
def test_a_damaged_trained_file_is_named(text):
    spec = parse_spec('fields.v.type = "text"\nmatch.trained = "t.json"', {"t.json": text})
    with pytest.raises(SpecError, match=r'"t.json" does not hold trained numbers'):
        read_trained(spec)


def test_a_contact_is_counted_only_if_ten_entities_share_it(tmp_path):
    rows = [person(n) | {"phone": f"202-{200 + n % 700}-{1000 + n}"} for n in range(1200)]
    strangers = iter(rows)
    for column, rare, shared in [
        ("last_name", "Quill", "Harlan"),
        ("email", "quill@larkspur.com", "desk@larkspur.com"),
        ("phone", "312-555-0143", "312-555-0177"),
    ]:
        for value in [*[rare] * 9, *[shared] * 30]:
            next(strangers)[column] = value
    records = [Change("crm", str(n), row) for n, row in enumerate([*rows, *rows[600:800]])]
    (tmp_path / "dq.toml").write_text(f'match.trained = "dq.json"\n{FIELDS}')
    (tmp_path / "dq.json").write_text("{}")

    target, _ = train_spec(records, tmp_path / "dq.toml")

    tables = json.loads(target.read_text())["frequencies"]
    listed = {name: len(table.get("hashed", ())) for name, table in tables.items()}
    assert (listed["email"], listed["phone"], listed["last_name"]) == (1, 1, 2)
