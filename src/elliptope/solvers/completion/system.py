"""The linear system of a Newton step for log det X: find D on the gaps with X⁻¹ D X⁻¹ = R on the gaps."""

from collections.abc import Callable

import numpy as np

from elliptope.core.linalg.arrays import symmetric_part
from elliptope.core.linalg.krylov import Descent, conjugate_gradients
from elliptope.core.types import BoolArray, FloatArray
from elliptope.solvers.newton_matrix import factorise

_MOST_UNKNOWNS = 6000
"""The largest system that is formed and factorised. It takes 290 MB."""
_MOST_PRODUCTS = 1000

Operator = Callable[[FloatArray], FloatArray]


class NewtonSystem:
    """Conjugate gradients while they are quick, and Cholesky once X is too ill-conditioned for them."""

    def __init__(self, gaps: BoolArray) -> None:
        self._gaps, self._mask = gaps, gaps.astype(np.float64)
        dim, free = len(gaps), int(gaps.sum()) // 2
        self._on_gaps = free <= _MOST_UNKNOWNS
        unknowns = free if self._on_gaps else dim * (dim + 1) // 2 - free
        # Allow the iteration about the time that forming and factorising would take.
        budget = (unknowns**3 / 3 + 400 * unknowns**2) / (8 * dim**3 + 5e5)
        self._can_factorise = unknowns <= _MOST_UNKNOWNS
        self._budget = min(int(budget), _MOST_PRODUCTS) if self._can_factorise else _MOST_PRODUCTS

    def move_to(self, matrix: FloatArray, inverse: FloatArray) -> None:
        self._matrix, self._inverse = matrix, inverse
        self._factorised: Operator | None = None

    def solve(self, right: FloatArray, accuracy: float) -> FloatArray:
        right = right * self._mask
        if self._budget > 2:
            found = self._iterate(right, accuracy)
            if found.converged or not self._can_factorise:
                return np.asarray(symmetric_part(found.step))
            self._budget = 0
        if self._factorised is None:
            self._factorised = _solver(self._inverse, self._gaps) if self._on_gaps else self._through_known_entries()
        return np.asarray(symmetric_part(self._factorised(right)))

    def _iterate(self, right: FloatArray, accuracy: float) -> Descent:
        """Precondition with D ↦ X D X, which is the exact inverse when every entry is free."""
        matrix, inverse, mask = self._matrix, self._inverse, self._mask
        return conjugate_gradients(
            np,
            lambda change: inverse @ change @ inverse * mask,
            right,
            accuracy,
            self._budget,
            precondition=lambda residual: matrix @ residual @ matrix * mask,
            bounds_error=True,
        )

    def _through_known_entries(self) -> Operator:
        """Solve for the multipliers Λ of the known entries instead, where those are fewer: D = X (R - Λ) X."""
        matrix, multipliers = self._matrix, _solver(self._matrix, ~self._gaps)
        return lambda right: matrix @ (right - multipliers(matrix @ right @ matrix)) @ matrix * self._mask


def _solver(matrix: FloatArray, pattern: BoolArray) -> Operator:
    """Return the map from R to the symmetric D on `pattern` for which M D M = R on `pattern`."""
    i, j = np.nonzero(np.triu(pattern))
    solve_entries = factorise(matrix, (i, j))

    def solve(values: FloatArray) -> FloatArray:
        half = np.zeros_like(matrix)
        half[i, j] = solve_entries(values[i, j])
        return half + half.T

    return solve
