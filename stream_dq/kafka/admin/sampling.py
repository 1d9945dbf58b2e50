"""Topics' records, for profiling them or inferring a spec.

Messages without schemas do not say which numbers are dates. That is guessed here, once, and
written into the spec, so that workers decode each message as training did.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

from msgspec.structs import replace

from stream_dq.errors import InputError, RecordError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.decoder import (
    DECIMALS_ADVICE,
    MAX_EPOCH_DAYS,
    PADDED_BASE64,
    DecodedRow,
    Decoder,
)
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.feeds.unchanged import Filler
from stream_dq.kafka.feeds.wrapped import holds_json
from stream_dq.kafka.reading import origin_of, read_topic
from stream_dq.kafka.topics import require_named_topic
from stream_dq.learn.columns.headers import read_header
from stream_dq.learn.columns.types import guess_type
from stream_dq.learn.null_parents import without_null_parents
from stream_dq.records import Change, Origin, Reject
from stream_dq.reporting import Warn, log_warning
from stream_dq.spec.sources import DEFAULT_SOURCE, EpochUnit, Source

_ROWS_LOOKED_AT = 2000
_UNITS: list[tuple[float, float, EpochUnit]] = [
    (1e8, 1e10, "seconds"),
    (1e10, 1e13, "milliseconds"),
    (1e13, 1e16, "microseconds"),
    (1e16, 1e19, "nanoseconds"),
]
"""How far from 1970 a column's usual count lies, in each unit."""
_NAMES_A_TIME = re.compile(r"(?i:(?:^|_)(?:at|on|since|until|time|born))$|[a-z](?:At|On|Time)$")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){1,5}")


class TopicSample(NamedTuple):
    source: Source
    """The settings under which a worker reads the same records."""
    records: list[Change]
    is_partial: bool = False
    """Whether the topic has further messages."""


def sample_topics(
    brokers: str,
    topics: Sequence[str],
    limit: int,
    registry_url: str = "",
    warn: Warn = log_warning,
) -> dict[str, TopicSample]:
    """For each topic's source, the live records among its first `limit` messages."""
    connection, registry = Connection.from_environment(brokers), Registry(registry_url)
    with connection.explained():
        for topic in topics:
            require_named_topic(connection.admin(), topic)
    samples = {}
    for name, topic in _source_names(list(dict.fromkeys(topics))).items():
        messages = list(map(origin_of, islice(read_topic(connection, topic), limit + 1)))
        sample = sample_messages(name, topic, messages[:limit], registry, warn)
        samples[name] = sample._replace(is_partial=len(messages) > limit)
    return samples


def sample_messages(
    name: str, topic: str, messages: list[Origin], registry: Registry, warn: Warn
) -> TopicSample:
    rows = list(_some_rows(Decoder(name, Source(), registry), messages))
    bare = _columns([row for row in rows if row.from_connect and not row.has_schema])
    is_mongo = _is_mongo(rows, messages, registry)
    source = Source(topic, id_field="_id" if is_mongo else "", epochs=_epochs(rows, bare))
    inside = [f"{column}.*" for column, values in _columns(rows).items() if _are_objects(values)]
    decoder = Decoder(name, source, registry, paths=inside)
    keyed = [each if each.key else _with_own_key(each) for each in messages]
    items = Filler(decoder, lambda _: {}, lambda _: keyed).decode(keyed)
    latest = {item.id: item for item in items if isinstance(item, Change)}
    records = [change for change in latest.values() if not change.deleted]
    if rejects := [item for item in items if isinstance(item, Reject)]:
        if not latest:
            raise InputError(f"no message of {topic} can be read. The first: {rejects[0].reason}.")
        warn(f"{topic}: {len(rejects):,} messages were left out. The first: {rejects[0].reason}.")
    if not source.id_field and any(_has_own_key(each) for each in records):
        warn(f"{topic}: some messages have no key. Workers need the source's id_field for those.")
    if bare:
        dates = ", ".join(f"{c} ({unit})" for c, unit in source.epochs.items() if unit != "none")
        warn(
            f"{topic} has no schemas, so dates are counts from 1970. Read as such: "
            f"{dates or 'none'}. If that is wrong, correct the source's epochs."
        )
    for column in [column for column, values in bare.items() if _are_base64(values)]:
        warn(f'{topic}: "{column}" holds decimals in base64, and is left out. {DECIMALS_ADVICE}')
        for record in records:
            record.fields.pop(column, None)
    _drop_repeated_ids(records)
    return TopicSample(source, without_null_parents(records))  # `investigate` reads these too.


def _drop_repeated_ids(records: list[Change]) -> None:
    """A file's `id` is not among its fields, so a spec that read it would not fit a dump."""
    names = {name for record in records for name in record.fields if name.casefold() == "id"}
    for name in names:
        if all(record.fields.get(name, record.id) == record.id for record in records):
            for record in records:
                record.fields.pop(name, None)


def _source_names(topics: list[str]) -> dict[str, str]:
    """Debezium's topics end in their tables' names."""
    if len(topics) == 1:
        return {DEFAULT_SOURCE: topics[0]}
    ends = [topic.rpartition(".")[2] for topic in topics]
    are_distinct = all(ends) and len(set(ends)) == len(ends)
    return dict(zip(ends if are_distinct else topics, topics, strict=True))


def _with_own_key(message: Origin) -> Origin:
    """The id may be in a field, which only a spec could name."""
    return replace(message, key=_own_key(message.partition, message.offset))


def _has_own_key(change: Change) -> bool:
    return bool((at := change.origin) and at.key == _own_key(at.partition, at.offset))


def _own_key(partition: int | None, offset: int) -> bytes:
    return f"partition {partition}, offset {offset}".encode()


def _some_rows(decoder: Decoder, messages: list[Origin]) -> Iterator[DecodedRow]:
    for message in messages[:: len(messages) // _ROWS_LOOKED_AT + 1]:
        with suppress(RecordError):
            row = decoder.read_row(message)
            if not row.deleted and row.values.get("__deleted") not in (True, "true"):
                yield row


def _columns(rows: Sequence[DecodedRow]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in row.values.items():
            if type(name) is str and value not in (None, "", Source().unavailable):
                columns.setdefault(name, []).append(value)
    return columns


def _is_mongo(rows: Sequence[DecodedRow], messages: list[Origin], registry: Registry) -> bool:
    """Whether the keys hold the rows' `_id`. In a table, that may be a column like any other."""
    if not rows or not all(row.from_debezium and "_id" in row.values for row in rows):
        return False
    decoder = Decoder(DEFAULT_SOURCE, Source(id_field="_id"), registry)
    for each in messages[:_ROWS_LOOKED_AT]:
        item = decoder.decode(each)
        if isinstance(item, Change) and item.id != decoder.id_in_key(each):
            return False
    return True


def _epochs(rows: Sequence[DecodedRow], bare: Mapping[str, list[Any]]) -> dict[str, EpochUnit]:
    """Workers take a small number in a date field for days, unless its unit is "none"."""
    epochs: dict[str, EpochUnit] = {}
    for name, values in _columns([row for row in rows if row.from_connect]).items():
        if all(type(value) is int for value in values):
            unit = _unit(name, values) if name in bare else "none"
            if unit != "none" or min(map(abs, values)) < MAX_EPOCH_DAYS:
                epochs[name] = unit
    return epochs


def _unit(name: str, counts: list[int]) -> EpochUnit:
    header, usual = read_header(name), median(map(abs, counts))
    is_time = "date" in header.hints or bool(_NAMES_A_TIME.search(name))
    if usual >= MAX_EPOCH_DAYS:
        fitting = [unit for low, high, unit in _UNITS if low <= usual < high]
        return fitting[0] if fitting and (is_time or header.has("birth", "handling")) else "none"
    are_parts = all(1800 <= n <= 2100 for n in counts) or all(0 <= n <= 366 for n in counts)
    is_date = is_time or guess_type(name, list(map(str, counts))) == "date"
    return "days" if is_date and not are_parts and usual < 50_000 else "none"


def _are_objects(values: list[Any]) -> bool:
    return all(type(each) is str and holds_json(each) for each in values)


def _are_base64(values: list[Any]) -> bool:
    """Three or six bytes need no padding, but unlike a word they mix digits and letter cases."""
    if not all(
        type(v) is str and (_BASE64.fullmatch(v) or PADDED_BASE64.fullmatch(v)) for v in values
    ):
        return False
    mixed = [v for v in values if not (v.isupper() or v.islower() or v.istitle() or v.isdigit())]
    is_random = len(set(mixed)) >= 10 and len(mixed) > len(values) / 2 and len(values[0]) <= 8
    return any(v.endswith("=") for v in values) or (is_random and not "".join(values).isalpha())
