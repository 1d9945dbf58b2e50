"""Phone numbers, in the international (E.164) form."""

import re
from typing import TYPE_CHECKING

from stream_dq.errors import SpecError
from stream_dq.fields.addresses.areas import country_code
from stream_dq.fields.base import FieldType, Shortcut, Standard
from stream_dq.fields.evidence import (
    ALL_BUT_SLIPS,
    CLEAR,
    GOOD,
    HALF,
    MOST,
    POSSIBLE,
    SOME,
    Evidence,
    Sample,
    is_valid,
    reader,
    recognizes,
    share,
)
from stream_dq.fields.parsing.placeholders import Placeholders
from stream_dq.fields.parsing.text import is_filler, lost_digits, to_ascii, undo_spreadsheet
from stream_dq.fields.roles import Role, Row, SpecFields, each, either
from stream_dq.fields.settings import spec_country, usual_country
from stream_dq.spec.model import Spec

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

_NORTH_AMERICAN = re.compile(r"(?:\+?1[-. ]?)?\(?(\d{3})\)?[-./ ]{0,3}(\d{3})[-./ ]{0,3}(\d{4})")
_SURELY_VALID = re.compile(
    r"(?:\+?1[-. ]?)?\(?([2-9](?!11)\d\d)\)?[-. ]?([2-9]\d\d)[-. ]?(\d{4})", re.ASCII
)
_FILLER_ENDINGS = frozenset(["3210", *(digit * 4 for digit in "0123456789")])
_EXTENSION = re.compile(r"(?<=\d)[ ,;(/-]*(?:EXTENSION|EXTN?|EX|X|#)[ .:=#-]*(\d{1,7})\)?", re.I)
_NUMBER = re.compile(r"(?:\+[ (]*)?\d[-\d ()./_]*")
_KEYPAD_WORDS = re.compile(r"\+?1?[-. (]*8(\d)\1[-. )]+[-0-9A-Z]{7,12}", re.I)
_NOT_DIGITS = re.compile(r"\D+")
_INTERNATIONAL = re.compile(r"[^\d+]{0,12}(?:\+|00)[ (]*([1-9][-\d ()./]{6,24})")
_NORTH_AMERICA = ("US", "CA")

_RENUMBERED = {
    # Mexico dropped the prefixes of mobiles and of long-distance calls.
    52: ((r"(?:1|01|0?4[45])(\d{10})", r"\1"),),
    # Brazil put a 9 before every mobile number. Landlines begin with 2 to 5.
    55: ((r"0?([1-9]{2})((?:[689]\d|7[1-6])\d{6})", r"\g<1>9\2"),),
    # Vietnam shortened its eleven-digit mobile numbers.
    84: (
        (r"0?16([2-9]\d{7})", r"3\1"),
        (r"0?12([068]\d{7})", r"7\1"),
        (r"0?121(\d{7})", r"79\1"),
        (r"0?122(\d{7})", r"77\1"),
        (r"0?12([345]\d{7})", r"8\1"),
        (r"0?127(\d{7})", r"81\1"),
        (r"0?129(\d{7})", r"82\1"),
        (r"0?18([68]\d{7})", r"5\1"),
        (r"0?199(\d{7})", r"59\1"),
    ),
}
"""By calling code, the national numbers that old records hold, and what they have become."""


# Several phone fields make one comparison, since a number may stand in any of them.
PHONE = Role(
    name="phone",
    value="{phone}",
    levels=(
        Row("exact", 0.6, 1e-6, rarity=1),
        Row("overlap({several_phones}) > 0", 0.15, 3e-6),
        Row("edits <= 1 or partial", 0.04, 1e-5),
    ),
    tight_keys=("{each_phone}",),
    shared_by={
        "household": 0.6,
        "switchboard": 1.0,
        "neighbours": 0.1,
        "branches": 0.3,
        "colleagues": 0.5,
    },
    presets=("people", "firms", "households"),
    rank=40,
)


class Phone(FieldType, name="phone"):
    identifies = "contact"
    is_unique = True
    crosses_columns = True
    libraries = ("phonenumbers",)
    depends_on_country = weighs_country_basis = True
    matching = (PHONE,)
    parts = ("extension",)
    placeholders = Placeholders("contact")
    repeats = False

    @classmethod
    def named_values(cls, fields: SpecFields) -> dict[str, str]:
        phones = fields.values("phone")
        return {
            "phone": either(*phones),
            "each_phone": each(*phones),
            "several_phones": each(*phones) if len(phones) > 1 else "",
        }

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        self._country = country_code(self.field.country)
        self._usual_country = country_code(usual_country(self.field))
        self._north_american = self._country in _NORTH_AMERICA
        if (stated := country_code(spec_country(self.field))) not in _NORTH_AMERICA:
            from phonenumbers import SUPPORTED_REGIONS

            if stated not in SUPPORTED_REGIONS:
                raise SpecError(f'"{self.field.country}" is not a country code such as US or GB.')

    def shortcut(self) -> Shortcut | None:
        is_usual = self._north_american and self._usual_country in _NORTH_AMERICA
        return Shortcut(self.parts, _read_commonest) if is_usual else None

    def parse(self, text: str) -> Standard:
        found = _NORTH_AMERICAN.fullmatch(text) if self._north_american and text.isascii() else None
        if found and found[1][0] != "0" and self._usual_country in _NORTH_AMERICA:
            return self._from_north_america(found[1], found[2], found[3], text)
        plain = undo_spreadsheet(to_ascii(text))
        if lost_digits(plain):
            return Standard("", (text,), reason="lost_digits")
        extension = _EXTENSION.search(plain)
        standard = self._parse_number(plain[: extension.start()] if extension else plain, text)
        if extension and standard.value:
            standard.parts["extension"] = extension[1]
            if not standard.reason:
                standard.shown = (f"{standard.shown[0]} x{extension[1]}",)
        return standard

    def _parse_number(self, plain: str, text: str) -> Standard:
        if _KEYPAD_WORDS.fullmatch(plain):
            from phonenumbers import convert_alpha_characters_in_number

            plain = convert_alpha_characters_in_number(plain)
        number = max(_NUMBER.findall(plain), key=len, default="")
        first, *others = number.split(" / ")
        if others and _NORTH_AMERICAN.fullmatch(first):
            number = first
        digits = _NOT_DIGITS.sub("", number)
        if not digits:
            return Standard("", (text,), reason="bad_format")
        if is_filler(digits):
            return self.missing()
        plus = "+" if number.startswith("+") else ""
        if len(digits) > 11 and not plus and is_valid_in("+" + digits, self._country):
            plus = "+"  # A spreadsheet took it for a sign.
        country = self._country if plus else self._country_for(digits)
        north_american = country in _NORTH_AMERICA
        if len(digits) == 11 and digits[0] == "1" and (plus or north_american):
            return self._from_north_america(digits[1:4], digits[4:7], digits[7:], text)
        if north_american and not plus:
            if len(digits) < 10:
                return Standard(digits, (text,), reason="bad_length")
            if digits[0] == "0" and not digits.startswith(("00", "011")):
                return Standard(digits, (text,), reason="bad_prefix")  # National, but of where?
            if len(digits) == 10:
                return self._from_north_america(digits[:3], digits[3:6], digits[6:], text)
            if digits.startswith("00"):
                plus, digits = "+", digits[2:]
        return self._from_anywhere(plus + digits, country, text)

    def _country_for(self, digits: str) -> str:
        """Someone who lives abroad may have a phone of the source's own country."""
        own, usual = self._country, self._usual_country
        if own != usual and not is_valid_in(digits, own) and is_valid_in(digits, usual):
            return usual
        return own

    def _from_north_america(self, area: str, exchange: str, line: str, text: str) -> Standard:
        """The plan's own rules, not a list of area codes in use, which would change with time."""
        digits = area + exchange + line
        if is_filler(digits) or (exchange + line) in ("0000000", "9999999", "5555555", "1111111"):
            return self.missing()
        if area < "200" or exchange < "200" or area.endswith("11"):
            return Standard(f"+1{digits}", (text,), reason="bad_prefix")
        shown = f"({area}) {exchange}-{line}"
        return Standard(
            f"+1{digits}", (shown if self._usual_country in _NORTH_AMERICA else f"+1 {shown}",)
        )

    def _from_anywhere(self, number: str, country: str, text: str) -> Standard:
        import phonenumbers

        try:
            parsed = _present_number(_dialled(number, country), country)
        except phonenumbers.NumberParseException as error:
            unknown_country = error.error_type == error.INVALID_COUNTRY_CODE
            reason = "bad_prefix" if unknown_country else "bad_length"
            return Standard(number, (text,), reason=reason)
        if is_filler(str(parsed.national_number)):
            return self.missing()
        if phonenumbers.is_possible_number_with_reason(parsed) != 0:
            return Standard(number, (text,), reason="bad_length")
        value = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
        if parsed.country_code == 1 and len(value) == 12:
            return self._from_north_america(value[2:5], value[5:8], value[8:], text)
        shown = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
        return Standard(value, (shown,))


def countries_of_phone(text: str) -> tuple[str, ...]:
    """Those that a phone's international prefix stands for."""
    found = _INTERNATIONAL.match(text)
    if not found:
        return ()
    digits = _NOT_DIGITS.sub("", found[1])
    if digits[0] == "1":
        return _NORTH_AMERICA if len(digits) == 11 else ()
    if "+" not in text and not is_valid_in("+" + digits, "US"):
        return ()
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE as REGIONS

    regions = next(
        filter(None, (REGIONS.get(int(digits[:n])) for n in (1, 2, 3) if digits[:n])), ()
    )
    return tuple(region for region in regions[:1] if region.isalpha())


def is_valid_in(number: str, country: str) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(_present_number(number, country))
    except phonenumbers.NumberParseException:
        return False


def _present_number(number: str, country: str) -> "PhoneNumber":
    import phonenumbers

    parsed = phonenumbers.parse(number, country)
    for old, new in _RENUMBERED.get(parsed.country_code or 0, ()):
        if found := re.fullmatch(old, phonenumbers.national_significant_number(parsed)):
            return phonenumbers.PhoneNumber(parsed.country_code, int(found.expand(new)))
    return parsed


def _dialled(number: str, country: str) -> str:
    """People write 00 for + even where it is not how one dials abroad, as in Brazil."""
    plus = "+" + number[2:]
    return plus if number.startswith("00") and is_valid_in(plus, country) else number


def _read_commonest(text: str) -> tuple[str, ...] | None:
    if found := _SURELY_VALID.fullmatch(text):
        area, exchange, line = found.groups()
        if line not in _FILLER_ENDINGS:
            return f"+1{area}{exchange}{line}", "", f"({area}) {exchange}-{line}"
    return None


_ONLY_A_NUMBER = re.compile(r"'?\+?(?:[-./() ]{0,3}\d){7,15}")
_AS_DIALLED = re.compile(
    r"'?[+(].*|0[1-9](\D?\d){7,10}|(?=(\D*\d){9,12}$)\d+( \d+)+|1[3-9]\d-?\d{4}-?\d{4}"
)
"""With a country's or a trunk prefix, in groups, or as a Chinese mobile: in no other code."""
_LOCAL = re.compile(r"[2-9]\d{6}")


@recognizes("phone")
def _evidence(sample: Sample) -> Evidence:
    """The column's country is not known yet, so only a North American number can be checked."""
    if sample.like(r"(\D*\d){4}.*") < HALF:
        return {}
    numbers = [undo_spreadsheet(_EXTENSION.sub("", value)) for value in sample.counts.elements()]
    fitting = share(numbers, _ONLY_A_NUMBER.fullmatch)
    if fitting >= MOST and share(numbers, _is_written_as_a_phone) >= SOME * fitting:
        return {"phone": CLEAR * fitting}
    if share(numbers, _could_be_north_american) >= ALL_BUT_SLIPS and not sample.is_counter:
        return {"phone": GOOD}
    return {"phone": POSSIBLE}


def _is_written_as_a_phone(number: str) -> bool:
    is_grouped = _NORTH_AMERICAN.fullmatch(number) and not number[-7:].isdigit()
    return bool(is_grouped or _AS_DIALLED.fullmatch(number))


def _could_be_north_american(number: str) -> bool:
    if _NORTH_AMERICAN.fullmatch(number):
        return is_valid(reader("phone").read([number]))
    return bool(_LOCAL.fullmatch(number))
