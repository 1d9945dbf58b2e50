"""What a rebuild or a recovery changed, and subscribers have yet to hear.

An announcement has *subjects*: the clusters, records or pair that its events are about. It is
stored under the first, and the others lead to it. A commit that touches a subject publishes the
announcement ahead of its own events. So each goes out once, and never after a later change.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from stream_dq.engine.commit.rows import RETIRED, Announcement
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.events import Event
from stream_dq.store.base import Commit, Store

_CLUSTER = b"cluster "
_SUBJECTS = {
    "membership": b"record ",
    "quality": b"record ",
    "matches": b"record ",
    "residuals": b"record ",
    "changelog": b"record ",
    "clerical": b"pair ",
    "decisions": b"decision ",
}
"""What the keys of each topic name."""


def cluster_subject(cluster_id: str) -> bytes:
    return _CLUSTER + cluster_id.encode()


def ids_in(announcement: Announcement) -> list[str]:
    subjects = announcement.subjects
    return [each.removeprefix(_CLUSTER).decode() for each in subjects if each.startswith(_CLUSTER)]


def subjects_of(events: Iterable[Event]) -> list[bytes]:
    """The records, pairs and decisions that these events are about."""
    return [_SUBJECTS[topic] + key for topic, key, _ in events if key and topic in _SUBJECTS]


def write_announcement(tx: Transaction, announcement: Announcement) -> None:
    first, *others = announcement.subjects
    tx.announcements.write(first, announcement)
    for subject in others:
        tx.announcements.write(subject, Announcement(subjects=[first]))


def withdraw(tx: Transaction, subjects: Iterable[bytes]) -> list[Announcement]:
    """Delete the announcements about any of these, and give them."""
    found = _about(tx, subjects)
    for announcement in found:
        for subject in announcement.subjects:
            tx.announcements.write(subject, None)
    return found


def with_announcements(store: Store, commit: Commit, *, silent: bool) -> Commit:
    """They are read outside the transaction, as the commit is refused if another comes between.

    To delete an announcement's row is to touch its subject, which is how the rest are published.
    """
    subjects = [cluster_subject(key.decode()) for key in commit.writes.get("clusters", ())]
    subjects += [*subjects_of(commit.events), *commit.writes.get("announcements", ())]
    tx = Transaction(store)
    if not (due := withdraw(tx, subjects)):
        return commit
    counts, retired = Counter(commit.counts), dict[bytes, bytes | None]()
    for announcement in due:
        counts.update(announcement.counts)
        retired |= announcement.retired
    writes = {**commit.writes, **tx.effects().writes}
    writes["retired"] = {**retired, **commit.writes.get("retired", {})}
    events = [] if silent else [event for each in due for event in each.events]
    return Commit(writes, [*events, *commit.events], counts, commit.skip)


def successor_of(tx: Transaction, cluster_id: str) -> str | None:
    """The id that a retired one leads to, even if that is not yet announced."""
    for announcement in _about(tx, [cluster_subject(cluster_id)]):
        if row := announcement.retired.get(cluster_id.encode()):
            return RETIRED.decode(row)
    return tx.retired.get(cluster_id)


def _about(tx: Transaction, subjects: Iterable[bytes]) -> list[Announcement]:
    """One that names no subjects is about its own key."""
    rows = tx.announcements.read([*subjects])
    firsts = {(each.subjects or [key])[0]: None for key, each in rows.items()}
    found = tx.announcements.read(firsts)
    return [each if each.subjects else replace(each, subjects=[key]) for key, each in found.items()]
