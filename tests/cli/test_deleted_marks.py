"""A source says which of its rows are deleted, and learning proposes that."""

from pathlib import Path

import pytest

from stream_dq import RecordError, Resolver
from stream_dq.learn.deleted_rows import propose_marks
from stream_dq.match.trained import read_trained
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.cli.running import command  # noqa: F401
from tests.kafka.people import person
from tests.scenarios.outputs import rows


def is_deleted(deleted_when, fields):
    spec = {
        "fields": {"email": {"type": "email"}},
        "sources": {"crm": {"deleted_when": deleted_when}},
    }
    with Resolver(spec) as resolver:
        resolver.upsert("crm", "1", {"email": "ann@example.org"})
        resolver.upsert("crm", "1", {"email": "ann@example.org"} | fields)
        return resolver.get("crm", "1") is None


@pytest.mark.parametrize(
    ("deleted_when", "deleting", "keeping"),
    [
        ({"IsDeleted": True}, [True, "TRUE", "Y", 1, "1.0"], [False, "no", 0, "", None, "NULL"]),
        ({"active": False}, [False, "0"], [True, ""]),
        (
            {"deleted_at": True},
            ["2024-05-06 10:00:00", "5/6/2024", 1714989600],
            ["0000-00-00 00:00:00", "1970-01-01", "9999-12-31", "0"],
        ),
        ({"status": ["Deleted", "merged"]}, ["deleted ", "MERGED"], ["inactive", "1", ""]),
    ],
)
def test_what_marks_a_row(deleted_when, deleting, keeping):
    (column,) = deleted_when
    found = [is_deleted(deleted_when, {column.lower(): each}) for each in [*deleting, *keeping]]
    assert found == [True] * len(deleting) + [False] * len(keeping)


def test_an_unclear_mark_is_rejected():
    with pytest.raises(RecordError, match="neither true, false nor a date"):
        is_deleted({"deleted": True}, {"deleted": "perhaps"})


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"IsDeleted": ["false", "true"], "archived": ["0", "0"]}, {"IsDeleted": True}),
        ({"not_deleted": ["1", "0"]}, {"not_deleted": False}),
        ({"deleted_at": ["", "2024-05-06"]}, {"deleted_at": True}),
        ({"status": ["open", "Deleted"]}, {"status": ["Deleted"]}),
        ({"status": ["active", "inactive"], "is_active": ["1", "0"]}, None),
        ({"photo_deleted": ["0", "1"], "deleted_by": ["", "7"], "del": ["Ward 2", "0"]}, None),
        ({"deleted": ["1", "1"]}, None),
    ],
)
def test_what_is_proposed(columns, expected):
    records = [Change("crm", str(n), {c: each[n] for c, each in columns.items()}) for n in (0, 1)]
    assert [each.deleted_when for each in propose_marks(records)] == (
        [expected] if expected else []
    )


def test_a_proposal_deletes_nothing_until_it_is_taken_up(command):  # noqa: F811
    lines = [",".join([str(n), *person(n).values(), str(n < 3)]) for n in range(30)]
    Path("crm.csv").write_text("\n".join(["id,first_name,last_name,dob,email,IsDeleted", *lines]))
    ran = command("dedupe", "crm.csv", "--state", "state.db", "--out", "out")
    assert "seems to mark rows as deleted (3 of 30)" in ran.out
    assert len(rows(Path("out/clusters.csv"))) == 30

    spec = Path("out/spec.toml")
    spec.write_text(spec.read_text().replace("# deleted_when", "deleted_when"))
    command("train", "crm.csv", "--spec", spec)
    assert read_trained(load_spec(spec)).sources["crm"]["email"].records == 27
    command("rebuild", "--spec", spec, "--state", "state.db")
    Path("crm.jsonl").write_text('{"id": 3, "IsDeleted": true}\n')
    command("dedupe", "crm.jsonl", "--state", "state.db", "--out", "later")
    assert {int(each["id"]) for each in rows(Path("later/clusters.csv"))} == set(range(4, 30))
    command("verify", "--state", "state.db")
