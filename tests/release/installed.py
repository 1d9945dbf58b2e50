"""`python -m tests.release.installed plain|extras VENV` uses an installation for `.ci/wheel`."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.files.saving import workbook
from tests.services import KafkaServer, RedisServer
from tests.services.pipeline import STREAM_DQ, Pipeline
from tests.web.support import serve_command

CHECKOUT = Path(__file__).resolve().parents[2]
CUSTOMERS = CHECKOUT / "examples/households/customers.csv"
SPEC = "--spec", CHECKOUT / "examples/households/people.toml"
DATABASE = "sqlite:///result.db"


def run(*arguments, expect=0):
    done = subprocess.run([*STREAM_DQ, *arguments], capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done.stderr


def package_files(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def plain(venv):
    (installed,) = venv.glob("lib/*/site-packages/stream_dq")
    missing = package_files(CHECKOUT / "stream_dq") - package_files(installed)
    assert not missing, f"Add these to package-data in pyproject.toml: {missing}"

    for extra, output in ("parquet", ["out", "--format", "parquet"]), ("sql", [DATABASE]):
        assert f"stream-dq[{extra}]" in run("dedupe", CUSTOMERS, *SPEC, "--out", *output, expect=1)

    Path("book.xlsx").write_bytes(workbook([["id", "name"], ["1", "Ada Quill"]]))
    run("investigate", "book.xlsx")
    run("demo", "--records", "500", "--out", "demo")
    answered = "--state", "demo/state.db", "--truth", "demo/truth.csv", "--questions", "10"
    run("audit", *answered)
    with serve_command("--state", "demo/state.db") as client:
        for path in ("/", "/review", "/search", "/static/app.css", "/static/app.js"):
            assert client.send("GET", path).status == 200, path
        clusters = client.get("/api/status")["clusters"]
    run("teach", *answered)
    on_kafka(clusters)
    print("Without extras, it ran demo, audit, serve, teach, worker, investigate and tune.")


def on_kafka(clusters):
    with (
        RedisServer() as redis,
        KafkaServer() as kafka,
        Pipeline("demo/spec.toml", kafka.brokers, redis.url) as pipeline,
    ):
        pipeline.run("topics", "create")
        # The installation may have newer libraries than these tests, so it must make the state.
        pipeline.start_worker().wait_until_ready()
        pipeline.run("load", "demo/records.csv")
        pipeline.settle()
        assert len(pipeline.table("golden")) == clusters > 0
        for report in ("investigate", "tune"):
            pipeline.run(report, "demo/records.csv", "--out", report)


def extras(venv):
    """Each step reads what the one before it wrote."""
    run("dedupe", CUSTOMERS, *SPEC, "--out", "first", "--format", "parquet")
    run("dedupe", "first/golden.parquet", *SPEC, "--out", DATABASE)
    run("investigate", f"{DATABASE}#people_golden")
    with closing(sqlite3.connect("result.db")) as database:
        assert database.execute("select count(*) from people_households").fetchone() == (8,)
    # These need servers to do anything.
    imports = "import psycopg, aws_msk_iam_sasl_signer, stream_dq.kafka.feeds.avro"
    subprocess.run([venv / "bin/python", "-c", imports], check=True)
    print("With extras, it wrote and read Parquet and SQLite, and found the other drivers.")


def main(part, venv):
    venv = Path(venv).resolve()
    STREAM_DQ[:] = [str(venv / "bin/stream-dq")]
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"plain": plain, "extras": extras}[part](venv)


if __name__ == "__main__":
    main(*sys.argv[1:])
