import pytest

from stream_dq.errors import InputError
from stream_dq.learn.columns.types import guess_type
from stream_dq.learn.infer import infer_fields, infer_spec
from stream_dq.match.matcher import Matcher
from stream_dq.records import Change
from stream_dq.spec.loading import load_spec
from tests.match.rig import changes, resolve

GIVEN = ["Ann", "Robert", "Maria", "James", "Linda", "Peter"]
LAST = ["Smith", "Okafor", "Garcia", "Zelko", "Harlan", "Nguyen"]


@pytest.mark.parametrize(
    ("column", "values", "type"),
    [
        ("c1", GIVEN, "given_name"),
        ("c1", LAST, "surname"),
        ("c1", ["Ann Smith", "Zelko, Robert"], "name"),
        ("c1", ["Harlan Roofing LLC", "Zelko Inc"], "firm"),
        ("c1", ["a@example.com", "n/a"], "email"),
        ("c1", ["(937) 555-0141", "202.555.0143"], "phone"),
        ("c1", ["14 Feb 1961", "02/14/1961", "19610214"], "date"),
        ("c1", ["541-62-7310"], "tax_id"),
        ("c1", ["12 Fenwick Ave", "PO Box 9"], "address"),
        ("c1", ["45402", "97401"], "postcode"),
        ("c1", ["dl8 5rq", "L3 0AH"], "postcode"),
        ("c1", ["OH", "or", "TX"], "state"),
        ("c1", ["M", "F", "F"], "gender"),
        ("c1", ["AB-10293", "XK-55012"], "identifier"),
        ("c1", ["15", "72"], "number"),
        ("c1", ["may", "june", "october", "december"] * 20, "category"),
        ("custLastName", ["Okafor"], "surname"),
        ("Middle Initial", ["M", "F"], "given_name"),
        ("name", ["Tadich Grill", "Blue Door"], "firm"),
        ("first_and_surname", ["Ann Okafor", "James Zelko"], "name"),
        ("email_address", ["a@example.com"], "email"),
        ("address", ["new york", "boston, ma"], "city"),
        ("account_no", ["19610214", "19840312"], "identifier"),
        ("phone_type", ["home", "work", "home"] * 20, "category"),
        ("dob", [], "date"),
    ],
)
def test_guess_type(column, values, type):
    assert guess_type(column, values) == type


def people(form):
    return [
        form.format(
            n=n + 1, given=GIVEN[n % 6], last=LAST[n // 6], day=n % 28 + 1, month=n % 12 + 1
        )
        for n in range(36)
    ]


def test_split_dates_and_addresses_become_one_field_each():
    header = "c1|c2|c3|house_no|street|apt"
    fields = infer_fields(changes(header, people("{day}|{month}|1961|{n}|{last} St|4"))).fields
    assert [(field.type, field.columns) for field in fields.values()] == [
        ("date", {"day": "c1", "month": "c2", "year": "c3"}),
        ("address", {"number": "house_no", "street": "street", "unit": "apt"}),
    ]


def test_each_street_takes_its_own_city_state_and_postcode_but_not_a_birthplace():
    header = "birth_place|street|city|state|zip|ship_street|ship_zip"
    rows = people("Reno|{n} {last} St|Dayton|OH|45402|{day} Elm Rd|97401")
    fields = infer_fields(changes(header, rows)).fields
    assert [field.columns for field in fields.values()] == [
        (),
        {
            "street": ("street", "ship_street"),
            "city": ("city", ""),
            "state": ("state", ""),
            "postcode": ("zip", "ship_zip"),
        },
    ]


@pytest.mark.parametrize(
    ("header", "row", "country"),
    [
        ("street|state|postcode", "{n} {last} St|vic|3168", "AU"),
        ("street|state|postcode", "{n} {last} St|WA|98402", "US"),
        ("street|postcode", "{n} {last} St|dl8 5rq", "GB"),
        ("street|postcode|country", "{n} {last} St|10115|Germany", "DE"),
        ("address", "{n} {last} St, Ottawa ON K1A 0B1", "CA"),
        ("address", "{n} {last} St, Rye QLD 4740", "AU"),
    ],
)
def test_the_country_is_read_from_the_addresses(header, row, country):
    fields = infer_fields(changes(f"{header}|phone", people(row + "|555 0141"))).fields
    assert {field.country for field in fields.values()} == {country}


def test_unfamiliar_names_beside_a_birth_date_are_those_of_people():
    rows = ["Ilsabet Quarno|1961-02-14", "Tovik Ashgrove|1984-07-30"]
    assert infer_fields(changes("name|dob", rows)).fields["name"].type == "name"
    assert infer_fields(changes("name|founded", rows)).fields["name"].type == "firm"


def test_an_address_is_found_under_cryptic_headers():
    rows = people("{day}|{last} Street|Kiln Yard|Torquay|3844|vic")
    (field,) = infer_fields(changes("a|b|c|d|e|f", rows)).fields.values()
    assert list(field.columns) == ["number", "street", "street2", "city", "postcode", "state"]


def test_the_order_of_day_and_month_is_read_from_the_column():
    fields = infer_fields(changes("dob", people("{day}/{month}/1961"))).fields
    assert fields["dob"].day_first is True


def test_what_does_not_identify_or_repeats_another_column_is_kept_but_not_compared(tmp_path):
    header = "c0|first|last|label|load_date|notes"
    rows = people("{n}|{given}|{last}|about {given} {last} x{n}|2024-01-{day}|")
    infer_spec(changes(header, rows), tmp_path / "dq.toml")
    spec = load_spec(tmp_path / "dq.toml")
    assert list(spec.fields) == header.split("|")
    assert list(Matcher(spec).settings.comparisons) == ["first", "last"]
    assert "not compared: it numbers the rows" in (tmp_path / "dq.toml").read_text()


@pytest.mark.parametrize("column", ["Customer No", "patient_id", "Vendor Code"])
def test_a_customer_number_is_no_name_and_is_not_compared_if_it_counts_the_rows(tmp_path, column):
    infer_spec(changes(f"{column}|first|last", people("C{n}|{given}|{last}")), tmp_path / "dq.toml")
    spec = load_spec(tmp_path / "dq.toml")
    assert [field.type for field in spec.fields.values()] == ["identifier", "given_name", "surname"]
    assert list(Matcher(spec).settings.comparisons) == ["first", "last"]


def test_a_contact_number_is_a_phone():
    fields = infer_fields(changes("Contact No", people("07700 900{n}"))).fields
    assert fields["contact_no"].type == "phone"


def test_sources_that_name_their_columns_differently_are_lined_up(tmp_path):
    records = [
        Change("crm", "1", {"First Name": "Ann", "Surname": "Zelko", "Phone": "937-555-0141"}),
        Change("web", "2", {"fname": "Ann", "lname": "Zelko", "tel": "(937) 555 0141"}),
    ]
    infer_spec(records, tmp_path / "dq.toml")
    assert load_spec(tmp_path / "dq.toml").sources["web"].columns["Surname"] == "lname"
    assert len(set(resolve(tmp_path / "dq.toml", records).values())) == 1


def test_awkward_column_names_make_a_spec_that_loads(tmp_path):
    header = 'class|2nd "best"|prior|Straße\\n|名前|a.b|#'
    rows = [f"k{n}a|k{n}b|k{n}c|k{n}d|k{n}e|k{n}f|k{n}g" for n in (1, 1, 2)]
    records = changes(header, rows, source='my "list".v2')
    infer_spec(records, tmp_path / "dq.toml")
    assert load_spec(tmp_path / "dq.toml").columns == tuple(header.split("|"))
    found = resolve(tmp_path / "dq.toml", records)
    assert found["0"] == found["1"] != found["2"]


@pytest.mark.parametrize(
    ("records", "message"), [([], "no records"), ([Change("s", "1", {})], "no fields")]
)
def test_nothing_to_learn_from_is_an_error_and_writes_nothing(records, message, tmp_path):
    with pytest.raises(InputError, match=message):
        infer_spec(records, tmp_path / "dq.toml")
    assert not list(tmp_path.iterdir())
