"""Trying many blocking keys on a sample, and finding pairs to train on with them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.fields.presets import compared_in
from stream_dq.fields.roles import fill, names_in
from stream_dq.spec.fields import Field

Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_ROLES = 12
TRAINING_BLOCK = 100
COMBINED_KEYS, COMBINED_BLOCK = 12, 8
"""How many keys of many values are tried, and how many others may share a record's."""


class Piece(NamedTuple):
    """A value that keys are made of. Two pieces with a role in common make a poor key."""

    text: str
    roles: frozenset[str]


def key_pieces(fields: Mapping[str, Field]) -> list[Piece]:
    compared = compared_in(fields)[:MAX_ROLES]
    comparison_of = {each.role.name: each.name for each in compared}
    pieces = []
    for name, role, values in compared:
        comparison_of["value"] = name
        for template in role.key_pieces:
            reads = frozenset(comparison_of.get(each, each) for each in names_in(template))
            if text := fill(template, values):
                pieces.append(Piece(text, reads))
    return pieces


def encode(values: Sequence[Hashable]) -> Indexes:
    """A number for each distinct value; 0 for a blank."""
    numbers: dict[Hashable, int] = defaultdict(count(1).__next__, {"": 0})
    return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))


class Trial:
    """One key, made of one or two pieces, over the sample."""

    def __init__(self, pieces: Sequence[Piece], codes: Sequence[Indexes]) -> None:
        self.text = " + ".join(piece.text for piece in pieces)
        self.roles = frozenset[str]().union(*(piece.roles for piece in pieces))
        first, last = codes[0], codes[-1]
        joined = np.where((first > 0) & (last > 0), first * (last.max() + 1) + last, 0)
        _, blocks, sizes = np.unique(np.append(0, joined), return_inverse=True, return_counts=True)
        sizes[0] = 0
        # Hundreds of keys are tried, so their numbers are kept as short as they can be.
        short = np.min_scalar_type(len(blocks))
        self.blocks = blocks[1:].astype(short)
        """Each record's block. Block 0 has those that lack the key, and counts as empty."""
        self.sizes = sizes.astype(short)
        self.fill = float((joined > 0).mean())

    def pairs(self, largest: float = np.inf) -> int:
        """How many lie in the blocks of up to this size."""
        sizes = self.sizes[self.sizes <= largest].astype(np.intp)
        return int((sizes * (sizes - 1) // 2).sum())

    def block_sizes(self) -> Indexes:
        """For each record, the size of its block, or 0 if it lacks the key."""
        return np.asarray(self.sizes[self.blocks], np.intp)

    def small_block_pairs(self) -> Iterator[Indexes]:
        """Each pair as `lower * records + higher`."""
        codes, sizes = self.blocks, self.block_sizes()
        members = np.flatnonzero((sizes > 1) & (sizes <= TRAINING_BLOCK))
        members = members[np.argsort(codes[members], kind="stable")]
        ordered = np.append(codes[members], 0)
        starts = np.arange(len(members))
        for gap in range(1, TRAINING_BLOCK):
            starts = starts[ordered[starts] == ordered[starts + gap]]
            if not len(starts):
                return
            yield members[starts] * len(codes) + members[starts + gap]


def try_keys(pieces: Mapping[Piece, Indexes]) -> list[Trial]:
    varied = [piece for piece, codes in pieces.items() if codes.max(initial=0) > 1]
    twos = [two for two in combinations(varied, 2) if two[0].roles.isdisjoint(two[1].roles)]
    keys = [*((piece,) for piece in varied), *twos]
    return [Trial(key, [pieces[piece] for piece in key]) for key in keys]


def combined_keys(codes: Mapping[str, Indexes], total: int) -> tuple[str, ...]:
    """Keys for values of which no two are rare enough together, such as a survey's codes.

    Each key takes values until few of `total` records share it. It prefers those that earlier keys
    have used least, so that for any value that may have changed there are keys without it.
    """
    bits = {value: -np.log2(_chance_of_sharing(own)) for value, own in codes.items()}
    uses = dict.fromkeys(codes, 0)
    keys = []
    for _ in range(COMBINED_KEYS):
        key: list[str] = []
        together = np.ones(len(next(iter(codes.values()))), np.intp)
        for value in sorted(codes, key=lambda value: uses[value] - bits[value]):
            key.append(value)
            uses[value] += 1
            joined = together * (codes[value].max() + 1) + codes[value]
            together = np.unique(joined, return_inverse=True)[1] + 1
            if _chance_of_sharing(together) * total <= COMBINED_BLOCK:
                break
        keys.append(" + ".join(sorted(key)))
    return tuple(dict.fromkeys(keys))


def _chance_of_sharing(codes: Indexes) -> float:
    """For two different records. A blank, which makes no key, counts as shared by all."""
    sizes = np.bincount(codes)
    return float(((sizes * (sizes - 1)).sum() + 1) / (len(codes) * (len(codes) - 1) + 1))


def training_pairs(trials: Sequence[Trial], records: int) -> tuple[Indexes, Indexes]:
    """Pairs that agree on any one or two things, and through how many keys each was found."""
    loosest: dict[frozenset[str], Trial] = {}
    for trial in sorted(trials, key=Trial.pairs):
        affordable = trial.pairs(TRAINING_BLOCK) <= 4 * records + 50_000
        if affordable and trial.sizes[trial.sizes > TRAINING_BLOCK].sum() <= records / 10:
            loosest[trial.roles] = trial
    found = [pairs for trial in loosest.values() for pairs in trial.small_block_pairs()]
    return np.unique(np.concatenate([np.zeros(0, np.intp), *found]), return_counts=True)


class LikelyMatches(NamedTuple):
    """Likely matches in the sample, each with the number of matches that it stands for."""

    left: Indexes
    right: Indexes
    weight: Floats
    in_sample: Floats
