import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FALSE_ALARM

import elliptope as el

MATRIX = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]])


def test_observations_are_gaussian_with_the_given_covariance():
    data = el.simulate(MATRIX, 200_000, rng=1)
    np.testing.assert_allclose(np.cov(data.T), MATRIX, atol=0.012)
    distances = np.einsum("ni,ij,nj->n", data, np.linalg.inv(MATRIX), data)
    assert stats.kstest(distances, stats.chi2(3).cdf).pvalue > FALSE_ALARM
    assert len(np.unique(data)) == data.size
    assert np.array_equal(data, el.simulate(MATRIX, 200_000, rng=1, workers=1))


@pytest.mark.parametrize("n", [7, 500, 30_000])
@pytest.mark.parametrize("rank", [2, 9])
def test_exact_data_has_the_target_as_its_sample_covariance(n, rank):
    matrices = el.Gram(6, rank).sample((2, 30_000 // n), rng=2)
    data = el.simulate(matrices, n, rng=3, exact=True, autocorrelation=0.5)
    assert data.shape == (2, 30_000 // n, n, 6)
    np.testing.assert_allclose(data.mean(axis=-2), 0, atol=1e-12)
    np.testing.assert_allclose(data.mT @ data / (n - 1), matrices, rtol=0, atol=1e-12)


def test_a_precision_matrix_is_inverted():
    data = el.simulate(MATRIX, 50, rng=4, precision=True, exact=True)
    np.testing.assert_allclose(np.linalg.inv(np.cov(data.T)), MATRIX, atol=1e-12)


def test_autocorrelated_rows_are_stationary_from_the_first():
    data = el.simulate(np.tile(MATRIX, (60_000, 1, 1)), 3, rng=5, autocorrelation=0.7)
    lags = 0.7 ** np.abs(np.subtract.outer(range(3), range(3)))
    np.testing.assert_allclose(np.cov(data.reshape(-1, 9).T), np.kron(lags, MATRIX), atol=0.025)


def test_labels_become_columns():
    frame = pd.DataFrame(MATRIX, list("abc"), list("abc"))
    data = el.simulate(frame.iloc[::-1], 20, rng=6, exact=True)
    pd.testing.assert_frame_equal(data.corr(), frame)
    assert el.simulate(frame, 0).shape == (0, 3)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([MATRIX, 1.9 * np.eye(3) - 0.9], {}, "matrix 1 is not a valid.*nearest"),
        (4 * MATRIX, {}, "from_covariance"),
        (np.ones((2, 2)), {"precision": True}, "singular"),
        (MATRIX, {"exact": True}, "at least 4"),
        (MATRIX, {"autocorrelation": 1}, "below 1"),
    ],
)
def test_bad_input_names_its_cause(matrix, options, message):
    with pytest.raises(el.InputError, match=message):
        el.simulate(matrix, 3, **options)
