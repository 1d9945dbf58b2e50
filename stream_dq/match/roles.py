"""What a spec's fields say about an entity, whichever way they are cut into columns."""

from collections.abc import Mapping
from functools import reduce

from stream_dq.match.language import quote
from stream_dq.spec.fields import Field


class Roles:
    """Each role is a value in the spec's language, or blank if no field plays it."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self._fields = fields
        givens = self.values("given_name")
        self.given = self._first("given_name") or self._first("name", "given")
        self.surname = self._first("surname") or self._first("name", "surname")
        self.middle = (
            _either(givens[1:])
            or self._first("name", "middle")
            or self._first("given_name", "middle")
        )
        self.suffix = self._first("surname", "suffix") or self._first("name", "suffix")
        self.gender = self._first("gender")
        self.kind = "" if givens else self._first("name", "kind")
        self.firm = self._first("firm") or ("" if givens else self._first("name", "firm"))
        self.address = self._first("address")
        self.postcode = self._first("postcode") or self._first("address", "postcode")
        self.city = self._first("city") or self._first("address", "city")
        self.state = self._first("state")
        self.has_person = bool(self.given or self.surname)

    def names(self, type: str) -> list[str]:
        return [name for name, field in self._fields.items() if field.type == type]

    def values(self, type: str) -> list[str]:
        return [quote(name) for name in self.names(type)]

    def label(self, value: str, role: str) -> str:
        """A comparison is named for its field if it reads all of one, or else for its role."""
        whole = (name for name in self._fields if quote(name) == value)
        return next(whole, f"{role}_part" if role in self._fields else role)

    def others(self) -> list[str]:
        """Fields that play no role: free text, users' own types, and a second city or surname."""
        single = {"surname", "name", "gender", "firm", "address", "postcode", "city", "state"}
        known = {*single, "given_name", "date", "phone", "email", "identifier", "tax_id", "number"}
        extra = [name for type in sorted(single) for name in self.names(type)[1:]]
        return [n for n, field in self._fields.items() if field.type not in known or n in extra]

    def _first(self, type: str, part: str = "") -> str:
        return next((f"{value}.{part}" if part else value for value in self.values(type)), "")


def _either(values: list[str]) -> str:
    return reduce(lambda first, second: f"either({first}, {second})", values) if values else ""
