"""Keeps a forgotten record out, when what was read before its erasure comes again."""

from collections.abc import Sequence
from hashlib import blake2b

from stream_dq.engine.commit.meta import HAS_ERASURES
from stream_dq.engine.commit.rows import ErasureMark
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import PreparedRecord, sent_id
from stream_dq.engine.stages.versions import is_older
from stream_dq.records import Origin


def mark_key(record_key: bytes) -> bytes:
    """An id may be an e-mail address, so it is not kept in the clear."""
    return blake2b(record_key, digest_size=16).hexdigest().encode()


def was_read_before(mark: ErasureMark, origin: Origin) -> bool:
    return origin.offset < mark.offsets.get(f"{origin.place}:{origin.partition}", 0)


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
    return kept


def _is_replay(plan: Plan, mark: ErasureMark, record: PreparedRecord) -> bool:
    if record.origin and was_read_before(mark, record.origin):
        return True
    version = mark.versions.get(plan.spec.version_field)
    return bool(version and record.version and not is_older(version, record.version))
