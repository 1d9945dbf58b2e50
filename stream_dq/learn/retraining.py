"""Retraining a state's model on its stewards' answers."""

from typing import NamedTuple

from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.stewardship.labels import labelled_profiles, sampled_candidates
from stream_dq.errors import InputError
from stream_dq.learn.model.answers import Agreement, AnswerFit
from stream_dq.learn.model.quality import Quality
from stream_dq.match.trained import Corrections
from stream_dq.spec.model import Spec

MIN_ANSWERS = 10


class Retrained(NamedTuple):
    spec: Spec
    """`rebuild` moves the state to it."""
    corrections: Corrections
    agreement: Agreement
    before: Quality
    after: Quality


def learn_from_answers(engine: Engine) -> Retrained:
    """Nothing is written."""
    plan, store = engine.plan, engine.store
    engine.writer.require_current()
    answers = read_consistently(store, lambda tx: labelled_profiles(plan, tx))
    candidates = sampled_candidates(plan, store) if len(answers) >= MIN_ANSWERS else []
    fit = AnswerFit(plan.spec, answers, candidates)
    if fit.agreement.answers < MIN_ANSWERS:
        raise InputError(
            f"retraining needs {MIN_ANSWERS} answers about pairs that a probabilistic pass weighs, "
            f"and there are {fit.agreement.answers}. Answer some more of the review queue."
        )
    return Retrained(fit.spec, fit.corrections, fit.agreement, *fit.qualities(candidates))
