from pathlib import Path

import pytest

from stream_dq.errors import SpecError
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_spec
from stream_dq.reports.evaluate import evaluate, read_labels
from tests.match.rig import Rig, fields, resolve

CUSTOMERS = fields(name="name", address="address", phone="phone", born="date")
HOME = "12 Fenwick Ave, Dayton, OH 45402"
AWAY = "940 Alder Ct, Eugene, OR 97401"
ANN = f"Ann Harlan|{HOME}|937-555-0141|1961-02-14"


def preset(name=None, blocking="typical"):
    chosen = f'preset = "{name}"' if name else ""
    return Rig(f'{CUSTOMERS}[match]\n{chosen}\nblocking = "{blocking}"')


@pytest.mark.parametrize("name", ["hard_people", "hard_firms"])
def test_hard_cases_come_out_right_on_the_built_in_priors(name, tmp_path):
    folder = Path(__file__).parent / "data" / name
    records = list(read_changes([folder / "records.csv"]))
    assert "built-in priors" in infer_spec(records, tmp_path / "dq.toml").warnings[0]
    truth = {id: each for (_, id), each in read_labels(folder / "truth.csv", ["entity"]).items()}
    assert evaluate(resolve(tmp_path / "dq.toml", records), truth).pairwise.f1 == 1


@pytest.mark.parametrize(
    ("other", "is_match"),
    [
        pytest.param(f"Anne Harlan|{AWAY}||1961-02-14", True, id="moved"),
        pytest.param(f"Ann Tolliver|{HOME}||1961-02-14", True, id="married"),
        pytest.param(f"Harlan Ann|{HOME}", True, id="swapped"),
        pytest.param(f"Petra Harlan|{HOME}|937-555-0141|1961-02-14", False, id="twin"),
        pytest.param(f"Dario Harlan|{HOME}|937-555-0141", False, id="spouse"),
        pytest.param(f"Mia Okafor|{HOME}|937-555-0141", False, id="room-mate"),
        pytest.param(f"Ann Harlan|{HOME}|937-555-0141|1988-10-03", False, id="daughter"),
        pytest.param(f"Ann Harlan|{AWAY}||1975-09-30", False, id="namesake"),
        pytest.param(f"Harlan Roofing LLC|{HOME}|937-555-0141", False, id="firm"),
    ],
)
@pytest.mark.parametrize("name", [None, "people"])
def test_people(name, other, is_match):
    rig = preset(name)
    assert (rig.meet(ANN, other) and rig.verdict(ANN, other) == "match") == is_match


@pytest.mark.parametrize("name", [None, "firms"])
def test_firms_also_in_a_feed_with_people(name):
    rig, firm = preset(name), f"Harlan Roofing LLC|{HOME}"
    assert rig.meet(firm, f"HARLAN ROOFING, INC.|{HOME}")
    assert rig.verdict(firm, f"HARLAN ROOFING, INC.|{HOME}") == "match"
    assert rig.verdict(firm, f"Kestrel Tax Services LLC|{HOME}") != "match"
    assert rig.verdict(firm, f"Harlan Roofing LLC|{AWAY}") != "match"


def test_a_household_is_a_surname_at_an_address():
    rig = preset("households")
    others = [f"Dario Harlan|{HOME}", f"Mia Okafor|{HOME}", f"Dario Harlan|{AWAY}"]
    assert [rig.verdict(ANN, other) == "match" for other in others] == [True, False, False]


@pytest.mark.parametrize(
    ("left", "right", "is_match"),
    [
        ("12 Fenwick Avenue Apt 4", "12 Fenwik Ave #4", True),
        ("12 Fenwick Ave Apt 4", "12 Fenwick Ave", True),
        ("12 Fenwick Ave, PO Box 9", "P.O. Box 9", True),
        ("12 Fenwick Ave, PO Box 9", "12 Fenwick Ave", True),
        ("12 Fenwick Ave Apt 4", "12 Fenwick Ave Apt 5", False),
        ("12 Fenwick Ave", "14 Fenwick Ave", False),
        ("12 N Fenwick Ave", "12 S Fenwick Ave", False),
        ("12 W 41st St", "12 W 42nd St", False),
        ("12 W 114th St", "12 W 115th St", False),
        ("12 Fenwick Ave", "12 Fenwick Rd", False),
        ("PO Box 9", "PO Box 8", False),
    ],
)
def test_addresses(left, right, is_match):
    rig, pair = preset("addresses"), [f"|{line}, Dayton, OH 45402" for line in (left, right)]
    assert (rig.meet(*pair) and rig.verdict(*pair) == "match") == is_match


def test_looser_blocking_brings_more_pairs_together():
    others = [f"Bo Harlan|{HOME}", "Bo Harlen|7 Oak St, Dayton, OH 45402", "Amy Harlen"]
    met = [
        sum(preset("people", blocking).meet(ANN, other) for other in others)
        for blocking in ("tight", "typical", "loose")
    ]
    assert met == [1, 2, 3]


def test_a_phone_number_is_found_in_any_phone_column():
    rig = Rig(fields(name="name", home="phone", mobile="phone"))
    pair = "A Harlan|937-555-0141|937-555-0178", "Ann Harlan|937-555-0178|"
    assert rig.meet(*pair)
    assert rig.verdict(*pair) == "match"


def test_weak_types_weigh_little_and_a_flag_nothing():
    rig = Rig(fields(plan="category", paid="amount", since="year", age="age", vip="flag"))
    same = rig.shares("gold|10|1999|40|yes", "Gold|10.00|1999|41|yes")
    assert "vip" not in same
    assert all(1 < same[name] < 4.2 for name in ("plan", "paid", "since", "age"))


def test_coordinates_make_one_comparison_by_distance():
    rig = Rig(fields(firm="firm", lat="latitude", lon="longitude"))
    others = ["48.8567|2.3523", "48.87|2.36", "45.76|4.83", "48.8566|"]
    near, close, far, half = (rig.shares("|48.8566|2.3522", f"|{o}")["lat"] for o in others)
    assert near > close > half == 0 > far
    assert "lon" not in rig.matcher.weight_names


def test_a_rule_set_cannot_take_the_name_of_a_built_in_type():
    with pytest.raises(SpecError, match="choose a new name"):
        Rig(fields(code="product_code") + "[standardize.rules.product_code]")


@pytest.mark.parametrize("other", ["Anne|Harlan", "Harlan|Ann", "Ann B|Harlen", "Dario|Harlan"])
def test_a_name_with_roles_weighs_as_separate_fields_do(other):
    rest = 'fields.home.type = "address"\nfields.born.type = "date"'
    separate = Rig(f'fields.first.type = "given_name"\nfields.last.type = "surname"\n{rest}')
    roles = Rig(f'fields.name = {{ type = "name", columns = ["first", "last"] }}\n{rest}')
    pair = [f"{name}|{HOME}|1961-02-14" for name in ("Ann Bea|Harlan", other)]
    weights = [sum(rig.shares(*pair).values()) for rig in (separate, roles)]
    assert weights[0] == pytest.approx(weights[1], abs=1)
