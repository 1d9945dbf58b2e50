"""What the name of a flag or a date says: that it is an opt-out, a deletion or a birth, say.

In flag_words.csv a `*` stands for the rest of a word, and a space may be left out. A `refusal`
counts only as the whole text of a cell, never in a name. The kinds `email`, `phone` and `address`
are the field types that a flag can be about.
"""

import csv
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

from anyascii import anyascii

from stream_dq.records import fold_column

DELETED, FAULTY, DEAD = ("deleted", "live"), ("faulty", "working"), ("death", "alive")
"""Kinds of word, each with its opposite."""

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@lru_cache(4096)
def protective_value(name: str) -> bool | None:
    """The value that means "leave this person alone": true for do_not_call, false for opt_in."""
    words = _words(name)
    stop, consent = _stance("stop", words), _stance("consent", words)
    contact, allow = _stance("contact", words), _stance("allow", words)
    if stop is not None:
        return stop
    if consent is not None:
        return consent is False or allow is False
    if contact is not None and allow is not None:
        return not (contact and allow)
    return True if contact is False else None


def says(kind: str, *names: str) -> bool:
    """Whether any of the names has a word of this kind."""
    return any(_stance(kind, _words(name)) is not None for name in names)


def says_only(kinds: Sequence[str], name: str) -> bool:
    """As "is_deleted" says "deleted" of its whole record, and "photo_deleted" does not."""
    rest = _words(name.rpartition(".")[2])
    for kind in (*kinds, "filler", "not"):
        rest = _patterns()[kind].sub("", rest)
    return not rest.strip("_") and any(says(kind, name) for kind in kinds)


@lru_cache(4096)
def affirms(kind: str, opposite: str, text: str) -> bool | None:
    """Of "deleted" and "live": true for "is_deleted" and "not_active", false for "active"."""
    words = _words(text)
    stance = _stance(kind, words)
    if stance is not None:
        return stance
    stance = _stance(opposite, words)
    return None if stance is None else not stance


def _stance(kind: str, words: str) -> bool | None:
    """True if there is a word of this kind, false if a "not" comes before it, and else None."""
    pattern = _patterns().get(kind)
    found = pattern and pattern.search(words)
    if not found:
        return None
    return not _patterns()["not"].search(words[: found.start()])


@lru_cache(4096)
def opts_out(text: str) -> bool | None:
    """Of a cell's text: true for "unsubscribed", false for "opted in", None for other words."""
    return True if _patterns()["refusal"].fullmatch(_words(text)) else protective_value(text)


def is_plain_opt_out(text: str) -> bool:
    """Unlike "blocked" or "declined", these words are an opt-out or a death in any column."""
    return bool(protective_value(text) and _patterns()["plain"].search(_words(text)))


def _words(text: str) -> str:
    return fold_column(_HUMP.sub(" ", anyascii(text)))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    text = (files("stream_dq.spec") / "flag_words.csv").read_text(encoding="utf-8")
    kinds: dict[str, list[str]] = {}
    for row in csv.DictReader(text.splitlines()):
        kinds.setdefault(row["kind"], []).append(row["words"])
    patterns = {}
    for kind, words in kinds.items():
        choices = "|".join(words).replace(" ", "_?").replace("*", "[a-z]*")
        patterns[kind] = re.compile(f"(?<![a-z])(?:{choices})(?![a-z])")
    return patterns
