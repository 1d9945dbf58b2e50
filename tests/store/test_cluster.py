"""A state on a real Redis Cluster: where it lies, and what it survives."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from stream_dq import Resolver
from stream_dq.errors import LossError, StateError, UnavailableError
from stream_dq.store import parcels, redis_servers, sharded
from stream_dq.store.base import Commit
from stream_dq.store.buckets import bucket_prefixes, split_keys
from stream_dq.store.opening import existing_name, open_store
from stream_dq.store.replay import Replayer
from tests.faults.load import FIELDS, Records
from tests.services.redis_groups import RedisCluster
from tests.services.servers import HOST, make_certificate

ROWS = {b"key %d" % number: b"value %d" % number for number in range(3000)}


def write(store, rows, table="nodes"):
    return store.commit(store.position(), Commit({table: rows}))


def everything(store, table="nodes"):
    return sorted(row for page in store.scan(table) for row in page)


def keys_of(cluster, pattern):
    return [(node, key) for node in cluster.nodes for key in node.call("KEYS", pattern)]


@pytest.fixture
def stores(cluster_url, name):
    with (
        closing(open_store(cluster_url, name)) as one,
        closing(open_store(cluster_url, name)) as two,
    ):
        yield one, two


def test_no_primary_holds_more_than_half_of_a_state(redis_cluster, name, tmp_path):
    (spec := tmp_path / "spec.toml").write_text(f'name = "{name}"\n{FIELDS}')
    records = Records(1)
    with Resolver(spec, redis_cluster.url) as resolver:
        resolver.upsert_many(("records", str(n), records.fields()) for n in range(1500))
    sizes = dict.fromkeys(redis_cluster.nodes, 0)
    for node in sizes:
        total = "local n = 0 for _, k in ipairs(redis.call('KEYS', ARGV[1])) do "
        total += "n = n + redis.call('MEMORY', 'USAGE', k, 'SAMPLES', 0) end return n"
        sizes[node] = node.call("EVAL", total, 0, f"{name}:*")
    assert 0 < max(sizes.values()) < sum(sizes.values()) / 2


def test_the_places_of_rows_never_change():
    """They are part of the stored format."""
    assert split_keys([b"c1", b"identity"]) == {161: [b"c1"], 196: [b"identity"]}
    assert bucket_prefixes("dq")[::255] == ["dq:{460}:", "dq:{430}:"]


@pytest.mark.parametrize("limit", [1, 7, 100])
def test_pages_give_every_row_whether_buckets_are_smaller_or_larger(stores, limit):
    store, _ = stores
    crowded = split_keys([b"%d" % number for number in range(60_000)])[255]
    rows = {**dict(list(ROWS.items())[:300]), **dict.fromkeys(crowded, b"x" * 100)}
    write(store, rows)
    found, cursor = store.page("nodes", "", limit)
    while cursor:
        page, cursor = store.page("nodes", cursor, limit)
        found += page
    assert sorted(found) == sorted(rows.items())


def test_a_scan_gives_every_row_once_though_its_bucket_moves(name):
    crowded = split_keys([b"%d" % number for number in range(1_300_000)])[0]
    prefix = bucket_prefixes(name)[0]
    with RedisCluster() as cluster, closing(open_store(cluster.url, name)) as store:
        write(store, dict.fromkeys(crowded, b"row"))
        found = next(scan := store.scan("nodes"))
        assert len(found) < len(crowded)
        source = cluster.primary_of(prefix)
        cluster.move_slot(prefix, next(node for node in cluster.nodes if node is not source))
        found += [row for page in scan for row in page]
    assert sorted(key for key, _ in found) == sorted(crowded)


def test_an_entry_that_is_trimmed_while_the_log_is_read_is_no_loss(stores, monkeypatch):
    writer, reader = stores
    monkeypatch.setattr(sharded, "TRIM_SECONDS", 3600)
    writer.expect(commit := Commit({"nodes": {b"c1": b"sent ahead"}}))
    first = writer.commit(0, commit)
    monkeypatch.setattr(writer, "_confirm", lambda _: None)
    write(writer, {b"identity": b"not applied"})
    unwrap = reader._replayer._parcels.unwrap

    def after_a_trim(*arguments):
        writer._call("XTRIM", writer._key("redo"), "MINID", first + 1)
        writer._parcels.release(first)
        return unwrap(*arguments)

    monkeypatch.setattr(reader._replayer._parcels, "unwrap", after_a_trim)
    assert reader.read_from_position([("nodes", [b"identity"])])[1] == [[b"not applied"]]


def test_a_reader_applies_the_commits_of_a_writer_that_died(stores, monkeypatch):
    writer, reader = stores
    with monkeypatch.context() as patch:
        patch.setattr(Replayer, "apply", lambda *_: 1 / 0)
        for rows in (ROWS, {b"key 1": None, b"key 2": b"changed"}):
            with pytest.raises(ZeroDivisionError):
                write(writer, rows)
    found = reader.read_from_position([("nodes", [b"key 0", b"key 1", b"key 2"])])[1]
    assert found == [[b"value 0", None, b"changed"]]
    assert reader.count("nodes") == len(ROWS) - 1


@pytest.mark.parametrize("writer_dies", [False, True])
def test_a_commit_may_differ_from_the_one_expected(stores, monkeypatch, writer_dies):
    writer, reader = stores
    write(writer, {b"kept": b"old", b"gone": b"old"})
    events = [("golden", b"c%d" % number, b"{}") for number in range(4)]
    expected = {"nodes": {b"kept": None, b"same": b"1", b"other": b"1"}, "blocks": {b"b": b"1"}}
    writer.expect(Commit(expected, events[:3]))
    rows = {"nodes": {b"same": b"1", b"other": b"2", b"gone": None}, "meta": {b"m": b"1"}}
    commit, position = Commit(rows, [events[2], events[3], events[0]]), writer.position()
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        if writer_dies:
            patch.setattr(Replayer, "apply", lambda *_: 1 / 0)
        writer.commit(position, commit)
    assert reader.read_outbox(position, 9) == [(commit.end(position), commit.events)]
    assert reader.written_since(position)[1] == commit.keys()
    assert everything(reader) == [(b"kept", b"old"), (b"other", b"2"), (b"same", b"1")]
    assert (everything(reader, "blocks"), everything(reader, "meta")) == ([], [(b"m", b"1")])


def test_what_is_sent_ahead_is_kept_only_while_it_is_needed(
    redis_cluster, name, stores, monkeypatch
):
    store, other = stores
    commit = Commit({"nodes": {b"a": b"secret"}}, [("golden", b"c1", b"secret")])

    def kept():
        other._trim()
        return sum(
            node.call("HLEN", key) for node, key in keys_of(redis_cluster, f"{name}:*:parcels")
        )

    with monkeypatch.context() as patch:
        patch.setattr(parcels, "UNCLAIMED_SECONDS", -1)
        store.expect(commit)
    assert kept() == 0 and store.commit(0, commit) is None
    store.expect(commit)
    assert kept() == 2
    position = store.commit(0, commit)
    assert kept() == 2 and other.read_outbox(0, 9) == [(position, commit.events)]
    other.trim_outbox(position)
    assert kept() == 0 and everything(other) == [(b"a", b"secret")]

    store.expect(commit)
    store.commit(position, commit)
    ((node, key),) = keys_of(redis_cluster, f"{name}:*:parcels")
    node.call("DEL", key)
    with pytest.raises(LossError):
        other.read_outbox(0, 9)


def test_a_commit_waits_for_the_one_before_it_in_each_bucket(stores, monkeypatch):
    one, two = stores
    two.position()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Replayer, "apply", lambda *_: 1 / 0)
        write(one, ROWS)
    write(two, dict.fromkeys(list(ROWS)[1:]))
    assert everything(one) == [(b"key 0", b"value 0")]


def test_the_log_keeps_no_values_once_the_buckets_hold_them(redis_cluster, name):
    with closing(open_store(redis_cluster.url, name)) as store:
        write(store, {b"a": b"secret"})
    ((node, key),) = keys_of(redis_cluster, f"{name}:*:redo")
    assert node.call("XLEN", key) == 0


def test_tables_are_adopted_whole_though_the_adopter_dies(redis_cluster, name, stores, monkeypatch):
    old, reader = stores
    write(old, {b"old": b"1"})
    write(old, {b"kept": b"1"}, "retired")
    with closing(open_store(redis_cluster.url, f"{name}~new")) as new:
        write(new, ROWS)
        before, apply = reader.position(), Replayer.apply
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Replayer, "apply", lambda *a: (apply(*a[:3], range(100)), 1 / 0))
            old.adopt(before, new, ["nodes"])
        # Whoever tidies up afterwards has not read the adopting state.
        new.destroy()
    assert reader.written_since(before)[1] is None
    assert everything(reader) == sorted(ROWS.items())
    assert everything(reader, "retired") == [(b"kept", b"1")]
    assert keys_of(redis_cluster, f"{name}~new:*") == []


def test_a_removal_that_was_cut_short_is_finished(redis_cluster, name, stores, monkeypatch):
    store, _ = stores
    write(store, ROWS)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(sharded, "TABLES", None)
        store.destroy()
    with closing(open_store(redis_cluster.url, name)) as again:
        assert (again.position(), keys_of(redis_cluster, f"{name}:*")) == (0, [])


@pytest.mark.parametrize("lost", ["a bucket", "the log"])
def test_a_loss_stops_every_writer_until_it_is_restored(redis_cluster, name, stores, lost):
    one, two = stores
    prefix = bucket_prefixes(name)[7] if lost == "a bucket" else f"{name}:{{{name}}}:"

    def backup():
        found = keys_of(redis_cluster, f"{prefix}*")
        return [(node, key, node.call("DUMP", key)) for node, key in found]

    def restore(copy):
        for node, key, value in copy:
            node.call("RESTORE", key, 0, value, "REPLACE")

    write(one, ROWS)
    early = backup()
    write(one, dict.fromkeys(ROWS, b"later"))
    one.close()
    position, late = two.position(), backup()
    restore(early)
    with closing(open_store(redis_cluster.url, name)) as newcomer, pytest.raises(LossError):
        newcomer.read("nodes", [b"key 0"])
    for at in (position, 0):
        with pytest.raises(LossError, match="recover --force"):
            two.commit(at, Commit({"meta": {b"elsewhere": b"1"}}))
    restore(late)
    assert write(two, {b"key 0": b"mended"})
    assert one.read("nodes", [b"key 0", b"key 1"]) == [b"mended", b"later"]


@pytest.mark.parametrize(
    "key",
    ["nodes", "bucket's position", "head", "position", "format", "counters", "outbox", "sizes"],
)
def test_any_one_lost_key_fences_the_writers_until_it_is_back(
    redis_cluster, name, stores, key, monkeypatch
):
    one, two = stores
    position = one.commit(0, Commit({"nodes": ROWS}, [("golden", b"c1", b"{}")], {"inserted": 1}))
    assert two.count("nodes") == len(ROWS) and two.counters() == {"inserted": 1}
    bucket = bucket_prefixes(name)[7]
    in_bucket = {"nodes": f"{bucket}nodes", "bucket's position": f"{bucket}position"}
    key = in_bucket.get(key, f"{name}:{{{name}}}:{key}")
    one.close()
    node = redis_cluster.primary_of(key)
    kept = node.call("DUMP", key)
    node.call("DEL", key)
    monkeypatch.setattr(sharded, "CHECK_SECONDS", 0)
    with pytest.raises(LossError, match="recover --force"):
        two.read_from_position([("nodes", list(ROWS))])
    with pytest.raises(LossError):
        one.commit(position, Commit({"meta": {b"elsewhere": b"1"}}))
    node.call("RESTORE", key, 0, kept, "REPLACE")
    assert write(one, {b"key 0": b"mended"})


def test_a_write_does_not_cover_up_lost_rows(redis_cluster, name, stores):
    store, _ = stores
    write(store, ROWS)
    key = f"{bucket_prefixes(name)[7]}nodes"
    redis_cluster.primary_of(key).call("DEL", key)
    with pytest.raises(LossError):
        write(store, {split_keys(list(ROWS))[7][0]: b"again"})


def test_a_state_of_format_2_keeps_plain_positions_until_it_is_rebuilt(redis_cluster, name):
    def positions():
        keys = (f"{prefix}position" for prefix in bucket_prefixes(name)[:8])
        return [redis_cluster.primary_of(key).call("GET", key) for key in keys]

    redis_cluster.primary_of(f"{{{name}}}").call("SET", f"{name}:{{{name}}}:format", 2)
    with (
        closing(open_store(redis_cluster.url, name)) as old,
        closing(open_store(redis_cluster.url, f"{name}~new")) as new,
    ):
        position = write(old, ROWS, "retired")
        assert set(positions()) == {b"%d" % position}
        assert old.adopt(position, new, ["nodes"])
        key = f"{bucket_prefixes(name)[7]}retired"
        redis_cluster.primary_of(key).call("DEL", key)
        with pytest.raises(LossError):
            everything(old, "retired")


def test_commits_go_on_while_a_node_is_added_and_slots_move(monkeypatch):
    moving = True

    def count_up(url):
        """Each commit reads every row, and adds one to it."""
        keys, commits = list(ROWS)[:400], 0
        with closing(open_store(url, "dq")) as store:
            while moving:
                position, (rows,) = store.read_from_position([("nodes", keys)])
                raised = {k: b"%d" % (int(row or 0) + 1) for k, row in zip(keys, rows, strict=True)}
                commits += bool(store.commit(position, Commit({"nodes": raised})))
        return commits

    with RedisCluster({"appendfsync": "no"}) as cluster, ThreadPoolExecutor() as pool:
        writers = [pool.submit(count_up, cluster.url) for _ in range(2)]
        try:
            added = cluster.add_primary()
            for prefix in ["dq:{dq}:", *bucket_prefixes("dq")[::12]]:
                cluster.move_slot(prefix, added)
        finally:
            moving = False
        commits = sum(writer.result() for writer in writers)
        with closing(open_store(cluster.url, "dq")) as store:
            assert {row for _, row in everything(store)} == {b"%d" % commits}
            assert commits > 2 and added.call("DBSIZE") > 20

            def is_waited_for():
                with pytest.raises(UnavailableError, match="still moving"):
                    store.count("nodes")

            monkeypatch.setattr(redis_servers, "MOVING_SECONDS", 0.05)
            cluster.move_slot(bucket_prefixes("dq")[0], cluster.nodes[0], is_waited_for)
            assert store.count("nodes") == 400


def test_tls_a_password_and_the_documented_acl(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/how-to/deployment.md").read_text()
    rule, _ = re.findall(r"^ACL SETUSER .*", manual, re.MULTILINE)
    # The nodes announce addresses, and their certificate has only a name.
    pem, other = (make_certificate(tmp_path / f"{n}.pem", "DNS:localhost") for n in range(2))
    with RedisCluster({"requirepass": "hunter2"}, tls=pem) as cluster:
        for node in cluster.nodes:
            node.call(*rule.split())

        def url(login="stream-dq:PASSWORD", trusted=pem, host="localhost"):
            address = cluster.url.replace("//", f"//{login}@").replace(HOST, host)
            return f"{address}?ssl_ca_certs={trusted}&ssl_certfile={pem}"

        with closing(open_store(url(), "dq")) as store, closing(open_store(url(), "dq~new")) as new:
            write(new, ROWS)
            assert store.adopt(0, new, ["nodes"])
            new.destroy()
            assert everything(store) == sorted(ROWS.items())
            assert (existing_name(url(), None), store.warnings()) == ("dq", [])
        with pytest.raises(StateError, match="refused the password") as raised:
            open_store(url(":wrong-one"), "dq")
        assert "wrong-one" not in str(raised.value)
        for wrong in (url(trusted=other), url(host=HOST), url(host=HOST) + "&ssl_names=a.test"):
            with pytest.raises(StateError, match="certificate verify failed"):
                open_store(wrong, "dq")
        open_store(url(host=HOST) + "&ssl_names=a.test,localhost", "dq").close()


def test_one_primary_without_an_append_only_file_stops_all_writes():
    with RedisCluster() as cluster:
        log = cluster.primary_of("{dq}")
        other = next(node for node in cluster.nodes if node is not log)
        other.call("CONFIG", "SET", "appendonly", "no")
        with closing(open_store(cluster.url, "dq")) as store:
            with pytest.raises(UnavailableError, match=f":{other.port} has neither"):
                write(store, ROWS)
            assert store.position() == 0


def test_a_url_of_the_wrong_kind_says_which_to_write(redis_url, cluster_url):
    one = redis_url.removesuffix("/0")
    for url, advice in [
        (one.replace("redis", "redis+cluster"), "not a Redis Cluster. Write redis://"),
        (one.replace("redis", "redis+sentinel") + "/dq", "refused a command.*SENTINEL"),
        (one.replace("redis", "redis+sentinel"), "not valid.*/SERVICE"),
        (cluster_url.replace("+cluster", ""), "not valid. Write redis://"),
        (f"{cluster_url}/3", r"not valid. Write redis\+cluster"),
        (f"{cluster_url}?replicas=some", "not valid"),
        (f"{cluster_url}?durable=maybe", "not valid"),
        (f"{cluster_url}?replcias=1", "not valid"),
        (cluster_url.replace("+", "-"), r"write redis\+cluster"),
    ]:
        with pytest.raises(StateError, match=advice):
            open_store(url, "dq")
