"""A truth file, laid over the records that were run."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from stream_dq.errors import InputError
from stream_dq.files.table import Input
from stream_dq.records import Ref, StoredRecord
from stream_dq.reports.evaluate import Evaluation, Key, evaluate
from stream_dq.reports.tune.candidates import Candidates
from stream_dq.reports.tune.report import Accuracy
from stream_dq.reports.tune.result import Result


class Truth:
    def __init__(
        self, path: Input, labels: Mapping[Key, str], result: Result, candidates: Candidates
    ) -> None:
        self._result = result
        self.entities = _entities(path, labels, [m for group in result.groups for m in group])
        # A node of equal records is compared once, as its first labelled record.
        of_nodes = [next(iter(self.of(node.members)), "") for node in candidates.nodes]
        numbers = {entity: n for n, entity in enumerate(dict.fromkeys(["", *of_nodes]))}
        numbered = np.array([numbers[entity] for entity in of_nodes])
        left, right = numbered[candidates.left], numbered[candidates.right]
        self.same = (left > 0) & (left == right)
        self.different = (left > 0) & (right > 0) & (left != right)
        """For each candidate pair. A pair with an unlabelled end is neither."""
        sides = zip(of_nodes, map(result.side, candidates.nodes), strict=True)
        on_one_side = _pairs(each for each in sides if each[0] and each[1] is not None)
        self.true_pairs = _pairs(filter(None, of_nodes)) - on_one_side
        """Those that the spec allows to be compared."""

    def of(self, members: Iterable[StoredRecord]) -> list[str]:
        return [self.entities[each.ref] for each in members if each.ref in self.entities]

    def evaluate(self, result: Result) -> Evaluation:
        groups = enumerate(result.groups)
        found = {member.ref: str(number) for number, group in groups for member in group}
        return evaluate(found, self.entities)

    def accuracy(self) -> Accuracy:
        compared = int(self.same.sum()) / self.true_pairs if self.true_pairs else None
        return Accuracy(self.evaluate(self._result), compared)


def _entities(
    path: Input, labels: Mapping[Key, str], members: list[StoredRecord]
) -> dict[Ref, str]:
    entities: dict[Ref, str] = {}
    sources: dict[str, str] = {}
    for member in members:
        if label := labels.get((member.source, member.id)):
            entities[member.ref] = label
        elif label := labels.get(("", member.id)):
            entities[member.ref] = label
            if sources.setdefault(member.id, member.source) != member.source:
                raise InputError(
                    f"The id {member.id!r} is ambiguous: it is in the sources "
                    f'{sources[member.id]!r} and {member.source!r}. Give {path} a "source" column.'
                )
    if not entities:
        example = ":".join(filter(None, next(iter(labels))))
        raise InputError(
            f"{path} names none of the records. It has {example!r}, for example, and they have "
            f"the source {members[0].source!r} and the id {members[0].id!r}."
        )
    return entities


def _pairs(values: Iterable[object]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(values).values())
