"""`train` and `export` on the records that a state holds."""

import json

import pytest

from stream_dq.demo.customers import write_workload
from stream_dq.engine.engine import Engine
from stream_dq.records import Change
from tests.cli.running import clusters
from tests.engine.worlds import make_spec


@pytest.fixture
def stored(command, tmp_path):
    write_workload(1000, tmp_path, 3)
    command("init", "records.csv", "--spec", "dq.toml")
    command("dedupe", "records.csv", "--spec", "dq.toml", "--state", "dq.db", "--out", "first")


def test_a_state_teaches_what_its_file_does(stored, command, tmp_path):
    def trained(*arguments):
        (path := tmp_path / "dq.trained.json").unlink()
        command("train", "--spec", "dq.toml", *arguments)
        return json.loads(path.read_text())

    from_file, from_state = trained("records.csv"), trained("--state", "dq.db")
    assert from_state["records"] == from_file["records"] == 1000
    assert from_state["matches_per_record"] == pytest.approx(from_file["matches_per_record"], 0.1)
    assert (
        "give files of records, or --state" in command("train", "--spec", "dq.toml", expect=2).err
    )


def test_exported_records_give_the_same_clusters(stored, command, tmp_path):
    command("export", "--state", "dq.db", "--out", "out", "--records")
    command("dedupe", "out/records.jsonl", "--spec", "dq.toml", "--out", "again")
    assert clusters(tmp_path / "again") == clusters(tmp_path / "first")


def test_a_field_called_source_is_not_lost(command, tmp_path):
    with Engine.open(make_spec("dq"), "dq.db") as engine:
        engine.apply([Change("a", "1", {"first": "Ann", "id": "1", "source": "fair"})])
    assert "record_source" in command("export", "--state", "dq.db", "--out", ".", "--records").err
    row = json.loads((tmp_path / "records.jsonl").read_text())
    assert {name: value for name, value in row.items() if value} == {
        "source": "a",
        "id": "1",
        "first": "Ann",
        "record_source": "fair",
    }
