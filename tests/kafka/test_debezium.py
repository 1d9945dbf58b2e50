"""A real PostgreSQL, captured by a real Debezium."""

import re
import tomllib

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from stream_dq import Resolver
from tests.kafka.people import person
from tests.release.test_manual import blocks, page_script, run_shell
from tests.services.debezium import JSON_CONVERTER, ConnectServer
from tests.services.pipeline import Pipeline, read_committed, wait_for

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
    }
    script = page_script("docs/how-to/debezium.md", ours)

    assert run_shell(f"{script}kill $(jobs -p)", tmp_path).count('"origins"') == 3

    with Pipeline(tmp_path / "people.toml", brokers, redis_url) as pipeline:
        sql("UPDATE customers SET city = NULL WHERE id = 1")
        sql("DELETE FROM accounts WHERE account_no = 61")
        sql("TRUNCATE accounts")
        wait_for_messages(brokers, f"{name}.public.accounts", 63)
        pipeline.start_worker()
        pipeline.settle()
        pairs = {each for each in pipeline.clusters() if len(each) > 1}
        assert pairs == {frozenset({f"customers:{n}", f"accounts:{n}"}) for n in range(62, 81)}
        cluster = pipeline.table("membership")["customers:1"]["cluster_id"]
        values = set(pipeline.table("golden")[cluster]["values"].values())
        assert person(1)["dob"] in values and "Lund" not in values
        assert "truncated table" in pipeline.run("rejects", "list").stdout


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


def test_a_truncate_does_not_fail_the_connector_on_a_topic_that_we_created(
    connect, capture, make_pipeline, name
):
    pipeline = make_pipeline(f'[sources.records]\ntopic = "{topic_of(name)}"')
    sql = capture("last_name text", {"skipped.operations": "none"})

    sql("INSERT INTO $T VALUES (1, 'Osei'); TRUNCATE $T; INSERT INTO $T VALUES (2, 'Vega')")

    wait_for(
        lambda: connect.check(name) or len(read_committed(pipeline.brokers, topic_of(name))) == 3,
        "the truncate and the row after it",
    )
