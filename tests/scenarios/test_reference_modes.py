"""An address against reference ranges, in each mode, and the six output files."""

import json

import pytest

from stream_dq.runs.dedupe import dedupe
from tests.scenarios.outputs import rows, write_rows

SPEC = """
[fields]
address = { type = "address" }

[sources]
data = {}
ranges = {}

[match]
prior = -8
match_cutoff = 1
clerical_cutoff = -3
lookalikes = {}

[match.comparisons.street]
value = "address.street"
levels = [{ test = "exact", weight = 6 }, { test = "else", weight = -6 }]

[match.comparisons.number]
value = "address.number"
levels = [
    { test = "in_range(address.number, address.number_high)", weight = 5 },
    { test = "else", weight = -2 },
]

[match.comparisons.type]
value = "address.street_type"
levels = [{ test = "exact", weight = 2 }, { test = "else", weight = -1 }]

[[match.passes]]
name = "street"
keys = ["address.street"]

[reference]
source = "ranges"
"""
RANGES = {"sw": "101-199 Main St SW", "se": "101-199 Main St SE", "rd": "101-199 Main Rd"}


def write(folder, source, addresses):
    records = [{"id": id, "address": address} for id, address in addresses.items()]
    return write_rows(folder / f"{source}.csv", records)


def run(folder, settings, files, **options):
    """Each output's ids."""
    (spec := folder / "spec.toml").write_text(SPEC + settings)
    dedupe(files, folder / "out", spec, **options)
    names = ["matches", "clerical", "data_duplicates", "reference_duplicates"]
    return {
        name: sorted(
            " ".join(value for column, value in row.items() if column.endswith("id"))
            for row in rows(folder / "out" / f"{name}.csv")
        )
        for name in [*names, "data_residuals", "reference_residuals"]
    }


@pytest.mark.parametrize("first", ["data", "ranges"])
@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(
    ("settings", "duplicates", "unused"),
    [
        ('mode = "best"', [], ["rd", "sw"]),
        ('mode = "ties"', ["a sw"], ["rd"]),
        ('mode = "duplicates"\nduplicate_cutoff = 2', ["a rd", "a sw"], []),
        ('mode = "duplicates"\nduplicate_cutoff = 3', ["a sw"], ["rd"]),
    ],
)
def test_the_modes_return_one_two_and_three_ranges(
    tmp_path, settings, duplicates, unused, batch_size, first
):
    files = [write(tmp_path, "data", {"a": "101 Main St"}), write(tmp_path, "ranges", RANGES)]
    files.sort(key=lambda path: path.stem != first)
    assert run(tmp_path, settings, files, batch_size=batch_size) == {
        "matches": ["a se"],
        "clerical": [],
        "data_duplicates": [],
        "reference_duplicates": duplicates,
        "data_residuals": [],
        "reference_residuals": unused,
    }
    events = map(json.loads, (tmp_path / "out" / "events.jsonl").read_text().splitlines())
    told = [e["topic"] for e in events if e["key"] == "data:a" and e["topic"] != "membership"]
    assert told[-1] == "matches"
    assert (told[0] == "residuals") == (first == "data" and batch_size == 1)


DATA = {
    "best": "101 Main St",
    "second": "103 Main Ave",
    "near": "900 Oak St",
    "nowhere": "7 Quay Ln",
    "pine": "5 Pine St",
}
REFERENCE = {
    "main": "101-199 Main St",
    "oak": "1-99 Oak St",
    "pine-st": "1-99 Pine St",
    "pine-rd": "1-99 Pine Rd",
    "elm": "1-99 Elm St",
}


@pytest.mark.parametrize("first", ["data", "ranges"])
@pytest.mark.parametrize(
    ("mode", "matches", "data_duplicates"),
    [
        ("one_to_one", ["best main", "pine pine-st"], ["second main"]),
        ("duplicates", ["best main", "pine pine-st", "second main"], []),
    ],
)
def test_the_six_outputs(tmp_path, mode, matches, data_duplicates, first):
    files = [write(tmp_path, "data", DATA), write(tmp_path, "ranges", REFERENCE)]
    files.sort(key=lambda path: path.stem != first)
    assert run(tmp_path, f'mode = "{mode}"', files, batch_size=1) == {
        "matches": matches,
        # In one-to-one matching, a match that lost to a stronger one goes to review too.
        "clerical": ["near oak", *(["pine pine-rd", "second main"] if data_duplicates else [])],
        "data_duplicates": data_duplicates,
        "reference_duplicates": ["pine pine-rd"],
        "data_residuals": ["nowhere"],
        "reference_residuals": ["elm"] if data_duplicates else ["elm", "oak"],
    }
