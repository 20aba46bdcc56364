import numpy as np
import pandas as pd
import pytest
from projection_oracle import assert_feasible, cvxpy_nearest, random_pattern, random_target, random_valid
from support import assert_valid

import elliptope as el

NAN = np.nan
CONFLICT = np.array([[1, 0.9, 0.9, NAN], [0.9, 1, -0.5, 0.2], [0.9, -0.5, 1, NAN], [NAN, 0.2, NAN, 1]])
CYCLE = np.array([[1, 0.9, NAN, 0], [0.9, 1, 0.9, NAN], [NAN, 0.9, 1, 0.9], [0, NAN, 0.9, 1]])


@pytest.mark.parametrize("rank", [2, 12])
def test_consistent_entries_give_the_completion(rank):
    rng = np.random.default_rng(rank)
    band = np.abs(np.subtract.outer(range(8), range(8))) > 2
    target = np.where(band if rank == 2 else random_pattern(8, 0.4, rng), NAN, random_valid(8, rank, rng))
    result = el.nearest(target)
    np.testing.assert_array_equal(result.matrix, el.complete(target).matrix)
    assert (result.method, result.distance) == ("completion", 0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"min_eigenvalue": 0.05}, {"lower": -0.4}, {"average": 0.1}])
def test_given_entries_agree_with_cvxpy(seed, options):
    rng = np.random.default_rng(seed)
    target, gaps = random_target(8, rng), random_pattern(8, 0.3, rng)
    result = el.nearest(np.where(gaps, NAN, target), **options)
    assert_feasible(result.matrix, options)
    expected = cvxpy_nearest(target, options | {"confidence": 1.0 * ~gaps})
    np.testing.assert_allclose(result.matrix[~gaps], expected[~gaps], atol=1e-6)
    assert result.distance == pytest.approx(np.linalg.norm((expected - target)[~gaps]), abs=1e-6)


def test_gaps_beside_a_conflict_assume_least():
    matrix = el.nearest(CONFLICT).matrix
    np.testing.assert_allclose(matrix[:3, :3], el.nearest(CONFLICT[:3, :3]).matrix, atol=1e-6)
    # The last variable is linked to the rest only through the second.
    np.testing.assert_allclose(matrix[3, :3], 0.2 * matrix[1, :3], atol=1e-6)
    assert matrix[1, 3] == 0.2
    np.linalg.cholesky(matrix)


def test_a_bound_on_a_gap_moves_nothing_else():
    target = np.array([[1, 0.5, NAN], [0.5, 1, 0.5], [NAN, 0.5, 1]])
    np.testing.assert_allclose(el.nearest(target, lower=0.4).matrix[[0, 1, 0], [1, 2, 2]], [0.5, 0.5, 0.4], atol=1e-7)


@pytest.mark.parametrize("target", [CONFLICT, CYCLE])
def test_rounding_with_gaps(target):
    result = el.nearest(target, decimals=2)
    assert_valid(result.matrix)
    np.testing.assert_array_equal(result.matrix, result.matrix.round(2))
    assert np.abs(result.matrix - el.nearest(target).matrix).max() < 0.03


def test_diagnose_says_whether_a_completion_exists():
    for target, conflict in [(CONFLICT, (0, 1, 2)), (CYCLE, (0, 1, 2, 3))]:
        found = el.diagnose(target)
        assert (found.valid, found.singular, found.conflict, found.gaps) == (False, False, conflict, 2)
    mild = np.where(np.eye(4), 1, CYCLE / 2)
    found = el.diagnose(mild)
    assert found.valid is True
    assert found.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(el.complete(mild).matrix)[0])


def test_a_covariance_keeps_its_variances_exactly():
    rng = np.random.default_rng(0)
    target, spreads = random_target(7, rng), 10 ** rng.uniform(-6, 6, 7)
    given = pd.DataFrame(target * np.outer(spreads, spreads), index=list("abcdefg"), columns=list("abcdefg"))
    result = el.nearest(given, covariance=True, upper=0.3)
    np.testing.assert_array_equal(np.diagonal(result.matrix), np.diagonal(given))
    assert result.matrix.equals(result.matrix.T)
    expected = cvxpy_nearest(target, {"upper": 0.3})
    np.testing.assert_allclose(el.from_covariance(result.matrix), expected, atol=1e-6)
    assert result.distance == pytest.approx(np.linalg.norm(expected - target), abs=1e-6)


def test_a_valid_covariance_keeps_every_digit_and_its_gaps_are_filled():
    given = np.cov(np.random.default_rng(1).standard_normal((5, 30)))
    np.testing.assert_array_equal(el.nearest(given, covariance=True).matrix, given)
    filled = el.nearest([[4, 3, NAN], [3, 9, 1.5], [NAN, 1.5, 1]], covariance=True).matrix
    assert filled[0, 2] == pytest.approx(0.5)


@pytest.mark.parametrize("variance", [0, -1, NAN])
def test_a_variance_must_be_positive(variance):
    with pytest.raises(el.InputError, match=r"variance must be positive.*\(1, 1\)"):
        el.nearest([[4, 0], [0, variance]], covariance=True)


def test_combinations_that_cannot_be_done_are_named():
    with pytest.raises(el.InputError, match="decimals rounds correlations"):
        el.nearest([[4, 0], [0, 1]], covariance=True, decimals=2)
    with pytest.raises(el.InputError, match="projections cannot mend a target with gaps"):
        el.nearest(CONFLICT, method="projections")


def test_gaps_that_the_mended_entries_force_agree_with_cvxpy():
    rng = np.random.default_rng(7)
    target, gaps = random_target(20, rng), random_pattern(20, 0.3, rng)
    expected = cvxpy_nearest(target, {"confidence": 1.0 * ~gaps})
    np.testing.assert_allclose(el.nearest(np.where(gaps, NAN, target)).matrix, expected, atol=1e-6)
