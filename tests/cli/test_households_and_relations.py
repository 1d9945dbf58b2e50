"""Households and relations from files."""

import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from random import Random
from types import SimpleNamespace

from stream_dq.engine.plan import Plan
from stream_dq.runs import feeding, partitioning, parts
from tests.engine.ties import SOURCES, SURNAMES, TIED_FIELDS
from tests.engine.worlds import spec_text
from tests.scenarios.outputs import rows, write_rows

EXAMPLES = Path(__file__).parents[2] / "examples"
CRM = [EXAMPLES / "relations" / name for name in ("accounts.csv", "contacts.csv")]


def ties(folder):
    """Households and relations, with each cluster's records in place of its id."""
    records, households = {}, {}
    for row in rows(folder / "clusters.csv"):
        records.setdefault(row["cluster_id"], set()).add(row["id"])
    for row in rows(folder / "households.csv"):
        households.setdefault(row["household_id"], set()).update(records[row["cluster_id"]])
    relations = {
        (
            min(records[row["left_cluster_id"]]),
            min(records[row["right_cluster_id"]]),
            row["evidence"],
        )
        for row in rows(folder / "relations.csv")
    }
    return sorted(map(sorted, households.values())), relations


def test_a_learned_spec_has_both_and_export_writes_them_again(command, tmp_path):
    printed = command("dedupe", *CRM, "--households", "--state", "s.db", "--out", "run").out
    assert '"account_id" of contacts holds the ids of accounts' in printed
    assert "run/households.csv" in printed and "unresolved references" in printed
    assert "households = true" in (tmp_path / "run/spec.toml").read_text()
    households, relations = ties(tmp_path / "run")
    assert households == [["C-1", "C-3"], ["C-2"]]
    assert {left for left, *_ in relations} == {"A-101", "C-1", "C-2"}
    command("export", "--state", "s.db", "--out", "again")
    assert ties(tmp_path / "again") == (households, relations)
    assert "\nhouseholds = true" in command("spec", "--state", "s.db").out


def test_a_misspelt_column_and_a_state_without_households(command, tmp_path):
    text = (EXAMPLES / "relations/crm.toml").read_text().replace("account_id", "acount_id")
    (tmp_path / "crm.toml").write_text(text)
    warned = command("dedupe", *CRM, "--spec", "crm.toml", "--state", "s.db", "--out", "run").err
    assert 'has no column "acount_id", so it gives no such relation' in warned
    assert 'Did you mean "account_id"?' in warned
    refused = command("dedupe", *CRM, "--households", "--state", "s.db", "--out", "run", expect=1)
    assert "this state has no households" in refused.err


def test_init_takes_the_switch_and_refuses_it_without_an_address(command, tmp_path):
    command("init", "--spec", "crm.toml", *CRM, "--households")
    assert "households = true" in (tmp_path / "crm.toml").read_text()
    write_rows(tmp_path / "bare.csv", [{"id": n, "email": f"{n}@example.org"} for n in range(5)])
    refused = command("init", "--spec", "s.toml", "bare.csv", "--households", expect=1)
    assert "households need" in refused.err
    assert not (tmp_path / "s.toml").exists()


def test_teach_keeps_the_households_that_the_switch_gave(command, tmp_path):
    given = [*CRM, "--spec", EXAMPLES / "relations/crm.toml", "--out", "run"]
    command("dedupe", *given, "--households")
    before = ties(tmp_path / "run")
    for _ in range(2):  # The second time finds the state that the first made.
        (tmp_path / "run/households.csv").write_text("cluster_id,household_id\nc99,h1\n")
        command("teach", *given, "--questions", "0")
        assert ties(tmp_path / "run") == before
    (tmp_path / "run/households.csv").write_text("a user's own")
    command("teach", *given, "--questions", "0")
    assert (tmp_path / "run/households.csv").read_text() == "a user's own"


def test_a_run_without_households_leaves_none_of_an_earlier_run(command, tmp_path):
    given = [*CRM, "--spec", EXAMPLES / "relations/crm.toml", "--out", "run"]
    command("dedupe", *given, "--households")
    assert rows(tmp_path / "run/households.csv")
    (tmp_path / "run/matches.csv").write_text("home,away\nAda,Troy\n")
    command("dedupe", *given)
    assert not (tmp_path / "run/households.csv").exists()
    assert rows(tmp_path / "run/matches.csv") == [{"home": "Ada", "away": "Troy"}]


def test_parts_equal_the_whole(command, tmp_path, monkeypatch):
    """No two of these records share a key, so only their addresses and references tie them."""
    random = Random(1)
    records = [
        {
            "source": "ab"[n % 2],
            "id": n,
            "first": "Ida",
            "last": random.choice(list(SURNAMES)),
            "email": f"{n}@example.org",
            "street": f"{random.randrange(80)} Main St",
            "zip": "45402",
            "account": random.randrange(200) if random.random() < 0.3 else "",
        }
        for n in range(160)
    ]
    write_rows(tmp_path / "records.csv", records)
    passes = '[[match.passes]]\nname = "email"\nkeys = ["email"]'
    text = spec_text(top="households = true", fields=TIED_FIELDS, sources=SOURCES, passes=passes)
    (tmp_path / "spec.toml").write_text(text)
    run = partial(command, "dedupe", "records.csv", "--spec", "spec.toml", "--json", "--out")
    whole, tasks = json.loads(run("whole").out), []

    def in_this_process(spec):
        def each(work, given, ahead=0):
            tasks[:] = given
            return map(partial(work, Plan(spec)), tasks)

        return nullcontext(SimpleNamespace(map=each))

    monkeypatch.setattr(parts, "Processes", in_this_process)
    monkeypatch.setattr(feeding, "LARGE_BYTES", 0)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 10)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)
    split = json.loads(run("split").out)
    households, relations = ties(tmp_path / "split")
    assert len(tasks) > 3 and len(households) < len(records) and relations
    assert (households, relations) == ties(tmp_path / "whole")
    assert split["status"]["unresolved_references"] == whole["status"]["unresolved_references"] > 0
