"""Taking country, postcode, state and city off the end of an address written as one text."""

from collections.abc import Callable, Container

from msgspec import Struct

from stream_dq.fields.addresses.areas import (
    KNOWN_COUNTRIES,
    ZIP_STARTS_WITH_ZERO,
    british_counties,
    city_name,
    countries,
    find_postcode,
    find_state,
    states,
)
from stream_dq.fields.addresses.postal import PostalTable
from stream_dq.fields.parsing.rules import RuleSet
from stream_dq.fields.parsing.tokens import Lexicon, Token, pattern_of, raw_of, words_of

_PLAIN = Lexicon(keep_hyphens=True)
_LONGEST_CITY = 5
_STATES_THAT_ARE_CITIES = {"NEW YORK", "WASHINGTON", "VICTORIA", "QUEBEC", "ONTARIO"}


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


class Cutter:
    """Cuts one address. Every step takes its piece off the end of `_tokens`."""

    def __init__(
        self,
        text: str,
        rules: RuleSet,
        country: str,
        references: Callable[[str], PostalTable | None] = lambda country: None,
    ) -> None:
        self._tokens = _trimmed(_PLAIN.tokenize(text))
        self._rules = rules
        self._country = country
        self._references = references
        self._cut = Cut()

    def cut(self, named_country: str = "") -> Cut:
        """`named_country` is a name that has been taken off the text already."""
        self._cut.country = named_country
        if not named_country:
            self._take_country()
        self._take_postcode()
        if not self._take_postcode_and_city():
            if self._country == "GB":
                self._take_county()
            if self._country in KNOWN_COUNTRIES and not self._cut.state:
                self._take_state()
            if not self._cut.city:
                self._cut.city = self._take(self._city_length(self._tokens, self._cut.state))
        self._cut.street = raw_of(self._tokens)
        return self._cut

    def _take(self, count: int) -> str:
        if not count:
            return ""
        taken = raw_of(self._tokens[-count:])
        self._tokens = _trimmed(self._tokens[:-count])
        return taken

    def _ending(self, table: Container[str]) -> int:
        """The length of the longest name in `table` that ends the tokens."""
        longest = min(4, len(self._tokens))
        return next((n for n in range(longest, 0, -1) if words_of(self._tokens[-n:]) in table), 0)

    def _take_country(self) -> None:
        length = self._ending(countries())
        before = self._tokens[:-length]
        if not length or self._ending(states()) > length or len(before) < 2:
            return
        if before[-1].kind in ",NRM" or before[-1].word in states():
            self._country = countries()[words_of(self._tokens[-length:])]
            self._cut.country = self._take(length)

    def _take_postcode(self) -> None:
        for length in (2, 1):
            ending, before = self._tokens[-length:], _trimmed(self._tokens[:-length])
            if len(ending) < length or (length == 2 and len(ending[0].word) not in (2, 3, 4, 5)):
                continue
            code = "".join(token.word for token in ending).replace("-", "")
            first = ending[0].word.partition("-")[0]
            if code.isdigit() and first != code and (len(first), len(code)) != (5, 9):
                continue
            state = _state_ending(before)
            if country := self._postcode_country(code, state):
                # Box 12345 and Suite 10200 are no postcodes, but FL 33101 is not a floor.
                last = self._rules.tokenize(raw_of(self._tokens[:-length][-3:]))[-1:]
                if state or pattern_of(last) not in ("B", "U", "X", "#"):
                    self._country = country
                    self._cut.postcode = self._take(length)
                    return

    def _postcode_country(self, code: str, state: dict[str, str]) -> str:
        if found := find_postcode(code, "US" if "US" in state else self._country):
            is_house_number = found[2] == "AU" and not state and "," not in pattern_of(self._tokens)
            return "" if is_house_number else found[2]
        if len(code) == 4 and code.isdigit():
            if "AU" in state:
                return "AU"
            # "Oak Ct 1204" is a unit, not a ZIP code of Connecticut's without its zero.
            us_state = state.get("US")
            if us_state in ZIP_STARTS_WITH_ZERO and (
                us_state != "CT" or "," in pattern_of(self._tokens)
            ):
                return "US"
        return ""

    def _take_postcode_and_city(self) -> bool:
        """The continental order: "Lindenweg 5, 10115 Berlin"."""
        before, _, last = pattern_of(self._tokens).rpartition(",")
        ending = self._tokens[len(before) + 1 :]
        if self._cut.postcode or not before or not last.startswith(("NW", "RW")):
            return False
        if len(ending[0].word) < 4 or last[1:].strip("W"):
            return False
        if self._country in KNOWN_COUNTRIES:
            classes = pattern_of(self._rules.tokenize(raw_of(self._tokens)))
            if classes.strip("WINM,") or not before.strip("WI,") or self._ending(states()):
                return False
        self._cut.city = self._take(len(ending) - 1)
        self._cut.postcode = self._take(1)
        self._cut.postcode_first = True
        return True

    def _take_county(self) -> None:
        """Only after a town, since it must otherwise stand in for one."""
        if length := self._ending(british_counties()):
            town = self._city_length(_trimmed(self._tokens[:-length]), "")
            if town and self._tokens[-length - 1].kind == ",":
                self._cut.state = self._take(length)
                self._cut.city = self._take(town)

    def _take_state(self) -> None:
        length = self._ending(states())
        if not length:
            return
        name = words_of(self._tokens[-length:])
        state, country = find_state(name, self._country) or ("", "")
        if (self._cut.postcode or self._cut.country) and country != self._country:
            return
        before = self._tokens[:-length]
        set_off = not before or before[-1].kind == ","
        home, self._country = self._country, country
        city_length = self._city_length(_trimmed(before), state)
        city = city_name(raw_of(_trimmed(before)[-city_length:])) if city_length else ""
        if self._is_state(name, state, city, set_off=set_off):
            self._cut.state = self._take(length)
            self._cut.city = self._take(city_length)
        else:
            self._country = home

    def _is_state(self, name: str, state: str, city: str, *, set_off: bool) -> bool:
        """Ct, NE and Fl belong to streets too, and Washington to anything."""
        has_other_meaning = self._rules.lexicon.kind_of(name) != "W"
        if set_off:
            if city or (name in _STATES_THAT_ARE_CITIES and len(self._tokens) > 1):
                return bool(city)
            return bool(self._cut.postcode) or not has_other_meaning
        if not has_other_meaning and self._cut.postcode and (city or name == state):
            return True
        is_all_there_is = len(self._tokens) == len(city.split()) + 1 and not self._cut.postcode
        if not city or (has_other_meaning and is_all_there_is):
            return False
        reference = self._references(self._country)
        if not reference:
            return not has_other_meaning
        at_postcode = reference.at_postcode(self._cut.postcode[:5])
        if reference.in_city(state, city) or any(place.state == state for place in at_postcode):
            return True
        return "," in pattern_of(self._tokens) or (name == state and not has_other_meaning)

    def _city_length(self, tokens: list[Token], state: str) -> int:
        """How many of the last tokens are the city."""
        pattern = pattern_of(tokens)
        words = len(pattern) - len(pattern.rstrip("WI"))
        expected = bool(state or self._cut.postcode or self._cut.country)
        if not words:
            return 0
        set_off = words == len(tokens) or pattern[-words - 1] == ","
        if set_off and self._is_city(tokens[:-words], tokens[-words:], expected=expected):
            return words
        if self._country not in KNOWN_COUNTRIES:
            return 0
        lengths = range(min(words, _LONGEST_CITY, len(tokens) - 1), 0, -1)
        return self._known_city(tokens, lengths, state) or self._city_after_street(
            tokens, lengths, "TYH" if expected else "T"
        )

    def _is_city(self, before: list[Token], words: list[Token], *, expected: bool) -> bool:
        """Whether words that stand on their own are a city, and no street or unit."""
        classes = pattern_of(self._rules.tokenize(raw_of(words)))
        earlier = pattern_of(self._rules.tokenize(raw_of(before)))
        if not classes or classes in ("D", "V", "G") or classes[0] in "CBK":
            return False
        if classes[0] == "U" and classes[1:] in ("I", "D"):
            return False
        if expected and any(kind in earlier for kind in "TYHBX"):
            return True
        if "T" in classes[1:] or earlier in ("N,", "M,", "R,"):
            return False
        return expected or bool(earlier.strip("WI,"))

    def _known_city(self, tokens: list[Token], lengths: range, state: str) -> int:
        reference = self._references(self._country) if state or self._cut.postcode else None
        if not reference:
            return 0
        state = (find_state(state.upper(), self._country) or ("",))[0]
        names = {length: city_name(raw_of(tokens[-length:])) for length in lengths}
        places = reference.at_postcode(self._cut.postcode[:5])
        local = [n for n, name in names.items() if any(name in place.cities for place in places)]
        in_state = [n for n, name in names.items() if reference.in_city(state, name)]
        # "St East Lansing" is East Lansing even with Lansing's ZIP code, but "St N Chicago" is not.
        spelled_out = [n for n in in_state if len(tokens[-n].word) > 2]
        for length in (*sorted({*local, *spelled_out}, reverse=True), *in_state):
            classes, parts = self._street(tokens[:-length])
            ends_in_word = classes.endswith("D") and len(tokens[-length - 1].word) > 2
            if (
                parts - {"number"}
                and "extra" not in parts
                and (length in local or not ends_in_word)
            ):
                return length
        return 0

    def _city_after_street(self, tokens: list[Token], lengths: range, types: str) -> int:
        """For a city in no reference: it starts where the street is first complete."""
        for kind in types:
            for length in lengths:
                classes, parts = self._street(tokens[:-length])
                first = tokens[-length].word
                following = self._rules.lexicon.kind_of(first)
                if following in "UV#IBK&" or (
                    following == "D" and (len(first) <= 2 or length == 1)
                ):
                    continue
                if following in "TYH" and (length == 1 or (following == "T" and first != "ST")):
                    continue
                complete = "street_type" in parts and classes.rstrip("D")[-1] == kind
                numbered = parts & {"unit", "po_box", "rural_route"} or classes.endswith("HN")
                if (complete or numbered) and "extra" not in parts:
                    rest = pattern_of(self._rules.tokenize(raw_of(tokens[-length:])))
                    if (
                        "T" not in rest[1:]
                        and "K" not in rest
                        and (types != "T" or classes != "NDT")
                    ):
                        return length
        return 0

    def _street(self, tokens: list[Token]) -> tuple[str, set[str]]:
        """The classes of the last line in `tokens`, and the parts that a pattern finds in it."""
        classes = pattern_of(self._rules.tokenize(raw_of(tokens))).rpartition(",")[2]
        return classes, {part for part, _ in self._rules.patterns.roles(classes) or () if part}


def _state_ending(tokens: list[Token]) -> dict[str, str]:
    names = (words_of(tokens[-length:]) for length in (3, 2, 1))
    return next((states()[name] for name in names if name in states()), {})


def _trimmed(tokens: list[Token]) -> list[Token]:
    end = len(tokens)
    while end and tokens[end - 1].kind == ",":
        end -= 1
    return tokens[:end]
