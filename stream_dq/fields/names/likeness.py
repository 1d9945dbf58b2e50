"""Whether two given names are one name in two forms, or the names of two people.

Relatives share a surname, a home and often an e-mail address, and twins a birthday too. Then only
the given name tells them apart, so it matters whether a difference is a slip or another name.
"""

import re
from functools import cache, lru_cache

from jellyfish import metaphone
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, JaroWinkler, Prefix

from stream_dq.fields.names.east_asian import sound_of
from stream_dq.fields.names.genders import (
    all_given_names,
    given_names,
    is_only_a_title,
    name_gender,
)
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.roles import SEPARATOR
from stream_dq.records import Kind
from stream_dq.remembering import remembered

_CACHED_NAMES = 50_000
_UNLIKE = 0.75
"""The Jaro-Winkler similarity below which the given name's levels see no likeness at all."""
_BEYOND_MISREADING = 0.5
"""A name that is not listed may be a garbled one. Scanning and typing leave half of its letters."""
_SAME_WORD = 80
"""In percent: one slip in a word of five letters."""
_HIS_ENDINGS = {"", "O", "E", "S", "US"}
_HER_ENDINGS = {"A", "E", "IA", "LA", "LE", "NA", "NE", "TE", "INA", "INE", "ETTE"}
_SPELLINGS = {"KS": "X", "KH": "H", "PH": "F", "W": "V", "OU": "U", "OO": "U", "EE": "I"}
_SPELLINGS |= {"J": "I", "Y": "I", "MOH": "MUH", "-": ""}
_SPELLING = re.compile("|".join(_SPELLINGS))
_SILENT = re.compile(r"(.)(?=\1)|^I(?=E)|E(?=R$)|(?<=M)[AE](?=D$)")
_DIGIT = re.compile(r"\d")

_ONE_SOUND = ("AEIOUYJ", "CKQ", "CSZ", "FVW", "GJ")
"""First letters among which spellings of one name choose: Sarah and Zarah."""
_FIRST_VOWEL = re.compile(r".*?([AEIOUY]).*")
_ONE_VOWEL = ("AE", "EIY", "OU")
"""Likewise for the first vowel: Hesham and Hisham, Yosef and Yusuf."""
_NO_NAMES = {"CHILD", "KID", "MINOR", "ADULT", "MAN", "WOMAN", "GENTLEMAN", "FRIEND", "PARTNER"}
_NO_NAMES |= {"HUSBAND", "WIFE", "SPOUSE", "MOTHER", "FATHER", "SON", "DAUGHTER", "GRANDCHILD"}
_NO_NAMES |= {"BROTHER", "SISTER"}
"""What is written for somebody whose name is not known. It may be anybody of the household."""
_NEWBORN = re.compile(
    r"(?P<label>(?:BABY|INFANT|NEWBORN|TWIN|TRIPLET|BOY|GIRL|^B[BG]|^(?:FE)?MALE)+(?:(?:FE)?MALE)?)"
    r"(?P<order>ONE|TWO|THREE|FOUR|I+$|[A-D1-4])?"
)
"""A hospital's name for a baby, without its spaces: BABYGIRLA, TWIN2, or BOY1RENATA."""
BIRTH_ORDERS = {"A": 1, "B": 2, "C": 3, "D": 4, "1": 1, "2": 2, "3": 3, "4": 4}
BIRTH_ORDERS |= {"ONE": 1, "TWO": 2, "THREE": 3, "FOUR": 4, "I": 1, "II": 2, "III": 3}


@remembered(_CACHED_NAMES)
def name_roots(given: str) -> frozenset[str]:
    """The formal names that `given` may stand for, itself included, in upper case."""
    name = fold(given)
    return _roots().get(name) or frozenset([name] if name else [])


def each_root(given: str) -> str:
    return SEPARATOR.join(sorted(name_roots(given)))


def nicknames_of(formal: str) -> frozenset[str]:
    """The names that may stand for `formal`, in upper case."""
    return frozenset(_nicknames().get(fold(formal), ()))


@cache
def _nicknames() -> dict[str, list[str]]:
    nicknames: dict[str, list[str]] = {}
    for nickname, roots in _roots().items():
        for root in roots:
            nicknames.setdefault(root, []).append(nickname)
    return nicknames


@cache
def _roots() -> dict[str, frozenset[str]]:
    """The library's nicknames are American. Our own table adds those of other countries."""
    from nicknames import NickNamer

    roots = {}
    for short, formal_names in NickNamer().canonical_lookup.items():
        roots[fold(short)] = frozenset(map(fold, {short, *formal_names}))
    for _, (formal, shorts) in read_rows(built_in("nicknames.csv"), ["name", "nicknames"]):
        for short in shorts.split("|"):
            roots[short] = roots.get(short, frozenset([short])) | {formal}
    return roots


def nickname(left: str, right: str) -> bool:
    return not name_roots(left).isdisjoint(name_roots(right))


def respelled(left: str, right: str) -> bool:
    """Two transliterations of one name: Aleksandr and Alexander, Mohamed and Muhammad."""
    return _skeleton(left) == _skeleton(right)


@remembered(_CACHED_NAMES)
def _skeleton(name: str) -> str:
    return _SILENT.sub("", _SPELLING.sub(lambda found: _SPELLINGS[found[0]], name))


def without_umlauts(name: str) -> str:
    """MUELLER is MULLER, as Müller is. Samuel loses a letter too, so this is no standard form."""
    return name.replace("AE", "A").replace("OE", "O").replace("UE", "U")


def siblings(left: str, right: str, left_middle: str, right_middle: str) -> bool:
    """Two people's given names, even if both are of one sex. One may go by a middle name."""
    if left in right_middle.split() or right in left_middle.split():
        return False
    return two_names(left, right)


@lru_cache(_CACHED_NAMES)
def two_names(left: str, right: str) -> bool:
    """Each is a name in its own right, and no slip, short form or spelling of the other."""
    if left == right or min(len(left), len(right)) < 2:
        return False
    babies = _newborn(left), _newborn(right)
    if babies[0] and babies[1]:
        return _are_two_babies(babies[0], babies[1])
    if any(babies):
        return False  # The other may be the name that the baby was given later.
    if sound_of(left) and sound_of(right):
        return _are_two_sounds(left, right)
    if not (_is_a_name(left) and _is_a_name(right) and _are_unlike(left, right)):
        return False
    is_miswritten = _is_miswritten_form(left, right) or _is_miswritten_form(right, left)
    return not (is_miswritten or _is_short_form(left, right))


def _are_unlike(left: str, right: str) -> bool:
    if left in all_given_names() and right in all_given_names():
        return (
            not _could_be_one(left, right)
            or _rhyme(left, right)
            or _share_only_consonants(left, right)
        )
    if OSA.normalized_similarity(left, right) >= _BEYOND_MISREADING:
        return False
    is_shuffled = fuzz.ratio("".join(sorted(left)), "".join(sorted(right))) >= _SAME_WORD
    return not is_shuffled and not _could_be_one(left, right)


@remembered(_CACHED_NAMES)
def _newborn(given: str) -> re.Match[str] | None:
    found = _NEWBORN.search(given)
    if found and found["label"] != given and given in all_given_names():
        return None  # Boyd, or Malena.
    return found


def _are_two_babies(left: re.Match[str], right: re.Match[str]) -> bool:
    orders = {BIRTH_ORDERS.get(each["order"]) for each in (left, right)}
    sexes = {_sex_of_baby(each["label"]) for each in (left, right)}
    return len(orders - {None}) == 2 or sexes == {"F", "M"}


def _sex_of_baby(label: str) -> str:
    if "GIRL" in label or "FEMALE" in label or label == "BG":
        return "F"
    if "BOY" in label or "MALE" in label or label == "BB":
        return "M"
    return ""


def _are_two_sounds(left: str, right: str) -> bool:
    """JI may be short for JIHOON, but HA and HANH are two names."""
    short, long = sorted((left, right), key=len)
    is_first_syllable = long.startswith(short) and bool(sound_of(long[len(short) :]))
    return sound_of(left) != sound_of(right) and not is_first_syllable


@remembered(_CACHED_NAMES)
def _is_a_name(word: str) -> bool:
    is_spelled_out = len(word) > 2 and not _DIGIT.search(word)
    return is_spelled_out and word not in _NO_NAMES and not is_only_a_title(word)


def _is_short_form(left: str, right: str) -> bool:
    """Ella for Isabella, Cammy for Cameron, and Libby for Elisabeth as for Elizabeth."""
    short, long = sorted((left, right), key=len)
    stem = _stem(short)
    is_pet_form = stem != short and len(stem) > 2 and long.startswith(stem)
    # The table has the pet forms of common names, so Mary is not taken for one of Margaret.
    are_common = left in given_names() and right in given_names()
    if short in long or (is_pet_form and not are_common):
        return True
    for name, other in ((left, right), (right, left)):
        # Mikel is Michael by way of Mike.
        if name[:2] == other[:2] and name[:-1] in nicknames_of(other) and len(name) > 4:
            return True
    for ours in name_roots(left):
        for theirs in name_roots(right):
            is_formal = (ours, theirs) != (left, right) and min(len(ours), len(theirs)) > 5
            if ours == theirs or (is_formal and OSA.distance(ours, theirs) == 1):
                return True
    return False


@remembered(_CACHED_NAMES)
def _stem(name: str) -> str:
    return _SILENT.sub("", name).removesuffix("Y").removesuffix("IE")


def _is_miswritten_form(name: str, other: str) -> bool:
    """Ktie is Kathryn by way of Katie. A listed name is no slip, but may be another spelling."""
    forms, skeletons = _other_forms(other)
    if name in all_given_names():
        return _skeleton(name) in skeletons
    return any(len(form) > 3 and OSA.distance(name, form) <= 1 for form in forms)


@remembered(_CACHED_NAMES)
def _other_forms(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its formal names and its nicknames, and then their skeletons."""
    forms = tuple((name_roots(name) | nicknames_of(name)) - {name})
    return forms, tuple(map(_skeleton, forms))


def _rhyme(left: str, right: str) -> bool:
    """Jayden and Kayden are one slip apart, but a first letter is seldom mistyped."""
    if left[1:] != right[1:]:
        return False
    return not any(left[0] in letters and right[0] in letters for letters in _ONE_SOUND)


def _share_only_consonants(left: str, right: str) -> bool:
    """Hassan and Hussein have one sound code, but no spelling turns the one into the other."""
    if OSA.distance(left, right) <= 2 or respelled(left, right):
        return False
    first_vowels = {_FIRST_VOWEL.sub(r"\1", name) for name in (left, right)}
    return not any(first_vowels <= set(vowels) for vowels in _ONE_VOWEL)


def another_name(left: str, right: str) -> bool:
    """For people of different genders: Mario and Maria, or Glenn and Ruth, but not a slip."""
    if len(left) < 2 or len(right) < 2 or left == right:
        return False
    genders = {name_gender(left), name_gender(right)}
    if genders == {"F", "M"}:
        # One slip turns many a name into a rare one of the other gender.
        are_common = left in given_names() and right in given_names()
        return are_common or OSA.distance(left, right) > 1 or _his_and_hers(left, right)
    if "" in genders and _his_and_hers(left, right):
        return True
    return JaroWinkler.similarity(left, right) < _UNLIKE and not nickname(left, right)


def _his_and_hers(left: str, right: str) -> bool:
    """One stem with a man's ending and with a woman's."""
    stem = Prefix.similarity(left, right)
    ours, theirs = left[stem:], right[stem:]
    if stem < 3:
        return False
    return (ours in _HIS_ENDINGS and theirs in _HER_ENDINGS) or (
        theirs in _HIS_ENDINGS and ours in _HER_ENDINGS
    )


def one_person(left: str, right: str) -> bool:
    """False for relatives, each written as "F MARIA LUCETTI|tax id|date of birth"."""
    if left[0] == right[0]:
        return True
    _, ours, *our_details = re.split("[ |]", left)
    _, theirs, *their_details = re.split("[ |]", right)
    is_swapped = ours in their_details or theirs in our_details
    if is_swapped or not another_name(ours, theirs):
        return True
    for detail in our_details:
        if detail in their_details and _DIGIT.search(detail):
            is_birthday = "-" in detail
            # Twins share a birthday, but a name that is nothing alike may just be wrong.
            if not is_birthday or ours[:2] != theirs[:2]:
                return True
    return False


def another_compound(left: str, right: str) -> bool:
    """One of the two words is another name: Jean Pierre and Jean Paul, or Marie Pierre."""
    slips = len(left) // 6  # A typist makes at most one in six letters.
    if OSA.distance(left.replace(" ", ""), right.replace(" ", "")) <= slips:
        return False
    pairs = zip(left.split(" ", 1), right.split(" ", 1), strict=False)
    return {_could_be_one(ours, theirs) for ours, theirs in pairs} == {True, False}


def _could_be_one(left: str, right: str) -> bool:
    """Among names of three letters, one other letter or an equal sound is no likeness."""
    return (
        left.startswith(right)
        or right.startswith(left)
        or (OSA.distance(left, right) <= 1 and max(len(left), len(right)) > 3)
        or respelled(left, right)
        or (metaphone(left) == metaphone(right) and min(len(left), len(right)) > 3)
        or nickname(left, right)
        or {left, right} == {"MD", "MUHAMMAD"}
    )


def two_people(left: str, right: str) -> bool:
    """For names in a column of firms: Otis Vole and Maria Vole are relatives, not one firm."""
    ours, theirs = left.split(), right.split()
    if ours[-1] != theirs[-1] or ours[0] in theirs or theirs[0] in ours:
        return False
    return bool(as_person(left) and as_person(right)) and two_names(ours[0], theirs[0])


def as_person(firm: str) -> str:
    """A firm's name if it could be a person's, and else nothing."""
    words = firm.split()
    return firm if 2 <= len(words) <= 3 and words[0] in all_given_names() else ""


def record_kind(given: str, surname: str, name_kind: str, firm: str) -> Kind:
    """From standardized values, any of which may be blank. `name_kind` is a name's part `kind`.

    A firm's name beside a person's is that of the employer, so the record is the person's.
    """
    if given or surname or "person" in name_kind or "joint" in name_kind:
        return "person"
    if name_kind or firm:
        return "firm"
    return ""


def kind_of(given: str, surname: str, firm: str) -> str:
    """The word person or firm, and the name's first and last word if the kind may be misjudged.

    "Kestrel Optics" is read as a person's name only for want of a legal form, so it is written
    "person KESTREL OPTICS".
    """
    kind = record_kind(given, surname, "", firm)
    if not kind or len(given) == 1 or given in all_given_names():
        return kind
    words = f"{given} {surname}".split() or firm.split()
    return f"{kind} {words[0]} {words[-1]}"


def same_kind(left: str, right: str) -> bool:
    """For two results of `kind_of`. A doubtful person is the firm of the same name."""
    (our_kind, *ours), (their_kind, *theirs) = left.split(), right.split()
    if our_kind == their_kind:
        return True
    return len(ours) == len(theirs) and min(map(fuzz.ratio, ours, theirs)) >= _SAME_WORD
