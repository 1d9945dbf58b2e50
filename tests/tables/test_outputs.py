"""`--out URL` and `--format parquet`, and the same from Python."""

import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from random import Random

import polars as pl
import pyarrow.parquet
import pytest

import stream_dq
from stream_dq.engine.engine import Engine
from stream_dq.files.database_writing import OwnTable
from stream_dq.files.schema import Column, Schema
from stream_dq.records import Change
from stream_dq.runs import feeding, partitioning, parts
from stream_dq.runs.destinations import output_at
from tests.cli.test_parts import JOINT_NAMES, write_islands
from tests.engine.worlds import spec_text
from tests.scenarios.outputs import rows
from tests.services.pipeline import wait_for
from tests.tables.sql import CUSTOMERS, CUSTOMERS_CSV, SPEC, read, run, table_names

IDA = {
    "cluster_id": "c1",
    "cluster_size": 2,
    "name": "Ida Vole",
    "email": "ida@example.org",
    "born": date(1985, 3, 4),
    "spend": Decimal("1200.5"),
    "do_not_call": True,
    "invalid_columns": None,
    "cluster_kind": "person",
    "untyped_values": None,
}


@pytest.fixture
def dedupe(command, tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    (tmp_path / "customers.csv").write_text(CUSTOMERS_CSV + "5,too,few\n")
    return partial(command, "dedupe", "customers.csv", "--id", "number", "--spec", "spec.toml")


def everything(url):
    return {name: read(url, name) for name in table_names(url)}


def test_from_a_table_to_tables_in_the_same_database(command, url, tmp_path):
    run(url, *CUSTOMERS)
    (tmp_path / "spec.toml").write_text(SPEC)
    ran = command("dedupe", f"{url}#customers", "--spec", "spec.toml", "--out", url)
    assert "dq_golden" in ran.out
    assert IDA.items() <= read(url, "dq_golden")[0].items()
    assert read(url, "dq_membership")[:2] == [
        {"source": "customers", "id": id, "cluster_id": "c1"} for id in "12"
    ]
    assert {path.name for path in tmp_path.iterdir()} <= {"spec.toml", "tables.db"}


def test_a_learned_spec_is_kept_and_names_the_tables(command, url, tmp_path):
    run(url, *CUSTOMERS)
    command("dedupe", f"{url}#customers", "--name", "crm", "--out", url)
    kept = {path.name for path in (tmp_path / "stream-dq-spec").iterdir()}
    assert kept == {"spec.toml", "spec.trained.json"}
    assert len(read(url, "crm_membership")) == 4


def test_export_writes_what_dedupe_does(command, dedupe, url):
    dedupe("--state", "state.db", "--out", url)
    written = everything(url)
    assert written["dq_rejects"][0]["record"] == "5,too,few"
    run(url, "DELETE FROM dq_golden", "DROP TABLE dq_membership")
    command("export", "--state", "state.db", "--out", url)
    assert everything(url) | {"dq_rejects": None} == written | {"dq_rejects": None}


def test_a_second_run_replaces_the_rows_and_keeps_the_users_view(dedupe, url, tmp_path):
    dedupe("--out", url)
    run(url, "CREATE VIEW names AS SELECT name FROM dq_golden")
    (tmp_path / "spec.toml").write_text(SPEC + 'city = { type = "city" }')
    (tmp_path / "customers.csv").write_text("number,name,city\n9,Bo Wren,Oslo\n")
    dedupe("--out", url)
    assert read(url, "names") == [{"name": "Bo Wren"}]
    assert [row["city"] for row in read(url, "dq_golden")] == ["Oslo"]


@pytest.mark.parametrize("is_first_run", [True, False])
def test_the_tables_change_together_or_not_at_all(dedupe, url, tmp_path, monkeypatch, is_first_run):
    run(url, "CREATE TABLE mine (id INT)")
    if not is_first_run:
        dedupe("--out", url)
    before, insert = everything(url), OwnTable.insert

    def interrupted_at_the_last_table(table, connection, rows):
        insert(table, connection, rows)
        if table.name == "dq_rejects":
            raise KeyboardInterrupt

    monkeypatch.setattr(OwnTable, "insert", interrupted_at_the_last_table)
    (tmp_path / "spec.toml").write_text(SPEC + 'city = { type = "city" }')
    (tmp_path / "customers.csv").write_text("number,name,city\n9,Bo Wren,Oslo\n5\n")
    dedupe("--out", url, expect=130)
    assert everything(url) == before


def test_a_table_that_the_spec_no_longer_has_is_emptied(dedupe, url, tmp_path):
    (tmp_path / "linking.toml").write_text(
        SPEC + '[sources.customers]\n[sources.list]\n[reference]\nsource = "list"'
    )
    dedupe("--out", url, "--spec", "linking.toml")
    run(url, "CREATE TABLE dq_saved AS SELECT * FROM dq_data_residuals")
    dedupe("--out", url)
    assert (len(read(url, "dq_data_residuals")), len(read(url, "dq_saved"))) == (0, 4)


def test_two_runs_take_turns_while_readers_see_the_old_rows(postgres, postgres_url):
    schemas = [Schema("t", [Column("run")], spec_name="dq")]

    def write_as(run):
        with output_at(postgres_url).writing(schemas) as write:
            write("t", [[run]])

    write_as("old")
    with ThreadPoolExecutor(1) as pool, output_at(postgres_url).writing(schemas) as write:
        write("t", [["first"]])
        second = pool.submit(write_as, "second")
        wait_for(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), "it to wait")
        assert read(postgres_url, "dq_t") == [{"run": "old"}]
    second.result()
    assert read(postgres_url, "dq_t") == [{"run": "second"}]


def test_a_state_that_moves_during_an_export_is_published_once(
    command, dedupe, url, tmp_path, monkeypatch
):
    dedupe("--state", "state.db", "--out", "files")
    insert, seen = OwnTable.insert, []

    def with_a_commit_meanwhile(table, connection, rows):
        insert(table, connection, rows)
        if table.name != "dq_golden":
            return
        seen.append("dq_golden" in table_names(url))
        if len(seen) == 1:
            with Engine.open(None, "state.db") as other:
                other.apply([Change("customers", "9", {"name": "Bo Wren"})])

    monkeypatch.setattr(OwnTable, "insert", with_a_commit_meanwhile)
    command("export", "--state", "state.db", "--out", url)
    assert seen == [False, False]
    assert len(read(url, "dq_membership")) == 5


def test_a_table_that_is_not_ours_stops_the_run_before_it_stores(dedupe, url, tmp_path):
    run(url, "CREATE TABLE dq_golden (cluster_id TEXT)", "INSERT INTO dq_golden VALUES ('mine')")
    assert '"dq_golden"' in dedupe("--out", url, "--state", "state.db", expect=1).err
    assert everything(url) == {"dq_golden": [{"cluster_id": "mine"}]}
    assert not (tmp_path / "state.db").exists()


def test_an_input_is_never_replaced(command, dedupe, url):
    dedupe("--out", url)
    again = ("dedupe", f"{url}#dq_golden", "--spec", "spec.toml", "--out", url)
    assert "is an input" in command(*again, expect=1).err
    dedupe("--state", "state.db", "--out", "files")
    over_the_state = ("export", "--state", "state.db", "--out", "sqlite:///state.db")
    assert "is an input" in command(*over_the_state, expect=1).err


def test_the_search_path_chooses_the_schema(dedupe, postgres_url):
    run(postgres_url, "CREATE SCHEMA mdm", "CREATE TABLE dq_golden (mine INT)")
    in_mdm = f"{postgres_url}?options=-csearch_path=mdm,public"
    for _ in range(2):
        dedupe("--out", in_mdm)
    assert len(read(in_mdm, "dq_golden")) == 3
    assert everything(postgres_url) == {"dq_golden": []}


def test_a_new_sqlite_file_is_private(dedupe, tmp_path):
    dedupe("--out", "sqlite:///result.db")
    assert stat.S_IMODE((tmp_path / "result.db").stat().st_mode) == 0o600


def test_parquet_files_are_typed(command, dedupe, tmp_path):
    dedupe("--out", "typed", "--format", "parquet", "--state", "state.db")
    command("export", "--state", "state.db", "--out", "exported", "--format", "parquet")
    for folder in ("typed", "exported"):
        golden = pyarrow.parquet.read_table(tmp_path / folder / "golden.parquet").to_pylist()
        assert (IDA | {"spend": 1200.5}).items() <= golden[0].items()
        assert not list((tmp_path / folder).glob("*.csv"))
    clusters = pl.read_parquet(tmp_path / "typed/clusters.parquet")
    assert (clusters["is_master"].sum(), clusters["best_weight"].dtype) == (3, pl.Float64)
    assert pl.read_parquet(tmp_path / "typed/clerical.parquet").schema["weight"] == pl.Float64
    (tmp_path / "truth.csv").write_text("id,entity\n1,a\n2,a\n3,b\n4,c\n")
    assert "1 right, 0 wrong" in command("evaluate", "typed", "--truth", "truth.csv").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "sqlite:///a.db", "--format", "parquet"], "for a folder"),
        (["--out", "sqlite:///a.db#golden"], "leave the #TABLE out"),
        (["--out", "sqlite:///nowhere/a.db"], "cannot be written"),
        (["--out", "sqlite:///customers.csv"], "is an input"),
    ],
)
def test_an_output_that_cannot_be_used(dedupe, options, message):
    assert message in dedupe(*options, expect=1).err


def test_every_writer_gets_every_part_of_a_large_run(command, postgres_url, tmp_path, monkeypatch):
    (tmp_path / "spec.toml").write_text(spec_text().replace("[fields]", JOINT_NAMES))
    write_islands(tmp_path / "records.csv", Random(1))
    monkeypatch.setattr(feeding, "LARGE_BYTES", 0)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 50)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)
    dedupe = partial(command, "dedupe", "records.csv", "--spec", "spec.toml", "--out")
    dedupe("csv")
    dedupe("parquet", "--format", "parquet")
    dedupe(postgres_url)
    expected = sorted(tuple(row.values())[:3] for row in rows(tmp_path / "csv/clusters.csv"))
    assert len(expected) > 100
    assert sorted(tuple(row.values()) for row in read(postgres_url, "dq_membership")) == expected
    assert sorted(r[:3] for r in pl.read_parquet("parquet/clusters.parquet").rows()) == expected
    for path in (tmp_path / "csv").glob("*.csv"):
        assert len(pl.read_parquet(f"parquet/{path.stem}.parquet")) == len(rows(path))
        if path.stem != "clusters":
            assert len(read(postgres_url, f"dq_{path.stem}")) == len(rows(path))
    assert Path("parquet/events.jsonl").read_bytes() == Path("csv/events.jsonl").read_bytes()


def test_python_reads_and_writes_tables(url, tmp_path):
    run(url, *CUSTOMERS)
    spec = tmp_path / "spec.toml"
    spec.write_text(SPEC)
    result = stream_dq.dedupe(f"{url}#customers", spec, out=url)
    assert result.golden["born"][0] == "1985-03-04"
    members = result.clusters[["source", "id", "cluster_id"]].to_dict("records")
    assert sorted(members, key=str) == read(url, "dq_membership")
    assert {"clusters", "golden", "quality"} <= result.tables.keys()

    leads = pl.read_csv(CUSTOMERS_CSV.encode()).rename({"number": "id"})[2:3]
    linked = stream_dq.link(leads, f"{url}#customers", spec)
    assert linked.matches.select("data_id", "reference_id").rows() == [("3", "3")]

    with stream_dq.Resolver(spec) as resolver:
        assert resolver.upsert_many({"crm": f"{url}#customers"}) == []
        resolver.export(url)
        resolver.export(tmp_path / "files", format="parquet")
    assert {row["source"] for row in read(url, "dq_membership")} == {"crm"}
    assert len(pl.read_parquet(tmp_path / "files/golden.parquet")) == 3
