"""Invented, model-labelled values of every type, with the parts expected of each."""

import json
from pathlib import Path

import pytest

from tests.standardize.reading import read

LINES = (Path(__file__).parent / "cases.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["input"])
def test_case(case):
    found = read(case["type"], case["input"], country=case.get("country", "US"))
    assert {key: found[key] for key in case["expect"]} == case["expect"]
