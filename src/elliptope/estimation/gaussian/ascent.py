"""Climb the likelihood of one problem of any size, with products of p x p matrices only.

The arrays may belong to any library that follows the array API standard. With R = LL', a step
V = LUL' is held as U. In those coordinates the moments are W = L⁻¹SL⁻ᵀ, the divergence
D = tr W - log det W - p has the gradient I - W and the Hessian U ↦ UW + WU - U, and Fisher's
information is the identity. So conjugate gradients need no preconditioner, however ill-conditioned R is.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.linalg.arrays import cholesky, inner, log_det, norm, triangular_inverse
from elliptope.core.linalg.krylov import Descent, conjugate_gradients
from elliptope.core.types import FloatArray
from elliptope.estimation.gaussian.proof import CONCAVE_WITHIN
from elliptope.estimation.gaussian.stacked_newton import DIVERGENCE, LOG_DET, STEPS
from elliptope.estimation.gaussian.starts import canonical_order
from elliptope.estimation.moments import COLLINEAR
from elliptope.runtime.devices import Array, is_device_array, like, namespace_of, to_numpy
from elliptope.runtime.progress import progress
from elliptope.runtime.threads import run_tasks, stop_if_cancelled

_TOLERANCE = 1e-10  # Of the whitened gradient, which is about the error in the entries.
_FLAT = 1e-8  # Curvature above minus this is no way off a stationary point.
_PATIENCE = 80  # Newton's method needs far fewer steps, unless it is crawling along the boundary.
_MOST_STEPS = 500  # Only a guard against a climb that never settles.
_FIRST_RIDGE = 1e-2  # Lifts the smallest eigenvalue to where long steps are possible. It then falls tenfold.
_RIDGE_TOLERANCE = 1e-3  # Relative to the ridge, since the next ridge moves the maximum much further.
_FAST_CONTRACTION = 0.6  # Scoring that shrinks its steps less than this is slower than Newton's method.
_NEAR_ENOUGH = 1e-3  # Scoring that ends with a shorter step has beaten any other start.
# The shares of the promised gain at which a step is taken, and at which the trust region shrinks
# and grows: close to the usual values (Nocedal and Wright, 2006, chapter 4).
_ACCEPTED, _POOR, _GOOD = 0.01, 0.25, 0.7
_LOOSEST_SOLVE = 0.1  # Far from the maximum, a more exact Newton step is no better.
_SPARE_PRODUCTS, _MOST_PRODUCTS = 20, 500  # Conjugate gradients end within p² products, but for rounding.
_PROBE_TOLERANCE = 1e-3  # Of a random vector's share along one direction, so that the probe cannot miss it.
_MOST_HALVINGS = 20  # A shorter step off a saddle would gain less than rounding.
_SETTLING_STEPS = 3  # Within the noise, steps still refine the well-conditioned directions.
_THREADED_DIM = 64  # Smaller climbs spend their time in the interpreter, where threads only queue.
_EPSILON = float(np.finfo(np.float64).eps)


def climb_each(moments: FloatArray, starts: FloatArray | None, model: object = None) -> tuple[FloatArray, FloatArray]:
    """Do what `climb_stack` does at any size, on the device of `model`. A climb that fails leaves its last iterate."""
    matrices, outcomes = moments.copy(), np.full((len(moments), 3), math.nan)

    def climb(index: int) -> None:
        # A climb follows the Cholesky factor, so the order of the variables could decide which maximum it reaches.
        order = np.ix_(*[canonical_order(moments[index])] * 2)
        landscape = Landscape(like(moments[index][order], model))
        outcomes[index, LOG_DET] = landscape.log_det
        try:
            if summit := landscape.climb(None if starts is None else like(starts[index][order], model)):
                matrices[index][order] = to_numpy(summit.matrix)
                outcomes[index, DIVERGENCE], outcomes[index, STEPS] = summit.divergence, summit.steps
        except ConvergenceError as error:
            matrices[index][order] = to_numpy(error.last_iterate)
        advance(1)

    with progress("Fitting", len(moments)) if len(moments) > 1 else nullcontext(lambda steps: None) as advance:
        if len(moments) == 1:
            climb(0)  # With all of BLAS's threads.
        else:
            run_tasks(climb, len(moments), 1 if is_device_array(model) or moments.shape[1] < _THREADED_DIM else None)
    return matrices, outcomes


def judge_step(kept: float, length: float, radius: float) -> tuple[bool, float]:
    """Given the share of its promised gain that a step kept, return whether to take it, and the next trust radius."""
    radius = length / 3 if kept < _POOR else max(radius, 2 * length) if kept > _GOOD else radius
    return kept > _ACCEPTED, max(radius, _TOLERANCE)


class Summit(NamedTuple):
    """A local maximum."""

    matrix: Array
    divergence: float
    steps: int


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
        """Return a local maximum, or None if S or `start` is not positive definite."""
        if math.isnan(self.log_det):
            return None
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
        return Summit(point.matrix, point.divergence, total + steps)

    def _follow_ridges(self, point: "_Point", advance: Callable[[int], None]) -> "tuple[_Point, int]":
        """Solve for S + δI as δ falls. Near a singular R only short steps are possible, so travel away from it."""
        total, ridge = 0, _FIRST_RIDGE
        matrix = self.tidy(point.matrix / (1 + ridge)) if ridge * point.precision_trace > 1 else point.matrix
        while ridge * point.precision_trace > 1:
            smoothed = Landscape(self.moments + ridge * self.identity).point(matrix)
            if smoothed is None:
                break
            smoothed, steps, _ = smoothed.ascend(_PATIENCE, _RIDGE_TOLERANCE * ridge, advance)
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
            if not change < _FAST_CONTRACTION * previous:
                break
            matrix, steps = scored, steps + 1
            advance(1)
        scales = xp.sqrt(xp.linalg.diagonal(self.moments))
        point = self.point(self.tidy(matrix)) if steps else None
        if point is not None and change < _NEAR_ENOUGH:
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
            settled = settled + 1 if slope <= point.noise else 0
            if slope > tolerance and settled < _SETTLING_STEPS:
                point, radius = point.trust_region_step(slope, radius)
            elif better := point.leave_saddle():
                point, radius = better, 1.0
            else:
                return point, steps, True
        return point, limit, False

    def trust_region_step(self, slope: float, radius: float) -> "tuple[_Point, float]":
        """Return the next point, which is this one if the step disappoints, and the next radius."""
        tolerance = min(_LOOSEST_SOLVE, max(slope, 0.1 * _TOLERANCE / slope))
        found = self._newton_step(self.descent, tolerance, radius)
        step, promised = found.step, found.fall
        trial, length = self._moved(step), norm(self.xp, step)
        kept = -1.0 if trial is None else (self.divergence - trial.divergence + self.noise) / (promised + self.noise)
        accepted, radius = judge_step(kept, length, radius)
        return trial if trial is not None and accepted else self, radius

    def _newton_step(self, rhs: Array, tolerance: float, radius: float, damping: float = 0.0) -> Descent:
        """Solve for Newton's step, stopping at the length `radius`."""
        shifted = 2 * self.whitened - (1 - 2 * damping) * self.landscape.identity
        return conjugate_gradients(
            self.xp,
            lambda direction: direction @ shifted,  # Projecting the residual makes this symmetric.
            rhs,
            tolerance,
            _SPARE_PRODUCTS + min(self.landscape.dim**2, _MOST_PRODUCTS),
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
        downhill = self._newton_step(rhs, _PROBE_TOLERANCE / landscape.dim**2, 1e100, _FLAT).downhill
        for halvings in range(0 if downhill is None else _MOST_HALVINGS):
            trial = self._moved(downhill / (norm(self.xp, downhill) * 2**halvings))
            if trial is not None and trial.divergence < self.divergence - 4 * self.noise:
                return trial
        return None
