"""The field types, by the names that a spec uses."""

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.addresses.address import Address
from stream_dq.fields.addresses.areas import City, Country, Postcode, State
from stream_dq.fields.base import FieldType
from stream_dq.fields.categories import Category, Flag
from stream_dq.fields.dates import Date
from stream_dq.fields.emails import Email
from stream_dq.fields.identifiers import CompanyNumber, Identifier, ProductCode, TaxId
from stream_dq.fields.names.firms import Firm
from stream_dq.fields.names.genders import Gender
from stream_dq.fields.names.name import GivenName, Name, Surname
from stream_dq.fields.numbers import Age, Amount, Latitude, Longitude, Number, Year
from stream_dq.fields.parsing.rules import BUILT_IN
from stream_dq.fields.phones import Phone
from stream_dq.fields.several import Several, check_several
from stream_dq.fields.texts import Text
from stream_dq.fields.websites import Website
from stream_dq.spec.model import Spec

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
_YIELDING: dict[str, type[FieldType]] = {
    "amount": Amount,
    "age": Age,
    "year": Year,
    "latitude": Latitude,
    "longitude": Longitude,
    "flag": Flag,
    "category": Category,
    "website": Website,
    "product_code": ProductCode,
    "company_number": CompanyNumber,
    "country": Country,
}
"""These give way to a user's rule set of the same name, which specs of 0.1.0 may have."""
TYPES |= _YIELDING


def is_users_type(spec: Spec, type: str) -> bool:
    """Whether a type is one of the spec's own rule sets, and so a kind of text."""
    return type in spec.standardize.rules and (type not in TYPES or type in _YIELDING)


def field_type(spec: Spec, name: str) -> FieldType:
    """The reader of one of the spec's fields. A user's own rule set is a kind of text."""
    wanted = spec.fields[name].type
    known = TYPES | {each: Text for each in spec.standardize.rules if is_users_type(spec, each)}
    for rules in spec.standardize.rules:
        if rules not in BUILT_IN and not is_users_type(spec, rules):
            raise SpecError(
                f"standardize.rules.{rules}: the type {rules} has no rule set of its own. "
                f"Extend one of {', '.join(BUILT_IN)}, or choose a new name."
            )
    try:
        if wanted not in known:
            raise SpecError(f'"{wanted}" is not a type. {did_you_mean(wanted, known)}')
        check_several(spec.fields[name], name)
        if spec.fields[name].several:
            return Several(spec, name, known[wanted])
        return known[wanted](spec, name)
    except SpecError as error:
        raise SpecError(f'field "{name}": {error}') from None
