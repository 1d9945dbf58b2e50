"""A file that is resolved in parts gives what it gives when resolved whole, in every mode."""

import json
from contextlib import nullcontext
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest

from stream_dq.engine import draft
from stream_dq.engine.fresh import decide_fresh
from stream_dq.engine.plan import Plan
from stream_dq.runs import feeding, partitioning, parts
from tests.cli.running import result
from tests.engine.worlds import WORLDS, make_spec, random_fields, spec_text
from tests.scenarios.outputs import write_rows

JOINT_NAMES = '[fields]\ncouple = { type = "name", split = true }'
ISLANDS = 25


def looks_up(world):
    return bool(Plan(make_spec(**WORLDS[world])).lookup)


def write_islands(path, random, only_inserts=False):
    """Groups that share no key, though a few rows share an id with another group's."""
    rows = []
    for island in range(ISLANDS):
        like = []
        for _ in range(random.choice([2, 6, 14])):
            like.append(fields := random_fields(random, like))
            own = {
                "last": fields["last"] and chr(ord("B") + island) * 2 + fields["last"],
                "phone": fields["phone"].replace("555", str(600 + island)),
                "email": fields["email"].replace("@example", f"{island}@example"),
                "dob": fields["dob"] and f"{1940 + island}-02-{random.choice([14, 15])}",
                "title": " ".join(f"{word}{island}" for word in random.sample("VWXYZ", 3)),
                "couple": random.choice(["", "Ida Vole", "Ida and Max Vole"]),
                "source": random.choice("ab"),
                "id": f"{random.choice([island] * 30 + [0])}-{random.randrange(8)}",
                "v": random.choice([*"123456789", "soon"]),
                "__deleted": random.random() < 0.15,
            }
            rows.append(fields | own)
    random.shuffle(rows)
    if only_inserts:
        rows = [row | {"id": str(n), "__deleted": False} for n, row in enumerate(rows)]
        rows += [row | {"id": f"again {row['id']}"} for row in rows[:20]]
    gone = rows[0] | {"id": "gone", "v": "1", "__deleted": False}
    rows += [gone, gone | {"v": "2", "__deleted": True}]
    write_rows(path, rows)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("long_chain", [1, 1000])
def test_parts_equal_the_whole(world, long_chain, command, tmp_path, monkeypatch):
    text = spec_text(top='version_field = "v"', **WORLDS[world])
    (tmp_path / "spec.toml").write_text(text.replace("[fields]", JOINT_NAMES))
    write_islands(tmp_path / "records.csv", Random(world))
    counts = compare_with_the_whole(long_chain, command, tmp_path, monkeypatch)
    assert len(counts) == 5, "every outcome occurs"


@pytest.mark.parametrize("world", [name for name in WORLDS if not looks_up(name)])
def test_groups_of_new_records_alone_take_a_shorter_way(world, command, tmp_path, monkeypatch):
    (tmp_path / "spec.toml").write_text(spec_text(top='version_field = "v"', **WORLDS[world]))
    write_islands(tmp_path / "records.csv", Random(world), only_inserts=True)
    taken = []

    def noting(*arguments):
        taken.append(decide_fresh(*arguments))
        return taken[-1]

    monkeypatch.setattr(draft, "decide_fresh", noting)
    compare_with_the_whole(1, command, tmp_path, monkeypatch)
    assert set(taken) == {True, False}


def compare_with_the_whole(long_chain, command, tmp_path, monkeypatch):
    run = partial(command, "dedupe", "records.csv", "--spec", "spec.toml", "--json", "--out")
    whole = json.loads(run("whole").out)
    tasks = []

    def in_this_process(spec):
        def each(work, given, ahead=0):
            tasks[:] = given
            return map(partial(work, Plan(spec)), tasks)

        return nullcontext(SimpleNamespace(map=each))

    monkeypatch.setattr(parts, "Processes", in_this_process)
    monkeypatch.setattr(feeding, "LARGE_BYTES", 0)
    monkeypatch.setattr(partitioning, "GROUP_SIZE", 10)
    monkeypatch.setattr(parts, "GROUPS_PER_TASK", 2)
    monkeypatch.setattr(partitioning, "LONG_CHAIN", long_chain)
    monkeypatch.setattr(partitioning, "PAIRS_PER_TASK", 7)
    monkeypatch.setattr(parts, "BATCH_SIZE", 13)
    split = json.loads(run("split").out)

    assert len(tasks) > 3
    assert (split["counts"], split["status"]) == (whole["counts"], whole["status"])
    assert result(tmp_path / "split") == result(tmp_path / "whole")
    return whole["counts"]
