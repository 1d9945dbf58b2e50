"""Households and relations are the oracle's, whatever the order, the workers and the migrations."""

import os
from contextlib import closing

import pytest
from msgspec.structs import replace

from stream_dq.engine.commit import clusters
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.relating import households, index, update
from stream_dq.engine.relating.reading import address_of
from stream_dq.migration import relating
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.relating import TIE_TABLES
from stream_dq.migration.verify import verify
from stream_dq.store.base import Commit
from tests.engine import simulation
from tests.engine.simulation import Simulation, run_though_killed
from tests.engine.ties import (
    TieTables,
    expected_households,
    expected_relations,
    tied_fields,
    tied_spec,
)
from tests.engine.worlds import reference

SEEDS = int(os.environ.get("STREAM_DQ_TEST_SEEDS", "4"))
MOST_HOLDERS = 5
LINES = {
    "main": "1 MAIN ST",
    "elm 2": "9 ELM RD 2",
    "elm 7": "9 ELM RD 7",
    "oak": "5 OAK AVE",
    "mill": "77 MILL LN",
    "suite": "300 DOCK ST 4",
}


@pytest.fixture(autouse=True)
def small_world(monkeypatch):
    monkeypatch.setattr(simulation, "random_fields", tied_fields)
    monkeypatch.setattr(clusters, "PAGE_SIZE", 2)
    monkeypatch.setattr(index, "PAGE_SIZE", 2)
    monkeypatch.setattr(relating, "PAGE_SIZE", 7)
    for module in (households, update):
        monkeypatch.setattr(module, "MOST_HOLDERS", MOST_HOLDERS)


class TiedSimulation(Simulation):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tables, self.heard_to = TieTables(), 0

    def check_ties(self, spec=None):
        spec = spec or self.spec
        while entries := self.store.read_outbox(self.heard_to, 100):
            for self.heard_to, events in entries:
                self.tables.hear(events)
        by_id = self.subscriber.catch_up(self.store).clusters()
        found = list(map(frozenset, by_id.values()))
        homes, relations, unresolved = set(), set(), 0
        if spec.households:
            homes = expected_households(
                self.records, found, MOST_HOLDERS, lambda d: address_of(LINES[d[0]], d[1]).key
            )
        if spec.has_relations:
            relations, unresolved = expected_relations(self.records, found)
        assert self.tables.by_records(by_id) == (homes, relations)
        assert self.steward.status().unresolved_references == unresolved
        return homes, relations


def run(spec, state, seed):
    largest = related = 0
    with closing(TiedSimulation(spec, state, seed, 1 + seed % 4)) as sim:
        ids = sim.random.choice([25, 60])
        for deleting in (0, 0.1, 0.3, 0.8, 0.1, 0.2):
            sim.send(sim.random.choice([8, ids]), ids, deleting)
            sim.drain()
            sim.decide()
            sim.check()
            homes, relations = sim.check_ties()
            largest, related = max([largest, *map(len, homes)]), related + len(relations)
        assert largest > 1 and related
        assert verify(sim.steward).examples == []
        sim.delete_all()
        sim.drain()
        sim.check_ties()
        assert [sim.store.count(table) for table in TIE_TABLES] == [0, 0, 0]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_in_memory(seed):
    run(tied_spec(compares_homes=seed % 3 > 0), None, seed)


def test_in_reference_matching():
    run(tied_spec(rest=reference("best")), None, 2)


def test_on_each_store(name, state):
    run(tied_spec(name), state, 1003)


def test_a_spec_without_them_stores_and_publishes_nothing():
    with closing(TiedSimulation(tied_spec(households=False, relations=False), None, 0, 1)) as sim:
        sim.send(40, 40, 0)
        sim.drain()
        assert sim.check_ties() == (set(), set())
        assert [sim.store.count(table) for table in TIE_TABLES] == [0, 0, 0]


@pytest.fixture
def filled(tmp_path):
    state = str(tmp_path / "state.db")
    with closing(TiedSimulation(tied_spec(), state, 5, 1)) as sim:
        sim.send(50, 50, 0)
        sim.drain()
        sim.check_ties()
        yield sim, state


def test_a_rebuild_that_changes_nothing_keeps_every_id_and_publishes_nothing(filled):
    sim, state = filled
    heard_to = sim.heard_to
    rebuild(state, sim.spec)
    topics = {topic for _, events in sim.store.read_outbox(heard_to, 100) for topic, *_ in events}
    assert topics <= {"changelog"}
    sim.check_ties()


def test_rebuilds_change_the_clusters_and_switch_either_off_and_on(filled):
    sim, state = filled
    for spec in (
        tied_spec(match="match_cutoff = 0"),
        tied_spec(households=False),
        tied_spec(relations=False),
        tied_spec(households=False, relations=False),
        tied_spec(),
    ):
        rebuild(state, spec)
        sim.subscriber.check_whole = lambda: None  # A rebuild publishes a page at a time.
        sim.check_ties(spec)
        with Engine.open(None, state) as engine:
            assert verify(engine).examples == []
            assert bool(engine.store.count("holders")) == bool(engine.plan.ties)


def test_workers_go_on_while_a_rebuild_is_mended_and_killed(filled, monkeypatch):
    sim, state = filled
    spec = tied_spec(match="match_cutoff = 0")
    with monkeypatch.context() as patch:
        patch.setattr("stream_dq.migration.announcing.mend_all", lambda *_: None)
        rebuild(state, spec)
    sim.subscriber.check_whole = lambda: None
    for engine in (*sim.workers, sim.steward):
        engine.take_up_spec()
    for _, _ in zip(range(6), relating.mend_pages(sim.steward), strict=False):
        sim.send(3, 50, 0.3)
        sim.drain()
    assert run_though_killed(lambda: list(relating.mend_pages(sim.steward)))
    sim.check_ties()
    assert verify(sim.steward).examples == []


@pytest.mark.parametrize("table", TIE_TABLES)
def test_verify_notices_a_lost_row(filled, table):
    sim, _ = filled
    key, _ = sim.store.page(table, "", 1)[0][0]
    commit = Commit({table: {key: None}})
    sim.store.commit(sim.store.position(), commit)
    assert verify(sim.steward).differences


def test_verify_notices_a_wrong_household(filled):
    sim, _ = filled
    one, other = sorted({h: c for c, h in sim.tables.households.items()}.values())[:2]

    def swap(tx):
        tx.ties.write(one, replace(tx.ties.get(one), household=tx.ties.get(other).household))

    write_alone(sim.store, swap)
    assert verify(sim.steward).differences
