import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elliptope as el

pytest.importorskip("sklearn")
from sklearn.covariance import EmpiricalCovariance
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from elliptope.sklearn import CorrelationMLE

DATA = np.random.default_rng(0).multivariate_normal([1, 2, 3], 4 * (0.5 + 0.5 * np.eye(3)), size=200)


@parametrize_with_checks(
    [CorrelationMLE(), CorrelationMLE(copula=False), CorrelationMLE(mean=0, sd=1, check_scale=False)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_known_margins_align_by_label_and_score_is_the_gaussian_density():
    frame = pd.DataFrame(DATA, columns=list("abc"))
    model = CorrelationMLE(mean={"c": 3, "a": 1, "b": 2}, sd=2).fit(frame)
    assert np.allclose(model.correlation_, el.fit(DATA, mean=[1, 2, 3], sd=2).matrix, atol=1e-12)
    expected = stats.multivariate_normal(cov=model.correlation_).logpdf((DATA[:50] - [1, 2, 3]) / 2).mean()
    assert model.score(frame[:50]) == pytest.approx(expected)


def test_copula_scores_its_training_data_as_the_fit_does_and_new_data_finitely():
    data = DATA.round(1)
    assert CorrelationMLE().fit(data).score(data) == pytest.approx(el.fit_copula(data).loglik / len(data))
    assert np.isfinite(cross_val_score(CorrelationMLE(), data)).all()


def test_a_gaussian_fit_has_a_covariance_and_a_copula_has_none():
    model, plain = CorrelationMLE(copula=False).fit(DATA), EmpiricalCovariance().fit(DATA)
    for name in ("location_", "covariance_", "precision_"):
        assert np.allclose(getattr(model, name), getattr(plain, name))
        assert not hasattr(CorrelationMLE().fit(DATA), name)
    assert model.score(DATA[:50]) == pytest.approx(plain.score(DATA[:50]))


@pytest.mark.parametrize("options", [{}, {"family": "t"}, {"copula": False}, {"sd": 2}, {"mean": [1, 2, 3]}])
def test_gaps_are_fitted_and_scored(options):
    data = np.where(np.random.default_rng(1).random(DATA.shape) < 0.2, np.nan, DATA)
    model = CorrelationMLE(**options).fit(data)
    assert model.score(data) == pytest.approx(model.result_.loglik / len(data))
    assert np.isfinite(cross_val_score(model, data)).all()
    assert hasattr(model, "df_") == ("family" in options)


def test_graphs_shrinkage_and_ordered_categoricals_reach_the_fit():
    path = np.eye(3, k=1) + np.eye(3, k=-1)
    assert CorrelationMLE(copula=False, graph=path, precision=True).fit(DATA).precision_[0, 2] == pytest.approx(0)
    frame = pd.DataFrame(DATA, columns=list("abc")).assign(a=lambda d: pd.qcut(d.a, 3, ["low", "mid", "high"]))
    model = CorrelationMLE(shrinkage=0.2).fit(frame)
    assert np.allclose(model.correlation_, 0.8 * el.fit_copula(frame).matrix + 0.2 * np.eye(3))
    assert (model.shrinkage_, list(model.feature_names_in_)) == (0.2, list("abc"))


@pytest.mark.parametrize("options", [{"copula": True, "sd": 1}, {"copula": False, "family": "t"}])
def test_options_of_the_other_kind_of_fit_are_refused(options):
    with pytest.raises(el.InputError, match="one kind or the other"):
        CorrelationMLE(**options).fit(DATA)
