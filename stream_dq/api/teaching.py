"""Teaching a state's model from Python."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import get_args

from stream_dq.api.alerts import Alerts
from stream_dq.api.arguments import require_integer, require_text
from stream_dq.api.frames import Frame, Frames
from stream_dq.errors import InputError
from stream_dq.reporting import Reporter
from stream_dq.reports.evaluate import read_truth
from stream_dq.runs import teaching
from stream_dq.runs.answering import Question, Reply, answerer_from
from stream_dq.runs.teaching import QUESTIONS_FROM_A_TRUTH, Taught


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
        raise InputError("give either a function that answers, or a frame as truth.")

    def checked(question: Question) -> Reply:
        assert answer is not None
        reply = answer(question)
        if isinstance(reply, str) and reply in get_args(Reply):
            return reply
        if reply not in (True, False):
            raise InputError(f'an answer is True, False, "skip", "undo" or "quit", not {reply!r}.')
        return "yes" if reply else "no"

    with Alerts() as alerts:
        if truth is not None:
            table = Frames({"truth": truth}, add_ids=False).tables[0]
            answer = answerer_from(read_truth(table, alerts.add))
        return teaching.teach(
            fspath(state),
            checked,
            who=who,
            name=name,
            questions=questions,
            may_apply=lambda: apply,
            reporter=Reporter(alerts.add),
        )
