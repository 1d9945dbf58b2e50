"""The sink: it applies the topics' events to a database's tables, each once and in order.

1. Take the tables over, which fences any other sink, and read how far they have come.
2. In that same transaction, fill each table that cannot simply go on: empty it, and read its topic
   from the beginning to the present end. So no reader sees it empty, or sees a deleted row again.
3. Commit each further batch with its offsets.

After any doubt, start again at 1. Nothing is kept outside the database.
"""

import logging
import time
from collections import Counter
from collections.abc import Collection
from threading import Event

import sqlalchemy as sa

from stream_dq.errors import StateError, UnavailableError
from stream_dq.files.database import Database
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.sink.copy import Copy, OvertakenError, Progress, stored_progress
from stream_dq.kafka.sink.feed import Batch, ChangedError, Feed

HEARTBEAT_SECONDS = 2
"""An idle sink commits this often. So others see that it lives, and it notices an outage."""
TAKE_OVER_SECONDS = 6
"""Three missed heartbeats. To take over from a living sink costs only time."""
_RETRY_SECONDS = 1
_STARTING = "taking over the tables"

log = logging.getLogger(__name__)


class _StoppingError(Exception):
    pass


class Sink:
    def __init__(
        self,
        connection: Connection,
        database: Database,
        name: str,
        batch_size: int,
        refill: bool,
    ) -> None:
        self.stop = Event()
        self.is_active = False
        self.waiting = _STARTING
        """Why the tables are not being kept current, by this sink or another."""
        self.is_filling = False
        self.rows: Counter[tuple[str, str]] = Counter()
        """Committed, by table and outcome."""
        self.lag: dict[Partition, int] = {}
        self.progressed_at = time.monotonic()
        self._connection, self._database, self._name = connection, database, name
        self._batch_size, self._refill = batch_size, refill
        self._uncommitted: Counter[tuple[str, str]] = Counter()

    def run(self) -> None:
        """Until `stop` is set. An error that waiting cannot mend is raised."""
        while not self.stop.is_set():
            try:
                self._take_turns()
            except (ChangedError, _StoppingError):
                continue
            except UnavailableError as error:
                if str(error) != self.waiting:
                    log.warning("Waiting: %s", error)
                self.waiting = str(error)
                self.stop.wait(_RETRY_SECONDS)

    def _take_turns(self) -> None:
        try:
            with self._connection.explained():
                return self._keep_tables(Feed(self._connection, self._name))
        except OvertakenError:
            log.info("Another sink or an export has written the tables. Standing by")
        finally:
            self.is_active = self.is_filling = False
            self.lag = {}
            self._uncommitted.clear()
        self._stand_by()

    def _stand_by(self) -> None:
        """Until no other sink is committing."""
        seen = stored_progress(self._database, self._name)
        while seen and not self.stop.wait(TAKE_OVER_SECONDS):
            before, seen = seen, stored_progress(self._database, self._name)
            if seen == before:
                return

    def _keep_tables(self, feed: Feed) -> None:
        copy = Copy(self._database, self._name, feed.tables, feed.description.golden_columns)
        with copy.taking_over() as transaction:
            self.is_active, self.waiting, self.progressed_at = True, "", time.monotonic()
            feed.look()  # Only now, since another sink may have gone on while this one waited.
            if unfilled := [kind for kind in feed.topics if not self._can_go_on(feed, copy, kind)]:
                self._fill(feed, copy, transaction, unfilled)
        self._note_commit()
        self._refill = self.is_filling = False
        log.info("Keeping the tables of %s current", self._database.address)
        self._follow(feed, copy)

    def _can_go_on(self, feed: Feed, copy: Copy, kind: str) -> bool:
        """A topic that has lost events would make the table worse, so that takes --refill."""
        if self._refill:
            return False
        topic, progress = feed.topics[kind], copy.progress.get(kind)
        if progress and progress.topic_id != feed.infos[topic].id:
            raise _lost(f"the topic {topic} was created again")
        if progress and _may_lack_deletes(progress, feed.retention.get(topic)):
            log.warning("%s went unread for longer than it keeps its tombstones", topic)
            progress = None
        for (each, number), held in feed.held.items():
            offset = progress.offsets.get(number, 0) if progress else 0
            if each == topic and not held.start <= offset <= held.stop:
                raise _lost(f"{topic} partition {number} no longer holds offset {offset:,}")
        return progress is not None

    def _fill(self, feed: Feed, copy: Copy, transaction: sa.Connection, kinds: list[str]) -> None:
        log.info("Filling the tables from %s", ", ".join(feed.topics[kind] for kind in kinds))
        self.is_filling = True
        for kind in kinds:
            topic = feed.topics[kind]
            starts = {n: held.start for (each, n), held in feed.held.items() if each == topic}
            retention = feed.retention.get(topic)
            copy.progress[kind] = Progress(feed.infos[topic].id, starts, feed.looked_at, retention)
            copy.clear(transaction, kind)
        ends = feed.ends
        with feed.reading(_offsets(feed, copy, kinds), self._batch_size) as batches:
            while not _has_reached(_offsets(feed, copy, kinds), ends):
                if self.stop.is_set():
                    raise _StoppingError
                self._apply(feed, copy, transaction, next(batches))
                self._note_lag(feed, copy)

    def _follow(self, feed: Feed, copy: Copy) -> None:
        ends, ends_at, committed_at = feed.ends, feed.looked_at, time.monotonic()
        with feed.reading(_offsets(feed, copy, feed.topics), self._batch_size) as batches:
            while not self.stop.is_set():
                batch = next(batches)
                is_due = time.monotonic() - committed_at > HEARTBEAT_SECONDS
                if not (batch.offsets or is_due):
                    continue
                with copy.transaction() as transaction:
                    self._apply(feed, copy, transaction, batch)
                    if _has_reached(_offsets(feed, copy, feed.topics), ends):
                        for kind, progress in copy.progress.items():
                            progress.read_until = ends_at
                            progress.tombstone_seconds = feed.retention.get(feed.topics[kind])
                        ends, ends_at = feed.ends, feed.looked_at
                self._note_commit()
                self._note_lag(feed, copy)
                committed_at = time.monotonic()

    def _apply(self, feed: Feed, copy: Copy, transaction: sa.Connection, batch: Batch) -> None:
        for kind, topic in feed.topics.items():
            for outcome, count in copy.write(
                transaction, kind, batch.values.get(topic, {})
            ).items():
                self._uncommitted[kind, outcome] += count
            for (each, number), offset in batch.offsets.items():
                if each == topic:
                    copy.progress[kind].offsets[number] = offset
        self.progressed_at = time.monotonic()

    def _note_commit(self) -> None:
        self.rows = self.rows + self._uncommitted
        self._uncommitted.clear()

    def _note_lag(self, feed: Feed, copy: Copy) -> None:
        offsets = _offsets(feed, copy, feed.topics)
        self.lag = {each: max(end - offsets[each], 0) for each, end in feed.ends.items()}


def _offsets(feed: Feed, copy: Copy, kinds: Collection[str]) -> dict[Partition, int]:
    """Where reading goes on for these tables. A partition that was added is read whole."""
    offsets = {}
    for kind in kinds:
        topic = feed.topics[kind]
        for number in range(feed.infos[topic].partitions):
            offsets[topic, number] = copy.progress[kind].offsets.get(number, 0)
    return offsets


def _has_reached(offsets: dict[Partition, int], ends: dict[Partition, int]) -> bool:
    return all(offset >= ends[partition] for partition, offset in offsets.items())


def _may_lack_deletes(progress: Progress, tombstone_seconds: float | None) -> bool:
    """Raising a topic's retention brings no tombstone back, so the earlier one counts too."""
    known = [each for each in (progress.tombstone_seconds, tombstone_seconds) if each is not None]
    return bool(known) and time.time() - progress.read_until > min(known)


def _lost(what: str) -> StateError:
    return StateError(
        f"{what}, so it may lack current rows. The tables are left as they are. Run "
        "`stream-dq recover --force`, which publishes what the topics lack, start the workers, "
        "and then start the sink once with --refill."
    )
