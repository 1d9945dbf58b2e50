"""The quick way to read a whole US address in four columns.

Whole addresses seldom recur, but their pieces do. In "12 Elm St Apt 4" the house number and the
name are words that no table knows, and the *ending* is "St Apt 4". Patterns see only the classes
of words, so the street parser reads each distinct ending once, whatever words stand before it.
"""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import astuple, replace

from stream_dq.fields.addresses.areas import city_name, find_state
from stream_dq.fields.addresses.columns import may_hold_area
from stream_dq.fields.addresses.streets import delivery_line, read_ending
from stream_dq.fields.base import FieldType, Shortcut
from stream_dq.fields.parsing.rules import RuleSet
from stream_dq.fields.parsing.text import fold, proper_case

ROLES = ("street", "city", "state", "postcode")


class _Address(Struct, gc=False):
    """What a shortcut gives: the form for matching, the parts, and each column's display form."""

    value: str = ""
    line: str = ""
    number: str = ""
    street: str = ""
    pre_direction: str = ""
    street_type: str = ""
    post_direction: str = ""
    unit: str = ""
    unit_type: str = ""
    po_box: str = ""
    city: str = ""
    state: str = ""
    postcode: str = ""
    plus4: str = ""
    country: str = "US"
    shown_street: str = ""
    shown_city: str = ""
    shown_state: str = ""
    shown_postcode: str = ""


_PARTS = tuple(f for f in _Address.__struct_fields__ if not f.startswith(("value", "shown")))


def address_shortcut(address: FieldType, rules: RuleSet) -> Shortcut:
    known_words = rules.lexicon.first_words()

    @lru_cache(16_384)
    def ending_of(text: str, follows_name: bool) -> _Address | None:
        line = read_ending(text, follows_name, rules) if text == address.tidy(text) else None
        if line is None or may_hold_area([line]) or not delivery_line(line.parts):
            return None
        parts = {part: words for part, words in line.parts.items() if part in _PARTS}
        return _Address(**parts, line=delivery_line(line.parts), shown_street=line.shown)

    def name_of(text: str) -> tuple[str, str]:
        """For matching and for display. Both are empty unless it is a word that no table knows."""
        word = text.upper()
        is_plain = text.isalpha() and text.isascii() and len(word) > 1 and word not in known_words
        return (word, text if text.istitle() else proper_case(text)) if is_plain else ("", "")

    @lru_cache(49_152)
    def city_of(text: str) -> tuple[str, str]:
        """For matching and for display."""
        text = address.clean(text)
        return city_name(text), proper_case(text)

    @lru_cache(512)
    def state_of(text: str) -> str:
        code, country = find_state(fold(address.clean(text)), "US") or ("", "")
        return code if country == "US" else ""

    def read(values: tuple[str, ...]) -> tuple[str, ...] | None:
        street, typed_city, typed_state, typed_postcode = values
        number, _, rest = street.partition(" ")
        postcode, dash, plus4 = typed_postcode.partition("-")
        digits = number + postcode + plus4
        if not (digits.isdigit() and digits.isascii() and number) or number in known_words:
            return None
        if len(postcode) != 5 or not "00000" < postcode < "99999" or (dash and len(plus4) != 4):
            return None
        typed_name, _, after_name = rest.partition(" ")
        name, shown_name = name_of(typed_name)
        ending = ending_of(after_name, True) if name else ending_of(rest, False)
        (city, shown_city), state = city_of(typed_city), state_of(typed_state)
        if ending is None or not (city and state):
            return None
        line = f"{number} {name} {ending.line}" if name else f"{number} {ending.line}"
        shown = f"{number} {shown_name}" if name else number
        whole = replace(
            ending,
            value=f"{line}, {city}, {state} {postcode}",
            line=line,
            number=number,
            street=f"{name} {ending.street}".strip() if ending.street else name,
            city=city,
            state=state,
            postcode=postcode,
            plus4=plus4,
            shown_street=f"{shown} {ending.shown_street}",
            shown_city=shown_city,
            shown_state=state,
            shown_postcode=typed_postcode,
        )
        return astuple(whole)

    return Shortcut(_PARTS, read)
