"""The street lines of an address: number, street, units, post box and rural route.

Every language is read in the same steps. The text falls into tokens, each with a one-letter class
from the language's table. The tokens are split into lines, and the first pattern that fits a
line's classes gives each token its part. The language's `Grammar` holds the rest that differs.
"""

import re
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from stream_dq.fields.addresses.conventions import CONTINENTAL, conventions, grammar_of
from stream_dq.fields.parsing.patterns import Role
from stream_dq.fields.parsing.rules import RuleSet, gather, rule_set
from stream_dq.fields.parsing.tables import built_in, read_rows
from stream_dq.fields.parsing.text import fold, proper_case
from stream_dq.fields.parsing.tokens import Token, pattern_of, pull_asides, raw_of, words_of

STREET_PARTS = ("number", "pre_direction", "street", "street_type", "post_direction")

_RANGE = re.compile(r"(\d{1,6})-(\d{1,6})")
_WIDEST = 100
"""No building takes up more numbers than this. 37-12 and 12-204 are numbers of other kinds."""
_YEAR = re.compile(r"1[6-9]\d\d|20\d\d")
_BEFORE_RARE_TYPE = re.compile(r"[NMR]F?[DWOYI]*[WOY](?=WD?(?:$|[U#V][^TYH]*$)|U$)")
"""A number and a name, before a word that could be the type of a street that has no other."""
_UNIT_WITH_HOUSE = re.compile("(?<![^,])(?:U[NMI])*U(?=[FM][WDTYHOI])")
"""The "Unit" of "Unit 7/218 Wattle St"."""
_CAPITALS = {"PO", "RR", "HC", "US", "FM", "PMB", "PSC", "CMR", "PH"}


class Line(Struct, gc=False):
    """What stands between two commas."""

    parts: dict[str, str]
    shown: str
    pattern: str
    handled: bool = True
    """False if the parts are a guess."""
    number_shown: str = ""
    unit_shown: str = ""
    """These two are pieces of `shown`, for a field that has columns of their own for them."""


class Language:
    """Reads streets by one language's rule set and grammar."""

    def __init__(self, code: str, rules: RuleSet) -> None:
        self.rules = rules
        self.grammar = grammar = grammar_of(code)
        self._spacing = [(re.compile(typed, re.I), spaced) for typed, spaced in grammar.spacing]
        self._needs_spacing = re.compile("|".join(typed for typed, _ in grammar.spacing), re.I)
        self._line = re.compile(grammar.line)
        self._joins = re.compile("|".join(grammar.joins))
        self.endings: dict[str, Token] = {}
        """The street types that are written as the end of a word."""
        for word in sorted(rules.lexicon.first_words()) if grammar.type_in_name else ():
            tokens = rules.tokenize(word)
            if pattern_of(tokens) in ("E", "G"):
                self.endings[tokens[0].word] = tokens[0]
        self._ending = re.compile(f"(?:{'|'.join(map(re.escape, self.endings)) or '(?!)'})$")
        # Cutting an address asks for the classes of the same few pieces again and again.
        self.classes = lru_cache(256)(self._classes)

    def tokenize(self, text: str) -> list[Token]:
        if not text.replace(" ", "").isalpha() and self._needs_spacing.search(text):
            for typed, spaced in self._spacing:
                text = typed.sub(spaced, text)
        tokens = self.rules.tokenize(text)
        if self.grammar.type_in_name:
            _mark_letters(tokens)
        dated = self.grammar.year and re.search(self.grammar.year, pattern_of(tokens))
        if dated and _YEAR.fullmatch(tokens[dated.end() - 1].word):
            tokens[dated.end() - 1] = replace(tokens[dated.end() - 1], kind="W")
        return tokens

    def _classes(self, text: str) -> str:
        """The classes of the text's tokens. A word that ends in a street type has that class, E."""
        if not self.endings:
            return pattern_of(self.tokenize(text))
        classes = ""
        for token in self.tokenize(text):
            ending = token.kind == "W" and self.ending_of(token.word)
            classes += "E" if ending and ending.kind == "E" else token.kind
        return classes

    def ending_of(self, word: str) -> Token | None:
        """The street type that a word ends in, as STR in HAUPTSTR."""
        found = self._ending.search(word)
        return self.endings[found[0]] if found else None

    def is_street(self, text: str) -> bool:
        return re.search(self.grammar.is_street, self.classes(text)) is not None

    def read(self, text: str, country: str) -> list[Line]:
        tokens = self.tokenize(text)
        lines = [self._read_line(line, country) for line in self._split(tokens)]
        if not (lines and self.grammar.type_in_name):
            return lines
        # Displayed as it was typed, the text is one line whatever commas it has.
        parts = merge_lines(lines, type_in_name=True)
        whole = Line(parts, proper_case(text.strip(", ")), pattern_of(tokens))
        if parts.get("unit"):
            parts["unit"] = re.sub(r"(?<=\d) (?=[A-Z])", "", re.sub("[-/]", " ", parts["unit"]))
            parts["units"] = f"# {parts['unit']}"
            # A unit of five digits is most likely another country's postcode.
            whole.handled = not re.search(r"\d{5}", parts["unit"])
        for line in lines:
            whole.handled &= line.handled
            whole.number_shown = whole.number_shown or line.number_shown
        return [whole]

    def _split(self, tokens: list[Token]) -> list[list[Token]]:
        pattern = pattern_of(tokens)
        if "U" not in pattern and self._line.findall(pattern) == [pattern]:
            return [tokens]
        unit = _UNIT_WITH_HOUSE.search(pattern)
        if unit and "/" in tokens[unit.end()].word:
            place = unit.end()
            apart = self.rules.tokenize(tokens[place].raw.replace("/", ", ", 1))
            tokens = [*tokens[:place], *apart, *tokens[place + 1 :]]
            pattern = pattern_of(tokens)
        lines: list[list[Token]] = []
        so_far = ""
        for piece in self._line.finditer(pattern):
            if lines and self._joins.search(f"{so_far},{piece[0]}"):
                lines[-1] += tokens[piece.start() : piece.end()]
                so_far += piece[0]
            else:
                lines.append(tokens[piece.start() : piece.end()])
                # No join looks further back than one line and the comma before it.
                so_far = "," * (len(lines) > 1) + piece[0]
        return lines

    def _read_line(self, tokens: list[Token], country: str) -> Line:
        pattern = pattern_of(tokens)
        if pattern[0] == "C":
            return Line(pull_asides(tokens)[1], proper_case(raw_of(tokens)), pattern)
        if not self.grammar.type_in_name:
            pattern = _mark_rare_type(tokens, pattern)
        roles = self.rules.patterns.roles(pattern)
        if roles is None:
            return _guess(tokens)
        parts = gather(tokens, roles)
        # Words are left over for no known reason. "Between" and "near" give one.
        line = Line(parts, "", pattern, handled="extra" not in parts or "K" in pattern)
        if self.grammar.type_in_name:
            self._spell_out(line, tokens, roles)
        else:
            _abbreviate(line, tokens, roles)
        if not parts.get("number", "0").isdigit():
            _read_number(
                parts, conventions(country).unit_and_number or self.grammar.unit_and_number
            )
        return line

    def _spell_out(self, line: Line, tokens: list[Token], roles: tuple[Role, ...]) -> None:
        """Keep what tells addresses apart, so that "piso 2, puerta B" equals "2º B"."""
        parts = line.parts
        if "street" in parts:
            parts["street"], kind = self._street_and_type(_playing("street", tokens, roles))
            if kind:
                parts["street_type"] = kind
        if "unit" in parts:
            unit = _playing("unit", tokens, roles)
            parts["unit"] = " ".join([each.standard for each in unit if each.kind not in "U#/"])
        if "number" in parts:
            line.number_shown = raw_of(_playing("number", tokens, roles))
            parts["number"] = parts["number"].replace(" / ", "").replace(" ", "")
        if "po_box" in parts:
            parts["po_box"] = parts["po_box"].replace(" ", "")

    def _street_and_type(self, tokens: list[Token]) -> tuple[str, str]:
        first = tokens[0]
        if first.kind in "TYDEG" and len(tokens) > 1:
            name = tokens[1:]
            while name[0].kind == "Q" and len(name) > 1:
                del name[0]  # People leave out the "de" of "Calle de Abascal",
            if first.kind == "D":
                return self._spelled(name), first.standard  # and the "ul." of "ul. Polna".
            return f"{first.standard} {self._spelled(name)}", first.standard
        words = self._spelled(tokens).split()
        ending = self.ending_of(words[-1])
        if not ending:
            return " ".join(words), ""
        stem = words.pop().removesuffix(ending.word)
        if not stem and words and tokens[-2:][0].kind != "L":
            stem = words.pop()  # "Haupt Str." is "Hauptstraße", but "Am Ring" is two words.
        return " ".join([*words, stem + ending.standard]), ending.standard

    def _spelled(self, tokens: list[Token]) -> str:
        words = []
        for token in tokens:
            if "-" in token.word:
                words.append(self._spelled(self.rules.tokenize(fold(token.word))))
            else:
                words.append(token.standard if token.kind in "WT" else token.word)
        return " ".join(" ".join(words).split())


language_for = lru_cache(32)(Language)


def _playing(part: str, tokens: list[Token], roles: tuple[Role, ...]) -> list[Token]:
    return [token for token, role in zip(tokens, roles, strict=True) if role[0] == part]


def _mark_letters(tokens: list[Token]) -> None:
    """R is "rue" before a name and M a flat before a number. Elsewhere each is just a letter."""
    for place, token in enumerate(tokens):
        if token.kind not in "TYU#" or len(token.word) > 1 or token.word == "#":
            continue
        following = pattern_of(tokens[place + 1 : place + 2]) or ","
        if token.kind in "U#":
            is_letter = following not in "NMRF"
        else:
            follows_type = place > 0 and tokens[place - 1].kind in "TYDU"
            is_letter = follows_type or following not in "WPQIUNT"
        if is_letter:
            tokens[place] = Token(token.raw, token.word, "I", token.word)


def _mark_rare_type(tokens: list[Token], pattern: str) -> str:
    """Pine and Wall are street types only where they end a street that has no other."""
    before = _BEFORE_RARE_TYPE.match(pattern)
    if before and (kind := _rare_types().get(tokens[before.end()].word)):
        tokens[before.end()] = replace(tokens[before.end()], kind="Y", standard=kind)
        return pattern_of(tokens)
    return pattern


@cache
def _rare_types() -> dict[str, str]:
    rows = read_rows(built_in("address_rare_types.csv"), ["standard", "words"])
    return {word: kind for _, (kind, words) in rows for word in (kind, *words.split("|"))}


def _abbreviate(line: Line, tokens: list[Token], roles: tuple[Role, ...]) -> None:
    """Give the line its postal form, in which "Apartment 4" is "Apt 4"."""
    shown: list[str] = []
    for token, (part, is_standard) in zip(tokens, roles, strict=True):
        if is_standard or not part or (part == "unit" and token.kind in "UV#"):
            word = _abbreviated(token, line.pattern)
        else:
            word = _as_typed(token)
        shown.append(word)
        if part == "number":
            line.number_shown = f"{line.number_shown} {word}".lstrip()
        elif part == "unit":
            line.unit_shown = f"{line.unit_shown} {word}".lstrip().replace("# ", "#")
    line.shown = " ".join(shown).replace("# ", "#")
    if (roles[0][0], roles[-1][0]) == ("street", "number"):
        line.handled = False  # The number follows the street, as it does in other languages.
    if "unit" in line.parts:
        _read_units(_playing("unit", tokens, roles), line.parts)
    if "street" in line.parts:
        line.parts["street"] = line.parts["street"].replace("-", " ")


def _abbreviated(token: Token, pattern: str) -> str:
    if token.kind == "D":
        return token.standard
    if token.kind == "Y":
        return _as_typed(token)  # Few people would know "Vw" or "Ml".
    if token.kind == "B" and "X" in pattern:
        return "Box"  # On a rural route it is not at the post office.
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


def _read_units(tokens: list[Token], parts: dict[str, str]) -> None:
    """`unit` is the numbers alone, so that "Apt 4" equals "#4". `units` keeps their types."""
    units: list[list[str]] = []  # Each is a type and a number.
    for place, token in enumerate(tokens):
        ends_ordinal = units and units[-1][0] == "#" and tokens[place - 1].kind == "O"
        if token.kind == "V":
            units.append(["", token.standard])
        elif token.kind == "U" and units and (ends_ordinal or place == len(tokens) - 1):
            units[-1][0] = token.standard  # 2nd Floor
        elif token.kind == "U" or (token.kind == "#" and (not units or units[-1][1])):
            units.append([token.standard, ""])
        elif token.kind != "#":
            if not units or (units[-1][1] and token.kind not in "ID"):
                units.append(["#", ""])
            units[-1][1] += token.word[:-2] if token.kind == "O" else token.word.replace("-", "")
    parts["unit"] = " ".join([number for _, number in units if number])
    parts["unit_type"] = " ".join([kind for kind, _ in units if kind not in "#"])
    parts["units"] = " ".join([word for unit in units for word in unit if word])


def _read_number(parts: dict[str, str], unit_and_number: str) -> None:
    """12-14 is a range. 3/12 is unit 3 at number 12 in Australia, and the reverse in Austria."""
    number = parts["number"]
    both = re.fullmatch(unit_and_number, number)
    unit_leads = both is not None and both.start("unit") == 0
    span = _RANGE.fullmatch(number)
    is_range = span and len(span[1]) <= len(span[2]) and 0 < int(span[2]) - int(span[1]) <= _WIDEST
    # In Canada, 4-12 is unit 4 unless the line names another.
    if span and is_range and (not unit_leads or "unit" in parts):
        parts.update(number=span[1], number_high=span[2])
    elif both and not (unit_leads and number == "1/2"):
        units = [both["unit"], parts.get("unit", "")]
        if unit_leads:
            units.reverse()  # Level 2 3/12 Hay St
        parts.update(number=both["number"], unit=" ".join(units).strip())
        parts["units"] = f"{parts.get('units', '')} # {both['unit']}".strip()
        _read_number(parts, "(?!)")  # What is left may be a range.
    elif number[-1].isalpha():
        parts["number"] = number.replace("-", "")


def read_unparsed(text: str) -> list[Line]:
    """A street in a language that has no rules."""
    tokens = rule_set("text").tokenize(text)
    return [_guess(tokens)] if tokens else []


def _guess(tokens: list[Token]) -> Line:
    """The first number is the house number, and no word is changed."""
    parts: dict[str, str] = {}
    street = []
    for token in tokens:
        if token.kind in "NRMF" and not parts:
            parts["number"] = token.word
        elif token.word not in ",&#/":
            street.append(token)
    if street:
        parts["street"] = words_of(street)
    return Line(parts, raw_of(tokens), pattern_of(tokens), handled=False)


def merge_lines(lines: list[Line], *, type_in_name: bool = False) -> dict[str, str]:
    """The likeliest street and all the units. Other lines are `addressee` above it, or `extra`."""
    if len(lines) == 1:
        return lines[0].parts
    main = max(lines, key=_street_likeness, default=None)
    has_box = any("po_box" in line.parts for line in lines)
    merged: dict[str, str] = {}
    for place, line in enumerate(lines):
        parts = dict(line.parts)
        is_bare = parts.keys() <= {"pre_direction", "street"}
        # Where a box has a line of its own, a bare street may stand before it.
        leading = {"number"} if type_in_name else {"number", "po_box"}
        if is_bare and any(later.parts.keys() & leading for later in lines[place:]):
            parts = {"addressee": " ".join(parts.values())}
        elif line is not main or (is_bare and has_box):
            if type_in_name:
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
    high = parts.pop("number_high", "")
    if "number" in parts and "street" in earlier and parts.keys() <= {"number", "unit", "units"}:
        parts["unit"] = " ".join(filter(None, [parts.pop("number"), high, parts.get("unit")]))
        parts["units"] = f"# {parts['unit']}"
    elif words := [parts.pop(part) for part in (*STREET_PARTS, "extra") if part in parts]:
        parts["extra"] = " ".join(words)


def may_hold_area(lines: list[Line]) -> bool:
    """Words are left over, or what was taken for a unit is long enough to be a postcode."""
    for place, line in enumerate(lines):
        parts = line.parts
        if not line.handled or "extra" in parts or len(parts.get("unit", "")) > 3:
            return True
        if place and ("street" in parts or "number" in parts):
            return True
    return False


def delivery_line(parts: dict[str, str]) -> str:
    """The standard street line, as in "12 N MAIN ST APT 4"."""
    words = [parts[part] for part in STREET_PARTS if part in parts]
    if "street_type" in parts and parts.get("country") in CONTINENTAL:
        words.pop()  # The street's name includes it.
    if "number_high" in parts:
        words[0] += "-" + parts["number_high"]
    if "units" in parts:
        words.append(parts["units"])
    if "rural_route" in parts:
        words.append(parts["rural_route"])
    if "po_box" in parts:
        words.append(("BOX " if "rural_route" in parts else "PO BOX ") + parts["po_box"])
    return " ".join(words)
