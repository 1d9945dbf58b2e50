"""Values from a short list: a plan, a status, or a yes or no."""

import re
from functools import lru_cache

from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.evidence import (
    ALL_BUT_SLIPS,
    FAINT,
    FAIR,
    HALF,
    LIKELY,
    NEARLY_ALL,
    POSSIBLE,
    STRONG,
    Evidence,
    Sample,
    recognizes,
)
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.roles import AT_ONE_ADDRESS, Role, Row
from stream_dq.spec.flags import affirms, opts_out, protective_value, says
from stream_dq.spec.model import Spec

_FLAGS = {
    **dict.fromkeys(["TRUE", "T", "YES", "Y", "1", "1 0", "X", "ON"], "TRUE"),
    **dict.fromkeys(["JA", "J", "OUI", "SI", "SIM", "TAK", "WAHR", "VRAI"], "TRUE"),
    **dict.fromkeys(["FALSE", "F", "NO", "N", "0", "0 0", "OFF"], "FALSE"),
    **dict.fromkeys(["NEIN", "NEE", "NON", "NAO", "NIE", "FALSCH", "FAUX"], "FALSE"),
    **dict.fromkeys(["CHECKED", "TICKED", "GRANTED", "AGREED"], "TRUE"),
    **dict.fromkeys(["UNCHECKED", "UNTICKED"], "FALSE"),
}
_SPELLINGS = (
    *(("TRUE", "FALSE"), ("1", "0"), ("Y", "N"), ("YES", "NO"), ("T", "F"), ("ON", "OFF")),
    *(("JA", "NEIN"), ("JA", "NEE"), ("OUI", "NON"), ("SIM", "NAO"), ("TAK", "NIE")),
    *(("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("CHECKED", "UNCHECKED")),
)
_MARKS = {**dict.fromkeys("✓✔☑✅", "TRUE"), "☐": "FALSE"}
_REMARK = re.compile(r"(?: -|[,;:(]).*")

_MOST_CATEGORIES, _USES_OF_EACH, _USUAL_SHARE = 60, 4, 0.9
"""A column is a category if so many values, each used so often on average, fill so much of it."""
_FEW_CATEGORIES, _MANY_ROWS = 15, 200
"""So few values in so many rows are a category even if they are names too, as Green is."""
_MOST_UNDER_A_HEADER = 1000


def read_flag(text: str) -> bool | None:
    """None if the text is neither a yes nor a no."""
    value = _MARKS.get(text.removesuffix("\ufe0f")) or _FLAGS.get(fold(text))
    return None if value is None else value == "TRUE"


def read_worded_flag(text: str, protective: bool | None) -> bool | None:
    """Also "yes, by letter", and words such as "STOP", which stand for the `protective` value."""
    if (flag := read_flag(_REMARK.sub("", text, count=1))) is not None:
        return flag
    # "Never" refuses a consent, but is no yes to "deceased" or "has defaulted".
    is_opt_out = protective_value(text) if protective else opts_out(text)
    return None if is_opt_out is None or protective is None else is_opt_out == protective


def spelt_like(flag: bool, example: str) -> str:
    """A yes or a no in the spelling of another: `1` beside `0`, and `Yes` beside `No`."""
    yes, no = next((pair for pair in _SPELLINGS if fold(example) in pair), _SPELLINGS[0])
    word = yes if flag else no
    if example.isupper():
        return word
    return word.title() if example.istitle() else word.lower()


@lru_cache(maxsize=4096)
def is_marked(kind: str, opposite: str, column: str, text: str) -> bool:
    """Whether a cell says that its record is "deleted", say, and not "live".

    A yes or a no means what the column's name says. So does a date or a count, as a yes.
    """
    flag = read_flag(text)
    if flag is None and not text[:1].isdigit():
        return bool(affirms(kind, opposite, text))
    yes_marks = affirms(kind, opposite, column)
    if yes_marks is None:
        # A status of 1 may mean anything. Any other column was named by the user for this.
        return flag is not False and not says("status", column)
    return (flag is not False) == yes_marks


class Category(FieldType, name="category"):
    supports_by = "equality"
    may_be_flag = True
    matching = (
        Role(
            name="category",
            # No rarity: a rare plan or status is still shared by many.
            levels=(Row("exact", 0.8, 0.25),),
            shared_by=dict.fromkeys(AT_ONE_ADDRESS, 0.3),
            rank=83,
        ),
    )

    def parse(self, text: str) -> Standard:
        return Standard(fold(text) or text, (text,))


class Flag(FieldType, name="flag"):
    supports_by = "equality"
    is_compared = False  # A yes or no does not say who someone is.
    may_be_flag = True

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        names = (name, *self.field.column_names(name))
        sticky = spec.survive.sticky_value(name, self.field) or ""
        told = [read_flag(sticky), *map(protective_value, names)]
        self.protective = next((each for each in told if each is not None), None)

    def parse(self, text: str) -> Standard:
        if (flag := read_worded_flag(text, self.protective)) is not None:
            return Standard(str(flag).upper(), (text,))
        # In a flag such as "smoker", "refused" is a valid answer, but neither a yes nor a no.
        return Standard(fold(text), (text,), reason="bad_format" if opts_out(text) is None else "")


@recognizes("flag")
def _flag_evidence(sample: Sample) -> Evidence:
    if sample.like(r".{1,60}") < ALL_BUT_SLIPS or len(sample.counts) > _MOST_CATEGORIES:
        return {}
    if sample.share(lambda value: read_flag(value) is not None) >= ALL_BUT_SLIPS:
        # A column that is F or 1 throughout may as well be a gender or a count.
        return {"flag": FAIR if sample.counts.keys() <= {"F", "1"} else STRONG}
    if protective_value(sample.name) is None:
        return {}
    worded = sample.share(lambda value: read_worded_flag(value, protective=True) is not None)
    return {"flag": STRONG} if worded >= ALL_BUT_SLIPS else {}


@recognizes("category")
def _category_evidence(sample: Sample) -> Evidence:
    """A category is one of a few short values, each of which is used again and again."""
    if sample.like(r"\S+( \S+){0,5}") < NEARLY_ALL:
        return {}
    uses = sorted(sample.cells.values(), reverse=True)
    usual = uses[: min(_MOST_CATEGORIES, sum(uses) // _USES_OF_EACH)]
    if sum(usual) < _USUAL_SHARE * sum(uses):
        return {"category": POSSIBLE} if len(uses) <= _MOST_UNDER_A_HEADER else {}
    if sample.like(r"[-+\d.,]+") >= HALF > sample.like(r"\d{5,}"):
        return {"category": FAINT}  # Small numbers recur whatever they count.
    is_plain = len(uses) <= _FEW_CATEGORIES and sum(uses) >= _MANY_ROWS
    return {"category": LIKELY if is_plain else FAIR}
