"""Forgetting records: a delete that also takes them out of decisions, and that no replay undoes."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import permutations, product, zip_longest

from msgspec.structs import replace

from stream_dq.cluster.graph import members_of
from stream_dq.engine.commit.meta import HAS_ERASURES
from stream_dq.engine.commit.offsets import stored_progress
from stream_dq.engine.commit.rows import NO_ENTRY, ErasureMark
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import (
    FoundRecord,
    decision_log,
    find_cluster,
    find_records,
    read_consistently,
)
from stream_dq.engine.stages.erased import mark_key
from stream_dq.engine.stages.prepare import PreparedRecord, sent_id
from stream_dq.engine.stewardship.copies import remaining_copies, spec_copies
from stream_dq.engine.stewardship.decisions import FORGOTTEN, write_decision
from stream_dq.engine.views import Erasure
from stream_dq.errors import InputError
from stream_dq.events import DecisionEvent
from stream_dq.records import ITEM, Ref, StoredRecord, parse_record_key, record_key
from stream_dq.spec.fields import Field

_IDENTIFYING = {"email", "phone", "identifier", "tax_id"}
_SHORTEST_VALUE = 5


def forget(
    engine: Engine,
    records: Sequence[Ref] = (),
    cluster_ids: Sequence[str] = (),
    *,
    whole_clusters: bool = False,
    dry_run: bool = False,
) -> Erasure:
    """A record that is not live may still be named by decisions, so it is no error."""
    plan = engine.plan

    def erase(tx: Transaction) -> Erasure:
        refs = _chosen(plan, tx, records, cluster_ids, whole_clusters)
        found = find_records(tx, refs)
        values = _identifying_values(plan, [each.member for each in found.values()])
        decisions = _without(decision_log(tx), refs, values)
        copies = spec_copies(plan.spec, values)
        removed, changed = _clusters(found)
        if not dry_run:
            _erase(engine, tx, refs, decisions)
        numbers = [each.decision_id for each in decisions]
        return Erasure(sorted(found), removed, changed, numbers, copies, dry_run)

    report = read_consistently(engine.store, erase) if dry_run else engine.writer.write_alone(erase)
    return replace(report, copies=[*remaining_copies(engine.store, dry_run), *report.copies])


def adopt_erasures(engine: Engine, marks: Mapping[bytes, ErasureMark]) -> int:
    """Repeat the erasures that the state has not had, as a backup has not. Give how many."""
    held = Transaction(engine.store).erasures.read(marks)
    if not (lacking := {key: each for key, each in marks.items() if held.get(key) != each}):
        return 0
    keys = (key for rows in engine.store.scan("records") for key, _ in rows)
    if refs := [parse_record_key(key.decode()) for key in keys if mark_key(key) in lacking]:
        forget(engine, refs)
    engine.writer.write_alone(lambda tx: write_marks(tx, lacking))
    return len(lacking)


def write_marks(tx: Transaction, marks: Mapping[bytes, ErasureMark]) -> None:
    for key, mark in marks.items():
        tx.erasures.write(key, mark)
    if marks and not tx.meta.get(HAS_ERASURES):
        tx.meta.write(HAS_ERASURES, b"yes")


def _chosen(
    plan: Plan, tx: Transaction, records: Sequence[Ref], cluster_ids: Sequence[str], whole: bool
) -> list[Ref]:
    """With every person of a joint name, since each holds the whole record as it was sent."""
    clusters = [each.cluster for each in find_records(tx, records).values()] if whole else []
    for id in cluster_ids:
        if (cluster := find_cluster(tx, id)) is None:
            raise InputError(f"there is no cluster {id!r}, or all its records were deleted.")
        if cluster.id != id:
            raise InputError(
                f"cluster {id} is retired, and leads to {cluster.id}, which may hold other "
                "records too. Look at that cluster, and name it if all of it should go."
            )
        clusters.append(cluster)
    members = [member.ref for each in clusters for member in members_of(each.nodes)]
    sent = {Ref(ref.source, sent_id(plan, ref.id)) for ref in [*records, *members]}
    endings = ["", *(f"#{number}" for number in range(2, plan.standardizer.max_split + 1))]
    return [Ref(ref.source, ref.id + ending) for ref in sorted(sent) for ending in endings]


def _clusters(found: Mapping[Ref, FoundRecord]) -> tuple[list[str], list[str]]:
    """Those that lose all their records, and those that keep some."""
    left = {each.cluster.id: each.cluster.size for each in found.values()}
    for each in found.values():
        left[each.cluster.id] -= 1
    return sorted(id for id in left if not left[id]), sorted(id for id in left if left[id])


def _identifying_values(plan: Plan, members: Iterable[StoredRecord]) -> set[str]:
    """As they were sent and as they are shown. A name that comes in parts is joined."""
    fields = plan.spec.fields
    columns = [
        column
        for name, field in fields.items()
        if field.type in _IDENTIFYING
        for column in field.column_names(name)
    ]
    layouts = [*([column] for column in columns), *_name_layouts(fields)]
    values: set[str] = set()
    for row in (row for member in members for row in (member.values, member.shown)):
        cells = {name: cell.split(ITEM) for name, cell in zip(plan.column_names, row, strict=False)}
        for layout in layouts:
            for items in zip_longest(*(cells[column] for column in layout), fillvalue=""):
                parts = [item.strip() for item in items if item.strip()]
                if len(parts) >= min(len(layout), 2):
                    values.add(" ".join(parts))
    return {value for value in values if len(value) >= _SHORTEST_VALUE}


def _name_layouts(fields: Mapping[str, Field]) -> Iterator[Sequence[str]]:
    """The columns that spell a full name: all of a name's, and a given name with a surname."""
    loose: dict[str, list[str]] = {"given_name": [], "surname": []}
    for name, field in fields.items():
        if field.type in loose:
            loose[field.type] += field.column_names(name)
        elif field.type == "name":
            if not field.several:
                yield field.column_names(name)
            for roles in field.positions(name):
                if field.several:
                    yield list(roles.values())
                if "given" in roles and "surname" in roles:
                    yield from permutations([roles["given"], roles["surname"]])
    yield [*loose["given_name"], *loose["surname"]]
    for pair in product(*loose.values()):
        yield from permutations(pair)


def _without(
    log: Iterable[DecisionEvent], refs: Collection[Ref], values: Collection[str]
) -> list[DecisionEvent]:
    """The decisions that change. A stand-in takes each record's place, so the rest stay bound."""
    stand_ins = {ref: Ref(ref.source, FORGOTTEN + secrets.token_hex(6)) for ref in refs}
    texts = [*values, *(record_key(ref.source, ref.id).decode() for ref in refs)]
    longest_first = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    mentions = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)", re.IGNORECASE)
    changed = []
    for decision in log:
        bound = [stand_ins.get(ref, ref) for ref in decision.bound]
        note = "" if bound != decision.bound else mentions.sub("[forgotten]", decision.note)
        if (after := replace(decision.binding(bound), note=note)) != decision:
            changed.append(after)
    return changed


def _erase(
    engine: Engine, tx: Transaction, refs: Sequence[Ref], decisions: Iterable[DecisionEvent]
) -> None:
    keys = {record_key(ref.source, ref.id): ref for ref in refs}
    entries, earlier = tx.records.read(keys), tx.erasures.read([mark_key(key) for key in keys])
    deletes = [PreparedRecord(key, keys[key].id, item) for item, key in enumerate(keys)]
    engine.writer.decide(tx, [each for each in deletes if entries.get(each.key, NO_ENTRY).node])
    for decision in decisions:
        write_decision(engine, tx, decision)
    offsets = {
        place: max([progress.watermark, *(offset + 1 for offset in progress.above)])
        for place, progress in stored_progress(tx.store).items()
    }
    marks, field = {}, engine.spec.version_field
    for key in keys:
        known = earlier.get(mark_key(key), ErasureMark({}, {})).versions.get(field)
        versions = [each for each in (known, entries.get(key, NO_ENTRY).version) if each]
        latest = {field: max(versions, key=Decimal)} if versions else {}
        marks[mark_key(key)] = ErasureMark(offsets, latest)
        tx.records.write(key, None)
        if key in entries and entries[key].node:
            continue  # Its delete has given the changelog a tombstone.
        tx.emit(NO_UNIT, [("changelog", key, None)])
    write_marks(tx, marks)
