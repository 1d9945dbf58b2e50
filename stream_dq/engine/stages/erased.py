"""Keeps a forgotten record out, when a message that was sent before its erasure arrives.

Offsets decide wherever they can. An erasure that could ask Kafka knows where each partition ended.
One that could not knows only how far the input had been read, and the next worker to run notes
where it ends then. Only for the messages between those two offsets do clocks decide.
"""

import time
from collections.abc import Sequence
from hashlib import blake2b

from stream_dq.engine.commit.meta import HAS_ERASURES, PUBLISHING
from stream_dq.engine.commit.rows import NO_ENTRY, ErasureMark
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import PreparedRecord, sent_id
from stream_dq.engine.stages.versions import is_older
from stream_dq.records import Origin

ERASED = "erased"
"""The kind of event that has the relay clear a record's key from its source's own topic."""
_CLOCK_TOLERANCE_MS = 1_000
"""Clocks that are kept in step differ by less."""


def mark_key(record_key: bytes) -> bytes:
    """An id may be an e-mail address, so it is not kept in the clear."""
    return blake2b(record_key, digest_size=16).hexdigest().encode()


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def was_sent_before(mark: ErasureMark, origin: Origin) -> bool:
    if origin.partition is None:
        return False
    place = f"{origin.place}:{origin.partition}"
    offset = origin.offset if origin.replays is None else origin.replays
    if offset < mark.offsets.get(place, 0):
        return True
    if not mark.when or (place in mark.ends and offset >= mark.ends[place]):
        return False
    # A stamp that lies in the future tells nothing, and in doubt the erasure holds.
    is_ahead = origin.timestamp > now_ms() + _CLOCK_TOLERANCE_MS
    return origin.timestamp <= mark.when or is_ahead or origin.replays is not None


def clear_from_input(plan: Plan, tx: Transaction, record: PreparedRecord) -> None:
    if tx.meta.get(PUBLISHING) and record.id == sent_id(plan, record.id):
        tx.emit(record.key, [(ERASED, record.key, None)])


def without_erased(
    plan: Plan, tx: Transaction, records: Sequence[PreparedRecord]
) -> Sequence[PreparedRecord]:
    if not tx.meta.get(HAS_ERASURES):
        return records
    keys = [mark_key(record.key) for record in records]
    marks, kept = tx.erasures.read(keys), []
    for key, record in zip(keys, records, strict=True):
        if key not in marks or not _is_replay(plan, marks[key], record):
            kept.append(record)
        elif record.id == sent_id(plan, record.id):
            tx.count(record.key, "ignored")
            # It may have reached the topic after the erasure's own tombstone.
            is_message = record.origin is not None and record.origin.partition is not None
            if is_message and record.member and not (tx.records.get(record.key) or NO_ENTRY).node:
                clear_from_input(plan, tx, record)
    return kept


def _is_replay(plan: Plan, mark: ErasureMark, record: PreparedRecord) -> bool:
    if record.origin and was_sent_before(mark, record.origin):
        return True
    version = mark.versions.get(plan.spec.version_field)
    return bool(version and record.version and not is_older(version, record.version))
