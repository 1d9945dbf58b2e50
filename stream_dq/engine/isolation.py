"""Finds the record that makes a batch fail, rejects it, and lets the others go on.

A batch that cannot be decided is halved, and the halves are committed in order, until the record
stands alone. Before it is blamed, a few stored records are sent through the same stages without
being committed. They passed once, so if most of them fail now, the fault is not in any record, and
rejecting would only empty the stream into `rejects`. That stops the work instead.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter

from msgspec.structs import replace

from stream_dq.engine.commit.offsets import Spans
from stream_dq.engine.commit.rows import CLUSTERS
from stream_dq.engine.commit.writer import Applied, UndecidedError, Writer
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import Prepared, PreparedRecord, prepare, reject_of
from stream_dq.errors import RecordError, StreamDQError, describe_failure
from stream_dq.records import Change, Origin, Reject
from stream_dq.store.base import Store

WITNESSES = 5
FAILURES_WITHOUT_WITNESS = 3
"""An empty state has no record that once passed. There, this many failures and no success stop."""
_OTHERS_TRIED = 200


class Isolation:
    def __init__(self, plan: Plan, store: Store, writer: Writer) -> None:
        self.set_aside: list[tuple[PreparedRecord, Reject]] = []
        """The last batch's records that were prepared, but could not be decided."""
        self._plan, self._store, self._writer = plan, store, writer
        self._unwitnessed = 0

    def write(self, prepared: Prepared, origins: Sequence[Origin | None], spans: Spans) -> Applied:
        applied, self.set_aside = Applied(Counter(), []), []
        if failed := [reject for _, reject in prepared.rejects if reject.failed]:
            passed = [True for each in prepared.arrivals if each.member]
            self._require_others_pass(failed[0].reason, [*passed[:1], *[False] * len(failed[1:])])
        pending = [prepared]
        while pending:
            piece = pending.pop()
            postponed = [origins[item] for each in pending for item in each.items] if spans else []
            try:
                self._writer.write(piece, origins, spans, applied, postponed)
            except UndecidedError as failure:
                pending += self._narrowed(failure, pending)
        return applied

    def write_one(self, prepared: Prepared) -> Applied:
        """The caller is told of a reject, so none is stored."""
        applied = Applied(Counter(), [])
        for _, reject in prepared.rejects:
            if reject.failed:
                self._require_witnesses_pass(reject.reason)
            raise RecordError(reject.reason)
        try:
            self._writer.write(prepared, [], {}, applied)
        except UndecidedError as failure:
            self._require_witnesses_pass(str(failure))
            raise RecordError(str(failure)) from failure.__cause__
        return applied

    def _narrowed(self, failure: UndecidedError, pending: list[Prepared]) -> list[Prepared]:
        """What to write in place of a piece that failed, the last first."""
        records, rejects = _by_item(failure.prepared.arrivals), failure.prepared.rejects
        if not records:
            raise every_record_fails(str(failure)) from failure.__cause__
        if half := len(records) // 2:
            first, second = (
                [arrival for each in part for arrival in each]
                for part in (records[:half], records[half:])
            )
            return [Prepared(second, rejects), Prepared(first, [])]
        others = (each for piece in pending[::-1] for each in _by_item(piece.arrivals))
        upserts = islice((each for each in others if each[0].member), _OTHERS_TRIED)
        self._require_others_pass(str(failure), map(self._passes, upserts))
        culprit = records[0][0]
        reject = reject_of(self._plan, culprit, str(failure))
        self.set_aside.append((culprit, reject))
        return [Prepared([], [*rejects, (culprit.item, reject)])]

    def _require_others_pass(self, reason: str, batch: Iterable[bool]) -> None:
        """`batch` tells whether each of the batch's other records passes."""
        if self._require_witnesses_pass(reason):
            return
        failures = self._unwitnessed + 1
        for passes in batch:
            if passes:
                return
            failures += 1
        if failures >= FAILURES_WITHOUT_WITNESS:
            raise every_record_fails(reason)
        self._unwitnessed += 1

    def _require_witnesses_pass(self, reason: str) -> bool:
        """Whether there are any."""
        verdicts = []
        for change in islice(self._witnesses(), WITNESSES):
            prepared = prepare(self._plan, [change])
            # With a node of its own, it is blocked and scored as a new record is.
            records = [replace(each, shareable=False) for each in prepared.arrivals]
            verdicts.append(not prepared.rejects and self._passes(records))
        if verdicts.count(False) > verdicts.count(True):
            raise every_record_fails(reason)
        return bool(verdicts)

    def _witnesses(self) -> Iterator[Change]:
        cursor = None
        while cursor != "":
            rows, cursor = self._store.page_with_repeats("clusters", cursor or "", WITNESSES)
            for _, row in rows:
                member = CLUSTERS.decode(row).nodes[0].members[0]
                yield replace(self._plan.columns.change_of(member), id="\0witness")

    def _passes(self, records: list[PreparedRecord]) -> bool:
        try:
            self._writer.rehearse(records)
        except UndecidedError:
            return False
        return True


def every_record_fails(reason: str | Exception) -> StreamDQError:
    text = reason if isinstance(reason, str) else describe_failure(reason)
    return StreamDQError(
        f"{text}. Other records fail too, so the fault is not in this one, and it was not "
        "rejected. Mend the cause, and start again."
    )


def _by_item(arrivals: Sequence[PreparedRecord]) -> list[list[PreparedRecord]]:
    """The people of a joint name stand or fall together."""
    return [list(group) for _, group in groupby(arrivals, attrgetter("item"))]
