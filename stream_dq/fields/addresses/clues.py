"""Which countries a value shows. Each answer lists them with the likeliest first."""

import re
from collections.abc import Sequence
from functools import lru_cache

from stream_dq.fields.addresses.abroad_last_line import postcode_in
from stream_dq.fields.addresses.areas import (
    KNOWN_COUNTRIES,
    city_name,
    country_of_postcode,
    fits_postcode,
    known_country,
    states,
)
from stream_dq.fields.addresses.languages import Languages
from stream_dq.fields.addresses.last_line import Cut
from stream_dq.fields.addresses.postal import us_reference
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.text import fold, tidy
from stream_dq.fields.parsing.tokens import pattern_of
from stream_dq.fields.parsing.world import CONTINENTAL, LANGUAGES, languages_of, provinces
from stream_dq.fields.phones import countries_of_phone
from stream_dq.spec.model import Spec

Countries = tuple[str, ...]

_ENGLISH_STREET = re.compile(r"(?:^|,|[U#][NMI])[NMR][^,]+TD?(?:$|[,U#V])|(?:^|,)[BX]#?[NM]")
_LIKE_ENGLISH = re.compile(r"(?:^|,)[NMR][^,]*[WOID][TYH]")
_TYPE_FOLLOWS = re.compile(r"[^,NMR](?:[TH]D?(?:$|[,NMU#])|Y$)")
_ENGLISH_ENDING = re.compile(
    r"(.*?)[ ,]*\b(\d{4,5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)?",
    re.I | re.S,
)
_TELLING_POSTCODE = re.compile(
    r"(?<![\w-])(?:[A-Z]{1,2}-\d{4,5}|\d{4} ?[A-Z]{2}|\d\d-\d{3}|\d{4,5}-\d{3})(?= [^\d]|,|$)"
)
_POSTCODE_THEN_CITY = re.compile(r"\d.*[ ,]\d{4,5}(?:-\d{3})? +[^\W\d]{2}")
_COUNTRY_AFTER_CITY = re.compile(r"(.*[ ,-]\d{3,5}(?: ?[A-Z]{2})? [^\d,]*[^\W\d]{4}) ([^\W\d]+)")
_FOUR_DIGITS = re.compile(r"\d{4}|\d-\d{3}")
_ZIP_PLUS_4 = re.compile(r"\b\d{5}-\d{4}\b")
_FRENCH_SIGNS = re.compile(r"\d.*\d{4}|\d,? [a-z].* [A-Z]| d[eu]s? ")
"""As "12 Avenue Foch" could be English, it takes a postcode or French spelling as well."""


def countries_shown(type: str, value: str, home: str = "US") -> Countries:
    """For one value of type address, postcode, state, phone or country; otherwise nothing."""
    value = tidy(value)
    if type == "address":
        return _built_in().of_address(Cut(value), home)
    if type == "phone":
        return countries_of_phone(value)
    if type == "state":
        return tuple(states().get(fold(value), ()))
    find = {"country": known_country, "postcode": country_of_postcode}.get(type)
    return (country,) if find and (country := find(value)) else ()


class Clues:
    """Reads addresses for signs of their country, by the spec's tables."""

    def __init__(self, spec: Spec | None) -> None:
        self._english = rule_set("address", spec)
        self.languages = Languages(spec)

    def of_address(self, address: Cut, home: str, *, stated: bool = False) -> Countries:
        """`street` may be the whole address. With `stated`, a column says that it is in `home`."""
        street, named = self.split_country(address.street)
        if named:
            return (known_country(named),)
        state, postcode = address.state, address.postcode
        if not (state or postcode):
            state, postcode = _english_ending(street)
        by_state = _by_state(state, postcode, home)
        by_postcode = country_of_postcode(postcode)
        is_plain = not (by_postcode or self.languages.has_foreign_word(f"{street} {address.city}"))
        if is_plain and by_state in ((), (home,)) and not _TELLING_POSTCODE.search(street):
            return by_state
        pattern = pattern_of(self._english.tokenize(street))
        if _ENGLISH_STREET.search(pattern):
            is_told = by_postcode in KNOWN_COUNTRIES and not stated
            return by_state or ((by_postcode,) if is_told else ())
        if stated:
            return ()
        if by_postcode and not by_state:
            return (by_postcode,)
        by_words = self._by_words(street, pattern, address, home)
        if by_state and not _is_province(state, f"{postcode} {street}", by_words):
            number_leads = street[:1].isdigit() and not address.number_apart
            return by_state if home in KNOWN_COUNTRIES or number_leads else by_words
        if by_words or _LIKE_ENGLISH.search(pattern):
            return by_words
        # Only after a street and its number is "1234 NE" a postcode, and no house number.
        return _by_postcode_in(street) if re.search("W[NMRF][I,]*[NMR]", pattern) else ()

    def denies(self, address: Cut, country: str) -> bool:
        """Whether an address that shows no country is plainly not in this one."""
        postcode = address.postcode or _english_ending(address.street)[1]
        if postcode and not fits_postcode(postcode, country, pad=True):
            return True
        return self._is_english(address.street) and "en" not in languages_of(country)

    def split_country(self, text: str) -> tuple[str, str]:
        """The text before a country's name, and that name. Lebanon after a street is a town."""
        if text[-1:].isdigit() or not ("," in text or _FOUR_DIGITS.search(text, 1)):
            return text, ""
        rest, _, name = (each.strip() for each in text.rpartition(","))
        if found := _COUNTRY_AFTER_CITY.fullmatch(text):
            rest, name = found.groups()
        if not rest or any(map(str.isdigit, name)):
            return text, ""
        last = rest.rpartition(",")[2]
        if len(name) <= 3 and fold(name) not in ("US", "USA", "UK"):
            is_named = _is_code_after_city(name, rest)
        else:
            has_city = "," in rest or _FOUR_DIGITS.search(rest, 1)
            is_named = bool(has_city) and fold(name) not in states() and not self._is_english(last)
        return (rest, name) if is_named and known_country(name) else (text, "")

    def _is_english(self, street: str) -> bool:
        return _ENGLISH_STREET.search(pattern_of(self._english.tokenize(street))) is not None

    def _by_words(self, street: str, english_pattern: str, address: Cut, home: str) -> Countries:
        whole = f"{street}, {address.postcode} {address.city}"
        any_order = address.number_apart or _POSTCODE_THEN_CITY.search(street) is not None
        words = fold(whole).split()
        # Types that English has too, such as Avenue and Plaza, count only far from any English.
        may_be_english = home in ("GB", "CA", "AU") or "OF" in words or "THE" in words
        may_be_english |= _TYPE_FOLLOWS.search(english_pattern) is not None
        weak = not may_be_english and (
            not street[:1].isdigit() or bool(_FRENCH_SIGNS.search(whole))
        )
        codes = self.languages.shown(street, list(LANGUAGES), any_order=any_order, weak=weak)
        if "CEDEX" in words:
            codes = ["fr"]
        if not codes or (home == "US" and (_ZIP_PLUS_4.search(whole) or _is_in_us(whole))):
            return ()
        found = self._fitting(codes, street, address.postcode)
        if not set(codes).isdisjoint(languages_of(home)):
            postcode = address.postcode or "".join(re.findall(r"\b\d{4,5}\b", street)[-1:])
            stays = home not in CONTINENTAL or not postcode or home in found
            if stays or (fits_postcode(postcode, home, pad=True) and not _by_postcode_in(street)):
                return (home,)
        return found

    def _fitting(self, codes: list[str], street: str, postcode: str) -> Countries:
        """The countries of these languages, or those of them whose postcodes have this form."""
        spoken = {country: code for code in codes for country in LANGUAGES[code]}
        if postcode:
            fitting = [country for country in spoken if fits_postcode(postcode, country)]
            fitting += [
                c for c in spoken if c not in fitting and fits_postcode(postcode, c, pad=True)
            ]
        else:
            found = {
                c: postcode_in(street, c, self.languages.get(code)) for c, code in spoken.items()
            }
            sizes = {country: len(each[0]) for country, each in found.items() if each}
            fitting = [country for country in sizes if sizes[country] == max(sizes.values())]
            fitting = [c for c in _by_postcode_in(street) if c in fitting] or fitting
        return tuple(fitting or spoken)


@lru_cache(1)
def _built_in() -> Clues:
    return Clues(None)


def _english_ending(text: str) -> tuple[str, str]:
    """The state and the postcode that end a text, as in "Reno, NV 89501", if any."""
    found = _ENGLISH_ENDING.fullmatch(tail := text[-60:].rstrip(". "))
    rest, postcode = (found[1], found[2] or "") if found else (tail, "")
    piece, word = fold(rest.rpartition(",")[2]), rest.rpartition(" ")[2]
    if piece in states() and text.count(",") > (0 if postcode else 1):
        return piece, postcode
    if (
        len(word) <= 3
        and word.upper() in states()
        and (postcode or ("," in rest and word.isupper()))
    ):
        return word, postcode
    return "", postcode if len(postcode) > 4 else ""


@lru_cache(4096)
def _by_state(state: str, postcode: str, home: str) -> Countries:
    """The postcode must suit the state, so WA 6000 is in Australia and NH 1234 AB nowhere."""
    own = sorted(states().get(fold(state), ()), key=lambda country: country != home)
    fitting = [c for c in own if not postcode or fits_postcode(postcode, c)]
    is_mistyped = home in own and not country_of_postcode(postcode)
    return tuple(fitting[:1]) or ((home,) if is_mistyped else ())


def _is_province(state: str, text: str, countries: Sequence[str]) -> bool:
    """MI is Milan and not Michigan, if the street is Italian and no postcode says otherwise."""
    postcodes = re.findall(r"\b\d{5}", text)
    starts = [found[1] for c in countries if (found := provinces(c).get(fold(state)))]
    return any(not postcodes or re.match(start, postcodes[0]) for start in starts)


def _is_code_after_city(code: str, rest: str) -> bool:
    """DE is Germany after "10115 Berlin", but Delaware after "Dover"."""
    country = known_country(code)
    if country not in CONTINENTAL or _is_province(
        code, rest if re.search(r"\d{5}", rest) else "0" * 5, ["IT"]
    ):
        return False
    found = re.search(r"[ ,-](\d[\d-]{3,8})( ?[A-Z]{2}\b)? +[^\W\d][^,]*$", rest)
    return bool(found and fits_postcode(found[1] + (found[2] or ""), country))


def _by_postcode_in(text: str) -> Countries:
    """By the last postcode in the text whose form only one country has."""
    found = map(country_of_postcode, _TELLING_POSTCODE.findall(text))
    return tuple(filter(None, found))[-1:]


def _is_in_us(address: str) -> bool:
    """New Orleans has its Rue Royale, which shows in a ZIP code that belongs to the city."""
    codes = re.findall(r"\b\d{5}\b", address[1:])
    words = f" {city_name(address)} "
    places = us_reference().at_postcode(codes[-1]) if codes else []
    return any(f" {city} " in words for place in places for city in place.cities)
