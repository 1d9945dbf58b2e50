"""A spec, checked and compiled into the parts that do the work."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from operator import truediv
from struct import Struct

import numpy as np

from stream_dq.engine.relating.reading import TieReader
from stream_dq.engine.stages.versions import VersionReader
from stream_dq.errors import SpecError, did_you_mean
from stream_dq.match.common import WatchedValues
from stream_dq.match.kinds import KindReader
from stream_dq.match.matcher import Matcher, Scores
from stream_dq.records import BIT, Profile
from stream_dq.spec.columns import ColumnReader
from stream_dq.spec.fields import list_depth
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import EXCEPT_REPEATS
from stream_dq.standardize.deleted import DeletedMarks
from stream_dq.standardize.quality import QualityCheck
from stream_dq.standardize.record import Standardizer
from stream_dq.survive.survivor import Survivor

Pair = tuple[bytes, bytes]
"""Two node ids, the lower first."""

VERDICTS = ("none", "clerical", "match")
MATCH = VERDICTS.index("match")


class Plan:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.columns = ColumnReader(spec)
        self.column_names = spec.columns
        self.deleted_marks = DeletedMarks(spec)
        try:
            _check_sources(spec)
            self.matcher = Matcher(spec)
            self.watched = WatchedValues(spec, self.matcher)
            self.kinds = KindReader(spec, self.matcher.parts)
            self.standardizer = Standardizer(spec, self.kinds.parts)
            self.quality = QualityCheck(spec, self.standardizer)
            self.versions = VersionReader(spec, self.standardizer)
            self.survivor = Survivor(spec)
            self.ties: TieReader | None = None
            """Set if the spec has households or relations."""
            if spec.households or spec.has_relations:
                self.ties = TieReader(spec, self.columns, self.matcher.parts)
        except SpecError as error:
            raise SpecError(f"{spec.path}: {error}" if spec.path else str(error)) from None
        self.pass_names: Sequence[str] = self.matcher.pass_names
        one_to_one = spec.reference is not None and spec.reference.mode == "one_to_one"
        self.lookup = None if one_to_one else spec.reference
        """Set in many-to-one reference matching, which takes the place of clustering."""
        self.screens = self.lookup is not None and self.lookup.mode == "screen"
        """The reference is a watch list, so only a steward makes a match."""
        self.duplicate_free = {
            name for name, source in spec.sources.items() if source.duplicate_free or one_to_one
        }
        self.repeating = {
            name
            for name, source in spec.sources.items()
            if source.duplicate_free == EXCEPT_REPEATS and not spec.reference
        }
        """The duplicate-free sources whose equal records are joined all the same."""
        self.known_means: dict[bytes, float] = {}
        """Cohesion's mean probability for each pair of samples that it scored lately."""
        self._shares = Struct(f"<{len(self.matcher.weight_names)}h")

    def score(
        self, profiles: Mapping[bytes, Profile], pairs: Sequence[Pair], *, ignore_keys: bool = False
    ) -> Scores:
        ends = list(chain.from_iterable(pairs))
        rows = {node_id: row for row, node_id in enumerate(dict.fromkeys(ends))}
        indexes = np.fromiter(map(rows.__getitem__, ends), np.intp, len(ends))
        table = list(map(profiles.__getitem__, rows))
        return self.matcher.score(table, indexes[::2], indexes[1::2], ignore_keys=ignore_keys)

    def pack_weights(self, weights: np.ndarray) -> list[bytes]:
        """Each row of a score's weights, as a link stores it."""
        packed, size = weights.astype("<i2").tobytes(), self._shares.size
        return [packed[row * size : (row + 1) * size] for row in range(len(weights))]

    def weights_in_bits(self, packed: Sequence[bytes]) -> list[list[float]]:
        """For each link, its comparisons' shares."""
        shares = np.frombuffer(b"".join(packed), "<i2").reshape(-1, len(self.matcher.weight_names))
        bits: list[list[float]] = (shares / BIT).tolist()
        return bits

    def named_weights(self, packed: bytes) -> dict[str, float]:
        """Each comparison's share of a weight, in bits."""
        bits = map(truediv, self._shares.unpack(packed), repeat(BIT))
        return dict(zip(self.matcher.weight_names, bits))  # noqa: B905 (a keyword makes zip slower)


def _check_sources(spec: Spec) -> None:
    if reference := spec.reference:
        if reference.source not in spec.sources or len(spec.sources) < 2:
            raise SpecError(
                f'the reference source "{reference.source}" and the data sources must each be '
                f"listed under [sources]. It lists: {', '.join(spec.sources) or 'none'}."
            )
        if reference.duplicate_cutoff is not None and reference.mode != "duplicates":
            raise SpecError('reference.duplicate_cutoff needs mode = "duplicates".')
    for name, source in spec.sources.items():
        for column, own in source.columns.items():
            if column not in spec.columns:
                raise SpecError(
                    f'source "{name}" maps "{column}", which no field reads. '
                    + did_you_mean(column, spec.columns)
                )
            if list_depth(own) and (single := _single_readers(spec, column)):
                raise SpecError(
                    f'source "{name}" maps "{column}" to the list "{own}", but the field '
                    f'"{single[0]}" holds one value. Give it several = true.'
                )


def _single_readers(spec: Spec, column: str) -> list[str]:
    return [n for n, f in spec.fields.items() if not f.several and column in f.column_names(n)]
