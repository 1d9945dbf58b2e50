"""Reads what may tie a cluster to others: its records' addresses, names and references."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, zip_longest
from operator import attrgetter
from typing import NamedTuple

from stream_dq.engine.relating.ties import HeldAddress, Reference, Residence, index_key
from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.parsing.placeholders import is_placeholder
from stream_dq.fields.parsing.text import undo_spreadsheet
from stream_dq.fields.roles import SpecFields
from stream_dq.match.kinds import cluster_kind
from stream_dq.records import ITEM, Profile, StoredRecord, fold_column, record_key
from stream_dq.spec.columns import ColumnReader, fields_for
from stream_dq.spec.fields import list_depth
from stream_dq.spec.model import Spec
from stream_dq.standardize.quality import QualityCheck
from stream_dq.standardize.record import Standardizer
from stream_dq.survive.defaults import update_column

MOST_ADDRESSES = 20
"""Of one cluster, those that most records give. A reseller may have sent parcels to thousands."""

_UNIT_WORD = re.compile(r" (?:APT|UNIT|FLAT|STE|#)(?= )")
"""People write one door with any of these."""
_NO_DWELLING = re.compile(r"\b(?:PO BOX|PMB|OFC|DEPT|SHOP \d|STE (?:\S*\d|\w\b))")
_NUMBER = re.compile(r"\d")
_WORD = re.compile(r"[^\W\d_]{2,}|[^\x00-\x7f]")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_has_area = attrgetter("has_area")

ProfiledRecord = tuple[Profile, StoredRecord]
"""A record, after the profile of its node."""


class Address(NamedTuple):
    key: bytes
    is_doubtful: bool
    text: str
    has_area: bool


class TieReader:
    """It takes the standardized parts from a record's profile, if matching reads them all."""

    def __init__(self, spec: Spec, columns: ColumnReader, matched: Sequence[str]) -> None:
        _check(spec)
        self._has_households, self._columns = spec.households, columns
        whole = address_parts(spec, matched)
        addresses = [_as_matched(parts, matched) for parts in whole]
        surnames = _surname_parts(spec, matched) if spec.households else []
        wanted = [*(part for parts in addresses for part in parts), *surnames]
        parts, self._rereader = list(matched), None
        if not set(wanted) <= set(matched):
            parts = list(dict.fromkeys(wanted))
            self._rereader = QualityCheck(spec, Standardizer(spec, parts))
        self.reads_profiles = self._rereader is None
        self._address_places = [list(map(parts.index, each)) for each in addresses]
        self._area_reader: QualityCheck | None = None
        """It reads the areas that matching leaves out, for an address that has none of the rest."""
        if addresses != whole:
            every = list(dict.fromkeys(chain.from_iterable(whole)))
            self._area_reader = QualityCheck(spec, Standardizer(spec, every))
            self._area_places = [list(map(every.index, each)) for each in whole]
        self._surname_places = list(map(parts.index, surnames))
        self._employer_places = _column_places(spec, SpecFields(spec.fields).names("firm"))
        dated_by = update_column(spec.fields)
        self._date_place = spec.columns.index(dated_by) if dated_by else None
        self._relations = {name: s.relations for name, s in spec.sources.items() if s.relations}
        self.targets = {each for own in self._relations.values() for each in own.values()}
        """The sources whose records may be referred to."""
        self.related_sources = self.targets | self._relations.keys()
        self._layout = lru_cache(maxsize=1024)(self._find_layout)

    def addresses(self, profile: Profile, record: StoredRecord) -> list[Address]:
        return self._addresses_of(self._parts(profile, record), record)

    def residence(self, records: Sequence[ProfiledRecord]) -> Residence:
        """Of a whole cluster."""
        counts: dict[bytes, int] = {}
        doubtful: set[bytes] = set()
        dates: dict[bytes, list[str]] = {}
        surnames: set[str] = set()
        for profile, record in records:
            parts = self._parts(profile, record)
            for key, is_doubtful, _, _ in self._addresses_of(parts, record):
                counts[key] = counts.get(key, 0) + record.copies
                if is_doubtful:
                    doubtful.add(key)
                if self._date_place is not None:
                    dates.setdefault(key, []).append(record.shown[self._date_place])
            for place in self._surname_places:
                surnames.add(parts[place])
        keys = list(counts)
        if len(keys) > 1:
            keys = sorted(keys, key=lambda key: (-counts[key], key))[:MOST_ADDRESSES]
        else:
            dates.clear()  # They choose nothing, and would rewrite the row at every update.
        held = tuple([HeldAddress(k, k in doubtful, _last_seen(dates.get(k))) for k in keys])
        if not self._has_households:
            return Residence(held)
        members = [record for _, record in records]
        if cluster_kind(members) == "firm":
            return Residence(held, "firm")
        words = sorted(set(_WORD.findall(" ".join(surnames))))
        return Residence(held, "person", tuple(words), self._employers(members))

    def references(self, records: Sequence[StoredRecord]) -> tuple[Reference, ...]:
        holders: dict[tuple[str, str], list[str]] = {}
        for record in records:
            for named in self.referred_to(record):
                holders.setdefault(named, []).append(record_key(record.source, record.id).decode())
        found = [Reference(*named, min(own), len(own)) for named, own in holders.items()]
        return tuple(sorted(found))

    def referred_to(self, record: StoredRecord) -> set[tuple[str, str]]:
        """Each relation with the key of a record that this one names."""
        found: set[tuple[str, str]] = set()
        if record.source not in self._relations:
            return found
        others = record.others or {}
        for relation, source, place in self._layout(record.source, tuple(others)):
            text = record.values[place] if isinstance(place, int) else others[place]
            if id := referred_id(text):
                found.add((relation, record_key(source, id).decode()))
        return found

    def partition_keys(self, profile: Profile, record: StoredRecord) -> Iterator[bytes]:
        """Records that share one of these must be resolved together."""
        for address in self.addresses(profile, record) if self._has_households else ():
            yield address.key
        for _, target in self.referred_to(record):
            yield index_key("has", target)
        if record.source in self.targets:
            yield index_key("has", record_key(record.source, record.id).decode())

    def _parts(self, profile: Profile, record: StoredRecord) -> Profile:
        if self._rereader is None:
            return profile
        return self._rereader.profile_of_stored(record)

    def addresses_in(self, parts: Profile) -> list[Address]:
        """`parts` is a profile, if this reader reads profiles."""
        return _addresses_at(self._address_places, parts)

    def _addresses_of(self, parts: Profile, record: StoredRecord) -> list[Address]:
        found = _addresses_at(self._address_places, parts)
        if self._area_reader and not all(map(_has_area, found)):
            return _addresses_at(self._area_places, self._area_reader.profile_of_stored(record))
        return found

    def _employers(self, members: Sequence[StoredRecord]) -> tuple[str, ...]:
        """A firm's name beside a person's is the employer's."""
        if not self._employer_places:
            return ()
        names = {
            each.shown[place].casefold() for place in self._employer_places for each in members
        }
        return tuple(sorted(names - {""}))

    def _find_layout(
        self, source: str, others: tuple[str, ...]
    ) -> list[tuple[str, str, int | str]]:
        """Each relation and its source, with a place among the values or the name of a field."""
        named = [fold_column(name) for name in self._columns.names_in(source)]
        layout: list[tuple[str, str, int | str]] = []
        for column, target in self._relations[source].items():
            if fold_column(column) in named and not list_depth(column):
                layout.append((column, target, named.index(fold_column(column))))
            else:
                layout += [(column, target, name) for name in fields_for(column, others)]
        return layout


def _addresses_at(places: Sequence[Sequence[int]], parts: Profile) -> list[Address]:
    """`places` has, for each address field, that of its line and then those of its areas."""
    found = []
    for line_place, *area_places in places:
        if not (lines := parts[line_place]):
            continue
        if ITEM not in lines and (area := parts[area_places[0]]) and ITEM not in area:
            found.append(address_of(lines, area))  # The usual case, and twice as quick.
            continue
        areas = [parts[place].split(ITEM) for place in area_places]
        for line, *own in zip_longest(lines.split(ITEM), *areas, fillvalue=""):
            if line:
                found.append(address_of(line, next(filter(None, own), "")))
    return found


@lru_cache(maxsize=4096)
def referred_id(text: str) -> str:
    """A column of numbers with blanks in it is often saved with "12.0" for 12."""
    text = text.strip()
    return "" if not text or is_placeholder(text) else undo_spreadsheet(text)


@lru_cache(maxsize=4096)
def address_of(line: str, area: str) -> Address:
    """From a standard street line, and its postcode or else its city."""
    key = index_key("address", f"{_UNIT_WORD.sub('', line)}, {area}")
    is_doubtful = not area or not _NUMBER.search(line) or bool(_NO_DWELLING.search(line))
    return Address(key, is_doubtful, f"{line}, {area}" if area else line, bool(area))


def address_parts(spec: Spec, matched: Sequence[str]) -> list[list[str]]:
    """For each address field, its line and then its areas, the narrowest first."""
    fields, found = SpecFields(spec.fields), []
    for number, name in enumerate(fields.names("address")):
        areas = []
        for area in ("postcode", "city"):
            areas.append(f"{name}.{area}")
            if number == 0:  # As in matching, fields of these types go with the first address.
                areas += fields.names(area)[:1]
        found.append([f"{name}.line", *areas])
    # An address that matching leaves out while it reads another is a contact's or a branch's.
    return [parts for parts in found if parts[0] in matched] or found


def _as_matched(parts: list[str], matched: Sequence[str]) -> list[str]:
    """Only the areas that a profile holds, if it holds the line and any, since that is quicker."""
    line, *areas = parts
    held = [area for area in areas if area in matched]
    return [line, *held] if held and line in matched else parts


def _surname_parts(spec: Spec, matched: Sequence[str]) -> list[str]:
    """Likewise of names. A root is a surname without "de" or "van"."""
    fields = SpecFields(spec.fields)
    whole = {name: name for name in fields.names("surname")}
    whole |= {name: f"{name}.surname" for name in fields.names("name")}
    found = []
    for name, part in whole.items():
        found += [each for each in (f"{name}.root", part) if each in matched][:1]
    return found or list(whole.values())[:1]


def _column_places(spec: Spec, names: Sequence[str]) -> list[int]:
    return [spec.columns.index(spec.fields[name].column_names(name)[0]) for name in names]


def _last_seen(dates: list[str] | None) -> str:
    if dates and all(map(_DAY.match, dates)):
        return max(dates)
    return ""


def _check(spec: Spec) -> None:
    if spec.households and not SpecFields(spec.fields).names("address"):
        raise SpecError(
            'households need a field of the type "address", and the spec has none. Its fields '
            f"are: {', '.join(spec.fields)}."
        )
    for name, source in spec.sources.items():
        for column, target in source.relations.items():
            if target not in spec.sources:
                raise SpecError(
                    f'source "{name}" says that "{column}" holds the ids of "{target}", which is '
                    f"not listed under [sources]. {did_you_mean(target, spec.sources)}"
                )
