"""Which messages have been applied. This one check covers replays, zombies and double commits."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, msgpack

from stream_dq.records import Origin
from stream_dq.store.base import Store, pack

Partition = tuple[str, int]
Spans = Mapping[Partition, tuple[int, int]]
"""For each partition, where a batch's fetch began and the next offset after the batch."""

OFFSET_PREFIX = b"offset "


class Progress(Struct, array_like=True):
    """Everything below the watermark is applied, and these offsets above it."""

    watermark: int
    above: set[int] = set()


decode_progress = msgpack.Decoder(Progress).decode


def offset_key(partition: Partition) -> bytes:
    return OFFSET_PREFIX + f"{partition[0]}:{partition[1]}".encode()


def stored_progress(store: Store) -> dict[str, Progress]:
    """By `topic:partition`."""
    return {
        key.removeprefix(OFFSET_PREFIX).decode(): decode_progress(row)
        for rows in store.scan("meta")
        for key, row in rows
        if key.startswith(OFFSET_PREFIX)
    }


class Offsets:
    """The stored progress of one batch's partitions."""

    def __init__(self, spans: Spans, rows: Mapping[bytes, bytes]) -> None:
        self._spans = spans
        self._progress: dict[tuple[str, int | None], Progress] = {}
        for partition, (start, _) in spans.items():
            row = rows.get(offset_key(partition))
            self._progress[partition] = decode_progress(row) if row else Progress(start)

    def is_applied(self, origin: Origin | None) -> bool:
        progress = origin and self._progress.get((origin.place, origin.partition))
        if not origin or not progress:
            return False
        return origin.offset < progress.watermark or origin.offset in progress.above

    def after(
        self, batch: Iterable[Origin | None], lost: Iterable[Origin | None]
    ) -> dict[bytes, bytes | None]:
        """The rows to store when all of the batch is applied but its `lost` messages."""
        offsets, waiting = self._by_partition(batch), self._by_partition(lost)
        rows: dict[bytes, bytes | None] = {}
        for partition, (start, end) in self._spans.items():
            progress = self._progress[partition]
            watermark = progress.watermark
            # Transactions and compaction leave gaps, so only a fetch can vouch for a range.
            if start <= watermark:
                watermark = max(watermark, min(waiting[partition], default=end))
            applied = progress.above | (offsets[partition] - waiting[partition])
            above = {offset for offset in applied if offset >= watermark}
            rows[offset_key(partition)] = pack(Progress(watermark, above))
        return rows

    def _by_partition(
        self, origins: Iterable[Origin | None]
    ) -> dict[tuple[str, int | None], set[int]]:
        found: dict[tuple[str, int | None], set[int]] = {each: set() for each in self._spans}
        for origin in origins if found else ():
            if origin and (offsets := found.get((origin.place, origin.partition))) is not None:
                offsets.add(origin.offset)
        return found
