"""--id, on the commands that read files."""

import io
import json
import sys
from pathlib import Path

import pytest

from stream_dq.spec.loading import load_spec
from tests.cli.running import clusters, result

FILES = ["crm.csv", "billing.csv", "shop.jsonl"]
IDS = ["--id", "CRM id", "--id", "Acct No", "--id", "user.key"]
PEOPLE = [
    ("Ada", "Quill", "ada.quill@mail.org"),
    ("Boris", "Venn", "bvenn@post.net"),
    ("Carla", "Okoye", "carla77@mail.org"),
]


@pytest.fixture(autouse=True)
def files(command):
    rows = [",".join(person) for person in PEOPLE]
    header = "first_name,last_name,email"
    Path("crm.csv").write_text("\n".join([f"{header},crm_id", *map("{},C{}".format, rows, "123")]))
    Path("billing.csv").write_text("\n".join([f"Acct No,{header}", f"007,{rows[1]}"]))
    shopper = {"user": {"key": "u9"}, **dict(zip(header.split(","), PEOPLE[2], strict=True))}
    Path("shop.jsonl").write_text(json.dumps(shopper))


def test_each_file_uses_its_own_and_the_learned_spec_remembers(command):
    command("dedupe", *FILES, *IDS, "--out", "one", "--state", "state.db")
    assert clusters(Path("one")) == {
        frozenset([("crm", "C1")]),
        frozenset([("crm", "C2"), ("billing", "007")]),
        frozenset([("crm", "C3"), ("shop", "u9")]),
    }
    spec = load_spec("one/spec.toml")
    assert {name: each.id_field for name, each in spec.sources.items()} == {
        "billing": "Acct No",
        "crm": "crm_id",
        "shop": "user.key",
    }
    assert set(spec.columns) == {"first_name", "last_name", "email"}
    again = command("dedupe", *FILES, "--out", "two", "--state", "state.db", "--json")
    assert json.loads(again.out)["counts"] == {"updated": 5}
    assert result(Path("two")) == result(Path("one"))


def test_rows_that_name_their_source_use_its_id_field(command):
    Path("all.csv").write_text("source,key,id,email\na,k1,x,ada@mail.org\nb,k2,x,bo@post.net\n")
    command("init", "all.csv", "--id", "key", "--spec", "spec.toml")
    command("dedupe", "all.csv", "--spec", "spec.toml", "--out", "out", "--state", "state.db")
    assert set().union(*clusters(Path("out"))) == {("a", "k1"), ("b", "k2")}


def test_train_and_tune_find_the_truths_ids(command):
    command("init", "crm.csv", "billing.csv", "--spec", "spec.toml")
    Path("truth.csv").write_text("source,id,entity\ncrm,C1,1\ncrm,C2,2\ncrm,C3,3\nbilling,007,2\n")
    both = ["crm.csv", "billing.csv", "--spec", "spec.toml", "--truth", "truth.csv"]
    assert "labels none" in command("train", *both, expect=1).err
    command("train", *both, *IDS[:4])
    assert "recall 1.0000" in command("tune", *both, *IDS[:4]).out


def test_standardize_and_investigate_take_it(command):
    assert "crm_id_std" not in command("standardize", "crm.csv", "--id", "crm_id").out
    Path("twice.csv").write_text("key,name\n7,Ada\n7,Boris\n")
    assert not json.loads(command("investigate", "twice.csv", "--json").out)["problems"]
    assert json.loads(command("investigate", "twice.csv", "--json", "--id", "key").out)["problems"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["dedupe", *FILES, "--out", "out"],
        ["init", *FILES, "--spec", "spec.toml", "--limit", "1"],
        ["init", "billing.csv", "-", "--spec", "spec.toml"],
        ["standardize", "crm.csv"],
        ["investigate", "crm.csv"],
    ],
)
@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["--id", "crm_idd"], 'no file has that column. Did you mean "crm_id"'),
        (["--id", "crm_id", "--id", "email"], 'has both "crm_id" and "email"'),
    ],
)
def test_mistakes_are_named(command, monkeypatch, arguments, ids, message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("crm.csv").read_bytes())))
    assert message in " ".join(command(*arguments, *ids, expect=1).err.split())
    assert not Path("spec.toml").exists()


@pytest.mark.parametrize("others", ["shop:user.key", "user.key"])
def test_a_file_that_also_holds_another_systems_id_is_told_its_own(command, others):
    Path("crm.csv").write_text("crm_id,user.key,email\nC1,u7,ada@mail.org\nC2,u8,bo@post.net\n")
    run = ["dedupe", "crm.csv", "shop.jsonl", "--out", "out", "--id", others, "--id"]
    if others == "user.key":
        assert 'or "crm:crm_id"' in " ".join(command(*run, "crm_id", expect=1).err.split())
    assert 'Did you mean "crm:crm_id"' in " ".join(
        command(*run, "crn:crm_id", expect=1).err.split()
    )
    command(*run, "crm:crm_id")
    assert set().union(*clusters(Path("out"))) == {("crm", "C1"), ("crm", "C2"), ("shop", "u9")}
    assert load_spec("out/spec.toml").sources["crm"].id_field == "crm_id"


def test_a_column_may_have_a_colon_in_its_name(command):
    Path("crm.csv").write_text("crm:key,key,email\nA,x,ada@mail.org\n")
    command("dedupe", "crm.csv", "--id", "crm:key", "--out", "out")
    assert clusters(Path("out")) == {frozenset([("crm", "A")])}


DECLARING = 'fields.name.type = "name"\nsources.people.id_field = "crm_id"\n'


@pytest.mark.parametrize("spelling", ["crm_id", "CRM ID", "CRM-ID", "crm.id"])
def test_an_id_field_is_found_in_any_spelling(command, spelling):
    Path("dq.toml").write_text(DECLARING)
    Path("people.csv").write_text(f"id,{spelling},name\n1,C7,Ada Quill\n")
    ran = command("dedupe", "people.csv", "--spec", "dq.toml", "--out", "out")
    assert clusters(Path("out")) == {frozenset([("people", "C7")])}
    assert "warning" not in ran.err


def test_a_missing_id_field_earns_one_warning_unless_the_option_names_another(command):
    Path("dq.toml").write_text(DECLARING)
    Path("people.csv").write_text("id,name\n1,Ada Quill\n2,Bo Venn\n")
    run = ["dedupe", "people.csv", "--spec", "dq.toml", "--out", "out"]
    assert command(*run).err.count('no column "crm_id", which the spec names as the id') == 1
    assert "warning" not in command(*run, "--id", "id").err


def test_other_ids_than_the_spec_s_do_not_replace_stored_records(command):
    Path("dq.toml").write_text(DECLARING)
    Path("people.csv").write_text("id,name\n1,Ada Quill\n")
    run = ["dedupe", "people.csv", "--spec", "dq.toml", "--state", "state.db", "--out", "out"]
    assert "give --id id" in command(*run, expect=1).err
    command(*run, "--id", "id")
    assert clusters(Path("out")) == {frozenset([("people", "1")])}


def test_forget_drops_the_blanks_around_an_id(command):
    command("dedupe", "crm.csv", "--id", "crm_id", "--out", "out", "--state", "state.db")
    ran = command("forget", "crm:C1 ", "--state", "state.db", "--json")
    assert json.loads(ran.out)["records"] == [{"source": "crm", "id": "C1"}]
    assert "warning" not in ran.err


def test_train_takes_each_files_id_and_stops_at_a_file_of_other_columns(command):
    command("init", *FILES, *IDS, "--spec", "dq.toml")
    command("train", *FILES, *IDS, "--spec", "dq.toml")
    Path("paints.csv").write_text("id,colour\n1,red\n2,blue\n")
    ran = command("train", "paints.csv", "--spec", "dq.toml", expect=1)
    assert "none of the spec's columns" in ran.err
