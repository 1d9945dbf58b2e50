"""The rules that choose among records.

A rule takes the records that are still in the running and gives back those that it prefers, in
the same order. An empty answer means no preference. To add one, write a function under `@rule`.
"""

from collections.abc import Callable, Sequence
from operator import call
from typing import Any, NamedTuple

from stream_dq.errors import SpecError
from stream_dq.fields.categories import read_flag, read_worded_flag
from stream_dq.records import StoredRecord
from stream_dq.spec.flag_rules import STICKY
from stream_dq.spec.model import Spec
from stream_dq.survive.custom import prefer_by_expression, prefer_by_function
from stream_dq.survive.reading import TEXT, Order, RuleColumns, is_later
from stream_dq.survive.settings import Settings, check_sources
from stream_dq.survive.target import ColumnGroup, Members, Target

Prefer = Callable[[Members, StoredRecord], Members]
"""From the records in the running, and the cluster's master, to the preferred ones."""


class Scope(NamedTuple):
    spec: Spec
    columns: RuleColumns
    target: Target


_Builder = Callable[[Settings, Scope], Prefer]
RULES: dict[str, _Builder] = {}
COUNTS_BLANKS = "most_frequent_with_blanks"


def rule(*names: str) -> Callable[[_Builder], _Builder]:
    def register(build: _Builder) -> _Builder:
        RULES.update(dict.fromkeys(names, build))
        return build

    return register


class _Best:
    """Prefers the records whose key is the one picked. A key of None is never picked."""

    def __init__(
        self, pick: Callable[[list[Any]], Any], key: Callable[[StoredRecord], Any]
    ) -> None:
        self._pick, self._key = pick, key

    def __call__(self, members: Members, _: StoredRecord) -> Members:
        keys = list(map(self._key, members))
        known = [each for each in keys if each is not None] if None in keys else keys
        if not known:
            return ()
        best = self._pick(known)
        if keys.count(best) == 1:
            return [members[keys.index(best)]]
        return [members[at] for at, each in enumerate(keys) if each == best]


@rule("any")
def _any(_: Settings, scope: Scope) -> Prefer:
    return lambda members, _: list(filter(scope.target.filled, members))[:1]


@rule("longest", "shortest")
def _by_length(settings: Settings, scope: Scope) -> Prefer:
    length, value = scope.target.length, scope.target.value
    pick = max if settings.name == "longest" else min
    return _Best(pick, lambda member: length(value(member.shown)) or None)


@rule("most_complete")
def _most_complete(_: Settings, scope: Scope) -> Prefer:
    return _Best(max, scope.target.filled)


@rule("most_frequent", COUNTS_BLANKS)
def _most_frequent(settings: Settings, scope: Scope) -> Prefer:
    target, counts_blanks = scope.target, settings.name == COUNTS_BLANKS
    meanings = [scope.columns.all[column].meaning or str for column in target.columns]

    def leaders(members: Members, values: list[Any]) -> Members:
        votes = target.votes(values, members)
        if not counts_blanks:
            votes.pop(target.blank, None)
        most = max(votes.values())
        return [members[at] for at, value in enumerate(values) if votes.get(value) == most]

    def meant(value: Any) -> Any:
        return meanings[0](value) if isinstance(value, str) else tuple(map(call, meanings, value))

    def by_meaning(members: Members, _: StoredRecord) -> Members:
        """The spellings of a flag vote together. If one meaning wins, they vote on its spelling."""
        running = leaders(members, list(map(meant, target.values(members))))
        values = target.values(running)
        return leaders(running, values) if len(set(map(meant, values))) == 1 else running

    if any(meaning is not str for meaning in meanings):
        return by_meaning
    return lambda members, _: leaders(members, target.values(members))


@rule("minimum", "maximum")
def _by_value(settings: Settings, scope: Scope) -> Prefer:
    if isinstance(scope.target, ColumnGroup):
        raise SpecError(
            f'"{settings.name}" needs one column, and {", ".join(scope.target.columns)} survive '
            'together. Use { least = "column" } or { greatest = "column" }.'
        )
    column = scope.columns.find(scope.target.columns[0])
    return _Best(min if settings.name == "minimum" else max, column.order)


@rule("least", "greatest", "most_recent")
def _by_other_column(settings: Settings, scope: Scope) -> Prefer:
    column = scope.columns.find(settings.text(settings.name))
    if settings.name != "most_recent":
        return _Best(min if settings.name == "least" else max, column.order)
    # "unknown" sorts after every date, but is not more recent.
    return _Best(max, lambda m: key if (key := column.order(m)) and key[0] != TEXT else None)


@rule("source_priority")
def _source_priority(settings: Settings, scope: Scope) -> Prefer:
    sources = settings.texts("source_priority")
    check_sources(sources, scope.spec.sources)
    places = places_of(sources)
    return _Best(min, lambda member: places.get(member.source))


@rule("rank")
def _rank(settings: Settings, scope: Scope) -> Prefer:
    column = scope.columns.find(settings.text("rank"))
    places: dict[Order, int] = {}
    for place, text in enumerate(settings.texts("order")):
        for form in column.constants(text):
            places.setdefault(form, place)
    return _Best(min, lambda member: places.get(column.place(column.text(member))))


_TESTS = ("equal", "not_equal", "greater", "less")


@rule("where")
def _where(settings: Settings, scope: Scope) -> Prefer:
    column = scope.columns.find(settings.text("where"))
    given = [name for name in _TESTS if settings.has(name)]
    settings.refuse_others()
    if not given:
        raise SpecError(f'the rule "where" needs one of {", ".join(_TESTS)}, as in equal = "yes".')
    limits = {name: column.constants(settings.text(name, '"value"')) for name in given}

    def meets(member: StoredRecord, test: str, forms: list[Order]) -> bool:
        if test in ("equal", "not_equal"):
            return (column.place(column.text(member)) in forms) == (test == "equal")
        # A limit such as "M" need not be a whole value, but "$1,000" must become a number.
        limit = next((form for form in forms if form[0] != TEXT), forms[0])
        order = column.order(member)
        if order is None or order[0] != limit[0]:
            return False
        return order > limit if test == "greater" else order < limit

    return lambda members, _: [
        m for m in members if all(meets(m, *each) for each in limits.items())
    ]


@rule(STICKY)
def _sticky(settings: Settings, scope: Scope) -> Prefer:
    """A flag keeps one of its values, unless the other one is known to be later.

    Text that is neither of them may be an opt-out, so it holds in the same way.
    """
    kept = read_flag(settings.text(STICKY, "true"))
    if kept is None or isinstance(scope.target, ColumnGroup):
        raise SpecError(f'"{STICKY}" is for one column of flags, and takes true or false.')
    dated = settings.has("unless_later") and scope.columns.find(settings.text("unless_later"))

    text, mask = scope.target.text, scope.target.mask

    def later(members: Members, others: Members) -> Members:
        if not dated:
            return []
        since = set(map(dated.moment, others))
        timed = zip(members, map(dated.moment, members), strict=True)
        return [member for member, when in timed if all(is_later(when, each) for each in since)]

    def prefer(members: Members, _: StoredRecord) -> Members:
        flags = [(m, read_worded_flag(text(m), kept)) for m in members if text(m)]
        holders = [member for member, flag in flags if flag == kept]
        # A status such as "unsubscribed" has no one opposite, so any other valid status lifts it.
        is_status = bool(holders) and all(read_flag(text(member)) is None for member in holders)
        lifters: list[StoredRecord] = []
        unreadable: list[StoredRecord] = []
        for member, flag in flags:
            if flag is None and (member.invalid & mask or not is_status):
                unreadable.append(member)
            elif flag != kept:
                lifters.append(member)
        running: Members = lifters
        for opt_outs in filter(None, [holders, unreadable]):
            if not (running := later(running, opt_outs)):
                return opt_outs
        return running

    return prefer


@rule("master")
def _master(_: Settings, __: Scope) -> Prefer:
    return lambda members, master: [member for member in members if same_record(member, master)]


@rule("expression")
def _expression(settings: Settings, scope: Scope) -> Prefer:
    text = settings.text("expression", '"length(current.value) > length(best.value)"')
    scope.columns.find_all()
    return prefer_by_expression(text, scope.columns, scope.target)


@rule("function")
def _function(settings: Settings, scope: Scope) -> Prefer:
    path = settings.text("function", '"module:function"')
    scope.columns.find_all()
    return prefer_by_function(path, scope.spec.columns, scope.target)


def places_of(choices: Sequence[Any]) -> dict[Any, int]:
    return {choice: place for place, choice in enumerate(dict.fromkeys(choices))}


def same_record(left: StoredRecord, right: StoredRecord) -> bool:
    return left.id == right.id and left.source == right.source
