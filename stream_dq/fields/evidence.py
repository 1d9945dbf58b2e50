"""How a field type shows that a column holds it.

A type's evidence maps kinds of column to strengths. A kind is a type's name, or a role in a field
such as "middle" or "house". A kind that the values cannot be is left out, and then no header can
make it so. A strength is one of the grades below, mostly times the share of values that earn it.
The header's hint is added, and the strongest kind wins.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from math import gcd, sqrt
from typing import TypeVar

from stream_dq.fields.base import BLANK, PLACEHOLDER, TYPES, FieldType, Standard
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

# Only the order of the grades matters, and their place beside NAMED and HINTED.
POSSIBLE = 0.0
"""The values could be of this kind, if the header says so."""
FAINT = 0.3
"""Just enough to beat free text."""
FAIR = 0.45
"""A loose description fits, such as "a code" or "a few values that recur"."""
GOOD = 0.6
"""The kind's usual form, which other kinds have too. A header still overrules it."""
LIKELY = 0.75
"""The weakest grade that overrules a header."""
CLEAR = 0.9
"""The values are in the kind's own list, or are written as only it usually is."""
STRONG = 1.05
"""A check digit or a telling form. Such values are not looked up as names or places."""
PROOF = 1.2
"""A strict parser accepts them. It overrules a header even with fair evidence on its side."""

NAMED = 0.7
"""What a header adds to the kind that it names."""
HINTED = 0.3
"""What a vague header, such as "name" or "code", adds to each kind that it may mean."""

# Shares of a column's values. Real columns are dirty, so none asks for every value.
SOME, HALF, MOST, NEARLY_ALL, ALL_BUT_SLIPS = 0.2, 0.5, 0.7, 0.85, 0.95

_PARSED = 60
"""So many different values are parsed, which gives a share to within about 0.06."""
_PROBED, _NEXT_TO_NOTHING = 15, 0.08
"""If so many show next to nothing, the rest are not parsed. Most columns are not of most types."""
_COUNTER = re.compile(r"\D{0,12}(\d{1,18})\D{0,6}")
_FEWEST_COUNTED = 5

Evidence = dict[str, float]
T = TypeVar("T")


def share(values: Collection[T], holds: Callable[[T], object]) -> float:
    return sum(map(bool, map(holds, values))) / (len(values) or 1)


def _weighted_share(counts: Mapping[str, int], holds: Callable[[str], object]) -> float:
    holding = sum(map(counts.__getitem__, filter(holds, counts)))
    return holding / (sum(counts.values()) or 1)


def is_valid(standard: Standard) -> bool:
    return not standard.reason


@cache
def reader(type: str, country: str = "US") -> FieldType:
    """A reader of one column, with the built-in tables."""
    return TYPES[type](Spec({type: Field(type, country=country)}), type)


class Sample:
    """Some of a column's values, in upper case and without placeholders."""

    def __init__(
        self, values: Iterable[str], cells: Mapping[str, int], name: str, named: Collection[str]
    ) -> None:
        self.counts = Counter(values)
        self.cells = cells
        """How often each cell occurs in the whole column, as it was written."""
        self.name = name
        self.named = named
        """The kinds that the header names outright."""
        self._shares: dict[str, float] = {}

    def share(self, holds: Callable[[str], object]) -> float:
        """The share of which something is true, judged by the first values."""
        return _weighted_share(self.first, holds)

    def like(self, pattern: str) -> float:
        """The share of values that match a regular expression."""
        if pattern not in self._shares:
            self._shares[pattern] = _weighted_share(self.counts, re.compile(pattern).fullmatch)
        return self._shares[pattern]

    @property
    def has_digits(self) -> bool:
        return self.like(r".*\d.*") >= HALF

    @property
    def has_letters(self) -> bool:
        return self.like(r".*[^\W\d_].*") >= HALF

    @cached_property
    def first(self) -> dict[str, int]:
        """The values that are parsed, each with its count."""
        return dict(list(self.counts.items())[:_PARSED])

    def read(self, type: str, country: str = "US") -> list[tuple[str, Standard]]:
        """Values with their readings, as often as they occur, less the type's own placeholders."""
        readings = []
        read = reader(type, country).read
        for value, count in self.first.items():
            standard = read([value])
            if standard.reason not in (BLANK, PLACEHOLDER):
                readings += [(value, standard)] * count
        return readings

    def parsed(self, type: str, holds: Callable[[Standard], object] = is_valid) -> float:
        """The share of values that a type finds valid, or of whose reading `holds` is true."""
        return share(self.read(type), lambda reading: holds(reading[1]))

    def mean(self, judge: Callable[[str], Evidence]) -> Evidence:
        """The mean evidence of single values. One that fills half the column counts for less."""
        sums: Evidence = defaultdict(float)
        weights = 0.0
        for place, (value, count) in enumerate(self.first.items()):
            if place == _PROBED and sum(sums.values()) < _NEXT_TO_NOTHING * weights:
                break
            weight = sqrt(count)
            weights += weight
            for kind, strength in judge(value).items():
                sums[kind] += strength * weight
        return defaultdict(float, {kind: total / weights for kind, total in sums.items()})

    @cached_property
    def is_counter(self) -> bool:
        """Whether the values count rows, with a few gaps: 1, 2, 3, or C0010, C0020, C0040."""
        if len(self.cells) < _FEWEST_COUNTED or max(self.cells.values()) > 1:
            return False
        if self.like(_COUNTER.pattern) < 1:
            return False
        numbers = {int(found[1]) for found in map(_COUNTER.fullmatch, self.cells) if found}
        if len(numbers) <= len(self.cells) / 2:
            return False
        least = min(numbers)
        step = gcd(*(number - least for number in numbers))
        return max(numbers) - least < 2 * len(numbers) * step


Recognizer = Callable[[Sample], Evidence]
_BY_FORM: list[Recognizer] = []
_BY_WORDS: list[Recognizer] = []
_WITH_RECOGNIZER: set[str] = set()


def recognizes(*types: str, by_words: bool = False) -> Callable[[Recognizer], Recognizer]:
    """Make a function the evidence for these types, in place of `by_parser`.

    With `by_words` it is asked only about a column of words that no form has explained, since
    looking words up is slow.
    """

    def register(recognizer: Recognizer) -> Recognizer:
        (_BY_WORDS if by_words else _BY_FORM).append(recognizer)
        _WITH_RECOGNIZER.update(types)
        return recognizer

    return register


def evidence_in(sample: Sample) -> Evidence:
    """The evidence of every type. Of two equally strong kinds, the earlier is the likelier."""
    found: Evidence = {}
    for type in sorted(TYPES):
        if type not in _WITH_RECOGNIZER and type != "text":  # Text is what remains.
            found |= by_parser(type, sample)
    for recognizer in sorted(_BY_FORM, key=_module):
        found |= recognizer(sample)
    if sample.has_letters and max(found.values(), default=0) < 1:
        for recognizer in sorted(_BY_WORDS, key=_module):
            for kind, strength in recognizer(sample).items():
                found[kind] = max(strength, found.get(kind, POSSIBLE))
    return found


def _module(recognizer: Recognizer) -> str:
    """Their order breaks ties, so it must not depend on what was imported first."""
    return recognizer.__module__


def by_parser(type: str, sample: Sample) -> Evidence:
    """The evidence for a type that gives no other: the share of values that it finds valid.

    That a lenient parser accepts a column says nothing, so its type needs the header too.
    """
    if _is_strict(type):
        grade = PROOF
    elif type in sample.named:
        grade = FAIR
    else:
        return {}
    valid = sample.parsed(type, _is_accepted)
    return {type: grade * valid} if valid >= HALF else {}


def _is_accepted(standard: Standard) -> bool:
    return bool(standard.value) and not standard.reason


_DIGITS = ("4831750296418352", "1975204863917046", "2068419375520831", "7302958146273905")
_ORDINARY_COLUMNS = (
    ("ANNA", "WHITCOMBE", "LEEDS", "OPEN"),
    ("ANNA VOLE", "OTIS B. FINCH", "VOLE, DARIO", "BRINDLEWOOD LTD"),
    ("M", "F", "Y", "N"),
    ("OH", "TX", "DE", "FR"),
    ("USA", "NSW", "RED", "BOB"),
    ("12 ELM STREET", "4 RUE TILLEUL", "ERLENWEG 41", "PO BOX 7"),
    ("ANNA@VOLE.COM", "OTIS.FINCH@MAIL.ORG", "D7@SHOP.DE", "INFO@BRINDLE.NET"),
    ("1984-03-12", "1961-11-02", "2020-07-30", "1999-01-15"),
    ("03/12/1984", "11/02/1961", "07/30/2020", "01/15/1999"),
    ("614-555-0142", "937-482-7710", "212-664-3018", "503-271-9946"),
    ("9.99", "120.50", "47.25", "3.10"),
    *(tuple(digits[:length] for digits in _DIGITS) for length in range(1, 17)),
)
"""What is found in any table. A parser that accepts one of these columns is lenient."""


@cache
def _is_strict(type: str) -> bool:
    for values in _ORDINARY_COLUMNS:
        # One value in ten passes a check digit by chance, so it takes more than half.
        if share(values, lambda value: _is_accepted(reader(type).read([value]))) > HALF:
            return False
    return True
