"""Giving each pair a result. One pair and a million run the same functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, product, starmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stream_dq.match.conditions import Condition
from stream_dq.match.items import MAX_PAIRED, Places, alternatives, likeliest_alternatives
from stream_dq.match.pairs import Pairs
from stream_dq.match.source import SIDES, PairFunction, Row, RowLayout, Source
from stream_dq.records import CHUNK_SIZE


class Judge(ABC):
    """What a pass asks of a pair: a comparison's level, the first rule that holds, or a term."""

    lists: Places
    """The fields of several values that it reads one value at a time."""

    @abstractmethod
    def function(self, source: Source) -> PairFunction:
        """Write the function that gives a pair's result."""

    @abstractmethod
    def best(self, results: list[Any]) -> Any:
        """A pair's result, from those of its alternatives."""


class Judges:
    def __init__(self, judges: Sequence[Judge], result_type: DTypeLike) -> None:
        self._judges, self._result_type = judges, result_type

    def results(self, pairs: Pairs) -> NDArray[Any]:
        """A row for each pair, and in it each judge's result."""
        layout, functions = self._compiled
        left, right = pairs.converted(layout.row)
        results = np.empty((len(left), len(functions)), self._result_type)
        for start in range(0, len(left), CHUNK_SIZE):
            some = slice(start, start + CHUNK_SIZE)
            ours, theirs = left[some], right[some]
            # One judge sees these pairs before the next begins, so its code stays in the cache too.
            by_judge = chain.from_iterable([map(function, ours, theirs) for function in functions])
            flat = np.fromiter(by_judge, self._result_type, len(functions) * len(ours))
            results[some] = flat.reshape(len(functions), len(ours)).T
        return results

    @cached_property
    def _compiled(self) -> tuple[RowLayout, list[PairFunction]]:
        """Not before it is needed, since many comparisons are read only to be checked."""
        layout, functions = RowLayout(), []
        for judge in self._judges:
            function = judge.function(Source(layout))
            if judge.lists:
                function = _for_alternatives(function, judge.lists, judge.best, layout)
            functions.append(function)
        return layout, functions


class ForSomeValues(Condition):
    """Holds if its test does for any values of the lists at these places."""

    def __init__(self, test: Condition, places: Places) -> None:
        self._test, self._places = test, places
        self.lists, self.measured, self.depth = (), test.measured, test.depth

    def write(self, source: Source) -> str:
        own = Source(source.layout)
        function = own.finish(self._test.write(own))
        search = _for_alternatives(function, self._places, any, source.layout)
        return f"({source.call(search, *SIDES)})"


def _for_alternatives(
    function: PairFunction, lists: Places, best: Callable[[list[Any]], Any], layout: RowLayout
) -> PairFunction:
    """A function that tries each value of one record's lists with each of the other's."""
    slot = layout.slot(tuple(map(tuple, lists)))

    def alternative_rows(row: Row) -> list[Row]:
        profiles = alternatives(layout.profile(row), lists, MAX_PAIRED + 1)
        rows = row[slot] = list(map(layout.row, profiles))
        return rows

    def best_result(left: Row, right: Row) -> Any:
        ours, theirs = left[slot] or alternative_rows(left), right[slot] or alternative_rows(right)
        if len(ours) == 1 == len(theirs):
            return function(ours[0], theirs[0])
        if len(ours) > MAX_PAIRED or len(theirs) > MAX_PAIRED:
            chosen = likeliest_alternatives(layout.profile(left), layout.profile(right), lists)
            ours, theirs = (list(map(layout.row, profiles)) for profiles in chosen)
        return best(list(starmap(function, product(ours, theirs))))

    return best_result
