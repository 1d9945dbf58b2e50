"""Counting values and words, so that agreement on a rare one weighs more."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.fields.registry import type_of
from stream_dq.learn.model.blocking import Floats, LikelyMatches, encode
from stream_dq.match.counts import Counts
from stream_dq.match.texts import gram_set
from stream_dq.match.trained import Frequencies
from stream_dq.match.transforms import SEPARATOR
from stream_dq.records import ITEM
from stream_dq.spec.fields import Field
from stream_dq.spec.hashing import by_hash
from stream_dq.spec.model import Spec

MAX_LISTED = 5000
MAX_PIECES = 30_000
"""The most words, or grams, that are listed for one value."""
MIN_HOLDERS = 3
"""A value that fewer entities hold is not listed: its count says little, and it names someone."""
MIN_PRIVATE_HOLDERS = 10
"""The same for a value that leads to a person. A hash does not hide one that can be guessed."""


def _is_private(field: Field) -> bool:
    """A plain number may be an id that was not recognized."""
    kind = type_of(field)
    return kind.is_unique or kind.identifies == "contact" or field.type == "number"


def fewest_holders(spec: Spec, value: str) -> int:
    """How many entities must share a value of this expression for its count to be listed."""
    for name, field in spec.fields.items():
        if _is_private(field) and re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", value):
            return MIN_PRIVATE_HOLDERS
    return MIN_HOLDERS


class Counted(NamedTuple):
    frequencies: Frequencies
    listed: dict[str, float]
    """The same by the values themselves, which saves hashing a sample's. It is never stored."""


def count_values(
    values: Sequence[str], fewest: int, related: LikelyMatches | None
) -> Counted | None:
    """`related` pairs that hold one value count once: ten records of a rare name leave it rare."""
    if ITEM in "".join(values):
        values, related = _items(values, related), None
    codes = encode(values)
    holders = np.bincount(codes, 1 / (1 + _related_holders(codes, related)))[1:]
    names = list(filter(None, dict.fromkeys(values)))
    return _frequencies(names, np.maximum(np.rint(holders), 1), max(holders.sum(), 2), fewest)


def learn_counts(
    spec: Spec, counts: Counts, values: Mapping[str, Sequence[str]]
) -> tuple[dict[str, Frequencies], dict[str, Frequencies]]:
    """Count the words and the grams that compiled code reads, and hand it the counts."""
    words = {
        value: _count_pieces(values[value], _words, fewest_holders(spec, value))
        for value in counts.words
    }
    grams = {
        value: _count_pieces(values[value], gram_set, fewest_holders(spec, value))
        for value in counts.grams
    }
    for value, counted in words.items():
        counts.words[value].learn(counted)
    for value, counted in grams.items():
        counts.grams[value].learn(counted)
    return words, grams


def _words(text: str) -> frozenset[str]:
    return frozenset(text.replace(SEPARATOR, " ").split())


def _count_pieces(
    values: Sequence[str], pieces: Callable[[str], frozenset[str]], fewest: int
) -> Frequencies:
    texts = {text for value in set(values) for text in value.split(ITEM) if text}
    counts = Counter(chain.from_iterable(map(pieces, texts)))
    total = max(len(texts), 100)
    shares = {n: rounded(n / total) for n in set(counts.values())}
    ranked = sorted((-n, piece) for piece, n in counts.items() if n >= fewest)
    listed = {piece: shares[-n] for n, piece in ranked[:MAX_PIECES]}
    rare = rounded(2 / total)
    return Frequencies(rare, rare, by_hash(listed))


def cautious(frequencies: Frequencies, records: int) -> Frequencies:
    """A small sample leaves quite common values unlisted, so none is taken to be very rare."""
    rare = rounded(min(max(frequencies.rare, 0.5 / records), frequencies.typical))
    return replace(frequencies, rare=rare) if rare > frequencies.rare else frequencies


def rounded(number: float) -> float:
    """To three digits, which is all that a sample knows and keeps the file the same everywhere."""
    return float(f"{number:.3g}")


def _items(values: Sequence[str], related: LikelyMatches | None) -> list[str]:
    """The items of all lists, without those that an earlier related record holds too."""
    items = [dict.fromkeys(value.split(ITEM)) for value in values]
    own = [dict(each) for each in items]
    for left, right in zip(related.left, related.right, strict=True) if related else ():
        for item in items[left]:
            own[right].pop(item, None)
    return list(chain.from_iterable(own))


def _related_holders(codes: np.ndarray, related: LikelyMatches | None) -> Floats:
    if related is None:
        return np.zeros(len(codes))
    weight = related.in_sample * (codes[related.left] == codes[related.right])
    ends = np.concatenate([related.left, related.right])
    return np.asarray(np.bincount(ends, np.tile(weight, 2), len(codes)), np.float64)


def _frequencies(names: list[str], counts: Floats, total: float, fewest: int) -> Counted | None:
    """Each holder is left out of its own count: what matters is how many others hold the value."""
    if not names:
        return None
    others = np.minimum((counts - 1) / total, 1)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LISTED]
    listed = commonest[counts[commonest] >= fewest]
    rest = np.delete(counts, listed)
    # A new record's value is unlisted if too few *others* hold it, and so these stand in for it.
    alike = counts[counts <= fewest] if len(listed) < MAX_LISTED else rest
    rare = ((alike * (alike - 1)).sum() + 1) / (alike.sum() + 1) / total
    typical = ((counts * others)[listed].sum() + rest.sum() * rare) / counts.sum()
    values = {names[at]: rounded(max(others[at], rare)) for at in listed.tolist()}
    return Counted(Frequencies(rounded(typical), rounded(rare), by_hash(values)), values)
