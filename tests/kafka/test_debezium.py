"""A real PostgreSQL, captured by a real Debezium."""

import re
import tomllib

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from stream_dq import Resolver
from stream_dq.files.urls import open_database
from tests.kafka.people import person
from tests.kafka.sinking import (
    add_pairs,
    change_spec,
    export_to,
    kept_tables,
    log_changes,
    relaying,
    wait_until_equal,
)
from tests.release.test_manual import blocks, page_script, run_shell
from tests.services import program
from tests.services.debezium import JSON_CONVERTER, ConnectServer
from tests.services.pipeline import Pipeline, read_committed, wait_for
from tests.tables.sql import read, table_names

FLATTENED = {
    "transforms": "u",
    "transforms.u.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.u.delete.tombstone.handling.mode": "rewrite",
}
NO_SCHEMAS = {
    "key.converter": JSON_CONVERTER,
    "value.converter": JSON_CONVERTER,
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
}
LONG = "x" * 3000


@pytest.fixture(scope="module")
def connect(brokers, postgres):
    with ConnectServer(brokers, postgres) as server:
        yield server


@pytest.fixture
def capture(connect, name):
    """Creates a table that has the test's name, and captures it into `topic_of(name)`."""

    def start(columns, settings):
        connect.database.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, {columns})")
        topics = {"topic.creation.default.partitions": 3}
        topics["topic.creation.default.replication.factor"] = 1
        connect.capture(name, {"table.include.list": f"public.{name}", **topics, **settings})
        return lambda text: connect.database.sql(text.replace("$T", name))

    return start


def topic_of(name):
    return f"{name}.public.{name}"


def wait_for_messages(brokers, topic, count):
    wait_for(lambda: len(read_committed(brokers, topic)) >= count, f"{count} messages in {topic}")


def stored(pipeline, id):
    with Resolver(state=pipeline.state, name=pipeline.spec.name) as resolver:
        record = resolver.get("records", str(id))
    return record and record.fields


def rows(numbers, *more):
    values = ([str(n), *person(n).values(), *(each(n) for each in more)] for n in numbers)
    return ", ".join("(" + ", ".join(f"'{value}'" for value in row) + ")" for row in values)


def test_the_manuals_procedure(connect, brokers, redis_url, name, tmp_path):
    sql = connect.database.sql
    sql(f"""
        CREATE TABLE customers (id int PRIMARY KEY, first_name text, last_name text,
            birth_date date, email text, city text DEFAULT 'Lund');
        CREATE TABLE accounts (account_no int PRIMARY KEY, given_name text, surname text,
            dob date, mail text);
        INSERT INTO customers VALUES {rows(range(1, 81))};
        INSERT INTO accounts VALUES {rows(range(61, 121))};
    """)
    sql(*blocks("docs/how-to/debezium.md", "sql"))
    (properties,) = blocks("docs/how-to/debezium.md", "properties")
    settings = dict(re.findall(r"^([\w.]+)=(.*)", properties, re.M))
    connect.capture(name, settings | {"name": name})
    wait_for_messages(brokers, f"{name}.public.accounts", 60)
    wait_for_messages(brokers, f"{name}.public.customers", 80)
    ours = {
        "127.0.0.1:9092": brokers,
        "redis://127.0.0.1:6379/0": redis_url,
        "--name people": f"--name {name}",
        "shop.": f"{name}.",
        "postgresql://writer@postgres/shop": connect.database.url(),
    }
    script = page_script("docs/how-to/debezium.md", ours)

    filled = f"SELECT 1 FROM {name}_membership LIMIT 1"
    psql = f"{program('psql')} -XAtc '{filled}' {connect.database.url()} 2>&1"
    script += f'until [ "$({psql})" = 1 ]; do sleep 0.2; done\n'

    assert run_shell(f"{script}kill $(jobs -p)", tmp_path).count('"origins"') == 3

    with Pipeline(tmp_path / "people.toml", brokers, redis_url) as pipeline:
        sql("UPDATE customers SET city = NULL WHERE id = 1")
        sql("DELETE FROM accounts WHERE account_no = 61")
        sql(f"TRUNCATE accounts; INSERT INTO accounts VALUES {rows(range(70, 76))}")
        wait_for_messages(brokers, f"{name}.public.accounts", 69)
        pipeline.start_worker()
        pipeline.settle()
        pairs = {each for each in pipeline.clusters() if len(each) > 1}
        assert pairs == {frozenset({f"customers:{n}", f"accounts:{n}"}) for n in range(70, 76)}
        assert len(pipeline.table("membership")) == 80 + 6
        cluster = pipeline.table("membership")["customers:1"]["cluster_id"]
        values = set(pipeline.table("golden")[cluster]["values"].values())
        assert person(1)["dob"] in values and "Lund" not in values
        assert not pipeline.read("rejects")


@pytest.mark.parametrize(
    ("version", "settings"),
    [
        ("timestamp NOT NULL DEFAULT now()", FLATTENED),
        ("int NOT NULL DEFAULT 1", FLATTENED | NO_SCHEMAS),
    ],
    ids=["1970", "the column's default"],
)
def test_a_flattened_delete_applies_whatever_version_it_carries(
    capture, make_pipeline, name, version, settings
):
    sql = capture(f"last_name text, v {version}", settings)
    pipeline = make_pipeline(
        f'[sources.records]\ntopic = "{topic_of(name)}"', top='version_field = "v"'
    )
    later = "now()" if "timestamp" in version else 7
    sql(f"INSERT INTO $T VALUES (1, 'Osei', {later}), (2, 'Vega', {later}), (3, 'Kaur', {later})")
    sql("DELETE FROM $T WHERE id < 3; INSERT INTO $T VALUES (2, 'Lund')")
    wait_for_messages(pipeline.brokers, topic_of(name), 6)
    pipeline.start_worker()
    pipeline.settle()

    assert {each["values"]["last_name"] for each in pipeline.table("golden").values()} == {
        "Lund",
        "Kaur",
    }


def test_init_writes_what_a_worker_needs_to_read_rows_without_schemas(
    capture, brokers, redis_url, name, tmp_path
):
    sql = capture(
        "first_name text, last_name text, born date, email text, updated_at timestamp, "
        "balance numeric(9, 2), rate numeric, contact jsonb, birth_year int",
        FLATTENED | NO_SCHEMAS,
    )
    more = (
        lambda n: f"2024-03-01 10:{n % 60:02}:09",
        lambda n: n * 1.25,
        lambda n: n / 8,
        lambda n: f'{{"phone": "(212) 555-01{n:02}"}}',
        lambda n: person(n)["dob"][:4],
    )
    sql(f"INSERT INTO $T VALUES {rows(range(1, 81), *more)}")
    sql("UPDATE $T SET born = '2003-02-25' WHERE id = 1")
    wait_for_messages(brokers, topic_of(name), 81)
    spec = tmp_path / "spec.toml"

    printed = run_shell(
        f"stream-dq init --spec {spec} --name {name} --brokers {brokers} --topic {topic_of(name)}",
        tmp_path,
    )

    written = tomllib.loads(spec.read_text())
    source = written["sources"]["records"]
    assert source["topic"] == topic_of(name)
    assert source["epochs"].items() >= {"born": "days", "updated_at": "microseconds"}.items()
    assert source["epochs"].get("birth_year", "none") == "none"
    assert '"balance" holds decimals in base64' in printed and "balance" not in spec.read_text()
    with Pipeline(spec, brokers, redis_url) as pipeline:
        pipeline.create_topics()
        pipeline.start_worker()
        pipeline.settle()
        fields = stored(pipeline, 1)
    assert (
        fields.items()
        >= {
            "born": "2003-02-25",
            "updated_at": "2024-03-01T10:01:09",
            "rate": "0.125",
            "contact.phone": "(212) 555-0101",
            "birth_year": person(1)["dob"][:4],
        }.items()
    )


@pytest.mark.parametrize("settings", [{}, FLATTENED | NO_SCHEMAS], ids=["envelopes", "flattened"])
def test_long_values_outlive_updates_and_changed_keys(capture, make_pipeline, name, settings):
    sql = capture("last_name text, note text, contact jsonb", settings)
    sql("ALTER TABLE $T ALTER note SET STORAGE EXTERNAL, ALTER contact SET STORAGE EXTERNAL")
    topic = topic_of(name)
    pipeline = make_pipeline(
        f'[sources.records]\ntopic = "{topic}"\ncolumns = {{ email = "contact.mail.home" }}'
    )
    sent = 0

    def change(text, messages):
        nonlocal sent
        sql(text)
        wait_for_messages(pipeline.brokers, topic, sent := sent + messages)

    def insert(*ids):
        contact = '{{"mail": {{"home": "p{}@example.com"}}, "more": "{}"}}'.format
        values = [f"({id}, 'Osei', '{id}{LONG}', '{contact(id, LONG)}')" for id in ids]
        change(f"INSERT INTO $T VALUES {', '.join(values)}", len(ids))

    def whose(id):
        fields = stored(pipeline, id)
        first = fields["note"].removesuffix(LONG)
        assert fields["contact.mail.home"] == f"p{first}@example.com"
        return int(first)

    # A delete and a create, and between envelopes a tombstone.
    each_move = 2 if settings else 3
    insert(*range(1, 9))
    change("UPDATE $T SET last_name = 'Vega' WHERE id = 1", 1)
    change("UPDATE $T SET id = id + 10 WHERE id <= 4", 4 * each_move)
    change("UPDATE $T SET id = id + 10 WHERE id IN (11, 12)", 2 * each_move)
    insert(3)
    # Small batches part the deletes from their creates, in either order.
    worker = pipeline.start_worker("--batch-size", 1)
    pipeline.settle()
    assert [whose(id) for id in (21, 22, 13, 14, 3)] == [1, 2, 3, 4, 3]
    assert stored(pipeline, 21)["last_name"] == "Vega" and not stored(pipeline, 11)

    # Retention has taken the messages that held the values, so only the state has them.
    admin = pipeline.connection.admin()
    everything = [TopicPartition(topic, number, OFFSET_END) for number in range(2)]
    for answer in admin.delete_records(everything).values():
        answer.result()
    sent = 0
    change("UPDATE $T SET id = id + 10 WHERE id BETWEEN 5 AND 8", 4 * each_move)
    pipeline.settle()
    assert [whose(id) for id in range(15, 19)] == [5, 6, 7, 8]
    assert "changed its key" not in worker.log
    assert not pipeline.read("rejects")


def test_a_truncate_among_inserts_on_a_topic_that_we_created(connect, capture, make_pipeline, name):
    pipeline = make_pipeline(f'[sources.records]\ntopic = "{topic_of(name)}"')
    sql = capture("last_name text", {"skipped.operations": "none"})

    pipeline.start_workers(2)
    insert = "INSERT INTO $T SELECT n, md5(n::text) FROM generate_series({}, {}) n"

    sql(f"{insert.format(1, 200)}; TRUNCATE $T; {insert.format(191, 300)}")

    wait_for(
        lambda: connect.check(name) or len(read_committed(pipeline.brokers, topic_of(name))) == 311,
        "the truncate and the rows after it",
    )
    pipeline.settle()
    assert set(pipeline.table("membership")) == {f"records:{n}" for n in range(191, 301)}


def test_from_postgresql_through_two_workers_and_a_sink_that_is_killed_back_into_postgresql(
    capture, make_pipeline, postgres, postgres_url, name
):
    columns = "first_name text, last_name text, dob date, email text"
    sql = capture(columns, {})
    pipeline = make_pipeline(f'[sources.records]\ntopic = "{topic_of(name)}"')
    exported = postgres.create_database(f"{name}x")
    sent = 0

    def change(text, messages):
        nonlocal sent
        sql(text)
        wait_for_messages(pipeline.brokers, topic_of(name), sent := sent + messages)

    def wait_until_current():
        pipeline.settle()
        pipeline.run("export", "--name", name, "--out", exported)
        wait_until_equal(lambda: kept_tables(postgres_url, name), kept_tables(exported, name))

    def kill_inside_a_transaction(sink, changing):
        """A trigger holds it once it has written a row of the membership."""
        with open_database(postgres_url) as database, database.transaction() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
            changing()
            blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            wait_for(lambda: postgres.sql(f"{blocked} AND objid = 1"), "the sink to write")
            sink.kill()
        return pipeline.start_sink(postgres_url)

    sink = pipeline.start_sink(postgres_url)
    pipeline.start_workers(2)
    change(f"INSERT INTO $T VALUES {rows(range(1, 61))}", 60)
    wait_until_current()
    log_changes(postgres, name, f"{name}_membership")
    postgres.sql(
        """
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_xact_lock(1);
            RETURN NULL;
        END $$;
        CREATE TRIGGER gate AFTER INSERT ON changes FOR EACH ROW EXECUTE FUNCTION gate();
        """,
        name,
    )

    twins = "INSERT INTO $T SELECT id + 100, first_name, last_name, dob, email FROM $T"
    sink = kill_inside_a_transaction(sink, lambda: change(f"{twins} WHERE id <= 30", 30))
    change("UPDATE $T SET email = 'new' || email WHERE id BETWEEN 21 AND 40", 20)
    wait_until_current()
    # Each delete is followed by a tombstone.
    sink = kill_inside_a_transaction(sink, lambda: change("DELETE FROM $T WHERE id <= 5", 10))
    with Resolver(state=pipeline.state, name=name) as resolver:
        resolver.decide("merge", [("records", "50"), ("records", "51")], who="ann")
        resolver.forget("records", "10", whole_cluster=True)
    wait_until_current()

    found = kept_tables(postgres_url, name)
    assert (len(found["golden"]), len(found["membership"])) == (58, 83)
    assert person(10)["last_name"] not in str(found)
    operations = [row["operation"] for row in read(postgres_url, "changes")]
    assert sorted(operations) == ["DELETE"] * 7 + ["INSERT"] * 30 + ["UPDATE"]


def test_a_jdbc_sink_makes_the_same_tables_from_the_flat_rows(
    connect, make_pipeline, postgres, postgres_url, name
):
    fields = 'spend = { type = "amount" }\ndo_not_call = { type = "flag" }\n'
    pipeline = make_pipeline(fields, top="flat_rows = true")
    exported = postgres.create_database(f"{name}x")
    (properties,) = blocks("docs/how-to/sink.md", "properties")
    settings = dict(re.findall(r"^([\w.]+)=(.*)", properties.replace("dq.", f"{name}."), re.M))

    def found():
        connect.check(f"{name}-sink")
        names = {kind: f"{name}_flat_{kind}" for kind in ("golden", "membership")}
        if set(names.values()) <= table_names(postgres_url):
            return {kind: unordered(read(postgres_url, each)) for kind, each in names.items()}

    def unordered(table):
        """The JDBC sink adds a new column at the end, and has floats for decimals."""
        for row in table:
            row["spend"] = float(row["spend"]) if row.get("spend") else None
        return sorted(str(sorted(row.items())) for row in table)

    def wait_until_current():
        export_to(pipeline, exported)
        expected = {kind: unordered(each) for kind, each in kept_tables(exported, name).items()}
        wait_until_equal(found, expected)

    with relaying(pipeline) as resolver:
        add_pairs(resolver, range(5))
        extra = {"spend": "12.50", "do_not_call": "STOP", "Home Town": "Lund", "dob": "circa 1958"}
        resolver.upsert("records", "it's \0", person(9) | extra)
        connect.write(f"{name}-sink", settings, name)
        wait_until_current()

        resolver.delete("records", "a0")
        resolver.decide("merge", [("records", "a1"), ("records", "a2")], who="ann")
        resolver.forget("records", "a3", whole_cluster=True)
        change_spec(pipeline, f'{fields}"Home Town" = {{ type = "text" }}', top="flat_rows = true")
        wait_until_current()

    assert "Lund" in str(found()) and person(3)["last_name"] not in str(found())
