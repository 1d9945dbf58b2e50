"""`load` with several files, by name, and with --replace."""

import json
from pathlib import Path

import pytest

from stream_dq import Resolver
from tests.cli.running import command  # noqa: F401
from tests.kafka.people import person


def write(name, ids):
    Path(name).write_text("".join(json.dumps(person(id) | {"id": id}) + "\n" for id in ids))


@pytest.mark.parametrize("more", ["", 'id_field = "id"'])
def test_replace_reaches_records_that_are_published_and_those_that_wait(
    make_pipeline,
    command,  # noqa: F811
    name,
    more,
):
    pipeline = make_pipeline(f"[sources.crm]\n{more}\n[sources.shop]")
    by_name = "--name", name, "--brokers", pipeline.brokers
    write("crm.jsonl", range(20))
    write("shop.jsonl", [1])
    assert "Give --spec" in command("load", "crm.jsonl", *by_name, expect=1).err
    command("load", "crm.jsonl", "shop.jsonl", "--spec", "spec.toml", *by_name)
    worker = pipeline.start_worker().wait_until_ready()
    with Resolver(state=pipeline.state, name=name) as resolver:
        resolver.upsert("crm", "by hand", person(50))
    pipeline.settle()
    assert worker.stop() == 0
    write("crm.jsonl", [30])
    command("load", "crm.jsonl", *by_name)

    write("crm.jsonl", range(1, 20))
    assert "lacks 3 of the 22" in command("load", "crm.jsonl", "--replace", *by_name, expect=1).err
    ran = command("load", "crm.jsonl", "--replace", "--max-deleted", 15, "--json", *by_name)
    assert json.loads(ran.out)["deleted"] == 3

    pipeline.start_worker()
    pipeline.settle()
    assert set(pipeline.table("membership")) == {"shop:1", *(f"crm:{n}" for n in range(1, 20))}
    assert '"cluster_id"' in command("tail", "golden", "--limit", 1, *by_name).out


def test_two_systems_files_do_not_fall_into_the_only_source(pipeline, command):  # noqa: F811
    write("crm.jsonl", [1])
    write("shop.jsonl", [2])
    load = "load", "crm.jsonl", "shop.jsonl", "--spec", "spec.toml", "--brokers", pipeline.brokers
    assert 'no source "crm"' in command(*load, expect=1).err
    assert pipeline.read("records") == []
    command(*load, "--source", "records")
    assert len(pipeline.read("records")) == 2


def test_a_replay_adds_no_rejected_row_that_a_full_export_lacked(make_pipeline, command, name):  # noqa: F811
    pipeline = make_pipeline("[sources.crm]\n[sources.shop]", top='version_field = "v"')
    given = "--spec", "spec.toml", "--brokers", pipeline.brokers
    write("crm.jsonl", [1])
    write("shop.jsonl", [1])
    command("load", "crm.jsonl", "shop.jsonl", *given)
    pipeline.start_worker()
    pipeline.settle()
    Path("crm.jsonl").write_text(json.dumps(person(2) | {"id": 2, "v": 1}))
    ran = command("load", "crm.jsonl", "--replace", "--max-deleted", 100, "--json", *given)
    assert json.loads(ran.out)["deleted"] == 0
    counts = json.loads(command("rejects", "replay", "--dry-run", "--json", *given).out)
    assert counts == {"superseded": 1, "replayed": 1}
