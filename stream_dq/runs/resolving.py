"""Applies prepared batches to a state, and writes the events and the result."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import chain
from math import ceil
from random import Random
from typing import NamedTuple, TextIO

from stream_dq.engine.commit.meta import PUBLISHING
from stream_dq.engine.commit.rejects import rejects_among
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.sampling import sample_clusters
from stream_dq.engine.queries.status import Status
from stream_dq.engine.queries.twins import TwinCheck, TwinCounts
from stream_dq.engine.snapshot import read_whole
from stream_dq.engine.stages.prepare import Prepared
from stream_dq.events import EVENT_TYPES, Event, RejectEvent, encode
from stream_dq.files.writing import open_text
from stream_dq.reporting import QUIET, Reporter
from stream_dq.runs.export import export
from stream_dq.runs.outputs import Output

_LINES = {t: b'{"topic":"' + t.encode() + b'","key":%b,"value":%b}\n' for t in EVENT_TYPES}


class Resolved(NamedTuple):
    counts: Counter[str]
    status: Status
    stages: dict[str, float]
    twins: TwinCounts


def resolve(
    engine: Engine,
    batches: Iterable[Prepared],
    output: Output,
    durable: bool,
    reporter: Reporter = QUIET,
    twin_sample: float = 0,
) -> Resolved:
    """`twin_sample` is how many clusters to search for duplicates in duplicate-free sources."""
    store, counts, last = engine.store, Counter[str](), 0
    stopwatch = engine.writer.stopwatch
    # Events wait in a durable state until the files are whole, so a killed run loses none.
    engine.writer.keeps_events = durable and store.read("meta", [PUBLISHING]) == [None]
    with open_event_log(output, is_alone=not durable) as log:
        with reporter.progress("Matching", None) as advance:
            for batch in batches:
                applied = engine.apply_prepared(batch)
                counts += applied.counts
                if not engine.writer.keeps_events:
                    log.write(applied.events)
                stopwatch.lap("export")
                advance(applied.counts.total())
        stopwatch.start()
        while engine.writer.keeps_events and (entries := store.read_outbox(last, 1)):
            last, events = entries[0]
            log.write(events)

        def write(state: Engine) -> None:
            with reporter.progress("Writing", state.store.count("clusters")) as advance:
                export(state, output, advance, log.rejects.values(), log.goldens)

        read_whole(engine, write)
    stopwatch.lap("export")
    if last and store.read("meta", [PUBLISHING]) == [None]:
        store.trim_outbox(last)
    status = engine.status()
    twins = count_twins(engine, status.clusters, twin_sample, durable=durable)
    return Resolved(counts, status, dict(engine.seconds), twins)


@lru_cache(maxsize=1)
def twin_check(plan: Plan) -> TwinCheck:
    """A process resolves many parts with one plan."""
    return TwinCheck(plan)


def count_twins(engine: Engine, represented: int, wanted: float, *, durable: bool) -> TwinCounts:
    """Among about `wanted` of the engine's clusters, which stand for `represented` ones."""
    check, store = twin_check(engine.plan), engine.store
    if not (wanted and check.is_needed and represented):
        return TwinCounts.total([])
    if durable:
        sample = sample_clusters(store, represented, ceil(wanted))
    else:  # A part's ids start anywhere, so they cannot be drawn. But all its clusters are at hand.
        clusters = list(chain.from_iterable(engine.cluster_pages()))
        sample = Random(0).sample(clusters, min(ceil(wanted), len(clusters)))
    return check.count(store, sample, represented)


@contextmanager
def open_event_log(output: Output, is_alone: bool) -> Iterator["EventLog"]:
    with open_text(output.event_log) if output.event_log else nullcontext() as stream:
        yield EventLog(stream, is_alone)


class EventLog:
    def __init__(self, stream: TextIO | None, is_alone: bool) -> None:
        self.rejects: dict[bytes, RejectEvent] = {}
        self.goldens: dict[bytes | None, bytes | None] = {}
        """The latest of each cluster, if only this run writes to the state."""
        self._stream, self._is_alone = stream, is_alone

    def write(self, events: list[Event]) -> None:
        if self._stream:
            lines = [
                _LINES[topic]
                % (encode(key.decode("utf-8", "replace") if key else None), value or b"null")
                for topic, key, value in events
                if topic != "changelog"
            ]
            self._stream.buffer.write(b"".join(lines))
        if self._is_alone:
            self.goldens.update([(key, value) for topic, key, value in events if topic == "golden"])
        self.rejects.update({encode(reject): reject for reject in rejects_among(events)})
