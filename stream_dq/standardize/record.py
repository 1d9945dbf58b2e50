"""Standardizing whole records: raw values in; a profile and display forms out."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from operator import itemgetter

from stream_dq.errors import RecordError, SpecError, did_you_mean
from stream_dq.records import Profile
from stream_dq.spec.fields import listed
from stream_dq.spec.model import Spec
from stream_dq.standardize.addresses import Address
from stream_dq.standardize.base import PLACEHOLDER, FieldType, Shortcut
from stream_dq.standardize.names import Name
from stream_dq.standardize.persons import MAX_PEOPLE
from stream_dq.standardize.types import field_type

VERSION = 1
"""Raised whenever any standard form changes, so that states know to rebuild."""

CACHED_COLUMNS = 75_000
"""How many column values one standardizer remembers, over all its fields."""
_LONGEST_CACHED = 100
RAW = "raw"
"""The part that every field has: its columns as received, unless they are a placeholder."""

_Raw = str | tuple[str, ...]
"""The text of a field's column, or of each of several."""
_Cells = tuple[tuple[str, ...], int]
"""One field's wanted parts followed by its display forms, and its invalid columns as a mask."""


def field_parts(spec: Spec) -> dict[str, tuple[str, ...]]:
    """For each field, the parts that its type offers."""
    return {name: (*field_type(spec, name).part_names(), RAW) for name in spec.fields}


class Standardizer:
    """`parts` names what a profile holds: "field" for its main form, or "field.part"."""

    def __init__(self, spec: Spec, parts: Sequence[str]) -> None:
        self.types = {name: field_type(spec, name) for name in spec.fields}
        self._places = {
            name: [spec.columns.index(column) for column in field.column_names(name)]
            for name, field in spec.fields.items()
        }
        criteria = [listed(name) for name, field in spec.fields.items() if field.required]
        criteria += [listed(choices) for choices in spec.standardize.require if choices]
        wanted = {part: self._locate(part) for group in [parts, *criteria] for part in group}

        # Each field adds its cells to one flat row, from which the results are picked.
        part_cells: dict[str, int] = {}
        shown_cells: dict[int, int] = {}
        self._readers = []
        width = 0
        cache_size = CACHED_COLUMNS // max(1, sum(t.repeats for t in self.types.values()))
        for name, kind in self.types.items():
            own = {part: piece for part, (field, piece) in wanted.items() if field == name}
            places = self._places[name]
            shortcut = _shortcut(kind, set(own.values()))
            pieces = ["", *shortcut.parts] if shortcut else [*dict.fromkeys(own.values())]
            part_cells.update({part: width + pieces.index(piece) for part, piece in own.items()})
            for n, place in enumerate(places):
                shown_cells.setdefault(place, width + len(pieces) + n)
            width += len(pieces) + len(places)
            read = _reader(kind, pieces, places)
            # Even where values seldom recur, blanks and placeholders do.
            cached = lru_cache(cache_size // len(places) if kind.repeats else 256)(read)
            self._readers.append((itemgetter(*places), shortcut and shortcut.read, cached, read))
        self._profile = _picker([part_cells[part] for part in parts])
        self._shown = _picker([shown_cells[place] for place in range(len(spec.columns))])
        self._criteria = [(group, _picker([part_cells[p] for p in group])) for group in criteria]
        self._joint = self._find_joint_field(spec)
        self.max_split = MAX_PEOPLE if self._joint else 1

    def standardize(self, values: Sequence[str]) -> tuple[Profile, tuple[str, ...], int]:
        """The profile, each column's display form, and the invalid columns as a bit mask."""
        row: list[str] = []
        invalid = 0
        short = max(map(len, values)) <= _LONGEST_CACHED
        for pick, shortcut, cached, read in self._readers:
            raw = pick(values)
            if not (raw and shortcut and short and (cells := shortcut(raw))):
                cells, mask = cached(raw) if short else read(raw)
                invalid |= mask
            row += cells
        for names, pick_needed in self._criteria:
            if not any(pick_needed(row)):
                needed = " or ".join(f'"{name}"' for name in names)
                raise RecordError(f"the spec requires {needed}, which is blank or a placeholder")
        return self._profile(row), self._shown(row), invalid

    def split(self, values: tuple[str, ...]) -> list[tuple[str, ...]]:
        """One record's values for each person in a joint name; otherwise the record itself."""
        if self._joint is None:
            return [values]
        kind, places = self._joint
        records = []
        for person in kind.split([values[place] for place in places]):
            own = dict(zip(places, person, strict=True))
            records.append(tuple(own.get(place, value) for place, value in enumerate(values)))
        return records

    def _locate(self, part: str) -> tuple[str, str]:
        if part in self.types:
            return part, ""
        name, dot, piece = part.rpartition(".")
        if name not in self.types:
            name = name if dot else part
            raise SpecError(f'"{name}" is not a field. {did_you_mean(name, self.types)}')
        offered = (*self.types[name].part_names(), RAW)
        if piece not in offered:
            raise SpecError(f'field "{name}" has no part "{piece}". {did_you_mean(piece, offered)}')
        return name, piece

    def _find_joint_field(self, spec: Spec) -> tuple[Name, list[int]] | None:
        names = [name for name, field in spec.fields.items() if field.split]
        if not names:
            return None
        kind = self.types[names[0]]
        if len(names) > 1 or not isinstance(kind, Name):
            raise SpecError(
                f'field "{names[-1]}" cannot have split = true. Only one field can, '
                "and its type must be name or given_name."
            )
        return kind, self._places[names[0]]


def _picker(places: Sequence[int]) -> Callable[[Sequence[str]], tuple[str, ...]]:
    """Like itemgetter, but it gives a tuple for any number of places."""
    if len(places) > 1:
        return itemgetter(*places)
    if places:
        place = places[0]
        return lambda values: (values[place],)
    return lambda values: ()


def _shortcut(kind: FieldType, parts: set[str]) -> Shortcut | None:
    """The type's shortcut, if it suits the field's columns and gives all the wanted parts."""
    in_one_column = kind.roles == ("",) and not kind.field.mixed
    shortcut = kind.shortcut() if in_one_column or isinstance(kind, Address) else None
    if shortcut is None or not parts <= {"", *shortcut.parts}:
        return None
    if not kind.field.placeholders:
        return shortcut

    def read(raw: _Raw) -> tuple[str, ...] | None:
        is_real = kind.clean(raw) if isinstance(raw, str) else all(map(kind.clean, raw))
        return shortcut.read(raw) if is_real else None

    return Shortcut(shortcut.parts, read)


def _reader(kind: FieldType, parts: list[str], places: list[int]) -> Callable[[_Raw], _Cells]:
    derived = [(n, kind.derived[part]) for n, part in enumerate(parts) if part in kind.derived]
    raw = parts.index(RAW) if RAW in parts else None
    nothing = [""] * len(parts)

    def read(texts: _Raw) -> _Cells:
        values = (texts,) if isinstance(texts, str) else texts
        standard = kind.read(values)
        if standard.value:
            found = standard.parts
            cells = [found.get(part, "") if part else standard.value for part in parts]
            for n, derive in derived:
                cells[n] = derive(standard)
            if raw is not None:
                cells[raw] = " ".join(values).encode(errors="replace").decode()
        else:
            cells = nothing
        invalid = 0
        if standard.reason and standard.reason != PLACEHOLDER:
            invalid = sum(
                {1 << place for place in compress(places, kind.invalid_columns(standard))}
            )
        return (*cells, *standard.shown), invalid

    return read
