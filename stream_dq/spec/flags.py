"""What a flag's name says: whether it opts a person out, or in.

In flag_words.csv a `*` stands for the rest of a word, and a space may be left out. A `refusal`
counts only as the whole text of a cell, never in a name.
"""

import csv
import re
from functools import cache, lru_cache
from importlib.resources import files

from anyascii import anyascii

from stream_dq.records import fold_column

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@lru_cache(4096)
def protective_value(name: str) -> bool | None:
    """The value that means "leave this person alone": true for do_not_call, false for opt_in."""
    words = _words(name)
    found = {kind: pattern.search(words) for kind, pattern in _patterns().items()}

    def is_negated(match: re.Match[str]) -> bool:
        return bool(_patterns()["not"].search(words[: match.start()]))

    if stop := found["stop"]:
        return not is_negated(stop)
    if consent := found["consent"]:
        after = found["not"] and found["allow"] and is_negated(found["allow"])
        return is_negated(consent) or bool(after)
    if (contact := found["contact"]) and (allow := found["allow"]):
        return is_negated(allow) or is_negated(contact)
    return True if contact and is_negated(contact) else None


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
    choices = {k: "|".join(v).replace(" ", "_?").replace("*", "[a-z]*") for k, v in kinds.items()}
    return {kind: re.compile(f"(?<![a-z])(?:{each})(?![a-z])") for kind, each in choices.items()}
