"""How each standard title is written, and which gender it tells."""

from functools import cache

from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold


@cache
def _titles() -> dict[str, tuple[str, str]]:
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
