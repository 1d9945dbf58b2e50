"""Brings a second state level with a first, under its own spec. Running it again is cheap."""

from collections.abc import Iterator
from functools import partial

from xxhash import xxh3_64_intdigest

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.engine.commit.rejects import rejects_among
from stream_dq.engine.commit.rows import RECORDS, Entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import scan_clusters
from stream_dq.engine.stages.prepare import person_number
from stream_dq.engine.stewardship.decisions import all_decisions, write_decision
from stream_dq.events import DecisionEvent, RejectEvent
from stream_dq.records import Change, Ref, parse_record_key, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import pack


def copy_state(source: Engine, target: Engine, reporter: Reporter) -> list[RejectEvent]:
    """Copy records, versions and decisions. Give the records that the target's spec rejects."""
    rejects = copy_records(source, target, reporter)
    copy_decisions(all_decisions(source), target)
    return rejects


def copy_decisions(decisions: list[DecisionEvent], target: Engine) -> None:
    """They keep their ids."""
    copied = all_decisions(target)
    for index, decision in enumerate(decisions):
        if copied[index : index + 1] != [decision]:
            target.writer.write_alone(partial(write_decision, target, decision=decision))


def copy_records(source: Engine, target: Engine, reporter: Reporter) -> list[RejectEvent]:
    held = {
        Ref(change.source, change.id): _digest(change.fields)
        for page in scan_clusters(target.store)
        for change in _changes(target, page)
    }
    rejects: list[RejectEvent] = []
    with reporter.progress("Resolving", source.store.count("clusters")) as advance:
        for page in scan_clusters(source.store):
            changes = []
            for change in _changes(source, page):
                digest = held.pop(Ref(change.source, change.id), None)
                if digest != _digest(change.fields):
                    # The source's record holds, even if its version is the older.
                    changes += [_deletion(change.source, change.id), change] if digest else [change]
            forget_versions(target, changes)
            events = target.apply(changes).events if changes else []
            rejects += rejects_among(events)
            advance(len(page))
    target.apply([_deletion(ref.source, ref.id) for ref in held])
    _copy_versioned_deletes(source, target)
    return rejects


def _changes(engine: Engine, page: list[StoredCluster]) -> Iterator[Change]:
    """The upserts that were sent: one for a joint name, however many people it gave."""
    splits = engine.plan.standardizer.max_split > 1
    for cluster in page:
        for member in members_of(cluster.nodes):
            if not splits or person_number(member.id) == 1:
                yield engine.plan.columns.change_of(member)


def _digest(fields: dict[str, str]) -> int:
    return xxh3_64_intdigest(pack(sorted(item for item in fields.items() if item[1]))) | 1


def _deletion(source: str, id: str) -> Change:
    return Change(source, id, {}, deleted=True)


def forget_versions(target: Engine, changes: list[Change]) -> None:
    """A delete that was copied earlier must not hide a record that the source has again."""
    if not target.spec.version_field:
        return

    def forget(tx: Transaction) -> None:
        keys = {record_key(change.source, change.id) for change in changes}
        for key, entry in tx.records.read(keys).items():
            if entry.version and not entry.node:
                tx.records.write(key, Entry(tags=entry.tags))

    target.writer.write_alone(forget)


def _copy_versioned_deletes(source: Engine, target: Engine) -> None:
    if not source.spec.version_field or source.spec.version_field != target.spec.version_field:
        return
    for rows in source.store.scan("records"):
        entries = {parse_record_key(key.decode()): RECORDS.decode(row) for key, row in rows}
        deletes = [
            Change(ref.source, ref.id, {target.spec.version_field: entry.version}, deleted=True)
            for ref, entry in entries.items()
            if entry.version and not entry.node
        ]
        if source.plan.standardizer.max_split > 1:
            deletes = [change for change in deletes if person_number(change.id) == 1]
        if deletes:
            target.apply(deletes)
