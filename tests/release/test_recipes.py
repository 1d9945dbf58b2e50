"""The contributing page's recipes work, when their code is put where the page says."""

import csv
import random
import subprocess
import sys
from unittest.mock import patch

import pytest

from stream_dq import Resolver
from stream_dq.match import measures
from stream_dq.survive import rules
from tests.match.crowd import crowd
from tests.release.test_manual import blocks
from tests.scenarios.outputs import rows

FIELD_TYPE, MEASURE, RULE = blocks("docs/contributing.md", "python")

# In a process of its own, since a type stays registered.
WITH_NEW_TYPES = """
import stream_dq.fields
stream_dq.fields.__path__.append("types")
from stream_dq.cli.main import app
app()
"""


@pytest.fixture(autouse=True)
def registries():
    with patch.dict(measures.MEASURES), patch.dict(rules.RULES):
        yield


def test_a_field_type_in_one_new_file_is_recognized_compared_and_survived(tmp_path):
    """The type's second level joins "b", and its rule prefers b's plate to the more frequent."""
    rng = random.Random(1)
    table = [["id", "name", "c3"]]
    table += [["a", "Otis Varnell", "ky19 bcd"], ["b", "O. Varnell", "KY19BCF"]]
    table += [["c", "Otis Varnell", "KY19-BCD"]]
    for number, row in enumerate(crowd(["name"], households=False, size=8)):
        plate = "{}{}{number}{}{}{}".format(*rng.choices("BCDFGHKLMN", k=5), number=number + 20)
        table.append([f"o{number}", row["name"], plate])
    with (tmp_path / "cars.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)
    (tmp_path / "types").mkdir()
    (tmp_path / "types" / "plates.py").write_text(FIELD_TYPE)

    command = [sys.executable, "-c", WITH_NEW_TYPES, "dedupe", "cars.csv", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert 'c3 = { type = "plate" }' in (tmp_path / "out" / "spec.toml").read_text()
    cluster = {row["id"]: row["cluster_id"] for row in rows(tmp_path / "out" / "clusters.csv")}
    assert cluster["a"] == cluster["b"] == cluster["c"]
    golden = {row["cluster_id"]: row for row in rows(tmp_path / "out" / "golden.csv")}
    assert golden[cluster["a"]]["c3"] == "KY19 BCF"


def test_a_comparison():
    exec(MEASURE, {**vars(measures)})
    match = {
        "comparisons": {"code": {"levels": [{"test": "reversal", "weight": 5}]}},
        "passes": [{"name": "all", "keys": ["code"]}],
    }
    with Resolver({"fields": {"code": {"type": "identifier"}}, "match": match}) as resolver:
        resolver.upsert_many([("a", "1", {"code": "AB12"}), ("a", "2", {"code": "21BA"})])
        assert resolver.explain(("a", "1"), ("a", "2")).pair.weights["code"] == 5


def test_a_survivorship_rule():
    exec(RULE, {**vars(rules)})
    survive = {"rules": {"email": {"ending_in": ".org"}}}
    with Resolver({"fields": {"email": {"type": "email"}}, "survive": survive}) as resolver:
        resolver.upsert("a", "1", {"email": "ada.quill@example.com"})
        resolver.upsert("a", "2", {"email": "ada@example.org"})
        resolver.decide("merge", [("a", "1"), ("a", "2")], who="steward")
        cluster = resolver.cluster_of("a", "1")
    assert cluster.values == {"email": "ada@example.org"}
    assert cluster.origins["email"].rule == "ending_in"
