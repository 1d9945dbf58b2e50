"""A worker: it reads input topics, runs the engine, and stands by to run the relay.

Four threads share the work. Faust's loop hands batches on and serves metrics; the consumer's
fetches and sends heartbeats; one owns the engine; one runs the relay.
"""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.copies import RETENTION
from stream_dq.engine.stewardship.erasure import bound_erasures
from stream_dq.errors import RebuiltError, StateError, StreamDQError, UnavailableError
from stream_dq.events import encode
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import Partition, input_offsets, offset_ranges, partitions_of
from stream_dq.kafka.relay.position import read_published
from stream_dq.kafka.relay.publisher import partitions_at_first
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.settings import check_topics, read_retention
from stream_dq.kafka.topics import (
    TopicInfo,
    describe_topics,
    existing_topics,
    input_topics,
    output_topics,
)
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.faust_app import ConsumerGroup, FaustApp
from stream_dq.kafka.worker.figures import Sharer
from stream_dq.kafka.worker.inputs import check_places, recreated_error
from stream_dq.kafka.worker.monitoring import WorkerMonitor
from stream_dq.kafka.worker.processor import Processor, StoppingError, TopicsChangedError
from stream_dq.kafka.worker.tombstones import tombstone_retention
from stream_dq.listening import listen
from stream_dq.migration.announcing import MOST_WAITING, announce_pages
from stream_dq.migration.relating import mend_pages
from stream_dq.spec.model import Spec
from stream_dq.store.opening import once_available, open_store

SHARING_SECONDS = 5

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    batch_size: int = 2000
    session_timeout: float = 10
    schema_registry: str = ""
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 0


def run_worker(connection: Connection, spec: Spec, state: str, options: Options) -> None:
    """Until SIGTERM or SIGINT. Whatever can be checked is checked before the state is touched."""
    topics = list(input_topics(spec).values())
    registry = Registry(options.schema_registry)
    with ExitStack() as stack, connection.explained():
        listener = stack.enter_context(
            listen(options.metrics_host, options.metrics_port, "--metrics-port")
        )
        admin = connection.admin()
        inputs = describe_topics(admin, topics)
        outputs = describe_topics(admin, output_topics(spec).values())
        engine = stack.enter_context(once_available(lambda: Engine.open(spec, state)))
        store = stack.enter_context(closing(once_available(lambda: open_store(state, spec.name))))

        def prepare() -> dict[str, str]:
            _check_for_loss(connection, admin, engine)
            places = check_places(engine, inputs)
            for warning in [*engine.store.warnings(), *map(str, check_topics(admin, engine.spec))]:
                log.warning("%s", warning)
            engine.note(RETENTION, encode(list(read_retention(admin, engine.spec))))
            bound_erasures(engine, partial(input_offsets, admin))
            engine.start_publishing(*outputs[output_topics(spec)["changelog"]])
            return places

        def subscribe_and_work() -> None:
            stop, name = threading.Event(), f"{spec.name}.workers"
            processor = Processor(connection, engine, once_available(prepare), registry, stop)
            partitions = once_available(lambda: partitions_at_first(engine, outputs))
            relay = Relay(connection, engine.spec, store, engine.state_id, partitions)
            sizes = options.batch_size, options.session_timeout
            group = ConsumerGroup(connection, name, list(inputs), *sizes)
            with listener.dup() as own:
                monitor = once_available(lambda: WorkerMonitor(processor, relay, own))
                asyncio.run(Worker(processor, relay, monitor, admin, inputs, stop).run(group))

        while True:
            try:
                return subscribe_and_work()
            except (TopicsChangedError, RebuiltError):
                once_available(engine.take_up_spec)
                log.info("Subscribing to the topics of the state's spec")
                topics = list(input_topics(engine.spec).values())
                inputs = describe_topics(admin, existing_topics(admin, topics) or topics)
                outputs = describe_topics(admin, output_topics(engine.spec).values())
            except StateError:
                # If the cause is a loss, other writers must be fenced, in an emptied state too.
                with (
                    suppress(StreamDQError, KafkaException),
                    Engine.open(engine.spec, state) as remains,
                ):
                    _check_for_loss(connection, admin, remains)
                raise


def _check_for_loss(connection: Connection, admin: AdminClient, engine: Engine) -> None:
    published = read_published(connection, admin, engine.spec, settled=False)
    published.check(engine.store, engine.state_id)


class Worker:
    def __init__(
        self,
        processor: Processor,
        relay: Relay,
        monitor: WorkerMonitor,
        admin: AdminClient,
        inputs: dict[str, TopicInfo],
        stop: threading.Event,
    ) -> None:
        self._processor = processor
        self._relay = relay
        self._monitor = monitor
        self._admin = admin
        self._inputs = inputs
        self._stop = stop
        self._engine_thread = ThreadPoolExecutor(1, "engine")
        self._failure: Exception | None = None
        self._is_ending = False
        self._announcing = announce_pages(processor.engine.store)
        self._missing: set[str] = set()
        self._next_look_at_ends = 0.0
        self._sharer, self._shared_at = Sharer(processor), time.monotonic()

    async def run(self, group: ConsumerGroup) -> None:
        self._app = FaustApp(group, self)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        stop_relay = threading.Event()
        async with self._monitor.watching(self._app).serving():
            relay = asyncio.create_task(asyncio.to_thread(self._run_relay, stop_relay))
            await self._consume()
            log.info("Stopping")
            # The engine's thread takes its work in order, so this waits for the present batch.
            await self._in_engine(self._share_last_figures)
            stop_relay.set()
            await self._leave_group()
            await relay
        self._engine_thread.shutdown()
        if self._failure and not (self._is_ending and type(self._failure) is TopicsChangedError):
            raise self._failure

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def fail(self, error: Exception) -> None:
        if not isinstance(error, StoppingError) and self._failure is None:
            if not isinstance(error, StreamDQError | TopicsChangedError):
                log.error("Unexpected error", exc_info=error)
                error = StreamDQError("the worker met an unexpected error; its log has the place.")
            self._failure = error
        self._stop.set()

    async def resume(self, partitions: list[Partition]) -> dict[Partition, int | None]:
        await self._check_topics()
        names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(partitions))
        log.info("Reading %s", names or "no partitions")
        await self._read_tombstone_retention()
        self._next_look_at_ends = 0.0
        return await self._in_engine(lambda: self._processor.resume(partitions))

    async def process(self, batch: Batch) -> None:
        if not self.stopping:
            await self._in_engine(lambda: self._processor.process(batch))

    async def tick(self) -> None:
        if not self.stopping:
            await self._in_engine(self._check_state)
            await self._commit_offsets()
            await self._check_topics()
            await self._look_for_new_topics()
            await self._look_at_ends()

    def _end(self) -> None:
        self._is_ending = True
        self._stop.set()

    async def _look_for_new_topics(self) -> None:
        """The other sources do not wait for one whose topic has yet to be created."""
        wanted = set(input_topics(self._processor.engine.spec).values()) - self._inputs.keys()
        with suppress(KafkaException):
            found = wanted and list(await asyncio.to_thread(existing_topics, self._admin, wanted))
            if found:
                raise TopicsChangedError
            for topic in wanted - self._missing:
                log.warning("The topic %s does not exist. Run `stream-dq topics create`.", topic)
            self._missing = wanted

    async def _look_at_ends(self) -> None:
        """Now and then, so that a compacted input that is idle does not seem to go unread."""
        watch, now = self._processor.tombstones, time.time()
        if not watch.retention or now < self._next_look_at_ends or not self._monitor.brokers_answer:
            return
        await self._read_tombstone_retention()
        with suppress(KafkaException):
            partitions = await asyncio.to_thread(partitions_of, self._admin, *watch.retention)
            held = await asyncio.to_thread(offset_ranges, self._admin, partitions)
            await self._in_engine(lambda: watch.expect(held, now))
            self._next_look_at_ends = now + watch.seconds_between_looks

    async def _read_tombstone_retention(self) -> None:
        """Where Kafka gives no answer, the last one stands."""
        if self._monitor.brokers_answer:
            found = await asyncio.to_thread(tombstone_retention, self._admin, self._inputs)
            self._processor.tombstones.retention = self._processor.tombstones.retention | found

    async def _consume(self) -> None:
        starting = asyncio.create_task(self._app.start())
        while not self.stopping:
            await asyncio.sleep(0.1)
            if crash := self._app.crash_reason or (starting.done() and starting.exception()):
                self.fail(UnavailableError(f"the Kafka consumer failed: {crash!r}"))

    def _check_state(self) -> None:
        try:
            self._processor.across_rebuilds(self._look_at_state)
            if time.monotonic() - self._shared_at > SHARING_SECONDS:
                self._sharer.share()
                self._shared_at = time.monotonic()
        except UnavailableError as error:
            self._processor.note_waiting(str(error))
        else:
            self._processor.note_waiting("")

    def _look_at_state(self) -> None:
        engine = self._processor.engine
        self._processor.check_state()
        if self._monitor.brokers_answer:
            with suppress(KafkaException):
                bound_erasures(engine, partial(input_offsets, self._admin))
        with engine.writer.checking_identity(engine.store):
            self._monitor.refresh()
        # So a rebuild that was killed after its switch is still published in full.
        has_room = self._relay.active and engine.store.outbox_length() < MOST_WAITING
        if has_room and next(self._announcing, None) is None:
            self._announcing = announce_pages(engine.store)
            next(mend_pages(engine), None)

    def _share_last_figures(self) -> None:
        if not self._failure and not self._processor.waiting:
            with suppress(StreamDQError):
                self._sharer.share()

    async def _check_topics(self) -> None:
        try:
            found = await asyncio.to_thread(describe_topics, self._admin, self._inputs)
        except KafkaException:
            self._monitor.brokers_answer = False
            return
        self._monitor.brokers_answer = True
        for topic, info in found.items():
            if info.id != self._inputs[topic].id:
                raise recreated_error(topic)

    async def _commit_offsets(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._app.commit_offsets(self._processor.applied), 2)

    async def _leave_group(self) -> None:
        await self._commit_offsets()
        await self._app.stop()

    def _run_relay(self, stop: threading.Event) -> None:
        try:
            self._relay.run(stop)
        except Exception as error:
            self.fail(error)

    async def _in_engine(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._engine_thread.submit(work))
