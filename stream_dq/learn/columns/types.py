"""Guessing what a column holds, from its values where they are plain and its header otherwise."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from stream_dq.records import fold_column
from stream_dq.standardize.placeholders import is_placeholder
from stream_dq.standardize.text import fold

MAX_VALUES = 1000

_HEADERS = {
    "email": r"e_?mail\w*|mail|courriel|correo",
    "phone": r"\w*phone\w*|tel|telefono?|mobile|cell|fax|ph|contact_?(no|number)",
    "tax_id": r"ssn|ein|fein|tin|itin|nino|tax_?(id|no|number)|social_security\w*|national_id",
    "postcode": r"zip\w*|post_?code|postal\w*|pcode|plz|pin_?code",
    "gender": r"gender|sex",
    "firm": r"company\w*|firm|business|organi[sz]ation|org|employer|vendor|supplier",
    "given_name": r"(first|given|fore|christian|middle|mid|f|m)_?(name|nm|initial)s?|"
    r"^(first|given|middle|mi|fn)$|vorname|prenom",
    "surname": r"(last|family|sur|maiden|l)_?(name|nm)s?|^(last|ln)$|nachname|apellidos?",
    "city": r"city|town|suburb|locality|village|municipality|birth_?place|place_of_birth|ville",
    "state": r"state|province|^st$",
    "address": r"addr\w*|\w*address|street\w*|strasse",
    "date": r"dob|\w*date|birth\w*|born|yob",
    "name": r"\w*name|nm|customer|contact|person|patient",
    "identifier": r"id|no|nr|num|number|code|key|account|acct|passport|licen[cs]e|mrn|isbn|sku",
}
_SURNAMES = """SMITH JOHNSON WILLIAMS BROWN JONES GARCIA MILLER DAVIS RODRIGUEZ MARTINEZ HERNANDEZ
LOPEZ GONZALEZ WILSON ANDERSON TAYLOR MOORE PEREZ THOMPSON WHITE HARRIS SANCHEZ CLARK RAMIREZ
ROBINSON WALKER YOUNG KING WRIGHT TORRES NGUYEN HILL FLORES GREEN ADAMS BAKER HALL RIVERA CAMPBELL
ROBERTS DAVIES EVANS HUGHES EDWARDS WOOD CLARKE MURPHY PATEL SINGH KHAN WANG CHEN MULLER SILVA"""
_STATES = """AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV
NH NJ NM NY NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY AB BC MB NB NL NS ON PE QC SK
NSW VIC QLD SA TAS NT ACT"""
_STREET_TYPES = (
    "ST|STREET|AVE?|AVENUE|RD|ROAD|DR|DRIVE|LN|LANE|BLVD|BOULEVARD|WAY|CT|COURT|PL|PLACE|CRESCENT|"
    "CLOSE|CIRCUIT|CIR|TERRACE|PKWY|HWY|PLAZA"
)
_FIRM_WORDS = (
    "INC|INCORPORATED|LLC|LLP|LTD|LIMITED|CORP|CORPORATION|CO|COMPANY|GMBH|PLC|GROUP|SERVICES|"
    "CENTER|CENTRE|SCHOOL|BANK|CAFE|RESTAURANT"
)
_MONTH = r"(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*\.?"
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|"
    r"(1[6-9]|20)\d\d[01]\d[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d|"
    rf"\d\d?\w*[- ]?{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} \d\d?\w*,? \d{{4}})([T ]\d\d?:.*)?"
)
_SHAPES = {
    "email": r"\S+@\S+\.\S+",
    "tax_id": r"\d{3}-\d\d-\d{4}|\d\d-\d{7}",
    "date": _DATE,
    "phone": r"(\+?1[-. ]?)?\(?\d{3}[-./) ]+\d{3}[-. ]+\d{4}.{0,10}|\+\d[-\d ().]{8,20}",
    "gender": r"[MF]|MALE|FEMALE|MAN|WOMAN",
    "state": "|".join(_STATES.split()),
    "postcode": r"\d{5}-\d{4}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d",
    "address": rf"(\d\S* )?(\S+ ){{1,4}}({_STREET_TYPES})\b.*|P\.? ?O\.? BOX.*",
}


def guess_type(column: str, values: Sequence[str]) -> str:
    """The field type that suits a column best; "text" if none does."""
    filled = filled_values(values)
    header = header_type(column)
    if header in ("name", "firm") and _numbers_them(column, filled):
        header = "identifier"
    shape = next((type for type, shape in _SHAPES.items() if share(filled, shape) >= 0.5), "")
    if shape and _overrules(shape, header, filled):
        return shape
    if header == "name":
        return name_type(filled)
    if header in ("given_name", "surname") and _are_full_names(filled):
        return "name"
    if header and _is_plausible(header, filled):
        return header
    return _type_by_content(filled) if filled else "text"


def name_type(values: Sequence[str]) -> str:
    """For a column of names. The type "name" can hold firms too, so a few people are enough."""
    return "firm" if values and not _are_people(values, 0.25) else "name"


def header_words(column: str) -> str:
    """ "homePhone2" as "home_phone_2"."""
    return fold_column(re.sub(r"(?<=[a-z])(?=[A-Z\d])", "_", column))


def header_says(column: str, pattern: str) -> bool:
    pattern = pattern.replace(r"\w", "[a-z]")
    return bool(re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", header_words(column)))


def header_type(column: str) -> str:
    return next((type for type, words in _HEADERS.items() if header_says(column, words)), "")


def filled_values(values: Sequence[str]) -> list[str]:
    """An even spread of the real values, in upper case and cut to a length that is safe to scan."""
    filled = [value for value in values if value]
    spread = (" ".join(v[:200].upper().split()) for v in filled[:: len(filled) // MAX_VALUES + 1])
    return [value for value in spread if value and not is_placeholder(value)]


def share(values: Sequence[str], pattern: str) -> float:
    return _share(values, re.compile(pattern).fullmatch)


def _share(values: Sequence[str], holds: Callable[[str], object]) -> float:
    return sum(bool(holds(value)) for value in values) / (len(values) or 1)


def _numbers_them(column: str, values: Sequence[str]) -> bool:
    """As "Customer No" and "vendor_id" do, which hold no names."""
    return header_says(column, _HEADERS["identifier"]) and _is_plausible("identifier", values)


def _overrules(shape: str, header: str, values: Sequence[str]) -> bool:
    """Some shapes arise by chance: an initial M, an account 19840312, a firm named Park Place."""
    if shape == "date" and share(values, r"\d+") > 0.9:
        return header in ("", "date") and share(values, _DATE) > 0.85
    return shape not in ("gender", "state", "address") or header in ("", "identifier")


def _is_plausible(type: str, values: Sequence[str]) -> bool:
    if not values:
        return True
    if type in ("phone", "tax_id", "postcode", "date", "identifier"):
        return share(values, r".*\d.*") >= 0.5
    if type == "address":
        return share(values, r".*\d.*") >= 0.3 or share(values, _SHAPES["address"]) >= 0.05
    if type == "email":
        return share(values, ".*@.*") >= 0.2
    return type == "gender" or share(values, r".*[^\W\d].*") >= 0.5


def _type_by_content(values: Sequence[str]) -> str:
    if share(values, r"\W*(1[6-9]|20)\d\d\W*") >= 0.8:
        return "date"
    if share(values, r"\d{5}") >= 0.8:
        return "postcode"
    if share(values, r"1?([2-9]\d\d)?[2-9]\d{6}") >= 0.95:
        return "phone"
    if share(values, r"[-+]?\d{1,4}|[-+]?\d*\.\d+") >= 0.9:
        return "number"
    if share(values, r"(?=(\D*\d){3})[-\w]{5,40}") >= 0.9:
        return "identifier"
    if share(values, r"\d+\S* [^\W\d].*") >= 0.7:
        return "address"
    words = [fold(value) for value in values]
    if len(set(words)) < min(20, len(words) / 3):
        return "text"
    if share(words, r"\S+") >= 0.8:
        if (
            _share(list(set(words)), _given_names().__contains__) >= 0.15
            and _share(words, _given_names().__contains__) >= 0.35
        ):
            return "given_name"
        return "surname" if share(words, "|".join(_SURNAMES.split())) >= 0.03 else "text"
    if share(words, rf".* ({_FIRM_WORDS})\b.*") >= 0.3 and not _are_people(values, 0.25):
        return "firm"
    return "name" if _are_people(values, 0.5) else "text"


def _are_full_names(values: Sequence[str]) -> bool:
    """Not "Mary Ann", which is all given names."""
    last_words = [value.split()[-1] for value in values]
    return _are_people(values, 0.4) and _share(last_words, _given_names().__contains__) < 0.3


def _are_people(values: Sequence[str], enough: float) -> bool:
    def is_person(value: str) -> bool:
        words = fold(value).split()
        known = not _given_names().isdisjoint(words[:2] if "," in value else words[:1])
        return 2 <= len(words) <= 4 and (known or words[-1] in _SURNAMES.split())

    return _share(values, is_person) >= enough


@cache
def _given_names() -> frozenset[str]:
    from nicknames import NickNamer

    names = NickNamer()
    return frozenset(map(fold, [*names.nickname_lookup, *names.canonical_lookup]))
