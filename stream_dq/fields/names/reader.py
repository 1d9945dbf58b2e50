"""Reading the text of a name: a whole one, or one part from a column of its own."""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from stream_dq.fields.base import PLACEHOLDER, Standard
from stream_dq.fields.names import east_asian
from stream_dq.fields.names.firms import read_firm
from stream_dq.fields.names.genders import all_given_names, is_only_a_title, name_gender
from stream_dq.fields.names.order import arrange, particles_first
from stream_dq.fields.names.persons import ORDER, display_parts, is_firm, people_in
from stream_dq.fields.names.tokens import name_tokens
from stream_dq.fields.parsing.patterns import Patterns
from stream_dq.fields.parsing.rules import RuleSet, gather, rule_set
from stream_dq.fields.parsing.tables import built_in
from stream_dq.fields.parsing.text import proper_case, turkish_case
from stream_dq.fields.parsing.tokens import Token, pattern_of, pull_asides, raw_of, words_of
from stream_dq.spec.fields import NameOrder
from stream_dq.spec.model import Spec

Pieces = Mapping[str, str]
"""Each part of a name, as it is displayed."""

_CACHED_COLUMNS, _CACHED_WHOLES = 12_000, 6_000
_LONGEST_CACHED = 40
"""Longer texts seldom recur, and leaving them out bounds the caches' memory."""
_BREAKS = re.compile("[ -]")
_LINKS = {"Y", "E", "I", "DO", "T"}
"""Particles only inside a longer name."""
_LEADING_PARTICLES = {"ABU", "ABOU", "UMM", "VAN"}
"""As in Abu Bakr, and the Vietnamese Van Binh."""
_TURKISH_LETTERS = re.compile("[İıĞğ]")
_ONLY_BACK_VOWELS = re.compile(r"(?!.*[CPST]H|[SŞ]AHIN)[AIOUBCÇDFGĞHJKLMNPRSŞTVYZ]+")
"""By vowel harmony, the I of such a Turkish word has no dot. Şahin is the common exception."""
_DOTLESS_GIVEN_NAMES = {"YILMAZ", "YILDIZ", "YILDIRIM", "AYDIN", "AKIN", "ANIL", "ASLI", "BARIS"}
_DOTLESS_GIVEN_NAMES |= {"ISIK", "ISIL", "KILIC", "PINAR", "YALCIN", "ALTIN"}
"""Most given names come from Arabic, and keep their dots against vowel harmony. These do not."""
_COLUMN_PATTERNS = {
    role: Patterns([built_in(f"{role}_patterns.txt")]) for role in ("given", "surname")
}


def full_name(parts: dict[str, str]) -> str:
    return " ".join([parts[part] for part in ORDER[1:] if parts.get(part)])


class NameReader:
    def __init__(self, rules: RuleSet, firm_rules: RuleSet, country: str) -> None:
        self.rules, self._firm_rules, self._country = rules, firm_rules, country
        self.is_turkish = country in ("TR", "AZ")

    def tokens(self, text: str, part: str = "") -> tuple[list[Token], dict[str, str]]:
        """The name's tokens, and its asides."""
        tokens = name_tokens(text, self.rules, self._country, part=part)
        pattern = pattern_of(tokens)
        is_bare = "C" not in pattern and (part or pattern.isalpha())
        return (tokens, {}) if is_bare else pull_asides(tokens)

    def whole(self, text: str, order: NameOrder | None) -> tuple[Standard, Pieces]:
        """A firm has no pieces, and a joint name has those of one of its people."""
        read = _cached_whole if len(text) <= _LONGEST_CACHED else NameReader._whole
        standard, pieces = read(self, text, order)
        return replace(standard, parts=standard.parts.copy()), pieces

    def _whole(self, text: str, order: NameOrder | None) -> tuple[Standard, Pieces]:
        if native := east_asian.native_name(text):
            if east_asian.is_native_firm(native):
                return self._firm(text, "W"), {}
            return _native_person(text, native)
        tokens, asides = self.tokens(text)
        pattern = pattern_of(tokens)
        if not pattern.strip(",&#/"):
            return Standard("", ("",), reason=PLACEHOLDER), {}
        firm = is_firm(tokens, pattern)
        people = people_in(tokens) if "&" in pattern and not firm else []
        if people:
            standard, pieces = self._joint(tokens, people)
        elif firm or "&" in pattern:
            standard, pieces = self._firm(text, pattern), {}
        else:
            tokens = arrange(tokens, self.rules.lexicon, self._country, order)
            # In "Kavita D/O Mohan", the one word is a given name.
            is_given = "relative" in asides and pattern.lstrip("T") == "W"
            patterns = _COLUMN_PATTERNS["given"] if is_given else self.rules.patterns
            standard, pieces = _person(self._recased(tokens, text), patterns)
        standard.parts.update(asides)
        return standard, pieces

    def column(self, role: str, text: str) -> Standard:
        """Given names and surnames recur far more often than the pairs that a field caches."""
        read = _cached_column if len(text) <= _LONGEST_CACHED else NameReader._column
        standard = read(self, role, text)
        return replace(standard, parts=standard.parts.copy())

    def _column(self, role: str, text: str) -> Standard:
        patterns = _COLUMN_PATTERNS.get(role)
        if patterns and (native := east_asian.native_name(text)):
            word = east_asian.romanize(native, role)
            parts = {role: word, "script": east_asian.script_of(native)}
            return Standard(word, (text,), parts, "", "W")
        tokens, asides = self.tokens(text, role)
        if role == "surname":
            tokens = particles_first(tokens)
        pattern = pattern_of(tokens)
        if patterns and patterns.roles(pattern):
            standard = _person(self._recased(tokens, text), patterns)[0]
        else:
            standard_forms = role in ("title", "suffix")
            words = [
                t.standard if standard_forms else t.word for t in tokens if t.word[0].isalnum()
            ]
            if role == "given" and pattern == "W&W":
                words = sorted([tokens[0].word, tokens[2].word], key=_rank_in_couple)
            value = " ".join(words)
            shown = text if standard_forms else proper_case(raw_of(tokens))
            handled = not patterns or not value
            standard = Standard(value, (shown,), {role: value}, "", pattern, handled)
        standard.parts.update(asides)
        if role == "given" and is_only_a_title(standard.parts.get(role, "")):
            return Standard("", ("",), {"title": standard.parts[role]}, PLACEHOLDER, pattern)
        if role == "surname" and standard.parts.get(role) in ("BARONET", "BT"):
            return Standard("", ("",), {}, PLACEHOLDER, pattern)
        return standard

    def _recased(self, tokens: list[Token], text: str) -> list[Token]:
        """A Turkish name that is typed in one case, with each word as it should be displayed."""
        tells_dots = not text.isascii() and bool(_TURKISH_LETTERS.search(text))
        if not (tells_dots or self.is_turkish) or not (text.isupper() or text.islower()):
            return tokens
        recased = []
        for token in tokens:
            is_turkish = token.raw.isalpha() and (tells_dots or _is_dotless(token))
            raw = turkish_case(token.raw) if is_turkish else proper_case(token.raw)
            recased.append(replace(token, raw=raw))
        return recased

    def add_match_forms(self, parts: dict[str, str]) -> None:
        """The surname's `root`, which has no particles, and a `compound` given name's two words."""
        surname, given = parts.get("surname", ""), parts.get("given", "")
        if surname:
            parts["root"] = surname if surname.isalpha() else " ".join(self._bare(surname))
        if given and (compound := self._compound(given, parts.get("middle", ""))):
            parts["compound"] = compound

    def _bare(self, name: str) -> list[str]:
        words, kind_of = _BREAKS.split(name), self.rules.lexicon.kind_of
        return [word for word in words if kind_of(word) != "L" and word not in _LINKS] or words

    def _compound(self, given: str, middle: str) -> str:
        if len(middle) > 1 and (compound := east_asian.compound(given, middle)):
            return compound
        first, _, second = given.partition("-")
        if not second and middle and (given == "MD" or self._leads(given)):
            second = self._bare(middle)[0]
        elif not second and given.startswith("ABDUL"):
            first, second = given[:5], given[5:]
        if not second:
            return ""
        known = self.rules.tokenize(first) if self._leads(first) else []
        return f"{known[0].standard if known else first} {second}"

    def _leads(self, word: str) -> bool:
        """Whether so many given names start with this word that it tells none of them apart."""
        return self.rules.lexicon.kind_of(word) in "PH" or word in _LEADING_PARTICLES

    def _firm(self, text: str, pattern: str) -> Standard:
        standard = read_firm(text, self._firm_rules)
        standard.parts.update(kind="firm", firm=standard.parts.pop("name", ""))
        standard.pattern = pattern
        return standard

    def _joint(self, tokens: list[Token], people: list[list[Token]]) -> tuple[Standard, Pieces]:
        """The parts are one person's, and the same one's whichever of them is named first."""
        persons = [_person(person, self.rules.patterns) for person in people]
        first, pieces = min(persons, key=lambda one: _rank_in_couple(one[0].parts.get("given", "")))
        if not first.parts.get("given") and people[0][0].kind != "T":
            first = self.column("given", raw_of(people[0]))
            pieces = {"given": first.shown[0]}
        value = words_of(tokens).replace(" ,", ",").replace(" AND ", " & ")
        shown = proper_case(raw_of(tokens)).replace(" And ", " and ")
        parts = first.parts | {"kind": "joint"}
        return Standard(value, (shown,), parts, "", pattern_of(tokens)), pieces


_cached_column = lru_cache(_CACHED_COLUMNS)(NameReader._column)
"""One for all readers, so that memory does not grow with the countries."""
_cached_whole = lru_cache(_CACHED_WHOLES)(NameReader._whole)
_shared_reader = lru_cache(256)(NameReader)


def name_reader(spec: Spec, country: str) -> NameReader:
    """Fields with the same rules share one, since a record often has its name in several."""
    return _shared_reader(rule_set("name", spec), rule_set("firm", spec), country.upper())


def _is_dotless(token: Token) -> bool:
    """A keyboard without Turkish letters writes I for both, so ALI is Ali."""
    if token.word in all_given_names():
        return token.word in _DOTLESS_GIVEN_NAMES
    return bool(_ONLY_BACK_VOWELS.fullmatch(token.raw))


def _rank_in_couple(given: str) -> tuple[bool, bool, str]:
    """A man's name ranks first, since "Mr and Mrs Otis Vole" gives no other."""
    return not given, name_gender(given) != "M", given


def _person(tokens: list[Token], patterns: Patterns) -> tuple[Standard, Pieces]:
    pattern = pattern_of(tokens)
    roles = patterns.roles(pattern)
    if roles is None:
        return _guessed_person(tokens)
    parts = gather(tokens, roles)
    parts["kind"] = "person"
    pieces = display_parts(tokens, roles)
    display = " ".join([pieces[part] for part in ORDER if part in pieces])
    if "degree" in pieces:
        parts["degree"] = parts["degree"].replace(", ", "")
        display += ", " + pieces["degree"]
    standard = Standard(full_name(parts), (display,), parts, pattern=pattern)
    given, middle = parts.get("given", ""), parts.get("middle", "")
    has_several_words = middle or "-" in given
    if has_several_words and (names := east_asian.regroup(given, middle, parts.get("surname", ""))):
        parts["given"], parts["middle"] = names
        pieces["given"] = f"{pieces['given']} {pieces.pop('middle', '')}".strip()
    return standard, pieces


def _guessed_person(tokens: list[Token]) -> tuple[Standard, Pieces]:
    """So that a name which no pattern handles can still be matched, by its first and last word."""
    words = [token for token in tokens if token.kind not in ",&#/"]
    classes = pattern_of(words)
    start, end = len(classes) - len(classes.lstrip("T")), len(classes.rstrip("GQ"))
    if end - start < 2:
        start, end = 0, len(words)
    name = words[start:end]
    parts = {"kind": "person", **_guess_parts([token.word for token in name])}
    if start:
        parts["title"] = " ".join(token.standard for token in words[:start])
    pieces = _guess_parts([proper_case(token.raw) for token in name])
    shown = (proper_case(raw_of(tokens)),)
    return Standard(words_of(name), shown, parts, "", pattern_of(tokens), handled=False), pieces


def _guess_parts(words: list[str]) -> dict[str, str]:
    if len(words) < 2:
        return {"surname": "".join(words)}
    return {"given": words[0], "middle": " ".join(words[1:-1]), "surname": words[-1]}


def _native_person(text: str, name: str) -> tuple[Standard, Pieces]:
    pieces = dict(zip(("surname", "given"), east_asian.split_native(name), strict=True))
    parts = {part: east_asian.romanize(piece, part) for part, piece in pieces.items()}
    parts.update(kind="person", script=east_asian.script_of(name))
    return Standard(full_name(parts), (text,), parts, pattern="W"), pieces
