"""An audit: random questions about a state's pairs, and the quality that the answers show.

All questions are drawn before the first is asked, and no answer becomes a decision. So the figures
describe one result, and measuring it changes no cluster and publishes no event.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from stream_dq.engine.commit.meta import fingerprint
from stream_dq.engine.engine import Engine
from stream_dq.errors import InputError, StreamDQError
from stream_dq.records import Ref
from stream_dq.reporting import QUIET, Reporter
from stream_dq.reports.audit.estimates import estimate
from stream_dq.reports.audit.questions import Draw, draw_questions, stratify
from stream_dq.reports.audit.report import Audit, LastAudit, Mistake, keep_audit
from stream_dq.reports.audit.survey import survey
from stream_dq.runs.answering import Answerer, Question, Reply

QUESTIONS = 100
MOST_QUESTIONS = 5_000
DRAWS_PER_QUESTION = 3
"""Spare draws take the place of those that are skipped, or that repeat a pair."""
MANY_SKIPPED = 0.2
"""Skipped pairs are taken to be like the others. Beyond this share, that deserves a warning."""

_Pair = tuple[Ref, Ref]


def audit(
    state: str,
    answerer: Answerer,
    *,
    name: str | None = None,
    questions: int = QUESTIONS,
    seed: int | None = None,
    reporter: Reporter = QUIET,
) -> Audit:
    """Ask until `questions` are answered or the answerer quits. The state keeps the figures."""
    if not 1 <= questions <= MOST_QUESTIONS:
        raise InputError(f"an audit asks 1 to {MOST_QUESTIONS:,} questions, not {questions:,}.")
    with Engine.open(None, state, name) as engine:
        status, when = engine.status(), datetime.now(UTC).replace(microsecond=0)
        if engine.plan.lookup:
            raise InputError(
                f"the state at {engine.store.address} looks records up in a reference source, so "
                "it has no clusters to audit."
            )
        if status.records < 2:
            raise InputError(f"the state at {engine.store.address} has no pair of records yet.")
        chance = np.random.default_rng(seed)
        with reporter.progress("Drawing", 2 * status.clusters) as advance:
            surveyed = survey(engine, chance, advance)
            draws = draw_questions(engine, surveyed, DRAWS_PER_QUESTION * questions, chance)
        replies, is_same = interview(draws, answerer, questions)
        skipped = list(replies.values()).count("skip")
        found = Audit(
            *estimate(*stratify(surveyed), draws, is_same),
            answers=len(replies) - skipped,
            skipped=skipped,
            when=when,
            records=status.records,
            joined_pairs=surveyed.joined_pairs,
            mistakes=_mistakes(draws, is_same),
        )
        if skipped > MANY_SKIPPED * len(replies):
            reporter.warn(
                f"{skipped:,} of {len(replies):,} questions got no answer. The figures hold only "
                "if those pairs are like the others."
            )
        if found.recall.value is not None:
            last = LastAudit(found, fingerprint(engine.spec), status.changes, status.decisions)
            try:
                keep_audit(engine, last)
            except StreamDQError as error:  # A person's answers must not be lost for that.
                reporter.warn(f"the figures were not kept with the state: {error}")
    return found


def interview(
    draws: Sequence[Draw], answerer: Answerer, questions: int
) -> tuple[dict[_Pair, Reply], dict[int, bool]]:
    """The reply about each pair, and the answer for each draw. No pair is asked about twice."""
    pairs = [each.pair for each in draws]
    replies: dict[_Pair, Reply] = {}
    at = answered = 0
    while at < len(draws) and answered < questions:
        if pairs[at] in replies:
            at += 1
            continue
        heading = f"Question {answered + 1} of at most {questions}"
        reply = answerer(Question(draws[at].left, draws[at].right, heading))
        if reply == "quit":
            break
        if reply != "undo":
            replies[pairs[at]] = reply
            answered += reply != "skip"
            at += 1
        elif replies:
            pair, undone = replies.popitem()
            answered -= undone != "skip"
            at = pairs.index(pair)
    is_same = {}
    for index, pair in enumerate(pairs[:at]):
        if replies[pair] != "skip":
            is_same[index] = replies[pair] == "yes"
    return replies, is_same


def _mistakes(draws: Sequence[Draw], is_same: dict[int, bool]) -> list[Mistake]:
    wrong = [draws[at] for at, answer in is_same.items() if answer != draws[at].is_joined]
    return list(dict.fromkeys(Mistake(*each.pair, each.is_joined) for each in wrong))
