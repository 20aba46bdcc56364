"""Feasible sets that are thin or have no interior, and properties that hold for any problem."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projection_oracle import (
    assert_feasible,
    assert_optimal,
    cvxpy_nearest,
    planted_problem,
    random_pattern,
    random_target,
    random_valid,
)

import elliptope as el
from elliptope.solvers.projection import plan

quick = settings(derandomize=True, deadline=None, database=None, max_examples=80)
seeds, dims = st.integers(0, 2**32), st.integers(1, 12)


@quick
@given(seeds, dims)
def test_any_feasible_request_is_met_and_idempotent(seed, dim):
    target, options = planted_problem(seed, dim)
    result = el.nearest(target, **options)
    assert_feasible(result.matrix, options)
    assert result.residual <= 1e-8
    assert np.abs(el.nearest(result.matrix, **options).matrix - result.matrix).max() < 1e-7


@pytest.mark.slow
@pytest.mark.parametrize("dim", [3, 6, 15, 40])
def test_many_feasible_requests_are_met(dim):
    for seed in range(500):
        target, options = planted_problem(seed, dim)
        assert_feasible(el.nearest(target, **options).matrix, options)


@quick
@given(seeds, dims)
def test_commutes_with_reordering_and_sign_changes(seed, dim):
    rng = np.random.default_rng(seed)
    target, confidence = random_target(dim, rng), rng.uniform(1, 3, dim)
    known = np.where(random_pattern(dim, 0.3, rng), random_valid(dim, dim, rng, 0.1), np.nan)
    order, signs = rng.permutation(dim), rng.choice([-1, 1], dim)

    def transformed(matrix):
        return np.outer(signs, signs) * matrix[np.ix_(order, order)]

    direct = el.nearest(target, known=known, confidence=confidence).matrix
    other = el.nearest(transformed(target), known=transformed(known), confidence=confidence[order]).matrix
    assert np.abs(other - transformed(direct)).max() < 1e-6


anything = st.one_of(st.none(), st.floats(), st.floats(-1, 1), st.sampled_from([-1, 0, 0.5, 1, "x", [], {}, [[0]]]))
NAMES = ["graph", "known", "lower", "upper", "confidence", "min_edge_mean", "average", "min_eigenvalue", "tol"]


@settings(quick, max_examples=300)
@given(seeds, st.integers(1, 5), st.dictionaries(st.sampled_from(NAMES), anything, max_size=3))
def test_any_other_request_is_met_or_raises_our_error(seed, dim, options):
    try:
        result = el.nearest(random_target(dim, np.random.default_rng(seed)), **options)
    except (el.InputError, el.InfeasibleError):
        return
    assert_feasible(result.matrix, {})
    assert np.isfinite([result.distance, result.residual, result.duality_gap]).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_interior_point_method_alone_finds_the_optimum(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    target = random_target(8, rng)
    options = {"known": np.where(random_pattern(8, 0.2, rng), 0.2, np.nan), "lower": -0.3, "upper": 0.6}
    options |= [{"average": 0.1}, {"min_edge_mean": 0.3}, {"min_edge_mean": -0.1, "min_eigenvalue": 0.1}][seed % 3]
    monkeypatch.setattr(plan.Plan, "_splitting_steps", 0)
    result = el.nearest(target, **options)
    assert_feasible(result.matrix, options)
    assert_optimal(result, target, options)
    assert np.abs(result.matrix - cvxpy_nearest(target, options)).max() < 1e-6


@pytest.mark.parametrize("method", ["newton", "projections"])
def test_entries_of_one_make_rows_equal(method):
    target, known = random_target(6, np.random.default_rng(0)), np.full((6, 6), np.nan)
    known[0, 3], known[3, 5], known[1, 5] = 1, -1, 0.3
    matrix = el.nearest(target, known=known, average=0.02, method=method).matrix
    assert_feasible(matrix, {"known": np.fmax(known, known.T), "average": 0.02})
    assert np.array_equal(matrix[0], matrix[3])
    assert np.array_equal(matrix[0], -matrix[5])
    # The solution is continuous in the known values, at the rate of a square root.
    known[0, 3], known[3, 5] = 1 - 1e-7, -1 + 1e-7
    assert np.abs(el.nearest(target, known=known, average=0.02).matrix - matrix).max() < 3e-3


@pytest.mark.parametrize("floor", [None, 0.2])
@pytest.mark.parametrize(("dim", "rank"), [(6, 2), (30, 4), (150, 10)])
def test_singular_known_blocks(dim, rank, floor):
    rng = np.random.default_rng(dim)
    target, half = random_target(dim, rng), np.arange(dim) % 2
    planted = random_valid(dim, rank, rng, floor or 0)
    options = {"known": np.where(half[:, None] == half, planted, np.nan)} | ({"min_eigenvalue": floor} if floor else {})
    result = el.nearest(target, **options)
    assert_feasible(result.matrix, options)
    # Seen from the nearest point of a convex set, every other point lies away from the target.
    for other in (planted, el.nearest(random_target(dim, rng), **options).matrix):
        assert np.vdot(target - result.matrix, other - result.matrix) < 1e-5


@pytest.mark.parametrize(
    "options",
    [
        {"average": 1},
        {"average": -1 / 7},
        {"average": 1 - 1e-9},
        {"average": -1 / 7 + 1e-9},
        {"lower": 1},
        {"upper": -1 / 7},
        {"min_edge_mean": 0.4, "upper": 0.4},
        {"min_eigenvalue": 1},
        {"min_eigenvalue": 1 - 1e-9},
        {"confidence": np.zeros(8)},
    ],
    ids=str,
)
def test_constraints_at_the_end_of_their_range(options):
    assert_feasible(el.nearest(random_target(8, np.random.default_rng(1)), **options).matrix, options)


@pytest.mark.parametrize("share", [0.99, 0.9999, 1])
def test_a_mean_near_its_limit(share):
    rng = np.random.default_rng(2)
    target, graph = random_target(15, rng), random_pattern(15, 0.5, rng)
    options = {"graph": graph, "min_edge_mean": share * el.max_edge_mean(graph)}
    assert_feasible(el.nearest(target, **options).matrix, options)


def test_heavy_confidence_acts_like_known_entries():
    rng = np.random.default_rng(3)
    pattern = random_pattern(20, 0.3, rng)
    target = np.where(pattern, random_valid(20, 30, rng), random_target(20, rng))
    exact = el.nearest(target, known=np.where(pattern, target, np.nan)).matrix
    assert np.abs(el.nearest(target, confidence=1 + 1e5 * pattern).matrix - exact).max() < 1e-6


def test_heavy_confidence_in_an_invalid_block_of_a_large_matrix():
    target, trusted = random_target(135, np.random.default_rng(4)), np.arange(135) < 25
    matrix = el.nearest(target, confidence=1 + 1e4 * np.outer(trusted, trusted)).matrix
    assert_feasible(matrix, {})
    assert np.abs(matrix[:25, :25] - el.nearest(target[:25, :25]).matrix).max() < 1e-3


def test_an_unconverged_result_is_raised_with_its_last_iterate():
    with pytest.raises(el.ConvergenceError, match="newton") as error:
        el.nearest(random_target(9, np.random.default_rng(5)), method="projections", max_iterations=3)
    assert error.value.last_iterate.shape == (9, 9)


@pytest.mark.parametrize("method", ["newton", "projections"])
def test_a_floor_of_one_gives_the_identity_whatever_the_confidence(method):
    target, options = random_target(5, np.random.default_rng(0)), {"confidence": [1, 30, 30, 1, 1], "method": method}
    assert np.array_equal(el.nearest(target, min_eigenvalue=1, **options).matrix, np.eye(5))
    with pytest.raises(el.InfeasibleError, match=r"at most 0\.9\b"):
        el.nearest(target, lower=0.1, min_eigenvalue=1, confidence=options["confidence"])


@pytest.mark.parametrize("heavy", [1e4, 1e6, 1e9, 1e20])
def test_light_entries_are_right_when_heavy_ones_must_move(heavy):
    target, block = random_target(12, np.random.default_rng(0)), np.ix_(range(5), range(5))
    confidence = np.ones((12, 12))
    confidence[block] = heavy
    known = np.full((12, 12), np.nan)
    known[block] = el.nearest(target[block], min_eigenvalue=0).matrix
    result = el.nearest(target, confidence=confidence)
    assert np.abs(result.matrix - el.nearest(target, known=known).matrix).max() < 1e-3
    assert result.duality_gap < 1e-5 * result.distance**2


def test_weights_too_far_apart_to_resolve_are_refused():
    rng = np.random.default_rng(0)
    target, confidence = random_target(12, rng), 10 ** np.linspace(0, 20, 12)
    with pytest.raises(el.ConvergenceError, match="too far apart"):
        el.nearest(target, confidence=confidence)


def test_variables_without_a_confidence_have_one():
    target = pd.DataFrame(random_target(4, np.random.default_rng(1)), list("abcd"), list("abcd"))
    expected = el.nearest(target, confidence=[1, 1, 10, 1]).matrix
    assert el.nearest(target, confidence={"c": 10}).matrix.equals(expected)
    with pytest.raises(el.InputError, match="'z'"):
        el.nearest(target, confidence={"z": 10})


def test_heavily_trusted_variables_that_conflict():
    target, trusted = random_target(10, np.random.default_rng(2)), np.arange(10) < 5
    heavy, moderate = (el.nearest(target, confidence=1 + weight * trusted).matrix for weight in (1e9, 300))
    assert np.abs(heavy - moderate).max() < 1e-3


@pytest.mark.parametrize("block", [np.ones((2, 2)), 1.5 * np.eye(3) - 0.5], ids=["twins", "singular block"])
def test_a_singular_result_stays_where_it_has_no_confidence(block):
    known = np.full((6, 6), np.nan)
    known[: len(block), : len(block)] = block
    valid = el.nearest(random_target(6, np.random.default_rng(4)), known=known).matrix
    again = el.nearest(valid, known=known, confidence=[1, 1, 1, 1, 0, 0]).matrix
    assert np.abs(again - valid).max() < 1e-7
