"""Health, readiness and Prometheus metrics over HTTP, for a worker or a sink."""

import logging
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as render
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

STUCK_SECONDS = 300
"""Far longer than any batch takes."""

log = logging.getLogger(__name__)


class Monitor(ABC):
    """A request never waits for the work: its answer comes from what was last noted."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    @abstractmethod
    def metrics(self) -> Iterator[Metric]: ...

    @abstractmethod
    def why_not_ready(self) -> str:
        """Empty while it is ready."""

    @abstractmethod
    def seconds_without_progress(self) -> float:
        """0 while it waits for a server, which is healthy: a restart would not help."""

    def collect(self) -> Iterator[Metric]:
        yield gauge("ready", "1 if /ready answers 200.", not self.why_not_ready())
        yield from self.metrics()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/health", self._health)
        app.router.add_get("/ready", self._ready)
        app.router.add_get("/metrics", self._metrics)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        site = web.SockSite(runner, self._listener)
        await site.start()
        log.info("Health and metrics are at %s", site.name)
        try:
            yield
        finally:
            await runner.cleanup()

    async def _health(self, _: web.Request) -> web.Response:
        silent = self.seconds_without_progress()
        stuck = silent > STUCK_SECONDS
        return _answer(f"no batch has finished for {silent:.0f} s" if stuck else "")

    async def _ready(self, _: web.Request) -> web.Response:
        return _answer(self.why_not_ready())

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=render(self._registry), headers=headers)


def _answer(problem: str) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")


def counter(name: str, text: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"stream_dq_{name}", text, labels=labels), values)


def gauge(name: str, text: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"stream_dq_{name}", text, labels=labels), values)


def _filled(
    metric: CounterMetricFamily | GaugeMetricFamily, values: float | Mapping[Any, float]
) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric(list(map(str, key)) if isinstance(key, tuple) else [key], float(value))
    return metric
