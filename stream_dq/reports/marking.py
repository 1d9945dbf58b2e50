"""Marking where two values differ, for the pages and the terminal."""

from difflib import SequenceMatcher
from itertools import groupby

MAX_COMPARED_LENGTH = 300
LEAST_LIKENESS = 0.6
"""Values less alike than this are marked whole, since their common letters are chance."""

Marked = list[tuple[str, bool]]
"""A value's runs of text, each with whether it differs from the other side."""


def mark(left: str, right: str) -> tuple[Marked, Marked]:
    """A blank is no difference: it says nothing either way."""
    if left == right or not left or not right:
        return [(left, False)] if left else [], [(right, False)] if right else []
    if len(left) == len(right):
        # Dates and numbers line up, and shifting them would mark the wrong digits.
        unlike = [one != other for one, other in zip(left, right, strict=True)]
        if 1 - sum(unlike) / len(unlike) >= LEAST_LIKENESS:
            return _runs(left, unlike), _runs(right, unlike)
        if not any(map(str.isalpha, left)):
            return [(left, True)], [(right, True)]
    matcher = SequenceMatcher(None, left, right, autojunk=False)
    if max(len(left), len(right)) > MAX_COMPARED_LENGTH or matcher.ratio() < LEAST_LIKENESS:
        return [(left, True)], [(right, True)]
    steps = matcher.get_opcodes()
    return (
        [(left[start:end], step != "equal") for step, start, end, _, _ in steps if end > start],
        [(right[start:end], step != "equal") for step, _, _, start, end in steps if end > start],
    )


def _runs(text: str, unlike: list[bool]) -> Marked:
    groups = groupby(zip(text, unlike, strict=True), key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in run), differs) for differs, run in groups]
