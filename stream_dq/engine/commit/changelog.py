"""The changelog: all that a lost state is made again from, apart from decisions and cluster ids.

It is one compacted topic. A record is under its key, and the state's own rows are under keys that
start with ":", as no record's does. Both go through the outbox with the commit that wrote them, so
whatever has been published is the state as it stood after some commit.
"""

from collections import Counter
from typing import NamedTuple

from msgspec import json

from stream_dq.engine.commit.meta import IDENTITY, NOTE_PREFIX, PUBLISHING, SPEC, decode_identity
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
RETIRED_HOUSEHOLD = b"household "
"""Starts the key of a retired household id. No other topic says where one leads."""
COMPLETE = NOTE_PREFIX + b"changelog"
"""The id of the topic that has been given every record. Written after the last of them."""
PARTITIONS = NOTE_PREFIX + b"changelog partitions"
"""The topic's id, and how many partitions it had when it was first written to."""
LOGGED_SPEC = NOTE_PREFIX + b"spec"
"""The `LoggedSpec`."""
SPEC_PREFIX = b":spec "
"""With a number, the key of one piece of the spec."""
SPEC_PIECE_BYTES = 500_000
"""In base64 a piece still fits a message of 1 MB, which is what brokers take by default."""
LOGGED_META = (OFFSET_PREFIX, NOTE_PREFIX)


class LoggedSpec(NamedTuple):
    """Which spec the changelog was last given."""

    fingerprint: str
    pieces: int
    """0 in a changelog of release 0.2.0, which holds only the fingerprint."""

    @classmethod
    def decode(cls, row: bytes | None) -> "LoggedSpec":
        fingerprint, _, pieces = (row or b"").decode().partition(" ")
        return cls(fingerprint, int(pieces or 0))

    def encode(self) -> bytes:
        return f"{self.fingerprint} {self.pieces}".encode()


def partitions_in_use(store: Store) -> int:
    (row,) = store.read("meta", [PARTITIONS])
    return int(row.split()[1]) if row else 1


def with_spec(tx: Transaction, commit: Commit) -> Commit:
    """Add the spec, with its files, if the changelog has another or none.

    Whichever commit is the first under a spec carries it, so that no result is published without
    its spec, even if a rebuild is killed just after its switch.
    """
    meta = commit.writes.get("meta", {})
    if PUBLISHING in meta:
        return commit  # This may be a second state just before its switch, which drops its outbox.
    identity = decode_identity(tx.meta.get(IDENTITY) or b"")
    logged = LoggedSpec.decode(tx.meta.get(LOGGED_SPEC))
    is_logged = logged.pieces and logged.fingerprint == identity.fingerprint
    # An earlier release's spec may hold values in the clear, until a rebuild has migrated it.
    if is_logged or not identity.is_current:
        return commit
    pieces = in_pieces(tx.meta.get(SPEC) or b"")
    # Tombstones remove the rest of a longer spec.
    rows = enumerate([*pieces, *[None] * (logged.pieces - len(pieces))])
    events = [own_event(spec_key(number), row) for number, row in rows]
    meta = {**meta, LOGGED_SPEC: LoggedSpec(identity.fingerprint, len(pieces)).encode()}
    return commit._replace(writes={**commit.writes, "meta": meta}, events=[*commit.events, *events])


def in_pieces(row: bytes) -> list[bytes]:
    return [row[at : at + SPEC_PIECE_BYTES] for at in range(0, len(row), SPEC_PIECE_BYTES)]


def spec_key(piece: int) -> bytes:
    return SPEC_PREFIX + b"%d" % piece


def log_spec_again(tx: Transaction) -> None:
    logged = LoggedSpec.decode(tx.meta.get(LOGGED_SPEC))
    tx.meta.write(LOGGED_SPEC, logged._replace(fingerprint="").encode())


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
    for key, row in commit.writes.get("retired", {}).items():
        if key.startswith(RETIRED_HOUSEHOLD):
            rows[OWN_PREFIX + key] = row
    if commit.counts:
        counters = Counter(store.counters())
        counters.update(commit.counts)
        rows[COUNTERS] = json.encode({name: counters[name] for name in OUTCOMES})
    return [own_event(key, row) for key, row in rows.items()]


def own_event(key: bytes, row: bytes | None) -> Event:
    return "changelog", key, None if row is None else encode(ChangelogEvent({}, row=row))
