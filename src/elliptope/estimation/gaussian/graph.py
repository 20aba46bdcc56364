"""Maximum likelihood with zeros off a graph, in the covariance or in its inverse.

With K = C⁻¹ and W = KSK, the loss log det C + tr(KS) has the gradient K - W and the Hessian
D ↦ Y + Y', Y = K D (W - K/2), both taken on the free entries.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeAlias

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.linalg.arrays import cholesky, inner, log_det, symmetric_part, triangular_inverse
from elliptope.core.linalg.krylov import Descent, conjugate_gradients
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
_PATIENCE = 40  # A usual climb takes 20 steps. A longer one is crawling along the boundary.
_MOST_STEPS, _MOST_PRODUCTS = 1000, 500  # Only guards.
_FIRST_RIDGE, _LAST_RIDGE = 0.1, 1e-13  # Shares of each variance. The ridge falls tenfold until it no longer matters.
_RIDGE_TOLERANCE = 1e-2  # Times the ridge's root, since whitening flattens the slope along a valley by as much.
_AFFORDABLE = 2e9  # Operations in an exact step, which serves 50 variables on most graphs.
_SEARCHED_DIM, _RESTARTS = 10, 8
"""Known variances can give many maxima. Unknown ones rarely do, so they get more starts only where those are cheap."""
_CONTRADICTED = 1e-4  # The level at which the fitted variances of a copula count as wrong.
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


def keep_variances(found: Maximum, moments: FloatArray, edges: BoolArray, n: float) -> Maximum:
    """Refit a copula with its variances held, if n rows clearly show that the fit with free ones relies on others.

    Free variances are more precise where the graph is true. Where it is not, they can grow to make up for the
    missing edges, and the correlations without them can then be less likely than the identity.
    """
    from scipy.special import chdtri

    scales = np.sqrt(moments.diagonal())
    sample, fitted = unit_diagonal(moments), found.covariance / np.outer(scales, scales)
    rescaled = _Point(unit_diagonal(fitted), sample)
    if n * (rescaled.loss - _Point(fitted, sample).loss) < chdtri(len(edges), _CONTRADICTED):
        return found
    start = None
    if len(edges) > _SEARCHED_DIM:  # The identity's loss is p.
        start = rescaled.matrix if rescaled.loss < len(edges) else np.eye(len(edges))
    held = _zeros_in_matrix(sample, edges, known_sd=True, start=start)
    return replace(held, covariance=held.covariance * np.outer(scales, scales))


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
    best, steps, arrived = _climb(_Point(diagonal if start is None else start, moments), free)
    proven = start is None and arrived and best.is_proven()
    if start is None and not proven and (known_sd or dim <= _SEARCHED_DIM):
        scales = np.sqrt(diagonal.diagonal())
        sample = unit_diagonal(moments)
        for guess in [sample, *islice(starting_points(moments if known_sd else sample), _RESTARTS if known_sd else 2)]:
            # Scale the entries on the graph down until the smallest eigenvalue is 0.1.
            part = edges * guess
            part *= 0.9 / max(0.9, -np.linalg.eigvalsh(part)[0])
            rival, more, settled = _climb(_Point(diagonal + part * np.outer(scales, scales), moments), free)
            if settled and (not arrived or rival.loss < best.loss - _BETTER):
                best, steps, arrived = rival, more, True
        proven = best.is_proven()
    if not arrived:
        raise ConvergenceError(
            f"The likelihood on the graph was still rising after {steps} steps. The data are nearly singular, "
            "and far from the graph. Give shrinkage a weight such as 0.01, or add edges for the strong correlations.",
            best.matrix,
        )
    return Maximum(best.matrix, proven, steps)


class _Point:
    """A covariance, and its loss: infinite unless it is positive definite."""

    def __init__(self, matrix: FloatArray, moments: FloatArray) -> None:
        self.matrix, self.moments, self.loss = matrix, moments, math.inf
        if (factor := cholesky(np, matrix)) is not None:
            self.whitener = triangular_inverse(np, factor)
            self.precision = self.whitener.T @ self.whitener
            self.loss = log_det(np, factor) + inner(np, self.precision, moments)

    @property
    def noise(self) -> float:
        """How much rounding the matrix's entries changes the loss."""
        return 8 * _EPSILON * float(self.precision.trace())

    def is_proven(self) -> bool:
        """The proof needs only that the constraints are linear, so it holds on a graph too."""
        eigenvalues = np.linalg.eigvalsh(self.whitener @ self.moments @ self.whitener.T)
        divergence = np.sum(eigenvalues - 1 - np.log(np.maximum(eigenvalues, _EPSILON)))
        return bool(divergence < CONCAVE_WITHIN or proves_global(divergence, eigenvalues[0]))


_Step: TypeAlias = Callable[[_Point, FloatArray, float, float], Descent | None]


def _climb(point: _Point, free: FloatArray) -> tuple[_Point, int, bool]:
    """Return the point reached, the steps, and whether it is a maximum. `free` is 1 where entries may change."""
    with progress("Climbing the likelihood", None) as advance:
        reached, steps, arrived = _ascend(point, free, _rough_step, _PATIENCE, _TOLERANCE, advance)
        if arrived:
            return reached, steps, True
        # Near a singular matrix only short steps are possible. So travel with a ridge on S, and lower it by degrees.
        moments, matrix, ridge = point.moments, point.matrix, _FIRST_RIDGE
        exact = len(free) ** 2 * np.count_nonzero(np.triu(free)) ** 2 <= _AFFORDABLE
        step = _exact_step if exact else _rough_step
        while ridge > _LAST_RIDGE:
            ridged = _Point(matrix, moments + ridge * np.diag(moments.diagonal()))
            reached, more, _ = _ascend(ridged, free, step, _MOST_STEPS, _RIDGE_TOLERANCE * math.sqrt(ridge), advance)
            matrix, steps = reached.matrix, steps + more
            ridge = ridge / 10 if ridge * reached.precision.diagonal() @ moments.diagonal() > 1 else 0
        reached, more, arrived = _ascend(_Point(matrix, moments), free, step, _MOST_STEPS, _TOLERANCE, advance)
    return reached, steps + more, arrived


def _ascend(
    point: _Point, free: FloatArray, step: _Step, limit: int, tolerance: float, advance: Callable[[int], None]
) -> tuple[_Point, int, bool]:
    """Take Newton steps within a trust region."""
    radius = math.sqrt(len(free)) / 2
    for steps in range(limit):
        advance(1)
        stop_if_cancelled()
        if (found := step(point, free, radius, tolerance)) is None:
            return point, steps, True
        trial, noise = _Point(point.matrix + found.step, point.moments), point.noise
        # Conjugate gradients that were not stopped at the edge of the region say nothing of their length.
        length = radius if not found.converged else min(radius, math.sqrt(2 * found.fall))
        accepted, radius = judge_step((point.loss - trial.loss + noise) / (found.fall + noise), length, radius)
        point = trial if accepted else point
        if found.fall < _EPSILON * noise or (found.fall < noise and (found.converged or not accepted)):
            return point, steps + 1, True
    return point, limit, False


def _rough_step(point: _Point, free: FloatArray, radius: float, tolerance: float) -> Descent | None:
    """Return Newton's step, or None at a maximum. The preconditioner is cheap, but poor near a singular matrix."""
    matrix, precision = point.matrix, point.precision
    sandwich = symmetric_part(precision @ point.moments @ precision)
    descent, bent = (sandwich - precision) * free, 2 * sandwich - precision
    slope = math.sqrt(max(0.0, inner(np, descent, matrix @ descent @ matrix)))
    if slope <= tolerance:
        return None
    return conjugate_gradients(
        np,
        _Product(precision, bent, free),
        descent,
        min(_LOOSEST_SOLVE, max(slope, 0.1 * _TOLERANCE / slope)),
        _MOST_PRODUCTS,
        precondition=_Product(matrix, matrix, free),
        radius=radius,
    )


def _exact_step(point: _Point, free: FloatArray, radius: float, tolerance: float) -> Descent | None:
    """Do the same in an orthonormal basis of the whitened free entries, where Fisher's information is the identity."""
    dim, (i, j), scales = len(free), np.nonzero(np.triu(free)), np.sqrt(point.matrix.diagonal())
    # The principal axes, from the largest down.
    axes = np.linalg.svd(point.whitener * scales)[0][:, ::-1]
    columns = point.whitener.T @ axes
    first, second = np.triu_indices(dim)
    weights = np.where(first == second, 0.5, math.sqrt(0.5))

    def pack(matrix: FloatArray) -> FloatArray:
        """Return the symmetric part as a vector of the same length."""
        return np.asarray((matrix + matrix.T)[first, second] * weights)

    def unpack(vector: FloatArray) -> FloatArray:
        matrix = np.zeros((dim, dim))
        matrix[first, second] = vector * weights
        return matrix + matrix.T

    left, right = columns[i], columns[j]
    entries = (left[:, first] * right[:, second] + right[:, first] * left[:, second]) * (2 * weights)
    mixing = np.linalg.inv(np.linalg.qr(entries.T, mode="r"))
    basis = entries.T @ mixing
    excess = columns.T @ point.moments @ columns - np.eye(dim)
    descent, bent = pack(excess) @ basis, 2 * excess + np.eye(dim)
    if (slope := float(np.linalg.norm(descent))) <= tolerance:
        return None
    # The step is bent as if a Cholesky factor moved straight. That turns the large axes and keeps the small ones small.
    below, downhill = np.tri(dim) - np.eye(dim) / 2, 2 * unpack(basis @ descent)

    def curvature(direction: FloatArray) -> FloatArray:
        change = unpack(basis @ direction)
        return np.asarray(pack(change @ bent - downhill @ (change * below) * below) @ basis)

    found = conjugate_gradients(np, curvature, descent, min(_LOOSEST_SOLVE, slope), _MOST_PRODUCTS, radius=radius)
    lower, half = unpack(basis @ found.step) * below, np.zeros((dim, dim))
    half[i, j] = mixing @ (found.step + pack(lower @ lower.T) @ basis)
    return replace(found, step=half + half.T)


class _Product:
    """D ↦ the symmetric part of ADB, on the free entries."""

    def __init__(self, left: FloatArray, right: FloatArray, free: FloatArray) -> None:
        self._left, self._right, self._halves = left, right, free / 2

    def __call__(self, direction: FloatArray) -> FloatArray:
        product = self._left @ direction @ self._right
        total: FloatArray = product + product.T
        total *= self._halves
        return total
