"""What learning tells its user: how each column is used, and how far to trust the result."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.learn.columns.layout import Layout
from stream_dq.learn.model.outcome import Outcome
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.selection import Selection
from stream_dq.match.matcher import Matcher
from stream_dq.spec.model import Spec


class FieldUse(Struct, frozen=True):
    name: str
    type: str
    columns: list[str]
    """As the sources name them."""
    use: Literal["identifies", "supports", "not compared"]
    reason: str
    """Why it is not compared."""


class Learned(Struct, frozen=True):
    fields: list[FieldUse]
    quality: Quality
    warnings: list[str]
    hints: list[str]
    duplicate_free: dict[str, bool] = {}
    """What was learned of each source, if there are several and the user did not say."""


def report(
    spec: Spec, layout: Layout, selection: Selection, outcome: Outcome, stated: Collection[str]
) -> Learned:
    parts = Matcher(replace(spec, match=replace(spec.match, trained=""))).parts
    compared = {part if part in spec.fields else part.rpartition(".")[0] for part in parts}
    reasons = outcome.idle | selection.unused
    uses = []
    for name, field in spec.fields.items():
        columns = [
            own
            for column in field.column_names(name)
            for source in spec.sources.values()
            for own in [source.columns.get(column, column)]
        ]
        use = FieldUse(name, field.type, list(dict.fromkeys(columns)), "identifies", "")
        if name not in compared:
            reason = reasons.get(name, "it tells no records apart")
            use = replace(use, use="not compared", reason=reason)
        elif name in selection.supporting:
            use = replace(use, use="supports")
        uses.append(use)
    dropped = [
        f'{share:.0%} of the surest matches differ on "{name}", so a difference there weighs '
        "against a match but does not forbid it. To forbid it, add it under [match.constraints]."
        for name, share in outcome.broken.items()
    ]
    warnings = [*outcome.quality.warnings(), *selection.warnings, *outcome.warnings, *dropped]
    undecided = [name for name in spec.sources if name not in stated and len(spec.sources) > 1]
    free = {name: name in outcome.duplicate_free for name in undecided}
    return Learned(uses, outcome.quality, warnings, layout.hints, free)


def report_of_training(outcome: Outcome) -> Learned:
    """For a spec that training may not change."""
    broken = [
        f'{share:.0%} of the surest matches break the constraint "{name}", and so stay apart.'
        for name, share in outcome.broken.items()
    ]
    return Learned(
        [], outcome.quality, [*outcome.quality.warnings(), *outcome.warnings, *broken], []
    )
