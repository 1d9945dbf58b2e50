"""Gender: as a field of its own, and as a given name suggests it."""

from functools import cache

from stream_dq.standardize.base import FieldType, Standard
from stream_dq.standardize.tables import built_in, read_rows
from stream_dq.standardize.text import fold

_CODES = {
    **dict.fromkeys(["M", "MALE", "MAN", "BOY", "MASCULINE", "MASCULINO", "HOMME"], "M"),
    **dict.fromkeys(["F", "FEMALE", "WOMAN", "GIRL", "W", "FEMININE", "FEMENINO", "FEMME"], "F"),
    **dict.fromkeys(["X", "NB", "NONBINARY", "NON BINARY", "OTHER", "O", "DIVERSE"], "X"),
}
_UNSTATED = {"U", "0", "9", "PREFER NOT TO SAY", "UNDISCLOSED"}
_TITLES = {
    **dict.fromkeys(["MR", "SIR", "LORD", "FR", "HERR"], "M"),
    **dict.fromkeys(["MRS", "MS", "MISS", "DAME", "LADY", "MME", "MLLE", "FRAU", "SRA"], "F"),
}


class Gender(FieldType):
    def parse(self, text: str) -> Standard:
        word = fold(text)
        if not word or word in _UNSTATED:
            return self.missing()
        if code := _CODES.get(word):
            return Standard(code, (code,))
        return Standard(word, (text,), reason="bad_format")


@cache
def given_names() -> dict[str, str]:
    """Known given names, each with "F", "M", or nothing if it is used for both."""
    rows = read_rows(built_in("given_names.csv"), ["gender", "names"])
    return {name: gender for _, (gender, names) in rows for name in names.split("|")}


def gender_of(standard: Standard) -> str:
    """From the given name and the title. Empty when neither tells, or when they disagree."""
    if standard.parts.get("kind", "person") != "person":
        return ""
    given = standard.parts.get("given", "").partition("-")[0]
    by_name = given_names().get(given, "")
    by_title = _TITLES.get(standard.parts.get("title", "").partition(" ")[0], "")
    return "" if by_name and by_title and by_name != by_title else by_name or by_title
