"""A lesson: questions about a state's records, each answer a decision, and a fit every so often.

The decisions are all that a lesson keeps, and each is committed before the next question. So it
can be stopped at any moment, and the next lesson starts from every answer so far.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stream_dq.cluster.graph import StoredCluster
from stream_dq.engine.commit.meta import fingerprint
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.queries.answers import record_view
from stream_dq.engine.queries.finding import FoundRecord, find_records, read_consistently
from stream_dq.engine.stewardship import decisions
from stream_dq.engine.stewardship.questions import sides_of
from stream_dq.engine.stewardship.queue import ReviewQueue
from stream_dq.errors import DecisionError, InputError
from stream_dq.events import DecisionKind
from stream_dq.learn.model.answers import Fit, drawn
from stream_dq.learn.model.blocking import Floats
from stream_dq.learn.retraining import MIN_ANSWERS, learn_from_answers, learner_for, sample_of
from stream_dq.migration.rebuild import rebuild
from stream_dq.records import Ref
from stream_dq.reporting import QUIET, Reporter, ignore
from stream_dq.runs.answering import Answerer, Question

ANSWERS_PER_FIT = 10
QUESTIONS_FROM_A_TRUTH = 100
"""A truth file never tires, and further answers add little."""
WORTH_A_TURN = 1.5
"""A review that is expected to put so many pairs right is asked even if it teaches nothing."""
LARGE_CLUSTER = 5
"""The queue is slow to check every cluster, and the fit knows the doubts about smaller ones."""
QUEUE_TURNS = (1, 5, 9)
"""Of each ten questions, these are reviews of large clusters, which put many pairs right."""
UNKEYED_TURN = 4
"""This one is about a match that no key finds. A key needs that confirmed."""
CHANGED_TURNS = (2, 6, 8)
"""These are about what the latest fit changes, the largest most often. It may be sure and wrong,
and only such answers can show that it is better."""
SURE = 10
"""In log2 odds. A pair beyond this is not worth a question."""


class Taught(Struct):
    """What a lesson did."""

    answers: int
    """Those that it got, and that were not undone."""
    is_better: bool
    """Whether all the answers so far prefer new numbers to the state's."""
    is_applied: bool = False
    changes: list[str] = []
    """What the new numbers do differently, in sentences."""
    merges: int = 0
    splits: int = 0
    """Of clusters, when the new numbers were applied."""


class _Pair(NamedTuple):
    left: Ref
    right: Ref
    is_of_clusters: bool = False
    """Whether the records stand for their clusters, or for two parts of one."""


def teach(
    state: str,
    answerer: Answerer,
    *,
    who: str,
    name: str | None = None,
    questions: int | None = None,
    on_fit: Callable[[Fit], None] = ignore,
    may_apply: Callable[[], bool] = lambda: True,
    reporter: Reporter = QUIET,
) -> Taught:
    """Ask until `questions` are answered or the answerer quits, and then apply what was learned."""
    with Engine.open(None, state, name) as engine:
        with reporter.progress("Comparing", None):
            lesson = _Lesson(engine, who, on_fit, reporter)
        lesson.run(answerer, questions)
        fit = lesson.last_fit()
        is_new = fit is not None and fingerprint(fit.spec) != fingerprint(engine.spec)
        taught = Taught(len(lesson.given), is_new)
        if fit is None or not is_new:
            return taught
        taught.changes = list(fit.changes())
        if not may_apply():
            return taught
        engine.check_identity()  # Another rebuild since the lesson began must not be undone.
    report = rebuild(state, fit.spec, reporter=reporter)
    taught.is_applied, taught.merges, taught.splits = True, report.merges, report.splits
    return taught


class _Lesson:
    def __init__(
        self, engine: Engine, who: str, on_fit: Callable[[Fit], None], reporter: Reporter
    ) -> None:
        engine.writer.require_current()
        self._engine, self._who, self._on_fit, self._reporter = engine, who, on_fit, reporter
        self._queue = ReviewQueue(engine.plan, LARGE_CLUSTER)
        answers, sample = engine.labelled_pairs(), sample_of(engine)
        self._is_whole = sample.rate == 1
        self._learner = learner_for(engine.spec, sample, answers)
        self._outlook = self._learner.outlook
        self._fit: Fit | None = None
        self._is_fit_stale = True
        self._asked = {Ref(e.source, e.id) for each in answers for e in (each.left, each.right)}
        """A question about two of these records teaches less than one about a new record."""
        self._reviewed: set[tuple[Ref, Ref]] = set()
        self._skipped: set[frozenset[Ref]] = set()
        self._doubted: Iterator[_Pair] = iter(())
        self.given: list[tuple[int, _Pair]] = []
        """Each answer's decision, and its question."""

    def run(self, answerer: Answerer, most: int | None) -> None:
        self._refit()
        self._doubted = self._by_doubt()
        again: list[_Pair] = []
        while most is None or len(self.given) < most:
            pair = again.pop() if again else self._next_pair()
            if pair is None:
                return
            found = self._find(pair)
            if len(found) < 2:
                continue
            reply = answerer(self._question(*found))
            if reply == "quit":
                return
            if reply == "undo":
                again += [pair, *self._undo()]
            elif reply == "skip":
                self._skipped.add(frozenset(pair[:2]))
            else:
                self._asked |= {pair.left, pair.right}
                self._decide(pair, found, reply == "yes")
                self._doubted = self._by_doubt()

    def last_fit(self) -> Fit | None:
        """The same as `learn_from_answers` gives, which a sample of a large state may not be."""
        if self._is_fit_stale:
            self._refit()
        if self._fit and not self._is_whole:
            return learn_from_answers(self._engine)
        return self._fit

    def _refit(self) -> None:
        answers = self._engine.labelled_pairs()
        self._fit, self._outlook, self._is_fit_stale = None, self._learner.outlook, False
        if len(answers) >= MIN_ANSWERS:
            with self._reporter.progress("Fitting", None):
                fit = self._learner.fit(answers)
            if fit.agreement.answers >= MIN_ANSWERS:
                self._fit, self._outlook = fit, fit.outlook
                self._on_fit(fit)

    def _decide(self, pair: _Pair, found: list[FoundRecord], is_same: bool) -> None:
        kind: DecisionKind = "accept" if is_same else "reject"
        # "accept" binds both clusters whole, which an answer about two records may not warrant.
        if is_same and not self._engine.plan.lookup and not self._can_join(pair, found):
            kind = "merge"
        # Likewise, "reject" binds the two sides of a cluster that it splits.
        is_inside = found[0].cluster.id == found[1].cluster.id and found[0].cluster.size > 2
        if not is_same and is_inside and not pair.is_of_clusters:
            kind = "keep_apart"
        logged = self._engine.store.count("decisions")
        try:
            decision = decisions.decide(self._engine, kind, pair[:2], who=self._who)
        except DecisionError as error:
            self._reporter.warn(f"that answer was not kept: {error}")
            return
        if decision.decision_id <= logged:
            return  # Somebody has given this answer meanwhile, and it is not ours to undo.
        self.given.append((decision.decision_id, pair))
        self._is_fit_stale = True
        if len(self.given) % ANSWERS_PER_FIT == 0:
            self._refit()

    def _can_join(self, pair: _Pair, found: list[FoundRecord]) -> bool:
        ours, theirs = ({node.members[0].source for node in e.cluster.nodes} for e in found)
        if found[0].cluster.id == found[1].cluster.id:
            return False
        return pair.is_of_clusters and not ours & theirs & self._engine.plan.duplicate_free

    def _undo(self) -> list[_Pair]:
        """Give the question, which is to be asked again."""
        if not self.given:
            self._reporter.warn("there is no answer of this lesson to undo.")
            return []
        decision_id, pair = self.given.pop()
        decisions.undo(self._engine, decision_id, who=self._who)
        self._is_fit_stale = True
        return [pair]

    def _next_pair(self) -> _Pair | None:
        """Reviews of large clusters take turns with the pairs that the latest fit most doubts."""
        is_queues_turn = len(self.given) % ANSWERS_PER_FIT in QUEUE_TURNS
        review = self._from_queue(WORTH_A_TURN) if is_queues_turn else None
        return review or next(self._doubted, None) or self._from_queue(0)

    def _from_queue(self, least_value: float) -> _Pair | None:
        store = self._engine.store
        for review in self._queue.items(store):
            ends = review.left, review.right
            if review.value < least_value:
                break
            if ends in self._reviewed:
                continue
            self._reviewed.add(ends)
            if self._engine.plan.lookup:
                return _Pair(review.left, review.right)
            try:
                left, right = read_consistently(store, lambda tx: sides_of(tx, review))  # noqa: B023
            except InputError:  # Its records have changed since the queue was read.
                continue
            pair = _Pair(_typical(left), _typical(right), is_of_clusters=True)
            if self._is_fresh(pair):
                return pair
        return None

    def _by_doubt(self) -> Iterator[_Pair]:
        if self._engine.plan.lookup:  # A look-up's decisions are about its own reviews.
            return
        pairs, refs = self._learner.pairs, self._learner.refs
        odds, doubt, unchecked, telling = self._outlook

        def draw(interest: Floats) -> Iterator[int]:
            yield from drawn(interest * pairs.is_weighed, len(self._asked))

        # Squared doubt asks mostly near the cutoff. Chance keeps many pairs of one pattern from
        # being asked one after another.
        lists = [iter(telling), draw(doubt**2 * (np.abs(odds) < SURE))]
        turn = len(self.given) % ANSWERS_PER_FIT
        if turn == UNKEYED_TURN:
            lists.insert(0, draw(np.sign(doubt) * ~pairs.is_keyed * (odds >= 0)))
        elif turn in CHANGED_TURNS:
            lists.insert(0, draw(unchecked))
        for at in chain.from_iterable(lists):
            pair = _Pair(refs[pairs.left[at]], refs[pairs.right[at]])
            if self._is_fresh(pair):
                yield pair

    def _is_fresh(self, pair: _Pair) -> bool:
        ends = frozenset(pair[:2])
        return not (ends <= self._asked or ends in self._skipped)

    def _find(self, pair: _Pair) -> list[FoundRecord]:
        def read(tx: Transaction) -> list[FoundRecord]:
            places = find_records(tx, pair[:2])
            return [places[ref] for ref in pair[:2] if ref in places]

        return read_consistently(self._engine.store, read)

    def _question(self, left: FoundRecord, right: FoundRecord) -> Question:
        one, other = (record_view(self._engine.plan, e.cluster.id, e.member) for e in (left, right))
        return Question(one, other, f"Question {len(self.given) + 1}")


def _typical(side: StoredCluster) -> Ref:
    """The record with most links within its side. The one nearest the other side may be a stray."""
    own = {node.id for node in side.nodes}
    links = Counter[bytes]()
    for link in side.links:
        if link.is_match and link.left in own and link.right in own:
            links.update([link.left, link.right])
    return max(side.nodes, key=lambda node: (links[node.id] + node.size, node.id)).members[0].ref
