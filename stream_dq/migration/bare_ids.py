"""Takes the blanks off the ids that release 0.1.0 stored as Python and HTTP callers gave them.

A rebuild sees the old state as if its records had always had their new ids, so clusters and
decisions stay as they are. Subscribers then hear that each old key is gone, and of the new one.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import quote

from msgspec.structs import replace

from stream_dq.cluster.graph import Node, StoredCluster
from stream_dq.engine.commit.announcements import subjects_of, withdraw, write_announcement
from stream_dq.engine.commit.changelog import delete_event, upsert_event
from stream_dq.engine.commit.publishing import decision_event
from stream_dq.engine.commit.rows import Announcement, Entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import find_records
from stream_dq.engine.stages.outcomes import membership_event
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.events import DecisionEvent, Event
from stream_dq.records import Ref, parse_record_key, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Store

FIRST_FORMAT_WITHOUT_BLANKS = 3
PAGE_SIZE = 1_000


class BareIds:
    def __init__(self, old: Engine) -> None:
        self._new_refs: dict[Ref, Ref] = {}
        self._escaped: list[Ref] = []
        """The new names of those whose bare id is empty or another record's."""
        if old.writer.identity.format < FIRST_FORMAT_WITHOUT_BLANKS:
            self._choose_ids(old)
        self._new_keys = {_key(before): _key(after) for before, after in self._new_refs.items()}
        self._old_keys = {after: before for before, after in self._new_keys.items()}
        self._decisions: set[int] = set()

    def warn(self, reporter: Reporter) -> None:
        if self._escaped:
            example = _key(self._escaped[0]).decode()
            reporter.warn(
                f"ids lose the blanks around them. {len(self._escaped):,} would then be empty or "
                f"another record's, and keep them escaped, as in {example!r}."
            )

    def new_key(self, key: bytes) -> bytes:
        return self._new_keys.get(key, key)

    def entries(self, old: Store, new_keys: Sequence[bytes]) -> dict[bytes, Entry]:
        found = Transaction(old).records.read([self._old_keys.get(key, key) for key in new_keys])
        return {self.new_key(key): entry for key, entry in found.items()}

    def cluster(self, cluster: StoredCluster | None) -> StoredCluster | None:
        if cluster is None or not self._new_refs:
            return cluster
        return replace(cluster, nodes=[self._node(node) for node in cluster.nodes])

    def decision(self, decision: DecisionEvent) -> DecisionEvent:
        if self._new_refs.keys().isdisjoint(decision.bound):
            return decision
        self._decisions.add(decision.decision_id)
        return replace(
            decision,
            records=[self._new_ref(ref) for ref in decision.records],
            companions=[self._new_ref(ref) for ref in decision.companions],
        )

    def announce(self, new: Engine) -> None:
        """Call this last, when the new state's clusters have their final ids."""
        keys = list(self._old_keys)
        for start in range(0, len(keys), PAGE_SIZE):
            page = keys[start : start + PAGE_SIZE]
            new.writer.write_alone(partial(self._announce_records, new, page))
        if self._decisions:
            new.writer.write_alone(self._announce_decisions)

    def _choose_ids(self, old: Engine) -> None:
        padded = sorted(_padded_refs(old))
        bare = [Ref(ref.source, sent_id(old.plan, ref.id).strip()) for ref in padded]
        in_use = Transaction(old.store).records.read([_key(ref) for ref in bare])
        holders: dict[Ref, str] = {}
        for ref, wanted in zip(padded, bare, strict=True):
            sent = sent_id(old.plan, ref.id)
            person_of_joint_name = ref.id.removeprefix(sent)
            is_free = bool(wanted.id) and _key(wanted) not in in_use
            if is_free and holders.setdefault(wanted, sent) == sent:
                self._new_refs[ref] = Ref(ref.source, wanted.id + person_of_joint_name)
            else:
                self._new_refs[ref] = Ref(ref.source, quote(sent) + person_of_joint_name)
                if not person_of_joint_name:
                    self._escaped.append(self._new_refs[ref])

    def _new_ref(self, ref: Ref) -> Ref:
        return self._new_refs.get(ref, ref)

    def _node(self, node: Node) -> Node:
        new_ids = {member.id: self._new_ref(member.ref).id for member in node.members}
        return replace(
            node,
            members=[replace(member, id=new_ids[member.id]) for member in node.members],
            other_owners={new_ids.get(id, id): owner for id, owner in node.other_owners.items()},
        )

    def _announce_records(self, new: Engine, keys: list[bytes], tx: Transaction) -> None:
        refs = [parse_record_key(key.decode()) for key in keys]
        live, entries = find_records(tx, refs), tx.records.read(keys)
        for key, ref in zip(keys, refs, strict=True):
            old_key = self._old_keys[key]
            events: list[Event] = [("membership", old_key, None), ("changelog", old_key, None)]
            if found := live.get(ref):
                events.append(membership_event(found.member, found.cluster.id))
            if ref.id != sent_id(new.plan, ref.id):
                pass  # The changelog holds a joint name once, under the id that was sent.
            elif found:
                events.append(upsert_event(new.plan, key, found.member))
            elif key in entries:
                events.append(delete_event(new.plan, key, entries[key]))
            _add_announcement(tx, events)

    def _announce_decisions(self, tx: Transaction) -> None:
        for decision in tx.decisions.read(self._decisions).values():
            _add_announcement(tx, [decision_event(decision)])


def _padded_refs(old: Engine) -> Iterator[Ref]:
    """Also of deleted records that keep a version, or that a decision names."""
    for rows in old.store.scan("records"):
        for key, _ in rows:
            ref = parse_record_key(key.decode())
            sent = sent_id(old.plan, ref.id)
            if sent != sent.strip():
                yield ref


def _add_announcement(tx: Transaction, events: list[Event]) -> None:
    """A subject has one announcement, so these events follow any that are about the same record."""
    subjects = subjects_of(events)
    (earlier,) = withdraw(tx, subjects) or [Announcement()]
    subjects = list(dict.fromkeys([*earlier.subjects, *subjects]))
    write_announcement(tx, replace(earlier, events=[*earlier.events, *events], subjects=subjects))


def _key(ref: Ref) -> bytes:
    return record_key(ref.source, ref.id)
