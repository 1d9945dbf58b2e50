"""A lost Redis, made again from the topics."""

import json
import shutil
from contextlib import suppress

import pytest
import redis
from msgspec.structs import replace

from stream_dq import Resolver
from stream_dq.engine.commit.meta import fingerprint
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.stewardship.erasure import forget
from stream_dq.errors import StateError
from stream_dq.events import ChangelogEvent, encode
from stream_dq.kafka.admin import recovery
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.replacing import open_second_state
from stream_dq.migration.verify import verify
from stream_dq.records import Origin, Ref, Reject
from stream_dq.store.opening import has_second_state
from stream_dq.store.redis import RedisStore
from tests.faults.rig import Rig
from tests.kafka.people import clusters_of, pairs, person
from tests.kafka.recovering import lose_state, publish, recovered, waiting
from tests.services import RedisServer


@pytest.fixture
def own_redis():
    with RedisServer() as server:
        yield server


def empty(server):
    with redis.Redis.from_url(server.url) as client:
        client.flushall()


def test_subscribers_notice_neither_a_rollback_nor_an_emptied_redis(
    tmp_path, name, brokers, own_redis
):
    """Each loss comes with commits that were not published, and input that was not read."""
    with Rig(tmp_path, name, brokers, own_redis.url, seed=3) as rig:

        def lose(damage):
            rig.add_worker()
            rig.heal()
            for _ in range(15):
                rig.load.burst()
            rig.heal()
            rig.wait(lambda: rig.load.try_deciding("merge"), "a decision")
            rig.load.steward = None
            rig.drain()  # No topic could bring back a decision that was never published.
            rig.traps.set("outbox read", "kill")
            rig.wait(rig.traps.victim, "the relay to die")
            rig.workers.pop().kill()
            for _ in range(5):
                rig.load.burst()
            rig.load.flush()
            damage()
            rig.run("recover", *rig.topic_options, "--state", rig.state)
            rig.reopen()

        def roll_back():
            own_redis.kill()
            shutil.copytree(tmp_path / "backup", own_redis.folder, dirs_exist_ok=True)
            own_redis.start()

        lose(lambda: empty(own_redis))
        shutil.copytree(own_redis.folder, tmp_path / "backup")
        lose(roll_back)
        rig.add_worker()
        rig.heal()
        rig.settle()
        checker = rig.judge(each_commit=False)

        assert +checker.counts == {}
        assert checker.decisions and rig.input.bad
        for record, cluster_id in checker.membership.items():
            assert rig.steward.cluster_of(*record.split(":")).cluster_id == cluster_id
    with Engine.open(None, own_redis.url, name) as engine:
        assert verify(engine).differences == 0


def test_nothing_is_published_again_and_old_ids_still_resolve(make_pipeline, own_redis):
    pipeline = make_pipeline(state=own_redis.url)
    publish(pipeline, [*pairs(range(5)), ("bad", b"{")])
    with pytest.raises(StateError, match="nothing to recover"):
        recovered(pipeline)
    before = {key: event["cluster_id"] for key, event in pipeline.table("membership").items()}
    with Resolver(state=pipeline.state) as resolver:
        resolver.decide("merge", [("records", "a0"), ("records", "a1")], who="ann")
        made = resolver.decisions()
    publish(pipeline, [])
    golden = pipeline.table("golden")
    assert len(golden) == 4

    empty(own_redis)
    status = json.loads(pipeline.run("recover", "--json").stdout)

    assert (status["records"], status["clusters"], waiting(pipeline)) == (10, 4, [])
    with Resolver(state=pipeline.state) as resolver:
        assert resolver.decisions() == made
        assert {each.cluster_id: each.version for each in resolver.clusters()} == {
            id: event["version"] for id, event in golden.items()
        }
        assert resolver.cluster(before["records:a0"]) == resolver.cluster(before["records:a1"])
        assert resolver.upsert("records", "new", person(9)).cluster_id not in before.values()


def test_records_that_the_changelog_lacks_stop_it_unless_allowed(make_pipeline, own_redis):
    pipeline = make_pipeline(state=own_redis.url)
    publish(pipeline, [(str(n), person(n)) for n in range(3)])
    last = [each for each in pipeline.read("changelog") if each.key() == b"records:0"][-1]
    pipeline.send([("records:0", None)], "changelog", headers=last.headers())
    empty(own_redis)

    with pytest.raises(StateError, match=r"lacks 1 published records, such as records:0.*missing"):
        recovered(pipeline)
    assert recovered(pipeline, allow_missing=True).records == 2

    publish(pipeline, [])
    assert set(pipeline.table("membership")) == {"records:1", "records:2"}
    assert len(pipeline.table("golden")) == 2


def killed(*_):
    raise KeyboardInterrupt


def merging_nothing(spec):
    return replace(spec, match=replace(spec.match, match_cutoff=100.0))


@pytest.mark.parametrize("with_old_file", [True, False])
def test_it_uses_the_spec_of_the_last_rebuild(make_pipeline, own_redis, with_old_file):
    pipeline = make_pipeline(state=own_redis.url)
    worker = pipeline.start_worker()
    pipeline.send(pairs(range(2)))
    pipeline.settle()
    pipeline.spec = merging_nothing(pipeline.spec)
    rebuild(pipeline.state, pipeline.spec)
    pipeline.settle()
    assert worker.stop() == 0
    empty(own_redis)
    if not with_old_file:
        del pipeline.environment["STREAM_DQ_SPEC"]

    result = pipeline.run("recover", "--json", "--name", pipeline.spec.name)

    assert ("without --spec" in result.stderr) == with_old_file
    assert (json.loads(result.stdout)["clusters"], waiting(pipeline)) == (4, [])
    with Engine.open(None, pipeline.state) as engine:
        assert fingerprint(engine.spec) == fingerprint(pipeline.spec)


def test_a_spec_is_published_with_the_first_commit_after_a_killed_rebuild(pipeline, monkeypatch):
    publish(pipeline, pairs(range(2)))
    new = merging_nothing(pipeline.spec)

    monkeypatch.setattr("stream_dq.migration.replacing._break_log", killed)
    with pytest.raises(KeyboardInterrupt):
        rebuild(pipeline.state, new)
    with Resolver(state=pipeline.state, name=new.name) as resolver:
        resolver.upsert("records", "new", person(9))
    with Engine.open(new, pipeline.state) as engine:
        [(_, events)] = engine.store.read_outbox(0, 1000)
    assert b":spec 0" in [key for _, key, _ in events]


def test_a_large_spec_goes_in_pieces_and_leaves_none_behind(make_pipeline, own_redis):
    pipeline = make_pipeline(state=own_redis.url)
    small = pipeline.spec
    worker = pipeline.start_worker()
    pipeline.send(pairs(range(2)))
    pipeline.settle()

    def pieces_after_rebuilding(spec):
        rebuild(pipeline.state, spec)
        pipeline.spec = spec
        pipeline.settle()
        return {key for key in pipeline.table("changelog") if key.startswith(":spec")}

    large = replace(small, files={"table.csv": "Zoë,Zoe\n" * 150_000})
    assert len(pieces_after_rebuilding(large)) == 4
    assert max(len(each) for each in pipeline.read("changelog")) < 1_000_000
    assert Changelog(pipeline.connection, small).spec.files == large.files
    assert pieces_after_rebuilding(small) == {":spec 0"}
    assert worker.stop() == 0


def test_a_changelog_without_a_spec_needs_the_right_file(make_pipeline, own_redis):
    """As release 0.2.0 left it: with the spec's fingerprint alone."""
    pipeline = make_pipeline(state=own_redis.url)
    publish(pipeline, pairs(range(2)))
    right, headers = pipeline.spec, pipeline.read("changelog")[-1].headers()
    note = encode(ChangelogEvent({}, row=fingerprint(right).encode()))
    pipeline.send([(":spec 0", None), (":note spec", note)], "changelog", headers=headers)
    empty(own_redis)

    pipeline.spec = merging_nothing(right)
    with pytest.raises(StateError, match=r"does not hold the spec.*--allow-missing"):
        recovered(pipeline)
    assert recovered(pipeline, allow_missing=True).clusters == 4
    empty(own_redis)
    pipeline.spec = right
    assert recovered(pipeline).clusters == 2

    publish(pipeline, [])
    assert fingerprint(Changelog(pipeline.connection, right).spec) == fingerprint(right)


def test_a_second_recovery_stops_the_first_from_switching(make_pipeline, own_redis, monkeypatch):
    pipeline = make_pipeline(state=own_redis.url)
    publish(pipeline, pairs(range(2)))
    empty(own_redis)
    switch = recovery.switch

    def overtaken(*arguments):
        open_second_state(pipeline.state, Plan(pipeline.spec), resume=False).close()
        switch(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StateError):
        patch.setattr(recovery, "switch", overtaken)
        recovered(pipeline)
    assert recovered(pipeline).records == 4


def test_it_can_be_run_again_after_dying_at_any_commit(make_pipeline, own_redis, monkeypatch):
    pipeline = make_pipeline(state=own_redis.url)
    publish(pipeline, pairs(range(3)))
    pipeline.send([*pairs([3]), ("bad", b"{")])
    empty(own_redis)
    commit, deaths = RedisStore.commit, []

    def dying(store, position, draft):
        """Once before each commit to the state that workers use."""
        step = sorted(draft.keys()), bool(draft.skip)
        if "~" not in store._prefix and step not in deaths:
            deaths.append(step)
            raise KeyboardInterrupt
        return commit(store, position, draft)

    with monkeypatch.context() as patch:
        patch.setattr(RedisStore, "commit", dying)
        with pytest.raises(StateError, match="nothing to recover"):
            for _ in range(30):
                with suppress(KeyboardInterrupt):
                    recovered(pipeline)

    assert len(deaths) > 6
    publish(pipeline, [])
    assert pipeline.clusters() == clusters_of(range(4))
    assert [len(pipeline.read(each)) for each in ("golden", "membership", "rejects")] == [4, 8, 1]


@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_a_second_run_removes_the_second_state_that_a_switch_left(
    make_pipeline, store, tmp_path, monkeypatch
):
    """On SQLite it has the tables that were replaced, with whoever was erased since."""
    pipeline = make_pipeline(state=str(tmp_path / "state.db") if store == "sqlite" else None)
    publish(pipeline, pairs(range(2)))
    lose_state(pipeline)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("stream_dq.migration.replacing._break_log", killed)
        recovered(pipeline)
    assert has_second_state(pipeline.state, pipeline.spec.name)

    assert recovered(pipeline).records == 4
    assert not has_second_state(pipeline.state, pipeline.spec.name)


def test_with_force_it_publishes_what_the_output_topics_lost(pipeline):
    publish(pipeline, pairs(range(3)))
    golden, admin = pipeline.table("golden"), pipeline.connection.admin()
    admin.delete_topics([pipeline.topic("golden")])[pipeline.topic("golden")].result()
    pipeline.create_topics()

    recovered(pipeline, force=True)
    assert waiting(pipeline) == ["golden"] * 3

    publish(pipeline, [])
    assert pipeline.table("golden") == golden


@pytest.mark.parametrize("killed_at", [None, "trim_outbox", "adopt"])
def test_with_force_a_waiting_erasure_and_reject_are_still_published(
    pipeline, killed_at, monkeypatch
):
    publish(pipeline, pairs(range(2)))
    with Engine.open(None, pipeline.state, pipeline.spec.name) as engine:
        forget(engine, [Ref("records", "a0")])
        engine.apply([Reject(Origin("elsewhere", 7, 0, b"bad", b"{"), "it is not JSON")])
    if killed_at:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(RedisStore, killed_at, killed)
            recovered(pipeline, force=True)

    recovered(pipeline, force=True)

    publish(pipeline, [])
    assert pipeline.table("records").keys() == {"b0", "a1", "b1"}
    assert [each.key() for each in pipeline.read("rejects")] == [b"bad"]


def test_a_watch_lists_hits_are_not_told_again_and_a_cleared_one_stays_so(make_pipeline, own_redis):
    extra = '[sources.records]\n[sources.list]\n[reference]\nsource = "list"\nmode = "screen"'
    pipeline = make_pipeline(extra, state=own_redis.url)
    pipeline.send([(str(n), person(n)) for n in range(3)], "records.list")
    publish(pipeline, pairs(range(1, 5)))
    with Resolver(state=pipeline.state) as resolver:
        cleared = resolver.decide("reject", [("list", "1"), ("records", "b1")], who="ann")
    publish(pipeline, [])
    empty(own_redis)

    status = recovered(pipeline)

    assert (status.reviews, waiting(pipeline)) == (3, [])
    with Resolver(state=pipeline.state) as resolver:
        assert resolver.decisions()[0].evidence == cleared.evidence > 0


def test_reference_matches_are_not_told_again(make_pipeline, own_redis):
    extra = '[sources.records]\n[sources.list]\n[reference]\nsource = "list"'
    pipeline = make_pipeline(extra, state=own_redis.url)
    pipeline.send([(str(n), person(n)) for n in range(3)], "records.list")
    publish(pipeline, pairs(range(1, 5)))
    assert {each.key() for each in pipeline.read("matches")} >= {b"list:1", b"records:b1"}
    empty(own_redis)

    status = recovered(pipeline)

    assert (status.records, waiting(pipeline)) == (11, [])


@pytest.mark.parametrize("history", ["streamed", "before any worker", "rebuilt", "intact"])
def test_a_retired_id_still_follows_its_own_records_in_a_split(pipeline, history):
    """The retired id has most of the records, in a node that keeps them in pages."""
    if history != "before any worker":
        publish(pipeline, [])
    with Resolver(pipeline.environment["STREAM_DQ_SPEC"], pipeline.state) as resolver:
        older = resolver.upsert("records", "old", person(0)).cluster_id
        for number in range(70):
            retired = resolver.upsert("records", f"new{number}", person(1)).cluster_id
        resolver.decide("merge", [("records", "old"), ("records", "new7")], who="ann")
        assert resolver.cluster(retired).cluster_id == older
    if history == "rebuilt":
        fields = {name: each for name, each in pipeline.spec.fields.items() if name != "phone"}
        pipeline.spec = replace(pipeline.spec, fields=fields)
        rebuild(pipeline.state, pipeline.spec)
        del pipeline.environment["STREAM_DQ_SPEC"]
        pipeline.environment["STREAM_DQ_NAME"] = pipeline.spec.name
    publish(pipeline, [])
    if history != "intact":
        lose_state(pipeline)

    recovered(pipeline, force=history == "intact")

    assert waiting(pipeline) == []
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        resolver.undo(1, who="ann")
        assert resolver.cluster_of("records", "old").cluster_id == older
        returned = resolver.cluster(retired)
        assert (returned.cluster_id, returned.size, returned.version) == (retired, 70, 71)
        for record in returned.records:
            resolver.delete(record.source, record.id)
        assert resolver.cluster(retired) is None
    publish(pipeline, [])
    assert not [key for key in pipeline.table("changelog") if key.startswith(":owners")]
    assert pipeline.table("changes")[retired]["new_ids"] == [""]
