"""Retraining in the background: a trial first, and then the rebuild that a steward approves."""

import logging
from collections.abc import Callable
from threading import Lock, Thread
from typing import Literal, NamedTuple

from stream_dq.engine.commit.meta import fingerprint
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.decisions import all_decisions
from stream_dq.engine.stewardship.refusals import BlockedError, in_words
from stream_dq.errors import DecisionError, StreamDQError
from stream_dq.learn.model.answers import Fit
from stream_dq.learn.retraining import learn_from_answers
from stream_dq.migration.rebuild import rebuild
from stream_dq.migration.report import RebuildReport

MOST_NAMED = 5
"""Of the answers that were undone. More would bury the message."""

log = logging.getLogger(__name__)


class Proposal(NamedTuple):
    retrained: Fit
    report: RebuildReport
    replaces: str
    """The fingerprint of the spec that it was trained from."""
    decision_ids: list[int]
    """Those that stood when it was trained."""

    @property
    def id(self) -> str:
        return fingerprint(self.retrained.spec)

    def objection(self, tx: Transaction) -> BlockedError | None:
        """A model must not learn from an answer that has been taken back."""
        decisions = tx.decisions.read(self.decision_ids).values()
        undone = [each for each in decisions if each.undone_when][:MOST_NAMED]
        if not undone:
            return None
        told = "; ".join(f"{each.undone_by} undid {in_words(each)}" for each in undone)
        return BlockedError(
            f"this proposal learned from answers that no longer stand: {told}. Try again.",
            [each.decision_id for each in undone],
        )


class RetrainingStep(NamedTuple):
    step: Literal["idle", "trying", "kept", "proposed", "applying", "applied"] = "idle"
    proposal: Proposal | None = None
    problem: str = ""

    @property
    def is_running(self) -> bool:
        return self.step in ("trying", "applying")


class Retraining:
    def __init__(self, state: str, name: str) -> None:
        self.progress = RetrainingStep()
        self._state, self._name, self._lock = state, name, Lock()

    def try_out(self) -> None:
        with self._lock:
            self._start(RetrainingStep("trying"), self._trial)

    def apply(self, proposal_id: str, tx: Transaction) -> None:
        with self._lock:
            step, proposal, _ = self.progress
            if not proposal or proposal.id != proposal_id:
                raise DecisionError(
                    "this server does not hold that proposal. A later trial has replaced it, the "
                    "server was restarted, or another server made it."
                )
            if step == "proposed":  # Or else another steward has applied this very one.
                if objection := proposal.objection(tx):
                    raise objection
                self._start(RetrainingStep("applying", proposal), lambda: self._rebuild(proposal))

    def _trial(self) -> RetrainingStep:
        with Engine.open(None, self._state, self._name) as engine:
            # Read first, so that an undo during the training counts as one after it.
            standing = [each.decision_id for each in all_decisions(engine) if not each.undone_when]
            retrained, replaces = learn_from_answers(engine), fingerprint(engine.spec)
        if not retrained.is_better:
            return RetrainingStep("kept")
        report = rebuild(self._state, retrained.spec, dry_run=True)
        return RetrainingStep("proposed", Proposal(retrained, report, replaces, standing))

    def _rebuild(self, proposal: Proposal) -> RetrainingStep:
        with Engine.open(None, self._state, self._name) as engine:
            if fingerprint(engine.spec) != proposal.replaces:
                raise DecisionError("the state has had another spec since the trial. Try again.")
        report = rebuild(self._state, proposal.retrained.spec)
        return RetrainingStep("applied", proposal._replace(report=report))

    def _start(self, running: RetrainingStep, work: Callable[[], RetrainingStep]) -> None:
        def run() -> None:
            try:
                self.progress = work()
            except StreamDQError as error:
                self.progress = RetrainingStep(problem=str(error))
            except Exception:
                log.exception("Retraining failed")
                self.progress = RetrainingStep(
                    problem="retraining failed. The server's log says why."
                )

        if not self.progress.is_running:
            self.progress = running
            Thread(target=run, daemon=True).start()
