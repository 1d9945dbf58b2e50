"""What learning tells its user: how each column is used, and how far to trust the result."""

import shlex
from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.learn.columns.guesses import column_guesses
from stream_dq.learn.columns.layout import Layout
from stream_dq.learn.model.outcome import Outcome, untrained
from stream_dq.learn.model.quality import Quality
from stream_dq.learn.model.readings import fields_with
from stream_dq.learn.model.selection import Selection
from stream_dq.match.matcher import Matcher
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import EXCEPT_REPEATS, Source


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
    guesses: list[str] = []
    """The risky ones, which the user should check first."""

    @property
    def compared(self) -> list[FieldUse]:
        return [each for each in self.fields if not each.reason]

    def remarks(self) -> list[str]:
        """A line for the columns that are not compared, and one for the sources with duplicates."""
        unused = [column for each in self.fields if each.reason for column in each.columns]
        sources = [name for name, is_free in self.duplicate_free.items() if not is_free]
        lines = []
        if unused:
            lines.append(f"Not compared (the spec says why): {', '.join(unused)}.")
        if sources:
            lines.append(f"May hold duplicates: {', '.join(sources)}.")
        return lines


def report(
    spec: Spec, layout: Layout, selection: Selection, outcome: Outcome, stated: Collection[str]
) -> Learned:
    parts = Matcher(untrained(spec)).parts
    compared = fields_with(spec, parts)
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
        "against a match but does not forbid it. To forbid it, take it out of without.constraints."
        for name, share in outcome.broken.items()
    ]
    warnings = [*outcome.quality.warnings(), *selection.warnings, *outcome.warnings, *dropped]
    undecided = [name for name in spec.sources if name not in stated and len(spec.sources) > 1]
    free = {name: name in outcome.duplicate_free for name in undecided}
    found = {name: each for name, each in layout.found.items() if name in compared}
    guesses = [_seems_free(name, spec.sources[name]) for name in free if free[name]]
    guesses += column_guesses(found, spec)
    return Learned(uses, outcome.quality, warnings, layout.hints, free, guesses)


def _seems_free(name: str, source: Source) -> str:
    found = "no duplicates, so its records are never merged with each other. If it does"
    if source.duplicate_free == EXCEPT_REPEATS:
        found = "no duplicates but equal rows, so only those are merged. If it holds others"
    option = f"--has-duplicates {shlex.quote(name)}"
    return f'"{name}" seems to hold {found}, give {option}, or say so in the spec.'


def report_of_training(outcome: Outcome) -> Learned:
    """For a spec that training may not change."""
    broken = [
        f'{share:.0%} of the surest matches break the constraint "{name}", and so stay apart.'
        for name, share in outcome.broken.items()
    ]
    return Learned(
        [], outcome.quality, [*outcome.quality.warnings(), *outcome.warnings, *broken], []
    )
