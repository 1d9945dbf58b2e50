"""Giving each pair a result: one by one for a few pairs, and by column for many."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_dq.match.items import Places, expanded, paired_alternatives
from stream_dq.match.pairs import FEW, PairColumns, Pairs
from stream_dq.match.values import Indexes
from stream_dq.records import Profile

_ALL_IN_ONE_RUN = np.zeros(1, np.intp)


class Judge(ABC):
    """What a pass asks of a pair: a comparison's level, the first rule that holds, or terms."""

    lists: Places
    """The fields of several values that it reads one value at a time."""

    @abstractmethod
    def one(self, left: Profile, right: Profile) -> Any: ...

    @abstractmethod
    def many(self, batch: PairColumns) -> NDArray[Any]:
        """What `one` gives for each pair."""

    @abstractmethod
    def best(self, results: NDArray[Any], starts: Indexes) -> NDArray[Any]:
        """One result for each run of results, which are those of one pair's alternatives."""


def judge_all(judges: Sequence[Judge], pairs: Pairs) -> NDArray[Any]:
    """A row for each pair, and in it each judge's result."""
    if len(pairs) > FEW:
        return np.stack([_judge_many(judge, pairs.columns) for judge in judges], axis=1)
    return np.array(
        [
            [_judge_lists(judge, *pair) if judge.lists else judge.one(*pair) for judge in judges]
            for pair in pairs
        ]
    )


def _judge_many(judge: Judge, batch: PairColumns) -> NDArray[Any]:
    if not judge.lists:
        return judge.many(batch)
    alternatives, starts = expanded(batch, judge.lists)
    return judge.best(judge.many(alternatives), starts)


def _judge_lists(judge: Judge, left: Profile, right: Profile) -> Any:
    results = list(starmap(judge.one, product(*paired_alternatives(left, right, judge.lists))))
    return judge.best(np.array(results), _ALL_IN_ONE_RUN)[0] if results[1:] else results[0]
