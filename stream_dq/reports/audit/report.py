"""What an audit found, and the last one as a state keeps it."""

from datetime import datetime

from msgspec import Struct, json
from msgspec.structs import replace

from stream_dq.engine.commit.meta import NOTE_PREFIX
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.status import Status
from stream_dq.records import Ref
from stream_dq.reports.audit.estimates import Estimate
from stream_dq.store.base import Store

MUCH = 0.1
"""Once this share of the records has changed, the figures may be off by more than their width."""
MANY_DECISIONS = 20
"""Stewards decide the doubtful pairs, so a few decisions can put many of the errors right."""
_NOTE = "last audit"


class Mistake(Struct, frozen=True):
    """A pair on which an answer contradicts the clusters."""

    left: Ref
    right: Ref
    is_joined: bool


class Audit(Struct, frozen=True):
    """The pairwise quality of a state's clusters, as they were when the questions were drawn."""

    precision: Estimate
    recall: Estimate
    answers: int
    skipped: int
    when: datetime
    records: int
    joined_pairs: int
    mistakes: list[Mistake] = []


class LastAudit(Struct, frozen=True):
    audit: Audit
    spec: str
    """Its fingerprint."""
    changes: int
    decisions: int

    def outdated_by(self, status: Status, spec: str) -> str:
        """What has changed much since, in words. It is empty if nothing has."""
        changes, decisions = status.changes - self.changes, status.decisions - self.decisions
        if spec != self.spec:
            return "the spec or its numbers have changed"
        if abs(changes) > MUCH * self.audit.records:
            return f"{abs(changes):,} records were added, changed or deleted"
        if decisions >= MANY_DECISIONS:
            return f"{decisions:,} decisions were made"
        return ""


def keep_audit(engine: Engine, last: LastAudit) -> None:
    """Only figures are kept, so that an erasure has nothing to find here."""
    engine.note(_NOTE, json.encode(replace(last, audit=replace(last.audit, mistakes=[]))))


def last_audit(store: Store) -> LastAudit | None:
    (row,) = store.read("meta", [NOTE_PREFIX + _NOTE.encode()])
    return json.decode(row, type=LastAudit) if row else None
