"""`stream-dq sink` keeps a database's tables as `export` would write them."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date

import pytest
from confluent_kafka import OFFSET_END, Producer, TopicPartition

from stream_dq.engine.engine import Engine
from stream_dq.errors import InputError, StateError
from stream_dq.files.urls import open_database
from stream_dq.kafka.admin.creation import _set as set_topic_setting
from stream_dq.kafka.sink import sink as sink_module
from stream_dq.kafka.sink.sink import Sink
from stream_dq.runs.database_output import DatabaseOutput
from stream_dq.runs.export import export_state
from tests.kafka.people import person
from tests.kafka.recovering import lose_state, recovered
from tests.kafka.sinking import (
    add_pairs,
    change_spec,
    export_to,
    kept_tables,
    log_changes,
    relaying,
    wait_until_equal,
)
from tests.services import PostgresServer
from tests.services.pipeline import wait_for
from tests.tables.sql import read, run

on_both = pytest.mark.parametrize("tables", ["postgresql", "sqlite"], indirect=True)


class Tables:
    """The sink's database, and another of its kind for `export`."""

    def __init__(self, pipeline, url, other_url):
        self.pipeline, self.url, self._other_url = pipeline, url, other_url
        self.name = pipeline.spec.name

    def read(self):
        return kept_tables(self.url, self.name)

    def wait_until_current(self):
        export_to(self.pipeline, self._other_url)
        expected = kept_tables(self._other_url, self.name)
        assert expected["golden"]
        wait_until_equal(self.read, expected)
        return expected

    def sink(self, refill=False):
        return Sink(self.pipeline.connection, open_database(self.url), self.name, 100, refill)

    @contextmanager
    def sinking(self, refill=False):
        sink = self.sink(refill)
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(sink.run)
            try:
                wait_for(lambda: running.done() or (sink.lag and not sink.is_filling), "the sink")
                if running.done():
                    running.result()
                yield sink
            finally:
                sink.stop.set()
                running.result()


@pytest.fixture
def tables(request, make_pipeline, name, tmp_path, monkeypatch):
    monkeypatch.setattr(sink_module, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(sink_module, "TAKE_OVER_SECONDS", 3)
    pipeline = make_pipeline(create=False)
    pipeline.create_topics(output_partitions=2)
    if getattr(request, "param", "") == "sqlite":
        return Tables(pipeline, f"sqlite:///{tmp_path}/sink.db", f"sqlite:///{tmp_path}/export.db")
    postgres = request.getfixturevalue("postgres")
    return Tables(pipeline, postgres.create_database(name), postgres.create_database(f"{name}x"))


@on_both
def test_it_follows_updates_deletes_merges_and_erasures(tables):
    odd = "'); DROP TABLE x; -- %s :c0 \0"
    with relaying(tables.pipeline) as resolver:
        add_pairs(resolver, range(6))
        with tables.sinking() as sink:
            tables.wait_until_current()
            resolver.upsert("records", odd, person(7) | {"dob": "circa 1958", "phone": odd})
            resolver.upsert("records", "a0", person(8))
            resolver.delete("records", "a1")
            resolver.decide("merge", [("records", "a2"), ("records", "a3")], who="ann")
            resolver.forget("records", "a4", whole_cluster=True)

            found = tables.wait_until_current()

            wait_for(lambda: sink.rows["membership", "deleted"] == 3, "the counts")
            resolver.undo(1, who="ann")
            assert len(tables.wait_until_current()["golden"]) == 7, "a retired id returns"
    assert sorted(row["cluster_size"] for row in found["golden"]) == [1, 1, 1, 1, 2, 4]
    assert date.fromisoformat(person(5)["dob"]) in [row["dob"] for row in found["golden"]]
    assert "circa 1958" in str(found) and person(4)["last_name"] not in str(found)


@on_both
def test_it_follows_rebuilds_that_add_retype_and_drop_columns(tables):
    pipeline, odd = tables.pipeline, 'since "%s"; --'
    with relaying(pipeline) as resolver:
        for number in range(3):
            resolver.upsert("records", str(number), person(number) | {odd: f"200{number}-01-02"})
        with tables.sinking():
            run(tables.url, f"CREATE VIEW names AS SELECT last_name FROM {tables.name}_golden")

            change_spec(pipeline, f'{json.dumps(odd)} = {{ type = "text" }}')
            assert tables.wait_until_current()["golden"][0][odd] == "2000-01-02"

            # The text stays the same, so nothing is published again.
            change_spec(pipeline, f'{json.dumps(odd)} = {{ type = "date" }}')
            assert tables.wait_until_current()["golden"][0][odd] == date(2000, 1, 2)

            change_spec(pipeline)
            assert odd not in tables.wait_until_current()["golden"][0]
    assert len(read(tables.url, "names")) == 3


def test_it_follows_a_flag_whose_words_come_to_mean_something_else(tables):
    pipeline, flag = tables.pipeline, 'marked = { type = "flag" }'
    with relaying(pipeline) as resolver:
        change_spec(pipeline, f"{flag}\n[survive.rules]\nmarked = {{ sticky = true }}")
        resolver.upsert("records", "1", person(1) | {"marked": "STOP"})
        with tables.sinking():
            assert tables.wait_until_current()["golden"][0]["marked"] is True
            change_spec(pipeline, f"{flag}\n[survive.rules]\nmarked = {{ sticky = false }}")
            assert tables.wait_until_current()["golden"][0]["marked"] is False


def test_it_keeps_households_and_relations_while_the_spec_has_them(tables):
    pipeline = tables.pipeline
    home = {"last_name": "Harlan", "street": "40 Mill Road", "zip": "45402"}
    address = 'address = { type = "address", columns = ["street", "zip"] }'
    friends = '[sources.records]\nrelations = { "friends.*" = "records" }'
    Engine.open(pipeline.spec, pipeline.state).close()
    change_spec(pipeline, f"{address}\n{friends}", top="households = true")
    with relaying(pipeline) as resolver, tables.sinking():
        for number in range(3):
            resolver.upsert("records", str(number), person(number) | home)
        resolver.upsert("records", "3", person(3) | {"friends.0": "0", "friends.1": "1"})
        assert len(tables.wait_until_current()["relations"]) == 2

        resolver.upsert("records", "3", person(3) | {"friends.0": "0", "friends.1": "2"})
        resolver.forget("records", "0")
        found = tables.wait_until_current()
        assert (len(found["relations"]), len(found["households"])) == (1, 3)

        change_spec(pipeline, address)
        wait_until_equal(tables.read, found | {"households": [], "relations": []})


def test_it_goes_on_across_a_recovery_and_ignores_what_the_relay_did_not_commit(tables):
    pipeline = tables.pipeline
    with relaying(pipeline) as resolver:
        add_pairs(resolver, range(3))
    with tables.sinking():
        lose_state(pipeline)
        recovered(pipeline)
        producer = Producer(
            {"bootstrap.servers": pipeline.brokers, "transactional.id": tables.name}
        )
        producer.init_transactions()
        producer.begin_transaction()
        for number in range(2):
            headers = [("event_id", "0")]
            producer.produce(pipeline.topic("golden"), None, "c1", number, headers=headers)
        producer.flush()
        producer.abort_transaction()
        pipeline.send([("c2", None), ("c3", b"not ours")], "golden")
        with relaying(pipeline) as resolver:
            add_pairs(resolver, range(3, 9))
        assert len(tables.wait_until_current()["golden"]) == 9


def test_of_two_sinks_one_writes_and_the_other_takes_over(tables, postgres):
    def rename(letters):
        for letter in letters:
            resolver.upsert("records", "1", {"last_name": f"Os{letter}i"})
            tables.wait_until_current()

    with relaying(tables.pipeline) as resolver, tables.sinking() as first:
        log_changes(postgres, tables.name, f"{tables.name}_golden")
        rename("a")
        with tables.sinking() as second:
            rename("eo")
            assert not first.is_active and second.is_active
        rename("u")

    written = postgres.sql("SELECT row->>'last_name' FROM changes ORDER BY number", tables.name)
    assert written.split() == ["Osai", "Osei", "Osoi", "Osui"]


def test_it_takes_over_the_tables_of_an_export_and_notices_another(tables, tmp_path):
    pipeline = tables.pipeline
    with relaying(pipeline) as resolver:
        add_pairs(resolver, range(3))
        export_to(pipeline, tables.url)
        run(tables.url, f"INSERT INTO {tables.name}_membership VALUES ('old', '1', 'c99')")
        add_pairs(resolver, [3])
        with tables.sinking():
            tables.wait_until_current()
            with Engine.open(pipeline.spec, str(tmp_path / "empty.db")) as empty:
                export_state(empty, DatabaseOutput(open_database(tables.url)))
            tables.wait_until_current()


@on_both
def test_it_empties_the_tables_of_an_export_that_no_erasure_would_reach(tables):
    others = [f"{tables.name}_{kind}" for kind in ("pairs", "quality")]
    with relaying(tables.pipeline) as resolver:
        add_pairs(resolver, range(3))
        resolver.upsert("records", "flawed", person(7) | {"email": "ada@@example"})
    export_to(tables.pipeline, tables.url)
    assert all(read(tables.url, table) for table in others)
    with tables.sinking():
        tables.wait_until_current()
    assert not any(read(tables.url, table) for table in others)


def test_readers_see_the_old_rows_until_a_fill_has_ended(tables, monkeypatch):
    with relaying(tables.pipeline) as resolver:
        add_pairs(resolver, range(80))
        resolver.forget("records", "a0", whole_cluster=True)
    export_to(tables.pipeline, tables.url)
    before, seen, apply = tables.read(), [], Sink._apply
    monkeypatch.setattr(Sink, "_apply", lambda *given: (apply(*given), seen.append(tables.read())))

    with tables.sinking() as sink:
        wait_for(lambda: sink.rows, "the fill")

    assert len(seen) > 2 and all(each == before for each in seen)


def test_a_table_that_is_not_ours_is_left_alone(tables):
    with relaying(tables.pipeline) as resolver:
        add_pairs(resolver, [1])
    run(tables.url, f"CREATE TABLE {tables.name}_membership AS SELECT 1 AS mine")

    with pytest.raises(InputError, match="did not make"):
        tables.sink().run()

    assert tables.read() == {"membership": [{"mine": 1}]}


@pytest.mark.parametrize("loss", ["no longer holds offset", "was created again"])
def test_a_topic_that_has_lost_events_stops_it_until_it_is_told_to_refill(tables, loss):
    pipeline, admin = tables.pipeline, tables.pipeline.connection.admin()
    topic = pipeline.topic("golden")
    with relaying(pipeline) as resolver:
        add_pairs(resolver, range(4))
        with tables.sinking():
            before = tables.wait_until_current()
        resolver.forget("records", "a0", whole_cluster=True)
    if loss == "was created again":
        admin.delete_topics([topic])[topic].result()
        pipeline.create_topics()
    else:
        set_topic_setting(admin, topic, "cleanup.policy", "delete")
        for answer in admin.delete_records(
            [TopicPartition(topic, n, OFFSET_END) for n in (0, 1)]
        ).values():
            answer.result()

    with pytest.raises(StateError, match=f"{loss}.*--refill"):
        tables.sink().run()
    assert tables.read() == before

    recovered(pipeline, force=True)
    with relaying(pipeline), tables.sinking(refill=True):
        assert len(tables.wait_until_current()["golden"]) == 3


def test_after_a_pause_that_outlasts_the_tombstones_it_fills_the_table_again(tables):
    pipeline = tables.pipeline
    with relaying(pipeline) as resolver:
        add_pairs(resolver, range(2))
    with tables.sinking():
        tables.wait_until_current()
    # These stand for rows whose tombstones came and were compacted away.
    run(tables.url, f"INSERT INTO {tables.name}_membership VALUES ('records', 'gone', 'c9')")
    run(tables.url, f"INSERT INTO {tables.name}_golden (cluster_id) VALUES ('c9')")
    admin = pipeline.connection.admin()
    set_topic_setting(admin, pipeline.topic("membership"), "delete.retention.ms", "1")

    with tables.sinking():
        found = tables.read()

    assert (len(found["membership"]), len(found["golden"])) == (4, 3)


def test_it_waits_for_workers_and_for_the_database_and_says_so(make_pipeline, name, tmp_path):
    pipeline = make_pipeline()
    with PostgresServer() as server:
        server.sql("CREATE ROLE writer SUPERUSER LOGIN PASSWORD 'Sesame'")
        tables = Tables(pipeline, server.url(), server.create_database("export"))
        url = server.url().replace("postgres@", "writer:Sesame@")
        sink = pipeline.start_sink(url, "--log-format", "json")
        sink.wait_for_log("no worker has described the tables")
        with relaying(pipeline) as resolver:
            add_pairs(resolver, [1])
            tables.wait_until_current()
            wait_for(lambda: sink.get("/ready") == (200, "ok\n"), "the sink to be ready")

            server.kill()
            add_pairs(resolver, [2])
            wait_for(lambda: "is not available" in sink.get("/ready")[1], "the sink to wait")
            assert sink.get("/health")[0] == 200 and not sink.metric("stream_dq_sink_active")
            server.start()

            tables.wait_until_current()
        wait_for(lambda: sink.metric("stream_dq_sink_rows_total", table="membership") == 4, "rows")
        assert sink.metric("stream_dq_ready") == sink.metric("stream_dq_sink_active") == 1
        assert sink.stop() == 0
    assert all(json.loads(line) for line in sink.log.splitlines())
    assert "Sesame" not in sink.log and person(2)["last_name"] not in sink.log
