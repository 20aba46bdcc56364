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
from elliptope.core.linalg.arrays import cholesky, inner, log_det, norm, triangular_inverse
from elliptope.core.linalg.krylov import Descent, conjugate_gradients
from elliptope.estimation.gaussian.proof import CONCAVE_WITHIN
from elliptope.estimation.moments import COLLINEAR
from elliptope.runtime.devices import Array, like, namespace_of
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import stop_if_cancelled

_TOLERANCE = 1e-10
_FLAT = 1e-8
"""Curvature above minus this is no way off a stationary point."""
_PATIENCE = 80
_MOST_STEPS = 500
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
            point, total = self._first_point(advance) if start is None else (self.point(start), 0)
            if point is None:
                return None
            point, steps, arrived = point.ascend(_PATIENCE, _TOLERANCE, advance)
            if not arrived:
                point, more = self._follow_ridges(point, advance)
                total += steps + more
                point, steps, arrived = point.ascend(_MOST_STEPS, _TOLERANCE, advance)
        if not arrived:
            raise ConvergenceError(f"The likelihood was still rising after {total + steps} steps.", point.matrix)
        return Summit(point.matrix, point.divergence, total + steps, point.whitened)

    def _follow_ridges(self, point: "_Point", advance: Callable[[int], None]) -> "tuple[_Point, int]":
        """Solve for S + δI as δ falls. Near a singular R only short steps are possible, so travel away from it."""
        total, ridge = 0, 1e-2
        matrix = self.tidy(point.matrix / (1 + ridge)) if ridge * point.precision_trace > 1 else point.matrix
        while ridge * point.precision_trace > 1:
            smoothed = Landscape(self.moments + ridge * self.identity).point(matrix)
            if smoothed is None:
                break
            smoothed, steps, _ = smoothed.ascend(_PATIENCE, 1e-3 * ridge, advance)
            matrix, total, ridge = smoothed.matrix, total + steps, ridge / 10
        return self.point(matrix) or point, total

    def _first_point(self, advance: Callable[[int], None]) -> "tuple[_Point | None, int]":
        """Fisher scoring from S itself, R ← S - RΛR, for as long as it converges fast without a line search."""
        xp, matrix, change = self.xp, self.moments, math.inf
        excess, steps = xp.linalg.diagonal(self.moments) - 1, 0
        while change > 0.1 * _TOLERANCE:
            try:
                multipliers = xp.linalg.solve(matrix * matrix, excess)
            except np.linalg.LinAlgError:
                break
            scored = self.moments - (matrix * multipliers) @ matrix
            previous, change = change, norm(xp, scored - matrix)
            if not change < 0.6 * previous:
                break
            matrix, steps = scored, steps + 1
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
        self.precision_trace = inner(xp, inverse, inverse)
        self.noise = 4 * _EPSILON * self.precision_trace * max(1.0, trace / landscape.dim)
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

    def project(self, half: Array) -> Array:
        """Return the U nearest to half + half' for which LUL' has a zero diagonal.

        U is exactly symmetric. Conjugate gradients would amplify any asymmetry that rounding left.
        """
        diagonal = self.xp.vecdot(self.factor @ half, self.factor)
        half = half - (self.factor.mT * ((self._normals @ diagonal) @ self._normals)) @ self.factor
        return half + half.mT

    @cached_property
    def descent(self) -> Array:
        # Projecting twice removes the rounding error of a large normal part.
        once = self.project((self.whitened - self.landscape.identity) / 2)
        return once if self.noise < _TOLERANCE / 100 else self.project(once / 2)

    def ascend(self, limit: int, tolerance: float, advance: Callable[[int], None]) -> "tuple[_Point, int, bool]":
        """Return the point reached, the steps taken, and whether it is a maximum."""
        point, settled, radius = self, 0, 1.0
        for steps in range(limit):
            advance(1)
            stop_if_cancelled()
            slope = norm(self.xp, point.descent)
            # Within the noise, steps still refine the well-conditioned directions.
            settled = settled + 1 if slope <= point.noise else 0
            if slope > tolerance and settled < 3:
                point, radius = point.trust_region_step(slope, radius)
            elif better := point.leave_saddle():
                point, radius = better, 1.0
            else:
                return point, steps, True
        return point, limit, False

    def trust_region_step(self, slope: float, radius: float) -> "tuple[_Point, float]":
        """Return the next point, which is this one if the step disappoints, and the next radius."""
        tolerance = min(0.1, max(slope, 0.1 * _TOLERANCE / slope))
        found = self._newton_step(self.descent, tolerance, radius)
        step, promised = found.step, found.fall
        trial, length = self._moved(step), norm(self.xp, step)
        kept = -1.0 if trial is None else (self.divergence - trial.divergence + self.noise) / (promised + self.noise)
        radius = length / 3 if kept < 0.25 else max(radius, 2 * length) if kept > 0.7 else radius
        return trial if trial is not None and kept > 0.01 else self, max(radius, _TOLERANCE)

    def _newton_step(self, rhs: Array, tolerance: float, radius: float, damping: float = 0.0) -> Descent:
        """Solve for Newton's step, stopping at the length `radius`."""
        shifted = 2 * self.whitened - (1 - 2 * damping) * self.landscape.identity
        return conjugate_gradients(
            self.xp,
            lambda direction: direction @ shifted,  # Projecting the residual makes this symmetric.
            rhs,
            tolerance,
            20 + min(self.landscape.dim**2, 500),
            project=lambda residual: self.project(residual / 2),
            radius=radius,
        )

    def _moved(self, step: Array) -> "_Point | None":
        """Take a step. Far from S, bend it as if the factor moved straight, which follows valleys near a singular R."""
        if self.divergence > CONCAVE_WITHIN:
            lower = self.xp.tril(step) * (1 - self.landscape.identity / 2)
            step = step + self.project(lower @ lower.mT / 2)
        return self.landscape.point(self.landscape.tidy(self.matrix + self.factor @ step @ self.factor.mT))

    def leave_saddle(self) -> "_Point | None":
        """Return a better point than this stationary one, or None if it is a maximum."""
        landscape = self.landscape
        if self.divergence < CONCAVE_WITHIN or cholesky(self.xp, 2 * landscape.moments - self.matrix) is not None:
            return None
        # Conjugate gradients cannot solve for a generic right-hand side without meeting any negative curvature.
        probe = np.random.default_rng(0).standard_normal((landscape.dim, landscape.dim))
        rhs = self.project(like(probe, self.matrix))
        downhill = self._newton_step(rhs, 1e-3 / landscape.dim**2, 1e100, _FLAT).downhill
        for halvings in range(0 if downhill is None else 20):
            trial = self._moved(downhill / (norm(self.xp, downhill) * 2**halvings))
            if trial is not None and trial.divergence < self.divergence - 4 * self.noise:
                return trial
        return None
