"""Fitting a model to answers: one logistic regression, over every column.

Questions are about pairs in doubt, so the answers are no sample of the matches, and counting them
into m and u would bias both. A regression is not biased by that. But such answers say nothing of
the pairs that were never in doubt, so some of the sample's other pairs count too, each with the
chance that the uncorrected model gives it. Together they weigh as much as a few answers, which
keeps a run of noes from moving the cutoff far beyond the pairs that were asked about.

A model is judged by its clusters, not by its pairs. Clustering refuses many false matches anyway,
so a model that merely rejects those gains nothing, and the weak links that it loses cost cohesion.

Every fit starts from the uncorrected model, so it depends only on the records and the answers.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import json
from msgspec.structs import replace

from stream_dq.engine.stewardship.labels import Answer
from stream_dq.learn.model.blocking import Floats, Indexes, Mask, encode
from stream_dq.learn.model.evidence import Compared, Evidence
from stream_dq.learn.model.logistic import chance, logistic
from stream_dq.learn.model.readings import standardize_records
from stream_dq.learn.model.terms import FIXED, Terms
from stream_dq.match.matcher import Matcher
from stream_dq.match.trained import ADDED, Corrections, read_trained
from stream_dq.records import BIT, Change, Ref
from stream_dq.spec.model import Spec

TRUST = 0.5
"""The share of a weight that answers bear out, since comparisons are never quite independent."""
UNASKED_PAIRS, UNASKED_WEIGHT = 600, 10
"""How many unasked pairs a fit takes, and as how many answers the matches among them count."""
SLIPS = 0.05
"""The share of answers that are taken to be mistakes."""
ROUNDS = 3
"""Each round weighs the rivals and the likely mistakes by the one before."""
MOST_ADDED, LEAST_EFFECT = 6, 0.25
"""Added comparisons cost time, so few are kept, and each must move doubtful pairs by these bits."""
MOST_KEYS = 3
MOST_ANSWERS = 5_000
"""More, from a truth file, would only take longer to fit."""
FOLDS = 5
CLEAR_LEAD = 2
"""In standard deviations of a sign test. A smaller lead is often luck."""
NOTABLY_LESS = 0.7
"""A scale that is worth telling the user of."""


class Agreement(NamedTuple):
    """How many answers the clusters bear out. For `after`, each was left out of the fit in turn."""

    answers: int
    before: int
    after: int


class Fit(NamedTuple):
    spec: Spec
    """With new corrections if the answers prefer them, or else as it was."""
    is_better: bool
    corrections: Corrections
    agreement: Agreement
    odds: Floats
    """For each pair of the sample, the log2 odds of a match by the new numbers."""
    gained: Mask
    lost: Mask
    """Those that share a cluster only by the new numbers, and only by the uncorrected."""

    def changes(self) -> Iterator[str]:
        """What the new numbers do differently from the uncorrected ones, in sentences."""
        gained, lost = self.gained.sum(), self.lost.sum()
        yield f"Of the pairs compared, {gained:,} come together and {lost:,} come apart."
        if added := [name.removeprefix(ADDED) for name in self.corrections.comparisons]:
            yield f"It adds comparisons of: {', '.join(added)}."
        scales = self.corrections.scales
        if weakened := [name for name, scale in scales.items() if scale < NOTABLY_LESS]:
            yield f"These comparisons count for less: {', '.join(weakened)}."
        for key in self.corrections.keys:
            yield f"The new key {key} finds matches that no other key found."


class _Weighed(NamedTuple):
    weights: Floats
    bits: Floats
    """For each pair, its weight above the cutoff."""
    odds: Floats
    """The part of that which is trusted, less what its rivals take."""


class Learner:
    """Compares a sample's pairs once, and can then be fitted to any answers about its records."""

    def __init__(self, spec: Spec, records: Sequence[Change]) -> None:
        by_ref = {Ref(each.source, each.id): each for each in records}
        self.refs = sorted(by_ref)
        self._places = {ref: at for at, ref in enumerate(self.refs)}
        self._spec, self._records = spec, [by_ref[ref] for ref in self.refs]
        uncorrected = with_corrections(spec, Corrections())
        self._evidence = evidence = Evidence(uncorrected, self._records)
        self.pairs = pairs = evidence.pairs
        self.odds = TRUST * pairs.bits + evidence.rivals(pairs, TRUST * pairs.bits)
        """By the uncorrected model."""
        self._terms = Terms(spec, evidence, _doubt(self.odds))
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
        regression = _Regression(self._evidence, self._terms, pairs, rows)
        new = regression.fit(asked, same)

        keys, is_found = self._keys_to_add(pairs, new.odds >= 0, asked, same)
        corrections = self._corrections(new.weights, keys, len(asked))
        was = before = self._evidence.together(pairs, pairs.bits, pairs.is_keyed)
        now = self._evidence.together(pairs, new.bits, is_found)

        if read_trained(self._spec).corrections.answers > len(asked):
            # The numbers in use know of more than these answers, so it is they that must be beaten.
            before = self._together_in_use(pairs)
        after = self._evidence.together(pairs, regression.held_out(new, asked, same), is_found)
        was_right, is_right = before[asked] == same, after[asked] == same
        agreement = Agreement(len(asked), int(was_right.sum()), int(is_right.sum()))
        lead, disputed = agreement.after - agreement.before, int((was_right != is_right).sum())
        # The clusters are only estimated, so a small gain is not worth the risk of unseen harm.
        is_better = lead > 0 and lead >= max(CLEAR_LEAD * disputed**0.5, len(asked) ** 0.5)

        spec = with_corrections(self._spec, corrections) if is_better else self._spec
        own = slice(len(self.odds))
        gained, lost = (now & ~was)[own], (was & ~now)[own]
        return Fit(spec, is_better, corrections, agreement, new.odds[own], gained, lost)

    def answers_from(self, truth: Mapping[tuple[str, str], str]) -> Iterator[Answer]:
        """What the truth says of the pairs whose records it both labels."""
        labels = [
            truth.get((ref.source, ref.id)) or truth.get(("", ref.id), "") for ref in self.refs
        ]
        entity = encode(labels)
        left, right = entity[self.pairs.left], entity[self.pairs.right]
        known = np.flatnonzero((left > 0) & (right > 0))
        nearest_first = known[np.argsort(np.abs(self.odds[known]), kind="stable")]
        doubtful, others = np.split(nearest_first, [MOST_ANSWERS // 2])
        for pair in [*doubtful, *others[:: len(others) // (MOST_ANSWERS // 2) + 1]]:
            one, other = self._records[self.pairs.left[pair]], self._records[self.pairs.right[pair]]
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

    def _together_in_use(self, pairs: Compared) -> Mask:
        matcher = Matcher(self._spec)
        profiles = standardize_records(self._spec, matcher.parts, self._records)
        keys, ends = matcher.keys(profiles), zip(pairs.left, pairs.right, strict=True)
        is_found = np.array([not set(keys[one]).isdisjoint(keys[other]) for one, other in ends])
        bits = matcher.score(profiles, pairs.left, pairs.right, ignore_keys=True).weight / BIT
        return self._evidence.together(pairs, bits - matcher.settings.match_cutoff, is_found)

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
    def __init__(self, evidence: Evidence, terms: Terms, pairs: Compared, rows: Floats) -> None:
        self._evidence, self._terms, self._pairs, self._rows = evidence, terms, pairs, rows
        self._start, self._spread = terms.start.copy(), terms.spread.copy()
        self._draw = np.random.default_rng(0).random(len(rows))
        self.first = self._weighed(terms.neutral)
        self._believed = chance(self.first.odds)

    def fit(self, asked: Indexes, same: Mask) -> _Weighed:
        model = self._weighed(self._solve(self.first, asked, same, np.ones(len(asked))))
        self._drop_idle_comparisons(model)
        for _ in range(ROUNDS - 1):
            model = self._weighed(self._solve(model, asked, same, _credit(model, asked, same)))
        return model

    def held_out(self, model: _Weighed, asked: Indexes, same: Mask) -> Floats:
        """Each pair's bits. Those of an answer come from a fit that was not given it."""
        bits, credit = model.bits.copy(), _credit(model, asked, same)
        for fold in range(min(FOLDS, len(asked))):
            is_out = np.arange(len(asked)) % FOLDS == fold
            weights = self._solve(model, asked, same, credit * ~is_out)
            bits[asked[is_out]] += self._rows[asked[is_out]] @ (weights - model.weights)
        return bits

    def _solve(self, last: _Weighed, asked: Indexes, same: Mask, credit: Floats) -> Floats:
        believed, now = self._believed, chance(last.odds)
        # Pairs in doubt, and those on which the two models differ, are drawn most often.
        need = now * (1 - now) + np.abs(believed - now) + 0.05 * now + 0.002
        rate = (need * UNASKED_PAIRS / need.sum()).clip(max=1)
        unasked = np.flatnonzero(self._draw < rate)
        weight = UNASKED_WEIGHT / max(believed.sum(), 1) / rate[unasked]
        taken = np.append(unasked, asked)
        rows = TRUST * self._rows[taken]
        yes = np.append(weight * believed[unasked], credit * same)
        no = np.append(weight * (1 - believed[unasked]), credit * ~same)
        offset, ordered = last.odds[taken] - rows @ last.weights, self._terms.ordered
        weights = logistic(rows, yes, no, self._start, self._spread, offset, ordered, last.weights)
        return np.where(self._spread == FIXED, self._start, weights)

    def _drop_idle_comparisons(self, model: _Weighed) -> None:
        doubt, effects = _doubt(model.odds), {}
        for name in self._terms.added:
            columns = self._terms.columns[name]
            bits = self._rows[:, columns] @ model.weights[columns]
            effects[name] = np.sqrt(np.cov(bits, aweights=doubt, ddof=0))
        for rank, name in enumerate(sorted(effects, key=lambda name: -effects[name])):
            if rank >= MOST_ADDED or effects[name] < LEAST_EFFECT:
                self._start[self._terms.columns[name]] = 0
                self._spread[self._terms.columns[name]] = FIXED

    def _weighed(self, weights: Floats) -> _Weighed:
        bits = self._pairs.bits + self._rows @ (weights - self._terms.neutral)
        odds = TRUST * bits + self._evidence.rivals(self._pairs, TRUST * bits)
        return _Weighed(weights, bits, odds)


def _doubt(odds: Floats) -> Floats:
    return np.asarray(chance(odds) * chance(-odds) + 1e-9)


def _credit(model: _Weighed, asked: Indexes, same: Mask) -> Floats:
    """The chance that each answer is no mistake, so that one slip cannot bend the whole model."""
    expected = chance(np.where(same, 1, -1) * model.odds[asked])
    return np.asarray(expected * (1 - SLIPS) / (expected * (1 - SLIPS) + (1 - expected) * SLIPS))


def with_corrections(spec: Spec, corrections: Corrections) -> Spec:
    """A spec that names no file of trained numbers gets one."""
    name = spec.match.trained or f"{spec.name}.trained.json"
    trained = replace(read_trained(spec), corrections=corrections)
    text = json.format(json.encode(trained), indent=1).decode() + "\n"
    return replace(spec, match=replace(spec.match, trained=name), files=spec.files | {name: text})
