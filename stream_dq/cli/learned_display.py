"""Showing what was learned: the risky guesses, then each field's use."""

from stream_dq.cli.display import print_table, say
from stream_dq.learn.report import Learned


def print_learned(learned: Learned) -> None:
    for guess in learned.guesses:
        say(f"Check: {guess}")
    for hint in learned.hints:
        say(f"Hint: {hint}")
    if learned.guesses or learned.hints:
        say("")
    if learned.fields:
        rows = ([", ".join(each.columns), each.type, each.use] for each in learned.compared)
        print_table(rows, ["columns", "taken for", "use"])
        for line in [*learned.remarks(), ""]:
            say(line)
