"""The trained numbers that sit in a file beside the spec."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from stream_dq.errors import SpecError
from stream_dq.spec.hashing import short_hash
from stream_dq.spec.matching import Bits, Comparison, Lookalike, Probability
from stream_dq.spec.model import Spec

Number = TypeVar("Number")

ADDED = "taught_"
"""Starts the name of a comparison that answers have added."""


class Frequencies(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How likely another entity is to hold a value."""

    typical: Probability
    """The chance that two entities agree."""
    rare: Probability
    """The frequency of any value that is not listed."""
    hashed: dict[str, Probability] = {}
    """The frequencies of the commoner values, each under its `short_hash`."""

    def listed(self, value: str) -> float:
        """0 if the value is not listed."""
        return self.hashed.get(short_hash(value), 0)

    def of(self, value: str) -> float:
        return self.listed(value) or self.rare

    def converted(self, convert: Callable[[float], Number]) -> Callable[[str], Number]:
        """As `of`, with each frequency converted beforehand."""
        by_hash = {key: convert(each) for key, each in self.hashed.items()}
        rare = convert(self.rare)
        if not by_hash:  # As for e-mail addresses.
            return lambda _: rare
        return lambda value: by_hash.get(short_hash(value), rare)


class Chances(Struct, frozen=True, omit_defaults=True):
    """How often a level is reached by matching pairs (m) and by unrelated pairs (u)."""

    m: Probability
    u: Probability
    weight: Bits | None = None
    """Set where the level's weight was fitted by itself, and does not follow from m and u."""


Share = Annotated[float, Meta(ge=0, le=1)]
Scale = Annotated[float, Meta(ge=0, le=100)]


class FieldSummary(Struct, frozen=True):
    """One source's field. `filled` is a share of the records, and the others of its values."""

    records: Annotated[int, Meta(ge=0)]
    filled: Share
    invalid: Share
    digits: Share
    other_script: Share
    odd_length: Share
    lengths: tuple[int, int]
    """A length is odd unless it is above the first and at most the second."""


class Twins(Struct, frozen=True):
    """Of a duplicate-free source's records, the share that surely match another of its own."""

    records: Annotated[int, Meta(ge=1)]
    share: Share


class Corrections(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What answers change in a model. They are kept apart, so that each fit can start afresh."""

    answers: int = 0
    prior: Bits = 0.0
    """To every pair, which comes to the same as lowering both cutoffs."""
    scales: dict[str, Scale] = {}
    """By comparison, the factor by which its share of a weight is multiplied."""
    lookalike_scale: Scale = 1.0
    levels: dict[str, dict[str, Bits]] = {}
    """What is then added to each level."""
    comparisons: dict[str, Comparison] = {}
    """Those that the spec lacks. All their weight is under `levels`."""
    words: dict[str, Frequencies] = {}
    grams: dict[str, Frequencies] = {}
    """The counts that only the added comparisons and keys read."""
    keys: tuple[str, ...] = ()
    """Further keys, for the first probabilistic pass."""
    questions: dict[str, Bits] = {}
    """Written by 0.2.0, and added to each kind of review to order the queue. It moves no weight."""


class Trained(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    records: Annotated[int, Meta(ge=2)] = 100_000
    matches_per_record: Annotated[float, Meta(gt=0)] = 1.0
    levels: dict[str, dict[str, Chances]] = field(default_factory=dict)
    """By comparison, then by test, so that a level that was edited falls back on its prior."""
    lookalikes: dict[str, Lookalike] = field(default_factory=dict)
    frequencies: dict[str, Frequencies] = field(default_factory=dict)
    words: dict[str, Frequencies] = field(default_factory=dict)
    grams: dict[str, Frequencies] = field(default_factory=dict)
    unrivalled: Bits = 0.0
    """What a pair of duplicate-free sources gains because neither record has a better match."""
    sources: dict[str, dict[str, FieldSummary]] = field(default_factory=dict)
    """What each source's fields looked like, so that drift can be noticed."""
    twins: dict[str, Twins] = field(default_factory=dict)
    """By source, so that duplicates which arrive later can be told from the usual lookalikes."""
    corrections: Corrections = field(default_factory=Corrections)


def read_trained(spec: Spec) -> Trained:
    name = spec.match.trained
    if not name:
        return Trained()
    try:
        return msgspec.json.decode(spec.files.get(name, ""), type=Trained)
    except msgspec.DecodeError as error:
        raise SpecError(
            f'"{name}" does not hold trained numbers ({error}). Run "stream-dq train" to write it.'
        ) from None
