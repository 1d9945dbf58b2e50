"""Writing an inferred spec as TOML that a person can read and edit."""

import json
import re
from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace

from stream_dq.match.trained import Trained
from stream_dq.match.weights import level_bits
from stream_dq.spec.matching import Comparison, Matching
from stream_dq.spec.model import Spec
from stream_dq.survive.defaults import default_toml


def spec_text(spec: Spec, trained: Trained, left_out: Mapping[str, str], keys_note: str) -> str:
    lines = [
        "# Written by `stream-dq init`. Edit it, then run `stream-dq train` to fit it again.",
        "",
        f"name = {_value(spec.name)}",
        *_version(spec),
        "",
        "[fields]",
        *(
            _inline(name, {"type": field.type} | msgspec.to_builtins(field))
            + (f"  # not compared: {left_out[name]}" if name in left_out else "")
            for name, field in spec.fields.items()
        ),
        *(
            line
            for name, each in spec.sources.items()
            for line in _table(f"sources.{_key(name)}", each)
        ),
        *_matching(spec.match, trained, keys_note),
        "",
        default_toml(spec.fields),
    ]
    return "\n".join(lines)


def _version(spec: Spec) -> Iterator[str]:
    if spec.version_field:
        yield "# A row that is older by this column does not replace the stored record."
        yield f"version_field = {_value(spec.version_field)}"


def _matching(match: Matching, trained: Trained, keys_note: str) -> Iterator[str]:
    yield from [
        "",
        "[match]",
        f"trained = {_value(match.trained)}",
        f"expected_records = {match.expected_records}",
        "# Weights are log2 odds: 0 is an even chance, and each bit doubles the odds.",
        f"match_cutoff = {match.match_cutoff}",
        f"clerical_cutoff = {match.clerical_cutoff}",
        "# Two clusters merge only if their records' mean chance of matching reaches this.",
        f"cohesion = {match.cohesion}",
        f"max_block = {match.max_block}",
    ]
    yield from (f"{key} = {{}}" for key in ("lookalikes", "constraints") if not getattr(match, key))
    for each in match.passes:
        yield from ["", "[[match.passes]]", f"name = {_value(each.name)}"]
        yield f"# Records are compared if they share a key. {keys_note}"
        yield from ["keys = [", *(f"    {_value(key)}," for key in each.keys), "]"]
    if match.tests:
        yield from ["", "[match.tests]", *(_inline(*each) for each in match.tests.items())]
    yield ""
    yield "# A pair gets the weight of the first level that it reaches. The bits noted are those of"
    yield "# the first fit, for a typical value. To pin a level, give it m, u or weight."
    for name, comparison in match.comparisons.items():
        yield from _comparison(name, comparison, trained)
    if match.lookalikes:
        yield from ["", "# Different entities with much in common. Training fits the numbers."]
        for name, lookalike in match.lookalikes.items():
            yield from _table(f"match.lookalikes.{_key(name)}", lookalike)
    if match.constraints:
        yield from [
            "",
            "# Clusters that disagree on one of these never merge.",
            "[match.constraints]",
        ]
        yield from (_inline(n, msgspec.to_builtins(each)) for n, each in match.constraints.items())


def _comparison(name: str, comparison: Comparison, trained: Trained) -> Iterator[str]:
    yield from _table(f"match.comparisons.{_key(name)}", replace(comparison, levels=()))
    yield "levels = ["
    for level in comparison.levels:
        chances = trained.levels[name][level.test]
        bits = level_bits(replace(level, m=chances.m, u=chances.u))
        bits = bits if chances.weight is None else chances.weight
        yield f"    {_value(msgspec.to_builtins(level))},  # {bits:+.1f}"
    yield "]"


def _table(title: str, section: msgspec.Struct) -> Iterator[str]:
    yield from ["", f"[{title}]"]
    yield from (_inline(key, value) for key, value in msgspec.to_builtins(section).items())


def _inline(key: str, value: object) -> str:
    return f"{_key(key)} = {_value(value)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_inline(key, each) for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
