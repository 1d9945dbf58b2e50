"""Invented, model-labelled addresses: units before numbers, and areas that must fit together."""

import json
from pathlib import Path

import pytest

from stream_dq.fields.addresses.places import Place, us_reference
from stream_dq.fields.base import Invalid
from tests.standardize import zip_codes
from tests.standardize.reading import pick, read, standardizer

LINES = (Path(__file__).parent / "addresses.jsonl").read_text(encoding="utf-8").splitlines()
COLUMNS = 'fields.a = { type = "address", columns = ["street", "city", "state", "zip"]%s }\n'


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["input"])
def test_case(case):
    found = read("address", case["input"], country=case["country"])
    assert {key: found[key] for key in case["expect"]} == case["expect"]


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("US", "Unit 7/218 Wattle St, Ultimo NSW 2007", "7|218|WATTLE|ULTIMO"),
        ("AU", "Apt 12B/40-44 Hay St Perth WA 6000", "12B|40|HAY|PERTH"),
        ("AU", "U 3/41 Banksia Ave", "3|41|BANKSIA|"),
        ("AU", "Villa 3/41A Banksia Ave", "3|41A|BANKSIA|"),
        ("AU", "L2/45 Hay St", "2|45|HAY|"),
        ("AU", "Shop G12/45 Hay St", "G12|45|HAY|"),
        ("AU", "Level 2, Suite 3/45 Hay St", "2 3|45|HAY|"),
        ("AU", "Level 2 Suite 3/45 Hay St", "2 3|45|HAY|"),
        ("AU", "Unit 7 / 218 Wattle St", "7|218|WATTLE|"),
        ("AU", "7 / 218 Wattle St", "7|218|WATTLE|"),
        ("NZ", "Flat 2/15 Kauri Rd, RD 3, Warkworth 0983", "2|15|KAURI|WARKWORTH"),
        ("GB", "Flat 2/1, 140 Kelvin Street, Glasgow", "2/1|140|KELVIN|GLASGOW"),
        ("GB", "Flat 0/2 140 Kelvin Street Glasgow G3 7AB", "0/2|140|KELVIN|GLASGOW"),
        ("GB", "2/1, 140 Kelvin Street", "2/1|140|KELVIN|"),
        ("GB", "G/1 140 Kelvin Street", "G1|140|KELVIN|"),
        ("GB", "1F2 14 Marchmont Road, Edinburgh", "1F2|14|MARCHMONT|EDINBURGH"),
        ("US", "1/2 Main St", "|1/2|MAIN|"),
        ("US", "12 Main St Apt 1/2", "1/2|12|MAIN|"),
    ],
)
def test_a_unit_before_the_house_number(country, text, expected):
    assert pick(read("address", text, country=country), "unit number street city") == expected


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("US", "4 Tilak Marg, Pune - 411 004, India", "PUNE||411004"),
        ("IN", "4 Tilak Marg Pune-411004", "PUNE||411004"),
        ("IN", "4 Tilak Marg, Pune 411004, Maharashtra", "PUNE|MAHARASHTRA|411004"),
        ("IN", "4 Tilak Marg, Pune, Maharashtra 411004", "PUNE|MAHARASHTRA|411004"),
        ("IN", "4 Tilak Marg, Pune, Maharashtra - 411004, India", "PUNE|MAHARASHTRA|411004"),
        ("IN", "4 Tilak Marg, Pune, PIN 411004", "PUNE||411004"),
        ("IN", "Lotus Centre, Tilak Marg, Delhi 110001", "DELHI||110001"),
        ("SE", "Storgatan 5 114 55 Stockholm", "STOCKHOLM||11455"),
        ("MX", "Calle Hidalgo 5, 44100 Guadalajara, Jal.", "GUADALAJARA|JAL|44100"),
        ("ZA", "12 Long Street, Cape Town, 8001", "CAPE TOWN||8001"),
        ("DK", "Havnegade 1200", "||"),
    ],
)
def test_any_countrys_postcode_and_city_are_found(country, text, expected):
    assert pick(read("address", text, country=country), "city state postcode") == expected


@pytest.mark.parametrize(
    "area",
    [
        "Boston, TX 90210",
        "Boston, MA 90210",
        "Boston, CA 90210",
        "Beverly Hills, TX 90210",
        "Dallas, TX 77002",
        "Boston 90210",
        "TX 90210",
        "Sydney VIC 2000",
        "Toronto BC M5H 1A1",
    ],
)
def test_a_postcode_that_lies_elsewhere_is_invalid(area):
    found = read("address", f"12 Elm St, {area}")
    assert (found["valid"], found["reason"]) == (False, "postcode_elsewhere")
    assert found["postcode"] in area


@pytest.mark.parametrize(
    "area",
    [
        "Boston, MA 02138",  # Cambridge's
        "Hollywood, CA 90028",
        "Georgetown, DC 20007",
        "Zorb Heights, NV 89501",
        "Kansas City, KS 66101",
        "Queanbeyan NSW 2620",
        "Iqaluit NU X0A 0H0",
    ],
)
def test_suburbs_and_neighbourhoods_are_valid_and_stay_as_they_are(area):
    found = read("address", f"12 Elm St, {area}")
    assert (found["valid"], found["display"].replace(",", "")) == (
        True,
        f"12 Elm St {area}".replace(",", ""),
    )


def test_five_digits_may_be_another_countrys():
    assert standardizer(COLUMNS % "").standardize(["Markt 3", "Boston", "", "90210"])[2] == 0


@pytest.mark.parametrize("parts", ["a.city", "a.city a.verification"], ids=["shortcut", "general"])
def test_only_the_areas_columns_are_to_blame(parts):
    reader = standardizer(COLUMNS % "", parts)
    assert reader.standardize(["12 Elm St", "Boston", "TX", "90210"])[2] == 0b1110


def test_a_postcode_that_lies_elsewhere_keeps_the_shortcut():
    shortcut = standardizer(COLUMNS % "").types["a"].shortcut()
    assert isinstance(shortcut.read(("12 Elm St", "Boston", "TX", "90210")), Invalid)


def test_every_zip_code_and_city_of_the_source_is_found():
    reference, tables = us_reference(), zip_codes.tables()
    for line in tables["zip_codes.txt"]:
        postcode, state, cities, *point, _ = line.split(",")
        place = Place(postcode, tuple(cities.split("|")), state, *point)
        assert reference.at_postcode(postcode) == [place]
    for line in tables["zip_cities.txt"]:
        city, *areas = line.split(",")
        assert [f"{place.state} {place.postcode}" for place in reference.named(city)] == areas


@pytest.mark.parametrize("text", ["", "#", "0", "0050", "00501,NY", "99999", "BOSTO", "ZZZZZ"])
def test_the_start_of_a_zip_code_or_a_city_is_none(text):
    assert us_reference().at_postcode(text) == us_reference().named(text) == []


@pytest.mark.parametrize(
    ("typed", "city", "shown"),
    [
        ("Washingtn|DC|20001", "WASHINGTON", "Washington"),
        ("Washingtn||20001", "WASHINGTON", "Washington"),
        ("CHCIAGO|IL|60601", "CHICAGO", "Chicago"),
        ("Filadelphia|PA|19103", "PHILADELPHIA", "Philadelphia"),
        ("San Fransisko|CA|94103", "SAN FRANCISCO", "San Francisco"),
        ("LaGrange|IL|60525", "LA GRANGE", "LaGrange"),
        ("East Orange|NJ|07052", "EAST ORANGE", "East Orange"),  # West Orange's
        ("Washingtn|NV|89501", "WASHINGTN", "Washingtn"),
    ],
)
@pytest.mark.parametrize("parts", ["a.city", "a.city a.verification"], ids=["shortcut", "general"])
def test_a_slip_in_the_city_is_corrected_by_its_postcode(typed, city, shown, parts):
    values = ["12 Elm St", *typed.split("|")]
    profile, columns, invalid = standardizer(COLUMNS % "", parts).standardize(values)
    assert (profile[0], columns[1], invalid) == (city, shown, 0)


def test_a_slip_is_corrected_on_one_line():
    for text in ("12 Elm St, Washingtn, DC 20001", "12 Elm St Washingtn DC 20001"):
        assert read("address", text)["display"] == "12 Elm St, Washington, DC 20001"


def test_nothing_is_corrected_without_complete():
    reader = standardizer(COLUMNS % ", complete = false", "a.city")
    assert reader.standardize(["12 Elm St", "Washingtn", "DC", "20001"])[0] == ("WASHINGTN",)
