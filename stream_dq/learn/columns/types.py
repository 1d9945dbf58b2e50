"""What kind of value one column holds: each field type's evidence, plus its header's hint."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

import stream_dq.fields.registry  # noqa: F401 (it loads every type, with its evidence)
from stream_dq.fields.addresses.evidence import is_whole_address
from stream_dq.fields.evidence import (
    ALL_BUT_SLIPS,
    FAINT,
    FAIR,
    HALF,
    MOST,
    NAMED,
    NEARLY_ALL,
    POSSIBLE,
    STRONG,
    evidence_in,
    share,
)
from stream_dq.fields.identifiers import UUID
from stream_dq.learn.columns.column import SAMPLE, STREETS, Column

TEXT = 0.9 * FAINT
"""A kind must score more than this, or the column is free text."""

_TYPES = {
    "given": "given_name",
    "middle": "given_name",
    "street": "address",
    "whole_address": "address",
    **dict.fromkeys(["street2", "unit", "last_line"], "text"),
    **dict.fromkeys(["title", "suffix", "particle", "month"], "category"),
    **dict.fromkeys(["house", "box", "day"], "number"),
}
"""The field type of each kind that is no type itself, for a column that stays alone."""

_REFERRED_TO = frozenset(["ACCOUNT", "HOUSEHOLD", "ORDER"])
_IN_BOTH_CASES = re.compile(r"(?=.*\d)(?=.*[a-z]\d*[A-Z])[-\w]{10,}")
"""Only a machine puts capitals in the middle of a code, and then they tell two codes apart."""

_LIST_MARKS = ("**", "||", "|", ";")
_PUNCTUATION = ("\n", " / ", ",")
"""These part lists too, but also stand inside names, addresses, numbers and prose."""
_PLAIN_ITEMS = ("email", "phone", "website", "product_code", "tax_id")
"""Kinds so plain that a few cells with two of them make a list, even with commas."""
_LISTS_OF_PLAIN_ITEMS, _LISTS_WITH_MARKS, _LISTS_OF_TAGS = 0.02, 0.1, 0.3
"""The share of cells that must hold the separator. The more doubtful a list, the more it takes."""
_LONGEST_ITEM = 6
"""In words, on average. Longer pieces are the clauses of prose."""
_CELLS_SEARCHED = 2000


def guess_type(column: str, values: Sequence[str]) -> str:
    """The field type that suits a column best, judged without the columns around it."""
    alone = Column(column, [value.strip() for value in values])
    return field_type_of(_scored(alone).kind)


def field_type_of(kind: str) -> str:
    return _TYPES.get(kind, kind)


def is_reference(column: Column) -> bool:
    """Whether it holds the ids that a system gave to other records, which nobody types."""
    if column.kind not in ("identifier", "category") or column.header.has("document"):
        return False
    is_of_another = column.header.has("other") or column.header.words & _REFERRED_TO
    if "ID" in column.header.words and is_of_another:
        return True
    is_generated = share(list(column.counts)[:SAMPLE], _IN_BOTH_CASES.fullmatch) >= MOST
    return is_generated or column.share(UUID) >= MOST


def recognize(column: Column) -> Column:
    """The column with its kind, and with its separator if its cells are lists."""
    _scored(column)
    if column.is_nested:
        return column
    if column.share(r"""\[(["'].*)?\]?""") >= NEARLY_ALL:
        return _scored(replace(column, separator=","))  # It was exported as JSON, or by Python.
    cells = [value.strip(" ,;|") for value in column.values[:_CELLS_SEARCHED] if value]
    for separator in (*_LIST_MARKS, *_PUNCTUATION):
        lists = sum(separator in cell for cell in cells) / (len(cells) or 1)
        if lists >= _LISTS_OF_PLAIN_ITEMS:
            items = replace(column, separator=separator)
            if items.sample and _is_list(column, items, lists):
                return items
    return column


def _scored(column: Column) -> Column:
    hints = column.header.hints
    if not column.sample:
        column.kind = max(hints, key=hints.__getitem__) if column.header.says() else "text"
        column.scores = {column.kind: POSSIBLE}
        return column
    evidence = evidence_in(column.evidence)
    if "number" not in evidence:
        evidence = {"text": TEXT} | evidence
    as_category = evidence.get("category", POSSIBLE)
    if as_category and POSSIBLE < evidence.get("identifier", POSSIBLE) < STRONG:
        evidence["identifier"] = POSSIBLE  # A code that hundreds of records have identifies none.
    if as_category >= FAIR:
        # A vague word does not speak against a category, as in "plan name".
        vague = [hint for hint in hints.values() if hint < NAMED]
        hints = {"category": max(vague, default=0)} | hints

    column.scores = {kind: strength + hints.get(kind, 0) for kind, strength in evidence.items()}
    column.kind = max(column.scores, key=column.scores.__getitem__)
    if column.kind == "street" and share(column.evidence.first, is_whole_address) >= HALF:
        column.kind = "whole_address"
        column.scores["whole_address"] = column.scores["street"]
    return column


def _is_list(whole: Column, items: Column, lists: float) -> bool:
    """`lists` is the share of cells that hold the separator. This scores the items."""
    is_punctuation = items.separator in _PUNCTUATION
    if is_punctuation and items.share(r"\S+( \S+)?|[^A-Z]+(X|EXT\.?)?[ \d]*") < MOST:
        return False  # Neither tags nor plain items, so it is not worth scoring them.
    _scored(items)
    if items.kind in _PLAIN_ITEMS:
        return items.scores[items.kind] >= ALL_BUT_SLIPS * whole.scores.get(items.kind, 0)
    if is_punctuation:
        return (
            whole.kind not in ("number", "amount") and lists >= _LISTS_OF_TAGS and _are_tags(items)
        )
    if whole.kind in STREETS and items.scores.get("street", 0) < MOST:
        return False  # These are the lines of one address.
    is_short = mean(len(item.split()) for item in items.sample) <= _LONGEST_ITEM
    return lists >= _LISTS_WITH_MARKS and (is_short or items.kind == "whole_address")


def _are_tags(items: Column) -> bool:
    """Few short values that recur in any place of the list, as the city of "Reno, NV" does not."""
    recur = 3 * len(set(items.sample)) <= len(items.sample)
    if not recur or items.share(r"\S+( \S+)?") < ALL_BUT_SLIPS:
        return False
    firsts, later = set(), []
    for cell in filter(None, items.values[:_CELLS_SEARCHED]):
        first, *rest = map(str.strip, cell.upper().split(items.separator))
        firsts.add(first)
        later += rest
    return share(later, firsts.__contains__) > HALF
