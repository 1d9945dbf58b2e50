"""Specs and random records from few values, so that keys overflow and clusters collide."""

from stream_dq.spec.loading import parse_spec
from tests.survive.rules import EVERY_RULE, EVERY_RULE_WITH_PRIMARY, FIELDS

VALUES = {
    "first": ["Ann", "Anne", "Robert", "Bob", "Roberto", "Lee", ""],
    "last": ["Harlan", "Harlen", "Okonski", "Vela", "Vela Jr", "Vela Sr", "Ng", ""],
    "phone": ["202-555-0143", "2025550143", "312-555-0177", "415-555-0110", "55501", "", ""],
    "email": ["a@example.org", "b@example.org", "c@example.net", "none@none.com", "", ""],
    "dob": ["1961-02-14", "1961-02-15", "1984-07-30", "07/30/1984", "1990-10-22", ""],
    "updated": ["2020-01-01", "2021-06-30", "2024-12-01"],
}

SEVERAL_FIELDS = """
[fields]
first = { type = "given_name" }
last = { type = "surname" }
phone = { type = "phone", several = true, columns = ["phone", "work"] }
email = { type = "email", several = true, separator = ";", columns = ["email", "emails.*"] }
dob = { type = "date" }
updated = { type = "date" }
opt_out = { type = "flag" }
partner = { type = "name", columns = { given = "p_first", surname = "p_last", whole = "partner" } }

[fields.home]
type = "address"
several = true
columns.street = ["street", "homes.*.street"]
columns.city = ["city", "homes.*.city"]
columns.whole = ["address", ""]
"""
SEVERAL_VALUES = {
    "first": [*VALUES["first"], "Harlan"],
    "last": [*VALUES["last"], "Robert"],
    "work": VALUES["phone"],
    "email": [*VALUES["email"], "c@example.net; a@example.org"],
    "emails.0": [*VALUES["email"], "", ""],
    "Emails.3": ["d@example.com", "b@example.org", "", "", ""],
    "opt_out": ["yes", "no", "no", ""],
    "p_first": ["Mia", "Cho", "", ""],
    "p_last": ["Cho", "Mia", "", ""],
    "partner": ["CHO, MIA K", "Omar Diaz", "", ""],
    "street": ["1 Main Street", "9 Elm Rd", "", ""],
    "city": ["Troy", "", ""],
    "address": ["1 Main St, Troy, NY", "5 Oak Ave, Ada, OH", "", ""],
    "homes.0.street": ["9 Elm Road", "", ""],
    "homes.1.street": ["5 Oak Avenue", "1 Main St", "", ""],
    "homes.1.city": ["Ada", ""],
}

HOUSEHOLD_VALUES = {
    "first": ["James", "Jim", "John", "Joan", "J", "J", ""],
    "last": ["Harlan", "Harlan", "Harlen", "Vela", "Vela Jr", "Vela Sr"],
    "phone": ["202-555-0143", "202-555-0143", "312-555-0177", ""],
    "email": ["a@example.org", "b@example.org", "", "", ""],
    "dob": ["1961-02-14", "1984-07-30", "1990-10-22", "", "", ""],
    "home": ["1 Main St", "1 Main St", "9 Elm Rd", ""],
}
HOUSEHOLD_FIELDS = f"""{FIELDS}\nstreet = {{ type = "text", columns = ["home"] }}\n"""
HOUSEHOLD_PASS = """
[match.comparisons.given]
value = "first"
levels = [
    { test = "exact or nickname", weight = 0 },
    { test = "initial", weight = 2 },
    { test = "else", weight = -7 },
]

[match.comparisons.born]
value = "dob"
levels = [{ test = "exact", weight = 0 }, { test = "else", weight = -6 }]

[match.comparisons.street]
levels = [{ test = "exact", weight = 3 }, { test = "else", weight = -1 }]

[[match.passes]]
name = "weights"
keys = ["last", "phone", "email"]
"""

TITLE_FIELDS = f"""{FIELDS}
title = {{ type = "text" }}
tags = {{ type = "category", several = true, separator = ";" }}
"""
TITLE_VALUES = {
    "title": [
        "Orlo KX-200 kettle 1.5 l white",
        "Orlo kettle KX200, 1500ml",
        "Orlo KX-210 kettle 1.7 l",
        "orlo ketle",
        "Vesk desk lamp, black",
        "Vesk lamp L7700B black",
        "",
    ],
    "tags": ["home;sale", "sale; home; new", "office", ""],
}

COMPARISONS = """
[match.comparisons]
first.levels = [
    { test = "exact", weight = 3 },
    { test = "nickname or edits <= 1", weight = 2 },
    { test = "else", weight = -2 },
]
last.levels = [
    { test = "exact", weight = 3 },
    { test = "edits <= 1", weight = 2 },
    { test = "else", weight = -2 },
]
phone.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -1 }]
email.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -1 }]
dob.levels = [{ test = "exact", weight = 4 }, { test = "else", weight = -2 }]

[match.lookalikes]

[match.constraints]
generation = { value = "last.suffix" }
"""

PROBABILISTIC = """
[[match.passes]]
name = "weights"
keys = ["last", "phone", "email", "dob + first(first, 1)"]
"""

SEVERAL_PASS = """
[match.comparisons.home]
value = "home.line"
levels = [
    { test = "exact", weight = 2 },
    { test = "edits <= 2", weight = 1 },
    { test = "else", weight = -1 },
]

[match.comparisons.partner]
value = "partner.surname"
levels = [{ test = "exact", weight = 1 }, { test = "else", weight = -1 }]

[[match.passes]]
name = "weights"
keys = ["last", "phone", "email", "home.number + home.street", "email.domain + dob"]
"""

TITLE_PASS = """
[match.comparisons.title]
value = "title.terms"
graded = true
levels = [
    { test = "alike >= 0.8", weight = 6 },
    { test = "alike >= 0.4", weight = 3 },
    { test = "else", weight = -1 },
]

[match.comparisons.codes]
value = "title.terms"
levels = [
    { test = "other_code", weight = -3 },
    { test = "same_code or replaced < 1", weight = 1 },
    { test = "else", weight = 0 },
]

[match.comparisons.tags]
value = "all(tags)"
levels = [{ test = "shared >= 2", weight = 1 }, { test = "else", weight = 0 }]

[match.constraints.sizes]
value = "sizes(title.terms)"
agree = "compatible"

[[match.passes]]
name = "weights"
keys = ["rare_words(title.terms)", "rare_pairs(title.terms)", "tags + last"]
"""

EVERY_PASS = """
[[match.passes]]
name = "rules"
keys = ["last + first(first, 1)", "email"]
clerical_cutoff = 60
rules = [
    { name = "name and birth", when = "exact(last) and exact(first) and exact(dob)", score = 99 },
    { name = "mail", when = "exact(email) and (exact(first) or exact(dob))", score = 85 },
    { name = "name", when = "exact(last) and exact(first)", score = 65 },
]

[[match.passes]]
name = "weights"
keys = ["phone", "dob"]

[[match.passes]]
name = "score"
keys = ["last"]
match_cutoff = 75
clerical_cutoff = 68
terms.first = { similarity = "jaro_winkler(first)", weight = 2 }
terms.last = { similarity = "similarity(last)", weight = 1 }
terms.dob = { similarity = "similarity(dob)", weight = 1 }
"""


def make_spec(
    name="dq",
    *,
    top="",
    match="",
    passes=PROBABILISTIC,
    rest="",
    sources="a = {}\nb = {}",
    fields=FIELDS,
):
    return parse_spec(spec_text(name, top, match, passes, rest, sources, fields))


def spec_text(
    name="dq",
    top="",
    match="",
    passes=PROBABILISTIC,
    rest="",
    sources="a = {}\nb = {}",
    fields=FIELDS,
):
    return (
        f'name = "{name}"\n{top}\n{fields}\n[sources]\n{sources}\n'
        f"[match]\nprior = -6\nclerical_cutoff = -2\n{match}\n{COMPARISONS}\n{passes}\n{rest}"
    )


def reference(mode, more=""):
    return f'[reference]\nsource = "b"\nmode = "{mode}"\n{more}\n'


HOUSEHOLDS = {"fields": HOUSEHOLD_FIELDS, "passes": HOUSEHOLD_PASS}
"""Relatives who differ sharply, and vague records that fit several of them."""

WORLDS = {
    "overflowing": {"match": "max_block = 4\ncohesion = 0.4", "rest": EVERY_RULE},
    "roomy": {"match": "max_block = 12\ncohesion = 0.3", "rest": EVERY_RULE_WITH_PRIMARY},
    "transitive": {"match": "max_block = 3\ncohesion = 0"},
    "large clusters": {"match": "max_block = 2\ncohesion = 0.12"},
    "lowered cutoff": {"match": "match_cutoff = -2\ncohesion = 0.5"},
    "duplicate-free": {
        "match": "max_block = 6",
        "sources": "a = {}\nb = { duplicate_free = true }",
    },
    "repeats": {
        "match": "max_block = 6",
        "sources": 'a = { duplicate_free = "except_repeats" }\nb = { duplicate_free = true }',
    },
    "independent": {"match": "max_block = 5\ncohesion = 0.3", "passes": EVERY_PASS},
    "dependent": {"match": 'max_block = 5\nmode = "dependent"', "passes": EVERY_PASS},
    "one to one": {"match": "max_block = 6", "rest": reference("one_to_one")},
    "best": {"match": "max_block = 3", "rest": reference("best"), "passes": EVERY_PASS},
    "ties": {"match": "max_block = 5", "rest": reference("ties")},
    "duplicates": {
        "match": "max_block = 4",
        "rest": reference("duplicates", "duplicate_cutoff = 1"),
    },
    "several values": {
        "match": "max_block = 6\ncohesion = 0.3",
        "fields": SEVERAL_FIELDS,
        "passes": SEVERAL_PASS,
    },
    "common values": {"match": "max_block = 6\ncommon_limit = 3\ncohesion = 0.3"},
    "common values, unkeyed": {"match": "max_block = 3\ncommon_limit = 4", "passes": EVERY_PASS},
    "common values, several": {
        "match": "max_block = 4\ncommon_limit = 5",
        "fields": SEVERAL_FIELDS,
        "passes": SEVERAL_PASS,
    },
    "common values, best": {"match": "max_block = 4\ncommon_limit = 3", "rest": reference("best")},
    "titles": {"match": "max_block = 6", "fields": TITLE_FIELDS, "passes": TITLE_PASS},
    "titles, one to one": {
        "match": "max_block = 4",
        "fields": TITLE_FIELDS,
        "passes": TITLE_PASS,
        "rest": reference("one_to_one"),
    },
    "several values, best": {
        "match": "max_block = 4",
        "fields": SEVERAL_FIELDS,
        "passes": SEVERAL_PASS,
        "rest": reference("best"),
    },
    "households": {"match": "max_block = 30", **HOUSEHOLDS},
    "households, overflowing": {"match": "max_block = 4\ncommon_limit = 4", **HOUSEHOLDS},
    "households, dependent": {
        "match": 'max_block = 8\nmode = "dependent"',
        "fields": HOUSEHOLD_FIELDS,
        "passes": HOUSEHOLD_PASS + '[[match.passes]]\nname = "street"\nkeys = ["street"]',
    },
    "screen": {"match": "max_block = 5", "rest": reference("screen")},
}


def random_fields(random, like=(), spec_fields=()):
    """New values, or those of one of `like` with a few of them redrawn."""
    pools = VALUES | (SEVERAL_VALUES if "home" in spec_fields else {})
    pools |= TITLE_VALUES if "title" in spec_fields else {}
    pools |= HOUSEHOLD_VALUES if "street" in spec_fields else {}
    fields = {column: random.choice(values) for column, values in pools.items()}
    if like and random.random() < 0.6:
        redrawn = random.sample(sorted(pools), random.choice([0, 1, 1, 2]))
        return {**random.choice(like), **{column: fields[column] for column in redrawn}}
    return fields


def person(first, last, **more):
    return {"first": first, "last": last, **more}
