"""Finding the postcode, city and province in a continental address that is written as one text."""

import re
from functools import cache

from stream_dq.fields.addresses.abroad import Language
from stream_dq.fields.addresses.last_line import Cut
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.parsing.tokens import pattern_of
from stream_dq.fields.parsing.world import postcode_form, provinces

_PIECES = re.compile(r"[,;|]| [-–] ")
_PROVINCE = re.compile(r"(.+?) ?(?:[ /-]([A-Z]{2})|\(([^()]+)\))")
_STREET_CLASSES = re.compile("[TDBCUVS]|^[YE].|.[EG]$")
_LAST_NUMBER = re.compile(r"(.*\d(?: ?[a-zA-Z]\b)?) +([^\W\d]{3}\D*)")
_CEDEX = re.compile(r"\bc[eé]dex\b.*|^(?:paris|lyon|marseille) \d\d?\w{0,3}$", re.I)


def cut_abroad(text: str, country: str, language: Language) -> Cut:
    """The postcode may stand before the city or after it, and both before the street or after."""
    cut = Cut(postcode_first=True)
    found = postcode_in(text, country, language) or _short_postcode(text, country, language)
    before, after = (text[: found.start()], text[found.end() :]) if found else (text, "")
    earlier, later = _pieces(before), _pieces(after)
    if found:
        cut.postcode = found[0]
        if earlier and pattern_of(language.tokenize(earlier[-1]))[-1:] == "Z":
            earlier[-1:] = _pieces(re.sub(r"(?:\b\w\. ?)?\w+\W*$", "", earlier[-1]))
    if later and not earlier:
        later[:1] = _city_then_street(later[0], language)
    if later and _is_place(later[0], language):
        cut.city = later.pop(0)
        if later and _is_place(later[-1], language) and (earlier or len(later) > 1):
            cut.state = later.pop()
    else:
        _take_city(earlier, cut, country, language)
    if not cut.state and (both := _PROVINCE.fullmatch(cut.city)):
        province = both[2] or both[3]
        if fold(province) in provinces(country):
            cut.city, cut.state = both[1], province
    cut.street = ", ".join([*earlier, *later])
    return cut


def postcode_in(text: str, country: str, language: Language) -> re.Match[str] | None:
    """The last thing of the shape of the country's postcodes that is no part of the street."""
    return _last_postcode(_shape(country), text, language)


@cache
def _shape(country: str) -> re.Pattern[str]:
    form = postcode_form(country)
    assert form is not None
    shape = "".join(
        r"\d" if each.isdigit() else "[A-Za-z]" if each.isalpha() else "[- ]?"
        for each in form.example
    )
    return re.compile(rf"(?<![\w/-])(?:[A-Z]{{1,2}} ?- ?|{country} ?)?{shape}(?![\w/]|-\d)")


def _short_postcode(text: str, country: str, language: Language) -> re.Match[str] | None:
    """Four digits before a city have lost a zero, or lack the letters or digits that follow."""
    digits = 7 if country == "BR" else 4
    shape = re.compile(rf"(?<![\w/-])\d{{{digits}}}(?= +[^\W\d]{{2}})")
    return _last_postcode(shape, text, language)


def _last_postcode(shape: re.Pattern[str], text: str, language: Language) -> re.Match[str] | None:
    for found in reversed([*shape.finditer(text)]):
        before = pattern_of(language.tokenize(text[: found.start()]))
        after = language.tokenize(text[found.end() :])
        is_short = len(found[0]) == 4
        if before.rstrip("#").endswith("B") or (is_short and before.endswith(("U", "#"))):
            continue
        if pattern_of(after[:1]) in ("T", "Y", "D") and (is_short or not before):
            continue  # 1200 route de Lyon
        has_number = re.search("[NMRFS]", before + pattern_of(after))
        is_bare_end = not after or (after[0].kind == "," and not before.endswith(","))
        if is_short and before and (not has_number or (is_bare_end and _has_date(before))):
            if not (before.endswith(",") and after and after[0].kind != ","):
                continue  # A long house number, or the year in "rue du 8 Mai 1945".
        elif "-" in found[0] and before and not has_number and not before.endswith(","):
            continue  # 98-100 is a range of house numbers.
        return found
    return None


def _has_date(pattern: str) -> bool:
    return re.search("[TYDEG][PQ]?N[PQ]?W[PQ]?$", pattern) is not None


def _pieces(text: str) -> list[str]:
    return [piece for each in _PIECES.split(text) if (piece := each.strip(" -–:"))]


def _is_place(piece: str, language: Language) -> bool:
    """A city may be called Borgo Valsugana or Rijswijk, so only digits rule one out."""
    name = _CEDEX.sub("Cedex", piece) if not _is_street(piece, language) else piece
    classes = pattern_of(language.tokenize(name))
    return not any(map(str.isdigit, name)) and bool(classes.strip("VSI/,") or len(name) == 2)


def _is_street(piece: str, language: Language) -> bool:
    tokens = language.tokenize(piece)
    endings = (language.ending_of(token.word) for token in tokens)
    has_ending = any(ending and ending.kind == "E" for ending in endings)
    return has_ending or _STREET_CLASSES.search(pattern_of(tokens)) is not None


def _city_then_street(piece: str, language: Language) -> list[str]:
    """For "Köln Amselweg 12": the street starts at its number or at the word with its type."""
    words = piece.split()
    for place, word in enumerate(words[1:], 1):
        rest = " ".join(words[place:])
        starts = word[0].isdigit() or _is_street(word, language)
        if starts and _is_street(rest, language) and any(map(str.isdigit, rest)):
            is_apart = pattern_of(language.tokenize(word)) in ("E", "G") and place > 1
            return [" ".join(words[: place - is_apart]), " ".join(words[place - is_apart :])]
    return [piece]


def _take_city(pieces: list[str], cut: Cut, country: str, language: Language) -> None:
    """From the end of what stands before the postcode, or of an address that has none."""

    def ends_in_place(least: int) -> bool:
        last = pieces[-1] if len(pieces) >= least else ""
        return bool(last) and _is_place(last, language) and not _is_street(last, language)

    if ends_in_place(3) and fold(pieces[-1]) in provinces(country):
        state = pieces.pop()
        if ends_in_place(2) and (len(state) == 2 or country != "BR"):
            cut.state = state
        else:
            pieces.append(state)
    if ends_in_place(1 if cut.postcode else 2):
        cut.city = pieces.pop()
    elif pieces and (found := _LAST_NUMBER.fullmatch(pieces[-1])):
        street, city = (pattern_of(language.tokenize(each)) for each in found.groups())
        is_whole = re.search("[WEGB]#?[NMRF]I?$", street) or (len(pieces) > 1 and street == "N")
        if is_whole and city[:1] in ("W", "P", "Q") and not _is_street(found[2], language):
            pieces[-1], cut.city = found.groups()
