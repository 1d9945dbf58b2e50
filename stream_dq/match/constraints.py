"""Values that two records of one entity cannot disagree on, such as a national id."""

from collections.abc import Mapping, Set

from stream_dq.errors import SpecError
from stream_dq.match.language import Compiler, located
from stream_dq.records import Profile
from stream_dq.spec.matching import Constraint


class Constraints:
    def __init__(self, compiler: Compiler, constraints: Mapping[str, Constraint]) -> None:
        self._checks = []
        body = ["marks = ()"]
        for number, (name, constraint) in enumerate(constraints.items()):
            with located(f'constraint "{name}"'):
                value, test = compiler.value(constraint.value), compiler.test(constraint.agree, "?")
                if "a[" in test:
                    raise SpecError('"agree" can name no values. Write it like "edits <= 1".')
            body.append(f"if x := {value}: marks += ('{number}:' + x,)")
            self._checks.append((name, f"{number}:", compiler.define("x, y", [f"return {test}"])))
        self._marks = compiler.define("a", [*body, "return marks"])

    def marks(self, profile: Profile) -> tuple[str, ...]:
        marks: tuple[str, ...] = self._marks(profile)
        return marks

    def conflict(self, left: Set[str], right: Set[str]) -> str | None:
        for name, prefix, agree in self._checks:
            ours, theirs = _values(left, prefix), _values(right, prefix)
            if ours and theirs and not any(agree(*sorted((x, y))) for x in ours for y in theirs):
                return f"different {name}"
        return None


def _values(marks: Set[str], prefix: str) -> list[str]:
    return [mark[len(prefix) :] for mark in marks if mark.startswith(prefix)]
