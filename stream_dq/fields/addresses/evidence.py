"""The evidence that a column holds addresses, or one of their parts."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache, partial

from stream_dq.fields import vocabulary
from stream_dq.fields.addresses.address import Address
from stream_dq.fields.addresses.clues import countries_shown
from stream_dq.fields.base import Standard
from stream_dq.fields.evidence import (
    ALL_BUT_SLIPS,
    CLEAR,
    FAINT,
    FAIR,
    GOOD,
    HALF,
    LIKELY,
    MOST,
    NEARLY_ALL,
    POSSIBLE,
    PROOF,
    SOME,
    STRONG,
    Evidence,
    Sample,
    reader,
    recognizes,
)
from stream_dq.fields.parsing.text import fold, undo_spreadsheet
from stream_dq.fields.vocabulary import has_cjk, words
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

_LONGEST_ADDRESS, _LONGEST_STREET = 18, 5
"""In words. A longer text is not parsed at all."""
_MOST_UNITS_OF_MEASURE = 8
_UNIT_COUNTRIES = ("US", "DE", "ES", "PL")
"""Their words for a flat or a floor are those that stand in a column of their own."""
_STREET_COUNTRIES = ("DE", "NL", "PT")
"""Their street types are short endings, or are abbreviated to a letter."""
_WORD_AND_NUMBER = r"[A-Z]{2,12}\.? (NO\.? |# ?)?(\d\S{0,4}|\w\d*)"
_CJK_STREET = re.compile(r"[路街道巷].*[\d号號座楼]|丁目|番地|[区町市].*\d|[로길동] ?\d")
_CODE_THEN_TOWN = re.compile(r"(\d{4,5}|\d[-\d]{4,8}|\d{4} ?[A-Z]{2}) \D{3,30}")
_ENDS_IN_TOWN = re.compile(
    rf".*[^\W\d].*[, ]{_CODE_THEN_TOWN.pattern}|(?=.*\d).*[^\W\d]{{2}}.*, ?\D{{3,}}"
)
"""For an address that shows no country, and so is parsed by the wrong one's rules."""


@recognizes("postcode")
def _evidence_in_digits(sample: Sample) -> Evidence:
    """Postcodes, and the numbers of houses, boxes and flats."""
    if not sample.has_digits or sample.like(r".{1,45}") < MOST:
        return {}
    found = {"unit": POSSIBLE}
    if sample.like(r"\d{1,5}(\W?[A-Z]{0,3}|\W\d{1,4})") >= MOST:
        found["house"] = found["box"] = POSSIBLE
    elif sample.like(r"(\D{2,20})?\d[\d ]{0,8}") >= MOST:
        found["box"] = POSSIBLE
    if sample.like(r".{3,10}") >= MOST:
        found["postcode"] = POSSIBLE if sample.is_counter else _as_postcodes(sample)
    return found


def _as_postcodes(sample: Sample) -> float:
    telling = sample.share(_is_telling_postcode)
    usual = telling + sample.share(lambda value: re.fullmatch(r"\d{5}", undo_spreadsheet(value)))
    have_lost_zeros = usual > HALF and usual + sample.like(r"\d{4}") >= ALL_BUT_SLIPS
    return max(STRONG * telling, GOOD if usual >= NEARLY_ALL or have_lost_zeros else POSSIBLE)


def _is_telling_postcode(value: str) -> bool:
    """Whether it has a form that little else has: a ZIP+4, or that of only one country."""
    if "-" in value[5:6] and reader("postcode").read([value]).parts.get("plus4"):
        return True
    # The parser forgives prefixes and punctuation, but B-1234 and GT-23 2BL are rather models.
    is_plain = re.fullmatch(r"[-\d]+|\w+( \w{2,3})?(?<!\d\d)", value)
    return bool(is_plain) and bool(countries_shown("postcode", value))


@recognizes("address", "city", "state", "country", by_words=True)
def _evidence_in_words(sample: Sample) -> Evidence:
    found = {"street2": POSSIBLE, "unit": _as_units(sample)}
    streets = sample.mean(_as_street)["street"]
    if streets >= SOME / 4 and not sample.has_digits:
        # Without a number, many a street is plain only to the parser of its own country.
        for country in _STREET_COUNTRIES:
            streets = max(streets, LIKELY * sample.share(partial(_has_type, country)))
    if streets < MOST and _are_measures(sample):
        streets = POSSIBLE
    if streets >= SOME / 2 or sample.has_digits or re.search(r"\d", sample.name):
        found["street"] = streets * vocabulary.trust_in_lists(sample)
    if sample.has_digits:
        if sample.share(_is_last_line) >= MOST:
            found["last_line"] = 2 * PROOF  # Its header is mostly a street's, such as "address3".
    elif sample.like(r".{60,}") <= HALF:
        found |= _areas(sample)
    return found


def _areas(sample: Sample) -> Evidence:
    with_towns = vocabulary.needs_american_towns(sample)
    cities = sample.mean(lambda value: {"city": vocabulary.use_as_city(value, with_towns)})
    states = sample.share(lambda value: countries_shown("state", value))
    # A and D are countries on cars, but in a column they are mostly flats, grades or initials.
    countries = sample.share(lambda value: value[1:] and countries_shown("country", value))
    return {
        "city": cities["city"] * vocabulary.trust_in_lists(sample),
        "state": CLEAR * states if states >= MOST else POSSIBLE,
        "country": CLEAR * countries if countries >= MOST else POSSIBLE,
    }


@lru_cache(4096)
def read_address(value: str, country: str = "US") -> Standard:
    """Several questions are asked of each value, and parsing an address is slow."""
    if value.count(" ") >= _LONGEST_ADDRESS:
        return Standard("", ())
    return _street_reader(country).read([value])


@cache
def _street_reader(country: str) -> Address:
    field = Field("address", {"street": "street"}, country=country, complete=False)
    return Address(Spec({"address": field}), "address")


def _as_street(value: str) -> Evidence:
    if has_cjk(value):
        return {"street": 1} if _CJK_STREET.search(value) else {}
    pieces = fold(value).split()
    if not 0 < len(pieces) <= _LONGEST_ADDRESS or not any(map(str.isalpha, pieces)):
        return {}
    is_short = len(pieces) <= _LONGEST_STREET
    if not any(piece[0].isdigit() for piece in pieces):
        if not is_short or not street_countries(value):
            return {}
        return {"street": LIKELY if len(pieces) > 1 else FAIR}
    if street_countries(value):
        return {"street": 1}
    if pieces[0].isdigit() or re.search(f", {_CODE_THEN_TOWN.pattern}$", value):
        return {"street": GOOD}
    return {"street": FAINT} if is_short and pieces[-1].isdigit() else {}


def _has_type(country: str, value: str) -> bool:
    return bool(read_address(value, country).parts.get("street_type"))


def street_countries(value: str) -> tuple[str, ...]:
    """The countries whose word for a street or a box the value has. "US" stands for English."""
    pieces = fold(value).split()
    for piece in pieces[:_LONGEST_STREET]:
        # The abbreviations are English words too, unless they were written in another script.
        is_telling = len(piece) > 3 or not value[:1].isascii()
        if is_telling and (found := _unparsed_street_countries(piece)):
            return found
    if len(pieces) == 1 and len(pieces[0]) <= len("STREET"):
        return ()
    address = read_address(value)
    parts = address.parts
    if parts.get("po_box"):
        return (parts["country"],)
    if parts.get("street_type"):
        # Hill and Green are English street types too, but without a number they are surnames.
        is_a_name = address.pattern.endswith("Y") and not parts.get("number")
        return () if is_a_name else (parts["country"],)
    if re.match("N[^,]*[TH]", address.pattern):
        return ("FR",) if pieces[1] == "AVENUE" and len(pieces[-1]) > 1 else ("US",)
    return ()


def _unparsed_street_countries(word: str) -> tuple[str, ...]:
    """For the languages that the parser has no tables for."""
    if word in words("street"):
        return tuple(words("street")[word])
    for ending, countries in words("street ending").items():
        if word.endswith(ending) and len(word) > len(ending) + 2:
            return tuple(countries)
    return ()


def _are_measures(sample: Sample) -> bool:
    """ "12 pounds" begins as a street does, but its words are always the same few."""
    units = {re.sub(r"[\d\W]+", " ", value).strip() for value in sample.counts}
    return len(units) <= min(_MOST_UNITS_OF_MEASURE, len(sample.counts) / 4)


def _as_units(sample: Sample) -> float:
    if sample.like(_WORD_AND_NUMBER) < SOME:
        return POSSIBLE
    for country in _UNIT_COUNTRIES:
        fitting = sample.mean(partial(_as_unit, country))["unit"]
        if fitting >= 2 * SOME:
            return FAIR + fitting  # The rest of such a column is often buildings' names.
    return POSSIBLE


def _as_unit(country: str, value: str) -> Evidence:
    if not re.fullmatch(_WORD_AND_NUMBER, value):
        return {}
    address = read_address(value, country)
    return {"unit": address.pattern.startswith("U") and not _has_street(address.parts)}


def _has_street(parts: Mapping[str, str]) -> bool:
    return any(map(parts.get, ("street", "number", "po_box")))


def _is_last_line(value: str) -> bool:
    """ "Reno, NV 89501" or "10115 Berlin": a city and its postcode, with no street."""
    if _CODE_THEN_TOWN.fullmatch(value):
        return not street_countries(value)
    if not re.fullmatch(r"\D{3,35} \S{3,10}( \w{3})?", value):
        return False  # This spares parsing what plainly is none.
    parts = read_address(value).parts
    return bool(parts.get("state") and parts.get("postcode")) and not _has_street(parts)


def postcode_in(value: str) -> str:
    """That of a whole address, or nothing."""
    if postcode := read_address(value).parts.get("postcode"):
        return postcode
    found = re.search(f"[, ]{_CODE_THEN_TOWN.pattern}$", value)
    return found[1] if found else ""


def is_whole_address(value: str) -> bool:
    """Whether a street line goes on to its city or its postcode."""
    parts = read_address(value).parts
    if parts.get("postcode") or (parts.get("city") and "," in value and parts.get("number")):
        return _has_street(parts)
    return not parts.get("unit") and bool(_ENDS_IN_TOWN.fullmatch(value))
