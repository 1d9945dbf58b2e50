"""Fields and sources that the spec does not know, from files and from Python."""

import warnings
from pathlib import Path

import pytest

from stream_dq import RecordError, Resolver, UnknownNameWarning
from stream_dq.spec.unknown import MAX_WARNINGS
from tests.scenarios.outputs import rows

SPEC = """
[fields]
name = { type = "name" }
email = { type = "email" }
[sources]
crm = { columns = { email = "mail" } }
shop = { id_field = "number" }
"""
ANN = {"name": "Ann Vale", "mail": "ann@vale.org"}
DEDUPE = ["--spec", "s.toml", "--state", "s.db", "--out", "out"]


@pytest.fixture(autouse=True)
def spec(tmp_path):
    (tmp_path / "s.toml").write_text(SPEC)
    return tmp_path / "s.toml"


def test_a_json_line_with_none_of_the_columns_is_rejected_and_replaces_nothing(command):
    Path("crm.jsonl").write_text(
        '{"id": 1, "name": "Ann Vale"}\n{"id": 1, "nmae": "Bo"}\n{"id": 2, "name": null}\n'
        '{"id": 3, "name": "Cy Lee"}\n{"id": 3, "__deleted": true}\n'
    )
    command("dedupe", "crm.jsonl", *DEDUPE)
    (reject,) = rows(Path("out/rejects.csv"))
    assert reject["reason"] == 'the record has none of the spec\'s columns. Did you mean "name"?'
    assert sorted(row["name"] for row in rows(Path("out/golden.csv"))) == ["", "Ann Vale"]


def test_a_file_hears_once_of_its_source_and_its_fields(command):
    lines = "".join(f"{n},Ann Vale,ann@vale.org,x\n" for n in range(30))
    Path("crm_feb.csv").write_text("id,name,mail,note\n" + lines)
    said = command("dedupe", "crm_feb.csv", *DEDUPE).err
    assert said.count('does not list the source "crm_feb"') == 1 and 'Did you mean "crm"?' in said
    assert said.count('"mail" (did you mean "email"?), "note".') == 1
    Path("shop.csv").write_text("Number,Name,Email,__op\n1,Ann Vale,ann@vale.org,c\n")
    assert command("dedupe", "shop.csv", *DEDUPE).err == ""


@pytest.mark.parametrize("fields", [{}, {"nmae": "Bo"}, {"email": "bo@lee.org"}])
def test_python_refuses_a_record_with_none_of_the_columns(spec, fields):
    with Resolver(spec) as resolver:
        resolver.upsert("crm", "1", ANN)
        with pytest.raises(RecordError, match="none of the spec's columns"):
            resolver.upsert("crm", "1", fields)
        (reject,) = resolver.upsert_many([("crm", "1", fields), ("crm", "2", {"name": None})])
        assert reject.offset == 0 and "none of the spec's columns" in reject.reason
        assert resolver.get("crm", "1").fields == ANN


def test_python_warns_once_at_the_callers_line_and_never_floods(spec):
    with Resolver(spec) as resolver, pytest.warns(UnknownNameWarning) as heard:
        for id in "12":
            resolver.upsert("shop", id, {"name": "Ann Vale", "emial": "ann@vale.org"})
        assert [each.filename for each in heard] == [__file__]
        assert '"emial" (did you mean "email"?)' in str(heard[0].message)
        resolver.upsert_many((f"crm{n}", "1", {"name": "Bo", f"x{n}": ""}) for n in range(100))
    assert len(heard) == MAX_WARNINGS + 1
    assert {each.filename for each in heard} == {__file__}


def test_a_warning_made_an_error_stores_nothing_each_time(spec):
    with Resolver(spec) as resolver, warnings.catch_warnings(action="error"):
        for _ in range(2):
            with pytest.raises(UnknownNameWarning, match='Did you mean "crm"'):
                resolver.upsert("cmr", "1", ANN)
        assert resolver.status().records == 0
