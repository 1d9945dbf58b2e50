"""Where the commands write, and who can read it."""

import os
from pathlib import Path

import pytest

from stream_dq import Resolver

PEOPLE = "id,name,email\n1,Ann Lee,ann@example.com\n2,Ann Lee,ann@example.com\n3,Bo Ray,\nbroken\n"


@pytest.fixture(autouse=True)
def people(command):
    Path("people.csv").write_text(PEOPLE)
    Path("people.csv").chmod(0o600)
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_all_that_is_written_is_private(command):
    command("dedupe", "people.csv", "--state", "state.db", "--out", "result")
    command("export", "--state", "state.db", "--records", "--out", "exported")
    command("copy", "--state", "state.db", "--to", "copy.db")
    command("decisions", "export", "decisions.jsonl", "--state", "state.db")
    command("init", "people.csv", "--spec", "specs/dq.toml")
    command("investigate", "people.csv", "--out", "report")
    command("standardize", "people.csv", "--out", "standard.csv")
    command("tune", "people.csv", "--spec", "specs/dq.toml")
    with Resolver(state="state.db") as resolver:
        resolver.upsert("people", "4", {"name": "Cy Fox"})
        modes = {str(path): path.stat().st_mode for path in Path().rglob("*")}
    assert {"state.db-wal", "state.db-shm", "result/rejects.csv", "tune.html"} < set(modes)
    assert [path for path, mode in modes.items() if mode & 0o077] == []


@pytest.mark.parametrize("name", ["standardize", "investigate"])
def test_a_url_is_not_taken_for_a_folder(command, name):
    ran = command(name, "people.csv", "--out", "postgresql://ann:secret@localhost/crm", expect=1)
    assert "cannot write to a postgresql:// URL" in ran.err
    assert "secret" not in ran.out + ran.err
    assert list(Path().iterdir()) == [Path("people.csv")]
