"""The field types, by the names that a spec uses."""

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.spec.model import Spec
from stream_dq.standardize.addresses import Address
from stream_dq.standardize.areas import City, Postcode, State
from stream_dq.standardize.base import FieldType
from stream_dq.standardize.dates import Date
from stream_dq.standardize.emails import Email
from stream_dq.standardize.firms import Firm
from stream_dq.standardize.free_text import Text
from stream_dq.standardize.genders import Gender
from stream_dq.standardize.identifiers import Identifier, TaxId
from stream_dq.standardize.names import GivenName, Name, Surname
from stream_dq.standardize.numbers import Number
from stream_dq.standardize.phones import Phone
from stream_dq.standardize.rules import BUILT_IN

TYPES: dict[str, type[FieldType]] = {
    "text": Text,
    "name": Name,
    "given_name": GivenName,
    "surname": Surname,
    "firm": Firm,
    "address": Address,
    "city": City,
    "state": State,
    "postcode": Postcode,
    "date": Date,
    "phone": Phone,
    "email": Email,
    "identifier": Identifier,
    "tax_id": TaxId,
    "gender": Gender,
    "number": Number,
}


def field_type(spec: Spec, name: str) -> FieldType:
    """The reader of one of the spec's fields. A user's own rule set is a kind of text."""
    wanted = spec.fields[name].type
    known = dict.fromkeys(spec.standardize.rules, Text) | TYPES
    for rules in spec.standardize.rules:
        if rules in TYPES and rules not in BUILT_IN:
            raise SpecError(
                f"standardize.rules.{rules}: the type {rules} has no rule set of its own. "
                f"Extend one of {', '.join(BUILT_IN)}, or choose a new name."
            )
    try:
        if wanted not in known:
            raise SpecError(f'"{wanted}" is not a type. {did_you_mean(wanted, known)}')
        return known[wanted](spec, name)
    except SpecError as error:
        raise SpecError(f'field "{name}": {error}') from None
