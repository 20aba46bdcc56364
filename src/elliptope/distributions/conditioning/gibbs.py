"""LKJ conditioned on fixed entries and bounds, by a fresh chain of row-wise Gibbs sweeps for each draw."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elliptope.core.linalg.blas import UPPER, routine
from elliptope.core.linalg.stacked_cholesky import Status
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.distributions.conditioning.bounded_moves import billiard, redraw_entries
from elliptope.distributions.conditioning.ellipsoid import (
    border,
    draw_change,
    factor_free_block,
    list_entries,
    shift_entry,
)
from elliptope.distributions.conditioning.row_sampler import RowSampler, Work
from elliptope.runtime.jit import kernel, lean_helper

_dpotrf, _dpotri = routine("lapack", "dpotrf"), routine("lapack", "dpotri")
_COOLING = 8
_LARGEST_DOWNDATE = 1e6
"""Removing a row whose residual variance is below the inverse of this would lose too many digits of the inverse."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gibbs(RowSampler):
    """Each sweep redraws every row given the others, with density (residual variance)^(eta - 1)."""

    sweeps: int
    warm_up: bool = True
    """Whether a few sweeps at falling eta come first. Set it unless `start` is typical of the law."""
    joint: BoolArray
    """The free entries that move together. Without bounds, that is all of them."""
    bounds: FloatArray | None = None
    """The lower and the upper bounds, stacked. With them, every free entry also moves on its own."""
    refusals: IntArray | None = None
    """Where to count, row by row, the joint moves that were given up."""

    @cached_property
    def _etas(self) -> FloatArray:
        """The eta of each sweep of the warm-up, and then of all others.

        From a central start, the first rows would take all the room and leave the matrix singular to rounding.
        """
        etas, excess = [], self.free.sum(axis=1).max() / 2 if self.warm_up else 0
        while excess > self.eta:
            etas.append(self.eta + excess)
            excess /= _COOLING
        return np.array([*etas, self.eta])

    @property
    def steps(self) -> int:
        return (len(self._etas) - 1 + self.sweeps) * len(self.start)

    def _advance(self, rng: np.random.Generator, work: Work) -> None:
        refusals = np.zeros(len(self.start), np.int64) if self.refusals is None else self.refusals
        _sweep(rng, self._etas, self.free, self.joint, self.bounds, refusals, work)


@kernel
def _sweep(
    rng: np.random.Generator,
    etas: FloatArray,
    free: BoolArray,
    joint: BoolArray,
    bounds: FloatArray | None,
    refusals: IntArray,
    work: Work,
) -> None:
    first, stop, stack, inverses, factor, vectors, places, status = work
    dim = stack.shape[1]
    slopes, change, added, removed, room = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4:]
    for n in range(len(stack)):
        matrix, inverse = stack[n], inverses[min(n, len(inverses) - 1)]
        if first == 0:
            _invert(matrix, -1, inverse, status)
        for j in range(dim):
            added[j] = 0.0
        stale = False
        for step in range(first, stop):
            stale |= (step + 1) % max(dim, 100) == 0  # Rounding errors build up in the inverse.
            i, eta = step % dim, etas[min(step // dim, len(etas) - 1)]
            if list_entries(free[i], dim, places) == 0:
                continue
            row = matrix[i]
            residual = _remove_row(matrix, i, stale, inverse, added, removed, slopes, status)
            stale = False
            count = list_entries(joint[i], dim, places)
            slack = residual + factor_free_block(inverse, slopes, places, count, factor, status)
            if bounds is None:
                residual = draw_change(rng, eta, factor, count, slack, change)
            elif count:
                for a in range(count):
                    j = places[a]
                    room[0, a], room[1, a] = bounds[0, i, j] - row[j], bounds[1, i, j] - row[j]
                reached = billiard(rng, eta, factor, count, residual, slack, change, room)
                refusals[i] += reached < 0
                residual, count = (residual, 0) if reached < 0 else (reached, count)
            for a in range(count):
                shift_entry(inverse, dim, places[a], change[a], row, slopes)
            if bounds is not None:
                count = list_entries(free[i], dim, places)
                low, high = bounds[0, i], bounds[1, i]
                residual = redraw_entries(rng, eta, inverse, places, count, low, high, row, slopes, residual)
            for a in range(count):
                matrix[places[a], i] = row[places[a]]
            border(slopes, dim, i, residual, added)
        for j in range(dim):
            for k in range(dim):
                inverse[j, k] += added[j] * added[k]


@lean_helper
def _remove_row(
    matrix: FloatArray,
    i: int,
    afresh: bool,
    inverse: FloatArray,
    added: FloatArray,
    removed: FloatArray,
    slopes: FloatArray,
    status: Status,
) -> float:
    """Make `inverse` that of the matrix without row i, write that row's slopes, and return its residual variance.

    On entry the whole inverse is `inverse` plus the outer product of `added`, so that one pass both
    puts the previous row back and takes this one out.
    """
    dim = len(matrix)
    residual: float = 1 / (inverse[i, i] + added[i] * added[i])
    root = math.sqrt(residual)
    for j in range(dim):
        column = inverse[i, j] + added[i] * added[j]
        slopes[j], removed[j] = -residual * column, root * column
    if afresh or residual * _LARGEST_DOWNDATE < 1:
        _invert(matrix, i, inverse, status)
    else:
        for j in range(dim):
            plus, minus = added[j], removed[j]
            for k in range(dim):
                inverse[j, k] += plus * added[k] - minus * removed[k]
    for j in range(dim):
        inverse[i, j] = inverse[j, i] = 0.0
    return residual


@lean_helper
def _invert(matrix: FloatArray, omitted: int, inverse: FloatArray, status: Status) -> None:
    """Invert the matrix, as if variable `omitted` were independent of the others. Failure leaves NaN."""
    dim = len(matrix)
    for j in range(dim):
        for k in range(j):
            inverse[j, k] = 0.0 if omitted in (j, k) else matrix[j, k]
        inverse[j, j] = 1.0
    _dpotrf((UPPER, dim, inverse, dim, status))
    definite = status[0] == 0
    _dpotri((UPPER, dim, inverse, dim, status))
    for j in range(dim):
        for k in range(j + 1):
            inverse[k, j] = inverse[j, k] = inverse[j, k] if definite else math.nan
