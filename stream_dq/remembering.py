"""A cache for results that are asked for millions of times, where `lru_cache` would be the cost.

That one keeps its entries in order of use, so each hit also writes to three others, which are
seldom in the processor's cache. This one is a plain dict, and starts again when it is full.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")
Function = Callable[[Argument], Result]


class Remembered(dict[Argument, Result], Generic[Argument, Result]):
    def __init__(self, function: Function[Argument, Result], most: int = 100_000) -> None:
        self._function, self._most = function, most

    def __missing__(self, argument: Argument) -> Result:
        if len(self) >= self._most:
            self.clear()
        self[argument] = result = self._function(argument)
        return result


def remembered(most: int) -> Callable[[Function[Argument, Result]], Function[Argument, Result]]:
    """Decorates a function of one argument."""
    return lambda function: Remembered(function, most).__getitem__
