"""The tables of Święchowicz and Xiang, recomputed, and examples with several maxima."""

import numpy as np
import pytest
from support import assert_valid, reference, upper

import elliptope as el

TABLES = [case for case in reference("estimation", "mle_") if "upper" in case["expected"]]
SEVERAL = reference("estimation", "multi_max")


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["id"])


def inputs(case):
    n = case["inputs"]["n"]
    return np.array(case["inputs"]["A"]) / n, n


@over(TABLES + SEVERAL)
def test_fit_is_the_proven_global_maximum(case):
    result = el.fit_moments(*inputs(case))
    assert_valid(result.matrix)
    assert upper(result.matrix) == pytest.approx(case["expected"]["upper"], abs=1e-10)
    assert result.loglik == pytest.approx(case["expected"]["loglik"], abs=1e-9)
    assert result.proven_global is True


@over(TABLES)
def test_each_table_row_has_one_real_solution_which_newton_finds(case):
    found = el.critical_points(*inputs(case))
    assert found.complete
    assert found.solutions.shape == (15, 3, 3)
    assert np.count_nonzero(~found.solutions.imag.any(axis=(1, 2))) == 1
    [point] = found.points
    run = el.newton_raphson(*inputs(case))
    assert (point.kind, run.outcome, run.left_region) == ("maximum", "maximum", False)
    for matrix in (point.matrix, run.matrix):
        assert upper(matrix) == pytest.approx(case["expected"]["upper"], abs=1e-10)


@over(SEVERAL)
def test_critical_points_are_listed_best_first_with_their_kinds(case):
    found = el.critical_points(*inputs(case))
    assert found.complete
    expected = sorted(case["expected"]["critical_points"], key=lambda point: -point["loglik"])
    for point, wanted in zip(found.points, expected, strict=True):
        assert_valid(point.matrix)
        assert upper(point.matrix) == pytest.approx(wanted["upper"], abs=1e-9)
        assert point.loglik == pytest.approx(wanted["loglik"], abs=1e-9)
        assert point.kind == wanted["kind"]


@over(SEVERAL)
def test_newton_from_the_sample_correlation_goes_wrong_and_says_how(case):
    moments, n = inputs(case)
    run = el.newton_raphson(moments, n, el.from_covariance(moments))
    assert run.path.shape == (run.iterations + 1, *moments.shape)
    assert np.array_equal(run.path[-1], run.matrix)
    assert run.loglik < case["expected"]["loglik"] - 0.1
    end = case["expected"]["newton_from_sample_correlation"]
    if end is None:
        assert (run.outcome, run.converged, run.left_region) == ("diverged", False, True)
    else:
        assert upper(run.matrix) == pytest.approx(end, abs=1e-9)
        [point] = [point for point in case["expected"]["critical_points"] if np.allclose(point["upper"], end)]
        assert run.outcome == point["kind"]


def test_newton_from_the_papers_start_is_outside_the_region():
    start = [[1, -0.993, 0.993], [-0.993, 1, 0.993], [0.993, 0.993, 1]]
    run = el.newton_raphson(*inputs(TABLES[0]), start)
    assert run.left_region
    assert run.outcome != "maximum"


@pytest.mark.parametrize(
    "call", [el.fit_moments, el.critical_points, el.newton_raphson, lambda *rest: el.loglik(np.eye(3), *rest)]
)
def test_the_indefinite_table_row_is_refused(call):
    [case] = [case for case in reference("estimation", "mle_table3_n1000") if case["inputs"]["n"] == 1000]
    with pytest.raises(el.InputError, match=r"indefinite.*-0\.422225"):
        call(*inputs(case))


def test_loglik_matches_the_partial_parametrisation():
    [case] = reference("estimation", "loglik_")
    x, z, w = (case["inputs"][name] for name in ("r12", "r23", "r13_given_2"))
    y = x * z + w * np.sqrt((1 - x**2) * (1 - z**2))
    value = el.loglik([[1, x, y], [x, 1, z], [y, z, 1]], *inputs(case))
    assert value == pytest.approx(case["expected"]["loglik"], abs=1e-9)
