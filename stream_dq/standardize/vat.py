"""Europe's VAT numbers, which are written with or without their country's prefix."""

import re

_SHAPES = {
    "AT": r"U\d{8}",
    "CHE": r"\d{9}",
    "CY": r"\d{8}[A-Z]",
    "ES": r"[A-Z]\d{7}[A-Z\d]|\d{8}[A-Z]",
    "FR": r"[A-Z\d]{2}\d{9}",
    "IE": r"\d{7}[A-Z]{1,2}|\d[A-Z]\d{5}[A-Z]",
    "NL": r"\d{9}B\d\d",
}
"""Other countries' numbers are all digits."""
_PREFIXES = "AT BE BG CHE CY CZ DE DK EE EL ES FI FR GB GR HR HU IE IT LT LU LV MT NL NO PL PT RO"
_PREFIXES += " SE SI SK XI"
_COUNTRIES = {"CHE": "CH", "EL": "GR", "XI": "GB"}

_LABEL = re.compile(
    r"^(?:VAT(?:REG)?(?:NO|NUMBER|ID)?|USTID(?:NR)?|UID(?:NR)?|N?TVA|BTW(?:NR)?|P(?:ARTITA)?IVA"
    r"|NIPC|NIP|NIF|CIF)(?=[A-Z]{0,3}\d{6})|(?<=\d{9})(?:MWST|TVA|IVA|MVA)$"
)
_PREFIXED = re.compile(rf"({_PREFIXES.replace(' ', '|')})((?=.{{7,13}}$)[A-Z]{{0,2}}\d[A-Z\d]+)")
_WITH_LETTERS = re.compile("|".join(_SHAPES.values()))
_CHECKED = {9: ("de", "pt", "gb"), 10: ("pl", "be"), 11: ("fr", "it"), 12: ("se",)}


def without_prefix(number: str) -> tuple[str, str]:
    """The number without its label and its prefix, and the prefix's country."""
    number, country = _LABEL.sub("", number), ""
    # The shape is not checked: a mistyped number must lose its prefix as its twin does.
    while found := _PREFIXED.fullmatch(number):
        number, country = found[2], country or _COUNTRIES.get(found[1], found[1])
    return number, country


def could_be_vat(number: str) -> bool:
    """For a number with no prefix: by its shape if it has letters, or else by its check digits."""
    if not number.isdigit():
        return bool(_WITH_LETTERS.fullmatch(number))
    from stdnum.util import get_cc_module

    checks = (get_cc_module(country, "vat") for country in _CHECKED.get(len(number), ()))
    return any(check and check.is_valid(number) for check in checks)
