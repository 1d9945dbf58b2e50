"""Fitting a model to answers."""

import json
import random
from string import ascii_lowercase

import numpy as np
import pytest

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.learn.model import answers as fitting
from stream_dq.learn.model.answers import TRUST, Learner
from stream_dq.learn.model.blocking import encode
from stream_dq.learn.model.readings import standardize_records
from stream_dq.learn.reservoir import draw_sample
from stream_dq.learn.retraining import taught_spec
from stream_dq.match.matcher import MATCH, Matcher
from stream_dq.match.trained import read_trained
from stream_dq.match.weights import level_bits
from stream_dq.records import BIT, Change
from stream_dq.spec.loading import parse_spec

SPEC = """
    [fields]
    title = { type = "text" }
    artist = { type = "text" }
    shelf = { type = "category" }
    [match]
    expected_records = 400
    lookalikes = {}
    passes = [{ name = "main", keys = ["title"] }]
    [match.comparisons]
    title.levels = [{ test = "exact" }, { test = "edits <= 1" }]
"""


def discs(count=120, *, namesakes=True, slips=False):
    """Each disc twice. Every other one may have a namesake by an artist that the spec ignores."""
    chance = random.Random(0)

    def word():
        return "".join(chance.choices(ascii_lowercase, k=9))

    records = []
    for number in range(count):
        title, artist = word(), word()
        copies = [
            ("a", title, artist),
            ("b", title[: -1 if slips and number % 2 else None], artist),
        ]
        if namesakes and number % 2:
            copies.append(("other", title, word()))
        for copy, title, artist in copies:
            values = {"title": title, "artist": artist, "shelf": chance.choice("xyz")}
            records.append(Change("s", f"{number}.{copy}", values))
    return records


def answers_about(records, count):
    by_id = {each.id: each for each in records}
    return [
        Answer(by_id[f"{number}.a"], by_id[id], copy == "b")
        for number in range(count)
        for copy in ("b", "other")
        if (id := f"{number}.{copy}") in by_id
    ]


def scores(spec, answers):
    matcher = Matcher(spec)
    profiles = standardize_records(spec, matcher.parts, [e for each in answers for e in each[:2]])
    ends = np.arange(len(profiles))
    return matcher.score(profiles, ends[::2], ends[1::2])


def share_right(spec, answers):
    return np.mean((scores(spec, answers).verdict == MATCH) == [each.same for each in answers])


@pytest.mark.parametrize("wrong", [0, 3])
def test_a_few_answers_bring_in_a_column_that_was_not_compared(wrong):
    spec, records = parse_spec(SPEC), discs()
    given, everything = answers_about(records, 20), answers_about(records, 120)
    for at in range(wrong):
        given[4 * at] = given[4 * at]._replace(same=not given[4 * at].same)
    fit = Learner(spec, records).fit(given)
    assert share_right(spec, everything) < 0.7
    assert share_right(fit.spec, everything) == 1
    assert "taught_artist" in fit.corrections.comparisons
    assert fit.agreement.after > fit.agreement.before
    assert records[0].fields["artist"] not in fit.spec.files[fit.spec.match.trained].lower()


def test_the_matcher_gives_the_weights_that_were_fitted():
    records = discs()
    learner = Learner(parse_spec(SPEC), records)
    fit = learner.fit(answers_about(records, 20))
    by_id = {each.id: each for each in records}
    ends = zip(learner.pairs.left, learner.pairs.right, strict=True)
    pairs = [[by_id[learner.refs[end].id] for end in two] for two in ends]
    assert scores(fit.spec, pairs).weight / BIT == pytest.approx(fit.outlook.odds / TRUST, abs=0.1)


def test_levels_stay_in_order_even_if_the_answers_say_the_opposite():
    records = discs()
    contrary = [each._replace(same=not each.same) for each in answers_about(records, 60)]
    spec = parse_spec(SPEC)
    corrections = Learner(spec, records).fit(contrary).corrections
    for name, comparison in (Matcher(spec).settings.comparisons | corrections.comparisons).items():
        scale, added = corrections.scales.get(name, 1), corrections.levels.get(name, {})
        bits = [scale * level_bits(each) + added.get(each.test, 0) for each in comparison.levels]
        assert bits == sorted(bits, reverse=True)


def test_a_key_is_added_for_confirmed_matches_that_no_key_found():
    records = discs(namesakes=False, slips=True)
    learner = Learner(parse_spec(SPEC), records)
    keyed = answers_about(records, 40)[::2]
    assert not learner.fit(keyed).corrections.keys
    fit = learner.fit(answers_about(records, 40))
    matcher = Matcher(fit.spec)
    ours, theirs = matcher.keys(standardize_records(fit.spec, matcher.parts, records[-2:]))
    assert set(ours) & set(theirs)
    assert "shelf" not in fit.corrections.keys


def test_the_numbers_stay_unless_the_answers_prefer_new_ones():
    spec, records = parse_spec(SPEC), discs(namesakes=False)
    given = answers_about(records, 20)
    given[3] = given[3]._replace(same=False)
    fit = Learner(spec, records).fit(given)
    assert (fit.is_better, fit.spec) == (False, spec)


def test_a_run_of_noes_about_weak_matches_leaves_the_strong_ones_alone():
    """The matches stand only two bits above the pairs that were asked about."""
    levels = (
        '[{ test = "exact", m = 0.8, u = 0.0001 }, { test = "edits <= 1", m = 0.2, u = 0.0001 }]'
    )
    text = SPEC.replace('[{ test = "exact" }, { test = "edits <= 1" }]', levels)
    spec = parse_spec(text.replace('["title"]', '["artist"]'))
    records = discs(namesakes=False, slips=True)
    everything = answers_about(records, 120)
    noes = [each._replace(same=False) for each in everything[1:40:2]]
    fit = Learner(spec, records).fit(noes)
    assert share_right(fit.spec, noes) == share_right(fit.spec, everything[::2]) == 1


LISTINGS = """
    [fields]
    name = { type = "text" }
    a = { type = "text" }
    b = { type = "text" }
    c = { type = "text" }
    d = { type = "text" }
    [sources.register]
    duplicate_free = true
    [match]
    expected_records = 1000
    cohesion = 0.4
    lookalikes = {}
    passes = [{ name = "main", keys = ["name"] }]
    [match.comparisons]
    name = { frequencies = false, levels = [{ test = "exact", weight = 10 }] }
""" + "".join(f'{column}.levels = [{{ test = "exact", weight = 20 }}]\n' for column in "abcd")


def listings(families=30):
    """Two firms share each name. A register has all four codes of a firm, and a listing has one."""
    chance, records = random.Random(0), []
    for family in range(families):
        name = "".join(chance.choices(ascii_lowercase, k=9))
        for firm in (f"{family}x", f"{family}y"):
            codes = {column: "".join(chance.choices(ascii_lowercase, k=9)) for column in "abcd"}
            records.append(Change("register", firm, {"name": name} | codes))
            for column, code in codes.items():
                records.append(Change("exchange", f"{firm}.{column}", {"name": name, column: code}))
    return records


def test_noes_about_pairs_that_clustering_refuses_anyway_do_not_break_up_clusters():
    """Listings of one firm are as weakly alike as those of two. Only the register tells which."""
    spec, records = parse_spec(LISTINGS), listings()
    by_id = {each.id: each for each in records}
    noes = [Answer(by_id[f"{n}x.a"], by_id[f"{n}y.b"], False) for n in range(25)]
    assert share_right(spec, noes) == 0
    fit = Learner(spec, records).fit(noes)
    assert fit.lost == 0
    assert fit.agreement.before == len(noes)
    assert (fit.is_better, fit.spec) == (False, spec)


def test_one_answer_about_a_large_entity_outweighs_many_about_pairs():
    """A band's records hold together by their title alone, and outweigh all the namesakes."""
    records, chance = discs(), random.Random(1)
    members = ["".join(chance.choices(ascii_lowercase, k=9)) for _ in range(2)]
    band = [
        Change("s", f"band.{n}", {"title": "anthology", "artist": members[n % 2], "shelf": "x"})
        for n in range(30)
    ]
    learner, given = Learner(parse_spec(SPEC), records + band), answers_about(records, 20)
    fit = learner.fit(given)
    assert fit.lost > 15 * 15
    is_band = np.array([ref.id.startswith("band") for ref in learner.refs])[learner.pairs.left]
    assert fit.outlook.unchecked[is_band].sum() > fit.outlook.unchecked[~is_band].sum()
    assert learner.fit([*given, Answer(band[0], band[1], False)]).is_better
    fit = learner.fit([*given, Answer(band[0], band[1], True)])
    assert fit.agreement.after > fit.agreement.before + 5
    assert not fit.is_better


def test_a_fit_depends_only_on_the_records_and_the_answers():
    records = discs()
    given = answers_about(records, 20)
    first = Learner(parse_spec(SPEC), records).fit(given).spec
    assert Learner(first, records[::-1]).fit(given).spec == first


def test_a_few_answers_do_not_replace_what_many_have_taught():
    records = discs()
    taught = Learner(parse_spec(SPEC), records).fit(answers_about(records, 120)).spec
    assert Learner(taught, records).fit(answers_about(records, 8)).spec == taught


def test_a_truth_about_records_with_nothing_in_common_teaches_nothing():
    spec = parse_spec(SPEC)
    records = [Change("s", title, {"title": title}) for title in ("alpha", "omega")]
    assert taught_spec(spec, draw_sample(records), [], {("s", "alpha"): "1"}) == spec


def test_pinned_levels_keep_their_weights():
    pinned = SPEC.replace('{ test = "exact" }', '{ test = "exact", weight = 12 }')
    records = discs()
    given = answers_about(records, 20)
    fit = Learner(parse_spec(pinned), records).fit(given)
    assert fit.is_better
    assert set(scores(fit.spec, given).weights[:, 0]) == {12 * BIT}


def test_the_corrections_of_release_0_2_add_their_bits():
    def weight(corrections):
        text = SPEC.replace("[match]\n", '[match]\ntrained = "t.json"\n')
        spec = parse_spec(text, {"t.json": json.dumps({"corrections": corrections})})
        return scores(spec, answers_about(discs(), 1)).weight[0] / BIT

    old = {
        "answers": 9,
        "prior": 1.5,
        "levels": {"title": {"exact": -4}},
        "questions": {"refused": 1},
    }
    assert weight(old) - weight({}) == pytest.approx(-2.5)


def test_a_fit_sees_every_pair_that_the_engine_would_meet():
    records = [Change("s", str(n), {"title": "Live", "artist": f"a{n}"}) for n in range(45)]
    spec = parse_spec(SPEC.replace("[match]", "[match]\nmax_block = 50"))
    assert len(Learner(spec, records).pairs.left) == 45 * 44 / 2


def test_a_model_is_refused_if_the_engine_joins_what_the_fit_did_not_mean(monkeypatch):
    records = discs()
    given = answers_about(records, 20)
    assert Learner(parse_spec(SPEC), records).fit(given).is_better

    def joining_the_unasked_namesakes(spec, records):
        is_taught = read_trained(spec).corrections.answers > 0
        entities = []
        for record in records:
            number, copy = record.id.split(".")
            entities.append((number, copy == "other" and not (is_taught and int(number) >= 20)))
        return encode(entities)

    monkeypatch.setattr(fitting, "resolved", joining_the_unasked_namesakes)
    assert not Learner(parse_spec(SPEC), records).fit(given).is_better


def test_the_first_questions_are_about_different_kinds_of_pair():
    """Nearly all pairs are equal records, and a second answer about those would teach little."""
    records = discs(namesakes=False) + [
        Change("s", f"{each.id}.other", each.fields | {"artist": each.fields["artist"][::-1]})
        for each in discs(4, namesakes=False)[::2]
    ]
    learner = Learner(parse_spec(SPEC), records)
    pairs, first = learner.pairs, learner.outlook.telling[:3]
    ends = [(learner.refs[pairs.left[at]], learner.refs[pairs.right[at]]) for at in first]
    assert {any("other" in ref.id for ref in two) for two in ends} == {True, False}


def test_no_question_is_proposed_that_has_an_answer():
    records = discs(8)
    learner, given = Learner(parse_spec(SPEC), records), answers_about(records, 8)
    answered = {(each.left.id, each.right.id) for each in given}
    for at in learner.fit(given).outlook.telling:
        ends = learner.pairs.left[at], learner.pairs.right[at]
        assert tuple(learner.refs[end].id for end in ends) not in answered


def test_a_pair_is_in_doubt_if_another_record_of_a_duplicate_free_source_fits_as_well():
    text = SPEC.replace('{ test = "exact" }', '{ test = "exact", m = 0.9, u = 0.00001 }')
    spec = parse_spec(text + "[sources.shop]\nduplicate_free = true\n")
    held = {"list": ["harbour", "lantern"], "shop": ["harbour", "lantern", "lantern"]}
    records = [
        Change(source, str(at), {"title": title})
        for source, titles in held.items()
        for at, title in enumerate(titles)
    ]
    learner = Learner(spec, records)
    is_lantern = np.array([learner.refs[end].id == "1" for end in learner.pairs.left])
    assert learner.outlook.odds[is_lantern] == pytest.approx([0, 0], abs=0.5)
    assert learner.outlook.odds[~is_lantern].max() > 2


def test_answers_can_show_that_holding_a_value_at_all_says_something():
    """Only the originals have a shelf, and only they are the same."""
    text = SPEC + 'shelf = { frequencies = false, levels = [{ test = "present" }] }\n'
    records = [
        Change("s", e.id, {"title": e.fields["title"], "shelf": "x" * ("other" not in e.id)})
        for e in discs()
    ]
    fit = Learner(parse_spec(text), records).fit(answers_about(records, 20))
    assert fit.corrections.levels["shelf"]["else"] > 0
    assert share_right(fit.spec, answers_about(records, 120)) == 1
