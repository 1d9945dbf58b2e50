"""`load` sends a database's table as it does a file."""

from stream_dq import Resolver
from tests.cli.running import command  # noqa: F401
from tests.kafka.people import person
from tests.tables.sql import run


def test_a_tables_key_becomes_the_id(make_pipeline, command, name):  # noqa: F811
    pipeline = make_pipeline("[sources.crm]\n[sources.shop]")
    fields = person(1)
    run(
        "sqlite:///crm.db",
        f"CREATE TABLE customers (number INT PRIMARY KEY, {', '.join(fields)})",
        f"INSERT INTO customers VALUES {(7, *fields.values())}",
    )
    table = "sqlite:///crm.db#shop=customers"
    command("load", table, "--spec", "spec.toml", "--brokers", pipeline.brokers)
    pipeline.start_worker().wait_until_ready()
    pipeline.settle()
    with Resolver(state=pipeline.state, name=name) as resolver:
        assert fields.items() <= resolver.get("shop", "7").fields.items()
