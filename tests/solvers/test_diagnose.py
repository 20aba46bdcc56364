import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elliptope as el

TRIPLE = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])


def equicorrelated(dim, value):
    return np.where(np.eye(dim, dtype=bool), 1, value)


def sample_correlation(dim, n, seed, factor=0.0):
    rng = np.random.default_rng(seed)
    return np.corrcoef(rng.standard_normal((dim, n)) + factor * rng.standard_normal(n))


def assert_none_to_spare(matrix, conflict):
    block = np.asarray(matrix)[np.ix_(conflict, conflict)]
    assert np.linalg.eigvalsh(block)[0] < -1e-14
    for spare in range(len(block)):
        assert np.linalg.eigvalsh(np.delete(np.delete(block, spare, 0), spare, 1))[0] > -1e-11


@pytest.mark.parametrize(
    ("matrix", "verdict"),
    [
        ([[1]], (True, False, False)),
        (equicorrelated(4, 0.5), (True, False, False)),
        (equicorrelated(4, 1 - 1e-10), (True, False, True)),
        (equicorrelated(4, 1.0), (True, True, False)),
        (equicorrelated(4, -1 / 3), (True, True, False)),
        (sample_correlation(200, 20, 0, 2.0), (True, True, False)),
        (equicorrelated(4, -1 / 3 - 1e-12), (False, False, False)),
    ],
)
def test_the_verdicts_are_told_apart(matrix, verdict):
    found = el.diagnose(matrix)
    assert (found.valid, found.singular, found.ill_conditioned) == verdict
    assert bool(found.conflict) != found.valid
    assert found.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(matrix)[0], abs=1e-12)
    invertible = found.valid and not found.singular
    assert found.condition == (pytest.approx(np.linalg.cond(matrix), rel=1e-4) if invertible else np.inf)


@pytest.mark.parametrize(("n", "factor"), [(3000, 0.0), (1001, 0.0), (300, 2.0)])
def test_a_triple_planted_among_a_thousand_is_found(n, factor):
    matrix, planted = sample_correlation(1000, n, 1, factor), (17, 402, 733)
    matrix[np.ix_(planted, planted)] = TRIPLE
    assert el.diagnose(matrix).conflict == planted


def test_a_conflict_that_no_triple_shows():
    matrix, planted = sample_correlation(60, 5000, 2), (3, 20, 21, 40, 59)
    matrix[np.ix_(planted, planted)] = equicorrelated(5, -0.3)
    assert el.diagnose(matrix).conflict == planted
    assert len(el.diagnose(equicorrelated(40, -1 / 25.5)).conflict) == 27


@pytest.mark.parametrize("entry", [1.01, -3, 1e308])
def test_an_entry_past_one_is_a_conflict_of_two(entry):
    matrix = pd.DataFrame(np.eye(3), list("abc"), list("abc"))
    matrix.loc["a", "c"] = matrix.loc["c", "a"] = entry
    assert el.diagnose(matrix.iloc[::-1]).conflict == ("a", "c")


def test_flood_countries(data_dir):
    matrix = el.read_matrix(data_dir / "solvency2" / "flood_countries.csv")
    assert all(
        el.diagnose(matrix.iloc[list(three), list(three)]).valid for three in itertools.combinations(range(14), 3)
    )
    assert el.diagnose(matrix).conflict == ("AT", "CZ", "DE", "PL")


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(2, 30), st.integers(2, 40), st.sampled_from([0, 1, 2, 4, 9]), st.integers(0, 1000))
def test_a_conflict_has_no_variable_to_spare(dim, n, decimals, seed):
    matrix = sample_correlation(dim, n, seed)
    matrix = ((matrix + matrix.T) / 2).round(decimals)
    found = el.diagnose(matrix)
    if found.valid:
        assert np.linalg.eigvalsh(matrix)[0] > -1e-11
    else:
        assert_none_to_spare(matrix, found.conflict)


@pytest.mark.parametrize(
    ("matrix", "remedy"),
    [
        ([[1, np.inf], [np.inf, 1]], "infinite"),
        ([[4, 1], [1, 4]], "from_covariance"),
        ([[1, 0], [0.5, 1]], "symmetric"),
    ],
)
def test_bad_input(matrix, remedy):
    with pytest.raises(el.InputError, match=remedy):
        el.diagnose(matrix)
