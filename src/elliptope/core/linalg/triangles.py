"""Complete a symmetric matrix of which BLAS has filled one triangle."""

from elliptope.core.types import FloatArray
from elliptope.runtime.jit import lean_helper

_TILE = 16  # Rows written at a time, which stay in the cache.


@lean_helper
def mirror(matrix: FloatArray) -> None:
    """Copy the lower triangle to the upper one, inside a kernel."""
    dim = len(matrix)
    for start in range(0, dim, _TILE):
        for i in range(start, dim):
            for j in range(start, min(start + _TILE, i)):
                matrix[j, i] = matrix[i, j]
