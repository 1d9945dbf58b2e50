"""Stewards' decisions as JSON Lines, in the form of the `decisions` topic's values."""

from pathlib import Path

from msgspec import DecodeError

from stream_dq.engine.commit.rows import DECISIONS
from stream_dq.engine.engine import Engine
from stream_dq.engine.stewardship.decisions import all_decisions
from stream_dq.errors import InputError
from stream_dq.events import DecisionEvent, encode
from stream_dq.files.writing import open_text


def write_decisions(engine: Engine, path: Path) -> int:
    decisions = all_decisions(engine)
    with open_text(path) as stream:
        stream.writelines(f"{encode(decision).decode()}\n" for decision in decisions)
    return len(decisions)


def read_decisions(path: Path) -> list[DecisionEvent]:
    """Oldest first. Of several lines about one decision, as a topic has, the last holds."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    decisions = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                decision = DECISIONS.decode(line.encode())
                decisions[decision.when, decision.decision_id] = decision
        except DecodeError as error:
            raise InputError(f"{path}, line {number}: this is not a decision: {error}") from None
    return [decisions[key] for key in sorted(decisions)]
