"""Where a forgotten record's values or id may still be, and until when."""

import glob
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct, json

from stream_dq.engine.commit.meta import NOTE_PREFIX, PUBLISHING
from stream_dq.engine.views import Copy
from stream_dq.spec.model import Spec
from stream_dq.store.base import LOGGED_KEYS, Store
from stream_dq.store.sqlite import SqliteStore

RETENTION = "retention"
"""The note in which a worker, as it starts, leaves each topic's `Retention`."""
INDEX_FILE = "index file "
"""Starts the note in which `serve` leaves the path of a search index that it was told to keep."""
INDEX_MAGIC = b"stream-dq search index\n"

_HOLDS = {
    "input": "the messages as they were sent",
    "changelog": "the records' values",
    "golden": "earlier golden values",
    "flat_golden": "earlier golden values",
    "flat_membership": "ids",
    "decisions": "the decisions as they were",
    "rejects": "any rejected messages, whole",
    "membership": "ids",
    "quality": "ids, and the names of rules",
    "relations": "ids",
    "matches": "ids",
    "residuals": "ids",
    "clerical": "ids",
}
_IDS_IN_KEYS = ("membership", "flat_membership", "quality")
"""These hold no values, and a tombstone has the id too."""
_CENTURY = timedelta(days=36_500)


class Retention(Struct):
    """A topic's settings, in milliseconds. None where it has no such limit, or did not tell."""

    topic: str
    kind: str
    expires: int | None = None
    """The longest that a message stays: a segment's age, and then the retention."""
    is_compacted: bool = False
    compacts: int | None = None
    keeps_tombstones: int | None = None
    is_cleared: bool = False
    """Whether it is an input to which the relay sends a tombstone for an erased record."""


def remaining_copies(store: Store, dry_run: bool) -> Iterator[Copy]:
    """Unless it is a `dry_run`, the store first drops what it can of its own."""
    publishing, retention = store.read("meta", [PUBLISHING, NOTE_PREFIX + RETENTION.encode()])
    if publishing:
        yield Copy(
            "the outbox",
            "events that are not yet published, and this erasure itself",
            "a worker has published them. If the state is lost before that, forget again",
        )
    elif store.outbox_length():
        yield Copy("the outbox", "the events of a run that was cut short", "`dedupe` runs again")
    if until := store.old_rows_last_until(purge=not dry_run):
        yield Copy("the state's files", "rows and events as they were", until)
    yield Copy("the state's log", "ids", f"{LOGGED_KEYS:,} more rows have been written")
    if retention:
        for each in json.decode(retention, type=list[Retention]):
            if each.kind in _HOLDS:
                yield _in_topic(each)
    elif publishing:
        yield Copy("Kafka's topics", "values and ids", "their settings, which no worker has noted")
    yield Copy(
        "the memory of running processes",
        "cached values. No answer shows them",
        "each process ends",
    )
    yield Copy(
        "backups, input and exported files, subscribers, and a rebuild that has not ended",
        "whatever they were given",
        "you remove it",
    )


def default_index_file(store: Store, name: str) -> Path | None:
    return Path(f"{store.address}-{name}.index") if isinstance(store, SqliteStore) else None


def remove_index_files(store: Store, name: str, dry_run: bool) -> list[Copy]:
    """`serve` builds its search index again. Give the files that may be out of reach."""
    prefix = NOTE_PREFIX + INDEX_FILE.encode()
    noted = [row for rows in store.scan("meta") for key, row in rows if key.startswith(prefix)]
    default = default_index_file(store, name)
    paths = [Path(row.decode()) for row in noted]
    if default and default.exists():
        paths.append(default)
    for path in [*paths, *filter(None, [default])]:
        # A server that was killed while it saved has left a temporary file: eight more letters.
        paths += path.parent.glob(glob.escape(path.name) + "?" * 8)
    copies = []
    for path in dict.fromkeys(paths):
        try:
            with path.open("rb") as file:
                is_ours = file.read(len(INDEX_MAGIC)) == INDEX_MAGIC
            if is_ours and not dry_run:
                path.unlink()
        except OSError:
            place = f"the search index {path}, if it is on another machine or another user's"
            until = "its server sees the erasure, which a running one does at once"
            copies.append(Copy(place, "single words of names and other values", until))
    return copies


def spec_copies(spec: Spec, values: Collection[str]) -> list[Copy]:
    """A spec's own lists may name someone."""
    text = json.encode(spec).decode().casefold()
    if any(value.casefold() in text for value in values):
        until = "you take it out and run `stream-dq rebuild`"
        return [
            Copy(
                "the spec or one of its files, also in the state and the changelog",
                "a value",
                until,
            )
        ]
    return []


def _in_topic(topic: Retention) -> Copy:
    place, holds = f"the topic {topic.topic}", _HOLDS[topic.kind]
    expires, compacted = _after(topic.expires), _after(topic.compacts)
    if expires and not topic.is_compacted:
        return Copy(place, holds, f"retention deletes them, by {expires:%Y-%m-%d}", expires)
    if not topic.is_compacted:
        return Copy(place, holds, "you delete them: no time limit is known for the topic")
    if topic.kind == "input" and not topic.is_cleared:
        return Copy(place, holds, "you send a tombstone for each key, and compaction runs", expires)
    if not compacted:
        return Copy(place, holds, "compaction runs, for which no time limit is known", expires)
    until = f"compaction runs, by {compacted:%Y-%m-%d} if the partition is still written to then"
    if topic.kind in ("input", "changelog", *_IDS_IN_KEYS) and (
        ids := _after((topic.compacts or 0) + (topic.keeps_tombstones or 0))
    ):
        until += f". A tombstone keeps the id until about {ids:%Y-%m-%d}"
        compacted = ids if topic.kind in _IDS_IN_KEYS else compacted
    return Copy(place, holds, until, compacted)


def _after(milliseconds: int | None) -> datetime | None:
    if milliseconds is None or milliseconds / 1000 > _CENTURY.total_seconds():
        return None
    return datetime.now(UTC).replace(microsecond=0) + timedelta(milliseconds=milliseconds)
