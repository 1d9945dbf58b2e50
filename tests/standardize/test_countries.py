"""How a record's country is found, and what it governs."""

import pytest

from stream_dq.fields.addresses.clues import countries_shown
from tests.standardize.reading import pick, read, standardizer

SPEC = """
[fields]
home = { type = "address", columns = ["street", "city", "state", "zip"] }
phone.type = "phone"
born.type = "date"
land.type = "country"
[sources]
milan.country = "IT"
vienna.country = "AT"
texas.country = "US"
mexico.country = "MX"
"""


def profile(values, parts, source=""):
    return "|".join(standardizer(SPEC, parts).standardize(values.split("|"), source)[0])


@pytest.mark.parametrize(
    ("values", "source", "country"),
    [
        ("Erlenweg 4|||||| Suisse", "milan", "CH"),
        ("4 rue Tilleul|||75011|||MAR", "", "MA"),
        ("Erlenweg 4|||10115|+33 6 12 34 56 78||n/a", "milan", "DE"),
        ("Erlenweg 4|||1070|||", "vienna", "AT"),
        ("Erlenweg 4|||10115|||", "vienna", "DE"),
        ("Erlenweg 4|||8002|+41 79 123 45 67||", "", "CH"),
        ("Erlenweg 4|||1067|+49 171 2345678||", "", "DE"),
        ("Kerkweg 4|||1017 GC|||", "", "NL"),
        ("Polna 8|||62-800|||", "milan", "PL"),
        ("Via Roma 1|Milano|MI|20121|||", "", "IT"),
        ("Roma 1|Milano|MI|20121|||", "milan", "IT"),
        ("Calle Hidalgo 5|||06000|||", "mexico", "MX"),
        ("90 r. Dijoux|||93682|||", "", "FR"),
        ("12 Elm St|Reno|NV|89501|+44 20 7946 0958||", "milan", "US"),
        ("12 Elm St|||89501|+49 171 2345678||", "", "US"),
        ("4 Mill Close|Bath||BA1 1AA|||", "", "GB"),
        ("4 Hay St|Perth|WA|6000|||", "", "AU"),
        ("Markt 3|||10115|0049 171 2345678||", "milan", "DE"),
        ("Markt 3|||10115|||", "milan", "IT"),
        ("Markt 3|||10115|||", "", "US"),
    ],
)
def test_the_column_then_the_values_then_the_source_then_the_spec(values, source, country):
    assert profile(values, "home.country", source) == country


def test_the_country_governs_every_field():
    found = profile("Markt 3|||6000|06 12 34 56 78|03/04/1960|FR", "home.postcode phone born")
    assert found == "06000|+33612345678|1960-04-03"


@pytest.mark.parametrize(
    ("land", "spellings"),
    [
        ("DE", "0171 2345678;+49 171 2345678;0049 (0)171 2345678;0171/2345678;491712345678"),
        ("France", "06 12 34 56 78;+33 6 12 34 56 78;612345678;+33 (0)6.12.34.56.78"),
        ("España", "657 147 981;+34 657147981;0034657147981"),
        ("Italien", "02 1234 5678;+39 02 12345678"),
        ("BRA", "(11) 91234-5678;+55 11 91234 5678;0055 11 91234 5678;011 91234-5678"),
        ("Polska", "604 269 191;+48 604269191"),
    ],
)
def test_one_phone_has_one_form(land, spellings):
    reader = standardizer(SPEC, "phone")
    results = {reader.standardize(["", "", "", "", p, "", land]) for p in spellings.split(";")}
    assert len(results) == 1
    assert results.pop()[0][0].startswith("+")


def test_a_phone_of_the_usual_country_is_kept_abroad():
    assert profile("4 rue Tilleul|||75011|(202) 555-0143||", "phone") == "+12025550143"


def test_a_national_number_of_no_known_country_does_not_become_american():
    assert pick(read("phone", "06 12 34 56 78"), "value reason") == "0612345678|bad_prefix"


def test_a_country_without_phones_or_postcodes_rejects_nothing():
    assert profile("Hut 1|||123|555 0143 22||Antarctica", "land home.number") == "AQ|1"


@pytest.mark.parametrize(
    ("values", "source", "expected"),
    [
        ("4 rue Tilleul|||75011|||", "", "|none"),
        ("Markt 3|||75011|||", "", "|none"),
        ("12 Grande Rue|||75011|||", "", "|none"),
        ("|||75011|||", "", "|none"),
        ("12 Jalan Ampang|||75011|||", "", "|none"),
        ("Storgatan 3|||75011|||", "texas", "|none"),
        ("12 Elm St|||75011|||", "milan", "|none"),
        ("12 Elm St|||75011|||", "", "CARROLLTON|postcode"),
        ("||TX|75011|||", "", "CARROLLTON|postcode"),
        ("|||75011|||USA", "", "CARROLLTON|postcode"),
        ("|||75011|+1 202 555 0143||", "", "CARROLLTON|postcode"),
        ("|||75011|||", "texas", "CARROLLTON|postcode"),
    ],
)
def test_only_an_american_address_is_completed_from_zip_codes(values, source, expected):
    assert profile(values, "home.city home.verification", source) == expected


def test_the_fields_own_order_of_day_and_month_wins():
    reader = standardizer(
        'fields.d = { type = "date", day_first = false }\nfields.c.type = "country"', "d"
    )
    assert reader.standardize(["03/04/1960", "FR"])[0] == ("1960-03-04",)


def test_each_of_several_addresses_shows_its_own_country():
    toml = 'fields.a = { type = "address", several = true, columns = ["bill", "ship"] }'
    values = ["Erlenweg 4, 10115 Berlin", "4 rue Tilleul, 75011 Paris"]
    assert standardizer(toml, "a.country").standardize(values)[0] == ("DE\x1eFR",)


@pytest.mark.parametrize(
    "text", ["de", "DEU", "Germany", "Allemagne", "Alemania", "Germania", "Duitsland", "Niemcy"]
)
def test_a_countrys_names(text):
    assert pick(read("country", text), "value display") == "DE|DE"


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        ("address", "Krokerstr. 11", "DE AT CH NL BE"),
        ("address", "ul. Polna 8", "PL"),
        ("address", "12 Elm St", ""),
        ("address", "12 Elm St, Reno NV 89501", "US"),
        ("address", "Storgatan 5, Stockholm, Schweden", "SE"),
        ("postcode", "75011", ""),
        ("postcode", "1100-420", "PT"),
        ("state", "WA", "US AU"),
        ("phone", "0033612345678", "FR"),
        ("phone", "0612345678", ""),
        ("country", "Pays-Bas", "NL"),
        ("email", "a@b.de", ""),
    ],
)
def test_the_countries_that_one_value_shows(type, value, expected):
    assert countries_shown(type, value) == tuple(expected.split())


def test_a_tax_id_is_checked_as_american_only_in_an_american_record():
    reader = standardizer('fields.t.type = "tax_id"\nfields.c.type = "country"')
    assert reader.standardize(["7204418", "ES"])[2] == 0
    assert reader.standardize(["7204418", "US"])[2] == 0b01
