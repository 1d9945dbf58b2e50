"""Finding the country, postcode, state and city in an address that is written as one text.

The country's name comes off the end first. The postcode is the surest landmark, so it is found
next. A city may follow it. Otherwise the state and then the city come off the end of what stands
before it, and whatever remains is the street.
"""

import re
from collections.abc import Callable, Container, Mapping
from functools import lru_cache

from msgspec import Struct

from stream_dq.fields.addresses.areas import (
    ZIP_STARTS_WITH_ZERO,
    city_name,
    countries,
    find_state,
    fits_postcode,
    known_country,
    states,
)
from stream_dq.fields.addresses.conventions import (
    CONTINENTAL,
    ENGLISH,
    LISTED,
    PARSED,
    SELF_EVIDENT,
    conventions,
)
from stream_dq.fields.addresses.places import PostalTable
from stream_dq.fields.addresses.streets import Language
from stream_dq.fields.parsing.tables import built_in
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.parsing.world import provinces

_LONGEST_NAME = 4
"""The most words in a state's or a country's name: "United States of America"."""
_LONGEST_CITY = 5
"""As many words are tried for a city that no comma sets off: "Lake in the Hills"."""
_LONGEST_POSTCODE = 12
"""ZIP+4 has ten characters, and some punctuation may follow."""
_STATES_THAT_ARE_CITIES = {"NEW YORK", "WASHINGTON", "VICTORIA", "QUEBEC", "ONTARIO"}

_SEPARATOR = re.compile(r"[,;|，、]|(?<!\d) [-–] | [-–] (?!\d)")
_STARTS_APART = r"(?:(?<![\w/-])|(?<=[^\W\d]{2}-))"
"""Before a postcode, a hyphen may end the city, as in "Pune-411004", but not a number."""
_ANY_POSTCODE = re.compile(r"(?<![\w/-])\d{4,7}(?:-\d{3,4})?(?= +[^\W\d]{2})")
_MAY_BE_POSTCODE = re.compile(r"\d{3}|[^\W\d].*\d")
_DIGIT = re.compile(r"\d")
_SHORT_ZIP = re.compile(r"(?<![\w/-])\d{4}(?=\W*$)")
_CITY_AND_PROVINCE = re.compile(r"(.+?) ?(?:[ /-]([A-Z]{2})|\(([^()]+)\))")
_ENGLISH_LABEL = re.compile(r"\b(?:(?:pin|zip)(?: ?code)?|post(?:al)? ?code)\W*$", re.I)
"""These words have no class, since streets have them too: Pin Oak Drive."""
_NO_PLACE_WORD = re.compile(r"[\d&#/]")
_DATE_WITHOUT_YEAR = re.compile("[TYDEG][PQ]?N[PQ]?W[PQ]?$")
_ENGLISH_STREET = re.compile(r"(?:^|,|[U#][NMI])[NMR][^,]+TD?(?:$|[,U#V])|(?:^|,)[BX]#?[NM]")
_COUNTRY_AFTER_CITY = re.compile(r"(.*[ ,-]\d{3,5}(?: ?[A-Z]{2})? [^\d,]*[^\W\d]{4}) ([^\W\d]+)")
_POSTCODE_AND_CITY = re.compile(r"[ ,-](\d[\d-]{3,8}(?: ?[A-Z]{2}\b)?) +[^\W\d][^,]*$")
_FOUR_DIGITS = re.compile(r"\d{4}|\d-\d{3}")


class Cut(Struct, gc=False):
    """The pieces of an address, each as it was typed."""

    street: str = ""
    city: str = ""
    state: str = ""
    postcode: str = ""
    country: str = ""
    postcode_first: bool = False
    number_apart: bool = False
    """The house number had a column of its own, so its place in `street` tells nothing."""


def address_in(columns: Mapping[str, str]) -> Cut:
    """All that an address's columns hold, from the text of each role's."""
    get = columns.get
    street = f"{get('number', '')} {get('street', '')}".strip()
    text = ", ".join(filter(None, [street, get("street2"), get("")])) or get("whole", "")
    area = get("city", ""), get("state", ""), get("postcode", ""), get("country", "")
    return Cut(text, *area, number_apart=bool(get("number")))


def is_english_street(text: str, english: Language) -> bool:
    return _ENGLISH_STREET.search(english.classes(text)) is not None


def split_country(text: str, english: Language) -> tuple[str, str]:
    """The text before a country's name, and that name. Lebanon after a street is a town."""
    if text[-1:].isdigit():
        return text, ""
    words = text.replace(",", ", ").split()
    length = _ending(words, countries())
    before = words[: len(words) - length]
    # New Mexico and New South Wales are longer than the countries that they end in.
    ends_in_country = length and len(before) > 1 and _ending(words, states()) <= length
    if ends_in_country and (re.search(r"\d|,$", before[-1]) or fold(before[-1]) in states()):
        return " ".join(before).rstrip(","), " ".join(words[-length:]).strip(",.")
    if "," not in text and not _FOUR_DIGITS.search(text, 1):
        return text, ""
    rest, _, name = text.rpartition(",")
    if found := _COUNTRY_AFTER_CITY.fullmatch(text):
        rest, name = found.groups()
    rest, name = rest.strip(), name.strip()
    if not rest or re.search(r"\d", name):
        return text, ""
    if len(name) <= 3:
        is_named = _is_code_after_city(name, rest)
    else:
        has_city = "," in rest or _FOUR_DIGITS.search(rest, 1) is not None
        follows_street = is_english_street(rest.rpartition(",")[2], english)
        is_named = has_city and not follows_street and fold(name) not in states()
    return (rest, name) if is_named and known_country(name) else (text, "")


def _is_code_after_city(code: str, before: str) -> bool:
    """DE is Germany after "10115 Berlin", but Delaware after "Dover"."""
    found = _POSTCODE_AND_CITY.search(before)
    if not found:
        return False
    province = provinces("IT").get(fold(code))
    if province and province.postcodes.match(found[1]) and len(found[1]) == 5:
        return False  # In Italy, FR is Frosinone and PT is Pistoia.
    country = known_country(code)
    return country in CONTINENTAL and fits_postcode(found[1], country)


class Cutter:
    """Cuts one address, without its country's name. `language` is the one its street is in."""

    def __init__(
        self,
        language: Language,
        country: str,
        references: Callable[[str], PostalTable | None] = lambda country: None,
    ) -> None:
        self._language = language
        self._country = country
        self._references = references
        self._pieces: list[list[str]] = []
        """The words between each two commas. The steps take what they find off the end."""
        self._cut = Cut()

    def cut(self, text: str, named_country: str = "") -> Cut:
        cut = self._cut
        cut.country = named_country
        before, after = text, ""
        if found := self._find_postcode(text):
            before, cut.postcode, after = text[: found.start()], found[0], text[found.end() :]
            before = _ENGLISH_LABEL.sub("", before)
            if self._language.classes(before).endswith("Z"):
                before = re.sub(r"(?:\b\w\. ?)?\w+\W*$", "", before)  # Its label, such as C.P.
        self._pieces, later = _pieces(before), _pieces(after)
        self._take_place_after_postcode(later)
        if not (cut.city or cut.state):
            self._take_state()
        if not cut.city:
            cut.city = self._take(self._city_length(self._pieces, cut.state))
        if found and not cut.city and re.search(r" [^\W\d]{3,}-$", before):
            cut.city = self._take(1)  # Tilak Marg Pune-411004
        may_hold_province = self._country in CONTINENTAL and not cut.state
        if may_hold_province and (both := _CITY_AND_PROVINCE.fullmatch(cut.city)):
            province = both[2] or both[3]
            if fold(province) in provinces(self._country):
                cut.city, cut.state = both[1], province
        cut.street = _text(self._pieces + later)
        return cut

    def _take(self, count: int) -> str:
        if not count:
            return ""
        taken = " ".join(self._pieces[-1][-count:])
        self._pieces = _without(self._pieces, count)
        return taken.rstrip(".") if taken.count(".") == 1 else taken

    def _find_postcode(self, text: str) -> re.Match[str] | None:
        if not _MAY_BE_POSTCODE.search(text):
            return None
        place = conventions(self._country).postcode_place
        found = None
        if place != "last":
            found = postcode_in(text, self._country, self._language)
        if not found and self._country not in CONTINENTAL:
            found = self._final_postcode(text)
        return found or self._postcode_of_another_form(text)

    def _final_postcode(self, text: str) -> re.Match[str] | None:
        """It may be another country's, if its form or the state before it shows that."""
        start = max(0, len(text) - _LONGEST_POSTCODE)
        for country in (self._country, *SELF_EVIDENT):
            found = _postcode_shape(country, final=True).search(text, start)
            is_short_zip = not found and country == "US"
            found = found or (_SHORT_ZIP.search(text, start) if is_short_zip else None)
            if not found:
                continue
            words = text[: found.start()].replace(",", " ").split()
            state = states().get(_last(words, _ending(words, states())), {}).get(country)
            if is_short_zip:
                # "Oak Ct 1204" is a unit, not a ZIP code of Connecticut's without its zero.
                is_postcode = state in ZIP_STARTS_WITH_ZERO and (state != "CT" or "," in text)
            elif country == self._country or conventions(country).distinctive:
                # FL 33101 is not a floor.
                is_postcode = bool(state) or not _is_in_street(found, self._language)
            else:
                is_postcode = bool(state)
            if is_postcode:
                self._country = country
                return found
        return None

    def _postcode_of_another_form(self, text: str) -> re.Match[str] | None:
        """Digits before a city have lost a zero, or are of a country that nothing shows."""
        found = _last_postcode(_ANY_POSTCODE, text, self._language)
        if not found or self._country in CONTINENTAL:
            return found
        before, after = text[: found.start()], text[found.end() :]
        if not before.rstrip().endswith(",") or re.search(r"[\d,]", after):
            return None
        if self._country in ENGLISH:
            has_english_word = self._language.classes(text).strip("WINMRF,")
            if has_english_word or not re.search(r"\d", before) or _ending(after.split(), states()):
                return None
        return found

    def _take_place_after_postcode(self, later: list[list[str]]) -> None:
        """Any of the `later` pieces that remain are the street's."""
        if later and not self._pieces:
            later[:1] = self._city_then_street(later[0])
        if not later or not self._is_place(later[0]):
            return
        place = " ".join(later.pop(0))
        if conventions(self._country).postcode_place == "after city" and self._state_named(place):
            self._cut.state = place  # Pune 411004, Maharashtra
            return
        self._cut.city, self._cut.postcode_first = place, True
        if later and self._is_place(later[-1]) and (self._pieces or len(later) > 1):
            self._cut.state = " ".join(later.pop())

    def _city_then_street(self, words: list[str]) -> list[list[str]]:
        """In "Köln Amselweg 12", the street starts at its number or at the word with its type."""
        is_street = self._language.is_street
        for place, word in enumerate(words[1:], 1):
            rest = " ".join(words[place:])
            if (
                (word[0].isdigit() or is_street(word))
                and is_street(rest)
                and re.search(r"\d", rest)
            ):
                if place > 1 and fold(word) in self._language.endings:
                    return [words[: place - 1], words[place - 1 :]]  # Köln Amsel Weg 12
                return [words[:place], words[place:]]
        return [words]

    def _is_place(self, words: list[str]) -> bool:
        """A city may be called Borgo Valsugana, so a street type does not rule one out."""
        text = " ".join(words)
        if text[0].isdigit() or (_DIGIT.search(text) and _DIGIT.search(city_name(text))):
            return False  # But "Paris 13e" and "Rennes Cedex 2" are cities.
        is_code = len(text) == 2 and self._country in CONTINENTAL
        classes = self._language.classes(text)
        return is_code or not re.search(self._language.grammar.is_no_place, classes or "V")

    def _state_named(self, text: str) -> bool:
        return fold(text) in _regions(self._country)

    def _take_state(self) -> None:
        words = self._pieces[-1] if self._pieces else []
        has_region = _regions(self._country) and self._take_region(words)
        if not has_region and self._country in SELF_EVIDENT:
            self._take_postal_state(words)

    def _take_region(self, words: list[str]) -> bool:
        """A county or province counts only after a town, since it must otherwise be the town."""
        length = _ending(words, _regions(self._country))
        is_code = length == 1 and len(words[-1]) == 2 and words[-1].isupper()
        if not length or not (length == len(words) or is_code):
            return False
        before = _without(self._pieces, length)
        town = self._city_length(before, "")
        # Most provinces are named for a city, so "Calle Mayor 5 Centro, Madrid" has none.
        if not town or not (is_code or self._country in ENGLISH or town == len(before[-1])):
            return False
        self._cut.state = self._take(length)
        self._cut.city = self._take(town)
        return True

    def _take_postal_state(self, words: list[str]) -> None:
        length = _ending(words, states())
        name = _last(words, length)
        state, country = find_state(name, self._country) or ("", "")
        if not state or ((self._cut.postcode or self._cut.country) and country != self._country):
            return
        home, self._country = self._country, country
        before = _without(self._pieces, length)
        city_length = self._city_length(before, state)
        city = city_name(" ".join(before[-1][-city_length:])) if city_length else ""
        if self._is_state(name, state, city, set_off=length == len(words)):
            self._cut.state = self._take(length)
            self._cut.city = self._take(city_length)
        else:
            self._country = home

    def _is_state(self, name: str, state: str, city: str, *, set_off: bool) -> bool:
        """Ct, NE and Fl belong to streets too, and Washington to anything."""
        postcode = self._cut.postcode
        has_other_meaning = self._language.rules.lexicon.kind_of(name) != "W"
        word_count = sum(map(len, self._pieces))
        if set_off:
            if city or (name in _STATES_THAT_ARE_CITIES and word_count > 1):
                return bool(city)
            return bool(postcode) or not has_other_meaning
        if not has_other_meaning and postcode and (city or name == state):
            return True
        is_all_there_is = word_count == len(city.split()) + 1 and not postcode
        if not city or (has_other_meaning and is_all_there_is):
            return False  # Essex Ct
        reference = self._references(self._country)
        if not reference:
            return not has_other_meaning
        at_postcode = reference.at_postcode(postcode[:5])
        if reference.in_city(state, city) or any(place.state == state for place in at_postcode):
            return True
        return len(self._pieces) > 1 or (name == state and not has_other_meaning)

    def _city_length(self, pieces: list[list[str]], state: str) -> int:
        """How many of the last words are the city."""
        if not pieces:
            return 0
        words = pieces[-1]
        expected = bool(state or self._cut.postcode or self._cut.country)
        if self._is_place(words) and self._is_city(pieces, expected=expected):
            return len(words)
        if self._country not in PARSED:
            return 0
        most = min(_LONGEST_CITY, sum(map(len, pieces)) - 1, len(words))
        plain = 0
        while plain < most and not _NO_PLACE_WORD.search(words[-plain - 1]):
            plain += 1
        lengths = range(plain, 0, -1)
        known = self._known_city(pieces, lengths, state)
        return known or self._city_after_street(pieces, lengths, expected=expected)

    def _is_city(self, pieces: list[list[str]], *, expected: bool) -> bool:
        """Whether the last piece is a city. One is `expected` before a state or a postcode."""
        earlier = self._language.classes(_text(pieces[:-1]))
        if expected and re.search(self._language.grammar.may_be_street, earlier):
            return True
        if self._language.is_street(" ".join(pieces[-1])) or earlier in ("N", "M", "R"):
            return False
        return expected or bool(earlier.strip("WI,"))  # "Rose Cottage, Broadway" has no street yet.

    def _known_city(self, pieces: list[list[str]], lengths: range, state: str) -> int:
        """The longest name in the reference that leaves a whole street before it."""
        reference = self._references(self._country) if state or self._cut.postcode else None
        if not reference:
            return 0
        words, places = pieces[-1], reference.at_postcode(self._cut.postcode[:5])
        state = (find_state(fold(state), self._country) or ("",))[0]
        local, likely = [], []
        in_state: list[int] = []
        for length in lengths:
            name = city_name(" ".join(words[-length:]))
            if any(name in place.cities for place in places):
                local.append(length)
                likely.append(length)
            elif reference.in_city(state, name):
                # With Lansing's ZIP code, "St East Lansing" is still East Lansing. But with
                # Chicago's, "St N Chicago" is Chicago.
                (likely if len(fold(words[-length])) > 2 else in_state).append(length)
        for length in likely + in_state:
            street = _without(pieces, length)
            classes, parts = self._last_line(street)
            splits_city = classes.endswith("D") and len(fold(street[-1][-1])) > 2
            if parts - {"number"} and "extra" not in parts and (length in local or not splits_city):
                return length
        return 0

    def _city_after_street(self, pieces: list[list[str]], lengths: range, *, expected: bool) -> int:
        """A city that is in no reference starts where the street is first complete."""
        lengths_that_fit = [n for n in lengths if self._could_be_city(pieces[-1][-n:])]
        street_ends = self._language.grammar.street_ends
        for street_end in street_ends if expected else street_ends[:1]:
            for length in lengths_that_fit:
                street = _without(pieces, length)
                classes, parts = self._last_line(street)
                if "extra" in parts or (classes == "NDT" and not expected):
                    continue  # In "8300 S St Louis", St is no street type.
                has_street = "street_type" in parts or self._country in CONTINENTAL
                if has_street and re.search(street_end, self._language.classes(_text(street))):
                    return length
                is_numbers_alone = len(street) == 1 and parts == {"number", "unit"}
                ends_in_unit = "unit" in parts and not is_numbers_alone
                if ends_in_unit or parts & {"po_box", "rural_route"} or classes.endswith("HN"):
                    return length
        return 0

    def _could_be_city(self, words: list[str]) -> bool:
        """North Haven, Lake Forest and St Paul start with street words, but N and Lake are none."""
        first = fold(words[0])
        kind = self._language.rules.lexicon.kind_of(first.replace(" ", ""))
        may_lead = kind in "YH" or first == "ST" or (kind == "D" and len(first) > 2)
        if kind not in "WPQ" and not (may_lead and len(words) > 1):
            return False
        return not self._language.is_street(" ".join(words))

    def _last_line(self, pieces: list[list[str]]) -> tuple[str, set[str]]:
        """The classes of the last piece, and the parts that a pattern finds in it."""
        classes = self._language.classes(_text(pieces[-1:]))
        classes = re.split("[,/]", classes)[-1]
        return classes, {part for part, _ in self._language.rules.patterns.roles(classes) or ()} - {
            ""
        }


def postcode_in(text: str, country: str, language: Language) -> re.Match[str] | None:
    """The last thing of the shape of the country's postcodes that is no part of the street."""
    return _last_postcode(_postcode_shape(country, final=False), text, language)


def _last_postcode(shape: re.Pattern[str], text: str, language: Language) -> re.Match[str] | None:
    for found in reversed([*shape.finditer(text)]):
        if not _is_in_street(found, language):
            return found
    return None


@lru_cache(1024)
def _postcode_shape(country: str, *, final: bool) -> re.Pattern[str]:
    """Its postcodes, and what has the shape of its example, since that may be one with a slip."""
    own = conventions(country)
    shape = re.sub("[A-Z]", "[A-Z]", re.sub("[- ]", "[- ]?", own.example))
    shapes = "|".join(filter(None, [own.postcode, re.sub(r"\d", r"\\d", shape)])) or "(?!)"
    if final:
        return re.compile(rf"{_STARTS_APART}(?:{shapes})(?=\W*$)", re.I)
    prefix = rf"(?-i:[A-Z]{{1,2}}-|(?:{re.escape(country)}|{own.prefix or '(?!)'}) ?-? ?)"
    return re.compile(rf"{_STARTS_APART}{prefix}?(?:{shapes})(?![\w/]|-\d)", re.I)


def _is_in_street(number: re.Match[str], language: Language) -> bool:
    """Whether what looks like a postcode is the number of a house, a unit or a box."""
    before = language.classes(number.string[: number.start()])
    after = language.classes(number.string[number.end() :])
    is_short = (
        len(number[0]) <= 4
    )  # Longer house numbers are rare wherever postcodes are this long.
    if before.rstrip("#").endswith(("B", "X")):
        return True
    if before.endswith(("U", "#")) and (is_short or not after):
        return True
    if after.startswith(("T", "Y", "D")) and (is_short or not before):
        return True  # 1200 route de Lyon
    if not before:
        return is_short and "," not in after and after.endswith(("T", "E"))  # 1200 Grande Rue
    has_house_number = re.search("[NMRFS]", before + after) is not None
    if is_short:
        if before.endswith(",") and after and after[0] != ",":
            return False  # Erlenweg, 1070 Wien
        if not has_house_number:
            return language.grammar.type_in_name or "," not in before
        if not language.grammar.year:
            return False
        ends_line = not after or (after[0] == "," and not before.endswith(","))
        return ends_line and _DATE_WITHOUT_YEAR.search(before) is not None  # rue du 8 Mai 1945
    is_range = re.fullmatch(r"\d{1,4}-\d{1,4}", number[0]) is not None  # Erlenweg 98-100
    return is_range and not has_house_number and not before.endswith(",")


@lru_cache(512)
def _regions(country: str) -> frozenset[str]:
    """The counties or provinces. A country that shows itself has its states in `states`."""
    own = conventions(country)
    if own.counties:
        return frozenset(built_in(own.counties)[1].splitlines())
    if own.shows_itself or country not in LISTED:
        return frozenset()
    return frozenset(provinces(country)).difference(own.city_states)


def _pieces(text: str) -> list[list[str]]:
    pieces = []
    for piece in _SEPARATOR.split(text):
        if any(map(str.isalnum, piece)):
            pieces.append(piece.strip(" -–:").split())
    return pieces


def _text(pieces: list[list[str]]) -> str:
    return ", ".join(map(" ".join, pieces))


def _without(pieces: list[list[str]], count: int) -> list[list[str]]:
    """The pieces but for the last `count` words of the last one."""
    rest = pieces[-1][:-count]
    return [*pieces[:-1], rest] if rest else pieces[:-1]


def _ending(words: list[str], names: Container[str]) -> int:
    """How many words the longest of the `names` has that ends these words."""
    longest, name = 0, ""
    for length, word in enumerate(reversed(words[-_LONGEST_NAME:]), 1):
        name = f"{_fold_word(word)} {name}" if name else _fold_word(word)
        if name in names:
            longest = length
    return longest


def _last(words: list[str], count: int) -> str:
    return " ".join(map(_fold_word, words[len(words) - count :]))


_fold_word = lru_cache(4096)(fold)
