"""Sending a file's records to their sources' topics."""

from collections import Counter
from collections.abc import Callable, Sequence

from stream_dq.errors import InputError, did_you_mean
from stream_dq.events import encode
from stream_dq.files.changes import default_source, read_changes
from stream_dq.files.columns import field_check
from stream_dq.files.ids import IdColumns, source_column
from stream_dq.files.options import UNSTATED, FileOptions
from stream_dq.files.reading import STANDARD_INPUT, open_table
from stream_dq.files.table import Input
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.documents import MAX_MESSAGE_BYTES
from stream_dq.kafka.feeds.keys import write_key
from stream_dq.kafka.sending import Sender
from stream_dq.kafka.topics import describe_topics, input_topics
from stream_dq.records import DELETED_FIELD, Change, Origin, Reject
from stream_dq.reporting import Advance, Warn, ignore, log_warning
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.model import Spec, sources_of

# A broker's default limit is on a whole batch, with its headers.
_MAX_BYTES = MAX_MESSAGE_BYTES - 1000


def load_file(
    connection: Connection,
    spec: Spec,
    path: Input,
    source: str | None = None,
    *,
    ids: Sequence[str] = (),
    options: FileOptions = UNSTATED,
    on_reject: Callable[[Reject], None],
    on_warning: Warn = log_warning,
    advance: Advance = ignore,
) -> Counter[str]:
    """How many records went to each topic. `source` overrides what the file says."""
    topics, sources = input_topics(spec), sources_of(spec)
    route = _router(list(topics), path, source, options)
    with connection.explained():
        describe_topics(connection.admin(), topics.values())
    sent: Counter[str] = Counter()
    own = {source: sources[source]} if source and sources[source].id_field else sources
    check = field_check(ColumnReader(spec), on_warning)
    items = read_changes(
        [path],
        need_ids=True,
        sources=own,
        ids=IdColumns(ids),
        on_warning=on_warning,
        options=options,
        check=lambda name, fields: check(route(name), fields),
    )
    with connection.explained(), Sender(connection) as sender:
        for number, item in enumerate(items, 1):
            if number % 1000 == 0:
                advance(1000)
            if isinstance(item, Reject):
                on_reject(item)
                continue
            name = route(item.source)
            key, value = write_key(item.id), _value(item, sources[name].id_field, spec)
            if len(key) + len(value or b"") > _MAX_BYTES:
                origin = item.origin or Origin(path.name, number)
                on_reject(Reject(origin, f"the record is larger than {_MAX_BYTES:,} bytes"))
                continue
            sender.send(topics[name], key, value)
            sent[topics[name]] += 1
    return sent


def _value(change: Change, id_field: str, spec: Spec) -> bytes | None:
    fields = {**change.fields, id_field: change.id} if id_field else change.fields
    if not change.deleted:
        return encode(fields)
    # A tombstone could carry neither the id nor the version.
    return encode({**fields, DELETED_FIELD: "true"}) if id_field or spec.version_field else None


def _router(
    known: list[str], path: Input, chosen: str | None, options: FileOptions
) -> Callable[[str], str]:
    """From the source that a row was read with to the spec's."""
    if chosen is not None and chosen not in known:
        raise InputError(f'the spec has no source "{chosen}". {did_you_mean(chosen, known)}')
    unnamed = None if chosen or len(known) > 1 else _source_without_column(path, options)

    def route(source: str) -> str:
        if chosen or source in known:
            return chosen or source
        if source == unnamed:
            return known[0]
        raise InputError(
            f'{path}: the spec has no source "{source}". {did_you_mean(source, known)} '
            "List it under [sources], or choose one for the whole file with --source."
        )

    return route


def _source_without_column(path: Input, options: FileOptions) -> str | None:
    """What `read_changes` calls the file's source, if no column names it."""
    if path == STANDARD_INPUT:
        return "stdin"
    with open_table(path, on_warning=ignore, options=options) as table:
        return None if source_column(table) else default_source(path)
