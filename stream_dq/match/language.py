"""Turns the spec's values and tests into Python, so that a pair is compared in a single call.

    value:  zip | name.surname | first(zip, 3) | value + value
    test:   exact(zip) | edits(zip) <= 1 | test and test | test or test

The Python is built from positions, numbers and names made here; no text of the spec enters it.
In it, `a` and `b` are the two profiles, and `x` and `y` their values of the current comparison.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from keyword import iskeyword
from typing import Any

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.match.counts import COUNTED_MEASURES, COUNTED_TRANSFORMS, Counts
from stream_dq.match.items import Combine, for_each_item
from stream_dq.match.measures import MEASURES, Measure
from stream_dq.match.trained import Trained
from stream_dq.match.transforms import SEPARATOR, TRANSFORMS, Transform
from stream_dq.records import ITEM
from stream_dq.spec.base import import_function
from stream_dq.spec.matching import Matching
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import field_parts

MAX_LENGTH = 2000
_OPERATORS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}
_ALL = "all"
"""Reads a field of several values as one list, instead of value by value."""


def quote(field: str) -> str:
    """A field's name as a value."""
    return (
        field if field.isascii() and field.isidentifier() and not iskeyword(field) else repr(field)
    )


@contextmanager
def located(where: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise SpecError(f"{where}: {error}") from None


class Compiler:
    def __init__(self, spec: Spec, match: Matching, trained: Trained) -> None:
        self.trained = trained
        self.parts: list[str] = []
        """What a profile must hold for everything compiled so far."""
        self.counts = Counts(trained)
        self._lists: dict[str, list[int]] = {n: [] for n, f in spec.fields.items() if f.several}
        """Where the parts of each field of several values stand."""
        self.lists_read: dict[str, list[int]] = {}
        """Those of them that the code since the last `define` reads value by value."""
        self._offered = field_parts(spec)
        self._functions = {name: import_function(path) for name, path in match.functions.items()}
        self._scope: dict[str, Any] = {}
        self._named: dict[str, Callable[[], str]] = {}
        self.forget = " = ".join([*(f"n{at}" for at in range(len(match.tests) + 1)), "None"])
        """The statement that starts a new pair: a named test is worked out once for each."""
        for at, (name, text) in enumerate(match.tests.items()):
            self._named[name] = partial(self._named_test, at, name, text)
        self._depth = len(match.tests)

    def bind(self, thing: object) -> str:
        """A name by which compiled code reaches `thing`."""
        name = f"_{len(self._scope)}"
        self._scope[name] = thing
        return name

    def define(
        self, arguments: str, body: Sequence[str], combine: Combine | None = None
    ) -> Callable[..., Any]:
        """`combine` makes one result of those for each of a field's several values."""
        made: dict[str, Callable[..., Any]] = {}
        exec("\n ".join([f"def compiled({arguments}):", self.forget, *body]), self._scope, made)
        lists, self.lists_read = list(self.lists_read.values()), {}
        if lists and combine:
            return for_each_item(made["compiled"], lists, combine)
        return made["compiled"]

    def value(self, text: str, profile: str = "a") -> str:
        return self._value(_parse(text), profile)

    def reader(self, text: str) -> Callable[[Sequence[str]], str]:
        """Several values are joined by ITEM."""
        return self.define("a", [f"return {self.value(text)}"], _distinct_items)

    def components(self, text: str) -> list[tuple[str, bool]]:
        """The code of each value that `+` joins, and whether it may give several results."""
        return [(self._value(node, "a"), self._several(node)) for node in _summands(_parse(text))]

    def test(self, text: str, subject: str = "") -> str:
        """`subject` is the value held in `x` and `y`, which a measure reads if it names none."""
        return self._test(_parse(text), subject)

    def similarity(self, text: str) -> tuple[str, str]:
        """The code of a number from 0 to 1, and the first value that it reads."""
        node = _parse(text)
        if not isinstance(node, ast.Call) or not node.args:
            raise SpecError(f'"{text}" is not a similarity. Write one like "jaro_winkler(city)".')
        measure, guards, call = self._measure(node, "")
        if measure.gives == "number" and ast.unparse(node.func) not in self._functions:
            raise SpecError(f'"{text}" does not give a similarity from 0 to 1.')
        return f"({call} if {' and '.join(guards) or True} else 0)", ast.unparse(node.args[0])

    def steps(self, tests: Sequence[str], subject: str) -> tuple[str, list[float]]:
        """For tests that are falling limits on one similarity: its code, and the limits."""
        measured, limits = set(), []
        for text in tests:
            match _parse(text):
                case ast.Compare(left, [ast.GtE()], [ast.Constant(int() | float() as limit)]):
                    measured.add(ast.unparse(left))
                    limits.append(limit)
        falling = limits == sorted(set(limits), reverse=True) and all(0 < n <= 1 for n in limits)
        if len(measured) == 1 and len(limits) == len(tests) and falling:
            measure, guards, call = self._measure(_parse(*measured), subject)
            if measure.gives == "similarity":
                return f"({call} if {' and '.join(guards) or True} else 0)", limits
        raise SpecError(
            'graded levels must be falling limits on one similarity, as "alike >= 0.9" and then '
            '"alike >= 0.7" are.'
        )

    def _named_test(self, at: int, name: str, text: str) -> str:
        with located(f'test "{name}"'):
            if at >= self._depth:
                raise SpecError("a named test can use only those above it.")
            outer, self._depth = self._depth, at
            code = self.test(text)
            self._depth = outer
            if len(code) > 10 * MAX_LENGTH:
                raise SpecError("this is too long once its named tests are written out.")
        return f"((n{at} := {code}) if n{at} is None else n{at})"

    def _test(self, node: ast.expr, subject: str) -> str:
        match node:
            case ast.Name(name) if name in self._named:
                return self._named[name]()
            case ast.BoolOp(operator, tests):
                word = " and " if isinstance(operator, ast.And) else " or "
                return f"({word.join(self._test(test, subject) for test in tests)})"
            case ast.Compare(measured, [operator], [ast.Constant(int() | float() as limit)]) if (
                type(operator) in _OPERATORS and abs(limit) < 1e300
            ):
                _, guards, call = self._measure(measured, subject)
                limited = f"{call} {_OPERATORS[type(operator)]} {limit}"
                return f"({' and '.join([*guards, limited])})"
        measure, guards, call = self._measure(node, subject)
        if measure.gives != "truth":
            text = ast.unparse(node)
            raise SpecError(f'"{text}" needs a limit, as in "{text} >= 0.9" or "{text} <= 1".')
        return f"({' and '.join([*guards, call])})"

    def _measure(self, node: ast.expr, subject: str) -> tuple[Measure, list[str], str]:
        """The measure, the conditions that its values are present, and the call to it."""
        match node:
            case ast.Name(name):
                values: list[ast.expr] = []
            case ast.Call(ast.Name(name), values, []):
                pass
            case _:
                raise SpecError(
                    f'"{ast.unparse(node)}" is not a test. '
                    'Write one like "exact(zip) and edits(city) <= 1".'
                )
        measure = self._find_measure(name, ast.unparse(values[0]) if values else subject)
        arguments = ["x", "y"] if subject and len(values) == measure.reads - 1 else []
        if len(values) + len(arguments) // 2 != measure.reads:
            raise SpecError(f'"{name}" compares {measure.reads} value(s), not {len(values)}.')
        guards = []
        for code in (self._value(value, profile) for value in values for profile in "ab"):
            if len(arguments) < 2 * measure.needs:
                guards.append(f"(t{len(arguments)} := {code})")
                arguments.append(f"t{len(arguments)}")
            else:
                arguments.append(code)
        if measure.gate:
            guards.append(self._call(measure.gate, arguments))
        return measure, guards, self._call(measure.function, arguments)

    def _find_measure(self, name: str, value: str) -> Measure:
        if name in self._functions:
            return Measure(self._functions[name])
        if name in COUNTED_MEASURES:
            return COUNTED_MEASURES[name](self.counts, value)
        if name not in MEASURES:
            known = [*MEASURES, *COUNTED_MEASURES, *self._functions, *self._named]
            raise SpecError(f'"{name}" is not a measure. {did_you_mean(name, known)}')
        return MEASURES[name]

    def _value(self, node: ast.expr, profile: str) -> str:
        match node:
            case ast.Name(field) | ast.Constant(str() as field):
                return f"{profile}[{self._position(field, '')}]"
            case ast.Attribute(ast.Name(field) | ast.Constant(str() as field), part):
                return f"{profile}[{self._position(field, part)}]"
            case ast.BinOp(op=ast.Add()):
                return self._call(_joined, [self._value(n, profile) for n in _summands(node)])
            case ast.Call(ast.Name(name), [whole], []) if (
                name == _ALL and name not in self._functions
            ):
                outer, self.lists_read = self.lists_read, {}
                code = self._value(whole, profile)
                self.lists_read = outer
                return code
            case ast.Call(ast.Name(name), arguments, []):
                return self._transformed(name, arguments, profile)
        raise SpecError(
            f'"{ast.unparse(node)}" is not a value. Write one like "zip", "name.surname" or '
            '"first(zip, 3)", and put quotes around a field whose name has spaces or dashes.'
        )

    def _transformed(self, name: str, arguments: list[ast.expr], profile: str) -> str:
        transform = self._find_transform(name, arguments)
        kinds = tuple(int if _is_count(argument) else str for argument in arguments)
        if kinds != transform.takes:
            usage = ", ".join("count" if kind is int else "value" for kind in transform.takes)
            raise SpecError(f'write "{name}" as "{name}({usage})".')
        codes = [ast.unparse(n) if _is_count(n) else self._value(n, profile) for n in arguments]
        return self._call(transform.function, codes)

    def _find_transform(self, name: str, arguments: list[ast.expr]) -> Transform:
        if name in self._functions:
            return Transform(_as_transform(self._functions[name]), several=True)
        if name in COUNTED_TRANSFORMS:
            return COUNTED_TRANSFORMS[name](self.counts, "".join(map(ast.unparse, arguments[:1])))
        if name == _ALL:
            return Transform("{0}")
        if name not in TRANSFORMS:
            known = [*TRANSFORMS, *COUNTED_TRANSFORMS, _ALL, *self._functions]
            raise SpecError(f'"{name}" is not a function of a value. {did_you_mean(name, known)}')
        return TRANSFORMS[name]

    def _several(self, node: ast.expr) -> bool:
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return any(self._find_transform(ast.unparse(n.func), n.args).several for n in calls)

    def _call(self, function: Callable[..., Any] | str, arguments: list[str]) -> str:
        if isinstance(function, str):
            return f"({function.format(*arguments)})"
        return f"{self.bind(function)}({', '.join(arguments)})"

    def _position(self, field: str, part: str) -> int:
        if field not in self._offered:
            raise SpecError(f'"{field}" is not a field. {did_you_mean(field, self._offered)}')
        if part and part not in self._offered[field]:
            hint = did_you_mean(part, self._offered[field])
            raise SpecError(f'the field "{field}" has no part "{part}". {hint}')
        name = f"{field}.{part}" if part else field
        if name not in self.parts:
            self._lists.get(field, []).append(len(self.parts))
            self.parts.append(name)
        if field in self._lists:
            self.lists_read[field] = self._lists[field]
        return self.parts.index(name)


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise SpecError(f'"{text[:40]}..." is longer than {MAX_LENGTH} characters.')
    try:
        return ast.parse(text.replace("\n", " ").strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise SpecError(f'cannot read "{text}": {error.args[0]}.') from None


def _summands(node: ast.expr) -> list[ast.expr]:
    later = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        later.append(node.right)
        node = node.left
    return [node, *reversed(later)]


def _is_count(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value > 0


def _distinct_items(values: Iterable[str]) -> str:
    return ITEM.join(dict.fromkeys(filter(None, values)))


def _joined(*values: str) -> str:
    return " ".join(values) if all(values) else ""


def _as_transform(function: Callable[[str], Any]) -> Callable[[str], str]:
    """A user's function may give text, a number, several texts, or nothing."""

    def transform(value: str) -> str:
        result = function(value) if value else None
        if isinstance(result, list | tuple | set | frozenset):
            return SEPARATOR.join(sorted(map(str, result)))
        return "" if result is None else str(result)

    return transform
