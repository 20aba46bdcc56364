import numpy as np
import pytest
from margins import coverage, equicorrelated, tables
from scipy import special, stats

import elliptope as el

TRUTH = equicorrelated(4, 0.5)


def student(shape, df, seed, gaps=0.0):
    return tables(TRUTH, shape, seed, gaps=gaps) / np.sqrt(np.random.default_rng(seed + 1).chisquare(df, (*shape, 1)))


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("df", [2, 6])
def test_the_degrees_of_freedom_and_the_matrix_are_found(df, gaps):
    result = el.fit_copula(np.arctan(student((20, 1000), df, 0, gaps)), family="t")
    assert np.median(result.df) == pytest.approx(df, rel=0.1)
    assert np.abs(result.matrix.mean(axis=0) - TRUTH).max() < 0.025


def test_intervals_cover():
    assert 0.93 < coverage(el.fit_copula(student((250, 300), 4, 1), family="t"), TRUTH).mean() < 0.97


def test_the_likelihood_is_scipys_and_no_other_df_is_clearly_better():
    data = student((2000,), 5, 2)
    result, shares = el.fit_copula(data, family="t"), stats.rankdata(data, axis=0) / 2001

    def loglik(df):
        values = stats.t(df).ppf(shares)
        copula = (
            stats.multivariate_t(shape=result.matrix, df=df).logpdf(values).sum() - stats.t(df).logpdf(values).sum()
        )
        return copula + stats.norm.logpdf(special.ndtri(shares)).sum()

    assert result.loglik == pytest.approx(loglik(result.df), abs=1e-4)
    assert max(map(loglik, np.linspace(3, 8, 21))) < result.loglik + 0.1
    assert result.loglik > el.fit_copula(data).loglik + 20


def test_gaussian_data_give_many_degrees_of_freedom():
    data = tables(TRUTH, 5000, 3)
    result = el.fit_copula(data, family="t")
    assert result.df > 50
    assert np.allclose(result.matrix, el.fit_copula(data).matrix, atol=2e-3)
