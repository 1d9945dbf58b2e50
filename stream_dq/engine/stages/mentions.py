"""Finds where stewards' notes mention a record, so that an erasure can take that text out.

By the time of an erasure the record may have been deleted, or have other values. So when values
leave the state, each note that mentions them remembers that text with a hash of the record's key.
That text is already in the notes, so nothing more of a deleted record stays than before.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import lru_cache
from itertools import permutations, product, zip_longest

from msgspec import json

from stream_dq.engine.commit.clusters import find_nodes, record_in
from stream_dq.engine.commit.meta import NOTE_PREFIX, NOTES_EDITION
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.entries import Move
from stream_dq.engine.stages.erased import mark_key
from stream_dq.events import DecisionEvent
from stream_dq.fields.parsing.text import squeeze
from stream_dq.fields.registry import type_of
from stream_dq.records import ITEM, Ref, StoredRecord, record_key
from stream_dq.spec.fields import Field

Mentions = dict[str, list[str]]
"""Pieces of one decision's note, each with the records that once held it, as hashed keys."""

_MENTIONS_KEY = NOTE_PREFIX + b"mentions %d"
_MOST_HOLDERS = 100
"""A text that so many records have lost, such as "Smith", points to none of them."""

_NAMES = {"name", "given_name", "surname"}
_SHORTEST_VALUE = 5
"""A shorter one, in letters and digits, would be found in notes that are about other things."""
_SHORTEST_SURNAME = 3
_LOCAL_NUMBER = 7
"""The digits of a phone number without its country and area."""
_UNSPACED_SCRIPTS = "\u2e80"
"""From here on are the scripts of East Asia, in which no blank marks where a name ends."""
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_IN_FULL = _COMPASS | {
    "ST": "Street",
    "AVE": "Avenue",
    "RD": "Road",
    "DR": "Drive",
    "LN": "Lane",
    "CT": "Court",
    "PL": "Place",
    "BLVD": "Boulevard",
}
"""The commonest abbreviations of standardized streets, which people write out."""

_squeeze_character = lru_cache(maxsize=10_000)(squeeze)


class Note:
    """A text that is searched by its letters and digits, whatever their case and accents."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.squeezed = "".join(map(_squeeze_character, text))

    def spans(self, values: Iterable[str]) -> list[tuple[int, int]]:
        """Where any of the values stands as whole words. Spans that overlap are joined."""
        wanted = [each for each in map(squeeze, values) if each and each in self.squeezed]
        if not wanted:
            return []
        places = [at for at, each in enumerate(self.text) for _ in _squeeze_character(each)]
        found = []
        for value in wanted:
            for hit in re.finditer(f"(?={value})", self.squeezed):
                start, end = places[hit.start()], places[hit.start() + len(value) - 1] + 1
                if not self._is_inside_word(start) and not self._is_inside_word(end):
                    found.append((start, end))
        joined: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if joined and start <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        return joined

    def without(self, values: Iterable[str]) -> str:
        text = self.text
        for start, end in reversed(self.spans(values)):
            text = f"{text[:start]}[forgotten]{text[end:]}"
        return text

    def _is_inside_word(self, at: int) -> bool:
        around = self.text[max(at - 1, 0) : at + 1]
        return len(around) == 2 and around.isalnum() and max(around) < _UNSPACED_SCRIPTS


class NoteIndex:
    """A writer's copy of the notes, so that a change need not read them all."""

    def __init__(self) -> None:
        self._edition: bytes | None = None
        self._by_piece: dict[str, list[tuple[int, Note]]] = {}

    def refresh(self, tx: Transaction, edition: bytes) -> None:
        if edition == self._edition:
            return
        by_piece = defaultdict(list)
        for page in tx.decisions.scan():
            for decision in page:
                note = Note(decision.note)
                for piece in _pieces(note.squeezed):
                    by_piece[piece].append((decision.decision_id, note))
        self._by_piece, self._edition = dict(by_piece), edition

    def mentions(self, value: str) -> Iterator[tuple[int, str]]:
        """Each decision whose note has the value, with the way in which it is written there."""
        squeezed = squeeze(value)
        size = _SHORTEST_VALUE if len(squeezed) >= _SHORTEST_VALUE else _SHORTEST_SURNAME
        first, last = squeezed[:size], squeezed[-size:]
        candidates = min(self._by_piece.get(first, []), self._by_piece.get(last, []), key=len)
        for decision_id, note in candidates:
            if squeezed in note.squeezed:
                for start, end in note.spans([value]):
                    yield decision_id, note.text[start:end]


def keep_mentions(plan: Plan, tx: Transaction, moves: Sequence[Move], notes: NoteIndex) -> None:
    """For the values that these moves delete or replace. It must run before they are placed."""
    edition = tx.meta.get(NOTES_EDITION)
    if edition is None:
        return
    replaced = [(r, before.node) for r, before, _ in moves if before.node and r.tags is None]
    if not replaced:
        return
    notes.refresh(tx, edition)
    stored = find_nodes(tx, tx.nodes.read([node for _, node in replaced]))
    holders: dict[str, list[str]] = defaultdict(list)
    for record, node_id in replaced:
        old = record_in(tx, stored[node_id][1], record.id)
        fields = _changed_fields(plan, old, record.member) if record.member else plan.spec.fields
        mark = mark_key(record.key).decode()
        for value in identifying_values(plan, old, fields) | vague_values(plan, old, fields):
            holders[value].append(mark)
    found = [(id, text, marks) for v, marks in holders.items() for id, text in notes.mentions(v)]
    rows = _read_mentions(tx, [id for id, _, _ in found])
    grown = set()
    for decision_id, text, marks in found:
        kept = rows[decision_id].setdefault(text, [])
        for mark in marks:
            if len(kept) < _MOST_HOLDERS and mark not in kept:
                kept.append(mark)
                grown.add(decision_id)
    for decision_id in grown:
        _write_mentions(tx, decision_id, rows[decision_id])


def kept_mentions(
    tx: Transaction, decisions: Iterable[DecisionEvent], refs: Iterable[Ref]
) -> set[str]:
    """The text of these decisions' notes that mentions values which the records no longer have."""
    marks = {mark_key(record_key(ref.source, ref.id)).decode() for ref in refs}
    texts: set[str] = set()
    for row in _read_mentions(tx, [each.decision_id for each in decisions if each.note]).values():
        texts.update(text for text, holders in row.items() if not marks.isdisjoint(holders))
    return texts


def drop_stale_mentions(tx: Transaction, decision: DecisionEvent) -> None:
    """Keep only the text that the decision's note still has."""
    (row,) = _read_mentions(tx, [decision.decision_id]).values()
    note = Note(decision.note)
    kept = {text: holders for text, holders in row.items() if note.spans([text])}
    if kept != row:
        _write_mentions(tx, decision.decision_id, kept)


def _read_mentions(tx: Transaction, decision_ids: Iterable[int]) -> dict[int, Mentions]:
    keys = {id: _MENTIONS_KEY % id for id in decision_ids}
    rows = tx.meta.read(list(keys.values()))
    return {id: json.decode(rows.get(key, b"{}"), type=Mentions) for id, key in keys.items()}


def _write_mentions(tx: Transaction, decision_id: int, row: Mentions) -> None:
    tx.meta.write(_MENTIONS_KEY % decision_id, json.encode(row, order="sorted") if row else None)


def start_edition(tx: Transaction) -> None:
    """Whenever a note changes. Other writers then decide their batches again, and so see it."""
    tx.meta.write(NOTES_EDITION, secrets.token_hex(8).encode())


def identifying_values(plan: Plan, record: StoredRecord, fields: Mapping[str, Field]) -> set[str]:
    """The names, contacts, numbers, streets and dates in these fields, as people write them."""
    if not fields:
        return set()
    layouts = list(_name_layouts(fields))
    is_of_firms = _NAMES.isdisjoint(field.type for field in plan.spec.fields.values())
    compared = {part.partition(".")[0] for part in plan.matcher.parts}
    values: set[str] = set()
    for cells in _cells(plan, record):
        for layout in layouts:
            values.update(_full_names([cells[column] for column in layout]))
        for name, field in fields.items():
            for item in _items(cells, field.column_names(name)):
                if field.type == "phone":
                    values.update(_phone_spellings(item))
                elif type_of(field).is_unique or (field.type == "firm" and is_of_firms):
                    values.add(item)
                elif field.type == "address":
                    values.update(_street_spellings(item))
                elif field.type == "date" and name in compared:
                    values.update(_date_spellings(item))
    return {value for value in values if len(squeeze(value)) >= _SHORTEST_VALUE}


def vague_values(plan: Plan, record: StoredRecord, fields: Mapping[str, Field]) -> set[str]:
    """Its surnames, and its streets without their numbers. Many other records hold these too."""
    if not fields:
        return set()
    values: set[str] = set()
    for cells in _cells(plan, record):
        for name, field in fields.items():
            if field.type == "surname":
                values.update(_items(cells, field.column_names(name)))
            elif field.type == "name":
                values.update(_surnames(cells, field.positions(name), field.several))
            elif field.type == "address":
                for item in _items(cells, field.column_names(name)):
                    values.update(_street_names(item))
    return {value for value in values if len(squeeze(value)) >= _SHORTEST_SURNAME}


def _changed_fields(plan: Plan, old: StoredRecord, new: StoredRecord) -> dict[str, Field]:
    """If one part of a name has changed, all its parts, since they are written together."""
    if old.values == new.values:
        return {}
    pairs = zip(plan.column_names, old.values, new.values, strict=True)
    columns = {column for column, before, after in pairs if before and before != after}
    fields = plan.spec.fields
    changed = {name: each for name, each in fields.items() if columns & {*each.column_names(name)}}
    if any(each.type in _NAMES for each in changed.values()):
        changed |= {name: each for name, each in fields.items() if each.type in _NAMES}
    return changed


def _pieces(text: str) -> set[str]:
    sizes = _SHORTEST_SURNAME, _SHORTEST_VALUE
    return {text[at : at + size] for size in sizes for at in range(len(text) - size + 1)}


def _cells(plan: Plan, record: StoredRecord) -> Iterator[dict[str, list[str]]]:
    """Each column's items: as they were sent, and then as they are shown."""
    for row in (record.values, record.shown):
        yield {name: cell.split(ITEM) for name, cell in zip(plan.column_names, row, strict=False)}


def _items(cells: Mapping[str, list[str]], columns: Iterable[str]) -> list[str]:
    return [item for column in columns for item in cells[column] if item.strip()]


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
                yield list(roles.values())
                if "given" in roles and "surname" in roles:
                    yield from permutations([roles["given"], roles["surname"]])
    yield [*loose["given_name"], *loose["surname"]]
    for pair in product(*loose.values()):
        yield from permutations(pair)


def _full_names(columns: Sequence[list[str]]) -> Iterator[str]:
    """Each also without its middle, and with its ends swapped."""
    for items in zip_longest(*columns, fillvalue=""):
        words = " ".join(items).split()
        if len(words) > 1:
            yield " ".join(words)
            yield from map(" ".join, permutations([words[0], words[-1]]))
        elif words and not words[0].isascii():
            yield words[0]  # A Chinese, Japanese or Korean name is one word.


def _surnames(
    cells: Mapping[str, list[str]], positions: Sequence[Mapping[str, str]], is_several: bool
) -> Iterator[str]:
    """Of a name in several columns that have no roles, the last is taken for the surname."""
    for roles in positions if is_several else positions[-1:]:
        if "surname" in roles:
            yield from _items(cells, [roles["surname"]])
        elif "" in roles:
            for whole in _items(cells, [roles[""]]):
                before_comma, comma, _ = whole.partition(",")
                yield before_comma if comma else whole.split()[-1]


def _phone_spellings(phone: str) -> Iterator[str]:
    digits = re.sub(r"\D", "", phone)
    for start in range(len(digits) - _LOCAL_NUMBER + 1):
        yield digits[start:]
        yield "0" + digits[start:]  # Many countries dial a zero in place of their own code.


def _street_lines(cell: str) -> Iterator[list[str]]:
    """The words of each line that has a number and a name, in the ways that people write them."""
    for line in re.split(r"[,\n]", cell):
        words = line.split()
        if len(words) > 1 and re.search(r"\d", line) and any(map(str.isalpha, line)):
            plain = [word for word in words if word.upper() not in _COMPASS]
            for each in (words, plain):
                yield each
                yield [_IN_FULL.get(word.upper(), word) for word in each]


def _street_spellings(cell: str) -> Iterator[str]:
    """Each beginning of a line too, since "12 Alder St" may be written "12 Alder Street"."""
    for words in _street_lines(cell):
        for count in range(2, len(words) + 1):
            if re.search(r"\d", beginning := " ".join(words[:count])):
                yield beginning


def _street_names(cell: str) -> Iterator[str]:
    for words in _street_lines(cell):
        name = max(re.split(r"\S*\d\S*", " ".join(words)), key=len).split()
        for count in range(2, len(name) + 1):
            yield " ".join(name[:count])


def _date_spellings(text: str) -> Iterator[str]:
    yield text
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return
    name = f"{day:%B}"
    ordinal = f"{day.day}{_ORDINAL_ENDINGS.get(day.day, 'th')}"
    for month in {f"{day.month:02}", str(day.month), name[:3], name}:
        for number in {f"{day.day:02}", str(day.day), ordinal}:
            yield f"{number} {month} {day.year}"
            yield f"{month} {number} {day.year}"
    yield f"{day:%d %m %y}"
    yield f"{day:%m %d %y}"
