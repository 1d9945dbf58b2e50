"""What the expression language's operators and functions do.

Nothing here joins or repeats text, and numbers have a fixed precision and range, so no result
can grow much larger than its input.
"""

import ast
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any, Literal, NamedTuple

Value = str | Decimal | bool
Kind = Literal["text", "a number", "a condition"]

_NUMBER = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,3})?", re.ASCII)
_CONTEXT = Context(prec=50, Emin=-999, Emax=999)


def read_number(text: str) -> Decimal | None:
    """The number that `text` spells, exactly, if it spells one."""
    return Decimal(text) if _NUMBER.fullmatch(text := text.strip()) else None


def to_number(value: Value) -> Decimal:
    number = _as_number(value)
    if number is None:
        raise ArithmeticError("text that is not a number")
    return number


def _as_number(value: Value) -> Decimal | None:
    return read_number(value) if isinstance(value, str) else Decimal(value)


def equal(left: Value, right: Value) -> bool:
    """Text equals text letter for letter, so that the ids "007" and "7" differ."""
    return left == right if type(left) is type(right) else _as_number(left) == _as_number(right)


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Value, Value], bool]:
    def ordered(left: Value, right: Value) -> bool:
        first, second = _as_number(left), _as_number(right)
        if first is not None and second is not None:
            return compare(first, second)
        return isinstance(left, str) and isinstance(right, str) and compare(left, right)

    return ordered


COMPARISONS: dict[type[ast.cmpop], Callable[[Value, Value], bool]] = {
    ast.Eq: equal,
    ast.NotEq: lambda left, right: not equal(left, right),
    ast.Lt: _ordering(operator.lt),
    ast.LtE: _ordering(operator.le),
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
}

ARITHMETIC: dict[type[ast.operator], Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: _CONTEXT.add,
    ast.Sub: _CONTEXT.subtract,
    ast.Mult: _CONTEXT.multiply,
    ast.Div: _CONTEXT.divide,
    ast.Mod: _CONTEXT.remainder,
}


class Function(NamedTuple):
    call: Callable[..., Value]
    takes: tuple[Kind, ...]
    gives: Kind


FUNCTIONS = {
    "length": Function(lambda text: Decimal(len(text)), ("text",), "a number"),
    "trim": Function(str.strip, ("text",), "text"),
    "lower": Function(str.lower, ("text",), "text"),
    "upper": Function(str.upper, ("text",), "text"),
    "starts_with": Function(str.startswith, ("text", "text"), "a condition"),
    "ends_with": Function(str.endswith, ("text", "text"), "a condition"),
    "abs": Function(Decimal.copy_abs, ("a number",), "a number"),
}
FUNCTIONS["len"] = FUNCTIONS["length"]
