"""Draw matrices exactly, row by row, where each row's fixed entries depend on nothing that is drawn."""

from dataclasses import dataclass

import numpy as np

from elliptope.core.jit import kernel
from elliptope.core.products import reorder
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.distributions.conditioning.ellipsoid import (
    border,
    draw_change,
    factor_free_block,
    list_free,
    shift_entry,
)
from elliptope.distributions.conditioning.row_sampler import RowSampler


@dataclass(frozen=True, eq=False, kw_only=True)
class Sequential(RowSampler):
    """Row i gets free entries with density (residual variance)^(eta - 1 + (p - 1 - i) / 2), given the earlier rows."""

    regression: FloatArray
    """In row i, the coefficients of variable i on its fixed entries, and on the diagonal the variance left."""
    rows: IntArray | None = None
    """The row of each variable, if they were put in another order."""

    @classmethod
    def with_zeros(cls, adjacency: BoolArray, eta: float) -> "Sequential":
        identity = np.eye(len(adjacency))
        return cls(start=identity, free=adjacency, eta=eta, regression=identity)

    @classmethod
    def with_known(cls, completion: FloatArray, free: BoolArray, order: IntArray, eta: float) -> "Sequential":
        """Prepare for chordal known entries, given their perfect order and the completion of largest determinant."""
        from scipy.linalg import solve_triangular

        start, free = completion[np.ix_(order, order)], free[np.ix_(order, order)]
        # In that completion, a variable depends on the earlier ones only through its known entries.
        factor = np.linalg.cholesky(start)
        unit_inverse = solve_triangular(factor / np.diag(factor), np.eye(len(start)), lower=True)
        regression = np.ascontiguousarray(np.where(free, 0, -unit_inverse))
        np.fill_diagonal(regression, np.diag(factor) ** 2)
        return cls(start=start, free=free, eta=eta, regression=regression, rows=np.argsort(order))

    @property
    def steps(self) -> int:
        return len(self.start)

    def _advance(
        self, rng: np.random.Generator, stack: FloatArray, inverses: FloatArray, first: int, stop: int
    ) -> None:
        _add_rows(rng, self.eta, self.free, self.regression, stack, inverses, first, stop, *self._workspace())

    def draw(self, rng: np.random.Generator, out: FloatArray) -> None:
        super().draw(rng, out)
        if self.rows is not None:
            reorder(out, self.rows)


@kernel
def _add_rows(
    rng: np.random.Generator,
    eta: float,
    free: BoolArray,
    regression: FloatArray,
    stack: FloatArray,
    inverses: FloatArray,
    first: int,
    stop: int,
    factor: FloatArray,
    vectors: FloatArray,
    places: IntArray,
    status: IntArray,
) -> None:
    dim = stack.shape[1]
    row, slopes, change, added = vectors[0], vectors[1], vectors[2], vectors[3]
    for n in range(len(stack)):
        inverse = inverses[min(n, len(inverses) - 1)]
        for i in range(first, stop):
            for j in range(i):
                row[j], slopes[j] = 0.0, regression[i, j]
            for j in range(i):
                weight = slopes[j]
                if weight != 0:
                    for k in range(i):
                        row[k] += weight * stack[n, j, k]

            count = list_free(free[i], i, places)
            slack = regression[i, i] + factor_free_block(inverse, slopes, places, count, factor, status)
            residual = slack
            if count:
                residual = draw_change(rng, eta + (dim - 1 - i) / 2, factor, count, slack, change)
            for a in range(count):
                j = places[a]
                shift_entry(inverse, i, j, change[a], row, slopes)
                stack[n, i, j] = stack[n, j, i] = row[j]

            border(slopes, i, i, residual, added)
            for j in range(i):
                weight = added[j]
                for k in range(i):
                    inverse[j, k] += weight * added[k]
            for j in range(i + 1):
                inverse[i, j] = inverse[j, i] = added[i] * added[j]
