import numpy as np
import pytest

from stream_dq.learn.model.blocking import LikelyMatches, Piece, Trial
from stream_dq.learn.model.key_choice import choose_keys


def keys_for(records, found_by_email):
    """Each entity has two records. The street finds them all, and another entity with each."""
    numbers = np.arange(records)
    entities = numbers // 2 + 1
    codes = {
        "email": np.where(numbers < records * found_by_email, entities, 0),
        "street": entities // 2 + 1,
    }
    trials = [Trial([Piece(name, frozenset([name]))], [each]) for name, each in codes.items()]
    ones = np.ones(records // 2)
    matches = LikelyMatches(numbers[::2], numbers[1::2], ones, ones)
    return choose_keys(trials, matches, numbers % 2 == 0, records, max_block=30)


@pytest.mark.parametrize(
    ("records", "found_by_email", "keys", "found"),
    [
        (100_000, 0.995, ["email"], 0.995),
        (100_000, 0.97, ["street"], 1),
        # A small file gets the tight key too, which still serves when the file has grown.
        (30_000, 0.995, ["email", "street"], 1),
        (10_000, 0.995, ["email", "street"], 1),
        (1_000_000, 0.97, ["email"], 0.97),
    ],
)
def test_the_larger_the_file_the_more_a_loose_key_must_find(records, found_by_email, keys, found):
    assert keys_for(records, found_by_email) == (keys, pytest.approx(found, abs=1e-4))


def test_keys_allow_for_two_errors_though_no_match_of_the_sample_has_them():
    pairs = np.arange(900)
    trials = []
    for at, name in enumerate(["phone", "email", "born"]):
        second = np.where(pairs % 6 == at, pairs + 1000, pairs)
        trials.append(Trial([Piece(name, frozenset([name]))], [np.append(pairs, second) + 1]))
    ones = np.ones(len(pairs))
    matches = LikelyMatches(pairs, pairs + len(pairs), ones, ones)
    keys, found = choose_keys(trials, matches, np.arange(1800) < 900, 1800, 30)
    assert (sorted(keys), found) == (["born", "email", "phone"], 1)
