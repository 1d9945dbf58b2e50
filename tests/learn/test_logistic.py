import numpy as np
import pytest

from stream_dq.learn.model.logistic import logistic

LEVELS = np.eye(3)
VAGUE = np.zeros(3), np.full(3, 100.0)


def test_it_recovers_each_levels_odds():
    yes, no = np.array([800.0, 200, 100]), np.array([100.0, 400, 100])
    assert logistic(LEVELS, yes, no, *VAGUE) == pytest.approx([3, -1, 0], abs=0.01)


def test_levels_that_come_out_of_order_are_pooled():
    yes, no = np.array([800.0, 100, 100]), np.array([100.0, 300, 100])
    weights = logistic(LEVELS, yes, no, *VAGUE, ordered=[(0, 1), (1, 2)])
    assert weights == pytest.approx([3, -1, -1], abs=0.01)
