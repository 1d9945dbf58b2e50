"""Topics on three brokers: replication, a managed service's limits, and unsafe settings."""

import json
import subprocess
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic

from stream_dq.errors import InputError
from stream_dq.kafka.admin.creation import create_topics
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.settings import read_config
from stream_dq.kafka.topics import ask_about, output_topics
from stream_dq.spec.loading import parse_spec
from tests.kafka.people import FIELDS, clusters_of, pairs
from tests.services import KafkaCluster, program
from tests.services.installing import kafka_jars


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    source = Path(__file__).parents[1] / "services" / "ManagedPolicy.java"
    options = ["--release", "17", "-proc:none", "-cp", f"{kafka_jars()}/*", "-d", classes]
    subprocess.run([program("javac"), *options, source], check=True)
    policies = ("create.topic.policy.class.name", "alter.config.policy.class.name")
    with KafkaCluster(dict.fromkeys(policies, "ManagedPolicy"), classes=classes) as running:
        yield running


@pytest.fixture
def admin(cluster):
    return Connection(cluster.brokers).admin()


def create(cluster, name, extra="", **options):
    """The outcomes, and the warnings about the spec's topics as one text."""
    warnings = []
    spec = parse_spec(f'name = "{name}"\n{FIELDS}\n{extra}')
    connection = Connection(cluster.brokers)
    outcomes = create_topics(connection, spec, 1, 1, warn=warnings.append, **options)
    return outcomes, "\n".join(each for each in warnings if not each.startswith("__"))


def make_topic(admin, topic, replicas=3, **config):
    config = {key.replace("_", "."): str(value) for key, value in config.items()}
    admin.create_topics([NewTopic(topic, 1, replicas, config=config)])[topic].result()


def settings(admin, topic):
    return read_config(admin, ConfigResource("topic", topic))


def test_existing_topics_are_checked_and_can_be_fixed(cluster, admin, make_pipeline, name):
    make_topic(admin, f"{name}.golden")
    make_topic(admin, f"{name}.changes", min_insync_replicas=3, max_message_bytes=1 << 24)
    make_topic(
        admin, f"{name}.rejects", cleanup_policy="compact", unclean_leader_election_enable="true"
    )
    make_topic(admin, f"{name}.matches", replicas=1)
    pipeline = make_pipeline(brokers=cluster.brokers, create=False)

    printed = pipeline.run("topics", "create", "--partitions", 1).stderr
    worker = pipeline.start_worker()
    worker.wait_for_log("Reading ")

    for text in (" ".join(printed.split()), worker.log):
        assert f"{name}.golden: with cleanup.policy=delete, current values expire" in text
        assert f"{name}.changes: with retention.ms=604800000" in text
        assert f"{name}.changes: with min.insync.replicas=3, writes stop" in text
        assert f"{name}.rejects: with cleanup.policy=compact" in text
        assert f"{name}.rejects: with unclean.leader.election.enable=true" in text
        assert f"{name}.golden, {name}.rejects: with min.insync.replicas=1" in text
        assert f"{name}.matches: the replication factor is 1" in text
        assert "a large event stops the relay" in text
        assert f"{name}.membership" not in text

    fixed = pipeline.run("topics", "create", "--fix", "--json")

    changed = {topic for topic, outcome in json.loads(fixed.stdout).items() if outcome == "fixed"}
    assert changed == {f"{name}.{each}" for each in ("golden", "changes", "rejects", "matches")}
    assert fixed.stderr.count("warning:") == 2 and "replication factor" in fixed.stderr
    assert "__consumer_offsets: with min.insync.replicas=1" in fixed.stderr
    assert settings(admin, f"{name}.golden") == settings(admin, f"{name}.membership")


def test_another_programs_topic_is_checked_but_never_changed(cluster, admin, name):
    make_topic(admin, theirs := f"pg{name}", cleanup_policy="compact")
    before = settings(admin, theirs)

    outcomes, warnings = create(cluster, name, f'[sources.crm]\ntopic = "{theirs}"', fix=True)

    assert "Debezium's truncate" in warnings and "misses deletes" in warnings
    assert "--fix" not in warnings
    assert (outcomes[theirs], settings(admin, theirs)) == ("exists", before)


def test_an_input_that_stops_being_compacted_keeps_its_messages_for_30_days(cluster, admin, name):
    create(cluster, name)
    assert create(cluster, name, '[sources.crm]\nid_field = "no"', fix=True)[1] == ""
    found = settings(admin, f"{name}.records")
    assert (found["cleanup.policy"], found["retention.ms"]) == ("delete", str(30 * 86_400_000))


def test_a_managed_service_gets_as_much_as_it_allows(cluster, admin, name):
    outcomes, warnings = create(cluster, f"managed{name}")

    assert set(outcomes.values()) == {"created"}
    golden = settings(admin, f"managed{name}.golden")
    assert golden["cleanup.policy"] == "compact"
    assert golden["max.message.bytes"] == str(8 << 20)
    assert golden["max.compaction.lag.ms"] == str(7 * 86_400_000)
    assert "delete.retention.ms=86400000" in warnings and "min.insync.replicas=1" in warnings
    assert "max.message.bytes" not in warnings
    outcomes, still = create(cluster, f"managed{name}", fix=True)
    assert (set(outcomes.values()), still) == ({"exists"}, warnings)


def test_the_replication_that_is_asked_for(cluster, admin, name):
    with pytest.raises(InputError, match=r"refuses to create.*only 3 broker"):
        create(cluster, name, replication=4)
    assert "the replication factor is 1" in create(cluster, name, replication=1)[1]
    assert create(cluster, f"{name}x", replication=3)[1] == ""
    assert settings(admin, f"{name}x.golden")["min.insync.replicas"] == "2"


def test_by_default_the_stream_outlives_a_broker(cluster, admin, make_pipeline, name):
    assert create(cluster, name)[1] == ""
    pipeline = make_pipeline(brokers=cluster.brokers, create=False)
    topics = [pipeline.topic("records"), *output_topics(pipeline.spec).values()]
    described = {topic: answer.result() for topic, answer in ask_about(admin, topics).items()}
    assert {len(each.partitions[0].replicas) for each in described.values()} == {3}
    assert {settings(admin, topic)["min.insync.replicas"] for topic in topics} == {"2"}
    pipeline.start_worker()
    pipeline.send(pairs([1]))
    pipeline.settle()

    # This is the module's last test, so the broker is not started again.
    cluster.nodes[described[pipeline.topic("golden")].partitions[0].leader.id - 1].kill()
    pipeline.send(pairs([2]))
    pipeline.settle(120)

    assert pipeline.clusters() == clusters_of([1, 2])
