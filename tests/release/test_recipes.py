"""The contributing page's recipes work, when their code is put where the page says."""

from unittest.mock import patch

import pytest

from stream_dq import Resolver
from stream_dq.fields.registry import TYPES
from stream_dq.match import measures
from stream_dq.survive import rules
from tests.release.test_manual import blocks

FIELD_TYPE, MEASURE, RULE = blocks("docs/contributing.md", "python")


@pytest.fixture(autouse=True)
def registries():
    with patch.dict(TYPES), patch.dict(measures.MEASURES), patch.dict(rules.RULES):
        yield


def test_a_field_type():
    exec(FIELD_TYPE, {})
    with Resolver({"fields": {"car": {"type": "plate"}}}) as resolver:
        assert resolver.upsert("a", "1", {"car": "ab-12 cd"}).values == {"car": "AB12CD"}
        resolver.upsert("a", "2", {"car": "x"})
        assert resolver.get("a", "2").invalid == ["car"]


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
