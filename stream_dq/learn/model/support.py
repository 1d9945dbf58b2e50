"""What a supporting comparison adds, measured on the pairs that the identifying ones decided."""

import numpy as np

from stream_dq.learn.model.blocking import Floats, Indexes

MIN_EVIDENCE = 15
"""In bits, summed over the matches: less than this could be chance."""
MIN_GAIN = 0.1
"""In bits for the average match: less than this is not worth a comparison."""
MIN_AGREEMENT = 0.25


def level_shares(levels: Indexes, weight: Floats, count: int) -> tuple[Floats, float]:
    """How often each level is reached, and by how many pairs in all. -1 is a missing value."""
    counts = np.bincount(levels + 1, weight, count + 1)[1:]
    return (counts + 0.5) / (counts + 0.5).sum(), float(counts.sum())


def why_idle(matches: Floats, seen: float, coverage: float, others: Floats) -> str:
    """The reason to leave a comparison out, given its levels among matches and among others."""
    gain = float(matches @ np.log2(matches / others))
    if seen < 10:
        return "too few matches hold it to tell what it adds"
    if gain * seen < MIN_EVIDENCE or gain * coverage < MIN_GAIN or matches[0] <= others[0]:
        return "matching records agree on it no more than others do"
    if 1 - matches[-1] < MIN_AGREEMENT:
        return "most matching records differ on it"
    return ""
