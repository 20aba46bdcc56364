"""Climb the likelihood of one problem of any size, with products of p x p matrices only.

The arrays may belong to any library that follows the array API standard. With R = LL', a step
V = LUL' is held as U. In those coordinates the moments are W = L⁻¹SL⁻ᵀ, the divergence
D = tr W - log det W - p has the gradient I - W and the Hessian U ↦ UW + WU - U, and Fisher's
information is the identity. So conjugate gradients need no preconditioner, however ill-conditioned R is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.namespace import Array, like, namespace_of
from elliptope.core.progress import progress
from elliptope.estimation.dense import cholesky, inner, log_det, norm, triangular_inverse
from elliptope.estimation.moments import COLLINEAR
from elliptope.estimation.proof import CONCAVE_WITHIN

_TOLERANCE = 1e-10
_FLAT = 1e-8
"""Curvature above minus this is no way off a stationary point."""
_MOST_STEPS = 1000
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Summit:
    """A local maximum."""

    matrix: Array
    divergence: float
    steps: int
    whitened: Array
    """W."""


class Landscape:
    """The likelihood of one matrix of moments."""

    def __init__(self, moments: Array) -> None:
        self.moments, self.dim = moments, moments.shape[0]
        self.xp = xp = namespace_of(moments)
        self.identity = xp.eye(self.dim, dtype=moments.dtype, device=moments.device)
        self._on_diagonal = self.identity == 1
        self.root = cholesky(xp, moments)
        self.log_det = math.nan
        """Of S. It stays NaN if S is singular or indefinite, and then there is nothing to climb."""
        diagonal = xp.linalg.diagonal
        if self.root is not None and float(xp.min(diagonal(self.root) ** 2 / diagonal(moments))) > COLLINEAR:
            self.log_det = log_det(xp, self.root)

    def tidy(self, matrix: Array) -> Array:
        """Make a matrix exactly symmetric, with a diagonal of exactly 1."""
        return self.xp.where(self._on_diagonal, self.identity, (matrix + matrix.mT) * 0.5)

    def point(self, matrix: Array) -> "_Point | None":
        factor = cholesky(self.xp, matrix)
        return None if factor is None else _Point(self, matrix, factor)

    def climb(self, start: Array | None = None) -> Summit | None:
        """Return a local maximum, or None if `start` is not positive definite."""
        with progress("Climbing the likelihood", None) as advance:
            point, taken = self._first_point(advance) if start is None else (self.point(start), 0)
            if point is None:
                return None
            settled = 0
            for steps in range(taken, _MOST_STEPS):
                advance(1)
                descent = point.project(point.whitened - self.identity)
                slope = norm(self.xp, descent)
                # Within the noise, steps still refine the well-conditioned directions.
                settled = settled + 1 if slope <= point.noise else 0
                if slope > _TOLERANCE and settled < 3:
                    step, _ = point.conjugate_gradients(descent, min(0.3, max(slope, 0.1 * _TOLERANCE / slope)), 1.0)
                    moved = point.search(step, inner(self.xp, step, descent))
                elif (moved := point.leave_saddle()) is None:
                    return Summit(point.matrix, point.divergence, steps, point.whitened)
                if moved is None:
                    break
                point = moved
        raise ConvergenceError(
            f"The likelihood's slope is still {slope:.2g} after {steps} steps. The moments are close to singular or "
            "far off scale: drop a variable that others nearly determine, or check the scale.",
            point.matrix,
        )

    def _first_point(self, advance: Callable[[int], None]) -> "tuple[_Point | None, int]":
        """Fisher scoring from S itself, R ← S - RΛR, for as long as it converges fast without a line search."""
        xp, matrix, change = self.xp, self.moments, math.inf
        excess, steps, first = xp.linalg.diagonal(self.moments) - 1, 0, None
        while change > 0.1 * _TOLERANCE:
            try:
                multipliers = xp.linalg.solve(matrix * matrix, excess)
            except np.linalg.LinAlgError:
                break
            scored = self.moments - (matrix * multipliers) @ matrix
            previous, change = change, norm(xp, scored - matrix)
            if not change < 0.6 * previous:
                break
            matrix, first, steps = scored, scored if first is None else first, steps + 1
            advance(1)
        scales = xp.sqrt(xp.linalg.diagonal(self.moments))
        point = self.point(self.tidy(matrix)) if steps else None
        if point is not None and change < 1e-3:
            return point, steps
        sample = self.point(self.tidy(self.moments / scales / scales[:, None]))
        points = [candidate for candidate in (point, sample, self.point(self.identity)) if candidate is not None]
        return min(points, key=lambda candidate: candidate.divergence), steps


class _Point:
    """A positive definite correlation matrix, and the likelihood's derivatives there."""

    def __init__(self, landscape: Landscape, matrix: Array, factor: Array) -> None:
        self.landscape, self.matrix, self.factor = landscape, matrix, factor
        self.xp = xp = landscape.xp
        inverse = triangular_inverse(xp, factor)
        self._root = inverse @ landscape.root
        trace = inner(xp, self._root, self._root)
        self.divergence = trace + log_det(xp, factor) - landscape.log_det - landscape.dim
        self.noise = 4 * _EPSILON * inner(xp, inverse, inverse) * max(1.0, trace / landscape.dim)
        """How much rounding R's entries changes the gradient."""

    @cached_property
    def whitened(self) -> Array:
        return self._root @ self._root.mT

    @cached_property
    def _normals(self) -> Array:
        """The inverse factor of R∘R, the Gram matrix of the constraints on the diagonal."""
        gram = self.matrix * self.matrix
        factor = cholesky(self.xp, gram)
        if factor is None:
            raise ConvergenceError("The estimate is singular to rounding. Check the scale of the data.", self.matrix)
        return triangular_inverse(self.xp, factor)

    def project(self, step: Array) -> Array:
        """Return the nearest U for which LUL' has a zero diagonal."""
        diagonal = self.xp.vecdot(self.factor @ step, self.factor)
        return step - (self.factor.mT * ((self._normals @ diagonal) @ self._normals)) @ self.factor

    def conjugate_gradients(self, rhs: Array, tolerance: float, reach: float) -> tuple[Array, Array | None]:
        """Solve for Newton's step, stopping at negative curvature or at the length `reach` (Steihaug 1983).

        Also return the direction of negative curvature, if one was met.
        """
        xp = self.xp
        step, residual, direction = xp.zeros_like(rhs), rhs, rhs
        size = inner(xp, rhs, rhs)
        goal = tolerance**2 * size
        reach *= max(1.0, math.sqrt(size))
        for _ in range(20 + min(self.landscape.dim**2, 500)):
            half = direction @ self.whitened
            image = self.project(half + half.mT - direction)
            square = inner(xp, direction, direction)
            curvature = inner(xp, direction, image) + _FLAT * square
            if curvature <= 0 or size / curvature * math.sqrt(square) > reach:
                forward = direction * (min(reach, 1.0) / math.sqrt(square))
                return step + forward, forward if curvature <= 0 else None
            step = step + (size / curvature) * direction
            residual = residual - (size / curvature) * (image + _FLAT * direction)
            previous, size = size, inner(xp, residual, residual)
            if size <= goal:
                break
            direction = residual + (size / previous) * direction
        return step, None

    def search(self, step: Array, gain: float, slack: float = 1.0) -> "_Point | None":
        """Backtrack along a step, on which the divergence starts to fall at the rate `gain`."""
        move, length = self.factor @ step @ self.factor.mT, 1.0
        while length > 1e-12:
            trial = self.landscape.point(self.landscape.tidy(self.matrix + length * move))
            if trial is not None and trial.divergence <= self.divergence - 0.1 * length * gain + slack * self.noise:
                return trial
            length /= 2
        return None

    def leave_saddle(self) -> "_Point | None":
        """Return a better point than this stationary one, or None if it is a maximum."""
        landscape = self.landscape
        if self.divergence < CONCAVE_WITHIN or cholesky(self.xp, 2 * landscape.moments - self.matrix) is not None:
            return None
        # Conjugate gradients cannot solve for a generic right-hand side without meeting any negative curvature.
        probe = np.random.default_rng(0).standard_normal((landscape.dim, landscape.dim))
        rhs = self.project(like(probe + probe.T, self.matrix))
        _, downhill = self.conjugate_gradients(rhs, 1e-3 / landscape.dim**2, math.inf)
        return None if downhill is None else self.search(downhill, 0.0, slack=-4.0)
