"""The work on a change that needs no state: standardize it, and find its node and keys."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct

from stream_dq.engine.plan import MATCH, Plan
from stream_dq.engine.stages.limits import check_record
from stream_dq.engine.stages.node_ids import own_node_id, shared_node_id
from stream_dq.errors import FunctionError, RecordError, describe_failure
from stream_dq.events import encode
from stream_dq.records import (
    CHUNK_SIZE,
    DELETED_FIELD,
    Change,
    Origin,
    Profile,
    Reject,
    StoredRecord,
    Tag,
    WideMask,
    parse_record_key,
    record_key,
)
from stream_dq.standardize.quality import Problems

_FURTHER_PERSON = re.compile(r"#[2-9]\Z")


class PreparedRecord(Struct, array_like=True, gc=False):
    """A record ready to be placed or, without a member, removed."""

    key: bytes
    id: str
    item: int
    """Which of the batch's items it came from."""
    version: str = ""
    member: StoredRecord | None = None
    profile: Profile = ()
    content: bytes = b""
    """The id of the node that it shares with its equals, if it may."""
    shareable: bool = False
    weight: int = 0
    pass_index: int = 0
    weights: bytes = b""
    blocking_keys: Sequence[bytes] = ()
    watched_keys: Sequence[bytes] = ()
    """The keys of its watched values that are no blocking keys."""
    marks: tuple[str, ...] = ()
    """Its values that the spec's constraints read."""
    tags: tuple[Tag, ...] | None = None
    """Set when a decision changes the record's tags."""
    origin: Origin | None = None
    in_commit_order: bool = False
    only_if: dict[str, str] | None = None
    """A delete that has these leaves alone a record that differs in one of them."""

    def node_id(self, tags: tuple[Tag, ...]) -> bytes:
        if self.shareable and not tags:
            return self.content
        return own_node_id(self.content, self.id)


class Prepared(Struct, array_like=True):
    arrivals: list[PreparedRecord]
    rejects: list[tuple[int, Reject]]
    """Each with the index of its item."""

    @property
    def items(self) -> list[int]:
        return [each.item for each in self.arrivals] + [item for item, _ in self.rejects]


def prepare(plan: Plan, items: Sequence[Change | Reject]) -> Prepared:
    whole = Prepared([], [])
    for start in range(0, len(items), CHUNK_SIZE):
        piece = located(plan, _unlocated(plan, items[start : start + CHUNK_SIZE], start))
        whole.arrivals += piece.arrivals
        whole.rejects += piece.rejects
    return whole


def _unlocated(plan: Plan, items: Sequence[Change | Reject], first_index: int) -> Prepared:
    prepared = Prepared([], [])
    for index, item in enumerate(items, first_index):
        if isinstance(item, Reject):
            prepared.rejects.append((index, item))
            continue
        try:
            prepared.arrivals += _arrivals_of(plan, item, index)
        except Exception as error:
            failed = isinstance(error, FunctionError) or not isinstance(error, RecordError)
            reason, source = describe_failure(error), _encodable(item.source)
            reject = Reject(_origin_of(item, index), reason, failed, source)
            prepared.rejects.append((index, reject))
            if not failed:
                prepared.arrivals += _withdrawal(plan, item, index)
    return prepared


def located(plan: Plan, prepared: Prepared) -> Prepared:
    """The same batch after `locate`, with the items for which that fails moved to its rejects."""
    if unlocated := _locate_by_halves(plan, prepared.arrivals):
        prepared.rejects += [
            (item, reject_of(plan, arrival, reason, failed=True))
            for item, (arrival, reason) in unlocated.items()
        ]
        prepared.rejects.sort(key=lambda each: each[0])
        prepared.arrivals = [each for each in prepared.arrivals if each.item not in unlocated]
    return prepared


def reject_of(plan: Plan, record: PreparedRecord, reason: str, *, failed: bool = False) -> Reject:
    fields = plan.columns.change_of(record.member).fields if record.member else {DELETED_FIELD: "1"}
    ref = parse_record_key(record.key.decode())
    change = Change(ref.source, sent_id(plan, ref.id), fields, origin=record.origin)
    return Reject(_origin_of(change, record.item), reason, failed)


def standardized(
    plan: Plan,
    arrival: PreparedRecord,
    source: str,
    values: tuple[str, ...],
    others: dict[str, str] | None,
) -> PreparedRecord:
    """Each person of a joint name keeps the whole raw record."""
    own = values
    if plan.standardizer.max_split > 1:
        own = plan.standardizer.split(values, source)[person_number(arrival.id) - 1]
    record = plan.standardizer.standardize(own, source)
    problems: Problems = ()
    if record[2] or plan.quality.has_rules:
        record, problems = plan.quality.enforce(own, source, record)
    parts, shown, invalid = record
    arrival.profile = parts[: len(plan.matcher.parts)]
    mask = invalid and WideMask.if_needed(invalid)
    arrival.member = StoredRecord(source, arrival.id, values, shown, mask, others)
    arrival.member.kind, arrival.member.problems = plan.kinds.kind(parts), problems
    arrival.content = shared_node_id(arrival.profile, source)
    return arrival


def locate(plan: Plan, arrivals: Sequence[PreparedRecord]) -> None:
    """Give each record its blocking keys, its marks and its score against itself."""
    live = [(arrival, arrival.member.source) for arrival in arrivals if arrival.member]
    if not live:
        return
    profiles = [arrival.profile for arrival, _ in live]
    kept_single = plan.duplicate_free - plan.repeating
    rows = np.arange(len(live))
    scores = plan.matcher.score(profiles, rows, rows)
    for (arrival, source), keys, marks, verdict, weight, pass_index, weights in zip(
        live,
        plan.matcher.keys(profiles),
        plan.matcher.marks_of(profiles),
        scores.verdict.tolist(),
        scores.weight.tolist(),
        scores.pass_index.tolist(),
        plan.pack_weights(scores.weights),
        strict=True,
    ):
        arrival.blocking_keys, arrival.marks = keys, marks
        if plan.watched.needs_own_keys:
            arrival.watched_keys = plan.watched.own_keys(arrival.profile)
        arrival.shareable = verdict == MATCH and not (plan.lookup or source in kept_single)
        arrival.weight, arrival.pass_index, arrival.weights = weight, pass_index, weights


def count_flaws(plan: Plan, arrivals: Sequence[PreparedRecord]) -> Counter[tuple[str, str]]:
    """How often each column is missing or invalid."""
    members = [arrival.member for arrival in arrivals if arrival.member]
    masks = Counter([member.invalid for member in members if member.invalid])
    shown = zip(*[member.shown for member in members], strict=True)
    flaws = Counter[tuple[str, str]]()
    for bit, (column, values) in enumerate(zip(plan.column_names, shown, strict=False)):
        flaws["missing", column] = values.count("")
        flaws["invalid", column] = sum(n for mask, n in masks.items() if mask >> bit & 1)
    return flaws


def person_number(id: str) -> int:
    """Which person of a joint name an id stands for, where the spec splits them."""
    return int(id[-1]) if _FURTHER_PERSON.search(id) else 1


def sent_id(plan: Plan, id: str) -> str:
    """The id that a record came under, which the further people of a joint name share."""
    return id[:-2] if plan.standardizer.max_split > 1 and person_number(id) > 1 else id


def _locate_by_halves(
    plan: Plan, arrivals: Sequence[PreparedRecord]
) -> dict[int, tuple[PreparedRecord, str]]:
    """Give those that fail, by item, each with the reason."""
    try:
        locate(plan, arrivals)
    except Exception as error:
        if not (half := len(arrivals) // 2):
            return {arrivals[0].item: (arrivals[0], describe_failure(error))}
        return _locate_by_halves(plan, arrivals[:half]) | _locate_by_halves(plan, arrivals[half:])
    return {}


def _arrivals_of(plan: Plan, change: Change, index: int) -> list[PreparedRecord]:
    source, id, fields = change.source, change.id, change.fields
    check_record(source, id, fields)
    version = plan.versions.read(change) if plan.spec.version_field else ""
    arrivals = [PreparedRecord(record_key(source, id), id, index, version, origin=change.origin)]
    if (slots := plan.standardizer.max_split) > 1:
        if person_number(id) > 1:
            raise RecordError('an id ending in "#2" to "#9" is kept for the people of joint names')
        # Every slot is sent each time, so a person who left the name is deleted.
        further = [f"{id}#{number}" for number in range(2, slots + 1)]
        arrivals += [
            PreparedRecord(record_key(source, each), each, index, version, origin=change.origin)
            for each in further
        ]
    if change.in_commit_order:
        for arrival in arrivals:
            arrival.in_commit_order = True
    marks = plan.deleted_marks
    if not (change.deleted or (marks.sources and marks.is_deleted(source, fields))):
        values, others = plan.columns.read(source, fields)
        # A golden record leaves out its blank columns, and may have lost all that are read here.
        if not any(values) and not _is_golden(plan, source):
            plan.columns.require_any(source, fields)
        for arrival in arrivals[: len(plan.standardizer.split(values, source)) if slots > 1 else 1]:
            standardized(plan, arrival, source, values, others)
    if change.vacated is None:
        return arrivals
    if change.deleted:
        for arrival in arrivals:
            arrival.only_if = change.vacated.row
        return arrivals
    # As one item, the two commit together.
    delete = Change(source, change.vacated.id, {}, True, change.origin, vacated=change.vacated)
    return [*arrivals, *_arrivals_of(plan, delete, index)]


def _is_golden(plan: Plan, source: str) -> bool:
    return source in plan.spec.sources and plan.spec.sources[source].golden


def _withdrawal(plan: Plan, refused: Change, index: int) -> list[PreparedRecord]:
    """A golden record's earlier values are no longer true, and may be those of an erased person.

    So where its topic brings one that is refused, the earlier one is deleted.
    """
    is_streamed = refused.origin is not None and refused.origin.partition is not None
    if is_streamed and _is_golden(plan, refused.source):
        with suppress(RecordError):
            delete = Change(refused.source, refused.id, {}, deleted=True, origin=refused.origin)
            return _arrivals_of(plan, delete, index)
    return []


def _origin_of(change: Change, index: int) -> Origin:
    """A change that came with no bytes is rejected with its id and fields, so nothing is lost."""
    origin = change.origin or Origin(_encodable(change.source), index)
    if origin.partition is not None or origin.value is not None:
        return origin
    fields = {_encodable(name): _encodable(value) for name, value in change.fields.items()}
    return Origin(origin.place, origin.offset, None, _encodable(change.id).encode(), encode(fields))


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
