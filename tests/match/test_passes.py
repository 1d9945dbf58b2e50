import random
from math import log2

import numpy as np
import pytest

from stream_dq.errors import SpecError
from tests.match.rig import Rig, fields

FIELDS = fields(last="surname", town="city", code="identifier")
LEVELS = """
    [match.comparisons.last]
    levels = [
        { test = "exact", m = 0.8, u = 0.001, rarity = 1 },
        { test = "edits <= 1", weight = 4 },
    ]
    [match.comparisons.town]
    unless = "exact(code)"
    levels = [{ test = "exact", m = 0.5, u = 0.125 }]
"""
COUNTS = '{"frequencies": {"last": {"typical": 0.0009765625, "rare": 0.000244140625, "values": {"SMITH": 0.0078125}}}}'  # noqa: E501


def probabilistic(settings="lookalikes = {}", levels=LEVELS):
    return Rig(f"{FIELDS}[match]\nprior = -10\n{settings}\n{levels}", {"t.json": COUNTS})


def test_a_weight_is_the_prior_plus_the_log_of_m_over_u():
    rig = probabilistic()
    assert rig.shares("Reed|Ely", "Reed|Ely") == {
        "last": 9.64,
        "town": 2,
        "lookalike": 0,
        "prior": -10,
    }
    assert rig.shares("Reed|Ely", "Read|Rye")["last"] == 4
    assert rig.shares("Reed|Ely", "Read|Rye")["town"] == round(log2(0.5 / 0.875), 2)


def test_a_missing_or_repeating_comparison_weighs_nothing():
    rig = probabilistic()
    assert rig.shares("Reed|", "Reed|Ely")["town"] == 0
    assert rig.shares("Reed|Ely|A17", "Reed|Ely|A17")["town"] == 0


def test_cutoffs_give_the_verdict():
    rig = probabilistic()
    others = ["Reed|Ely", "Reed|Rye", "Read|Ely", "Read|Rye"]
    verdicts = [rig.verdict("Reed|Ely", other) for other in others]
    assert verdicts == ["match", "clerical", "clerical", "none"]


def test_a_rare_value_weighs_more_unless_frequencies_are_off():
    settings = 'trained = "t.json"\nlookalikes = {}'
    rig = probabilistic(settings)
    assert [rig.shares(name, name)["last"] for name in ("Smith", "Zelko")] == [6.64, 11.64]
    off = LEVELS.replace("comparisons.last]", "comparisons.last]\nfrequencies = false")
    assert probabilistic(settings, off).shares("Smith", "Smith")["last"] == 9.64


def test_a_lookalike_takes_back_what_it_could_explain():
    rig = probabilistic("lookalikes = { kin = { share = { last = 1 }, rate = 4 } }")
    expected = -log2(1 + 4 * 2**-10 * 800)
    assert rig.shares("Reed|Ely", "Reed|Ely")["lookalike"] == pytest.approx(expected, abs=0.02)


def test_the_prior_follows_the_records_expected():
    def prior(records):
        return Rig(f"{FIELDS}[match]\nexpected_records = {records}").shares("a", "b")["prior"]

    assert prior(2**20) - prior(2**14) == pytest.approx(-6, abs=0.01)


PASSES = """
    [[match.passes]]
    name = "by_town"
    keys = ["town"]
    match_cutoff = 85
    clerical_cutoff = 60
    rules = [
        { name = "near", when = "edits(last) <= 1", score = 70 },
        { name = "same", when = "exact(last)", score = 90 },
        { name = "faint", when = "prefix(last) >= 1", score = 50 },
    ]
    [[match.passes]]
    name = "by_code"
    keys = ["code"]
    rules = [{ name = "coded", when = "exact(code)", score = 99 }]
"""


def test_the_best_rule_decides_under_the_passes_cutoffs():
    rig = Rig(FIELDS + PASSES)
    verdicts = [rig.verdict("Reed|Ely", f"{name}|Ely") for name in ("Reed", "Read", "Ross", "Hu")]
    assert verdicts == ["match", "clerical", "none", "none"]
    assert rig.shares("Reed|Ely", "Reed|Ely")["same"] == 3.17


def test_a_pass_judges_only_pairs_that_share_one_of_its_keys():
    rig = Rig(FIELDS + PASSES)
    assert rig.verdict("Reed|Ely", "Reed|Rye") == "none"
    assert rig.verdict("Reed|Ely", "Reed|Rye", ignore_keys=True) == "match"


@pytest.mark.parametrize(("mode", "winner"), [("independent", "by_code"), ("dependent", "by_town")])
def test_the_strongest_pass_wins_or_in_dependent_mode_the_first(mode, winner):
    rig = Rig(f'{FIELDS}[match]\nmode = "{mode}"\n{PASSES}')
    index = rig.score("Reed|Ely|A17", "Reed|Ely|A17").pass_index[0]
    assert rig.matcher.pass_names[index] == winner


def test_a_pass_that_is_switched_off_makes_no_keys():
    rig = Rig(FIELDS + PASSES + "enabled = false\n")
    assert rig.matcher.pass_names == ("by_town",)
    assert not rig.meet("Reed|Ely|A17", "Reed|Rye|A17")


WEIGHTED = """
    [[match.passes]]
    name = "scored"
    keys = ["first(last, 1)"]
    match_cutoff = 80
    terms.last = { similarity = "similarity(last)", weight = 3 }
    terms.town = { similarity = "exact(town)", weight = 1 }
"""


def test_a_weighted_score_is_similarity_times_uniqueness_times_weight():
    rig = Rig(f'{FIELDS}[match]\ntrained = "t.json"\n{WEIGHTED}', {"t.json": COUNTS})
    # Five points are a bit. Smith is 7/12 as unique as a rare name.
    assert rig.shares("Zelko|Ely", "Zelka|Ely") == {"last": 12, "town": 5, "prior": -16}
    assert rig.shares("Smith|Ely", "Smith|Ely")["last"] == 8.75
    assert rig.verdict("Zelko|Ely", "Zelka|Ely") == "match"
    assert rig.verdict("Smith|Ely", "Smith|Ely") == rig.verdict("Zelko|", "Zelko|") == "none"


@pytest.mark.parametrize("passes", ["", PASSES + WEIGHTED + '[[match.passes]]\nname = "odds"'])
def test_scores_are_symmetric_add_up_and_ignore_the_rest_of_the_batch(passes):
    rig, chance = Rig(FIELDS + passes), random.Random(1)
    choices = [["Reed", "Read", "Reede", "R", ""], ["Ely", "Rye", ""], ["A17", "A71", ""]]
    profiles = [rig.profile("|".join(map(chance.choice, choices))) for _ in range(25)]
    left, right = np.triu_indices(len(profiles))
    scores = rig.matcher.score(profiles, left, right)
    assert set(scores.verdict.tolist()) >= {0, 2}
    assert all(map(np.array_equal, scores, rig.matcher.score(profiles, right, left)))
    linked = scores.verdict > 0
    assert np.array_equal(scores.weights.sum(axis=1)[linked], scores.weight[linked])
    for row in range(0, len(left), 7):
        alone = rig.matcher.score(profiles, left[row : row + 1], right[row : row + 1])
        assert all(np.array_equal(a[0], b[row]) for a, b in zip(alone, scores, strict=True))
    assert len(rig.matcher.score([], left[:0], right[:0]).weight) == 0


@pytest.mark.parametrize(
    ("key", "meeting", "apart"),
    [
        ("soundex(last) + first(town, 2)", "Read|Elm", "Read|Rye"),
        ("unordered(last, town)", "Ely|Reed", "Ely|Ely"),
        ("each(last, town)", "Ely|", "Rye|"),
        ("each_word(town)", "|Old Ely", "|Old Rye"),
        ("either(code, town)", "|Ely", "|Ely|A17"),
        ("both_ends(last)", "Dunn", "Hunt"),
    ],
)
def test_keys(key, meeting, apart):
    rig = Rig(f"""{FIELDS}[match]
        functions = {{ both_ends = "tests.match.rig:both_ends" }}
        passes = [{{ name = "p", keys = ["{key}"] }}]""")
    assert rig.meet("Reed|Ely", meeting)
    assert not rig.meet("Reed|Ely", apart)
    assert not rig.meet("", "")
    profile = rig.profile("Reed|Ely")
    assert list(rig.matcher.describe_keys(profile)) == rig.matcher.keys([profile])[0]


def test_a_constraint_refuses_only_when_no_two_values_agree():
    rig = Rig(FIELDS + '[match.constraints]\ncode = { agree = "edits <= 1" }')

    def conflict(*sides):
        marks = (
            {m for c in side for m in rig.matcher.marks(rig.profile(f"||{c}"))} for side in sides
        )
        return rig.matcher.conflict(*marks)

    assert conflict(["A170"], ["B280"]) == "different code"
    assert conflict(["A170"], ["B280", "A171"]) is None
    assert conflict(["A170"], [""]) is None


def when(test):
    return f"passes = [{{ name = 'p', rules = [{{ name = 'r', when = '''{test}''' }}] }}]"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("passes = [{ name = 'p', keys = ['twon'] }]", 'pass "p": "twon" is not a field. Did you'),
        ("passes = [{ name = 'p', keys = ['last.zip'] }]", 'has no part "zip"'),
        ("passes = [{ name = 'p', keys = ['first(last)'] }]", "first.value, count."),
        ("passes = [{ name = 'p' }, { name = 'p' }]", '2 passes are named "p"'),
        ("passes = [{ name = 'p', enabled = false }]", "every pass is switched off"),
        ("passes = [{ name = 'p', comparisons = ['lats'] }]", '"lats" is not a comparison'),
        ("passes = [{ name = 'p', clerical_cutoff = 3 }]", "above the match cutoff"),
        ("clerical_cutoff = 3", "above match.match_cutoff"),
        (when("exakt(last)"), 'Did you mean "exact"'),
        (when("edits(last)"), "needs a limit"),
        (when("swapped(last)"), "compares 2"),
        (when("exact(last"), "cannot read"),
        (when("__import__('os').getcwd() "), "is not a test"),
        (when("exact(last.raw.upper())"), "is not a value"),
        (when("exact(last) or " * 200 + "exact(last)"), "longer than"),
        ("tests = { loop = 'exact(last) or loop' }", "only those above it"),
        ("comparisons.last = { levels = [{ test = 'else' }, { test = 'exact' }] }", "last level"),
        ("lookalikes.kin = { share = { lats = 1 } }", '"lats" is not a comparison'),
        ("functions = { f = 'no.such:thing' }", "cannot load the function"),
        ("trained = 't.json'", "does not hold trained numbers"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(SpecError, match=message):
        Rig(f"{FIELDS}[match]\n{settings}")
