"""A spec and its tables, as people type and save them."""

import pytest

from stream_dq import Resolver
from stream_dq.errors import SpecError
from stream_dq.spec.loading import parse_spec

FIELDS = '[fields]\nname = { type = "name" }\n'
PLACES = """
[fields.address]
type = "address"
columns = { street = "street", city = "city", state = "state", postcode = "zip" }

[standardize.postal]
reference = "places.csv"
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", '"fields" is missing'),
        (f"name = “crm”\n{FIELDS}", "line 1.*straight quotation marks"),
        (f'{FIELDS}born =\u00a0{{ type = "date" }}', "line 3.*no-break space"),
        (f'{FIELDS}[match]\ntrained = "C:\\specs\\a.json"', "line 4.*single quotation marks"),
        (f'name = "My customers"\n{FIELDS}', 'name cannot be "My customers". Write 1 to 64'),
        (f'{FIELDS}[sources.crm]\ntopic = "a b"', 'sources.crm.topic cannot be "a b". Write up to'),
        (
            f'{FIELDS}[sources.crm]\nduplicate_free = "yes"',
            'sources.crm.duplicate_free cannot be "yes". Write true or false',
        ),
    ],
)
def test_a_mistyped_spec_is_told_what_to_write(text, message):
    with pytest.raises(SpecError, match=message):
        parse_spec(text)


def state_found(folder, places):
    (folder / "spec.toml").write_text(PLACES)
    (folder / "places.csv").write_text(places)
    with Resolver(folder / "spec.toml") as resolver:
        record = {"street": "1 Elm St", "city": "Quillon", "state": "", "zip": "02134"}
        return resolver.upsert("crm", "1", record).values["state"]


@pytest.mark.parametrize(
    "places",
    [
        "postcode,city,state\n02134,Quillon,MA\n",
        "sep=;\npostcode;city;state\n02134;Quillon;MA\n",
        "Our places, by postcode,\n,,\npostcode,city,state\n02134,Quillon,MA\n",
        "postcode;city;state;latitude;longitude\n02134;Quillon;MA;42,35;−71,13\n",
    ],
)
def test_a_table_as_a_spreadsheet_saves_it(tmp_path, places):
    assert state_found(tmp_path, places) == "MA"


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ("postcode,city,country\n02134,Quillon,Narnia\n", 'line 2: "Narnia" is not a country'),
        ("postcode,city,latitude\n02134,Quillon,42.35\n", 'line 2: "42.35" and "" are no latitude'),
    ],
)
def test_a_wrong_place_is_named_with_its_line(tmp_path, places, message):
    with pytest.raises(SpecError, match=message):
        state_found(tmp_path, places)
