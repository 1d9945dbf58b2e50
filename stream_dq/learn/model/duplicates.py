"""Weights for titled records among which any two may be duplicates.

No pair is known to be wrong here, so two groups of pairs stand in. Those with unlike titles show
what strangers agree on. Those with alike titles are matches and *namesakes*, which differ on the
other columns all at once. Nothing else is learned from the fit's own matches, since it would then
drift to whatever the records share most, such as an album or a brand.

The title is then fitted against those columns and the model numbers. Where there are none, it keeps
a cutoff at which only closely alike titles match.
"""

from itertools import pairwise

import numpy as np

from stream_dq.learn.model.blocking import Floats, Mask
from stream_dq.learn.model.candidates import Candidates
from stream_dq.learn.model.design import INTERCEPT, SIMILARITY, SLOPE, Design
from stream_dq.learn.model.logistic import chance, logistic, smoothed_shares
from stream_dq.spec.matching import Comparison

ROUNDS = 15
ALIKE, UNLIKE, UNRELATED = 0.85, 0.55, 0.4
"""Similarities of titles. Under the last, only a model number makes two titles one thing's."""
TYPICALLY_ALIKE = 0.95
NEVER_SURE = 0.02, 0.98
MIN_PAIRS = 30
"""Fewer pairs show too little of a column."""
CODE_BITS = 5
"""What an equal model number weighs, and a different one against."""
TELLING_BITS = 1.5
"""A column tells something if its levels' weights lie this far apart."""
NAMESAKE_GAIN = 0.1
"""In bits a pair. Slips that are independent of each other gain next to nothing."""
COLUMN_BITS, LIST_BITS = 6, 2
"""The most that a column weighs, and one that accumulates."""
_TITLE = [SIMILARITY, INTERCEPT]


def fit_duplicates(design: Design, rows: Floats, pairs: Candidates) -> Floats:
    weights = design.start.copy()
    fixed = design.mask(design.names(lambda each: not each.supporting))
    by_codes = rows[:, fixed] @ weights[fixed]
    alike = (rows[:, SIMILARITY] >= ALIKE) & (by_codes > -2) | (by_codes >= CODE_BITS)
    strangers = rows[rows[:, SIMILARITY] < UNLIKE].sum(axis=0) + design.strangers
    matching_share = np.clip(_weigh_columns(design, weights, rows[alike], strangers), *NEVER_SURE)
    weights[INTERCEPT] = np.log2(matching_share / (1 - matching_share)) - SLOPE * TYPICALLY_ALIKE
    # A record's many pairs are not as many observations.
    worth = pairs.stands_for * min(len(pairs.source) / pairs.stands_for.sum(), 1)
    _weigh_title(design, weights, rows, by_codes, worth)
    return weights


def _weigh_columns(design: Design, weights: Floats, alike: Floats, strangers: Floats) -> float:
    """Sets the supporting columns' weights. Gives the share of matches among alike titles."""
    lists = design.names(lambda each: each.supporting and _accumulates(each))
    names = []
    for name in design.names(lambda each: each.supporting and not _accumulates(each)):
        if alike[:, design.columns(name)].sum() >= MIN_PAIRS:
            names.append(name)

    def weigh(names: list[str], matches: Floats, namesakes: Floats) -> None:
        for columns in map(design.columns, names):
            # Namesakes may share a column, such as the artist, and it then says less.
            others = smoothed_shares(strangers[columns]) + namesakes[columns] / (
                namesakes[columns].sum() + MIN_PAIRS
            )
            weights[columns] = _level_bits(matches[columns], others)

    weigh(names, alike.sum(axis=0), 0 * strangers)
    telling = [name for name in names if np.ptp(weights[design.columns(name)]) > TELLING_BITS]
    chances = _chance_of_no_namesake(
        [alike[:, design.columns(name)] for name in telling], len(alike)
    )
    matches, namesakes = chances @ alike, (1 - chances) @ alike
    weigh(names, matches, namesakes)

    single = design.mask(names)
    weights[single] = _discounted(weights[single].clip(-COLUMN_BITS, COLUMN_BITS))
    weigh(lists, matches, namesakes)
    weights[design.mask(lists)] = weights[design.mask(lists)].clip(0, LIST_BITS)
    return float(chances.sum() + 1) / (len(chances) + 1)


def _chance_of_no_namesake(columns: list[Floats], count: int) -> Floats:
    """For pairs with alike titles. Each column has a row for each pair, with 1 at its level.

    Two kinds of pair are fitted, and kept only if they explain the pairs clearly better than one.
    """
    if len(columns) < 2:  # With one, a namesake cannot be told from a match with a slip.
        return np.ones(count)

    def likelihood(chances: Floats) -> Floats:
        """Of each pair, as one of the kind that has these members."""
        bits = sum(levels @ np.log2(smoothed_shares(chances @ levels)) for levels in columns)
        return np.asarray(chances.mean() * np.exp2(bits))

    differences = np.sum([levels[:, -1] for levels in columns], axis=0)
    chances = chance(2 * (differences.mean() - differences))
    for _ in range(2 * ROUNDS):
        as_match, as_namesake = likelihood(chances), likelihood(1 - chances)
        chances = as_match / (as_match + as_namesake)
    gain = np.log2((as_match + as_namesake) / likelihood(np.ones(count))).mean()
    return chances if gain >= NAMESAKE_GAIN else np.ones(count)


def _discounted(bits: Floats) -> Floats:
    """Related records agree on many columns at once, so agreement counts half."""
    return np.minimum(bits, bits / 2)


def _accumulates(comparison: Comparison) -> bool:
    """One entity's records may have different co-authors or sites, so these only ever add."""
    return comparison.levels[0].test.startswith(("shared", "km"))


def _tells_variants(comparison: Comparison) -> bool:
    return any(level.test == "compatible" for level in comparison.levels)


def _level_bits(matches: Floats, strangers: Floats) -> Floats:
    """A comparison's weights, in order, from how often matches and strangers reach each level."""
    count = len(matches)
    if matches.sum() < 1:
        return np.zeros(count)
    as_many = strangers * matches.sum() / strangers.sum()
    in_order = list(pairwise(range(count)))
    return logistic(
        np.eye(count), matches, as_many, np.zeros(count), np.full(count, 4.0), 0, in_order
    )


def _weigh_title(
    design: Design, weights: Floats, rows: Floats, by_codes: Floats, worth: Floats
) -> None:
    """Expectation-maximization of the title's slope and cutoff, with the other weights held."""
    title, start, spread = rows[:, _TITLE], weights[_TITLE], design.spread[_TITLE]
    others = rows @ weights - title @ start
    possible: Mask = (rows[:, SIMILARITY] >= UNRELATED) | (by_codes >= CODE_BITS)
    # Two sizes of a product are told apart anyway, so they do not count against alike titles.
    # Different model numbers partly do, since many records lack one.
    variants = design.mask(design.names(_tells_variants))
    explained = (by_codes + rows[:, variants] @ weights[variants]) / 2
    for _ in range(ROUNDS):
        yes = possible * chance(title @ weights[_TITLE] + others)
        weights[_TITLE] = logistic(
            title, worth * yes, worth * (1 - yes), start, spread, explained, guess=weights[_TITLE]
        )
