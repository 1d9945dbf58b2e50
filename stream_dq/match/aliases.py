"""Comparing whole names as a watch list needs: any alias, its words in any order and spelling.

No word is taken for a given name or a surname, since lists and customers' files disagree on that.
The words that two names share count by their rarity, and each difference takes something away.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, permutations, product
from math import log2
from operator import itemgetter
from typing import NamedTuple

from rapidfuzz.fuzz import ratio

from stream_dq.fields.names.likeness import name_roots
from stream_dq.fields.names.spellings import (
    FAMILIAR,
    FAR,
    RESPELLED,
    forms_of,
    lacks_vowels,
    plain_spelling,
    rough_sound,
    spelling_cost,
)
from stream_dq.fields.roles import SEPARATOR
from stream_dq.match.words import WordWeights
from stream_dq.records import ITEM

FULL_BITS = 30
"""The evidence at which `same_name` is 1. A birth date that is far off still outweighs it."""
MOST_KEYS = 1000
"""Enough for fifty aliases of three words."""

_MOST_WORDS = 10
_KEYED_WORDS, _KEYED_ROOTS = 5, 4
_RARE_SOUND = 5
"""So many consonants make a key by themselves."""
_COMMONEST_WORD, _RAREST_WORD = 5.0, 14.0
"""A word's bits lie between these. A small file overstates how common its few names are."""
_SHORTEST_WORD, _EACH_LETTER = 6.5, 0.7
"""A word that training did not list is the rarer the longer it is."""
_EACH_CONSONANT = 3.0
"""All that a letter says, in a word that is written without its vowels."""
_WHOLE_NAME, _WHOLE_WORD = 20.0, 18.0
"""A name that is all in the other counts this much however common it is, and so does a single word
that is both names. A listed John Smith with no birth date must be looked at."""
_FURTHER_WORD = 1.5
"""Lists give middle names, fathers' names and second surnames that customers leave out."""
_OTHER_WORD = 7.0
"""Each name has a word that the other lacks. Only an equal birth date makes up for that."""
_INITIAL = 2.0
_SOMEWHAT_ALIKE = 60
"""In percent. Words that sound different and are less alike are not worth a closer look."""

_BETWEEN_NAMES = re.compile(rf"[{SEPARATOR}{ITEM}]|\b(?:[AFN] K A|[AF]KA(?= )|ALIAS(?= ))\b")
_PARTICLES = frozenset(
    ["AL", "EL", "UL", "BIN", "BEN", "IBN", "BINT", "OULD", "DE", "DEL", "DA", "DI", "DOS", "LA"]
) | frozenset(["LE", "VAN", "VON", "DER", "DEN", "Y", "OF", "THE", "AND", "JR", "SR"])


class _Piece(NamedTuple):
    """A word, or neighbours that the other name may write as one."""

    text: str
    places: frozenset[int]
    plain: str
    sounds: frozenset[str]
    """Those of its other forms too."""


class _Name(NamedTuple):
    words: list[str]
    telling: frozenset[int]
    """The places of the words that are no particles."""
    single: list[_Piece]
    joined: list[_Piece]


class Aliases:
    def __init__(self, weights: WordWeights) -> None:
        self._weights = weights

    def same_name(self, left: str, right: str) -> float:
        """The evidence of the two likest names, as a share of FULL_BITS."""
        pairs = product(_names_in(min(left, right)), _names_in(max(left, right)))
        bits = max([self._bits(ours, theirs) for ours, theirs in pairs], default=0)
        return min(max(bits / FULL_BITS, 0), 1)

    def _bits(self, ours: _Name, theirs: _Name) -> float:
        our_rest, their_rest = ours.telling, theirs.telling
        shared, rarity, costs = 0, 0.0, 0.0
        for cost, one, other in _paired_pieces(ours, theirs):
            if one.places & our_rest or other.places & their_rest:
                shared += 1
                rarity += min(self._word_bits(one.text), self._word_bits(other.text))
                costs += cost
                our_rest -= one.places
                their_rest -= other.places
        if not shared:
            return 0
        our_words = [ours.words[place] for place in sorted(our_rest)]
        their_words = [theirs.words[place] for place in sorted(their_rest)]
        initials = _take_initials(our_words, their_words) + _take_initials(their_words, our_words)
        fewer, more = sorted((len(our_words), len(their_words)))
        if shared > 1 and not fewer:
            rarity = max(rarity, _WHOLE_NAME)
        elif not (more or initials):
            rarity = max(rarity, _WHOLE_WORD)
        costs += fewer * _OTHER_WORD + (more - fewer) * _FURTHER_WORD
        return rarity + initials * _INITIAL - costs

    def _word_bits(self, word: str) -> float:
        bits = min(_SHORTEST_WORD + _EACH_LETTER * len(word), _RAREST_WORD)
        if lacks_vowels(word):
            bits = min(bits, _EACH_CONSONANT * len(word))
        if frequency := self._weights.frequency(word):
            bits = min(bits, -log2(frequency))
        return max(bits, _COMMONEST_WORD)


def _paired_pieces(ours: _Name, theirs: _Name) -> Iterator[tuple[float, _Piece, _Piece]]:
    """The likest pieces first, each with the cost of its spelling. No word is used twice."""
    alike = []
    for one, other in product(ours.single, theirs.single):
        # The first test only saves time. An initial is weighed later.
        may_be_one = one.sounds & other.sounds or ratio(one.plain, other.plain) >= _SOMEWHAT_ALIKE
        if may_be_one and len(one.text) > 1:
            alike.append((spelling_cost(one.text, other.text), one, other))
    for one, other in chain(
        product(ours.single, theirs.joined), product(ours.joined, theirs.single)
    ):
        # Joining words must not hide a difference.
        if one.sounds & other.sounds and (cost := spelling_cost(one.text, other.text)) <= FAMILIAR:
            alike.append((max(cost, RESPELLED), one, other))
    alike.sort(key=itemgetter(0))
    our_used, their_used = set[int](), set[int]()
    for cost, one, other in alike:
        if cost <= FAR and our_used.isdisjoint(one.places) and their_used.isdisjoint(other.places):
            our_used |= one.places
            their_used |= other.places
            yield cost, one, other


def _take_initials(words: list[str], others: list[str]) -> int:
    """Remove each initial together with the other name's word for it, and count them."""
    count = 0
    for initial in [word for word in words if len(word) == 1]:
        if whole := next((other for other in others if other[0] == initial), None):
            words.remove(initial)
            others.remove(whole)
            count += 1
    return count


@lru_cache(50_000)
def _names_in(text: str) -> list[_Name]:
    names = []
    for name in dict.fromkeys(_BETWEEN_NAMES.split(text)):
        if words := name.upper().replace("-", " ").split()[:_MOST_WORDS]:
            names.append(_read_name(words))
    return names


def _read_name(words: list[str]) -> _Name:
    telling = [place for place, word in enumerate(words) if word not in _PARTICLES]
    if len(telling) < 2:  # Ben and Le are names too.
        telling = list(range(len(words)))
    single = [_piece(word, (place,)) for place, word in enumerate(words)]
    runs: list[tuple[int, ...]] = []
    for place in range(len(words) - 1):
        runs.append((place, place + 1))
        if words[place] in _PARTICLES and words[place + 2 :]:  # Vandenberg.
            runs.append((place, place + 1, place + 2))
    if 1 < len(words) <= 3:  # A Chinese name in one column is one word, with the surname first.
        runs.append((len(words) - 1, *range(len(words) - 1)))
    joined = [_piece("".join([words[place] for place in run]), run) for run in runs]
    return _Name(words, frozenset(telling), single, joined)


@lru_cache(50_000)
def _piece(text: str, places: tuple[int, ...]) -> _Piece:
    forms = [*forms_of(text), *(name_roots(text) if len(places) == 1 else ())]
    return _Piece(text, frozenset(places), plain_spelling(text), frozenset(map(rough_sound, forms)))


def name_keys(text: str) -> str:
    """Keys of which two spellings of a name share one, so long as one word sounds the same."""
    keys: list[str] = []
    for name in _names_in(text):
        # Neither the order of the words nor the spaces between them change this one.
        keys.append("".join(sorted("".join(map(rough_sound, name.words)))))
        places = sorted(name.telling)
        del places[_KEYED_WORDS - 2 : -2]
        sounds = [_sounds_of(name, place) for place in places]
        if len(sounds) == 1:
            keys += [f"{sounds[0][0][:3]}-", f"-{sounds[0][0][-3:]}"]
        keys += [sound for own in sounds for sound in own if len(sound) >= _RARE_SOUND]
        for ours, theirs in permutations(sounds, 2):
            for one, other in product(ours, theirs):
                keys.append(f"{one} {other[0]}-")
                # In a long list the first key of a common name overflows, and this one does not.
                keys.append(" ".join(sorted((one, other))))
    return SEPARATOR.join(dict.fromkeys(keys))


def _sounds_of(name: _Name, place: int) -> list[str]:
    """Of a word as it stands, without its article, with its particle, and as a formal name."""
    word = name.words[place]
    forms = [*forms_of(word), *sorted(name_roots(word))[:_KEYED_ROOTS]]
    if place and place - 1 not in name.telling:
        forms.append(name.words[place - 1] + word)
    return list(dict.fromkeys(map(rough_sound, forms)))
