import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rejection import rejection_sample
from scipy import integrate, stats
from support import FALSE_ALARM, assert_valid, same_law

import elliptope as el
from elliptope.distributions.conditioning import gibbs, row_sampler
from elliptope.distributions.conditioning.gibbs import Gibbs
from elliptope.graphs.adjacency import as_adjacency
from elliptope.runtime.threads import serial_blas

LAWS = [el.DiagonalDominance, el.PartialOrthogonal, el.GraphLKJ]
CHORDAL = {"path": nx.Graph([(2, 0), (0, 3), (3, 1)]), "bull": nx.bull_graph(), "diamond": nx.diamond_graph()}
NOT_CHORDAL = {"square": nx.cycle_graph(4), "pentagon": nx.cycle_graph(5), "wheel": nx.wheel_graph(5)}


def assert_on_graph(draws, graph):
    adjacency = as_adjacency(graph)[0] | np.eye(draws.shape[-1], dtype=bool)
    assert_valid(draws)
    assert not draws[:, ~adjacency].any()
    assert not np.signbit(draws[:, ~adjacency]).any()
    assert draws[:, adjacency].all()


def scaled_to_unit_diagonal(stack):
    scales = np.sqrt(np.einsum("nii->ni", stack))
    return stack / scales[:, None] / scales[..., None]


@pytest.mark.parametrize("law", LAWS)
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.sampled_from(["erdos_renyi", "chordal"]), st.integers(1, 45), st.floats(0, 1), st.integers(0, 2**32))
def test_draws_are_valid_and_zero_exactly_off_the_graph(law, model, dim, density, seed):
    graph = el.graphs.MODELS[model](dim, density, rng=seed)
    assert_on_graph(law(graph).sample(3, rng=seed), graph)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("graph", [nx.path_graph("cab"), nx.Graph([*nx.cycle_graph("edcb").edges, ("a", "a")])])
def test_labels_workers_pickles_and_factors_agree(law, graph):
    law = law(graph)
    draws = law.sample(6000, rng=1, workers=1)
    assert law.labels == tuple(graph)
    assert list(law.mean().columns) == list(graph)
    assert np.array_equal(pickle.loads(pickle.dumps(law)).sample(6000, rng=1, workers=2), draws)
    factors = law.sample_cholesky(6000, rng=1)
    assert not np.triu(factors, 1).any()
    np.testing.assert_allclose(factors @ factors.mT, draws, atol=1e-12)


@pytest.mark.parametrize("eta", [1.0, 2.5])
@pytest.mark.parametrize("name", CHORDAL | NOT_CHORDAL)
def test_graph_lkj_matches_rejection_sampling(name, eta):
    graph = (CHORDAL | NOT_CHORDAL)[name]
    edges = as_adjacency(graph)[0].astype(float)
    exact = rejection_sample(-edges, edges, eta, 6000)
    law = el.GraphLKJ(graph, eta)
    assert (law.sweeps is None) == (name in CHORDAL)
    assert same_law(law.sample(30_000, rng=1), exact)
    assert not same_law(el.GraphLKJ(graph, 1.2 * eta).sample(30_000, rng=1), exact)


@pytest.mark.parametrize(("dim", "density", "eta"), [(6, 0.6, 0.5), (12, 0.3, 7.0), (12, 0.8, 0.5), (40, 0.95, 1.0)])
def test_the_chain_has_the_exact_law_on_chordal_graphs(dim, density, eta):
    edges, _ = as_adjacency(el.graphs.chordal(dim, density, rng=2))
    draws = np.empty((20_000 // dim, dim, dim))
    chain = Gibbs(start=np.eye(dim), free=edges, joint=edges, eta=eta, sweeps=el.GraphLKJ(nx.cycle_graph(4)).sweeps)
    with serial_blas:
        chain.draw(np.random.default_rng(3), draws)
    exact = el.GraphLKJ(edges, eta).sample(len(draws), rng=4)
    assert same_law(draws, exact)
    for statistic in (lambda stack: np.linalg.slogdet(stack)[1], lambda stack: np.linalg.eigvalsh(stack)[:, 0]):
        assert stats.ks_2samp(statistic(draws), statistic(exact)).pvalue > FALSE_ALARM


def test_graph_lkj_has_the_law_of_the_polar_sampler():
    # Pourahmadi and Wang: the angles of column j, from 1, have density sin^(p - j).
    def polar(exponents):
        shapes = (exponents + 1) / 2
        cosines = np.tril(2 * np.random.default_rng(0).beta(shapes, shapes, (10_000, 5, 5)) - 1, -1)
        sines = np.cumprod(np.sqrt(1 - cosines**2), axis=2)
        factors = (cosines + np.eye(5)) * np.concatenate([np.ones((10_000, 5, 1)), sines[..., :-1]], axis=2)
        return factors @ factors.mT

    draws = el.GraphLKJ(nx.complete_graph(5)).sample(10_000, rng=1)
    assert same_law(draws, polar(5.0 - np.arange(1, 6)))
    assert not same_law(draws, polar(np.zeros(5)))


def test_graph_lkj_has_the_law_of_the_metropolis_hastings_sampler():
    # Córdoba and others: each row of the factor walks on its half sphere, with density (diagonal)^(later + 1).
    graph = nx.Graph([(0, 2), (0, 3), (1, 3), (2, 3), (2, 4), (3, 4)])  # 0 to 4 is a perfect elimination order.
    pattern, rng = np.tril(as_adjacency(graph)[0]), np.random.default_rng(0)

    def walk(powers):
        factors = np.tile(np.eye(5), (3000, 1, 1))
        for _ in range(120):
            proposals = factors + 0.4 * rng.standard_normal(factors.shape) * (pattern + np.eye(5))
            proposals /= np.linalg.norm(proposals, axis=2, keepdims=True)
            ratios = np.einsum("nii->ni", proposals) / np.einsum("nii->ni", factors)
            accepted = (ratios > 0) & (rng.random(ratios.shape) < ratios**powers)
            factors[accepted] = proposals[accepted]
        return factors @ factors.mT

    draws = el.GraphLKJ(graph).sample(20_000, rng=1)
    assert same_law(draws, walk(pattern.sum(axis=0) + 1))
    assert not same_law(draws, walk(pattern.sum(axis=0)))


@pytest.mark.parametrize("eta", [1.0, 2.5])
def test_the_chordal_density_integrates_to_one(eta):
    law = el.GraphLKJ(nx.path_graph(3), eta)

    def ring(radius):  # The determinant is 1 - a² - b², so the density depends on the radius alone.
        a, b = 0.6 * radius, -0.8 * radius
        return 2 * np.pi * radius * np.exp(law.logpdf([[1, a, 0], [a, 1, b], [0, b, 1]]))

    assert integrate.quad(ring, 0, 1)[0] == pytest.approx(1, abs=1e-8)
    assert ring(1.01) == 0
    assert law.logpdf(0.9 * np.eye(3) + 0.1) == -np.inf
    draws = el.LKJ(5).sample(4, rng=0)
    np.testing.assert_allclose(el.GraphLKJ(nx.complete_graph(5), eta).logpdf(draws), el.LKJ(5, eta).logpdf(draws))


def test_the_chordal_volume_and_variances_match_simulation():
    law, rng = el.GraphLKJ(nx.bull_graph()), np.random.default_rng(0)
    inside = np.linalg.eigvalsh(np.eye(5) + np.tril(law.graph) * rng.uniform(-1, 1, (40_000, 5, 5)))[:, 0] > 0
    assert stats.binomtest(inside.sum(), 40_000, np.exp(-law.logpdf(np.eye(5))) / 2**5).pvalue > FALSE_ALARM
    np.testing.assert_allclose(law.sample(200_000, rng=1).var(axis=0), law.var(), rtol=0.015)


@pytest.mark.parametrize("eta", [1e-3, 0.3, 1e12])
def test_extreme_eta_works_on_chordal_graphs(eta):
    assert_valid(el.GraphLKJ(el.graphs.chordal(30, 0.4, rng=0), eta).sample(200, rng=0))


@pytest.mark.parametrize("eta", [0.5, 1.0])
def test_a_bipartite_graph_has_its_matrix_beta_law_and_spoils_no_chain(eta):
    # The matrix is [[I, X], [X', I]], and row t of X leaves a Beta share of the determinant.
    law = el.GraphLKJ(nx.complete_bipartite_graph(20, 20), eta)
    draws = np.empty((400, 40, 40))
    with serial_blas:
        assert len(law._sampler._attempt(np.random.default_rng(0), draws)) <= 2
    shares = np.random.default_rng(1).beta(eta + np.arange(20) / 2, 10, (10_000, 20))
    assert stats.ks_2samp(np.linalg.slogdet(law.sample(400, rng=0))[1], np.log(shares).sum(1)).pvalue > FALSE_ALARM


def test_what_a_chain_cannot_do_is_refused():
    with pytest.raises(el.InputError, match=r"not chordal needs eta of at least 0\.5"):
        el.GraphLKJ(nx.cycle_graph(4), 0.3)
    with pytest.raises(el.InputError, match="closed form"):
        el.GraphLKJ(nx.cycle_graph(4)).logpdf(np.eye(4))
    with pytest.raises(el.InputError, match="sweeps must be at least 1"):
        el.GraphLKJ(nx.cycle_graph(4), sweeps=0)


@pytest.mark.parametrize("law", [el.PartialOrthogonal, el.GraphLKJ])
def test_a_draw_cut_into_short_calls_is_the_same_draw(law, monkeypatch):
    law = law(el.graphs.erdos_renyi(15, 0.5, rng=0))
    whole = law.sample(rng=1)
    monkeypatch.setattr(row_sampler, "_CALL_FLOPS", 3e4)
    np.testing.assert_allclose(law.sample(rng=1), whole, atol=1e-8)


def test_a_spoilt_chain_is_run_again_and_never_returned(monkeypatch):
    law, sweep, calls = el.GraphLKJ(nx.cycle_graph(5)), gibbs.Gibbs._advance, itertools.count()

    def spoiling(times):
        def advance(self, rng, work):
            sweep(self, rng, work)
            stack = work.stack
            stack[-1, 0, 1] = stack[-1, 1, 0] = np.nan if next(calls) < times else stack[-1, 0, 1]

        return advance

    monkeypatch.setattr(gibbs.Gibbs, "_advance", spoiling(3))
    assert_on_graph(law.sample(5, rng=0), nx.cycle_graph(5))
    monkeypatch.setattr(gibbs.Gibbs, "_advance", spoiling(np.inf))
    with pytest.raises(el.ConvergenceError):
        law.sample(5, rng=0)


def test_partial_orthogonal_has_the_law_of_gram_schmidt():
    adjacency, _ = as_adjacency(el.graphs.erdos_renyi(7, 0.5, rng=5))

    def gram_schmidt(coordinates):
        vectors = np.random.default_rng(0).standard_normal((8000, 7, coordinates))
        for i in range(7):
            basis = np.linalg.qr(vectors[:, :i][:, ~adjacency[i, :i]].mT).Q
            vectors[:, i] -= (vectors[:, i, None] @ basis @ basis.mT)[:, 0]
        return scaled_to_unit_diagonal(vectors @ vectors.mT)

    draws = el.PartialOrthogonal(adjacency).sample(8000, rng=1)
    assert same_law(draws, gram_schmidt(7))
    assert not same_law(draws, gram_schmidt(8))


def test_diagonal_dominance_has_the_law_of_its_definition():
    adjacency, rng = as_adjacency(nx.bull_graph())[0], np.random.default_rng(0)

    def dominant(margin):
        weights = np.tril(rng.uniform(-1, 1, (8000, 5, 5)) * adjacency)
        weights = weights + weights.mT
        return scaled_to_unit_diagonal(
            weights + np.eye(5) * (np.abs(weights).sum(2) + margin * rng.random((8000, 5)))[:, None]
        )

    draws = el.DiagonalDominance(adjacency).sample(8000, rng=1)
    assert same_law(draws, dominant(1.0))
    assert not same_law(draws, dominant(1.3))


@pytest.mark.slow
@pytest.mark.parametrize("law", LAWS)
def test_large_graphs_give_valid_draws(law):
    graph = el.graphs.erdos_renyi(400, 0.3, rng=0)
    assert_on_graph(law(graph).sample(2, rng=0), graph)
