"""The two topics, from a worker, through a rebuild that switches them on and through recoveries."""

import json

import pytest

from stream_dq import Resolver
from stream_dq.engine.commit.writer import CLUSTER_IDS
from stream_dq.engine.engine import Engine
from stream_dq.engine.relating.households import household_number
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.spec.loading import load_spec
from tests.kafka.recovering import lose_state, publish, recovered, waiting
from tests.services.pipeline import Pipeline, wait_for

SPEC = """
name = "{name}"
households = {households}

[fields]
name = {{ type = "name" }}
email = {{ type = "email" }}
address = {{ type = "address" }}

[sources.records]
relations = {{ manager = "records" }}
"""
ALDER, QUAY = "12 Alder St, Dayton, OH 45402", "9 Quay Ln, Salem, OR 97301"
MILL = "40 Mill Rd, Peoria, IL 61602"
PEOPLE = {
    "1": {"name": "Robert Okonski", "address": ALDER, "manager": "3"},
    "2": {"name": "Marta Okonski", "address": ALDER, "manager": "4"},
    "3": {"name": "Wen Castell", "address": QUAY},
}


def tables(pipeline):
    """Each record's household, and each relation between two records."""
    record = {each["cluster_id"]: each["id"] for each in pipeline.table("membership").values()}
    households = {record[id]: e["household_id"] for id, e in pipeline.table("households").items()}
    keys = map(json.loads, pipeline.table("relations"))
    return households, {(record[left], record[right]) for left, right, _ in keys}


def test_the_topics_follow_a_rebuild_and_outlast_the_state(
    tmp_path, name, brokers, redis_url, monkeypatch
):
    (path := tmp_path / "spec.toml").write_text(SPEC.format(name=name, households="false"))
    with Pipeline(path, brokers, redis_url) as pipeline:
        pipeline.create_topics(partitions=1)
        worker = pipeline.start_worker()
        pipeline.send(PEOPLE.items())
        pipeline.settle()

        path.write_text(SPEC.format(name=name, households="true"))
        pipeline.spec = load_spec(path)
        pipeline.create_topics(partitions=1)
        # As if it were killed after its switch, so the worker must finish.
        with monkeypatch.context() as patch:
            patch.setattr("stream_dq.migration.announcing.mend_all", lambda *_: None)
            rebuild(redis_url, pipeline.spec)
        wait_for(lambda: pipeline.table("households"), "the households")
        pipeline.settle()
        households, relations = tables(pipeline)
        assert households["1"] == households["2"] != households["3"]
        assert relations == {("1", "3")}
        assert worker.stop() == 0

        recovered(pipeline, force=True)
        assert waiting(pipeline) == []
        lose_state(pipeline)
        assert recovered(pipeline).unresolved_references == 1
        assert waiting(pipeline) == []
        with Engine.open(None, redis_url, name) as engine:
            assert verify(engine).examples == []

        pipeline.start_worker()
        pipeline.send([("3", None), ("4", {"name": "Omar Abara", "address": QUAY})])
        pipeline.settle()
        later, relations = tables(pipeline)
        assert later["1"] == later["2"] == households["1"]
        assert later["4"] not in households.values() and relations == {("2", "4")}


@pytest.fixture
def homes(tmp_path, name, brokers, redis_url):
    (path := tmp_path / "spec.toml").write_text(SPEC.format(name=name, households="true"))
    with Pipeline(path, brokers, redis_url) as pipeline:
        pipeline.create_topics(partitions=1)
        yield pipeline


def resolver_of(pipeline):
    return Resolver(pipeline.environment["STREAM_DQ_SPEC"], pipeline.state)


@pytest.mark.parametrize("is_published", [True, False], ids=["streamed", "before any worker"])
def test_a_retired_household_id_still_leads_to_its_people(homes, is_published):
    if is_published:
        publish(homes, [])
    with resolver_of(homes) as resolver:
        for id, fields in (("1", PEOPLE["1"]), ("2", PEOPLE["2"] | {"address": QUAY})):
            marta = resolver.upsert("records", id, fields).cluster_id
        retired = resolver.related(marta).household_id
        resolver.upsert("records", "2", PEOPLE["2"])
        home = resolver.household(retired)
        assert home.household_id != retired and len(home.cluster_ids) == 2
    publish(homes, [])

    lose_state(homes)
    recovered(homes)

    with resolver_of(homes) as resolver:
        assert resolver.household(retired) == home


def test_a_retired_household_id_is_not_given_again_though_it_was_the_highest(homes):
    publish(homes, PEOPLE.items())
    with resolver_of(homes) as resolver:
        resolver._engine.store.reserve(CLUSTER_IDS, 10_000)  # As many writers would have.
        marta = resolver.upsert("records", "2", PEOPLE["2"] | {"address": MILL}).cluster_id
        retired = resolver.related(marta).household_id
        resolver.upsert("records", "2", PEOPLE["2"])
    publish(homes, [])

    lose_state(homes)
    recovered(homes)

    with resolver_of(homes) as resolver:
        newcomer = resolver.upsert("records", "4", {"name": "Ada Quill", "address": MILL})
        fresh = resolver.related(newcomer.cluster_id).household_id
    assert household_number(fresh) > household_number(retired) > 10_000


def test_a_household_that_only_the_damaged_state_retired_is_itself_again(homes):
    """Each state numbers from 1, so the two give h4 to different clusters."""
    strangers = {"1": PEOPLE["1"], "3": PEOPLE["3"], "4": {"name": "Ada Quill", "address": MILL}}
    with resolver_of(homes) as resolver:
        resolver.upsert_many(("records", id, fields) for id, fields in strangers.items())
        assert resolver.household("h4").cluster_ids == ["c1"]
    publish(homes, [])
    lose_state(homes)
    with resolver_of(homes) as resolver:
        resolver.upsert("records", "2", PEOPLE["2"])
        resolver.upsert("records", "1", PEOPLE["1"] | {"address": QUAY})
        assert resolver.household("h4").cluster_ids == ["c3"]
        resolver.upsert("records", "1", PEOPLE["1"])
        assert resolver.household("h4").household_id == "h2"

    recovered(homes)

    with resolver_of(homes) as resolver:
        home = resolver.household("h4")
    assert (home.household_id, home.cluster_ids) == ("h4", ["c1"])
