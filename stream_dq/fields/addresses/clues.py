"""Which countries a value shows. Each answer lists them with the likeliest first."""

import re
from functools import cached_property, lru_cache

from stream_dq.fields.addresses.areas import (
    city_name,
    country_of_postcode,
    fits_postcode,
    known_country,
    states,
)
from stream_dq.fields.addresses.conventions import (
    CONTINENTAL,
    ENGLISH,
    conventions,
    countries_speaking,
)
from stream_dq.fields.addresses.last_line import Cut, is_english_street, postcode_in, split_country
from stream_dq.fields.addresses.places import us_reference
from stream_dq.fields.addresses.streets import Language, language_for
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.text import fold, tidy
from stream_dq.fields.parsing.tokens import pattern_of
from stream_dq.fields.parsing.world import LANGUAGES, languages_of, provinces
from stream_dq.fields.phones import countries_of_phone
from stream_dq.spec.model import Spec

Countries = tuple[str, ...]

# These read the classes of a street's words, which the files of patterns list.
_LIKE_ENGLISH = re.compile(r"(?:^|,)[NMR][^,]*[WOID][TYH]")
_ENGLISH_TYPE_FOLLOWS = re.compile(r"[^,NMR](?:[TH]D?(?:$|[,NMU#])|Y$)")
_STREET_THEN_TWO_NUMBERS = re.compile("W[NMRF][I,]*[NMR]")
_TYPE_LEADS = re.compile(
    r"(?:^|,)(#?[NMR][AI]?,?)?([TD](?=[^,])|Y(?=[^,]*W)|L(?=[^,]*[WEG]))(?=([^,]+,?#?[NMRFS])?)"
)
"""A number if one leads, the street's type, and a number if one follows."""
_TYPE_ENDS = re.compile("[NMR],?W+T(?:,|$)")
_NUMBER_ALONE = re.compile("(?:^|,)[NMR]I?,?$")

# These read text.
_ENGLISH_ENDING = re.compile(
    r"(.*?)[ ,]*\b(\d{4,5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)?",
    re.I | re.S,
)
_DISTINCTIVE_POSTCODE = re.compile(
    r"(?<![\w-])(?:[A-Z]{1,2}-\d{4,5}|\d{4} ?[A-Z]{2}|\d\d-\d{3}|\d{4,5}-\d{3})(?= [^\d]|,|$)"
)
_POSTCODE_THEN_CITY = re.compile(r"\d.*[ ,]\d{4,5}(?:-\d{3})? +[^\W\d]{2}")
_ZIP_PLUS_4 = re.compile(r"\b\d{5}-\d{4}\b")
_FRENCH_SIGNS = re.compile(r"\d.*\d{4}|\d,? [a-z].* [A-Z]| d[eu]s? ")
"""As "12 Avenue Foch" could be English, it takes a postcode or French spelling as well."""
_LONGEST_ENDING = 60
"""Room for the longest state and postcode, with the comma before them."""

# How strongly a street's words speak for a language.
_NO_SIGN, _SHARED_TYPE, _OWN_ENDING, _OWN_TYPE = range(4)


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
    """Reads addresses for signs of their country and language, by the spec's tables."""

    def __init__(self, spec: Spec | None) -> None:
        self._spec = spec
        self.english = language_for("en", rule_set("address", spec))
        self._languages = {"en": self.english}
        self._is_foreign_word = lru_cache(8192)(self._has_sign)

    def language(self, country: str, street: str) -> Language:
        """Belgium and Switzerland have several, so there the street's words choose.

        For a country that has none, English words are all that can tell a street from a city.
        """
        codes = conventions(country).languages or ("en",)
        if len(codes) > 1:
            codes = self._languages_shown(street, codes, any_order=True, weak=True) or codes
        return self._language(codes[0])

    def of_address(self, address: Cut, home: str, *, stated: bool = False) -> Countries:
        """`street` may be the whole address. With `stated`, a column says that it is in `home`."""
        street, named = split_country(address.street, self.english)
        if named:
            return (known_country(named),)
        state, postcode = address.state, address.postcode
        if not (state or postcode):
            state, postcode = _english_ending(street)
        by_state = _by_state(state, postcode, home)
        by_postcode = country_of_postcode(postcode)
        if not by_postcode and by_state in ((), (home,)) and self._is_plain(street, address.city):
            return by_state
        if is_english_street(street, self.english):
            if by_state or stated or by_postcode not in ENGLISH:
                return by_state
            return (by_postcode,)
        if stated:
            return ()
        if by_postcode and not by_state:
            return (by_postcode,)
        by_words = self._by_words(street, address, home)
        if by_state and not _is_province(state, f"{postcode} {street}", by_words):
            number_leads = street[:1].isdigit() and not address.number_apart
            return by_state if home in ENGLISH or number_leads else by_words
        classes = self.english.classes(street)
        if by_words or _LIKE_ENGLISH.search(classes):
            return by_words
        # Only after a street and its number is "1234 NE" a postcode, and no house number.
        return _by_postcode_in(street) if _STREET_THEN_TWO_NUMBERS.search(classes) else ()

    def denies(self, address: Cut, country: str) -> bool:
        """Whether an address that shows no country is plainly not in this one."""
        postcode = address.postcode or _english_ending(address.street)[1]
        if postcode and not fits_postcode(postcode, country, pad=True):
            return True
        return is_english_street(address.street, self.english) and "en" not in languages_of(country)

    def _is_plain(self, street: str, city: str) -> bool:
        """A quick test that spares most streets from being read in every language."""
        has_foreign_word = any(map(self._is_foreign_word, fold(f"{street} {city}").split()))
        return not has_foreign_word and not _DISTINCTIVE_POSTCODE.search(street)

    def _by_words(self, street: str, address: Cut, home: str) -> Countries:
        whole = f"{street}, {address.postcode} {address.city}"
        words = fold(whole).split()
        any_order = address.number_apart or _POSTCODE_THEN_CITY.search(street) is not None
        # Types that English has too, such as Avenue and Plaza, count only far from any English.
        may_be_english = (home in ENGLISH and home != "US") or "OF" in words or "THE" in words
        may_be_english |= _ENGLISH_TYPE_FOLLOWS.search(self.english.classes(street)) is not None
        may_be_english |= street[:1].isdigit() and not _FRENCH_SIGNS.search(whole)
        codes: tuple[str, ...] = ("fr",)
        if "CEDEX" not in words:
            codes = self._languages_shown(street, LANGUAGES, any_order, weak=not may_be_english)
        if not codes or (home == "US" and _is_in_us(whole)):
            return ()
        found = self._fitting(codes, street, address.postcode)
        if set(codes).isdisjoint(languages_of(home)):
            return found
        # The home country speaks the language, so only a postcode can take the address abroad.
        postcode = address.postcode or "".join(re.findall(r"\b\d{4,5}\b", street)[-1:])
        if home not in CONTINENTAL or not postcode or home in found:
            return (home,)
        if fits_postcode(postcode, home, pad=True) and not _by_postcode_in(street):
            return (home,)
        return found

    def _fitting(self, codes: tuple[str, ...], street: str, postcode: str) -> Countries:
        """The countries of these languages, or those of them whose postcodes have this form."""
        spoken = {country: code for code in codes for country in countries_speaking(code)}
        if postcode:
            fitting = [country for country in spoken if fits_postcode(postcode, country, pad=True)]
            fitting.sort(key=lambda country: not fits_postcode(postcode, country))
            return tuple(fitting or spoken)
        # Four digits may be a house number, so the longest postcode in the text counts.
        by_length: dict[int, list[str]] = {}
        for country, code in spoken.items():
            if found := postcode_in(street, country, self._language(code)):
                by_length.setdefault(len(found[0]), []).append(country)
        if not by_length:
            return tuple(spoken)
        fitting = by_length[max(by_length)]
        distinctive = _by_postcode_in(street)
        return distinctive if set(distinctive) & set(fitting) else tuple(fitting)

    def _language(self, code: str) -> Language:
        if code not in self._languages:
            self._languages[code] = language_for(code, rule_set(f"address_{code}", self._spec))
        return self._languages[code]

    def _languages_shown(
        self, street: str, codes: tuple[str, ...], any_order: bool, weak: bool
    ) -> tuple[str, ...]:
        """Those of `codes` that the street's words speak for most.

        With `any_order`, a leading number is no sign of the US. With `weak`, words count that
        English has too.
        """
        folded = fold(street)
        by_strength: dict[int, tuple[str, ...]] = {}
        for code in codes:
            if self._signs[code].search(folded):
                strength = self._strength(street, code, any_order, weak)
                by_strength[strength] = (*by_strength.get(strength, ()), code)
        by_strength[_NO_SIGN] = ()
        return by_strength[max(by_strength)]

    def _strength(self, street: str, code: str, any_order: bool, weak: bool) -> int:
        language = self._language(code)
        tokens = language.tokenize(street)
        pattern = pattern_of(tokens)
        strength = _NO_SIGN
        if weak and code == "fr" and _TYPE_ENDS.search(pattern):
            strength = _SHARED_TYPE  # 12 Grande Rue
        for number_leads, kind, number_follows in _TYPE_LEADS.findall(pattern):
            # "12 Calle Ocho" is how the US writes it. Only French puts the number first.
            if number_leads and code != "fr" and not any_order:
                continue
            if kind in "TD":
                return _OWN_TYPE
            if weak and (number_leads or number_follows):
                strength = _SHARED_TYPE
        for place, token in enumerate(tokens):
            is_numbered = pattern[place + 1 :].lstrip(",#").startswith(("N", "M", "R", "F"))
            if token.kind == "B" and is_numbered and token.standard != "PO BOX":
                return _OWN_ENDING
            if token.kind not in "WE" or len(token.word) <= 2:
                continue
            if token.kind == "E" and _NUMBER_ALONE.search(pattern[:place]):
                continue  # "12 allée Mozart" is French.
            ending = language.ending_of(token.word)
            # A short ending, such as WEG or DAMM, may end a name in any language.
            if ending and ending.kind == "E" and (is_numbered or any_order or len(ending.word) > 5):
                return _OWN_ENDING
        return strength

    @cached_property
    def _signs(self) -> dict[str, re.Pattern[str]]:
        """For each language, the words that start a street or a box, and the types that end one."""
        signs = {}
        for code in LANGUAGES:
            language = self._language(code)
            lexicon = language.rules.lexicon
            words = [word for word, token in language.endings.items() if token.kind == "E"]
            choices = list(map(re.escape, words))
            for phrase in lexicon.first_words():
                if lexicon.kind_of(phrase) in "TYDLB":
                    choices.append(r"\b" + re.escape(re.split("[ -]", phrase)[0]))
            signs[code] = re.compile(f"(?:{'|'.join(choices)})(?![A-Z])")
        return signs

    def _has_sign(self, word: str) -> bool:
        return "CEDEX" in word or any(sign.search(word) for sign in self._signs.values())


@lru_cache(1)
def _built_in() -> Clues:
    return Clues(None)


def _english_ending(text: str) -> tuple[str, str]:
    """The state and the postcode that end a text, as in "Reno, NV 89501", if any."""
    rest, postcode = text[-_LONGEST_ENDING:].rstrip(". "), ""
    if found := _ENGLISH_ENDING.fullmatch(rest):
        rest, postcode = found.groups("")
    piece = fold(rest.rpartition(",")[2])
    # Without a postcode, "12 Main St, Washington" ends in a city.
    if piece in states() and text.count(",") >= (1 if postcode else 2):
        return piece, postcode
    word = rest.rpartition(" ")[2]
    is_code = len(word) <= 3 and word.upper() in states()
    if is_code and (postcode or ("," in rest and word.isupper())):
        return word, postcode
    return "", postcode if len(postcode) > 4 else ""  # Four digits alone may be a house number.


@lru_cache(4096)
def _by_state(state: str, postcode: str, home: str) -> Countries:
    """The postcode must suit the state, so WA 6000 is in Australia and NH 1234 AB nowhere."""
    own = sorted(states().get(fold(state), ()), key=lambda country: country != home)
    for country in own:
        if not postcode or fits_postcode(postcode, country):
            return (country,)
    is_mistyped = home in own and not country_of_postcode(postcode)
    return (home,) if is_mistyped else ()


def _is_province(state: str, text: str, countries: Countries) -> bool:
    """MI is Milan and not Michigan, if the street is Italian and no postcode says otherwise."""
    postcode = re.search(r"\b\d{5}", text)
    for country in countries:
        province = provinces(country).get(fold(state))
        if province and (not postcode or province.postcodes.match(postcode[0])):
            return True
    return False


def _by_postcode_in(text: str) -> Countries:
    """By the last postcode in the text whose form only one country has."""
    found = map(country_of_postcode, _DISTINCTIVE_POSTCODE.findall(text))
    return tuple(filter(None, found))[-1:]


def _is_in_us(address: str) -> bool:
    """New Orleans has its Rue Royale, which shows in a ZIP code that belongs to the city."""
    if _ZIP_PLUS_4.search(address):
        return True
    codes = re.findall(r"\b\d{5}\b", address[1:])  # What leads is a house number.
    places = us_reference().at_postcode(codes[-1]) if codes else []
    words = f" {city_name(address)} "
    return any(f" {city} " in words for place in places for city in place.cities)
