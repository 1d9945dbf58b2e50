"""The quick way to read a whole US address in four columns.

Whole addresses seldom recur, but their pieces do. In "12 Elm St Apt 4" the house number and the
name are words that no table knows, and the *ending* is "St Apt 4". Patterns see only the classes
of words, so the street parser reads each distinct ending once, after a made-up number and name.
"""

from functools import lru_cache

from stream_dq.fields.addresses.areas import city_name, find_state
from stream_dq.fields.addresses.places import us_reference
from stream_dq.fields.addresses.postal import Verifier, shown_correction
from stream_dq.fields.addresses.streets import Language, delivery_line, may_hold_area, merge_lines
from stream_dq.fields.base import FieldType, Invalid, Shortcut
from stream_dq.fields.parsing.text import fold, proper_case
from stream_dq.remembering import remembered

ROLES = ("street", "city", "state", "postcode")

_ENDING_PARTS = (
    *("pre_direction", "street_type", "post_direction"),
    *("unit", "unit_type", "po_box", "extra", "country"),
)
_PARTS = ("line", "number", "street", "city", "state", "postcode", "plus4", *_ENDING_PARTS)

_Ending = tuple[str, str, str, tuple[str, ...]]
"""What it adds to the line, to the street and to the display form, and its `_ENDING_PARTS`."""
_ANY_UNIT = "987"
"""Too short for a postcode, so that only its being a number matters."""
_UNIT = _ENDING_PARTS.index("unit")


def _ends_in_unit(ending: _Ending) -> bool:
    line, _, shown, parts = ending
    return parts[_UNIT] == _ANY_UNIT and line.endswith(_ANY_UNIT) and shown.endswith(_ANY_UNIT)


def _with_unit(ending: _Ending, unit: str) -> _Ending:
    line, street, shown, parts = ending
    line, shown = line.removesuffix(_ANY_UNIT) + unit, shown.removesuffix(_ANY_UNIT) + unit
    return line, street, shown, (*parts[:_UNIT], unit, *parts[_UNIT + 1 :])


def address_shortcut(address: FieldType, english: Language, verifier: Verifier) -> Shortcut:
    reference = verifier.reference("US") or us_reference()
    known_words = english.rules.lexicon.first_words()

    # Endings without a name before them, such as "N Elm St", are the ones that fill this cache.
    @lru_cache(16_384)
    def ending_of(text: str, follows_name: bool) -> _Ending | None:
        """None if it changes how the number and the name are read, or may hold a city."""
        before_unit = text.rstrip("0123456789")
        unit = text[len(before_unit) :]
        # Endings that differ only in a unit's number are read as one, with a made-up number.
        is_short_number = 0 < len(unit) <= len(_ANY_UNIT) and unit[0] != "0"
        if is_short_number and unit != _ANY_UNIT and before_unit.endswith((" ", "#")):
            ending = ending_of(before_unit + _ANY_UNIT, follows_name)
            if ending and unit not in known_words and _ends_in_unit(ending):
                return _with_unit(ending, unit)
        lead, name = ("1 Qq", "QQ") if follows_name else ("1", "")
        lines = english.read(f"{lead} {text}", "US")
        if text != address.tidy(text) or may_hold_area(lines) or "number" not in lines[0].parts:
            return None
        parts = merge_lines(lines) | {"country": "US"}
        line, street = delivery_line(parts), parts.get("street", "")
        shown = ", ".join([each.shown for each in lines])
        if parts["number"] != "1" or not street or not street.startswith(name):
            return None
        if not (line.startswith(f"{lead.upper()} ") and shown.startswith(f"{lead} ")):
            return None
        own = tuple([parts.get(part, "") for part in _ENDING_PARTS])
        return line[len(lead) :], street[len(name) :], shown[len(lead) :], own

    # The US has about 30,000 city names, and people type them in more than one way.
    @remembered(49_152)
    def city_of(text: str) -> tuple[str, str, str]:
        """For matching and for display, and where the reference has it."""
        text = address.clean(text)
        city = city_name(text)
        return city, proper_case(text), reference.listing(city)

    @remembered(512)
    def state_of(text: str) -> str:
        code, country = find_state(fold(address.clean(text)), "US") or ("", "")
        return code if country == "US" else ""

    def read(values: tuple[str, ...]) -> tuple[str, ...] | None:
        typed_street, typed_city, typed_state, typed_postcode = values
        number, _, rest = typed_street.partition(" ")
        postcode, dash, plus4 = typed_postcode.partition("-")
        digits = number + postcode + plus4
        if not (digits.isdigit() and digits.isascii() and number) or number in known_words:
            return None
        if len(postcode) != 5 or not "00000" < postcode < "99999" or (dash and len(plus4) != 4):
            return None
        typed_name, _, after_name = rest.partition(" ")
        name = typed_name.upper()
        if name.isalpha() and typed_name.isascii() and len(name) > 1 and name not in known_words:
            ending = ending_of(after_name, True)
            line = f"{number} {name}"
            shown = f"{number} {typed_name if typed_name.istitle() else proper_case(typed_name)}"
        else:
            ending = ending_of(rest, False)
            line, shown, name = number, number, ""
        city, shown_city, listing = city_of(typed_city)
        state = state_of(typed_state)
        if ending is None or not (city and state):
            return None
        checked: str | None = city
        if f",{state} {postcode}" not in listing:
            checked = verifier.checked_city("US", city, state, postcode)
            if checked and checked != city and address.field.complete:
                city, shown_city = checked, shown_correction(checked, shown_city)
        line_end, street_end, shown_end, parts = ending
        line += line_end
        value = f"{line}, {city}, {state} {postcode}"
        own = value, line, number, name + street_end, city, state, postcode, plus4
        cells = own + parts + (shown + shown_end, shown_city, state, typed_postcode)
        return cells if checked else Invalid(cells)

    return Shortcut(_PARTS, read, blamed=(False, True, True, True))
