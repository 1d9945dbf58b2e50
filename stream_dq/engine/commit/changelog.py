"""The changelog: all that a lost state is made again from, apart from decisions and cluster ids.

It is one compacted topic. A record is under its key, and the state's own rows are under keys that
start with ":", as no record's does. Both go through the outbox with the commit that wrote them, so
whatever has been published is the state as it stood after some commit.
"""

from collections import Counter

from msgspec import json

from stream_dq.engine.commit.meta import IDENTITY, NOTE_PREFIX, decode_identity
from stream_dq.engine.commit.offsets import OFFSET_PREFIX
from stream_dq.engine.commit.rows import Entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.events import ChangelogEvent, Event, encode
from stream_dq.records import StoredRecord
from stream_dq.store.base import Commit, Store

OUTCOMES = ("inserted", "updated", "deleted", "ignored", "rejected")

OWN_PREFIX = b":"
COUNTERS = b":counters"
ERASURE_PREFIX = b":erasure "
COMPLETE = NOTE_PREFIX + b"changelog"
"""The id of the topic that has been given every record. Written after the last of them."""
PARTITIONS = NOTE_PREFIX + b"changelog partitions"
"""The topic's id, and how many partitions it had when it was first written to."""
FINGERPRINT = NOTE_PREFIX + b"spec"
"""Of the state's spec, so that a recovery can tell when it is given another."""
LOGGED_META = (OFFSET_PREFIX, NOTE_PREFIX)


def partitions_in_use(store: Store) -> int:
    (row,) = store.read("meta", [PARTITIONS])
    return int(row.split()[1]) if row else 1


def note_spec(tx: Transaction) -> None:
    found = decode_identity(tx.meta.get(IDENTITY) or b"").fingerprint.encode()
    if tx.meta.get(FINGERPRINT) != found:
        tx.meta.write(FINGERPRINT, found)


def upsert_event(plan: Plan, key: bytes, record: StoredRecord) -> Event:
    fields = plan.columns.raw_fields(record.source, record.values, record.others)
    return "changelog", key, encode(ChangelogEvent(fields))


def delete_event(plan: Plan, key: bytes, entry: Entry) -> Event:
    """A tombstone, unless the delete's version must go on keeping older upserts out."""
    if not entry.version:
        return "changelog", key, None
    fields = {plan.spec.version_field: entry.version}
    return "changelog", key, encode(ChangelogEvent(fields, deleted=True))


def own_events(store: Store, commit: Commit) -> list[Event]:
    """The counters are exact, since the commit is refused if another came after they were read."""
    meta, erasures = commit.writes.get("meta", {}), commit.writes.get("erasures", {})
    rows = {OWN_PREFIX + key: row for key, row in meta.items() if key.startswith(LOGGED_META)}
    rows |= {ERASURE_PREFIX + key: row for key, row in erasures.items()}
    if commit.counts:
        counters = Counter(store.counters())
        counters.update(commit.counts)
        rows[COUNTERS] = json.encode({name: counters[name] for name in OUTCOMES})
    return [
        ("changelog", key, None if row is None else encode(ChangelogEvent({}, row=row)))
        for key, row in rows.items()
    ]
