"""Names, whole or in parts. A whole name may turn out to be a firm's, or several people's."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import ClassVar

from msgspec.structs import replace

from stream_dq.fields.addresses.lines import NAME, sort_lines
from stream_dq.fields.base import Shortcut, Standard, Words, settle
from stream_dq.fields.names import east_asian, likeness
from stream_dq.fields.names.genders import gender_of, name_gender, titled_gender, users_genders
from stream_dq.fields.names.matching import PERSON, is_middle_name, name_values
from stream_dq.fields.names.persons import ORDER, people_in
from stream_dq.fields.names.reader import Pieces, full_name, name_reader
from stream_dq.fields.parsing.phonetics import sound_codes
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import proper_case
from stream_dq.fields.parsing.tokens import ASIDE_PARTS, Token, pattern_of, raw_of
from stream_dq.fields.roles import Role, SpecFields
from stream_dq.spec.model import Spec

WHOLE = "whole"
"""The role of a column that holds all of a name, beside columns for its parts."""

_SECTIONS = re.compile(r" ?[,^] ?")


class Name(Words, name="name"):
    identifies = "name"
    seldom_changes = True
    matching: ClassVar[tuple[Role, ...]] = PERSON
    measures: ClassVar = {
        "nickname": likeness.nickname,
        "respelled": likeness.respelled,
        "siblings": likeness.siblings,
        "another_name": likeness.another_name,
        "another_compound": likeness.another_compound,
        "one_person": likeness.one_person,
        "same_kind": likeness.same_kind,
        "same_characters": east_asian.same_characters,
        "other_script": east_asian.other_script,
    }
    transforms: ClassVar = {
        "without_umlauts": likeness.without_umlauts,
        "each_root": likeness.each_root,
        "kind_of": likeness.kind_of,
        "name_gender": name_gender,
        "title_gender": titled_gender,
    }
    parts: tuple[str, ...] = (
        *("kind", *ORDER, "degree", "firm", "legal_form", *ASIDE_PARTS),
        *("relative", "birth_name", "root", "compound", "script"),
    )
    derived = sound_codes("surname", "firm", "given") | sound_codes("given", prefix="given_")
    role_names: ClassVar = {
        "title": "prefix salutation",
        "given": "givenname givennames first firstname forename fname",
        "middle": "middlename middleinitial mi",
        "surname": "last lastname familyname lname",
        "suffix": "generation namesuffix",
        WHOLE: "",
    }
    placeholders = Placeholders("name", real_words=("Na", "Nan", "NAN", "Nil", "NIL"))

    @classmethod
    def named_values(cls, fields: SpecFields) -> dict[str, str]:
        return name_values(fields)

    @classmethod
    def naming_parts(cls, name: str) -> tuple[str, ...]:
        return name, f"{name}.given", f"{name}.surname", f"{name}.firm"

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._spec = spec
        self._reader = name_reader(spec, self.field.country)
        if "given" in self.parts:
            self.derived = {"gender": partial(gender_of, users_genders(spec)), **self.derived}
        if self.field.type == "name":
            self.parts = tuple(dict.fromkeys([*self.parts, *self._reader.rules.patterns.parts]))

    def read(self, values: Sequence[str]) -> Standard:
        standard = super().read(values)
        if standard.value == "NA":  # In capitals, the name Na would read back as a placeholder.
            standard.value = "Na"
        first_word = standard.value.partition(" ")[0]
        if first_word in _words_for_nobody() and self._is_nobody(standard):
            return self.missing()
        if standard.value:
            self._reader.add_match_forms(standard.parts)
        return standard

    def _is_nobody(self, standard: Standard) -> bool:
        """True for "Anonymous Donor 12" and "Cash Sale", but not for "Ann Guest" or "Mr Cash"."""
        words = [word for word in standard.value.split() if not word.isdigit()]
        kinds = [_words_for_nobody().get(word) for word in words]
        if None in kinds:
            return False
        if "nobody" in kinds or kinds.count("nobody or a name") > 1:
            return True
        is_surname = self.field.type == "surname" or bool(standard.parts.get("title"))
        return not is_surname and words in (["GUEST"], ["GAST"], ["PATIENT"], ["WALK", "IN"])

    def parse(self, text: str) -> Standard:
        return self._whole(text)[0]

    def parse_columns(self, texts: list[str]) -> Standard:
        if self.field.mixed:
            domains = sort_lines(texts, rule_set("address", self._spec), self.field.country)
            lines = [text for text, domain in zip(texts, domains, strict=True) if domain == NAME]
            standard = self.parse(lines[0]) if lines else self.missing()
            standard.shown = tuple(texts)
            return standard
        if not all(self.roles):
            return super().parse_columns(texts)
        return self._with_whole(texts) if WHOLE in self.roles else self._from_parts(texts)

    def split(self, values: Sequence[str]) -> list[Sequence[str]]:
        """The field's columns for each person in a joint name."""
        texts = [self.clean(value) for value in values]
        for place, text in enumerate(texts):
            tokens, _ = self._reader.tokens(text)
            if "&" not in pattern_of(tokens) or self.read(values).parts.get("kind") != "joint":
                continue
            alone = self.field.type == "given_name" or self.roles[place] == "given"
            people = _given_names_in(tokens) if alone else people_in(tokens)
            if people:
                return [[*values[:place], raw_of(one), *values[place + 1 :]] for one in people]
        return [values]

    def _whole(self, text: str) -> tuple[Standard, Pieces]:
        sections = _SECTIONS.split(text)
        if len(sections) > 1 and all(section in self.placeholders for section in sections):
            return self.missing(), {}
        order = self.field.name_order
        standard, pieces = self._reader.whole(text, order)
        if not standard.value:
            return self.missing(), {}
        if standard.value != text.upper():
            # A form for matching has its given name first, whatever the source's order.
            standard.value = settle(
                standard.value,
                lambda again: self._reader.whole(again, order and "given_first")[0].value,
            )
        return standard, pieces

    def _with_whole(self, texts: list[str]) -> Standard:
        """The columns of parts win, and the whole name adds what they lack."""
        columns = dict(zip(self.roles, texts, strict=True))
        whole, pieces = self._whole(columns[WHOLE])
        standard = self._from_parts(list((columns | {WHOLE: ""}).values()))
        shown = dict(zip(self.roles, standard.shown, strict=True))
        if not standard.value:
            standard, shown[WHOLE] = whole, whole.shown[0]
        elif standard.parts["kind"] == whole.parts.get("kind") == "person":
            pieces = {part: pieces.get(part, "") for part in _complete(standard, whole)}
        else:
            pieces = {}
        written = {part: shown.get(part) or pieces.get(part, "") for part in ORDER}
        if not shown[WHOLE] and "script" in standard.parts:
            shown[WHOLE] = written["surname"] + written["given"]
        shown[WHOLE] = shown[WHOLE] or " ".join(filter(None, written.values()))
        return replace(standard, shown=tuple(written.get(role, shown[WHOLE]) for role in shown))

    def _from_parts(self, texts: list[str]) -> Standard:
        standard = self._from_roles(texts)
        if "&" in standard.pattern or "B" in standard.pattern:
            joined = super().parse_columns(texts)
            if joined.parts.get("kind") in ("joint", "firm"):
                return joined
        return standard

    def _from_roles(self, texts: list[str]) -> Standard:
        whole = Standard("", (), {"kind": "person"})
        shown, scripts = dict.fromkeys(self.roles, ""), {}
        for role, text in zip(self.roles, texts, strict=True):
            if not text:
                continue
            column = self._reader.column(role, text)
            scripts[role] = column.parts.pop("script", "")
            for part, words in column.parts.items():
                if part != "kind" and words:
                    whole.parts[part] = _together(whole.parts.get(part, ""), words)
            shown[role] = column.shown[0]
            whole.pattern += column.pattern
            whole.handled &= column.handled
        if scripts.get("surname") and scripts.get("given"):
            whole.parts["script"] = scripts["surname"] + scripts["given"]
        whole.value, whole.shown = full_name(whole.parts), tuple(shown.values())
        return whole if whole.value else self.missing()


@cache
def _words_for_nobody() -> dict[str, str]:
    """Each word that stands in for a name, with its kind in the table of placeholders."""
    found: dict[str, str] = {}
    for _, (kind, words) in read_rows(built_in("placeholders.csv"), ["kind", "words"]):
        if "nobody" in kind:
            found |= dict.fromkeys(words.split("|"), kind)
    return found


def _complete(own: Standard, whole: Standard) -> list[str]:
    """Add the parts that `own` lacks, unless `whole` names someone else. Gives their names."""
    ours, theirs = own.parts, whole.parts
    for part in ("given", "surname"):
        if ours.get(part) and theirs.get(part) and ours[part][0] != theirs[part][0]:
            return []
    words = set(own.value.split())
    added = {
        part: text
        for part, text in theirs.items()
        if not ours.get(part) and words.isdisjoint(text.split())
    }
    ours.update(added)
    own.value = full_name(ours)
    return list(added)


def _together(held: str, more: str) -> str:
    """One part from two columns. "Otis B" and the middle name "Bram" hold it once."""
    if held.startswith(more) and (len(more) == 1 or held == more):
        return held
    return more if len(held) <= 1 and more.startswith(held) else f"{held} {more}"


def _given_names_in(tokens: list[Token]) -> list[list[Token]]:
    """The people in a column of given names, read as if a surname followed."""
    surname = Token("", "", "W", "")
    return [[t for t in person if t is not surname] for person in people_in([*tokens, surname])]


class _NamePart(Name):
    """A field that holds one part of a name."""

    matching = ()  # The roles of a whole name read these fields too.
    role_names: ClassVar = {}
    role: ClassVar[str]

    @classmethod
    def naming_parts(cls, name: str) -> tuple[str, ...]:
        return () if cls.role == "given" and is_middle_name(name) else (name,)

    def shortcut(self) -> Shortcut | None:
        if self._reader.is_turkish:  # Its display form needs the reader.
            return None
        known = self._reader.rules.lexicon.first_words() | self.placeholders.words()
        known = known.union(_words_for_nobody())
        same = (self.role, "root") if self.role == "surname" else (self.role,)
        others = tuple(part for part in self.parts if part not in same)
        copies, blanks = len(same) + 1, ("",) * len(others)

        def read(text: str) -> tuple[str, ...] | None:
            word = text.upper()
            if word in known or "ABD" in word or not (text.isalpha() and text.isascii()):
                return None
            return (word,) * copies + blanks + (text if text.istitle() else proper_case(text),)

        return Shortcut((*same, *others), read)

    def parse(self, text: str) -> Standard:
        word = text.upper()
        is_word = text.isascii() and text.isalpha() and not word.startswith("ABD")
        if is_word and not self._reader.is_turkish and self._reader.rules.lexicon.is_plain(word):
            shown = (proper_case(text) if len(word) > 1 else word,)
            return Standard(word, shown, {self.role: word}, "", "W")
        standard = self._parse_part(text)
        if not standard.value:
            return standard if "title" in standard.parts else self.missing()
        standard.value = settle(standard.value, lambda again: self._parse_part(again).value)
        return standard

    def _parse_part(self, text: str) -> Standard:
        standard = self._reader.column(self.role, text)
        standard.value = standard.parts.get(self.role, "")
        if "&" in standard.pattern and self.role == "given":
            standard.parts["kind"] = "joint"
        return standard


class GivenName(_NamePart, name="given_name"):
    role = "given"
    parts = ("title", "given", "middle", "suffix", "compound", "script")
    derived = sound_codes("given")


class Surname(_NamePart, name="surname"):
    role = "surname"
    parts = ("surname", "suffix", "root", "script")
    derived = sound_codes("surname")
