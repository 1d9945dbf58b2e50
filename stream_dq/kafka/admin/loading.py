"""Sending files' records to their sources' topics."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, did_you_mean
from stream_dq.events import encode
from stream_dq.files.changes import check_ids, default_source, read_changes
from stream_dq.files.columns import field_check
from stream_dq.files.ids import IdColumns, source_column
from stream_dq.files.options import FileOptions
from stream_dq.files.reading import STANDARD_INPUT, open_table
from stream_dq.files.table import Input
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.admin.holdings import held_records
from stream_dq.kafka.admin.rejects import rejected_records
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.documents import MAX_MESSAGE_BYTES
from stream_dq.kafka.feeds.keys import write_key
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.sending import Sender
from stream_dq.kafka.topics import describe_topics, input_topics
from stream_dq.records import DELETED_FIELD, Change, Origin, Ref, Reject
from stream_dq.reporting import Reporter, Warn, ignore
from stream_dq.runs.feeding import rereadable
from stream_dq.runs.replacing import (
    Export,
    Item,
    Limits,
    lacking_records,
    refuse_doubts,
    with_deletes,
)
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.loading import check_name, load_spec
from stream_dq.spec.model import DEFAULT_NAME, Spec, sources_of

# A broker's default limit is on a whole batch, with its headers.
_MAX_BYTES = MAX_MESSAGE_BYTES - 1000

Route = Callable[[str], str]
"""From the source that a row was read with to the spec's."""


def spec_in_use(
    connection: Connection, path: Path | None, state: str | None, name: str | None
) -> Spec:
    """The one that is given, or else the state's, or else the one that the workers published."""
    if path:
        check_name(spec := load_spec(path), name)
        return spec
    if state:
        with Engine.open(None, state, name) as engine:
            return engine.spec
    name = name or DEFAULT_NAME
    if (logged := Changelog(connection, Spec(fields={}, name=name)).spec) is None:
        raise InputError(f'no worker has published a spec named "{name}" yet. Give --spec.')
    return logged


class Loader:
    """`source` overrides what the files say."""

    def __init__(
        self,
        connection: Connection,
        spec: Spec,
        source: str | None,
        ids: Sequence[str],
        options: FileOptions,
        reporter: Reporter,
        on_reject: Callable[[Reject], None],
    ) -> None:
        self.sent = Counter[str]()
        """How many messages went to each topic."""
        self._connection, self._spec, self._source = connection, spec, source
        self._ids, self._options = IdColumns(ids), options
        self._reporter, self._on_reject = reporter, on_reject
        self._topics, self._sources = input_topics(spec), sources_of(spec)

    def load(self, paths: Sequence[Input]) -> None:
        self._send(self._read_all(self._routes(paths)))

    def replace(self, given: Sequence[Input], limits: Limits, registry: Registry) -> int:
        """Also delete the records of their sources that the files lack, and give how many.

        A delete has its record's key, so it follows that record's earlier messages.
        """
        with rereadable(given) as paths:
            routes, exports = self._routes(paths), []
            for path, route in routes.items():
                source = self._source_without_rows(path, route)
                items = self._read(path, route, refuse_doubts)
                exports.append(Export(str(path), source, items, isinstance(path, Path)))
            with self._reporter.progress("Comparing", None):
                unaccepted = rejected_records(self._connection, self._spec, registry)
                held = held_records(self._connection, Plan(self._spec), registry)
                held = _crossing_off(held, unaccepted)
                lacking = lacking_records(exports, held, limits, self._reporter.warn)
            items = with_deletes(self._read_all(routes), lacking)
            self._send(_superseding(items, unaccepted, {each.source for each in exports}))
        return len(lacking)

    def _routes(self, paths: Sequence[Input]) -> dict[Input, Route]:
        """Whatever can be refused before anything is sent is refused here."""
        known, is_alone = list(self._topics), len(paths) == 1
        routes = {p: _router(known, p, self._source, self._options, is_alone) for p in paths}
        check_ids(paths, self._ids, self._options)
        with self._connection.explained():
            describe_topics(self._connection.admin(), self._topics.values())
        return routes

    def _source_without_rows(self, path: Input, route: Route) -> str:
        source = self._source or _source_without_column(path, self._options)
        return route(source) if source else ""

    def _read_all(self, routes: dict[Input, Route]) -> Iterator[Change | Reject]:
        for path, route in routes.items():
            yield from self._read(path, route, self._reporter.warn)

    def _read(self, path: Input, route: Route, warn: Warn) -> Iterator[Change | Reject]:
        """Each change has the spec's name for its source."""
        sources, check = self._sources, field_check(ColumnReader(self._spec), warn)
        if self._source and sources[self._source].id_field:
            sources = {self._source: sources[self._source]}
        for item in read_changes(
            [path],
            need_ids=True,
            sources=sources,
            ids=self._ids,
            on_warning=warn,
            options=self._options,
            check=lambda name, fields: check(route(name), fields),
        ):
            if isinstance(item, Change):
                item.source = route(item.source)
            yield item

    def _send(self, items: Iterator[Change | Reject]) -> None:
        with (
            self._reporter.progress("Loading", None) as advance,
            self._connection.explained(),
            Sender(self._connection) as sender,
        ):
            for number, item in enumerate(items, 1):
                if number % 1000 == 0:
                    advance(1000)
                if isinstance(item, Reject):
                    self._on_reject(item)
                    continue
                key = write_key(item.id)
                value = _value(item, self._sources[item.source].id_field, self._spec)
                if len(key) + len(value or b"") > _MAX_BYTES:
                    origin = item.origin or Origin(item.source, number)
                    self._on_reject(
                        Reject(origin, f"the record is larger than {_MAX_BYTES:,} bytes")
                    )
                    continue
                sender.send(topic := self._topics[item.source], key, value)
                self.sent[topic] += 1


def _crossing_off(held: Iterator[Ref], unaccepted: set[Ref]) -> Iterator[Ref]:
    for ref in held:
        unaccepted.discard(ref)
        yield ref


def _superseding(items: Iterator[Item], unaccepted: set[Ref], sources: set[str]) -> Iterator[Item]:
    """Also delete records that were only ever rejected, or `rejects replay` would add them."""
    for item in items:
        if isinstance(item, Change):
            sources.add(item.source)
            unaccepted.discard(Ref(item.source, item.id))
        yield item
    yield from with_deletes((), {ref for ref in unaccepted if ref.source in sources})


def _value(change: Change, id_field: str, spec: Spec) -> bytes | None:
    fields = {**change.fields, id_field: change.id} if id_field else change.fields
    if not change.deleted:
        return encode(fields)
    # A tombstone could carry neither the id nor the version.
    return encode({**fields, DELETED_FIELD: "true"}) if id_field or spec.version_field else None


def _router(
    known: list[str], path: Input, chosen: str | None, options: FileOptions, is_alone: bool
) -> Route:
    """Only a file that `is_alone` can have any name, or two systems' ids might fall together."""
    if chosen is not None and chosen not in known:
        raise InputError(f'the spec has no source "{chosen}". {did_you_mean(chosen, known)}')
    is_named_by_spec = is_alone and len(known) == 1
    unnamed = None if chosen else _source_without_column(path, options)

    def route(source: str) -> str:
        if chosen or source in known:
            return chosen or source
        if source == unnamed and is_named_by_spec:
            return known[0]
        raise InputError(
            f'{path}: the spec has no source "{source}". {did_you_mean(source, known)} '
            "List it under [sources], or choose one for the whole file with --source."
        )

    if unnamed and not is_alone:
        route(unnamed)
    return route


def _source_without_column(path: Input, options: FileOptions) -> str | None:
    """What `read_changes` calls the file's source, if no column names it."""
    if isinstance(path, Path) and (path == STANDARD_INPUT or path.is_fifo()):
        return default_source(path)  # A pipe can be read only once.
    with open_table(path, on_warning=ignore, options=options) as table:
        return None if source_column(table) else default_source(path)
