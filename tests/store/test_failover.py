"""Nothing is confirmed, or given to the relay, before the replicas hold it."""

import re
from contextlib import closing, suppress
from pathlib import Path

import pytest
from redis.crc import key_slot

from stream_dq.errors import LossError, StateError, UnavailableError
from stream_dq.store import redis_connection, redis_servers
from stream_dq.store.base import Commit
from stream_dq.store.buckets import bucket_prefixes
from stream_dq.store.opening import open_store
from tests.services.proxy import SwitchingProxy
from tests.services.redis_groups import RedisCluster, RedisWithSentinels, until
from tests.services.servers import HOST, RedisServer, make_certificate

EVENTS = [("golden", b"c1", b"{}")]
KEYS = [b"%d" % number for number in range(500)]


def write(store, value):
    return store.commit(store.position(), Commit({"nodes": dict.fromkeys(KEYS, value)}, EVENTS))


def eventually(step):
    def attempt():
        with suppress(UnavailableError):
            return [step()]

    return until(attempt, "the failover")[0]


def expect_nothing_confirmed(writer, relay, position, value):
    with pytest.raises(UnavailableError, match="0 of 1 replicas"):
        writer.commit(position, Commit({"nodes": dict.fromkeys(KEYS, value)}, EVENTS))
    for step in (
        relay.position,
        lambda: relay.read_outbox(position, 9),
        lambda: writer.reserve("ids", 1),
    ):
        with pytest.raises(UnavailableError, match="0 of 1 replicas"):
            step()


@pytest.fixture
def impatient(monkeypatch):
    """Sets how long replicas are waited for."""
    return lambda seconds: monkeypatch.setattr(redis_servers, "REPLICA_SECONDS", seconds)


def test_on_a_cluster(impatient):
    with (
        RedisCluster({"appendfsync": "no"}, replicas=1, cuttable=True, timeout=2) as cluster,
        closing(open_store(cluster.url, "dq")) as writer,
        closing(open_store(cluster.url, "dq")) as relay,
    ):
        position = write(writer, b"confirmed")
        begun = relay.read_from_position([])[0]
        primary = cluster.primary_of("{dq}")
        replica = cluster.replica_of(primary)
        with cluster.cut_off(primary):
            impatient(0.05)
            expect_nothing_confirmed(writer, relay, position, b"lost")
            impatient(5)
            until(lambda: replica.is_primary, "the replica to take over")
            assert eventually(writer.position) == position
            assert set(writer.read("nodes", KEYS)) == {b"confirmed"}
            # A transaction that began before the failover starts again.
            assert eventually(lambda: relay.commit(begun, Commit({}))) is None
            assert relay.written_since(begun) == (position, None)
        cluster.wait_until_whole()
        # A replica that has just been filled gets no writes for up to a second.
        eventually(lambda: writer.reserve("ids", 1))

        # Another primary takes a commit's rows, and dies before its replica has them.
        owners = (cluster.primary_of(prefix) for prefix in bucket_prefixes("dq"))
        primary = next(each for each in owners if each is not replica)
        with cluster.cut_off(primary):
            impatient(0.5)
            second = write(writer, b"replayed")
            impatient(5)
            primary.kill()
            assert set(eventually(lambda: relay.read("nodes", KEYS))) == {b"replayed"}
        assert [at for at, _ in relay.read_outbox(0, 9)] == [position, second]


def test_through_sentinels_with_tls_and_passwords(impatient, tmp_path):
    # The Sentinels announce addresses, and the certificate has only a name.
    pem = make_certificate(tmp_path / "redis.pem", "DNS:localhost")
    manual = (Path(__file__).parents[2] / "docs/how-to/deployment.md").read_text()
    _, rule = re.findall(r"^ACL SETUSER .*", manual, re.MULTILINE)
    settings = {"requirepass": "data", "masterauth": "data"}
    with RedisWithSentinels(settings, {"requirepass": "watch"}, tls=pem) as servers:
        url = f"{servers.url.replace('//', '//:data@')}/2?ssl_ca_certs={pem}&ssl_certfile={pem}"
        with pytest.raises(StateError, match="certificate verify failed"):
            open_store(url, "dq")
        url = url.replace(HOST, "localhost")
        with pytest.raises(StateError, match="sentinel_password"):
            open_store(url, "dq")
        for sentinel in servers.sentinels:
            sentinel.call(*rule.split())
        url += "&sentinel_username=stream-dq&sentinel_password=PASSWORD"
        with pytest.raises(StateError, match="No such master"):
            open_store(url.replace("/dq/", "/other/"), "dq")
        servers.sentinels[0].kill()
        primary, replica = servers.nodes
        with closing(open_store(url, "dq")) as writer, closing(open_store(url, "dq")) as relay:
            position = write(writer, b"confirmed")
            with replica.paused():
                primary.call("CLIENT", "KILL", "TYPE", "replica")
                impatient(0.05)
                expect_nothing_confirmed(writer, relay, position, b"lost")
                impatient(5)
                begun = relay._reading_from = relay.server_run()
                primary.kill()
            assert eventually(writer.position) == position
            assert set(writer.read("nodes", KEYS)) == {b"confirmed"}
            assert relay.server_run() != begun and relay.commit(position, Commit({})) is None
            second = eventually(lambda: write(writer, b"next"))
            assert [at for at, _ in relay.read_outbox(0, 9)] == [position, second]
            assert "db2" in replica.info()
            servers.sentinels[1].kill()
            until(lambda: is_refused(url), "the last Sentinel to find that it is alone")


def is_refused(url):
    try:
        open_store(url, "dq").close()
    except UnavailableError:
        return True
    return False


def test_a_failover_that_loses_part_of_a_moving_slot_is_noticed():
    with (
        RedisCluster({"appendfsync": "no"}, replicas=1, cuttable=True) as cluster,
        closing(open_store(cluster.url, "dq")) as store,
    ):
        position = write(store, b"confirmed")
        store.close()
        prefix = next(
            p for p in bucket_prefixes("dq") if cluster.primary_of(p).call("KEYS", f"{p}*")
        )
        source, slot = cluster.primary_of(prefix), key_slot(prefix.encode())
        target = next(each for each in cluster.primaries() if each is not source)
        replica = cluster.replica_of(target)
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        with cluster.cut_off(target):
            source.call("MIGRATE", HOST, target.port, f"{prefix}nodes", 0, 60_000)
            replica.call("CLUSTER", "FAILOVER", "TAKEOVER")
            target.kill()
            source.call("CLUSTER", "SETSLOT", slot, "STABLE")
            with pytest.raises(LossError, match="rows are gone"):
                eventually(lambda: list(store.scan("nodes")))
            with pytest.raises(LossError):
                eventually(lambda: store.commit(position, Commit({"meta": {b"key": b"row"}})))


@pytest.fixture
def proxied():
    """A store behind a proxy, and a function that puts the replica in the primary's place."""
    with (
        RedisServer({"repl-diskless-sync-delay": 0}) as primary,
        RedisServer({"replicaof": f"{HOST} {primary.port}"}) as replica,
        RedisServer({"repl-diskless-sync-delay": 0}) as spare,
        SwitchingProxy(primary.port) as proxy,
        closing(open_store(f"redis://{HOST}:{proxy.port}?replicas=1", "dq")) as store,
    ):

        def switch():
            replica.call("REPLICAOF", "NO", "ONE")
            replica.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
            spare.call("REPLICAOF", HOST, replica.port)
            proxy.switch_to(replica.port)

        until(lambda: replica.info()["master_link_status"] == "up", "the replica")
        yield store, switch


@pytest.mark.parametrize("shows_the_run", [True, False])
def test_a_scan_notices_a_failover_that_a_proxy_hides(proxied, shows_the_run, monkeypatch):
    store, switch = proxied
    if not shows_the_run:
        info, run = redis_connection.RedisConnection.info, {"run_id": store.server_run()}
        monkeypatch.setattr(redis_connection.RedisConnection, "info", lambda *a: info(*a) | run)
    # The new server's order could by chance give as many rows, so it also lacks some.
    rows = dict.fromkeys((b"%d" % number for number in range(6000)), b"row")
    store.commit(0, Commit({"nodes": rows}))
    next(scan := store.scan("nodes"))
    switch()
    store._call("HDEL", store._key("nodes"), *list(rows)[:3000])
    with pytest.raises(UnavailableError, match="restarted or" if shows_the_run else "of 6,000"):
        list(scan)


def test_a_transaction_starts_again_after_a_failover_that_a_proxy_hides(proxied, monkeypatch):
    store, switch = proxied
    monkeypatch.setattr(redis_connection, "INFO_SECONDS", 3600)
    write(store, b"confirmed")
    position, _ = store.read_from_position([])
    switch()
    assert store.commit(position, Commit({"nodes": {b"key": b"row"}})) is None


def test_a_url_can_ask_for_replicas_of_a_server_at_a_fixed_address(impatient):
    with (
        RedisServer({"repl-diskless-sync-delay": 0}) as primary,
        RedisServer() as replica,
        closing(open_store(f"{primary.url}?replicas=1", "dq")) as store,
    ):
        impatient(0.05)
        expect_nothing_confirmed(store, store, 0, b"early")
        impatient(5)
        replica.call("REPLICAOF", HOST, primary.port)
        assert eventually(lambda: store.read_outbox(0, 9)) == [(store.position(), EVENTS)]


def test_replicas_stand_in_for_the_append_only_file_while_they_are_up():
    with (
        RedisWithSentinels({"appendonly": "no"}) as servers,
        closing(open_store(servers.url, "dq")) as store,
    ):
        primary, replica = servers.nodes
        assert eventually(lambda: write(store, b"confirmed"))
        with (
            closing(open_store(primary.url, "dq")) as direct,
            pytest.raises(StateError, match=r"add \?replicas=1"),
        ):
            write(direct, b"not waited for")
        with closing(open_store(f"{primary.url}?replicas=1", "dq")) as direct:
            position = write(direct, b"waited for")
        replica.kill()
        until(lambda: primary.info()["connected_slaves"] == "0", "the replica to be missed")
        store.close()
        with pytest.raises(UnavailableError, match="neither an append-only file nor a replica"):
            store.commit(position, Commit({"nodes": {KEYS[0]: b"alone"}}))


def test_a_scan_does_not_skip_rows_when_its_server_restarts():
    rows = dict.fromkeys((b"%d" % number for number in range(6000)), b"row")
    with RedisServer() as server, closing(open_store(server.url, "dq")) as store:
        store.commit(0, Commit({"nodes": rows}))
        next(scan := store.scan("nodes"))
        found, cursor = store.page("nodes", "", 2000)
        server.restart()
        eventually(store.position)
        with pytest.raises(UnavailableError, match="restarted or changed servers"):
            next(scan)
        while cursor:
            more, cursor = store.page_with_repeats("nodes", cursor, 2000)
            found += more
        assert dict(found) == rows


def test_a_commit_is_not_sent_to_a_server_that_took_over_at_the_last_moment(monkeypatch):
    with RedisServer() as server, closing(open_store(server.url, "dq")) as store:
        position, _ = store.read_from_position([])
        server.restart()
        eventually(store.position)
        monkeypatch.setattr(store, "_has_failed_over", lambda: False)
        with pytest.raises(UnavailableError, match="changed servers during a commit"):
            store.commit(position, Commit({"nodes": {b"key": b"row"}}))
        assert store.position() == position
