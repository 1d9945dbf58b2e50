"""Deciding one column or group: each step narrows the records until they agree on a value."""

from collections.abc import Sequence
from typing import Any

from stream_dq.fields.categories import is_marked
from stream_dq.records import StoredRecord
from stream_dq.spec.flags import DELETED, says
from stream_dq.spec.survivorship import STICKY
from stream_dq.survive.custom import RuleFailedError
from stream_dq.survive.rules import COUNTS_BLANKS, RULES, Prefer, Scope, Settings, same_record
from stream_dq.survive.target import Members

ONLY_VALUE = "only_value"
NOT_DELETED = "not_deleted"
VALID = "valid"
PRIMARY = "primary"
FIRST_IN_ORDER = "first_in_order"
TIE_BREAKERS = ("most_frequent", "longest")
BY_VALUE = (ONLY_VALUE, VALID, FIRST_IN_ORDER, *TIE_BREAKERS)
"""The steps that look at values alone, and so show no trust in the record that they leave."""


class Deletions:
    """The columns that mark a record as deleted, in a system that keeps its deleted rows."""

    def __init__(self, indexes: dict[str, int]) -> None:
        self.indexes = indexes

    def live(self, members: Members) -> Members:
        """All of them, if all are deleted."""
        return [member for member in members if not self._is_deleted(member)] or members

    def _is_deleted(self, member: StoredRecord) -> bool:
        for column, index in self.indexes.items():
            text = member.shown[index]
            if text and not member.invalid >> index & 1 and is_marked(*DELETED, column, text):
                return True
        return False


class Contest:
    def __init__(self, rules: Sequence[Settings], scope: Scope, deletions: Deletions) -> None:
        self.target = scope.target
        names = [each.name for each in rules]
        self._counts_blanks = COUNTS_BLANKS in names
        self._heeds_primary = names[:1] != [STICKY]
        self._drops_invalid = STICKY not in names  # What cannot be read may be an opt-out.
        self._live = deletions.live if deletions.indexes and STICKY not in names else None
        self._is_death = says("death", *self.target.columns)
        ending: tuple[str, ...] = TIE_BREAKERS
        if tuple(names) == TIE_BREAKERS[: len(names)]:
            ending = TIE_BREAKERS[len(names) :]
        self._steps: list[tuple[str, Prefer]] = []
        for each in [*rules, *(Settings(name, RULES) for name in ending)]:
            self._steps.append((each.name, RULES[each.name](each, scope)))
            each.refuse_others()

    def decide(
        self,
        members: Members,
        offered: Sequence[Any],
        master: StoredRecord,
        primary: StoredRecord | None,
    ) -> tuple[StoredRecord, str]:
        """The record that gives the value, which may be blank, and the rule that settled it.

        `offered` is each record's value.
        """
        distinct = set(offered)
        if len(distinct) == 1:
            return members[0], ONLY_VALUE
        target, running = self.target, members
        live = self._live(members) if self._live else members
        if len(live) < len(members):
            winner, rule = self.decide(live, target.values(live), master, primary)
            # Even a live record's blank wins, but a death may be why the other was closed.
            if target.filled(winner) or not self._is_death:
                return winner, NOT_DELETED if rule == ONLY_VALUE else rule
        blank = target.blank
        if blank in distinct and not self._counts_blanks:
            distinct.remove(blank)
            if len(distinct) == 1:
                return members[offered.index(distinct.pop())], ONLY_VALUE
            running = [members[at] for at, value in enumerate(offered) if value != blank]
        if target.has_invalid(running) and self._drops_invalid:
            running = target.without_invalid(running)
            if target.is_agreed(running):
                return running[0], VALID
        if primary is not None and self._heeds_primary and target.filled(primary):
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
                if len(running) == 1 or self.target.is_agreed(running):
                    return running[0], name + failures
        values = self.target.values(running)
        return running[values.index(min(values))], FIRST_IN_ORDER + failures
