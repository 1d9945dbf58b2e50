"""Finding the surname where it is not simply the last word. The patterns then read the result."""

import re
from itertools import chain

from stream_dq.fields.names.east_asian import leads_with_surname
from stream_dq.fields.names.genders import all_given_names, given_names
from stream_dq.fields.names.tokens import as_class, as_one
from stream_dq.fields.parsing.tokens import Lexicon, Token, pattern_of
from stream_dq.spec.fields import NameOrder

TWO_SURNAMES = {"ES", "PT", "BR", "MX", "CO", "CL", "PE", "VE", "EC", "BO", "PY", "UY", "CR", "CU"}
TWO_SURNAMES |= {"DO", "GT", "HN", "NI", "PA", "SV", "PR", "AD", "AO", "MZ"}
"""The countries where people have a surname from each parent."""

_LISTS_BY_SURNAME = {"FR", "BE", "LU", "CH", "IT", "NL", "DE", "AT", "ES", "PT"}
_LEADING_SURNAMES = {"NGUYEN", "TRAN", "PHAM", "HUYNH", "TRUONG", "BUI", "NGO", "ZHANG", "WANG"}
_LEADING_SURNAMES |= {"ZHAO", "ZHOU", "HUANG", "LIU", "ZHU", "XU", "GUO", "ZHENG", "CHOI"}
"""These are hardly ever given names, and are written first at home."""
_KOREAN_SURNAMES = {"KIM", "LEE", "PARK", "JUNG", "KANG", "CHO", "YOON", "JANG", "LIM", "HAN"}
_TWO_SYLLABLES = re.compile(r"[A-Z][a-z]{1,5}-[a-z]{1,5}")
_COMMA = Token(",", ",", ",", ",")
_PLAIN = re.compile(r"T*([WLAEI]+)[GQ]*")
_WORD = re.compile(r"L*[WAEI]|L+")
_TRAILING_PARTICLES = re.compile(r"T*[WAE]+(,[TWAEI]*|)(L+)")
_ALSO_GIVEN_NAMES = {"AL", "EL", "DELLA", "DEL", "LE", "LA", "MAC", "SAN", "DI", "DU", "BIN", "DES"}
_PATRONYMIC = re.compile(r".+(?:[OE]V[IY]T?CH|[OEI]VNA|ICHNA)")
_SURNAME_ENDINGS = ("OV", "EV", "OVA", "EVA", "SKAYA", "ENKO", "SKI", "SKA", "CKI", "CKA")
_SLAVIC_SURNAME = re.compile(
    r".{2,}(?:[OE]VA?|[IY]NA?|[SC]K(?:A|I|Y|IY|II|IJ|AYA|AIA)|[NY]KO|[CY]H?UK)"
)


def arrange(
    tokens: list[Token], lexicon: Lexicon, country: str, order: NameOrder | None
) -> list[Token]:
    """A comma follows a surname that comes first, and a double surname becomes one token."""
    pattern = pattern_of(tokens)
    if "," in pattern:
        return particles_first(tokens)
    plain = _PLAIN.fullmatch(pattern)
    if not plain:
        return tokens
    start, end = plain.span(1)
    name = tokens[start:end]
    if order != "given_first" and _is_east_asian_order(name, country):
        name = [as_class(name[0], "W"), _COMMA, *name[1:]]
    elif order == "surname_first" or (order is None and _is_slavic_order(name, lexicon)):
        name = _surname_first(_words(name), lexicon, country)
    elif order is None and (size := _leading_surname(name, country)):
        name = [*name[:size], _COMMA, *name[size:]]
    elif country in TWO_SURNAMES:
        words = _words(name)
        if len(words) > 2 and _is_surname(words[-2], lexicon) and words[-1][-1].kind != "I":
            size = len(words[-2]) + len(words[-1])
            name = [*name[:-size], as_one(name[-size:])]
    return [*tokens[:start], *name, *tokens[end:]]


def particles_first(tokens: list[Token]) -> list[Token]:
    """Dutch and German lists file van der Berg as "Berg, Anna van der", or "Berg, van der"."""
    found = _TRAILING_PARTICLES.fullmatch(pattern_of(tokens))
    if not found:
        return tokens
    rest, particles = tokens[: found.start(2)], tokens[found.start(2) :]
    if len(particles) == 1 and not _is_particle(particles[0], rest):
        return tokens
    if found[1] == ",":  # No given name follows the comma.
        rest = rest[:-1]
    titles = len(rest) - len(pattern_of(rest).lstrip("T"))
    return [*rest[:titles], *particles, *rest[titles:]]


def _is_particle(token: Token, before: list[Token]) -> bool:
    """Van is a Vietnamese name too, as in "Le, Van", and Della an English one."""
    if token.raw.islower() and not before[0].raw.islower():
        return True
    if token.word == "VAN":
        return before[-1].kind == "I" or before[-1].word in given_names()
    return (
        token.word not in _ALSO_GIVEN_NAMES and before[-1].kind != "," and "," in pattern_of(before)
    )


def _words(name: list[Token]) -> list[list[Token]]:
    """Each word with the particles before it."""
    return [name[found.start() : found.end()] for found in _WORD.finditer(pattern_of(name))]


def _surname_first(words: list[list[Token]], lexicon: Lexicon, country: str) -> list[Token]:
    has_particle, is_short = len(words[0]) > 1, len(words[0]) + len(words) < 5
    if has_particle and is_short and words[0][0].word in _ALSO_GIVEN_NAMES:
        words = [words[0][:1], words[0][1:], *words[1:]]  # Le Minh, Du Wei
    is_double = country in TWO_SURNAMES and len(words) > 2 and _is_surname(words[1], lexicon)
    size = 2 if is_double else 1
    surname, given = list(chain(*words[:size])), list(chain(*words[size:]))
    if not given or surname[0].kind == "I":
        return surname + given
    return particles_first([*surname, _COMMA, *given])


def _is_surname(word: list[Token], lexicon: Lexicon) -> bool:
    """Whether the word between a given name and a surname is a surname too."""
    if word[-1].kind == "I" or " " in word[-1].word:  # An initial, or "del Carmen".
        return False
    text = word[-1].word
    return len(word) > 1 or text not in all_given_names() or lexicon.kind_of(text) == "K"


def _leading_surname(name: list[Token], country: str) -> int:
    """How many tokens make the surname in "LE GALL Anne" or "De Luca Giovanna"; otherwise 0."""
    first, last = name[0], name[-1]
    if len(name) < 2 or last.kind != "W":
        return 0
    if first.word in _LEADING_SURNAMES and last.word not in _LEADING_SURNAMES:
        return int(len(name) <= 4 and name[1].kind != "I")
    if first.word in _KOREAN_SURNAMES and len(name) == 2 and _TWO_SYLLABLES.fullmatch(last.raw):
        return 1
    if first.raw.isupper() and not last.raw.isupper():
        return _surname_in_capitals(name, country)
    if first.kind == "L" and country in _LISTS_BY_SURNAME:
        size = len(_words(name)[0])
        if size < len(name) and name[size].word.partition("-")[0] in all_given_names():
            return size
    return 0


def _surname_in_capitals(name: list[Token], country: str) -> int:
    """How many tokens the capitals mark as the surname. "JOHN Smith" was only typed so."""
    size = next(place for place, token in enumerate(name) if not token.raw.isupper())
    first, surname = name[0].word, name[size - 1]
    given = name[size].word.partition("-")[0]
    could_be_initials = surname.kind == "I" or len(surname.word) < 3
    if could_be_initials or not name[-1].raw[0].isupper():
        return 0
    if country in _LISTS_BY_SURNAME:
        is_surname = given in all_given_names() or first not in given_names()
    else:
        is_surname = given in given_names() and first not in all_given_names()
    return size if is_surname else 0


def _is_east_asian_order(name: list[Token], country: str) -> bool:
    """Such a name has a surname and one to three further words."""
    return 2 <= len(name) <= 4 and leads_with_surname([token.word for token in name], country)


def _is_slavic_order(name: list[Token], lexicon: Lexicon) -> bool:
    """Surname, given name and patronymic, as in "Zimina Olga Petrovna"; or the first two alone."""
    if not 2 <= len(name) <= 3 or name[0].word in given_names():
        return False
    first, second, last = name[0].word, name[1].word, name[-1].word
    is_cyrillic = "Ѐ" <= name[0].raw[0] <= "ӿ"
    if len(name) == 2:
        is_likely = is_cyrillic or first.endswith(_SURNAME_ENDINGS)
        return is_likely and bool(_SLAVIC_SURNAME.fullmatch(first)) and _only_second_is_given(name)
    if not _is_patronymic(last, lexicon) or _is_patronymic(second, lexicon):
        return False
    # Markovich is an American surname too.
    is_surname = _SLAVIC_SURNAME.fullmatch(first) and first not in all_given_names()
    return bool(is_cyrillic or last.endswith("NA") or is_surname or _only_second_is_given(name))


def _only_second_is_given(name: list[Token]) -> bool:
    return name[1].word in all_given_names() and name[0].word not in all_given_names()


def _is_patronymic(word: str, lexicon: Lexicon) -> bool:
    return bool(_PATRONYMIC.fullmatch(word)) or lexicon.kind_of(word) == "Y"
