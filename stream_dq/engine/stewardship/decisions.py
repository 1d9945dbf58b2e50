"""Stewards' decisions. Each is logged, and tags the records that it names.

A decision names records, never clusters, so it outlasts updates. While a record is deleted the
decision does not bind it; it binds again if a record with that source and id returns.
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import get_args

from msgspec import UNSET
from msgspec.structs import replace

from stream_dq.cluster.cuts import is_cut, side_of
from stream_dq.cluster.graph import members_of
from stream_dq.cluster.roles import APART, CHOSEN, LEFT, REST, RIGHT, TOGETHER
from stream_dq.engine.commit.publishing import decision_event
from stream_dq.engine.commit.rows import NO_ENTRY
from stream_dq.engine.commit.transaction import NO_UNIT, Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.finding import (
    FoundRecord,
    decision_log,
    find_records,
    latest_decisions,
    require_records,
)
from stream_dq.engine.reference.screening import evidence_between, is_outgrown
from stream_dq.engine.stages.erased import mark_key
from stream_dq.engine.stages.mentions import drop_stale_mentions, start_edition
from stream_dq.engine.stages.prepare import PreparedRecord, locate, standardized
from stream_dq.engine.stewardship.contradictions import check_contradictions, repeated_decision
from stream_dq.engine.stewardship.refusals import BlockedError, in_words
from stream_dq.engine.stewardship.revisions import check_revisions
from stream_dq.errors import DecisionError, InputError, did_you_mean
from stream_dq.events import DecisionEvent, DecisionKind, encode
from stream_dq.records import BIT, Ref, Tag, record_key

MAX_RECORDS = 1_000
MAX_TEXT_LENGTH = 2_000
MAX_EVIDENCE = 10_000
"""Far beyond any weight. An imported decision may say anything, and must fit the stored row."""
FORGOTTEN = "forgotten-"
"""Starts the id that stands in a decision for a record that was erased."""

_ROLES = {"merge": TOGETHER, "accept": TOGETHER, "choose": CHOSEN}
_RECORD_COUNTS = {"accept": 2, "reject": 2, "choose": 1}


def decide(
    engine: Engine,
    kind: DecisionKind,
    records: Sequence[Ref],
    *,
    who: str,
    note: str = "",
    column: str = "",
    whole_clusters: bool = False,
    revisions: Mapping[str, str] | None = None,
) -> DecisionEvent:
    """One that already stands is not logged again, since undoing either would then do nothing.

    It is given back, unless the caller has missed it (by its revisions) or would lose a note.
    """
    asked = DecisionEvent(0, kind, list(dict.fromkeys(records)), who, _now(), note, column)
    if whole_clusters and kind != "merge":
        raise InputError('only "merge" takes whole_clusters.')
    if kind == "take_out" and len(asked.records) != 1:
        raise InputError('"take_out" takes one record.')
    if kind == "dissolve" and not records:
        raise InputError('"dissolve" takes a record of the cluster.')

    def write(tx: Transaction) -> DecisionEvent:
        check_revisions(tx, revisions or {})
        logged = engine.store.count("decisions")
        made = make(tx)
        if made.decision_id <= logged and (revisions or note not in ("", made.note)):
            raise BlockedError(f"this is already decided, by {in_words(made)}.", [made.decision_id])
        return made

    def make(tx: Transaction) -> DecisionEvent:
        places = require_records(tx, asked.records[: MAX_RECORDS + 1])
        if kind == "dissolve" and len({each.cluster.id for each in places}) > 1:
            raise DecisionError("these records are not in one cluster.")
        if kind == "accept" and len(places) == 2 and not engine.plan.lookup:
            return _accept(engine, tx, asked, places)
        is_about_a_pair = len(places) == 2 and kind not in ("take_out", "dissolve", "choose")
        if engine.plan.screens and is_about_a_pair and not whole_clusters:
            return _settle_hit(engine, tx, asked, places)
        if kind == "reject" and len(places) == 2:
            if split := _split_between(tx, *places):
                return split
            return _add_once(engine, tx, _with_sides(asked, *places))
        refs = asked.records
        if kind in ("take_out", "dissolve") or whole_clusters:
            others = [each.ref for place in places for each in members_of(place.cluster.nodes)]
            refs = list(dict.fromkeys([*refs, *others]))
            if len(refs) == 1 and kind != "merge":
                raise DecisionError("the record is already alone in its cluster.")
        return _add_once(engine, tx, replace(asked, records=refs))

    return engine.writer.write_alone(write)


def undo(engine: Engine, decision_id: int, *, who: str) -> DecisionEvent:
    def write(tx: Transaction) -> DecisionEvent:
        decision = _require_decision(tx, decision_id)
        if decision.undone_when:
            message = f"{decision.undone_by} already undid decision {decision_id}."
            raise BlockedError(message, [decision_id])
        _check_text(who, "")
        return write_decision(engine, tx, replace(decision, undone_by=who, undone_when=_now()))

    return engine.writer.write_alone(write)


def clear_note(engine: Engine, decision_id: int) -> DecisionEvent:
    def write(tx: Transaction) -> DecisionEvent:
        cleared = replace(_require_decision(tx, decision_id), note="")
        return write_decision(engine, tx, cleared)

    return engine.writer.write_alone(write)


def stand_in(ref: Ref) -> Ref:
    """What a decision names in place of a record that was erased."""
    return Ref(ref.source, FORGOTTEN + secrets.token_hex(6))


def import_decisions(engine: Engine, decisions: Iterable[DecisionEvent]) -> tuple[int, list[str]]:
    """Add the decisions and the undos that the state lacks. Give how many, and any refusals."""
    own = all_decisions(engine)
    known = {_likeness(each): each for each in own}
    erased = [each for each in own if any(ref.id.startswith(FORGOTTEN) for ref in each.bound)]
    added, refusals = 0, []
    for decision in decisions:
        held = known.get(_likeness(decision)) or _erased_form(decision, erased)
        if held and (held.undone_when or not decision.undone_when):
            continue
        write = write_decision if held else _add
        undone = {"undone_by": decision.undone_by, "undone_when": decision.undone_when}
        numbered = replace(held, **undone) if held else _without_forgotten(engine, decision)
        try:
            engine.writer.write_alone(partial(write, engine, decision=numbered))
            added += 1
        except (DecisionError, InputError) as error:
            refusals.append(f"decision {decision.decision_id}: {error}")
    return added, refusals


def all_decisions(engine: Engine) -> list[DecisionEvent]:
    return decision_log(Transaction(engine.store))


def tags_of(decision: DecisionEvent) -> dict[Ref, Tag]:
    """The tag that a standing decision puts on each of its records."""
    evidence = None if decision.evidence is UNSET else round(decision.evidence * BIT)
    return {
        ref: Tag(decision.decision_id, role, decision.column, evidence)
        for ref, role in zip(decision.bound, _roles_in(decision), strict=True)
    }


def _roles_in(decision: DecisionEvent) -> list[str]:
    count = len(decision.bound)
    if decision.left_companions is not UNSET:
        left = decision.left_companions
        return [LEFT, RIGHT] + [LEFT] * left + [RIGHT] * (count - 2 - left)
    if decision.kind == "take_out":
        return [APART] + [REST] * (count - 1)
    return [_ROLES.get(decision.kind, APART)] * count


def _require_decision(tx: Transaction, decision_id: int) -> DecisionEvent:
    found = latest_decisions(tx, decision_id + 1, 1)
    if not found or found[0].decision_id != decision_id:
        raise InputError(f"there is no decision number {decision_id}.")
    return found[0]


def _without_forgotten(engine: Engine, decision: DecisionEvent) -> DecisionEvent:
    """A decision from elsewhere must not bring back a record that was erased here."""
    tx = Transaction(engine.store)
    keys = {ref: record_key(ref.source, ref.id) for ref in decision.bound}
    marks = tx.erasures.read([mark_key(key) for key in keys.values()])
    erased = {ref for ref, key in keys.items() if mark_key(key) in marks}
    forgotten = {ref for ref in erased if tx.records.get(keys[ref]) is None}
    if not forgotten:
        return decision
    bound = [stand_in(ref) if ref in forgotten else ref for ref in decision.bound]
    return replace(decision.binding(bound), note="")


def _accept(
    engine: Engine, tx: Transaction, asked: DecisionEvent, places: list[FoundRecord]
) -> DecisionEvent:
    """It binds both clusters whole, or the pair alone could be torn from its duplicates."""
    clusters = sorted((place.cluster for place in places), key=lambda cluster: cluster.size)
    refs = dict.fromkeys(each.ref for cluster in clusters for each in members_of(cluster.nodes))
    others = [ref for ref in refs if ref not in asked.records]
    decision = _add_once(engine, tx, replace(asked, companions=others[: MAX_RECORDS - 2]))
    if len(refs) > MAX_RECORDS and len({e.cluster.id for e in find_records(tx, refs).values()}) > 1:
        raise DecisionError(
            f"a decision can bind at most {MAX_RECORDS:,} records, and the rest of these "
            "clusters would not stay with them."
        )
    return decision


def _settle_hit(
    engine: Engine, tx: Transaction, asked: DecisionEvent, places: list[FoundRecord]
) -> DecisionEvent:
    """Clearing a hit notes its evidence. Confirming one that opened again undoes its clearing."""
    one, other = places
    evidence = evidence_between(engine.plan, tx, one.node.id, other.node.id)
    if _ROLES.get(asked.kind) != TOGETHER:
        return _add_once(engine, tx, replace(asked, evidence=evidence / BIT))
    clearings = set(one.member.tags).intersection(other.member.tags)
    outgrown = sorted(tag.decision for tag in clearings if is_outgrown(tag, evidence))
    for earlier in tx.decisions.read(outgrown).values():
        write_decision(engine, tx, replace(earlier, undone_by=asked.who, undone_when=asked.when))
    return _add_once(engine, tx, asked)


def _with_sides(asked: DecisionEvent, one: FoundRecord, other: FoundRecord) -> DecisionEvent:
    """Rejecting a weak link binds both sides, or their other records could change sides."""
    cluster = one.cluster
    if cluster.size == 2 or cluster.size > MAX_RECORDS or cluster.id != other.cluster.id:
        return asked
    if not is_cut(cluster, one.node.id, other.node.id):
        return asked
    near = side_of(cluster, one.node.id, other.node.id)
    left: list[Ref] = []
    right: list[Ref] = []
    for node in cluster.nodes:
        side = left if node.id in near else right
        side += [member.ref for member in node.members if member.ref not in asked.records]
    return replace(asked, companions=sorted(left) + sorted(right), left_companions=len(left))


def _split_between(tx: Transaction, one: FoundRecord, other: FoundRecord) -> DecisionEvent | None:
    """The standing reject that split a cluster at just these two records."""
    sided = [tag.decision for tag in one.member.tags if tag.role in (LEFT, RIGHT)]
    for decision in tx.decisions.read(sided).values():
        if set(decision.records) == {one.member.ref, other.member.ref}:
            return decision
    return None


def _add_once(engine: Engine, tx: Transaction, decision: DecisionEvent) -> DecisionEvent:
    _check_form(engine, decision)
    (first,) = require_records(tx, decision.records[:1])
    group = engine.plan.survivor.group_of(decision.column)
    return repeated_decision(tx, tags_of(decision), first, group) or _add(engine, tx, decision)


def _add(engine: Engine, tx: Transaction, decision: DecisionEvent) -> DecisionEvent:
    _check_form(engine, decision)
    decision = replace(decision, decision_id=engine.store.count("decisions") + 1)
    if not decision.undone_when:
        check_contradictions(tx, tags_of(decision))
    return write_decision(engine, tx, decision)


def write_decision(engine: Engine, tx: Transaction, decision: DecisionEvent) -> DecisionEvent:
    """Log the decision, and place its records again with their new tags."""
    standing = {} if decision.undone_when else tags_of(decision)
    earlier = tx.decisions.get(decision.decision_id)
    # After an erasure it no longer names all the records that it did.
    refs = list(dict.fromkeys([*decision.bound, *(earlier.bound if earlier else ())]))
    keys = [record_key(ref.source, ref.id) for ref in refs]
    entries = tx.records.read(keys)
    places = find_records(tx, refs)
    arrivals = []
    for item, (key, ref) in enumerate(zip(keys, refs, strict=True)):
        entry = entries.get(key, NO_ENTRY)
        tags = [tag for tag in entry.tags if tag.decision != decision.decision_id]
        tags += [standing[ref]] if ref in standing else []
        arrival = PreparedRecord(key, ref.id, item, entry.version, tags=tuple(sorted(tags)))
        if place := places.get(ref):
            standardized(engine.plan, arrival, ref.source, place.member.values, place.member.others)
        arrivals.append(arrival)
    locate(engine.plan, arrivals)
    engine.writer.decide(tx, arrivals)
    tx.decisions.write(decision.decision_id, decision)
    if decision.note != (earlier.note if earlier else ""):
        start_edition(tx)
        drop_stale_mentions(tx, decision)
    tx.emit(NO_UNIT, [decision_event(decision)])
    return decision


def _check_form(engine: Engine, decision: DecisionEvent) -> None:
    kind, count, columns = decision.kind, len(decision.records), engine.plan.column_names
    if kind not in (kinds := get_args(DecisionKind)):
        raise InputError(f"{kind!r} is not a kind of decision. {did_you_mean(kind, kinds)}")
    if decision.evidence is not UNSET and (kind in _ROLES or count != 2):
        raise InputError("only a decision that keeps two records apart takes evidence.")
    if abs(decision.evidence or 0) > MAX_EVIDENCE:
        raise InputError(f"evidence is in bits, and at most {MAX_EVIDENCE:,}.")
    if decision.left_companions is not UNSET:
        if kind != "reject" or not 0 <= decision.left_companions <= len(decision.companions):
            raise InputError('left_companions counts some of the companions of a "reject".')
    elif decision.companions and kind != "accept":
        raise InputError(f'"{kind}" takes no companions.')
    is_repeated = len(decision.bound) != len(set(decision.bound))
    if is_repeated or count != _RECORD_COUNTS.get(kind, max(count, 2)):
        wanted = {1: "one record", 2: "two different records"}.get(_RECORD_COUNTS.get(kind, 0))
        raise InputError(f'"{kind}" takes {wanted or "two or more different records"}.')
    if len(decision.bound) > MAX_RECORDS:
        raise InputError(f"a decision can name at most {MAX_RECORDS:,} records.")
    if kind == "choose" and not decision.column:
        raise InputError(f'"choose" takes a column. {did_you_mean("", columns)}')
    if kind == "choose" and decision.column not in columns:
        hint = did_you_mean(decision.column, columns)
        raise InputError(f"{decision.column!r} is not a column of the spec. {hint}")
    if kind != "choose" and decision.column:
        raise InputError(f'"{kind}" takes no column.')
    _check_text(decision.who, decision.note)


def _check_text(who: str, note: str) -> None:
    if not who.strip():
        raise InputError("a decision must say who made it.")
    if max(len(who), len(note)) > MAX_TEXT_LENGTH:
        raise InputError(f"a name or a note can have at most {MAX_TEXT_LENGTH:,} characters.")


def _likeness(decision: DecisionEvent) -> bytes:
    return encode(replace(decision, decision_id=0, note="", undone_by="", undone_when=""))


def _erased_form(decision: DecisionEvent, erased: Iterable[DecisionEvent]) -> DecisionEvent | None:
    """A copy from before an erasure is the same decision, and must not bring its text back."""
    for held in erased:
        if held.when == decision.when and len(held.bound) == len(decision.bound):
            pairs = zip(held.bound, decision.bound, strict=True)
            bound = [ours if ours.id.startswith(FORGOTTEN) else theirs for ours, theirs in pairs]
            if _likeness(decision.binding(bound)) == _likeness(held):
                return held
    return None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
