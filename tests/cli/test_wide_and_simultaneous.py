"""Very wide records, and runs that start at the same moment."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Barrier, Event
from unittest.mock import Mock

import pytest

from stream_dq import Resolver
from stream_dq.files.writing import output_folder, scratch_folder
from stream_dq.reporting import Reporter
from stream_dq.runs.dedupe import dedupe
from tests.scenarios.outputs import rows

SPEC = '[fields]\nname = { type = "name" }\nemail = { type = "email" }\n'


@pytest.mark.parametrize("width", [64, 65, 91, 300])
def test_an_invalid_value_in_a_late_column_is_stored_and_loses_to_a_valid_one(command, width):
    names = [f"c{n}" for n in range(2, width - 1)]
    Path("s.toml").write_text(
        SPEC + "".join(f'{n} = {{ type = "text" }}\n' for n in names) + 'seen = { type = "date" }'
    )
    lines = [
        f"{id},Ann Vale,ann@vale.org,{',' * len(names)}{seen}\n"
        for id, seen in enumerate(["1990-13-45", "1990-13-45", "1990-01-02"])
    ]
    Path("a.csv").write_text(",".join(["id,name,email", *names, "seen\n"]) + "".join(lines))
    command("dedupe", "a.csv", "--spec", "s.toml", "--state", "s.db", "--out", "out")
    assert [row["seen"] for row in rows(Path("out/golden.csv"))] == ["1990-01-02"]
    with Resolver(state="s.db") as resolver:
        assert [resolver.get("a", id).invalid for id in "012"] == [["seen"], ["seen"], []]
    command("verify", "--state", "s.db")


def test_a_second_run_waits_for_the_folder_and_leaves_the_scratch_of_the_first(tmp_path):
    (tmp_path / "s.toml").write_text(SPEC)
    (tmp_path / "a.csv").write_text("id,name,email\n1,Ann Vale,ann@vale.org\n")
    out, waiting = tmp_path / "out", Event()
    reporter = Reporter(lambda text: "another run is writing" in text and waiting.set())
    with ThreadPoolExecutor() as pool:
        with output_folder(out, pytest.fail), scratch_folder(out) as scratch:
            run = pool.submit(
                dedupe, [tmp_path / "a.csv"], out, tmp_path / "s.toml", reporter=reporter
            )
            assert waiting.wait(60)
            assert scratch.exists() and not (out / "golden.csv").exists()
        assert run.result().status.records == 1


def test_a_first_open_waits_for_another_that_holds_the_file(tmp_path, monkeypatch):
    (tmp_path / "s.toml").write_text(SPEC)
    with closing(sqlite3.connect(tmp_path / "s.db")) as other:
        other.execute("begin immediate")
        clock = Mock(wraps=time, sleep=lambda _: other.rollback())
        monkeypatch.setattr("stream_dq.store.sqlite.time", clock)
        with Resolver(tmp_path / "s.toml", tmp_path / "s.db") as resolver:
            assert resolver.status().records == 0
        assert not other.in_transaction, "it was never waited for"


def test_simultaneous_first_opens_all_succeed(tmp_path):
    (tmp_path / "s.toml").write_text(SPEC)
    start = Barrier(4)

    def write(state, id):
        start.wait(60)
        with Resolver(tmp_path / "s.toml", state) as resolver:
            resolver.upsert("a", id, {"name": "Ann Vale"})

    with ThreadPoolExecutor(4) as pool:
        for state in (tmp_path / f"{n}.db" for n in range(5)):
            list(pool.map(write, [state] * 4, "abcd"))
            with Resolver(state=state) as resolver:
                assert resolver.status().records == 4
