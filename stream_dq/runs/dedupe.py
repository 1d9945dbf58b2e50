"""The engine over files."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.engine.engine import Engine
from stream_dq.engine.identity import PUBLISHING
from stream_dq.engine.plan import Plan
from stream_dq.engine.rows import decode_reject
from stream_dq.engine.status import Status
from stream_dq.events import Event, RejectEvent, encode
from stream_dq.files.changes import read_changes
from stream_dq.files.writing import open_text
from stream_dq.learn.infer import infer_spec
from stream_dq.records import Change
from stream_dq.runs.export import export
from stream_dq.runs.feeding import check_files, prepared_batches, rereadable
from stream_dq.runs.reporting import QUIET, Reporter
from stream_dq.spec.loading import load_spec
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import Source
from stream_dq.store.opening import state_names

BATCH_SIZE = 20_000


class Summary(Struct):
    counts: dict[str, int]
    """This run's records, by outcome."""
    status: Status
    inferred_spec: str | None
    seconds: float
    stages: dict[str, float]


def dedupe(
    files: Sequence[Path],
    out: Path,
    spec_path: Path | None = None,
    state: str | None = None,
    *,
    name: str | None = None,
    batch_size: int = BATCH_SIZE,
    duplicate_free: bool = False,
    reporter: Reporter = QUIET,
) -> Summary:
    started, inferred = time.monotonic(), None
    with rereadable(files) as paths:
        if spec_path:
            spec = load_spec(spec_path)
        elif state and (names := state_names(state)) and (name is None or name in names):
            with Engine.open(None, state, name) as engine:
                spec = engine.spec
        else:
            inferred = out / "spec.toml"
            spec = _infer(paths, inferred, name or "dq", duplicate_free, bool(state), reporter)
        if duplicate_free and not inferred:
            spec = _duplicate_free(spec, paths)
        plan = Plan(spec)
        check_files(plan, paths, bool(state), reporter.warn)
        with Engine.open(plan, state) as engine:
            counts = _resolve(engine, paths, out, batch_size, bool(state), reporter)
            stages = {stage: round(seconds, 3) for stage, seconds in engine.seconds.items()}
            seconds = round(time.monotonic() - started, 3)
            return Summary(
                dict(counts), engine.status(), str(inferred) if inferred else None, seconds, stages
            )


def _resolve(
    engine: Engine, paths: list[Path], out: Path, batch_size: int, durable: bool, reporter: Reporter
) -> Counter[str]:
    store, counts, last = engine.store, Counter[str](), 0
    # Events wait in a durable state until the files are whole, so a killed run loses none.
    engine.writer.keeps_events = durable and store.read("meta", [PUBLISHING]) == [None]
    with open_text(out / "events.jsonl") as stream:
        log = _EventLog(stream.buffer)
        with reporter.progress("Matching", None) as advance:
            for batch in prepared_batches(engine.plan, paths, batch_size, durable, reporter.warn):
                applied = engine.apply_prepared(batch)
                counts += applied.counts
                if not engine.writer.keeps_events:
                    log.write(applied.events)
                advance(applied.counts.total())
        while engine.writer.keeps_events and (entries := store.read_outbox(last, 1)):
            last, events = entries[0]
            log.write(events)
        with reporter.progress("Writing", store.count("clusters")) as advance:
            engine.writer.stopwatch.start()
            export(engine, out, advance, log.rejects.values())
            engine.writer.stopwatch.lap("export")
    if last and store.read("meta", [PUBLISHING]) == [None]:
        store.trim_outbox(last)
    return counts


class _EventLog:
    def __init__(self, stream: BinaryIO) -> None:
        self.rejects: dict[bytes, RejectEvent] = {}
        self._stream = stream

    def write(self, events: list[Event]) -> None:
        self._stream.writelines(
            [
                b'{"topic":"%s","key":%s,"value":%s}\n'
                % (
                    topic.encode(),
                    encode(key.decode(errors="replace") if key else None),
                    value or b"null",
                )
                for topic, key, value in events
            ]
        )
        for value in [value for topic, _, value in events if topic == "rejects" and value]:
            self.rejects[value] = decode_reject(value)


def _infer(
    paths: list[Path],
    path: Path,
    name: str,
    duplicate_free: bool,
    durable: bool,
    reporter: Reporter,
) -> Spec:
    earlier = path.read_bytes() if path.is_file() else None
    with reporter.progress("Learning", None):
        changes = _changes(paths, need_ids=durable)
        warnings = infer_spec(changes, path, name=name, duplicate_free=duplicate_free)
    if earlier is not None and earlier != path.read_bytes():
        kept = path.with_name("spec.previous.toml")
        kept.write_bytes(earlier)
        warnings.append(f"{path} is new, and the one before is now {kept}. Use --spec to keep one.")
    for warning in warnings:
        reporter.warn(warning)
    return load_spec(path)


def _duplicate_free(spec: Spec, paths: list[Path]) -> Spec:
    names = [*spec.sources, *sorted({change.source for change in _changes(paths)})]
    sources = {
        each: replace(spec.sources.get(each, Source()), duplicate_free=True) for each in names
    }
    return replace(spec, sources=sources)


def _changes(paths: list[Path], need_ids: bool = False) -> Iterator[Change]:
    """Warnings and rejects are left to the reading that resolves the records."""
    items = read_changes(paths, need_ids=need_ids, on_warning=lambda _: None)
    return (item for item in items if isinstance(item, Change))
