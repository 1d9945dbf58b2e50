"""Counting values and words, so that agreement on a rare one weighs more."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stream_dq.learn.model.blocking import Floats, Matches, encode
from stream_dq.match.trained import Frequencies

MAX_LISTED = 5000
MIN_HOLDERS = 3
"""A value that fewer entities hold is not listed: its count says little, and it names someone."""


def count_values(values: Sequence[str], related: Matches | None = None) -> Frequencies | None:
    """`related` pairs that hold one value count once: ten records of a rare name leave it rare."""
    codes = encode(values)
    holders = np.bincount(codes, 1 / (1 + _related_holders(codes, related)))[1:]
    names = [value for value in dict.fromkeys(values) if value]
    return _frequencies(names, np.maximum(np.rint(holders), 1), max(holders.sum(), 2))


def count_words(values: Sequence[str]) -> Frequencies | None:
    texts = [value for value in dict.fromkeys(values) if value]
    counts = Counter(word for text in texts for word in dict.fromkeys(text.split()))
    total = max(len(texts), 100)
    listed = {w: rounded(n / total) for w, n in counts.most_common(MAX_LISTED) if n >= MIN_HOLDERS}
    rare = rounded(2 / total)
    return Frequencies(rare, rare, listed) if counts else None


def rounded(number: float) -> float:
    """To three digits, which is all that a sample knows and keeps the file the same everywhere."""
    return float(f"{number:.3g}")


def _related_holders(codes: np.ndarray, related: Matches | None) -> Floats:
    if related is None:
        return np.zeros(len(codes))
    weight = related.in_sample * (codes[related.left] == codes[related.right])
    ends = np.concatenate([related.left, related.right])
    return np.asarray(np.bincount(ends, np.tile(weight, 2), len(codes)), np.float64)


def _frequencies(names: list[str], counts: Floats, total: float) -> Frequencies | None:
    """Each holder is left out of its own count: what matters is how many others hold the value."""
    if not names:
        return None
    others = np.minimum((counts - 1) / total, 1)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LISTED]
    listed = commonest[counts[commonest] >= MIN_HOLDERS]
    rest = np.delete(counts, listed)
    rare = ((rest * (rest - 1)).sum() + 1) / (rest.sum() + 1) / total
    typical = ((counts * others)[listed].sum() + rest.sum() * rare) / counts.sum()
    values = {names[at]: rounded(max(others[at], rare)) for at in listed.tolist()}
    return Frequencies(rounded(typical), rounded(rare), values)
