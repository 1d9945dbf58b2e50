"""What training gives, whichever way it fits."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from stream_dq.learn.model.blocking import Indexes
from stream_dq.learn.model.quality import Quality
from stream_dq.match.constraints import Constraints
from stream_dq.match.trained import Trained
from stream_dq.records import Profile
from stream_dq.spec.model import Spec

MIN_MATCHES = 20
MAX_CONFLICTS = 0.02
MIN_CONFLICTS = 10
"""A constraint is unsound if more than that share of sure matches, and this many, break it."""


class Outcome(NamedTuple):
    trained: Trained
    fitted: bool
    """Whether there were enough matches to learn from."""
    quality: Quality
    idle: dict[str, str]
    """The comparisons that weigh nothing, each with the reason."""
    broken: dict[str, float]
    """The unsound constraints, each with the share of sure matches that break it."""
    warnings: list[str]
    duplicate_free: frozenset[str]
    """The sources that were stated or found to hold each entity once."""
    inside_bits: float = 0.0
    """What a pair gains by being inside one source. It is never positive."""


def as_text(trained: Trained) -> str:
    return json.format(json.encode(trained), indent=1).decode() + "\n"


def untrained(spec: Spec) -> Spec:
    """So that it compiles before its file of numbers is written."""
    return replace(spec, match=replace(spec.match, trained=""))


def broken_constraints(
    constraints: Constraints, profiles: Sequence[Profile], left: Indexes, right: Indexes
) -> dict[str, float]:
    """Judged on pairs that are sure to match."""
    held, broken = Counter[str](), Counter[str]()
    for a, b in zip(left.tolist(), right.tolist(), strict=True):
        marks = (set(constraints.marks(profiles[at])) for at in (a, b))
        for name, agrees in constraints.verdicts(*marks):
            held[name] += 1
            broken[name] += not agrees
    shares = {name: count / held[name] for name, count in broken.items() if count >= MIN_CONFLICTS}
    return {name: share for name, share in shares.items() if share > MAX_CONFLICTS}
