"""Fetching batches with aiokafka, from the offsets that the store holds."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher as client_fetcher
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    IllegalStateError,
    InconsistentGroupProtocolError,
    InvalidSessionTimeoutError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from aiokafka.errors import KafkaError as ClientError
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from stream_dq.errors import InputError
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.inputs import check_offset

Resume = Callable[[list[Partition]], Awaitable[dict[Partition, int | None]]]

_WAIT_MS = 200
_ROUND_TRIP_MS = 5
_GROUP_REFUSALS = {
    GroupAuthorizationFailedError: "Let this user read the group.",
    InconsistentGroupProtocolError: "Another program is using it.",
    InvalidSessionTimeoutError: "Give a --session-timeout that the brokers allow, such as 10.",
}

log = logging.getLogger(__name__)


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """Compaction can leave a transaction's marker as an empty batch, on which aiokafka raises.

    The transaction's messages are gone by then, so the batch is skipped, as Java's client does.
    """
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


client_fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker


class Fetcher:
    """Runs on the consumer's thread. After every rebalance it seeks to the stored offsets."""

    def __init__(self, consumer: AIOKafkaConsumer, resume: Resume, batch_size: int) -> None:
        self._consumer = consumer
        self._resume = resume
        self._batch_size = batch_size
        self._fetched_at = 0.0
        self._sought: object = None
        self._handed: dict[Partition, int] = {}

    def rewind(self) -> None:
        """The last batch was not applied."""
        self._sought = None

    async def fetch(self) -> Batch | None:
        """Whatever is waiting, up to the batch size."""
        assignment = self._assignment()
        if assignment is None or (assignment is not self._sought and not await self._seek()):
            return None
        try:
            fetched = await self._take_waiting()
        except (OffsetOutOfRangeError, NoOffsetForPartitionError):
            # Seeking compares the stored offsets with what the partitions hold.
            self.rewind()
            return None
        except ClientError as error:
            raise InputError(f"Kafka refuses to let the worker read: {error}") from None
        if self._assignment() is not self._sought:
            return None
        return self._batch({(tp.topic, tp.partition): found for tp, found in fetched.items()})

    def check_group(self) -> None:
        """After a failed join, aiokafka does nothing more until someone has taken the error."""
        if (coordinator := self._consumer._coordinator) is None:
            return
        try:
            coordinator.check_errors()
        except ClientError as error:
            if way_out := _GROUP_REFUSALS.get(type(error)):
                raise InputError(
                    f"Kafka does not let the worker join {coordinator.group_id}. {way_out}"
                ) from None
            if coordinator._coordination_task.done():
                raise
            log.warning("Joining the group again, after %s", error)

    def ends(self) -> dict[Partition, int]:
        """The offset after the last committed message of each assigned partition."""
        if (assignment := self._assignment()) is None:
            return {}
        states = {(tp.topic, tp.partition): assignment.state_value(tp) for tp in assignment.tps}
        return {each: state.lso for each, state in states.items() if state.lso is not None}

    async def commit(self, offsets: dict[Partition, int]) -> None:
        """The group's offsets serve lag dashboards only, so a failure does not matter."""
        assigned = self._consumer.assignment()
        ours = {
            TopicPartition(*each): offset for each, offset in offsets.items() if each in assigned
        }
        try:
            if ours:
                await self._consumer.commit(ours)
        except (ClientError, IllegalStateError):
            return

    async def _take_waiting(self) -> dict[TopicPartition, list[Any]]:
        busy_for = time.monotonic() - self._fetched_at
        fetched = await self._consumer.getmany(max_records=self._batch_size)
        room = self._batch_size - sum(map(len, fetched.values()))
        # The client fetched those as the last batch began. What came since is at the broker.
        if not fetched or (room and busy_for > _ROUND_TRIP_MS / 1000):
            timeout = _ROUND_TRIP_MS if fetched else _WAIT_MS
            more = await self._consumer.getmany(timeout_ms=timeout, max_records=room)
            for tp, messages in more.items():
                fetched.setdefault(tp, []).extend(messages)
        self._fetched_at = time.monotonic()
        return dict(fetched)

    def _batch(self, messages: dict[Partition, Any]) -> Batch | None:
        spans = {}
        assignment = self._assignment()
        for each, start in self._handed.items():
            # Transaction markers move the position without giving a message.
            end = assignment.state_value(TopicPartition(*each)).position
            if end > start:
                spans[each] = start, end
                self._handed[each] = end
        return Batch(messages, spans) if spans else None

    async def _seek(self) -> bool:
        assignment = self._assignment()
        partitions = list(assignment.tps)
        stored = await self._resume([(tp.topic, tp.partition) for tp in partitions])
        try:
            first = await self._consumer.beginning_offsets(partitions)
            last = await self._consumer.end_offsets(partitions)
        except ClientError:
            await asyncio.sleep(1)
            return False
        if self._assignment() is not assignment:
            return False
        for tp in partitions:
            if (offset := stored[tp]) is not None:
                check_offset(tp, offset, range(first[tp], last[tp]))
            self._consumer.seek(tp, first[tp] if offset is None else offset)
        self._handed = {each: offset or 0 for each, offset in stored.items()}
        self._sought = assignment
        return True

    def _assignment(self) -> Any:
        """A new object after every rebalance, and None during one."""
        state = self._consumer._subscription
        return None if state.reassignment_in_progress else state.subscription.assignment
