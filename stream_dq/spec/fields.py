"""The spec's fields: what each column holds, and how it is standardized."""

from itertools import zip_longest
from keyword import iskeyword
from typing import Annotated, Literal

from msgspec import Meta, field

from stream_dq.records import OnInvalid
from stream_dq.spec.base import Section

Files = str | tuple[str, ...]
"""One file beside the spec, or several."""

Level = Literal["none", "state", "city", "postcode", "street", "premise"]
"""How much of an address the reference data confirms, from least to most."""

NameOrder = Literal["given_first", "surname_first"]
DecimalMark = Literal[".", ","]
Year = Annotated[int, Meta(ge=1000, le=9900)]
StandIn = Annotated[
    str,
    Meta(
        pattern=r"^(\d{4}-\d\d-\d\d|\*-\d\d-\d\d|\d{4}-\*)$",
        description='a date such as "1900-01-01", "*-01-01" or "1900-*"',
    ),
]


def listed(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def quote(field: str) -> str:
    """A field's name as a value in the language of keys and comparisons."""
    is_plain = field.isascii() and field.isidentifier() and not iskeyword(field)
    return field if is_plain else repr(field)


def list_depth(column: str) -> int:
    """How many lists a path goes through: one for "emails.*", and none for "Email*"."""
    return column.split(".")[1:].count("*")


class Field(Section, frozen=True):
    type: str = "text"
    columns: tuple[str, ...] | dict[str, str | tuple[str, ...]] = ()
    """The columns in reading order, or each role's column. By default, the field's own name.

    With `several`, a role may name several columns, and a `*` in a path stands for any index.
    """
    required: bool = False
    placeholders: tuple[str, ...] = ()
    """Further values that mean "missing" in this field."""
    country: str = "US"
    day_first: bool | None = None
    first_year: Year | None = None
    """Two-digit years fall in the hundred years that start here."""
    last_year: Year | None = None
    """A date in a later year is invalid."""
    stand_ins: tuple[StandIn, ...] | None = None
    """What is written where a date, its day ("*-01-01") or its year ("1604-*") is not known."""
    decimal_mark: DecimalMark | None = None
    split: bool = False
    """Make one record for each person in a joint name."""
    mixed: bool = False
    """The columns hold name and address lines in any order; a name field picks out its own."""
    complete: bool = True
    """Fill an address's missing city, state or postcode from the reference data."""
    several: bool = False
    """A record may hold several values: one in each column, or in each item of a list."""
    separator: str = ""
    """What stands between several values inside one cell."""
    name_order: NameOrder | None = None
    on_invalid: OnInvalid = "flag"

    def column_names(self, name: str) -> tuple[str, ...]:
        """The columns that the field called `name` reads."""
        if self.several:
            names = (column for place in self.positions(name) for column in place.values())
            return tuple(dict.fromkeys(names))
        if isinstance(self.columns, dict) and self.columns:
            return tuple(column for each in self.columns.values() for column in listed(each))
        return tuple(self.columns) or (name,)

    def positions(self, name: str) -> list[dict[str, str]]:
        """Where a field of several values finds them: for each value or list, its roles' columns.

        A column that holds a whole value has the role "".
        """
        if not (isinstance(self.columns, dict) and self.columns):
            return [{"": column} for column in self.columns or (name,)]
        rows = zip_longest(*map(listed, self.columns.values()), fillvalue="")
        return [{r: c for r, c in zip(self.columns, row, strict=True) if c} for row in rows]

    def file_names(self) -> tuple[str, ...]:
        return ()


class RuleFiles(Section, frozen=True):
    """A user's tables. They extend the built-in rule set of the same name, or make a new one."""

    classes: Files = ()
    patterns: Files = ()
    strip: Files = ()
    replace: Files = ()
    variants: Files = ()

    def file_names(self) -> tuple[str, ...]:
        tables = (self.classes, self.patterns, self.strip, self.replace, self.variants)
        return tuple(name for files in tables for name in listed(files))


class Postal(Section, frozen=True):
    reference: Files = ()
    verifier: str = ""
    minimum: dict[str, Level] = field(default_factory=dict)
    """For each country, the level below which an address is invalid."""


class Standardizing(Section, frozen=True):
    require: tuple[str | tuple[str, ...], ...] = ()
    """Fields or parts that a record must have. Of an inner list, any one will do."""
    rules: dict[str, RuleFiles] = field(default_factory=dict)
    postal: Postal = field(default_factory=Postal)
    genders: Files = ()
    """Tables of further gender words and given names."""

    def file_names(self) -> tuple[str, ...]:
        tables = (name for files in self.rules.values() for name in files.file_names())
        return (*tables, *listed(self.postal.reference), *listed(self.genders))
