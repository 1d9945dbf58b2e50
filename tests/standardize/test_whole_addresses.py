"""A one-line address fills the columns of a split one."""

import pytest

from tests.standardize.reading import standardizer

ROLES = "street city state postcode whole"


def shown(roles, values):
    columns = ", ".join(f'{role} = "{role}"' for role in roles.split())
    reader = standardizer(f'fields.a = {{ type = "address", columns = {{ {columns} }} }}')
    return "|".join(reader.standardize(values.split("|"))[1])


@pytest.mark.parametrize(
    "values",
    [
        "||||8332 ALDER LANE, ARGENTA, IL 62501",
        "||||8332 Alder Lane Argenta Illinois 62501",
        "8332 Alder Lane|Argenta|IL|62501|",
        "8332 Alder Lane, Argenta, IL 62501||||",
        "8332 Alder Lane Argenta IL 62501|Argenta|IL|62501|",
        "8332 Alder Lane, Argenta|Argenta|IL|62501|",
        "8332 Alder Lane||||8332 Alder Ln, Argenta IL 62501",
        "|Argenta||62501|8332 Alder Ln",
        "8332 Alder Lane|Argenta|IL|62501|4 Oak St, Reno, NV 89501",
    ],
)
def test_every_way_of_giving_an_address_is_shown_alike(values):
    assert shown(ROLES, values) == "8332 Alder Ln|Argenta|IL|62501|8332 Alder Ln, Argenta, IL 62501"


@pytest.mark.parametrize(
    ("roles", "values", "expected"),
    [
        (ROLES, "7 Elm St||||4 Oak St, Reno, NV 89501", "7 Elm St||||7 Elm St"),
        ("street city state postcode", "12 W Grace Reno NV 89501|||", "12 W Grace|Reno|NV|89501"),
        (
            "street city state postcode",
            "12 Elm St, Reno, NV 89501|Reno|NV|89501",
            "12 Elm St|Reno|NV|89501",
        ),
        ("street street2 city", "12 Elm St|Reno NV 89501|", "12 Elm St||Reno"),
        ("street street2 city", "12 Elm St|Rose Cottage|", "12 Elm St|Rose Cottage|"),
        ("street street2", "12 Elm St|Reno NV 89501", "12 Elm St|Reno NV 89501"),
        (
            "number street unit city whole",
            "||||12 Elm St Apt 4, Reno",
            "12|Elm St|Apt 4|Reno|12 Elm St Apt 4, Reno",
        ),
    ],
)
def test_each_piece_goes_to_the_column_that_the_field_has_for_it(roles, values, expected):
    assert shown(roles, values) == expected
