"""Character analysis: a mask keeps, types or drops the character at each position."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from stream_dq.errors import InputError
from stream_dq.reports.investigate.report import CharacterAnalysis
from stream_dq.reports.investigate.request import Request
from stream_dq.reports.investigate.tally import Tally, top_patterns

JOINER = " | "


class _Types(dict[int, str]):
    """For `str.translate`: a letter is "a", a digit "n", a blank "b"; anything else is itself."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        is_letter = unicodedata.category(char)[0] in "LM"
        self[code] = (
            "a" if is_letter else "n" if char.isdigit() else "b" if char.isspace() else char
        )
        return self[code]


_TYPES = _Types()


def type_pattern(value: str) -> str:
    return _composed(value).translate(_TYPES)


def apply_mask(value: str, mask: str) -> str:
    """The mask's last letter goes on for the rest of the value."""
    value = _composed(value)
    return "".join(
        value[start:end] if letter == "C" else value[start:end].translate(_TYPES)
        for letter, start, end in _kept_runs(mask)
    )


def parse_masks(setting: str, columns: Sequence[str]) -> list[str]:
    """One mask for each column. A single mask serves them all."""
    masks = [mask.strip().upper() for mask in (setting or "T").split("+")]
    if not all(mask and set(mask) <= set("CTX") for mask in masks):
        raise InputError(
            f'"{setting}" is not a mask. Use C to keep a character, T for its type, X to drop it.'
        )
    if len(masks) not in (1, len(columns)):
        raise InputError(f'"{setting}" has {len(masks)} masks for {" + ".join(columns)}.')
    return masks * (len(columns) // len(masks))


def analyse_characters(
    columns: Sequence[str], masks: Sequence[str], counts: Counter[tuple[str, ...]], request: Request
) -> CharacterAnalysis:
    tally: Tally[str] = Tally(request.examples)
    for values, count in counts.most_common():
        tally.add(JOINER.join(map(apply_mask, values, masks)), JOINER.join(values), count)
    patterns = top_patterns(tally, counts.total(), request.top)
    return CharacterAnalysis("+".join(columns), "+".join(masks), len(tally.counts), patterns)


def _composed(value: str) -> str:
    """An accented letter is one position, however it was typed."""
    return value if value.isascii() else unicodedata.normalize("NFC", value)


@lru_cache(maxsize=256)
def _kept_runs(mask: str) -> list[tuple[str, int, int | None]]:
    starts = [n for n, letter in enumerate(mask) if n == 0 or letter != mask[n - 1]]
    ends = [*starts[1:], None]
    return [(mask[n], n, end) for n, end in zip(starts, ends, strict=True) if mask[n] != "X"]
