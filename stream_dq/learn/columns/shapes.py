"""Scoring a column by the shape of its values: dates, phones, numbers, codes and the like.

A score near 1 means that the values show the kind by themselves. A score of 0 means that they
could be of that kind if the header says so. A kind that they cannot be is left out.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from math import gcd
from statistics import mean

from stream_dq.fields.categories import read_flag, read_worded_flag
from stream_dq.fields.parsing.text import fold
from stream_dq.learn.columns.column import Column, share
from stream_dq.learn.columns.vocabulary import words
from stream_dq.spec.flags import protective_value

Scores = Iterator[tuple[str, float]]

UUID = r"\{?[\dA-F]{8}(-?[\dA-F]{4}){3}-?[\dA-F]{12}\}?|[\dA-F]{24}"
POSTCODE = (
    r"\d{5}-\d{3,4}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|[1-9]\d{3} ?[A-Z]{2}|"
    r"\d\d-\d{3}|\d{4}-\d{3}"
)
"""The forms that little else has."""
YEAR = r"\W*(1[5-9]|20)\d\d(\.0)?\W*"
_TIME = r"([T ,]+\d\d?:.*)?"
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d{4}|\d\d)|"
    rf"\d{{4}} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]){_TIME}"
)
_COMPACT_DATE = r"(1[6-9]|20)\d\d[01]\d[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d"
_SPELLED_DATE = re.compile(
    r"(?:\d\d?\w{0,2}\W*(?:DE |OF )?([A-Z]{3})[A-Z]*\W*(?:DE )?|([A-Z]{3})[A-Z]* \d\d?\w* )"
    r"\d{2,4}\b.{0,15}"
)
_EXTENSION = r"( ?(X|EXT\.?|#) ?\d{1,6})?"
_PHONE = rf"\+?(?:[-./() ]{{0,3}}\d){{7,15}}{_EXTENSION}"
_PLAIN_PHONE = (
    rf"[+(].*|(1[-. ]?)?\d{{3}}[-./ ]+\d{{3}}[-. ]+\d{{4}}{_EXTENSION}|0[1-9](\D?\d){{7,10}}|"
    r"(?=(\D*\d){9,12}$)\d+( \d+)+|1[3-9]\d-?\d{4}-?\d{4}"
)
_VAT = (
    r"(AT|BE|BG|CHE|CY|CZ|DE|DK|EE|EL|ES|FI|FR|GB|HR|HU|IE|IT|LT|LU|LV|MT|NL|NO|PL|PT|RO|SE|SI|SK)"
    r"[- ]?[A-Z]{0,2}([ .-]?\d){7,12}( ?[A-Z]\d{0,2})?"
)
_TAX_ID = r"\d{3}-\d\d-\d{4}|\d\d-\d{7}|[A-Z]{2}( ?\d\d){3} ?[A-D]"
_NUMBER = r"[-+(]?([$€£¥]|USD|EUR|GBP)? ?-?\d[\d.,' ]{0,18}([$€£%]|USD|EUR|GBP|PLN|ZŁ)?\)?"
_WEBSITE = r"(HTTPS?://|WWW\.)\S+|[\w-]{2,}(\.[\w-]+)*\.(COM|ORG|NET|EDU|GOV|INFO|[A-Z]{2})(/\S*)?"
_CHECKED = {
    "product_code": "ean isbn",
    "company_number": "fr.siret fr.siren lei au.abn pl.regon",
    "tax_id": "pl.pesel pl.nip nl.bsn es.nif it.codicefiscale it.iva br.cpf br.cnpj fr.nir de.vat "
    "de.idnr pt.nif ru.inn se.personnummer tr.tckimlik in_.aadhaar",
    "identifier": "iban gb.nhs",
}
"""The modules of python-stdnum for numbers with a check digit."""
_SERIAL = re.compile(r"(\D{0,12})(\d{1,18})\D{0,6}")


def shape_scores(column: Column) -> dict[str, float]:
    found = [*_marks(column)]
    if column.share(r".*\d.*") >= 0.5:
        found += [*_dates(column), *_phones(column), *_numbers(column), *_codes(column)]
    return dict(sorted(found, key=lambda each: each[1]))


def is_serial(column: Column) -> bool:
    """Whether the values are a counter: 1, 2, 3, or C0010, C0020, C0030."""
    if column.filled < 5 or len(column.counts) < column.filled:
        return False
    if column.share(_SERIAL.pattern) < 1:
        return False
    numbers = {int(found[2]) for value in column.counts if (found := _SERIAL.fullmatch(value))}
    least = min(numbers)
    step = gcd(*(number - least for number in numbers))
    return len(numbers) > column.filled / 2 and max(numbers) - least < 2 * len(numbers) * step


def _marks(column: Column) -> Scores:
    if (emails := column.share(r".{0,60}\S@\S.{0,60}")) >= 0.2:
        yield "email", 1.5 * column.share(r"\S+@\S+\.\S+") if emails >= 0.4 else 0
    elif (sites := column.share(_WEBSITE)) >= 0.2:
        yield "website", 1.2 * sites
    distinct = {fold(value) for value in column.sample}
    if share(column.sample, lambda value: read_flag(value) is not None) >= 0.95:
        yield "flag", 0.5 if distinct <= {"F", "1"} else 1.1
    elif protective_value(column.name) is not None and share(column.sample, _is_worded) >= 0.95:
        yield "flag", 1.1
    if len(distinct) <= 12 or column.share(r".") < 0.5:
        genders = share(column.sample, lambda value: fold(value) in words("gender"))
        if genders >= 0.9:
            yield "gender", 0.9
        elif len(distinct) <= 12:
            yield "gender", 0.45 if distinct <= {"0", "1", "2"} and column.header.hints else 0


def _is_worded(value: str) -> bool:
    return read_worded_flag(value, protective=True) is not None


def _dates(column: Column) -> Scores:
    compact = column.share(_COMPACT_DATE)
    written = column.share(_DATE) + share(column.sample, _is_spelled_date)
    if written >= 0.3:
        yield "date", 1.3 * (written + compact)
    elif column.share(r".{4,30}") >= 0.8:
        yield "date", 0.75 if compact >= 0.85 else 0.3 * column.header.has("birth")


def _is_spelled_date(value: str) -> bool:
    found = len(value) < 45 and _SPELLED_DATE.fullmatch(fold(value))
    return bool(found and (found[1] or found[2]) in words("month"))


def _phones(column: Column) -> Scores:
    possible = [value for value in column.sample if re.fullmatch(_PHONE, value)]
    fitting = len(possible) / len(column.sample)
    if fitting >= 0.6 and share(possible, re.compile(_PLAIN_PHONE).fullmatch) >= 0.15:
        yield "phone", 0.9 * fitting
    elif column.share(r"1?([2-9]\d\d)?[2-9]\d{6}(\.0)?") >= 0.95 and not is_serial(column):
        yield "phone", 0.6
    elif column.share(r"(\D*\d){4}.*") >= 0.5:
        yield "phone", 0


def _numbers(column: Column) -> Scores:
    if column.share(r"\d{1,5}(\W?[A-Z]{0,3}|\W\d{1,4})") >= 0.7:
        yield from dict.fromkeys(["house", "box"], 0.0).items()
    elif column.share(r"(\D{2,20})?\d[\d ]{0,8}") >= 0.7:
        yield "box", 0
    if (years := column.share(YEAR)) >= 0.7:
        yield "year", 0.8 * years
    if column.share(_NUMBER) < 0.85 or column.share(r".*\.\d\d?\..*") > 0.2:
        return
    yield "number", 0.4
    is_money = column.share(r".*([$€£¥]|[A-Z]|[.,]\d\d?$).*") >= 0.3 > column.share(r"\d+\.0")
    lengths = {len(value) for value in column.sample if value.isdigit()}
    yield "amount", 0.65 if is_money else 0.52 if len(lengths) > 2 and max(lengths) in (5, 6) else 0
    whole = [int(found[1]) for v in column.sample if (found := re.fullmatch(r"(\d{1,3})(\.0)?", v))]
    if len(whole) >= 0.85 * len(column.sample):
        if sum(number <= 115 for number in whole) >= 0.97 * len(whole):
            is_spread = len(set(whole)) >= 20 and 25 <= mean(whole) <= 65 and not is_serial(column)
            yield "age", 0.45 if is_spread else 0
        for kind, most in (("day", 31), ("month", 12), ("year", 99)):
            if sum(number <= most for number in whole) >= 0.9 * len(whole):
                yield kind, 0
    if column.share(r"[-+]?(1[0-7]\d|\d\d?)([.,]\d+)?°?") >= 0.95:
        yield "longitude", 0
        if column.share(r"[-+]?[0-8]?\d([.,]\d+)?°?") >= 0.95:
            yield "latitude", 0


def _codes(column: Column) -> Scores:
    if column.share(r".{1,45}") < 0.8 or column.share(r"\S+( \S+){0,6}") < 0.8:
        return
    codes = column.share(r"(?=(\D*\d){2})(?=.{5})\w[-\w/]*|[A-Z]{1,4} ?\d[-\d ]{3,}")
    serial = is_serial(column)
    is_counter = serial and (column.filled >= 20 or column.share(r"\d+") < 0.5)
    is_code = codes >= 0.8 or is_counter or column.share(UUID) >= 0.8
    yield "identifier", 0.7 if serial and is_code else 0.5 if is_code else 0
    yield "product_code", 0
    yield "unit", 0
    if column.share(r".{3,10}") >= 0.7:
        forms = column.share(rf"{POSTCODE}|\d{{5}}(\.0)?")
        is_short = forms >= 0.6 and forms + column.share(r"\d{4}") >= 0.98
        plain = 0.62 if forms >= 0.85 or is_short else 0
        yield "postcode", 0 if serial else max(1.1 * column.share(POSTCODE), plain)
    if column.share(r".{5,}") >= 0.7:
        yield "company_number", 1.2 * column.share(r"(HR[AB]|KRS|KVK|RCS|FN)\W{0,2}\d.*")
        vat = 0 if serial else min(1, 2 * column.share(_VAT))
        yield "tax_id", max(1.2 * column.share(_TAX_ID), vat)
        yield from _check_digits(column)


def _check_digits(column: Column) -> Scores:
    """One number in ten passes a check by chance, so it takes several different ones."""
    values = [*dict.fromkeys(v for v in column.sample if len(v) >= 8 and v[0] != "+")][:20]
    if len(values) < 4 or column.share(r".{8,}") < 0.7 or column.share(_DATE) > 0.5:
        return
    for kind, modules in _CHECKED.items():
        for name in modules.split():
            if share(values, import_module(f"stdnum.{name}").is_valid) >= 0.8:
                yield kind, 1.05
                return
