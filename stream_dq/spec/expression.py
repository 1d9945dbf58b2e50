"""The expression language: conditions such as `surname == "Harlan" and size > 2`.

Python's parser reads the text, but Python never runs it. Each kind of node that the compiler knows
becomes a closure over text, numbers and truth values; any other node is refused.
"""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from keyword import iskeyword
from typing import Any, NamedTuple

from stream_dq.errors import InputError, did_you_mean
from stream_dq.records import fold_column
from stream_dq.spec.expression_values import (
    ARITHMETIC,
    COMPARISONS,
    FUNCTIONS,
    Kind,
    equal,
    read_number,
    to_number,
)

MAX_LENGTH = 2000
MAX_DEPTH = 30

Values = Mapping[str, str | int]
Run = Callable[[Values], Any]
_BARE_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
_TOO_DEEP = f"the expression is nested more than {MAX_DEPTH} deep. Simplify it."


class ExpressionError(InputError):
    """An expression is not valid, or has no answer for some values."""


class Expression:
    """A condition over named values, checked in full when it is made."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self._compile(ExpressionCompiler(text, names), text)

    def _compile(self, compiler: "ExpressionCompiler", text: str) -> None:
        self._run = compiler.expect("a condition", parse(text))
        self.names = frozenset(compiler.used)
        """The names that it reads."""

    def evaluate(self, values: Values) -> bool:
        """A name missing from `values` is blank. Raises ExpressionError if arithmetic fails."""
        try:
            return bool(self._run(values))
        except ArithmeticError:
            raise ExpressionError(
                "the expression divided by zero, overflowed, or did arithmetic on text."
            ) from None

    def accepts(self, values: Values) -> bool:
        """For filters: like `evaluate`, but false where there is no answer."""
        try:
            return self.evaluate(values)
        except ExpressionError:
            return False


def parse(text: str) -> ast.expr:
    """The tree of `text`, if its length, syntax and depth are in order."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"the expression is longer than {MAX_LENGTH} characters.")
    if not text.strip():
        raise ExpressionError("the expression is empty.")
    try:
        tree = ast.parse(_one_line(text), mode="eval").body
    except (SyntaxError, ValueError) as error:
        _refuse_unquoted(text)
        raise ExpressionError(
            f"cannot read the expression: {getattr(error, 'msg', error)}. Compare with ==, join "
            'with lower-case "and" and "or", and put text and dates in straight quotes.'
        ) from None
    except (RecursionError, MemoryError):
        raise ExpressionError(_TOO_DEEP) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise ExpressionError(_TOO_DEEP)
    return tree


def as_typed(name: str) -> str:
    """How an expression names it: "E-Mail" as e_mail, and "2nd phone" as column("2nd phone")."""
    for spelling in name, ".".join(map(fold_column, name.split(".", 1))):
        if all(part.isidentifier() and not iskeyword(part) for part in spelling.split(".", 1)):
            return spelling
    return f'column("{name}")'


def _refuse_unquoted(text: str) -> None:
    """Python's own words for a date or a postcode without quotes are about octal numbers."""
    bare = re.sub(r"""(["']).*?\1""", " ", text)
    if found := re.search(rf"\b(?:{_BARE_DATE})\b", bare):
        raise _bare_date(found[0])
    if found := re.search(r"(?<![\w.])0\d+\b", bare):
        raise ExpressionError(f'`{found[0]}` starts with a zero. Write it as "{found[0]}".')


def _bare_date(written: str) -> ExpressionError:
    return ExpressionError(f'`{written}` looks like a date. Write it in quotes, as "YYYY-MM-DD".')


def _one_line(text: str) -> str:
    """Continue each line, where joining them would let a comment swallow the rest."""
    return re.sub(r"\r?\n", r" \\\n", text.strip())


class _Term(NamedTuple):
    kind: Kind
    run: Run


class ExpressionCompiler:
    def __init__(self, text: str, names: Iterable[str]) -> None:
        self._source = _one_line(text)
        self._names = list(names)
        self.used: set[str] = set()

    def expect(self, kind: Kind, node: ast.expr) -> Run:
        """A column's text may stand for a number, or for the condition that it is not blank."""
        found, run = self._term(node)
        if found == kind:
            return run
        if found == "text" and not isinstance(node, ast.Constant):
            return run if kind == "a condition" else lambda values: to_number(run(values))
        raise ExpressionError(f"`{self._written(node)}` is {found}, where {kind} is needed.")

    def _term(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(str(text)):
                return _Term("text", lambda _: text)
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return _number(value)
            case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
                return self._name(name)
            case ast.Attribute(ast.Name(owner), name):
                return self._name(f"{owner}.{name}")
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments)
            case ast.BoolOp(operator, operands):
                join = all if isinstance(operator, ast.And) else any
                runs = [self.expect("a condition", operand) for operand in operands]
                return _Term("a condition", lambda values: join(run(values) for run in runs))
            case ast.UnaryOp(ast.Not(), operand):
                run = self.expect("a condition", operand)
                return _Term("a condition", lambda values: not run(values))
            case ast.UnaryOp(ast.USub(), operand):
                run = self.expect("a number", operand)
                return _Term("a number", lambda values: run(values).copy_negate())
            case ast.BinOp() if type(node.op) in ARITHMETIC:
                return self._arithmetic(node)
            case ast.Compare(first, operators, rest):
                runs = list(map(self._comparison, [first, *rest], operators, rest))
                if len(runs) == 1:
                    return _Term("a condition", runs[0])
                return _Term("a condition", lambda values: all(run(values) for run in runs))
        raise ExpressionError(
            f"`{self._written(node)}` is not allowed in an expression. Use names, text in quotes, "
            "numbers, + - * / %, comparisons, and, or, not, and the functions "
            f"{', '.join(FUNCTIONS)}."
        )

    def _name(self, written: str) -> _Term:
        self.used.add(name := self._resolve(written))
        return _Term("text", lambda values: str(values.get(name, "")))

    def _resolve(self, written: str) -> str:
        alike = [name for name in self._names if fold_column(name) == fold_column(written)]
        if written not in alike and len(alike) != 1:
            raise ExpressionError(
                f'"{written}" is not a name that this expression can read (text needs quotes). '
                + did_you_mean(written, alike or map(as_typed, self._names))
            )
        return written if written in alike else alike[0]

    def _call(self, name: str, arguments: list[ast.expr]) -> _Term:
        if name not in FUNCTIONS:
            raise ExpressionError(f'"{name}" is not a function. {did_you_mean(name, FUNCTIONS)}')
        call, takes, gives = FUNCTIONS[name]
        if len(arguments) != len(takes):
            raise ExpressionError(f"{name}() takes {' and '.join(takes)}, and nothing else.")
        runs = list(map(self.expect, takes, arguments))
        return _Term(gives, lambda values: call(*[run(values) for run in runs]))

    def _arithmetic(self, node: ast.BinOp) -> _Term:
        if re.fullmatch(_BARE_DATE, self._written(node)):
            raise _bare_date(self._written(node))
        apply = ARITHMETIC[type(node.op)]
        left, right = self.expect("a number", node.left), self.expect("a number", node.right)
        return _Term("a number", lambda values: apply(left(values), right(values)))

    def _comparison(self, first: ast.expr, operator: ast.cmpop, second: ast.expr) -> Run:
        if isinstance(operator, ast.In | ast.NotIn):
            contains, wanted = self._containment(first, second), isinstance(operator, ast.In)
            return lambda values: contains(values) == wanted
        if type(operator) not in COMPARISONS:
            raise ExpressionError('"is" is not allowed in an expression. Compare with == or !=.')
        compare = COMPARISONS[type(operator)]
        left, right = self._operand(first), self._operand(second)
        return lambda values: compare(left(values), right(values))

    def _containment(self, part: ast.expr, whole: ast.expr) -> Run:
        if isinstance(whole, ast.List | ast.Tuple):
            item, options = self._operand(part), [self._operand(each) for each in whole.elts]
            return lambda values: any(equal(item(values), option(values)) for option in options)
        needle, text = self.expect("text", part), self.expect("text", whole)
        return lambda values: needle(values) in text(values)

    def _operand(self, node: ast.expr) -> Run:
        kind, run = self._term(node)
        if kind == "a condition":
            raise ExpressionError(
                f"`{self._written(node)}` is a condition, which cannot be compared."
            )
        return run

    def _written(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._source, node) or ""


def _number(value: float) -> _Term:
    number = read_number(repr(value))
    if number is None:
        raise ExpressionError("a number in the expression is too large.")
    return _Term("a number", lambda _: number)
