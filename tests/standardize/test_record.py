import gc
import tracemalloc

import pytest

from stream_dq.errors import RecordError, SpecError
from stream_dq.standardize import record
from tests.standardize.reading import standardizer

FIELDS = """
fields.name.type = "name"
fields.phone.type = "phone"
fields.email.type = "email"
fields.born = { type = "date", placeholders = ["1970-01-01"] }
"""


def test_invalid_values_stay_comparable_and_placeholders_are_missing():
    standardize = standardizer(FIELDS, "phone name.surname email born").standardize
    assert standardize(["vole, otis", "555-0143", "none@none.com", "2/30/1990"]) == (
        ("5550143", "VOLE", "", "1990-02-30"),
        ("Otis Vole", "555-0143", "", "2/30/1990"),
        0b1010,
    )
    assert standardize(["N/A", " ", "", "1970-01-01"]) == (("",) * 4, ("",) * 4, 0)


def test_minimum_criteria():
    toml = FIELDS + 'standardize.require = ["name.given", ["phone", "email"]]'
    standardize = standardizer(toml, "email").standardize
    assert standardize(["Otis Vole", "", "o@vole.com", ""])[0] == ("o@vole.com",)
    with pytest.raises(RecordError, match=r'requires "name\.given"'):
        standardize(["Mr Vole", "", "o@vole.com", ""])
    with pytest.raises(RecordError, match='requires "phone" or "email"'):
        standardize(["Otis Vole", "999-999-9999", "", ""])
    with pytest.raises(RecordError, match='requires "x"'):
        standardizer("fields.x.required = true").standardize(["unknown"])


@pytest.mark.parametrize(
    ("toml", "parts", "message"),
    [
        ('fields.x.type = "adress"', "", 'field "x": .* Did you mean "address"'),
        (FIELDS, "name.surnam", 'Did you mean "surname"'),
        (FIELDS, "fone", 'Did you mean "phone"'),
        ('fields.x = { type = "date", columns = { yaer = "y" } }', "", 'Did you mean "year"'),
        ('fields.x = { type = "phone", country = "Mars" }', "", "not a country"),
        ('fields.x = { type = "firm", split = true }', "", "cannot have split"),
    ],
)
def test_mistakes_in_the_spec(toml, parts, message):
    with pytest.raises(SpecError, match=message):
        standardizer(toml, parts)


def test_memory_stops_growing_when_the_cache_is_full(monkeypatch):
    monkeypatch.setattr(record, "CACHED_COLUMNS", 100)
    standardize = standardizer('fields.x.type = "number"', "x").standardize
    tracemalloc.start()
    try:
        for number in range(5000):
            standardize([str(number)])
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 200_000  # Keeping every value would take over a megabyte.


def test_a_source_has_its_own_country():
    reader = standardizer('fields.p.type = "phone"\nsources.paris.country = "France"', "p")
    assert reader.standardize(["06 12 34 56 78"], "paris")[0] == ("+33612345678",)
    assert reader.standardize(["202 555 0143"], "other")[0] == ("+12025550143",)


def test_a_source_with_no_such_country_is_named():
    with pytest.raises(SpecError, match='source "crm": "Frnace" is not a country'):
        standardizer('fields.p.type = "phone"\nsources.crm.country = "Frnace"')
