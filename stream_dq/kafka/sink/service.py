"""The sink as a process: one thread writes, and the main one serves health and takes signals."""

import asyncio
import logging
import signal
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future
from threading import Thread

from prometheus_client.core import Metric

from stream_dq.errors import StreamDQError
from stream_dq.kafka.monitoring import Monitor, counter, gauge
from stream_dq.kafka.sink.sink import Sink

_STOPPING_SECONDS = 5
"""A sink that waits longer than this for a server is left behind. Its transaction rolls back."""

log = logging.getLogger(__name__)


class SinkMonitor(Monitor):
    def __init__(self, sink: Sink, listener: socket.socket) -> None:
        super().__init__(listener)
        self._sink = sink

    def metrics(self) -> Iterator[Metric]:
        sink = self._sink
        yield counter("sink_rows", "Rows committed.", sink.rows, "table", "outcome")
        yield gauge("lag", "Offsets not yet applied.", sink.lag, "topic", "partition")
        yield gauge("sink_active", "1 if this sink writes the tables.", sink.is_active)

    def why_not_ready(self) -> str:
        return "filling the tables" if self._sink.is_filling else self._sink.waiting

    def seconds_without_progress(self) -> float:
        return time.monotonic() - self._sink.progressed_at if self._sink.is_active else 0


def run_sink(sink: Sink, listener: socket.socket) -> None:
    """Until SIGTERM or SIGINT."""
    asyncio.run(_serve(sink, listener))


async def _serve(sink: Sink, listener: socket.socket) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, sink.stop.set)
    outcome: Future[None] = Future()
    thread = Thread(target=_work, args=(sink, outcome), daemon=True)
    async with SinkMonitor(sink, listener).serving():
        thread.start()
        while thread.is_alive() and not sink.stop.is_set():
            await asyncio.sleep(0.1)
        log.info("Stopping")
        await asyncio.to_thread(thread.join, _STOPPING_SECONDS)
    if outcome.done():
        outcome.result()


def _work(sink: Sink, outcome: Future[None]) -> None:
    try:
        sink.run()
    except StreamDQError as error:
        outcome.set_exception(error)
    except Exception as error:
        log.error("Unexpected error", exc_info=error)
        unexpected = StreamDQError("the sink met an unexpected error; its log has the place.")
        outcome.set_exception(unexpected)
