"""Every accepted record is in our own topic, and a recovery needs no other."""

import csv
import json

import jsonschema
import pytest
from confluent_kafka import OFFSET_END, TopicPartition, murmur2
from confluent_kafka.admin import NewPartitions

from stream_dq import Resolver
from stream_dq.errors import StateError
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.contract import contract_files
from stream_dq.kafka.reading import partitions_of
from tests.kafka.people import pairs, person
from tests.kafka.recovering import lose_state, publish, recovered, waiting
from tests.release import stored
from tests.services import KafkaServer
from tests.services.pipeline import Pipeline, wait_for
from tests.web.support import record_path, serving

SOURCES = '[sources.records]\n[sources.shop]\nid_field = "no"'


def held(pipeline):
    """Each record's cluster and fields, and how far the input was read."""
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        status = resolver.status()
        records = {
            f"{record.source}:{record.id}": (cluster.cluster_id, record.fields)
            for cluster in resolver.clusters()
            for record in cluster.records
        }
    return records, status.offsets, status.counters


def add_partitions(pipeline, short_name, total):
    admin, topic = pipeline.connection.admin(), pipeline.topic(short_name)
    admin.create_partitions([NewPartitions(topic, total)])[topic].result()
    wait_for(lambda: len(partitions_of(admin, topic)) == total, "the new partitions")


def expire(pipeline, short_name):
    admin = pipeline.connection.admin()
    ends = [
        TopicPartition(*p, OFFSET_END) for p in partitions_of(admin, pipeline.topic(short_name))
    ]
    for answer in admin.delete_records(ends).values():
        answer.result()


def create_again(pipeline, short_name):
    admin, topic = pipeline.connection.admin(), pipeline.topic(short_name)
    admin.delete_topics([topic])[topic].result()
    wait_for(lambda: topic not in admin.list_topics(timeout=30).topics, "the topic to go")
    pipeline.create_topics()


def test_what_came_by_any_way_in_is_recovered_without_the_input(make_pipeline, name, tmp_path):
    pipeline = make_pipeline(SOURCES)
    pipeline.send([(None, {"no": n} | person(n)) for n in range(3)], "records.shop", partition=0)
    pipeline.send([("2", None)], "records.shop", partition=0)
    publish(pipeline, [(str(n), person(n)) for n in range(40)])
    add_partitions(pipeline, "records", 5)
    add_partitions(pipeline, "changelog", 3)
    with Resolver(state=pipeline.state, name=name) as resolver:
        resolver.upsert("records", "python", person(50) | {"note": "not in the spec"})
        resolver.upsert("records", "30", person(51))
        resolver.delete("records", "31")
    with serving(pipeline.state, name) as client:
        client.ok("PUT", record_path("shop", "http"), person(52))
        client.ok("DELETE", record_path("shop", "1"))
    with (file := tmp_path / "records.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([["id", *person(53)], ["file", *person(53).values()]])
    pipeline.run("dedupe", file, "--out", tmp_path / "out")
    deletes = [(str(n), None) for n in range(15)]
    publish(pipeline, [*deletes, *((str(n), person(n + 100)) for n in range(15, 30))])
    before = held(pipeline)
    ids = [*range(15, 31), *range(32, 40), "python", "file"]
    assert set(before[0]) == {"shop:0", "shop:http", *(f"records:{id}" for id in ids)}
    expire(pipeline, "records.shop")
    lose_state(pipeline)

    recovered(pipeline)

    assert held(pipeline) == before and waiting(pipeline) == []
    publish(pipeline, [("new", person(60))])
    assert set(pipeline.table("membership")) == {*before[0], "records:new"}
    assert held(pipeline)[2]["inserted"] == before[2]["inserted"] + 1
    assert pipeline.read("rejects") == []
    # Compaction removes a value only if its tombstone is on the same partition.
    assert {each.partition() for each in pipeline.read("changelog")} == {0}
    for event in pipeline.table("changelog").values():
        jsonschema.validate(event, json.loads(contract_files()["changelog.schema.json"]))


def test_versions_and_joint_names_are_recovered(make_pipeline, name):
    pipeline = make_pipeline('name = { type = "name", split = true }', top='version_field = "v"')
    couple = {"name": "Ann & Tom Harlan", "v": 3}
    gone = [("b", person(2) | {"v": 1}), ("b", {"__deleted": True, "v": 5})]
    publish(pipeline, [("a", couple), *gone])
    before = held(pipeline)
    assert set(before[0]) == {"records:a", "records:a#2"}
    lose_state(pipeline)

    recovered(pipeline)

    assert held(pipeline) == before
    with Resolver(state=pipeline.state, name=name) as resolver:
        resolver.upsert("records", "a", person(3) | {"v": 2})
        resolver.upsert("records", "b", person(2) | {"v": 4})
    assert held(pipeline)[0] == before[0]


def test_a_deletes_date_is_recovered_whatever_its_seconds_look_like(make_pipeline, name):
    """As a date, eight digits are a bad one, and 1111111111 is a filler."""
    pipeline = make_pipeline('updated = { type = "date" }', top='version_field = "updated"')
    times = ["1972-06-01T12:00:0", "2005-03-18T01:58:3", "2026-03-14T10:00:0"]
    publish(pipeline, [(time, {"__deleted": True, "updated": f"{time}1"}) for time in times])
    lose_state(pipeline)

    recovered(pipeline)

    with Resolver(state=pipeline.state, name=name) as resolver:
        for number, time in enumerate(times):
            assert not resolver.upsert("records", time, person(number) | {"updated": f"{time}0"})
            assert resolver.upsert("records", time, person(number) | {"updated": f"{time}2"})


def test_a_lost_changelog_is_filled_again_and_until_then_revives_nobody(pipeline, name):
    publish(pipeline, pairs(range(3)))
    with Resolver(state=pipeline.state, name=name) as resolver:
        resolver.delete("records", "a0")
    publish(pipeline, [])
    before = held(pipeline)[0]
    create_again(pipeline, "changelog")
    lose_state(pipeline)

    with pytest.raises(StateError, match="told are deleted, such as records:a0"):
        recovered(pipeline)
    recovered(pipeline, allow_missing=True)

    assert held(pipeline)[0] == before
    publish(pipeline, [])
    assert {key for key in pipeline.table("changelog") if key[0] != ":"} == set(before)


def test_a_key_stays_on_its_partition_when_an_output_gains_more(make_pipeline):
    pipeline = make_pipeline(create=False)
    pipeline.create_topics(output_partitions=2)
    publish(pipeline, pairs(range(8)))
    for topic in ("golden", "membership"):
        add_partitions(pipeline, topic, 5)
    publish(pipeline, [(key, None) for key, _ in pairs(range(8))])

    for topic in ("golden", "membership"):
        messages = pipeline.read(topic)
        assert all(each.partition() == murmur2(each.key(), 2) for each in messages)
        assert messages and not pipeline.table(topic)


def test_the_last_event_of_a_key_is_found_across_partitions(pipeline):
    add_partitions(pipeline, "membership", 2)
    sent = [("a", b"1", 1, "01"), ("a", None, 0, "02"), ("b", b"2", 0, "03"), ("b", b"3", 1, "04")]
    for key, value, partition, id in [*sent, ("c", b"4", 0, "05"), ("c", b"5", 0, "06")]:
        pipeline.send([(key, value)], "membership", partition=partition, headers={"event_id": id})
    pipeline.send([("c", b"another producer's")], "membership", partition=0)

    found = latest_events(pipeline.connection, pipeline.topic("membership"))

    assert sorted((m.key(), m.value()) for m in found) == [(b"a", None), (b"b", b"3"), (b"c", b"5")]


def test_an_installation_of_the_first_release_gets_its_changelog(tmp_path):
    """The steps of docs/how-to/maintenance.md. The state is called dq, so has its own broker."""
    stored.unpack(min(stored.STATES.iterdir()) / "dump.rdb.gz", tmp_path)
    (tmp_path / "spec.toml").write_text(stored.SPEC)
    (tmp_path / "titles.csv").write_text("from,to\nMgr,Manager\n")
    with (
        KafkaServer() as kafka,
        stored.opened("redis", tmp_path) as state,
        Pipeline(tmp_path / "spec.toml", kafka.brokers, state) as pipeline,
    ):
        pipeline.create_topics()
        pipeline.send([("read long ago", None)] * (len(stored.RECORDS) + 1), partition=0)
        admin = pipeline.connection.admin()
        admin.delete_topics(["dq.changelog"])["dq.changelog"].result()
        refused = pipeline.run("worker", check=False).stderr
        assert "dq.changelog does not exist. Run `stream-dq topics create`" in refused

        pipeline.run("topics", "create")
        pipeline.run("rebuild")
        pipeline.start_worker().wait_until_ready()
        pipeline.settle()
        assert pipeline.workers[-1].stop() == 0
        before, decisions = held(pipeline), stored.shown(state)["decisions"]
        lose_state(pipeline)

        assert "input" not in pipeline.run("recover").stderr
        assert held(pipeline) == before and len(before[0]) == len(stored.RECORDS) - 1
        assert stored.shown(state)["decisions"] == decisions
        with Resolver(state=state) as resolver:
            assert resolver.upsert("crm", "6", stored.fields("crm", "6", updated="4")) is None
