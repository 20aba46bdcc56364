"""Maximum likelihood on a graph, against its optimality conditions and iterative conditional fitting."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from margins import MIXED, coverage, tables
from support import assert_valid

import elliptope as el

CYCLE = nx.to_numpy_array(nx.cycle_graph(6))


def problem(dim, n, seed):
    rng = np.random.default_rng(seed)
    edges = np.triu(rng.random((dim, dim)) < 0.4, 1)
    return tables(el.LKJ(dim, 3).sample(rng=rng), n, rng), edges | edges.T


def conditional_fitting(moments, edges):
    """Chaudhuri, Drton and Richardson (2007): regress each variable on pseudo-variables of its neighbours."""
    covariance = np.diag(moments.diagonal())
    for i in list(range(len(moments))) * 400:
        rest = np.flatnonzero(np.arange(len(moments)) != i)
        inverse, near = np.linalg.inv(covariance[np.ix_(rest, rest)]), edges[i, rest]
        cross = inverse[near] @ moments[rest, i]
        weights = np.linalg.solve(inverse[near] @ moments[np.ix_(rest, rest)] @ inverse[:, near], cross)
        covariance[i, rest[near]] = covariance[rest[near], i] = weights
        covariance[i, i] = moments[i, i] - weights @ cross + weights @ inverse[np.ix_(near, near)] @ weights
    return covariance


@pytest.mark.parametrize(("dim", "n"), [(4, 20), (8, 200), (15, 100)])
def test_zeros_in_the_matrix_match_conditional_fitting(dim, n):
    data, edges = problem(dim, n, dim)
    data *= np.arange(1, dim + 1)
    result = el.fit(data, graph=edges)
    assert_valid(result.matrix)
    assert not result.matrix[~edges & ~np.eye(dim, dtype=bool)].any()
    assert np.allclose(result.covariance, conditional_fitting(np.cov(data.T, ddof=0), edges), atol=1e-5)


@pytest.mark.parametrize(("dim", "scale"), [(3, 0.4), (8, 1), (30, 1)])
def test_known_variances_meet_the_likelihood_equations_and_beat_nearest(dim, scale):
    data, edges = problem(dim, 5 * dim, 1)
    moments = scale * data.T @ data / len(data)
    result = el.fit_moments(moments, len(data), graph=edges)
    assert_valid(result.matrix)
    inverse = np.linalg.inv(result.matrix)
    assert np.abs((inverse - inverse @ moments @ inverse) * edges).max() < 1e-6
    assert result.loglik >= el.loglik(el.nearest(el.from_covariance(moments), graph=edges).matrix, moments, len(data))
    assert np.allclose(el.fit(data * scale**0.5, mean=0, sd=1, graph=edges).matrix, result.matrix, atol=1e-7)


def test_the_full_and_the_empty_graph():
    data, _ = problem(5, 12, 2)
    for options in ({}, {"mean": 0, "sd": 1}):
        free, full = el.fit(data, **options), el.fit(data, graph=np.ones((5, 5)), **options)
        assert np.allclose(full.matrix, free.matrix, atol=1e-7)
        assert np.allclose(full.stderr, free.stderr, atol=1e-6)
        empty = el.fit(data, graph=np.eye(5), **options)
        assert np.array_equal(np.array([empty.matrix, *empty.interval()]), [np.eye(5)] * 3)


@pytest.mark.parametrize("n", [5, 100])
def test_zeros_in_the_inverse_keep_the_edges_even_with_few_rows(n):
    frame = pd.DataFrame(problem(6, n, 3)[0], columns=list("abcdef"))
    result = el.fit(frame, graph=nx.cycle_graph("fabcde"), precision=True)
    assert np.allclose((result.matrix - frame.corr()) * CYCLE, 0, atol=1e-9)
    assert np.allclose(np.linalg.inv(result.matrix) * (1 - CYCLE - np.eye(6)), 0, atol=1e-7)
    assert (result.shrinkage, result.proven_global) == (0, True)


@pytest.mark.parametrize("fit", [el.fit, el.fit_copula])
@pytest.mark.parametrize("shrinkage", [None, 0.3])
def test_more_variables_than_rows_are_shrunk_and_keep_their_zeros(fit, shrinkage):
    data, edges = problem(20, 12, 4)
    off = ~edges & ~np.eye(20, dtype=bool)
    result = fit(data, graph=edges, shrinkage=shrinkage)
    assert_valid(result.matrix)
    assert result.shrinkage > 0
    assert not result.matrix[off].any()
    assert np.allclose(np.linalg.inv(fit(data, graph=edges, precision=True, shrinkage=0.3).matrix)[off], 0, atol=1e-7)


@pytest.mark.parametrize(
    ("fit", "margins", "gaps", "precision"),
    [(el.fit, None, 0, False), (el.fit, None, 0, True), (el.fit, None, 0.2, True), (el.fit_copula, MIXED, 0.2, True)],
)
def test_intervals_cover(fit, margins, gaps, precision):
    truth = el.from_covariance(np.linalg.inv(np.eye(6) - 0.4 * CYCLE)) if precision else np.eye(6) + 0.4 * CYCLE
    covered = coverage(fit(tables(truth, (150, 300), 5, margins, gaps), graph=CYCLE, precision=precision), truth)
    assert 0.93 < covered[truth[np.triu_indices(6, 1)] != 0].mean() < 0.975


def test_brain_regions_on_their_own_graph(data_dir):
    series = el.read_data(data_dir / "fmri" / "hcp_timeseries.csv")
    graph = el.recovery.infer_graph(series, "holm")
    result, edges = el.fit(series, graph=graph), nx.to_numpy_array(graph, weight=None) + np.eye(89)
    scales = np.outer(result.sd, result.sd)
    inverse, moments = np.linalg.inv(result.matrix), series.cov(ddof=0).to_numpy() / scales
    assert np.abs((inverse - inverse @ moments @ inverse) * edges).max() < 1e-5
    assert result.loglik > el.fit(series, graph=np.eye(89)).loglik


def nearly_singular(dim, noise, seed):
    """Two factors explain nearly everything, and the graph has nothing to do with them."""
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((100, 2)) @ rng.standard_normal((2, dim)) + noise * rng.standard_normal((100, dim))
    return data, nx.to_numpy_array(nx.gnp_random_graph(dim, 0.5, seed=seed), dtype=bool)


@pytest.mark.parametrize(("dim", "noise"), [(6, 1e-3), (15, 1e-2), (15, 1e-3)])
@pytest.mark.parametrize("seed", [0, 1])
def test_nearly_singular_data_that_contradict_the_graph_reach_a_maximum(dim, noise, seed):
    data, edges = nearly_singular(dim, noise, seed)
    covariance = el.fit(data, graph=edges).covariance
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    excess = whitener @ np.cov(data.T, ddof=0) @ whitener.T - np.eye(dim)
    directions = [np.outer(whitener[:, i], whitener[:, j]) for i, j in np.argwhere(np.triu(edges) + np.eye(dim))]
    basis = np.linalg.qr(np.transpose([(each + each.T).ravel() for each in directions]))[0]
    assert np.linalg.norm(excess.ravel() @ basis) < 1e-4


@pytest.mark.parametrize("dim", [6, 15])
def test_a_copula_on_a_graph_that_the_data_contradict_beats_the_identity(dim):
    for seed in range(3):
        data, edges = nearly_singular(dim, 1e-2, seed)
        result = el.fit_copula(data, graph=edges)
        assert not result.matrix[~edges & ~np.eye(dim, dtype=bool)].any()
        assert result.loglik > el.loglik(np.eye(dim), result.moments, 100)


@pytest.mark.parametrize("seed", range(3))
def test_a_weight_on_the_identity_comes_before_the_climb_if_the_data_are_nearly_singular(seed):
    data, edges = nearly_singular(8, 1e-5, seed)
    matrix = el.fit(data, graph=edges, shrinkage=0.01).matrix
    assert not matrix[~edges & ~np.eye(8, dtype=bool)].any()
    assert np.linalg.eigvalsh(matrix)[0] > 1e-4
