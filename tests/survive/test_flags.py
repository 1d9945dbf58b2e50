"""Flags and opt-outs in golden records. The records are invented and model-labelled."""

import pytest

from tests.standardize.reading import standardizer
from tests.survive.test_defaults import UPDATED, golden, golden_file


def survivor_of(text, column, *held):
    """Each of `held` is a value, or a value and its date as in "yes@2020-01-01"."""
    pairs = [each.partition("@")[::2] for each in held]
    records = [{column: value, "updated": when} for value, when in pairs]
    found = {golden(UPDATED + text, *each).get(column) for each in (records, records[::-1])}
    assert len(found) == 1
    return found.pop()


def sticky(type, kept):
    rule = f'{{ sticky = {kept}, unless_later = "updated" }}'
    return f'x = {{ type = "{type}", columns = ["c"] }}\n[survive.rules]\nx = {rule}'


@pytest.mark.parametrize("word", ["refused", "DECLINED", "Withheld", "no email"])
@pytest.mark.parametrize("type", ["flag", "category", "text"])
def test_a_refusal_is_no_placeholder(type, word):
    held = "yes@2020-01-01", f"{word}@2025-01-01", "unknown@2026-01-01"
    assert survivor_of(sticky(type, "false"), "c", *held) == word


def test_a_file_with_a_refused_consent(tmp_path):
    otis = "Otis,Varnell,otis@example.org"
    text = f"""first_name,last_name,email,updated,marketing_consent
{otis},2020-01-05,yes\n{otis},2025-01-05,refused"""
    assert [row["marketing_consent"] for row in golden_file(tmp_path, text)] == ["refused"]


@pytest.mark.parametrize(
    ("name", "rest", "right"),
    [
        ("consent", '{ type = "flag" }', "FALSE"),
        ("dnc", '{ type = "flag" }', "TRUE"),
        ("smoker", '{ type = "flag" }', "REFUSED"),
        ("x", '{ type = "flag" }\nsurvive.rules.x = { sticky = false }', "FALSE"),
        ("consent", '{ type = "flag", placeholders = ["refused"] }', ""),
        ("plan", '{ type = "category" }', ""),
    ],
)
def test_what_a_refusal_means(name, rest, right):
    assert standardizer(f"fields.{name} = {rest}", name).standardize(["refused"])[0] == (right,)


@pytest.mark.parametrize(("text", "right"), [("never", "NEVER"), ("✔\ufe0f", "TRUE")])
def test_a_flag_whose_yes_sticks(text, right):
    reader = standardizer('fields.x = { type = "flag" }\nsurvive.rules.x = { sticky = true }', "x")
    assert reader.standardize([text])[0] == (right,)


@pytest.mark.parametrize("type", ["flag", "category", "text"])
@pytest.mark.parametrize(
    ("kept", "out", "back"),
    [
        *[("true", out, "no") for out in ("checked", "✓", "requested", "2023-04-05", "see note")],
        *[("false", out, "yes") for out in ("denied", "never", "unchecked", "see note")],
        ("false", "denied", "granted"),
    ],
)
def test_only_a_later_record_beats_what_may_be_an_opt_out(type, kept, out, back):
    text = sticky(type, kept)
    assert survivor_of(text, "c", out, back, back) == out
    assert survivor_of(text, "c", f"{out}@2021-01-01", *[f"{back}@2020-01-01"] * 2) == out
    assert survivor_of(text, "c", *[f"{out}@2020-01-01"] * 2, f"{back}@2021-01-01") == back


@pytest.mark.parametrize(
    ("held", "right"),
    [
        (["Y", "see note", "see note", "N"], "Y"),
        (["STOP@2020-01-01", "see note@2021-01-01"], "STOP"),
        (["Y@2020-01-01", "N@2021-01-01", "see note@2022-01-01"], "see note"),
        (["Y@2020-01-01", "see note@2021-01-01", "N@2022-01-01"], "N"),
    ],
)
def test_unreadable_text_beside_an_opt_out(held, right):
    assert survivor_of('dnc.type = "flag"', "dnc", *held) == right


def test_a_flag_without_a_sticky_rule_drops_unreadable_text():
    assert survivor_of('vip.type = "flag"', "vip", "see note", "see note", "no") == "no"


@pytest.mark.parametrize("type", ["date", "category"])
@pytest.mark.parametrize(
    ("out", "back", "right"),
    [
        ("2024-05-01", "2024-05-01T20:00:00-08:00", "Y"),
        ("2024-05-01T01:00:00+09:00", "2024-05-01", "Y"),
        ("2024-05-01", "2024-05-02T01:00:00+09:00", "N"),
        ("2024-05-01T20:00:00-08:00", "2024-05-02", "N"),
        ("2024-05-01T20:00:00-08:00", "2024-05-02T01:00:00Z", "Y"),
        ("2024-05-01T16:00:00-08:00", "2024-05-01T17:00:00-08:00", "N"),
        ("2024-05-01 00:00:00", "2024-05-01 10:00:00", "Y"),
        ("2024-05", "2024-05-20", "Y"),
        ("2024-05", "2024-06-01", "N"),
    ],
)
def test_dates_compare_as_written_unless_both_have_a_time(type, out, back, right):
    text = f'at.type = "{type}"\ndnc.type = "flag"\n[survive.rules]\n'
    text += 'dnc = { sticky = true, unless_later = "at" }'
    assert golden(text, {"dnc": "Y", "at": out}, {"dnc": "N", "at": back})["dnc"] == right


@pytest.mark.parametrize(
    ("field", "rule", "wanted", "other"),
    [
        ('type = "flag"', 'where = "c", equal = true', "Y", "N"),
        ('type = "flag"', 'where = "c", not_equal = "no"', "1", "false"),
        ('type = "flag"', 'rank = "c", order = [false, true]', "nein", "true"),
        ('type = "flag"', 'greatest = "c"', "ja", "nein"),
        ('type = "state"', 'where = "c", equal = "Ohio"', "Ohio", "Iowa"),
        ('type = "state"', 'where = "c", equal = "OH"', "Ohio", "Iowa"),
        ('type = "state"', 'where = "c", not_equal = "Iowa"', "Ohio", "Iowa"),
        ('type = "country"', 'rank = "c", order = ["Germany", "France"]', "Germany", "France"),
        ('type = "country"', 'rank = "c", order = ["Germany", "FR", "DE"]', "DE", "France"),
        ('type = "phone"', 'where = "c", equal = "2025550143"', "202-555-0143", "312-555-0177"),
        ('type = "gender"', 'where = "c", equal = "female"', "female", "male"),
        ('type = "amount"', 'where = "c", greater = "$1,000"', "$1,200", "$900"),
        ('type = "category"', 'rank = "c", order = ["unknown", "lapsed"]', "unknown", "lapsed"),
        (
            'type = "address", columns = { street = "street", state = "c" }',
            'where = "c", equal = "Ohio"',
            "Ohio",
            "Iowa",
        ),
    ],
)
def test_a_rules_constant_is_read_as_its_column_is(field, rule, wanted, other):
    text = f"note = {{}}\nc = {{ {field} }}\n[survive.rules]\nnote = {{ {rule} }}"
    records = [{"note": "other", "c": other}] * 2 + [{"note": "this", "c": wanted}]
    assert golden(text, *records)["note"] == "this"


@pytest.mark.parametrize(
    ("held", "right"),
    [
        ("Y yes true N N", "true"),
        ("Y Y yes N N", "Y"),
        ("Y Y Y true", "Y"),
        ("Y@2024-01-01 yes@2020-01-01 N@2021-01-01 N@2022-01-01", "Y"),
    ],
)
def test_a_flags_spellings_vote_together(held, right):
    text = 'vip.type = "flag"\n[survive]\ndefault = ["most_frequent", { most_recent = "updated" }]'
    assert survivor_of(text, "vip", *held.split()) == right
