"""Writes a spec's tests out as Python functions of two records, and compiles them.

Walking a test's tree for every pair costs several times what its measures do. So the tree is
walked once, to write what a person would write by hand. The levels `exact`, `edits <= 1` and
`else` become:

    def judge(left, right):
        result_0 = None
        if not (left[4] and right[4]): return 0
        if left[4] == right[4]: return 64
        if (result_0 if result_0 is not None else (result_0 := given_0(left[4], right[4]))) <= given_1: return 128
        return 192

Invariant: nothing that a spec says is ever put in the source. A field is a position in a row. A
measure, a limit or a user's function is an object, for which `Source.name` makes up a name.
"""  # noqa: E501

from collections.abc import Callable, Hashable
from typing import Any, Literal

from stream_dq.records import Profile

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")

Row = list[Any]
"""A profile's values, and after them a slot for each thing that is worked out from them."""
PairFunction = Callable[[Any, Any], Any]
"""It takes two rows. If it uses no slot, two profiles will do."""


class RowLayout:
    """A profile is in many pairs, so its row keeps what was worked out for one of them."""

    def __init__(self) -> None:
        self._slots: dict[Hashable, int] = {}
        self._empty: list[None] = []

    def slot(self, key: Hashable) -> int:
        """Slots count from the row's end, and so do not depend on the length of a profile."""
        if key not in self._slots:
            self._empty.append(None)
            self._slots[key] = -len(self._empty)
        return self._slots[key]

    def row(self, profile: Profile) -> Row:
        return [*profile, *self._empty]

    def profile(self, row: Row) -> Profile:
        return tuple(row[: len(row) - len(self._empty)])


class Source:
    """The body of one function of the rows `left` and `right`."""

    def __init__(self, layout: RowLayout) -> None:
        self.layout = layout
        self._lines: list[str] = []
        self._given: dict[str, object] = {}
        self._names: dict[int, str] = {}
        self._results: dict[str, str] = {}

    def name(self, thing: object) -> str:
        """The name by which the function knows an object."""
        name = self._names.setdefault(id(thing), f"given_{len(self._names)}")
        self._given[name] = thing
        return name

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.name(function)}({', '.join(arguments)})"

    def once_a_pair(self, expression: str) -> str:
        """It is worked out where it is first needed, however many levels ask for it."""
        result = self._results.setdefault(expression, f"result_{len(self._results)}")
        return f"({result} if {result} is not None else ({result} := {expression}))"

    def once_a_row(self, side: Side, key: Hashable, expression: str) -> str:
        """It is worked out for the first pair that needs it, and kept in the slot for `key`."""
        slot = self.layout.slot(key)
        fill = self.call(_fill, side, str(slot), expression)
        return f"(kept if (kept := {side}[{slot}]) is not None else {fill})"

    def return_if(self, test: str, result: int | str) -> None:
        self._lines.append(f"if {test}: return {result}")

    def finish(self, result: int | str) -> PairFunction:
        """The function, which gives `result` if it has not returned before."""
        unknown = [f"{name} = None" for name in self._results.values()]
        lines = ["def judge(left, right):", *unknown, *self._lines, f"return {result}"]
        scope: dict[str, Any] = {"__builtins__": {}, **self._given}
        exec(compile("\n    ".join(lines), "<the spec's tests>", "exec"), scope)
        function: PairFunction = scope["judge"]
        return function


def _fill(row: Row, slot: int, result: object) -> object:
    row[slot] = result
    return result
