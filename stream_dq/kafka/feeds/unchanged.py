"""Filling in the long values that Debezium leaves out of a change because they did not change.

Such a value is the one that the record had before. When a row's primary key changes, Debezium
deletes the old id and creates the new one, each with a header that names the other. The two are on
different partitions, so when the create is read, the state may hold the old record as it was long
before, no longer hold it, or hold another row under its id. So the topic itself is read
again for the old id's messages.
"""

import logging
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.records import Change, Origin, Ref, Reject, fold_column

Stored = Callable[[Ref], Mapping[str, str]]
"""A record's fields in the state. Empty if it is not there."""
Topic = Callable[[bool], Iterable[Origin]]
"""The messages that the state has yet to apply at the call or, given True, all of them."""

_MAX_DEPARTED = 1000
_SKEW_MS = 1000
"""A delete is sent before its create, but brokers that stamp messages have their own clocks."""
_LOST = (
    "The row at %s partition %s, offset %d changed its key, and its long values are no longer in "
    "the topic. They stay missing until they change. REPLICA IDENTITY FULL prevents this."
)

_headers = attrgetter("headers")

log = logging.getLogger(__name__)


class _Step(NamedTuple):
    change: Change
    other: str
    """The id that the row came from or went to, if its key changed."""
    timestamp: int


class _Move(NamedTuple):
    old: str
    new: str
    timestamp: int
    """The create's. Ids can be used again, so the same two may make several moves."""


class _Past(NamedTuple):
    """What is known of a row under the id that it left."""

    fields: Mapping[str, str]
    steps: list[_Step]
    """From when it had those fields until it left."""


class Filler:
    def __init__(self, decoder: Decoder, stored: Stored, topic: Topic) -> None:
        self._decoder, self._stored, self._topic = decoder, stored, topic
        # In a binary column the placeholder arrives in base64, and in an hstore as JSON.
        self._text = text = decoder.source.unavailable
        forms = {text, b64encode(text.encode()).decode(), f'{{"{text}":"{text}"}}'}
        self._placeholders = forms if text else set()
        self._departed: dict[str, tuple[_Step, Mapping[str, str]]] = {}
        """The last few records that were deleted because their key changed."""

    def decode(self, messages: Sequence[Origin]) -> list[Change | Reject]:
        """One partition's messages, in order, as changes without placeholders."""
        items = [self._decoder.decode(each) for each in messages]
        changes = (item for item in items if isinstance(item, Change))
        if not (any(map(_headers, messages)) or any(map(self._has_gaps, changes))):
            return items
        steps = [
            self._step(item, each)
            for item, each in zip(items, messages, strict=True)
            if isinstance(item, Change)
        ]
        moves = {_move(each) for each in steps if each.other and self._has_gaps(each.change)}
        pasts = self._read_pasts(moves)
        latest: dict[str, Change] = {}
        for step in steps:
            change = step.change
            if step.other and change.deleted:
                self._remember(step, self._before(change.id, latest))
            elif step.other:
                self._inherit(change, _move(step), pasts)
            elif self._has_gaps(change):
                former = change.vacated.id if change.vacated else change.id
                self._fill(change.fields, self._before(former, latest))
            latest[change.id] = change
        return items

    def _step(self, change: Change, message: Origin) -> _Step:
        other = self._decoder.other_id(message) if message.headers else ""
        return _Step(change, other, message.timestamp)

    def _remember(self, delete: _Step, fields: Mapping[str, str]) -> None:
        # The tombstone that follows a delete finds no fields.
        if fields:
            self._departed[delete.change.id] = delete, fields
            if len(self._departed) > _MAX_DEPARTED:
                del self._departed[next(iter(self._departed))]

    def _has_gaps(self, change: Change) -> bool:
        return not change.deleted and not self._placeholders.isdisjoint(change.fields.values())

    def _before(self, id: str, latest: Mapping[str, Change]) -> Mapping[str, str]:
        if earlier := latest.get(id):
            return {} if earlier.deleted else earlier.fields
        return self._stored(Ref(self._decoder.name, id))

    def _inherit(self, change: Change, move: _Move, pasts: Mapping[_Move, _Past]) -> None:
        """Go back through the row's changes, under each id that it had, until no gap is left."""
        followed = set()
        while self._has_gaps(change):
            past = pasts.get(move) or self._read_pasts({move})[move]
            followed.add(move)
            for step in reversed(past.steps):
                if not step.change.deleted:
                    self._fill(change.fields, step.change.fields)
                    if step.other and _move(step) not in followed:
                        move = _move(step)
                        break
            else:
                if self._has_gaps(change) and not past.fields and (at := change.origin):
                    log.warning(_LOST, at.place, at.partition, at.offset)
                self._fill(change.fields, past.fields)
                return

    def _read_pasts(self, moves: set[_Move]) -> dict[_Move, _Past]:
        """The whole topic is read only for moves whose delete another worker has applied."""
        if not moves:
            return {}
        ids = {move.old for move in moves}
        stored = None
        # Other workers commit meanwhile, and the records must go with the offsets.
        while stored != (stored := {id: self._before(id, {}) for id in ids}):
            unapplied = self._topic(False)
        steps, pasts = self._steps_of(ids, unapplied), {}
        for move in moves:
            departed = self._departed.get(move.old)
            before = _before_leaving(steps[move.old], move)
            # With no row to begin from, the delete was applied and only its tombstone is left.
            has_row = stored[move.old] or any(not each.change.deleted for each in before or ())
            if before is not None and has_row:
                pasts[move] = _Past(stored[move.old], before)
            elif departed and _before_leaving([departed[0]], move) is not None:
                pasts[move] = _Past(departed[1], [])
        if rest := moves - pasts.keys():
            steps = self._steps_of({move.old for move in rest}, self._topic(True))
            pasts |= {
                move: _Past({}, _before_leaving(steps[move.old], move) or []) for move in rest
            }
        return pasts

    def _steps_of(self, ids: set[str], messages: Iterable[Origin]) -> dict[str, list[_Step]]:
        found: dict[str, list[_Step]] = {id: [] for id in ids}
        for each in messages:
            if (id := self._decoder.id_in_key(each)) in found:
                item = self._decoder.decode(each)
                found[id] += [self._step(item, each)] if isinstance(item, Change) else []
        return found

    def _fill(self, fields: dict[str, str], before: Mapping[str, str]) -> None:
        known = {fold_column(name): value for name, value in before.items()}
        for name in [name for name, value in fields.items() if value in self._placeholders]:
            parent, _, last = name.rpartition(".")
            # A whole array or map comes as a placeholder that is its only item.
            is_whole = parent and last in ("0", self._text) and f"{parent}.1" not in fields
            prefix = f"{parent if is_whole else name}.".casefold()
            inside = {k: v for k, v in before.items() if k.casefold().startswith(prefix)}
            if last == self._text or (inside and fold_column(name) not in known):
                del fields[name]
            else:
                fields[name] = known.get(fold_column(name), "")
            fields |= inside


def _move(create: _Step) -> _Move:
    return _Move(create.other, create.change.id, create.timestamp)


def _before_leaving(steps: list[_Step], move: _Move) -> list[_Step] | None:
    """The steps before the move's delete, or None if it is not among them."""
    deletes = [
        (abs(move.timestamp - step.timestamp), index)
        for index, step in enumerate(steps)
        if step.change.deleted and step.other == move.new
        if step.timestamp <= move.timestamp + _SKEW_MS
    ]
    return steps[: min(deletes)[1]] if deletes else None
