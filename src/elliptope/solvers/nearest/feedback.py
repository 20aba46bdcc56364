"""Round a valid matrix column by column, and let the later entries make up for each error.

Plain rounding spreads its error evenly, so it moves a zero eigenvalue by about 0.6 √p last digits. Here each entry is
aimed at the value that keeps its partial correlation, given the columns that are already rounded. That is Babai's
nearest-plane rule along the Cholesky factor. It moves the error out of the directions that have no room for it.
"""

import math

import numpy as np

from elliptope.core.linalg.arrays import cholesky
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.solvers.projection.constraints import Constraints

_ROOMY = 4.0
"""A pivot of this many times the error of a row gets half of the correction. Larger ones are not worth the distance."""
_RESERVE = 0.8
"""An entry is rounded toward independence if its variable would otherwise keep less of its planned variance."""
_RIDGE = 1e-12
"""Gives a singular known block a factor."""


def round_with_feedback(
    matrix: FloatArray, constraints: Constraints, floor: float, decimals: int
) -> tuple[FloatArray | None, float]:
    """Return the rounded matrix, or None if a variable ran out of variance, and the share of columns done by then."""
    dim, scale = len(matrix), 10.0**decimals
    matrix = matrix - (floor - _RIDGE) * np.eye(dim)
    order, kept = _order(matrix, constraints.low == constraints.high)
    matrix, low, high = (array[np.ix_(order, order)] for array in (matrix, constraints.low, constraints.high))
    if (lower := cholesky(np, matrix)) is None:
        return None, 0.0
    planned = np.cumsum(lower.T[::-1] ** 2, axis=0)[::-1]  # What is left of each variance before each column.
    partials = lower.T / np.sqrt(planned + 1e-300)
    factor, variances, roomy = np.zeros((dim, dim)), matrix.diagonal().copy(), _ROOMY * math.sqrt(dim / 12) / scale
    for k in range(dim - 1):
        later, pivot = slice(k + 1, None), math.sqrt(variances[k])
        implied, wanted, left = factor[:k, k] @ factor[:k, later], matrix[k, later], variances[later]
        correction = implied + partials[k, later] * pivot * np.sqrt(left) - wanted
        digits = np.rint(scale * (wanted + (1 if k < kept else roomy / (roomy + variances[k])) * correction))
        excess = digits - scale * implied
        reserve = np.maximum(left * (1 - partials[k, later] ** 2) / 2, _RESERVE * planned[k + 1, later])
        digits -= np.sign(excess) * (excess**2 > np.maximum((scale * pivot) ** 2 * (left - reserve), 0.25))
        rounded = np.minimum(np.maximum(digits / scale, low[k, later]), high[k, later]) + 0.0
        matrix[k, later] = matrix[later, k] = rounded
        factor[k, later] = (rounded - implied) / pivot
        left -= factor[k, later] ** 2
        if left.min() <= 0:
            return None, (k + 1) / dim
    np.fill_diagonal(matrix, 1)
    back = np.argsort(order)
    return matrix[np.ix_(back, back)], 1.0


def _order(matrix: FloatArray, known: BoolArray) -> tuple[IntArray, int]:
    """Return an order of the variables, and the size of the known block that it starts with.

    Known entries cannot make up for anything, so they go first. Neighbours are often alike, so the rest is mixed.
    """
    order = np.lexsort((np.random.default_rng(0).permutation(len(matrix)), -np.count_nonzero(known, axis=0)))
    size = int(np.count_nonzero(np.tril(~known[np.ix_(order, order)]).any(axis=1).cumsum() == 0))
    block = order[:size].copy()
    # A small pivot makes the grid coarse. So fill the block from the back, with the variable that is explained least.
    inverse, factor = np.linalg.pinv(matrix[np.ix_(block, block)], rtol=0, hermitian=True), np.zeros((size, size))
    precisions = inverse.diagonal().copy()
    for step in range(size):
        chosen = precisions.argmin()
        row = inverse[chosen] - factor[:step, chosen] @ factor[:step]
        factor[step] = np.clip(row / math.sqrt(max(precisions[chosen], 1)), -1e9, 1e9)  # A singular block gives noise.
        precisions -= factor[step] ** 2
        order[size - 1 - step], precisions[chosen] = block[chosen], np.inf
    return order, size
