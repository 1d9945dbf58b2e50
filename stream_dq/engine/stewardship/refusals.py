"""A refused decision, with the decisions and records that it blames, so that a page can link."""

from collections.abc import Sequence

from stream_dq.errors import DecisionError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref


class BlockedError(DecisionError):
    def __init__(
        self, message: str, decision_ids: Sequence[int] = (), records: Sequence[Ref] = ()
    ) -> None:
        super().__init__(message)
        self.decision_ids, self.records = decision_ids, records


def in_words(decision: DecisionEvent) -> str:
    named = [f"{ref.source}:{ref.id}" for ref in decision.records]
    records = " and ".join(named if len(named) < 3 else [named[0], f"{len(named) - 1} others"])
    note = f', with the note "{decision.note}"' if decision.note else ""
    lead = f"decision {decision.decision_id} ({decision.kind.replace('_', ' ')}, by {decision.who})"
    return f"{lead} about {records}{note}"
