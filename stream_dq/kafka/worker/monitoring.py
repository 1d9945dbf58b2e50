"""What a worker's health, readiness and metrics say."""

import logging
import socket
import time
from collections.abc import Iterator
from typing import Protocol, Self

from prometheus_client.core import Metric

from stream_dq.engine.quality.rates import alarm_in_words
from stream_dq.engine.queries.status import Rate
from stream_dq.kafka.monitoring import Monitor, counter, gauge
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.relay.relay import Relay
from stream_dq.kafka.worker.processor import Processor

WARNING_SECONDS = 3600
"""How often the log repeats that the spec no longer fits the state."""
_RATE_LABELS = ("source", "field", "measure")

log = logging.getLogger(__name__)


class Membership(Protocol):
    @property
    def joined(self) -> bool: ...
    def ends(self) -> dict[Partition, int]: ...


class WorkerMonitor(Monitor):
    """A request never waits for the engine: it reads what `refresh` last saw."""

    def __init__(self, processor: Processor, relay: Relay, listener: socket.socket) -> None:
        super().__init__(listener)
        self.brokers_answer = True
        self._processor = processor
        self._relay = relay
        self._warned: dict[tuple[bool, int], float] = {}
        self._rates: dict[tuple[str, str, str], Rate] = {}
        self._started_at = int(time.time())
        self.refresh()

    def refresh(self) -> None:
        """Runs on the engine's thread."""
        self._status = self._processor.engine.checked_status()
        self._refreshed_at = now = time.monotonic()
        self._take_rates(self._status.rates)
        fit = self._status.fit
        if fit and fit.warnings:
            found = fit.outgrown, len(fit.warnings)
            if found not in self._warned or now - self._warned[found] > WARNING_SECONDS:
                self._warned[found] = now
                for warning in fit.warnings:
                    log.warning("%s", warning)

    def _take_rates(self, rates: list[Rate]) -> None:
        """Each alarm is logged once, even one that began and ended since the last look."""
        earlier = self._rates
        self._rates = {(each.source, each.field, each.measure): each for each in rates}
        for key, rate in self._rates.items():
            before = earlier.get(key)
            if before:
                is_new = not before.is_alarming and rate.last_alarm != before.last_alarm
            else:
                is_new = bool(rate.last_alarm and rate.last_alarm.timestamp() >= self._started_at)
            if is_new or (rate.is_alarming and not (before and before.is_alarming)):
                log.warning("%s", alarm_in_words(rate))

    def watching(self, membership: Membership) -> Self:
        self._membership = membership
        return self

    def metrics(self) -> Iterator[Metric]:
        processor, status = self._processor, self._status
        engine = processor.engine
        seconds = {**engine.seconds, "decode": processor.decode_seconds}
        lag = {
            each: max(end - processor.applied.get(each, 0), 0)
            for each, end in self._membership.ends().items()
        }
        yield counter("records", "Input messages.", dict(processor.outcomes), "outcome")
        yield counter("stage_seconds", "Time spent.", seconds, "stage")
        yield counter("field_problems", "Bad values.", dict(engine.quality), "problem", "field")
        yield counter("retried", "Changes decided again after a collision.", engine.retried)
        yield counter("events_published", "Events relayed.", self._relay.events_published)
        yield counter("relay_cpu_seconds", "CPU of the relay's thread.", self._relay.cpu_seconds)
        yield gauge("lag", "Offsets not yet applied.", lag, "topic", "partition")
        yield gauge("relay_active", "1 if this worker runs the relay.", self._relay.active)
        yield gauge("outbox_events", "Events waiting for the relay.", status.outbox)
        yield gauge("live_records", "Records in the state.", status.records)
        yield gauge("clusters", "Clusters in the state.", status.clusters)
        yield gauge("reviews", "Pairs waiting for review.", status.reviews)
        yield gauge(
            "unresolved_references", "References to no live record.", status.unresolved_references
        )
        yield gauge("overflowed_keys", "Keys held by too many profiles.", status.overflowed_keys)
        yield gauge(
            "common_values", "Values that many entities hold.", status.common_values, "field"
        )
        yield from self._rate_metrics()
        if fit := status.fit:
            drifted = {(each.source, each.field, each.measure): 1 for each in fit.drift}
            yield gauge("outgrown", "1 if the state has outgrown its spec.", fit.outgrown)
            yield gauge("drift", "Shares far from training's.", drifted, *_RATE_LABELS)

    def _rate_metrics(self) -> Iterator[Metric]:
        rates = self._rates.items()
        recent = {key: each.recent for key, each in rates if each.recent is not None}
        usual = {key: each.usual for key, each in rates if each.usual is not None}
        alarming = {key: 1 for key, each in rates if each.is_alarming}
        last = {key: each.last_alarm.timestamp() for key, each in rates if each.last_alarm}
        yield gauge("recent_rate", "Among a source's latest records.", recent, *_RATE_LABELS)
        yield gauge("usual_rate", "Among a source's earlier records.", usual, *_RATE_LABELS)
        yield gauge("alarm", "1 while the latest records are bad.", alarming, *_RATE_LABELS)
        yield gauge("last_alarm_timestamp_seconds", "When they last were.", last, *_RATE_LABELS)

    def why_not_ready(self) -> str:
        if not self.brokers_answer:
            return "Kafka does not answer"
        waiting = self._processor.waiting or self._relay.waiting
        return waiting or ("" if self._membership.joined else "joining the group")

    def seconds_without_progress(self) -> float:
        if self._processor.waiting or not self.brokers_answer:
            return 0
        return time.monotonic() - self._refreshed_at
