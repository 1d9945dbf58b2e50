"""`dedupe --replace` and `Resolver.replace` delete the records that a full export lacks."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from stream_dq import DataWarning, InputError, Resolver
from stream_dq.engine.engine import Engine
from stream_dq.runs import dedupe
from tests.cli.running import command  # noqa: F401
from tests.kafka.people import person

SPEC = """
version_field = "changed"

[fields]
name = { type = "name", split = true }
email = { type = "email", required = true }
changed = { type = "date" }
"""
HEADER = "id,name,email,changed"
ALL = range(101, 121)


def row(id):
    own = person(id)
    return f"{id},{own['first_name']} {own['last_name']},{own['email']},2024-01-02"


def write(ids, *more, name="crm.csv", header=HEADER):
    Path(name).write_text("\n".join([header, *map(row, ids), *more, ""]))


def held(source="crm"):
    with Resolver(state="state.db") as resolver:
        return {r.id for each in resolver.clusters() for r in each.records if r.source == source}


def ids(numbers):
    return set(map(str, numbers))


@pytest.fixture
def replace(command):  # noqa: F811
    def run(*arguments, expect=0):
        files = () if any("." in each for each in arguments) else ("crm.csv",)
        common = "--spec", "dq.toml", "--state", "state.db", "--out", "out", "--replace"
        return command("dedupe", *files, *arguments, *common, expect=expect)

    Path("dq.toml").write_text(SPEC)
    write(ALL)
    write([1], name="shop.csv")
    run("crm.csv", "shop.csv")
    return run


def test_it_deletes_only_that_sources_records_and_they_can_come_back(replace):
    write([*ALL[2:], 200])
    assert "2 deleted" in replace().out
    assert (held(), held("shop")) == (ids([*ALL[2:], 200]), {"1"})
    write(ALL)
    replace()
    assert held() == ids(ALL)


@pytest.mark.parametrize(
    ("kept", "more", "message"),
    [
        (ALL[3:], [row(200)], "lacks 3 of the 20 records"),
        ([], [], "has no records"),
        ([], ["just some words"], "no row of crm.csv can be read"),
        (ALL[1:], [row(200), ",Ann Lee,ann@example.org,"], "line 22: the id is empty"),
        (ALL[1:], ["1.01E+11,Ann Lee,ann@example.org,"], "rounded the id"),
        (ALL[:-2], [row(119)[:9]], "may be cut short there"),
        (
            ALL[2:],
            ['101,"Ann', "102,Bo Diaz,bo@example.org,2024-01-02", 'Lee",,'],
            "look like rows",
        ),
    ],
)
def test_a_refusal_changes_nothing(replace, kept, more, message):
    write(kept, *more)
    assert message in " ".join(replace(expect=1).err.split())
    assert held() == ids(ALL)


def test_it_can_be_told(replace):
    write(ALL[1:], ",Ann Lee,ann@example.org,")
    replace("--despite-rejects")
    write(ALL[10:])
    replace("--max-deleted", "50")
    assert held() == ids(ALL[10:])
    write([])
    replace("--max-deleted", "100")
    assert (held(), held("shop")) == (set(), {"1"})


@pytest.mark.parametrize(
    "rejected",
    [
        row(101) + ",one cell too many",
        '101,"Ann Lee,ann@example.org,2024-01-02',
        "101,Ann Lee,,2024-01-02",
        row(101).replace("2024", "2020"),
    ],
)
def test_a_row_that_is_rejected_or_outdated_is_no_delete(replace, rejected):
    write(ALL[2:-1], rejected, row(300) + ",a new record that is ragged", row(120))
    replace()
    assert held() == ids(ALL) - {"102"}


def test_a_broken_line_of_json_is_no_delete(replace):
    lines = [f'{{"email": "{person(id)["email"]}", "id": {id}}}' for id in ALL[2:]]
    Path("crm.jsonl").write_text("\n".join(['{"email": oops, "id": 101}', *lines]))
    replace("crm.jsonl")
    assert held() == ids(ALL) - {"102"}


def test_an_escaped_id_in_a_broken_line_of_json_is_no_delete(replace):
    write(ALL, "é7,Ann Lee,ann@example.org,")
    replace()
    lines = [f'{{"id": {id}, "email": "{person(id)["email"]}"}}' for id in ALL]
    Path("crm.jsonl").write_text("\n".join([lines[0], '{"id": "\\u00e97", oops}', *lines[1:]]))
    assert "It may be one of" in " ".join(replace("crm.jsonl", expect=1).err.split())
    assert "é7" in held()


def test_the_people_of_a_joint_name_stay_and_go_together(replace):
    write(ALL, "7,Ann and Bob Lee,lees@example.org,")
    replace()
    replace()
    assert held() == ids(ALL) | {"7", "7#2"}
    write(ALL)
    replace()
    assert held() == ids(ALL)


def test_several_files_of_one_source(replace):
    for name, own in {"a.csv": ALL[1:10], "b.csv": ALL[10:]}.items():
        write([], *(f"{row(id)},crm" for id in own), name=name, header=f"{HEADER},source")
    replace("a.csv", "b.csv")
    assert held() == ids(ALL[1:])


def test_a_table(replace):
    with closing(sqlite3.connect("crm.db")) as database, database:
        database.execute("create table crm (number integer primary key, name, email, changed)")
        database.executemany(
            "insert into crm values (?, ?, ?, ?)", [row(n).split(",") for n in ALL[1:]]
        )
    replace("sqlite:///crm.db#crm")
    assert held() == ids(ALL[1:])


def test_a_run_that_is_killed_is_run_again(replace, monkeypatch):
    write([*ALL[2:], 200])
    batches, apply = iter(range(20)), Engine.apply_prepared

    def apply_until_killed(*arguments):
        if next(batches, None) is None:
            raise InputError("killed")
        return apply(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(dedupe.Engine, "apply_prepared", apply_until_killed)
        replace("--batch-size", "1", expect=1)
    assert held() == ids([*ALL[1:], 200])
    replace()
    assert held() == ids([*ALL[2:], 200])


def test_it_needs_a_state(command):  # noqa: F811
    write(ALL)
    assert "needs --state" in command("dedupe", "crm.csv", "--out", "o", "--replace", expect=1).err


def test_in_python(replace):
    frame = pd.read_csv("crm.csv")
    with Resolver(state="state.db") as resolver:
        with pytest.raises(InputError, match="lacks 5 of the 20"):
            resolver.replace({"crm": frame[5:]})
        with pytest.raises(InputError, match="shop has no records"):
            resolver.replace({"crm": frame, "shop": frame[:0]})
        assert [ref.id for ref in resolver.replace({"crm": frame[1:]}).deleted] == ["101"]
        records = [("crm", id, {"email": f"{id}@example.org"}) for id in ALL[3:]]
        with pytest.raises(InputError, match="the id is empty"):
            resolver.replace([*records, ("crm", None, {"email": "who@example.org"})])
        with pytest.warns(DataWarning, match="One is crm:102"):
            done = resolver.replace([*records, ("crm", 102, {"__deleted": "maybe"})])
    assert ([ref.id for ref in done.deleted], len(done.rejects)) == (["103"], 1)
    assert held() == ids(ALL) - {"101", "103"}


@pytest.mark.parametrize("name", ["crm (1)", "CRM_2027-01-03", "Copy of crm"])
def test_an_export_under_another_name_is_not_added_beside_the_source_it_stands_for(replace, name):
    write(ALL[1:], name=f"{name}.csv")
    assert 'has 19 of the 20 ids of "crm"' in replace(f"{name}.csv", expect=1).err
    assert (held(), held(name)) == (ids(ALL), set())


@pytest.mark.parametrize(("name", "numbers"), [("billing", ALL), ("crm_eu", range(115, 140))])
def test_a_new_source_with_a_name_or_ids_of_its_own_is_added(replace, name, numbers):
    write(numbers, name=f"{name}.csv")
    replace(f"{name}.csv")
    assert (held(), held(name)) == (ids(ALL), ids(numbers))


def test_a_source_that_is_stored_is_replaced_however_like_another_it_is(replace):
    write(ALL, name="crm_eu.csv")
    replace("crm.csv", "crm_eu.csv")
    write(ALL[1:], name="crm_eu.csv")
    replace("crm_eu.csv")
    assert (held(), held("crm_eu")) == (ids(ALL), ids(ALL[1:]))
