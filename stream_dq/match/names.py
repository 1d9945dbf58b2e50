"""What tells two people's names apart although they look alike, and the reverse."""

import re
from functools import lru_cache

from jellyfish import metaphone
from rapidfuzz.distance import OSA, JaroWinkler, Prefix

from stream_dq.fields.names.east_asian import HAN, HANGUL
from stream_dq.fields.names.genders import given_names, name_gender
from stream_dq.fields.names.nicknames import name_roots
from stream_dq.fields.parsing.text import squeeze

_roots = lru_cache(maxsize=50_000)(name_roots)
_HIS_ENDINGS = {"", "O", "E", "S", "US"}
_HER_ENDINGS = {"A", "E", "IA", "LA", "LE", "NA", "NE", "TE", "INA", "INE", "ETTE"}
_SPELLINGS = {"KS": "X", "KH": "H", "PH": "F", "W": "V", "OU": "U", "OO": "U", "EE": "I"}
_SPELLINGS |= {"J": "I", "Y": "I", "MOH": "MUH", "-": ""}
_SPELLING = re.compile("|".join(_SPELLINGS))
_SILENT = re.compile(r"(.)(?=\1)|^I(?=E)|E(?=R$)|(?<=M)[AE](?=D$)")
_DIGIT = re.compile(r"\d")
_SCRIPTS = [re.compile(f"[{letters}]") for letters in (HAN, HANGUL)]


def another_name(left: str, right: str) -> bool:
    """Two given names, not one that is mistyped or shortened: Mario and Maria, Glenn and Ruth."""
    if len(left) < 2 or len(right) < 2 or left == right:
        return False
    genders = {name_gender(left), name_gender(right)}
    if genders == {"F", "M"}:
        # One slip turns many a name into a rare one of the other gender.
        are_common = left in given_names() and right in given_names()
        return are_common or OSA.distance(left, right) > 1 or _his_and_hers(left, right)
    if "" in genders and _his_and_hers(left, right):
        return True
    return JaroWinkler.similarity(left, right) < 0.75 and _roots(left).isdisjoint(_roots(right))


def one_person(left: str, right: str) -> bool:
    """False for relatives, each written as "F MARIA LUCETTI|tax id|date of birth"."""
    if left[0] == right[0]:
        return True
    (ours, *our_rest), (theirs, *their_rest) = (re.split("[ |]", x)[1:] for x in (left, right))
    if not another_name(ours, theirs) or ours in their_rest or theirs in our_rest:
        return True
    shared = [each for each in our_rest if each in their_rest and _DIGIT.search(each)]
    # Twins share a birthday, but a name that is nothing alike may just be wrong.
    return any("-" not in each or ours[:2] != theirs[:2] for each in shared)


def without_umlauts(name: str) -> str:
    """MUELLER is MULLER, as Müller is. Samuel loses a letter too, so this is no standard form."""
    return name.replace("AE", "A").replace("OE", "O").replace("UE", "U")


def _his_and_hers(left: str, right: str) -> bool:
    stem = Prefix.similarity(left, right)
    endings = left[stem:], right[stem:]
    return stem > 2 and any(
        his in _HIS_ENDINGS and hers in _HER_ENDINGS for his, hers in (endings, endings[::-1])
    )


def another_compound(left: str, right: str) -> bool:
    """One of the two words is another name: Jean Pierre and Jean Paul, or Marie Pierre."""
    if OSA.distance(left.replace(" ", ""), right.replace(" ", "")) <= len(left) // 6:
        return False
    pairs = zip(left.split(" ", 1), right.split(" ", 1), strict=False)
    return {_could_be_one(ours, theirs) for ours, theirs in pairs} == {True, False}


def _could_be_one(left: str, right: str) -> bool:
    return (
        left.startswith(right)
        or right.startswith(left)
        or (OSA.distance(left, right) <= 1 and max(len(left), len(right)) > 3)
        or respelled(left, right)
        or (metaphone(left) == metaphone(right) and min(len(left), len(right)) > 3)
        or not _roots(left).isdisjoint(_roots(right))
        or {left, right} == {"MD", "MUHAMMAD"}
    )


def respelled(left: str, right: str) -> bool:
    """Two transliterations of one name: Aleksandr and Alexander, Mohamed and Muhammad."""
    return _skeleton(left) == _skeleton(right)


@lru_cache(maxsize=50_000)
def _skeleton(name: str) -> str:
    return _SILENT.sub("", _SPELLING.sub(lambda found: _SPELLINGS[found[0]], name))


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
