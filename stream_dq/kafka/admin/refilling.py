"""Fills a recovery's second state with decisions, erasures, records and offsets.

The records come from the changelog alone. What is left of the state counts for nothing, since it
may hold people who were deleted since. There are two exceptions:

- A state that has lost nothing is the truth, and it is the topics that are mended.
- Until the changelog is complete, as after an upgrade from 0.1.0, the input topics fill in for it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from stream_dq.engine.commit.changelog import COMPLETE, ERASURE_PREFIX, LOGGED_META, own_event
from stream_dq.engine.commit.meta import meta_rows
from stream_dq.engine.commit.publishing import decision_event
from stream_dq.engine.commit.rejects import reject_key
from stream_dq.engine.commit.rows import ERASURES, Announcement
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.stages.erased import mark_key
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.engine.stewardship.decisions import all_decisions, import_decisions
from stream_dq.engine.stewardship.erasure import adopt_erasures, write_marks
from stream_dq.errors import StateError
from stream_dq.events import Event, RejectEvent, encode
from stream_dq.kafka.admin.changelog import BATCH_SIZE, Changelog
from stream_dq.kafka.admin.history import History
from stream_dq.kafka.admin.replay import Replay
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.topics import topic_of_place
from stream_dq.migration.copying import copy_decisions, copy_records
from stream_dq.records import Change, Ref, parse_record_key, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store

EVENTS_AT_ONCE = 1_000


class Refill:
    def __init__(
        self, old: Engine, new: Engine, history: History, changelog: Changelog, is_intact: bool
    ) -> None:
        self._old, self._new, self._history, self._changelog = old, new, history, changelog
        self._is_intact = is_intact
        self._replay: Replay | None = None
        self._revived: list[Ref] = []

    def run(self, connection: Connection, registry: Registry, reporter: Reporter) -> None:
        old, new, changelog = self._old, self._new, self._changelog
        self._copy_decisions(reporter)
        held = {k: ERASURES.decode(row) for rows in old.store.scan("erasures") for k, row in rows}
        if self._is_intact or not changelog.is_complete:
            copy_records(old, new, reporter)
            new.writer.write_alone(partial(_copy_meta, old.store))
        if self._is_intact:
            new.writer.write_alone(partial(write_marks, marks=held))
            adopt_erasures(new, {k: v for k, v in changelog.erasures.items() if k not in held})
            return
        if not changelog.is_complete:
            reporter.warn("the changelog is not complete, so the input topics are read again.")
            self._replay = Replay(connection, new, registry)
            self._replay.run(reporter)
        changelog.restore(new, reporter)
        new.writer.write_alone(partial(write_marks, marks=changelog.erasures))
        # These were made on the damaged state, or were never published.
        adopt_erasures(new, {k: v for k, v in held.items() if k not in changelog.erasures})
        if self._replay:
            self._delete_revived()
        self._copy_rejects()

    def problems(self) -> list[str]:
        """What was published and cannot be found, once the new state's clusters are named."""
        if self._is_intact:
            return []
        replay = self._replay
        problems = [
            f"{topic} partition {number} no longer holds the offset that the state had reached."
            for topic, number in (replay.gaps() if replay else ())
        ]
        if revived := self._revived:
            problems.append(
                f"the input holds {len(revived):,} records that subscribers were told are "
                f"deleted, such as {revived[0].source}:{revived[0].id}."
            )
        missing = self._missing()
        if first := next(missing, None):
            problems.append(
                f"the {'input topics lack' if replay else 'changelog lacks'} "
                f"{1 + sum(1 for _ in missing):,} published records, such as "
                f"{first.source}:{first.id}."
            )
        return problems

    def announce_news(self, untold: Iterable[Event]) -> None:
        """Add to the naming's announcements. These need no subjects, since writers are refused."""

        def write(number: int, events: list[Event], counts: dict[str, int]) -> None:
            key, news = b"news %d" % number, Announcement(events, counts=counts)
            self._new.writer.write_alone(lambda tx: tx.announcements.write(key, news))

        counts = Counter(self._added_counts())
        for announcement in self._announcements():
            counts.subtract(announcement.counts)
        write(0, [], counts)
        events, number = chain(self._news(), untold), 0
        while page := list(islice(events, EVENTS_AT_ONCE)):
            number += 1
            write(number, page, {})

    def _announcements(self) -> Iterator[Announcement]:
        return chain.from_iterable(Transaction(self._new.store).announcements.scan())

    def _news(self) -> Iterator[Event]:
        """What the topics have not been told, beside the differences between the results."""
        told = self._history.decisions
        decisions = [d for d in all_decisions(self._new) if d != told.get(d.decision_id)]
        yield from map(decision_event, decisions)
        logged = self._changelog.erasures
        for key, row in chain.from_iterable(self._new.store.scan("erasures")):
            if ERASURES.decode(row) != logged.get(key):
                yield own_event(ERASURE_PREFIX + key, row)
        if self._replay and not self._changelog.counters:
            heard = set(map(_likeness, self._history.rejects()))
            rejects = (each for each in self._replay.rejects if _likeness(each) not in heard)
            yield from (("rejects", each.key, encode(each)) for each in rejects)
        for batch in self._changelog.batches() if self._is_intact else ():
            page = [record_key(each.source, each.id) for each in batch if each.fields]
            rows = zip(page, self._new.store.read("records", page), strict=True)
            yield from (("changelog", key, None) for key, row in rows if row is None)

    def _added_counts(self) -> dict[str, int]:
        """Whatever else became of a record that is no longer there, it counts as deleted."""
        before = self._old.status().counters
        after = Counter(before)
        if self._changelog.counters and not self._is_intact:
            after = Counter(self._changelog.counters)
        elif self._replay:
            after.update(self._replay.counts)
        records = self._new.status().records
        after["inserted"] = max(after["inserted"], records)
        after["deleted"] = after["inserted"] - records
        return {name: after[name] - count for name, count in before.items()}

    def _missing(self) -> Iterator[Ref]:
        """The records that subscribers would be told are gone, though nothing deleted them."""
        new, accounted = self._new, self._replay.accounted if self._replay else ()
        for announcement in self._announcements():
            keys = [k for t, k, v in announcement.events if t == "membership" and k and v is None]
            marks = Transaction(new.store).erasures.read([mark_key(key) for key in keys])
            for ref in (parse_record_key(k.decode()) for k in keys if mark_key(k) not in marks):
                if Ref(ref.source, sent_id(new.plan, ref.id)) not in accounted:
                    yield ref

    def _copy_decisions(self, reporter: Reporter) -> None:
        """Every one up to the last that was published. The state fills any gap in the topic."""
        told, held = self._history.decisions, all_decisions(self._old)
        own = {each.decision_id: each for each in held}
        found = told | own if self._is_intact else own | told
        numbers = range(1, max(told, default=0) + 1)
        if lacking := [number for number in numbers if number not in found]:
            raise StateError(
                f"the decisions topic lacks {len(lacking):,} decisions, such as number "
                f"{lacking[0]}. Restore a backup that has them, and run `stream-dq recover` again."
            )
        copy_decisions([found[number] for number in numbers], self._new)
        for refusal in import_decisions(self._new, held)[1]:
            reporter.warn(f"the state held a decision that was never published: {refusal}")

    def _delete_revived(self) -> None:
        """The input knows nothing of a delete that came another way."""
        new = self._new
        deleted = (key for key, event in self._history.latest("membership") if event is None)
        while keys := list(islice(deleted, BATCH_SIZE)):
            entries = Transaction(new.store).records.read(keys)
            refs = [parse_record_key(key.decode()) for key, each in entries.items() if each.node]
            refs = [ref for ref in refs if ref.id == sent_id(new.plan, ref.id)]
            new.apply([Change(ref.source, ref.id, {}, deleted=True) for ref in refs])
            self._revived += refs

    def _copy_rejects(self) -> None:
        bare = (each.without_input() for each in self._history.rejects())
        while page := list(islice(bare, BATCH_SIZE)):
            self._new.writer.write_alone(partial(_write_rejects, page))


def _write_rejects(rejects: list[RejectEvent], tx: Transaction) -> None:
    for reject in rejects:
        tx.rejects.write(reject_key(reject), reject)


def _likeness(reject: RejectEvent) -> int:
    topic = topic_of_place(reject.origin)
    return hash((topic, reject.partition, reject.offset, reject.key, reject.value))


def _copy_meta(source: Store, tx: Transaction) -> None:
    """Without the note that the changelog is complete, so that the next worker fills it again."""
    for key, row in meta_rows(source).items():
        if key.startswith(LOGGED_META) and key != COMPLETE:
            tx.meta.write(key, row)
