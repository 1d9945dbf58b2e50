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
from typing import TypeVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.copies import RETENTION
from stream_dq.errors import StateError, StreamDQError, UnavailableError
from stream_dq.events import encode
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.relay.position import read_published
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.settings import check_topics, read_retention
from stream_dq.kafka.topics import TopicInfo, describe_topics, input_topics, output_topics
from stream_dq.kafka.worker.batch import Batch
from stream_dq.kafka.worker.faust_app import ConsumerGroup, FaustApp
from stream_dq.kafka.worker.figures import Sharer
from stream_dq.kafka.worker.inputs import check_places, recreated_error
from stream_dq.kafka.worker.monitoring import Monitor
from stream_dq.kafka.worker.processor import Processor, StoppingError
from stream_dq.listening import listen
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

        def prepare() -> dict[str, str]:
            _check_for_loss(connection, admin, engine)
            places = check_places(engine, inputs)
            for warning in [*engine.store.warnings(), *map(str, check_topics(admin, spec))]:
                log.warning("%s", warning)
            engine.note(RETENTION, encode(list(read_retention(admin, spec))))
            engine.start_publishing(*outputs[output_topics(spec)["changelog"]])
            return places

        stop = threading.Event()
        processor = Processor(connection, engine, once_available(prepare), registry, stop)
        store = stack.enter_context(closing(once_available(lambda: open_store(state, spec.name))))
        relay = Relay(connection, spec, store, engine.state_id)
        name = f"{spec.name}.workers"
        group = ConsumerGroup(connection, name, topics, options.batch_size, options.session_timeout)
        monitor = Monitor(processor, relay, listener)
        try:
            asyncio.run(Worker(processor, relay, monitor, admin, inputs, stop).run(group))
        except StateError:
            # If the cause is a loss, other writers must be fenced, in an emptied state too.
            with suppress(StreamDQError, KafkaException), Engine.open(spec, state) as remains:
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
        monitor: Monitor,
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
        self._sharer, self._shared_at = Sharer(processor), time.monotonic()

    async def run(self, group: ConsumerGroup) -> None:
        self._app = FaustApp(group, self)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        stop_relay = threading.Event()
        async with self._monitor.serving(self._app):
            relay = asyncio.create_task(asyncio.to_thread(self._run_relay, stop_relay))
            await self._consume()
            log.info("Stopping")
            # The engine's thread takes its work in order, so this waits for the present batch.
            await self._in_engine(self._share_last_figures)
            stop_relay.set()
            await self._leave_group()
            await relay
        self._engine_thread.shutdown()
        if self._failure:
            raise self._failure

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def fail(self, error: Exception) -> None:
        if not isinstance(error, StoppingError) and self._failure is None:
            if not isinstance(error, StreamDQError):
                log.error("Unexpected error", exc_info=error)
                error = StreamDQError("the worker met an unexpected error; its log has the place.")
            self._failure = error
        self._stop.set()

    async def resume(self, partitions: list[Partition]) -> dict[Partition, int | None]:
        await self._check_topics()
        names = ", ".join(f"{topic}[{number}]" for topic, number in sorted(partitions))
        log.info("Reading %s", names or "no partitions")
        return await self._in_engine(lambda: self._processor.resume(partitions))

    async def process(self, batch: Batch) -> None:
        if not self.stopping:
            await self._in_engine(lambda: self._processor.process(batch))

    async def tick(self) -> None:
        if not self.stopping:
            await self._in_engine(self._check_state)
            await self._commit_offsets()
            await self._check_topics()

    async def _consume(self) -> None:
        starting = asyncio.create_task(self._app.start())
        while not self.stopping:
            await asyncio.sleep(0.1)
            if crash := self._app.crash_reason or (starting.done() and starting.exception()):
                self.fail(UnavailableError(f"the Kafka consumer failed: {crash!r}"))

    def _check_state(self) -> None:
        try:
            self._processor.check_state()
            self._monitor.refresh()
            if time.monotonic() - self._shared_at > SHARING_SECONDS:
                self._sharer.share()
                self._shared_at = time.monotonic()
        except UnavailableError as error:
            self._processor.note_waiting(str(error))
        else:
            self._processor.note_waiting("")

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
