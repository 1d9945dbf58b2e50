"""`URL#TABLE`, wherever a file of records is read."""

import json
import tracemalloc
from itertools import islice

import pytest

from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.files.reading import open_table
from stream_dq.files.urls import input_from
from stream_dq.kafka.feeds.keys import key_id
from tests.cli.running import clusters, result
from tests.scenarios.outputs import rows
from tests.tables.sql import CUSTOMERS, CUSTOMERS_CSV, SPEC, read, run


def changes(text, **options):
    found = read_changes([input_from(text)], **options)
    return [(each.source, each.id, each.fields) for each in found]


def test_typed_values_give_the_result_of_the_same_data_in_csv(command, url, tmp_path):
    run(url, *CUSTOMERS)
    (tmp_path / "spec.toml").write_text(SPEC)
    (tmp_path / "customers.csv").write_text(CUSTOMERS_CSV)
    command("dedupe", "customers.csv", "--id", "number", "--spec", "spec.toml", "--out", "file")
    ran = command("dedupe", f"{url}#customers", "--spec", "spec.toml", "--out", "table")
    assert "warning" not in ran.err
    assert frozenset([("customers", "1"), ("customers", "2")]) in clusters(tmp_path / "table")
    assert result(tmp_path / "table") == result(tmp_path / "file")


def test_every_command_that_reads_records_reads_a_table(command, url, tmp_path):
    run(url, *CUSTOMERS, "CREATE VIEW truth AS SELECT number AS id, email AS entity FROM customers")
    table, truth = f"{url}#customers", ("--truth", f"{url}#truth")
    command("init", table, "--spec", "learned.toml")
    assert 'id_field = "number"' in (tmp_path / "learned.toml").read_text()
    spec = ("--spec", "learned.toml")
    command("train", table, *spec, *truth)
    assert json.loads(command("tune", table, *spec, *truth, "--json").out)["records"] == 4
    assert json.loads(command("investigate", table, "--json").out)["records"] == 4
    assert "4 records" in command("standardize", table).err
    (tmp_path / "spec.toml").write_text(SPEC)
    for asking in ("teach", "audit"):
        command(asking, table, "--spec", "spec.toml", "--out", "result", *truth)
    assert len(rows(tmp_path / "result/clusters.csv")) == 4
    command("export", "--state", "result/answers.db", "--out", url)
    scored = command("evaluate", f"{url}#dq_membership", *truth, "--json")
    assert json.loads(scored.out)["pairwise"]["f1"] == 1
    run(url, "UPDATE customers SET name = 'Ida Mole' WHERE number = 4")
    command("teach", table, "--spec", "spec.toml", "--out", "other", *truth, "--questions", 0)
    assert "Ida Mole" in (tmp_path / "other/golden.csv").read_text()


def test_replace_deletes_the_rows_that_a_table_has_lost(command, url, tmp_path):
    run(url, *CUSTOMERS)
    (tmp_path / "spec.toml").write_text(SPEC)
    dedupe = ("dedupe", f"{url}#customers", "--spec", "spec.toml", "--state", "a.db", "--out", url)
    command(*dedupe)
    run(url, "DELETE FROM customers WHERE number = 3")
    command(*dedupe, "--replace", "--max-deleted", 50)
    assert [row["id"] for row in read(url, "dq_membership")] == ["1", "2", "4"]


def test_a_key_of_several_columns_gives_the_id_that_a_message_would(url):
    run(
        url,
        "CREATE TABLE t (region TEXT, id INT, name TEXT, PRIMARY KEY (region, id))",
        "INSERT INTO t VALUES ('e|u', 7, 'Ida'), ('us', 7, NULL)",
    )
    assert changes(f"{url}#t") == [
        ("t", key_id({"region": "e|u", "id": "7"}), {"region": "e|u", "id": "7", "name": "Ida"}),
        ("t", "7|us", {"region": "us", "id": "7", "name": ""}),
    ]


def test_the_key_comes_before_a_column_named_id_or_source(url):
    run(
        url,
        "CREATE TABLE t (number INT PRIMARY KEY, id TEXT, source TEXT)",
        "INSERT INTO t VALUES (2, 'x', NULL), (1, 'x', 'referral')",
        "CREATE TABLE mixed (source TEXT, code TEXT, name TEXT, PRIMARY KEY (source, code))",
        "INSERT INTO mixed VALUES ('crm', '1', 'Ida'), ('shop', '1', 'Max')",
    )
    assert changes(f"{url}#t") == [
        ("t", "1", {"id": "x", "source": "referral"}),
        ("t", "2", {"id": "x", "source": ""}),
    ]
    assert changes(f"{url}#mixed") == [
        ("crm", "1", {"name": "Ida"}),
        ("shop", "1", {"name": "Max"}),
    ]


def test_a_spec_can_match_on_the_key_and_an_option_can_overrule_it(command, url, tmp_path):
    run(
        url,
        "CREATE TABLE t (email TEXT PRIMARY KEY, code INT)",
        "INSERT INTO t VALUES ('ida@example.org', 5)",
    )
    (tmp_path / "spec.toml").write_text('[fields]\nemail = { type = "email" }')
    for options, id in [((), "ida@example.org"), (("--id", "code"), "5")]:
        command("dedupe", f"{url}#t", "--spec", "spec.toml", "--out", "out", *options)
        assert clusters(tmp_path / "out") == {frozenset([("t", id)])}
        assert rows(tmp_path / "out/golden.csv")[0]["email"] == "ida@example.org"


def test_rows_without_a_key_are_numbered_but_not_stored(command, url, tmp_path):
    run(url, *CUSTOMERS, "CREATE VIEW v AS SELECT name, email FROM customers")
    (tmp_path / "spec.toml").write_text(SPEC)
    dedupe = ("dedupe", f"{url}#v", "--spec", "spec.toml", "--out", "out")
    assert "no primary key" in command(*dedupe).err
    assert len(rows(tmp_path / "out/clusters.csv")) == 4
    assert "--id" in command(*dedupe, "--state", "state.db", expect=1).err


def test_odd_names_stay_text(url):
    names = ['say ""hi""', "Mixed Case", "50%", "%(x)s", ":c1", "order", "c0"]
    columns = ", ".join(f'"{name}" TEXT' for name in names)
    run(
        url,
        f'CREATE TABLE "a.b; --""#" ({columns}, PRIMARY KEY ("c0"))',
        """INSERT INTO "a.b; --""#" VALUES ('1', '2', '3', '4', '5', '6', '7')""",
    )
    fields = dict(zip(['say "hi"', *names[1:-1]], "123456", strict=True))
    assert changes(f'{url}#a%2Eb; --"%23') == [('a.b; --"#', "7", fields)]


def test_json_is_read_by_path_and_binary_columns_are_left_out(database, url):
    binary, value = ("BLOB", "x'ff00'") if database.file else ("BYTEA", r"'\xff00'")
    run(
        url,
        f"CREATE TABLE t (id {binary} PRIMARY KEY, photo {binary}, more JSON)",
        f"""INSERT INTO t VALUES ({value}, {value}, '{{"phones": ["1"], "share": 0.10}}')""",
    )
    warnings = []
    assert changes(f"{url}#t", on_warning=warnings.append) == [
        ("t", r"\xff00", {"more.phones.0": "1", "more.share": "0.10"})
    ]
    assert warnings == ['t: the binary column "photo" is not read.']


def test_postgresql_values_that_python_cannot_hold(postgres, postgres_url, name):
    postgres.sql(f"""ALTER DATABASE "{name}" SET DateStyle = 'German'""")
    run(
        postgres_url,
        "CREATE TYPE plan AS ENUM ('gold')",
        "CREATE TABLE t (id UUID PRIMARY KEY, until DATE, born DATE, phones TEXT[], plan plan, "
        "place POINT, code CHAR(5), n NUMERIC)",
        f"INSERT INTO t VALUES ('{'0' * 32}', 'infinity', '1985-03-04', '{{a,NULL}}', 'gold', "
        f"'(1,2)', 'ab', {'9' * 30})",
    )
    [(_, id, fields)] = changes(f"{postgres_url}#t")
    assert id == "00000000-0000-0000-0000-000000000000"
    assert fields == {
        "until": "infinity",
        "born": "1985-03-04",
        "phones.0": "a",
        "phones.1": "",
        "plan": "gold",
        "place": "(1,2)",
        "code": "ab",
        "n": "9" * 30,
    }


def test_a_timestamp_serves_as_a_version_and_as_a_date(command, postgres_url, tmp_path):
    run(
        postgres_url,
        "CREATE TABLE t (id INT, name TEXT, at TIMESTAMPTZ)",
        "INSERT INTO t VALUES (1, 'New Name', '2024-05-06 12:00:00.25+00'), "
        "(1, 'Old Name', '2024-05-06 12:00:00+00')",
    )
    spec = 'version_field = "at"\n[fields]\nname = { type = "name" }\nat = { type = "date" }'
    (tmp_path / "spec.toml").write_text(spec)
    command("dedupe", f"{postgres_url}#t", "--spec", "spec.toml", "--out", "out")
    [golden] = rows(tmp_path / "out/golden.csv")
    assert (golden["name"], golden["at"]) == ("New Name", "2024-05-06")


def test_tables_of_one_name_in_two_schemas(command, postgres_url):
    for schema in ("crm", "shop"):
        run(
            postgres_url,
            f"CREATE SCHEMA {schema}",
            f"CREATE TABLE {schema}.t (id INT PRIMARY KEY, name TEXT)",
            f"INSERT INTO {schema}.t VALUES (1, '{schema}')",
        )
    assert changes(f"{postgres_url}#crm.t") == [("t", "1", {"name": "crm"})]
    assert changes(f"{postgres_url}#web=shop.t") == [("web", "1", {"name": "shop"})]
    both = (f"{postgres_url}#crm.t", f"{postgres_url}#shop.t")
    assert "URL#other=t" in command("dedupe", *both, "--out", "out", expect=1).err
    assert '"crm.t"?' in command("investigate", f"{postgres_url}#t", expect=1).err


def test_a_missing_table_is_named_with_the_nearest(command, url):
    run(url, *CUSTOMERS)
    assert 'Did you mean "customers"?' in command("investigate", f"{url}#custmers", expect=1).err
    assert "#customers" in command("investigate", url, expect=1).err


def test_a_missing_sqlite_file_is_not_made(command, tmp_path):
    assert "no file crm.db" in command("investigate", "sqlite:///crm.db#t", expect=1).err
    assert not (tmp_path / "crm.db").exists()


def test_rows_are_fetched_only_as_they_are_needed(database, url):
    """The last row cannot be computed, so a driver that fetched them all at once would fail."""
    failure = "abs(-9223372036854775807 - 1 - 0 * n)"
    run(
        url,
        "CREATE VIEW v AS WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE "
        f"n < 20000) SELECT n AS id, CASE WHEN n = 20000 THEN {failure} END AS x FROM s",
    )
    with open_table(input_from(f"{url}#v")) as table:
        tracemalloc.start()
        try:
            assert sum(1 for _ in islice(table, 15_000)) == 15_000
            assert tracemalloc.get_traced_memory()[1] < 1_000_000
        finally:
            tracemalloc.stop()
    with pytest.raises(InputError, match=r"overflow|out of range"):
        changes(f"{url}#v")
