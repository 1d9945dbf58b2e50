from contextlib import closing, contextmanager
from itertools import count

import pytest
from msgspec.structs import replace

from stream_dq.api.resolver import Resolver
from stream_dq.engine.commit import cluster_pages, fence, meta
from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_alone
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.stewardship import decisions
from stream_dq.errors import InputError, SpecError, StateError, UnavailableError
from stream_dq.events import encode
from stream_dq.migration import announcing, following, naming, reading_ahead
from stream_dq.migration import rebuild as rebuilding
from stream_dq.migration.phases import Phase, phase_of, state_warnings
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.replacing import open_second_state
from stream_dq.migration.verify import verify
from stream_dq.records import Change
from stream_dq.spec.fields import Field
from stream_dq.spec.loading import parse_spec
from stream_dq.store.base import Commit, pack, poll
from stream_dq.store.opening import open_store, state_names
from stream_dq.store.sqlite import SqliteStore
from tests.engine.oracle import Oracle
from tests.engine.simulation import Simulation, run_though_killed
from tests.engine.worlds import WORLDS, make_spec, person

ANN = person("Ann", "Harlan", phone="202-555-0143", dob="1961-02-14")


@pytest.fixture
def sim(name, state, request, monkeypatch):
    monkeypatch.setattr(cluster_pages, "MOST_UNPAGED", 2)
    monkeypatch.setattr(cluster_pages, "USUAL_PAGE_SIZE", 2)
    world = getattr(request, "param", "roomy")
    with closing(Simulation(make_spec(name, **WORLDS[world]), state, 5, 2)) as sim:
        sim.send(200, 90, 0.1)
        sim.drain()
        for _ in range(12):
            sim.decide()
        sim.check()
        yield sim


def work(sim, changes=60):
    sim.send(changes, 120, 0.3)
    sim.drain()
    sim.decide()
    sim.subscriber.catch_up(sim.store)


def check_rebuilt(sim, state, spec):
    with Engine.open(spec, state) as engine:
        standing = [each for each in decisions.all_decisions(engine) if not each.undone_when]
        expected = Oracle(spec).resolve(sim.records, standing)
        heard = sim.subscriber
        for heard.position, events in engine.store.read_outbox(heard.position, 10_000):  # noqa: B020
            heard.hear(events)
        assert heard.golden_values(["number"]) == expected.golden
        assert heard.reviews == expected.reviews
        if engine.plan.lookup:
            assert heard.lookups("b") == expected.lookups
        assert verify(engine).differences == 0
        assert engine.status().records == len(sim.records)
        assert engine.state_id == sim.steward.state_id
        assert engine.offset("in", 0) == 2 * len(sim.logs[0])
        return engine.apply([Change("a", "new", ANN)])


@pytest.mark.parametrize(
    ("sim", "world"),
    [
        ("roomy", "independent"),
        ("best", "duplicates"),
        ("screen", "best"),
        ("best", "screen"),
        ("common values, unkeyed", "common values"),
    ],
    indirect=["sim"],
)
def test_subscribers_end_with_the_new_result_and_hear_only_differences(sim, name, state, world):
    before, made = dict(sim.subscriber.golden), decisions.all_decisions(sim.steward)
    spec = make_spec(name, **WORLDS[world])
    rebuild(state, spec)
    check_rebuilt(sim, state, spec)
    assert len(before.keys() & sim.subscriber.golden.keys()) > len(before) / 2
    with Resolver(state=state, name=name) as resolver:
        assert resolver.decisions()[::-1] == made
        assert all(resolver.cluster(old_id) for old_id in before)
    assert name in state_names(state)
    with pytest.raises(StateError, match="rebuilt with another spec"):
        sim.workers[0].apply([Change("a", "late", ANN)])


def test_the_same_spec_publishes_nothing(sim, name, state):
    report = rebuild(state, None, name)
    assert (report.merges, report.splits) == (0, 0)
    assert sim.store.read_outbox(sim.subscriber.position, 10) == []


def test_a_dry_run_reports_what_would_happen_and_changes_nothing(sim, name, state):
    position, spec = sim.store.position(), make_spec(name, **WORLDS["independent"])
    report = rebuild(state, spec, dry_run=True)
    assert sim.store.position() == position
    assert report.splits and len(report.split_examples[0].parts) > 1
    assert report.merges and len(report.merge_examples[0].cluster_ids) > 1
    assert rebuild(state, spec) == report


def test_changes_made_while_it_builds_are_kept(sim, name, state, monkeypatch):
    held_back = rebuilding.held_back

    @contextmanager
    def work_then_hold_back(store):
        work(sim)
        with held_back(store):
            with pytest.raises(StateError, match="being rebuilt"):
                sim.workers[0].apply([Change("a", "late", ANN)])
            yield

    monkeypatch.setattr(rebuilding, "held_back", work_then_hold_back)
    spec = make_spec(name, **WORLDS["overflowing"])
    rebuild(state, spec)
    check_rebuilt(sim, state, spec)


@pytest.mark.parametrize(
    ("state", "sim", "world"),
    [
        ("redis", "roomy", "independent"),
        ("sqlite", "best", "duplicates"),
        ("cluster", "common values, unkeyed", "common values"),
    ],
    indirect=["state", "sim"],
)
def test_work_between_any_two_steps_is_followed(sim, name, state, world, monkeypatch):
    """Under the old spec until the switch, and under the new one before all is announced."""
    keep_up, spec = following.Follower._keep_up, make_spec(name, **WORLDS[world])

    def work_then_keep_up(follower):
        if next(turns) < 25:
            work(sim, 5)
        keep_up(follower)

    turns = count()
    monkeypatch.setattr(naming, "PAGE_SIZE", 8)
    monkeypatch.setattr(following.Follower, "_keep_up", work_then_keep_up)
    monkeypatch.setattr(rebuilding, "publish", lambda *_: None)
    rebuild(state, spec)
    assert sim.store.count("announcements") > 10
    with Resolver(state=state, name=name) as resolver:
        assert all(resolver.cluster(old_id) for old_id in sim.subscriber.golden)
    sim.faulty = False
    for engine in [*sim.workers, sim.steward]:
        engine.take_up_spec()
    sim.spec, sim.plan, sim.oracle = spec, sim.steward.plan, Oracle(spec)
    monkeypatch.setattr(announcing, "PAGE_SIZE", 3)
    for _ in announcing.announce_pages(sim.store):
        work(sim, 2)
    sim.check()


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_a_page_that_was_read_ahead_undoes_no_later_work(sim, name, state, monkeypatch):
    keep_up, whole = following.Follower._keep_up, reading_ahead.scan_clusters

    def work_then_keep_up(follower):
        if next(turns) < 3:
            work(sim)
        keep_up(follower)

    def in_four_pages(store):
        clusters = [each for page in whole(store) for each in page]
        return [clusters[start::4] for start in range(4)]

    turns, spec = count(), make_spec(name, **WORLDS["independent"])
    monkeypatch.setattr(reading_ahead, "MANY_CLUSTERS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(reading_ahead, "scan_clusters", in_four_pages)
        patch.setattr(following.Follower, "_keep_up", work_then_keep_up)
        rebuild(state, spec)
    check_rebuilt(sim, state, spec)


@pytest.mark.parametrize("way_in", ["a batch", "a rare change"])
def test_the_hold_of_a_killed_rebuild_expires(name, state, way_in, monkeypatch):
    with Engine.open(make_spec(name), state) as engine:
        write = {
            "a batch": lambda: engine.apply([Change("a", "1", ANN)]),
            "a rare change": lambda: engine.writer.write_alone(lambda tx: None),
        }[way_in]
        with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
            killed.setattr(rebuilding, "_switch", lambda *_: 1 / 0)
            killed.setattr(rebuilding, "_let_go", lambda _: None)
            rebuild(state, None, name)
        with pytest.raises(StateError, match="being rebuilt"):
            write()
        let_the_hold_expire(engine.store)
        write()
        assert phase_of(engine.store) is Phase.OPEN


def let_the_hold_expire(store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fence, "HOLD_SECONDS", 0.001)
        fence.renew_hold(store)
    assert poll(lambda: fence.has_expired(Transaction(store)), 30)


def test_a_rebuild_that_stalled_past_its_hold_switches_only_under_a_new_one(
    sim, name, state, monkeypatch
):
    held_back, holds = rebuilding.held_back, count()

    @contextmanager
    def stalling_once(store):
        with held_back(store):
            if next(holds) == 0:
                let_the_hold_expire(store)
                work(sim)
            yield

    monkeypatch.setattr(rebuilding, "held_back", stalling_once)
    spec = make_spec(name, **WORLDS["overflowing"])
    rebuild(state, spec)
    assert next(holds) == 2
    check_rebuilt(sim, state, spec)


def test_the_pause_reads_only_what_changed(name, tmp_path, monkeypatch):
    def rows_touched(records):
        state, touched, held_back = str(tmp_path / f"{records}.db"), [], rebuilding.held_back
        people = [person(f"F{n}", f"L{n}", phone=f"202-555-{1000 + n}") for n in range(records)]

        @contextmanager
        def counting(store):
            old.apply([Change("a", "late", ANN)])
            with held_back(store), monkeypatch.context() as patch:
                for method in ("read", "page", "count"):
                    patch.setattr(SqliteStore, method, counted(getattr(SqliteStore, method)))
                yield

        def counted(method):
            def call(store, *arguments):
                found = method(store, *arguments)
                rows = found[0] if isinstance(found, tuple) else found
                touched.append(rows if isinstance(rows, int) else len(rows))
                return found

            return call

        with Engine.open(make_spec(name), state) as old, monkeypatch.context() as outer:
            old.apply([Change("a", str(n), fields) for n, fields in enumerate(people)])
            outer.setattr(rebuilding, "held_back", counting)
            rebuild(state, make_spec(name, match="max_block = 7"))
        return sum(touched)

    assert 0 < rows_touched(500) == rows_touched(100)


def test_a_resolver_without_a_spec_of_its_own_takes_up_the_new_one(name, tmp_path):
    state, spec = str(tmp_path / "state.db"), make_spec(name)
    wider = replace(spec, fields={"note": Field("text"), **spec.fields})
    Engine.open(spec, state).close()
    with Resolver(state=state) as resolver:
        before = resolver.upsert("a", "1", ANN)
        rebuild(state, wider)
        after = resolver.upsert("a", "2", {**ANN, "note": "Hello"})
        assert (after.cluster_id, after.values["note"]) == (before.cluster_id, "Hello")
        rebuild(state, spec)
        assert [each.values["first"] for each in resolver.clusters()] == ["Ann"]


def test_it_resumes_after_dying_at_any_commit(sim, name, state, monkeypatch):
    monkeypatch.setattr(naming, "PAGE_SIZE", 40)
    spec = make_spec(name, **WORLDS["independent"])
    assert run_though_killed(lambda: rebuild(state, spec)) > 8
    check_rebuilt(sim, state, spec)


def test_records_that_the_new_spec_rejects_stop_it_unless_allowed(sim, name, state):
    spec = make_spec(name, rest='[standardize]\nrequire = ["last"]')
    with pytest.raises(StateError, match=r"rejects \d+ stored records.*--allow-rejects"):
        rebuild(state, spec)
    sim.check()
    assert list(state_warnings(state, name, sim.store)) == []
    with open_second_state(state, Plan(spec)):
        assert "second copy" in next(state_warnings(state, name, sim.store))
    dropped = [record for record, fields in sim.records.items() if not fields["last"]]
    assert rebuild(state, spec, allow_rejects=True).rejected == len(dropped) > 0
    for record in dropped:
        del sim.records[record]
    check_rebuilt(sim, state, spec)
    assert len(sim.subscriber.of("rejects")) == len(dropped)


def test_it_does_not_switch_if_it_has_missed_a_cluster(sim, name, state, monkeypatch):
    whole, before = reading_ahead.scan_clusters, sim.store.count("records")
    monkeypatch.setattr(reading_ahead, "scan_clusters", lambda s: (page[1:] for page in whole(s)))
    with pytest.raises(StateError, match=r"read \d+ of the state's \d+ clusters"):
        rebuild(state, None, name)
    assert sim.store.count("records") == before
    sim.check()


def test_it_does_not_hide_a_loss_by_writing_to_a_server_that_restarted(name, redis_url):
    def as_after_a_restart(flag, value):
        def write(tx):
            tx.meta.write(fence.VOUCHED, b"an earlier run")
            tx.meta.write(flag, value)

        write_alone(store, write)
        return store.position()

    with Engine.open(make_spec(name), redis_url) as engine:
        store = engine.store
        position = as_after_a_restart(meta.ANNOUNCING, b"yes")
        with pytest.raises(UnavailableError, match="until a worker has checked"):
            next(announcing.announce_pages(store))
        with pytest.raises(UnavailableError, match="has checked"), rebuilding.held_back(store):
            pass
        assert store.position() == position

        # Killed in its switch, it lets the workers back in, for only they can check the state.
        as_after_a_restart(meta.REBUILDING, meta.SWITCHING)
        with pytest.raises(UnavailableError, match="until a worker has checked"):
            rebuild(redis_url, None, name)
        assert phase_of(store) is Phase.OPEN


def test_a_versioned_delete_still_holds_afterwards(name, state):
    spec = make_spec(name, top='version_field = "v"')
    with Engine.open(spec, state) as engine:
        engine.apply([Change("a", "1", {"v": "5"}, deleted=True)])
    rebuild(state, replace(spec, match=replace(spec.match, max_block=7)))
    with Resolver(state=state, name=name) as resolver:
        assert resolver.upsert("a", "1", {**ANN, "v": 4}) is None


def test_another_releases_state_is_migrated_by_rebuild(sim, name, state, monkeypatch):
    monkeypatch.setattr(meta, "VERSION", meta.VERSION + 1)
    with pytest.raises(StateError, match="standardized by another release"):
        Resolver(state=state, name=name)
    rebuild(state, None, name)
    assert check_rebuilt(sim, state, sim.spec).counts == {"inserted": 1}


@pytest.mark.parametrize("damage", ["golden", "links", "member", "blocks", "records", "reviews"])
def test_verify_finds_damage_and_rebuild_mends_it(sim, name, state, damage):
    assert verify(sim.steward).differences == 0
    clusters = [CLUSTERS.decode(row) for rows in sim.store.scan("clusters") for _, row in rows]
    cluster = max(clusters, key=lambda each: len(each.nodes))
    if damage == "golden":
        cluster.golden_digest += 1
    elif damage == "links":
        cluster.links.pop()
    elif damage == "member":
        member = cluster.nodes[0].members[0]
        member.values = ("Zed", "Quill", "", "", "", "")
    writes = {"clusters": {cluster.id.encode(): pack(cluster)}}
    if damage in ("blocks", "records", "reviews"):
        writes[damage] = {key: None for key, _ in sim.store.page(damage, "", 20)[0]}
    sim.store.commit(sim.store.position(), Commit(writes))
    assert verify(sim.steward).differences > 0
    rebuild(state, None, name)
    with Engine.open(None, state, name) as engine:
        assert verify(engine).differences == 0
    with closing(open_store(state, f"{name}~rebuild")) as staging:
        assert staging.position() == 0


def test_no_topic_changes_hands_by_the_order_of_the_sources(tmp_path):
    state = str(tmp_path / "state.db")

    def spec(*sources):
        return parse_spec("\n".join(['fields.name.type = "name"', *sources]))

    with Engine.open(spec("[sources.crm]"), state) as engine:
        engine.writer.write_alone(lambda tx: tx.meta.write(meta.PUBLISHING, b"yes"))
    with pytest.raises(InputError, match=r'dq.records would pass from the source "crm" to "shop"'):
        rebuild(state, spec("[sources.shop]", "[sources.crm]"), dry_run=True)
    shop = '[sources.shop]\ntopic = "shop"'
    with pytest.raises(InputError, match=r'"crm" would move .* give it topic = "dq.records"'):
        rebuild(state, spec(shop, "[sources.crm]"))

    rebuild(state, spec("[sources.crm]", "[sources.shop]"))
    rebuild(state, spec(shop, '[sources.crm]\ntopic = "dq.records"'))
    with Engine.open(None, state) as engine:
        assert list(engine.spec.sources) == ["shop", "crm"]


def test_a_stored_rule_set_that_is_named_like_a_type_is_renamed(tmp_path):
    state, files = str(tmp_path / "state.db"), {"trades.csv": "from,to\nbaker,bakery\n"}
    text = 'fields.trade.type = "{0}"\nstandardize.rules.{0}.replace = "trades.csv"'
    clashing, renamed = (parse_spec(text.format(n), files) for n in ("category", "own_category"))
    with Engine.open(renamed, state) as engine:
        engine.apply([Change("crm", "1", {"trade": "baker"})])
        rows = meta.identity_rows(clashing, engine.state_id)
        rows[meta.IDENTITY] = encode(replace(meta.decode_identity(rows[meta.IDENTITY]), format=2))
        engine.store.commit(engine.store.position(), Commit({"meta": rows}))
    with pytest.raises(SpecError, match="own_category"):
        rebuild(state, clashing)

    rebuild(state, None)

    with Engine.open(renamed, state) as engine:
        assert engine.status().records == 1 and verify(engine).differences == 0
