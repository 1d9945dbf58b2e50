"""Answering questions from Python, to teach a state's model or to audit its clusters."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import get_args

from stream_dq.api.alerts import Alerts
from stream_dq.api.arguments import require_integer, require_text
from stream_dq.api.frames import Frame, Frames
from stream_dq.errors import InputError
from stream_dq.reporting import Reporter
from stream_dq.reports.audit.report import Audit
from stream_dq.reports.evaluate import read_truth
from stream_dq.runs import auditing, teaching
from stream_dq.runs.answering import Answerer, Question, Reply, answerer_from
from stream_dq.runs.teaching import QUESTIONS_FROM_A_TRUTH, Taught

_ONE_ANSWERER = "give either a function that answers, or a frame as truth."


def teach(
    state: str | PathLike[str],
    answer: Callable[[Question], bool | Reply] | None = None,
    *,
    who: str,
    truth: Frame | None = None,
    questions: int = QUESTIONS_FROM_A_TRUTH,
    name: str | None = None,
    apply: bool = True,
) -> Taught:
    """Do as `stream-dq teach` does, with the answers of a function or of a frame of truth.

    `answer` gives True, False, "skip", "undo" or "quit". With `questions=0`, the model learns from
    the decisions that the state has already.
    """
    require_text(who=who)
    require_integer(questions=questions)
    if questions and (answer is None) == (truth is None):
        raise InputError(_ONE_ANSWERER)

    with Alerts() as alerts:
        return teaching.teach(
            fspath(state),
            _answerer(answer, truth, alerts),
            who=who,
            name=name,
            questions=questions,
            may_apply=lambda: apply,
            reporter=Reporter(alerts.add),
        )


def audit(
    state: str | PathLike[str],
    answer: Callable[[Question], bool | Reply] | None = None,
    *,
    truth: Frame | None = None,
    questions: int = auditing.QUESTIONS,
    name: str | None = None,
    seed: int | None = None,
) -> Audit:
    """Do as `stream-dq audit` does. `answer` and `truth` are as for `teach`."""
    require_integer(questions=questions, seed=seed or 0)
    if seed is not None and seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    if (answer is None) == (truth is None):
        raise InputError(_ONE_ANSWERER)
    with Alerts() as alerts:
        return auditing.audit(
            fspath(state),
            _answerer(answer, truth, alerts),
            name=name,
            questions=questions,
            seed=seed,
            reporter=Reporter(alerts.add),
        )


def _answerer(
    answer: Callable[[Question], bool | Reply] | None, truth: Frame | None, alerts: Alerts
) -> Answerer:
    if truth is not None:
        table = Frames({"truth": truth}, add_ids=False).tables[0]
        return answerer_from(read_truth(table, alerts.add))

    def checked(question: Question) -> Reply:
        assert answer is not None
        reply = answer(question)
        if isinstance(reply, str) and reply in get_args(Reply):
            return reply
        if reply not in (True, False):
            raise InputError(f'an answer is True, False, "skip", "undo" or "quit", not {reply!r}.')
        return "yes" if reply else "no"

    return checked
