import numpy as np
import pytest
from scipy.linalg import lapack

from elliptope.core.linalg.arrays import cholesky, eigh
from elliptope.core.linalg.krylov import conjugate_gradients

ROOT = np.random.default_rng(0).standard_normal((120, 240))
MATRIX = ROOT @ ROOT.T / 240


def test_cholesky_gives_none_for_any_matrix_without_a_factor():
    assert np.allclose(cholesky(np, MATRIX), np.linalg.cholesky(MATRIX))
    assert cholesky(np, np.stack([MATRIX, -MATRIX])) is None
    assert cholesky(np, np.full((2, 2), np.nan)) is None


def test_single_precision_asks_for_a_workspace_that_old_lapack_accepts(monkeypatch):
    # LAPACK 3.11 reports the size in single precision, which from 2,895 variables can be less than it then demands.
    monkeypatch.setattr(lapack, "ssyevd_lwork", None)
    values, vectors = eigh(np, MATRIX.astype(np.float32))
    assert vectors.dtype == np.float32
    assert np.abs(vectors * values @ vectors.T - MATRIX).max() < 1e-4


def test_a_failure_in_single_precision_is_not_passed_on(monkeypatch):
    monkeypatch.setattr(lapack, "ssyevd", lambda matrix: (np.nan * matrix[0], np.nan * matrix, -8))
    assert np.allclose(eigh(np, MATRIX.astype(np.float32))[0], np.linalg.eigvalsh(MATRIX), atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"precondition": lambda left: left / MATRIX.diagonal()}])
def test_conjugate_gradients_solve_a_definite_system(options):
    found = conjugate_gradients(np, MATRIX.dot, ROOT[:, 0], 1e-10, 500, **options)
    assert found.converged
    assert np.allclose(found.step, np.linalg.solve(MATRIX, ROOT[:, 0]))
    assert found.fall == pytest.approx(found.step @ ROOT[:, 0] / 2)


def test_conjugate_gradients_stop_at_the_radius_and_report_negative_curvature():
    indefinite = MATRIX - 0.5 * np.eye(120)
    found = conjugate_gradients(np, indefinite.dot, ROOT[:, 0], 1e-10, 500, radius=1e4)
    assert np.linalg.norm(found.step) == pytest.approx(1e4)
    assert found.downhill @ indefinite @ found.downhill < 0
