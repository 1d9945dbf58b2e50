"""Chinese, Japanese, Korean and Vietnamese names, in their own scripts and in Latin letters.

The surname comes first. Siblings often share a syllable of the given name, and the syllables are so
short that one other letter makes another name. So the usual allowance for typos must not apply.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from stream_dq.fields.names.genders import given_names
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import squeeze

HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = "\u3041-\u3096\u30a1-\u30fa\u30fc"
HANGUL = "\uac00-\ud7a3"
_LONGEST = 6
"""A longer run of Han or Hangul characters is no person's name."""

_NAME = re.compile(f"[{HAN}{KANA}{HANGUL}]+(?: [{HAN}{KANA}{HANGUL}]+)*")
_ALL_KANA = re.compile(f"[{KANA}]+")
_KANA = re.compile(f"[{KANA}]")
_HONORIFIC = re.compile(r" ?\(.*\)$|(?<=..) ?(?:先生|女士|小姐|様|さん|殿|씨|님)$")
_FIRM = re.compile("公司|集团|集團|银行|銀行|医院|醫院|病院|大学|大學|会社|商事|회사|은행|병원")
_TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}
_SCRIPTS = [re.compile(f"[{letters}]") for letters in (HAN, HANGUL)]

_LANGUAGES = {"KR": "korean", "KP": "korean", "CN": "chinese", "VN": "vietnamese"}
_ONLY_GENDER = ("THI", "VAN")
"""These Vietnamese middle names say only "woman" and "man", and are often left out."""
_KOREAN_SPELLINGS = {"YOU": "YU", "WOO": "U", "WU": "U", "EO": "U", "OO": "U", "EE": "I"}
_KOREAN_SPELLINGS |= {"UI": "I", "K": "G", "AH": "A"}
_KOREAN_SPELLING = re.compile("|".join(_KOREAN_SPELLINGS))


def native_name(text: str) -> str:
    """The name without honorifics, if it is written wholly in one of these scripts."""
    if text.isascii():
        return ""
    name = _HONORIFIC.sub("", unicodedata.normalize("NFKC", text).replace(",", " "))
    name = " ".join(name.split())
    return name if _NAME.fullmatch(name) and squeeze(name) else ""


def is_native_firm(name: str) -> bool:
    return bool(_FIRM.search(name)) or (len(script_of(name)) > _LONGEST and not _KANA.search(name))


def script_of(name: str) -> str:
    """The form in which two such names are compared."""
    return name.replace(" ", "").translate(_TO_HIRAGANA)


def split_native(name: str) -> tuple[str, str]:
    """The surname and the given name."""
    surname, _, given = name.partition(" ")
    if given or _ALL_KANA.fullmatch(name):
        return surname, given.replace(" ", "")
    listed = next((size for size in (3, 2) if name[:size] in _surnames()), 0)
    is_japanese = len(name) > 3 and not "\uac00" <= name[0] <= "\ud7a3"
    size = listed or (2 if is_japanese else 1)
    return name[:size], name[size:]


def romanize(name: str, part: str) -> str:
    """Some surnames have a customary spelling: 김 is Kim, not Gim."""
    return (part == "surname" and _surnames().get(name)) or squeeze(name)


@cache
def _surnames() -> dict[str, str]:
    rows = read_rows(built_in("east_asian_surnames.csv"), ["latin", "surnames"])
    return {name: latin for _, (latin, names) in rows for name in names.split("|")}


def same_characters(left: str, right: str) -> bool:
    """One East Asian name with its parts swapped, or in simplified and traditional characters."""
    if len(left) != len(right):
        return False
    return left in right + right or all(map(_is_same_character, left, right))


def _is_same_character(left: str, right: str) -> bool:
    """Two forms of a character sound alike, and no national character set has both."""
    if left == right:
        return True
    return squeeze(left) == squeeze(right) and _character_sets(left).isdisjoint(
        _character_sets(right)
    )


def _character_sets(character: str) -> set[str]:
    return {name for name in ("gb2312", "big5", "euc_kr") if character.encode(name, "ignore")}


def other_script(left: str, right: str) -> bool:
    """Han, Hangul and kana spellings of one name have nothing in common."""
    return any(bool(script.search(left)) != bool(script.search(right)) for script in _SCRIPTS)


@cache
def _romanized() -> dict[str, dict[str, int]]:
    """Each list's words with their ranks. Surnames and middle names have the commonest first."""
    lists: dict[str, dict[str, int]] = {}
    for _, (name, words) in read_rows(built_in("romanized_names.csv"), ["list", "words"]):
        ranks = lists.setdefault(name, {})
        for word in words.split("|"):
            ranks[word] = len(ranks)
    lists["vietnamese given"] |= lists["vietnamese middle"]
    lists["any surname"] = {}
    for language in _LANGUAGES.values():
        lists["any surname"] |= lists[f"{language} surname"]
    return lists


def leads_with_surname(words: Sequence[str], country: str) -> bool:
    """True for "Park Ji Hoon" and "Dang Quoc Bao", but not for "Ji Hoon Park" or "Kim Hale"."""
    if words[0] not in _romanized()["any surname"]:
        return False
    for language in ("korean", "chinese", "vietnamese"):
        if _leads_with_surname_in(language, words, _LANGUAGES.get(country) == language):
            return True
    return False


def _leads_with_surname_in(language: str, words: Sequence[str], is_at_home: bool) -> bool:
    ranks = _romanized()[f"{language} surname"]
    first, rest, last = words[0], words[1:], words[-1]
    if first not in ranks:
        return False
    if last in ranks and ranks[last] < ranks[first] and _is_given_name(words[:-1], language):
        return False  # In "Mai Thi Nguyen" both ends are surnames, and the commoner is meant.
    if language == "vietnamese":
        is_vietnamese = is_at_home or rest[0] == "THI"
        return _is_given_name(rest, language) or (is_vietnamese and last not in ranks)
    # Abroad, one syllable is too little to go by: Kim Young is an English name too.
    is_telling = is_at_home or _syllables("".join(rest), language) == 2
    return is_telling and _is_given_name(rest, language)


def _is_given_name(words: Sequence[str], language: str) -> bool:
    if language == "vietnamese":
        return all(word in _romanized()["vietnamese given"] for word in words)
    joined = "".join(words)
    return joined not in given_names() and _syllables(joined, language) > 0


def _syllables(name: str, language: str) -> int:
    """How many listed syllables make up a given name: 1 or 2, or 0 if it is not made so."""
    listed, name = _romanized()[f"{language} syllable"], name.replace("-", "")
    if name in listed:
        return 1
    for cut in range(2, len(name) - 1):
        if name[:cut] in listed and name[cut:] in listed:
            return 2
    return 0


def _are_syllables(first: str, second: str) -> bool:
    """Whether two words are the halves of one Korean or Chinese given name."""
    for language in ("korean", "chinese"):
        listed = _romanized()[f"{language} syllable"]
        if first in listed and second in listed:
            return True
    return False


def regroup(given: str, middle: str, surname: str) -> tuple[str, str] | None:
    """The true given and middle name, where the first word is not the given name.

    "Ji Hoon" and "Ji-hoon" are JIHOON. In the Vietnamese "Thi Thu Ha" the given name is the last.
    `surname` is blank if it stands in another column.
    """
    words = [*given.split("-"), *middle.split()]
    if len(words) < 2 or len(words[-1]) == 1:
        return None
    if middle and _ends_in_vietnamese_given(words, surname):
        return words[-1], " ".join(words[:-1])
    if len(words) == 2 and _are_syllables(*words):
        return "".join(words), ""
    return None


def _ends_in_vietnamese_given(words: Sequence[str], surname: str) -> bool:
    first, second = words[:2]
    middles = _romanized()["vietnamese middle"]
    has_surname = surname in _romanized()["vietnamese surname"]
    if first == "THI" or (first == "VAN" and has_surname):
        return True
    # "Minh Van Nguyen" and "Bao Quoc Dang" are in western order already.
    is_reordered = middles.get(second, len(middles)) < middles.get(first, len(middles))
    if is_reordered or not _is_given_name(words, "vietnamese"):
        return False
    return has_surname or (not surname and first in middles)


def compound(given: str, middle: str) -> str:
    """Both words of a given name that stands partly in the middle name: Ji Hoon, or Ngoc Anh."""
    if _are_syllables(given, middle):
        return f"{given} {middle}"
    last = middle.rpartition(" ")[2]
    if last in _ONLY_GENDER or not _is_given_name([given, last], "vietnamese"):
        return ""
    return f"{last} {given}"


def sound_of(given: str) -> str:
    """One form for all spellings of a romanized given name; blank for any other name."""
    if given in given_names():
        return ""
    if _syllables(given, "korean"):
        return _KOREAN_SPELLING.sub(lambda found: _KOREAN_SPELLINGS[found[0]], given)
    if _syllables(given, "chinese") or given in _romanized()["vietnamese given"]:
        return given
    return ""
