"""A spec and a trained file that a release learned still find the entities that it found.

Each folder holds invented records, and what that release's `dedupe` wrote for them. Later releases
learned from the records of 0.2.0's folder with that name, and keep no copy of them.
"""

import csv
import re
from pathlib import Path

import pytest

from stream_dq.match.plan import complete
from stream_dq.match.trained import read_trained
from stream_dq.reporting import Reporter, ignore
from stream_dq.reports.evaluate import evaluate_files
from stream_dq.runs.dedupe import dedupe
from stream_dq.spec.loading import parse_spec

SPECS = Path(__file__).with_name("specs")
RECORDS = SPECS / "0.2.0"
QUIET = Reporter(warn=ignore)
MOST_LOST = 0.01
"""Of pairwise F1, which here is a few pairs: standard forms and built-in levels may improve."""
WRONGLY_JOINED = {
    "people": [("r106", "r191"), ("r125", "r177")],
    "texts": [
        *[("17", other) for other in ("19", "20", "21", "23")],
        *[(other, "38") for other in ("33", "34")],
        *[("42", other) for other in ("43", "44", "45")],
    ],
}
"""0.1.0 gave these records without a date to a namesake or another edition. They go to review."""


def links(path):
    """The pass and the weights of each pair of ids."""
    found = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            row.pop("reason", None)
            found[row["left_id"], row["right_id"]] = row
    return found


def inputs_in(folder):
    results = ("clusters", "truth", "pairs", "clerical")
    return sorted(each for each in folder.glob("*.csv") if each.stem not in results)


def folders_with(file):
    found = sorted(each.parent for each in SPECS.glob(f"*/*/{file}"))
    return pytest.mark.parametrize("folder", found, ids=lambda each: str(each.relative_to(SPECS)))


@folders_with("clusters.csv")
def test_a_released_spec_finds_what_it_found(folder, tmp_path):
    records = RECORDS / folder.name
    then, truth = folder / "clusters.csv", records / "truth.csv"
    dedupe(inputs_in(records), tmp_path, folder / "spec.toml", reporter=QUIET)
    before, after = evaluate_files(then, truth), evaluate_files(tmp_path, truth)
    assert after.missing == 0
    assert after.pairwise.f1 >= before.pairwise.f1 - MOST_LOST > 0.9


@folders_with("pairs.csv")
def test_a_released_spec_means_what_it_meant(folder, tmp_path):
    dedupe([folder / "records.csv"], tmp_path, folder / "spec.toml", reporter=QUIET)
    matches, reviews = links(folder / "pairs.csv"), links(folder / "clerical.csv")
    assert matches and reviews
    for pair in WRONGLY_JOINED[folder.name]:
        reviews[pair] = matches.pop(pair)
    assert links(tmp_path / "pairs.csv") == matches
    assert links(tmp_path / "clerical.csv") == reviews


def test_a_lookalike_that_was_built_in_stays_where_training_fitted_it():
    folder = SPECS / "0.1.0/texts"
    text = re.sub(r"\[match.lookalikes.*\n.*\n.*", "", (folder / "spec.toml").read_text())
    spec = parse_spec(text, {"spec.trained.json": (folder / "spec.trained.json").read_text()})
    trained = read_trained(spec)
    assert spec.match.lookalikes is None
    assert complete(spec, trained).lookalikes["editions"] == trained.lookalikes["editions"]
