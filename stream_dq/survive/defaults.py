"""The rules of a field that the spec gives none: its type's own, and those that its name implies.

A learned spec writes them out, so that they can be read and changed. A hand-written one gets them
unwritten. Either way they go before the rules of `default`.
"""

from collections.abc import Iterator, Mapping

from stream_dq.fields.categories import Flag
from stream_dq.fields.registry import type_of
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.flags import DEAD, FAULTY, affirms, protective_value, says, says_only
from stream_dq.spec.survivorship import STICKY, WrittenRule
from stream_dq.spec.writing import comment, setting
from stream_dq.survive.reading import only_column

Fields = Mapping[str, Field]


class Defaults:
    """`updated` is the column that dates a record. Only in a learned spec, whose types are
    guesses, may a field of another type be taken for a flag."""

    def __init__(self, fields: Fields, updated: str | None, *, learned: bool = False) -> None:
        self._fields, self._updated, self._learned = fields, updated, learned
        self.rules = {name: list(type_of(f).default_rules(name, f)) for name, f in fields.items()}
        """For each field, its rules."""
        for name, column in _single_columns(fields):
            self._keep_opt_out(name, column)
            if not self.rules[name]:
                self._tie_to_contact(name, column)
            self._imply_death(name, column)

    def _is_flag(self, name: str) -> bool:
        kind = type_of(self._fields[name])
        return kind.may_be_flag if self._learned else issubclass(kind, Flag)

    def _sticky(self, kept: bool) -> WrittenRule:
        if self._updated:
            return {STICKY: kept, "unless_later": self._updated}
        return {STICKY: kept}

    def _keep_opt_out(self, name: str, column: str) -> None:
        kept = protective_value(name)
        if kept is None:
            kept = protective_value(column)
        if kept is not None and self._is_flag(name):
            self.rules[name].append(self._sticky(kept))

    def _tie_to_contact(self, name: str, column: str) -> None:
        """A column such as "email_bounced" is about one e-mail, and not about the person."""
        faulty = affirms(*FAULTY, column)
        if faulty is None and not says("checked", column):
            return
        kind = type_of(self._fields[name])
        if not kind.may_be_flag and kind.ordered_as != "time":
            return
        subject, subject_column = self._subject_of(column)
        if not subject:
            return
        self.rules[name].append({"describes": subject_column})
        if faulty is not None and issubclass(kind, Flag):
            self.rules[name].append(self._sticky(faulty))
        tells_faults = faulty is not None or says("status", column)
        if tells_faults and not self._fields[subject].several:
            self.rules[subject].append({"unless_faulty": column})

    def _subject_of(self, flag: str) -> tuple[str, str]:
        """The contact's field and column: the one that the flag names, or the first of its type."""
        contacts = []
        for name, field in self._fields.items():
            if type_of(field).identifies == "contact" and not field.separator:
                contacts += [(name, each) for each in field.column_names(name) if "*" not in each]
        if says("email", flag):  # In "email_address_invalid" the address is not the postal one.
            contacts = [each for each in contacts if self._fields[each[0]].type == "email"]
        named = [each for each in contacts if _letters(each[1]) in _letters(flag)]
        if named:
            return max(named, key=lambda each: len(each[1]))
        typed = (each for each in contacts if says(self._fields[each[0]].type, flag))
        return next(typed, ("", ""))

    def _imply_death(self, name: str, column: str) -> None:
        dead = affirms(*DEAD, column)
        # "cause_of_death" is no flag, whatever its type.
        if dead is None or not self._is_flag(name) or not says_only(DEAD, column):
            return
        for _, date in _date_columns(self._fields):
            if says("death", date):
                self.rules[name].append({"implied_by": date, "value": dead})
                return


def update_column(fields: Fields) -> str | None:
    """The column that says when a record last changed."""
    for name, column in _date_columns(fields):
        if says("updated", name, column) and not says("created", name, column):
            return column
    return None


def deletion_columns(fields: Fields) -> list[str]:
    """Those whose names say that they mark a whole record as deleted."""
    found = []
    for name, column in _single_columns(fields):
        kind = type_of(fields[name])
        # "active_on" dates no deletion.
        is_live_flag = kind.may_be_flag and says_only(["live"], column)
        if is_live_flag or says_only(["deleted"], column) or says_only(["status"], column):
            found.append(column)
    return found


def default_toml(fields: Fields) -> str:
    """The `[survive]` section of a new spec."""
    updated = update_column(fields)
    default: list[WrittenRule] = ["most_frequent", "longest"]
    remark = "How a golden record's values are chosen. Valid ones win, and later rules break ties."
    lines = ["[survive]", *comment(remark)]
    if updated:
        default = [{"most_recent": updated}, "most_frequent", {"greatest": updated}, "longest"]
        lines += comment("The record that was updated last is preferred, and any that has no date.")
    lines += setting("default", default)
    if deleted := deletion_columns(fields):
        remark = "a record that these mark as deleted gives no value while another is live"
        lines += setting("deleted", deleted, remark)

    own = []
    for name, rules in Defaults(fields, updated, learned=True).rules.items():
        field = fields[name]
        if updated and not field.several and type_of(field).is_lasting(name, field):
            # A lone new value is more likely a typo than a change.
            rules = [*rules, "most_frequent", {"greatest": updated}]
        elif rules and updated and not _is_sticky(rules):
            rules = [*rules, *default]
        if rules:
            own += setting(name, rules[0] if len(rules) == 1 else rules)
    if own:
        lines += ["", "[survive.rules]", "# These follow from the fields' types and names.", *own]
    return "\n".join([*lines, ""])


def _is_sticky(rules: list[WrittenRule]) -> bool:
    return any(isinstance(rule, dict) and STICKY in rule for rule in rules)


def _single_columns(fields: Fields) -> Iterator[tuple[str, str]]:
    for name, field in fields.items():
        if column := only_column(name, field):
            yield name, column


def _date_columns(fields: Fields) -> Iterator[tuple[str, str]]:
    for name, column in _single_columns(fields):
        if type_of(fields[name]).ordered_as == "time":
            yield name, column


def _letters(name: str) -> str:
    return fold_column(name).replace("_", "")
