"""A topic's records, for profiling them or inferring a spec."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from stream_dq.errors import InputError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import origin_of, read_topic
from stream_dq.records import Change, Reject
from stream_dq.spec.sources import DEFAULT_SOURCE, Source


def sample_topic(brokers: str, topic: str, limit: int, registry_url: str = "") -> Iterator[Change]:
    """The live records among the topic's first `limit` messages, each in its latest version."""
    registry = Registry(registry_url)
    decoder = Decoder(DEFAULT_SOURCE, Source(), registry)
    items = []
    for message in islice(read_topic(Connection.from_environment(brokers), topic), limit):
        origin = origin_of(message)
        if not origin.key:
            # The id may be in a field, which only a spec could name.
            key = f"{origin.partition}-{origin.offset}".encode()
            origin = replace(origin, key=key)
        items.append(decoder.decode(origin))
    decoder.fill_unavailable(items, lambda _: {})
    latest = {item.id: item for item in items if isinstance(item, Change)}
    if not latest and items and isinstance(first := items[0], Reject):
        raise InputError(f"no message of {topic} can be read. The first: {first.reason}.")
    return (change for change in latest.values() if not change.deleted)
