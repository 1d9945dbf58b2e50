"""The words of a golden record or a query, in the form in which they are compared."""

import re
from collections.abc import Iterable, Iterator
from string import digits
from unicodedata import normalize

from anyascii import anyascii

from stream_dq.cluster.graph import StoredCluster, members_of
from stream_dq.events import GoldenEvent
from stream_dq.records import ITEM

MAX_WORD_LENGTH = 40
LONG_NUMBER = 7
"""From this many digits, a number is found however it is punctuated."""
KEPT_DIGITS = 9
"""Only a number's end counts, so a phone is found with or without its country's code."""

_RUNS = re.compile(rf"[a-z]{{1,{MAX_WORD_LENGTH}}}|[0-9]+")
_TOKENS = re.compile(r"[a-z0-9][a-z0-9._%+@/-]*[a-z0-9]")
_SYLLABLE = re.compile(
    "([\u3041-\u30fa\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff])"
)
"""Chinese, Japanese and Korean, where a name is written with or without a space."""
_PUNCTUATED_NUMBER = re.compile(rf"[0-9 ()+./-]{{{LONG_NUMBER},}}")
_PUNCTUATION = str.maketrans("", "", " ()+./-")


def runs_of(text: str) -> list[str]:
    """The runs of letters and of digits, in lower-case ASCII."""
    return _RUNS.findall(_plain(text))


def compounds_of(text: str) -> set[str]:
    """Whole e-mail addresses, their first halves, codes and the like, which `runs_of` cuts up.

    By its runs alone, ann12@example.com equals ann1@example.com at 12 Elm St.
    """
    found = set()
    for token in _TOKENS.findall(_plain(text)):
        # Only a text with letters is lower case. A number is found however it is punctuated.
        if token.islower() and not token.isalpha():
            found.add(token)
            if not (mailbox := token.partition("@")[0]).isalpha() and mailbox.islower():
                found.add(mailbox)
    return found


def _plain(text: str) -> str:
    plain = text if text.isascii() else anyascii(text)
    return plain.lower().replace("'", "")


def typed_runs(text: str) -> list[str]:
    """As `runs_of`, but each character of a script without spaces is a run, and stays as it is."""
    pieces = _SYLLABLE.split(normalize("NFKC", text))
    return [
        run for at, piece in enumerate(pieces) for run in ([piece] if at % 2 else runs_of(piece))
    ]


def word_of(run: str) -> str:
    return run[-KEPT_DIGITS:].lstrip("0") or "0" if run[0] <= "9" else run


def searched_values(cluster: StoredCluster, golden: GoldenEvent) -> set[str]:
    """The golden values, and those that lost to them, since a person is asked for by old ones."""
    values = set(golden.values.values())
    if golden.size > 1:
        for member in members_of(cluster.nodes):
            values.update(ITEM.join(member.shown).split(ITEM))
    return values


def words_of(values: Iterable[str]) -> set[str]:
    texts = list(values)
    runs = runs_of(whole := " ".join(texts))
    if not whole.isascii() and (syllables := _SYLLABLE.findall(normalize("NFKC", whole))):
        runs += *runs_of(" ".join(syllables)), *typed_runs(whole)
    for text in "; ".join(texts).split("; "):  # A golden list may hold several numbers.
        if (found := _PUNCTUATED_NUMBER.match(text)) and (
            len(number := found[0].translate(_PUNCTUATION)) >= LONG_NUMBER
        ):
            runs += number, number[-LONG_NUMBER:]
    return set(map(word_of, runs)) | compounds_of(whole)


def mistypings(number: str) -> Iterator[str]:
    """The numbers with one digit changed, or two neighbours swapped."""
    for at in range(len(number)):
        head, tail = number[:at], number[at + 1 :]
        yield from (word_of(head + digit + tail) for digit in digits)
        yield word_of(head + tail[:1] + number[at] + tail[1:])
