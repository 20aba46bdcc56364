import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support import upper

import elliptope as el
from elliptope.estimation.critical import homotopy
from elliptope.estimation.critical.tracker import track
from elliptope.estimation.gaussian.stacked_newton import climb_stack

COUNTS = {2: 3, 3: 15, 4: 109, 5: 1077, 6: 13695}


def random_moments(dim, count, seed):
    """Samples from uniform correlation matrices, five in six of them small."""
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((count, 200, dim)) @ el.LKJ(dim).sample_cholesky(count, rng=rng).mT
    sizes = rng.choice([dim, dim + 1, dim + 2, 10, 20, 200], count)[:, None, None]
    data *= np.arange(200)[:, None] < sizes
    return data.mT @ data / sizes


@pytest.mark.parametrize("dim", [2, 3, 4, 5, pytest.param(6, marks=pytest.mark.slow)])
def test_the_known_number_of_distinct_solutions_solve_the_equations(dim):
    data = np.random.default_rng(dim).standard_normal((12, dim))
    moments = data.T @ data / 12
    found = el.critical_points(moments, 12)
    assert found.complete
    solutions = found.solutions
    assert len(np.unique(upper(solutions).round(6), axis=0)) == len(solutions) == COUNTS[dim]
    multipliers = np.linalg.solve(solutions**2, moments.diagonal() - 1)[:, None]
    residuals = solutions + solutions * multipliers @ solutions - moments
    assert (np.abs(residuals) < 1e-7 * (1 + np.abs(solutions * multipliers) @ np.abs(solutions))).all()
    assert np.allclose(found.points[0].matrix, el.fit_moments(moments, 12).matrix, atol=1e-9)


@pytest.mark.parametrize("dim", COUNTS)
def test_the_stored_solutions_are_distinct_and_regular(dim):
    origin, starts = homotopy.start_system(dim)
    assert np.array_equal(homotopy.representatives(*track(starts, origin, origin[None]))[0], np.arange(COUNTS[dim]))


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_monodromy_finds_the_count_without_being_told(dim):
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "make_start_solutions.py"))
    assert len(script["monodromy"](dim, np.random.default_rng(100))[1]) == COUNTS[dim]


def test_two_variables_give_the_roots_of_the_cubic():
    for moments in random_moments(2, 50, seed=0):
        roots = np.roots([1, -moments[0, 1], np.trace(moments) - 1, -moments[0, 1]])
        solutions = el.critical_points(moments, 2).solutions[:, 0, 1]
        assert np.abs(roots[:, None] - solutions).min(axis=1).max() < 1e-10


@pytest.mark.parametrize(("dim", "count"), [(3, 10_000), (4, 500)])
def test_random_problems_are_complete_and_no_search_beats_the_fit(dim, count):
    moments = random_moments(dim, count, seed=dim)
    assert homotopy.solve(moments).complete.all()
    result = el.fit_moments(moments, dim)
    assert result.proven_global.all()
    rivals, _ = climb_stack(np.repeat(moments, 20, axis=0), el.LKJ(dim, 0.7).sample(20 * count, rng=1))
    gains = el.loglik(rivals.reshape(count, 20, dim, dim), moments[:, None], dim) - result.loglik[:, None]
    assert gains.max() < 1e-6
    assert (gains.min(axis=1) < -1e-3).mean() > 0.05  # The problems are hard: many have a lower maximum.


def test_ill_conditioned_solutions_are_accurate_in_exact_arithmetic():
    # The null vector (1, 1, -2) is nearly one that a matrix of rank 1 has, which makes some Λ huge.
    basis = np.array([[1, 0.3], [-0.4, 1.1], [0.3001, 0.7]])
    moments = basis @ basis.T + 1e-8 * np.eye(3)
    sets = homotopy.solve(moments[None])
    assert sets.complete.all()
    assert np.abs(sets.ends).max() > 1e3
    exact = np.vectorize(Fraction, otypes=[object])
    for end in sets.ends[sets.real].real:
        matrix = exact(homotopy.correlations(end))
        residual = matrix + matrix * exact(end[:3]) @ matrix - exact(moments)
        assert np.abs(residual).max() < 1e-13 * np.abs(end).max()


def test_a_multiple_root_is_not_called_complete():
    found = el.critical_points(np.eye(2) / 2, 10)  # The equation is r³ = 0.
    assert not found.complete
    [point] = found.points
    assert (point.kind, point.matrix[0, 1]) == ("degenerate", pytest.approx(0, abs=1e-4))


def test_a_continuum_is_not_called_complete_but_its_tied_maxima_are_found():
    found, best = el.critical_points(0.2 * np.eye(4), 10), el.fit_moments(0.2 * np.eye(4), 10)
    assert not found.complete
    maxima = [point.loglik for point in found.points if point.kind == "maximum"]
    assert maxima == pytest.approx([best.loglik] * 8)


def test_threads_do_not_change_the_result():
    [moments] = random_moments(5, 1, seed=1)
    assert np.array_equal(*(el.critical_points(moments, 5, workers=workers).solutions for workers in (1, 3)))


@pytest.mark.parametrize("dim", [1, 7])
def test_other_dimensions_are_refused(dim):
    with pytest.raises(el.InputError, match="2 to 6 variables"):
        el.critical_points(np.eye(dim), 10)
