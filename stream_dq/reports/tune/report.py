"""What tuning finds. The JSON output is these types, as they are. Weights are in bits."""

from typing import Literal

from msgspec import Struct

from stream_dq.reports.evaluate import Evaluation, Score


class Figures(Struct):
    blocks: int
    """Values of keys that lead to a comparison."""
    overflows: int
    comparisons: int
    matches: int
    clerical: int
    residuals: int
    """For a pass, the records left after it and the passes before it."""


class KeyFigures(Struct):
    key: str
    blocks: int
    overflows: int
    largest_block: int
    comparisons: int
    matching: int
    """Comparisons that reached the match cutoff."""
    matching_alone: int
    """Those of them that no other key leads to."""


class FullBlock(Struct):
    key: str
    size: int


class Bin(Struct):
    """The compared pairs that weigh at least `low`, and less than `high`."""

    low: float
    high: float
    no_link: int
    clerical: int
    match: int
    same_entity: int
    different_entity: int
    precision: float | None
    recall: float | None
    """Of the pass's pairs from `low` up, taken as matches, before clustering."""


class ExampleRecord(Struct):
    source: str
    id: str
    values: dict[str, str]


class SamplePair(Struct):
    left: ExampleRecord
    right: ExampleRecord
    weight: float
    verdict: str
    weights: dict[str, float]
    same_entity: bool | None


class Cutoff(Struct):
    name: Literal["match", "clerical"]
    weight: float
    setting: float
    """As the spec writes it: in bits, or in points."""
    above: list[SamplePair]
    below: list[SamplePair]
    """The nearest pairs on each side, heaviest first."""


class CutoffTrial(Struct):
    cutoff: float
    clusters: int
    pairs: int
    """Of records in one cluster."""
    clerical: int
    score: Score | None
    """None without a truth."""


class CutoffTable(Struct):
    trials: list[CutoffTrial]
    estimated: bool
    """With no truth, the recommendation takes the weights at their word."""
    current: float
    recommended: float
    changes: list[str]
    """The lines of the spec that give the recommended cutoff, each with its place."""

    @property
    def is_at_edge(self) -> bool:
        """Whether no cutoff beyond the recommended one was tried."""
        return self.recommended in (self.trials[0].cutoff, self.trials[-1].cutoff)

    @property
    def advice(self) -> str:
        basis = "By the weights' own odds" if self.estimated else "By the truth"
        if not self.changes:
            return f"{basis}, no nearby cutoff is clearly better. Keep {self.current:g}."
        lines = ", and ".join(self.changes)
        if self.is_at_edge:
            way = "lower" if self.recommended < self.current else "higher"
            return (
                f"{basis}, {self.recommended:g} is better, and a {way} cutoff may be better still. "
                f"Write {lines}, and run tune again."
            )
        return f"{basis}, {self.recommended:g} is best. Write {lines}."


class Share(Struct):
    """The mean weight that a comparison, rule or term gave the pairs of each verdict."""

    name: str
    match: float | None
    clerical: float | None
    no_link: float | None


class PassReport(Struct):
    name: str
    kind: Literal["probabilistic", "conditional", "weighted score"]
    keys: list[str]
    figures: Figures
    cutoffs: list[Cutoff]
    histogram: list[Bin]
    shares: list[Share]


class LevelWeight(Struct):
    test: str
    m: float | None
    u: float | None
    weight: float
    follows_frequency: bool


class FieldWeights(Struct):
    name: str
    levels: list[LevelWeight]


class LargeCluster(Struct):
    size: int
    entities: int | None
    records: list[ExampleRecord]
    """The first few."""


class Accuracy(Struct):
    clusters: Evaluation
    blocking_recall: float | None
    """The share of true pairs that were compared. Equal records count as one."""


class TuningReport(Struct):
    name: str
    spec: str
    records: int
    sampled_from: int | None
    rejects: int
    clusters: int
    max_block: int
    mode: str
    reference_source: str | None
    only_pass: str | None
    passes_not_run: list[str]
    total: Figures
    equal_records: int
    """Matches that needed no comparison, since the standardized records are equal."""
    refused: int
    """Clerical pairs that reached the match cutoff, but whose merge was refused."""
    passes: list[PassReport]
    keys: list[KeyFigures]
    fullest_blocks: list[FullBlock]
    fields: list[FieldWeights]
    largest_clusters: list[LargeCluster]
    accuracy: Accuracy | None
    cutoffs: CutoffTable | None
    warnings: list[str]
