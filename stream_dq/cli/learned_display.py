"""Showing what was learned: each field's use, and the estimate of quality."""

from stream_dq.cli.display import print_table, say
from stream_dq.learn.report import Learned


def print_learned(learned: Learned) -> None:
    if learned.fields:
        rows = (
            [", ".join(each.columns), each.type, ": ".join(filter(None, [each.use, each.reason]))]
            for each in learned.fields
        )
        print_table(rows, ["columns", "taken for", "use"])
        say("")
    for hint in learned.hints:
        say(f"Hint: {hint}")
    quality = learned.quality
    if quality.precision is not None:
        lead = "A rough guess" if quality.doubts else "Estimated"
        say(
            f"{lead}, without labels: precision {quality.precision:.2f}, "
            f"recall {quality.recall:.2f}."
        )
