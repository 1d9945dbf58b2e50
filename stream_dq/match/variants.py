"""What tells the variants of one product or title apart: sizes, colours and numbers.

Each transform picks these out of a text's terms as words of the form `kind:value`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from stream_dq.fields.parsing.terms import units, variant_words

_QUANTITY = re.compile(r"(\d+(?:\.\d+)?)([A-Z]+)")
_NUMBER = re.compile(r"0*(\d{1,4}(?:\.\d+)?|\d/\d)(?:ST|ND|RD|TH|X)?")
_remember = lru_cache(maxsize=30_000)


def is_code(term: str) -> bool:
    """Whether a term looks like a model number."""
    if len(term) < 4 or term.isalpha() or "." in term or _NUMBER.fullmatch(term):
        return False
    # 1436L could be a size, but few sizes need more than three digits.
    return not (size := _size(term)) or len(size[1].strip("0")) > 3


@_remember
def sizes(terms: str) -> str:
    found = [
        ":".join(size) for term in terms.split() if (size := _size(term)) and not is_code(term)
    ]
    return " ".join(sorted({*found, *_listed(terms, "size")}))


@_remember
def colours(terms: str) -> str:
    return " ".join(sorted({*_listed(terms, "colour")}))


@_remember
def numbers(terms: str) -> str:
    found = [f"number:{each[1]}" for term in terms.split() if (each := _NUMBER.fullmatch(term))]
    # Vitamin C is not vitamin D. A first letter is more often an article or an initial.
    letters = [f"letter:{term}" for term in terms.split()[1:] if _is_series_letter(term)]
    return " ".join(sorted({*found, *letters, *_listed(terms, "number")}))


def _is_series_letter(term: str) -> bool:
    return len(term) == 1 and "A" <= term < "X" and term not in variant_words()


@lru_cache(maxsize=100_000)
def compatible(left: str, right: str) -> bool:
    """In each kind that both state, one's values are among the other's."""
    ours, theirs = _by_kind(left), _by_kind(right)
    return all(
        _among(ours[kind], theirs[kind]) or _among(theirs[kind], ours[kind])
        for kind in ours.keys() & theirs.keys()
    )


def _among(some: list[str], others: list[str]) -> bool:
    return all(
        any(other in (one, _shortened(one)) or one == _shortened(other) for other in others)
        for one in some
    )


def _shortened(number: str) -> str:
    """One shop's 10.1 inches are another's 10. But 1.7 oz is not 1, and 10.5 is a size itself."""
    whole, _, fraction = number.partition(".")
    return whole if len(whole) > 1 and fraction != "5" else number


def _by_kind(text: str) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for word in text.split():
        kind, _, value = word.rpartition(":")
        values.setdefault(kind, []).append(value)
    return values


def _size(term: str) -> tuple[str, str] | None:
    found = _QUANTITY.fullmatch(term) if term[0].isdigit() else None
    return (found[2], found[1]) if found and found[2] in units() else None


def _listed(terms: str, kind: str) -> Iterator[str]:
    words = variant_words()
    return (":".join(words[term]) for term in terms.split() if words.get(term, ("",))[0] == kind)
