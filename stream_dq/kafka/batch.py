"""What the consumer hands to the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from stream_dq.kafka.reading import Partition


class Fetched(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


@dataclass
class Batch:
    messages: Mapping[Partition, Sequence[Fetched]] = field(repr=False)
    spans: dict[Partition, tuple[int, int]]
    """Where each partition's part starts, and the offset after it. Parts follow without a gap."""
