"""Fitting a model to answers: one logistic regression, over every column.

Questions are about pairs in doubt, so the answers are no sample of the matches, and counting them
into m and u would bias both. A regression is not biased by that. But such answers say nothing of
the pairs that were never in doubt, so some of the sample's other pairs count too, each with the
chance that the uncorrected model gives it. Together they weigh as much as a few answers, which
keeps a run of noes from moving the cutoff far beyond the pairs that were asked about.

A model is fitted and judged by its clusters. Most pairs decide nothing, because stronger ones join
their records anyway or keep them apart, so only the pairs that have a stake are looked at.

Every fit starts from the uncorrected model, so it depends only on the records and the answers.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.clusters import NO_RIVAL, Standing, between, resolved
from stream_dq.learn.model.evidence import Compared, Evidence
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.outcome import as_text
from stream_dq.learn.model.terms import FIXED, Terms
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import ADDED, Corrections, read_trained
from stream_dq.records import Change, Ref
from stream_dq.spec.model import Spec

TRUST = 0.75
"""The share of a weight that answers bear out, since comparisons are never quite independent."""
UNASKED_PAIRS, UNASKED_WEIGHT = 600, 10
"""How many unasked pairs a fit takes, and as how many answers the matches among them count."""
SLIPS = 0.05
"""The share of answers that are taken to be mistakes."""
REFITS = 2
"""Each weighs the likely mistakes by the fit before."""
MOST_ADDED, LEAST_EFFECT = 6, 0.25
"""Added comparisons cost time, so few are kept, and each must move doubtful pairs by these bits."""
MOST_KEYS = 3
MOST_ANSWERS = 5_000
"""More, from a truth file, would only take longer to fit."""
CLEAR_GAIN = 1.5
"""In standard deviations, which leaves one chance in fifteen of a loss."""
VOTE = 3.0
"""In log2 odds, what an answer about one pair says of a change, whose other pairs may differ."""
NOTABLY_LESS = 0.7
"""A scale that is worth telling the user of."""


class Agreement(NamedTuple):
    """How many answers the clusters bear out. For `after`, each was left out of the fit in turn."""

    answers: int
    before: int
    after: int


class Outlook(NamedTuple):
    """For each pair of the sample, how much an answer is needed."""

    odds: Floats
    """The log2 odds of a match."""
    doubt: Floats
    unchecked: Floats
    """Its share of the pairs of records that a fit would change, less what answers have settled."""


class Fit(NamedTuple):
    spec: Spec
    """With new corrections if the answers prefer them, or else as it was."""
    is_better: bool
    corrections: Corrections
    agreement: Agreement
    outlook: Outlook
    gained: int
    lost: int
    """The sample's pairs of records that the new numbers would join, and would part."""

    def changes(self) -> Iterator[str]:
        """What the new numbers do differently, in sentences."""
        yield f"Pairs of records that it joins: {self.gained:,}. That it parts: {self.lost:,}."
        if added := [name.removeprefix(ADDED) for name in self.corrections.comparisons]:
            yield f"It adds plain comparisons of: {', '.join(added)}."
        scales = self.corrections.scales
        if weakened := [name for name, scale in scales.items() if scale < NOTABLY_LESS]:
            yield f"These comparisons count for less: {', '.join(weakened)}."
        for key in self.corrections.keys:
            yield f"The new key {key} finds matches that no other key found."


class _Model(NamedTuple):
    weights: Floats
    bits: Floats
    """For each pair, its weight above the cutoff."""
    standing: Standing

    @property
    def odds(self) -> Floats:
        """The part of a pair's weight that is trusted, less what its rivals take."""
        return np.asarray(TRUST * self.bits - np.log2(1 + self.rival_odds.sum(axis=0)))

    @property
    def rival_odds(self) -> Floats:
        rivals = self.standing.rivals
        return np.where(rivals == NO_RIVAL, 0, np.exp2(TRUST * self.bits[rivals].clip(-60, 60)))


class Learner:
    """Compares a sample's pairs once, and can then be fitted to any answers about its records."""

    def __init__(self, spec: Spec, records: Sequence[Change]) -> None:
        by_ref = {Ref(each.source, each.id): each for each in records}
        self.refs = sorted(by_ref)
        self._places = {ref: at for at, ref in enumerate(self.refs)}
        self._spec, self._records = spec, [by_ref[ref] for ref in self.refs]
        self._untaught = with_corrections(spec, Corrections())
        self._real_clusters: dict[bool, Indexes] = {}
        self._evidence = Evidence(self._untaught, self._records)
        self.pairs = pairs = self._evidence.pairs
        self._uncorrected = self._clusters(pairs.bits, pairs.is_keyed)
        first = self._model(pairs, np.zeros(0), pairs.bits, self._uncorrected)
        doubt = _doubt(first.odds, first.standing.stake)
        self.outlook = Outlook(first.odds, doubt, np.zeros(len(doubt)))
        """By the uncorrected model."""
        self._terms = Terms(spec, self._evidence, doubt)
        self._rows = self._terms.rows(pairs)

    def fit(self, answers: Sequence[Answer]) -> Fit:
        """Answers about other records are left out. Of two about one pair, the later counts."""
        said = {}
        for answer in answers:
            ends = [self._places.get(Ref(each.source, each.id), -1) for each in answer[:2]]
            if min(ends) >= 0:
                said[min(ends), max(ends)] = answer.same
        pairs, rows, asked = self._with_pairs(list(said))
        same = np.array(list(said.values()), bool)[pairs.is_weighed[asked]]
        asked = asked[pairs.is_weighed[asked]]

        first = self._model(pairs, self._terms.neutral, pairs.bits, self._uncorrected)
        regression = _Regression(self._terms, first, rows, asked, same)
        new, _ = regression.refit(first, np.ones(len(asked)))
        new = self._model(pairs, new.weights, new.bits, self._clusters(new.bits, pairs.is_keyed))
        regression.drop_idle_comparisons(new)
        for _ in range(REFITS):
            new, held_out = regression.refit(new, _credit(new.odds[asked], same))
        keys, is_found = self._keys_to_add(pairs, new.odds >= 0, asked, same)
        corrections = self._corrections(new.weights, keys, len(asked))

        taught, now = with_corrections(self._spec, corrections), self._clusters(new.bits, is_found)
        # If the numbers in use know of more than these answers, it is they that must be beaten.
        in_use_knows_more = read_trained(self._spec).corrections.answers > len(asked)
        old = self._resolved(in_use=True) if in_use_knows_more else self._uncorrected
        was_right = _is_joined(old, pairs)[asked] == same
        is_right = _is_joined(self._clusters(held_out, is_found), pairs)[asked] == same
        agreement = Agreement(len(asked), int(was_right.sum()), int(is_right.sum()))
        won, lost = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
        changes_between = partial(_Changes, pairs, asked, same, meant=now)
        changes = changes_between(old, now)
        # The clusters are only estimated, so a small lead is not worth the risk of unseen harm.
        is_better = won - lost >= len(asked) ** 0.5 and changes.are_a_gain(won, lost)
        if is_better:  # Records that fit two entities can make the real clusters differ much.
            before = self._resolved(in_use=in_use_knows_more)
            changes = changes_between(before, resolved(taught, self._records))
            is_better = changes.are_a_gain(won, lost)

        new, own = self._model(pairs, new.weights, new.bits, now), slice(len(self._rows))
        doubt = _doubt(new.odds, np.maximum(first.standing.stake, new.standing.stake))
        outlook = Outlook(new.odds[own], doubt[own], changes.unchecked[own])
        spec = taught if is_better else self._spec
        return Fit(spec, is_better, corrections, agreement, outlook, changes.gained, changes.lost)

    def answers_from(self, truth: Mapping[tuple[str, str], str]) -> Iterator[Answer]:
        """What the truth says of the pairs with a stake, if it labels both their records."""
        entities = [truth.get((e.source, e.id)) or truth.get(("", e.id)) for e in self.refs]
        entity, pairs = encode([each or "" for each in entities]), self.pairs
        left, right = entity[pairs.left], entity[pairs.right]
        for pair in drawn(self.outlook.doubt * (left > 0) * (right > 0), 0)[:MOST_ANSWERS]:
            one, other = self._records[pairs.left[pair]], self._records[pairs.right[pair]]
            yield Answer(one, other, bool(left[pair] == right[pair]))

    def _with_pairs(self, wanted: list[tuple[int, int]]) -> tuple[Compared, Floats, Indexes]:
        """The sample's pairs and rows with any of these that it lacks, and where these stand."""
        count, pairs, rows = len(self.refs), self.pairs, self._rows
        codes = np.array([left * count + right for left, right in wanted], np.intp)
        if len(missing := np.setdiff1d(codes, pairs.left * count + pairs.right)):
            more = self._evidence.compare(*np.divmod(missing, count))
            pairs = Compared._make(map(np.concatenate, zip(pairs, more, strict=True)))
            rows = np.vstack([rows, self._terms.rows(more)])
        known = pairs.left * count + pairs.right
        order = np.argsort(known)
        return pairs, rows, order[np.searchsorted(known[order], codes)]

    def _clusters(self, bits: Floats, is_found: Mask) -> Indexes:
        """By the sample's own pairs alone, so that asking about another changes no cluster."""
        pairs, own = self.pairs, slice(len(self.pairs.bits))
        return self._evidence.clusterer.clusters(pairs.left, pairs.right, bits[own], is_found[own])

    def _model(self, pairs: Compared, weights: Floats, bits: Floats, clusters: Indexes) -> _Model:
        standing = self._evidence.clusterer.standing(pairs.left, pairs.right, bits, clusters)
        return _Model(weights, bits, standing)

    def _resolved(self, *, in_use: bool) -> Indexes:
        """The real clusters, by the numbers in use or else by the uncorrected ones."""
        if in_use not in self._real_clusters:
            spec = self._spec if in_use else self._untaught
            self._real_clusters[in_use] = resolved(spec, self._records)
        return self._real_clusters[in_use]

    def _keys_to_add(
        self, pairs: Compared, is_match: Mask, asked: Indexes, same: Mask
    ) -> tuple[list[str], Mask]:
        """The keys that find most of the matches that no key finds, and all that is then found.

        The model never saw such pairs, so the answers about them must bear it out first.
        """
        is_found, keys = pairs.is_keyed.copy(), list[str]()
        checked = same[(is_match & ~is_found)[asked]]
        if checked.sum() <= (~checked).sum():
            return keys, is_found
        finders = {}
        for pair in np.flatnonzero(is_match & ~is_found):
            finders[pair] = self._evidence.spare_keys_shared(pairs.left[pair], pairs.right[pair])
        while len(keys) < MOST_KEYS and any(finders.values()):
            finds = Counter(key for own in finders.values() for key in sorted(own))
            keys.append(finds.most_common(1)[0][0])
            for pair in [pair for pair, own in finders.items() if keys[-1] in own]:
                is_found[pair] = True
                del finders[pair]
        return keys, is_found

    def _corrections(self, weights: Floats, keys: list[str], answers: int) -> Corrections:
        """With the counts of just those values that it reads."""
        corrections = replace(self._terms.corrections(weights), answers=answers, keys=tuple(keys))
        read = Matcher(with_corrections(self._spec, corrections)).counts
        words = {value: each for value, each in self._evidence.words.items() if value in read.words}
        grams = {value: each for value, each in self._evidence.grams.items() if value in read.grams}
        return replace(corrections, words=words, grams=grams)


class _Regression:
    def __init__(
        self, terms: Terms, first: _Model, rows: Floats, asked: Indexes, same: Mask
    ) -> None:
        self._terms, self._first, self._rows = terms, first, rows
        self._asked, self._same = asked, same
        self._start, self._spread = terms.start.copy(), terms.spread.copy()

    def refit(self, last: _Model, credit: Floats) -> tuple[_Model, Floats]:
        """Also gives each pair's bits, with those of an answer as if it had not been given."""
        unasked, weight, believed = self._unasked(last)
        taken, own = np.append(unasked, self._asked), slice(len(unasked), None)
        yes = np.append(weight * believed, credit * self._same)
        no = np.append(weight * (1 - believed), credit * ~self._same)
        # A pair with a rival teaches only by how it differs from that rival.
        rows, rival_odds = self._rows[taken], last.rival_odds[:, taken]
        for rival, odds in zip(last.standing.rivals[:, taken], rival_odds, strict=True):
            rows -= (odds / (1 + rival_odds.sum(axis=0)))[:, None] * self._rows[rival]
        rows *= TRUST
        offset, ordered = last.odds[taken] - rows @ last.weights, self._terms.ordered
        weights = logistic(rows, yes, no, self._start, self._spread, offset, ordered, last.weights)
        weights = np.where(self._spread == FIXED, self._start, weights)
        bits = self._first.bits + self._rows @ (weights - self._first.weights)

        # One step of Newton's method takes each answer out of the fit again.
        fitted, ln2 = chance(rows @ weights + offset), np.log(2)
        curve = ln2**2 * (yes + no) * fitted * (1 - fitted)
        covariance = np.linalg.inv((rows.T * curve) @ rows + np.diag(self._spread**-2.0))
        variance = (rows[own] @ covariance * rows[own]).sum(axis=1)
        pull = ln2 * credit * (self._same - fitted[own])
        held_out = bits.copy()
        held_out[self._asked] -= variance * pull / (1 - variance * curve[own]) / TRUST
        return _Model(weights, bits, last.standing), held_out

    def drop_idle_comparisons(self, model: _Model) -> None:
        doubt, effects = _doubt(model.odds, model.standing.stake), {}
        for name in self._terms.added:
            columns = self._terms.columns[name]
            bits = self._rows[:, columns] @ model.weights[columns]
            effects[name] = np.sqrt(np.cov(bits, aweights=doubt, ddof=0))
        for rank, name in enumerate(sorted(effects, key=lambda name: -effects[name])):
            if rank >= MOST_ADDED or effects[name] < LEAST_EFFECT:
                self._start[self._terms.columns[name]] = 0
                self._spread[self._terms.columns[name]] = FIXED

    def _unasked(self, last: _Model) -> tuple[Indexes, Floats, Floats]:
        """Some pairs with a stake, what each counts for, and its uncorrected chance."""
        believed, now = chance(last._replace(bits=self._first.bits).odds), chance(last.odds)
        size = np.sqrt(np.maximum(self._first.standing.stake, last.standing.stake))
        # Pairs in doubt, and those on which the two models differ, are drawn most often.
        need = size * (now * (1 - now) + np.abs(believed - now) + 0.05 * now + 0.002)
        rate = (need * UNASKED_PAIRS / (need.sum() or 1)).clip(max=1)
        taken = np.flatnonzero(np.random.default_rng(0).random(len(rate)) < rate)
        weight = UNASKED_WEIGHT / max(float(size @ believed), 1) * size[taken] / rate[taken]
        return taken, weight, believed[taken]


class _Changes:
    """A change joins or parts two groups of records, each of which both clusterings keep whole."""

    def __init__(
        self,
        pairs: Compared,
        asked: Indexes,
        same: Mask,
        old: Indexes,
        new: Indexes,
        *,
        meant: Indexes,
    ) -> None:
        """`meant` are the clusters that the fit expects to get."""
        is_joined = _is_joined(new, pairs)
        changed = np.flatnonzero(is_joined != _is_joined(old, pairs))
        group = np.unique(old * len(old) + new, return_inverse=True)[1]
        first, change, self._sizes = between(group, pairs.left[changed], pairs.right[changed])
        self.gained = int(self._sizes @ is_joined[changed[first]])
        self.lost = int(self._sizes.sum()) - self.gained
        self._is_meant = (_is_joined(meant, pairs) == is_joined)[changed[first]]
        votes = np.zeros(len(is_joined))
        votes[asked] = np.where(is_joined[asked] == same, 1, -1)
        self._odds = VOTE * np.bincount(change, votes[changed]).astype(float)
        unchecked = self._sizes * chance(-np.abs(self._odds)) / np.bincount(change)
        self.unchecked = np.zeros(len(votes))
        self.unchecked[changed] = unchecked[change]

    def are_a_gain(self, won: int, lost: int) -> bool:
        """Whether they clearly put more pairs of records right than wrong.

        A change that no answer is about is right as often as the new model won on held-out answers,
        or as seldom, if the fit did not mean it.
        One very large change makes the sum uncertain, until it has been asked about.
        """
        rate, is_unchecked = (won + 1) / (won + lost + 2), self._odds == 0
        right = np.where(is_unchecked, np.where(self._is_meant, rate, 1 - rate), chance(self._odds))
        gain = (2 * right - 1) @ self._sizes
        variance = 4 * right * (1 - right) @ self._sizes**2
        variance += 4 * rate * (1 - rate) / (won + lost + 3) * (is_unchecked @ self._sizes) ** 2
        return bool(gain > CLEAR_GAIN * np.sqrt(variance))


def drawn(interest: Floats, seed: int) -> Indexes:
    """Those of any interest, in a random order in which twice the interest is twice the chance."""
    some = np.flatnonzero(interest)
    return some[np.argsort(np.random.default_rng(seed).exponential(1 / interest[some]))]


def _is_joined(clusters: Indexes, pairs: Compared) -> Mask:
    return np.asarray(clusters[pairs.left] == clusters[pairs.right])


def _doubt(odds: Floats, stake: Floats) -> Floats:
    """A large cluster's link matters more, but teaches no more. The root is between the two."""
    return np.asarray(chance(odds) * chance(-odds) * np.sqrt(stake))


def _credit(odds: Floats, same: Mask) -> Floats:
    """The chance that each answer is no mistake, so that one slip cannot bend the whole model."""
    expected = chance(np.where(same, odds, -odds))
    return np.asarray(expected * (1 - SLIPS) / (expected * (1 - SLIPS) + (1 - expected) * SLIPS))


def with_corrections(spec: Spec, corrections: Corrections) -> Spec:
    """A spec that names no file of trained numbers gets one."""
    name = spec.match.trained or f"{spec.name}.trained.json"
    trained = replace(read_trained(spec), corrections=corrections)
    files = spec.files | {name: as_text(trained)}
    return replace(spec, match=replace(spec.match, trained=name), files=files)
