"""Trying many blocking keys on a sample: to find pairs to train on, and to pick the spec's keys."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.presets import comparisons_by_role
from stream_dq.match.roles import Roles
from stream_dq.spec.fields import Field

Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]

MAX_ROLES = 12
TRAINING_BLOCK = 100
KEY_COST = 3.0
"""Keeping and looking up one key costs about as much as scoring this many candidates."""
WINDOW_COST = 4.0

_WORDS = ("{}", "first({}, 5)", "last({}, 6)", "longest_word({})")
_FORMS = {
    "given": ("{}", "first({}, 2)"),
    "surname": ("{}", "soundex({})", "last({}, 3)"),
    "date": ("{}", "first({}, 4)"),
    "postcode": ("{}", "first({}, 3)"),
    "email": ("{}", "first({}, 6)"),
    "firm": _WORDS,
    "text": _WORDS,
    **dict.fromkeys(["middle", "suffix", "gender", "kind", "state", "address"], ()),
}


class Piece(NamedTuple):
    """A value that keys are made of. Two pieces with a role in common make a poor key."""

    text: str
    roles: frozenset[str]


def key_pieces(fields: Mapping[str, Field]) -> list[Piece]:
    roles = Roles(fields)
    pieces = [
        Piece(form.format(comparison.value), frozenset([name]))
        for name, role, comparison in list(comparisons_by_role(roles))[:MAX_ROLES]
        for form in _FORMS.get(role, ("{}",))
    ]
    if roles.address:
        house = f"either({roles.address}.number, {roles.address}.po_box)"
        pieces.append(Piece(house, frozenset(["house number"])))
        pieces.append(Piece(f"first({roles.address}.street, 4)", frozenset(["street name"])))
    if roles.given and roles.surname:
        name = frozenset([roles.label(roles.given, "given"), roles.label(roles.surname, "surname")])
        pieces.append(Piece(f"unordered({roles.given}, {roles.surname})", name))
        pieces.append(Piece(f"first({roles.given}, 1) + soundex({roles.surname})", name))
    return pieces


def encode(values: Sequence[str]) -> Indexes:
    """A number for each distinct value; 0 for a blank."""
    numbers = {value: at for at, value in enumerate(dict.fromkeys(["", *values]))}
    return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))


class Trial:
    """One key, made of one or two pieces, over the sample."""

    def __init__(self, pieces: Sequence[Piece], codes: Sequence[Indexes]) -> None:
        self.text = " + ".join(piece.text for piece in pieces)
        self.roles = frozenset[str]().union(*(piece.roles for piece in pieces))
        self._codes = codes
        held = self.codes()
        self.sizes = np.unique(held[held > 0], return_counts=True)[1]
        self.pairs = int((self.sizes * (self.sizes - 1) // 2).sum())
        self.sizes = self.sizes[self.sizes > 1]
        self.fill = float((held > 0).mean())

    def codes(self) -> Indexes:
        if len(self._codes) == 1:
            return self._codes[0]
        first, second = self._codes
        return (first * (len(second) + 1) + second) * ((first > 0) & (second > 0))

    def block_sizes(self) -> Indexes:
        """For each record, the size of its block, or 0 if it lacks the key."""
        codes = self.codes()
        _, block, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        return np.asarray(sizes[block] * (codes > 0))

    def small_block_pairs(self) -> Iterator[Indexes]:
        """Each pair as `lower * records + higher`."""
        codes, sizes = self.codes(), self.block_sizes()
        members = np.flatnonzero((sizes > 1) & (sizes <= TRAINING_BLOCK))
        members = members[np.argsort(codes[members], kind="stable")]
        ordered = np.append(codes[members], 0)
        starts = np.arange(len(members))
        for gap in range(1, TRAINING_BLOCK):
            starts = starts[ordered[starts] == ordered[starts + gap]]
            yield members[starts] * len(codes) + members[starts + gap]


def try_keys(pieces: Mapping[Piece, Indexes]) -> list[Trial]:
    varied = [piece for piece, codes in pieces.items() if codes.max() > 1]
    twos = [two for two in combinations(varied, 2) if two[0].roles.isdisjoint(two[1].roles)]
    keys = [*((piece,) for piece in varied), *twos]
    return [Trial(key, [pieces[piece] for piece in key]) for key in keys]


def training_pairs(trials: Sequence[Trial], records: int) -> tuple[Indexes, Indexes]:
    """Pairs that agree on any one or two things, and through how many keys each was found."""
    loosest: dict[frozenset[str], Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.pairs):
        small = trial.sizes[trial.sizes <= TRAINING_BLOCK]
        affordable = (small * (small - 1) // 2).sum() <= 4 * records + 50_000
        if affordable and trial.sizes[trial.sizes > TRAINING_BLOCK].sum() <= records / 10:
            loosest[trial.roles] = trial
    found = [pairs for trial in loosest.values() for pairs in trial.small_block_pairs()]
    return np.unique(np.concatenate([np.zeros(0, np.intp), *found]), return_counts=True)


class Matches(NamedTuple):
    """Likely matches in the sample, each with the number of matches that it stands for."""

    left: Indexes
    right: Indexes
    weight: Floats
    in_sample: Floats


def choose_keys(
    trials: Sequence[Trial], matches: Matches, records: int, expected: int, max_block: int
) -> tuple[list[str], float]:
    """Greedily, the keys that find most matches for their cost; and the share that they find."""
    most_keys = int(np.clip(6 * (1e6 / expected) ** 0.25, 6, 16))
    budget = float(np.clip(3e6 / expected, 4, 60))
    tried = [_cover(trial, matches, records, expected / records, max_block) for trial in trials]
    covers = np.array([cover for cover, _ in tried], np.float32)
    wasted = np.array([waste for _, waste in tried])
    # The smaller the file, the less a wasted comparison matters.
    costs = KEY_COST * (1 + np.array([trial.fill for trial in trials])) / 2 + wasted * 4 / budget
    missed = (matches.weight / matches.weight.sum()).astype(np.float32)
    chosen: list[str] = []
    while len(chosen) < most_keys:
        gains = np.round((covers * missed).sum(axis=1, dtype=np.float64), 6) * (wasted <= budget)
        best = int(np.argmax(gains / costs))
        if gains[best] < min(expected / 1e9, 1e-3) + 1e-5:
            break
        chosen.append(trials[best].text)
        missed *= 1 - covers[best]
        covers[best] = 0
        budget -= wasted[best]
    return chosen, 1 - float(missed.sum())


def _cover(
    trial: Trial, matches: Matches, records: int, scale: float, max_block: int
) -> tuple[Floats, float]:
    """Each match's chance to meet through a key, and the other candidates that a record gets."""
    codes = trial.codes()
    shares = (codes[matches.left] == codes[matches.right]) & (codes[matches.left] > 0)
    # A block of two or three may be one entity, so only its further members are scaled up.
    largest = 3 + (max_block - 3) / min(scale, max_block) if scale > 1 else max_block
    full = trial.sizes > largest
    open_pairs = (trial.sizes * (trial.sizes - 1) // 2)[~full].sum()
    if full.any():
        sizes = trial.block_sizes()[matches.left]
        overflowed = sizes > largest
    else:
        sizes, overflowed = np.ones(len(shares), np.intp), np.zeros(len(shares), bool)
    others = max(open_pairs - matches.in_sample[shares & ~overflowed].sum(), 0)
    waste = min(others * scale, records * max_block / 2) + trial.sizes[full].sum() * WINDOW_COST
    in_window = np.minimum(WINDOW_COST / (sizes * scale + 1), 1)
    return shares * np.where(overflowed, in_window, 1), float(waste / records)
