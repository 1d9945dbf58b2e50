"""Migrates what earlier releases wrote in a spec or its trained file.

Every spec passes through here as it is read, from a file or from a state. So the rest of the code
knows only today's forms, and a file and a state that agreed before still agree.
"""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from stream_dq.spec.hashing import by_hash
from stream_dq.spec.model import Spec

_TABLES_OF_COUNTS = ("frequencies", "words", "grams")
_COMPARES_LISTS = re.compile(r"\b(overlap|shared)\b")
_ONCE_FREE_NAMES = [
    "age",
    "amount",
    "category",
    "company_number",
    "country",
    "flag",
    "latitude",
    "longitude",
    "product_code",
    "website",
    "year",
]
"""Up to 0.2.0, a spec's rule set won over the built-in type of one of these names."""


def upgraded(spec: Spec) -> Spec:
    return _with_whole_lists(_with_hashed_values(spec))


def with_free_rule_names(stored: Spec) -> Spec:
    """Only for a state's spec, which nobody can edit. In a file such a name may be a mistake."""
    rules, names = stored.standardize.rules, {}
    for name in rules.keys() & _ONCE_FREE_NAMES:
        names[name] = f"own_{name}"
        while names[name] in rules:
            names[name] = f"own_{names[name]}"
    rules = {names.get(name, name): files for name, files in rules.items()}
    fields = {
        name: replace(field, type=names.get(field.type, field.type))
        for name, field in stored.fields.items()
    }
    return replace(stored, fields=fields, standardize=replace(stored.standardize, rules=rules))


def _with_hashed_values(spec: Spec) -> Spec:
    """A trained file of 0.1.0 has `values` in the clear, which a state must not take in."""
    text = spec.files.get(spec.match.trained, "")
    if '"values"' not in text:
        return spec
    try:
        trained = msgspec.json.decode(text)
        tables = [table for name in _TABLES_OF_COUNTS for table in trained.get(name, {}).values()]
        in_clear: list[dict[str, Any]] = [table for table in tables if "values" in table]
        for table in in_clear:
            table["hashed"] = by_hash(table.pop("values")) | table.get("hashed", {})
    except (msgspec.DecodeError, AttributeError, TypeError):
        return spec  # Reading the numbers says what is wrong with the file.
    if not in_clear:
        return spec
    text = msgspec.json.format(msgspec.json.encode(trained), indent=1).decode() + "\n"
    return replace(spec, files=spec.files | {spec.match.trained: text})


def _with_whole_lists(spec: Spec) -> Spec:
    """Up to 0.2.0, a constraint that compared lists read `each(v, w)` as `all(each(v, w))`."""
    if not spec.match.constraints:
        return spec
    constraints = dict(spec.match.constraints)
    for name, constraint in constraints.items():
        if constraint.has_several_values and _COMPARES_LISTS.search(constraint.agree):
            constraints[name] = replace(constraint, value=f"all({constraint.value.strip()})")
    return replace(spec, match=replace(spec.match, constraints=constraints))
