"""Measures of how two values agree. To add one, write its function and list it in MEASURES.
A measure that knows about one kind of value belongs to that type, in its `measures`.

A measure is called only when both records hold its values, so a blank never counts as agreement.
One that reads several values gets them as (left first, right first, left second, right second).
"""

import re
from collections import Counter
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from inspect import signature
from itertools import product
from math import asin, cos, nan, radians, sin, sqrt
from operator import eq, ne
from typing import Literal, NamedTuple

from jellyfish import metaphone
from rapidfuzz.distance import OSA, Hamming, Jaro, JaroWinkler, Postfix, Prefix

from stream_dq.fields.dates import OR
from stream_dq.fields.registry import TYPES
from stream_dq.fields.roles import SEPARATOR
from stream_dq.match.variants import compatible
from stream_dq.records import ITEM

EARTH_RADIUS_KM = 6371.0
_sound = lru_cache(maxsize=50_000)(metaphone)
_edits = OSA.distance
_PARTIAL_DATE = re.compile(r"([0-9]{4})?(?:-([0-9]{2}))?(?:-([0-9]{2}))?")


class Measure(NamedTuple):
    function: Callable[..., float]
    gives: Literal["truth", "similarity", "number"] = "truth"
    reads: int = 1
    needs: int = 1
    """How many of the values that it reads must be present."""
    inline: str = ""
    """The function as an expression, for those so simple that a call would cost more."""


def present(left: str, right: str) -> bool:
    return True


def blank(left: str, right: str) -> bool:
    return not (left and right)


def initial(left: str, right: str) -> bool:
    return left == right[0] or right == left[0]


def crossed(left_first: str, right_first: str, left_second: str, right_second: str) -> bool:
    return left_first == right_second != "" or right_first == left_second != ""


def differing_characters(left: str, right: str) -> int:
    """Characters of one value that the other lacks, wherever they stand."""
    ours, theirs = Counter(left), Counter(right)
    return max((ours - theirs).total(), (theirs - ours).total())


def hamming_from_right(left: str, right: str) -> int:
    return Hamming.distance(left[::-1], right[::-1])


def similarity_to_shorter(left: str, right: str) -> float:
    length = min(len(left), len(right))
    return OSA.normalized_similarity(left[:length], right[:length])


def phonetic(left: str, right: str) -> bool:
    return _sound(left) == _sound(right) != ""


def partial(left: str, right: str) -> bool:
    """One name is a part of the other: Smith and Smith-Jones, or Chris and Christabel.

    So is a year of a date in it, and so is either of the dates in "1960 OR 1961".
    """
    if (OR in left or OR in right) and left[:4].isdigit() and right[:4].isdigit():
        pairs = product(left.split(OR), right.split(OR))
        return any(ours.startswith(theirs) or theirs.startswith(ours) for ours, theirs in pairs)
    if left not in right and right not in left:
        return False
    short, long = (left, right) if len(left) <= len(right) else (right, left)
    if len(short) < 3:
        return False
    return long.startswith(short) or long.endswith(short) or short in re.split("[ -]", long)


def swapped(left_first: str, right_first: str, left_last: str, right_last: str) -> bool:
    """Each value stands in the other's place, and at most one of the two is mistyped."""
    if left_first == right_last:
        return _is_roughly(left_last, right_first)
    return left_last == right_first and _is_roughly(left_first, right_last)


def _is_roughly(one: str, other: str) -> bool:
    """Only the last word of Thi Lan is read as a given name, but both as a surname."""
    is_last_word = one.endswith(f" {other}") or other.endswith(f" {one}")
    return one[0] == other[0] or is_last_word or _edits(one, other) <= 2


def same_number(left: str, right: str) -> bool:
    """A register number with or without its register. A SIRET starts with the firm's SIREN."""
    short, long = (left, right) if len(left) <= len(right) else (right, left)
    is_site = (len(short), len(long)) == (9, 14) and long.startswith(short)
    return short == long or long.endswith(f" {short}") or is_site


@lru_cache(maxsize=50_000)
def _day_number(text: str) -> float:
    try:
        return date.fromisoformat(text).toordinal()
    except ValueError:
        return nan


def days_apart(left: str, right: str) -> float:
    return abs(_day_number(left) - _day_number(right))


def day_month_swapped(left: str, right: str) -> bool:
    return left[5:7] == right[8:] != "" and left[8:] == right[5:7] and left[:4] == right[:4]


def partial_slip(left: str, right: str) -> bool:
    """One date lacks its year or its day, and only one of the parts that both have is mistyped."""
    if len(left) >= 10 <= len(right) or len(left) < 6 or len(right) < 6:
        return False
    parts = zip(left.split("-"), right.split("-"), strict=False)
    slips = [(ours, theirs) for ours, theirs in parts if ours and theirs and ours != theirs]
    return len(slips) <= 1 and all(len(a) == 2 or _edits(a, b) <= 1 for a, b in slips)


def date_parts(left: str, right: str) -> int:
    """How many of year, month and day both dates give, or 0 if one of those differs."""
    most = 0
    for ours, theirs in product(_possible_dates(left), _possible_dates(right)):
        agreed = [a == b for a, b in zip(ours, theirs, strict=False) if a and b]
        if all(agreed):
            most = max(most, len(agreed))
    return most


def years_apart(left: str, right: str) -> float:
    """Of dates that may be partial or uncertain, by the nearest years that they allow."""
    pairs = product(_possible_dates(left), _possible_dates(right))
    return min([abs(int(a[0]) - int(b[0])) for a, b in pairs if a[0] and b[0]], default=nan)


@lru_cache(maxsize=50_000)
def _possible_dates(text: str) -> list[tuple[str, ...]]:
    """The year, month and day of each, with blanks for those that it lacks."""
    dates = map(_PARTIAL_DATE.fullmatch, text.replace(SEPARATOR, OR).split(OR))
    return [found.groups("") for found in dates if found]


def _number(text: str) -> float:
    """Not-a-number fails every test, as a blank does."""
    try:
        return float(text)
    except ValueError:
        return nan


def difference(left: str, right: str) -> float:
    return abs(_number(left) - _number(right))


def percent_difference(left: str, right: str) -> float:
    return 100 * difference(left, right) / (max(abs(_number(left)), abs(_number(right))) or 1)


def in_range(left: str, right: str, left_high: str, right_high: str) -> bool:
    """The ranges overlap. A number with no high end is a range of one."""
    return _number(left) <= _number(right_high or right) and _number(right) <= _number(
        left_high or left
    )


def kilometres(*latitudes_then_longitudes: str) -> float:
    degrees = [_number(text) for text in latitudes_then_longitudes]
    if not all(abs(angle) <= 360 for angle in degrees):
        return nan
    north, other_north, east, other_east = map(radians, degrees)
    across = cos(north) * cos(other_north) * sin((east - other_east) / 2) ** 2
    chord = sqrt(abs(sin((north - other_north) / 2) ** 2 + across))
    return 2 * EARTH_RADIUS_KM * asin(min(chord, 1))


def items(text: str) -> set[str]:
    return {item.strip() for item in re.split(f"[|;,{ITEM}]", text.casefold())} - {""}


def overlap(left: str, right: str) -> float:
    """The share of the shorter list that is in the other."""
    ours, theirs = items(left), items(right)
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)


def shared(left: str, right: str) -> int:
    """How many items two lists have in common, whatever the order of each item's words."""
    return len(_unordered_items(left) & _unordered_items(right))


@lru_cache(maxsize=10_000)
def _unordered_items(text: str) -> frozenset[str]:
    return frozenset(" ".join(sorted(item.split())) for item in items(text))


def any_within(left: str, right: str) -> bool:
    """Some word of one stands within a word of the other."""
    return any(word in right for word in left.split()) or any(w in left for w in right.split())


MEASURES = {
    "exact": Measure(eq, inline="{} == {}"),
    "differ": Measure(ne, inline="{} != {}"),
    "present": Measure(present, inline="True"),
    "blank": Measure(blank, needs=0, inline="not ({} and {})"),
    "initial": Measure(initial),
    "crossed": Measure(crossed, reads=2, needs=0),
    "prefix": Measure(Prefix.similarity, "number"),
    "ending": Measure(Postfix.similarity, "number"),
    "differing": Measure(differing_characters, "number"),
    "hamming": Measure(Hamming.distance, "number"),
    "hamming_right": Measure(hamming_from_right, "number"),
    "edits": Measure(OSA.distance, "number"),
    "similarity": Measure(OSA.normalized_similarity, "similarity"),
    "jaro": Measure(Jaro.similarity, "similarity"),
    "jaro_winkler": Measure(JaroWinkler.similarity, "similarity"),
    "shorter": Measure(similarity_to_shorter, "similarity"),
    "phonetic": Measure(phonetic),
    "partial": Measure(partial),
    "swapped": Measure(swapped, reads=2, needs=2),
    "same_number": Measure(same_number),
    "days": Measure(days_apart, "number"),
    "day_month_swapped": Measure(day_month_swapped),
    "partial_slip": Measure(partial_slip),
    "date_parts": Measure(date_parts, "number"),
    "years_apart": Measure(years_apart, "number"),
    "difference": Measure(difference, "number"),
    "percent": Measure(percent_difference, "number"),
    "in_range": Measure(in_range, reads=2),
    "km": Measure(kilometres, "number", reads=2, needs=2),
    "overlap": Measure(overlap, "similarity"),
    "shared": Measure(shared, "number"),
    "any_within": Measure(any_within),
    "compatible": Measure(compatible),
}
for _type in TYPES.values():
    for _name, _function in _type.measures.items():
        MEASURES[_name] = Measure(_function, reads=len(signature(_function).parameters) // 2)
