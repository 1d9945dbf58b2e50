import re
from pathlib import Path

import pytest

from stream_dq.match.measures import MEASURES
from stream_dq.match.transforms import TRANSFORMS
from tests.match.rig import Rig, fields

MANUAL = (Path(__file__).parents[2] / "docs/reference/matching.md").read_text()
WEIGHTS = (Path(__file__).parents[2] / "docs/concepts/weights.md").read_text()
HOME = "12 Fenwick Ave, Dayton, OH 45402"


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL))
def test_each_example_is_a_working_spec(example):
    assert Rig(example).matcher.parts


def test_every_measure_and_function_is_described():
    assert not [name for name in [*MEASURES, *TRANSFORMS] if not re.search(f"`{name}[`(]", MANUAL)]


@pytest.mark.parametrize(
    "other",
    [
        f"Bill|Harlan|{HOME}|1961-02-14",
        "William|Harlan|940 Alder Ct, Eugene, OR 97401|1961-02-14",
        f"Petra|Harlan|{HOME}|1961-02-14",
        f"William|Harlan|{HOME}|1988-10-03",
    ],
)
def test_the_worked_numbers_are_the_real_ones(other):
    rig = Rig(fields(given="given_name", surname="surname", address="address", born="date"))
    shares = [
        each for each in rig.shares(f"William|Harlan|{HOME}|1961-02-14", other).values() if each
    ]
    assert "".join(f"| {each:.1f} " for each in shares) + f"| **{sum(shares):.1f}** |" in WEIGHTS
