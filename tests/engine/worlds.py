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
    name="dq", *, top="", match="", passes=PROBABILISTIC, rest="", sources="a = {}\nb = {}"
):
    return parse_spec(spec_text(name, top, match, passes, rest, sources))


def spec_text(name="dq", top="", match="", passes=PROBABILISTIC, rest="", sources="a = {}\nb = {}"):
    return (
        f'name = "{name}"\n{top}\n{FIELDS}\n[sources]\n{sources}\n'
        f"[match]\nprior = -6\nclerical_cutoff = -2\n{match}\n{COMPARISONS}\n{passes}\n{rest}"
    )


def reference(mode, more=""):
    return f'[reference]\nsource = "b"\nmode = "{mode}"\n{more}\n'


WORLDS = {
    "overflowing": {"match": "max_block = 4\ncohesion = 0.4", "rest": EVERY_RULE},
    "roomy": {"match": "max_block = 12\ncohesion = 0.3", "rest": EVERY_RULE_WITH_PRIMARY},
    "transitive": {"match": "max_block = 3\ncohesion = 0"},
    "large clusters": {"match": "max_block = 2\ncohesion = 0.12"},
    "duplicate-free": {
        "match": "max_block = 6",
        "sources": "a = {}\nb = { duplicate_free = true }",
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
}


def random_fields(random, like=()):
    """New values, or those of one of `like` with a few of them redrawn."""
    fields = {column: random.choice(values) for column, values in VALUES.items()}
    if like and random.random() < 0.6:
        redrawn = random.sample(sorted(VALUES), random.choice([0, 1, 1, 2]))
        return {**random.choice(like), **{column: fields[column] for column in redrawn}}
    return fields


def person(first, last, **more):
    return {"first": first, "last": last, **more}
