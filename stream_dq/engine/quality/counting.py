"""Counts what is amiss in the records that pass through an engine, and adds that to the state.

A batch only leaves its records here. They are counted later, a block and a column at a time, and
shared in a small commit of their own. So a process that is killed loses its last second's counts.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from stream_dq.engine.commit.meta import RATES
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import Writer
from stream_dq.engine.plan import Plan
from stream_dq.engine.quality.rates import REJECTED, RULE, RateCheck
from stream_dq.engine.quality.windows import BLOCK, RECENT, Subject, Window, decode_windows
from stream_dq.engine.queries.summaries import field_places, first_values, shape_counts
from stream_dq.engine.stages.limits import MAX_NAME_LENGTH
from stream_dq.engine.stages.prepare import Prepared
from stream_dq.errors import StreamDQError, describe_failure
from stream_dq.records import VALID, Reject, StoredRecord
from stream_dq.spec.model import source_topics
from stream_dq.store.base import pack

MOST_SOURCES = 100
"""A file's column can name any number of sources, and one row holds the counts of all."""
MOST_WAITING = 20_000
"""Records that are kept in memory until they are counted, even if that is not yet due."""
_LEAST_FOR_COMMONEST = 20
"""Among fewer values, any one has a large share."""

_Count = tuple[Subject, int, int]
"""With its hits and its total."""

log = logging.getLogger(__name__)


class RateCounter:
    def __init__(self, plan: Plan) -> None:
        self.waiting = 0
        """How many records have passed since the counts were last shared."""
        spec = self._spec = plan.spec
        self._check = RateCheck(plan)
        self._places = {name: field_places(spec, [name]) for name in spec.fields}
        self._sources = {topic: name for name, topic in source_topics(spec).items()}
        self._records: defaultdict[str, dict[object, StoredRecord | None]] = defaultdict(dict)
        """By source, in order. None stands for a rejected record."""
        self._latest: dict[tuple[str, str], list[str]] = {}
        """By source and field, the last block of values, since they may come one at a time."""

    def note(self, prepared: Prepared) -> None:
        records = self._records
        for arrival in prepared.arrivals:
            if member := arrival.member:
                # A customer who is sent 5,000 times must not pass for a change in the data.
                records[member.source][member.shown] = member
        for _, reject in prepared.rejects:
            if source := self._source_of(reject):
                records[source][object()] = None
        self.waiting += len(prepared.arrivals) + len(prepared.rejects)

    def share(self, writer: Writer) -> None:
        """The counts are dropped if they cannot be written. They must not stop the work."""
        counts = {s: list(self._counts(s, [*own.values()])) for s, own in self._records.items()}
        self._records.clear()
        self.waiting = 0
        try:
            if counts:
                writer.write_alone(lambda tx: self._add(tx, counts))
        except StreamDQError:
            pass  # The state takes no writes now, and the next batch will say why.
        except Exception as error:
            log.warning(
                "The latest records' problems were not counted: %s", describe_failure(error)
            )

    def settle(self, writer: Writer) -> None:
        """After a state was filled from another, none of its records are recent."""

        def write(tx: Transaction) -> None:
            windows = decode_windows(tx.meta.get(RATES))
            for own in windows.values():
                for window in own.values():
                    window.settle()
            tx.meta.write(RATES, pack(windows) if windows else None)

        self.share(writer)
        writer.write_alone(write)

    def _source_of(self, reject: Reject) -> str:
        """A message that cannot be decoded has only its topic to tell."""
        source = reject.source or self._sources.get(reject.origin.place.partition("@")[0], "")
        return source[:MAX_NAME_LENGTH]  # It may have been rejected for that name's length.

    def _add(self, tx: Transaction, counts: dict[str, list[_Count]]) -> None:
        windows, now = decode_windows(tx.meta.get(RATES)), int(time.time())
        for source, own_counts in counts.items():
            if source not in windows and len(windows) >= MOST_SOURCES:
                continue
            own = windows.setdefault(source, {})
            for subject, hits, total in own_counts:
                window = own.get(subject) or own.setdefault(subject, Window())
                window.add(hits, total)
                if self._check.is_alarming(source, subject, window):
                    window.last_alarm = now
        tx.meta.write(RATES, pack(windows))

    def _counts(self, source: str, records: Sequence[StoredRecord | None]) -> Iterator[_Count]:
        """Values' shapes take longer to tell, so they are told only for the last records."""
        for start in range(0, len(records), BLOCK):
            block = records[start : start + BLOCK]
            members = list(filter(None, block))
            yield REJECTED, len(block) - len(members), len(block)
            if members:
                yield from self._problem_counts(members)
            if members and start + BLOCK > len(records) - RECENT:
                yield from self._shape_counts(source, members)

    def _problem_counts(self, members: Sequence[StoredRecord]) -> Iterator[_Count]:
        found = Counter(chain.from_iterable([member.problems for member in members]))
        broken = {(each.field, each.rule): count for each, count in found.items()}
        blanked = Counter[str]()
        for problem, count in found.items():
            if problem.action == "blank":
                blanked[problem.field] += count
        columns = list(zip(*[member.shown for member in members], strict=True))
        for field, parts in self._places.items():
            fullest = 0
            for part, places in parts.items():
                # A value that was blanked was not missing.
                missing = max(_blanks(columns, places) - blanked[field], 0)
                fullest = max(fullest, len(members) - missing)
                yield (part, "missing"), missing, len(members)
            invalid = broken.get((field, VALID), 0)
            if fullest:
                yield (field, "invalid"), invalid, max(fullest, invalid)
        for name, rule in self._spec.quality.rules.items():
            yield (rule.field, RULE + name), broken.get((rule.field, name), 0), len(members)

    def _shape_counts(self, source: str, members: Sequence[StoredRecord]) -> Iterator[_Count]:
        summaries = self._check.summaries.get(source, {})
        for field, places in self._check.matched_places.items():
            texts = list(filter(None, first_values(members, places)))
            if not texts:
                continue
            lengths = summaries[field].lengths if field in summaries else None
            for measure, hits in shape_counts(texts, lengths).items():
                yield (field, measure), hits, len(texts)
            latest = [*self._latest.get((source, field), ()), *texts][-BLOCK:]
            if len(self._latest) < MOST_SOURCES * len(self._check.matched_places):
                self._latest[source, field] = latest
            if len(latest) >= _LEAST_FOR_COMMONEST:
                ((commonest, _),) = Counter(latest).most_common(1)
                yield (field, "commonest"), texts.count(commonest), len(texts)


def _blanks(columns: Sequence[Sequence[str]], places: Sequence[int]) -> int:
    """How many records have nothing in any of these columns."""
    if len(places) == 1:
        return columns[places[0]].count("")
    return list(map(any, zip(*[columns[place] for place in places], strict=True))).count(False)
