"""Problems on a sparse graph and nothing else, solved with no dense array but the target and the result."""

from functools import partial
from typing import Self

import numpy as np

from elliptope.core.linalg.arrays import eigh_cost, slack
from elliptope.core.types import BoolArray, FloatArray
from elliptope.solvers.projection.cliques.conic import SparseOutcome, SparseProblem, solve_sparse
from elliptope.solvers.projection.cliques.method import Decomposition, completed
from elliptope.solvers.projection.constraints import Total, read_total
from elliptope.solvers.projection.outcome import Attempt, Effort, Outcome

CLIQUES = "clique decomposition"
CLIQUE_STEPS = 100
"""Several times what Clarabel takes when it succeeds."""
QUICK_SPLITTING = 40
"""Eigendecompositions. The splitting seldom takes fewer on a sparse graph, so a cheaper method goes first."""


class SparseGraph:
    """A graph with small cliques. Where a method returns None, the general plan has to settle the problem."""

    def __init__(self, dim: int, parts: Decomposition) -> None:
        self.dim, self.parts = dim, parts

    @classmethod
    def of(cls, adjacency: BoolArray) -> Self | None:
        """Return None unless the cliques are sure to be the quickest way."""
        parts, dim = Decomposition.of(adjacency), len(adjacency)
        return cls(dim, parts) if parts and parts.cost <= QUICK_SPLITTING * eigh_cost(dim) else None

    @property
    def edges(self) -> int:
        return len(self.parts.first)

    def nearest(
        self, target: FloatArray, min_edge_mean: float | None, average: float | None, floor: float, effort: Effort
    ) -> Outcome | None:
        """Return the nearest matrix. Its dual is a function that computes it, since that is dense."""
        total = read_total(self.dim, np.ones(self.edges), min_edge_mean, average)
        tol, budget = effort.tol, min(effort.max_iterations or CLIQUE_STEPS, CLIQUE_STEPS)
        wanted = target[self.parts.first, self.parts.second]
        met = total is None or total.admits(2 * float(wanted.sum()))
        if met and self._meets_floor(wanted, floor):
            matrix = np.eye(self.dim)
            matrix[self.parts.first, self.parts.second] = matrix[self.parts.second, self.parts.first] = wanted
            return Outcome("solved", matrix, dual=partial(np.zeros, matrix.shape))
        if (found := self._solve(1.0, wanted, total, floor, tol, budget)) is None:
            return None
        attempt = Attempt(CLIQUES, "solved", found.iterations, found.residual, floor)
        dual = partial(completed, found, self.parts.cliques, found.dual)
        gap = found.duality_gap + tol * float(found.dual[found.first == found.second].sum())
        matrix = found.dense(found.values, 0)
        return Outcome("solved", matrix, found.residual, found.iterations, dual, gap, attempts=(attempt,))

    def max_mean(self, tol: float) -> float | None:
        """Return the largest mean over the edges."""
        found = self._solve(0.0, np.ones(self.edges), None, 0.0, tol, CLIQUE_STEPS)
        return None if found is None else float(found.values[found.listed].mean())

    def _solve(
        self, weight: float, pull: FloatArray, total: Total | None, floor: float, tol: float, budget: int
    ) -> SparseOutcome | None:
        ones, parts = np.ones(self.edges), self.parts
        problem = SparseProblem(self.dim, parts.first, parts.second, -ones, ones, weight * ones, pull, total, True)
        found = solve_sparse(problem, parts.cliques, floor + tol, tol, budget)
        return found if found.status == "solved" and self._meets_floor(found.values[found.listed], floor) else None

    def _meets_floor(self, values: FloatArray, floor: float) -> bool:
        """Eliminate with diagonal pivots, which are all positive exactly when Cholesky would succeed."""
        from scipy import sparse
        from scipy.sparse.linalg import splu

        half = sparse.csc_array((values, (self.parts.first, self.parts.second)), (self.dim, self.dim))
        matrix = half + half.T + (1 - floor + slack(self.dim)) * sparse.eye_array(self.dim, format="csc")
        try:
            factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # A pivot is zero.
            return False
        return bool((factors.perm_r == factors.perm_c).all() and factors.U.diagonal().min() > 0)
