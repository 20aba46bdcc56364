import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import elliptope as el

CONVERSIONS = [el.from_covariance, el.from_kendall, el.from_spearman]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.lists(st.floats(1e-100, 1e100), min_size=2, max_size=6))
def test_conversions_round_trip(seed, spreads):
    matrix = np.corrcoef(np.random.default_rng(seed).standard_normal((len(spreads), 9)))
    np.fill_diagonal(matrix, 1)
    inputs = [matrix * np.outer(spreads, spreads), 2 / np.pi * np.arcsin(matrix), 6 / np.pi * np.arcsin(matrix / 2)]
    for convert, given_matrix in zip(CONVERSIONS, inputs, strict=True):
        result = convert(given_matrix)
        np.testing.assert_allclose(result, matrix, atol=1e-14)
        assert np.array_equal(result, result.T)
        assert (result.diagonal() == 1).all()


def test_rank_coefficients_of_gaussian_data_give_its_correlation():
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 200_000).T
    for convert, measure in ((el.from_kendall, stats.kendalltau), (el.from_spearman, stats.spearmanr)):
        rank = measure(x, np.exp(y)).statistic
        assert abs(convert([[1, rank], [rank, 1]])[0, 1] - 0.6) < 0.006 < abs(rank - 0.6)


@pytest.mark.parametrize("convert", CONVERSIONS)
def test_labels_gaps_ends_and_stacks(convert):
    values = np.array([[1, -1, np.nan], [-1, 1, 1], [np.nan, 1, 1]])
    frame = pd.DataFrame(values, list("abc"), list("abc"))
    pd.testing.assert_frame_equal(convert(frame.iloc[::-1]), frame, check_exact=True)
    np.testing.assert_array_equal(convert(np.stack([values, np.eye(3)])), [values, np.eye(3)])


def test_a_covariance_is_not_repaired():
    assert el.from_covariance([[4, 6], [6, 4]])[0, 1] == 1.5
    assert el.from_covariance([[3, 3], [3, 3]])[0, 1] == 1


@pytest.mark.parametrize(
    ("convert", "matrix", "cause"),
    [
        (el.from_covariance, [[1, 0], [0, 0]], r"positive and finite, but \(1, 1\) is 0"),
        (el.from_covariance, [[np.nan, 0], [0, 1]], "positive and finite"),
        (el.from_covariance, [[1, np.inf], [np.inf, 1]], "infinite"),
        (el.from_covariance, [[4e-9, 1e-9], [-1e-9, 4e-9]], "not symmetric"),
        (el.from_kendall, [[1, 1.5], [1.5, 1]], "between -1 and 1"),
        (el.from_spearman, [[2, 0], [0, 2]], "diagonal"),
    ],
)
def test_bad_input(convert, matrix, cause):
    with pytest.raises(el.InputError, match=cause):
        convert(matrix)
