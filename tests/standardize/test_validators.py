import pytest

from stream_dq.fields.day_order import infer_day_first
from tests.standardize.reading import pick, read, standardizer

OUTCOMES = {
    "date": {
        "1990-10-02|": [
            *("2 October 1990", "Oct. 2nd, 1990", "02OCT1990", "2oct90", "1990OCT02", "10/2/90"),
            *("1990/10/2", "1990-10-02T23:00:00-05:00", "10/2/1990 12:00:00 AM", "19901002.0"),
            *("Tuesday, the 2nd of October 1990", "1990-10-02Z", "1990-10-02+02:00"),
        ],
        "1991-09-21|": ["9211991", "21/09/1991", "21091991", "Sept 21 1991"],
        "1984-07|": ["July 1984", "7/1984", "198407", "JUL1984"],
        "2000-02-29|": ["02/29/2000"],
        "1900-02-29|bad_day": ["1900-02-29"],
        "1999-13-01|bad_month": ["19991301"],
        "4063-12-02|bad_year": ["12/02/4063"],
        "196G-11-19|bad_format": ["11/19/196G", "196g1119"],
        "|placeholder": ["01/01/1900", "99999999", "9999-12-31", "0000-00-00", "N/A", "22222222"],
    },
    "phone": {
        "+12025550143|": ["(202) 555-0143", "1.202.555.0143", "tel: 202/555-0143 (home)"],
        "+442079460958|": ["011 44 20 7946 0958", "0044 2079460958", "(+44) 020 7946 0958"],
        "+18003569377|": ["1-800-FLOWERS"],
        "5550143|bad_length": ["555-0143"],
        "+11025550143|bad_prefix": ["102-555-0143"],
        "|placeholder": ["000-000-0000", "+1 (111) 111-1111", "123-456-7890", "unknown"],
        "|lost_digits": ["2.03E+09"],
    },
    "email": {
        "ida@example.org|": ["Ida Vole <IDA@example.org>", "mailto:ida@example.org;"],
        "na@vole.info|": ["na@vole.info"],
        "ida..v@example.org|bad_format": ["ida..v@example.org"],
        "ida.example.org|bad_format": ["ida.example.org"],
        "|placeholder": ["noemail@gmail.com", "test@test.com", "no-reply@vole.com", "na@na.com"],
    },
    "tax_id": {
        "541627310|": ["541 62 7310", "541627310.0", "SSN: 541-62-7310", "54-1627310"],
        "912701234|": ["912-70-1234"],
        "541007310|zero_group": ["541-00-7310"],
        "541620000|zero_serial": ["541-62-0000"],
        "666627310|bad_area": ["666-62-7310"],
        "|placeholder": ["000-00-0000", "999999999", "123-45-6789", "XXX-XX-XXXX"],
        "|lost_digits": ["XXX-XX-7310"],
    },
    "identifier": {"417|": ["00417", "417.0"], "AB12|": ["ab-12"], "|placeholder": ["0", "99999"]},
    "number": {"1200.5|": ["$1,200.50", "1.200,5", "1.2005e3"], "-3|": ["(3)", "-3.0"]},
    "gender": {"F|": ["female", "f"], "|placeholder": ["U"], "FEMLE|bad_format": ["femle"]},
    "postcode": {"02134|": ["2134", "02134-1001"], "SW1A 2AA|": ["sw1a2aa"]},
    "city": {"ST LOUIS|": ["Saint Louis", "st. louis"], "FORT WORTH|": ["Ft Worth"]},
    "state": {"NY|": ["New York", "n.y."]},
    "text": {"CAFE 3.5|": ["  Café, (3.5)"], "|placeholder": ["???", "#N/A", "null"]},
}


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        (type, text, expected)
        for type, outcomes in OUTCOMES.items()
        for expected, texts in outcomes.items()
        for text in texts
    ],
)
def test_value_and_reason(type, text, expected):
    found = read(type, text)
    assert pick(found, "value reason") == expected
    assert found["valid"] == expected.endswith("|")


@pytest.mark.parametrize("ending", ["x5", " ext. 5", ", extension 5", " #5", " (x 5)"])
def test_extensions(ending):
    assert pick(read("phone", "202-555-0143" + ending), "value extension") == "+12025550143|5"


def test_a_fields_country_reads_national_numbers():
    assert read("phone", "020 7946 0958", country="GB")["value"] == "+442079460958"


def test_a_stated_order_is_obeyed():
    assert read("date", "03/04/1990", day_first=True)["value"] == "1990-04-03"
    assert read("date", "13/04/1990", day_first=False)["reason"] == "bad_month"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["03/04/1990", "25.12.1990"], True),
        (["03/04/1990", "12251990"], False),
        (["03/04/1990", "1990-12-25", "19901225"], None),
        (["25/12/1990", "12/25/1990"], None),
        (["12/25/1990"] * 9 + ["25/12/1990"], False),
    ],
)
def test_inferring_the_order(values, expected):
    assert infer_day_first(values) is expected


def test_a_date_in_several_columns():
    toml = 'fields.born = { type = "date", columns = { day = "d", month = "m", year = "y" } }'
    standardize = standardizer(toml, "born").standardize
    assert standardize(["2", "Oct", "1990.0"]) == (("1990-10-02",), ("02", "10", "1990"), 0)
    assert standardize(["", "7", "1984"]) == (("1984-07",), ("", "07", "1984"), 0)
    assert standardize(["31", "4", "1980"]) == (("1980-04-31",), ("31", "4", "1980"), 0b111)
