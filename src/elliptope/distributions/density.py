"""Evaluate a log density on users' matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from elliptope.core.checks import is_list_of_frames
from elliptope.core.errors import InputError
from elliptope.core.labels import align_matrix, is_frame, split_matrix
from elliptope.core.matrices import require_finite
from elliptope.core.stacks import map_stack
from elliptope.core.types import FloatArray
from elliptope.distributions.base import Distribution


def evaluate(law: Distribution, matrix: Any, log_density: Callable[[FloatArray], FloatArray]) -> Any:
    """Apply `log_density`, a function of a (k, p, p) stack, to one matrix or a stack of any shape."""
    values, _ = split_matrix(matrix, "matrix", stack=True)
    if values.shape[-1] != law.dim:
        raise InputError(f"matrix has {values.shape[-1]} variables, but the distribution has {law.dim}.")
    if is_frame(matrix) and law.labels is not None:
        values = align_matrix(matrix, "matrix", law.dim, law.labels)
    elif is_list_of_frames(matrix) and law.labels is not None:
        values = np.stack([align_matrix(frame, "matrix", law.dim, law.labels) for frame in matrix])
    densities = map_stack(log_density, values, ())
    if np.isneginf(densities).any():
        require_finite(values, "matrix", law.labels)
    return densities if densities.ndim else float(densities)
