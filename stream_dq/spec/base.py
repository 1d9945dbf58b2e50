"""What every section of a spec shares."""

from importlib import import_module
from typing import Any

from msgspec import Struct

from stream_dq.errors import SpecError


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults stay out of the stored form, so a new key leaves old fingerprints alone."""


def import_function(path: str) -> Any:
    """The user's function named as `package.module:function`."""
    module, _, name = path.partition(":")
    try:
        function = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise SpecError(
            f'cannot load the function "{path}" ({error}). '
            'Write it as "module:function", and put the module on PYTHONPATH.'
        ) from None
    if not callable(function):
        raise SpecError(f'"{path}" is not a function.')
    return function
