"""Finding model numbers in titles, however they are spaced and hyphenated."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from stream_dq.match.texts import MAX_TERMS
from stream_dq.match.transforms import SEPARATOR
from stream_dq.match.variants import is_code
from stream_dq.match.words import WordWeights

COMMON_HOLDERS = 10
COMMON_SHARE = 0.005
"""A code that more texts hold than both of these allow names a standard, as 1080P does."""


class _Text(NamedTuple):
    codes: tuple[str, ...]
    joined: str
    whole: str


class ModelNumbers:
    def __init__(self, words: WordWeights) -> None:
        self._words = words
        self._read = lru_cache(maxsize=20_000)(self._read_text)

    def codes(self, text: str) -> str:
        return " ".join(self._read(text).codes)

    def same_code(self, left: str, right: str) -> bool:
        """A code of one is a term of the other, or several of its terms run together."""
        ours, theirs = self._read(left), self._read(right)
        return _holds_whole(ours, theirs.codes) or _holds_whole(theirs, ours.codes)

    def partial_code(self, left: str, right: str) -> bool:
        """A code of one stands anywhere in the other: JGS524F in JGS524FNA."""
        ours, theirs = self._read(left), self._read(right)
        return any(map(theirs.joined.__contains__, ours.codes)) or any(
            map(ours.joined.__contains__, theirs.codes)
        )

    def other_code(self, left: str, right: str) -> bool:
        """Each has a code that the other lacks."""
        ours, theirs = self._read(left), self._read(right)
        return not (
            all(map(theirs.joined.__contains__, ours.codes))
            or all(map(ours.joined.__contains__, theirs.codes))
        )

    def _read_text(self, text: str) -> _Text:
        terms = _terms(text)
        codes = sorted({term for term in terms if is_code(term) and not self._is_common(term)})
        return _Text(tuple(codes), "".join(terms), text)

    def _is_common(self, term: str) -> bool:
        words = self._words
        return words.holders(term) > COMMON_HOLDERS and words.frequency(term) > COMMON_SHARE


def _terms(text: str) -> list[str]:
    return text.replace(SEPARATOR, " ").split()[:MAX_TERMS]


def _holds_whole(text: _Text, codes: tuple[str, ...]) -> bool:
    for code in codes:
        if (at := text.joined.find(code)) >= 0:
            edges = list(accumulate(map(len, _terms(text.whole)), initial=0))
            if at in edges and at + len(code) in edges:
                return True
    return False
