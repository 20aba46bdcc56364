"""Evaluate a log density on users' matrices."""

from collections.abc import Callable

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import in_order, split_matrix
from elliptope.core.linalg.stacked_cholesky import correlation_factors
from elliptope.core.matrices import require_finite
from elliptope.core.stacks import map_stack
from elliptope.core.types import BoolArray, FloatArray, MatrixLike
from elliptope.distributions.engine.base import Distribution

_LARGEST_POWER = 1e10


def evaluate(
    law: Distribution, matrix: MatrixLike, log_density: Callable[[FloatArray], FloatArray], power: float
) -> float | FloatArray:
    """Apply `log_density`, a function of a (k, p, p) stack, to one matrix or a stack of any shape.

    `power` is the largest exponent in the density, which multiplies the rounding error of its log.
    """
    if power > _LARGEST_POWER:
        raise InputError(
            f"The density of {law!r} is too narrow to evaluate in double precision. "
            f"Use an eta or Beta shapes of at most {_LARGEST_POWER:g}."
        )
    values, labels = split_matrix(matrix, "matrix", stack=True)
    if values.shape[-1] != law.dim:
        raise InputError(f"matrix has {values.shape[-1]} variables, but the distribution has {law.dim}.")
    values = in_order(values, labels, law.labels, "matrix")
    densities = map_stack(log_density, values, ())
    if np.isneginf(densities).any():
        require_finite(values, "matrix", law.labels)
    return densities if densities.ndim else float(densities)


def determinant_density(
    law: Distribution, matrix: MatrixLike, eta: float, log_volume: float, zeros: BoolArray | None = None
) -> float | FloatArray:
    """Evaluate the log of det(C)^(eta - 1) / volume, on the matrices that have these `zeros`."""

    def log_density(stack: FloatArray) -> FloatArray:
        factors, inside = correlation_factors(stack)
        if zeros is not None:
            inside &= ~np.any((stack != 0) & zeros, axis=(1, 2))
        half_log_det = np.einsum("ki->k", np.log(np.einsum("kii->ki", factors)))
        return np.where(inside, 2 * (eta - 1) * half_log_det - log_volume, -np.inf)

    return evaluate(law, matrix, log_density, eta)
