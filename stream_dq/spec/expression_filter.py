"""Filters over golden records: expressions that know what each column holds.

A survivorship rule asks which of two values is better, and there a blank is the least of all. A
filter asks which records have such a value, and there a blank has none.
"""

import ast
import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal
from unicodedata import combining, normalize

from anyascii import anyascii

from stream_dq.records import fold_column
from stream_dq.spec.expression import Expression, ExpressionCompiler, ExpressionError, Run, as_typed
from stream_dq.spec.expression_values import COMPARISONS, Kind, Value, read_number
from stream_dq.spec.model import Spec

Holds = Literal["dates", "numbers", "text", "codes", "anything"]
"""Codes may equal a number, but are in the order of text: "02134-1000" comes before "10001"."""
Order = tuple[int, Decimal, str]

_TYPES: dict[Holds, str] = {
    "dates": "date",
    "numbers": "number amount age year latitude longitude",
    "text": "name given_name surname firm city state country email phone website gender",
    "codes": "postcode",
}
_HOLDS = {type: holds for holds, types in _TYPES.items() for type in types.split()}
_ISO_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", re.ASCII)
_LAST_LATIN = "\u024f"
_NUMBER, _TEXT, _UNREADABLE = range(3)


class Filter(Expression):
    def __init__(self, text: str, columns: Mapping[str, Holds]) -> None:
        self._compile(_FilterCompiler(text, columns), text)


def column_contents(spec: Spec) -> dict[str, Holds]:
    """What the spec's columns hold, as far as their fields' types tell."""
    contents: dict[str, Holds] = {}
    for name, field in spec.fields.items():
        holds, columns = _HOLDS.get(field.type), field.column_names(name)
        is_in_parts = holds == "dates" and len(columns) > 1
        if holds and not (field.several or is_in_parts or field.type in spec.standardize.rules):
            contents |= dict.fromkeys(columns, holds)
        elif field.type == "address":
            contents |= dict.fromkeys(columns, "codes")
    return contents


def order_of(value: str, holds: Holds) -> Order:
    """A value's place in a sorted column. What is not of the column's type comes last."""
    if holds in ("numbers", "anything") and (number := read_number(value)) is not None:
        return _NUMBER, number, ""
    is_unreadable = holds == "numbers" or (holds == "dates" and not _is_date(value))
    return _UNREADABLE if is_unreadable else _TEXT, Decimal(0), alphabetical(value)


def is_readable(order: Order) -> bool:
    return order[0] != _UNREADABLE


def alphabetical(text: str) -> str:
    """Without case and accents, so that Éluard is among the Es. Other alphabets follow Latin."""
    if text.isascii():
        return text.lower()
    letters = (each for each in normalize("NFKD", text.casefold()) if not combining(each))
    return "".join(anyascii(each) if each <= _LAST_LATIN else each for each in letters)


def _is_date(text: str) -> bool:
    """A year, a month or a day."""
    try:
        return bool((found := _ISO_DATE.fullmatch(text)) and date(*map(int, found.groups("1"))))
    except ValueError:
        return False


class _FilterCompiler(ExpressionCompiler):
    def __init__(self, text: str, columns: Mapping[str, Holds]) -> None:
        super().__init__(text, columns)
        self._columns = columns

    def expect(self, kind: Kind, node: ast.expr) -> Run:
        used_elsewhere, self.used = self.used, set()
        run = super().expect(kind, node)
        if kind == "a condition" and not self.used:
            self._refuse_quoted_column(node)
        self.used |= used_elsewhere
        return run

    def _refuse_quoted_column(self, condition: ast.expr) -> None:
        """SQL's `"Post Code" != ""` compares two texts here, and so would hold for every record."""
        columns = {fold_column(name): name for name in self._columns}
        for node in ast.walk(condition):
            if isinstance(node, ast.Constant) and (
                name := columns.get(fold_column(str(node.value)))
            ):
                raise ExpressionError(
                    f"`{self._written(condition)}` reads no column, since quotes make text. "
                    f"For the column, write {as_typed(name)}."
                )

    def _comparison(self, first: ast.expr, operator: ast.cmpop, second: ast.expr) -> Run:
        if type(operator) not in COMPARISONS:
            return super()._comparison(first, operator, second)
        left, right = self._operand(first), self._operand(second)
        is_equality = isinstance(operator, ast.Eq | ast.NotEq)
        self._check_types(first, second, is_equality)
        self._check_types(second, first, is_equality)
        holds = self._holds(first) or self._holds(second) or "anything"
        is_constant = isinstance(first, ast.Constant), isinstance(second, ast.Constant)
        if is_equality:
            equal, wanted = COMPARISONS[ast.Eq], isinstance(operator, ast.Eq)
            return lambda values: (
                wanted == equal(*_comparable(left(values), right(values), holds, is_constant))
            )
        ordered = _ordering(COMPARISONS[type(operator)], holds)
        return lambda values: ordered(*_comparable(left(values), right(values), holds, is_constant))

    def _containment(self, part: ast.expr, whole: ast.expr) -> Run:
        if not isinstance(whole, ast.List | ast.Tuple):
            return super()._containment(part, whole)
        options = [self._comparison(part, ast.Eq(), each) for each in whole.elts]
        return lambda values: any(option(values) for option in options)

    def _holds(self, node: ast.expr) -> Holds | None:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
                return self._columns[self._resolve(name)]
        return None

    def _check_types(self, column: ast.expr, other: ast.expr, is_equality: bool) -> None:
        """A comparison that can never hold is a mistake, and "nothing found" would hide it."""
        holds, is_number = self._holds(column), self._term(other).kind == "a number"
        text = str(other.value) if isinstance(other, ast.Constant) and not is_number else ""
        if holds == "dates" and (is_number or (text and not _is_date(text))):
            advice = 'Write a date in quotes, as "1985-03-04", "1985-03" or "1985".'
        elif holds == "numbers" and text and read_number(text) is None:
            advice = "Write a plain number, such as 1200.5."
        elif is_number and (holds == "text" or (holds == "codes" and not is_equality)):
            advice = "Write the text in quotes, as the golden record shows it."
        elif {holds, self._holds(other)} in ({"dates", "numbers"}, {"text", "numbers"}):
            advice = "Compare it with a column of the same kind."
        else:
            return
        raise ExpressionError(
            f"`{self._written(column)}` holds {holds}, so it cannot be compared with "
            f"`{self._written(other)}`. {advice}"
        )


def _comparable(
    left: Value, right: Value, holds: Holds, is_constant: tuple[bool, bool]
) -> tuple[Value, Value]:
    """A written year or month stands for all its days, and "10.0" is the number 10."""
    if not (isinstance(left, str) and isinstance(right, str) and left and right):
        return left, right
    if holds == "dates" and _is_date(left) and _is_date(right):
        written = left if is_constant[0] else right if is_constant[1] else "YYYY-MM-DD"
        return left[: len(written)], right[: len(written)]
    if holds == "numbers" and (number := read_number(right)) is not None:
        return left, number
    return left, right


def _ordering(compare: Callable[[Any, Any], bool], holds: Holds) -> Callable[[Value, Value], bool]:
    def ordered(left: Value, right: Value) -> bool:
        if not (isinstance(left, str) and isinstance(right, str)):
            return compare(left, right)
        if not (left and right and all(is_readable(order_of(v, holds)) for v in (left, right))):
            return False
        return compare(alphabetical(left), alphabetical(right))

    return ordered
