"""Correcting a model by stewards' answers."""

import random

import pytest

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.learn.infer import train_spec
from stream_dq.learn.model.answers import TRUST, AnswerFit
from stream_dq.match.trained import read_trained
from stream_dq.records import BIT, Change
from stream_dq.spec.loading import load_spec
from tests.learn.test_training import KNOWN, known_world
from tests.match.rig import Rig, fields

SPEC = f"""{fields(a="text", b="text", c="text", d="text")}
    [match]
    expected_records = 65
    lookalikes = {{}}
    [match.comparisons]
    a.levels = [{{ test = "exact", m = 0.8 }}]
    b.levels = [{{ test = "exact", m = 0.8 }}]
    c.levels = [{{ test = "exact", m = 0.8 }}]
    d.levels = [{{ test = "exact", weight = 1 }}, {{ test = "else", weight = -1 }}]
"""
PATTERNS = ["|".join(a + b + c + d) for a in "xy" for b in "xy" for c in "xy" for d in "xy"]
SAME = "x|x|x|x"


def weights(spec):
    rig = Rig(spec)
    return {each: rig.score(SAME, each).weight[0] / BIT for each in PATTERNS}


def answers(rig, true_weights, patterns, count):
    chance = random.Random(0)
    drawn = [chance.choice(patterns) for _ in range(count)]
    odds = [2 ** (TRUST * true_weights[each]) for each in drawn]
    return [
        Answer(rig.profile(SAME), rig.profile(each), chance.random() < own / (1 + own))
        for each, own in zip(drawn, odds, strict=True)
    ]


def test_answers_about_doubtful_pairs_alone_leave_a_sound_model_as_it_is():
    rig = Rig(SPEC)
    before = weights(rig.spec)
    doubtful = [each for each in PATTERNS if -2 < before[each] < 3]
    after = weights(AnswerFit(rig.spec, answers(rig, before, doubtful, 3000)).spec)
    assert after == pytest.approx(before, abs=1)


def test_a_comparison_that_misleads_loses_its_weight_and_a_pinned_one_keeps_it():
    rig = Rig(SPEC)
    truth = {each: weight - 6 * (each[4] == "x") for each, weight in weights(rig.spec).items()}
    given = answers(rig, truth, PATTERNS, 3000)
    fit = AnswerFit(rig.spec, given)
    after = weights(fit.spec)
    doubtful = [each for each in PATTERNS if abs(truth[each]) < 5]
    assert [after[e] for e in doubtful] == pytest.approx([truth[e] for e in doubtful], abs=1)
    assert Rig(fit.spec).shares(SAME, SAME)["d"] == 1
    assert fit.agreement.after > fit.agreement.before
    before, after = fit.qualities([each[:2] for each in given])
    assert after.precision > before.precision
    assert AnswerFit(fit.spec, given).spec == fit.spec, "the same answers were counted twice"


def candidates(rig):
    return [(rig.profile(SAME), rig.profile(each)) for each in PATTERNS] * 50


@pytest.mark.parametrize("cutoff", [0, 4])
def test_candidates_move_nothing_by_themselves(cutoff):
    rig = Rig(SPEC.replace("[match]", f"[match]\nmatch_cutoff = {cutoff}"))
    before = weights(rig.spec)
    even = rig.profile(SAME), rig.profile(min(PATTERNS, key=lambda each: abs(before[each])))
    fit = AnswerFit(rig.spec, [Answer(*even, True), Answer(*even, False)], candidates(rig))
    assert weights(fit.spec) == pytest.approx(before, abs=0.2)


def test_candidates_keep_a_few_answers_from_moving_a_sound_model_far():
    rig = Rig(SPEC)
    before = weights(rig.spec)
    doubtful = [each for each in PATTERNS if -2 < before[each] < 3]
    given = answers(rig, before, doubtful, 300)

    def moved(anchors):
        fits = (AnswerFit(rig.spec, given[at : at + 15], anchors) for at in range(0, 300, 15))
        return sum(abs(w - before[each]) for fit in fits for each, w in weights(fit.spec).items())

    assert moved(candidates(rig)) < 0.75 * moved([])


def test_what_is_peculiar_to_one_kind_of_question_moves_the_queue_and_not_the_weights():
    rig = Rig(SPEC)
    before = weights(rig.spec)
    lower = {each: weight - 5 for each, weight in before.items()}
    refused = [e._replace(question="refused") for e in answers(rig, lower, PATTERNS, 2000)]
    rivalled = [e._replace(surroundings=-5.0) for e in answers(rig, lower, PATTERNS, 2000)]
    fit = AnswerFit(rig.spec, answers(rig, before, PATTERNS, 2000) + refused + rivalled)
    assert weights(fit.spec) == pytest.approx(before, abs=1, rel=0.1)
    assert fit.corrections.questions["refused"] == pytest.approx(-5, abs=1)


def test_training_corrects_the_weights_and_leaves_m_alone(tmp_path):
    path, records = tmp_path / "dq.toml", known_world(300)
    path.write_text(KNOWN)

    def trained(**labels):
        path.with_name("t.json").unlink(missing_ok=True)
        train_spec(records, path, **labels)
        spec = load_spec(path)
        return read_trained(spec).levels, Rig(spec).verdict("x|x|x", "x|x|y")

    levels, verdict = trained()
    one, other = (Change("s", c, {"a": "x", "b": "x", "c": c}) for c in "xy")
    assert verdict == "match"
    refusals = [Answer(one, other, False)] * 300
    assert trained(decisions=refusals) in [(levels, "clerical"), (levels, "none")]
