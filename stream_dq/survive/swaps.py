"""Putting a given name and a surname back in their columns, before values are chosen."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import itemgetter

from msgspec.structs import replace
from rapidfuzz.distance import OSA

from stream_dq.fields.names.genders import given_names
from stream_dq.fields.names.matching import is_middle_name
from stream_dq.fields.parsing.text import fold, squeeze
from stream_dq.fields.registry import field_type
from stream_dq.records import StoredRecord
from stream_dq.remembering import remembered
from stream_dq.spec.model import Spec
from stream_dq.survive.several import WHOLE, slots_of
from stream_dq.survive.target import Members, shown_of

_Name = tuple[str, str]
"""A given name and a surname, each as bare letters."""
_MAX_SPELLINGS = 20
"""A name is compared with this many of the commonest, so that a huge cluster stays cheap."""
_letters = remembered(50_000)(squeeze)


class NameColumns:
    def __init__(self, spec: Spec, roles: dict[str, str]) -> None:
        self.columns = roles["given"], roles["surname"]
        self._given, self._surname = map(spec.columns.index, self.columns)
        self._both = itemgetter(self._given, self._surname)
        self._whole = spec.columns.index(roles[WHOLE]) if WHOLE in roles else None

    def is_full(self, member: StoredRecord) -> bool:
        return bool(member.shown[self._given] and member.shown[self._surname])

    def may_be_crossed(self, members: Members) -> bool:
        """Whether some record's given name is like a surname among them."""
        spellings = set(map(self._both, map(shown_of, members)))
        if len(spellings) == 1:
            return False
        names = {(_letters(given), _letters(surname)) for given, surname in spellings}
        if len(names) == 1:
            return False
        if len(names) > _MAX_SPELLINGS:
            return True
        givens, surnames = map(set, zip(*names, strict=True))
        return any(map(_is_among, givens, repeat(surnames)))

    def put_right(self, members: Members, trusted: StoredRecord | None) -> Members:
        """The records, with their names in one order: that of the `trusted` one, if any."""
        given, surname = self._given, self._surname
        names = [(_letters(m.shown[given]), _letters(m.shown[surname])) for m in members]
        order = self._by_support(members, names)
        if trusted:
            order.insert(0, (_letters(trusted.shown[given]), _letters(trusted.shown[surname])))
        moves = dict(_moves(order))
        return [
            self._moved(member, *moves[name]) if name in moves else member
            for member, name in zip(members, names, strict=True)
        ]

    def _by_support(self, members: Members, names: Sequence[_Name]) -> list[_Name]:
        """First what most records say, then what looks like a given name, then by record."""
        givens, surnames = Counter[str](), Counter[str]()
        records: dict[_Name, StoredRecord] = {}
        for name, member in zip(names, members, strict=True):
            givens[name[0]] += member.copies if name[0] else 0
            surnames[name[1]] += member.copies if name[1] else 0
            records.setdefault(name, member)

        def support(name: _Name) -> tuple[bool, int, bool, int]:
            shown = records[name].shown
            looks = _is_given_name(shown[self._given]) - _is_given_name(shown[self._surname])
            return all(name), givens[name[0]] + surnames[name[1]], name[0] != name[1], looks

        return sorted(records, key=support, reverse=True)

    def _moved(self, member: StoredRecord, given: int | None, surname: int | None) -> StoredRecord:
        old = member.shown[self._given], member.shown[self._surname]
        new = ["" if place is None else old[place] for place in (given, surname)]
        shown = list(member.shown)
        shown[self._given], shown[self._surname] = new
        if self._whole is not None:
            shown[self._whole] = _rewritten(shown[self._whole], old, new)
        return replace(member, shown=tuple(shown))


def name_columns(spec: Spec) -> Iterator[NameColumns]:
    """Each pair of columns that holds a person's given name and surname."""
    apart: dict[str, list[str]] = {"given_name": [], "surname": []}
    for name, field in spec.fields.items():
        columns = field.column_names(name)
        if field.type in apart and not is_middle_name(name):
            if not field.several:
                apart[field.type] += columns[:1]
            elif not slots_of(spec, name)[0].is_list:
                apart[field.type].append(columns[0])
        elif field.type == "name":
            if field.several:
                found = [slot.roles for slot in slots_of(spec, name) if not slot.is_list]
            else:
                found = [dict(zip(field_type(spec, name).roles, columns, strict=True))]
            yield from (NameColumns(spec, r) for r in found if r.keys() >= {"given", "surname"})
    if all(apart.values()):
        yield NameColumns(spec, {"given": apart["given_name"][0], "surname": apart["surname"][0]})


def _moves(order: Sequence[_Name]) -> Iterator[tuple[_Name, tuple[int | None, int | None]]]:
    """Each name that contradicts those before it, and where its two parts should come from."""
    givens: list[str] = []
    surnames: list[str] = []
    for name in dict.fromkeys(order):
        given, surname = name
        straight = _is_among(given, givens), _is_among(surname, surnames)
        if _is_among(given, surnames) + _is_among(surname, givens) > sum(straight):
            yield name, (1, 0)
            given, surname = surname, given
        elif given == surname and sum(straight) == 1:  # One name was typed into both columns.
            yield name, (0, None) if straight[0] else (None, 1)
            continue
        if len(givens) < _MAX_SPELLINGS:
            givens.append(given)
            surnames.append(surname)


def _is_among(word: str, others: Sequence[str] | set[str]) -> bool:
    """Allows a typo in a long word. An initial says too little."""
    if len(word) < 5:
        return len(word) > 1 and word in others
    for each in others:  # noqa: SIM110 (a generator costs three times as much)
        if len(each) > 4 and OSA.distance(word, each) <= 1:
            return True
    return False


def _is_given_name(text: str) -> bool:
    return fold(text).partition(" ")[0] in given_names()


def _rewritten(whole: str, old: Sequence[str], new: Sequence[str]) -> str:
    """The whole name with its parts exchanged. A title or a middle name stays where it is."""
    if all(old) and all(new):
        pattern = rf"\b{re.escape(old[0])}\b(.*)\b{re.escape(old[1])}\b"
        text, found = re.subn(pattern, lambda match: new[0] + match[1] + new[1], whole, count=1)
        if found:
            return text
    return " ".join(filter(None, new))
