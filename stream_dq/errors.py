"""Errors that a user can act on. Each says what is wrong, where, and what to do."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PurePath
from traceback import walk_tb


class StreamDQError(Exception):
    """The base of every error that stream-dq raises on purpose."""


class SpecError(StreamDQError):
    """The spec, or a file that it names, cannot be used."""


class InputError(StreamDQError):
    """A file or an argument cannot be used."""


class RecordError(InputError):
    """One record cannot be accepted. The text names fields, never their values."""


class FunctionError(RecordError):
    """A function of the user's own raised an error on a record."""


class StateError(StreamDQError):
    """The state cannot be used as it is."""


class LossError(StateError):
    """The state has lost commits that were confirmed."""


class UnavailableError(StreamDQError):
    """A server cannot be reached or has no room. The same call may work later."""


class RebuiltError(StateError):
    """The state has moved to another spec since it was opened."""


class SwitchingError(StateError, UnavailableError):
    """A rebuild is holding writers back."""


class DecisionError(StreamDQError):
    """A steward's decision was refused."""


class UnknownNameWarning(UserWarning):
    """A record has a field that the spec does not read, or a source that it does not list."""


class DataWarning(UserWarning):
    """What a command would print as a warning: something is amiss in the input or the result."""


def name_and_place(error: BaseException) -> str:
    """An error's type, and where it was raised. Its own text is left out: it may hold values."""
    *_, (frame, line) = walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {PurePath(frame.f_code.co_filename).name}, line {line}"


def describe_failure(error: Exception) -> str:
    """As the reason of a reject."""
    if isinstance(error, RecordError):
        return str(error)
    return f"processing the record raised {name_and_place(error)}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest choice, or else all of them."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


def json_fault(error: Exception, data: bytes) -> str:
    """The error's text. msgspec says only "invalid character" of the NaN that Python writes."""
    place = re.search(r"invalid character \(byte (\d+)\)", str(error))
    for word in ("NaN", "Infinity"):
        if place and data.startswith(word.encode(), int(place[1])):
            return f"JSON has no {word}, so send null in its place"
    return str(error)
