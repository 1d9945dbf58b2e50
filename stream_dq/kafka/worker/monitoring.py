"""A worker's health, readiness and Prometheus metrics, over HTTP."""

import logging
import socket
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client import generate_latest as render
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stream_dq.kafka.reading import Partition
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.worker.processor import Processor

STUCK_SECONDS = 300
WARNING_SECONDS = 3600
"""How often the log repeats that the spec no longer fits the state."""
_DRIFT_LABELS = ("source", "field", "measure")

log = logging.getLogger(__name__)


class Membership(Protocol):
    @property
    def joined(self) -> bool: ...
    def ends(self) -> dict[Partition, int]: ...


class Monitor:
    """A request never waits for the engine: it reads what `refresh` last saw."""

    def __init__(self, processor: Processor, relay: Relay, listener: socket.socket) -> None:
        self.brokers_answer = True
        self._processor = processor
        self._relay = relay
        self._listener = listener
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._warned: dict[tuple[bool, int], float] = {}
        self.refresh()

    def refresh(self) -> None:
        """Runs on the engine's thread."""
        self._status = self._processor.engine.checked_status()
        self._refreshed_at = now = time.monotonic()
        fit = self._status.fit
        if fit and fit.warnings:
            found = fit.outgrown, len(fit.warnings)
            if found not in self._warned or now - self._warned[found] > WARNING_SECONDS:
                self._warned[found] = now
                for warning in fit.warnings:
                    log.warning("%s", warning)

    @asynccontextmanager
    async def serving(self, membership: Membership) -> AsyncIterator[None]:
        self._membership = membership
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

    def collect(self) -> Iterator[Metric]:
        processor, status = self._processor, self._status
        engine = processor.engine
        seconds = {**engine.seconds, "decode": processor.decode_seconds}
        lag = {
            each: max(end - processor.applied.get(each, 0), 0)
            for each, end in self._membership.ends().items()
        }
        yield _counter("records", "Input messages.", dict(processor.outcomes), "outcome")
        yield _counter("stage_seconds", "Time spent.", seconds, "stage")
        yield _counter("field_problems", "Bad values.", dict(engine.quality), "problem", "field")
        yield _counter("retried", "Changes decided again after a collision.", engine.retried)
        yield _counter("events_published", "Events relayed.", self._relay.events_published)
        yield _counter("relay_cpu_seconds", "CPU of the relay's thread.", self._relay.cpu_seconds)
        yield _gauge("lag", "Offsets not yet applied.", lag, "topic", "partition")
        yield _gauge("ready", "1 if /ready answers 200.", not self._why_not_ready())
        yield _gauge("relay_active", "1 if this worker runs the relay.", self._relay.active)
        yield _gauge("outbox_events", "Events waiting for the relay.", status.outbox)
        yield _gauge("live_records", "Records in the state.", status.records)
        yield _gauge("clusters", "Clusters in the state.", status.clusters)
        yield _gauge("reviews", "Pairs waiting for review.", status.reviews)
        yield _gauge("overflowed_keys", "Keys held by too many profiles.", status.overflowed_keys)
        yield _gauge(
            "common_values", "Values that many entities hold.", status.common_values, "field"
        )
        if fit := status.fit:
            drifted = {(each.source, each.field, each.measure): 1 for each in fit.drift}
            yield _gauge("outgrown", "1 if the state has outgrown its spec.", fit.outgrown)
            yield _gauge("drift", "Shares far from training's.", drifted, *_DRIFT_LABELS)

    def _why_not_ready(self) -> str:
        if not self.brokers_answer:
            return "Kafka does not answer"
        waiting = self._processor.waiting or self._relay.waiting
        return waiting or ("" if self._membership.joined else "joining the group")

    async def _health(self, _: web.Request) -> web.Response:
        # Waiting for a server is healthy: a restart would not help.
        silent = time.monotonic() - self._refreshed_at
        stuck = silent > STUCK_SECONDS and self.brokers_answer and not self._processor.waiting
        return _answer(f"no batch has finished for {silent:.0f} s" if stuck else "")

    async def _ready(self, _: web.Request) -> web.Response:
        return _answer(self._why_not_ready())

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=render(self._registry), headers=headers)


def _answer(problem: str) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")


def _counter(name: str, text: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"stream_dq_{name}", text, labels=labels), values)


def _gauge(name: str, text: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"stream_dq_{name}", text, labels=labels), values)


def _filled(
    metric: CounterMetricFamily | GaugeMetricFamily, values: float | Mapping[Any, float]
) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric(list(map(str, key)) if isinstance(key, tuple) else [key], float(value))
    return metric
