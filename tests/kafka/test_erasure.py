"""Neither a recovery, nor a backup, nor a replay brings a forgotten person back."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from stream_dq import Resolver, UnavailableError
from stream_dq.engine.engine import Engine
from stream_dq.engine.stages.erased import mark_key
from stream_dq.engine.stewardship.erasure import forget
from stream_dq.kafka.admin.losses import accept_losses
from stream_dq.kafka.admin.rejects import replay_rejects
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.relay.clearing import Clearing
from stream_dq.kafka.relay.position import Published
from stream_dq.kafka.relay.publisher import Publisher
from stream_dq.migration.rebuild import rebuild
from stream_dq.records import Ref
from stream_dq.spec.loading import load_spec
from tests.kafka.people import assert_each_event_once_and_in_order, clusters_of, pairs, person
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
    for topic, days in {
        "records": 7,
        "changelog": 7,
        "golden": 7,
        "membership": 37,
        "matches": 14,
    }.items():
        left = datetime.fromisoformat(copies[topic]["expires"]) - datetime.now(UTC)
        assert left.days + 1 == days, topic
    for topic in ("records", "changelog", "golden", "membership", "decisions"):
        compacted = json.dumps(pipeline.table(topic))
        assert not any(each in compacted for each in (ADA["last_name"], '"a0"', "records:b0"))
    for damage in (lambda: restore(server, tmp_path / "backup"), lambda: lose_state(pipeline)):
        damage()
        recovered(pipeline)
        assert ids(pipeline) == {"a1", "b1"}
    publish(pipeline, [("a0", person(5))])
    assert ids(pipeline) == {"a0", "a1", "b1"}, "a new message is a new record"


def test_an_erasure_that_only_the_damaged_state_knew_outlasts_a_second_loss(
    pipeline, server, tmp_path
):
    publish(pipeline, pairs([0]))
    shutil.copytree(server.folder, tmp_path / "backup")
    publish(pipeline, pairs([1]))
    restore(server, tmp_path / "backup")
    with Engine.open(None, pipeline.state) as engine:
        engine.writer.accepts_loss = True
        forget(engine, [Ref("records", "a0")], whole_clusters=True)

    def marks_after_a_recovery():
        recovered(pipeline)
        assert ids(pipeline) == {"a1", "b1"}
        with Engine.open(None, pipeline.state) as engine:
            return {key for rows in engine.store.scan("erasures") for key, _ in rows}

    marks = marks_after_a_recovery()
    publish(pipeline, [])
    assert pipeline.table("records").keys() == {"a1", "b1"}
    lose_state(pipeline)
    assert marks_after_a_recovery() == marks >= {mark_key(b"records:a0")}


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
    for topic in ("golden", "membership", "changelog"):
        assert_each_event_once_and_in_order(pipeline.read(topic))


def forget_in_python(pipeline, *ids):
    with Resolver(state=pipeline.state) as resolver:
        for id in ids:
            resolver.forget("records", id)


def clock(hours):
    """A producer's, which is wrong by so much."""
    return {"timestamp": int(1000 * (time.time() + 3600 * hours))}


@pytest.mark.parametrize("then", ["resume", "rebuild", "recover"])
def test_unread_messages_stay_out_and_later_ones_come_in(pipeline, then):
    """No worker runs, and `forget` cannot ask Kafka. "new" is not in the state yet."""
    publish(pipeline, [("a0", ADA), ("a1", person(1))])
    pipeline.send([("a0", ADA | {"phone": "202-555-0143"}), ("new", ADA), ("a1", person(1))])
    pipeline.send([("ahead", ADA)], **clock(1))

    forget_in_python(pipeline, "a0", "a1", "new", "ahead")
    pipeline.send([("a1", person(2))])
    if then == "rebuild":
        rebuild(pipeline.state, None, pipeline.spec.name)
    if then == "recover":
        recovered(pipeline, force=True)
    publish(pipeline, [])

    assert ids(pipeline) == {"a1"}
    assert ADA["last_name"] not in json.dumps([pipeline.table("records"), pipeline.table("golden")])


def test_a_slow_clock_keeps_nothing_out_once_a_worker_has_seen_the_erasure(pipeline):
    publish(pipeline, [("a0", ADA)])
    forget_in_python(pipeline, "a0")
    publish(pipeline, [])
    pipeline.send([("a0", person(1))], **clock(-1))
    publish(pipeline, [])
    assert ids(pipeline) == {"a0"}


def test_with_the_brokers_no_clock_counts_even_before_the_first_worker(pipeline):
    Resolver(pipeline.environment["STREAM_DQ_SPEC"], pipeline.state).close()
    pipeline.send([("a0", ADA)], **clock(1))
    pipeline.run("forget", "records:a0", "records:a1", "records:a2")
    pipeline.send([("a1", person(1))], **clock(-1))
    pipeline.send([("a2", person(2))], **clock(1))
    publish(pipeline, [])
    assert ids(pipeline) == {"a1", "a2"} and "a0" not in pipeline.table("records")


def test_a_reject_that_is_replayed_before_the_erasure_is_published(make_pipeline, server):
    pipeline = make_pipeline('code = { type = "text", required = true }', state=server.url)
    publish(pipeline, [("a0", ADA), ("a1", person(1))])
    path = Path(pipeline.environment["STREAM_DQ_SPEC"])
    path.write_text(path.read_text().replace("required = true", "required = false"))
    pipeline.run("rebuild", "--spec", path)
    pipeline.spec = load_spec(path)
    pipeline.run("forget", "records:a0")

    assert +replay_rejects(pipeline.connection, pipeline.spec, Registry()) == {"replayed": 2}
    publish(pipeline, [])

    assert ids(pipeline) == {"a1"} and "a0" not in pipeline.table("records")


@pytest.mark.parametrize("when", ["before the relay runs", "while it publishes"])
def test_no_tombstone_follows_a_record_that_was_sent_again(pipeline, when):
    publish(pipeline, [("a0", ADA), ("b0", ADA)])
    pipeline.run("forget", "records:a0", "--whole-cluster")
    if when == "while it publishes":
        with Engine.open(None, pipeline.state) as engine:
            entries = engine.store.read_outbox(0, 100)
            clearing = Clearing(pipeline.connection, pipeline.spec, engine.store, entries)
    pipeline.send([("a0", person(1))])
    if when == "while it publishes":
        publisher = Publisher(pipeline.connection, pipeline.spec)
        with pytest.raises(UnavailableError, match="again"):
            publisher.publish(entries, Published(entries[-1][0], engine.state_id), clearing)
    publish(pipeline, [])

    compacted = {(m.partition(), m.key()): m.value() for m in pipeline.read("records")}
    live = [(key, json.loads(value)) for (_, key), value in compacted.items() if value]
    assert live == [(b"a0", person(1))] and ids(pipeline) == {"a0"}
