"""Names, whole or in parts. A whole name may turn out to be a firm's, or several people's."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from stream_dq.spec.model import Spec
from stream_dq.standardize.asides import ASIDE_PARTS, pull_asides
from stream_dq.standardize.base import FieldType, Shortcut, Standard, settle
from stream_dq.standardize.firms import read_firm
from stream_dq.standardize.genders import gender_of
from stream_dq.standardize.lines import NAME, sort_lines
from stream_dq.standardize.patterns import Patterns
from stream_dq.standardize.persons import ORDER, display_parts, is_firm, name_tokens, people_in
from stream_dq.standardize.phonetics import sound_codes
from stream_dq.standardize.placeholders import Placeholders
from stream_dq.standardize.rules import gather, rule_set
from stream_dq.standardize.tables import built_in
from stream_dq.standardize.text import proper_case
from stream_dq.standardize.tokens import Token, pattern_of, raw_of, words_of

WHOLE = "whole"
"""The role of a column that holds all of a name, beside columns for its parts."""


class Name(FieldType):
    parts: tuple[str, ...] = ("kind", *ORDER, "degree", "firm", "legal_form", *ASIDE_PARTS)
    derived = (
        {"gender": gender_of}
        | sound_codes("surname", "firm", "given")
        | sound_codes("given", prefix="given_")
    )
    role_names: ClassVar = {
        "title": "prefix salutation",
        "given": "givenname givennames first firstname forename fname",
        "middle": "middlename middleinitial mi",
        "surname": "last lastname familyname lname",
        "suffix": "generation namesuffix",
        WHOLE: "",
    }
    placeholders = Placeholders("name", real_words=("Na", "Nan", "NAN", "Nil", "NIL"))

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._spec = spec
        self._rules = rule_set("name", spec)
        self._column_patterns = {
            role: Patterns([built_in(f"{role}_patterns.txt")]) for role in ("given", "surname")
        }
        if self.field.type == "name":
            self.parts = tuple(dict.fromkeys([*self.parts, *self._rules.patterns.parts]))

    def read(self, values: Sequence[str]) -> Standard:
        standard = super().read(values)
        if standard.value == "NA":  # In capitals, the name Na would read back as a placeholder.
            standard.value = "Na"
        return standard

    def parse(self, text: str) -> Standard:
        standard = self._parse_whole(text)
        if standard.value and standard.value != text.upper():
            standard.value = settle(standard.value, lambda again: self._parse_whole(again).value)
        return standard

    def parse_columns(self, texts: list[str]) -> Standard:
        if self.field.mixed:
            domains = sort_lines(texts, rule_set("address", self._spec), self.field.country)
            lines = [text for text, domain in zip(texts, domains, strict=True) if domain == NAME]
            standard = self.parse(lines[0]) if lines else self.missing()
            standard.shown = tuple(texts)
            return standard
        if not all(self.roles):
            return super().parse_columns(texts)
        if WHOLE in self.roles:
            return self._with_whole(texts)
        return self._from_parts(texts)

    def split(self, values: Sequence[str]) -> list[Sequence[str]]:
        """The field's columns for each person in a joint name."""
        texts = [self.clean(value) for value in values]
        for place, text in enumerate(texts):
            tokens, _ = pull_asides(name_tokens(text, self._rules))
            pattern = pattern_of(tokens)
            if "&" not in pattern or self.read(values).parts.get("kind") != "joint":
                continue
            alone = self.field.type == "given_name" or self.roles[place] == "given"
            people = _given_names_in(tokens) if alone else people_in(tokens)
            if people:
                return [[*values[:place], raw_of(one), *values[place + 1 :]] for one in people]
        return [values]

    def _parse_whole(self, text: str) -> Standard:
        tokens, asides = pull_asides(name_tokens(text, self._rules))
        if not any(token.kind not in ",&#/" for token in tokens):
            return self.missing()
        pattern = pattern_of(tokens)
        firm = is_firm(tokens, pattern)
        people = people_in(tokens) if "&" in pattern and not firm else []
        if people:
            standard = self._joint(tokens, people)
        elif firm or "&" in pattern:
            standard = read_firm(text, rule_set("firm", self._spec))
            standard.parts.update(kind="firm", firm=standard.parts.pop("name", ""))
            standard.pattern = pattern
        else:
            standard = self._person(tokens, self._rules.patterns)[0]
        standard.parts.update(asides)
        return standard

    def _person(self, tokens: list[Token], patterns: Patterns) -> tuple[Standard, dict[str, str]]:
        """The standard form, and each part's display form."""
        pattern = pattern_of(tokens)
        roles = patterns.roles(pattern)
        if roles is None:
            words = [token.word for token in tokens if token.kind not in ",&#/"]
            parts = {"kind": "person", **self._guess_parts(words)}
            shown = (proper_case(raw_of(tokens)),)
            return Standard(" ".join(words), shown, parts, pattern=pattern, handled=False), {}
        parts = gather(tokens, roles)
        parts["kind"] = "person"
        pieces = display_parts(tokens, roles)
        display = " ".join([pieces[part] for part in ORDER if part in pieces])
        if "degree" in pieces:
            parts["degree"] = parts["degree"].replace(", ", "")
            display += ", " + pieces["degree"]
        return Standard(self._value(parts), (display,), parts, pattern=pattern), pieces

    def _value(self, parts: dict[str, str]) -> str:
        return " ".join([parts[part] for part in ORDER[1:] if parts.get(part)])

    def _guess_parts(self, words: list[str]) -> dict[str, str]:
        """So that a name which no pattern handles can still be matched."""
        if len(words) < 2:
            return {"surname": "".join(words)}
        return {"given": words[0], "middle": " ".join(words[1:-1]), "surname": words[-1]}

    def _joint(self, tokens: list[Token], people: list[list[Token]]) -> Standard:
        """The parts are the first person's, or those of the first who has a given name."""
        persons = [self._person(person, self._rules.patterns)[0] for person in people]
        first = next((one for one in persons if one.parts.get("given")), None)
        if first is None:
            has_title = people[0][0].kind == "T"
            first = persons[0] if has_title else self._parse_column("given", raw_of(people[0]))
        value = words_of(tokens).replace(" ,", ",").replace(" AND ", " & ")
        shown = proper_case(raw_of(tokens)).replace(" And ", " and ")
        return Standard(value, (shown,), first.parts | {"kind": "joint"}, "", pattern_of(tokens))

    def _with_whole(self, texts: list[str]) -> Standard:
        """The columns of parts win, and the whole name adds what they lack."""
        columns = dict(zip(self.roles, texts, strict=True))
        whole = self.parse(columns[WHOLE]) if columns[WHOLE] else self.missing()
        standard = self._from_parts(list((columns | {WHOLE: ""}).values()))
        shown = dict(zip(self.roles, standard.shown, strict=True))
        if not standard.value:
            pieces = self._pieces(columns[WHOLE], whole)
            standard, shown[WHOLE] = whole, whole.shown[0]
        elif standard.parts["kind"] == whole.parts.get("kind") == "person":
            pieces = self._complete(standard, whole, self._pieces(columns[WHOLE], whole))
        else:
            pieces = {}
        if not shown[WHOLE]:
            written = (shown.get(part) or pieces.get(part) for part in ORDER)
            shown[WHOLE] = " ".join(filter(None, written))
        return replace(standard, shown=tuple(shown[role] or pieces.get(role, "") for role in shown))

    def _pieces(self, text: str, whole: Standard) -> dict[str, str]:
        """Each part of a whole name, for display. A firm has none."""
        if whole.parts.get("kind") not in ("person", "joint"):
            return {}
        tokens, _ = pull_asides(name_tokens(text, self._rules))
        if whole.parts["kind"] == "joint":
            people = people_in(tokens)
            given = whole.parts.get("given", "").partition(" ")[0]
            tokens = next((one for one in people if given in words_of(one).split()), people[0])
        pieces = self._person(tokens, self._rules.patterns)[1]
        return pieces or {part: proper_case(whole.parts.get(part, "")) for part in ORDER}

    def _complete(self, own: Standard, whole: Standard, pieces: dict[str, str]) -> dict[str, str]:
        """Add the parts that `own` lacks, unless `whole` names someone else. Gives their pieces."""
        ours, theirs = own.parts, whole.parts
        for part in ("given", "surname"):
            if ours.get(part) and theirs.get(part) and ours[part][0] != theirs[part][0]:
                return {}
        words = set(own.value.split())
        added = {
            part: text
            for part, text in theirs.items()
            if not ours.get(part) and words.isdisjoint(text.split())
        }
        ours.update(added)
        own.value = self._value(ours)
        return {part: piece for part, piece in pieces.items() if part in added}

    def _from_parts(self, texts: list[str]) -> Standard:
        standard = self._from_roles(texts)
        if "&" in standard.pattern or "B" in standard.pattern:
            joined = super().parse_columns(texts)
            if joined.parts.get("kind") in ("joint", "firm"):
                return joined
        return standard

    def _from_roles(self, texts: list[str]) -> Standard:
        whole = Standard("", (), {"kind": "person"})
        shown = []
        for role, text in zip(self.roles, texts, strict=True):
            if not text:
                shown.append("")
                continue
            column = self._parse_column(role, text)
            for part, words in column.parts.items():
                if part != "kind" and words:
                    whole.parts[part] = _together(whole.parts.get(part, ""), words)
            shown.append(column.shown[0])
            whole.pattern += column.pattern
            whole.handled &= column.handled
        whole.value, whole.shown = Name._value(self, whole.parts), tuple(shown)
        return whole if whole.value else self.missing()

    def _parse_column(self, role: str, text: str) -> Standard:
        """One part of a name, from a column of its own."""
        tokens = name_tokens(text, self._rules)
        pattern = pattern_of(tokens)
        asides: dict[str, str] = {}
        if "C" in pattern:
            tokens, asides = pull_asides(tokens)
        patterns = self._column_patterns.get(role)
        if patterns and patterns.roles(pattern_of(tokens)):
            standard = self._person(tokens, patterns)[0]
        else:
            standard_forms = role in ("title", "suffix")
            words = [
                t.standard if standard_forms else t.word for t in tokens if t.word[0].isalnum()
            ]
            value = " ".join(words)
            shown = text if standard_forms else proper_case(raw_of(tokens))
            standard = Standard(
                value, (shown,), {role: value}, "", pattern, not patterns or not value
            )
        standard.parts.update(asides)
        return standard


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

    role_names: ClassVar = {}
    role: ClassVar[str]

    def shortcut(self) -> Shortcut:
        known = self._rules.lexicon.first_words() | self.placeholders.words()
        others = tuple(part for part in self.parts if part != self.role)
        blanks = ("",) * len(others)

        def read(text: str) -> tuple[str, ...] | None:
            word = text.upper()
            if word in known or not (text.isalpha() and text.isascii()):
                return None
            return (word, word) + blanks + (text if text.istitle() else proper_case(text),)  # noqa: RUF005

        return Shortcut((self.role, *others), read)

    def parse(self, text: str) -> Standard:
        if text.isascii() and text.isalpha() and self._rules.lexicon.is_plain(word := text.upper()):
            shown = (proper_case(text) if len(word) > 1 else word,)
            return Standard(word, shown, {self.role: word}, "", "W")
        standard = self._parse_part(text)
        if not standard.value:
            return self.missing()
        standard.value = settle(standard.value, lambda again: self._parse_part(again).value)
        return standard

    def _parse_part(self, text: str) -> Standard:
        standard = self._parse_column(self.role, text)
        standard.value = standard.parts.get(self.role, "")
        if "&" in standard.pattern and self.role == "given":
            standard.parts["kind"] = "joint"
        return standard


class GivenName(_NamePart):
    role = "given"
    parts = ("title", "given", "middle", "suffix")
    derived = {"gender": gender_of} | sound_codes("given")


class Surname(_NamePart):
    role = "surname"
    parts = ("surname", "suffix")
    derived = sound_codes("surname")
