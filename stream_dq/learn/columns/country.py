"""The country that a file's addresses are in, where its values show it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from stream_dq.learn.columns.groups import Columns, address_role
from stream_dq.learn.columns.types import filled_values
from stream_dq.standardize.areas import countries, find_postcode, states
from stream_dq.standardize.text import fold, squeeze

DEPENDS_ON_COUNTRY = ("address", "postcode", "state", "phone", "tax_id")


def infer_country(columns: Columns, types: Mapping[str, str]) -> str:
    """The country of most values in the first column that shows one, or else nothing."""
    kinds = {c: "country" if address_role(c) == "country" else types[c] for c in columns}
    for kind in ("country", "state", "postcode", "address"):
        for column in (column for column in columns if kinds[column] == kind):
            values = filled_values(columns[column])
            votes = Counter(code for value in values for code in _shown_by(kind, value))
            leaders = [*votes.most_common(2), ("", 0), ("", 0)]
            if leaders[0][1] > max(len(values) / 2, leaders[1][1]):
                return leaders[0][0]
    return ""


def _shown_by(kind: str, value: str) -> Iterator[str]:
    words = fold(value).split()
    if kind == "country":
        yield from filter(None, [countries().get(fold(value))])
    elif kind == "state":
        yield from states().get(fold(value), ())
    elif found := find_postcode(squeeze("".join(words[-2:])), ""):
        yield found[2]
    elif kind == "address" and len(words) > 3 and words[-1].isdigit():
        yield from states().get(words[-2], ())
