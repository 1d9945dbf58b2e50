"""Which mark in a number is the decimal one."""

import pytest

from stream_dq.files.values import decode_json, flat_fields
from tests.standardize.reading import read, standardizer


@pytest.mark.parametrize("type", ["amount", "number"])
@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("1.200 €", "1.2", "1200"),
        ("-€12.345", "-12.345", "-12345"),
        ("(1.200)", "-1.2", "-1200"),
        ("1,250", "1250", "1.25"),
        ("1,255 €", "1255", "1.255"),
        ("1.200", "1.2", "1.2"),
        ("−1.200", "-1.2", "-1.2"),
        ("$1,250", "1250", "1250"),
        ("$ -1,250", "-1250", "-1250"),
        ("£(1,250)", "-1250", "-1250"),
        ("£1.250", "1.25", "1250"),
        ("0.125 €", "0.125", "0.125"),
        ("0,125", "0.125", "0.125"),
        ("1234.567 €", "1234.567", "1234.567"),
        ("1.20 €", "1.2", "1.2"),
        ("1.200,00", "1200", "1200"),
        ("1,200.50", "1200.5", "1200.5"),
        ("1,250,000", "1250000", "1250000"),
    ],
)
def test_the_country_decides_only_what_is_ambiguous(type, text, point, comma):
    for country, right in {"US": point, "CH": point, "DE": comma, "Brazil": comma}.items():
        assert read(type, text, country=country)["value"] == right
        assert read(type, right, country=country)["value"] == right


def test_numbers_that_programs_wrote_keep_their_value():
    fields = flat_fields(decode_json('{"a": 1.234, "b": 1.200}') | {"c": -12.345})
    values = [read("amount", text, country="DE")["value"] for text in fields.values()]
    assert values == ["1.234", "1.2", "-12.345"]


@pytest.mark.parametrize(
    ("type", "text", "right"),
    [
        ("latitude", "48,137°", "48.137"),
        ("longitude", "(9.993)", "-9.993"),
        ("year", "1,984", "1984"),
    ],
)
def test_coordinates_and_years_ignore_the_country(type, text, right):
    assert read(type, text, country="DE")["value"] == right


@pytest.mark.parametrize(
    ("field", "source", "land", "right"),
    [
        ("US", "", "Germany", "1250"),
        ("DE", "", "USA", "1.25"),
        ("US", "berlin", "USA", "1.25"),
        ("DE", "texas", "Germany", "1250"),
    ],
)
def test_the_source_decides_and_not_where_the_customer_lives(field, source, land, right):
    toml = f"""fields.paid = {{ type = "amount", country = "{field}" }}
    fields.land.type = "country"
    sources = {{ berlin.country = "DE", texas.country = "US" }}"""
    assert standardizer(toml, "paid").standardize(["1,250", land], source)[0] == (right,)
