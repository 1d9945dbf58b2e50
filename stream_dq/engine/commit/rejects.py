"""Input that was not accepted: its event carries the bytes, and the state keeps only the reason."""

from collections.abc import Iterable

from stream_dq.engine.commit.rows import REJECTS
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.stages.limits import MAX_REJECT_BYTES
from stream_dq.events import Event, RejectEvent, encode
from stream_dq.records import Reject


def write_reject(tx: Transaction, reject: Reject) -> None:
    origin = reject.origin
    key, value = (part and part[:MAX_REJECT_BYTES] for part in (origin.key, origin.value))
    truncated = (key, value) != (origin.key, origin.value)
    headers = list(origin.headers)
    if sum(len(name) + len(data or b"") for name, data in headers) > MAX_REJECT_BYTES:
        headers, truncated = [], True
    event = RejectEvent(
        reject.reason,
        origin.place,
        origin.partition,
        origin.offset,
        key,
        value,
        truncated,
        headers=headers,
    )
    tx.rejects.write(reject_key(event), event.without_input())
    tx.emit(NO_UNIT, [("rejects", key, encode(event))])
    tx.count(NO_UNIT, "rejected")


def reject_key(reject: RejectEvent) -> bytes:
    return f"{reject.origin}:{reject.partition or 0}:{reject.offset:020d}".encode()


def rejects_among(events: Iterable[Event]) -> list[RejectEvent]:
    return [REJECTS.decode(value) for topic, _, value in events if topic == "rejects" and value]
