"""Rules by which one column follows the golden value of another, once that is settled."""

from collections.abc import Callable

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.categories import read_flag, read_worded_flag, spelt_like
from stream_dq.records import StoredRecord
from stream_dq.spec.model import Spec
from stream_dq.survive.contest import Contest
from stream_dq.survive.derived import GoldenSoFar
from stream_dq.survive.rules import Settings

Follow = Callable[[GoldenSoFar, StoredRecord | None], None]
"""It changes the golden record. The second argument is the primary record."""


def _describes(settings: Settings, contest: Contest, spec: Spec) -> Follow:
    """The column is decided again, among the records that hold the other column's golden value."""
    subject, index = _leading_column(settings, contest, spec)
    target = contest.target

    def follow(golden: GoldenSoFar, primary: StoredRecord | None) -> None:
        value = golden.values.get(subject)
        holders = [member for member in golden.members if member.shown[index] == value]
        if not holders or len(holders) == len(golden.members):
            return
        winner, _ = contest.decide(holders, target.values(holders), golden.master, primary)
        golden.put(target.columns[0], target.value(winner.shown), winner, "describes")

    return follow


def _implied_by(settings: Settings, contest: Contest, spec: Spec) -> Follow:
    """A flag is set if the other column has a valid golden value."""
    cause, index = _leading_column(settings, contest, spec)
    column = contest.target.columns[0]
    implied = read_flag(settings.text("value", "true")) if settings.has("value") else True
    if implied is None:
        raise SpecError('the "value" of the rule "implied_by" is true or false.')

    def follow(golden: GoldenSoFar, _: StoredRecord | None) -> None:
        value, present = golden.values.get(cause), golden.values.get(column, "")
        if not value or read_worded_flag(present, implied) == implied:
            return
        for member in golden.members:
            if member.shown[index] == value and not member.invalid >> index & 1:
                golden.put(column, spelt_like(implied, present), member, "implied_by")
                return

    return follow


def _leading_column(settings: Settings, contest: Contest, spec: Spec) -> tuple[str, int]:
    if len(contest.target.columns) > 1:
        raise SpecError(f'"{settings.name}" is for one column, not for a group.')
    column = settings.text(settings.name)
    if column not in spec.columns:
        hint = did_you_mean(column, spec.columns)
        raise SpecError(f'"{column}" is not a column of any field. {hint}')
    return column, spec.columns.index(column)


FOLLOWERS: dict[str, Callable[[Settings, Contest, Spec], Follow]] = {
    "describes": _describes,
    "implied_by": _implied_by,
}
