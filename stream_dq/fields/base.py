"""What every field type is: a reader of raw columns, with data on what its values count for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.text import MAX_LENGTH, STAND_IN, tidy, tidy_whole, with_stand_ins
from stream_dq.fields.roles import Role, SpecFields, Test
from stream_dq.records import fold_column
from stream_dq.spec.fields import Field
from stream_dq.spec.model import Spec
from stream_dq.spec.survivorship import WrittenRule

BLANK = "blank"
PLACEHOLDER = "placeholder"
LOST_LETTERS = "lost_letters"


class Standard(Struct, gc=False):
    """One field of one record, standardized."""

    value: str
    """The form for matching; empty when the field is missing."""
    shown: tuple[str, ...]
    """The form for display, for each of the field's columns."""
    parts: dict[str, str] = {}
    reason: str = ""
    """Why it is missing or invalid. An invalid value keeps a form for matching."""
    pattern: str = ""
    handled: bool = True


Identifies = Literal["name", "contact", "trait", ""]
Derive = Callable[[Standard], str]


class Invalid(tuple[str, ...]):
    """What a shortcut gives for a value that it can read, but that is not valid."""

    __slots__ = ()


class Shortcut(Struct, frozen=True):
    """A quick way to read values of the commonest shapes. It gives what `read` would."""

    parts: tuple[str, ...]
    read: Callable[[Any], tuple[str, ...] | None]
    """From a column's text, or a tuple of several, to the form for matching, the `parts` and
    the display forms. None for any other shape."""
    blamed: tuple[bool, ...] = ()
    """For each column, whether an `Invalid` answer makes it invalid."""


def settle(value: str, standardize: Callable[[str], str]) -> str:
    """Standardize again until nothing changes, for one rule can uncover work for another."""
    seen = [value]
    while len(seen) < 12 and (again := standardize(seen[-1])):
        if again in seen:
            return min(seen[seen.index(again) :])  # The same one, wherever a cycle is entered.
        seen.append(again)
    return seen[-1]


TYPES: dict[str, type["FieldType"]] = {}
"""Each type by its name in a spec. Import it from `registry`, which makes sure that it is full."""


class FieldType:
    """A kind of value. A subclass with a `name`, in any module of `fields`, is a type of specs."""

    parts: tuple[str, ...] = ()
    derived: Mapping[str, Derive] = {}
    """Further parts, worked out only when they are asked for."""
    role_names: ClassVar[Mapping[str, str]] = {}
    """The roles that columns can have, each with the column names that suggest it."""
    placeholders = Placeholders()
    repeats = True
    """Whether the same values come often enough to be worth a cache."""

    header_words: ClassVar[tuple[str, ...]] = ()
    """Headers that name it, in any language. The built-in types list theirs in `header_words.csv`.
    Its values show it too if `parse` is strict, and `evidence` says how to go further."""

    matching: ClassVar[tuple[Role, ...]] = ()
    """The roles that it plays in matching. A field that plays none is compared as text."""
    named_tests: ClassVar[Mapping[str, Test]] = {}
    """Tests that its roles' levels use by name."""
    measures: ClassVar[Mapping[str, Callable[..., bool]]] = {}
    """Measures that it adds to the spec's language. One that reads several values gets them as
    (left first, right first, left second, right second), and only the first is never blank."""
    transforms: ClassVar[Mapping[str, Callable[..., str]]] = {}
    """Functions of one record's values that it adds to that language. Results are cached.
    One whose name starts with `each_` gives several values, with `SEPARATOR` between them."""
    is_compared: ClassVar[bool] = True
    """False if it is not even compared as text."""
    identifies: ClassVar[Identifies] = ""
    """How it says who a record is. Learning lets a type that does not say so only support others.
    A record with a contact is a person's or a firm's, and one without may be known by a title."""
    supports_by: ClassVar[Literal["levels", "words", "equality"]] = "levels"
    """How it is compared when it only supports other fields: by its own levels, or more plainly."""
    is_unique: ClassVar[bool] = False
    """Whether a value is meant to point at one entity, and so says nothing once many hold it.
    Such a value is private too: erasure looks for it in notes, and training does not list it."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The packages that it asks, of those in `standardize/libraries.py` that not all types do."""

    depends_on_country: ClassVar[bool] = False
    """Whether learning should write the sources' country into its fields."""
    weighs_country_basis: ClassVar[bool] = False
    """Whether it reads differently when the record's country is only a guess."""
    follows_source: ClassVar[bool] = False
    """Whether it is read by its source's country, wherever the record's own is."""
    source_settings: ClassVar[tuple[str, ...]] = ()
    """The settings of its fields that a source's settings of the same name override."""

    survivorship: ClassVar[tuple[WrittenRule, ...]] = ()
    """Its rules for golden records, as a spec writes them. They go before the spec's `default`,
    unless the field has rules of its own."""
    seldom_changes: ClassVar[bool] = False
    """If so, a learned spec prefers the usual value to the latest, which may be a typo."""
    survives_whole: ClassVar[bool] = False
    """Whether a field's columns must all come from one record."""
    crosses_columns: ClassVar[bool] = False
    """Whether one value is often in one field here and in another there, as a phone is."""
    may_be_flag: ClassVar[bool] = False
    """Whether a column that learning gives this type could really be an opt-out."""
    ordered_as: ClassVar[Literal["number", "time", "text"]] = "text"
    """How rules compare its values, and so what their constants must be."""
    joiner: ClassVar[str] = " "
    """What stands between its columns when a value is shown as one text."""

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            TYPES[name] = cls

    @classmethod
    def named_values(cls, fields: SpecFields) -> dict[str, str]:
        """Further values that the templates of any role may name, such as a whole name's parts."""
        return {}

    @classmethod
    def naming_parts(cls, name: str) -> tuple[str, ...]:
        """The parts of this field by which the holders of a common value are told apart."""
        return (name,) if cls.identifies == "name" else ()

    @classmethod
    def default_rules(cls, name: str, field: Field) -> tuple[WrittenRule, ...]:
        """Its `survivorship`. A type overrides this if the rules depend on the field's name."""
        return cls.survivorship

    @classmethod
    def is_lasting(cls, name: str, field: Field) -> bool:
        """Likewise for `seldom_changes`."""
        return cls.seldom_changes

    @classmethod
    def distinct(cls, values: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Which of these display forms a golden list shows. They already differ as texts."""
        return values

    def __init__(self, spec: Spec, name: str) -> None:
        self.field: Field = spec.fields[name]
        self.roles = self._find_roles(name)
        self._is_one_text = self.roles == ("",) and not self.field.mixed
        self._own_placeholders = {self.tidy(text).casefold() for text in self.field.placeholders}
        if self.field.type == "flag" or spec.survive.sticky_value(name, self.field) is not None:
            self.placeholders = self.placeholders.without_opt_outs()

    def read(self, values: Sequence[str]) -> Standard:
        """Standardize the raw text of the field's columns. No text makes this raise."""
        if max(map(len, values)) > MAX_LENGTH:
            return self._read_long(values)
        if self._is_one_text:
            first = self.clean(values[0])
            standard = self.parse(first) if first else None
        else:
            texts = list(map(self.clean, values))
            first = texts[0]
            standard = self.parse_columns(texts) if any(texts) else None
        if standard is None:
            return self.missing(PLACEHOLDER if any(map(tidy, values)) else BLANK)
        value = standard.value
        # "Nüll" folds into a placeholder. "Na" does too, but was let through on purpose.
        if value >= "A" and value != first.upper() and value in self.placeholders:
            return self.missing()
        return standard

    def _read_long(self, values: Sequence[str]) -> Standard:
        """The start of a long text is parsed, and the whole of it is shown."""
        texts = [tidy_whole(text) if len(text) > MAX_LENGTH else text for text in values]
        # Not `self.read`: a subclass's own steps are already around this call.
        standard = FieldType.read(self, [text[:MAX_LENGTH] for text in texts])
        shown = list(standard.shown)
        for place, text in enumerate(texts):
            if len(text) > MAX_LENGTH:
                shown[place] = text
        return replace(standard, shown=tuple(shown))

    def shortcut(self) -> Shortcut | None:
        """It need not heed the field's own placeholders, and never sees a long value."""
        return None

    def clean(self, text: str) -> str:
        """The tidied text, or nothing for a placeholder."""
        if not text:
            return text
        is_plain = len(text) < 200 and text.isascii() and text.isprintable()
        if is_plain and "  " not in text and "<" not in text and ";" not in text:
            text = text.strip()
        else:
            text = self.tidy(text)
        if self._own_placeholders and text.casefold() in self._own_placeholders:
            return ""
        # No placeholder that is listed starts with a digit.
        return "" if not text[:1].isdigit() and text in self.placeholders else text

    def tidy(self, value: str) -> str:
        return tidy(value)

    def invalid_columns(self, standard: Standard) -> list[bool]:
        """Which columns are to blame for an invalid value."""
        return [bool(text) for text in standard.shown]

    def without_invalid(self, values: Sequence[str]) -> list[str]:
        """The texts of an invalid value's columns, with those that are to blame left blank."""
        blamed = self.invalid_columns(self.read(values))
        return ["" if is_blamed else text for text, is_blamed in zip(values, blamed, strict=True)]

    def parse(self, text: str) -> Standard:
        raise NotImplementedError

    def parse_columns(self, texts: list[str]) -> Standard:
        if len(texts) == 1:
            return self.parse(texts[0])
        standard = self.parse(" ".join(filter(None, texts)))
        if not standard.value:
            return self.missing(standard.reason)
        standard.shown = tuple(texts)
        return standard

    def missing(self, reason: str = PLACEHOLDER) -> Standard:
        return Standard("", ("",) * len(self.roles), reason=reason)

    def part_names(self) -> tuple[str, ...]:
        return (*self.parts, *self.derived)

    def _find_roles(self, name: str) -> tuple[str, ...]:
        """Each column's role; empty where only its content can tell."""
        if isinstance(self.field.columns, dict) and self.field.columns:
            for role in self.field.columns:
                if role not in self.role_names:
                    raise SpecError(
                        f'"{role}" is not a role in a field of type {self.field.type}. '
                        + did_you_mean(role, self.role_names)
                    )
            return tuple(self.field.columns)
        columns = self.field.column_names(name)
        if len(columns) == 1:
            return ("",)
        suggested = {
            alias: role
            for role, aliases in self.role_names.items()
            for alias in (role.replace("_", ""), *aliases.split())
        }
        return tuple(suggested.get(fold_column(each).replace("_", ""), "") for each in columns)


class Words(FieldType):
    """A name or a place. One that lost a letter to a wrong encoding is compared, but invalid."""

    supports_by = "words"

    def read(self, values: Sequence[str]) -> Standard:
        joined = "".join(values)
        if "?" not in joined and "\ufffd" not in joined:
            return super().read(values)
        if len(joined) > MAX_LENGTH:  # No name is so long, and cleaning it would cut it.
            return super().read(values)
        texts = [self.clean(value) for value in values]
        mended = list(map(with_stand_ins, texts))
        if mended == texts:
            return super().read(values)
        standard = super().read(mended)
        if standard.value:
            mark = "\ufffd" if "\ufffd" in joined else "?"
            marks = {ord(STAND_IN): mark, ord(STAND_IN.upper()): mark}
            standard.shown = tuple([text.translate(marks) for text in standard.shown])
            standard.reason = LOST_LETTERS
        return standard

    def invalid_columns(self, standard: Standard) -> list[bool]:
        if standard.reason == LOST_LETTERS:
            return ["?" in text or "\ufffd" in text for text in standard.shown]
        return super().invalid_columns(standard)
