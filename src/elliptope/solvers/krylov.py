"""Iterative linear solvers, which need only products with the matrix."""

import math

import numpy as np

from elliptope.core.namespace import Array, Namespace, like, to_numpy
from elliptope.solvers.dense import LinearMap, inner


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


def conjugate_gradients(xp: Namespace, apply: LinearMap, rhs: Array, diagonal: Array, rtol: float, limit: int) -> Array:
    """Solve a positive definite system, preconditioned by its `diagonal`."""
    solution, residual = xp.zeros_like(rhs), rhs
    direction = residual / diagonal
    product, goal = inner(xp, residual, direction), rtol**2 * inner(xp, rhs, rhs)
    for _ in range(limit):
        image = apply(direction)
        curvature = inner(xp, direction, image)
        if curvature <= 0:
            break
        solution = solution + product / curvature * direction
        residual = residual - product / curvature * image
        if inner(xp, residual, residual) <= goal:
            break
        scaled = residual / diagonal
        previous, product = product, inner(xp, residual, scaled)
        direction = scaled + product / previous * direction
    return solution
