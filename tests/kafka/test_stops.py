"""What makes a worker wait, what makes it stop, and the ways out."""

import shutil
import threading
from pathlib import Path

import pytest
import redis
from confluent_kafka import TopicPartition

from stream_dq.engine.engine import Engine
from stream_dq.errors import UnavailableError
from stream_dq.kafka import connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.worker import processor
from stream_dq.kafka.worker.batch import Batch
from stream_dq.records import Change, Origin
from tests.kafka.people import assert_each_event_once_and_in_order, clusters_of, pairs, person
from tests.kafka.recovering import publish
from tests.services import RedisServer, free_port
from tests.services.pipeline import wait_for


@pytest.fixture
def own_redis():
    with RedisServer() as server:
        yield server


def assert_stops(worker, *words, code=1):
    assert worker.process.wait(60) == code, worker.log
    assert "Traceback" not in worker.log
    last = worker.log.splitlines()[-1]
    assert last.startswith("error: ") and all(word in last for word in words), worker.log


def test_a_worker_waits_while_redis_is_down_or_full(make_pipeline, own_redis):
    pipeline = make_pipeline(state=own_redis.url)
    worker = pipeline.start_worker().wait_until_ready()

    own_redis.kill()
    pipeline.send(pairs(range(10)))
    worker.wait_for_log("Waiting: cannot reach Redis")
    assert (worker.get("/health")[0], worker.get("/ready")[0]) == (200, 503)
    own_redis.start()
    pipeline.settle()

    with redis.Redis.from_url(own_redis.url) as client:
        client.config_set("maxmemory", 1)
        pipeline.send(pairs(range(10, 20)))
        worker.wait_for_log("Waiting: .* out of memory")
        client.config_set("maxmemory", 0)
    pipeline.settle()

    assert pipeline.clusters() == clusters_of(range(20))
    assert_each_event_once_and_in_order(pipeline.read("membership"))
    own_redis.kill()
    pipeline.send(pairs([20]))
    wait_for(lambda: worker.get("/ready")[0] == 503, "the worker to wait")
    assert worker.stop() == 0


def test_a_batch_too_large_for_redis_is_committed_in_pieces(make_pipeline, monkeypatch):
    monkeypatch.setattr(processor, "MAX_COMMIT_BYTES", 300_000)
    (stop := threading.Event()).set()
    with RedisServer({"proto-max-bulk-len": "1mb"}) as server:
        pipeline = make_pipeline(brokers="unused", state=server.url, create=False)
        topic = pipeline.topic("records")
        unreadable = {
            (topic, n): [Origin(topic, at, n, b"1", b"x" * 100_000) for at in range(3, 30, 2)]
            for n in (0, 2)
        }
        with Engine.open(pipeline.spec, pipeline.state) as engine:
            engine.start_publishing()
            held = processor.Processor(
                pipeline.connection, engine, {topic: topic}, Registry(), stop
            )
            held.process(Batch(unreadable, {(topic, n): (0, 31) for n in range(3)}))
            assert [engine.offset(topic, n) for n in range(3)] == [31] * 3
            topics = [each[0] for _, run in engine.store.read_outbox(0, 100) for each in run]
            assert topics.count("rejects") == held.outcomes["rejected"] == 28


def test_a_long_outbox_holds_the_worker_back(pipeline, monkeypatch):
    monkeypatch.setattr(processor, "MAX_OUTBOX", 1)
    stop = threading.Event()
    stop.set()
    with Engine.open(pipeline.spec, pipeline.state) as engine:
        engine.start_publishing()
        engine.apply([Change("records", "1", person(1))])
        topic = pipeline.topic("records")
        held = processor.Processor(pipeline.connection, engine, {topic: topic}, Registry(), stop)
        with pytest.raises(processor.StoppingError):
            held.process(Batch({}, {(topic, 0): (0, 5)}))
        assert "waiting for the relay" in held.waiting

        engine.store.trim_outbox(engine.store.position())
        held.process(Batch({}, {(topic, 0): (0, 5)}))
        assert (held.waiting, engine.offset(topic, 0)) == ("", 5)


def test_redis_rolled_back_and_then_emptied(make_pipeline, own_redis, tmp_path):
    pipeline = make_pipeline(state=own_redis.url)
    worker = pipeline.start_worker()
    pipeline.send(pairs(range(5)))
    pipeline.settle()
    shutil.copytree(own_redis.folder, tmp_path / "backup")
    pipeline.send(pairs(range(5, 10)))
    pipeline.settle()
    published = len(pipeline.read("golden"))

    own_redis.kill()
    shutil.copytree(tmp_path / "backup", own_redis.folder, dirs_exist_ok=True)
    own_redis.start()
    assert_stops(worker, "rolled back")
    assert_stops(pipeline.start_worker(), "rolled back", "accept-loss")

    with redis.Redis.from_url(own_redis.url) as client:
        client.flushall()
    assert_stops(pipeline.start_worker(), "emptied", "accept-loss")
    assert len(pipeline.read("golden")) == published

    def ids_in_use():
        return {each["cluster_id"] for each in pipeline.table("membership").values()}

    old_ids = ids_in_use()
    assert "publish from this state" in pipeline.run("topics", "accept-loss").stdout
    publish(pipeline, [])
    assert pipeline.clusters() == clusters_of(range(10))
    assert not old_ids & ids_in_use()

    pipeline.run("recover", "--force")
    publish(pipeline, [])
    assert set(pipeline.table("golden")) == ids_in_use()


def test_retention_past_the_stored_offset(make_pipeline, brokers):
    pipeline = make_pipeline('[sources.records]\nid_field = "id"')

    def send(*numbers):
        pipeline.send([(None, {"id": n} | person(n)) for n in numbers], partition=0)

    worker = pipeline.start_worker()
    send(0, 1)
    pipeline.settle()
    worker.stop()
    send(2, 3, 4)
    admin = pipeline.connection.admin()
    for answer in admin.delete_records([TopicPartition(pipeline.topic("records"), 0, 4)]).values():
        answer.result()

    assert_stops(pipeline.start_worker(), "retention deleted offsets 2 to 3", "accept-loss")

    assert "skips offsets 2 to 3" in pipeline.run("topics", "accept-loss").stdout
    pipeline.start_worker()
    pipeline.settle()
    assert set(pipeline.table("membership")) == {"records:0", "records:1", "records:4"}


def test_a_recreated_topic(pipeline):
    worker = pipeline.start_worker()
    pipeline.send(pairs(range(3)))
    pipeline.settle()
    admin, topic = pipeline.connection.admin(), pipeline.topic("records")
    admin.delete_topics([topic])[topic].result()
    assert_stops(worker, topic)
    pipeline.create_topics()
    pipeline.send(pairs(range(3, 20)))

    assert_stops(pipeline.start_worker(), "created again", "accept-loss")

    assert "from its beginning" in pipeline.run("topics", "accept-loss").stdout
    pipeline.start_worker()
    pipeline.settle()
    assert pipeline.clusters() == clusters_of(range(20))


def test_a_worker_that_cannot_start_says_why_and_changes_nothing(make_pipeline, own_redis):
    pipeline = make_pipeline(state=own_redis.url, create=False)
    assert_stops(pipeline.start_worker(), "does not exist", "topics create")
    with redis.Redis.from_url(own_redis.url) as client:
        assert client.keys() == []
    pipeline.create_topics()

    Engine.open(pipeline.spec, pipeline.state).close()
    with Path(pipeline.environment["STREAM_DQ_SPEC"]).open("a") as spec:
        spec.write('city = { type = "text" }\n')
    assert_stops(pipeline.start_worker(), "another spec")


def test_a_session_timeout_that_the_brokers_refuse(pipeline):
    assert_stops(pipeline.start_worker("--session-timeout", 100_000), "--session-timeout")


def test_an_unreachable_broker_is_named(monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT", 0.5)
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match=f"cannot reach Kafka at {address}.*refused"):
        connection.Connection(address).admin()
