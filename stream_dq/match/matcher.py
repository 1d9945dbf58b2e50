"""A spec's matching, compiled: keys for a profile, and a weight and a verdict for a pair."""

from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_dq.errors import SpecError
from stream_dq.match.comparisons import Comparer
from stream_dq.match.constraints import Constraints
from stream_dq.match.keys import Keys
from stream_dq.match.language import Compiler, located
from stream_dq.match.pairs import Pairs, ordered_pairs
from stream_dq.match.passes import Probabilistic, Scorer, make_scorer
from stream_dq.match.plan import complete, prior_bits, with_additions
from stream_dq.match.trained import read_trained
from stream_dq.records import BIT, Profile
from stream_dq.spec.matching import Pass
from stream_dq.spec.model import Spec

NO_LINK, CLERICAL, MATCH = 0, 1, 2
NO_PASS_WEIGHT = -300 * BIT
"""The weight of a pair to which no pass applies."""
_ORDER_LENGTH = 64


class Scores(NamedTuple):
    """One row a pair."""

    weight: NDArray[np.int32]
    """The log2 odds of a match, times BIT."""
    verdict: NDArray[np.uint8]
    pass_index: NDArray[np.intp]
    weights: NDArray[np.int16]
    """The shares of the weight, following `weight_names`. They sum to it."""


class _Pass(NamedTuple):
    keys: Keys
    scorer: Scorer


class Matcher:
    def __init__(self, spec: Spec) -> None:
        trained = read_trained(spec)
        self.settings = with_additions(complete(spec, trained), trained.corrections)
        """The spec's matching with nothing left out."""
        self.corrections = trained.corrections
        self._prior = prior_bits(self.settings, trained)
        compiler, unused = (Compiler(spec, self.settings, trained) for _ in range(2))
        # What is switched off is checked too, but adds nothing to the profile.
        for name in self.settings.tests:
            unused.test(name)
        Comparer(unused, self.settings.comparisons)
        for each in self.settings.passes:
            if not each.enabled:
                self._compile(unused, each)
        enabled = [each for each in self.settings.passes if each.enabled]
        if not enabled:
            raise SpecError("every pass is switched off. Set enabled = true on one.")
        self._passes = [self._compile(compiler, each) for each in enabled]
        self._keys = Keys(compiler, [key for each in enabled for key in each.keys])
        self._constraints = Constraints(compiler, self.settings.constraints or {})
        self.parts, self.counts = tuple(compiler.parts), compiler.counts
        self.pass_names = tuple(each.name for each in enabled)
        self.weight_names = tuple(
            dict.fromkeys(name for each in self._passes for name in each.scorer.names)
        )

    def keys(self, profiles: Sequence[Profile]) -> list[list[bytes]]:
        return self._keys.hashed(profiles)

    def describe_keys(self, profile: Profile) -> dict[bytes, str]:
        return self._keys.described(profile)

    def order(self, profile: Profile) -> str:
        """Where a profile stands in an overflowed block: near those that start alike."""
        return " ".join([part[:24] for part in profile if part])[:_ORDER_LENGTH]

    def marks(self, profile: Profile) -> tuple[str, ...]:
        return self._constraints.marks(profile)

    def marks_of(self, profiles: Sequence[Profile]) -> list[tuple[str, ...]]:
        return self._constraints.marks_of(profiles)

    def conflict(self, left: Set[str], right: Set[str]) -> str | None:
        return self._constraints.conflict(left, right) if left and right else None

    def score(
        self,
        profiles: Sequence[Profile],
        left: NDArray[np.integer[Any]],
        right: NDArray[np.integer[Any]],
        *,
        ignore_keys: bool = False,
    ) -> Scores:
        """Score pairs that share a key. With several passes, each judges those of its own keys."""
        pairs = ordered_pairs(profiles, left, right)
        if len(self._passes) > 1:
            return self._best_of_passes(pairs, ignore_keys)
        shares, verdict = self._passes[0].scorer.score(pairs)
        weight = shares.sum(axis=1, dtype=np.int32)
        return Scores(weight, verdict, np.zeros(len(pairs), np.intp), _narrow(shares))

    def cells(
        self, profiles: Sequence[Profile], left: NDArray[np.intp], right: NDArray[np.intp]
    ) -> Iterator[tuple[int, Comparer, NDArray[np.intp]]]:
        """For each probabilistic pass: its index, its comparer, and the cells that pairs reach."""
        pairs = ordered_pairs(profiles, left, right)
        for index, (_, scorer) in enumerate(self._passes):
            if isinstance(scorer, Probabilistic):
                yield index, scorer.comparer, scorer.comparer.cells(pairs)

    def _best_of_passes(self, pairs: Pairs, ignore_keys: bool) -> Scores:
        best = Scores(
            np.full(len(pairs), NO_PASS_WEIGHT, np.int32),
            np.zeros(len(pairs), np.uint8),
            np.zeros(len(pairs), np.intp),
            np.zeros((len(pairs), len(self.weight_names)), np.int16),
        )
        for index, (keys, scorer) in enumerate(self._passes):
            applies = np.ones(len(pairs), bool) if ignore_keys else _share_a_key(keys, pairs)
            if self.settings.mode == "dependent":
                applies &= best.verdict != MATCH
            rows = np.flatnonzero(applies)
            shares, verdict = scorer.score(pairs.subset(rows))
            weight, so_far = shares.sum(axis=1), best.verdict[rows]
            better = (verdict > so_far) | ((verdict == so_far) & (weight > best.weight[rows]))
            rows = rows[better]
            best.weight[rows], best.verdict[rows] = weight[better], verdict[better]
            best.pass_index[rows], best.weights[rows] = index, 0
            columns = [self.weight_names.index(name) for name in scorer.names]
            best.weights[np.ix_(rows, columns)] = _narrow(shares[better])
        return best

    def _compile(self, compiler: Compiler, settings: Pass) -> _Pass:
        with located(f'pass "{settings.name}"'):
            scorer = make_scorer(compiler, self.settings, self._prior, settings)
            return _Pass(Keys(compiler, settings.keys), scorer)


def _share_a_key(keys: Keys, pairs: Pairs) -> NDArray[np.bool_]:
    left, right = pairs.left.tolist(), pairs.right.tolist()
    used = list({*left, *right})
    texts = keys.texts([pairs.profiles[at] for at in used])
    held = dict(zip(used, map(set, texts), strict=True))
    ends = zip(left, right, strict=True)
    return np.array([not held[a].isdisjoint(held[b]) for a, b in ends], bool)


def _narrow(shares: NDArray[np.int32]) -> NDArray[np.int16]:
    return np.maximum(shares, NO_PASS_WEIGHT).astype(np.int16)
