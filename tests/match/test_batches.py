"""A batch, whose rows keep what was worked out, gives what its pairs give one by one."""

import random
from itertools import product

import numpy as np
import pytest

from stream_dq.match import texts
from tests.match.rig import Rig

FIELDS = """
[fields]
first = { type = "given_name" }
last = { type = "surname" }
born = { type = "date" }
mail = { type = "email", several = true, separator = ";" }
home = { type = "address", several = true, separator = ";" }
"""
VALUES = [
    ["Ann", "Anne", "A", "Robert", "Bob", "Reed", ""],
    ["Reed", "Read", "Reed-Vole", "Ann", ""],
    ["1980-03-04", "1980-04-03", "1981-03-04", "1980", ""],
    ["a@x.org", "b@x.org;a@x.org", "c@y.net", ";".join(f"m{n}@x.org" for n in range(20)), ""],
    ["12 Elm St, Troy, NY 12180", "12 Elm St Apt 4, Troy, NY;40 Oak Ave, Ada, OH 45810", ""],
]
PASSES = {
    "the preset": "",
    "rules": """
        [[match.passes]]
        name = "rules"
        keys = ["mail", "first(last, 2) + each_root(first)"]
        rules = [
            { name = "a", when = "exact(mail) and edits(last) <= 1", score = 95 },
            { name = "b", when = "blank(born) or swapped(first, last)", score = 60 },
        ]
    """,
    "terms": """
        [[match.passes]]
        name = "terms"
        keys = ["home.postcode + soundex(last)", "either(born, first)"]
        terms.last = { similarity = "jaro_winkler(last)", weight = 2 }
        terms.mail = { similarity = "similarity(mailbox(mail))", weight = 1 }
    """,
    "graded levels": """
        [match.comparisons.last]
        graded = true
        unless = "exact(mail)"
        levels = [{ test = "jaro >= 0.9" }, { test = "jaro >= 0.7" }]
    """,
    "grams": """
        [match.comparisons.home]
        value = "home.line"
        graded = true
        levels = [{ test = "alike >= 0.9" }, { test = "alike >= 0.5" }]
    """,
}


@pytest.mark.parametrize("name", PASSES)
def test_a_batch_gives_what_each_of_its_pairs_gives(name):
    rig, chance = Rig(FIELDS + PASSES[name]), random.Random(name)
    profiles = [rig.profile("|".join(map(chance.choice, VALUES))) for _ in range(60)]
    left, right = (np.array(chance.choices(range(60), k=200)) for _ in range(2))
    score = rig.matcher.score
    together = score(profiles, left, right).weights.tolist()
    alone = [score(profiles, left[[at]], right[[at]]).weights[0].tolist() for at in range(200)]
    assert together == alone
    assert len(set(map(tuple, alone))) > 2
    assert rig.matcher.keys(profiles) == [rig.matcher.keys([each])[0] for each in profiles]


@pytest.mark.parametrize("kept_grams", [texts.KEPT_GRAMS, 5])
def test_titles_are_as_alike_however_few_grams_are_kept(kept_grams, monkeypatch):
    monkeypatch.setattr(texts, "KEPT_GRAMS", kept_grams)
    titles = ["AB", "AB CD", "CD AB", "NORTHERN LIGHTS", "NORTHERM LIGHTS", "東京 AB", " ", ""]
    grams = texts.Grams(None)
    alone = {pair: grams.alike(*pair) for pair in product(titles, titles)}
    # Untrained grams weigh the same, and these texts have three and six of them.
    assert alone["AB", "AB CD"] == pytest.approx((2 * 3 / (3 * 6) ** 0.5 + 3 / 3) / 3)
    assert alone["AB CD", "CD AB"] == 1
    assert alone["NORTHERN LIGHTS", "NORTHERM LIGHTS"] == pytest.approx(1 - 1.5 / 15)
    assert alone["AB", "NORTHERN LIGHTS"] == alone["AB", " "] == alone[" ", ""] == 0


def test_text_in_a_spec_stays_text_when_its_tests_become_a_function():
    rig = Rig("""
        [fields]
        "x]): return 1/0 #" = { type = "text" }
        [[match.passes]]
        name = "main"
        keys = ['"x]): return 1/0 #"']
        rules = [{ name = "same", when = 'edits("x]): return 1/0 #") <= 1', score = 95 }]
    """)
    profiles = [rig.profile(text) for text in ("left[0]", "left[1]", "right")]
    scores = rig.matcher.score(profiles, np.array([0, 0]), np.array([1, 2]))
    assert scores.verdict.tolist() == [2, 0]
