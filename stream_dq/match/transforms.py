"""Functions of one record's values, for keys and comparisons. A blank stays blank."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from inspect import signature
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import jellyfish

from stream_dq.fields.registry import TYPES
from stream_dq.fields.roles import SEPARATOR as SEPARATOR
from stream_dq.match.aliases import MOST_KEYS, name_keys
from stream_dq.match.measures import items
from stream_dq.match.variants import colours, numbers, sizes
from stream_dq.remembering import remembered


class Transform(NamedTuple):
    function: Callable[..., Any]
    """Of the values. If it takes a count, it is given that alone, and makes such a function."""
    takes: tuple[type, ...] = (str,)
    several: bool = False
    most_keys: int = 0
    """If it needs more keys from one record than other values get."""


def first(count: int) -> Callable[[str], str]:
    return itemgetter(slice(count))


def last(count: int) -> Callable[[str], str]:
    return itemgetter(slice(-count, None))


def either(first: str, second: str) -> str:
    return first or second


def mailbox(address: str) -> str:
    return address.partition("@")[0]


def second_word(text: str) -> str:
    return text.partition(" ")[2]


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


def joined(first: str, second: str) -> str:
    return f"{first} {second}".strip()


def each_word(text: str) -> str:
    return SEPARATOR.join(word for word in text.split() if len(word) > 2)


def each_item(text: str) -> str:
    return SEPARATOR.join(sorted(items(text)))


_REMEMBERED = 100_000
_remember: Callable[[Callable[..., Any]], Callable[..., Any]] = remembered(_REMEMBERED)

TRANSFORMS = {
    "first": Transform(first, (str, int)),
    "last": Transform(last, (str, int)),
    "either": Transform(either, (str, str)),
    "compact": Transform(methodcaller("replace", " ", "")),
    "mailbox": Transform(mailbox),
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
    "second_word": Transform(second_word),
    "unordered": Transform(unordered, (str, str)),
    "joined": Transform(joined, (str, str)),
    "each": Transform(each, (str, str), several=True),
    "each_word": Transform(each_word, several=True),
    "each_item": Transform(each_item, several=True),
    "name_keys": Transform(name_keys, several=True, most_keys=MOST_KEYS),
}
for _type in TYPES.values():
    for _name, _function in _type.transforms.items():
        _takes = (str,) * len(signature(_function).parameters)
        _cached = _remember(_function) if len(_takes) == 1 else lru_cache(_REMEMBERED)(_function)
        TRANSFORMS[_name] = Transform(_cached, _takes, _name.startswith("each_"))
