"""The street lines of an address: number, street, units, post box and rural route."""

import re
from functools import cache, lru_cache
from itertools import compress

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.fields.parsing.patterns import Role
from stream_dq.fields.parsing.rules import RuleSet
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import proper_case
from stream_dq.fields.parsing.tokens import Token, pattern_of, pull_asides, raw_of, words_of
from stream_dq.fields.parsing.world import CONTINENTAL

STREET_PARTS = ("number", "pre_direction", "street", "street_type", "post_direction")

_UNIT_AND_NUMBER = re.compile(r"(\w+)/(\d\w*)")
_RANGE = re.compile(r"(\d+)-(\d+)")
_GLUED = re.compile(r"\b(APT|STE|SUITE|UNIT|BOX|RR|HC)-?(?=\d)", re.IGNORECASE)
_BEFORE_RARE_TYPE = re.compile(r"[NMR]F?[DWOYI]*[WOY](?=WD?(?:$|[U#V][^TYH]*$)|U$)")
_NUMBER_AND_NAME = (("number", False), ("street", False))
_UNIT_PARTS = {"unit", "unit_type", "units"}
_CAPITALS = {"PO", "RR", "HC", "US", "FM", "PMB", "PSC", "CMR", "PH"}


class Line(Struct, gc=False):
    """What stands between two commas."""

    parts: dict[str, str]
    shown: str
    pattern: str
    handled: bool = True
    number_shown: str = ""
    unit_shown: str = ""
    """These two are pieces of `shown`, for a field that has columns of their own for them."""
    type_in_name: bool = False


def read_lines(text: str, rules: RuleSet, country: str) -> list[Line]:
    tokens = rules.tokenize(text)
    pattern = pattern_of(tokens)
    if "M" in pattern:
        tokens = rules.tokenize(_GLUED.sub(r"\1 ", text))
        pattern = pattern_of(tokens)
    if "," not in pattern and "C" not in pattern and "/" not in pattern:
        return [read_line(tokens, pattern, rules, country)] if tokens else []
    lines = []
    for segment in _segments(tokens):
        if segment[0].kind == "C":
            parts = pull_asides(segment)[1]
            lines.append(Line(parts, proper_case(raw_of(segment)), pattern_of(segment)))
        else:
            lines.append(read_line(segment, pattern_of(segment), rules, country))
    return lines


def read_ending(text: str, follows_name: bool, rules: RuleSet) -> Line | None:
    """What follows a US house number, or that and a name's first word, such as "St, Apt 4".

    None if it changes how those are read, or if `read_lines` would do more than give it roles.
    """
    text, comma, unit = text.partition(",")
    before, tokens = "NW" if follows_name else "N", rules.tokenize(text)
    pattern = before + pattern_of(tokens)
    roles = rules.patterns.roles(pattern)
    if not (tokens and roles) or roles[: len(before)] != _NUMBER_AND_NAME[: len(before)]:
        return None
    if (
        not set(pattern).isdisjoint(",C/")
        or _GLUED.search(text)
        or _BEFORE_RARE_TYPE.match(pattern)
    ):
        return None
    line = _assigned(tokens, roles[len(before) :], pattern, "US")
    if "number" in line.parts or (follows_name and "pre_direction" in line.parts):
        return None
    if comma:
        lines = read_lines(unit, rules, "US")
        if len(lines) != 1 or lines[0].parts.keys() != _UNIT_PARTS or "unit" in line.parts:
            return None
        line.parts |= lines[0].parts
        line.shown += f", {lines[0].shown}"
    return line


def _segments(tokens: list[Token]) -> list[list[Token]]:
    """Cut at commas, and around asides, which end at a number. "12, High St" stays whole."""
    segments: list[list[Token]] = [[]]
    for token in tokens:
        last = segments[-1]
        if token.kind in ",/":
            if pattern_of(last) not in ("N", "M", "R"):
                segments.append([])
        elif token.kind == "C" or (last and last[0].kind == "C" and token.kind in "NRB"):
            segments.append([token])
        else:
            last.append(token)
    return [segment for segment in segments if segment]


def read_line(tokens: list[Token], pattern: str, rules: RuleSet, country: str) -> Line:
    last = _BEFORE_RARE_TYPE.match(pattern)
    if last and (kind := _rare_types().get(tokens[last.end()].word)):
        place = last.end()
        tokens = [
            *tokens[:place],
            replace(tokens[place], kind="Y", standard=kind),
            *tokens[place + 1 :],
        ]
        pattern = pattern_of(tokens)
    roles = rules.patterns.roles(pattern)
    return read_plainly(tokens) if roles is None else _assigned(tokens, roles, pattern, country)


def _assigned(tokens: list[Token], roles: tuple[Role, ...], pattern: str, country: str) -> Line:
    parts: dict[str, str] = {}
    shown = []
    for token, (part, standard) in zip(tokens, roles, strict=True):
        if standard or not part or (part == "unit" and token.kind in "UV#"):
            word = token.standard
            shown.append(_abbreviated(token, pattern))
        else:
            word = token.word
            shown.append(_as_typed(token))
        if part:
            parts[part] = f"{parts[part]} {word}" if part in parts else word
    if "unit" in parts:
        _read_units(tokens, roles, parts)
    if not parts.get("number", "0").isdigit():
        _read_number(parts, country)
    if "-" in parts.get("street", ""):
        parts["street"] = parts["street"].replace("-", " ")
    line = Line(parts, " ".join(shown).replace("# ", "#"), pattern)
    # Words are left over for no known reason, or the number follows the street as it does abroad.
    is_left_over = "extra" in parts and "K" not in pattern
    line.handled = not (is_left_over or (roles[0][0], roles[-1][0]) == ("street", "number"))
    line.number_shown, line.unit_shown = (
        " ".join(compress(shown, [role[0] == part for role in roles])).replace("# ", "#")
        for part in ("number", "unit")
    )
    return line


@cache
def _rare_types() -> dict[str, str]:
    """Pine and Wall are street types only where they end a street that has no other."""
    rows = read_rows(built_in("address_rare_types.csv"), ["standard", "words"])
    return {word: kind for _, (kind, words) in rows for word in (kind, *words.split("|"))}


def read_plainly(tokens: list[Token]) -> Line:
    """A guess for any country: the first number is the house number, and no word is changed."""
    words = [token for token in tokens if token.word not in ",&#/"]
    place = next((place for place, token in enumerate(words) if token.kind in "NRM"), None)
    parts = {"number": "" if place is None else words.pop(place).word, "street": words_of(words)}
    return Line({k: v for k, v in parts.items() if v}, raw_of(tokens), pattern_of(tokens), False)


def merge_lines(lines: list[Line]) -> dict[str, str]:
    """The likeliest street and all the units. Other lines are `addressee` above it, or `extra`."""
    if len(lines) == 1:
        return lines[0].parts
    main = max(lines, key=_street_likeness, default=None)
    has_box = any("po_box" in line.parts for line in lines)
    merged: dict[str, str] = {}
    for place, line in enumerate(lines):
        parts = dict(line.parts)
        is_bare = parts.keys() <= {"pre_direction", "street"}
        if is_bare and any(later.parts.keys() & {"number", "po_box"} for later in lines[place:]):
            parts = {"addressee": " ".join(parts.values())}
        elif line is not main or (is_bare and has_box):
            if line.type_in_name:
                parts.pop("street_type", None)
            _demote(parts, merged)
        for part, words in parts.items():
            merged[part] = f"{merged[part]} {words}" if part in merged else words
    return merged


def _street_likeness(line: Line) -> tuple[bool, ...]:
    parts = line.parts
    return "street" in parts, "number" in parts, "T" in line.pattern, "street_type" in parts


def _demote(parts: dict[str, str], earlier: dict[str, str]) -> None:
    """A second street is only extra words, and a lone number after the street is its unit."""
    parts.pop("number_high", None)
    if parts.keys() == {"number"} and "street" in earlier:
        parts["unit"] = parts.pop("number")
        parts["units"] = f"# {parts['unit']}"
    elif words := [parts.pop(part) for part in (*STREET_PARTS, "extra") if part in parts]:
        parts["extra"] = " ".join(words)


def delivery_line(parts: dict[str, str]) -> str:
    """The standard street line, as in "12 N MAIN ST APT 4"."""
    has_type = parts.get("country") in CONTINENTAL  # There the street's name includes it.
    words = [parts[part] for part in STREET_PARTS[: 3 if has_type else 5] if part in parts]
    if "number_high" in parts:
        words[0] += "-" + parts["number_high"]
    if "units" in parts:
        words.append(parts["units"])
    if "rural_route" in parts:
        words.append(parts["rural_route"])
    if "po_box" in parts:
        words.append(("BOX " if "rural_route" in parts else "PO BOX ") + parts["po_box"])
    return " ".join(words)


def _read_units(tokens: list[Token], roles: tuple[Role, ...], parts: dict[str, str]) -> None:
    """`unit` is the numbers alone, so that "Apt 4" equals "#4". `units` keeps their types."""
    units: list[list[str]] = []
    own = [token for token, (part, _) in zip(tokens, roles, strict=True) if part == "unit"]
    for place, token in enumerate(own):
        if token.kind == "V":
            units.append(["", token.standard])
        elif token.kind == "U" and place == len(own) - 1 and units:
            units[-1][0] = token.standard  # 2nd Floor
        elif token.kind == "U" and units and units[-1][0] == "#" and own[place - 1].kind == "O":
            units[-1][0] = token.standard
        elif token.kind == "U" or (token.kind == "#" and (not units or units[-1][1])):
            units.append([token.standard, ""])
        elif token.kind != "#":
            if not units or (units[-1][1] and token.kind not in "ID"):
                units.append(["#", ""])
            units[-1][1] += token.word[:-2] if token.kind == "O" else token.word.replace("-", "")
    parts["unit"] = " ".join([number for _, number in units if number])
    parts["unit_type"] = " ".join([kind for kind, _ in units if kind not in "#"])
    parts["units"] = " ".join([word for unit in units for word in unit if word])


def _read_number(parts: dict[str, str], country: str) -> None:
    """12-14 is a range; 3/12 (and 3-12 in Canada) is unit 3 at number 12."""
    number = parts["number"]
    flat = (_RANGE if country == "CA" else _UNIT_AND_NUMBER).fullmatch(number)
    if flat and number != "1/2" and "unit" not in parts:
        parts.update(unit=flat[1], units=f"# {flat[1]}", number=flat[2])
    elif not read_range(parts) and number[-1].isalpha():
        parts["number"] = number.replace("-", "")


def read_range(parts: dict[str, str]) -> bool:
    """Cut the number in two, if it is a range."""
    span = _RANGE.fullmatch(parts["number"])
    if span and len(span[1]) <= len(span[2]) < 7 and 0 < int(span[2]) - int(span[1]) <= 100:
        parts.update(number=span[1], number_high=span[2])
        return True
    return False


def _abbreviated(token: Token, pattern: str) -> str:
    """Few people would know "Vw" or "Ml", so the rarer street types are shown as typed."""
    if token.kind == "D":
        return token.standard
    if token.kind == "Y":
        return _as_typed(token)
    if token.kind == "B" and "X" in pattern:
        return "Box"
    return _capitalized(token.standard)


@lru_cache(maxsize=512)
def _capitalized(words: str) -> str:
    return " ".join([word if word in _CAPITALS else word.capitalize() for word in words.split()])


def _as_typed(token: Token) -> str:
    if token.kind in "NMRIF":
        # A word is in ASCII, and other letters must not be shown transliterated.
        is_plain = token.raw.isascii() or all(c.isascii() or not c.isalpha() for c in token.raw)
        return token.word if is_plain else token.raw
    return token.raw.lower() if token.raw[0].isdigit() else proper_case(token.raw)
