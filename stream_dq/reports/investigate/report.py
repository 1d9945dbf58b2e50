"""What an investigation finds. The JSON output is these types, as they are."""

from typing import Literal

from msgspec import Struct

from stream_dq.reports.pages.rendering import render
from stream_dq.standardize.values import SHAPE_CLASSES

Verdict = Literal["good", "sparse", "coarse", "unique", "placeholders", "empty"]


class Frequency(Struct):
    value: str
    count: int
    percent: float


class Suspect(Frequency):
    """A placeholder or an invalid value."""

    reason: str


class Pattern(Struct):
    pattern: str
    count: int
    percent: float
    examples: list[str]


class Blocking(Struct):
    """What would happen if this column alone were a key."""

    verdict: Verdict
    usable_percent: float
    """Records with a value whose block does not overflow."""
    pairs: int
    largest_block: int


class ColumnReport(Struct):
    name: str
    type: str
    filled: int
    filled_percent: float
    distinct: int
    distinct_percent: float
    shortest: int
    longest: int
    placeholder_percent: float
    invalid_percent: float
    commonest: list[Frequency]
    placeholders: list[Suspect]
    invalid: list[Suspect]
    patterns: list[Pattern]
    blocking: Blocking
    left_out: dict[str, int]
    """For each list that was cut, how many more lines it has."""


class CharacterAnalysis(Struct):
    columns: str
    mask: str
    distinct: int
    patterns: list[Pattern]

    @property
    def left_out(self) -> int:
        return self.distinct - len(self.patterns)


class TokenCount(Struct):
    token: str
    token_class: str
    count: int
    percent: float
    examples: list[str]


class WordReport(Struct):
    columns: str
    rule_set: str
    handled_percent: float
    tokens: list[TokenCount]
    unclassified: list[TokenCount]
    patterns: list[Pattern]
    unhandled: list[Pattern]
    left_out: dict[str, int]


class InvestigationReport(Struct):
    """What some records' columns hold, and what is amiss in them."""

    name: str
    records: int
    max_block: int
    columns: list[ColumnReport]
    characters: list[CharacterAnalysis]
    words: list[WordReport]
    problem_count: int
    problems: list[str]
    is_partial: bool = False
    """Whether the reading stopped at a limit, with more to come."""

    @property
    def extent(self) -> str:
        if self.is_partial:
            return f"only the first {self.records:,} records were read, and there are more"
        return f"{self.records:,} records"

    def page(self, *, framed: bool = False) -> str:
        return render("investigate/report.html", report=self, shapes=SHAPE_CLASSES, framed=framed)

    def _repr_html_(self) -> str:
        return render("pages/framed.html", title=self.name, page=self.page(framed=True))


def left_out(top: int | None, **lengths: int) -> dict[str, int]:
    return {name: length - top for name, length in lengths.items() if top and length > top}


def percent(part: int, whole: int) -> float:
    """To two places, but never rounded to none or to all."""
    if part in (0, whole):
        return 100.0 if part else 0.0
    return min(max(round(100 * part / whole, 2), 0.01), 99.99)
