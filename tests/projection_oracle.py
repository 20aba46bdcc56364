"""Independent checks of the projection solver: CVXPY, the constraints, and the optimality conditions."""

import numpy as np
import pytest
from support import assert_valid


def random_target(dim, rng):
    upper = np.triu(rng.uniform(-1, 1, (dim, dim)), 1)
    return upper + upper.T + np.eye(dim)


def random_pattern(dim, density, rng):
    upper = np.triu(rng.random((dim, dim)) < density, 1)
    return upper | upper.T


def random_valid(dim, rank, rng, floor=0.0):
    rows = rng.standard_normal((dim, rank))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    upper = np.triu(np.clip((1 - floor) * rows @ rows.T, -1, 1), 1)
    return upper + upper.T + np.eye(dim)


def bounds(dim, options):
    """The interval of each entry."""
    low = np.fmax(np.full((dim, dim), -1.0), options.get("lower", -1))
    high = np.fmin(np.ones((dim, dim)), options.get("upper", 1))
    known = np.where(options.get("graph", np.ones((dim, dim), dtype=bool)), options.get("known", np.nan), 0)
    np.fill_diagonal(known, 1)
    return np.where(np.isnan(known), low, known), np.where(np.isnan(known), high, known)


def squared_weights(dim, options):
    confidence = np.asarray(options.get("confidence", np.ones(dim)), dtype=float)
    return (confidence if confidence.ndim == 2 else np.outer(confidence, confidence)) ** 2


def assert_feasible(matrix, options):
    assert_valid(matrix)
    dim = len(matrix)
    pairs = ~np.eye(dim, dtype=bool)
    low, high = bounds(dim, options)
    assert np.all((low <= matrix) & (matrix <= high))
    assert np.linalg.eigvalsh(matrix)[0] >= options.get("min_eigenvalue", 0) - 1e-14 * dim
    if "average" in options:
        assert matrix[pairs].mean() == pytest.approx(options["average"], abs=1e-12)
    if "min_edge_mean" in options:
        assert matrix[options.get("graph", pairs)].mean() >= options["min_edge_mean"] - 1e-12


def assert_optimal(result, target, options, atol=1e-5):
    """The multiplier is semidefinite, complementary, and balances the gradient wherever an entry can move."""
    matrix, dual, dim = result.matrix, result.dual, len(target)
    scale = 1 + np.abs(dual).max()
    assert np.linalg.eigvalsh(dual)[0] >= -1e-12 * scale
    assert np.abs(dual @ (matrix - options.get("min_eigenvalue", 1e-8) * np.eye(dim))).max() < 1e-7 * scale
    force = squared_weights(dim, options) * (matrix - target) - dual
    low, high = bounds(dim, options)
    inside = (low + 1e-7 < matrix) & (matrix < high - 1e-7)
    if "average" in options or "min_edge_mean" in options:
        price = np.median(force[inside])
        force -= price
        if "average" not in options:
            edges = options.get("graph", ~np.eye(dim, dtype=bool))
            assert price > -atol
            assert price * (matrix[edges].mean() - options["min_edge_mean"]) < atol
    assert np.all(force[matrix < high - 1e-7] > -atol)
    assert np.all(force[matrix > low + 1e-7] < atol)


def cvxpy_solve(dim, objective, options, solver="SCS"):
    """Minimise `objective(cp, matrix)` with SCS at a tight tolerance, or with another solver where SCS would crawl."""
    cp = pytest.importorskip("cvxpy")
    matrix, pairs = cp.Variable((dim, dim), symmetric=True), ~np.eye(dim, dtype=bool)
    low, high = bounds(dim, options)
    constraints = [matrix >> options.get("min_eigenvalue", 0) * np.eye(dim)]
    for entries, condition in [
        (low == high, lambda at: matrix[at] == low[at]),
        ((low > -1) & (low < high), lambda at: matrix[at] >= low[at]),
        ((high < 1) & (low < high), lambda at: matrix[at] <= high[at]),
    ]:
        if entries.any():
            constraints.append(condition(np.nonzero(np.triu(entries))))
    if "average" in options:
        constraints.append(cp.sum(cp.multiply(pairs, matrix)) == options["average"] * pairs.sum())
    if "min_edge_mean" in options:
        edges = options.get("graph", pairs)
        constraints.append(cp.sum(cp.multiply(edges, matrix)) >= options["min_edge_mean"] * edges.sum())
    problem = cp.Problem(cp.Minimize(objective(cp, matrix)), constraints)
    problem.solve(solver=solver, **({"eps": 1e-10, "max_iters": 200_000} if solver == "SCS" else {}))
    assert problem.status == "optimal" or (solver != "SCS" and problem.status == "optimal_inaccurate")
    return matrix.value


def cvxpy_nearest(target, options):
    weights = np.sqrt(squared_weights(len(target), options))
    return cvxpy_solve(len(target), lambda cp, matrix: cp.sum_squares(cp.multiply(weights, matrix - target)), options)


def planted_problem(seed, dim):
    """A target and a random mix of constraints, which a nearly singular matrix is known to meet."""
    rng = np.random.default_rng(seed)
    floor, pairs, options = 10.0 ** -rng.integers(1, 6), ~np.eye(dim, dtype=bool), {}
    planted = random_valid(dim, rng.integers(1, dim + 2), rng, floor)
    if rng.random() < 0.3:
        options["graph"] = random_pattern(dim, rng.random(), rng)
        edges = planted * options["graph"]
        planted = np.eye(dim) + edges * (1 - floor) / max(-np.linalg.eigvalsh(edges)[0], 1)
    if rng.random() < 0.4:
        options["known"] = np.where(random_pattern(dim, rng.random(), rng), planted, np.nan)
    if rng.random() < 0.4:
        options["lower"], options["upper"] = (planted + side * 0.3 * random_target(dim, rng) ** 2 for side in (-1, 1))
    if rng.random() < 0.3 and dim > 1:
        options["average"] = planted[pairs].mean()
    if rng.random() < 0.3 and options.get("graph", pairs).any():
        options["min_edge_mean"] = planted[options.get("graph", pairs)].mean()
    if rng.random() < 0.4:
        pattern = random_pattern(dim, 0.4, rng)
        options["confidence"] = [10 ** rng.uniform(0, 2, dim), 1 + 1e4 * pattern, 1.0 * pattern][rng.integers(3)]
    if rng.random() < 0.2:
        options["min_eigenvalue"] = 0.9 * floor
    return random_target(dim, rng), options
