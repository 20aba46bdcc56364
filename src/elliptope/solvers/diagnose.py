"""Say whether a matrix is a valid correlation matrix, and if not, why."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from elliptope.core.linalg.arrays import cholesky
from elliptope.core.matrices import as_unit_diagonal, eigenvalue_noise
from elliptope.core.types import FloatArray, MatrixLike
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.conflicts import find_conflict, is_invalid

ILL_CONDITIONED = 1e8
"""Above this condition number, an inverse has lost half of its digits."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """What `diagnose` found. At most one of ``not valid``, `singular` and `ill_conditioned` holds."""

    valid: bool
    """No eigenvalue is negative, beyond rounding error."""
    singular: bool
    """Valid, but the smallest eigenvalue is zero to rounding, so there is no inverse."""
    ill_conditioned: bool
    """Positive definite, but with a condition number above 1e8."""
    min_eigenvalue: float
    condition: float
    """The largest eigenvalue over the smallest. Infinite for a singular or invalid matrix."""
    conflict: tuple[Hashable, ...]
    """Labels, or else positions, of variables that are invalid together but valid without any one. Empty if valid."""
    eigenvalues: FloatArray
    """In ascending order."""


def diagnose(matrix: MatrixLike) -> Diagnosis:
    """Tell invalid, singular and ill-conditioned matrices apart, and name variables that conflict.

    An eigenvalue counts as zero within 8 max(p, 8) ε λ_max, where ε is the machine precision. The
    conflict has no variable to spare, and is the smallest that a quick search finds. The cost is that of
    one to three eigendecompositions.

    Parameters
    ----------
    matrix
        A symmetric array or DataFrame with a unit diagonal and no gaps.

    Examples
    --------
    >>> found = diagnose([[1, 0.9, 0, 0.9], [0.9, 1, 0, 0.2], [0, 0, 1, 0], [0.9, 0.2, 0, 1]])
    >>> found.valid, found.conflict
    (False, (0, 1, 3))
    """
    values, labels = as_unit_diagonal(to_numpy(matrix), "matrix")
    # Only a conflict needs eigenvectors, and Cholesky tells cheaply that there is none.
    eigenvalues: Any
    definite = cholesky(np, values) is not None
    eigenvalues, vectors = (np.linalg.eigvalsh(values), None) if definite else np.linalg.eigh(values)
    lowest, highest = float(eigenvalues[0]), float(eigenvalues[-1])
    valid = vectors is None or not is_invalid(eigenvalues)
    singular = valid and lowest <= eigenvalue_noise(len(values), highest)
    condition = highest / lowest if valid and not singular else math.inf
    conflict = [] if valid or vectors is None else find_conflict(values, eigenvalues, vectors)
    return Diagnosis(
        valid=valid,
        singular=singular,
        ill_conditioned=ILL_CONDITIONED < condition < math.inf,
        min_eigenvalue=lowest,
        condition=condition,
        conflict=tuple(conflict if labels is None else [labels[position] for position in conflict]),
        eigenvalues=eigenvalues,
    )
