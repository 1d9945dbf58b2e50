"""Fitting a model to the answers that a state's decisions or a truth file give."""

from collections.abc import Mapping, Sequence

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.records import stored_changes
from stream_dq.engine.stewardship.labels import Answer
from stream_dq.errors import InputError
from stream_dq.learn.model.answers import Fit, Learner
from stream_dq.learn.reservoir import Sample, draw_sample
from stream_dq.spec.model import Spec

MIN_ANSWERS = 10
"""Fewer cannot show that one model is better than another."""


def learn_from_answers(engine: Engine) -> Fit:
    """Nothing is written. `rebuild` moves the state to the fit's spec."""
    engine.writer.require_current()
    answers = engine.labelled_pairs()
    usable = len(answers)
    if usable >= MIN_ANSWERS:
        fit = learner_for(engine.spec, sample_of(engine), answers).fit(answers)
        usable = fit.agreement.answers
        if usable >= MIN_ANSWERS:
            return fit
    raise InputError(
        f"retraining needs {MIN_ANSWERS} answers about pairs that a probabilistic pass weighs, "
        f"and there are {usable}. Answer some more of the review queue."
    )


def taught_spec(
    spec: Spec,
    sample: Sample,
    decisions: Sequence[Answer],
    truth: Mapping[tuple[str, str], str] | None,
) -> Spec:
    """Where a decision and the truth disagree, the decision counts."""
    if not (decisions or truth):
        return spec
    learner = learner_for(spec, sample, decisions)
    answers = [*learner.answers_from(truth or {}), *decisions]
    if len(answers) < MIN_ANSWERS:
        return spec
    fit = learner.fit(answers)
    return fit.spec if fit.agreement.answers >= MIN_ANSWERS else spec


def sample_of(engine: Engine) -> Sample:
    return draw_sample(stored_changes(engine.plan, engine.store))


def learner_for(spec: Spec, sample: Sample, answers: Sequence[Answer]) -> Learner:
    answered = [record for each in answers for record in (each.left, each.right)]
    return Learner(spec, [*answered, *sample.records])
