"""How far apart two spellings of a word in a name are, if either may come from another script.

A Russian or an Arabic name reaches a file by way of English, French or German spelling, or letter
by letter with no vowels. Words here are in capitals, as `fold` leaves them.
"""

import re
from functools import lru_cache
from math import inf

from rapidfuzz.distance import OSA

from stream_dq.fields.names.likeness import nickname, respelled

_CACHED = 100_000

# What each kind of difference takes from the evidence of an equal word, in bits.
RESPELLED = 0.5
FAMILIAR = 1.5
"""A nickname, or a word whose script leaves the vowels out."""
OTHER_VOWEL = 1.0
ONE_SLIP = 2.5
FAR = 4.5
"""Two slips in a long word, or one in a word so short that it may well be another name."""

_SHORT, _LONG = 4, 7

_SOUNDS = {
    "DSCH|DZH|DJ|DZ": "J",
    "SCHTSCH|CHTCH|SHCH|SZCZ|TSCH|TCH|SCH|SH|SZ|CZ|CH": "C",
    "CK|Q|C(?![EIY])": "K",
    "TS|TZ|C": "S",
    "KH": "H",
    "ZH": "Z",
    "PH": "F",
    "TH": "T",
    "DH": "D",
    "GH|GU(?=[EI])": "G",
    "X": "KS",
    "W|FF$": "V",
    "OU|OO|UE": "U",
    "OE": "O",
    "AE": "A",
    "EE|Y|J(?![AEIOU])": "I",
}
"""The ways to write one sound, and the letter that stands for it. C stands for "sh" and "ch"."""
_SOUND = re.compile("|".join(f"({written})" for written in _SOUNDS))
_LETTERS = tuple(_SOUNDS.values())
_SILENT = re.compile(r"(\D)(?=\1)|(?<![B-DF-HJ-NP-TV-Z])I(?=E)|(?<=[AEIOU])H$|E(?=R$)")
_VOWELS = re.compile("[AEIOU]+")
_WITHOUT_VOWELS = str.maketrans("", "", "AEIOUV")
"""Arabic and Hebrew write U and V with one letter."""
_VOICELESS = str.maketrans("GDBZC", "KTPSS", "J")
_DOUBLED = re.compile(r"(\D)(?=\1)")
_ARTICLE = re.compile(r"^(?:[AE]L(?=.{4})|L(?=[^AEIOU]{3,}$))")


@lru_cache(_CACHED)
def plain_spelling(word: str) -> str:
    """CHTCHERBINA and SHCHERBINA are both CERBINA."""
    sounds = _SOUND.sub(lambda found: _LETTERS[(found.lastindex or 0) - 1], word)
    return _SILENT.sub("", sounds)


@lru_cache(_CACHED)
def rough_sound(word: str) -> str:
    """Its consonants, with those that spellings confuse as one. It is never blank."""
    return _DOUBLED.sub("", _consonants(word).translate(_VOICELESS)) or "A"


@lru_cache(_CACHED)
def forms_of(word: str) -> tuple[str, ...]:
    """The word, without an Arabic article, and with the French J and the German CH."""
    forms = [word, _ARTICLE.sub("", word)]
    if len(word) > _SHORT + 1:  # Zhang is not Jiang, nor Khan Chan.
        forms.append(word.replace("ZH", "J").replace("KH", "CH"))
    return tuple(dict.fromkeys(forms))


@lru_cache(_CACHED)
def lacks_vowels(word: str) -> bool:
    return word.isalpha() and not _VOWELS.search(word)


@lru_cache(_CACHED)
def spelling_cost(left: str, right: str) -> float:
    """In bits. It is infinite for two different words."""
    if left == right:
        return 0.0
    if min(len(left), len(right)) < 2 or not (left + right).isalpha():
        return inf
    cost = _cost(left, right)
    for form in forms_of(left)[1:]:
        cost = min(cost, _cost(form, right) + RESPELLED)
    for form in forms_of(right)[1:]:
        cost = min(cost, _cost(left, form) + RESPELLED)
    return cost


def _cost(left: str, right: str) -> float:
    ours, theirs = plain_spelling(left), plain_spelling(right)
    if ours == theirs or respelled(left, right):
        return RESPELLED
    if nickname(left, right):
        return FAMILIAR
    if (lacks_vowels(left) or lacks_vowels(right)) and _consonants(left) == _consonants(right):
        return FAMILIAR
    slips = min(OSA.distance(left, right), OSA.distance(ours, theirs))
    length = max(len(left), len(right))
    if length <= _SHORT:
        return FAR if slips == 1 and length == _SHORT else inf
    if slips <= 2 and _VOWELS.sub("A", ours) == _VOWELS.sub("A", theirs):
        return RESPELLED + slips * OTHER_VOWEL
    if slips == 1:
        return ONE_SLIP
    sound_alike = rough_sound(left) == rough_sound(right) and slips <= length // 2
    return FAR if sound_alike or (slips == 2 and length >= _LONG) else inf


def _consonants(word: str) -> str:
    """Arabic ends many a name in an H that is not spoken: Fatima is FTMH."""
    spelled = plain_spelling(word).removesuffix("H")
    first = "V" if spelled.startswith("V") else ""  # There it is never a vowel.
    return first + _DOUBLED.sub("", spelled.translate(_WITHOUT_VOWELS))
