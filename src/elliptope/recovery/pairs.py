"""Move between symmetric matrices and their entries above the diagonal, in row order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_pairs(matrices: NDArray[Any]) -> NDArray[Any]:
    dim = matrices.shape[-1]
    places = np.flatnonzero(~np.tri(dim, dtype=bool))
    return matrices.reshape(*matrices.shape[:-2], dim * dim).take(places, axis=-1)


def from_pairs(values: NDArray[Any], dim: int) -> NDArray[Any]:
    """Return one symmetric matrix, with zeros on its diagonal."""
    matrix, above = np.zeros((dim, dim), values.dtype), ~np.tri(dim, dtype=bool)
    matrix[above] = values
    matrix.T[above] = values
    return matrix
