import re

import pytest

from stream_dq.spec.expression import ExpressionError
from stream_dq.spec.expression_filter import Filter

COLUMNS = {"dob": "dates", "spent": "numbers", "last": "text", "zip": "codes", "note": "anything"}
ROWS = {
    "blank": {},
    "odd": {"dob": "1899-02-31", "spent": "a lot", "note": "n/a"},
    "old": {"dob": "1899-12-31", "spent": "9", "last": "Éluard", "zip": "02134-1000", "note": "9"},
    "new": {"dob": "1900-06-01", "spent": "10", "last": "Zane", "zip": "10001", "note": "10"},
}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('dob < "1900-01-01"', "old"),
        ('"1900" > dob', "old"),
        ('dob <= "1900"', "old new"),
        ('dob > "1899"', "new"),
        ('dob in ["1900-06", "1950"]', "new"),
        ('dob == ""', "blank"),
        ('dob != "1900"', "blank odd old"),
        ('spent > "9"', "new"),
        ('spent == "10.00"', "new"),
        ("spent < 10", "old"),
        ('last < "f"', "old"),
        ('lower(last) < "zz"', "old new"),
        ('zip < "10001"', "old"),
        ("zip == 10001", "new"),
        ("note < 10", "old"),
    ],
)
def test_meaning(text, wanted):
    accepts = Filter(text, COLUMNS).accepts
    assert [name for name, row in ROWS.items() if accepts(row)] == wanted.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dob < 1900-01-01", "looks like a date"),
        ("dob < 01.02.1900", "looks like a date"),
        ("dob < 1900", "`dob` holds dates"),
        ("dob < 1900-10", "`dob` holds dates"),
        ('dob < "03/04/1900"', "Write a date in quotes"),
        ('dob in ["1900", "1900-13-01"]', "Write a date in quotes"),
        ('"many" < spent', "Write a plain number"),
        ("last == 5", "Write the text in quotes"),
        ("zip < 20000", "Write the text in quotes"),
        ("zip == 02134", 'Write it as "02134"'),
        ("dob > spent", "a column of the same kind"),
    ],
)
def test_a_comparison_that_would_mislead_is_refused(text, message):
    with pytest.raises(ExpressionError, match=re.escape(message)):
        Filter(text, COLUMNS)
