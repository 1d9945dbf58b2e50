"""Errors that a user can act on. Each says what is wrong, where, and what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamDQError(Exception):
    """The base of every error that stream-dq raises on purpose."""


class SpecError(StreamDQError):
    """The spec, or a file that it names, cannot be used."""


class InputError(StreamDQError):
    """A file or an argument cannot be used."""


class RecordError(InputError):
    """One record cannot be accepted. The text names fields, never their values."""


class StateError(StreamDQError):
    """The state cannot be used as it is."""


class LossError(StateError):
    """The state has lost commits that were confirmed."""


class UnavailableError(StreamDQError):
    """A server cannot be reached or has no room. The same call may work later."""


class DecisionError(StreamDQError):
    """A steward's decision was refused."""


class UnknownNameWarning(UserWarning):
    """A record has a field that the spec does not read, or a source that it does not list."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest choice, or else all of them."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
