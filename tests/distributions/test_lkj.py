import numpy as np
import pandas as pd
import pytest
from baselines import numpy_lkj
from scipy import stats
from support import FALSE_ALARM, assert_valid, same_law, upper

import elliptope as el


def entries_fit(draws, eta):
    shape = eta - 1 + draws.shape[-1] / 2
    pvalues = stats.ks_1samp(upper(draws), stats.beta(shape, shape, loc=-1, scale=2).cdf, method="asymp").pvalue
    return pvalues.min() > FALSE_ALARM / len(pvalues)


@pytest.mark.parametrize(("dim", "eta"), [(2, 1.0), (3, 0.3), (5, 0.5), (10, 3.0)])
def test_every_entry_has_its_beta_law(dim, eta):
    draws = el.LKJ(dim, eta).sample(40_000, rng=7)
    assert entries_fit(draws, eta)
    assert not entries_fit(draws, eta + 0.2 * (eta - 1 + dim / 2))


@pytest.mark.parametrize(("dim", "eta"), [(3, 0.01), (6, 1.0), (40, 2.5)])
def test_the_determinant_is_a_product_of_betas(dim, eta):
    diagonals = np.einsum("nii->ni", el.LKJ(dim, eta).sample_cholesky(20_000, rng=8))
    assert diagonals.min() > 0

    def pvalue(eta):
        rows, rng = np.arange(1, dim), np.random.default_rng(9)
        logs = [
            stats.loggamma.rvs(c, size=(20_000, dim - 1), random_state=rng)
            for c in (eta + rows[::-1] / 2 - 0.5, rows / 2)
        ]
        return stats.ks_2samp(2 * np.log(diagonals).sum(axis=1), (logs[0] - np.logaddexp(*logs)).sum(axis=1)).pvalue

    assert pvalue(eta) > FALSE_ALARM
    assert pvalue(1.15 * eta) < FALSE_ALARM


def test_eta_1_is_uniform_among_valid_matrices():
    candidates = np.triu(np.random.default_rng(1).uniform(-1, 1, (150_000, 4, 4)), 1)
    candidates += candidates.mT + np.eye(4)
    valid = candidates[np.linalg.eigvalsh(candidates)[:, 0] > 0]
    assert same_law(el.LKJ(4).sample(30_000, rng=2), valid)
    assert not same_law(el.LKJ(4, 1.1).sample(30_000, rng=2), valid)
    assert np.exp(-el.LKJ(4).logpdf(np.eye(4))) == pytest.approx(32 * np.pi**2 / 27)


@pytest.mark.parametrize("rank", [1, 2, 4, 7])
def test_gram_matches_explicit_unit_vectors(rank):
    vectors = np.random.default_rng(3).standard_normal((30_000, 4, rank))
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    law = el.Gram(4, rank)
    draws = law.sample(30_000, rng=4)
    assert_valid(draws)
    assert same_law(draws, vectors @ vectors.mT)
    assert not same_law(el.Gram(4, rank + 1).sample(30_000, rng=4), vectors @ vectors.mT)
    np.testing.assert_allclose(draws.var(axis=0), law.var(), atol=0.01)


@pytest.mark.parametrize("dim", [2, 5, 20])
def test_the_density_is_normalised(dim):
    draws = numpy_lkj(dim, 40_000, np.random.default_rng(5), eta=2.0)
    ratios = np.exp(el.LKJ(dim, 2.3).logpdf(draws) - el.LKJ(dim, 2.0).logpdf(draws))
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    change = el.LKJ(dim, 2.3).logpdf(draws[:9]) - el.LKJ(dim, 2.3).logpdf(np.eye(dim))
    np.testing.assert_allclose(change, 1.3 * np.linalg.slogdet(draws[:9])[1])


def test_the_density_of_two_variables_is_a_beta():
    expected = stats.beta(0.7, 0.7, loc=-1, scale=2).logpdf(0.3)
    assert el.LKJ(2, 0.7).logpdf([[1, 0.3], [0.3, 1]]) == pytest.approx(expected)
    assert el.Gram(2, 3).logpdf([[1, 0.3], [0.3, 1]]) == pytest.approx(np.log(0.5))
    assert el.LKJ(1).logpdf([[1]]) == 0


@pytest.mark.parametrize("dim", [3, 20])
@pytest.mark.parametrize("eta", [0.5, 1, 2])
def test_the_density_is_zero_outside_the_support(dim, eta):
    identity = np.eye(dim)
    outside = [np.ones((dim, dim)), 1.6 * identity - 0.6, 2 * identity, identity + np.eye(dim, k=1) / 9]
    densities = el.LKJ(dim, eta).logpdf(np.array([*outside, identity]))
    assert np.all(densities[:-1] == -np.inf)
    assert np.isfinite(densities[-1])


def test_moments_carry_labels():
    law = el.LKJ(["x", "y"], 2)
    pd.testing.assert_frame_equal(law.var(), pd.DataFrame([[0, 0.2], [0.2, 0]], ["x", "y"], ["x", "y"]))
    assert np.array_equal(law.mean(), np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: el.LKJ(3, 0), "eta must be positive"),
        (lambda: el.LKJ(3, np.nan), "eta must be a finite number"),
        (lambda: el.Gram(3, 0), "rank must be at least 1"),
        (lambda: el.Gram(3, 2).logpdf(np.eye(3)), "singular"),
        (lambda: el.LKJ(3).logpdf(np.eye(4)), "4 variables"),
        (lambda: el.LKJ(2).logpdf([[1, np.nan], [np.nan, 1]]), r"no value at \(0, 1\)"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(el.InputError, match=message):
        call()
