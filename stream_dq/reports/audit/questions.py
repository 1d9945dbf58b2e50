"""Drawing an audit's questions: the pairs most likely to be mistakes, most often.

Each draw has a *stake*, the inverse of its chance, so that any guess about where the mistakes are
gives an unbiased count of them. A better guess only makes the intervals narrower.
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
from stream_dq.records import Ref, StoredRecord
from stream_dq.reports.audit.likeness import Floats
from stream_dq.reports.audit.survey import Member, Pairs, Survey, nodes_at

JOINED_SHARE = 0.35
"""Of the questions. Wrong pairs are easier to find than missed ones, so they need fewer."""
FLATTENING = 0.5
"""The power to which a guessed chance is raised. The square root gives the least variance."""
LEAST_DOUBT = 0.03
"""Added for every joined pair, since a model can be sure and wrong."""
THINNING = 0.5
"""Where lookalikes far outnumber the matches, the lesser ones are thinned by this power."""
EQUALS_READ = 200
"""Of a node's records, which have one profile and so look alike to whoever answers."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Draw(NamedTuple):
    left: Record
    right: Record
    is_joined: bool
    stake: float
    """How many pairs are mistaken in all, going by this one alone, if it is."""

    @property
    def pair(self) -> tuple[Ref, Ref]:
        """The same whichever record comes first."""
        first, second = sorted((each.source, each.id) for each in (self.left, self.right))
        return Ref(*first), Ref(*second)


def draw_questions(
    engine: Engine, survey: Survey, count: int, chance: np.random.Generator
) -> list[Draw]:
    """Any start of the list is a fair sample too. A pair may come more than once."""
    joined = _spread(survey.joined, _doubt(survey), chance)
    apart = _spread(survey.apart, _promise(survey), chance)
    drawn = []
    for turn in _even_steps(chance, count):
        first, second = (joined, apart) if turn < JOINED_SHARE else (apart, joined)
        if found := next(first, None) or next(second, None):
            drawn.append(found)

    def read(tx: Transaction) -> list[Draw]:
        draws = [_with_records(engine.plan, tx, *each, chance) for each in drawn]
        return [each for each in draws if each]

    return read_consistently(engine.store, read)


def _doubt(survey: Survey) -> Floats:
    return LEAST_DOUBT + _flattened(-1 - 1.2 * _squashed(survey.joined.bits))


def _promise(survey: Survey) -> Floats:
    """The coefficients are rounded from a regression on labelled people, firms and titles."""
    apart = survey.apart
    by_text = 4 * survey.likeness + 2 * survey.lead
    promise = _flattened(-3.5 + 1.5 * _squashed(apart.bits) + by_text - 5 * survey.is_barred)
    order = np.argsort(-promise)
    ahead = np.empty(len(order))
    ahead[order] = np.cumsum(apart.weight[order])
    return np.asarray(promise / (1 + ahead / max(survey.joined_pairs, 1)) ** THINNING)


def _squashed(bits: Floats) -> Floats:
    """Far from the cutoff, a further bit says little."""
    return np.arcsinh(np.nan_to_num(bits) / 2)


def _flattened(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.exp(-log_odds)) ** -FLATTENING)


def _even_steps(chance: np.random.Generator, count: int) -> Iterator[float]:
    """Each is uniform between 0 and 1, and those so far are always evenly spread."""
    start = chance.random()
    return ((start + step * _GOLDEN_RATIO) % 1 for step in range(count))


def _spread(
    pairs: Pairs, interest: Floats, chance: np.random.Generator
) -> Iterator[tuple[Member, Member, float]]:
    """Endless draws, each with its stake. There are none of no pairs."""
    if not pairs.ends:
        return
    order = np.argsort(interest, kind="stable")
    sums = np.cumsum((pairs.weight * interest)[order])
    for step in _even_steps(chance, 2**62):
        at = order[np.searchsorted(sums, step * sums[-1])]
        one, other = pairs.ends[at]
        yield one, other, float(sums[-1] / interest[at])


def _with_records(
    plan: Plan,
    tx: Transaction,
    one: Member,
    other: Member,
    stake: float,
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
    return Draw(*views, is_joined, stake)
