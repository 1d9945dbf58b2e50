"""The rules that choose among records.

A rule takes the records that are still in the running and gives back those that it prefers, in
the same order. An empty answer means no preference. To add one, write a function under `@rule`.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import call
from typing import Any, NamedTuple

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.categories import is_marked, read_flag, read_worded_flag
from stream_dq.fields.registry import field_type
from stream_dq.records import StoredRecord
from stream_dq.spec.flags import FAULTY
from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import STICKY, WrittenRule
from stream_dq.survive.custom import prefer_by_expression, prefer_by_function
from stream_dq.survive.reading import TEXT, Order, RuleColumns, field_of, is_later
from stream_dq.survive.target import ColumnGroup, Members, Target

Prefer = Callable[[Members, StoredRecord], Members]
"""From the records in the running, and the cluster's master, to the preferred ones."""


class Settings:
    """`{ rank = "status", order = [...] }` is the rule "rank" with two settings."""

    def __init__(self, written: WrittenRule, known: Collection[str]) -> None:
        keys = [written] if isinstance(written, str) else sorted(written)
        names = [key for key in keys if key in known]
        if not names:
            first = written if isinstance(written, str) else next(iter(written), "")
            raise SpecError(f'"{first}" is not a rule. {did_you_mean(first, known)}')
        if len(names) > 1:
            raise SpecError(
                f'"{names[0]}" and "{names[1]}" share one table. Put each in its own braces.'
            )
        self.name = names[0]
        self._given = {} if isinstance(written, str) else written
        self._asked: set[str] = set()

    def has(self, key: str) -> bool:
        self._asked.add(key)
        return key in self._given

    def text(self, key: str, example: str = '"column"') -> str:
        value = self._get(key, example)
        if isinstance(value, list | tuple | dict):
            raise SpecError(f'"{key}" takes one value, as in {key} = {example}.')
        return _text(value)

    def texts(self, key: str) -> list[str]:
        example = '["first choice", "second choice"]'
        values = self._get(key, example)
        if not isinstance(values, list | tuple) or not values:
            raise SpecError(f'"{key}" takes a list, as in {key} = {example}.')
        return [_text(value) for value in values]

    def refuse_others(self) -> None:
        """Call once the rule has read what it takes."""
        for key in self._given:
            if key not in self._asked:
                hint = did_you_mean(key, sorted(self._asked - {self.name}))
                if not self._asked:
                    hint = f'Write just "{self.name}".'
                raise SpecError(f'the rule "{self.name}" has no setting "{key}". {hint}')

    def _get(self, key: str, example: str) -> Any:
        if not self.has(key):
            raise SpecError(f'the rule "{self.name}" needs {{ {key} = {example} }}.')
        return self._given[key]


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def check_sources(names: Iterable[str], declared: Collection[str]) -> None:
    """A spec that lists no sources takes records from any, so no name can be called wrong."""
    for name in names:
        if declared and name not in declared:
            raise SpecError(f'"{name}" is not listed in [sources]. {did_you_mean(name, declared)}')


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


@rule("least", "greatest")
def _by_other_column(settings: Settings, scope: Scope) -> Prefer:
    column = scope.columns.find(settings.text(settings.name))
    return _Best(min if settings.name == "least" else max, column.order)


@rule("most_recent")
def _most_recent(settings: Settings, scope: Scope) -> Prefer:
    """A record without a date may be the newest, so only those known to be older drop out."""
    order = scope.columns.find(settings.text("most_recent")).order

    def prefer(members: Members, _: StoredRecord) -> Members:
        undated, newest, latest = [], [], None
        for at, time in enumerate(map(order, members)):
            if not time or time[0] == TEXT:  # Text such as "unknown" is no date.
                undated.append(at)
            elif latest is None or time > latest:
                newest, latest = [at], time
            elif time == latest:
                newest.append(at)
        return list(map(members.__getitem__, sorted(undated + newest)))

    return prefer


@rule("most_precise")
def _most_precise(_: Settings, scope: Scope) -> Prefer:
    """A value drops out if another says all that it does and more, as 1971-08-19 does of 1971."""
    target = scope.target
    name = field_of(scope.spec, target.columns[0])
    if scope.spec.fields[name].column_names(name) != target.columns:
        raise SpecError('"most_precise" is for a field whose columns all survive together.')
    reader = field_type(scope.spec, name)

    @lru_cache(maxsize=4096)
    def form_of(value: str | tuple[str, ...]) -> str:
        return reader.read([value] if isinstance(value, str) else value).value

    def prefer(members: Members, _: StoredRecord) -> Members:
        forms = list(map(form_of, target.values(members)))
        # Sorted, a form stands just before those that it is the start of.
        vague = {one for one, other in pairwise(sorted(set(forms))) if other.startswith(one)}
        return [member for member, form in zip(members, forms, strict=True) if form not in vague]

    return prefer


@rule("unless_faulty")
def _unless_faulty(settings: Settings, scope: Scope) -> Prefer:
    """An e-mail that bounced for one record has bounced for all that hold it."""
    name = settings.text("unless_faulty")
    flag, value = scope.columns.find(name).text, scope.target.value

    def prefer(members: Members, _: StoredRecord) -> Members:
        faulty = {value(m.shown) for m in members if is_marked(*FAULTY, name, flag(m))}
        return [member for member in members if value(member.shown) not in faulty]

    return prefer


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
    dated = None
    if settings.has("unless_later"):
        dated = scope.columns.find(settings.text("unless_later"))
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
            running = later(running, opt_outs)
            if not running:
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
