"""Sparse graphs and known patterns, which go to Clarabel."""

import pickle
import subprocess
import sys
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hard_problems import only, sparse_graphs
from projection_oracle import assert_feasible, random_target
from support import assert_valid

import elliptope as el
from elliptope.graphs.elimination import covering_cliques
from elliptope.solvers.projection.cliques import method
from elliptope.solvers.projection.constraints import read_constraints
from elliptope.solvers.projection.outcome import Effort
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

DIM = 240
RNG = np.random.default_rng(0)
TARGET, GRAPHS = random_target(DIM, RNG), sparse_graphs(DIM, RNG)
CLIQUES = "clique decomposition"


@pytest.mark.parametrize("seed", range(5))
def test_the_cliques_are_those_of_a_chordal_graph_that_holds_the_edges(seed):
    graph = nx.gnm_random_graph(40, 70, seed=seed)
    cliques = covering_cliques(40, *np.array(graph.edges).T, 40)
    cover = nx.compose_all([nx.complete_graph(clique) for clique in cliques])
    assert nx.is_chordal(cover)
    assert all(cover.has_edge(*edge) for edge in graph.edges)
    assert sorted(map(sorted, nx.find_cliques(cover))) == sorted(cliques)
    assert covering_cliques(40, *np.array(graph.edges).T, max(map(len, cliques)) - 1) is None


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_eigenvalue": 0.1, "min_edge_mean": 0.2},
        {"average": 0.001},
        {"lower": -0.2, "upper": 0.45, "confidence": np.linspace(1, 2, DIM), "min_edge_mean": 0.2},
    ],
    ids=lambda options: " ".join(options),
)
@pytest.mark.parametrize("name", ["cycle", "tree", "band"])
def test_agrees_with_the_dense_methods(name, options, monkeypatch):
    options = options | {"graph": GRAPHS[name]}
    result = el.nearest(TARGET, **options)
    assert result.method == CLIQUES
    assert_feasible(result.matrix, options)
    monkeypatch.setattr(method, "_FEWEST_VARIABLES", DIM + 1)
    dense = el.nearest(TARGET, **options)
    assert dense.method != CLIQUES
    assert np.abs(result.matrix - dense.matrix).max() < 1e-4
    assert abs(result.distance**2 - dense.distance**2) / 2 <= result.duality_gap < 1e-7 * result.distance**2


def test_the_multiplier_proves_optimality_and_travels():
    graph, labels = GRAPHS["cycle"], [f"v{index}" for index in range(DIM)]
    result = pickle.loads(pickle.dumps(el.nearest(pd.DataFrame(TARGET, labels, labels), graph=graph)))
    assert list(result.dual.index) == labels
    matrix, dual = result.matrix.to_numpy(), result.dual.to_numpy()
    assert np.linalg.eigvalsh(dual)[0] > -1e-12
    assert np.vdot(dual, matrix) < 1e-5
    assert np.abs((matrix - TARGET - dual)[graph]).max() < 1e-6


def test_a_valid_target_comes_back_unchanged():
    target = np.eye(DIM) + 0.3 * GRAPHS["path"]
    result = el.nearest(target, graph=GRAPHS["path"], min_edge_mean=0.3)
    assert np.array_equal(result.matrix, target)
    assert (result.method, result.dual.any()) == ("none", False)


@pytest.mark.parametrize("dim", [200, 201])
def test_the_limit_of_a_long_cycle_is_exact_and_can_be_asked_for(dim):
    graph = nx.cycle_graph(dim)
    limit = el.max_edge_mean(graph)
    assert 0 <= 0.5 / np.cos(np.pi / dim * (dim % 2)) - limit < 1e-8
    options = {"graph": nx.to_numpy_array(graph) > 0, "min_edge_mean": limit}
    assert_feasible(el.nearest(TARGET[:dim, :dim], **options).matrix, options)
    with pytest.raises(el.InfeasibleError, match=r"at most 0\.5") as error:
        el.nearest(TARGET[:dim, :dim], graph=graph, min_edge_mean=0.51)
    assert error.value.attainable[1] == pytest.approx(limit, abs=1e-5)


def test_a_conflict_on_a_sparse_graph_is_named():
    lower = np.full((DIM, DIM), np.nan)
    lower[[50, 51], [51, 52]] = 0.8
    with pytest.raises(el.InfeasibleError, match="variables 50, 51, 52 "):
        el.nearest(TARGET, graph=GRAPHS["path"], lower=lower)


def test_the_range_across_a_long_path_adds_angles():
    known = only(np.full((DIM, DIM), np.cos(0.01)), GRAPHS["path"])
    np.fill_diagonal(known, 1)
    # The margin of 1e-9 narrows each of the 100 angles by 1e-7.
    assert el.entry_range(known, 10, 110) == pytest.approx((np.cos(1 - 1e-5), 1), abs=1e-6)


def test_draws_on_a_sparse_graph():
    law = el.GraphProjection(GRAPHS["tree"], min_edge_mean=0.3)
    draws = law.sample(3, rng=1)
    assert_valid(draws)
    for draw in draws:
        assert_feasible(draw, {"graph": GRAPHS["tree"], "min_edge_mean": 0.3, "min_eigenvalue": 0.01})
    assert np.array_equal(draws, pickle.loads(pickle.dumps(law)).sample(3, rng=1, workers=1))


def test_memory_stays_within_three_matrices_besides_the_target():
    target, graph = random_target(1500, RNG), nx.cycle_graph(1500)
    el.nearest(TARGET, graph=GRAPHS["cycle"])
    tracemalloc.start()
    try:
        el.nearest(target, graph=graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 3 * target.nbytes


def test_other_problems_do_not_load_clarabel():
    code = "import sys, numpy as np, elliptope as el\n"
    code += "el.nearest(2 * np.eye(99) - 1, graph=np.ones((99, 99)), upper=0.5)\n"
    code += "print('clarabel' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_hub_gives_the_largest_variance():
    weights, constraints = (
        RNG.normal(size=80),
        read_constraints(80, None, known=only(0.6 + 0.4 * np.eye(80), GRAPHS["band"][:80, :80])),
    )
    through_cliques = solve(method.with_a_hub(constraints, weights), 0.0, Effort(1e-9))
    direct = solve(Problem.linear(constraints, np.outer(weights, weights)), 0.0, Effort(1e-9))
    assert [outcome.attempts[-1].method for outcome in (through_cliques, direct)] == [CLIQUES, "interior point"]
    found, expected = (weights @ outcome.matrix[:80, :80] @ weights for outcome in (through_cliques, direct))
    assert found == pytest.approx(expected, rel=1e-6)
