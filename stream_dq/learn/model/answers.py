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
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.clusters import NO_RIVAL, Standing, between, resolved
from stream_dq.learn.model.evidence import Compared, Evidence
from stream_dq.learn.model.logistic import LN2, chance, logistic
from stream_dq.learn.model.outcome import as_text
from stream_dq.learn.model.terms import FIXED, Terms
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import ADDED, Corrections, read_trained
from stream_dq.records import Change, Ref
from stream_dq.spec.model import Spec

TRUST = 0.6
"""The share of a weight that answers bear out, since comparisons are never quite independent."""
UNASKED_PAIRS, UNASKED_WEIGHT = 600, 4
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
QUESTIONS, QUESTION_POOL = 15, 2000
"""How many questions a fit proposes, and from about how many doubtful pairs."""
CLEAR_LEAD = 0.7
"""Times the root of the answers: how many more of them a new model must get right. The clusters
are only estimated, so a smaller lead is not worth the risk of unseen harm."""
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
    telling: list[int]
    """A few pairs whose answers would teach most, the best first."""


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


class _Answered(NamedTuple):
    """The sample's pairs, followed by any others that answers are about."""

    pairs: Compared
    rows: Floats
    asked: Indexes
    same: Mask

    def are_borne_out(self, clusters: Indexes) -> Mask:
        return np.asarray(_is_joined(clusters, self.pairs)[self.asked] == self.same)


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
        self._terms = Terms(spec, self._evidence, _doubt(first.odds, first.standing.stake))
        self._rows = self._terms.rows(pairs)
        unanswered = _Regression(self._terms, first, self._answered([]))
        self.outlook = unanswered.outlook(first, np.zeros(len(pairs.bits)))
        """By the uncorrected model."""

    def fit(self, answers: Sequence[Answer]) -> Fit:
        """Answers about other records are left out. Of two about one pair, the later counts."""
        answered = self._answered(answers)
        regression, new = self._regress(answered)
        keys, is_found = self._keys_to_add(answered, new.odds >= 0)
        corrections = self._corrections(new.weights, keys, len(answered.asked))
        taught = with_corrections(self._spec, corrections)
        clusters = self._clusters(new.bits, is_found)
        held_out = self._clusters(regression.held_out_bits, is_found)
        agreement, changes, is_better = self._judge(answered, taught, clusters, held_out)
        new = self._model(answered.pairs, new.weights, new.bits, clusters)
        outlook = regression.outlook(new, changes.unchecked[: len(self._rows)])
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

    def _answered(self, answers: Sequence[Answer]) -> _Answered:
        count, pairs, rows = len(self.refs), self.pairs, self._rows
        said = {}
        for answer in answers:
            ends = [self._places.get(Ref(each.source, each.id), -1) for each in answer[:2]]
            if min(ends) >= 0:
                said[min(ends) * count + max(ends)] = answer.same
        codes, same = np.array(list(said), np.intp), np.array(list(said.values()), bool)
        if len(missing := codes[~np.isin(codes, pairs.left * count + pairs.right)]):
            more = self._evidence.compare(*np.divmod(np.sort(missing), count))
            pairs = Compared._make(map(np.concatenate, zip(pairs, more, strict=True)))
            rows = np.vstack([rows, self._terms.rows(more)])
        known = pairs.left * count + pairs.right
        order = np.argsort(known)
        asked = order[np.searchsorted(known[order], codes)]
        is_weighed = pairs.is_weighed[asked]
        return _Answered(pairs, rows, asked[is_weighed], same[is_weighed])

    def _regress(self, answered: _Answered) -> tuple["_Regression", _Model]:
        """A first fit shows which pairs have a stake, which columns tell, and the likely slips."""
        pairs, _, asked, same = answered
        first = self._model(pairs, self._terms.neutral, pairs.bits, self._uncorrected)
        regression = _Regression(self._terms, first, answered)
        new = regression.refit(first, np.ones(len(asked)))
        new = self._model(pairs, new.weights, new.bits, self._clusters(new.bits, pairs.is_keyed))
        regression.drop_idle_comparisons(new)
        for _ in range(REFITS):
            new = regression.refit(new, _credit(new.odds[asked], same))
        return regression, new

    def _judge(
        self, answered: _Answered, taught: Spec, clusters: Indexes, held_out: Indexes
    ) -> tuple[Agreement, "_Changes", bool]:
        """Whether the new clusters beat the old. `held_out` owes nothing to a pair's own answer."""
        count = len(answered.asked)
        # If the numbers in use know of more than these answers, it is they that must be beaten.
        in_use_knows_more = read_trained(self._spec).corrections.answers > count
        old = self._resolved(in_use=True) if in_use_knows_more else self._uncorrected
        was_right, is_right = answered.are_borne_out(old), answered.are_borne_out(held_out)
        agreement = Agreement(count, int(was_right.sum()), int(is_right.sum()))
        won, lost = int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
        changes = _Changes(answered, old, clusters, meant=clusters)
        if won - lost < CLEAR_LEAD * count**0.5 or not changes.are_a_gain(won, lost):
            return agreement, changes, False
        # Records that fit two entities can make the real clusters differ much.
        before, after = self._resolved(in_use=in_use_knows_more), resolved(taught, self._records)
        changes = _Changes(answered, before, after, meant=clusters)
        return agreement, changes, changes.are_a_gain(won, lost)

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

    def _keys_to_add(self, answered: _Answered, is_match: Mask) -> tuple[list[str], Mask]:
        """The keys that find most of the matches that no key finds, and all that is then found.

        The model never saw such pairs, so the answers about them must bear it out first.
        """
        pairs, _, asked, same = answered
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
    def __init__(self, terms: Terms, first: _Model, answered: _Answered) -> None:
        self._terms, self._first = terms, first
        _, self._rows, self._asked, self._same = answered
        self._start, self._spread = terms.start.copy(), terms.spread.copy()
        self._covariance = np.diag(self._spread**2)
        self.held_out_bits = first.bits
        """By the last fit, but for an answered pair as if that answer had not been given."""

    def refit(self, last: _Model, credit: Floats) -> _Model:
        unasked, weight, believed = self._unasked(last)
        taken, own = np.append(unasked, self._asked), slice(len(unasked), None)
        yes = np.append(weight * believed, credit * self._same)
        no = np.append(weight * (1 - believed), credit * ~self._same)
        rows = self._slopes(last, taken)
        offset, ordered = last.odds[taken] - rows @ last.weights, self._terms.ordered
        weights = logistic(rows, yes, no, self._start, self._spread, offset, ordered, last.weights)
        weights = np.where(self._spread == FIXED, self._start, weights)
        bits = self._first.bits + self._rows @ (weights - self._first.weights)

        # One step of Newton's method takes each answer out of the fit again.
        fitted = chance(rows @ weights + offset)
        curve = LN2**2 * (yes + no) * fitted * (1 - fitted)
        self._covariance = np.linalg.inv((rows.T * curve) @ rows + np.diag(self._spread**-2.0))
        variance = (rows[own] @ self._covariance * rows[own]).sum(axis=1)
        pull = LN2 * credit * (self._same - fitted[own])
        self.held_out_bits = bits.copy()
        self.held_out_bits[self._asked] -= variance * pull / (1 - variance * curve[own]) / TRUST
        return _Model(weights, bits, last.standing)

    def outlook(self, model: _Model, unchecked: Floats) -> Outlook:
        own = slice(len(unchecked))
        stake = np.maximum(self._first.standing.stake, model.standing.stake)
        odds, doubt = model.odds[own], _doubt(model.odds, stake)[own]
        return Outlook(odds, doubt, unchecked, self._most_telling(model, doubt))

    def _most_telling(self, model: _Model, doubt: Floats) -> list[int]:
        """Each is the pair whose answer would most narrow the odds of all the doubtful pairs,
        after those before it. One may be in doubt and teach nothing, as two equal records do."""
        pool, stands_for = _thinned(doubt, QUESTION_POOL)
        rows, odds = self._slopes(model, pool), model.odds[pool]
        curve = LN2**2 * chance(odds) * chance(-odds)
        importance = (rows.T * doubt[pool] * stands_for) @ rows
        covariance, is_open, chosen = self._covariance.copy(), rows.any(axis=1), []
        is_open &= ~np.isin(pool, self._asked)
        for _ in range(min(QUESTIONS, is_open.sum())):
            moves = rows @ covariance
            narrowing = curve / (1 + curve * (moves * rows).sum(axis=1))
            worth = narrowing * (moves @ importance * moves).sum(axis=1)
            best = np.argmax(np.where(is_open, worth, -1))
            covariance -= narrowing[best] * np.outer(moves[best], moves[best])
            is_open[best] = False
            chosen.append(int(pool[best]))
        return chosen

    def _slopes(self, model: _Model, taken: Indexes) -> Floats:
        """How these pairs' odds move with each term. Only a difference from a rival moves them."""
        rows, rival_odds = self._rows[taken], model.rival_odds[:, taken]
        for rival, odds in zip(model.standing.rivals[:, taken], rival_odds, strict=True):
            rows -= (odds / (1 + rival_odds.sum(axis=0)))[:, None] * self._rows[rival]
        return TRUST * rows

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
        taken, stands_for = _thinned(need, UNASKED_PAIRS)
        weight = UNASKED_WEIGHT / max(float(size @ believed), 1) * size[taken] * stands_for
        return taken, weight, believed[taken]


class _Changes:
    """A change joins or parts two groups of records, each of which both clusterings keep whole."""

    def __init__(self, answered: _Answered, old: Indexes, new: Indexes, *, meant: Indexes) -> None:
        """`meant` are the clusters that the fit expects to get."""
        pairs = answered.pairs
        is_joined = _is_joined(new, pairs)
        changed = np.flatnonzero(is_joined != _is_joined(old, pairs))
        group = np.unique(old * len(old) + new, return_inverse=True)[1]
        first, change, self._sizes = between(group, pairs.left[changed], pairs.right[changed])
        self.gained = int(self._sizes @ is_joined[changed[first]])
        self.lost = int(self._sizes.sum()) - self.gained
        self._is_meant = (_is_joined(meant, pairs) == is_joined)[changed[first]]
        votes = np.zeros(len(is_joined))
        votes[answered.asked] = np.where(answered.are_borne_out(new), 1, -1)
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


def _thinned(need: Floats, count: int) -> tuple[Indexes, Floats]:
    """About so many pairs, drawn by their need, and how many each stands for."""
    rate = (need * count / (need.sum() or 1)).clip(max=1)
    taken = np.flatnonzero(np.random.default_rng(0).random(len(rate)) < rate)
    return taken, 1 / rate[taken]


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
