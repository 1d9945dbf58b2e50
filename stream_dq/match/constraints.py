"""Values that two records of one entity cannot disagree on, such as a national id."""

from collections.abc import Iterator, Mapping, Set

from stream_dq.errors import SpecError
from stream_dq.match.language import Compiler, Subject, located
from stream_dq.match.values import Stored
from stream_dq.records import ITEM, Profile
from stream_dq.spec.matching import Constraint

_MARK = Subject("?", Stored(0))
"""An `agree` test reads two profiles that each hold just one marked value."""


class Constraints:
    def __init__(self, compiler: Compiler, constraints: Mapping[str, Constraint]) -> None:
        self._checks = []
        self._readers = []
        for number, (name, constraint) in enumerate(constraints.items()):
            with located(f'constraint "{name}"'):
                self._readers.append((f"{number}:", compiler.reader(constraint.value)))
                test = compiler.test(constraint.agree, _MARK)
                if any(value is not _MARK.value for each in test.measured for value in each.values):
                    raise SpecError('"agree" can name no values. Write it like "edits <= 1".')
            self._checks.append((name, f"{number}:", test.holds))

    def marks(self, profile: Profile) -> tuple[str, ...]:
        marks: tuple[str, ...] = ()
        for prefix, read in self._readers:
            if values := read(profile):
                marks += tuple([prefix + value for value in values.split(ITEM)])
        return marks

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
                yield name, any(agree(*sorted([(x,), (y,)])) for x in ours for y in theirs)


def _values(marks: Set[str], prefix: str) -> list[str]:
    return [mark[len(prefix) :] for mark in marks if mark.startswith(prefix)]
