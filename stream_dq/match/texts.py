"""Comparing titles and descriptions, and finding keys in them, by counts that training froze."""

from functools import lru_cache, partial
from itertools import chain, combinations, count
from math import log, sqrt
from typing import NamedTuple

from rapidfuzz.distance import OSA

from stream_dq.match.trained import Frequencies
from stream_dq.match.transforms import SEPARATOR
from stream_dq.match.variants import is_code
from stream_dq.match.words import RECENT_TEXTS, WordWeights
from stream_dq.remembering import Remembered

MAX_TERMS = 80
"""Terms past this many are not read."""
KEY_WORDS = 4
"""How many unlisted words, and how many listed ones, a text's keys are made of."""
LONE_KEY_HOLDERS = 30
"""A word that more of the trained texts held is a key only together with another."""
STEM = 5
MOST_SLIPS = 3
LETTERS_A_SLIP = 4
"""Words that differ more densely are most often different words, as North and South are."""
RUN = 4
"""The letters in a key that is cut from a name. Fewer are shared by too many names."""
SHORT_NAME = 24
"""A longer text has enough words for one of them to survive its slips."""
KEPT_GRAMS = 150_000
"""Past this many, about 20 MB, the grams and the words are forgotten and read anew."""

_WEIGHT_BITS = 36
"""Room for a whole text's weight, so that these bits of a sum of codes are their weight."""
_WEIGHT_MASK = (1 << _WEIGHT_BITS) - 1
_UNTRAINED = Frequencies(0.02, 0.02, {})


@lru_cache(maxsize=10_000)
def grams_of(word: str) -> tuple[str, ...]:
    """Its runs of three characters, which outlast typos and joined words, and the word itself."""
    padded = f" {word} "
    return (*(padded[at : at + 3] for at in range(len(word))), f"[{word}]")


def gram_set(text: str) -> frozenset[str]:
    return frozenset().union(*map(grams_of, text.split()[:MAX_TERMS]))


class _GramCodes(dict[str, int]):
    """Each gram met so far, as one integer: a number of its own, and in the low bits its weight.

    Weights are whole numbers, so that a sum is the same in any order.
    """

    def __init__(self, frequencies: Frequencies) -> None:
        self._frequencies, self._numbers = frequencies, count(1)

    def __missing__(self, gram: str) -> int:
        weight = _squared_weight(self._frequencies.of(gram))
        return self.setdefault(gram, next(self._numbers) << _WEIGHT_BITS | weight)

    def of_word(self, word: str) -> tuple[int, ...]:
        return tuple(map(self.__getitem__, grams_of(word)))


class _CodedText(NamedTuple):
    codes: set[int]
    total: int
    """Their weight, and at least 1."""


def _coded(by_word: Remembered[str, tuple[int, ...]], text: str) -> _CodedText:
    codes = set(chain.from_iterable(map(by_word.__getitem__, text.split()[:MAX_TERMS])))
    return _CodedText(codes, sum(codes) & _WEIGHT_MASK or 1)


class Grams:
    """Texts as sets of grams, each weighted by its inverse document frequency."""

    def __init__(self, frequencies: Frequencies | None) -> None:
        self.learn(frequencies or _UNTRAINED)

    def learn(self, frequencies: Frequencies) -> None:
        self._frequencies, self._known = frequencies, _GramCodes(frequencies)
        self._read = lru_cache(RECENT_TEXTS)(partial(_coded, Remembered(self._known.of_word)))

    def holders(self, gram: str) -> float:
        """An unlisted gram counts as two texts' in `rare`, which so gives the number of texts."""
        return 2 * self._frequencies.of(gram) / self._frequencies.rare

    def alike(self, left: str, right: str) -> float:
        """The cosine, drawn a third of the way towards the share of the lighter text in the other.

        So a text that only adds words is more alike than one that changes them.
        """
        if left == right:  # Every record is scored against itself.
            return 1.0 if left.strip() else 0.0
        if len(self._known) > KEPT_GRAMS:
            self.learn(self._frequencies)
        read = self._read  # Codes can be compared only if they come from one reader.
        (ours, our_total), (theirs, their_total) = read(left), read(right)
        common = sum(ours & theirs) & _WEIGHT_MASK
        if not common:
            return 0.0
        cosine = common / sqrt(our_total * their_total)
        share = common / min(our_total, their_total)
        return max((2 * cosine + share) / 3, _after_slips(left, right))


def _after_slips(left: str, right: str) -> float:
    """How alike two texts are that differ in a few letters, or 0.

    In a short name a slip spoils half the grams, and being rare they weigh most. A number or a
    short word that differs is no slip: it tells Solar 1 from Solar 2, and Plan A from Plan B.
    """
    slips = OSA.distance(left, right, score_cutoff=MOST_SLIPS)
    if slips > MOST_SLIPS:
        return 0.0
    changed = set(left.split()) ^ set(right.split())
    letters = sum(map(str.isalpha, "".join(changed)))
    if letters < 2 * LETTERS_A_SLIP * slips + 2 or any(map(_is_number, changed)):
        return 0.0
    return 1 - 1.5 * slips / max(len(left), len(right))


def _is_number(word: str) -> bool:
    return word.isdigit() or sum(map(str.isdigit, word)) > 1


def _squared_weight(frequency: float) -> int:
    return round(10 * (1 - log(frequency)) ** 2)


def rare_words(words: WordWeights, text: str) -> str:
    """Keys from a text's rarest words. One that training never saw is taken to be the rarest."""
    unlisted, listed = words.by_rarity(text.replace(SEPARATOR, " ").split()[:MAX_TERMS])
    unlisted.sort(key=lambda word: (word.isalpha(), -len(word)))
    lone = [word for word in listed[1:KEY_WORDS] if words.holders(word) <= LONE_KEY_HOLDERS]
    # Shops add endings of their own to a model number.
    stems = [word[:STEM] for word in unlisted[:2] if is_code(word)]
    return SEPARATOR.join([*unlisted[:KEY_WORDS], *stems, *listed[:1], *lone])


def rare_pairs(words: WordWeights, text: str) -> str:
    """Keys from two rare words, which stay rare together when the records grow many."""
    unlisted, listed = words.by_rarity(text.split()[:MAX_TERMS])
    chosen = listed[:KEY_WORDS]
    chosen += unlisted[: max(KEY_WORDS - 1 - len(chosen), 0)]
    return SEPARATOR.join(map(" ".join, combinations(sorted(chosen), 2)))


def rare_runs(grams: Grams, text: str) -> str:
    """Keys that survive a slip in a short name: the rare runs of its letters."""
    letters = text.replace(" ", "")
    if len(letters) > SHORT_NAME:
        return ""
    runs = [letters[at : at + RUN] for at in range(len(letters) - RUN + 1)]
    rare = [
        run
        for run in runs
        if min(grams.holders(run[:3]), grams.holders(run[1:])) <= LONE_KEY_HOLDERS
    ]
    return SEPARATOR.join(rare)
