"""Whatever the order, the batch sizes, the workers and the faults, the result is the oracle's."""

import os
from contextlib import closing
from typing import get_args

import pytest

from stream_dq.engine.commit import cluster_pages, clusters, transaction, writer
from stream_dq.engine.stages import common, overflow
from stream_dq.errors import StreamDQError
from stream_dq.events import DecisionKind
from stream_dq.migration.verify import verify
from stream_dq.store.base import TABLES
from stream_dq.survive.derived import DERIVED
from stream_dq.survive.rules import RULES
from tests.engine.simulation import Simulation
from tests.engine.worlds import WORLDS, make_spec

SEEDS = int(os.environ.get("STREAM_DQ_TEST_SEEDS", "4"))


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(overflow, "PAGE_SIZE", 2)
    monkeypatch.setattr(clusters, "PAGE_SIZE", 2)
    monkeypatch.setattr(cluster_pages, "MOST_UNPAGED", 2)
    monkeypatch.setattr(cluster_pages, "USUAL_PAGE_SIZE", 2)
    monkeypatch.setattr(common, "COST_OF_A_LOOK", 0)


def run(world, name, state, seed):
    with closing(Simulation(make_spec(name, **WORLDS[world]), state, seed, 1 + seed % 4)) as sim:
        ids = sim.random.choice([25, 60, 120])
        for deleting in (0, 0.1, 0.3, 0.8, 0.8, 0.1, 0.2):
            sim.send(sim.random.choice([1, 8, ids]), ids, deleting)
            sim.drain()
            for _ in range(sim.random.choice([0, 0, 3])):
                sim.decide()
            sim.check()
        sim.delete_all()
        sim.drain()
        sim.check()
        for table in set(TABLES) - {"meta", "records", "retired", "decisions"}:
            assert sim.store.count(table) == 0, table


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("world", WORLDS)
def test_in_memory(world, seed):
    run(world, "dq", None, seed)


@pytest.mark.parametrize("world", WORLDS)
def test_on_each_store(world, name, state):
    run(world, name, state, 1002 + 4 * list(WORLDS).index(world))


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize("on_a_cluster", [False, True])
def test_when_commits_are_made_ready_before_their_turn(monkeypatch, request, on_a_cluster, seed):
    monkeypatch.setattr(writer, "SMALL_BATCH", 0)
    state = request.getfixturevalue("cluster_url") if on_a_cluster else None
    run("roomy", request.getfixturevalue("name"), state, seed)


def test_the_simulation_reaches_overflow_reviews_splits_and_retries():
    with closing(Simulation(make_spec(**WORLDS["overflowing"]), None, 3, 4)) as sim:
        sim.send(400, 60, 0.2)
        sim.drain()
        assert sim.check().reviews
        assert sim.store.count("overflows")
        assert {each["kind"] for each in sim.subscriber.of("changes")} == {"merge", "split"}
        assert sum(worker.retried for worker in sim.workers)


def test_the_simulation_has_ambiguous_records_that_come_and_go():
    ambiguous, far_better = [], set()
    with closing(Simulation(make_spec(**WORLDS["households"]), None, 1, 2)) as sim:
        for _ in range(30):
            sim.send(4, 24, 0.15)
            sim.drain()
            sim.decide()
            sim.check()
            ambiguous.append(len(sim.oracle.ambiguous))
            for rivals in sim.oracle.rivals.values():
                far_better.update(rivals.values())
        assert verify(sim.steward).differences == 0
    assert max(ambiguous) >= 5 and ambiguous != sorted(ambiguous)
    assert far_better == {False, True}


def test_the_simulation_makes_values_common_and_rare_again():
    with closing(Simulation(make_spec(**WORLDS["common values"]), None, 1, 2)) as sim:
        counts = []
        for deleting in (0, 0.9):
            sim.send(200, 60, deleting)
            sim.drain()
            sim.check()
            counts.append(len(sim.oracle.common))
        assert counts[0] > counts[1] and sim.records


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("rule", ['"most_frequent"', '{ most_recent = "updated" }'])
def test_many_copies_of_few_records(rule, seed):
    spec = make_spec(match="cohesion = 0", rest=f"[survive]\ndefault = [{rule}]")
    with closing(Simulation(spec, None, seed, 1 + seed % 3)) as sim:
        sim.send(6, 6, 0)
        originals, paged = list(sim.records.values())[:3], 0
        for deleting in (0, 0.2, 0.5, 0.9, 0.1):
            for _ in range(90):
                number = sim.random.randrange(90)
                fields = sim.random.choice(originals)
                if sim.random.random() < 0.1:
                    fields = fields | {"last": fields["last"].upper(), "updated": "2019-01-01"}
                gone = sim.random.random() < deleting
                sim.append(number, ("ab"[number % 2], str(number // 2)), None if gone else fields)
            sim.drain()
            sim.decide()
            sim.check()
            paged += sim.store.count("record_pages")
        assert paged and verify(sim.steward).differences == 0


def test_the_simulation_reaches_every_decision_and_survivorship_rule():
    unseen = {*RULES, *DERIVED, "steward", "primary", "valid", *get_args(DecisionKind), "undo"}
    unseen.add("not_repeated")
    # These need values that no world has. tests/survive compares them with its own oracle.
    unseen -= {"most_precise", "unless_faulty"}
    for seed, world in enumerate(
        ["overflowing", "roomy"] + ["several values", "roomy", "overflowing"] * 5
    ):
        spec = make_spec(**WORLDS[world])
        with closing(Simulation(spec, None, seed, 2)) as sim:
            for _ in range(20):
                sim.send(12, 40, 0.1)
                sim.drain()
                sim.decide()
                sim.check()
                for origins in sim.oracle.origins.values():
                    unseen -= {each.rule.split()[0] for each in origins.values()}
            decided = sim.subscriber.of("decisions")
        unseen -= {"undo" if each["undone_by"] else each["kind"] for each in decided}
        if not unseen:
            break
    assert unseen == set()


def test_the_simulation_catches_a_commit_that_ignores_other_writers(monkeypatch):
    monkeypatch.setattr(transaction.Units, "around", lambda self, written: set())
    with pytest.raises((AssertionError, LookupError, StreamDQError)):
        run("overflowing", "dq", None, 3)
