"""Iterative linear solvers, which need only products with the matrix."""

import math
from dataclasses import dataclass

import numpy as np

from elliptope.core.linalg.arrays import LinearMap, inner
from elliptope.runtime.devices import Array, Namespace, like, to_numpy

_NEGLIGIBLE = 1e-30
"""A squared error that no step in double precision could show."""


class ShiftedGmres:
    """Solve ``(shift I - M) x = b`` for a unit vector b, by GMRES (Saad and Schultz, 1986).

    The Krylov space does not depend on the shift, so other shifts need no more products with M.
    """

    def __init__(self, xp: Namespace, apply: LinearMap, rhs: Array, shift: float, rtol: float, limit: int) -> None:
        self._xp, self._shape = xp, rhs.shape
        stack = xp.empty((limit, *rhs.shape), dtype=rhs.dtype, device=rhs.device)
        stack[0, ...] = rhs
        basis = xp.reshape(stack, (limit, -1))
        hessenberg = np.zeros((limit + 1, limit))
        # The residual is 1 over the length of the shifted Hessenberg matrix's left null vector.
        null, squared_length = np.zeros(limit + 1), 1.0
        null[0] = last = 1.0
        vector, shape = rhs, rhs.shape
        reshape = np.ndarray.reshape if xp is np else xp.reshape  # The function costs three times the method.
        for k in range(1, limit + 1):
            vector, earlier = reshape(apply(vector), (-1,)), basis[:k, :]
            overlaps = earlier.dot(vector) if xp is np else earlier @ vector  # matmul would hold the GIL.
            vector -= overlaps @ earlier
            column = hessenberg[:k, k - 1]
            column[:] = overlaps if xp is np else to_numpy(overlaps)
            hessenberg[k, k - 1] = length = math.sqrt(float(vector @ vector))
            null[k] = last = (shift * last - float(null[:k].dot(column))) / (length + 1e-30)
            squared_length += last * last
            if squared_length * rtol * rtol >= 1 or k == limit or length < 1e-6:
                break
            vector *= 1 / length
            basis[k, :] = vector
            vector = reshape(vector, shape)
        self._basis, self._hessenberg = earlier, hessenberg[: k + 1, :k]
        self.products = k

    def solution(self, shift: float) -> Array:
        """Return the vector of the Krylov space with the least residual."""
        shifted, stride = -self._hessenberg, self.products + 1
        shifted.flat[::stride] += shift
        gram = shifted.T @ shifted
        gram.flat[::stride] += 1e-14
        weights = np.linalg.solve(gram, shifted[0]).astype(np.float32)
        return self._xp.reshape(like(weights, self._basis) @ self._basis, self._shape)


@dataclass(frozen=True, eq=False)
class Descent:
    """Where conjugate gradients stopped."""

    step: Array
    fall: float
    """How much the step lowers the quadratic x'Ax / 2 - b'x."""
    converged: bool
    downhill: Array | None = None
    """A direction of negative curvature, if one was met."""


def conjugate_gradients(
    xp: Namespace,
    apply: LinearMap,
    rhs: Array,
    rtol: float,
    limit: int,
    *,
    precondition: LinearMap | None = None,
    project: LinearMap | None = None,
    radius: float = math.inf,
    bounds_error: bool = False,
) -> Descent:
    """Solve Ax = b for a symmetric A, until the residual has shrunk by `rtol`.

    `project` confines the solution to a subspace that holds b. It is applied to the whole residual, which keeps
    rounding from piling up (Gould, Hribar and Nocedal, 2001). The step stops at the length `radius`, in the
    preconditioner's norm (Steihaug, 1983). With `bounds_error`, the preconditioner is known to be at least A⁻¹.
    It then bounds the error in A's norm, and `rtol` applies to that.
    """
    step, residual = xp.zeros_like(rhs), rhs
    direction = rhs if precondition is None else precondition(rhs)
    size = square = inner(xp, rhs, direction)  # Of the residual, and of the direction.
    goal, fall, overlap, room = rtol**2 * inner(xp, rhs, rhs), 0.0, 0.0, radius**2
    for _ in range(limit):
        if size <= (max(2 * rtol**2 * fall, _NEGLIGIBLE) if bounds_error else 0):
            return Descent(step, fall, True)
        image = apply(direction)
        curvature = inner(xp, direction, image)
        to_edge = (math.sqrt(overlap**2 + square * max(room, 0.0)) - overlap) / square
        length = min(size / curvature, to_edge) if curvature > 0 else to_edge
        if math.isfinite(length):
            step, fall = step + length * direction, fall + length * (size - length * curvature / 2)
        if length == to_edge:
            return Descent(step, fall, False, None if curvature > 0 else direction)
        residual = residual - length * image
        residual = residual if project is None else project(residual)
        if not bounds_error and (left := inner(xp, residual, residual)) <= goal:
            return Descent(step, fall, True)
        scaled = residual if precondition is None else precondition(residual)
        previous, size = size, left if precondition is None else inner(xp, residual, scaled)
        ratio, room = size / previous, room - length * (2 * overlap + length * square)
        direction = scaled + ratio * direction
        overlap, square = ratio * (overlap + length * square), size + ratio**2 * square
    return Descent(step, fall, False)
