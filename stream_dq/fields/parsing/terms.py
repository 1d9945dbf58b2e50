"""The words of a title or a description, with sizes and model numbers each made one term.

`Sony KDL-55W 55" TV, 0.5 kg` has the terms SONY KDL55W 55IN TV 500G.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import to_ascii

_INCH_MARK = re.compile(r"(?<=\d)(?:\"|''|'(?!S))")
_THOUSANDS = re.compile(r"(?<![\d,.])([1-9]\d{0,2}),(\d{3})(?![\d,])")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_TIMES = re.compile(r"(?<![A-Z\d.-])(\d{1,4}(?:\.\d+)?)X(?=\d+(?:\.\d+)?[A-Z]{0,4}\b)")
_X_BEFORE_DIGIT = re.compile(r"X\d")
_CHUNK = re.compile(r"(?<![\d/])[1-7]/[2-8](?![\d/])|[A-Z0-9]+(?:[-._][A-Z0-9]+)*")
_NUMBER = re.compile(r"\d+(?:\.\d+)?|\d/\d")
_NUMBER_AND_WORD = re.compile(r"(\d{1,6}(?:\.\d+)?)(-?)([A-Z]+)")
_PUNCTUATION = re.compile(r"[-._]")
_DIGIT = re.compile(r"\d")


@cache
def units() -> dict[str, tuple[str, Decimal]]:
    """For each spelling, its standard unit and how many of that it makes."""
    rows = read_rows(built_in("units.csv"), ["unit", "times", "spellings"])
    return {
        spelling: (unit, Decimal(times))
        for _, (unit, times, spellings) in rows
        for spelling in spellings.split("|")
    }


@cache
def variant_words() -> dict[str, tuple[str, str]]:
    """The words that tell a product's variants apart, each with its kind and standard form."""
    rows = read_rows(built_in("variant_words.csv"), ["kind", "standard", "spellings"])
    return {
        spelling: (kind, standard)
        for _, (kind, standard, spellings) in rows
        for spelling in spellings.split("|")
    }


def terms_of(text: str) -> str:
    text = to_ascii(text).upper().replace("&", " AND ")
    # A pattern that starts by looking behind is slow to find nothing.
    if '"' in text or "'" in text:
        text = _INCH_MARK.sub(" INCH ", text)
    if "," in text:
        text = _DECIMAL_COMMA.sub(".", _THOUSANDS.sub(r"\1\2", text))
    if _X_BEFORE_DIGIT.search(text):
        text = _TIMES.sub(r"\1 X ", text)
    terms: list[str] = []
    spellings = units()
    for word in _words(text.replace("'", "").replace("`", "")):
        if word in spellings and terms and len(terms[-1]) < 10 and _NUMBER.fullmatch(terms[-1]):
            terms[-1] = _quantity(terms[-1], word)
        else:
            terms.append(word)
    return " ".join(terms)


def _words(text: str) -> Iterator[str]:
    for chunk in _CHUNK.findall(text):
        if chunk.isalpha() or _NUMBER.fullmatch(chunk):
            yield chunk
        elif (found := _NUMBER_AND_WORD.fullmatch(chunk)) and (
            found[3] in units() or (found[2] and len(found[3]) > 3)
        ):
            yield from (found[1], found[3])
        elif _DIGIT.search(chunk) or chunk[1::2].strip(".") == "":  # A code, or U.S.A.
            yield _PUNCTUATION.sub("", chunk)
        else:
            yield from _PUNCTUATION.split(chunk)


def _quantity(number: str, spelling: str) -> str:
    unit, times = units()[spelling]
    above, _, below = number.partition("/")
    amount = Decimal(above) * times / Decimal(below or 1)
    return f"{round(amount, 6).normalize():f}{unit}"
