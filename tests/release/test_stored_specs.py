"""A spec that a release learned gives the pairs and weights that the release gave.

Each folder holds invented records, and what that release's `dedupe` wrote for them.
"""

import csv
from pathlib import Path

import pytest

from stream_dq.reporting import Reporter, ignore
from stream_dq.runs.dedupe import dedupe

FOLDERS = sorted(Path(__file__).with_name("specs").glob("*/*"))


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return sorted(csv.reader(file))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda each: f"{each.parent.name}-{each.name}")
def test_a_released_spec_means_what_it_meant(folder, tmp_path):
    quiet = Reporter(warn=ignore)
    dedupe([folder / "records.csv"], tmp_path, folder / "spec.toml", reporter=quiet)
    for name in ("pairs.csv", "clerical.csv"):
        assert len(rows(folder / name)) > 1
        assert rows(tmp_path / name) == rows(folder / name)
