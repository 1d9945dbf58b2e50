"""What a house number counts for."""

import pytest

from tests.match.rig import Rig, fields


def weight(left, right):
    return Rig(fields(address="address")).shares(left, right)["address"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("24 Mill Lane, Derby DE3 9FT", "{} Victoria Road, Derby DE21 6BN"),
        ("24 Mill Lane, Reno NV 89501", "{} Victoria Rd, Reno NV 89501"),
        ("24 W Grace, Chicago IL", "{} W Addison, Chicago IL"),
        ("24 W 45th St, New York NY", "{} E 72nd St, New York NY"),
        ("24 Mill Lane, Littleover, Derby", "{} Victoria Road, Littleover, Derby"),
        ("Erlenweg 24, 10115 Berlin", "Hauptstr. {}, 10115 Berlin"),
        ("24 Mill Lane", "{} Victoria Road"),
    ],
)
def test_one_number_on_two_roads_weighs_nothing(left, right):
    assert weight(left, right.format(24)) == weight(left, right.format(57))


@pytest.mark.parametrize("lines", ["|", "Rose Court|Mill Lane"])
def test_a_number_counts_where_the_road_is_missing_or_on_another_line(lines):
    roles = 'number = "n", street = "s", street2 = "t", city = "c"'
    rig = Rig(f'fields.address = {{ type = "address", columns = {{ {roles} }} }}')
    same, other = (rig.shares("24|Mill Lane||Derby", f"{n}|{lines}|Derby") for n in (24, 57))
    assert same["address"] > other["address"]
