"""Evaluate a log density on users' matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import in_order, split_matrix
from elliptope.core.matrices import require_finite
from elliptope.core.stacks import map_stack
from elliptope.core.types import FloatArray
from elliptope.distributions.engine.base import Distribution

_LARGEST_POWER = 1e10


def evaluate(law: Distribution, matrix: Any, log_density: Callable[[FloatArray], FloatArray], power: float) -> Any:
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
