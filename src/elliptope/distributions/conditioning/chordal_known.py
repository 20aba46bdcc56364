"""LKJ conditioned on known entries that form a chordal graph, exactly."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elliptope.core.linalg.products import dot, multiply_factors, reorder
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.distributions.conditioning.ellipsoid import Places, leave_ball, list_entries
from elliptope.distributions.conditioning.row_sampler import RowSampler, Work
from elliptope.distributions.engine.variates import chi
from elliptope.graphs.elimination import perfect_order
from elliptope.runtime.jit import kernel, lean_helper, reduction


@dataclass(frozen=True, eq=False, kw_only=True)
class ChordalKnown(RowSampler):
    """Builds the Cholesky factor in an order in which each variable's earlier known partners form a clique.

    A row is then its fixed regression on that clique, plus an LKJ row made orthogonal to the clique's rows.
    """

    rows: IntArray
    """The row of each variable in `start` and `free`."""

    @classmethod
    def plan(cls, completion: FloatArray, free: BoolArray, eta: float) -> "ChordalKnown | None":
        """Return the sampler, or None if the known entries are not chordal."""
        # Taking the best known variables first keeps a block's rows together, so that they share a factor.
        ranking = np.argsort(free.sum(axis=1), kind="stable")
        order = perfect_order(~(free[np.ix_(ranking, ranking)] | np.eye(len(free), dtype=bool)))
        if order is None:
            return None
        grid = np.ix_(ranking[order], ranking[order])
        return cls(start=completion[grid], free=free[grid], eta=eta, rows=np.argsort(ranking[order]))

    @cached_property
    def _known(self) -> BoolArray:
        return ~self.free

    @cached_property
    def step_flops(self) -> float:
        return float(len(self.free) * (self._known.sum(axis=1).mean() + 100))

    def _advance(self, rng: np.random.Generator, work: Work) -> None:
        _add_rows(rng, self.eta, self.start, self._known, work, work.places.copy())

    def _fill(self, rng: np.random.Generator, stack: FloatArray) -> None:
        self.run(rng, stack, self.steps)
        multiply_factors(stack)
        np.copyto(stack, self.start, where=self._known)
        reorder(stack, self.rows)


@kernel
def _add_rows(
    rng: np.random.Generator, eta: float, values: FloatArray, known: BoolArray, work: Work, factored: Places
) -> None:
    first, stop, stack, _, factor, vectors, clique, _ = work
    dim, factored_count = len(values), 0
    slopes, weights = vectors[0], vectors[1]
    for i in range(first, stop):
        # Factor the known block of the clique and i. It often begins as the last one did.
        size, shared = list_entries(known[i], i + 1, clique) - 1, 0
        while shared < min(size, factored_count) and factored[shared] == clique[shared]:
            shared += 1
        for a in range(shared, size + 1):
            factored[a], lower = clique[a], factor[a]
            for b in range(a):
                lower[b] = values[clique[a], clique[b]]
            _solve_lower(factor, a, lower)
            lower[a] = math.sqrt(1 - dot(lower, lower, a))
        factored_count = size + 1
        for a in range(size):
            slopes[a] = factor[size, a]
        leave_ball(factor, size, slopes)

        for n in range(len(stack)):
            rows, row = stack[n], stack[n, i]
            for k in range(dim):
                row[k] = 0.0
            row[i] = 1.0
            if size < i:
                row[i] = chi(rng, eta + (dim - 1 - i) / 2)
                for k in range(i):
                    row[k] = rng.standard_normal()
                for a in range(size):
                    weights[a] = -dot(rows[clique[a]], row, clique[a] + 1)
                _solve_lower(factor, size, weights)
                leave_ball(factor, size, weights)
                _add_combination(rows, clique, size, weights, row)
            scale = factor[size, size] / math.sqrt(dot(row, row, i + 1))
            for k in range(i + 1):
                row[k] *= scale
            _add_combination(rows, clique, size, slopes, row)


@reduction
def _solve_lower(factor: FloatArray, size: int, vector: FloatArray) -> None:
    for a in range(size):
        total = 0.0
        for b in range(a):
            total += factor[a, b] * vector[b]
        vector[a] = (vector[a] - total) / factor[a, a]


@lean_helper
def _add_combination(rows: FloatArray, clique: Places, size: int, weights: FloatArray, out: FloatArray) -> None:
    for a in range(size):
        j, weight = clique[a], weights[a]
        for k in range(j + 1):
            out[k] += weight * rows[j, k]
