"""Seeded properties: nothing raises, and a standard form is its own standard form."""

import json
import random
import re
import string
from pathlib import Path

import pytest

from stream_dq.fields.registry import TYPES
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer, field_parts
from stream_dq.standardize.values import describe, reader_for

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "cases.jsonl").read_text(encoding="utf-8").splitlines()
]
WORDS = sorted({word for case in CASES for word in case["input"].split()})
WORDS += re.split(
    ", ",
    "Mr, Mrs, &, or, II, V, MD, de, Mc, of, The, Co, SA, DBA, TTEE, Church, "
    "Apt, #, Fl, 2nd, Rear, RR, Hwy, W, Park, Ave, 1/2, 3-5, 4B, CT, WA, VIC, 3121, ON, M5H 1A1, "
    "UK, Germany, New York, Saint",
)
ODD = [*"½²٣۴५ßİǆﬁ王иñ😀\u0301\u200b\u202e\ud800\x00\t\n’–＆№", *string.punctuation, "N/A", "c/o"]
SHAPES = {
    "age": ["{}", "{}.0"],
    "year": ["19{:02}", "20{:02}.0"],
    "latitude": ["{}.25", "-{}.5"],
    "longitude": ["{}.25", "-1{:02}.5"],
    "website": ["https://www.shop{}.com/a", "Firm{}.co.uk"],
}
"""For types that random text seldom suits."""


def any_text(chance):
    match chance.randrange(5):
        case 0:
            return "".join(chr(chance.randrange(0x3000)) for _ in range(chance.randrange(12)))
        case 1:
            return "".join(chance.choices("0123456789-/. +x()", k=chance.randrange(16)))
        case 2:
            return " ".join(chance.choices(WORDS, k=chance.randrange(1, 8)))
        case 3:
            pieces = [*chance.choices(WORDS, k=3), *chance.choices([*ODD, " "], k=4)]
            return "".join(chance.sample(pieces, chance.randrange(1, 8)))
    return mistyped(chance.choice(CASES)["input"], chance)


def mistyped(text, chance):
    place = chance.randrange(len(text))
    typo = chance.choice(["", " ", ",", *string.ascii_lowercase, *string.digits, *ODD])
    return text[:place] + typo + text[place + chance.randrange(2) :]


def texts(type, count):
    chance = random.Random(type)
    own = [case["input"] for case in CASES if case["type"] == type]
    own += [shape.format(n) for shape in SHAPES.get(type, []) for n in range(1, 70)]
    typos = [mistyped(chance.choice(own), chance) for _ in range(count // 2 if own else 0)]
    return [*own, *typos, *(any_text(chance) for _ in range(count))]


@pytest.mark.parametrize("type", TYPES)
def test_a_standard_form_does_not_change_when_standardized(type):
    reader = reader_for(type)
    forms = {text: describe(reader, [text])["value"] for text in texts(type, 600)}
    again = {text: reader.read([form]).value for text, form in forms.items() if form}
    assert len(again) > 100
    assert {text: (forms[text], form) for text, form in again.items() if form != forms[text]} == {}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_a_display_form_reads_as_the_value_did(case):
    reader = reader_for(case["type"])
    first = reader.read([case["input"]])
    second = reader.read(first.shown)
    assert (second.value, second.shown) == (first.value, first.shown)


@pytest.mark.parametrize("type", TYPES)
def test_very_long_text_is_cut_short(type):
    for piece in ["9", "a ", "1 Main St, ", "(", "a.", "Dr ", "& a", "王", "1-", "Apt 1 ", "van "]:
        assert len(reader_for(type).read([piece * 20_000]).value) < 5000


def test_no_record_raises_whatever_its_columns_hold():
    spec = parse_spec("""
        [fields]
        person = { type = "name", columns = ["title", "first", "middle", "last"], split = true }
        home = { type = "address", columns = ["number", "street", "unit", "city", "state", "zip"] }
        abroad = { type = "address", columns = { street = "a", street2 = "b", country = "c" } }
        lines = { type = "address", columns = ["line1", "line2", "line3"], country = "AU" }
        addressee = { type = "name", columns = ["line1", "line2", "line3"], mixed = true }
        born = { type = "date", columns = ["year", "month", "day"] }
        phone = { type = "phone", columns = ["area", "rest"], country = "GB" }
    """)
    parts = [f"{name}.{part}" for name, own in field_parts(spec).items() for part in own]
    parts = [part for part in parts if not part.endswith(".raw")]
    standardizer = Standardizer(spec, parts)
    chance = random.Random(1)
    for _ in range(400):
        values = tuple(any_text(chance) if chance.random() < 0.7 else "" for _ in spec.columns)
        for person in standardizer.split(values):
            profile, shown, _ = standardizer.standardize(person)
            assert (len(profile), len(shown)) == (len(parts), len(values))
            assert "\ud800" not in "".join([*profile, *shown])  # It could not be stored.
