"""What a release stored opens, whole, in every later one."""

import gzip
import json
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import pytest

from stream_dq import Resolver
from stream_dq.engine.commit.rows import Announcement
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.migration.phases import Phase, enter
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.transfer import copy_state
from stream_dq.migration.verify import verify
from stream_dq.store.base import TABLES
from tests.engine.simulation import run_though_killed
from tests.release import further_states, stored
from tests.release.further_states import FILLERS
from tests.release.stored import CURRENT

SETS = sorted({CURRENT, *(path.name for path in stored.STATES.iterdir())})


def stored_as(*names):
    """Today's set must have them all. An earlier one has those that its release could write."""
    return [
        (each, kind, name)
        for each, kind, name in product(SETS, stored.FILES, names)
        if each == CURRENT or stored.expected_file(stored.STATES / each, kind, name).exists()
    ]


def each_of(states):
    return pytest.mark.parametrize("old", states, ids="-".join, indirect=True)


class Old(NamedTuple):
    set: str
    state: str
    name: str
    expected: dict


@pytest.fixture
def old(request, tmp_path):
    each, kind, name = request.param
    stored.unpack(stored.STATES / each / f"{stored.FILES[kind]}.gz", tmp_path)
    expected = gzip.decompress(stored.expected_file(stored.STATES / each, kind, name).read_bytes())
    with stored.opened(kind, tmp_path) as state:
        yield Old(each, state, name, json.loads(expected))


def like(found, expected):
    """`found`, without the attributes that later releases added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: like(found.get(key), value) for key, value in expected.items()}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(like, found, expected))
    return found


def check_migrated(old):
    """Weights and standard forms may have changed, but nothing that was sent or decided."""
    found, expected = stored.shown(old.state, old.name), old.expected
    assert found["ids"] == expected["ids"]
    for part in expected.keys() & {"decisions", "related", "audit"}:
        assert like(found[part], expected[part]) == expected[part]
    assert found["outbox"][: len(expected["outbox"])] == expected["outbox"]
    for name in ("records", "counters", "offsets"):
        assert found["status"][name] == expected["status"][name]
    for id, cluster in expected["clusters"].items():
        records = [
            {part: each[part] for part in each.keys() & {"source", "id", "fields", "problems"}}
            for each in cluster["records"]
        ]
        assert like(found["clusters"][id]["records"], records) == records
        assert found["clusters"][id]["values"].get("last") == cluster["values"].get("last")
    with Engine.open(None, old.state, old.name) as engine:
        assert engine.writer.identity.is_current
        assert verify(engine).differences == 0


@contextmanager
def going_on(old):
    with Engine.open(None, old.state, old.name, any_release=True) as engine:
        is_current = engine.writer.identity.is_current
    if not is_current:  # Today's set too, under other libraries or another Python.
        rebuild(old.state, None, old.name)
    with Resolver(state=old.state, name=old.name) as resolver:
        yield resolver
        assert verify(resolver._engine).differences == 0


@each_of(stored_as("dq", *FILLERS))
def test_it_shows_all_that_it_held(old):
    if old.set == CURRENT:
        assert like(stored.shown(old.state, old.name), old.expected) == old.expected
    else:
        with pytest.raises(StateError, match="Run `stream-dq rebuild`"):
            Resolver(state=old.state, name=old.name)
    rebuild(old.state, None, old.name)
    check_migrated(old)


@each_of([(CURRENT, "sqlite", "dq")])
def test_todays_set_has_rows_in_every_table(old):
    filled = set()
    for name in ("dq", *FILLERS):
        with Engine.open(None, old.state, name) as engine:
            filled.update(filter(engine.store.count, TABLES))
    assert set(TABLES) - filled == {"announcements"}, "only a running rebuild has those"


@each_of(stored_as("dq"))
def test_work_goes_on_from_it(old):
    status = old.expected["status"]
    assert all(status[each] for each in ("reviews", "decisions", "overflowed_keys", "offsets"))
    with going_on(old) as resolver:
        before = resolver.cluster_of("crm", "1")
        joined = resolver.upsert("web", "new", stored.fields("crm", "1"))
        assert (joined.cluster_id, joined.size) == (before.cluster_id, 4)
        assert joined.values["title"] == "Manager"
        assert resolver.upsert("crm", "6", stored.fields("crm", "6", updated="4")) is None
        fresh = resolver.upsert("crm", "6", stored.fields("crm", "6", updated="6"))
        assert fresh.cluster_id not in {*old.expected["clusters"], *old.expected["ids"]}


@each_of(stored_as("homes"))
def test_households_relations_and_problems_go_on(old):
    def add(source, id, line):
        return resolver.upsert(source, id, further_states.fields(line)).cluster_id

    with going_on(old) as resolver:
        marta = resolver.cluster_of("contacts", "marta").cluster_id
        child = add("contacts", "child", f"Lena Okonski|||1995-01-20|{further_states.ALDER}")
        home = resolver.household(old.expected["related"][marta]["household_id"])
        assert len(home.cluster_ids) == 3 and {marta, child} < set(home.cluster_ids)

        awaited = add("accounts", "not yet", "Yarrow Mills Inc|||||||")
        assert [each.cluster_id for each in resolver.related(awaited).connections] == [marta]

        assert len(resolver.get("contacts", "edith").problems) == 2
        add("contacts", "edith", "Edith Vela||edith@vela.example|1975-11-30||||")
        assert resolver.get("contacts", "edith").problems == []


@each_of(stored_as("screening"))
def test_a_cleared_hit_opens_again_only_if_its_evidence_grows(old):
    def hits_after(born):
        resolver.upsert("listed", "a", {"name": "TKACHOVA, Iuliia Petrivna", "dob": born})
        return {(each.left.id, each.right.id) for each in resolver.reviews()}

    with going_on(old) as resolver:
        assert hits_after("1984") == {("3", "c")}
        assert hits_after("1984-09-30") == {("3", "c"), ("1", "a")}


@each_of(stored_as("taught"))
def test_what_the_answers_taught_holds_for_new_records(old):
    assert old.expected["decisions"] and old.expected["audit"]
    with going_on(old) as resolver:
        sizes = [
            resolver.upsert("s", id, {"title": "harbour lights", "artist": artist}).size
            for id, artist in (("x", "zibodelu"), ("y", "zibodelu"), ("z", "marnikova"))
        ]
    assert sizes == [1, 2, 1]


@each_of([each for each in stored_as("dq") if each[0] != CURRENT])
def test_a_migration_keeps_ids_decisions_and_offsets_however_often_it_is_killed(old):
    assert run_though_killed(lambda: rebuild(old.state, None, old.name)) > 5
    check_migrated(old)


@each_of([("format-1-standardizers-1", kind, "dq") for kind in ("sqlite", "redis")])
def test_a_state_from_before_redis_cluster_moves_there_whole(old, tmp_path):
    with going_on(old) as resolver:
        store = resolver._engine.store
        store.trim_outbox(store.position())  # As a worker would, having published it.
    with stored.opened("cluster", tmp_path) as cluster:
        copy_state(old.state, cluster)
        check_migrated(old._replace(state=cluster, expected=old.expected | {"outbox": []}))


@each_of([("format-1-standardizers-1", "sqlite", "dq")])
def test_the_events_that_a_killed_rebuild_of_that_release_left_are_published(old):
    state = old.state

    def leave(tx):
        tx.announcements.write(b"1", Announcement([("golden", b"c99", None)]))
        enter(Phase.ANNOUNCING, tx)

    with Engine.open(None, state, any_release=True) as engine:
        write_alone(engine.store, leave)
    rebuild(state, None, None)
    assert stored.shown(state)["outbox"].count(["golden", "c99", None]) == 1
