import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from projection_oracle import (
    assert_feasible,
    assert_optimal,
    cvxpy_nearest,
    random_pattern,
    random_target,
    random_valid,
)
from support import assert_valid, reference

import elliptope as el

DIM = 12
MODELS = ["erdos_renyi", "barabasi_albert", "watts_strogatz", "stochastic_block", "chordal"]
KINDS = [
    "",
    "min_edge_mean",
    "min_eigenvalue",
    "known",
    "lower upper",
    "matrix_bounds",
    "average",
    "confidence",
    "confidence_vector",
    "known lower min_edge_mean min_eigenvalue",
    "known matrix_bounds average confidence_vector min_eigenvalue",
]


def case(model, kinds):
    rng = np.random.default_rng(len(kinds))
    options = {}
    if model:
        options["graph"] = nx.to_numpy_array(getattr(el.graphs, model)(DIM, 0.4, rng=rng), range(DIM), dtype=bool)
    edges = options.get("graph", np.ones((DIM, DIM), dtype=bool))
    choices = {
        "min_edge_mean": {"min_edge_mean": 0.22},
        "min_eigenvalue": {"min_eigenvalue": 0.1},
        "known": {"known": np.where(edges & random_pattern(DIM, 0.2, rng), 0.15, np.nan)},
        "lower": {"lower": -0.1},
        "upper": {"upper": 0.45},
        "matrix_bounds": {"upper": np.where(random_pattern(DIM, 0.5, rng), 0.2, np.nan)},
        "average": {"average": 0.06},
        "confidence": {"confidence": 2 + 1.5 * random_target(DIM, rng)},
        "confidence_vector": {"confidence": rng.permutation(np.geomspace(0.5, 3, DIM))},
    }
    for kind in kinds.split():
        options |= choices[kind]
    return random_target(DIM, rng), options


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("model", [None, *MODELS])
def test_agrees_with_cvxpy_and_meets_the_optimality_conditions(model, kinds):
    target, options = case(model, kinds)
    result = el.nearest(target, **options)
    assert_feasible(result.matrix, options)
    assert_optimal(result, target, options)
    assert np.abs(result.matrix - cvxpy_nearest(target, options)).max() < 1e-6
    assert result.residual <= 1e-8
    assert 0 <= result.duality_gap < 1e-6 * result.distance**2
    np.linalg.cholesky(result.matrix)


@pytest.mark.parametrize("kinds", KINDS)
def test_alternating_projections_reach_the_same_matrix(kinds):
    target, options = case("erdos_renyi", kinds)
    result = el.nearest(target, method="projections", **options)
    assert_feasible(result.matrix, options)
    assert np.abs(result.matrix - el.nearest(target, **options).matrix).max() < 1e-6


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("method", ["newton", "projections"])
def test_the_duality_gap_bounds_the_excess_of_a_loose_solve(kinds, method):
    target, options = case(None, kinds)
    loose = el.nearest(target, tol=1e-3, method=method, **options)
    tight = el.nearest(target, tol=1e-11, **options)
    assert_feasible(loose.matrix, options)
    assert 0 < (loose.distance**2 - tight.distance**2) / 2 <= loose.duality_gap + 1e-12 < 0.01 * loose.distance**2


def test_a_matrix_that_is_merely_feasible_fails_the_optimality_check():
    target, options = case("chordal", "")
    with pytest.raises(AssertionError):
        assert_optimal(el.nearest(target + 1e-3 * (1 - np.eye(DIM)), **options), target, options)


@pytest.mark.parametrize(
    ("name", "distance", "with_pattern"),
    [
        ("high02", 0.527790, None),
        ("tec03", 0.037417, None),
        ("bhwi01", 0.150554, None),
        ("fing97", 0.049078, 0.049516),
        ("tyda99r1", 1.404551, None),
        ("usgs13", 0.055051, 0.063698),
    ],
)
def test_distances_of_higham_and_strabics_matrices(data_dir, name, distance, with_pattern):
    target = np.loadtxt(data_dir / "invalid" / f"{name}.csv", delimiter=",")
    assert el.nearest(target).distance == pytest.approx(distance, abs=1e-6)
    if with_pattern:
        pattern = np.loadtxt(data_dir / "invalid" / f"{name}_fixed_pattern.csv", delimiter=",")
        known = np.where(pattern == 1, target, np.nan)
        assert el.nearest(target, known=known).distance == pytest.approx(with_pattern, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("g02aa", {}),
        ("g02ab", {"confidence": [10] * 3 + [1] * 5, "min_eigenvalue": 0.001}),
        ("g02aj", {"confidence": np.pad(np.full((3, 3), 100), (0, 5), constant_values=1), "min_eigenvalue": 0.001}),
    ],
)
def test_nags_answers(data_dir, name, options):
    target, answer = (np.loadtxt(data_dir / "published" / f"nag_{part}.csv", delimiter=",") for part in ("input", name))
    assert np.abs(el.nearest(target, **options).matrix - answer).max() < 2e-4


def test_thresholded_brain_connectivity(data_dir):
    correlations = pd.read_csv(data_dir / "fmri" / "hcp_timeseries.csv").corr()
    sizes = np.abs(correlations.to_numpy())
    graph = (sizes > np.median(sizes[np.triu_indices(89, 1)])) & ~np.eye(89, dtype=bool)
    target = correlations * (graph | np.eye(89, dtype=bool))
    assert np.linalg.eigvalsh(target)[0] < -0.1
    options = {"graph": graph, "min_edge_mean": 0.97 * el.max_edge_mean(graph)}
    result = el.nearest(target, **options)
    assert_feasible(result.matrix.to_numpy(), options)
    np.linalg.cholesky(result.matrix)


@pytest.mark.parametrize("case", reference("projection", "four_cycle_mean"), ids=lambda case: case["id"])
def test_the_mean_is_over_undirected_edges(case):
    graph, mean = nx.Graph(case["inputs"]["edges"]), case["inputs"]["min_edge_mean"]
    if case["expected"]["feasible"]:
        matrix = el.nearest(np.eye(4), graph=graph, min_edge_mean=mean).matrix
        assert_valid(matrix)
        assert (matrix.sum() - 4) / 8 == pytest.approx(case["expected"]["edge_mean"], abs=case["atol"])
    else:
        with pytest.raises(el.InfeasibleError, match=r"at most 0\.5\."):
            el.nearest(np.eye(4), graph=graph, min_edge_mean=mean)


def test_a_valid_target_comes_back_unchanged_and_unshared():
    target = random_valid(6, 9, np.random.default_rng(0))
    result = el.nearest(target, lower=-0.99)
    assert np.array_equal(result.matrix, target)
    assert not np.shares_memory(result.matrix, target)
    assert (result.distance, result.iterations) == (0, 0)


def test_a_singular_target_is_lifted_unless_the_floor_is_zero():
    np.linalg.cholesky(el.nearest(np.ones((4, 4))).matrix)
    assert np.array_equal(el.nearest(np.ones((4, 4)), min_eigenvalue=0).matrix, np.ones((4, 4)))


def test_one_and_two_variables():
    assert el.nearest([[1]], graph=nx.empty_graph(1), min_edge_mean=0.5, decimals=2).matrix == [[1]]
    assert el.nearest([[1, 3], [3, 1]], min_eigenvalue=0.25).matrix[0, 1] == pytest.approx(0.75, abs=1e-7)
    assert el.nearest(np.eye(2), average=-0.3).matrix[0, 1] == pytest.approx(-0.3, abs=1e-15)


def test_empty_complete_and_disconnected_graphs():
    target = random_target(7, np.random.default_rng(1))
    assert np.array_equal(el.nearest(target, graph=nx.empty_graph(7)).matrix, np.eye(7))
    assert np.allclose(el.nearest(target, graph=np.ones((7, 7))).matrix, el.nearest(target).matrix)
    matrix = el.nearest(target, graph=nx.disjoint_union(nx.complete_graph(5), nx.empty_graph(2))).matrix
    assert np.allclose(matrix[:5, :5], el.nearest(target[:5, :5]).matrix, atol=1e-7)
    assert np.array_equal(matrix[5:], np.eye(7)[5:])


def test_arguments_align_by_label_and_are_not_modified():
    target, options = case("watts_strogatz", "known matrix_bounds confidence_vector")
    labels, order = [f"v{index}" for index in range(DIM)], np.random.default_rng(2).permutation(DIM)
    shuffled = {
        name: pd.DataFrame(value, labels, labels).iloc[order, order]
        for name, value in options.items()
        if name != "confidence"
    }
    frame = pd.DataFrame(target, labels, labels)
    for array in (target, *options.values()):
        array.flags.writeable = False
    result = el.nearest(frame, confidence=pd.Series(options["confidence"], labels).iloc[order], **shuffled)
    assert list(result.matrix.index) == list(result.matrix.columns) == labels
    assert np.allclose(result.matrix, el.nearest(target, **options).matrix, atol=1e-7)


def test_memory_stays_within_forty_matrices():
    rng = np.random.default_rng(3)
    target, graph = random_target(460, rng), random_pattern(460, 0.05, rng)
    el.nearest(target[:9, :9], graph=graph[:9, :9])
    tracemalloc.start()
    try:
        el.nearest(target, graph=graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 40 * target.nbytes


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ([[1, np.inf], [np.inf, 1]], {}, "infinite"),
        ([[4, 1], [1, 9]], {}, "from_covariance"),
        ([[1, 0.2], [0.3, 1]], {}, "not symmetric"),
        ([[1, 1e300], [1e300, 1]], {}, "too far"),
        (np.ones((2, 3)), {}, "square"),
        (np.eye(3), {"graph": nx.path_graph(4)}, "4 nodes"),
        (np.eye(3), {"graph": nx.path_graph(3, nx.DiGraph)}, "directed"),
        (np.eye(3), {"known": np.zeros((3, 3))}, "diagonal of known"),
        (np.eye(3), {"lower": np.zeros((2, 2))}, "3 variables"),
        (np.eye(3), {"upper": "high"}, "real numbers"),
        (np.eye(3), {"confidence": [1, -1, 1]}, "positive"),
        (np.eye(3), {"confidence": [1, np.inf, 1]}, "use known"),
        (np.eye(3), {"confidence": [1, 0, 1], "method": "projections"}, "positive confidence"),
        (np.eye(3), {"average": np.nan}, "finite"),
        (np.eye(1), {"average": 0}, "no pairs"),
        (np.eye(3), {"min_eigenvalue": -1}, "at least 0"),
        (np.eye(3), {"tol": 0}, "positive"),
        (np.eye(3), {"tol": 1e-20}, "at least 1e-12"),
        (np.eye(3), {"method": "sdp"}, "newton"),
        (np.eye(3), {"decimals": 2.5}, "whole number"),
        (np.eye(3), {"decimals": 400}, "at most 15"),
    ],
)
def test_bad_input_names_its_cause(target, options, message):
    with pytest.raises(el.InputError, match=message):
        el.nearest(target, **options)
