"""Deciding one column or group: each step narrows the records until they agree on a value."""

from collections.abc import Sequence

from stream_dq.records import StoredRecord
from stream_dq.survive.custom import RuleFailedError
from stream_dq.survive.rules import (
    COUNTS_BLANKS,
    RULES,
    STICKY,
    Prefer,
    Ranking,
    Scope,
    same_record,
)
from stream_dq.survive.settings import Settings
from stream_dq.survive.target import Members

ONLY_VALUE = "only_value"
VALID = "valid"
PRIMARY = "primary"
FIRST_IN_ORDER = "first_in_order"
TIE_BREAKERS = ("most_frequent", "longest")
BY_VALUE = (ONLY_VALUE, VALID, FIRST_IN_ORDER, *TIE_BREAKERS)
"""The steps that look at values alone, and so show no trust in the record that they leave."""


class Contest:
    def __init__(self, rules: Sequence[Settings], scope: Scope) -> None:
        self.target = scope.target
        names = [each.name for each in rules]
        self.counts_blanks = COUNTS_BLANKS in names
        self._heeds_primary = names[:1] != [STICKY]
        self.is_usual = tuple(names) == TIE_BREAKERS[: len(names)]
        """The rules are the tie-breakers alone."""
        ending = TIE_BREAKERS[len(names) :] if self.is_usual else TIE_BREAKERS
        self._steps: list[tuple[str, Prefer]] = []
        for each in [*rules, *(Settings(name, RULES) for name in ending)]:
            self._steps.append((each.name, RULES[each.name](each, scope)))
            each.refuse_others()
        first = self._steps[0][1]
        self.ranking = (rules[0], first) if isinstance(first, Ranking) else None
        """The first rule as written and as built, if it ranks whole records."""

    def decide(
        self, members: Members, master: StoredRecord, primary: StoredRecord | None
    ) -> tuple[StoredRecord, str]:
        """The record that gives the value, which may be blank, and the rule that settled it."""
        target = self.target
        value, blank = target.value, target.blank
        running = members
        if not self.counts_blanks:
            running = [member for member in members if value(member.shown) != blank] or members
        if self._agree(running):
            return running[0], ONLY_VALUE
        if any(member.invalid & target.mask for member in running):
            running = target.without_invalid(running)
            if self._agree(running):
                return running[0], VALID
        if primary is not None and self._heeds_primary and value(primary.shown) != blank:
            for member in running:
                if same_record(member, primary):
                    return member, PRIMARY
        return self._apply_rules(running, master)

    def _apply_rules(self, running: Members, master: StoredRecord) -> tuple[StoredRecord, str]:
        failures = ""
        for name, prefer in self._steps:
            try:
                preferred = prefer(running, master)
            except RuleFailedError as error:
                failures += f" ({name} failed: {error})"
                continue
            if preferred and len(preferred) < len(running):
                running = preferred
                if self._agree(running):
                    return running[0], name + failures
        values = self.target.values(running)
        return running[values.index(min(values))], FIRST_IN_ORDER + failures

    def _agree(self, members: Members) -> bool:
        value = self.target.value
        first = value(members[0].shown)
        for member in members:  # noqa: SIM110 (a generator costs three times as much)
            if value(member.shown) != first:
                return False
        return True


def decide_usual(values: tuple[str, ...]) -> tuple[str, str]:
    """What `Contest.decide` gives for a few valid values and no rules, but much faster."""
    best, rule, most = "", ONLY_VALUE, 0
    for value in values:
        if not value or value == best:
            continue
        count = values.count(value)
        if count > most:
            best, rule, most = value, "most_frequent" if best else ONLY_VALUE, count
        elif count < most:
            rule = "most_frequent" if rule == ONLY_VALUE else rule
        elif len(value) > len(best):
            best, rule = value, "longest"
        elif len(value) < len(best):
            rule = rule if rule == FIRST_IN_ORDER else "longest"
        else:
            best, rule = min(best, value), FIRST_IN_ORDER
    return best, rule
