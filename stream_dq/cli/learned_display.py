"""Showing what was learned: each field's use, and which sources hold duplicates."""

import shlex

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
    for source, is_free in learned.duplicate_free.items():
        if is_free:
            say(
                f'"{source}" seems to hold no duplicates, so its records are never merged with '
                f"each other. If it does, give --has-duplicates {shlex.quote(source)}."
            )
        else:
            say(f'"{source}" may hold duplicates.')
