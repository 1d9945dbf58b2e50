"""The field types, by the names that a spec uses. The modules of `fields` are searched for them."""

from importlib import import_module
from pkgutil import walk_packages

import stream_dq.fields
from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.base import TYPES, FieldType
from stream_dq.fields.parsing.rules import BUILT_IN
from stream_dq.fields.several import Several, check_several
from stream_dq.fields.texts import Text
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

__all__ = ["TYPES", "field_type", "type_of"]

_BUILT_ON_THE_TYPES = [f"stream_dq.fields.{name}" for name in ("presets", "titles", "uses")]
"""They define no type and import each other, so one may be half loaded during the search."""


def type_of(field: Field) -> type[FieldType]:
    """A type that is not built in is one of the spec's own rule sets, and so a kind of text."""
    return TYPES.get(field.type, Text)


def field_type(spec: Spec, name: str) -> FieldType:
    """The reader of one of the spec's fields."""
    _check_rule_sets(spec)
    field = spec.fields[name]
    try:
        known = [*TYPES, *spec.standardize.rules]
        if field.type not in known:
            raise SpecError(f'"{field.type}" is not a type. {did_you_mean(field.type, known)}')
        check_several(field, name)
        if field.several:
            return Several(spec, name, type_of(field))
        return type_of(field)(spec, name)
    except SpecError as error:
        raise SpecError(f'field "{name}": {error}') from None


def _check_rule_sets(spec: Spec) -> None:
    for name in spec.standardize.rules:
        if name in TYPES and name not in BUILT_IN:
            raise SpecError(
                f"standardize.rules.{name}: the type {name} has no rule set of its own. "
                f"Extend one of {', '.join(BUILT_IN)}, or choose a new name, such as own_{name}, "
                "for it and for its fields' type."
            )


# A type registers itself when its class is defined. This comes last, since some modules of the
# package import the names above.
for _module in walk_packages(stream_dq.fields.__path__, "stream_dq.fields."):
    if _module.name not in _BUILT_ON_THE_TYPES:
        import_module(_module.name)
