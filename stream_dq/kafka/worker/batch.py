"""What the consumer hands to the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from stream_dq.kafka.reading import Partition
from stream_dq.records import Headers


class Fetched(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...
    @property
    def timestamp(self) -> int: ...


@dataclass
class Batch:
    messages: Mapping[Partition, Sequence[Fetched]] = field(repr=False)
    spans: dict[Partition, tuple[int, int]]
    """Where each partition's part starts, and the offset after it. Parts follow without a gap."""

    def pieces(self, max_bytes: int) -> Iterator["Batch"]:
        """The same messages in order, cut wherever their keys and values pass `max_bytes`."""
        messages: dict[Partition, Sequence[Fetched]] = {}
        spans, size = {}, 0
        for partition, (start, end) in self.spans.items():
            found, first = self.messages.get(partition, ()), 0
            for index, each in enumerate(found):
                if size > max_bytes:
                    messages[partition], spans[partition] = found[first:index], (start, each.offset)
                    yield Batch(messages, spans)
                    messages, spans, size, first, start = {}, {}, 0, index, each.offset
                size += len(each.key or b"") + len(each.value or b"")
            messages[partition], spans[partition] = found[first:], (start, end)
        yield Batch(messages, spans)
