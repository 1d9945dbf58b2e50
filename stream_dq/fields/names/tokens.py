"""A name's tokens, with what their classes alone cannot tell settled by their neighbours."""

import re
from functools import cache

from stream_dq.fields.names.genders import all_given_names, given_names
from stream_dq.fields.names.likeness import BIRTH_ORDERS
from stream_dq.fields.parsing.rules import RuleSet
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.parsing.tokens import Token, pattern_of, raw_of, with_care_of, words_of

_PLAIN = re.compile(r"[A-Za-z]+,?(?: [A-Za-z]+){0,2}")
"""Most names are written so, and need no rewriting."""
_BRACKETED = re.compile(r"\([^()]*\)?|\[[^\[\]]*\]?|\*+[^*]+\*+|[\"“][^\"“”]+[\"”]|(?<= )'[^' ]+'")
_DOTTED_DEGREE = re.compile(r".*[WLAE].*[WLAE]G?,?(I{2,4})")
_WITHOUT_VOWELS = re.compile("[\u0590-\u06ff]+")
_HINTS = re.compile("[HKPY]")
_AND = {"Y", "E", "I", "EN"}
"""In Spanish, Italian and Portuguese, Polish, and Dutch. They are initials too."""
_LOCAL_TITLES = {
    "M": ("M", {"FR", "BE", "LU"}),
    "ME": ("MAITRE", {"FR", "BE", "LU"}),
    "D": ("DON", {"ES"}),
    "DON": ("DON", {"ES", "IT", "MX"}),
    "FR": ("FRAU", {"DE", "AT"}),
}
"""Elsewhere these are initials, given names and Father."""
_ABBREVIATION = re.compile(r"\b[^\W\d]+?(?:\.?[ªº]|\.)")
_SERVANT = re.compile(
    r"ABD(?:[ -]?(?:[AEOU]L|OUL(?![A-Z]))|[ -]?[AEU]([DNRSTZ])(?=[ -]?\1|$)|(?=[ -]))[ -]?(.*)"
)
"""Abdul, Abdel, Abd al- and Abdur are one word, which is only half of a name."""
_RANK = r"(?:baron(?:et|ess)?|bart|bt|earl|(?:vis)?count(?:ess)?|duke|duchess|marqu[ei]ss?|lord)"
_PEERAGE = re.compile(rf"(?i),? ((?:the )?\d\d?(?:st|nd|rd|th) {_RANK}\b.*|(?<=, ){_RANK} of .+)")
"""A closing "1st Baronet" or "Earl of Wexcombe". Without a number or a place, Earl is a name."""
_BORN = {"NEE", "GEB", "GEBORENE", "GEBORENER", "GEBOREN", "NATA", "FORMERLY"}
"""These lead to the surname at birth."""
_BABY = {"BABY", "INFANT", "NEWBORN", "TWIN", "TRIPLET", "BOY", "GIRL", "BABYBOY", "BABYGIRL"}
_BABY_IN_GIVEN_NAMES = {"MALE", "FEMALE", "BB", "BG"}
"""In a whole name, these are rather a surname or initials."""
_RARE_WORDS = _BORN | _BABY | _BABY_IN_GIVEN_NAMES


def name_tokens(text: str, rules: RuleSet, country: str = "", *, part: str = "") -> list[Token]:
    """Without what stands in brackets or quotes (notes, nicknames), unless that is all there is.

    `part` names the one part that the text holds, if it is not a whole name.
    """
    if _PLAIN.fullmatch(text):
        bare = text
    elif peer := _PEERAGE.search(text):
        name, rank = text[: peer.start()], fold(peer[1])
        return [*name_tokens(name, rules, country, part=part), Token(peer[1], rank, "Q", rank)]
    else:
        bare = _rewritten(text, rules)
    tokens = rules.tokenize(bare) or rules.tokenize(text)
    if not text.isascii():
        tokens = list(map(_unabbreviated, tokens))
    if part != "surname" and len(tokens) > 1:
        _read_titles(tokens, text, country, least_after=1 if part else 2)
    if _HINTS.search(pattern_of(tokens)):
        tokens = [as_class(t, "W", t.word) if t.kind in "HKPY" else t for t in tokens]
    words = words_of(tokens)
    if not _RARE_WORDS.isdisjoint(words.split()):
        tokens = _mark_birth_name(tokens, least_before=1 if part else 2)
        tokens = _join_newborn(tokens, part)
    if "ABD" in words:
        tokens = _join_servant_names(tokens, least=1 if part else 2)
    if len(tokens) > 2:
        tokens = _read_by_context(tokens)
    return _mend(tokens, rules)


def _unabbreviated(token: Token) -> Token:
    """Arabic and Hebrew leave vowels out, so that Omar is spelled MR. That is no title."""
    is_whole_word = _WITHOUT_VOWELS.fullmatch(token.raw) and len(token.raw) > 2
    if is_whole_word and token.kind in "TGQ" and set(token.word).isdisjoint("AEIOU"):
        # With its last letter doubled, the form for matching is not read as a title either.
        word = token.word + token.word[-1]
        return Token(token.raw, word, "W", word)
    return token


def _rewritten(text: str, rules: RuleSet) -> str:
    """Without brackets, and with abbreviations and other systems' punctuation spelled out."""
    text = _BRACKETED.sub(lambda found: _keep_if_meaningful(found[0], rules), with_care_of(text))
    if "." in text or not text.isascii():
        text = _ABBREVIATION.sub(lambda found: _spelled_out(found[0]), text)
    return text.replace(" + ", " & ").replace("^", ", ", 1)  # HL7 writes VOLE^OTIS^B.


def _spelled_out(written: str) -> str:
    """Folded, "Mª" would be the name Ma, so it is looked up as it was written."""
    full = _abbreviations().get(written.casefold())
    return f"{full.upper() if written.isupper() else full} " if full else written


@cache
def _abbreviations() -> dict[str, str]:
    rows = read_rows(built_in("name_abbreviations.csv"), ["from", "to"])
    return {short.casefold(): full for _, (shorts, full) in rows for short in shorts.split("|")}


def as_class(token: Token, kind: str, standard: str = "") -> Token:
    return Token(token.raw, token.word, kind, standard or token.standard)


def as_one(tokens: list[Token]) -> Token:
    word = words_of(tokens)
    return Token(raw_of(tokens), word, "W", word)


def _read_titles(tokens: list[Token], text: str, country: str, least_after: int) -> None:
    """Pan, Sri and Ing are names too. They are titles beside a title, before a given name, or
    with a full stop."""
    for place, token in enumerate(tokens[:-1]):
        after, left = tokens[place + 1], len(tokens) - place - 1
        if token.kind == "W" and token.word not in _LOCAL_TITLES:
            return
        local, countries = _LOCAL_TITLES.get(token.word, ("", ()))
        is_initial = token.word == "D" and after.kind == "K"  # D. Martín Pérez
        could_be_title = (token.kind == "H" or country in countries) and not is_initial
        is_beside_title = after.kind in "TH" or (place > 0 and left > 1)
        has_full_stop = token.kind == "H" and f"{token.raw}." in text
        is_before_given = after.word in all_given_names() or after.word.startswith("ABD")
        leads_a_name = left >= least_after and (is_before_given or has_full_stop)
        is_title = could_be_title and (is_beside_title or leads_a_name)
        if token.kind == "T":
            tokens[place] = as_class(token, "T", local) if country in countries else token
        elif token.word == "SR" and not place and after.kind != ",":
            tokens[place] = as_class(token, "T")
        elif is_title or (local and _before_wife(tokens[place + 1 :])):
            tokens[place] = as_class(token, "T", local)
        else:
            return


def _before_wife(rest: list[Token]) -> bool:
    return len(rest) > 1 and rest[0].word == "ET" and rest[1].standard == "MME"


def _mark_birth_name(tokens: list[Token], least_before: int) -> list[Token]:
    """The words "née Okafor" become a closing aside. In "Patrick Nee" it is the surname."""
    for place, token in enumerate(tokens[:-1]):
        rest = pattern_of(tokens[place + 1 :])
        is_in_place = place >= least_before or (place > 0 and "," in rest)
        if token.word in _BORN and is_in_place and rest[0] in "WLAE":
            end = place + 1 + len(rest.partition(",")[0])
            marker = as_class(token, "C", "NEE")
            return [*tokens[:place], *tokens[end:], marker, *tokens[place + 1 : end]]
    return tokens


def _join_newborn(tokens: list[Token], part: str) -> list[Token]:
    """A hospital's "Baby Girl A" is one given name, so that it differs from "Baby Girl B"."""
    labels = _BABY | _BABY_IN_GIVEN_NAMES
    openers = labels if part == "given" else _BABY
    start = next((at for at, token in enumerate(tokens) if token.word in openers), len(tokens))
    end = start
    while end < len(tokens) and tokens[end].word in labels | {"#"}:
        end += 1
    if end < len(tokens) and tokens[end].word in BIRTH_ORDERS:
        end += 1
    if end - start < 2 or part == "surname":
        return tokens
    before, after = tokens[:start], tokens[end:]
    if part == "given":  # The mother's name may come first, as in "Renata's Girl 1".
        before, start = [], 0
    elif before and not after and "," not in pattern_of(before):
        before.append(Token(",", ",", ",", ","))  # Tolland Baby Girl A
    word = "".join(token.word for token in tokens[start:end] if token.kind not in ",&#/")
    return [*before, Token(raw_of(tokens[start:end]), word, "W", word), *after]


def _join_servant_names(tokens: list[Token], least: int) -> list[Token]:
    """Abdul Aziz is ABDULAZIZ. In "Abdul Karimi", the second word must stay for a surname."""
    place = 0
    while place < len(tokens):
        for size in (3, 2, 1) if tokens[place].word.startswith("ABD") else ():
            run = tokens[place : place + size]
            found = _SERVANT.fullmatch(words_of(run))
            others = sum(token.kind not in "T," for token in tokens) - len(run)
            is_name = found and len(found[2]) > 2 and found[2].isalpha() and run[-1].kind == "W"
            if found and is_name and (len(run) == 1 or others + 1 >= least):
                word = "ABDUL" + found[2]
                tokens[place : place + size] = [Token(raw_of(run), word, "W", word)]
                break
        place += 1
    return tokens


def _read_by_context(tokens: list[Token]) -> list[Token]:
    """Words that only their case or their neighbours explain: do Carmo, van 't Hoff, Ann/Otis."""
    has_capitals = False
    for token in tokens:
        if token.raw.isalpha() and not token.raw.islower():
            has_capitals = True
            break
    for place in range(len(tokens) - 2, 0, -1):
        before, token, after = tokens[place - 1 : place + 2]
        stands_out = has_capitals and token.raw.islower()
        if token.word in _AND and _joins_people(tokens[: place + 2], stands_out):
            tokens[place] = Token(token.raw, "&", "&", "&")
        elif stands_out and token.raw in ("do", "'t") and after.kind == "W":
            tokens[place] = as_class(token, "L", token.word)
        elif stands_out and token.raw in ("y", "e", "i") and before.kind == after.kind == "W":
            if place > 1 or token.raw == "y":
                tokens[place - 1 : place + 2] = [as_one([before, token, after])]
                break
        elif token.kind == "/" and before.word in given_names() and after.word in given_names():
            tokens[place] = Token("&", "&", "&", "&")
    first, last = tokens[0], tokens[-1]
    is_degree = last.kind == "A" and last.raw.isupper() and pattern_of(tokens[-3:-1]) == "WW"
    if is_degree and first.raw.istitle() and first.word in given_names():
        tokens[-1] = as_class(last, "Q")
    return _join_van_der(tokens) if has_capitals else tokens


def _joins_people(tokens: list[Token], stands_out: bool) -> bool:
    """Whether the last token but one is an "and" between two people."""
    *earlier, before, link, after = tokens
    if before.kind == after.kind == "T":
        return True
    if not (stands_out or link.word == "EN"):
        return False
    known = all_given_names()
    is_first = set(pattern_of(earlier)) <= {"T"} or pattern_of(earlier).endswith(",")
    return is_first and before.word in known and after.word in known


def _join_van_der(tokens: list[Token]) -> list[Token]:
    """In small letters, "v.d." and "v/d" are van de, van den or van der, and no initials."""
    for place, token in enumerate(tokens):
        if token.raw == "v":
            size = 3 if pattern_of(tokens[place + 1 : place + 2]) == "/" else 2
            if raw_of(tokens[place + size - 1 : place + size]) == "d":
                return [*tokens[:place], Token("v.d.", "VD", "L", "VD"), *tokens[place + size :]]
    return tokens


def _keep_if_meaningful(bracketed: str, rules: RuleSet) -> str:
    classes = pattern_of(rules.tokenize(bracketed))
    return bracketed if classes in ("G", "B") or classes.startswith("C") else " "


def _mend(tokens: list[Token], rules: RuleSet) -> list[Token]:
    """Settle what a word's class alone cannot: Mc Coy, a closing M.D., a closing V."""
    for place in range(len(tokens) - 2, -1, -1):
        if tokens[place].word == "MC" and tokens[place + 1].kind == "W":
            mc, rest = tokens[place : place + 2]
            word = mc.word + rest.word
            tokens[place : place + 2] = [Token(mc.raw + rest.raw, word, "W", word)]
    for place in (0, -1):
        if tokens and tokens[place].word == "OR":
            tokens[place] = Token(tokens[place].raw, "OR", "W", "OR")
    if len(tokens) < 3 or tokens[-1].kind != "I" or len(tokens) > 30:
        return tokens
    pattern = pattern_of(tokens)
    if dotted := _DOTTED_DEGREE.fullmatch(pattern):
        start = dotted.start(1)
        word = "".join(token.word for token in tokens[start:])
        if rules.lexicon.kind_of(word) in "QA":
            return [*tokens[:start], Token(word, word, "Q", word)]
    if tokens[-1].word == "V" and "," not in pattern and pattern[-2] == "W" and pattern[0] != "T":
        return [*tokens[:-1], Token("V", "V", "G", "V")]
    return tokens
