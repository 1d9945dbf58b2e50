from contextlib import closing

import pytest

from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.migration import transfer
from stream_dq.migration.transfer import copy_state
from stream_dq.records import Change
from stream_dq.store.base import TABLES
from stream_dq.store.opening import open_store
from tests.cli.running import command
from tests.engine.simulation import Simulation, run_though_killed
from tests.engine.worlds import WORLDS, make_spec, person

__all__ = ["command"]


@pytest.fixture
def source(name, tmp_path):
    state = str(tmp_path / "source.db")
    with closing(Simulation(make_spec(name, **WORLDS["overflowing"]), state, 5, 2)) as sim:
        sim.send(120, 60, 0.1)
        sim.drain()
        for _ in range(8):
            sim.decide()
        sim.store.trim_outbox(sim.store.position())
    return state


def contents(state, name):
    with Engine.open(None, state, name) as engine:
        store = engine.store
        rows = {t: dict(row for page in store.scan(t) for row in page) for t in TABLES}
        return rows, store.counters(), store.position(), engine.status()


def test_a_copy_is_the_same_state_there_and_back(source, state, name, tmp_path, command):
    before = contents(source, name)
    assert before[3].decisions and before[3].offsets and before[0]["retired"]
    assert "Copied" in command("copy", "--state", source, "--to", state).out
    copy_state(state, back := str(tmp_path / "back.db"), name)
    for each in (source, state, back):
        rows, counters, position, status = contents(each, name)
        assert (rows, counters, status) == (before[0], before[1], before[3])
        assert position >= before[2]
    with Engine.open(None, state, name) as engine:
        events = engine.apply([Change("a", "new", person("Zed", "Quill"))]).events
    (fresh,) = [key for topic, key, _ in events if topic == "golden"]
    assert fresh not in {*before[0]["clusters"], *before[0]["retired"]}
    for taken in (state, source):
        assert "never replaces" in command("copy", "--state", source, "--to", taken, expect=1).err
    assert contents(source, name) == before


def test_a_copy_that_is_killed_is_no_state_and_is_made_again(source, state, name):
    def copy():
        with closing(open_store(state, name)) as left:
            if left.position():
                with pytest.raises(StateError, match="copy that has not ended"):
                    Engine.open(make_spec(name, **WORLDS["overflowing"]), state)
        copy_state(source, state)

    assert run_though_killed(copy) > 5
    assert contents(state, name)[:2] == contents(source, name)[:2]


def test_a_state_in_use_is_not_copied(source, name, tmp_path, monkeypatch):
    batches, target = transfer._batches, str(tmp_path / "copy.db")

    def write_meanwhile(store, table):
        with Engine.open(None, source) as engine:
            engine.apply([Change("a", "late", person("Zed", table))])
        return batches(store, table)

    monkeypatch.setattr(transfer, "_batches", write_meanwhile)
    with pytest.raises(StateError, match="changed during the copy"):
        copy_state(source, target)
    with closing(open_store(target, name)) as store:
        assert store.position() == 0
    with pytest.raises(StateError, match="not yet published"):
        copy_state(source, target)
