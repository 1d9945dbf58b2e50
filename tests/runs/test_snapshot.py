"""`export` and `verify` read a state as it stood after one commit, while others write."""

import csv
import random
from contextlib import closing

import pytest

from stream_dq.engine import engine as engine_module
from stream_dq.engine.engine import Engine
from stream_dq.engine.snapshot import Snapshot
from stream_dq.migration import verify as verifying
from stream_dq.records import Change
from stream_dq.runs import export as exporting
from stream_dq.runs.outputs import CsvFolder
from stream_dq.store.base import Commit
from stream_dq.store.opening import open_store
from stream_dq.store.scratch import ScratchStore
from tests.engine.worlds import make_spec, person


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def state(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "state.db")
    return request.getfixturevalue(f"{request.param}_url")


def test_rows_that_move_during_a_snapshot_are_each_in_it_once(state, name, monkeypatch):
    places, choices = {b"%d" % n: b"row %d" % n for n in range(5000)}, random.Random(1)
    rows = sorted(places.values())
    with closing(open_store(state, name)) as store, closing(open_store(state, name)) as other:
        store.commit(0, Commit({"nodes": places}))
        written_since = store.written_since

        def after_a_move(position):
            if not is_held:
                moves = {}
                for old in choices.sample(sorted(places), 20):
                    new = choices.randbytes(8)
                    places[new] = places.pop(old)
                    moves |= {old: None, new: places[new]}
                assert other.commit(other.position(), Commit({"nodes": moves}, counts={"moves": 1}))
            return written_since(position)

        is_held, exclusive = [], store.exclusive
        monkeypatch.setattr(store, "written_since", after_a_move)
        monkeypatch.setattr(store, "exclusive", lambda: is_held.append(True) or exclusive())
        with closing(ScratchStore()) as snapshot:
            Snapshot(store, snapshot).fill()
            found = dict(row for page in snapshot.scan("nodes") for row in page)
            assert found == places and sorted(found.values()) == rows
            assert snapshot.counters() == store.counters() and is_held


@pytest.fixture
def engine(state, name):
    with Engine.open(make_spec(name), state) as engine:
        engine.apply([Change("a", str(n), someone(n)) for n in range(5)])
        yield engine


def someone(number):
    return person(f"First{number}", f"Last{number}", phone=f"202-555-010{number}")


def move_a_record_after_the_first_scan(module, engine, monkeypatch):
    """The scan sees record 0 neither where it was nor where it goes."""
    scan = module.scan_clusters

    def scan_with_a_gap(store):
        monkeypatch.setattr(module, "scan_clusters", scan)
        page = [cluster for each in scan(store) for cluster in each]
        engine.apply([Change("a", "0", someone(1))])
        yield [cluster for cluster in page if cluster.nodes[0].members[0].id != "0"]

    monkeypatch.setattr(module, "scan_clusters", scan_with_a_gap)


def test_an_export_holds_a_record_that_moved_meanwhile(engine, tmp_path, monkeypatch):
    move_a_record_after_the_first_scan(engine_module, engine, monkeypatch)
    status = exporting.export_state(engine, CsvFolder(tmp_path), records=tmp_path / "records.jsonl")
    with (tmp_path / "clusters.csv").open() as stream:
        assert sorted(row["id"] for row in csv.DictReader(stream)) == list("01234")
    assert (status.records, status.clusters) == (5, 4)


def test_a_commit_during_verify_is_no_difference(engine, monkeypatch):
    move_a_record_after_the_first_scan(verifying, engine, monkeypatch)
    verdict = verifying.verify(engine)
    assert (verdict.clusters, verdict.differences) == (4, 0)
