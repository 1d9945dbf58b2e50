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


SPACED = {"Post Code": "codes", "E-Mail": "text", "2nd phone": "text", "kind": "text"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('"Post Code" != ""', "write post_code."),
        ('kind and not ends_with(lower("E-Mail"), ".test")', "write e_mail."),
        ('length("2nd phone") > 6 or kind', 'write column("2nd phone").'),
        ("kind or E-Mail", 'Choose from: post_code, e_mail, column("2nd phone"), kind.'),
    ],
)
def test_a_column_that_is_not_written_as_a_name_is_told_how_to_be(text, advice):
    with pytest.raises(ExpressionError, match=re.escape(advice)):
        Filter(text, SPACED)


def test_a_value_may_be_a_columns_name():
    condition = Filter('kind == "E-Mail" and column("Post Code")', SPACED)
    assert condition.accepts({"kind": "E-Mail", "Post Code": "02134"})
    assert condition.names == {"kind", "Post Code"}
