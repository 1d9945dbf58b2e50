"""What the consumer hands to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from stream_dq.kafka.reading import Partition


class Fetched(Protocol):
    offset: int
    key: bytes | None
    value: bytes | None


@dataclass
class Batch:
    messages: dict[Partition, Sequence[Fetched]] = field(repr=False)
    spans: dict[Partition, tuple[int, int]]
    """Where each partition's part starts, and the offset after it. Parts follow without a gap."""
