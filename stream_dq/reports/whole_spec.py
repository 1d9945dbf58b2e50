"""A spec with all that follows from it written out, and each level's present weight beside it."""

from collections.abc import Iterator

from msgspec import to_builtins
from msgspec.structs import asdict, replace

from stream_dq.match.derived import unnumbered, written_out
from stream_dq.match.plan import complete, prior_bits
from stream_dq.match.trained import Corrections, Trained, read_trained
from stream_dq.match.weights import level_bits
from stream_dq.spec.matching import ELSE, Comparison, Level, Matching
from stream_dq.spec.model import Spec
from stream_dq.spec.writing import INDENT, comment, inline, key, setting, table

_TABLES = ("tests", "functions", "comparisons", "lookalikes", "constraints", "passes")


def whole_text(spec: Spec) -> str:
    """TOML that gives the same results. Trained numbers are comments, so that they stay free."""
    trained = read_trained(spec)
    present = complete(spec, trained)
    whole = _spelled_out(spec, trained, present)
    settings = to_builtins(replace(spec, files={}, path="", match=Matching()))
    lines = setting("name", settings.pop("name", spec.name))
    if version_field := settings.pop("version_field", ""):
        lines += setting("version_field", version_field)
    for switch in ("households", "flat_rows"):
        if settings.pop(switch, False):
            lines += setting(switch, True)
    lines += table("fields", settings.pop("fields"))
    for name, source in settings.pop("sources", {}).items():
        lines += table(f"sources.{key(name)}", source)
    lines += _settings(whole, prior_bits(present, trained) + trained.corrections.prior)
    lines += _comparisons(whole, present, trained.corrections)
    lines += _lookalikes(whole, present)
    lines += table("match.constraints", whole.constraints, "Clusters that disagree never merge.")
    lines += _taught(present, trained.corrections)
    for name, section in settings.items():
        if section:
            lines += table(name, section)
    return "\n".join([*lines, ""])


def _spelled_out(spec: Spec, trained: Trained, present: Matching) -> Matching:
    written, untrained = written_out(spec), complete(spec, Trained())
    comparisons = {}
    for name, each in untrained.comparisons.items():
        levels = written.comparisons.get(name, Comparison()).levels or unnumbered(each).levels
        if levels[-1].test != ELSE:
            levels = (*levels, Level(ELSE))
        comparisons[name] = replace(each, levels=levels)
    lookalikes = (present.lookalikes or {}) | (untrained.lookalikes or {})
    whole = replace(untrained, comparisons=comparisons, lookalikes=lookalikes)
    # Untrained numbers that follow from the fields' uses would go with those, so they are pinned.
    for name, each in complete(replace(spec, match=whole), trained).comparisons.items():
        if each != present.comparisons[name]:
            comparisons[name] = present.comparisons[name]
    return replace(whole, comparisons=comparisons)


def _settings(match: Matching, prior: float) -> Iterator[str]:
    own = {}
    for name, value in asdict(match).items():
        is_set = value not in (None, "", (), {}) or (name == "common_fields" and value == ())
        if is_set and name not in _TABLES:
            own[name] = value
    yield from table("match", own, f"Every pair starts at {prior:+.1f} bits.")
    for each in match.passes:
        yield from table("[match.passes]", each)
    for name, section in (("tests", match.tests), ("functions", match.functions)):
        if section:
            yield from table(f"match.{name}", section)


def _comparisons(whole: Matching, present: Matching, corrections: Corrections) -> Iterator[str]:
    yield ""
    yield from comment(
        "A pair gets the weight of the first level that it reaches. Beside each level are its "
        "number and its present weight in bits, for a value of typical frequency."
    )
    for name, comparison in whole.comparisons.items():
        yield from table(f"match.comparisons.{key(name)}", replace(comparison, levels=()))
        yield "levels = ["
        weighed = zip(comparison.levels, present.comparisons[name].levels, strict=True)
        for number, (level, fitted) in enumerate(weighed, 1):
            bits = _bits(name, fitted, corrections)
            yield f"{INDENT}{inline(to_builtins(level))},  # {number}: {bits:+.1f}"
        yield "]"


def _bits(comparison: str, level: Level, corrections: Corrections) -> float:
    added = corrections.levels.get(comparison, {}).get(level.test, 0)
    return corrections.scales.get(comparison, 1) * level_bits(level) + added


def _lookalikes(whole: Matching, present: Matching) -> Iterator[str]:
    yield from table("match.lookalikes", {}, "Different entities with much in common.")
    for name, fitted in (present.lookalikes or {}).items():
        remark = f"Training starts from these numbers. The present rate is {fitted.rate:.3g}."
        yield from table(f"match.lookalikes.{key(name)}", (whole.lookalikes or {})[name], remark)


def _taught(match: Matching, corrections: Corrections) -> Iterator[str]:
    """The trained file holds these, and the next answers may replace them."""
    for name, each in corrections.comparisons.items():
        if name not in match.comparisons:
            yield from ["", *comment(f'Answers added the comparison "{name}", of {each.value}:')]
            for level in each.levels:
                yield from comment(f"{level.test}: {_bits(name, level, corrections):+.1f}")
    for added in corrections.keys:
        yield from comment(f"Answers added the key {added}")
