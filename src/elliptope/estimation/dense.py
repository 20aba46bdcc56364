"""Triangular factors and their inverses, for arrays of any library that follows the array API standard."""

import math

import numpy as np

from elliptope.core.namespace import Array, Namespace

_LARGEST_DIRECT = 32


def cholesky(xp: Namespace, matrix: Array) -> Array | None:
    """Return the lower factor, or None if the matrix is not positive definite."""
    try:
        factor = xp.linalg.cholesky(matrix)
    except (np.linalg.LinAlgError, getattr(xp.linalg, "LinAlgError", np.linalg.LinAlgError)):
        return None
    return factor if float(xp.min(xp.linalg.diagonal(factor))) > 0 else None  # CuPy gives NaN instead of raising.


def triangular_inverse(xp: Namespace, lower: Array) -> Array:
    """Invert by halves. The standard has no triangular solver, and its general one takes four times the flops."""
    inverse = xp.zeros_like(lower)

    def fill(start: int, stop: int) -> None:
        if stop - start <= (_LARGEST_DIRECT if xp is np else 32 * _LARGEST_DIRECT):
            # The transpose needs no pivoting, so its inverse is exactly triangular.
            inverse[start:stop, start:stop] = xp.linalg.inv(lower[start:stop, start:stop].mT).mT
            return
        middle = (start + stop) // 2
        fill(start, middle)
        fill(middle, stop)
        top, bottom = slice(start, middle), slice(middle, stop)
        inverse[bottom, top] = -(inverse[bottom, bottom] @ (lower[bottom, top] @ inverse[top, top]))

    fill(0, lower.shape[0])
    return inverse


def log_det(xp: Namespace, factor: Array) -> float:
    """Return log det LL'."""
    return 2 * float(xp.sum(xp.log(xp.linalg.diagonal(factor))))


def inner(xp: Namespace, first: Array, second: Array) -> float:
    """Return the Frobenius inner product."""
    return float(xp.reshape(first, (-1,)) @ xp.reshape(second, (-1,)))


def norm(xp: Namespace, matrix: Array) -> float:
    """Return the Frobenius norm."""
    return math.sqrt(inner(xp, matrix, matrix))
