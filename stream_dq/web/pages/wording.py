"""How two records compare, in one plain sentence."""

from collections.abc import Mapping, Sequence

from stream_dq.engine.views import Explanation
from stream_dq.match.derived import written_out
from stream_dq.match.passes import LOOKALIKE, PRIOR
from stream_dq.match.trained import ADDED
from stream_dq.spec.model import Spec
from stream_dq.web.pages.differences import columns_of
from stream_dq.web.pages.rendering import likelihood

MOST_NAMED = 4
"""Of the things that are the same, and likewise of the similar and the different."""
_SPELT_OUT = {
    "dob": "birth date",
    "email": "e-mail",
    "first": "first name",
    "given": "first name",
    "middle": "middle name",
    "last": "surname",
    "last name": "surname",
}


def in_words(spec: Spec, explanation: Explanation) -> str:
    """Such as "Same surname and birth date, similar first name: 98% likely one person"."""
    link, left, right = explanation.pair, explanation.records[0], explanation.records[-1]
    verdict = f"{likelihood(link.weight)} likely {one_entity(spec)}"
    if any(each.rules for each in spec.match.passes if each.name == link.pass_name):
        held = [f'they meet the rule "{name}"' for name, bits in link.weights.items() if bits]
        return f"{held[0] if held and not link.weights[PRIOR] else 'no rule holds'}: {verdict}"
    comparisons = written_out(spec).comparisons
    groups: dict[str, list[str]] = {"same": [], "similar": [], "different": []}
    for name, weight in sorted(link.weights.items(), key=lambda each: -abs(each[1])):
        if weight and name not in (PRIOR, LOOKALIKE):
            columns = columns_of(spec, comparisons, name)
            degree = _degree(columns, left.standardized, right.standardized, weight)
            groups[degree].append(_label(name))
    parts = [f"{degree} {_listed(names)}" for degree, names in groups.items() if names]
    return f"{', '.join(parts) or 'nothing to compare'}: {verdict}"


def one_entity(spec: Spec) -> str:
    types = {field.type for field in spec.fields.values()}
    if types & {"name", "given_name", "surname"} and spec.match.preset in (None, "people"):
        return "one person"
    return "one firm" if "firm" in types else "the same"


def _degree(
    columns: Sequence[str], left: Mapping[str, str], right: Mapping[str, str], weight: float
) -> str:
    both = [(left[each], right[each]) for each in columns if left[each] and right[each]]
    if both and all(ours.casefold() == theirs.casefold() for ours, theirs in both):
        return "same"
    return "similar" if weight > 0 else "different"


def _label(comparison: str) -> str:
    words = comparison.removeprefix(ADDED).replace("_", " ").replace(".", " ")
    return _SPELT_OUT.get(words.lower(), words)


def _listed(names: Sequence[str]) -> str:
    *most, last = list(dict.fromkeys(names))
    if len(most) >= MOST_NAMED:
        most, last = most[: MOST_NAMED - 1], f"{len(most) - MOST_NAMED + 2} more"
    return f"{', '.join(most)} and {last}" if most else last
