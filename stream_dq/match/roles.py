"""What a spec's fields say about an entity, whichever way they are cut into columns."""

import re
from collections.abc import Mapping
from functools import reduce

from msgspec.structs import replace

from stream_dq.fields.registry import is_users_type
from stream_dq.match.language import quote
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec

_ONE_OF_EACH = {"surname", "name", "gender", "firm", "address", "postcode", "city", "state"}
_ANY_NUMBER = {"given_name", "date", "phone", "email", "identifier", "tax_id", "number", "country"}
_ANY_NUMBER |= {"website", "company_number", "product_code", "latitude", "longitude"}
_ANY_NUMBER |= {"year", "age", "amount", "category", "flag"}


def matched_fields(spec: Spec) -> dict[str, Field]:
    """The fields as `Roles` must see them: a user's own type is text, whatever its name."""
    return {
        name: replace(field, type="text") if is_users_type(spec, field.type) else field
        for name, field in spec.fields.items()
    }


class Roles:
    """Each role is a value in the spec's language, or blank if no field plays it."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self._fields = fields
        givens = [quote(name) for name in self.names("given_name") if not is_middle_name(name)]
        middles = [quote(name) for name in self.names("given_name") if is_middle_name(name)]
        self.given = _either([*givens[:1], self._first("name", "given")])
        self.surname = _either([self._first("surname"), self._first("name", "surname")])
        self.middle = _either(middles) or self._first("name", "middle")
        if givens and not self.middle:
            self.middle = f"{givens[0]}.middle"
        self.suffix = self._first("surname", "suffix") or self._first("name", "suffix")
        self.gender = self._first("gender")
        self.root = _either([self._first("surname", "root"), self._first("name", "root")])
        self.compound = self._of_given(givens, "compound")
        self.script = self._script(givens)
        title = self._of_given(givens, "title")
        self.title = title and f"title_gender({title}, {self.given})"
        self._named_gender = self._of_given(givens, "gender")  # It heeds the spec's own table.
        self.kind = "" if givens or self.names("firm") else self._first("name", "kind")
        self.firm = _either([self._first("firm"), "" if givens else self._first("name", "firm")])
        self.serial = self.firm and f"serials({self.firm})"
        self.address = self._first("address")
        self.postcode, self.city = self._area("postcode"), self._area("city")
        self.state = "" if "state" in self._address_columns() else self._first("state")

    def names(self, type: str) -> list[str]:
        return [name for name, field in self._fields.items() if field.type == type]

    def values(self, type: str) -> list[str]:
        return [quote(name) for name in self.names(type)]

    def label(self, value: str, role: str) -> str:
        """A comparison is named for its field if it reads one whole, or else for its role."""
        whole = (
            name
            for name in self._fields
            if value.startswith(f"either({quote(name)},") or quote(name) == value
        )
        return next(whole, f"{role}_part" if role in self._fields else role)

    def locations(self) -> list[tuple[str, str]]:
        """Each latitude field with its longitude field. One without the other says too little."""
        return list(zip(self.names("latitude"), self.names("longitude"), strict=False))

    def others(self) -> list[str]:
        """Fields that play no role: free text, users' own types, and a second city or surname."""
        known = _ONE_OF_EACH | _ANY_NUMBER
        extra = [name for type in _ONE_OF_EACH for name in self.names(type)[1:]]
        extra += [n for type in self._address_columns() & _ONE_OF_EACH for n in self.names(type)]
        extra += [name for name in self.names("given_name") if not is_middle_name(name)][1:]
        return [n for n, field in self._fields.items() if field.type not in known or n in extra]

    def likely_gender(self) -> str:
        """From the gender field, or else from the title, or else from the given name."""
        return _either([self.gender, self.title, self._named_gender, f"name_gender({self.given})"])

    def _of_given(self, givens: list[str], part: str) -> str:
        return _either([*(f"{each}.{part}" for each in givens[:1]), self._first("name", part)])

    def _script(self, givens: list[str]) -> str:
        """The whole name in Chinese, Japanese or Korean writing."""
        surname = self._first("surname", "script")
        joined = f"compact({surname} + {givens[0]}.script)" if surname and givens else ""
        return _either([joined, self._first("name", "script")])

    def _address_columns(self) -> set[str]:
        """The roles for which the address has a column of its own."""
        columns = [self._fields[name].columns for name in self.names("address")[:1]]
        return {role for each in columns if isinstance(each, dict) for role in each}

    def _area(self, role: str) -> str:
        own = self._first("address", role)
        return own if role in self._address_columns() else self._first(role) or own

    def _first(self, type: str, part: str = "") -> str:
        return next((f"{value}.{part}" if part else value for value in self.values(type)), "")


def is_middle_name(column: str) -> bool:
    return bool(re.search(r"mid|second|^m_?(i|name|nm)$", fold_column(column)))


def _either(values: list[str]) -> str:
    present = [value for value in values if value]
    return reduce(lambda first, second: f"either({first}, {second})", present) if present else ""
