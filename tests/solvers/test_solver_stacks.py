import numpy as np
import pandas as pd
import pytest
from projection_oracle import random_target, random_valid
from support import assert_valid

import elliptope as el


def mixed(dim, count=12):
    """Invalid, valid, singular and far-off matrices, and one with a gap."""
    rng = np.random.default_rng(dim)
    stack = np.array([random_target(dim, rng) for _ in range(count)])
    stack[1], stack[2], stack[3] = random_valid(dim, 2 * dim, rng), random_valid(dim, 2, rng), 1
    stack[4] = np.where(np.eye(dim), 1, 500 * stack[4])
    if dim > 2:
        stack[5, 0, 1] = stack[5, 1, 0] = np.nan
    return stack


@pytest.mark.parametrize("dim", [1, 2, 3, 10, 34])
@pytest.mark.parametrize("options", [{}, {"min_eigenvalue": 0.1}, {"min_eigenvalue": 0}, {"upper": 0.5}])
def test_nearest_agrees_with_a_loop(dim, options):
    stack = mixed(dim)
    found, each = el.nearest(stack.reshape(3, 4, dim, dim), **options), [el.nearest(one, **options) for one in stack]
    assert_valid(found.matrix)
    assert np.linalg.eigvalsh(found.matrix).min() >= options.get("min_eigenvalue", 0) - 1e-12
    assert found.distance.shape == found.method.shape == found.attempts.shape == (3, 4)
    np.testing.assert_allclose(found.matrix.reshape(stack.shape), [one.matrix for one in each], atol=1e-6)
    np.testing.assert_allclose(found.distance.ravel(), [one.distance for one in each], atol=1e-6)
    np.testing.assert_allclose(found.dual[0, 0], each[0].dual, atol=1e-6)
    assert found.duality_gap[0, 0] < 1e-5


def test_valid_matrices_come_back_unchanged():
    stack = el.LKJ(5).sample(20, rng=0)
    found = el.nearest(stack)
    np.testing.assert_array_equal(found.matrix, stack)
    assert set(found.method) == {"none"}


@pytest.mark.parametrize("dim", [1, 3, 10])
def test_diagnose_agrees_with_a_loop(dim):
    stack = mixed(dim)
    found = el.diagnose(stack.reshape(2, 6, dim, dim))
    for at, one in zip(np.ndindex(2, 6), map(el.diagnose, stack), strict=True):
        for name in ("valid", "singular", "ill_conditioned", "conflict", "dependent", "gaps"):
            assert getattr(found, name)[at] == getattr(one, name)
        np.testing.assert_allclose(found.eigenvalues[at], one.eigenvalues, atol=1e-9)


def test_an_empty_stack():
    assert el.nearest(np.empty((0, 3, 3))).distance.shape == el.diagnose(np.empty((0, 3, 3))).valid.shape == (0,)


@pytest.mark.parametrize("covariance", [False, True])
def test_rolling_windows_keep_their_form(covariance):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.standard_normal((60, 5)), columns=list("abcde")).mask(rng.random((60, 5)) < 0.2)
    rolling = data.rolling(12, min_periods=3)
    windows = rolling.cov() if covariance else rolling.corr()
    with pytest.raises(el.InputError, match=r"Matrix 0 of target has no values.*dropna"):
        el.nearest(windows, covariance=covariance)
    windows = windows.loc[11:]
    repaired = el.nearest(windows, covariance=covariance).matrix
    assert repaired.index.equals(windows.index)
    pd.testing.assert_frame_equal(
        repaired.loc[40], el.nearest(windows.loc[40], covariance=covariance).matrix, atol=1e-6
    )
    if not covariance:
        assert el.diagnose(repaired).valid.all()
        assert set(sum(el.diagnose(windows).conflict, ())) == set("abcde")
    with pytest.raises(el.InputError, match="whole matrices"):
        el.nearest(windows.iloc[1:])


def test_an_error_names_its_matrix():
    with pytest.raises(el.InfeasibleError, match="Matrix 0 of the stack: average") as caught:
        el.nearest(mixed(3), average=-0.9)
    assert caught.value.attainable == pytest.approx((-0.5, 1), abs=1e-4)
