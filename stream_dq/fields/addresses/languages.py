"""Telling from a street's words which language it is in."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache

from stream_dq.fields.addresses.abroad import Language
from stream_dq.fields.parsing.rules import rule_set
from stream_dq.fields.parsing.text import fold
from stream_dq.fields.parsing.tokens import pattern_of
from stream_dq.fields.parsing.world import LANGUAGES
from stream_dq.spec.model import Spec

_TYPE_LEADS = re.compile(
    r"(?:^|,)(#?[NMR][AI]?,?)?([TD](?=[^,])|Y(?=[^,]*W)|L(?=[^,]*[WEG]))(?=([^,]+,?#?[NMRFS])?)"
)
_TYPE_ENDS = re.compile("[NMR],?W+T(?:,|$)")
_NUMBER_ALONE = re.compile("(?:^|,)[NMR]I?,?$")


class Languages:
    """The readers of streets in the languages besides English, with the spec's tables."""

    def __init__(self, spec: Spec | None) -> None:
        self._spec = spec
        self._languages: dict[str, Language] = {}

    def get(self, code: str) -> Language:
        if code not in self._languages:
            self._languages[code] = Language(rule_set(f"address_{code}", self._spec))
        return self._languages[code]

    def of_country(self, country: str, text: str) -> Language:
        """Belgium and Switzerland have several, so there the street's words choose."""
        codes = [code for code in LANGUAGES if country in LANGUAGES[code]]
        codes.sort(key=lambda code: country == "BE" and code == "de")
        if len(codes) > 1:
            codes = self.shown(text, codes, any_order=True, weak=True) or codes
        return self.get(codes[0])

    def shown(self, text: str, codes: list[str], *, any_order: bool, weak: bool) -> list[str]:
        """Those of `codes` that the street's words speak for most.

        With `any_order`, a leading number is no sign of the US. With `weak`, words count that
        English has too.
        """
        folded = fold(text)
        codes = [code for code in codes if self._signs[code].search(folded)]
        strengths = {code: self._strength(text, code, any_order, weak) for code in codes}
        best = max(strengths.values(), default=0)
        return [code for code in codes if best and strengths[code] == best]

    def _strength(self, text: str, code: str, any_order: bool, weak: bool) -> int:
        """3 for a street type of this language alone, down to 0 for no sign of it."""
        language = self.get(code)
        tokens = language.tokenize(text)
        pattern = pattern_of(tokens)
        strength = int(weak and code == "fr" and _TYPE_ENDS.search(pattern) is not None)
        for found in _TYPE_LEADS.finditer(pattern):
            number_leads, kind, number_follows = found.groups()
            # "12 Calle Ocho" is how the US writes it. Only French puts the number first.
            if number_leads and code != "fr" and not any_order:
                continue
            if kind in "TD":
                return 3
            strength |= weak and bool(number_leads or number_follows)
        for place, token in enumerate(tokens):
            is_numbered = pattern[place + 1 :].lstrip(",#")[:1] in ("N", "M", "R", "F")
            if token.kind == "B" and is_numbered and token.standard != "PO BOX":
                return 2
            if token.kind == "E" and _NUMBER_ALONE.search(pattern[:place]):
                continue  # "12 allée Mozart" is French.
            ending = (
                language.ending_of(token.word) if token.kind in "WE" and token.word[2:] else None
            )
            if ending and ending.kind == "E" and (is_numbered or any_order or ending.word[5:]):
                return 2
        return strength

    @cached_property
    def _signs(self) -> dict[str, re.Pattern[str]]:
        """For each language, a quick test that spares most streets from being read in it."""
        signs = {}
        for code in LANGUAGES:
            words, endings = (
                "|".join(map(re.escape, each)) or "(?!)" for each in self.get(code).signs()
            )
            signs[code] = re.compile(rf"\b(?:{words})(?![A-Z])|(?:{endings})(?![A-Z])")
        return signs

    @cached_property
    def has_foreign_word(self) -> Callable[[str], bool]:
        any_sign = re.compile("|".join(["CEDEX", *(sign.pattern for sign in self._signs.values())]))
        is_sign = lru_cache(8192)(any_sign.search)
        return lambda text: any(map(is_sign, fold(text).split()))
