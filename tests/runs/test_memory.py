"""Whole-state jobs hold a page at a time, so their memory does not grow with the state."""

import gc
import tracemalloc

import pytest

from stream_dq.engine.engine import Engine
from stream_dq.migration import naming, transfer
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.verify import verify
from stream_dq.records import Change
from stream_dq.runs.export import export, export_records
from stream_dq.runs.outputs import CsvFolder
from stream_dq.store.sqlite import SqliteStore
from tests.engine.worlds import make_spec, person

SIZES = (200, 1000)


def exported(engine, folder):
    export(engine, CsvFolder(folder))
    export_records(engine, folder / "records.jsonl", print)


JOBS = {
    "verify": lambda engine, _: verify(engine),
    "export": exported,
    "copy": lambda engine, folder: transfer.copy_state(engine.store.address, f"{folder}.db"),
    "dry run": lambda engine, _: rebuild(engine.store.address, engine.spec, dry_run=True),
    "rebuild": lambda engine, _: rebuild(engine.store.address, engine.spec),
}


@pytest.mark.parametrize("job", JOBS)
def test_memory_does_not_grow_with_the_state(job, tmp_path, monkeypatch):
    page = SqliteStore.page
    monkeypatch.setattr(SqliteStore, "page", lambda store, table, at, _: page(store, table, at, 50))
    monkeypatch.setattr(naming, "PAGE_SIZE", 50)
    monkeypatch.setattr(transfer, "COMMIT_ROWS", 50)
    monkeypatch.setattr(CsvFolder, "page_rows", 50)
    monkeypatch.setattr("stream_dq.engine.commit.writer.CACHED_PROFILES", 50)

    def peak(size, name):
        with Engine.open(make_spec("dq"), str(tmp_path / f"state{name}.db")) as engine:
            people = [person(f"F{n}", f"L{n}", email=f"{n}@example.org") for n in range(size // 2)]
            engine.apply([Change(s, str(n), each) for n, each in enumerate(people) for s in "ab"])
            # This plan's caches, which are bounded, are full already.
            monkeypatch.setattr("stream_dq.migration.rebuild.Plan", lambda _: engine.plan)
            threshold = gc.get_threshold()
            gc.set_threshold(700, 10, 10)  # A command that ran in this process has raised it.
            gc.collect()
            tracemalloc.start()
            try:
                JOBS[job](engine, tmp_path / name)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
                gc.set_threshold(*threshold)

    # Other threads, and tables of the interpreter that happen to grow, only ever add to a peak.
    peaks = [min(peak(size, f"{size}-{run}") for run in range(3)) for size in SIZES]
    # A dictionary of nothing but the records' keys would take more bytes for each.
    assert (peaks[1] - peaks[0]) / (SIZES[1] - SIZES[0]) < 100


def test_a_batch_is_freed_without_the_collector():
    """A worker collects seldom, so a cycle in a transaction would hold many batches' rows."""
    with Engine.open(make_spec(), None) as engine:
        engine.apply([Change("a", "1", person("Ann", "Harlan"))])
        gc.collect()
        gc.disable()
        try:
            engine.apply([Change("a", "2", person("Ann", "Harlan"))])
            assert gc.collect() == 0
        finally:
            gc.enable()
