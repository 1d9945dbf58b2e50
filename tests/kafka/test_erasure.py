"""Neither a recovery, nor a backup, nor a replay brings a forgotten person back."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from stream_dq import Resolver
from stream_dq.kafka.admin.losses import accept_losses
from stream_dq.kafka.admin.rejects import replay_rejects
from stream_dq.kafka.feeds.registry import Registry
from tests.kafka.people import clusters_of, pairs, person
from tests.kafka.recovering import lose_state, publish, recovered
from tests.services import RedisServer

ADA = person(0)


@pytest.fixture
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture
def pipeline(make_pipeline, server):
    return make_pipeline(state=server.url)


def restore(server, backup):
    server.kill()
    shutil.copytree(backup, server.folder, dirs_exist_ok=True)
    server.start()


def ids(pipeline):
    with Resolver(state=pipeline.state) as resolver:
        assert ADA["email"] not in repr(resolver.decisions())
        return {record.id for cluster in resolver.clusters() for record in cluster.records}


def test_a_recovery_from_nothing_or_from_an_older_backup(pipeline, server, tmp_path):
    publish(pipeline, pairs(range(2)))
    with Resolver(state=pipeline.state) as resolver:
        apart = [("records", "a0"), ("records", "a1")]
        resolver.decide("keep_apart", apart, who="ann", note=ADA["email"])
    shutil.copytree(server.folder, tmp_path / "backup")

    report = json.loads(pipeline.run("forget", "records:a0", "--whole-cluster", "--json").stdout)
    publish(pipeline, [])

    copies = {each["place"].rpartition(".")[2]: each for each in report["copies"]}
    assert {"the outbox", "the state's files", "rejects"} < copies.keys()
    assert "send a tombstone" in copies["records"]["until"] and not copies["records"]["expires"]
    for topic, days in {"changelog": 7, "golden": 7, "membership": 37, "matches": 14}.items():
        left = datetime.fromisoformat(copies[topic]["expires"]) - datetime.now(UTC)
        assert left.days + 1 == days, topic
    for topic in ("changelog", "golden", "membership", "decisions"):
        compacted = json.dumps(pipeline.table(topic))
        assert not any(each in compacted for each in (ADA["last_name"], '"a0"', "records:b0"))
    for damage in (lambda: restore(server, tmp_path / "backup"), lambda: lose_state(pipeline)):
        damage()
        recovered(pipeline)
        assert ids(pipeline) == {"a1", "b1"}
    publish(pipeline, [("a0", person(5))])
    assert ids(pipeline) == {"a0", "a1", "b1"}, "a new message is a new record"


def test_input_that_is_read_again_or_replayed_from_the_rejects(pipeline, server, tmp_path):
    """The backup holds a0. It had not read b0, nor the message that was rejected."""
    publish(pipeline, [("a0", ADA)])
    shutil.copytree(server.folder, tmp_path / "backup")
    publish(pipeline, [("b0", ADA), *pairs([1]), ("b0", {"name": ADA["last_name"]})])
    pipeline.run("forget", "records:a0", "--whole-cluster")
    publish(pipeline, [])

    assert +replay_rejects(pipeline.connection, pipeline.spec, Registry()) == {"forgotten": 1}

    restore(server, tmp_path / "backup")
    said = accept_losses(pipeline.connection, pipeline.spec, pipeline.state)
    assert "2 forgotten records stay forgotten." in said
    publish(pipeline, [])
    assert ids(pipeline) == {"a1", "b1"} and pipeline.clusters() == clusters_of([1])
