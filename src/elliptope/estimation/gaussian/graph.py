"""Maximum likelihood with zeros off a graph, in the covariance or in its inverse.

With K = C⁻¹ and W = KSK, the loss log det C + tr(KS) has the gradient K - W and the Hessian
D ↦ Y + Y', Y = K D (W - K/2), both taken on the free entries.
"""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.linalg.arrays import cholesky, inner, log_det, symmetric_part, triangular_inverse
from elliptope.core.linalg.krylov import conjugate_gradients
from elliptope.core.matrices import unit_diagonal
from elliptope.core.types import BoolArray, FloatArray
from elliptope.estimation.gaussian.ascent import judge_step
from elliptope.estimation.gaussian.proof import CONCAVE_WITHIN, proves_global
from elliptope.estimation.gaussian.search import Search
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, STEPS
from elliptope.estimation.gaussian.starts import starting_points
from elliptope.estimation.model import Model
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import stop_if_cancelled

_TOLERANCE = 1e-8  # Of the gradient, in whitened coordinates.
_LOOSEST_SOLVE = 0.3  # Far from the maximum, a more exact Newton step is no better.
_MOST_STEPS, _MOST_PRODUCTS = 5000, 2000  # Only guards. A usual climb takes 20 steps, and a very hard one 900.
_SEARCHED_DIM, _RESTARTS = 10, 8
"""Known variances can give many maxima. Unknown ones rarely do, so they get more starts only where those are cheap."""
_BETTER = 1e-9  # A smaller gain is a tie, which the earlier start wins.
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, eq=False)
class Maximum:
    covariance: FloatArray
    proven: bool
    steps: int


def constrained_maximum(moments: FloatArray, model: Model, start: FloatArray | None = None) -> Maximum | None:
    """Return the most likely covariance that the model allows, or None. With `start`, only climb from there."""
    if model.edges is not None:
        if model.precision:
            return _zeros_in_inverse(moments, model.edges)
        return _zeros_in_matrix(moments, model.edges, known_sd=model.unit_variances, start=start)
    if not model.unit_variances:
        return Maximum(moments, True, 0)
    found = Search(moments[None])
    [outcome] = found.outcomes
    return (
        None
        if math.isnan(outcome[DIVERGENCE])
        else Maximum(found.matrices[0], bool(found.proven[0]), int(outcome[STEPS]))
    )


def _zeros_in_inverse(moments: FloatArray, edges: BoolArray) -> Maximum | None:
    """Keep S on the graph and fill the rest for the largest determinant (Dempster, 1972). None if that is 0."""
    from elliptope.solvers.completion.complete import complete

    known = np.clip(unit_diagonal(moments), -1, 1)
    found = complete(np.where(edges | np.eye(len(edges), dtype=bool), known, np.nan))
    scales = np.sqrt(moments.diagonal())
    return None if found.singular else Maximum(found.matrix * np.outer(scales, scales), True, found.iterations)


def _zeros_in_matrix(
    moments: FloatArray, edges: BoolArray, *, known_sd: bool, start: FloatArray | None = None
) -> Maximum:
    """Climb from `start`, or else search. The moments must be positive definite."""
    dim = len(moments)
    identity = np.eye(dim)
    free = edges + (0 if known_sd else 1) * identity
    diagonal = identity if known_sd else identity * moments
    best, steps = _climb(_Point(diagonal if start is None else start, moments), free)
    proven = start is None and best.is_proven()
    if start is None and not proven and (known_sd or dim <= _SEARCHED_DIM):
        scales = np.sqrt(diagonal.diagonal())
        sample = unit_diagonal(moments)
        for guess in [sample, *islice(starting_points(moments if known_sd else sample), _RESTARTS if known_sd else 2)]:
            # Scale the entries on the graph down until the smallest eigenvalue is 0.1.
            part = edges * guess
            part *= 0.9 / max(0.9, -np.linalg.eigvalsh(part)[0])
            rival, more = _climb(_Point(diagonal + part * np.outer(scales, scales), moments), free)
            if rival.loss < best.loss - _BETTER:
                best, steps = rival, more
        proven = best.is_proven()
    return Maximum(best.matrix, proven, steps)


class _Point:
    """A covariance, and its loss: infinite unless it is positive definite."""

    def __init__(self, matrix: FloatArray, moments: FloatArray) -> None:
        self.matrix, self.moments, self.loss = matrix, moments, math.inf
        if (factor := cholesky(np, matrix)) is not None:
            self.whitener = triangular_inverse(np, factor)
            self.precision = self.whitener.T @ self.whitener
            self.loss = log_det(np, factor) + inner(np, self.precision, moments)

    def is_proven(self) -> bool:
        """The proof needs only that the constraints are linear, so it holds on a graph too."""
        eigenvalues = np.linalg.eigvalsh(self.whitener @ self.moments @ self.whitener.T)
        divergence = np.sum(eigenvalues - 1 - np.log(np.maximum(eigenvalues, _EPSILON)))
        return bool(divergence < CONCAVE_WITHIN or proves_global(divergence, eigenvalues[0]))


def _climb(point: _Point, free: FloatArray) -> tuple[_Point, int]:
    """Take Newton steps within a trust region. `free` is 1 at the entries that may change, and else 0."""
    radius, settled = math.sqrt(len(free)) / 2, False
    with progress("Climbing the likelihood", None) as advance:
        for steps in range(_MOST_STEPS):
            advance(1)
            stop_if_cancelled()
            matrix, precision = point.matrix, point.precision
            sandwich = symmetric_part(precision @ point.moments @ precision)
            descent, bent = (sandwich - precision) * free, 2 * sandwich - precision
            slope = math.sqrt(max(0.0, inner(np, descent, matrix @ descent @ matrix)))
            noise = 8 * _EPSILON * float(precision.trace())
            if slope <= _TOLERANCE or settled:
                return point, steps
            found = conjugate_gradients(
                np,
                _Product(precision, bent, free),
                descent,
                min(_LOOSEST_SOLVE, max(slope, 0.1 * _TOLERANCE / slope)),
                _MOST_PRODUCTS,
                precondition=_Product(matrix, matrix, free),
                radius=radius,
            )
            trial = _Point(matrix + found.step, point.moments)
            # Conjugate gradients that were not stopped at the edge of the region say nothing of their length.
            length = radius if not found.converged else min(radius, math.sqrt(2 * found.fall))
            accepted, radius = judge_step((point.loss - trial.loss + noise) / (found.fall + noise), length, radius)
            point, settled = (
                trial if accepted else point,
                found.fall < _EPSILON * noise or (found.fall < noise and not accepted),
            )
    raise ConvergenceError(f"The likelihood on the graph was still rising after {_MOST_STEPS} steps.", point.matrix)


class _Product:
    """D ↦ the symmetric part of ADB, on the free entries."""

    def __init__(self, left: FloatArray, right: FloatArray, free: FloatArray) -> None:
        self._left, self._right, self._halves = left, right, free / 2

    def __call__(self, direction: FloatArray) -> FloatArray:
        product = self._left @ direction @ self._right
        total: FloatArray = product + product.T
        total *= self._halves
        return total
