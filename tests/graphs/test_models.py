import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import FALSE_ALARM

import elliptope as el

MODELS = el.graphs.MODELS
FEWEST = {"barabasi_albert": lambda dim: dim - 1, "watts_strogatz": lambda dim: dim}


def edge_set(graph):
    return frozenset(map(frozenset, graph.edges))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dim", [1, 2, 3, 4, 7, 12])
def test_every_reachable_edge_count_is_met_exactly(name, dim):
    pairs = dim * (dim - 1) // 2
    fewest = min(FEWEST.get(name, lambda dim: 0)(dim), pairs)
    for edges in range(fewest, pairs + 1):
        graph = MODELS[name](dim, edges / max(pairs, 1), rng=edges)
        assert list(graph) == list(range(dim))
        assert graph.number_of_edges() == edges
        assert nx.number_of_selfloops(graph) == 0
    if fewest:
        with pytest.raises(el.InputError, match=f"from {fewest / pairs:.6g} to 1"):
            MODELS[name](dim, (fewest - 1) / pairs)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.integers(1, 40), st.floats(0, 1), st.integers(0, 2**32))
def test_chordal_graphs_are_chordal_at_every_density(dim, density, seed):
    graph = el.graphs.chordal(dim, density, rng=seed)
    assert graph.number_of_edges() == round(density * (dim * (dim - 1) // 2))
    assert nx.is_chordal(graph)


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_fixes_the_graph_and_labels_only_rename_it(name):
    letters = list("qwertyuiopas")
    plain, labelled = MODELS[name](12, 0.4, rng=3), MODELS[name](letters, 0.4, rng=3)
    assert list(labelled) == letters
    assert edge_set(nx.relabel_nodes(plain, dict(enumerate(letters)))) == edge_set(labelled)
    assert edge_set(plain) != edge_set(MODELS[name](12, 0.4, rng=4))


def test_every_chordal_graph_can_come_out():
    rng = np.random.default_rng(0)
    graphs = map(nx.Graph, itertools.combinations(itertools.combinations(range(4), 2), 4))
    possible = {edge_set(graph) for graph in graphs if nx.is_chordal(graph)}
    assert {edge_set(el.graphs.chordal(4, 4 / 6, rng=rng)) for _ in range(200)} == possible
    shapes = [graph for graph in nx.graph_atlas_g() if (len(graph), graph.size()) == (6, 8) and nx.is_chordal(graph)]
    drawn = [el.graphs.chordal(6, 8 / 15, rng=rng) for _ in range(1500)]
    assert all(any(nx.is_isomorphic(shape, graph) for graph in drawn) for shape in shapes)


def test_block_graphs_follow_their_stated_law():
    rng = np.random.default_rng(1)
    seen = Counter(edge_set(el.graphs.stochastic_block(4, 0.5, rng=rng, blocks=2, odds=3)) for _ in range(2000))
    within = np.array([len(edges & {frozenset((0, 1)), frozenset((2, 3))}) for edges in seen])

    def pvalue(odds):
        return stats.chisquare(list(seen.values()), 2000 * odds**within / np.sum(odds**within)).pvalue

    assert len(seen) == 20
    assert pvalue(3.0) > FALSE_ALARM > pvalue(4.0)


def test_attachment_has_the_degrees_of_networkx_s_model():
    def hubs(graphs):
        return [max(degree for _, degree in graph.degree) for graph in graphs]

    ours = hubs(el.graphs.barabasi_albert(40, 77 / 780, rng=seed) for seed in range(200))
    theirs = hubs(nx.barabasi_albert_graph(40, 2, seed, nx.complete_graph(3)) for seed in range(200))
    uniform = hubs(el.graphs.erdos_renyi(40, 77 / 780, rng=seed) for seed in range(200))
    assert stats.ttest_ind(ours, theirs).pvalue > FALSE_ALARM > stats.ttest_ind(ours, uniform).pvalue


def test_small_worlds_are_rings_with_the_stated_share_of_shortcuts():
    ring = edge_set(nx.watts_strogatz_graph(401, 8, 0))
    assert edge_set(el.graphs.watts_strogatz(401, 0.02, rewire=0)) == ring
    shortcuts = len(edge_set(el.graphs.watts_strogatz(401, 0.02, rng=0)) - ring)
    assert stats.binomtest(shortcuts, len(ring), 0.1).pvalue > FALSE_ALARM


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("dim", "density", "cause"),
    [(0, 0.5, "dim"), (5, 50, "from 0 to 1"), (5, np.nan, "finite"), (10**7, 0.5, "memory"), ([1, 1], 1, "repeats")],
)
def test_bad_arguments_are_refused(name, dim, density, cause):
    with pytest.raises(el.InputError, match=cause):
        MODELS[name](dim, density)


def test_none_is_refused_as_a_node():
    with pytest.raises(el.InputError, match="None cannot"):
        el.graphs.chordal(["a", None], 1)
