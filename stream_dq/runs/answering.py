"""A question about two records, and answering it from a truth file."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from stream_dq.engine.views import Record

Reply = Literal["yes", "no", "skip", "undo", "quit"]
Truth = Mapping[tuple[str, str], str]
"""Each record's entity, by source and id. The source is blank if the file names none."""


class Question(NamedTuple):
    """Whether two records are one entity."""

    left: Record
    right: Record
    heading: str = ""


Answerer = Callable[[Question], Reply]


def answerer_from(truth: Truth) -> Answerer:
    """It skips a question if the truth lacks either record."""

    def answer(question: Question) -> Reply:
        left, right = entity_of(question.left, truth), entity_of(question.right, truth)
        if left is None or right is None:
            return "skip"
        return "yes" if left == right else "no"

    return answer


def entity_of(record: Record, truth: Truth) -> str | None:
    return truth.get((record.source, record.id)) or truth.get(("", record.id))
