"""Partial orthogonalisation without the vectors: each row is drawn in its ellipsoid, given the earlier rows."""

from dataclasses import dataclass

import numpy as np

from elliptope.core.types import BoolArray, FloatArray
from elliptope.distributions.conditioning.ellipsoid import (
    Places,
    Status,
    border,
    draw_change,
    factor_free_block,
    list_entries,
    shift_entry,
)
from elliptope.distributions.conditioning.row_sampler import RowSampler
from elliptope.runtime.jit import kernel


@dataclass(frozen=True, eq=False, kw_only=True)
class Orthogonal(RowSampler):
    """Vectors in p - 1 + 2 eta dimensions, each orthogonal to the earlier ones with which it has no free entry."""

    def _advance(
        self, rng: np.random.Generator, stack: FloatArray, inverses: FloatArray, first: int, stop: int
    ) -> None:
        _add_rows(rng, self.eta, self.free, stack, inverses, first, stop, *self._workspace())


@kernel
def _add_rows(
    rng: np.random.Generator,
    eta: float,
    free: BoolArray,
    stack: FloatArray,
    inverses: FloatArray,
    first: int,
    stop: int,
    factor: FloatArray,
    vectors: FloatArray,
    places: Places,
    status: Status,
) -> None:
    dim = stack.shape[1]
    slopes, change, added = vectors[0], vectors[1], vectors[2]
    for n in range(len(stack)):
        inverse = inverses[min(n, len(inverses) - 1)]
        for i in range(first, stop):
            for j in range(i):
                slopes[j] = 0.0
            row, count = stack[n, i], list_entries(free[i], i, places)
            slack = 1 + factor_free_block(inverse, slopes, places, count, factor, status)
            residual = draw_change(rng, eta + (dim - 1 - i) / 2, factor, count, slack, change) if count else 1.0
            for a in range(count):
                shift_entry(inverse, i, places[a], change[a], row, slopes)
                stack[n, places[a], i] = change[a]

            border(slopes, i, i, residual, added)
            for j in range(i if count else 0):
                weight = added[j]
                for k in range(i):
                    inverse[j, k] += weight * added[k]
            for j in range(i + 1):
                inverse[i, j] = inverse[j, i] = added[i] * added[j]
