"""The realistic problems of benchmarks/hard_problems.py: each is solved, and each answer is checked independently."""

from functools import cache

import numpy as np
import pytest
from hard_problems import further_problems, problems
from projection_oracle import assert_feasible, cvxpy_solve, squared_weights

import elliptope as el


@cache
def calls(dim, seed):
    return problems(dim, seed) | further_problems(dim, seed)


NAMES = list(calls(12, 0))
SLOW = pytest.mark.slow


def clarabel_solve(dim, objective, options):
    return cvxpy_solve(dim, objective, options, solver="CLARABEL")


def check(call, oracle):
    """Check validity and the result's own evidence, and with `oracle` the objective against CVXPY."""
    result, (given, *rest), options = call(), call.args, call.keywords
    dim = len(given)
    if call.func is el.nearest:
        assert_feasible(result.matrix, options)
        assert result.duality_gap <= 1e-3 * result.optimal_distance**2
        if options.get("decimals"):
            assert np.array_equal(result.matrix, result.matrix.round(options["decimals"]))
            assert (
                result.distance <= 1.2 * result.optimal_distance + 0.3 * dim / 10 ** options["decimals"]
            )  # Plain rounding.
        if oracle:
            weights = np.sqrt(squared_weights(dim, options))
            best = clarabel_solve(dim, lambda cp, matrix: cp.norm(cp.multiply(weights, matrix - given), "fro"), options)
            # Beside a singular block, an error of 1e-8 in an eigenvalue is one of 1e-4 in the entries.
            assert result.optimal_distance == pytest.approx(
                np.linalg.norm(weights * (best - given)), rel=1e-3, abs=1e-6
            )
    elif call.func is el.complete:
        assert_feasible(result.matrix, {"known": given})
        # The inverse vanishes on the gaps. This measure of that has a rounding error of the condition number squared.
        if np.linalg.cond(result.matrix) < 1e7:
            factor = np.linalg.cholesky(result.matrix)
            assert np.abs(factor.T @ (np.linalg.inv(result.matrix) * np.isnan(given)) @ factor).max() < 1e-5
    elif call.func is el.variance_range:
        for sign, value, matrix in [(1, result.low, result.low_matrix), (-1, result.high, result.high_matrix)]:
            assert_feasible(matrix, options)
            if oracle:
                best = clarabel_solve(dim, lambda cp, matrix, sign=sign: sign * given @ matrix @ given, options)
                assert value == pytest.approx(given @ best @ given, abs=1e-6 * np.abs(given).sum() ** 2)
    elif call.func is el.entry_range:
        entry, known = tuple(rest), given.copy()
        known[entry] = known[entry[::-1]] = np.nan
        assert -1 <= result[0] <= el.complete(known).matrix[entry] <= result[1] <= 1
        for sign, end in zip((1, -1), result, strict=True) if oracle else ():
            best = clarabel_solve(dim, lambda cp, matrix, sign=sign: sign * matrix[entry], {"known": known})
            assert end == pytest.approx(best[entry], abs=1e-6)
    else:
        assert -1 / np.linalg.eigvalsh(1.0 * given)[0] - 1e-6 <= result <= 1
        if oracle:
            best = clarabel_solve(dim, lambda cp, matrix: -cp.sum(matrix), {"graph": given})
            assert result == pytest.approx(best[given].mean(), abs=1e-6)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(("dim", "seed"), [(16, 0), *(pytest.param(30, seed, marks=SLOW) for seed in range(3))])
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_cvxpy(name, dim, seed):
    check(calls(dim, seed)[name], oracle=True)


@pytest.mark.parametrize(
    ("dim", "seed"), [(130, 0), pytest.param(150, 1, marks=SLOW), pytest.param(300, 2, marks=SLOW)]
)
@pytest.mark.parametrize("name", NAMES)
def test_is_solved_past_the_size_of_the_direct_methods(name, dim, seed):
    check(calls(dim, seed)[name], oracle=False)
