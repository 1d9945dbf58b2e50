"""Rules that users write: an expression, or a Python function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stream_dq.errors import SpecError
from stream_dq.records import StoredRecord, readable
from stream_dq.spec.base import import_function
from stream_dq.spec.expression import Expression, ExpressionError
from stream_dq.survive.reading import RuleColumns
from stream_dq.survive.target import Members, Target


class RuleFailedError(Exception):
    """A user's rule has no answer. The text is published, so it holds no record's values."""


@dataclass(frozen=True, eq=False, slots=True)
class Contender:
    """A record, as a user's function sees it."""

    source: str
    id: str
    value: str
    """Its value for the column that is being decided. A group's columns are joined by spaces."""
    values: dict[str, str]
    """Its standardized value for each of the spec's columns."""


def prefer_by_function(
    path: str, columns: Sequence[str], target: Target
) -> Callable[[Members, StoredRecord], Members]:
    function = import_function(path)

    def prefer(members: Members, _: StoredRecord) -> Members:
        offered = {
            Contender(m.source, m.id, target.text(m), dict(zip(columns, shown, strict=True))): m
            for m in members
            for shown in [map(readable, m.shown)]
        }
        try:
            answer = function(list(offered))
            chosen = {answer} if isinstance(answer, Contender) else set(answer or ())
        except (Exception, SystemExit) as error:
            raise RuleFailedError(type(error).__name__) from error
        if not chosen <= offered.keys():
            raise RuleFailedError("it must return records that it was given")
        return [member for contender, member in offered.items() if contender in chosen]

    return prefer


def prefer_by_expression(
    text: str, columns: RuleColumns, target: Target
) -> Callable[[Members, StoredRecord], Members]:
    readers = {"value": target.text} | {name: each.text for name, each in columns.all.items()}
    names = [f"{side}.{name}" for side in ("current", "best") for name in readers]
    try:
        expression = Expression(text, names)
    except ExpressionError as error:
        raise SpecError(str(error)) from None
    reads = [
        (name, name.startswith("best."), readers[name.partition(".")[2]])
        for name in expression.names
    ]

    def beats(current: StoredRecord, best: StoredRecord) -> bool:
        values = {name: read(best if of_best else current) for name, of_best, read in reads}
        try:
            return expression.evaluate(values)
        except ExpressionError as error:
            raise RuleFailedError("its arithmetic has no answer") from error

    def prefer(members: Members, _: StoredRecord) -> Members:
        best = members[0]
        for current in members[1:]:
            if beats(current, best):
                best = current
        # Ties go on to the next rule, whether the user wrote > or >=.
        return [m for m in members if m is best or not beats(best, m) or beats(m, best)]

    return prefer
