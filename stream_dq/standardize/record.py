"""Standardizing whole records: raw values in; a profile and display forms out."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from operator import call, itemgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.errors import RecordError, SpecError, did_you_mean
from stream_dq.fields.addresses.address import Address
from stream_dq.fields.addresses.areas import checked_country
from stream_dq.fields.base import PLACEHOLDER, FieldType, Invalid, Shortcut
from stream_dq.fields.dates import ZERO_DATE
from stream_dq.fields.names.name import Name
from stream_dq.fields.names.persons import MAX_PEOPLE
from stream_dq.fields.parsing.text import MAX_LENGTH
from stream_dq.fields.registry import field_type
from stream_dq.fields.settings import SPECS_OWN, Settings, applied
from stream_dq.records import Profile
from stream_dq.spec.fields import DecimalMark, Field, NameOrder, listed
from stream_dq.spec.model import Spec
from stream_dq.standardize.record_country import CountryFinder
from stream_dq.standardize.sharing import Parse, parser_of

VERSION = 3
"""Raised whenever any standard form changes, so that states know to rebuild."""

CACHED_COLUMNS = 75_000
"""How many column values one standardizer remembers, over all its fields."""
_LONGEST_CACHED = 160
_MOST_SOURCES = 1024
RAW = "raw"
"""The part that every field has: its columns as received, unless they are a placeholder."""
SOURCE = "source()"
"""The part of a profile that names the record's source."""

_Raw = str | tuple[str, ...]
"""The text of a field's column, or of each of several."""
_Cells = tuple[tuple[str, ...], int]
"""One field's wanted parts followed by its display forms, and its invalid columns as a mask."""
_Read = Callable[[_Raw], _Cells]
_Cache = Callable[[_Read, _Raw], _Cells]
_Pick = Callable[[Sequence[str]], tuple[str, ...]]
_Quick = Callable[[_Raw], tuple[str, ...] | None]
_Step = tuple[Callable[[Sequence[str]], _Raw], _Quick | None, int, _Cache, _Read]
"""How to pick a field's text from a record; its shortcut, and the mask of the columns which that
may blame; its cache; and its general path."""


class _Reader(NamedTuple):
    kind: FieldType
    pieces: list[str]
    """The parts among its cells."""
    step: _Step


class _RecordLayout(Struct):
    """How the records of one country and name order are read."""

    types: dict[str, FieldType]
    steps: list[_Step]
    profile: _Pick
    shown: _Pick
    criteria: list[tuple[tuple[str, ...], _Pick]]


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
        of_fields = [part for part in parts if part != SOURCE]
        wanted = {part: self._locate(part) for group in [of_fields, *criteria] for part in group}

        self._spec = spec
        self._sources = {name: _settings_of(spec, name) for name in spec.sources}
        finder = CountryFinder(spec, self.types)
        self._find_country, self._is_ordinary = finder.find, finder.is_ordinary
        self._ordinary_layouts: dict[str, _RecordLayout] = {}
        """For each source, the layout of its ordinary US records."""
        self._caches = _caches(self.types, self._places)
        self._readers: dict[str, _Reader] = {}
        self._layouts: dict[Settings, _RecordLayout] = {}
        self._parts, self._criteria, self._wanted = parts, criteria, wanted
        self._layout(SPECS_OWN)
        self._joint = self._find_joint_field(spec)
        self.max_split = MAX_PEOPLE if self._joint else 1

    def standardize(
        self, values: Sequence[str], source: str = ""
    ) -> tuple[Profile, tuple[str, ...], int]:
        """The profile, each column's display form, and the invalid columns as a bit mask."""
        is_ordinary = self._is_ordinary(values)
        layout = self._ordinary_layouts.get(source) if is_ordinary else None
        if layout is None:
            layout = self._layout_for(values, source)
            if is_ordinary and len(self._ordinary_layouts) < _MOST_SOURCES:
                self._ordinary_layouts[source] = layout
        row = [source]
        invalid = 0
        short = len("".join(values)) <= _LONGEST_CACHED or max(map(len, values)) <= _LONGEST_CACHED
        for pick, shortcut, blamed, cached, read in layout.steps:
            raw = pick(values)
            if not (raw and shortcut and short and (cells := shortcut(raw))):
                cells, mask = cached(read, raw) if short else read(raw)
                invalid |= mask
            elif blamed and isinstance(cells, Invalid):
                invalid |= blamed
            row += cells
        for names, pick_needed in layout.criteria:
            if not any(pick_needed(row)) and not self._has_zero_date(names, values):
                needed = " or ".join(f'"{name}"' for name in names)
                raise RecordError(f"the spec requires {needed}, which is blank or a placeholder")
        return layout.profile(row), layout.shown(row), invalid

    def _has_zero_date(self, names: Sequence[str], values: Sequence[str]) -> bool:
        """It has no form for matching, but may be true, so it does for a required field."""
        for name in {self._wanted[each][0] for each in names}:
            standard = self.types[name].read([values[place] for place in self._places[name]])
            if standard.reason == ZERO_DATE:
                return True
        return False

    def types_for(self, values: Sequence[str], source: str = "") -> dict[str, FieldType]:
        """The fields' readers for this record, with its country and its source's name order."""
        return self._layout_for(values, source).types

    def split(self, values: tuple[str, ...], source: str = "") -> list[tuple[str, ...]]:
        """One record's values for each person in a joint name; otherwise the record itself."""
        if not self._joint:
            return [values]
        kind, places = self.types_for(values, source)[self._joint], self._places[self._joint]
        assert isinstance(kind, Name)
        records = []
        for person in kind.split([values[place] for place in places]):
            own = dict(zip(places, person, strict=True))
            records.append(tuple(own.get(place, value) for place, value in enumerate(values)))
        return records

    def _layout_for(self, values: Sequence[str], source: str) -> _RecordLayout:
        own = self._sources.get(source, ("", None, None, None))
        country, basis = self._find_country(values, own[0])
        settings = country, basis, *own
        return self._layouts.get(settings) or self._layout(settings)

    def _layout(self, settings: Settings) -> _RecordLayout:
        """Each field adds its cells to one flat row, from which the results are picked."""
        part_cells = {SOURCE: 0}
        shown_cells: dict[int, int] = {}
        types, steps = {}, []
        width = 1
        for name, field in self._spec.fields.items():
            own = {part: piece for part, (owner, piece) in self._wanted.items() if owner == name}
            places = self._places[name]
            types[name], pieces, step = self._reader(name, applied(field, settings), own)
            steps.append(step)
            part_cells.update({part: width + pieces.index(piece) for part, piece in own.items()})
            for n, place in enumerate(places):
                shown_cells.setdefault(place, width + len(pieces) + n)
            width += len(pieces) + len(places)
        layout = self._layouts[settings] = _RecordLayout(
            types,
            steps,
            _picker([part_cells[part] for part in self._parts]),
            _picker([shown_cells[place] for place in range(len(self._spec.columns))]),
            [(group, _picker([part_cells[part] for part in group])) for group in self._criteria],
        )
        return layout

    def _reader(self, name: str, field: Field, wanted: dict[str, str]) -> _Reader:
        key = repr((name, field))  # A field with a table of roles cannot be hashed.
        if known := self._readers.get(key):
            return known
        kind, places = self.types[name], self._places[name]
        if field != self._spec.fields[name]:
            kind = field_type(replace(self._spec, fields=self._spec.fields | {name: field}), name)
        shortcut = _shortcut(kind, set(wanted.values()))
        pieces = ["", *shortcut.parts] if shortcut else [*dict.fromkeys(wanted.values())]
        read = _cell_reader(kind, parser_of(self._spec, name, kind), pieces, places)
        quick, blamed = None, 0
        if shortcut:
            quick, blamed = shortcut.read, _mask(places, shortcut.blamed)
        step = itemgetter(*places), quick, blamed, self._caches[name], read
        reader = self._readers[key] = _Reader(kind, pieces, step)
        return reader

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

    def _find_joint_field(self, spec: Spec) -> str:
        names = [name for name, field in spec.fields.items() if field.split]
        if not names:
            return ""
        kind = self.types[names[0]]
        if len(names) > 1 or not isinstance(kind, Name):
            raise SpecError(
                f'field "{names[-1]}" cannot have split = true. Only one field can, '
                "and its type must be name or given_name."
            )
        return names[0]


def _settings_of(
    spec: Spec, name: str
) -> tuple[str, NameOrder | None, bool | None, DecimalMark | None]:
    source = spec.sources[name]
    try:
        country = source.country and checked_country(source.country)
    except SpecError as error:
        raise SpecError(f'source "{name}": {error}') from None
    return country, source.name_order, source.day_first, source.decimal_mark


def _caches(types: dict[str, FieldType], places: dict[str, list[int]]) -> dict[str, _Cache]:
    """One for each field, which all countries share, so that memory does not grow with them."""
    size = CACHED_COLUMNS // max(1, sum(kind.repeats for kind in types.values()))
    # Even where values seldom recur, blanks and placeholders do.
    sizes = {name: size // len(places[name]) if types[name].repeats else 256 for name in types}
    return {name: lru_cache(size)(call) for name, size in sizes.items()}


def _picker(places: Sequence[int]) -> _Pick:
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

    return replace(shortcut, read=read)


def _mask(places: list[int], are_invalid: Sequence[bool]) -> int:
    return sum({1 << place for place in compress(places, are_invalid)})


def _cell_reader(kind: FieldType, parse: Parse, parts: list[str], places: list[int]) -> _Read:
    derived = [(n, kind.derived[part]) for n, part in enumerate(parts) if part in kind.derived]
    raw = parts.index(RAW) if RAW in parts and RAW not in kind.derived else None
    nothing = [""] * len(parts)

    def read(texts: _Raw) -> _Cells:
        values = (texts,) if isinstance(texts, str) else texts
        standard = parse(values)
        if standard.value:
            found = standard.parts
            cells = [found.get(part, "") if part else standard.value for part in parts]
            for n, derive in derived:
                cells[n] = derive(standard)
            if raw is not None:
                cells[raw] = " ".join(values)[:MAX_LENGTH].encode(errors="replace").decode()
        else:
            cells = nothing
        invalid = 0
        if standard.reason and standard.reason != PLACEHOLDER:
            invalid = _mask(places, kind.invalid_columns(standard))
        return (*cells, *standard.shown), invalid

    return read
