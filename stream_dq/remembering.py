"""A cache for results that are asked for millions of times, where `lru_cache` would be the cost."""

from collections.abc import Callable
from typing import Generic, TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_MOST = 100_000


class Remembered(dict[Argument, Result], Generic[Argument, Result]):
    """A function's latest results, at the speed of a dict."""

    def __init__(self, function: Callable[[Argument], Result]) -> None:
        self._function = function

    def __missing__(self, argument: Argument) -> Result:
        if len(self) >= _MOST:
            self.clear()
        self[argument] = result = self._function(argument)
        return result
