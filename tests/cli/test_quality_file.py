"""quality.csv names each record's problems."""

import pandas as pd

import stream_dq
from tests.cli.running import command  # noqa: F401
from tests.scenarios.outputs import rows

SPEC = """
[fields]
name = { type = "name" }
phone = { type = "phone", on_invalid = "blank" }

[quality.rules]
reachable = { check = "phone" }
"""


def test_dedupe_and_export_write_the_same_problems(command, tmp_path):  # noqa: F811
    (tmp_path / "spec.toml").write_text(SPEC)
    (tmp_path / "crm.csv").write_text("id,name,phone\n1,Ann Lee,2024561111\n2,Bo Diaz,555-12\n")
    command("dedupe", "crm.csv", "--spec", "spec.toml", "--state", "s.db", "--out", "run")
    command("export", "--state", "s.db", "--out", "later")
    found = rows(tmp_path / "run" / "quality.csv")
    assert [[each[n] for n in ("id", "field", "rule", "action", "value")] for each in found] == [
        ["2", "phone", "valid", "blank", "555-12"],
        ["2", "", "reachable", "flag", ""],
    ]
    assert rows(tmp_path / "later" / "quality.csv") == found


def test_standardize_shows_what_the_rules_flag_and_reject(command, tmp_path):  # noqa: F811
    rules = """
    short = { field = "name", check = "length(name) < 9" }
    no_zed = { check = 'not "Zed" in name', on_invalid = "reject" }
    """
    (tmp_path / "spec.toml").write_text(SPEC + rules)
    (tmp_path / "crm.csv").write_text("name,phone\nAnn Lee,\nCy Okafor,\nZed Li,\n")
    command("standardize", "crm.csv", "--spec", "spec.toml", "--out", "clean.csv")
    found = [(each["name_problem"], each["rejected"]) for each in rows(tmp_path / "clean.csv")]
    assert found == [("", ""), ("short", ""), ("", 'the record breaks the rule "no_zed"')]


def test_a_frames_problems(tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    frame = pd.DataFrame({"id": [1, 2], "name": "Ann Lee", "phone": ["2024561111", "555-12"]})
    problems = stream_dq.dedupe(frame, tmp_path / "spec.toml").problems
    assert list(zip(problems["id"], problems["rule"], strict=True)) == [
        (2, "valid"),
        (2, "reachable"),
    ]


def test_a_golden_record_names_its_invalid_values(command, tmp_path):  # noqa: F811
    (tmp_path / "spec.toml").write_text(
        """
        [fields]
        name = { type = "name" }
        email = { type = "email" }
        phone = { type = "phone" }
        note = { type = "text" }
        [survive.rules]
        call = { copy = "phone" }
        """
    )
    (tmp_path / "crm.csv").write_text(
        "id,name,email,phone,note\n"
        "1,Bo Diaz,bo@orlo.org,555-12,555-12\n"
        "2,Ann Lee,ann@orlo.org,555-12,\n"
        "3,Ann Lee,ann@orlo.org,2024561111,\n"
    )
    command("dedupe", "crm.csv", "--spec", "spec.toml", "--out", "run")
    found = [(each["name"], each["invalid_columns"]) for each in rows(tmp_path / "run/golden.csv")]
    assert sorted(found) == [("Ann Lee", ""), ("Bo Diaz", "phone; call")]
    events = (tmp_path / "run/events.jsonl").read_text()
    assert (
        events.count('"invalid_columns"') == events.count('"invalid_columns":["phone","call"]') == 1
    )
