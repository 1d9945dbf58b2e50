"""Each release's own code, from the history, is upgraded by the manual's steps under load."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from confluent_kafka import Consumer

from stream_dq import Resolver
from stream_dq.engine.commit.meta import SPEC
from stream_dq.events import event_id
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.reporting import ignore
from stream_dq.reports.evaluate import read_labels
from stream_dq.store.opening import open_store
from tests.faults.checker import OUTPUTS, Checker, Input, Message, read_topics
from tests.faults.load import COLUMNS, FIELDS, Load
from tests.faults.rig import write_records
from tests.kafka.people import person
from tests.kafka.recovering import lose_state, waiting
from tests.release.releases import RELEASES, check_out
from tests.release.stored import CURRENT
from tests.release.test_stored_specs import SPECS, inputs_in
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import Pipeline, stream_dq_in, wait_for
from tests.services.redis_groups import RedisCluster
from tests.services.servers import free_port
from tests.web.support import serve_command

LATER_OUTPUTS = ["changelog", "quality"]
ITS_OUTPUTS = [each for each in OUTPUTS if each not in LATER_OUTPUTS]
STEWARD = """
import os, sys, stream_dq
assert stream_dq.__file__.startswith(os.environ["PYTHONPATH"]), "this is not the release"
with stream_dq.Resolver(state=sys.argv[1], name=sys.argv[2]) as resolver:
    resolver.decide("merge", [("records", "own0"), ("records", "own1")], who="test")
    undone = resolver.decide("merge", [("records", "own2"), ("records", "own3")], who="test")
    resolver.undo(undone.decision_id, who="test")
"""


@pytest.fixture
def release(version, tmp_path):
    """The variables under which Python imports the release."""
    return check_out(version, tmp_path / "release")


@contextmanager
def repeating(step, pause):
    stopped = threading.Event()

    def repeat():
        while not stopped.wait(pause):
            step()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
        assert thread.is_alive()
    finally:
        stopped.set()
        thread.join()


@contextmanager
def subscriber(brokers, name):
    """The messages that one consumer, which is never restarted, has heard so far."""
    heard = []
    config = {"bootstrap.servers": brokers, "group.id": name, "auto.offset.reset": "earliest"}

    def listen():
        for each in consumer.consume(1000, 0.05):
            assert not each.error(), each.error()
            place = each.topic().removeprefix(f"{name}."), each.partition(), each.offset()
            event_id = dict(each.headers())["event_id"].decode()
            heard.append(Message(*place, event_id, (each.key() or b"").decode(), each.value()))

    with closing(Consumer(config | {"isolation.level": "read_committed"})) as consumer:
        consumer.subscribe([f"{name}.{each}" for each in ITS_OUTPUTS])
        with repeating(listen, 0):
            yield heard


@pytest.mark.parametrize("version", RELEASES)
def test_a_subscriber_hears_each_event_once_through_the_upgrade(
    version, release, tmp_path, name, brokers, redis_url
):
    (spec := tmp_path / "spec.toml").write_text(f'name = "{name}"\n{FIELDS}')
    load = Load(4, brokers, f"{name}.records", None)
    with Pipeline(spec, brokers, redis_url) as old, Pipeline(spec, brokers, redis_url) as new:
        old.environment |= release
        old.run("topics", "create", "--partitions", 2, "--output-partitions", 2)
        # Only 0.1.0 takes strangers with one shop's address for one person.
        shop = {"email": "desk@shop.example", "dob": "1980-01-01"}
        old.send([(f"shop{n}", person(n) | shop) for n in range(10, 35)])
        old.send([(f"own{n}", person(n)) for n in range(4)])
        with subscriber(brokers, name) as heard:
            with repeating(load.burst, 0.3):
                workers = old.start_workers(2, "--session-timeout", 6)
                wait_for(lambda: len(heard) > 600, "the release's events")
                wait_for(lambda: "records:own3" in {each.key for each in heard}, "the last record")
                assert [each.stop() for each in workers] == [0, 0]
                # These events wait in the outbox, as the release wrote them.
                steward = [sys.executable, "-c", STEWARD, redis_url, name]
                subprocess.run(steward, env=old.environment, check=True)
                assert "decisions" in waiting(new)
                with closing(open_store(redis_url, name)) as store:
                    upgrade = event_id(store.position() + 1, 0)

                new.run("topics", "create")
                report = json.loads(new.run("rebuild", "--json").stdout)
                worker = new.start_worker().wait_until_ready()
                load.burst()
            load.flush()
            new.settle()
            published = read_topics(brokers, name, ITS_OUTPUTS)
            wait_for(lambda: len(heard) >= len(published), "the subscriber")
        assert worker.stop() == 0
        assert not report["rejected"] and (report["splits"] or version != "0.1.0")
        if RELEASES[version].states != CURRENT:
            assert "has format" in old.run("status", "--name", name, check=False).stderr

        messages = [*heard, *read_topics(brokers, name, LATER_OUTPUTS)]
        checker = Checker().hear_topics([each for each in messages if each.event_id < upgrade])
        checker.forget_retired_versions()
        checker.hear_topics([each for each in messages if each.event_id >= upgrade])
        asked = Input(read_topics(brokers, name, ["records"]))
        with Resolver(state=redis_url, name=name) as resolver:
            checker.expect_input(asked, resolver.status().counters)
        checker.expect_decisions([(1, False), (2, True)])
        checker.expect_batch(batch_result(new, name, asked, tmp_path / "batch"), COLUMNS)
        assert +checker.counts == {}

        lose_state(new)
        assert "input" not in new.run("recover").stderr
        assert waiting(new) == []


@contextmanager
def running(*arguments, environment=None):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
            assert process.poll() is None
        finally:
            process.terminate()


def golden_table(path):
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
        rows = database.execute("SELECT * FROM golden").fetchall()
        return {id: (size, json.loads(values)) for id, size, values in rows}


# A release saves the search index only of a large state.
SERVE = """
from stream_dq.cli.main import run
from stream_dq.web.search import indexer
indexer.FEWEST_SAVED = 1
run()
"""


@pytest.mark.parametrize("version", ["0.2.0"])
@pytest.mark.parametrize("store", [RedisServer, RedisCluster])
def test_the_changelogs_steps_upgrade_the_releases_own_example(release, store, tmp_path):
    """Its spec, producer and subscriber, which use the name "dq" and so need their own servers."""
    examples = tmp_path / "release/examples"
    table, index = tmp_path / "table.db", tmp_path / "index"

    def check_the_subscriber(sizes):
        new.settle()
        with Resolver(state=new.state) as resolver:
            held = {each.cluster_id: (each.size, each.values) for each in resolver.clusters()}
        assert sorted(size for size, _ in held.values()) == sizes
        wait_for(lambda: golden_table(table) == held, "the subscriber's table")

    with ExitStack() as stack:
        brokers = stack.enter_context(KafkaServer()).brokers
        state = stack.enter_context(store()).url
        old = stack.enter_context(Pipeline(examples / "customers.toml", brokers, state))
        new = stack.enter_context(Pipeline(examples / "customers.toml", brokers, state))
        old.environment |= release
        assert "0.2.0" in old.run("--version").stdout
        old.run("topics", "create")
        stack.enter_context(running(examples / "subscriber.py", brokers, table))
        workers = old.start_workers(2)
        subprocess.run([sys.executable, examples / "producer.py", brokers], check=True)
        wait_for(lambda: has_no_lag(old), "the release's workers")
        published = {id: (g["size"], g["values"]) for id, g in old.table("golden").items()}
        wait_for(lambda: golden_table(table) == published, "the subscriber's table")
        serve = ["serve", "--port", free_port(), "--index-file", index]
        with running("-c", SERVE, *serve, environment=old.environment):
            wait_for(index.exists, "the release's search index")
        assert [each.stop() for each in workers] == [0, 0]
        its_index = index.read_bytes()

        # This waits in the topic while no worker runs.
        old.send([("meanwhile", {"first_name": "Otis", "last_name": "Varnell"})])
        refused = new.run("status", check=False)
        assert refused.returncode and "stream-dq rebuild" in refused.stderr
        new.run("topics", "create")
        new.run("rebuild")
        new.start_workers(2)
        check_the_subscriber(sizes=[1, 2, 2])
        assert published.items() < golden_table(table).items()

        with serve_command("--index-file", index, environment=new.environment) as client:
            wait_for(lambda: client.get("/api/golden", q="varnell")["items"], "a new search index")
            assert not index.exists() or index.read_bytes() != its_index
        new.send([("meanwhile", None)])
        check_the_subscriber(sizes=[2, 2])
        new.run("verify")


def has_no_lag(pipeline):
    """By its own release's `status`."""
    status = json.loads(pipeline.run("status", "--json").stdout)
    return sum(status["offsets"].values()) == len(pipeline.read("records")) and not status["outbox"]


@pytest.mark.parametrize("version", ["0.2.0"])
@pytest.mark.parametrize("kind", ["0.1.0/texts", "0.2.0/firms", "0.2.0/products", "0.2.0/sources"])
def test_a_state_with_a_learned_spec_is_migrated_whole(release, kind, tmp_path):
    folder, state = SPECS / kind, str(tmp_path / "state.db")
    options = ["--spec", folder / "spec.toml", "--state", state, "--out", "out"]
    stream_dq_in(tmp_path, "dedupe", *inputs_in(folder), *options, **release)
    before = read_labels(tmp_path / "out/clusters.csv", ["cluster_id"], ignore)

    report = rebuild(state, None)

    with Resolver(folder / "spec.toml", state) as resolver:
        clusters = list(resolver.clusters())
        assert verify(resolver._engine).differences == 0
        (stored_spec,) = resolver._engine.store.read("meta", [SPEC])
    assert b"KAVA" not in stored_spec, "a trained file of 0.1.0 has this word in the clear"
    after = {(r.source, r.id): each.cluster_id for each in clusters for r in each.records}
    assert after.keys() == before.keys() and not report.rejected
    # Standard forms and built-in levels may improve, and so move a few records.
    assert sum(after[key] == before[key] for key in after) > 0.97 * len(after)


def batch_result(pipeline, name, asked, folder):
    records = write_records(folder, asked.records.items())
    state, decisions = ["--state", folder / "state.db"], folder / "decisions.jsonl"
    pipeline.run("decisions", "export", decisions, "--name", name)
    pipeline.run("dedupe", records, "--out", folder, *state)
    pipeline.run("decisions", "import", decisions, *state)
    pipeline.run("export", "--out", folder, *state)
    return folder
