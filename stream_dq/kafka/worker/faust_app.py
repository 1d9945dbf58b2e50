"""Faust hosts the worker: its group membership, its agent and its timer.

This file holds all that depends on Faust's insides, which is why its version is pinned exactly.

- Faust costs about 100 µs an event, so one event stands for a whole batch.
- One batch is out at a time. If Faust drops it in a rebalance, the fetcher goes back for it.
- Faust's own offsets are not used, and no error reaches Faust, which would skip or restart.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.fetching import Fetcher

T = TypeVar("T")


class Host(Protocol):
    """What Faust runs."""

    async def resume(self, partitions: list[Partition]) -> dict[Partition, int | None]: ...
    async def process(self, batch: Batch) -> None: ...
    async def tick(self) -> None: ...
    def fail(self, error: Exception) -> None: ...
    @property
    def stopping(self) -> bool: ...


@dataclass(frozen=True)
class ConsumerGroup:
    connection: Connection
    name: str
    topics: list[str]
    batch_size: int
    session_timeout: float


@dataclass
class _Delivery:
    batch: Batch | None
    """None once the agent has taken it, or the consumer has taken it back."""
    done: asyncio.Event = field(default_factory=asyncio.Event)


class _Thread(driver.AIOKafkaConsumerThread):
    fetcher: Fetcher

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app: Any = self.app
        group: ConsumerGroup = app.group
        session_ms = round(group.session_timeout * 1000)
        consumer = AIOKafkaConsumer(
            **group.connection.aiokafka_options(),
            group_id=group.name,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 3, 1000),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=max(40_000, session_ms + 5000),
            metadata_max_age_ms=30_000,
            # Faust stops polling during a rebalance, so it could not rejoin after this timeout.
            max_poll_interval_ms=2**31 - 1,
        )
        self.fetcher = Fetcher(consumer, app.host.resume, group.batch_size)
        self.add_future(self._watch_group(app.host))
        return consumer

    async def _watch_group(self, host: Host) -> None:
        """Faust does not fetch during a rebalance, so it would never hear that one failed."""
        while not host.stopping:
            with _failing(host):
                self.fetcher.check_group()
            await asyncio.sleep(1)


class _Consumer(driver.Consumer):
    app: "FaustApp"
    _thread: _Thread
    _sequence = count(1)

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    @property
    def fetcher(self) -> Fetcher:
        return self._thread.fetcher

    def in_thread(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop))

    async def perform_seek(self) -> None:
        """The fetcher seeks."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for stalls reads offsets that are not kept here."""

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        if (batch := await self._fetch()) is None:
            return
        delivery = _Delivery(batch)
        tp = TP(*next(iter(batch.spans)))
        self.app.delivery = delivery
        message = ConsumerMessage(*tp, next(self._sequence), 0, 0, None, None, b"", None, tp=tp)
        message.generation_id = self.app.consumer_generation_id
        yield tp, message
        while not delivery.done.is_set():
            try:
                await asyncio.wait_for(delivery.done.wait(), 0.5)
            except TimeoutError:
                if delivery.batch is not None:
                    delivery.batch = None
                    self.fetcher.rewind()
                    return

    async def _fetch(self) -> Batch | None:
        host = self.app.host
        if self._is_flowing() and not host.stopping:
            with _failing(host):
                batch = await self.in_thread(self.fetcher.fetch())
                if batch is None or self._is_flowing():
                    return batch
                self.fetcher.rewind()
        await asyncio.sleep(0.02)
        return None

    def _is_flowing(self) -> bool:
        return self.flow_active and not self.app.rebalancing


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Boot(BootStrategy):
    enable_kafka_producer = False


class FaustApp(faust.App):
    BootStrategy = _Boot

    def __init__(self, group: ConsumerGroup, host: Host) -> None:
        self.group, self.host = group, host
        self.delivery = _Delivery(None)
        super().__init__(
            group.name,
            store="memory://",
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            loop=asyncio.get_running_loop(),
        )
        topic = self.topic(*group.topics, acks=False, key_serializer="raw", value_serializer="raw")
        self.agent(topic, name="resolve")(self._resolve)
        self.timer(1.0, name="tick")(self._tick)

    @property
    def joined(self) -> bool:
        return self.rebalancing_count > 0 and not self.rebalancing

    def ends(self) -> dict[Partition, int]:
        return self._batches.fetcher.ends() if self.joined else {}

    async def commit_offsets(self, offsets: dict[Partition, int]) -> None:
        if self.joined:
            await self._batches.in_thread(self._batches.fetcher.commit(offsets))

    @property
    def _batches(self) -> _Consumer:
        return cast(_Consumer, self.consumer)

    async def _resolve(self, stream: Any) -> None:
        async for _ in stream:
            delivery = self.delivery
            batch, delivery.batch = delivery.batch, None
            if batch is not None:
                with _failing(self.host):
                    await self.host.process(batch)
                delivery.done.set()

    async def _tick(self, *_: object) -> None:
        with _failing(self.host):
            await self.host.tick()

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep on disk."""


@contextmanager
def _failing(host: Host) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        host.fail(error)
