"""What a release stored opens, whole, in every later one."""

import gzip
import json

import pytest

from stream_dq import Resolver
from stream_dq.engine.commit.rows import Announcement
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.migration.phases import Phase, enter
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from tests.engine.simulation import run_though_killed
from tests.release import stored
from tests.release.stored import CURRENT

SETS = sorted({CURRENT, *(path.name for path in stored.STATES.iterdir())})
EARLIER = [(each, kind) for each in SETS if each != CURRENT for kind in stored.FILES]


@pytest.fixture(params=[(each, kind) for each in SETS for kind in stored.FILES], ids="-".join)
def old(request, tmp_path):
    name, kind = request.param
    stored.unpack(stored.STATES / name / f"{stored.FILES[kind]}.gz", tmp_path)
    expected = json.loads(gzip.decompress((stored.STATES / name / f"{kind}.json.gz").read_bytes()))
    with stored.opened(kind, tmp_path) as state:
        yield name, state, expected


def like(found, expected):
    """`found`, without the attributes that later releases added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: like(found.get(key), value) for key, value in expected.items()}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(like, found, expected))
    return found


def check_migrated(state, expected):
    """Weights and standard forms may have changed, but nothing that was sent or decided."""
    found = stored.shown(state)
    assert found["ids"] == expected["ids"]
    assert like(found["decisions"], expected["decisions"]) == expected["decisions"]
    assert found["outbox"][: len(expected["outbox"])] == expected["outbox"]
    for name in ("records", "counters", "offsets"):
        assert found["status"][name] == expected["status"][name]
    for id, cluster in expected["clusters"].items():
        assert [each["fields"] for each in found["clusters"][id]["records"]] == [
            each["fields"] for each in cluster["records"]
        ]
        assert found["clusters"][id]["values"]["last"] == cluster["values"]["last"]
    with Engine.open(None, state) as engine:
        assert engine.writer.identity.is_current
        assert verify(engine).differences == 0


def test_it_shows_all_that_it_held(old):
    name, state, expected = old
    status = expected["status"]
    assert all(status[each] for each in ("reviews", "decisions", "overflowed_keys", "offsets"))
    if name == CURRENT:
        assert like(stored.shown(state), expected) == expected
    else:
        with pytest.raises(StateError, match="Run `stream-dq rebuild`"):
            Resolver(state=state)
        rebuild(state, None, None)
        check_migrated(state, expected)


def test_work_goes_on_from_it(old):
    _, state, expected = old
    with Engine.open(None, state, any_release=True) as engine:
        is_current = engine.writer.identity.is_current
    if not is_current:  # Today's set too, under other libraries or another Python.
        rebuild(state, None, None)
    with Resolver(state=state) as resolver:
        before = resolver.cluster_of("crm", "1")
        joined = resolver.upsert("web", "new", stored.fields("crm", "1"))
        assert (joined.cluster_id, joined.size) == (before.cluster_id, 4)
        assert joined.values["title"] == "Manager"
        assert resolver.upsert("crm", "6", stored.fields("crm", "6", updated="4")) is None
        fresh = resolver.upsert("crm", "6", stored.fields("crm", "6", updated="6"))
        assert fresh.cluster_id not in {*expected["clusters"], *expected["ids"]}
    with Engine.open(None, state) as engine:
        assert verify(engine).differences == 0


@pytest.mark.parametrize("old", EARLIER, ids="-".join, indirect=True)
def test_a_migration_keeps_ids_decisions_and_offsets_however_often_it_is_killed(old):
    _, state, expected = old
    assert run_though_killed(lambda: rebuild(state, None, None)) > 5
    check_migrated(state, expected)


@pytest.mark.parametrize("old", [("format-1-standardizers-1", "sqlite")], indirect=True)
def test_the_events_that_a_killed_rebuild_of_that_release_left_are_published(old):
    _, state, _ = old

    def leave(tx):
        tx.announcements.write(b"1", Announcement([("golden", b"c99", None)]))
        enter(Phase.ANNOUNCING, tx)

    with Engine.open(None, state, any_release=True) as engine:
        write_alone(engine.store, leave)
    rebuild(state, None, None)
    assert stored.shown(state)["outbox"].count(["golden", "c99", None]) == 1
