"""Runs the command in this process, as a shell would."""

import sys
from typing import NamedTuple

import pytest

from stream_dq.cli.main import run
from tests.scenarios.outputs import rows


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["stream-dq", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            run()
        ran = Ran(exit.value.code or 0, *capsys.readouterr())
        assert ran.code == expect, ran
        return ran

    return call


def clusters(folder):
    found = {}
    for row in rows(folder / "clusters.csv"):
        found.setdefault(row["cluster_id"], set()).add((row["source"], row["id"]))
    return set(map(frozenset, found.values()))


def result(folder):
    """All of a run's files, apart from cluster ids and sequence numbers."""
    tables = {path.name: rows(path) for path in folder.glob("*.csv")}
    names = {row["cluster_id"]: (row["source"], row["id"]) for row in tables["clusters.csv"]}
    for row in tables["clusters.csv"]:
        if row.get("looked_up_as"):  # In a look-up each cluster is one record.
            row["looked_up_as"] = names[row["looked_up_as"]]
    return clusters(folder), {
        name: sorted(str({**row, "cluster_id": "", "number": ""}) for row in table)
        for name, table in tables.items()
    }
