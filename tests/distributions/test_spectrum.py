import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import assert_valid, same_law

import elliptope as el

WEIGHTS = st.lists(st.sampled_from([0, 1, 1 + 1e-15, 1e-300]) | st.floats(0, 1e3), min_size=1, max_size=30)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(WEIGHTS.filter(lambda weights: sum(weights) > 1e-3), st.booleans(), st.integers(0, 2**32))
def test_draws_are_valid_and_have_the_eigenvalues(weights, perron, seed):
    eigenvalues = np.array(weights) / np.mean(weights)
    draws = el.Spectrum(eigenvalues, perron=perron).sample(4, rng=seed)
    assert_valid(draws)
    assert np.abs(np.linalg.eigvalsh(draws) - np.sort(eigenvalues)).max() < 1e-12


@pytest.mark.parametrize("dim", [2, 5, 200])
def test_perron_makes_the_leading_eigenvector_positive(dim):
    eigenvalues = np.arange(1, dim + 1) ** -1.5
    eigenvalues /= eigenvalues.mean()
    values, vectors = np.linalg.eigh(el.Spectrum(eigenvalues, perron=True).sample(2000 // dim, rng=0))
    assert np.abs(values[:, ::-1] - eigenvalues).max() < 1e-11
    assert np.all(vectors[..., -1] * vectors[:, :1, -1] > 0)


def test_the_law_is_scipy_s_with_the_variables_shuffled():
    eigenvalues, rng = [2.2, 1.2, 0.6, 0.0], np.random.default_rng(0)
    theirs = np.array([stats.random_correlation.rvs(eigenvalues, random_state=rng) for _ in range(4000)])
    shuffled = np.array([matrix[np.ix_(*[rng.permutation(4)] * 2)] for matrix in theirs])
    law = el.Spectrum(eigenvalues)
    draws = law.sample(100_000, rng=1)
    assert same_law(draws, shuffled)
    assert not same_law(draws, theirs)
    np.testing.assert_allclose(draws.mean(axis=0), law.mean(), atol=0.007)
    np.testing.assert_allclose(draws.var(axis=0), law.var(), rtol=0.015)


@pytest.mark.parametrize(
    "eigenvalues", [[2.33, 0.33, 0.33], [1.6667, 0.6667, 0.6667], [2, 1 + 1e-9, -1e-15], np.float32([2.1, 0.6, 0.3])]
)
def test_a_sum_that_is_off_by_rounding_is_made_exact(eigenvalues):
    law = el.Spectrum(eigenvalues)
    assert law.eigenvalues.sum() == pytest.approx(3, abs=1e-14)
    np.testing.assert_allclose(law.eigenvalues, eigenvalues, atol=0.01)


@pytest.mark.parametrize(
    ("eigenvalues", "error", "cause"),
    [
        ([2, 1, 1], el.InfeasibleError, "3, but these sum to 4"),
        ([1.5, 1.0, 0.6], el.InfeasibleError, "sum to 3.1"),
        ([2.3333, 0.3333, 0.3233], el.InfeasibleError, "sum to 2.9899"),
        ([1e308, 1e308], el.InfeasibleError, "sum to inf"),
        ([2.1, -0.1], el.InfeasibleError, "negative"),
        ([1, np.nan], el.InputError, "finite"),
        ([], el.InputError, "one number per variable"),
        (np.eye(2), el.InputError, "one number per variable"),
    ],
)
def test_impossible_spectra_are_refused(eigenvalues, error, cause):
    with pytest.raises(error, match=cause):
        el.Spectrum(eigenvalues)
