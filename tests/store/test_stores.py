"""Every store keeps the same contract."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import redis

from stream_dq.errors import StateError, UnavailableError
from stream_dq.store import memory, redis_connection, redis_log, sqlite
from stream_dq.store.base import FORMAT_VERSION, TABLES, Commit, poll
from stream_dq.store.opening import existing_name, open_store, state_names
from tests.services import RedisServer
from tests.services.servers import free_port


@pytest.fixture(params=["memory", "sqlite", "redis", "cluster"])
def url(request, tmp_path):
    urls = {"memory": None, "sqlite": str(tmp_path / "state.db")}
    kind = request.param
    return urls[kind] if kind in urls else request.getfixturevalue(f"{kind}_url")


@pytest.fixture
def store(url, name):
    with closing(open_store(url, name)) as store:
        yield store


def write(store, rows, events=(), counts=None):
    return store.commit(store.position(), Commit({"nodes": rows}, events, counts or {}))


def test_rows_are_written_read_and_deleted(store):
    write(store, {b"a": b"1", b"\x00\xff": b"", b"c": b"3"})
    write(store, {b"c": None, b"never": None})
    assert store.read("nodes", [b"\x00\xff", b"c", b"a", b"a"]) == [b"", None, b"1", b"1"]
    assert store.read("blocks", [b"a"]) == [None]
    assert store.count("nodes") == 2


@pytest.mark.parametrize("table", TABLES)
def test_every_table_gives_back_the_bytes_that_it_took(store, table):
    rows = {b"empty": b"", b"repeats": b"abcd" * 500, b"bytes": bytes(range(256))}
    store.commit(0, Commit({table: rows}))
    assert store.read(table, [*rows, b"absent"]) == [*rows.values(), None]
    assert dict(store.page(table, "", 10)[0]) == rows


def test_a_commit_at_an_old_position_changes_nothing(store):
    start = store.position()
    commit = Commit({"nodes": {b"a": b"1"}}, [("golden", b"k", b"v")], {"inserted": 1})
    position = store.commit(start, commit)
    assert store.commit(start, commit) is None
    assert (store.position(), store.outbox_length()) == (position, 1)
    assert store.counters() == {"inserted": 1}


def test_tables_are_not_adopted_over_a_later_commit(store, url, name):
    with closing(open_store(url, f"{name}~new")) as new:
        write(new, {b"a": b"rebuilt"})
        seen = write(store, {b"a": b"1"})
        latest = write(store, {b"a": b"2"})
        assert not store.adopt(seen, new, ["nodes"])
        assert store.read("nodes", [b"a"]) == [b"2"]
        assert store.adopt(latest, new, ["nodes"])
        assert store.read("nodes", [b"a"]) == [b"rebuilt"]


def test_a_scan_of_redis_repeats_no_row_of_a_table_that_shrinks(redis_url, name, monkeypatch):
    monkeypatch.setattr("stream_dq.store.redis.RECENT_PAGES", 2)
    with closing(open_store(redis_url, name)) as store:
        rows = {b"%d" % number: b"v" * 100 for number in range(9_000)}
        write(store, rows)
        pages = store.scan("nodes")
        found = [key for _ in range(3) for key, _ in next(pages)]
        kept = {*found[-20:], *list(rows)[:20]}
        write(store, dict.fromkeys(rows.keys() - kept))
        found += [key for page in pages for key, _ in page]
    assert len(found) == len(set(found)) and kept <= set(found)


def test_a_commit_may_be_larger_than_one_call_takes(store):
    rows = {b"%d" % number: b"v%d" % number for number in range(9_001)}
    write(store, rows)
    assert store.read("nodes", list(rows)) == list(rows.values())
    assert sorted(row for page in store.scan("nodes") for row in page) == sorted(rows.items())
    write(store, dict.fromkeys(rows))
    assert store.count("nodes") == 0


def test_the_log_tells_what_was_written_or_that_it_forgot(store, monkeypatch):
    for module in (memory, sqlite, redis_log):
        monkeypatch.setattr(module, "LOGGED_KEYS", 5)
    first = write(store, {b"a": b"1"})
    second = write(store, {b"b": b"1", b"c": None})
    assert store.written_since(first) == (second, [b"b", b"c"])
    assert store.written_since(second) == (second, [])
    last = write(store, {b"%d" % number: b"1" for number in range(10)})
    assert store.written_since(first) == (last, None)


def test_the_outbox_keeps_commit_order_until_trimmed(store):
    events = [("golden", b"k", b"v"), ("membership", b"k", None), ("rejects", None, b"\xff")]
    first = write(store, {}, events)
    write(store, {b"a": b"1"})
    second = write(store, {}, events[:1])
    assert store.read_outbox(0, 10) == [(first, events), (second, events[:1])]
    assert store.read_outbox(0, 1) == [(first, events)]
    store.trim_outbox(first)
    assert (store.read_outbox(0, 10), store.outbox_length()) == ([(second, events[:1])], 1)
    assert store.read_outbox(second, 10, wait=0.01) == []


def test_a_lease_has_one_holder_until_it_is_given_up(store):
    assert store.hold_lease("relay", "one", 60)
    assert not store.hold_lease("relay", "two", 60)
    assert not store.hold_lease("relay", "two", 0)
    assert store.hold_lease("relay", "one", 0)
    assert store.hold_lease("relay", "two", 60)


def test_redis_refuses_others_commits_while_one_writer_is_exclusive(redis_url, name):
    with closing(open_store(redis_url, name)) as one, closing(open_store(redis_url, name)) as other:
        with one.exclusive():
            assert write(other, {b"a": b"1"}) is None
            assert write(one, {b"a": b"2"})
        assert write(other, {b"a": b"3"})


def test_a_newer_format_is_refused(tmp_path, redis_url, name):
    path = tmp_path / "state.db"
    open_store(str(path), name).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("pragma user_version = 99")
    with redis.from_url(redis_url) as client:
        client.set(f"{name}:format", 99)
    for url in (str(path), redis_url):
        with pytest.raises(StateError, match=r"format 99.*Upgrade"):
            open_store(url, name)


def test_other_files_are_refused_and_left_alone(tmp_path):
    (text := tmp_path / "people.csv").write_text("id,name\n" * 100)
    with closing(sqlite3.connect(database := tmp_path / "other.db")) as connection:
        connection.execute("create table orders (id)")
    for path, message in ((text, "not a database"), (database, "another program's")):
        before = path.read_bytes()
        with pytest.raises(StateError, match=message):
            open_store(str(path), "dq")
        assert path.read_bytes() == before
    with pytest.raises(StateError, match="no state"):
        existing_name(str(tmp_path / "missing.db"), None)
    assert not (tmp_path / "missing.db").exists()


def test_an_unreachable_redis_is_named_without_its_password():
    port = free_port()
    with pytest.raises(UnavailableError, match=f"127.0.0.1:{port}") as raised:
        open_store(f"redis://:hunter2@127.0.0.1:{port}", "dq")
    assert "hunter2" not in str(raised.value)


def test_redis_settings_that_lose_state_are_refused_or_warned_of():
    with RedisServer() as server, redis.from_url(server.url) as client:
        with closing(open_store(server.url, "dq")) as store:
            client.config_set("appendonly", "yes", "appendfsync", "always")
            assert store.warnings() == []
            client.config_set("appendfsync", "everysec")
            assert "appendfsync everysec" in store.warnings()[0]
            client.config_set("appendonly", "no")
            assert "no append-only file" in store.warnings()[0]
        client.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(StateError, match=r"allkeys-lru.*noeviction"):
            open_store(server.url, "dq")


def test_a_redis_that_a_crash_would_empty_is_read_but_not_written():
    with (
        RedisServer({"appendonly": "no"}) as server,
        closing(open_store(f"{server.url}?durable=no", "dq")) as careless,
        closing(open_store(server.url, "dq")) as store,
    ):
        write(careless, {b"a": b"1"})
        with pytest.raises(StateError, match=r"appendonly yes.*durable=no"):
            write(store, {b"a": b"2"})
        assert store.read("nodes", [b"a"]) == [b"1"]
    with RedisServer() as server, closing(open_store(server.url, "dq")) as store:
        write(store, {b"a": b"1"})
        server.call("CONFIG", "SET", "appendonly", "no")
        with pytest.MonkeyPatch.context() as patch, pytest.raises(StateError, match="appendonly"):
            patch.setattr(redis_connection, "INFO_SECONDS", 0)
            write(store, {b"a": b"2"})
        server.call("CONFIG", "SET", "appendonly", "yes")
        assert write(store, {b"a": b"3"})


def test_a_full_redis_refuses_whole_commits_but_lets_the_outbox_drain():
    with (
        RedisServer() as server,
        redis.from_url(server.url) as client,
        closing(open_store(server.url, "dq")) as store,
    ):
        position = write(store, {}, [("golden", b"k", b"v")])
        client.config_set("maxmemory", 1)
        with pytest.raises(UnavailableError, match="out of memory"):
            write(store, {b"a": b"1"})
        assert store.hold_lease("relay", "one", 60)
        store.trim_outbox(position)
        assert (store.position(), store.count("nodes"), store.outbox_length()) == (position, 0, 0)
        client.config_set("maxmemory", 0)
        assert write(store, {b"a": b"1"})


def test_a_cluster_is_not_taken_for_one_server():
    settings = {"cluster-enabled": "yes", "cluster-port": free_port()}
    with RedisServer(settings) as server, pytest.raises(StateError, match=r"redis\+cluster"):
        open_store(server.url, "dq")


def test_one_server_may_demand_that_each_command_keeps_to_one_slot(monkeypatch):
    """A sharding proxy does, and so does a cluster of one node."""
    monkeypatch.setattr(redis_connection.RedisConnection, "_check_server", lambda *_: None)
    with RedisServer({"cluster-enabled": "yes", "cluster-port": free_port()}) as server:
        server.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        assert poll(lambda: server.info("CLUSTER", "INFO")["cluster_state"] == "ok", 30)
        with (
            closing(open_store(server.url, "dq")) as store,
            closing(open_store(server.url, "dq~new")) as new,
        ):
            write(new, {b"a": b"rebuilt"})
            position = write(store, {b"a": b"1"}, [("golden", b"k", b"v")])
            assert store.adopt(position, new, ["nodes"])
            new.destroy()
            store.trim_outbox(position)
            assert list(store.scan("nodes")) == [[(b"a", b"rebuilt")]]
        assert state_names(server.url) == ["dq"] and not server.call("KEYS", "dq~*")
        # This is the key by which earlier releases refuse a state.
        assert int(server.call("GET", "dq:format")) == FORMAT_VERSION


def test_the_documented_acl_is_enough_and_a_narrower_one_leaves_no_half_commit():
    manual = (Path(__file__).parents[2] / "docs/how-to/deployment.md").read_text()
    rule, _ = re.findall(r"^ACL SETUSER .*", manual, re.MULTILINE)
    with RedisServer() as server, redis.from_url(server.url) as client:
        client.execute_command(*rule.split())
        url = server.url.replace("//", "//stream-dq:PASSWORD@").replace("/0", "/1")
        with closing(open_store(url, "dq")) as store, closing(open_store(url, "dq~new")) as new:
            write(new, {b"a": b"1", b"b": None})
            with store.exclusive():
                position = write(store, {}, [("golden", b"k", b"v")], {"inserted": 1})
                assert store.adopt(position, new, ["nodes"])
            new.destroy()
            assert (existing_name(url, None), store.warnings()) == ("dq", [])
            assert store.read_outbox(0, 1) and store.written_since(0) == (position, [])
            store.trim_outbox(position)
            for command in ("hset", "hdel", "hincrby", "xadd", "set"):
                client.execute_command("ACL", "SETUSER", "stream-dq", f"-{command}")
                with pytest.raises(StateError, match=command.upper()):
                    write(store, {b"a": None, b"c": b"3"}, counts={"inserted": 1})
                client.execute_command("ACL", "SETUSER", "stream-dq", f"+{command}")
                assert list(store.scan("nodes")) == [[(b"a", b"1")]]


def test_a_redis_that_turns_replica_is_waited_for():
    with (
        RedisServer() as server,
        RedisServer({"requirepass": "so-that-nothing-syncs"}) as primary,
        redis.from_url(server.url) as client,
        closing(open_store(server.url, "dq")) as store,
        ThreadPoolExecutor() as pool,
    ):
        blocked = pool.submit(store.read_outbox, 0, 1, wait=30)
        assert poll(lambda: client.info()["blocked_clients"], 30)
        client.replicaof("127.0.0.1", primary.port)
        assert isinstance(blocked.exception(), UnavailableError)
        with pytest.raises(UnavailableError):
            write(store, {b"a": b"1"})
        client.config_set("replica-serve-stale-data", "no")
        with pytest.raises(UnavailableError):
            store.position()
        client.replicaof("no", "one")
        assert write(store, {b"a": b"1"})


def test_a_connection_that_redis_closed_as_idle_is_not_used(monkeypatch):
    monkeypatch.setattr(redis_connection, "IDLE_SECONDS", 0)
    with (
        RedisServer() as server,
        redis.from_url(server.url) as client,
        closing(open_store(server.url, "dq")) as store,
    ):
        assert client.client_kill_filter(_type="normal", skipme=True) == 1
        assert store.position() == 0


def test_sqlite_refuses_a_name_that_differs_from_another_only_by_case(tmp_path):
    url = str(tmp_path / "state.db")
    open_store(url, "crm").close()
    with pytest.raises(StateError, match=r'"crm".*"CRM"'):
        open_store(url, "CRM")


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(StateError, match=r"3\.25 or later"):
        open_store(str(tmp_path / "state.db"), "dq")
