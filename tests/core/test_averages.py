import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import elliptope as el


@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (1, 2, 3, 4), (1, 9, 2, 1), (3, 7)])
def test_the_lowest_average_is_that_of_a_semidefinite_program(weights):
    pairs = np.triu(np.outer(weights, weights), 1)
    matrix = cp.Variable(pairs.shape, PSD=True)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.multiply(pairs, matrix)) / pairs.sum()), [cp.diag(matrix) == 1])
    assert el.average_bounds(len(weights), weights) == pytest.approx((problem.solve("CLARABEL"), 1), abs=1e-7)


def test_weights_align_with_the_labels_of_the_matrix():
    frame = pd.DataFrame([[1, 0.1, 0.2], [0.1, 1, 0.6], [0.2, 0.6, 1]], list("abc"), list("abc"))
    expected = (2 * 0.1 + 3 * 0.2 + 6 * 0.6) / 11
    assert el.average_correlation(frame.iloc[::-1], {"c": 3, "b": 2, "a": 1}) == pytest.approx(expected)
    assert el.average_correlation(np.tile(frame, (2, 5, 1, 1)), [1, 2, 3]) == pytest.approx(np.full((2, 5), expected))
    with pytest.raises(el.InputError, match="has labels"):
        el.average_correlation(frame.to_numpy(), {"c": 3, "b": 2, "a": 1})


def test_a_gap_is_not_a_zero():
    with pytest.raises(el.InputError, match=r"no value at \(0, 1\)"):
        el.average_correlation([[1, np.nan], [np.nan, 1]])


def test_the_aggregate_aligns_signed_weights_and_takes_stacks():
    frame = pd.DataFrame([[1, 0.1, 0.2], [0.1, 1, 0.6], [0.2, 0.6, 1]], list("abc"), list("abc"))
    assert el.aggregate(frame, {"c": -3, "b": 2, "a": 0}) == pytest.approx(np.sqrt(13 - 12 * 0.6))
    assert el.aggregate([np.eye(2), np.ones((2, 2))], [3e200, 4e200]) == pytest.approx([5e200, 7e200])
    assert el.aggregate(np.ones((3, 3)), [0.1, 0.2, -0.3]) < 1e-8


def test_the_aggregate_refuses_a_negative_variance_and_a_missing_weight():
    with pytest.raises(el.InputError, match="Repair it with nearest"):
        el.aggregate(1.9 * np.eye(3) - 0.9, [1, 1, 1])
    with pytest.raises(el.InputError, match="variable 1 has nan"):
        el.aggregate(np.eye(2), [1, np.nan])
