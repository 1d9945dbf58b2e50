"""A state that has lost published commits takes no writes, by any way in, until it is mended."""

import json
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from stream_dq import Resolver, StateError, UnavailableError
from stream_dq.store.buckets import bucket_prefixes
from stream_dq.web.site import Site
from tests.kafka.people import clusters_of, pairs
from tests.services import RedisServer, free_port
from tests.services.pipeline import STREAM_DQ, wait_for

NEWCOMER = dict(pairs([99]))


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


@contextmanager
def serving(pipeline, log):
    """Gives a function that stores a record over HTTP, and answers with the status and body."""
    port = free_port()

    def put():
        id, fields = next(iter(NEWCOMER.items()))
        url = f"http://127.0.0.1:{port}/api/records/records/{id}"
        body, headers = (
            json.dumps(fields).encode(),
            {"Content-Type": "application/json"},
        )
        wait_for(lambda: "Serving at" in log.read_text(), "the server")
        try:
            with build_opener(ProxyHandler({})).open(
                Request(url, body, headers, method="PUT")
            ) as r:
                return r.status, r.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    with log.open("w") as stream:
        command = [*STREAM_DQ, "serve", "--no-token", "--port", str(port)]
        process = subprocess.Popen(command, env=pipeline.environment, stdout=stream, stderr=stream)
    try:
        yield put
    finally:
        process.kill()
        process.wait()


def upsert(pipeline):
    with Resolver(pipeline.environment["STREAM_DQ_SPEC"], pipeline.state) as resolver:
        return resolver.upsert("records", *next(iter(NEWCOMER.items())))


def publish(pipeline, numbers):
    pipeline.send(pairs(numbers))
    pipeline.settle()


@pytest.mark.parametrize("had_a_worker", [True, False])
def test_a_rollback_is_found_though_later_writes_have_passed_the_published_position(
    make_pipeline, tmp_path, had_a_worker
):
    pipeline = make_pipeline(state=str(tmp_path / "state.db"))
    upsert(pipeline)
    if had_a_worker:
        worker = pipeline.start_worker()
        publish(pipeline, range(3))
    with closing(sqlite3.connect(pipeline.state)) as live:
        live.execute("vacuum into ?", [str(tmp_path / "backup.db")])
    if not had_a_worker:
        worker = pipeline.start_worker()
    publish(pipeline, range(3, 5))
    assert worker.stop() == 0
    published = pipeline.table("membership")
    for file in tmp_path.glob("state.db*"):
        file.unlink()
    (tmp_path / "backup.db").rename(pipeline.state)
    with Resolver(state=pipeline.state) as resolver:
        for id, fields in pairs(range(50, 80)):
            resolver.upsert("records", id, fields)

    assert pipeline.start_worker().process.wait(60) == 1
    with pytest.raises(StateError, match="rolled back and then written to"):
        upsert(pipeline)
    for command in (["status"], ["verify"], ["export", "--out", tmp_path / "out"]):
        assert "rolled back" in pipeline.run(*command).stderr

    assert "another spec" not in pipeline.run("recover").stderr
    pipeline.start_worker()
    pipeline.settle()
    assert pipeline.table("membership") == published


def test_a_rollback_fences_every_way_in_even_if_no_worker_saw_it(make_pipeline, server, tmp_path):
    pipeline = make_pipeline(state=server.url)
    worker = pipeline.start_worker()
    publish(pipeline, range(3))
    shutil.copytree(server.folder, tmp_path / "backup")
    publish(pipeline, range(3, 6))
    assert worker.stop() == 0
    published = set(pipeline.table("golden"))
    server.kill()
    shutil.copytree(tmp_path / "backup", server.folder, dirs_exist_ok=True)
    server.start()

    with pytest.raises(UnavailableError, match="until a worker has checked it"):
        upsert(pipeline)
    with closing(Site(pipeline.state, None, None, None)) as site, pytest.raises(UnavailableError):
        site.check_health()
    assert pipeline.start_worker().process.wait(60) == 1
    with pytest.raises(StateError, match=r"rolled back.*recover"):
        upsert(pipeline)
    file = tmp_path / "records.jsonl"
    file.write_text("\n".join(json.dumps({"id": id, **each}) for id, each in NEWCOMER.items()))
    dedupe = ["dedupe", file, "--out", tmp_path / "out", "--state", pipeline.state]
    for command in ([*dedupe, "--spec", pipeline.environment["STREAM_DQ_SPEC"]], ["rebuild"]):
        assert "rolled back" in pipeline.run(*command, check=False).stderr
    with serving(pipeline, tmp_path / "serve.log") as put:
        status, body = put()
        assert status == 503 and "rolled back" in body

    pipeline.run("recover")
    assert upsert(pipeline).cluster_id not in published


def test_a_worker_that_sees_its_state_emptied_fences_what_is_left(make_pipeline, server):
    pipeline = make_pipeline(state=server.url)
    worker = pipeline.start_worker()
    publish(pipeline, range(3))
    server.call("FLUSHALL")
    assert worker.process.wait(60) == 1
    with pytest.raises(StateError, match=r"emptied.*accept-loss"):
        upsert(pipeline)
    pipeline.run("topics", "accept-loss")
    assert upsert(pipeline)


def test_a_cluster_that_lost_part_of_a_state_is_recovered(make_pipeline, redis_cluster, name):
    pipeline = make_pipeline(state=redis_cluster.url)
    worker = pipeline.start_worker()
    publish(pipeline, range(20))
    assert worker.stop() == 0
    ids = pipeline.table("membership")
    for prefix in bucket_prefixes(name)[:40]:
        node = redis_cluster.primary_of(prefix)
        node.call("DEL", f"{prefix}position", *node.call("KEYS", f"{prefix}*"))

    with pytest.raises(StateError, match="recover --force"):
        upsert(pipeline)
    assert "recover --force" in pipeline.run("recover", check=False).stderr
    pipeline.run("recover", "--force")
    pipeline.start_worker()
    publish(pipeline, range(20, 22))
    assert pipeline.clusters() == clusters_of(range(22))
    assert ids.items() <= pipeline.table("membership").items()


def test_services_that_start_before_their_server_wait_for_it(make_pipeline, server, tmp_path):
    pipeline, log = make_pipeline(state=f"{server.url}?durable=no"), tmp_path / "serve.log"
    upsert(pipeline)
    server.call("EVAL", "for n = 1, 3000 do redis.call('SET', n, ARGV[1]) end", 0, "x" * 1000)
    server.settings["appendonly"] = "no"
    server.call("SAVE")
    server.kill()
    worker = pipeline.start_worker()

    def both_say(reason):
        worker.wait_for_log(f"Waiting: .*{reason}")
        wait_for(lambda: reason in log.read_text(), "serve to say why it waits")

    with serving(pipeline, log) as put, ThreadPoolExecutor() as pool:
        both_say("cannot reach Redis")
        server.settings |= {"key-load-delay": 20_000, "loading-process-events-interval-bytes": 1024}
        started = pool.submit(server.start)
        both_say("still loading")
        server.call("CONFIG", "SET", "key-load-delay", 0)
        started.result()
        publish(pipeline, range(2))
        assert put()[0] == 200
