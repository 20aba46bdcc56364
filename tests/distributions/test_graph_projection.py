import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projection_oracle import assert_feasible, random_pattern, random_target
from support import same_law

import elliptope as el


@pytest.mark.parametrize("mean", [None, 0.15])
@pytest.mark.parametrize(("dim", "density"), [(2, 1), (6, 0.5), (20, 0.1), (20, 1), (51, 0.5), (130, 0.2)])
def test_draws_meet_their_constraints(dim, density, mean):
    graph = random_pattern(dim, density, np.random.default_rng(dim))
    options = {"graph": graph, "min_eigenvalue": 0.01} | ({"min_edge_mean": mean} if mean else {})
    for draw in el.GraphProjection(graph, min_edge_mean=mean).sample(2 + 600 // dim, rng=1):
        assert_feasible(draw, options)


@pytest.mark.parametrize("mean", [None, 0.05, 0.3])
def test_each_draw_of_a_block_is_the_projection_of_its_own_target(mean):
    graph = random_pattern(12, 0.5, np.random.default_rng(0))
    draws = np.empty((40, 12, 12))
    el.GraphProjection(graph, min_edge_mean=mean)._draw_matrices(np.random.default_rng(1), draws)
    rng = np.random.default_rng(1)
    for draw in draws:
        single = el.nearest(random_target(12, rng), graph=graph, min_edge_mean=mean, min_eigenvalue=0.01)
        assert np.abs(draw - single.matrix).max() < 1e-6


def test_a_single_edge_is_a_clipped_uniform():
    draws = el.GraphProjection(nx.path_graph(2), min_eigenvalue=0.3).sample(4000, rng=2).round(6)

    def clipped(limit):
        entries = np.clip(np.random.default_rng(3).uniform(-1, 1, 4000), -limit, limit)
        return np.eye(2) + entries[:, None, None] * (1 - np.eye(2))

    assert same_law(draws, clipped(0.7))
    assert not same_law(draws, clipped(0.75))


def test_draws_do_not_depend_on_workers_streaming_or_pickling():
    law = el.GraphProjection(nx.gnp_random_graph(40, 0.4, seed=0), min_edge_mean=0.2)
    draws = law.sample(45, rng=4, workers=1)
    assert np.array_equal(draws, pickle.loads(pickle.dumps(law)).sample(45, rng=4, workers=3))
    assert np.array_equal(draws, np.concatenate(list(law.batches(45, rng=4, batch_size=7))))


def test_the_target_law_is_aligned_by_label():
    center = pd.DataFrame([[1, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1]], list("abc"), list("abc"))
    law = el.GraphProjection(nx.path_graph("cba"), target=el.Around(center, 10**6))
    assert law.labels == ("c", "b", "a")
    assert np.allclose(law.sample(3, rng=5), [[1, -0.3, 0], [-0.3, 1, 0.5], [0, 0.5, 1]], atol=0.01)


def test_graphs_without_edges():
    assert np.array_equal(el.GraphProjection(nx.empty_graph(3), min_edge_mean=0.5).sample(2), [np.eye(3)] * 2)
    assert np.array_equal(el.GraphProjection(nx.empty_graph(1)).sample(2), np.ones((2, 1, 1)))


def test_bad_requests_are_refused_at_construction():
    with pytest.raises(el.InfeasibleError, match=r"at most 0\.495"):
        el.GraphProjection(nx.cycle_graph(4), min_edge_mean=0.5)
    with pytest.raises(el.InputError, match="Around"):
        el.GraphProjection(nx.cycle_graph(4), target=np.eye(4))
    with pytest.raises(el.InputError, match="4 nodes"):
        el.GraphProjection(nx.cycle_graph(4), target=el.LKJ(5))
    with pytest.raises(el.InputError, match="closed form"):
        el.GraphProjection(nx.cycle_graph(4), min_edge_mean=0.1).mean()
