import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_valid

import elliptope as el
from elliptope.solvers.completion import newton
from elliptope.solvers.completion.splitting import complete_by_splitting

nan = np.nan


def cycle(dim, step, closing):
    known = np.where(nx.to_numpy_array(nx.path_graph(dim)) > 0, step, nan)
    known[0, -1] = known[-1, 0] = closing
    np.fill_diagonal(known, 1)
    return known


def partial(dim, n, share, seed, factor=0.0):
    """A sample correlation matrix with this share of its entries unknown."""
    rng = np.random.default_rng(seed)
    half = np.triu(np.corrcoef(rng.standard_normal((dim, n)) + factor * rng.standard_normal(n)), 1)
    half[np.triu(rng.random((dim, dim)) < share, 1)] = nan
    return half + half.T + np.eye(dim)


def checked(known, tolerance=1e-9):
    """Complete, and verify the optimality condition: filled pairs have no partial correlation."""
    before, result = known.copy(), el.complete(known)
    np.testing.assert_array_equal(known, before)
    assert_valid(result.matrix)
    gaps = np.isnan(known)
    np.testing.assert_array_equal(result.matrix[~gaps], known[~gaps])
    if not result.singular:
        inverse = np.linalg.inv(result.matrix)
        partials = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
        assert np.abs(partials[gaps]).max(initial=0) < tolerance
        assert result.log_determinant == pytest.approx(np.linalg.slogdet(result.matrix)[1], abs=100 * tolerance)
    return result


def test_insurance_example(data_dir):
    known = el.read_matrix(data_dir / "published" / "insurance_partial.csv").to_numpy()
    assert checked(known).determinant == pytest.approx(0.027348, abs=5e-7)


def test_a_chain_completes_to_powers_in_closed_form():
    result = checked(cycle(30, 0.8, nan))
    np.testing.assert_allclose(result.matrix, 0.8 ** abs(np.arange(30) - np.arange(30)[:, None]), atol=1e-15)
    assert result.iterations == 0


@pytest.mark.parametrize("seed", range(3))
def test_any_chordal_pattern_takes_the_closed_form(seed):
    graph, _ = nx.complete_to_chordal_graph(nx.gnp_random_graph(25, 0.12, seed=seed))
    known = np.where(nx.to_numpy_array(graph) + np.eye(25) > 0, partial(25, 40, 0, seed, 1.0), nan)
    assert checked(known).iterations == 0


def test_agrees_with_a_conic_solver():
    cp = pytest.importorskip("cvxpy")
    known, matrix = partial(9, 14, 0.4, 0, 1.0), cp.Variable((9, 9), symmetric=True)
    given_entries = np.nonzero(np.triu(~np.isnan(known)))
    cp.Problem(cp.Maximize(cp.log_det(matrix)), [matrix[given_entries] == known[given_entries]]).solve("CLARABEL")
    result = checked(known)
    assert result.iterations > 0
    np.testing.assert_allclose(result.matrix, matrix.value, atol=1e-4)


@pytest.mark.parametrize("few_gaps", [6000, 0], ids=["on the gaps", "on the known entries"])
def test_each_way_of_solving_the_newton_system(monkeypatch, few_gaps):
    monkeypatch.setattr(newton, "_FEW_GAPS", few_gaps)
    assert not checked(cycle(40, 0.995, -0.5)).singular


@pytest.mark.parametrize("step", [1, 0.9, np.cos(np.pi / 6) + 1e-9])
def test_the_four_cycle_is_blamed_as_a_whole(step):
    known = partial(12, 100, 0.5, 0)
    known[[2, 5, 7, 11]] = known[:, [2, 5, 7, 11]] = nan
    known[np.ix_(*[[2, 5, 7, 11]] * 2)] = cycle(4, step, 0)
    known[0, 2] = known[2, 0] = known[1, 7] = known[7, 1] = 0.1
    labels = list("abcdefghijkl")
    with pytest.raises(el.InfeasibleError, match="variables 'c', 'f', 'h', 'l' cannot"):
        el.complete(pd.DataFrame(known, labels, labels))


def test_the_four_cycle_at_its_limit_lies_in_a_plane():
    result = checked(cycle(4, np.cos(np.pi / 6), 0))
    assert result.singular
    assert result.determinant == 0
    np.testing.assert_allclose(result.matrix[[0, 1], [2, 3]], 0.5, atol=1e-10)
    assert not checked(cycle(4, np.cos(np.pi / 6) - 1e-9, 0), tolerance=1e-6).singular


@pytest.mark.parametrize(
    ("known", "blamed"),
    [
        ([[1, nan, nan], [nan, 1, 1.2], [nan, 1.2, 1]], "1, 2"),
        ([[1, 0.9, 0.9, 0], [0.9, 1, 0, nan], [0.9, 0, 1, nan], [0, nan, nan, 1]], "0, 1, 2"),
        ([[1, 1, 0.5, 0], [1, 1, 0.4, nan], [0.5, 0.4, 1, nan], [0, nan, nan, 1]], "0, 1, 2"),
    ],
)
def test_conflicts_among_known_entries(known, blamed):
    with pytest.raises(el.InfeasibleError, match=f"variables {blamed} cannot"):
        el.complete(known)


def test_known_entries_of_plus_and_minus_one():
    known = cycle(5, 0.5, 0.2)
    known[1, 2] = known[2, 1] = -1
    result, merged = checked(known), cycle(4, 0.5, 0.2)
    merged[1, 2] = merged[2, 1] = -0.5
    assert result.singular
    np.testing.assert_array_equal(result.matrix[1], -result.matrix[2])
    np.testing.assert_allclose(result.matrix[np.ix_(*[[0, 1, 3, 4]] * 2)], el.complete(merged).matrix, atol=1e-12)


@pytest.mark.parametrize("chordal", [True, False])
def test_a_singular_block_gives_the_limit_of_regular_completions(chordal):
    known = cycle(8, 0.4, nan if chordal else -0.2)
    known[:3, :3] = np.where(np.eye(3), 1, -0.5)
    regular = el.complete((known + 1e-8 * np.eye(8)) / (1 + 1e-8))
    result = checked(known)
    assert result.singular
    assert not regular.singular
    np.testing.assert_allclose(result.matrix, regular.matrix, atol=1e-6)


def test_labels_align_and_survive():
    known = pd.DataFrame(cycle(3, 0.5, nan), list("abc"), list("abc"))
    matrix = el.complete(known.iloc[[2, 0, 1]]).matrix
    assert matrix.index.tolist() == matrix.columns.tolist() == list("abc")
    assert matrix.loc["a", "c"] == 0.25


def test_nothing_known_and_everything_known():
    np.testing.assert_array_equal(el.complete(np.full((3, 3), nan)).matrix, np.eye(3))
    assert checked(np.ones((1, 1))).determinant == 1
    assert checked(partial(6, 3, 0, 0)).singular


CASES = (st.integers(2, 14), st.integers(2, 30), st.floats(0, 1), st.integers(0, 1000), st.sampled_from([0, 3]))


@settings(derandomize=True, deadline=None, database=None)
@given(*CASES)
def test_part_of_a_valid_matrix_always_completes(dim, n, share, seed, factor):
    known = partial(dim, n, share, seed, factor)
    result = checked(known, tolerance=1e-9 if n > 2 * dim else np.inf)
    if n > 2 * dim:
        order = np.random.default_rng(seed).permutation(dim)
        signs = np.outer(*[(-1.0) ** order] * 2)
        moved = el.complete(known[np.ix_(order, order)] * signs).matrix
        np.testing.assert_allclose(moved, result.matrix[np.ix_(order, order)] * signs, atol=1e-9)


@pytest.mark.parametrize(("n", "factor"), [(120, 0.0), (120, 1.5), (25, 1.0)], ids=["weak", "strong", "few rows"])
def test_the_methods_agree(n, factor):
    known = partial(40, n, 0.5, 0, factor)
    direct = newton.complete_by_newton(known, optimise=True)
    others = [complete_by_splitting(known, optimise=True)]
    others += [newton.complete_by_newton(known, optimise=True, iterative=True)] * (factor == 0)
    for found in others:
        np.testing.assert_allclose(found.matrix, direct.matrix, atol=1e-8)
        assert found.log_determinant == pytest.approx(direct.log_determinant, abs=1e-9)


def test_the_splitting_finds_the_same_limit_beside_a_singular_block():
    known = partial(30, 90, 0.6, 1, 0.0) / 2
    known[:3, 3:] = known[3:, :3] = nan
    known[:3, :3], known[0, 3], known[3, 0] = -0.5, 0.3, 0.3
    np.fill_diagonal(known, 1)
    found = complete_by_splitting(known, optimise=True)
    assert found.log_determinant == -np.inf
    np.testing.assert_allclose(found.matrix, newton.complete_by_newton(known, optimise=True).matrix, atol=1e-6)


def test_a_long_cycle_is_blamed_in_a_large_pattern():
    known = partial(100, 300, 0.5, 2, 1.0)
    known[:5] = known[:, :5] = nan
    known[:5, :5], known[0, 50], known[50, 0] = cycle(5, 0.95, -0.5), 0.1, 0.1
    with pytest.raises(el.InfeasibleError, match="variables 0, 1, 2, 3, 4 cannot"):
        el.complete(known)
