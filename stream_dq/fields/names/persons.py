"""Reading the tokens of a name: a person, several people, or a firm."""

import re

from stream_dq.fields.names.genders import display_title, given_names
from stream_dq.fields.parsing.patterns import Role
from stream_dq.fields.parsing.text import proper_case
from stream_dq.fields.parsing.tokens import Token, pattern_of, raw_of

MAX_PEOPLE = 4
"""More names than this, joined by "and", are a firm's partners."""
ORDER = ("title", "given", "middle", "surname", "suffix")

_SHORT_LEGAL_FORMS = {"SA", "SAS", "SPA", "SL", "SRL", "SARL", "SADECV", "BV", "NV", "AG", "AB"}
_SHORT_LEGAL_FORMS |= {"AS", "ASA", "KK", "SE", "LP", "PC", "NA", "LTD"}
"""These are initials or names too, so only their spelling and their place can tell."""
_FIRMS_CLASSES = frozenset("EZNOR")
_LOWER_CASE_PARTICLES = {"DER", "DEN", "VON", "ZU", "VD"}
_ORDINAL = re.compile(r"(?<=\d)[A-Z]{2}\b")


def is_firm(tokens: list[Token], pattern: str) -> bool:
    if "B" in pattern or tokens[0].word == "THE" or _ends_in_legal_form(tokens, pattern):
        return True
    for token in tokens[:-1]:
        if token.kind == "W" and token.raw.endswith(("'s", "'S")):
            return True  # Joe's Tacos
    if _FIRMS_CLASSES.isdisjoint(pattern):
        return False
    # Church and Bank are surnames too: they mean a firm only where no person is in sight.
    starts_as_person = "T" in pattern[:1] or "I" in pattern[:2] or tokens[0].word in given_names()
    starts_as_person |= pattern == "WE" and tokens[1].word == "CHURCH"
    if "E" in pattern and "Z" in pattern:
        return True
    return not (starts_as_person or pattern[1:2] == "," or pattern == "E")


def _ends_in_legal_form(tokens: list[Token], pattern: str) -> bool:
    """ "Brindlewood S.A." and "Brindlewood SA", but not "Vole, S.A.", "Ann S.A." or "Minh Sa"."""
    if not pattern.startswith("W") or pattern[1:2] == "," or tokens[0].word in given_names():
        return False
    if pattern[-1] != "I":
        stands_out = tokens[-1].raw.isupper() and not tokens[0].raw.isupper()
        return stands_out and tokens[-1].word in _SHORT_LEGAL_FORMS
    ending = tokens[len(pattern.rstrip("IL/")) :]
    return "".join(token.word for token in ending).replace("/", "") in _SHORT_LEGAL_FORMS


def people_in(tokens: list[Token]) -> list[list[Token]]:
    """Each person in a joint name, with the surname that they share. Nothing if it is a firm."""
    groups = _groups(tokens)
    if not 2 <= len(groups) <= MAX_PEOPLE + 1:
        return []
    shared: list[Token] = []
    if pattern_of(tokens)[len(groups[0])] == "," and not _starts_a_person(groups[0]):
        shared, *groups = groups  # Whitcombe, Dario and Lenna
    names = _names_of(groups)
    if not 2 <= len(groups) <= MAX_PEOPLE or not (shared or any(names)):
        return []
    if shared or all(len(name) <= 1 for name in names):
        if not any(map(_starts_a_person, groups)):
            return []  # Baker, Vole & Finch
        if not shared and all(names) and not all(map(_starts_a_person, groups)):
            return []
    if shared:
        return [_with_surname(group, shared) for group in groups]
    if len(groups) == 3 and not names[0] and groups[1][0].kind == "T" != groups[2][0].kind:
        return _share_surname(_with_own_titles(*groups))
    is_couple = not names[0] and groups[1][0].word == "MRS" and len(names[1]) > 1
    if is_couple and given_names().get(names[1][0].word) != "F":
        # In "Mr and Mrs Otis Vole", Otis is the husband.
        groups[:2] = [groups[0] + groups[1][1:], groups[1][:1]]
    return _share_surname(groups)


def _with_own_titles(
    titles: list[Token], first: list[Token], second: list[Token]
) -> list[list[Token]]:
    """In "Mr & Mrs Hugh & Lena Voss" both titles come first, and the names in either order."""
    his, hers, name = titles, first[:1], first[1:]
    if name and given_names().get(name[0].word) == "F" and his[0].standard == "MR":
        return [hers + name, his + second]
    return [his + name, hers + second]


def _names_of(groups: list[list[Token]]) -> list[list[Token]]:
    return [[token for token in group if token.kind not in "TGQ"] for group in groups]


def _share_surname(groups: list[list[Token]]) -> list[list[Token]]:
    names = _names_of(groups)
    fullest = next((name for name in reversed(names) if len(name) > 1), [])
    particles = [place for place, token in enumerate(fullest) if place and token.kind == "L"]
    surname = fullest[particles[0] if particles else -1 :]
    if not surname and not all(names):
        surname = next(filter(None, names))  # Mr and Mrs Vole
    return [
        _with_surname(group, surname) if _lacks_surname(name, surname) else group
        for group, name in zip(groups, names, strict=True)
    ]


def _groups(tokens: list[Token]) -> list[list[Token]]:
    groups: list[list[Token]] = [[]]
    for place, token in enumerate(tokens):
        if token.kind not in ",&/":
            groups[-1].append(token)
        elif token.kind != "," or pattern_of(tokens[place + 1 : place + 2]) not in ("G", "Q"):
            groups.append([])
    return [group for group in groups if group]


def _starts_a_person(group: list[Token]) -> bool:
    return group[0].kind == "T" or group[0].word in given_names()


def _lacks_surname(name: list[Token], surname: list[Token]) -> bool:
    if not name or name[-len(surname) :] == surname:
        return not name
    return len(name) == 1 or name[-1].kind == "I"


def _with_surname(group: list[Token], surname: list[Token]) -> list[Token]:
    endings = [token for token in group if token.kind in "GQ"]
    return [token for token in group if token.kind not in "GQ"] + surname + endings


def display_parts(tokens: list[Token], roles: tuple[Role, ...]) -> dict[str, str]:
    """Each part as people write it, with its accents."""
    typed = raw_of([t for t, (part, standard) in zip(tokens, roles, strict=True) if not standard])
    one_case = typed.isupper() or typed.islower()
    shown: dict[str, str] = {}
    for token, (part, standard) in zip(tokens, roles, strict=True):
        if part and token.kind != ",":
            word = _display_standard(token) if standard else _display_word(token, part, one_case)
            shown[part] = f"{shown[part]} {word}" if part in shown else word
    return shown


def _display_word(token: Token, part: str, one_case: bool) -> str:
    if token.kind == "I" and token.raw.isascii() and part != "surname":
        return token.word + "."
    if not one_case:
        return token.raw
    return token.raw.lower() if token.word in _LOWER_CASE_PARTICLES else proper_case(token.raw)


def _display_standard(token: Token) -> str:
    word = token.standard
    if token.kind == "Q" and " " in word:  # 1st Baronet
        return _ORDINAL.sub(lambda found: found[0].lower(), proper_case(token.raw))
    if word in ("BARONET", "BT"):
        return word.capitalize()
    if token.kind == "T" or word in ("JR", "SR"):
        return display_title(word)
    return "PhD" if word == "PHD" else word
