"""Functions of one record's values, for keys and comparisons. A blank stays blank."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import jellyfish

from stream_dq.match.measures import items
from stream_dq.match.serials import in_digits, serials
from stream_dq.match.variants import colours, numbers, sizes
from stream_dq.standardize.genders import name_gender, titled_gender
from stream_dq.standardize.nicknames import name_roots

SEPARATOR = "|"
"""Joins the results of a transform that gives several. Each makes a key of its own."""


class Transform(NamedTuple):
    function: Callable[..., str] | str
    """A function, or Python text with {0}, {1}... for its arguments."""
    takes: tuple[type, ...] = (str,)
    several: bool = False


def longest_word(text: str) -> str:
    return max(text.split(), key=len, default="")


def sorted_words(text: str) -> str:
    return " ".join(sorted(set(text.split())))


def initials(text: str) -> str:
    """A single word is kept, so that an acronym meets what it stands for."""
    words = text.split()
    return "".join(word[0] for word in words if len(word) > 3) if len(words) > 1 else text


def unordered(first: str, second: str) -> str:
    return first and second and (f"{first} {second}" if first < second else f"{second} {first}")


def each(first: str, second: str) -> str:
    return f"{first}{SEPARATOR}{second}" if first and second else first or second


def each_word(text: str) -> str:
    return SEPARATOR.join(word for word in text.split() if len(word) > 2)


def each_item(text: str) -> str:
    return SEPARATOR.join(sorted(items(text)))


def each_root(given: str) -> str:
    return given and SEPARATOR.join(sorted(name_roots(given)))


_remember = lru_cache(maxsize=100_000)

TRANSFORMS = {
    "first": Transform("{0}[:{1}]", (str, int)),
    "last": Transform("{0}[-{1}:]", (str, int)),
    "either": Transform("({0} or {1})", (str, str)),
    "compact": Transform("{0}.replace(' ', '')"),
    "mailbox": Transform("{0}.partition('@')[0]"),
    "digits": Transform(partial(re.compile(r"\D+").sub, "")),
    "soundex": Transform(_remember(jellyfish.soundex)),
    "nysiis": Transform(_remember(jellyfish.nysiis)),
    "metaphone": Transform(_remember(jellyfish.metaphone)),
    "longest_word": Transform(longest_word),
    "sorted_words": Transform(sorted_words),
    "initials": Transform(initials),
    "sizes": Transform(sizes),
    "colours": Transform(colours),
    "numbers": Transform(numbers),
    "in_digits": Transform(_remember(in_digits)),
    "serials": Transform(_remember(serials)),
    "name_gender": Transform(_remember(name_gender)),
    "title_gender": Transform(_remember(titled_gender), (str, str)),
    "second_word": Transform("{0}.partition(' ')[2]"),
    "unordered": Transform(unordered, (str, str)),
    "each": Transform(each, (str, str), several=True),
    "each_word": Transform(each_word, several=True),
    "each_item": Transform(each_item, several=True),
    "each_root": Transform(_remember(each_root), several=True),
}
