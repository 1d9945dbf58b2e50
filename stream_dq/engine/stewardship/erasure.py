"""Forgetting records: a delete that also takes them out of decisions, and that no replay undoes."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from msgspec.structs import replace

from stream_dq.cluster.graph import members_of
from stream_dq.engine.commit.meta import HAS_ERASURES, UNBOUNDED
from stream_dq.engine.commit.offsets import stored_progress
from stream_dq.engine.commit.rows import ERASURES, NO_ENTRY, ErasureMark
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.engine import Engine, HeldOffsets
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.finding import (
    FoundRecord,
    decision_log,
    find_cluster,
    find_records,
    read_consistently,
)
from stream_dq.engine.stages.erased import clear_from_input, mark_key, now_ms
from stream_dq.engine.stages.mentions import (
    Note,
    identifying_values,
    kept_mentions,
    vague_values,
)
from stream_dq.engine.stages.prepare import PreparedRecord, sent_id
from stream_dq.engine.stewardship.copies import remaining_copies, remove_index_files, spec_copies
from stream_dq.engine.stewardship.decisions import stand_in, write_decision
from stream_dq.engine.stewardship.revisions import check_revisions
from stream_dq.engine.views import Erasure
from stream_dq.errors import InputError, StreamDQError
from stream_dq.events import DecisionEvent
from stream_dq.records import Ref, parse_record_key, record_key

_SHORTEST_ID = 4
"""A shorter number, standing alone in a note, is more likely a count than an id."""

log = logging.getLogger(__name__)


def forget(
    engine: Engine,
    records: Sequence[Ref] = (),
    cluster_ids: Sequence[str] = (),
    *,
    whole_clusters: bool = False,
    dry_run: bool = False,
    revisions: Mapping[str, str] | None = None,
) -> Erasure:
    """A record that is not live may still be named by decisions, so it is no error."""
    plan = engine.plan
    ends = {} if dry_run else _ends_if_known(engine)

    def erase(tx: Transaction) -> Erasure:
        check_revisions(tx, revisions or {})
        refs = _chosen(plan, tx, records, cluster_ids, whole_clusters)
        found = find_records(tx, refs)
        values, mentions = set[str](), set[str]()
        for each in found.values():
            values |= identifying_values(plan, each.member, plan.spec.fields)
            mentions |= vague_values(plan, each.member, plan.spec.fields)
        for ref in refs:
            mentions |= _ways_to_name(ref)
        logged = decision_log(tx)
        mentions |= kept_mentions(tx, logged, refs)
        cleaned = _without(logged, refs, values | mentions)
        changed = [after for before, after in zip(logged, cleaned, strict=True) if after != before]
        copies = spec_copies(plan.spec, values)
        if not dry_run:
            _erase(engine, tx, refs, changed, ends)
        numbers = [each.decision_id for each in changed]
        return Erasure(sorted(found), *_clusters(found), numbers, copies, dry_run)

    report = read_consistently(engine.store, erase) if dry_run else engine.writer.write_alone(erase)
    copies = [
        *remaining_copies(engine.store, dry_run),
        *remove_index_files(engine.store, engine.spec.name, dry_run),
        *report.copies,
    ]
    return replace(report, copies=copies)


def bound_erasures(engine: Engine, held_offsets: HeldOffsets) -> None:
    """Note where the input ends in the marks that lack it. No clock decides beyond that."""
    if engine.store.read("meta", [HAS_ERASURES]) != [UNBOUNDED]:
        return

    def unbounded() -> dict[bytes, ErasureMark]:
        rows = (row for page in engine.store.scan("erasures") for row in page)
        marks = ((key, ERASURES.decode(row)) for key, row in rows)
        return {key: mark for key, mark in marks if _is_unbounded(mark)}

    def write(tx: Transaction) -> None:
        now = unbounded()
        # Another erasure may have come since Kafka was asked.
        due = {key: mark for key, mark in now.items() if waiting.get(key) == mark}
        write_marks(tx, {key: replace(mark, ends=ends) for key, mark in due.items()})
        if due == now:
            tx.meta.write(HAS_ERASURES, b"yes")

    waiting = unbounded()
    ends = _input_ends(engine, held_offsets)
    engine.writer.write_alone(write)


def adopt_erasures(engine: Engine, marks: Mapping[bytes, ErasureMark]) -> int:
    """Repeat the erasures that the state has not had, as a backup has not. Give how many."""
    held = Transaction(engine.store).erasures.read(marks)
    lacking = {
        key: mark
        for key, mark in marks.items()
        if key not in held or replace(held[key], ends=mark.ends) != mark
    }
    if not lacking:
        return 0
    keys = (key for rows in engine.store.scan("records") for key, _ in rows)
    if refs := [parse_record_key(key.decode()) for key in keys if mark_key(key) in lacking]:
        forget(engine, refs)
    engine.writer.write_alone(lambda tx: write_marks(tx, lacking))
    return len(lacking)


def write_marks(tx: Transaction, marks: Mapping[bytes, ErasureMark]) -> None:
    """The flag is written each time, which tells those who follow the log of the erasure."""
    for key, mark in marks.items():
        tx.erasures.write(key, mark)
    if any(map(_is_unbounded, marks.values())):
        tx.meta.write(HAS_ERASURES, UNBOUNDED)
    elif marks:
        tx.meta.write(HAS_ERASURES, tx.meta.get(HAS_ERASURES) or b"yes")


def _is_unbounded(mark: ErasureMark) -> bool:
    return bool(mark.when) and not mark.ends


def _ends_if_known(engine: Engine) -> dict[str, int]:
    """An erasure does not wait for Kafka to come back."""
    try:
        return _input_ends(engine, engine.held_offsets) if engine.held_offsets else {}
    except StreamDQError as error:
        log.warning("Timestamps will tell which unread messages came before the erasure: %s", error)
        return {}


def _input_ends(engine: Engine, held_offsets: HeldOffsets) -> dict[str, int]:
    """By `topic:partition`. A topic that was created again is read under `topic@id`."""
    places = {key.rpartition(":")[0] for key in stored_progress(engine.store)}
    ends = {}
    for (topic, number), held in held_offsets(engine.spec).items():
        for place in [topic, *(each for each in places if each.startswith(f"{topic}@"))]:
            ends[f"{place}:{number}"] = held.stop
    return ends


def _chosen(
    plan: Plan, tx: Transaction, records: Sequence[Ref], cluster_ids: Sequence[str], whole: bool
) -> list[Ref]:
    """With every person of a joint name, since each holds the whole record as it was sent."""
    clusters = [each.cluster for each in find_records(tx, records).values()] if whole else []
    for id in cluster_ids:
        if (cluster := find_cluster(tx, id)) is None:
            raise InputError(f"there is no cluster {id!r}, or all its records were deleted.")
        if cluster.id != id.lower():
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


def _ways_to_name(ref: Ref) -> set[str]:
    names = {f"{ref.source} {ref.id}", record_key(ref.source, ref.id).decode()}
    is_code = any(map(str.isalpha, ref.id)) and any(map(str.isdigit, ref.id))
    if is_code or len(ref.id) >= _SHORTEST_ID:
        names.add(ref.id)
    return names


def _without(
    logged: Iterable[DecisionEvent], refs: Collection[Ref], values: Collection[str]
) -> list[DecisionEvent]:
    """A stand-in takes each record's place, so that the rest of a decision's stay bound."""
    stand_ins = {ref: stand_in(ref) for ref in refs}
    cleaned = []
    for decision in logged:
        bound = [stand_ins.get(ref, ref) for ref in decision.bound]
        note = decision.note if bound == decision.bound else ""
        cleaned.append(replace(decision.binding(bound), note=note and Note(note).without(values)))
    return cleaned


def _erase(
    engine: Engine,
    tx: Transaction,
    refs: Sequence[Ref],
    decisions: Iterable[DecisionEvent],
    ends: dict[str, int],
) -> None:
    keys = {record_key(ref.source, ref.id): ref for ref in refs}
    entries, earlier = tx.records.read(keys), tx.erasures.read([mark_key(key) for key in keys])
    deletes = [PreparedRecord(key, keys[key].id, item) for item, key in enumerate(keys)]
    engine.writer.decide(tx, [each for each in deletes if entries.get(each.key, NO_ENTRY).node])
    for decision in decisions:
        write_decision(engine, tx, decision)
    offsets = dict(ends)
    for place, progress in stored_progress(tx.store).items():
        read = max([progress.watermark, *(offset + 1 for offset in progress.above)])
        offsets[place] = max(read, ends.get(place, 0))
    marks, field = {}, engine.spec.version_field
    for delete in deletes:
        key, entry = delete.key, entries.get(delete.key, NO_ENTRY)
        known = earlier.get(mark_key(key), ErasureMark({}, {})).versions.get(field)
        versions = [each for each in (known, entry.version) if each]
        latest = {field: max(versions, key=Decimal)} if versions else {}
        marks[mark_key(key)] = ErasureMark(offsets, latest, now_ms(), ends)
        tx.records.write(key, None)
        clear_from_input(engine.plan, tx, delete)
        if not entry.node:  # Otherwise its delete has given the changelog a tombstone.
            tx.emit(NO_UNIT, [("changelog", key, None)])
    write_marks(tx, marks)
