"""Turn a noisy or singular estimate into a well-conditioned one."""

import numpy as np

from elliptope.core.linalg.arrays import symmetric_part
from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import FloatArray

_BANDWIDTH_POWER = 0.35  # Ledoit and Wolf's choice.
_NULL = 1e-10
"""An eigenvalue below this share of the largest is rounding error."""


def shrink_spectrum(correlation: FloatArray, n: float) -> FloatArray:
    """Apply quadratic-inverse shrinkage (Ledoit and Wolf, 2022) to a sample correlation of n degrees of freedom.

    Each eigenvalue is replaced by an estimate of the true variance along its eigenvector.
    """
    dim = len(correlation)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    # Repeated rows, or columns that others determine, lower the rank as fewer rows would.
    rank = min(int(np.count_nonzero(eigenvalues > _NULL * eigenvalues[-1])), max(int(n), 1))
    ratio = dim / n if rank == dim else dim / rank if n <= dim else rank / n
    inverses = 1 / eigenvalues[dim - rank :]
    bandwidth = (min(ratio, 1 / ratio) ** 2 / dim) ** _BANDWIDTH_POWER
    stieltjes = np.mean(inverses / (inverses * (1 - 1j * bandwidth) - inverses[:, None]), axis=1)
    if ratio <= 1:
        shrunk = 1 / (inverses * np.abs(1 - ratio + ratio * stieltjes) ** 2)
        null = shrunk.min()
    else:
        shrunk, null = 1 / (inverses * np.abs(stieltjes) ** 2), 1 / ((ratio - 1) * inverses.mean())
    spectrum = np.concatenate([np.full(dim - rank, null), shrunk])
    return unit_diagonal(symmetric_part((vectors * spectrum) @ vectors.T))


def amount(before: FloatArray, after: FloatArray) -> float:
    """Return how far a correlation matrix moved, as a share of its distance from the identity."""
    distance = np.linalg.norm(before - np.eye(len(before)))
    return min(1.0, float(np.linalg.norm(after - before) / distance)) if distance else 0.0
