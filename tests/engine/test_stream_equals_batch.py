"""Whatever the order, the batch sizes, the workers and the faults, the result is the oracle's."""

import os
from contextlib import closing
from typing import get_args

import pytest

from stream_dq.engine.commit import transaction
from stream_dq.engine.stages import overflow
from stream_dq.events import DecisionKind
from stream_dq.survive.derived import DERIVED
from stream_dq.survive.rules import RULES
from tests.engine.simulation import Simulation
from tests.engine.worlds import WORLDS, make_spec

SEEDS = int(os.environ.get("STREAM_DQ_TEST_SEEDS", "4"))


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(overflow, "PAGE_SIZE", 2)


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
        for table in ("nodes", "blocks", "overflows", "clusters", "reviews", "lookups"):
            assert sim.store.count(table) == 0, table


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("world", WORLDS)
def test_in_memory(world, seed):
    run(world, "dq", None, seed)


@pytest.mark.parametrize("world", WORLDS)
def test_on_each_store(world, name, state):
    run(world, name, state, 1002 + 4 * list(WORLDS).index(world))


def test_the_simulation_reaches_overflow_reviews_splits_and_retries():
    with closing(Simulation(make_spec(**WORLDS["overflowing"]), None, 3, 4)) as sim:
        sim.send(400, 60, 0.2)
        sim.drain()
        assert sim.check().reviews
        assert sim.store.count("overflows")
        assert {each["kind"] for each in sim.subscriber.of("changes")} == {"merge", "split"}
        assert sum(worker.retried for worker in sim.workers)


def test_the_simulation_reaches_every_decision_and_survivorship_rule():
    unseen = {*RULES, *DERIVED, "steward", "primary", "valid", *get_args(DecisionKind), "undo"}
    unseen.add("not_repeated")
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
    monkeypatch.setattr(transaction.Transaction, "drop_units", lambda self, written: set())
    with pytest.raises((AssertionError, LookupError)):
        run("overflowing", "dq", None, 3)
