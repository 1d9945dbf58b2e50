"""Street lines in German, French, Spanish, Italian, Portuguese, Dutch and Polish."""

import re

from stream_dq.fields.addresses.streets import Line, merge_lines, read_plainly, read_range
from stream_dq.fields.parsing.rules import RuleSet
from stream_dq.fields.parsing.text import fold, proper_case
from stream_dq.fields.parsing.tokens import Token, pattern_of, pull_asides, raw_of

_SPACING = [
    (re.compile(r"\bn\.? ?[º°]", re.I), " # "),
    (re.compile(r"(?<=\d)(?:\.? ?[ºª°]|(?:er|[eè]me|o)\b)", re.I), " "),
    (re.compile(r"(?<=\d) ?([-–/]) ?(?=\d)"), r"\1"),
    (re.compile(r" [-–] |[()]"), ", "),
    (re.compile(r"(?<=\d)-(?=[^\W\d])|(?<=[^\W\d]{2})(?=\d)|(?<=\d)(?=[^\W\d]{3}|m\.? ?\d)"), " "),
    (re.compile(r"(?<=\d m)(?=\d)"), " "),
]
"""So that "nº12", "3ºB", "12bis", "12m4" and "Hauptstr11" fall into tokens."""
_BOX = re.compile(r"B#?(N+|[MR])")
_DATED_NAME = re.compile(r"[TYDEG][PQ]?N[PQ]?W[PQ]?N|(?<![^,])[TYDEG][PQ]?N(?=,?N)")
_LONE_NUMBER = re.compile(r"#?[NMRFS][NMRFIAUV/#]*")
_LONG = re.compile(r"\d{5}")
_YEAR = re.compile(r"1[6-9]\d\d|20\d\d")
_LETTER_APART = re.compile(r"(?<=\d) (?=[A-Z])")


class Language:
    """Reads streets by one language's rule set."""

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        known = (rules.tokenize(word) for word in sorted(rules.lexicon.first_words()))
        self._endings = {t[0].word: t[0] for t in known if pattern_of(t) in ("E", "G")}
        self._ending = re.compile(f"(?:{'|'.join(map(re.escape, self._endings)) or '(?!)'})$")

    def tokenize(self, text: str) -> list[Token]:
        if not text.replace(" ", "").isalpha():
            for spelling, spaced in _SPACING:
                text = spelling.sub(spaced, text)
        tokens = self._rules.tokenize(text)
        for place, token in enumerate(tokens):
            if token.kind in "TYU#" and len(token.word) == 1 and _is_letter(tokens, place):
                tokens[place] = Token(token.raw, token.word, "I", token.word)
        if dated := _DATED_NAME.search(pattern_of(tokens)):
            year = tokens[dated.end() - 1]
            if _YEAR.fullmatch(year.word):
                tokens[dated.end() - 1] = Token(year.raw, year.word, "W", year.word)
        return tokens

    def signs(self) -> tuple[list[str], list[str]]:
        """The words that start a street type or a post box, and the types that end a word."""
        lexicon = self._rules.lexicon
        words = [word for word in lexicon.first_words() if lexicon.kind_of(word) in "TYDLB"]
        endings = [word for word, token in self._endings.items() if token.kind == "E"]
        return [word.split()[0].partition("-")[0] for word in words], endings

    def ending_of(self, word: str) -> Token | None:
        """The street type that a word ends in, as STR in HAUPTSTR."""
        found = self._ending.search(word)
        return self._endings[found[0]] if found else None

    def read(self, text: str) -> list[Line]:
        """One line for the whole text, which is shown as it was typed."""
        tokens = self.tokenize(text)
        pattern = pattern_of(tokens)
        lines = []
        if box := _BOX.search(pattern):
            number = "".join([token.word for token in tokens[box.start(1) : box.end()]])
            lines.append(Line({"po_box": number}, "", box[0]))
            tokens[box.start() : box.end()] = [Token(",", ",", ",", ",")]
        is_numbered = False
        for segment in _segments(tokens):
            classes = pattern_of(segment)
            if is_numbered and _LONE_NUMBER.fullmatch(classes):
                lines.append(Line({"unit": _unit(segment)}, "", classes))
            else:
                lines.append(self._read_segment(segment))
                is_numbered |= "number" in lines[-1].parts or "S" in classes
        if not lines:
            return []
        parts = merge_lines(lines)
        if parts.get("unit"):
            parts["unit"] = _LETTER_APART.sub("", parts["unit"])
            parts["units"] = f"# {parts['unit']}"
        shown = proper_case(text.strip(", "))
        # A unit of five digits is most likely another country's postcode.
        is_sure = all(each.handled for each in lines) and not _LONG.search(parts.get("unit", ""))
        line = Line(parts, shown, pattern, is_sure, type_in_name=True)
        line.number_shown = next(filter(None, (each.number_shown for each in lines)), "")
        return [line]

    def _read_segment(self, tokens: list[Token]) -> Line:
        pattern = pattern_of(tokens)
        if pattern[0] == "C":
            return Line(pull_asides(tokens)[1], "", pattern)
        roles = self._rules.patterns.roles(pattern)
        if roles is None:
            return read_plainly(tokens)
        own: dict[str, list[Token]] = {}
        for token, (part, _) in zip(tokens, roles, strict=True):
            if part and token.kind != "/":
                own.setdefault(part, []).append(token)
        parts = {part: " ".join([token.word for token in each]) for part, each in own.items()}
        if "street" in own:
            parts |= self._read_street(own["street"])
        if "unit" in own:
            parts["unit"] = _unit(own["unit"])
        if "number" in own:
            _read_number(parts)
        found = {part: words for part, words in parts.items() if words}
        number = raw_of(own.get("number", []))
        return Line(found, "", pattern, "extra" not in own, number, type_in_name=True)

    def _read_street(self, tokens: list[Token]) -> dict[str, str]:
        """The street keeps its type, spelled out, since it is part of the name."""
        first, kind = tokens[0], ""
        if first.kind in "TYDEG" and len(tokens) > 1:
            kind, tokens = first.standard, tokens[1:]
            while tokens[0].kind == "Q" and len(tokens) > 1:
                tokens = tokens[1:]
        words = " ".join([self._spelled(token) for token in tokens]).split()
        if kind:
            words[:0] = [] if first.kind == "D" else [kind]
        elif ending := self.ending_of(words[-1]):
            kind = ending.standard
            stem = words.pop().removesuffix(ending.word)
            if not stem and words and tokens[-2:][0].kind != "L":
                stem = words.pop()  # "Haupt Str." is "Hauptstraße", but "Am Ring" is two words.
            words.append(stem + kind)
        return {"street": " ".join(words), "street_type": kind}

    def _spelled(self, token: Token) -> str:
        if "-" not in token.word:
            return token.standard if token.kind in "WT" else token.word
        return " ".join([self._spelled(each) for each in self._rules.tokenize(fold(token.word))])


def _is_letter(tokens: list[Token], place: int) -> bool:
    """R is "rue" before a name and M a flat before a number. Elsewhere each is just a letter."""
    token = tokens[place]
    following = tokens[place + 1].kind if place + 1 < len(tokens) else ","
    if token.kind in "U#":
        return token.word != "#" and following not in "NMRF"
    return following not in "WPQIUNT" or (place > 0 and tokens[place - 1].kind in "TYDU")


def _segments(tokens: list[Token]) -> list[list[Token]]:
    """Cut at commas, but "Calle Mayor, 74" and "77, rue Haute" each stay whole."""
    pieces: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind in ",C":
            pieces.append([])
        if token.kind != ",":
            pieces[-1].append(token)
    segments: list[list[Token]] = []
    for piece in filter(None, pieces):
        before, pattern = pattern_of(segments[-1]) if segments else "C", pattern_of(piece)
        lacks_number = before[0] != "C" and not re.search("^[NMRF]|[NMRFS][IAV]?$", before)
        is_first_number = _LONE_NUMBER.fullmatch(before) and pattern[0] in "TYDW"
        if (
            (lacks_number and _LONE_NUMBER.fullmatch(pattern))
            or (is_first_number and (len(segments) == 1 or pattern[0] != "W"))
            or (pattern == "I" and before[-1] == "N")
        ):
            segments[-1] += piece
        else:
            segments.append(piece)
    return segments


def _unit(tokens: list[Token]) -> str:
    """Only what tells units apart, so that "piso 2, puerta B" equals "2º B"."""
    words = [token.standard for token in tokens if token.kind not in "U#"]
    return " ".join(words).replace("/", " ").replace("-", " ")


def _read_number(parts: dict[str, str]) -> None:
    """12/4 is flat 4 at number 12. So is 12-4, which cannot be a range."""
    parts["number"] = parts["number"].replace(" ", "")
    if not read_range(parts):
        parts["number"], *flat = re.split("[-/]", parts["number"])
        parts["unit"] = " ".join([*flat, parts.get("unit", "")]).strip()
