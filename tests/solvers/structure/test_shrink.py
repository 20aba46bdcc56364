import numpy as np
import pandas as pd
import pytest
from projection_oracle import random_target, random_valid
from support import assert_valid

import elliptope as el

HIGHAM = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1.0]])


def cvxpy_weight(start, end, floor):
    cp = pytest.importorskip("cvxpy")
    weight = cp.Variable()
    cp.Problem(cp.Minimize(weight), [start + weight * (end - start) >> floor * np.eye(len(end)), weight >= 0]).solve(
        solver="CLARABEL"
    )
    return weight.value


@pytest.mark.parametrize("floor", [None, 0, 0.05])
@pytest.mark.parametrize("kind", ["identity", "matrix", "block"])
def test_the_weight_agrees_with_cvxpy(kind, floor):
    rng = np.random.default_rng(4)
    target, other, known = random_target(9, rng), random_valid(9, 5, rng, 0.1), np.full((9, 9), np.nan)
    known[:4, :4] = other[:4, :4]
    options = {"identity": {}, "matrix": {"toward": other}, "block": {"known": known}}[kind]
    result = el.shrink(target, min_eigenvalue=floor, **options)
    assert_valid(result.matrix)
    start, end = target, options.get("toward", np.eye(9))
    if kind == "block":
        start, end = (np.where(np.isnan(known), each, known) for each in (start, end))
        np.testing.assert_array_equal(result.matrix[:4, :4], known[:4, :4])
    assert result.weight == pytest.approx(cvxpy_weight(start, end, floor or 0), abs=1e-6)
    np.testing.assert_allclose(result.matrix, (1 - result.weight) * start + result.weight * end, atol=1e-15)
    assert np.linalg.eigvalsh(result.matrix)[0] == pytest.approx(1e-8 if floor is None else floor, abs=1e-13)


def test_a_valid_matrix_stays():
    target = random_valid(5, 9, np.random.default_rng(0))
    result = el.shrink(target)
    assert result.weight == result.distance == 0
    np.testing.assert_array_equal(result.matrix, target)


def test_toward_a_singular_matrix():
    result = el.shrink(1.9 * np.eye(3) - 0.9, toward=np.ones((3, 3)))
    assert result.weight == pytest.approx(0.4 / 1.9)
    assert el.shrink(HIGHAM, toward=np.ones((3, 3))).weight == pytest.approx(1)
    with pytest.raises(el.InfeasibleError, match=r"at most 0\.2") as caught:
        el.shrink([[1, 1.5], [1.5, 1]], toward=[[1, 0.8], [0.8, 1]], min_eigenvalue=0.5)
    assert caught.value.attainable == pytest.approx((0, 0.2))


def test_known_entries_that_zeros_would_spoil():
    known = np.where(HIGHAM == 0, np.nan, np.where(np.eye(3), 1, 0.9))
    result = el.shrink(HIGHAM, known=known)
    assert result.toward[0, 2] == pytest.approx(0.81)
    assert result.matrix[0, 2] == pytest.approx(2 * 0.81 - 1, abs=1e-6)


def test_toward_is_aligned_and_checked():
    target = pd.DataFrame(HIGHAM, index=list("abc"), columns=list("abc"))
    other = pd.DataFrame(random_valid(3, 6, np.random.default_rng(1)), index=list("abc"), columns=list("abc"))
    assert el.shrink(target, toward=other.iloc[::-1, ::-1]).matrix.equals(el.shrink(target, toward=other).matrix)
    with pytest.raises(el.InputError, match=r"toward is not a valid.*'a', 'b', 'c' conflict"):
        el.shrink(target, toward=target)
    with pytest.raises(el.InputError, match="toward has no value"):
        el.shrink(target, toward=other.iloc[:2, :2])
