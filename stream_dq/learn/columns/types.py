"""What kind of value one column holds: its values are scored, and its header adds a hint."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from stream_dq.learn.columns.column import Column, share
from stream_dq.learn.columns.headers import STRONG
from stream_dq.learn.columns.shapes import POSTCODE, shape_scores
from stream_dq.learn.columns.wording import word_scores

TEXT = 0.27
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

_SEPARATORS = ("**", "||", "|", ";", "\n", " / ", ",")
_PLAIN_ITEMS = ("email", "phone", "website", "product_code", "tax_id")
"""Kinds so plain that a few cells with two of them make a list, even with commas."""
_ENDS_IN_AREA = (
    rf"(?!P\.? ?O\.? ?BOX \d+$)(\S+,? ){{3,}}"
    rf"(\d{{5}}|{POSTCODE}|[A-Z]{{2,3}} \d{{4}})(,? \D{{2,20}})?|"
    rf".*\d.*[, ](\d{{4,5}}|{POSTCODE}) \D{{3,}}|"
    r"(?=.*\d).*[^\W\d]{2}.*, ?\D{3,}"
)


def guess_type(column: str, values: Sequence[str]) -> str:
    """The field type that suits a column best, judged without the columns around it."""
    alone = Column(column, [value.strip() for value in values])
    _score(alone)
    return field_type_of(alone.kind)


def field_type_of(kind: str) -> str:
    return _TYPES.get(kind, kind)


def recognize(column: Column) -> Column:
    """The column with its kind, and with its separator if its cells are lists."""
    _score(column)
    if column.is_nested:
        return column
    if column.share(r"""\[(["'].*)?\]?""") >= 0.9:
        items = replace(column, separator=",")  # A list that was exported as JSON, or by Python.
        _score(items)
        return items
    for separator in _SEPARATORS:
        cells = [value for value in column.values[:2000] if value]
        lists = share(cells, lambda cell: separator in cell.strip(" ,;|"))  # noqa: B023
        if lists >= 0.02:
            items = replace(column, separator=separator)
            _score(items)
            if _is_list(column, items, lists):
                return items
    return column


def _is_list(whole: Column, items: Column, lists: float) -> bool:
    if not items.sample:
        return False
    if items.kind in _PLAIN_ITEMS:
        return items.scores[items.kind] >= whole.scores.get(items.kind, 0) - 0.05
    if items.separator in (",", "\n", " / "):
        # These also stand inside names, addresses, numbers and prose, whose pieces seldom recur.
        is_open = whole.kind not in ("number", "amount") and items.share(r"\S+( \S+)?") >= 0.95
        return is_open and lists >= 0.3 and _are_tags(items)
    if whole.kind in ("street", "whole_address") and items.scores.get("street", 0) < 0.7:
        return False
    is_short = mean(len(item.split()) for item in items.sample) <= 6
    return lists >= 0.1 and (is_short or items.kind == "whole_address")


def _are_tags(items: Column) -> bool:
    """Few values that recur, and in any place of the list, as the city of "Reno, NV" does not."""
    cells = [value.upper().split(items.separator) for value in items.values[:500] if value]
    firsts = {cell[0].strip() for cell in cells}
    later = [item.strip() for cell in cells for item in cell[1:]]
    recur = len(set(items.sample)) <= len(items.sample) / 3
    return recur and share(later, firsts.__contains__) >= 0.6


def _score(column: Column) -> None:
    hints = column.header.hints
    if not column.sample:
        column.kind = max(hints, key=hints.__getitem__) if column.header.says() else "text"
        column.scores = {column.kind: 0}
        return
    shapes = shape_scores(column)
    scores = ({} if "number" in shapes else {"text": TEXT}) | _categories(column)
    if scores.get("category") and shapes.get("identifier", 1) < 1:
        shapes["identifier"] = 0  # A code that hundreds of records have identifies none of them.
    if max(shapes.values(), default=0) < 1:
        scores |= word_scores(column)
    scores |= {kind: max(score, scores.get(kind, 0)) for kind, score in shapes.items()}
    if scores.get("category", 0) > 0.4:
        # A vague word does not speak against a category, as in "plan name".
        hints = {"category": max((h for h in hints.values() if h < STRONG), default=0)} | hints
    column.scores = {kind: score + hints.get(kind, 0) for kind, score in scores.items()}
    column.kind = max(column.scores, key=column.scores.__getitem__)
    if column.kind == "street" and column.share(_ENDS_IN_AREA) >= 0.5:
        column.kind = "whole_address"
        column.scores[column.kind] = column.scores["street"]


def _categories(column: Column) -> dict[str, float]:
    """A category is one of a few short values, each of which is used again and again."""
    if column.share(r"\S+( \S+){0,5}") < 0.8:
        return {}
    is_list = column.is_nested or column.separator
    counts = column.counts if not is_list else Column("", column.sample).counts
    usual = counts.most_common(min(60, counts.total() // 4))
    if sum(count for _, count in usual) < 0.9 * counts.total():
        return {"category": 0} if len(counts) <= 1000 else {}
    if column.share(r"[-+\d.,]+") >= 0.5 > column.share(r"\d{5,}"):
        return {"category": 0.3}
    return {"category": 0.75 if len(counts) <= 15 and counts.total() >= 200 else 0.45}
