"""The spec's passes, comparisons, cutoffs and constraints. See docs/reference/matching.md."""

from typing import Annotated, Literal, NamedTuple, cast, get_args

from msgspec import Meta, field

from stream_dq.errors import InputError, did_you_mean
from stream_dq.spec.base import Section

Fraction = Annotated[float, Meta(ge=0, le=1)]
Probability = Annotated[float, Meta(gt=0, le=1)]
Bits = Annotated[float, Meta(ge=-100, le=100)]
Points = Annotated[float, Meta(ge=0, le=100)]
Preset = Literal["people", "firms", "addresses", "households"]
Blocking = Literal["tight", "typical", "loose"]

ELSE = "else"
"""The test of a comparison's last level, which takes every pair that no other level took."""


class Level(Section, frozen=True):
    """One degree of agreement. A number given here is pinned: training leaves it alone."""

    test: str
    m: Probability | None = None
    u: Probability | None = None
    weight: Bits | None = None
    rarity: Fraction = 0.0
    """How far the value's frequency moves this level's weight."""


class LevelChange(Section, frozen=True):
    """What to change in one level that the spec does not write out."""

    test: str | None = None
    m: Probability | None = None
    u: Probability | None = None
    weight: Bits | None = None
    rarity: Fraction | None = None


class Comparison(Section, frozen=True):
    value: str = ""
    """What is compared; the field of the comparison's own name if left out."""
    levels: tuple[Level, ...] = ()
    unless: str = ""
    """A test under which this comparison would only repeat another, and so weighs nothing."""
    frequencies: bool = True
    graded: bool = False
    """The levels are limits on one similarity, and the weight runs smoothly between theirs."""
    supporting: bool = False
    """It cannot say who a record is, so training weighs it only for what it adds to the others."""


class Lookalike(Section, frozen=True):
    """Different entities that have much in common, such as the members of a household."""

    share: dict[str, Fraction]
    """For each comparison, how often two of them hold the same value. Training starts here."""
    rate: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    """Such pairs for each matching pair."""
    min_rate: Annotated[float, Meta(gt=0, le=1000)] = 0.01
    """Training never takes the rate below this."""
    pinned: bool = False


class Rule(Section, frozen=True):
    name: str
    when: str
    score: Points = 100.0


class Term(Section, frozen=True):
    similarity: str
    weight: Annotated[float, Meta(gt=0, le=1e6)] = 1.0
    uniqueness: bool = True


class Pass(Section, frozen=True):
    """Conditional if it has rules, a weighted score if it has terms, or else probabilistic."""

    name: str
    keys: tuple[str, ...] = ()
    enabled: bool = True
    comparisons: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    terms: dict[str, Term] = field(default_factory=dict)
    match_cutoff: Bits | None = None
    clerical_cutoff: Bits | None = None


class Constraint(Section, frozen=True):
    """Keeps two clusters apart when both hold this value and no two of their values agree."""

    value: str = ""
    agree: str = "exact"

    @property
    def has_several_values(self) -> bool:
        """`each(home, mobile)` is two values, unless `+` joins it to something else."""
        return self.value.lstrip().startswith("each(") and "+" not in self.value


class Without(Section, frozen=True):
    """What would follow from the fields' uses, and is dropped."""

    comparisons: tuple[str, ...] = ()
    lookalikes: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()


class Matching(Section, frozen=True):
    titles: tuple[str, ...] = ()
    """The fields that hold a record's title. The first that it fills counts."""
    identifying: tuple[str, ...] = ()
    supporting: tuple[str, ...] = ()
    in_titles: tuple[str, ...] = ()
    """Those of the identifying and supporting fields whose values often stand in the title."""
    without: Without | None = None
    levels: dict[str, dict[str, LevelChange]] = field(default_factory=dict)
    """By comparison, then by the level's test or its number."""
    preset: Preset | None = None
    blocking: Blocking = "typical"
    trained: str = ""
    expected_records: Annotated[int, Meta(ge=2, le=10**12)] | None = None
    prior: Bits | None = None
    match_cutoff: Bits = 0.0
    clerical_cutoff: Bits = -4.0
    max_block: Annotated[int, Meta(ge=2, le=10_000)] = 30
    cohesion: Fraction = 0.25
    common_limit: Annotated[int, Meta(ge=0, le=10_000)] = 25
    """A value that more different entities hold counts for nothing. Zero turns that off."""
    common_fields: tuple[str, ...] | None = None
    """The fields to watch. By default they are the e-mails, phones, websites and identifiers."""
    mode: Literal["independent", "dependent"] = "independent"
    tests: dict[str, str] = field(default_factory=dict)
    """Tests with a name, for use in other tests."""
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    lookalikes: dict[str, Lookalike] | None = None
    constraints: dict[str, Constraint] | None = None
    passes: tuple[Pass, ...] = ()
    functions: dict[str, str] = field(default_factory=dict)
    """Users' own measures and key functions, each as `module:function`."""

    @property
    def lists_uses(self) -> bool:
        """If so, its comparisons, lookalikes and constraints add to those that the uses give."""
        return bool(self.titles or self.identifying or self.supporting)

    def file_names(self) -> tuple[str, ...]:
        return (self.trained,) if self.trained else ()


Mode = Literal["one_to_one", "best", "ties", "duplicates", "screen"]


class Reference(Section, frozen=True):
    """Reference matching: data records against one source of reference records."""

    source: str
    mode: Mode = "best"
    duplicate_cutoff: float | None = None
    """In mode "duplicates", the weight in bits from which further matches are returned."""


class WantedReference(NamedTuple):
    """What a user says of the reference when a spec is to be learned."""

    source: str
    mode: Mode | None = None
    """None leaves it to learning."""

    def check(self, own: Reference | None) -> None:
        """A spec that exists says how it matches, and so does a state."""
        if own is None or own.source != self.source or self.mode not in (None, own.mode):
            has = f'the reference "{own.source}" in mode "{own.mode}"' if own else "no reference"
            raise InputError(
                f"--reference is for learning a spec, and the spec in use has {has}. "
                "Change that under [reference], or learn a new one with `stream-dq init`."
            )


def wanted_reference(source: str | None, mode: str | None) -> WantedReference | None:
    if mode not in (None, *get_args(Mode)):
        raise InputError(f'the mode cannot be "{mode}". {did_you_mean(str(mode), get_args(Mode))}')
    if source is None and mode:
        raise InputError("a mode needs a reference. Name the source to look records up in.")
    return None if source is None else WantedReference(source, cast(Mode | None, mode))
