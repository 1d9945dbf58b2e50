"""Correcting a model's weights and cutoff by stewards' answers.

The queue asks about pairs that the model doubts, so the answers are no sample of the matches, and
counting them into m and u would bias both. A logistic regression is not biased by that, as long as
it is given all that the choice rested on: how the pair compares, the records around it and the kind
of question. So it gets terms for the last two, which take up what is peculiar to the questions,
and only the rest corrects the model. It starts from the weights that were learned without labels,
and moves them only as far as the answers insist.

Answers about doubtful pairs are about half "yes" however those compare, so by themselves they
flatten the weights, and spoil pairs that were never in doubt. So a sample of the candidates counts
as well, as *anchors*. Each has the chance that the model gives it already, so it pulls only once
the answers have moved it. As sure answers, they would shift the model all by themselves.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np
from msgspec import json
from msgspec.structs import replace

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.engine.views import ReviewKind
from stream_dq.learn.model.blocking import Floats, Indexes
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.readings import standardize_records
from stream_dq.learn.model.text_design import Mask
from stream_dq.match.comparisons import BANDS, Comparer
from stream_dq.match.matcher import MATCH, Matcher
from stream_dq.match.trained import Corrections, read_trained
from stream_dq.match.weights import level_bits, midpoints
from stream_dq.records import BIT, Change, Profile
from stream_dq.spec.model import Spec

TRUST = 0.5
"""The share of a weight that answers bear out, since comparisons are never quite independent."""
CUTOFF_SPREAD, LEVEL_SPREAD = 2.0, 0.7
"""How many bits each is expected to be out."""
SCALE_SPREAD, SURROUNDINGS_SPREAD = 0.2, 0.5
"""The same as a share, for all of a comparison's levels and for the surroundings."""
QUESTIONS = get_args(ReviewKind)
QUESTION_SPREADS = np.array([3.0 if kind == "refused" else 0.7 for kind in QUESTIONS])
"""In bits. Only a refusal rests on much that the weights and the surroundings do not show."""
FOLDS = 10
REACH = 8
"""An anchor is at most this many bits under the cutoff."""
ANCHOR_WEIGHT = 40
"""The anchors on each side of an even chance count for this many answers at most."""
MOST_ANCHORS = 5_000
MOST_CANDIDATES = 100_000
HOPELESS = 12
"""Most candidates are this far under the cutoff, and their tiny chances must not add up."""

ProfilePair = tuple[Profile, Profile]
Decision = Answer[Change]


class Agreement(NamedTuple):
    """How many answers a model gets right. For `after`, each was left out of the fit in turn."""

    answers: int
    before: int
    after: int


class AnswerFit:
    """Fits on creation, always from the uncorrected weights, so fitting twice changes nothing."""

    def __init__(
        self, spec: Spec, answers: Sequence[Answer[Profile]], candidates: Sequence[ProfilePair] = ()
    ) -> None:
        self._earlier = Matcher(spec)
        self._matcher = Matcher(with_corrections(spec, Corrections()))
        comparisons = self._matcher.settings.comparisons
        self._cutoff = self._matcher.settings.match_cutoff
        self._levels = [(n, level.test) for n, c in comparisons.items() for level in c.levels]
        self._basis = self._free_directions(spec)
        pairs = [(each.left, each.right) for each in answers]
        rows, bits, usable = self._rows(pairs)
        around = np.array([each.surroundings for each in answers], float)
        kinds = np.array([[e.question == kind for e in answers] for kind in QUESTIONS], float)
        terms = np.column_stack([rows, QUESTION_SPREADS * kinds.T, SURROUNDINGS_SPREAD * around])
        known, same = bits + around, np.array([each.same for each in answers], float)

        anchor_rows, anchor_bits = self._anchors(candidates)
        anchor_terms = np.pad(anchor_rows, [(0, 0), (0, terms.shape[1] - rows.shape[1])])
        weight = _shared_weight(anchor_bits > 0) + _shared_weight(anchor_bits <= 0)
        believed = chance(TRUST * anchor_bits)

        def fit(shown: Mask) -> list[Floats]:
            given = TRUST * np.vstack([terms[shown], anchor_terms])
            yes = np.append(same[shown], weight * believed)
            no = np.append(1 - same[shown], weight * (1 - believed))
            zeros, offset = np.zeros(terms.shape[1]), TRUST * np.append(known[shown], anchor_bits)
            return np.split(logistic(given, yes, no, zeros, zeros + 1, offset), [rows.shape[1]])

        self._fitted, peculiar = fit(usable)
        for fold in range(FOLDS):
            left_out = np.arange(len(same)) % FOLDS == fold
            bits[left_out] += rows[left_out] @ fit(usable & ~left_out)[0]
        verdicts = _matches(self._earlier, pairs), bits >= self._cutoff
        right = (int((each == same)[usable].sum()) for each in verdicts)
        self.agreement = Agreement(int(usable.sum()), *right)
        self.corrections = self._corrections(peculiar)
        self.spec = with_corrections(spec, self.corrections)

    def _corrections(self, peculiar: Floats) -> Corrections:
        *levels, shift = np.round(self._basis @ self._fitted, 2).tolist()
        corrected: dict[str, dict[str, float]] = {}
        for (name, test), change in zip(self._levels, levels, strict=True):
            if change:
                corrected.setdefault(name, {})[test] = change
        bits = np.round(QUESTION_SPREADS * peculiar[:-1], 2).tolist()
        questions = zip(QUESTIONS, bits, strict=True)
        return Corrections(self.agreement.answers, shift, corrected, dict(questions))

    def qualities(self, pairs: Sequence[ProfilePair]) -> tuple[Quality, Quality]:
        """Before and after, if these candidates match with the chances that the fit gives them.

        Whole weights are taken, as in learning: with `TRUST`, sure matches would seem doubtful.
        """
        pairs = self._within(HOPELESS, pairs)
        rows, bits, _ = self._rows(pairs)
        chances = chance(bits + rows @ self._fitted)

        def quality(matcher: Matcher) -> Quality:
            taken = _matches(matcher, pairs)
            if not taken.any():
                return Quality()
            correct = chances[taken].sum()
            precision, recall = (round(float(correct / n), 3) for n in (taken.sum(), chances.sum()))
            return Quality(precision, recall)

        return quality(self._earlier), quality(Matcher(self.spec))

    def _anchors(self, candidates: Sequence[ProfilePair]) -> tuple[Floats, Floats]:
        near = self._within(REACH, candidates)
        rows, bits, usable = self._rows(near[:: len(near) // MOST_ANCHORS + 1])
        return rows[usable], bits[usable]

    def _within(self, bits: float, pairs: Sequence[ProfilePair]) -> list[ProfilePair]:
        """Those whose uncorrected weight is no further than this under the cutoff."""
        if not pairs:
            return []
        weights = self._matcher.score(*_listed(pairs), ignore_keys=True).weight
        return list(compress(pairs, weights / BIT > self._cutoff - bits))

    def _free_directions(self, spec: Spec) -> Floats:
        """A row for each level and one for the cutoff. Each column is a way for them to be out.

        A level may be out by itself, or with the rest of its comparison. What the spec pins stays.
        """
        comparisons = self._matcher.settings.comparisons
        pinned = {
            (name, level.test)
            for name, comparison in spec.match.comparisons.items()
            for level in comparison.levels
            if level.weight is not None or (level.m and level.u)
        }
        is_free = np.array([*(e not in pinned for e in self._levels), spec.match.prior is None])
        scales = np.zeros((len(is_free), len(comparisons)))
        for column, (name, comparison) in enumerate(comparisons.items()):
            bits = np.array([level_bits(level) for level in comparison.levels])
            rows = [at for at, (own, _) in enumerate(self._levels) if own == name]
            # A title's levels carry the prior, so they turn about their middle.
            scales[rows, column] = SCALE_SPREAD * (bits - bits.mean() * comparison.graded)
        alone = np.diag([*[LEVEL_SPREAD] * len(self._levels), CUTOFF_SPREAD])
        return np.asarray(np.hstack([alone, scales]) * is_free[:, None])

    def _rows(self, pairs: Sequence[ProfilePair]) -> tuple[Floats, Floats, Mask]:
        """Each pair's row, its uncorrected weight, and whether a probabilistic pass gave that."""
        rows, usable = np.zeros((len(pairs), len(self._basis))), np.zeros(len(pairs), bool)
        if not pairs:
            return rows @ self._basis, np.zeros(0), usable
        scores = self._matcher.score(*_listed(pairs), ignore_keys=True)
        for index, comparer, cells in self._matcher.cells(*_listed(pairs)):
            own = np.flatnonzero(scores.pass_index == index)
            columns = [at for n in comparer.comparisons for at in self._columns_of(n)]
            rows[np.ix_(own, np.array(columns))] = _levels_reached(comparer, cells[own])
            rows[own, -1] = usable[own] = True
        return rows @ self._basis, scores.weight / BIT, usable

    def _columns_of(self, comparison: str) -> list[int]:
        return [at for at, (name, _) in enumerate(self._levels) if name == comparison]


def corrected_by(decisions: Sequence[Decision], spec: Spec, sample: Sequence[Change]) -> Spec:
    if not decisions:
        return spec
    matcher = Matcher(spec)
    records = [record for each in decisions for record in (each.left, each.right)]
    profiles = iter(standardize_records(spec, matcher.parts, records))
    answers = [Answer(next(profiles), next(profiles), *each[2:]) for each in decisions]
    return AnswerFit(spec, answers, _candidates(spec, matcher, sample)).spec


def _candidates(spec: Spec, matcher: Matcher, records: Sequence[Change]) -> list[ProfilePair]:
    """Each record with the one before it in each of its blocks, which is a fair part of them."""
    profiles = standardize_records(spec, matcher.parts, records)
    exclusive = {name for name, source in spec.sources.items() if source.duplicate_free}
    last: dict[bytes, int] = {}
    pairs: dict[tuple[int, int], None] = {}
    for at, keys in enumerate(matcher.keys(profiles)):
        for key in keys:
            other, last[key] = last.get(key, at), at
            if other != at and not {records[at].source} & {records[other].source} & exclusive:
                pairs[other, at] = None
    some = list(pairs)[:: len(pairs) // MOST_CANDIDATES + 1]
    return [(profiles[left], profiles[right]) for left, right in some]


def with_corrections(spec: Spec, corrections: Corrections) -> Spec:
    """A spec that names no file of trained numbers gets one."""
    name = spec.match.trained or f"{spec.name}.trained.json"
    trained = replace(read_trained(spec), corrections=corrections)
    text = json.format(json.encode(trained), indent=1).decode() + "\n"
    return replace(spec, match=replace(spec.match, trained=name), files=spec.files | {name: text})


def _shared_weight(anchors: Mask) -> Floats:
    return np.asarray(anchors * min(ANCHOR_WEIGHT / max(anchors.sum(), 1), 1.0), float)


def _levels_reached(comparer: Comparer, cells: Indexes) -> Floats:
    """1 at each level that a pair reaches. A graded one shares that between its two nearest."""
    reached = np.zeros((len(cells), comparer.rows))
    np.put_along_axis(reached, cells // BANDS, 1, axis=1)
    for column, name in enumerate(comparer.comparisons):
        if name in comparer.limits:
            points, own = midpoints(comparer.limits[name])[::-1], cells[:, column]
            for at, level in enumerate(np.eye(len(points))[::-1], comparer.first_row[name]):
                reached[:, at] = np.interp(own % BANDS / (BANDS - 1), points, level) * (own > 0)
    return reached[:, 1:]


def _listed(pairs: Sequence[ProfilePair]) -> tuple[list[Profile], Indexes, Indexes]:
    rows: dict[Profile, int] = {}
    ends = np.array([rows.setdefault(profile, len(rows)) for pair in pairs for profile in pair])
    return list(rows), ends[::2], ends[1::2]


def _matches(matcher: Matcher, pairs: Sequence[ProfilePair]) -> Mask:
    if not pairs:
        return np.zeros(0, bool)
    return np.asarray(matcher.score(*_listed(pairs), ignore_keys=True).verdict == MATCH)
