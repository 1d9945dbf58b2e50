"""Reads the spec's values and tests into trees: those of `values.py` and `conditions.py`.

value:  zip | name.surname | first(zip, 3) | value + value
test:   exact(zip) | edits(zip) <= 1 | test and test | test or test
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from stream_dq.errors import FunctionError, SpecError, did_you_mean, name_and_place
from stream_dq.match.conditions import (
    Condition,
    IsTrue,
    Junction,
    Measured,
    NamedTest,
    Sign,
    WithinLimit,
)
from stream_dq.match.counts import COUNTED_MEASURES, COUNTED_TRANSFORMS, Counts
from stream_dq.match.items import Places, alternatives
from stream_dq.match.measures import MEASURES, Measure
from stream_dq.match.trained import Trained
from stream_dq.match.transforms import SEPARATOR, TRANSFORMS, Transform
from stream_dq.match.values import Computed, Stored, Value, distinct
from stream_dq.records import ITEM, Profile
from stream_dq.spec.base import import_function
from stream_dq.spec.matching import Matching
from stream_dq.spec.model import Spec
from stream_dq.standardize.record import SOURCE, field_parts

MAX_LENGTH = 2000
MAX_MEASURES = 1000
"""In one test, with its named tests written out."""
MAX_DEPTH = 60
"""A step down a test is written as up to two brackets, and Python lets only 200 be open."""
_SIGNS: dict[type[ast.cmpop], Sign] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
}
_ALL = "all"
"""Reads a field of several values as one list, instead of value by value."""
_AS_ONE_LIST = Transform(str)


class Subject(NamedTuple):
    """What a measure reads if it names no value. Both sides are known to have it."""

    text: str
    value: Value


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
        self._offered = field_parts(spec)
        self._functions = {name: _users(name, path) for name, path in match.functions.items()}
        self._values: dict[object, Value] = {}
        self._named = match.tests
        self._named_tests: dict[str, Condition] = {}
        self._usable = list(match.tests)
        """The named tests that the test being read may use."""

    def value(self, text: str) -> Value:
        return self._value(_parse(text))

    def reader(self, text: str) -> Callable[[Profile], str]:
        """Several values are joined by ITEM."""
        value = self.value(text)
        if not (lists := self.places([value])):
            return value.of
        return lambda profile: _distinct_items(map(value.of, alternatives(profile, lists)))

    def components(self, text: str) -> list[Value]:
        """Each value that `+` joins."""
        return [self._value(node) for node in _summands(_parse(text))]

    def places(self, readers: Iterable[Value | Measured | Condition]) -> Places:
        """Where the fields of several values stand, of those that are read one value at a time."""
        return [self._lists[field] for field in distinct(each.lists for each in readers)]

    def test(self, text: str, subject: Subject | None = None) -> Condition:
        test = self._test(_parse(text), subject)
        if test.depth > MAX_DEPTH:
            raise SpecError(
                f"this is nested more than {MAX_DEPTH} deep once its named tests are written out."
            )
        return test

    def similarity(self, text: str) -> tuple[Measured, str]:
        """A number from 0 to 1, and the first value that it reads."""
        node = _parse(text)
        if not isinstance(node, ast.Call) or not node.args:
            raise SpecError(f'"{text}" is not a similarity. Write one like "jaro_winkler(city)".')
        measured = self._measured(node, None)
        if measured.measure.gives == "number" and ast.unparse(node.func) not in self._functions:
            raise SpecError(f'"{text}" does not give a similarity from 0 to 1.')
        return measured, ast.unparse(node.args[0])

    def steps(self, tests: Sequence[str], subject: Subject) -> tuple[Measured, list[float]]:
        """For tests that are falling limits on one similarity: that similarity, and the limits."""
        written, limits = set(), []
        for text in tests:
            match _parse(text):
                case ast.Compare(left, [ast.GtE()], [ast.Constant(int() | float() as limit)]):
                    written.add(ast.unparse(left))
                    limits.append(limit)
        falling = limits == sorted(set(limits), reverse=True) and all(0 < n <= 1 for n in limits)
        if len(written) == 1 and len(limits) == len(tests) and falling:
            measured = self._measured(_parse(*written), subject)
            if measured.measure.gives == "similarity":
                return measured, limits
        raise SpecError(
            'graded levels must be falling limits on one similarity, as "alike >= 0.9" and then '
            '"alike >= 0.7" are.'
        )

    def _named_test(self, name: str) -> Condition:
        with located(f'test "{name}"'):
            if name not in self._usable:
                raise SpecError("a named test can use only those above it.")
            if name not in self._named_tests:
                outer, self._usable = self._usable, self._usable[: self._usable.index(name)]
                test = self.test(self._named[name])
                self._usable = outer
                if len(test.measured) > MAX_MEASURES:
                    raise SpecError("this is too long once its named tests are written out.")
                self._named_tests[name] = NamedTest(test)
        return self._named_tests[name]

    def _test(self, node: ast.expr, subject: Subject | None) -> Condition:
        match node:
            case ast.Name(name) if name in self._named:
                return self._named_test(name)
            case ast.BoolOp(word, tests):
                conditions = [self._test(test, subject) for test in tests]
                return Junction("and" if isinstance(word, ast.And) else "or", conditions)
            case ast.Compare(left, [sign], [ast.Constant(int() | float() as limit)]) if (
                type(sign) in _SIGNS and abs(limit) < 1e300
            ):
                return WithinLimit(self._measured(left, subject), _SIGNS[type(sign)], limit)
        measured = self._measured(node, subject)
        if measured.measure.gives != "truth":
            text = ast.unparse(node)
            raise SpecError(f'"{text}" needs a limit, as in "{text} >= 0.9" or "{text} <= 1".')
        return IsTrue(measured)

    def _measured(self, node: ast.expr, subject: Subject | None) -> Measured:
        match node:
            case ast.Name(name):
                written: list[ast.expr] = []
            case ast.Call(ast.Name(name), written, []):
                pass
            case _:
                raise SpecError(
                    f'"{ast.unparse(node)}" is not a test. '
                    'Write one like "exact(zip) and edits(city) <= 1".'
                )
        first = ast.unparse(written[0]) if written else subject.text if subject else ""
        measure = self._find_measure(name, first)
        implied = [subject.value] if subject and len(written) == measure.reads - 1 else []
        if len(written) + len(implied) != measure.reads:
            raise SpecError(f'"{name}" compares {measure.reads} value(s), not {len(written)}.')
        values = [*implied, *map(self._value, written)]
        return Measured(measure, values, values[len(implied) : measure.needs])

    def _find_measure(self, name: str, value: str) -> Measure:
        if name in self._functions:
            return Measure(self._functions[name])
        if name in COUNTED_MEASURES:
            return COUNTED_MEASURES[name](self.counts, value)
        if name not in MEASURES:
            known = [*MEASURES, *COUNTED_MEASURES, *self._functions, *self._named]
            raise SpecError(f'"{name}" is not a measure. {did_you_mean(name, known)}')
        return MEASURES[name]

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(field) | ast.Constant(str() as field):
                return self._stored(field, "")
            case ast.Attribute(ast.Name(field) | ast.Constant(str() as field), part):
                return self._stored(field, part)
            case ast.BinOp(op=ast.Add()):
                values = tuple(map(self._value, _summands(node)))
                return self._values.setdefault(values, Computed(_joined, values, needs_all=True))
            case ast.Call(ast.Name("source"), [], []):
                return self.part(SOURCE)
            case ast.Call(ast.Name(name), arguments, []):
                return self._transformed(name, arguments)
        raise SpecError(
            f'"{ast.unparse(node)}" is not a value. Write one like "zip", "name.surname" or '
            '"first(zip, 3)", and put quotes around a field whose name has spaces or dashes.'
        )

    def _transformed(self, name: str, arguments: list[ast.expr]) -> Value:
        transform = self._find_transform(name, arguments)
        kinds = tuple(int if _is_count(argument) else str for argument in arguments)
        if kinds != transform.takes:
            usage = ", ".join("count" if kind is int else "value" for kind in transform.takes)
            raise SpecError(f'write "{name}" as "{name}({usage})".')
        values = [self._value(each) for each in arguments if not _is_count(each)]
        counts = [ast.literal_eval(each) for each in arguments if _is_count(each)]
        function: Any = transform.function(*counts) if counts else transform.function
        value = Computed(function, values, needs_all=len(values) == 1)
        value.several |= transform.several
        value.most_keys = transform.most_keys
        if transform is _AS_ONE_LIST:
            value.lists = ()
        return self._values.setdefault((name, *map(ast.unparse, arguments)), value)

    def _find_transform(self, name: str, arguments: list[ast.expr]) -> Transform:
        if name in self._functions:
            return Transform(_as_transform(self._functions[name]), several=True)
        if name in COUNTED_TRANSFORMS:
            return COUNTED_TRANSFORMS[name](self.counts, "".join(map(ast.unparse, arguments[:1])))
        if name == _ALL:
            return _AS_ONE_LIST
        if name not in TRANSFORMS:
            known = [*TRANSFORMS, *COUNTED_TRANSFORMS, _ALL, *self._functions]
            raise SpecError(f'"{name}" is not a function of a value. {did_you_mean(name, known)}')
        return TRANSFORMS[name]

    def _stored(self, field: str, part: str) -> Value:
        if field not in self._offered:
            raise SpecError(f'"{field}" is not a field. {did_you_mean(field, self._offered)}')
        if part and part not in self._offered[field]:
            hint = did_you_mean(part, self._offered[field])
            raise SpecError(f'the field "{field}" has no part "{part}". {hint}')
        return self.part(f"{field}.{part}" if part else field)

    def part(self, name: str) -> Value:
        """One of a profile's parts, by the name that it has in `parts`."""
        if name not in self._values:
            field = name if name in self._offered else name.rpartition(".")[0]
            self._lists.get(field, []).append(len(self.parts))
            self._values[name] = Stored(len(self.parts), (field,) if field in self._lists else ())
            self.parts.append(name)
        return self._values[name]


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


def _users(name: str, path: str) -> Callable[..., Any]:
    function = import_function(path)

    def call(*texts: str) -> Any:
        try:
            return function(*texts)
        except (Exception, SystemExit) as error:
            raise FunctionError(f'the function "{name}" raised {name_and_place(error)}') from error

    return call


def _as_transform(function: Callable[[str], Any]) -> Callable[[str], str]:
    """A user's function may give text, a number, several texts, or nothing."""

    def transform(value: str) -> str:
        result = function(value) if value else None
        if isinstance(result, list | tuple | set | frozenset):
            return SEPARATOR.join(sorted(map(str, result)))
        return "" if result is None else str(result)

    return transform
