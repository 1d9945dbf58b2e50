"""Invented records that crowd one key."""

import random
import string
from itertools import islice

from stream_dq.demo.customers import COLUMNS, Population

PHONE = "202-555-0143"
PEOPLE_SPEC = """
[fields]
first_name = { type = "given_name" }
last_name = { type = "surname" }
address = { type = "address", columns = ["street", "city", "state", "zip"] }
phone = { type = "phone" }
email = { type = "email" }
dob = { type = "date" }
"""
FIRMS_SPEC = """
[fields]
company = { type = "firm" }
address = { type = "address", columns = ["street", "city", "state", "zip"] }
phone = { type = "phone" }
"""
_TRADES = ["Supply", "Foods", "Logistics", "Dental", "Manufacturing", "International", "Motors"]
_FORMS = ["", "Inc", "Inc.", "Incorporated", "Corp", "Corporation", "Co", "LLC"]
_PLACE = ["street", "city", "state", "zip", "phone"]


def customers(count, seed=1):
    """The usual mix, with duplicates."""
    drawn = islice(Population(seed).records(), count)
    return [dict(zip(COLUMNS, values, strict=True)) for values, _, _ in drawn]


def strangers(count, seed=1):
    """One record each of people from different households."""
    found = {}
    for values, _, household in Population(seed).records():
        found.setdefault(household, dict(zip(COLUMNS, values, strict=True)))
        if len(found) == count:
            return list(found.values())


def other_firms(count, seed=1):
    draw = random.Random(seed)
    return [
        {"company": f"{each['last_name']} {draw.choice(_TRADES)} {draw.choice(_FORMS)}".strip()}
        | {column: each[column] for column in _PLACE}
        for each in strangers(count, seed)
    ]


def spellings(count, seed=1):
    """One firm, under names that differ by more than letter case. Some values are missing."""
    draw = random.Random(seed)
    found = {}
    while len(found) < count:
        words = [
            "Quillon",
            draw.choice(["International", "International", "Intl", "Int'l"]),
            draw.choice(["Manufacturing", "Manufacturing", "Mfg"]),
        ]
        name = " ".join(words)
        for _ in range(draw.choice([1, 1, 2])):
            name = _mistyped(name, draw)
        name = f"{name} {draw.choice(_FORMS)}".strip()
        street = draw.choice(["500 Forge Street", "500 Forge St", "500 Forge", "500 Froge St"])
        place = zip(_PLACE, [street, "Dayton", "OH", "45402", PHONE], strict=True)
        found[name.lower()] = {"company": name} | {
            column: value if draw.random() > (0.5 if column == "phone" else 0.1) else ""
            for column, value in place
        }
    return list(found.values())


def _mistyped(text, draw):
    at, letter = draw.randrange(len(text) - 1), draw.choice(string.ascii_lowercase)
    one, next = text[at : at + 2]
    return (
        text[:at]
        + draw.choice([next, letter + next, one + letter + next, next + one])
        + text[at + 2 :]
    )
