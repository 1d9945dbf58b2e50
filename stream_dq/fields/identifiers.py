"""Identifiers of any kind, company numbers and tax ids."""

import re
from importlib import import_module
from typing import ClassVar

from stream_dq.fields.base import FieldType, Identifies, Standard
from stream_dq.fields.evidence import (
    FAIR,
    GOOD,
    HALF,
    MOST,
    NEARLY_ALL,
    POSSIBLE,
    PROOF,
    SOME,
    STRONG,
    Evidence,
    Sample,
    recognizes,
    share,
)
from stream_dq.fields.parsing.text import fold, is_filler, lost_digits, squeeze, undo_spreadsheet
from stream_dq.fields.roles import AT_ONE_ADDRESS, Role, Row
from stream_dq.spec.model import Spec

UUID = r"\{?[\dA-F]{8}(-?[\dA-F]{4}){3}-?[\dA-F]{12}\}?|[\dA-F]{24}"
"""In upper case. The shorter form is an object id of MongoDB."""

_EMPLOYER = re.compile(r"\d\d-\d{7}")
_VAT_COLUMN = re.compile(
    r"\b(?:VAT(?:ID|NO|NR|NUMBER)?|UST(?:ID(?:NR)?)?|UMSATZSTEUER\w*|MWST|TVA|P?IVA|PARTITAIVA"
    r"|BTW\w*|NIP|CIF|GSTIN)\b"
)
_SOCIAL = re.compile(r"\w{3}-\w{2}-\w+")
_LABEL = re.compile(r"^(?:SSN?|EIN|FEIN|TIN|ITIN)(?=\d{9}$)")
_MASKED = re.compile(r"[Xx*#•]{3}[- ]?[Xx*#•]{2}[- ]?\d{4}")
_SPECIMENS = {"078051120", "219099999"}
"""Printed on sample cards, and given by thousands of people since."""
_GERMAN_REGISTERS = ("HRA", "HRB", "GNR", "VR", "PR")
_REGISTERS: tuple[str, ...] = (
    *_GERMAN_REGISTERS,
    "FN",
    "KRS",
    "REGON",
    "KVK",
    "SIREN",
    "SIRET",
    "RCS",
    "CRN",
    "CVR",
)
_REGISTERS += ("KBO", "BCE", "OGRN", "CNPJ", "ABN", "ACN", "NIPC", "ICO")
_IN_REGISTER = re.compile(
    rf"\b({'|'.join(_REGISTERS)})(?: [A-Z]+)*? ?(\d+(?: \d+)*(?: ?[A-Z]\b)?)(?![A-Z\d])"
)
"""As in "Amtsgericht Leipzig, HRB 41127" and "RCS Paris B 552 100 554"."""
_NUMBER = re.compile(r"^(?:(?:COMPANY|REG(?:ISTRATION)?)?(?:NO|NR|NUMBER))+(?=\d)")

_TYPED_BY_HAND = (
    Row("exact", 0.92, 1e-7, rarity=1),
    Row("edits <= 1", 0.04, 2e-5),
    Row("edits <= 2", 0.01, 1e-3),
)
_COUNTED_UPWARDS = (Row("exact", 0.95, 1e-7, rarity=1), Row("edits <= 1", 0.02, 1e-3))
"""Registers and makers count upwards, so a near miss is as often the next one as a slip."""


class Identifier(FieldType, name="identifier"):
    supports_by = "equality"
    identifies: ClassVar[Identifies] = "trait"
    is_unique = True
    libraries = ("stdnum",)
    matching = (
        Role(
            name="identifier",
            levels=_TYPED_BY_HAND,
            tight_keys=("{value}",),
            shared_by=dict.fromkeys([*AT_ONE_ADDRESS, "branches"], 0.1),
            rank=52,
        ),
    )
    repeats = False

    def parse(self, text: str) -> Standard:
        text = undo_spreadsheet(text)
        if lost_digits(text):
            return Standard("", (text,), reason="lost_digits")
        value = squeeze(text)
        # Spreadsheets drop leading zeros, so they cannot tell two numbers apart.
        value = value.lstrip("0") if value.isdigit() else value
        if not value or (len(value) >= 5 and not value.strip("9")):
            return self.missing()
        return Standard(value, (text,))


class Reference(FieldType, name="reference"):
    """The id that a system gave to another record, such as a contact's account.

    Nobody types it, so a near miss is another record's. So is one in another letter case.
    """

    identifies = "trait"
    supports_by = "equality"
    is_unique = True
    libraries = ("stdnum",)
    matching = (
        Role(
            name="identifier",
            levels=(Row("exact", 0.97, 1e-7, rarity=1),),
            tight_keys=("{value}",),
            shared_by=dict.fromkeys([*AT_ONE_ADDRESS, "branches"], 0.1) | {"colleagues": 1.0},
            rank=52,
        ),
    )

    def parse(self, text: str) -> Standard:
        text = undo_spreadsheet(text)
        if lost_digits(text):
            return Standard("", (text,), reason="lost_digits")
        value = text
        if text.isdigit():
            value = text.lstrip("0")
        elif re.fullmatch(UUID, text.upper()):
            value = squeeze(text)  # These are hexadecimal numbers, however they are written.
        # Zero and -1 are how a database refers to nothing.
        return self.missing() if value == "-1" or not value.strip("0") else Standard(value, (text,))


class ProductCode(Identifier, name="product_code"):
    """A model number, a GTIN or an ISBN: two products that differ in it are not the same."""

    is_unique = False  # Every shop's listing of a product has its code.
    matching = (
        Role(
            name="product_code",
            levels=_COUNTED_UPWARDS,
            must_agree="exact",
            tight_keys=("{value}",),
            rank=57,
        ),
    )


class CompanyNumber(Identifier, name="company_number"):
    """A firm's number in a register, without the register's name or the court's."""

    identifies = "contact"
    depends_on_country = True
    matching = (
        Role(
            name="company_number",
            levels=_COUNTED_UPWARDS,
            must_agree="same_number",
            # HRA 41127 is not HRB 41127.
            constrained="either({value}.register + {value}, {value})",
            tight_keys=("{value}",),
            shared_by={"household": 0.5, "branches": 0.9, "colleagues": 1.0},
            rank=56,
        ),
    )
    parts = ("register",)

    def parse(self, text: str) -> Standard:
        whole = super().parse(text)
        if not whole.value:
            return whole
        found = _IN_REGISTER.search(fold(text))
        number = squeeze(found[2]) if found else without_prefix(_NUMBER.sub("", whole.value))[0]
        number = number.lstrip("0") if number.isdigit() else number
        if not number.strip("0") or (len(number) >= 5 and is_filler(number)):
            return self.missing()
        # Germany's registers each count from 1, so only there does the name tell two firms apart.
        register = found[1] if found and found[1] in _GERMAN_REGISTERS else ""
        return Standard(number, whole.shown, {"register": register})


class TaxId(FieldType, name="tax_id"):
    """US Social Security, taxpayer and employer numbers, and VAT numbers. Only the first two
    are checked."""

    identifies = "contact"
    is_unique = True
    libraries = ("stdnum",)
    depends_on_country = True
    seldom_changes = True
    supports_by = "equality"
    matching = (
        Role(
            name="tax_id",
            levels=_TYPED_BY_HAND,
            must_agree="edits <= 2",
            tight_keys=("{value}",),
            shared_by={"household": 0.02, "branches": 0.9, "colleagues": 0.5},
            rank=53,
        ),
    )
    parts = ("last4", "country")
    repeats = False

    def __init__(self, spec: Spec, name: str) -> None:
        super().__init__(spec, name)
        names = (fold(each) for each in (name, *self.field.column_names(name)))
        is_vat = any(map(_VAT_COLUMN.search, names))
        self._may_be_social = self.field.country.upper() == "US" and not is_vat

    def parse(self, text: str) -> Standard:
        text = undo_spreadsheet(text)
        if lost_digits(text) or _MASKED.fullmatch(text):
            return Standard("", (text,), reason="lost_digits")
        written = _LABEL.sub("", squeeze(text))
        number, country = (written, "") if written.isdigit() else without_prefix(written)
        # Most likely a spreadsheet took its zero. No country is asked, as one record may lack it.
        value = "0" + number if len(number) == 8 and number.isdigit() else number
        if is_filler(number) or is_filler(value) or value in _SPECIMENS:
            return self.missing()
        parts = {"last4": value[-4:], "country": country}
        if number != written or not self._may_be_social or _EMPLOYER.fullmatch(text):
            return Standard(value, (text,), parts)
        if reason := _fault(number):
            is_vat = not _SOCIAL.fullmatch(text) and could_be_vat(number)
            return Standard(value, (text,), parts, "" if is_vat else reason)
        return Standard(value, (f"{value[:3]}-{value[3:5]}-{value[5:]}",), parts)


def _fault(number: str) -> str:
    if not number.isdigit():
        return "bad_format"
    if len(number) != 9:
        return "bad_length"
    area, group, serial = int(number[:3]), int(number[3:5]), int(number[5:])
    if not (area and group and serial):
        return "zero_area" if not area else "zero_group" if not group else "zero_serial"
    is_taxpayer_number = 50 <= group <= 65 or (group >= 70 and group not in (89, 93))
    return "bad_area" if area == 666 or (area >= 900 and not is_taxpayer_number) else ""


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

_VAT_LABEL = re.compile(
    r"^(?:VAT(?:REG)?(?:NO|NUMBER|ID)?|USTID(?:NR)?|UID(?:NR)?|N?TVA|BTW(?:NR)?|P(?:ARTITA)?IVA"
    r"|NIPC|NIP|NIF|CIF)(?=[A-Z]{0,3}\d{6})|(?<=\d{9})(?:MWST|TVA|IVA|MVA)$"
)
_PREFIXED = re.compile(rf"({_PREFIXES.replace(' ', '|')})((?=.{{7,13}}$)[A-Z]{{0,2}}\d[A-Z\d]+)")
_WITH_LETTERS = re.compile("|".join(_SHAPES.values()))
_CHECKED = {9: ("de", "pt", "gb"), 10: ("pl", "be"), 11: ("fr", "it"), 12: ("se",)}


def without_prefix(number: str) -> tuple[str, str]:
    """The number without its label and its prefix, and the prefix's country."""
    number, country = _VAT_LABEL.sub("", number), ""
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


_CODE = r"(?=(\D*\d){2})(?=.{5})\w[-\w/]*|[A-Z]{1,4} ?\d[-\d ]{3,}"
_NATIONAL_INSURANCE = re.compile(r"[A-Z]{2}( ?\d\d){3} ?[A-D]")
_WITH_CHECK_DIGITS = {
    "product_code": "ean isbn",
    "company_number": "fr.siret fr.siren lei au.abn pl.regon",
    "tax_id": "pl.pesel pl.nip nl.bsn es.nif it.codicefiscale it.iva br.cpf br.cnpj fr.nir de.vat "
    "de.idnr pt.nif ru.inn se.personnummer tr.tckimlik in_.aadhaar",
    "identifier": "iban gb.nhs",
}
"""For each type, the modules of python-stdnum that check its numbers."""
_FEWEST_CHECKED, _MOST_CHECKED = 4, 20
"""One number in ten passes a check by chance, so it takes several different ones."""
_PASSING = 0.75
"""Three numbers of four are too few, while a fifth of a longer column may be mistyped."""
_LONG_COUNTER = 20
"""Fewer plain numbers in a row may as well be ages or amounts."""


@recognizes("identifier", "reference", "product_code", "company_number", "tax_id")
def _evidence(sample: Sample) -> Evidence:
    if not sample.has_digits or sample.like(r"(?=.{1,45}$)\S+( \S+){0,6}") < MOST:
        return {}
    found = {"identifier": _as_identifier(sample), "product_code": POSSIBLE}
    if sample.like(r".{5,}") < MOST:
        return found
    found["company_number"] = PROOF * sample.share(_names_a_register)
    found["tax_id"] = PROOF * sample.share(_is_written_as_a_tax_number)
    if not sample.is_counter and sample.like(r"[A-Z]{2}.*") >= SOME:
        # Many people leave out the country's prefix, so half of the values are enough.
        with_prefix = sample.parsed("tax_id", lambda number: number.parts.get("country"))
        found["tax_id"] = max(found["tax_id"], STRONG * min(1, with_prefix / HALF))
    if checked := _type_by_check_digits(sample):
        found[checked] = max(found[checked], STRONG)
    return found


def _as_identifier(sample: Sample) -> float:
    is_code = sample.like(f"{_CODE}|{UUID}") >= NEARLY_ALL
    if not sample.is_counter:
        return FAIR if is_code else POSSIBLE
    is_long = len(sample.cells) >= _LONG_COUNTER
    return GOOD if is_code or is_long or sample.has_letters else POSSIBLE


def _names_a_register(value: str) -> bool:
    found = _IN_REGISTER.search(fold(value))
    # These also start the numbers of purchase requests, vouchers and customers.
    return found is not None and found[1] not in ("PR", "VR", "CRN")


def _is_written_as_a_tax_number(value: str) -> bool:
    is_american = _EMPLOYER.fullmatch(value) or _SOCIAL.fullmatch(value)
    has_nine_digits = len(squeeze(value)) == 9 and squeeze(value).isdigit()
    return bool((is_american and has_nine_digits) or _NATIONAL_INSURANCE.fullmatch(value))


def _type_by_check_digits(sample: Sample) -> str:
    numbers = [value for value in sample.counts if len(value) >= 8 and value[0] != "+"]
    is_date = sample.like(r"\d{1,4}([-/.])\d\d?\1\d{2,4}([T ].*)?") > HALF
    if len(numbers) < _FEWEST_CHECKED or sample.like(r".{8,}") < MOST or is_date:
        return ""
    for type, modules in _WITH_CHECK_DIGITS.items():
        for module in modules.split():
            passes = import_module(f"stdnum.{module}").is_valid
            # Most columns fail at once, which saves checking the rest.
            may_pass = any(map(passes, numbers[:_FEWEST_CHECKED]))
            if may_pass and share(numbers[:_MOST_CHECKED], passes) > _PASSING:
                return type
    return ""
