"""Gives a second state the records and decisions of a first, to resolve under its own spec."""

from collections.abc import Sequence
from functools import partial

from stream_dq.engine.commit.rejects import rejects_among
from stream_dq.engine.commit.rows import NO_ENTRY, Entry
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.commit.writer import write_unpublished
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import find_records
from stream_dq.engine.queries.records import changes_in
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.engine.stages.versions import is_same
from stream_dq.engine.stewardship.decisions import write_decision
from stream_dq.events import DecisionEvent, RejectEvent
from stream_dq.migration.bare_ids import BareIds
from stream_dq.migration.reading_ahead import PreparedAhead, reading_ahead
from stream_dq.records import Change, Ref, parse_record_key, record_key
from stream_dq.reporting import Reporter
from stream_dq.store.base import Commit, Store, Table

DECISIONS_AT_ONCE = 100


def copy_records(source: Engine, target: Engine, reporter: Reporter) -> list[RejectEvent]:
    """With their versions. Give the records that the target's spec rejects."""
    rejects: list[RejectEvent] = []
    total = source.store.count("clusters")
    with (
        reporter.progress("Resolving", total) as advance,
        reading_ahead(source, target.plan, total) as pages,
    ):
        for page, ahead in pages:
            rejects += copy_changes(target, list(changes_in(source.plan, page)), ahead)
            advance(len(page))
    for rows in source.store.scan("records") if source.spec.version_field else ():
        copy_versions(source, target, [key for key, _ in rows])
    return rejects


def copy_changes(
    target: Engine, changes: Sequence[Change], ahead: PreparedAhead
) -> list[RejectEvent]:
    """Make the target hold these records, even where its own version is the later."""
    refs = [Ref(change.source, change.id) for change in changes]
    held, due = find_records(Transaction(target.store), refs), []
    for ref, change in zip(refs, changes, strict=True):
        if ref not in held:
            due.append(change)
        elif _filled(target.plan.columns.change_of(held[ref].member)) != _filled(change):
            due += [deletion(ref), change]
    forget_versions(target, due)
    if not due:
        return []
    return rejects_among(target.apply_prepared(ahead.prepare(target.plan, due)).events)


def copy_decisions(decisions: list[DecisionEvent], target: Engine) -> None:
    """They keep their ids. Copy them before the records, or each resolves its clusters again."""

    def write(page: list[DecisionEvent], tx: Transaction) -> None:
        for decision in page:
            write_decision(target, tx, decision)

    copied = Transaction(target.store).decisions.read([each.decision_id for each in decisions])
    due = [each for each in decisions if copied.get(each.decision_id) != each]
    for start in range(0, len(due), DECISIONS_AT_ONCE):
        target.writer.write_alone(partial(write, due[start : start + DECISIONS_AT_ONCE]))


def copy_versions(
    source: Engine, target: Engine, keys: Sequence[bytes], bare: BareIds | None = None
) -> None:
    """Those that deleted records leave behind. A key that is no record's is passed over."""
    field = source.spec.version_field
    if not field or field != target.spec.version_field:
        return
    if bare:
        keys = [bare.new_key(key) for key in keys]
        theirs = bare.entries(source.store, keys)
    else:
        theirs = Transaction(source.store).records.read(keys)
    ours = Transaction(target.store).records.read(keys)
    deletes = []
    for key in theirs.keys() | ours.keys():
        entry, ref = theirs.get(key, NO_ENTRY), parse_record_key(key.decode())
        is_sent = ref.id == sent_id(source.plan, ref.id) == sent_id(target.plan, ref.id)
        is_copied = is_same(entry.version, ours.get(key, NO_ENTRY).version)
        if is_sent and not entry.node and not is_copied:
            fields = {field: entry.version} if entry.version else {}
            delete = Change(ref.source, ref.id, fields, deleted=True, has_stored_version=True)
            deletes.append(delete)
    if deletes:
        forget_versions(target, deletes)
        target.apply(deletes)


def copy_tables(source: Store, target: Store, tables: Sequence[Table]) -> None:
    """Add their rows as they are."""
    position = target.position()
    for table in tables:
        for rows in filter(None, source.scan(table)):
            position = write_unpublished(target, position, Commit({table: dict(rows)}))


def deletion(ref: Ref) -> Change:
    return Change(ref.source, ref.id, {}, deleted=True)


def forget_versions(target: Engine, changes: list[Change]) -> None:
    """A delete that was copied earlier must not hide a record that the source has again."""
    if not changes or not target.spec.version_field:
        return

    def forget(tx: Transaction) -> None:
        keys = {record_key(change.source, change.id) for change in changes}
        for key, entry in tx.records.read(keys).items():
            if entry.version and not entry.node:
                tx.records.write(key, Entry(tags=entry.tags) if entry.tags else None)

    target.writer.write_alone(forget)


def _filled(change: Change) -> dict[str, str]:
    return {name: value for name, value in change.fields.items() if value}
