"""The longest values that CRMs export stay whole, from the input to the golden record."""

import csv
import json

import pandas as pd
import pytest

import stream_dq
from stream_dq.runs.dedupe import dedupe
from tests.scenarios.outputs import rows

SPEC = """
[fields]
name = { type = "name" }
phone = { type = "phone" }
note = { type = "text" }
emails = { type = "email", several = true, separator = ";" }
"""
NOTE = " ".join(f"Звонок {n}," for n in range(15_000))[:131_071] + "."
EMAILS = [f"ann{n:04}@example.org" for n in range(1200)]
ANN = {"name": "Ann Lee", "phone": "202-555-0143"}
RECORDS = [
    {"id": "1", **ANN, "note": NOTE, "emails": ";".join(EMAILS), "unread": NOTE},
    {"id": "2", **ANN, "note": "", "emails": EMAILS[0], "unread": ""},
]


@pytest.fixture
def spec(tmp_path):
    (path := tmp_path / "spec.toml").write_text(SPEC)
    return path


def assert_whole(golden):
    assert golden["note"] == NOTE
    assert golden["emails"].split("; ") == EMAILS


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_files(tmp_path, spec, format):
    with (path := tmp_path / f"crm.{format}").open("w", newline="", encoding="utf-8") as file:
        if format == "csv":
            csv.writer(file).writerows([RECORDS[0], *map(dict.values, RECORDS)])
        else:
            file.writelines(json.dumps(record | {"unread": ""}) + "\n" for record in RECORDS)
    dedupe([path], tmp_path / "out", spec)
    (golden,) = rows(tmp_path / "out" / "golden.csv")
    assert_whole(golden)


@pytest.mark.filterwarnings("ignore::stream_dq.DataWarning")
def test_frames(spec):
    (golden,) = stream_dq.dedupe(pd.DataFrame(RECORDS), spec).golden.to_dict("records")
    assert_whole(golden)


def test_a_resolver(spec):
    with stream_dq.Resolver(spec) as resolver:
        for record in RECORDS:
            resolver.upsert("crm", record["id"], record)
        assert resolver.get("crm", "1").fields["unread"] == NOTE
        assert_whole(resolver.cluster_of("crm", "2").values)
