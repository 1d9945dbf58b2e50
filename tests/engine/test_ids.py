"""An id leads to the records that it stood for, whatever was merged and parted since."""

import contextlib

import pytest

from stream_dq import Resolver
from stream_dq.engine.stewardship import decisions
from stream_dq.engine.stewardship.queue import ReviewQueue
from stream_dq.errors import DecisionError
from stream_dq.migration.rebuild import rebuild
from stream_dq.records import Ref
from tests.engine.simulation import Simulation
from tests.engine.subscriber import Subscriber
from tests.engine.test_stream_equals_batch import SEEDS
from tests.engine.worlds import WORLDS, make_spec, person, random_fields, spec_text

ANN = person("Ann", "Harlan", phone="202-555-0143", dob="1961-02-14")
LEE = person("Lee", "Okonski", phone="312-555-0177", dob="1984-07-30")


@pytest.fixture(params=["roomy", "large clusters", "duplicate-free", "common values"])
def world(request):
    return make_spec(**WORLDS[request.param])


@pytest.fixture(params=range(SEEDS))
def sim(world, request):
    with contextlib.closing(Simulation(world, None, request.param, 1)) as sim:
        sim.maybe_cut_in = lambda: None
        sim.send(120, 50, 0.1)
        sim.drain()
        yield sim


def meanings(sim):
    """The records that each id, live or retired, leads a subscriber to. The state must agree."""
    sim.check()
    heard, clusters = sim.subscriber, sim.subscriber.clusters()
    return {id: clusters.get(heard.follow(id)) for id in {*clusters, *heard.retired}}


def decide(sim, kind, count):
    refs = [Ref(*each) for each in sim.random.sample(sorted(sim.records), count)]
    with contextlib.suppress(DecisionError):
        return decisions.decide(sim.steward, kind, refs, who="test")


def test_decisions_undone_in_any_order_leave_every_id_its_records(sim):
    kinds = [("merge", 2), ("merge", 2), ("merge", 3), ("take_out", 1), ("dissolve", 1)]
    for _ in range(5):
        before, live = meanings(sim), sim.subscriber.clusters()
        made = list(filter(None, [decide(sim, *sim.random.choice(kinds)) for _ in range(4)]))
        sim.random.shuffle(made)
        for each in made:
            decisions.undo(sim.steward, each.decision_id, who="test")
        after = meanings(sim)
        assert {id: after[id] for id in before} == before
        assert sim.subscriber.clusters() == live
    assert sim.subscriber.returns


def test_rejecting_weak_links_agrees_with_the_oracle_and_is_undone(sim):
    before = meanings(sim)
    for item in ReviewQueue(sim.plan).items(sim.store, kind="weak_link")[:3]:
        made = decisions.decide(sim.steward, "reject", [item.left, item.right], who="test")
        assert len(made.bound) == item.left_size + item.right_size
        sim.check()
        decisions.undo(sim.steward, made.decision_id, who="test")
    after = meanings(sim)
    assert {id: after[id] for id in before} == before


def test_a_record_that_comes_and_goes_leaves_every_id_its_records(sim):
    before = meanings(sim)
    for _ in range(40):
        one, other = sim.random.sample(list(sim.records.values()), 2)
        bridge = {c: sim.random.choice([one[c], other[c]]) for c in random_fields(sim.random)}
        for fields in (bridge, None):
            sim.append(0, ("a", "bridge"), fields)
            sim.drain()
    after = meanings(sim)
    assert {id: after[id] for id in before} == before


@pytest.mark.parametrize("leaver", ["1", "2"])
@pytest.mark.parametrize("way", ["take_out", "update"])
@pytest.mark.parametrize("second", [ANN, {**ANN, "first": "Anne"}], ids=["equal", "alike"])
def test_taking_one_of_a_pair_out_leaves_the_id_with_the_other(tmp_path, leaver, way, second):
    (spec := tmp_path / "spec.toml").write_text(spec_text())
    with Resolver(spec) as resolver:
        resolver.upsert("a", "1", ANN)
        pair = resolver.upsert("a", "2", second)
        assert pair.size == 2
        if way == "take_out":
            resolver.decide("take_out", [("a", leaver)], who="test")
        else:
            resolver.upsert("a", leaver, LEE)
        (kept,) = resolver.cluster(pair.cluster_id).records
        assert kept.id != leaver


def test_a_merge_is_remembered_through_a_rebuild(tmp_path, name, state):
    (spec := tmp_path / "spec.toml").write_text(spec_text(name))
    with Resolver(spec, state=state) as resolver:
        ann = resolver.upsert("a", "1", ANN).cluster_id
        for id in "234":
            resolver.upsert("a", id, LEE)
        lee = resolver.get("a", "2").cluster_id
        merge = resolver.decide("merge", [("a", "1"), ("a", "2")], who="test")
    rebuild(state, make_spec(name, match="max_block = 7"))
    with Resolver(state=state, name=name) as resolver:
        resolver.undo(merge.decision_id, who="test")
        found = [[each.id for each in resolver.cluster(id).records] for id in (ann, lee)]
        assert found == [["1"], ["2", "3", "4"]]
        assert resolver.get("a", "2").cluster_id == lee


@pytest.mark.parametrize("way", ["undo", "rebuild"])
def test_an_id_returns_and_then_never_leads_to_its_old_partner(tmp_path, name, way):
    (spec := tmp_path / "spec.toml").write_text(spec_text(name))
    state = str(tmp_path / "state.db")
    with Resolver(spec, state=state) as resolver:
        resolver._engine.start_publishing()
        older = resolver.upsert("a", "1", ANN).cluster_id
        newer = resolver.upsert("a", "2", LEE).cluster_id
        if way == "undo":
            resolver.undo(
                resolver.decide("merge", [("a", "1"), ("a", "2")], who="x").decision_id, who="x"
            )
        else:
            assert resolver.upsert("a", "2", ANN).cluster_id == older
    if way == "rebuild":
        rebuild(state, make_spec(name, match="match_cutoff = 100"))
    with Resolver(state=state, name=name) as resolver:
        returned = resolver.cluster_of("a", "2")
        assert (returned.cluster_id, returned.version) == (newer, 2)
        resolver.delete("a", "2")
        heard = Subscriber().catch_up(resolver._engine.store)
        assert (heard.returns, heard.follow(newer), resolver.cluster(newer)) == (1, None, None)
