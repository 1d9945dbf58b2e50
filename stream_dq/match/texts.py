"""Comparing titles and descriptions, and finding keys in them, by counts that training froze."""

from functools import lru_cache
from itertools import combinations
from math import log, sqrt

from rapidfuzz.distance import OSA

from stream_dq.match.trained import Frequencies, Remembered
from stream_dq.match.transforms import SEPARATOR
from stream_dq.match.variants import is_code
from stream_dq.match.words import WordWeights

MAX_TERMS = 80
"""Terms past this many are not read."""
KEY_WORDS = 4
"""How many unlisted words, and how many listed ones, a text's keys are made of."""
LONE_KEY_HOLDERS = 30
"""A word that more of the trained texts held is a key only together with another."""
STEM = 5
SLIP_LETTERS = 5
"""Shorter words that differ in a letter are most often different words."""

_UNTRAINED = Frequencies(0.02, 0.02, {})


@lru_cache(maxsize=100_000)
def grams_of(word: str) -> tuple[str, ...]:
    """Its runs of three characters, which outlast typos and joined words, and the word itself."""
    padded = f" {word} "
    return (*(padded[at : at + 3] for at in range(len(word))), f"[{word}]")


def gram_set(text: str) -> frozenset[str]:
    return frozenset().union(*map(grams_of, text.split()[:MAX_TERMS]))


class Grams:
    """Texts as sets of grams, each weighted by its inverse document frequency."""

    def __init__(self, frequencies: Frequencies | None) -> None:
        self._read = lru_cache(maxsize=10_000)(self._read_text)
        self.learn(frequencies or _UNTRAINED)

    def learn(self, frequencies: Frequencies) -> None:
        # Whole numbers, so that a sum is the same in whatever order a set is walked.
        self._weight = Remembered(lambda gram: _squared_weight(frequencies.of(gram))).__getitem__
        self._read.cache_clear()

    def alike(self, left: str, right: str) -> float:
        """The cosine, drawn a third of the way towards the share of the lighter text in the other.

        So a text that only adds words is more alike than one that changes them.
        """
        if left == right:  # Every record is scored against itself.
            return 1.0 if left.strip() else 0.0
        (ours, our_total), (theirs, their_total) = self._read(left), self._read(right)
        if not (common := sum(map(self._weight, ours & theirs))):
            return 0.0
        cosine, share = common / sqrt(our_total * their_total), common / min(our_total, their_total)
        return max((2 * cosine + share) / 3, _after_one_slip(left, right))

    def _read_text(self, text: str) -> tuple[frozenset[str], int]:
        grams = gram_set(text)
        return grams, sum(map(self._weight, grams))


def _after_one_slip(left: str, right: str) -> float:
    """How alike two texts are that differ in one letter, or 0.

    In a short name a slip spoils half the grams, and being rare they weigh most. A digit or a short
    word that differs is no slip: it tells Solar 1 from Solar 2, and Plan A from Plan B.
    """
    if abs(len(left) - len(right)) > 1 or OSA.distance(left, right, score_cutoff=1) > 1:
        return 0.0
    changed = set(left.split()) ^ set(right.split())
    letters = sum(map(len, changed))
    if letters < 2 * SLIP_LETTERS or not "".join(changed).isalpha():
        return 0.0
    return 1 - 1.5 / max(len(left), len(right))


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
