"""Values that two records of one entity cannot disagree on, such as a national id."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import product

from stream_dq.errors import SpecError
from stream_dq.match.language import Compiler, Subject, located
from stream_dq.match.source import RowLayout, Source
from stream_dq.match.transforms import SEPARATOR
from stream_dq.match.values import Stored, Value
from stream_dq.records import ITEM, Profile
from stream_dq.spec.matching import Constraint

_MARK = Subject("?", Stored(0))
"""An `agree` test reads two profiles that each hold just one marked value."""

_Agree = Callable[[Profile, Profile], bool]


class Constraints:
    def __init__(self, compiler: Compiler, constraints: Mapping[str, Constraint]) -> None:
        self._checks = []
        self._readers = []
        for number, (name, constraint) in enumerate(constraints.items()):
            with located(f'constraint "{name}"'):
                between = SEPARATOR if constraint.has_several_values else ITEM
                value, read = compiler.value(constraint.value), compiler.reader(constraint.value)
                self._readers.append((f"{number}:", value, read, between))
                test = compiler.test(constraint.agree, _MARK)
                if any(value is not _MARK.value for each in test.measured for value in each.values):
                    raise SpecError('"agree" can name no values. Write it like "edits <= 1".')
            source = Source(RowLayout())
            self._checks.append((name, f"{number}:", source.finish(test.write(source))))

    def marks(self, profile: Profile) -> tuple[str, ...]:
        return self.marks_of([profile])[0]

    def marks_of(self, profiles: Sequence[Profile]) -> list[tuple[str, ...]]:
        """For each profile its values, each after its constraint's number."""
        found: list[tuple[str, ...]] = [()] * len(profiles)
        known: dict[Value, list[str]] = {}
        for prefix, value, read, between in self._readers:
            column = map(read, profiles) if value.lists else value.column(profiles, known)
            for at, text in enumerate(column):
                if text:
                    marks = prefix + text.replace(between, ITEM).replace(ITEM, ITEM + prefix)
                    found[at] += tuple(marks.split(ITEM))
        return found

    def conflict(self, left: Set[str], right: Set[str]) -> str | None:
        for name, agrees in self.verdicts(left, right):
            if not agrees:
                return f"different {name}"
        return None

    def verdicts(self, left: Set[str], right: Set[str]) -> Iterator[tuple[str, bool]]:
        """Each constraint that both sides have a value for, and whether any two agree."""
        for name, prefix, agree in self._checks:
            ours, theirs = _values(left, prefix), _values(right, prefix)
            if ours and theirs:
                yield name, _any_agree(agree, ours, theirs)


def _any_agree(agree: _Agree, ours: list[str], theirs: list[str]) -> bool:
    if len(ours) == 1 == len(theirs):  # As is usual. A value that stands alone is not vague.
        return _agree(agree, ours[0], theirs[0])
    for one, other in product(ours, theirs):
        if not _agree(agree, one, other):
            continue
        if not _is_vague(agree, one, ours) and not _is_vague(agree, other, theirs):
            return True
    return False


def _agree(agree: _Agree, one: str, other: str) -> bool:
    return agree((one,), (other,)) if one <= other else agree((other,), (one,))


def _is_vague(agree: _Agree, value: str, beside: list[str]) -> bool:
    """Beside "2021 A", "2021" stands for that, and so is no bridge to "2021 B"."""
    spaces = value.count(" ")
    for other in beside:
        if other.count(" ") <= spaces:
            continue
        if Counter(value.split()) < Counter(other.split()) and _agree(agree, value, other):
            return True
    return False


def constraint_of(mark: str) -> str:
    """Equal for the marks of one constraint."""
    return mark.partition(":")[0]


def _values(marks: Set[str], prefix: str) -> list[str]:
    return [mark[len(prefix) :] for mark in marks if mark.startswith(prefix)]
