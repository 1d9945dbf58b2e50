"""A spec that a release learned gives the pairs and weights that the release gave.

Each folder holds invented records, and what that release's `dedupe` wrote for them.
"""

import csv
import re
from pathlib import Path

import pytest

from stream_dq.match.plan import complete
from stream_dq.match.trained import read_trained
from stream_dq.reporting import Reporter, ignore
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import parse_spec

SPECS = Path(__file__).with_name("specs")
FOLDERS = sorted(SPECS.glob("*/*"))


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


def test_a_lookalike_that_was_built_in_stays_where_training_fitted_it():
    folder = SPECS / "0.1.0/texts"
    text = re.sub(r"\[match.lookalikes.*\n.*\n.*", "", (folder / "spec.toml").read_text())
    spec = parse_spec(text, {"spec.trained.json": (folder / "spec.trained.json").read_text()})
    trained = read_trained(spec)
    assert spec.match.lookalikes is None
    assert complete(spec, trained).lookalikes["editions"] == trained.lookalikes["editions"]
