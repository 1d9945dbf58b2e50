"""Splitting text into tokens, and classifying them by table."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from stream_dq.fields.parsing.text import fold

STRIP = "-"
"""The class of tokens that are dropped."""

_CACHED_CHUNKS = 12_000
_LONGEST_CACHED = 120

_MARKS = str.maketrans(
    {"’": "'", "‘": "'", "`": "'", "´": "'", ";": ",", "|": ",", "，": ",", "、": ",", "＆": "&"}
    | dict.fromkeys("‐‑‒–—−", "-")
    | {"½": " 1/2 ", "№": "#", "“": '"', "”": '"'}
)
_RUN = r"[^\x00-&(-/:-@\[-`{-\x7f]+"
_WORD = rf"{_RUN}(?:(?<=\d)[-./](?=\d){_RUN})*"
_TOKENS = {
    False: re.compile(rf"{_WORD}|[,&#/]"),
    True: re.compile(rf"{_WORD}(?:-{_WORD})*|[,&#/]"),
}
_JOINTS = re.compile(r"([-./])")
_SHAPES = re.compile(
    r"(?P<N>\d+(?:\.\d+)?)|(?P<I>[A-Z])|(?P<W>[-A-Z]+)|(?P<O>\d+(?:ST|ND|RD|TH))"
    r"|(?P<R>\d+-\d+)|(?P<F>\d+/\d+)"
)


class Token(Struct, frozen=True, gc=False):
    raw: str
    """As it was typed, or as the replacement map has it."""
    word: str
    """In upper-case ASCII."""
    kind: str
    """Its class: one character."""
    standard: str


def pattern_of(tokens: Iterable[Token]) -> str:
    return "".join([token.kind for token in tokens])


def words_of(tokens: Iterable[Token]) -> str:
    return " ".join([token.word for token in tokens])


def raw_of(tokens: Iterable[Token]) -> str:
    return " ".join([token.raw for token in tokens]).replace(" ,", ",").replace(" / ", "/")


class Lexicon:
    """Known words and phrases. Fill it before the first `tokenize`; later entries win."""

    def __init__(self, *, keep_hyphens: bool = False) -> None:
        self._find = _TOKENS[keep_hyphens].findall
        self._classes: dict[str, tuple[str, str]] = {}
        self._replacements: dict[str, tuple[str, str]] = {}
        self._longest: dict[str, int] = {}
        """For each word that starts a phrase, the length of the longest one."""
        self._cached_chunk = lru_cache(_CACHED_CHUNKS)(self._chunk)

    def add_class(self, phrase: str, kind: str, standard: str = "") -> None:
        if key := self._register(phrase):
            self._classes[key] = kind, self.key(standard) or key

    def add_replacement(self, phrase: str, replacement: str, *, shown: bool) -> None:
        """With `shown`, the display form changes too."""
        if key := self._register(phrase):
            self._replacements[key] = self.key(replacement), replacement if shown else ""

    def key(self, phrase: str) -> str:
        return " ".join([word for _, word in self._split(phrase)])

    def kind_of(self, word: str) -> str:
        return self._token(word, word).kind

    def is_plain(self, word: str) -> bool:
        """True if no table names this word."""
        return word not in self._classes and word not in self._replacements

    def first_words(self) -> frozenset[str]:
        """Any other word is a token of its own, classed by its shape, unless a phrase holds it."""
        return frozenset([*self._classes, *self._replacements, *self._longest])

    def tokenize(self, text: str) -> list[Token]:
        """Tokens in order. The longest known phrase becomes one token."""
        chunk = self._cached_chunk if len(text) <= _LONGEST_CACHED else self._chunk
        tokens: list[Token] = []
        plain = True
        for piece in text.split():
            found, stands_alone = chunk(piece)
            tokens += found
            plain &= stands_alone
        return tokens if plain else self._join_phrases(tokens)

    def _register(self, phrase: str) -> str:
        key = self.key(phrase)
        first, *rest = key.split(" ")
        if rest:
            self._longest[first] = max(self._longest.get(first, 0), len(rest) + 1)
        return key

    def _split(self, text: str) -> list[tuple[str, str]]:
        pairs = [(raw, _fold_token(raw)) for raw in self._find(text.translate(_MARKS))]
        return [pair for pair in pairs if pair[1]]

    def _chunk(self, piece: str) -> tuple[tuple[Token, ...], bool]:
        """The tokens between two spaces, and whether they are final whatever surrounds them."""
        if piece.isascii() and piece.isalnum():
            pairs = [(piece, piece.upper())]
        else:
            pairs = self._split(piece)
        tokens = tuple([self._token(raw, word) for raw, word in pairs])
        for token in tokens:
            word = token.word
            if word in self._longest or word in self._replacements or token.kind == STRIP:
                return tokens, False
        return tokens, True

    def _token(self, raw: str, word: str) -> Token:
        if known := self._classes.get(word):
            return Token(raw, word, *known)
        if word in ",&#/":
            return Token(raw, word, word, word)
        shape = _SHAPES.fullmatch(word.replace(" ", ""))
        return Token(raw, word, (shape and shape.lastgroup) or "M", word)

    def _join_phrases(self, tokens: list[Token]) -> list[Token]:
        joined = []
        start = 0
        while start < len(tokens):
            token, size = tokens[start], 1
            for length in range(min(self._longest.get(token.word, 0), len(tokens) - start), 1, -1):
                run = tokens[start : start + length]
                phrase = words_of(run)
                if phrase in self._classes or phrase in self._replacements:
                    token, size = self._token(raw_of(run), phrase), length
                    break
            if token.word in self._replacements:
                word, shown = self._replacements[token.word]
                token = self._token(shown or token.raw, word)
            if token.word and token.kind != STRIP:
                joined.append(token)
            start += size
        return joined


def _fold_token(raw: str) -> str:
    if raw in ",&#/":
        return raw
    pieces = _JOINTS.split(raw)
    pieces[::2] = [fold(piece).replace(" ", "") for piece in pieces[::2]]
    return "".join(pieces if all(pieces) else pieces[::2])


ASIDE_PARTS = ("care_of", "attention", "dba", "trustee")
_PARTS = dict(zip(("C / O", "ATTN", "DBA", "TRUSTEE"), ASIDE_PARTS, strict=True))
_PARTS |= dict.fromkeys(["S / O", "D / O", "W / O", "H / O"], "relative")
_PARTS["NEE"] = "birth_name"


def with_care_of(text: str) -> str:
    """Australians write "c/-", whose dash would be dropped with the other punctuation."""
    return text.replace("c/-", "c/o ").replace("C/-", "C/O ")


def pull_asides(tokens: list[Token]) -> tuple[list[Token], dict[str, str]]:
    """The tokens before the first marker (class C), and the words after each marker.

    With nothing before it, as in "c/o Ann Vole", the first aside is the value too.
    """
    main: list[Token] = []
    asides: dict[str, list[Token]] = {}
    current = main
    for token in tokens:
        if token.kind == "C" and token.standard in _PARTS:
            current = asides.setdefault(_PARTS[token.standard], [])
        else:
            current.append(token)
    parts = {part: words_of(_trim(found)).replace(" ,", "") for part, found in asides.items()}
    if parts.get("trustee") == "":
        parts["trustee"] = "TRUSTEE"
    return next(filter(None, map(_trim, [main, *asides.values()])), tokens), parts


def _trim(tokens: list[Token]) -> list[Token]:
    words = [place for place, token in enumerate(tokens) if token.kind not in ",&#/"]
    return tokens[words[0] : words[-1] + 1] if words else []
