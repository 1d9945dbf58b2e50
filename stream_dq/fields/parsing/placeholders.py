"""Text that stands for "missing"."""

import re
from collections.abc import Collection, Iterable
from copy import copy
from string import punctuation

from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import to_ascii
from stream_dq.spec.flags import opts_out

NAMIBIA = "NA"
"""A country's code, and also what R writes for a blank."""
_EDGES = punctuation + " –—…•"
_AS_SPELLED = frozenset(
    ["NaT", "\\N", "(blank)", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"]
)
"""What programs write for nothing. Spelled otherwise, some are names."""


class Placeholders:
    """Those of any field, and those that `data/placeholders.csv` lists for one kind of value."""

    def __init__(self, kind: str = "", real_words: tuple[str, ...] = ()) -> None:
        """The kind "contact" has words that are also names, such as Brak and Geen."""
        kinds = ("", kind, "contact") if kind == "address" else ("", kind)
        rows = read_rows(built_in("placeholders.csv"), ["kind", "words"])
        listed = (words.split("|") for _, (own, words) in rows if own in kinds)
        self._words = {"", *(word for words in listed for word in words)}
        self._words |= {"X" * length for length in range(3, 21)}
        self._real_words = real_words

    def without_opt_outs(self) -> "Placeholders":
        """In a phone's column "refused" stands for nothing, but in a consent's it is the answer."""
        fewer = copy(self)
        fewer._words = {word for word in self._words if opts_out(word) is None}
        return fewer

    def words(self) -> frozenset[str]:
        """In upper case."""
        return frozenset([*self._words, *map(str.upper, _AS_SPELLED)])

    def __contains__(self, text: str) -> bool:
        word = text.strip(_EDGES).upper()
        # Only longer ones lose their accents, as "Nüll" and "Ná" are somebody's names.
        if word in self._words or (len(word) > 4 and to_ascii(word) in self._words):
            return text not in self._real_words
        return text in _AS_SPELLED


is_placeholder = Placeholders().__contains__

_FEW_REGIONS = 8
_REGION_CODE = re.compile("[A-Z]{3,5}")


def country_placeholders(columns: Iterable[Collection[str]]) -> tuple[str, ...]:
    """A file has NA for a blank, not for Namibia, if NA stands in a column that is not codes."""
    for values in columns:
        if NAMIBIA in values:
            others = {each for each in set(values) if not is_placeholder(each)}
            codes = {each for each in others if len(each) == len(NAMIBIA) and each.isalpha()}
            if len(others) <= _FEW_REGIONS:  # Among EMEA and APAC, NA is North America.
                codes |= set(filter(_REGION_CODE.fullmatch, others))
            if 2 * len(codes) < len(others):
                return (NAMIBIA,)
    return ()
