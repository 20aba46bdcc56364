"""Compiled steps that redraw one row of a correlation matrix, given the others.

Let K be the inverse of the other rows' matrix. The row c keeps the matrix definite inside the
ellipsoid c'Kc < 1. Each step carries its regression coefficients Kc and its residual variance
1 - c'Kc along by increments, which stays accurate where computing them afresh would cancel.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from elliptope.core.linalg.blas import UPPER, routine
from elliptope.core.linalg.stacked_cholesky import Status
from elliptope.core.types import BoolArray, FloatArray
from elliptope.distributions.engine.variates import chi
from elliptope.runtime.jit import lean_helper

Places: TypeAlias = NDArray[np.uint32]
"""Positions in a row. Unsigned ones spare Numba its check for negative indices."""

_dpotrf = routine("lapack", "dpotrf")
_LARGEST_BY_LOOPS = 32


@lean_helper
def list_entries(marked: BoolArray, size: int, places: Places) -> int:
    """Write the positions of the marked entries among the first `size` into `places`, and count them."""
    count = 0
    for j in range(size):
        places[count] = j
        count += marked[j]
    return count


@lean_helper
def factor_free_block(
    inverse: FloatArray, slopes: FloatArray, places: Places, count: int, factor: FloatArray, status: Status
) -> float:
    """Factor K[N, N] = LL' for the free entries N, and locate the row in the ball that L' maps them to.

    L fills the first rows of `factor`, and the row's offset from the centre, L⁻¹(Kc)[N], the next.
    Return its squared length. Numbers stop being finite if K is not definite.
    """
    for a in range(count):
        for b in range(a + 1):
            factor[a, b] = inverse[places[a], places[b]]
        factor[count, a] = slopes[places[a]]
    if count > _LARGEST_BY_LOOPS:
        factor[count, count] = 1e300  # Any large pivot lets the offset ride along as one more row.
        _dpotrf((UPPER, count + 1, factor, factor.shape[1], status))
        if status[0] != 0:
            return math.nan
    else:
        for b in range(count):
            pivot = factor[b, b]
            for k in range(b):
                pivot -= factor[b, k] * factor[b, k]
            root = math.sqrt(pivot)
            factor[b, b], scale = root, 1 / root
            # Two rows at a time keep the processor busy. The last may be paired with itself.
            for pair in range((count - b + 1) // 2):
                first = np.uint64(b + 1 + 2 * pair)
                second = np.uint64(min(b + 2 + 2 * pair, count))
                one, two = factor[first, b], factor[second, b]
                for k in range(b):
                    one -= factor[first, k] * factor[b, k]
                    two -= factor[second, k] * factor[b, k]
                factor[first, b], factor[second, b] = one * scale, two * scale
    squares = 0.0
    for a in range(count):
        squares += factor[count, a] * factor[count, a]
    return squares


@lean_helper
def leave_ball(factor: FloatArray, count: int, vector: FloatArray) -> None:
    """Map a vector back from the ball to the free entries: multiply it by the inverse of L'."""
    for step in range(count):
        a = np.uint64(count - 1 - step)
        value = vector[a] * (1 / factor[a, a])
        vector[a] = value
        for b in range(count - 1 - step):
            vector[b] -= value * factor[a, b]


@lean_helper
def draw_change(
    rng: np.random.Generator, shape: float, factor: FloatArray, count: int, slack: float, change: FloatArray
) -> float:
    """Draw the free entries with density (residual variance)^(shape - 1), as a change from where they are.

    `slack` is the residual variance at the centre. Return the new one.
    """
    rest = chi(rng, shape)
    squares = rest * rest
    for a in range(count):
        change[a] = rng.standard_normal()
        squares += change[a] * change[a]
    scale = math.sqrt(slack / squares)
    for a in range(count):
        change[a] = scale * change[a] - factor[count, a]
    leave_ball(factor, count, change)
    return (scale * rest) ** 2


@lean_helper
def shift_entry(inverse: FloatArray, size: int, j: int, step: float, row: FloatArray, slopes: FloatArray) -> None:
    """Add `step` to entry j of the row, and keep Kc in step."""
    row[j] += step
    for k in range(size):
        slopes[k] += step * inverse[j, k]


@lean_helper
def border(slopes: FloatArray, size: int, i: int, residual: float, out: FloatArray) -> None:
    """Write the vector a for which K + aa' is the inverse with row i put back."""
    scale = 1 / math.sqrt(residual)
    for k in range(size):
        out[k] = scale * slopes[k]
    out[i] = -scale
