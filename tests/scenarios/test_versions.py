"""With a learned spec, an older row does not replace a newer one."""

import json

import pytest

from stream_dq import Resolver
from stream_dq.engine.engine import Engine
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.records import Origin
from stream_dq.runs.dedupe import dedupe
from tests.cli.running import command

__all__ = ["command"]

NAMES = ["Ann Lee", "Bo Ray", "Cy Fox", "Di Roe", "Ed Poe", "Flo Orr"]


def learn(folder, **sources):
    """Each source has one further column, given as its header and its value."""
    for source, (header, value) in sources.items():
        rows = [f"{n},{name},{source}{n}@x.org,{value}\n" for n, name in enumerate(NAMES)]
        (folder / f"{source}.csv").write_text(f"id,name,email,{header}\n" + "".join(rows))
    files = [folder / f"{source}.csv" for source in sources]
    dedupe(files, folder / "out", state=str(folder / "state.db"))


def replaces(folder, source, header, value):
    with Resolver(state=folder / "state.db") as resolver:
        resolver.upsert(source, "0", {"name": "Ann Lee", "email": "new@x.org", header: value})
        return resolver.get(source, "0").fields["email"] == "new@x.org"


@pytest.mark.parametrize(
    ("header", "stored", "sent", "expected"),
    [
        ("updated_at", "2026-03-14", "2019-05-01", False),
        ("updated_at", "2026-03-14", "2026-03-14", True),
        ("updated_at", "2026-03-14", "2026-03-15", True),
        ("updated_at", "2026-03-14", "", True),
        ("updated_at", "2026-03-14", "last week", True),
        ("updated_at", "2026-03-14", "1900-01-01", True),
        ("updated_at", "2026-03-14", "-1", True),
        ("updated_at", "2026-03-14", "2026", True),
        ("updated_at", "2026-03-14", "46096", True),  # The next day, saved by a spreadsheet.
        ("updated_at", "2026-03-14", "46094", False),
        ("updated_at", "2026-03-14T10:00:00Z", "2026-03-14T11:00:00+02:00", False),
        ("updated_at", "1773482400", "1556704800", False),
        ("updated_at", "2026-03-14", "1556704800000", False),  # Milliseconds.
        ("updated_at", "2026-03-14", "1773568800000000", True),  # Microseconds.
        ("updated_at", "2026-03-14", "20190501100000", False),
        ("updated_at", "2162-03-14", "2026-03-15", True),
        ("LastModifiedDate", "3/14/2026 2:00 PM", "3/14/2026 11:00 AM", False),
        ("LastModifiedDate", "3/14/2026 2:00 PM", "2026-03-14T14:01:00", True),
        ("Geändert am", "14.03.2026", "01.04.2026", True),
        ("Geändert am", "14.03.2026", "12.01.2026", False),
        ("created_at", "2026-03-14", "2019-05-01", True),
        ("birth_date", "1986-03-14", "1979-05-01", True),
        ("next_update", "2026-03-14", "2019-05-01", True),
        ("updated", "1", "0", True),
    ],
)
def test_only_a_row_that_is_known_to_be_older_is_ignored(tmp_path, header, stored, sent, expected):
    learn(tmp_path, crm=(header, stored))
    assert replaces(tmp_path, "crm", header, sent) == expected


def test_a_count_of_milliseconds_keeps_no_later_date_out(tmp_path):
    learn(tmp_path, crm=("updated_at", "2026-03-14"))
    with Resolver(state=tmp_path / "state.db") as resolver:
        resolver.upsert("crm", "0", {"name": "Ann Lee", "updated_at": "1773568800000"})
    assert not replaces(tmp_path, "crm", "updated_at", "2026-03-14")
    assert replaces(tmp_path, "crm", "updated_at", "2026-03-16")


@pytest.mark.parametrize(("replays", "expected"), [(None, "new@x.org"), (3, "crm0@x.org")])
def test_a_databases_log_outranks_its_clock_unless_it_is_replayed(tmp_path, replays, expected):
    learn(tmp_path, crm=("updated_at", "2025-10-26T02:50:00"))
    # Twenty minutes later, after the end of summer time.
    row = {"name": "Ann Lee", "email": "new@x.org", "updated_at": "2025-10-26T02:10:00"}
    value = json.dumps({"op": "u", "source": {}, "before": None, "after": row}).encode()
    with Engine.open(None, str(tmp_path / "state.db")) as engine:
        decoder = Decoder.for_source(engine.spec, "crm", Registry())
        engine.apply([decoder.decode(Origin("t", 7, 0, b'{"id":0}', value, replays=replays))])
    with Resolver(state=tmp_path / "state.db") as resolver:
        assert resolver.get("crm", "0").fields["email"] == expected
        resolver.upsert("crm", "0", {"email": "old@x.org", "updated_at": "2019-05-01"})
        assert resolver.get("crm", "0").fields["email"] == expected


def test_each_source_goes_by_its_own_column_or_by_none(tmp_path):
    sources = {
        "crm": ("updated_at", "2026-03-14"),
        "shop": ("Last Modified", "14/03/2026"),
        "app": ("mtime", "1773482400"),
        "desk": ("created", "2026-03-14"),
        "list": ("plan", "gold"),
    }
    learn(tmp_path, **sources)
    assert not replaces(tmp_path, "crm", "updated_at", "2019-05-01")
    assert not replaces(tmp_path, "shop", "Last Modified", "12/01/2026")
    assert not replaces(tmp_path, "app", "mtime", "1556704800")
    assert replaces(tmp_path, "desk", "created", "2019-05-01")
    assert replaces(tmp_path, "list", "plan", "basic")


def test_a_dated_delete_outlasts_an_old_export_and_a_rebuild(tmp_path, command):
    learn(tmp_path, crm=("updated_at", "2026-03-14"), shop=("Last Modified", "14/03/2026"))
    (new := tmp_path / "new").mkdir()
    deletes = "id,name,Last Modified,__deleted\n0,,15/03/2026,true\n1,,13/03/2026,true\n"
    (new / "shop.csv").write_text(deletes)
    command("dedupe", "new/shop.csv", "--state", "state.db", "--out", "out")
    command("rebuild", "--state", "state.db")
    with Resolver(state="state.db") as resolver:
        assert resolver.get("shop", "1")
    command("dedupe", "shop.csv", "--state", "state.db", "--out", "out")
    with Resolver(state="state.db") as resolver:
        assert resolver.get("shop", "0") is None


def test_a_delete_of_1972_outlasts_a_rebuild(tmp_path, command):
    learn(tmp_path, crm=("updated_at", "1972-03-14"))
    with Resolver(state=tmp_path / "state.db") as resolver:
        assert resolver.delete("crm", "0", version="1972-06-01")
    command("rebuild", "--state", "state.db")
    with Resolver(state="state.db") as resolver:
        assert not resolver.upsert("crm", "0", {"name": "Ann Lee", "updated_at": "1972-05-31"})
        assert resolver.upsert("crm", "0", {"name": "Ann Lee", "updated_at": "1972-06-02"})
