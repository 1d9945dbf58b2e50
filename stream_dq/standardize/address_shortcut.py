"""The quick way to read a whole US address in four columns.

Whole addresses seldom recur, but their pieces do. Patterns see only classes, so a street reads the
same whatever its number, and whatever word follows if no table knows it. The rules read each street
once, with stand-ins for those two.
"""

from collections.abc import Callable
from functools import lru_cache

from stream_dq.standardize.address_columns import names_an_area
from stream_dq.standardize.areas import city_name, find_state
from stream_dq.standardize.base import FieldType, Shortcut
from stream_dq.standardize.text import fold, proper_case

ROLES = ("street", "city", "state", "postcode")

_STREET_PARTS = ("unit", "unit_type", "street_type", "pre_direction", "post_direction", "po_box")
_PARTS = (
    "line",
    "number",
    "street",
    *_STREET_PARTS,
    "city",
    "state",
    "postcode",
    "plus4",
    "country",
)
_NUMBER, _NAME = "918273", "Qzx"
_ANY_AREA = ("Reno", "NV", "89501")


def address_shortcut(
    address: FieldType, known_words: frozenset[str], may_hold_area: Callable[[str], bool]
) -> Shortcut:
    def read_after(start: str, name: str, rest: str) -> tuple[str, ...] | None:
        """What `rest` adds to the line, the street and the display form; then the other parts."""
        may_be_cut = names_an_area(f"0 {rest}", _ANY_AREA[0])
        if may_be_cut and may_hold_area(address.clean(f"{start} {rest}")):
            return None
        standard = address.read((f"{start} {rest}", *_ANY_AREA))
        parts = standard.parts
        wholes = parts["line"], parts.get("street", ""), standard.shown[0]
        starts = start.upper(), name.upper(), start
        if parts.get("number") != _NUMBER or "extra" in parts or not standard.handled:
            return None
        if "," in rest and not parts.get("unit"):
            return None  # What follows the comma may be the record's own city.
        if _NUMBER in rest or not all(map(str.startswith, wholes, starts)):
            return None
        if name and name.upper() in fold(rest):
            return None
        others = [parts.get(part, "") for part in _STREET_PARTS]
        return (*map(str.removeprefix, wholes, starts), *others)

    @lru_cache(16_384)
    def after_name(rest: str) -> tuple[str, ...] | None:
        return read_after(f"{_NUMBER} {_NAME}", _NAME, rest)

    @lru_cache(32_768)
    def after_number(rest: str) -> tuple[str, ...] | None:
        return read_after(_NUMBER, "", rest)

    @lru_cache(49_152)
    def read_city(text: str) -> tuple[str, str]:
        text = address.clean(text)
        return city_name(text), proper_case(text)

    @lru_cache(512)
    def read_state(text: str) -> str:
        code, country = find_state(fold(address.clean(text)), "US") or ("", "")
        return code if country == "US" else ""

    def read(values: tuple[str, ...]) -> tuple[str, ...] | None:
        text, city, state, typed_postcode = values
        number, _, rest = text.partition(" ")
        postcode, dash, plus4 = typed_postcode.partition("-")
        digits = number + postcode + plus4
        if not (digits.isdigit() and digits.isascii() and number) or number in known_words:
            return None
        if len(postcode) != 5 or not "00000" < postcode < "99999" or (dash and len(plus4) != 4):
            return None
        name, _, ending = rest.partition(" ")
        word = name.upper()
        if name.isalpha() and name.isascii() and len(name) > 1 and word not in known_words:
            found = after_name(ending)
            start = f"{number} {word}"
            shown_start = f"{number} {name if name.istitle() else proper_case(name)}"
        else:
            found = after_number(rest)
            word, start, shown_start = "", number, number
        city, shown_city = read_city(city)
        state = read_state(state)
        if not (found and city and state):
            return None
        line, street, shown, unit, unit_type, kind, before, after, box = found
        line = start + line
        return (
            f"{line}, {city}, {state} {postcode}",
            line, number, word + street, unit, unit_type, kind, before, after, box,
            city, state, postcode, plus4, "US",
            shown_start + shown, shown_city, state, typed_postcode,
        )  # fmt: skip

    return Shortcut(_PARTS, read)
