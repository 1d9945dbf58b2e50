"""The measures and transforms that read what training counted in a value."""

from collections.abc import Callable
from functools import partial

from stream_dq.match.aliases import Aliases
from stream_dq.match.measures import Measure
from stream_dq.match.model_numbers import ModelNumbers
from stream_dq.match.texts import Grams, rare_pairs, rare_runs, rare_words
from stream_dq.match.trained import Trained
from stream_dq.match.transforms import Transform
from stream_dq.match.words import WordWeights


class Counts:
    """The counts that the tests and keys have asked for, by value. Training fills in just those."""

    def __init__(self, trained: Trained) -> None:
        self._words = trained.words | trained.corrections.words
        self._grams = trained.grams | trained.corrections.grams
        self.words: dict[str, WordWeights] = {}
        self.grams: dict[str, Grams] = {}
        self._codes: dict[str, ModelNumbers] = {}

    def words_of(self, value: str) -> WordWeights:
        if value not in self.words:
            self.words[value] = WordWeights(self._words.get(value))
        return self.words[value]

    def grams_of(self, value: str) -> Grams:
        if value not in self.grams:
            self.grams[value] = Grams(self._grams.get(value))
        return self.grams[value]

    def codes_of(self, value: str) -> ModelNumbers:
        if value not in self._codes:
            self._codes[value] = ModelNumbers(self.words_of(value))
        return self._codes[value]


COUNTED_MEASURES: dict[str, Callable[[Counts, str], Measure]] = {
    "words": lambda counts, value: Measure(counts.words_of(value).similarity, "similarity"),
    "contained": lambda counts, value: Measure(counts.words_of(value).containment, "similarity"),
    "replaced": lambda counts, value: Measure(counts.words_of(value).replaced, "number"),
    "same_name": lambda counts, value: _same_name(counts.words_of(value)),
    "alike": lambda counts, value: Measure(counts.grams_of(value).alike, "similarity"),
    "same_code": lambda counts, value: Measure(counts.codes_of(value).same_code),
    "partial_code": lambda counts, value: Measure(counts.codes_of(value).partial_code),
    "other_code": lambda counts, value: Measure(counts.codes_of(value).other_code),
}
COUNTED_TRANSFORMS: dict[str, Callable[[Counts, str], Transform]] = {
    "rare_words": lambda counts, value: _keys(partial(rare_words, counts.words_of(value))),
    "rare_pairs": lambda counts, value: _keys(partial(rare_pairs, counts.words_of(value))),
    "rare_runs": lambda counts, value: _keys(partial(rare_runs, counts.grams_of(value))),
    "codes": lambda counts, value: Transform(counts.codes_of(value).codes),
}


def _same_name(words: WordWeights) -> Measure:
    return Measure(Aliases(words).same_name, "similarity")


def _keys(function: Callable[[str], str]) -> Transform:
    return Transform(function, several=True)
