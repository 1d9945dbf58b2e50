"""Drawing an audit's questions: the pairs most likely to be mistakes, most often.

Pairs are sorted into *strata* by a guess at that chance, and are drawn at random within each.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_dq.cluster.graph import Node
from stream_dq.engine.commit.clusters import records_from
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.engine.queries.answers import record_view
from stream_dq.engine.queries.finding import read_consistently
from stream_dq.engine.views import Record
from stream_dq.learn.model.logistic import chance as chance_of
from stream_dq.records import Ref, StoredRecord
from stream_dq.reports.audit.likeness import Floats, Indexes
from stream_dq.reports.audit.survey import Member, Pairs, Survey, nodes_at

JOINED_SHARE = 0.35
"""Of the questions. Wrong pairs are easier to find than missed ones, so they need fewer."""
STRATUM_WIDTH = 1.5
"""In log2 odds."""
JOINED_FOCUS, APART_FOCUS = 0.5, 0.75
"""A pair is drawn in proportion to this power of its guessed chance. The square root gives the
least variance, but would spend most questions on the countless pairs that are plainly apart."""
EQUALS_READ = 200
"""Of a node's records, which have one profile and so look alike to whoever answers."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Strata(NamedTuple):
    pairs: Floats
    """How many of the state's pairs of records each has."""
    guess: Floats
    """The log2 odds that one of them is a mistake."""
    of_pair: Indexes
    """The stratum of each pair of the survey."""


class Draw(NamedTuple):
    left: Record
    right: Record
    is_joined: bool
    stratum: int

    @property
    def pair(self) -> tuple[Ref, Ref]:
        """The same whichever record comes first."""
        first, second = sorted((each.source, each.id) for each in (self.left, self.right))
        return Ref(*first), Ref(*second)


def stratify(survey: Survey) -> tuple[Strata, Strata]:
    """The joined pairs, and those that are apart.

    The coefficients give natural log odds. They are rounded from a regression on labelled people,
    firms and titles.
    """
    joined, apart = survey.joined, survey.apart
    wrong = -1 - 1.2 * _squashed(joined.bits)
    by_text = 4 * survey.likeness + 2 * survey.lead
    missed = -3.5 + 1.5 * _squashed(apart.bits) + by_text - 5 * survey.is_barred
    return _strata(joined.weight, wrong / np.log(2)), _strata(apart.weight, missed / np.log(2))


def draw_questions(
    engine: Engine, survey: Survey, count: int, chance: np.random.Generator
) -> list[Draw]:
    """Any start of the list is a fair sample too. A pair may come more than once."""
    joined_strata, apart_strata = stratify(survey)
    joined = _spread(survey.joined, joined_strata, JOINED_FOCUS, chance)
    apart = _spread(survey.apart, apart_strata, APART_FOCUS, chance)
    drawn = []
    for turn in _even_steps(chance, count):
        first, second = (joined, apart) if turn < JOINED_SHARE else (apart, joined)
        if found := next(first, None) or next(second, None):
            drawn.append(found)

    def read(tx: Transaction) -> list[Draw]:
        draws = [_with_records(engine.plan, tx, *each, chance) for each in drawn]
        return [each for each in draws if each]

    return read_consistently(engine.store, read)


def _strata(weight: Floats, guess: Floats) -> Strata:
    of_pair = np.unique(np.round(guess / STRATUM_WIDTH), return_inverse=True)[1]
    pairs = np.bincount(of_pair, weight).astype(float)
    return Strata(pairs, np.bincount(of_pair, weight * guess) / pairs, of_pair)


def _squashed(bits: Floats) -> Floats:
    """Far from the cutoff, a further bit says little."""
    return np.arcsinh(np.nan_to_num(bits) / 2)


def _even_steps(chance: np.random.Generator, count: int) -> Iterator[float]:
    """Each is uniform between 0 and 1, and those so far are always evenly spread."""
    start = chance.random()
    return ((start + step * _GOLDEN_RATIO) % 1 for step in range(count))


def _spread(
    pairs: Pairs, strata: Strata, focus: float, chance: np.random.Generator
) -> Iterator[tuple[Member, Member, int]]:
    """Endless draws, each with its stratum. There are none of no pairs."""
    if not pairs.ends:
        return
    interest = chance_of(strata.guess[strata.of_pair]) ** focus
    order = np.argsort(strata.of_pair, kind="stable")
    sums = np.cumsum((pairs.weight * interest)[order])
    for step in _even_steps(chance, 2**62):
        at = order[np.searchsorted(sums, step * sums[-1])]
        one, other = pairs.ends[at]
        yield one, other, int(strata.of_pair[at])


def _with_records(
    plan: Plan,
    tx: Transaction,
    one: Member,
    other: Member,
    stratum: int,
    chance: np.random.Generator,
) -> Draw | None:
    """None if a writer has changed its clusters since the survey."""

    def any_of(node: Node, but: StoredRecord | None = None) -> StoredRecord | None:
        records = [each for each in islice(records_from(tx, node), EQUALS_READ) if each != but]
        return records[chance.integers(len(records))] if records else None

    ours, theirs = tx.clusters.get(one.cluster_id), tx.clusters.get(other.cluster_id)
    if not (ours and theirs):
        return None
    nodes = {node.id: node for node in ours.nodes}
    is_joined = ours.id == theirs.id
    if is_joined:
        second = nodes.get(other.node)
    else:  # The anchor is paired with all of that cluster, and not just with its nearest record.
        (second,) = nodes_at(theirs, chance.integers(theirs.size, size=1))
    left = any_of(nodes[one.node]) if one.node in nodes else None
    right = any_of(second, but=left) if second else None
    if not (left and right):
        return None
    views = record_view(plan, ours.id, left), record_view(plan, theirs.id, right)
    return Draw(*views, is_joined, stratum)
