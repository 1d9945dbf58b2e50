"""Gender as a field of its own, and the known given names and titles, which suggest one."""

from collections.abc import Mapping
from functools import cache

from stream_dq.errors import SpecError
from stream_dq.fields.base import FieldType, Standard
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.tables import built_in, read_rows, users_files
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.roles import Role, Row
from stream_dq.spec.model import Spec

_TITLES_THAT_ARE_NAMES = {"M", "DON", "DONA", "PAN", "PANI", "SIG", "KUM", "SHRI", "SR", "FR"}


class Gender(FieldType, name="gender"):
    supports_by = "equality"
    identifies = "trait"
    matching = (
        Role(
            name="gender",
            value="{gender}",
            levels=(Row("exact", 0.98, 0.5, rarity=1),),
            # An equal given name has said so already.
            unless="exact({given}) and prefix({given}) >= 2",
            key_pieces=(),
            presets=("people",),
            rank=14,
        ),
    )

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._codes = _codes(self.field.country.upper()) | users_genders(spec)
        self._spec = spec

    def parse(self, text: str) -> Standard:
        word = fold(text)
        code = self._codes.get(word)
        if not word or code == "":
            return self.missing()
        if code:
            return Standard(code, (code,))
        tokens = rule_set("name", self._spec).tokenize(text)
        if tokens and all(token.kind in "TH" for token in tokens):
            # A column of salutations tells gender, and stays as it was written.
            return Standard(title_gender(" ".join(token.standard for token in tokens)), (text,))
        return Standard(word, (text,), reason="bad_format")


@cache
def _codes(country: str) -> dict[str, str]:
    rows = read_rows(built_in("genders.csv"), ["gender", "words", "countries"])
    return {
        fold(word): gender
        for _, (gender, words, countries) in rows
        if not countries or country in countries.split("|")
        for word in words.split("|")
    }


def users_genders(spec: Spec) -> dict[str, str]:
    """The spec's own gender words and given names, which beat the built-in ones."""
    found: dict[str, str] = {}
    for file in users_files(spec, spec.standardize.genders):
        for where, (gender, words) in read_rows(file, ["gender", "words"]):
            if gender.upper() not in ("F", "M", "X"):
                raise SpecError(f'{where}: a gender is F, M or X, not "{gender}".')
            found |= {fold(word): gender.upper() for word in words.split("|") if fold(word)}
    return found


@cache
def given_names() -> dict[str, str]:
    """Well-known given names, each with "F", "M", or nothing if it is used for both."""
    rows = read_rows(built_in("given_names.csv"), ["gender", "names"])
    return {name: gender for _, (gender, names) in rows for name in names.split("|")}


@cache
def all_given_names() -> dict[str, str]:
    """Rarer ones too, among which are many surnames and other words."""
    found: dict[str, str] = {}
    for line in built_in("faker_genders.txt")[1].splitlines():
        if not line.startswith("#"):
            gender, *names = line.split()
            found |= dict.fromkeys(names, gender.strip("-"))
    return found | given_names()


@cache
def _titles() -> dict[str, tuple[str, str]]:
    """By its standard form, how each title is written and which gender it tells."""
    rows = read_rows(built_in("titles.csv"), ["title", "gender"])
    return {fold(title): (title, gender) for _, (title, gender) in rows}


def display_title(standard: str) -> str:
    known = _titles().get(standard)
    return known[0] if known else standard.capitalize() + "."


def title_gender(titles: str) -> str:
    """That of the first of several titles to tell one: "DR SIG RA" is a woman's."""
    words = titles.split()
    for place, word in enumerate(words):
        known = _titles().get(" ".join(words[place : place + 2])) or _titles().get(word)
        if known and known[1]:
            return known[1]
    return ""


def is_only_a_title(word: str) -> bool:
    """True for MR and DR, but not for DON, PAN or JUDGE, which are names too."""
    _, gender = _titles().get(word, ("", ""))
    is_title = word in ("DR", "PROF", "REV") or bool(gender)
    return is_title and word not in _TITLES_THAT_ARE_NAMES


def name_gender(given: str) -> str:
    """A name that is not listed may be the other gender's form of one that is: Stanislawa."""
    known, name = all_given_names(), given.partition("-")[0]
    if name in known or len(name) < 5:
        return known.get(name, "")
    stem, ending = name[:-1], name[-1]
    if ending == "A" and "M" in (known.get(stem), known.get(stem + "O")):
        return "F"
    return "M" if ending == "O" and known.get(stem + "A") == "F" else ""


def titled_gender(title: str, given: str) -> str:
    """The title's gender. "Mr Ruth" is a slip and has none, but "Mrs Otis" is Otis's wife."""
    by_title, by_name = title_gender(title), name_gender(given)
    return by_title if by_name in ("", by_title) or title == "MRS" else ""


def gender_of(users: Mapping[str, str], standard: Standard) -> str:
    """From the given name and the title. Empty when neither tells, or when they disagree."""
    if standard.parts.get("kind", "person") != "person":
        return ""
    given = standard.parts.get("given", "")
    by_name = name_gender(given)
    if len(given) > 1:  # The users' table also has codes such as F, which are initials here.
        by_name = users.get(given, by_name)
    by_title = title_gender(standard.parts.get("title", ""))
    if by_name and by_title and by_name != by_title:
        return ""
    return by_name or by_title
