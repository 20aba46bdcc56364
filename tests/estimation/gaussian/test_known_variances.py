"""The estimate against its optimality conditions, independent searches and simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from margins import equicorrelated
from scipy import special, stats
from support import assert_valid, upper

import elliptope as el
from elliptope.estimation.gaussian.ascent import Landscape
from elliptope.estimation.gaussian.proof import proves_global
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, climb_stack
from elliptope.estimation.likelihood import derivatives

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def draw(truth, n, rng, shape=()):
    return rng.standard_normal((*shape, n, len(truth))) @ np.linalg.cholesky(truth).T


def sample_moments(dim, n, seed):
    rng = np.random.default_rng(seed)
    data = draw(np.atleast_2d(np.corrcoef(rng.standard_normal((dim, dim + 5)))), n, rng)
    return data.T @ data / n


def assert_maximum(matrix, moments):
    assert_valid(matrix)
    multipliers = np.linalg.solve(matrix**2, moments.diagonal() - 1)
    assert np.abs(matrix + matrix * multipliers @ matrix - moments).max() < 1e-8
    if 1 < len(matrix) <= 20:
        curvatures = np.linalg.eigvalsh(derivatives(matrix, moments)[1])
        assert curvatures[-1] <= 1e-12 * max(1e4, -curvatures[0])


@pytest.mark.parametrize(("dim", "n"), [(1, 2), (2, 2), (5, 5), (8, 9), (14, 300), (15, 15), (20, 25), (80, 1600)])
def test_the_estimate_is_a_maximum_and_beats_the_sample_correlation(dim, n):
    moments = sample_moments(dim, n, seed=dim)
    result = el.fit_moments(moments, n)
    assert_maximum(result.matrix, moments)
    assert result.loglik == pytest.approx(el.loglik(result.matrix, moments, n), rel=1e-9)
    assert result.loglik >= el.loglik(result.sample_correlation, moments, n) - 1e-9
    assert result.proven_global or (dim > 5 and n < 2 * dim)


def test_derivatives_match_differences_of_the_gaussian_density():
    data, matrix = np.random.default_rng(1).standard_normal((9, 4)), equicorrelated(4, 0.3)
    moves = np.zeros((6, 4, 4))
    moves[(range(6), *np.triu_indices(4, 1))] = 1e-6
    moves += moves.mT
    moments = data.T @ data / 9
    gradient, hessian = derivatives(matrix, moments)
    assert el.loglik(matrix, moments, 9) == pytest.approx(stats.multivariate_normal(cov=matrix).logpdf(data).sum())
    assert np.allclose(
        gradient, (el.loglik(matrix + moves, moments, 9) - el.loglik(matrix - moves, moments, 9)) / 18e-6
    )
    assert np.allclose(
        hessian, (derivatives(matrix + moves, moments)[0] - derivatives(matrix - moves, moments)[0]) / 2e-6
    )
    assert el.loglik(equicorrelated(4, -0.5), moments, 9) == -np.inf


@pytest.mark.parametrize("dim", [2, 3, 4, 7, 16])
@pytest.mark.parametrize("scale", [0.2, 0.5, 1.0, 2.0])
@pytest.mark.parametrize("r", [0, 0.5, 0.9999])
def test_equicorrelated_moments_reach_the_best_equicorrelated_matrix(dim, scale, r):
    moments = scale * equicorrelated(dim, r)
    result = el.fit_moments(moments, 20)
    assert_maximum(result.matrix, moments)
    grid = 1 - np.geomspace(1e-5, 1, 2000)[:, None, None] * (1 - np.eye(dim))
    assert result.loglik >= el.loglik(grid, moments, 20).max() - 1e-7
    if scale == 1:
        assert np.allclose(result.matrix, moments, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dim", [4, 9, 18])
def test_a_stationary_start_that_is_no_maximum_is_left(dim):
    moments = np.diag(np.linspace(0.3, 1.4, dim))
    assert_maximum(el.fit_moments(moments, 50).matrix, moments)
    assert_maximum(Landscape(moments).climb(np.eye(dim)).matrix, moments)


@pytest.mark.parametrize("dim", [8, 30])
@pytest.mark.parametrize(("noise", "sd_error"), [(1e-3, 0), (1e-5, 0), (1e-3, 0.05)])
def test_smooth_curves_are_fitted_although_nearly_singular(dim, noise, sd_error):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, dim)
    truth = (np.exp(-((times - times[:, None]) ** 2)) + noise**2 * np.eye(dim)) / (1 + noise**2)
    result = el.fit(draw(truth, 500, rng), mean=0, sd=1 + sd_error * rng.standard_normal(dim))
    assert_valid(result.matrix)
    # The Hessian is too ill-conditioned to form here, so check the gradient in whitened coordinates,
    # where rounding the entries of R moves it by about eps times R's condition number.
    factor = np.linalg.cholesky(result.matrix)
    whitened = np.linalg.solve(factor, np.linalg.solve(factor, result.moments).T)
    normals = np.linalg.qr((factor[:, :, None] * factor[:, None, :]).reshape(dim, -1).T).Q
    gradient = (whitened - np.eye(dim)).ravel()
    assert np.abs(gradient - normals @ (gradient @ normals)).max() < 1e-15 * np.linalg.cond(result.matrix)
    assert result.loglik > el.loglik(truth, result.moments, 500)
    assert result.proven_global or sd_error


def test_the_proof_never_passes_a_lower_maximum_and_goes_beyond_concavity():
    rng = np.random.default_rng(2)
    data = rng.standard_normal((3000, 6, 3)) * rng.uniform(0.6, 1.4, (3000, 1, 3))
    moments = data.mT @ data / 6
    matrices, outcomes = climb_stack(moments, el.LKJ(3).sample(3000, rng=rng))
    settled = ~np.isnan(outcomes[:, DIVERGENCE])
    moments, matrices, divergences = moments[settled], matrices[settled], outcomes[settled, DIVERGENCE]
    proven = proves_global(divergences, np.linalg.eigvals(np.linalg.solve(matrices, moments)).real.min(axis=1))
    maxima = [sum(point.kind == "maximum" for point in el.critical_points(one, 6).points) for one in moments[:400]]
    lower = el.loglik(matrices, moments, 6) < el.fit_moments(moments, 6).loglik - 1e-8
    assert max(maxima) > 1
    assert lower.sum() > 50
    assert not (proven & lower).any()
    assert proven[divergences < np.log(2) - 0.501].all()
    assert proven[divergences > 0.2].sum() > 100


def test_several_starts_find_the_global_maximum_that_one_climb_misses():
    data = np.random.default_rng(3).standard_normal((30, 40, 7)) / 2
    moments = data.mT @ data / 40
    result = el.fit_moments(moments, 40, check_scale=False)
    assert not result.proven_global.any()
    assert (el.loglik(climb_stack(moments)[0], moments, 40) < result.loglik - 1e-6).any()
    rivals, _ = climb_stack(np.repeat(moments, 30, axis=0), el.LKJ(7).sample(900, rng=0))
    assert (el.loglik(rivals.reshape(30, 30, 7, 7), moments[:, None], 40) <= result.loglik[:, None] + 1e-8).all()


@QUICK
@given(st.sampled_from([2, 3, 4, 6, 7, 16]), st.integers(0, 40), st.integers(0, 2**32))
def test_fit_commutes_with_reordering_and_sign_changes(dim, extra, seed):
    moments, rng = sample_moments(dim, dim + extra, seed), np.random.default_rng(seed)
    change = np.eye(dim)[rng.permutation(dim)] * rng.choice([-1, 1], dim)
    first, second = (el.fit_moments(one, dim + extra) for one in (moments, change @ moments @ change.T))
    assert np.allclose(change @ first.matrix @ change.T, second.matrix, atol=1e-7)
    assert np.allclose(np.abs(change) @ first.stderr @ np.abs(change).T, second.stderr, atol=1e-6)


def test_the_order_of_many_variables_does_not_choose_among_maxima():
    rng = np.random.default_rng(1)
    for _ in range(10):
        data, order, signs = 0.6 * rng.standard_normal((28, 25)), rng.permutation(25), rng.choice([-1, 1], 25)
        first, second = (el.fit(one, mean=0, sd=1) for one in (data, (data * signs)[:, order]))
        assert (first.proven_global, first.iterations) == (False, second.iterations)
        assert np.allclose((first.matrix * np.outer(signs, signs))[np.ix_(order, order)], second.matrix, atol=1e-6)


def test_standard_errors_are_the_inverse_information():
    result = el.fit_moments(sample_moments(6, 50, seed=0), 50)
    information = -50 * derivatives(result.matrix, result.matrix)[1]
    assert np.allclose(upper(result.stderr), np.sqrt(np.linalg.inv(information).diagonal()), rtol=1e-10)
    assert not result.stderr.diagonal().any()
    r = 1 - 1e-7
    assert el.fit_moments(equicorrelated(2, r), 100).stderr[0, 1] == pytest.approx((1 - r**2) / np.sqrt(200), rel=1e-5)


@pytest.mark.parametrize("copula", [False, True])
@pytest.mark.parametrize("n", [200, 500])
def test_intervals_cover_95_percent(copula, n):
    truth = np.array([[1, 0.8, -0.3, 0], [0.8, 1, -0.5, 0.1], [-0.3, -0.5, 1, 0.4], [0, 0.1, 0.4, 1]])
    data = draw(truth, n, np.random.default_rng(4), (4000,))
    result = el.fit_copula(np.exp(data), method="likelihood") if copula else el.fit(3 * data + 1, mean=1, sd=3)
    coverage = upper(np.abs(result.matrix - truth) <= 1.96 * result.stderr).mean(axis=0)
    assert ((coverage >= 0.93) & (coverage <= 0.97)).all()
    if copula:  # Standard errors that ignored the ranking would be too small.
        naive = el.fit_moments(result.moments, n).stderr
        assert upper(np.abs(result.matrix - truth) <= 1.96 * naive).mean(axis=0).min() < 0.9


@pytest.mark.parametrize("decimals", [0, 12])
def test_copula_is_the_fit_of_normal_scores_with_average_ranks(decimals):
    data = draw(equicorrelated(4, 0.4), 60, np.random.default_rng(5), (3,)).round(decimals)
    scores = special.ndtri(stats.rankdata(data, axis=1) / 61)
    assert np.allclose(
        el.fit_copula(data, method="likelihood").matrix, el.fit_moments(scores.mT @ scores / 60, 60).matrix, atol=1e-12
    )


def test_long_tables_are_summed_whole():
    data = np.random.default_rng(6).standard_normal((50_001, 3))
    assert np.allclose(el.fit(data * [1, 2, 3] + 7, mean=7, sd=[1, 2, 3]).moments, data.T @ data / 50_001, atol=1e-12)


@pytest.mark.parametrize("dim", [3, 15])
def test_a_stack_gives_the_fits_of_its_members(dim):
    stack = np.array([sample_moments(dim, dim + 2, seed) for seed in range(6)]).reshape(2, 3, dim, dim)
    result, last = el.fit_moments(stack, dim + 2), el.fit_moments(stack[1, 2], dim + 2)
    assert result.loglik.shape == result.proven_global.shape == result.iterations.shape == (2, 3)
    for name in ("matrix", "loglik", "stderr", "proven_global"):
        assert np.allclose(getattr(result, name)[1, 2], getattr(last, name), atol=1e-9)
    assert el.fit_moments(stack[:0], dim + 2).stderr.shape == (0, 3, dim, dim)


def test_labels_survive_and_align():
    frame = pd.DataFrame(draw(equicorrelated(3, 0.5), 40, np.random.default_rng(7)) * [1, 2, 3], columns=list("xyz"))
    before = frame.copy()
    result = pickle.loads(pickle.dumps(el.fit(frame, mean=0, sd=pd.Series({"z": 3, "x": 1, "y": 2}))))
    assert frame.equals(before)
    assert np.allclose(result.matrix, el.fit(frame.to_numpy(), mean=0, sd=[1, 2, 3]).matrix, atol=1e-13)
    moments = result.moments
    for matrix in (
        result.stderr,
        el.critical_points(moments, 40).points[0].matrix,
        el.newton_raphson(moments, 40).matrix,
    ):
        assert list(matrix.index) == list(matrix.columns) == list("xyz")
    assert el.loglik(result.matrix.iloc[::-1, ::-1], moments, 40) == pytest.approx(result.loglik)


@pytest.mark.parametrize(("dim", "n", "scale"), [(3, 60, 1), (40, 800, 1), (16, 18, 1), (16, 16, 0.3)])
def test_arrays_of_another_library_stay_on_their_device(dim, n, scale):
    xp = pytest.importorskip("array_api_strict")
    pytest.importorskip("array_api_compat")
    moments = scale * sample_moments(dim, n, seed=8)
    given_ = xp.asarray(moments, device=xp.Device("device1"))
    result, expected = el.fit_moments(given_, n), el.fit_moments(moments, n)
    assert (result.loglik, result.proven_global) == (pytest.approx(expected.loglik), expected.proven_global)
    for name in ("matrix", "stderr"):
        assert getattr(result, name).device == given_.device
        wanted = xp.asarray(getattr(expected, name), device=given_.device)
        assert xp.max(xp.abs(getattr(result, name) - wanted)) < 1e-8
