"""Firms' names: how they are read, and what tells one firm's name from its sibling's.

The form for matching has no legal form and no noise words, and its abbreviations are spelled out.
A *serial* is a number or letter that tells siblings apart, as in Fund II and Trust 2021-A.
"""

import re
from collections import Counter
from itertools import groupby
from typing import ClassVar

from rapidfuzz.distance import LCSseq

from stream_dq.fields.base import Standard, Words, settle
from stream_dq.fields.names.likeness import as_person, two_people
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.rules import RuleSet, gather, rule_set
from stream_dq.fields.parsing.tokens import (
    ASIDE_PARTS,
    Token,
    pattern_of,
    pull_asides,
    with_care_of,
    words_of,
)
from stream_dq.fields.roles import WORD_PIECES, Role, Row
from stream_dq.spec.model import Spec

_AND = {"Y", "EN", "E", "I"}
"""The last two are letters of a name too, unless only they are in lower case."""
_LEADING_IN_CYRILLIC = {"АО", "ПАО", "ИП", "ТОВ"}
"""In Latin letters these are ordinary words."""
_VIETNAMESE_TRADES = re.compile(
    r"(?:(?:THUONG MAI|DICH VU|SAN XUAT|XUAT NHAP KHAU|DAU TU|PHAT TRIEN|TU VAN|XAY DUNG|KY THUAT"
    r"|CONG NGHE|VAN TAI|TMDV|SXTM|TM|DV|SX|XNK|DT|XD|VA) )+"
)
"""Trade, services, construction and the like. They stand between the legal form and the name
proper, are shortened at will, and are the same for thousands of firms."""

_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_CARDINALS = "ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN ELEVEN TWELVE"
_ORDINALS = "FIRST SECOND THIRD FOURTH FIFTH SIXTH SEVENTH EIGHTH NINTH TENTH"
_GERMAN_ORDINALS = "ERSTE ZWEITE DRITTE VIERTE FUNFTE SECHSTE SIEBTE ACHTE NEUNTE ZEHNTE"
_OTHER_ORDINALS = (
    "PREMIERE DEUXIEME TROISIEME QUATRIEME CINQUIEME",
    "PRIMERA SEGUNDA TERCERA CUARTA",
    "PRIMA SECONDA TERZA QUARTA",
    "PRIMEIRA SEGUNDA TERCEIRA",
    "EERSTE TWEEDE DERDE VIERDE VIJFDE",
    "PIERWSZA DRUGA TRZECIA CZWARTA PIATA",
)
_NUMBERS = {"X" * (number // 10) + _UNITS[number % 10]: str(number) for number in range(1, 40)}
_NUMBERS |= {
    word: str(number)
    for words in (_CARDINALS, _ORDINALS, _GERMAN_ORDINALS, *_OTHER_ORDINALS)
    for number, word in enumerate(words.split(), 1)
}
_CLOSING = {
    word: str(number)
    for words in (
        "EINS ZWEI DREI VIER FUNF SECHS SIEBEN ACHT NEUN ZEHN",
        "UN DEUX TROIS QUATRE CINQ SIX SEPT HUIT NEUF DIX",
        "UNO DOS TRES CUATRO CINCO SEIS SIETE OCHO NUEVE DIEZ",
        "UNO DUE TRE QUATTRO CINQUE SEI SETTE OTTO NOVE DIECI",
        "UM DOIS TRES QUATRO CINCO SEIS SETE OITO NOVE DEZ",
        "EEN TWEE DRIE VIER VIJF ZES ZEVEN ACHT NEGEN TIEN",
        "JEDEN DWA TRZY CZTERY PIEC SZESC SIEDEM OSIEM DZIEWIEC DZIESIEC",
    )
    for number, word in enumerate(words.split(), 1)
}
"""DOS and OTTO are other words too, so these are numbers only where they end a name."""
_TENS = {"TWENTY", "THIRTY", "FORTY", "FIFTY", "SIXTY", "SEVENTY", "EIGHTY", "NINETY", "HUNDRED"}
_SERIES = {"FUND", "FONDS", "SERIES", "SERIE", "CLASS", "TRUST", "TRANCHE", "PHASE", "BLOCK"}
_SERIES |= {"PORTFOLIO", "HOLDINGS", "PARTNERS", "PROJECT", "BUILDING", "TOWER", "LOT", "UNIT"}
"""After these, a lone letter is a serial."""
_DIGITS = re.compile(r"0*(\d+)(?:ST|ND|RD|TH|([A-Z]))?")
_GLUED = re.compile(r"(?<=[A-Z]{2})(?=\d+$)|(?<=\d)[-./](?=\d)")

_TWO_PEOPLE = -24.0
"""A list of firms holds sole traders too. This outweighs all that relatives share."""

FIRM = Role(
    name="firm",
    value="{firm}",
    levels=(
        Row("exact", 0.55, 2e-5, rarity=1),
        Row("exact(without_umlauts(compact(in_digits({value}))))", 0.01, 5e-7),
        Row("words >= 0.99", 0.03, 1.5e-6),
        Row("ending >= 3 and two_people", 1e-5, 1e-3, weight=_TWO_PEOPLE),
        Row("similarity >= 0.88 or words >= 0.9", 0.16, 2e-5),
        Row("acronym or abbreviation", 0.04, 2e-5),
        Row("contained >= 0.9", 0.1, 2e-4),
        Row("words >= 0.65 or similarity >= 0.75", 0.06, 5e-4),
        Row("contained >= 0.5", 0.03, 0.005),
        Row("contained >= 0.25", 0.01, 0.02),
    ),
    # Only a constraint stops "Vole Plumbing" from joining both Otis Vole and Maria Vole.
    must_agree="two_people < 1",
    constrained="as_person({value})",
    tight_keys=("{value}",),
    typical_keys=("first({value}, 4) + {area}",),
    loose_keys=("initials({value})", "each_word({value})"),
    key_pieces=WORD_PIECES,
    shared_by={"branches": 0.9, "colleagues": 1.0},
    presets=("firms",),
    rank=20,
)

# Fund II and Fund III share all else, so nothing else may outweigh their numbers.
SERIAL = Role(
    name="serial",
    value="serials({firm})",
    levels=(Row("same_serials", 0.999, 0.1, weight=0.0),),
    disagreement=-40.0,
    must_agree="same_serials",
    presets=("firms",),
    rank=102,
)


def read_firm(text: str, rules: RuleSet) -> Standard:
    standard = _read_once(text, rules)
    if standard.value:
        name = standard.value = settle(standard.value, lambda again: _read_once(again, rules).value)
        words = name.split()
        standard.parts["name"] = name
        standard.parts["acronym"] = "".join(word[0] for word in words) if len(words) > 1 else ""
    return standard


def _read_once(text: str, rules: RuleSet) -> Standard:
    tokens, asides = pull_asides(rules.tokenize(with_care_of(text)))
    words = _read_by_spelling([token for token in tokens if token.kind not in ",&#/"])
    # A name that is all noise, such as "The The", is still a name.
    words = [token for token in words if token.kind != "Z"] or words
    if not words:
        return Standard("", ("",), reason="placeholder")
    pattern = pattern_of(words)
    roles = rules.patterns.roles(pattern)
    parts = gather(words, roles) if roles else {}
    name = parts.get("name") or words_of(words)
    if parts.get("legal_form", "").startswith("CONG TY"):
        name = _without_trades(name)
    name = _join_initials(name)
    shown = rules.rewrite(text)
    return Standard(name, (shown,), parts | asides, pattern=pattern, handled=roles is not None)


def _read_by_spelling(words: list[Token]) -> list[Token]:
    """What a class cannot tell: "y" for "&", the SpA that is no spa, and an LLC that leads."""
    if len(words) < 2:
        return words
    first, *inner, last = words
    if first.standard == "LLC" or first.raw in _LEADING_IN_CYRILLIC:
        first = Token(first.raw, first.word, "P", first.standard)
    if last.raw == "SpA":
        last = Token(last.raw, last.word, "E", "S P A")
    kept = [first]
    for before, token, after in zip(words, inner, words[2:], strict=False):
        if not _is_and(before, token, after):
            kept.append(token)
    return [*kept, last]


def _is_and(before: Token, token: Token, after: Token) -> bool:
    if token.word not in _AND or before.kind == "I" or after.kind == "I":
        return False
    return (
        token.word in ("Y", "EN")
        or token.raw == "И"
        or (token.raw.islower() and not before.raw.islower())
    )


def _without_trades(name: str) -> str:
    trades = _VIETNAMESE_TRADES.match(name)
    return name[trades.end() :] if trades else name


def _join_initials(name: str) -> str:
    """I.B.M. is IBM."""
    runs = groupby(name.split(), key=lambda word: len(word) == 1 and word.isalpha())
    return " ".join(("" if initials else " ").join(words) for initials, words in runs)


def abbreviation(left: str, right: str) -> bool:
    """Word for word, one is the other with letters left out: Intl Mfg."""
    ours, theirs = left.split(), right.split()
    return len(ours) == len(theirs) and all(map(_is_shortened, ours, theirs))


def _is_shortened(one: str, other: str) -> bool:
    return one[0] == other[0] and LCSseq.similarity(one, other) == min(len(one), len(other))


def acronym(left: str, right: str) -> bool:
    """One is the initials of the other, with or without its short words."""
    short, long = (left, right) if len(left) <= len(right) else (right, left)
    letters = short.replace(" ", "")
    if not 2 <= len(letters) <= 8:
        return False
    words = long.split()
    return any(letters == "".join(w[0] for w in words if len(w) > skip) for skip in (0, 2, 3))


def in_digits(name: str) -> str:
    """The name with each number in digits: "FUND II" and "FUND TWO" are "FUND 2"."""
    return " ".join(word for word, _ in _words_and_serials(name))


def serials(name: str) -> str:
    return " ".join(word for word, is_serial in _words_and_serials(name) if is_serial)


def same_serials(left: str, right: str) -> bool:
    """One name may hold more numbers than the other, such as a year, but no other ones."""
    ours, theirs = Counter(left.split()), Counter(right.split())
    is_regrouped = left.replace(" ", "") == right.replace(" ", "")
    return is_regrouped or ours <= theirs or theirs <= ours


def _words_and_serials(name: str) -> list[tuple[str, bool]]:
    """Each word, and whether it is a serial."""
    words = _GLUED.sub(" ", name).split()
    found: list[tuple[str, bool]] = []
    for place, word in enumerate(words):
        before, after_serial = found[-1] if found else ("", False)
        ends_name = 0 < place == len(words) - 1
        # I, V and X are initials too, so they are numerals only at the end or in a series.
        is_letter = len(word) == 1 and not (word in _NUMBERS and ends_name)
        if digits := _DIGITS.fullmatch(word):
            found += [(each, True) for each in digits.groups() if each]
        elif is_letter and (after_serial or before in _SERIES):
            found.append((_NUMBERS.get(word, word), True))
        elif word in _NUMBERS and not is_letter and before not in _TENS:
            found.append((_NUMBERS[word], True))
        elif word in _CLOSING and ends_name:
            found.append((_CLOSING[word], True))
        else:
            found.append((word, False))
    return found


class Firm(Words, name="firm"):
    identifies = "name"
    matching = (FIRM, SERIAL)
    measures: ClassVar = {
        "same_serials": same_serials,
        "abbreviation": abbreviation,
        "acronym": acronym,
        "two_people": two_people,
    }
    transforms: ClassVar = {"in_digits": in_digits, "serials": serials, "as_person": as_person}
    placeholders = Placeholders("firm")
    parts: tuple[str, ...] = ("name", "legal_form", "acronym", *ASIDE_PARTS)
    derived = sound_codes("name")

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._rules = rule_set("firm", spec)
        self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))

    def parse(self, text: str) -> Standard:
        return read_firm(text, self._rules)
