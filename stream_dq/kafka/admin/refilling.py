"""Fills a recovery's second state with decisions, erasures, records and offsets.

The records come from the changelog alone. What is left of the state counts for nothing, since it
may hold people who were deleted since. There are two exceptions:

- A state that has lost nothing is the truth, and it is the topics that are mended.
- Until the changelog is complete, as after an upgrade from 0.1.0, the input topics fill in for it.
"""

from collections import Counter
from functools import partial
from itertools import islice

from msgspec.structs import replace

from stream_dq.engine.commit.changelog import COMPLETE, LOGGED_META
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
from stream_dq.kafka.admin.history import History, decode_event
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.admin.replay import Replay
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import event_id_of, read_topic
from stream_dq.kafka.topics import output_topics
from stream_dq.migration.copying import copy_decisions, copy_records
from stream_dq.migration.succession import Succession
from stream_dq.records import Change, Ref, parse_record_key, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store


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
            self._delete_revived(connection)
        self._copy_rejects(connection)

    def problems(self, succession: Succession) -> list[str]:
        """What was published and cannot be found."""
        if self._is_intact:
            return []
        replay, plan = self._replay, self._new.plan
        problems = [
            f"{topic} partition {number} no longer holds the offset that the state had reached."
            for topic, number in (replay.gaps() if replay else ())
        ]
        if revived := self._revived:
            problems.append(
                f"the input holds {len(revived):,} records that subscribers were told are "
                f"deleted, such as {revived[0].source}:{revived[0].id}."
            )
        gone = {Ref(ref.source, sent_id(plan, ref.id)) for ref in succession.gone}
        gone -= replay.accounted if replay else set()
        marks = Transaction(self._new.store).erasures
        if missing := sorted(ref for ref in gone if not marks.get(mark_key(_key(ref)))):
            problems.append(
                f"the {'input topics lack' if replay else 'changelog lacks'} {len(missing):,} "
                f"published records, such as {missing[0].source}:{missing[0].id}."
            )
        return problems

    def news(self) -> Announcement:
        """What the topics have not been told, beside the differences between the results."""
        told, history = self._history.decisions, self._history
        decisions = [d for d in all_decisions(self._new) if d != told.get(d.decision_id)]
        rejects = self._replay.rejects if self._replay and not self._changelog.counters else []
        events: list[Event] = [*map(decision_event, decisions)]
        events += [("rejects", e.key, encode(e)) for e in rejects if not history.has_reject(e)]
        for batch in self._changelog.batches() if self._is_intact else ():
            page = [record_key(each.source, each.id) for each in batch if each.fields]
            rows = zip(page, self._new.store.read("records", page), strict=True)
            events += [("changelog", key, None) for key, row in rows if row is None]
        return Announcement(events, {}, self._added_counts())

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

    def _delete_revived(self, connection: Connection) -> None:
        """The input knows nothing of a delete that came another way."""
        new = self._new
        heard = latest_events(connection, output_topics(new.spec)["membership"])
        deleted = (each.key() or b"" for each in heard if each.value() is None)
        while keys := list(islice(deleted, BATCH_SIZE)):
            entries = Transaction(new.store).records.read(keys)
            refs = [parse_record_key(key.decode()) for key, each in entries.items() if each.node]
            refs = [ref for ref in refs if ref.id == sent_id(new.plan, ref.id)]
            new.apply([Change(ref.source, ref.id, {}, deleted=True) for ref in refs])
            self._revived += refs

    def _copy_rejects(self, connection: Connection) -> None:
        heard = read_topic(connection, output_topics(self._new.spec)["rejects"])
        events = (decode_event("rejects", each) for each in heard if event_id_of(each))
        bare = (replace(e, key=None, value=None) for e in events if isinstance(e, RejectEvent))
        while page := list(islice(bare, BATCH_SIZE)):
            self._new.writer.write_alone(partial(write_rejects, page))


def write_rejects(rejects: list[RejectEvent], tx: Transaction) -> None:
    for reject in rejects:
        tx.rejects.write(reject_key(reject), reject)


def _key(ref: Ref) -> bytes:
    return record_key(ref.source, ref.id)


def _copy_meta(source: Store, tx: Transaction) -> None:
    """Without the note that the changelog is complete, so that the next worker fills it again."""
    for page in source.scan("meta"):
        for key, row in page:
            if key.startswith(LOGGED_META) and key != COMPLETE:
                tx.meta.write(key, row)
