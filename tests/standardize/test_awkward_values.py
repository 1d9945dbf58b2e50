"""Uncertain dates, old phone numbers and doubtful decimal marks. All are model-labelled."""

from datetime import date

import pytest

from stream_dq.learn.infer import infer_fields
from stream_dq.match.measures import partial
from stream_dq.records import Change
from stream_dq.standardize.record import Standardizer
from tests.standardize.reading import read, standardizer


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("circa 1958", "1958"),
        ("c. 1958", "1958"),
        ("1958?", "1958"),
        ("abt Mar 1958", "1958-03"),
        ("1960 to 1962", "1960 OR 1961 OR 1962"),
        ("1960-1961", "1960 OR 1961"),
        ("between 1960 and 1961", "1960 OR 1961"),
        ("4 Mar 1960; 5 May 1961", "1960-03-04 OR 1961-05-05"),
        ("1961-05-05 or 1960-03-04", "1960-03-04 OR 1961-05-05"),
    ],
)
def test_an_uncertain_date_is_read(text, value):
    found = read("date", text)
    assert (found["value"], found["valid"], found["display"]) == (value, True, text)
    assert read("date", value)["value"] == value


def test_any_of_its_dates_partly_matches():
    assert partial("1960 OR 1961 OR 1962", "1961-05-05")
    assert not partial("1960 OR 1961 OR 1962", "1963-05-05")


@pytest.mark.parametrize(
    ("name", "text", "value", "shown"),
    [
        ("dob", "1971-01-01", "1971", "1971-01-01"),
        ("dob", "1604-10-14", "-10-14", "1604-10-14"),
        ("dob", "1970-01-01", "", "1970-01-01"),
        ("dob", "03/14/28", "1928-03-14", "1928-03-14"),
        ("due", "03/14/28", "2028-03-14", "2028-03-14"),
        ("due", "1971-01-01", "1971-01-01", "1971-01-01"),
    ],
)
def test_what_a_hand_written_spec_makes_of_a_date(name, text, value, shown):
    reader = standardizer(f'fields.{name}.type = "date"', name)
    assert reader.standardize([text])[:2] == ((value,), (shown,))


def learned(column, **sources):
    """The field, and each source's forms for matching."""
    changes = [
        Change(source, str(number), {column: text})
        for source, texts in sources.items()
        for number, text in enumerate(texts)
    ]
    spec = infer_fields(changes)
    reader = Standardizer(spec, [column])
    forms = {s: [reader.standardize([t], s)[0][0] for t in texts] for s, texts in sources.items()}
    return spec.fields[column], forms


def test_learning_keeps_births_out_of_the_future():
    year = date.today().year + 1
    field, forms = learned("dob", crm=[f"03/14/{year % 100:02}", f"07/16/{year + 9}", "11/23/1968"])
    assert forms["crm"][0] == f"{year - 100}-03-14"
    assert year - 1 <= field.last_year <= year


def test_1604_is_a_year_among_other_old_years():
    _, forms = learned("dob", crm=["1604-10-14", "1611-02-03", "1650-07-21"])
    assert forms["crm"][0] == "1604-10-14"


def test_each_sources_values_settle_its_decimal_mark():
    german, english = ["250.000", "1.250.000", "3.400,50"], ["250.000", "12.5", "1,250,000"]
    _, forms = learned("revenue", berlin=german, texas=english)
    assert (forms["berlin"][0], forms["texas"][0]) == ("250000", "250")
    assert learned("revenue", berlin=["12.500", "980"])[1]["berlin"][0] == "12500"


@pytest.mark.parametrize(
    ("text", "country", "value"),
    [
        ("+52 1 55 4123 9076", "MX", "+525541239076"),
        ("044 55 4123 9076", "MX", "+525541239076"),
        ("(31) 8765-4021", "BR", "+5531987654021"),
        ("(31) 3765-4021", "BR", "+553137654021"),
        ("554196123078", "US", "+5541996123078"),
        ("+84 168 234 5671", "US", "+84382345671"),
    ],
)
def test_an_old_phone_number_takes_its_present_form(text, country, value):
    found = read("phone", text, country=country)
    assert (found["value"], found["valid"]) == (value, True)
