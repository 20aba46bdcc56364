import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import assert_valid, same_law

import elliptope as el

CENTER = np.array([[1, 0.8, -0.3], [0.8, 1, 0], [-0.3, 0, 1]])


def sample_correlations(center, observations, count):
    data = np.random.default_rng(0).multivariate_normal(np.zeros(len(center)), center, (count, observations))
    data -= data.mean(axis=1, keepdims=True)
    data /= np.linalg.norm(data, axis=1, keepdims=True)
    return data.mT @ data


@pytest.mark.parametrize(("dim", "df"), [(3, 2), (3, 6), (14, 4), (14, 15)])
def test_draws_are_sample_correlations_of_one_more_observation_than_df(dim, df):
    center = el.LKJ(dim).sample(rng=dim)
    draws = el.Around(center, df).sample(20_000, rng=1)
    assert same_law(draws, sample_correlations(center, df + 1, 20_000))
    assert not same_law(draws, sample_correlations(center, df + 2, 20_000))


def test_fractional_df_matches_scipy_s_wishart():
    scatter = stats.wishart(3.5, CENTER).rvs(10_000, random_state=0)
    scales = np.sqrt(np.einsum("nii->ni", scatter))
    assert same_law(el.Around(CENTER, 3.5).sample(10_000, rng=1), scatter / scales[:, None] / scales[..., None])


@pytest.mark.parametrize("df", [1, 2, 2.5, 12, 39.9, 40, 400])
def test_the_mean_and_variance_match_the_draws(df):
    center = np.array([[1, 0.97, -0.3], [0.97, 1, -0.2], [-0.3, -0.2, 1]])
    law = el.Around(center, df)
    draws = law.sample(200_000, rng=2)
    for values, exact in ((draws, law.mean()), ((draws - law.mean()) ** 2, law.var())):
        assert np.all(np.abs(values.mean(axis=0) - exact) <= 4.5 * values.std(axis=0) / np.sqrt(len(draws)))


def test_every_panel_of_a_large_matrix_gathers_around_the_center():
    center = el.LKJ(150).sample(rng=0)
    law = el.Around(center, 1e6)
    errors = (law.sample(rng=1) - center)[np.triu_indices(150, 1)] / np.sqrt(law.var()[np.triu_indices(150, 1)])
    assert np.abs(errors).max() < 5.5
    assert errors.std() == pytest.approx(1, abs=0.06)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.integers(1, 20), st.integers(1, 25), st.integers(1, 30) | st.floats(20, 1e90), st.integers(0, 2**32))
def test_any_center_even_a_singular_one_gives_valid_draws_of_the_right_rank(dim, rank, df, seed):
    law = el.Around(el.Gram(dim, rank).sample(rng=seed), df)
    draws, factors = law.sample(3, rng=seed), law.sample_cholesky(3, rng=seed)
    assert_valid(draws)
    np.testing.assert_allclose(factors @ factors.mT, draws, atol=1e-12)
    assert np.all(np.linalg.matrix_rank(draws, tol=1e-9) <= min(rank, df))
    assert np.isfinite([law.mean(), law.var()]).all()


def test_labels_survive_and_align():
    law = el.Around(pd.DataFrame(CENTER, list("xyz"), list("xyz")).loc[list("zxy")], 10)
    assert law.labels == tuple("xyz")
    assert np.array_equal(law.center, CENTER)
    assert 0.7 < law.mean().loc["x", "y"] < 0.8


@pytest.mark.parametrize(
    ("center", "df", "cause"),
    [
        (2 * np.eye(3) - 1, 5, "smallest eigenvalue is -1.*nearest"),
        (2 * CENTER, 5, "from_covariance"),
        (np.where(CENTER == 0, np.nan, CENTER), 5, "complete"),
        (CENTER, 1.5, "above 2.*whole number"),
        (CENTER, 0, "positive"),
    ],
)
def test_bad_arguments_are_refused(center, df, cause):
    with pytest.raises(el.InputError, match=cause):
        el.Around(center, df)


def test_an_array_can_be_given_labels():
    assert el.Around(np.eye(2), 5, labels=["a", "b"]).mean().columns.tolist() == ["a", "b"]
    with pytest.raises(el.InputError, match="the 2 variables"):
        el.Around(np.eye(2), 5, labels=["a"])
