"""Invented, model-labelled addresses of continental Europe and Brazil."""

from pathlib import Path

import pytest

from stream_dq.spec.loading import parse_spec
from tests.standardize.reading import pick, read, standardizer

PARTS = "number street unit po_box postcode city"
WHOLE = (Path(__file__).parent / "addresses_abroad.txt").read_text(encoding="utf-8")
CASES = [(line[:2], *line[3:].split(" = ")) for line in WHOLE.strip().splitlines()]


@pytest.mark.parametrize(("country", "text", "expected"), CASES)
def test_an_address_on_one_line(country, text, expected):
    found = read("address", text, country=country)
    assert (pick(found, PARTS), found["handled"], found["valid"]) == (expected, True, True)
    assert read("address", found["value"], country=country)["value"] == found["value"]


@pytest.mark.parametrize(("country", "text", "expected"), CASES)
def test_the_address_itself_shows_its_country(country, text, expected):
    assert pick(read("address", text), f"{PARTS} country") == f"{expected}|{country}"


@pytest.mark.parametrize(
    ("country", "spellings"),
    [
        (
            "DE",
            "Hauptstr. 12a|Hauptstraße 12 A|HAUPTSTRASSE 12-a|Haupt Str. 12a",
        ),
        ("DE", "Hauptstraße 12a|Haupt-Straße Nr. 12a|Hauptstr.12a"),
        ("DE", "Rosenpl. 4|Rosenplatz 4|4 Rosenplatz"),
        ("FR", "12 bis av. du Gal Foy|12bis avenue du Général Foy|12 BIS, AVENUE DU GENERAL FOY"),
        ("ES", "C/ Arias, 54|Calle Arias 54|C/Arias 54|c. de Arias, nº 54|CL ARIAS 54"),
        ("IT", "C.so Italia 8|Corso Italia, 8|corso Italia n. 8"),
        ("PT", "Tv. do Forno 2|Travessa do Forno, 2|Trav. do Forno nº2"),
        ("NL", "Burg. van de Plasln 75|Burgemeester v.d. Plaslaan 75"),
        ("PL", "ul. Giża 11/2|Giza 11 m. 2|ulica Giża 11 lok. 2|ul.Giża 11m2"),
    ],
)
def test_spellings_of_one_street_agree(country, spellings):
    forms = {
        pick(read("address", text, country=country), "value street")
        for text in spellings.split("|")
    }
    assert len(forms) == 1


@pytest.mark.parametrize(
    ("country", "text", "expected"),
    [
        ("DE", "1067", "01067"),
        ("DE", "D-01067", "01067"),
        ("FR", "75 011", "75011"),
        ("FR", "6000.0", "06000"),
        ("IT", "187", "00187"),
        ("PL", "00950", "00-950"),
        ("PT", "1100420", "1100-420"),
        ("BR", "1310200", "01310-200"),
        ("US", "1017gc", "1017 GC"),
        ("US", "03-927", "03-927"),
        ("US", "CH-8002", "8002"),
    ],
)
def test_postcodes(country, text, expected):
    found = read("postcode", text, country=country)
    assert (found["value"], found["display"], found["valid"]) == (expected, expected, True)


def test_a_postcode_of_another_form_is_flagged():
    assert read("postcode", "10115", country="AT")["reason"] == "bad_format"


def test_a_lost_zero_on_one_line():
    assert read("address", "Elbweg 2, 1067 Dresden", country="DE")["postcode"] == "01067"


@pytest.mark.parametrize(
    ("country", "text"),
    [
        ("US", "Storgatan 5, 11455 Stockholm"),
        ("US", "12 Jalan Ampang Place, 50450 Kuala Lumpur"),
        ("SE", "Storgatan 5"),
        ("US", "12 Elm St ring twice 4 times"),
        ("DE", "Erlenweg 4 hinten beim 2 Tor"),
    ],
)
def test_a_guess_is_not_handled(country, text):
    found = read("address", text, country=country)
    assert (bool(found["number"]), found["handled"]) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "4 Rue Royale, New Orleans, LA 70116",
        "4 Rue Royale, New Orleans 70116",
        "12 Via Verde, 91773",
        "Calle Luna 12, San Juan, PR 00901",
        "90 R St NW, 20001",
        "12 Avenue B, 10009",
        "1211 Avenue of the Americas, 10036",
        "12 Main St, Lebanon",
        "Apt 4, 12 Main St, Holland",
        "12 Main St, Dover, DE",
        "12 Peach St, Atlanta, Georgia",
        "1234 NE Broadway, Portland",
        "98-100 Broadway, Newark",
        "PO Box 1234 NY",
    ],
)
def test_american_addresses_stay_american(text):
    assert read("address", text)["country"] == "US"


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ("|||Hauptstr. 5, 10115 Berlin", "Hauptstr. 5|10115|Berlin|Hauptstr. 5, 10115 Berlin"),
        ("10115 Berlin, Hauptstr. 5|||", "Hauptstr. 5|10115|Berlin|Hauptstr. 5, 10115 Berlin"),
        ("C/ Mayor, 5|8001|Barcelona|", "C/ Mayor, 5|08001|Barcelona|C/ Mayor, 5, 08001 Barcelona"),
    ],
)
def test_columns(values, shown):
    roles = 'street = "s", postcode = "p", city = "c", whole = "w"'
    reader = standardizer(f'fields.a = {{ type = "address", columns = {{ {roles} }} }}')
    assert "|".join(reader.standardize(values.split("|"))[1]) == shown


def test_a_number_in_its_own_column():
    toml = 'fields.a = { type = "address", columns = ["street", "number", "unit", "zip"] }'
    profile, shown, _ = standardizer(toml, "a").standardize(["Kerkstr.", "12", "2", "1017gc"])
    assert (profile, shown) == (("12 KERKSTRAAT # 2, 1017 GC",), ("Kerkstr.", "12", "2", "1017 GC"))


@pytest.mark.parametrize(
    "values",
    ["Plaza Drive||", "Alameda St||", "Avenue of the Americas||", "Calle Real|Goleta|93117"],
)
def test_a_number_in_its_own_column_is_no_sign_of_a_country(values):
    toml = 'fields.a = { type = "address", columns = ["number", "street", "city", "zip"] }'
    assert standardizer(toml, "a.country").standardize(["12", *values.split("|")])[0] == ("US",)


def test_unnamed_lines():
    toml = 'fields.a = { type = "address", columns = ["l1", "l2", "l3"] }'
    reader = standardizer(toml, "a a.addressee a.country")
    profile = reader.standardize(["Ida Vole", "Hauptstr. 5", "10115 Berlin"])[0]
    assert profile == ("5 HAUPTSTRASSE, BERLIN, 10115", "IDA VOLE", "DE")


def test_users_extend_a_languages_words():
    toml = 'fields.a.type = "address"\nstandardize.rules.address_de.classes = "more.csv"'
    spec = parse_spec(toml, {"more.csv": "class,standard,words\nE,TWIETE,TW\n"})
    found = read("address", "Fischertw. 3", spec)
    assert pick(found, "street street_type country") == "FISCHERTWIETE|TWIETE|DE"
