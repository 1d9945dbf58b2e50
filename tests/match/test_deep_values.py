"""A value that the spec accepts can be scored, though Python limits a function's brackets."""

import numpy as np
import pytest

from stream_dq.match.language import MAX_DEPTH
from stream_dq.match.matcher import MATCH, NO_LINK, Matcher
from stream_dq.spec.loading import load_spec


@pytest.mark.parametrize("functions", [15, 16, 150])
def test_a_deep_value_is_scored_within_the_deepest_test(tmp_path, functions):
    value = "digits(" * functions + "code" + ")" * functions
    tests = [f't0 = "edits({value}) <= 0"']
    tests += [f't{depth} = "t{depth - 1}"' for depth in range(1, MAX_DEPTH)]
    lines = [
        '[fields]\ncode = { type = "text" }\n[match.tests]',
        *tests,
        '[[match.passes]]\nname = "only"\nkeys = ["code"]',
        f'rules = [{{ name = "same", when = "t{MAX_DEPTH - 1}", score = 90 }}]',
    ]
    (tmp_path / "spec.toml").write_text("\n".join(lines))
    matcher = Matcher(load_spec(tmp_path / "spec.toml"))
    scores = matcher.score([("A1",), ("B1",), ("A2",)], np.array([0, 0]), np.array([1, 2]))
    assert scores.verdict.tolist() == [MATCH, NO_LINK]
