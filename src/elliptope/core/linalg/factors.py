"""Cholesky factors of matrices that may be singular."""

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.linalg.arrays import cholesky
from elliptope.core.matrices import eigenvalue_noise
from elliptope.core.types import FloatArray


def semidefinite_cholesky(matrices: FloatArray) -> FloatArray:
    """Return lower factors of a stack that is positive semidefinite to rounding."""
    if (factors := cholesky(np, matrices)) is not None:
        return np.asarray(factors)
    if matrices.ndim > 2:
        return np.stack([semidefinite_cholesky(matrix) for matrix in matrices])
    eigenvalues, vectors = np.linalg.eigh(matrices)
    return triangular_root(vectors * np.sqrt(np.maximum(eigenvalues, 0)))


def semidefinite_root(matrices: FloatArray, name: str) -> FloatArray:
    """Return square T with TT' equal to a user's matrix or stack, or say which one is indefinite."""
    eigenvalues, vectors = np.linalg.eigh(matrices)
    noise = eigenvalue_noise(matrices.shape[-1], 1.0) * eigenvalues[..., -1:]
    if len(faults := np.argwhere(eigenvalues < -noise)):
        which = f" {', '.join(map(str, faults[0, :-1]))}" * (matrices.ndim > 2)
        raise InputError(
            f"{name}{which} is not a valid correlation matrix: its smallest eigenvalue is "
            f"{eigenvalues[tuple(faults[0])]:.3g}. Repair it first, with nearest or `elliptope repair`."
        )
    return np.asarray(vectors * np.sqrt(np.where(eigenvalues > noise / 8, eigenvalues, 0))[..., None, :])


def triangular_root(roots: FloatArray) -> FloatArray:
    """Return the lower factors of TT' from square matrices T, by QR, which stays exact for singular ones."""
    lower = np.swapaxes(np.linalg.qr(np.swapaxes(roots, -1, -2), mode="r"), -1, -2)
    signs = np.where(np.diagonal(lower, axis1=-2, axis2=-1) < 0, -1.0, 1.0)
    return np.asarray(np.tril(lower * signs[..., None, :]))
