import numpy as np
import pandas as pd
import pytest
from scipy import stats

import elliptope as el

pytest.importorskip("sklearn")
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from elliptope.sklearn import CorrelationMLE

DATA = np.random.default_rng(0).multivariate_normal([1, 2, 3], 4 * (0.5 + 0.5 * np.eye(3)), size=200)


@parametrize_with_checks([CorrelationMLE(), CorrelationMLE(mean=0, sd=1, check_scale=False)])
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


def test_a_mean_without_an_sd_is_refused():
    with pytest.raises(el.InputError, match="both mean and sd"):
        CorrelationMLE(mean=0).fit(DATA)
