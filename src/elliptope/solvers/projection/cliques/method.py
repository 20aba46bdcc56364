"""Solve a dense problem through its cliques, if few of its entries matter."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from elliptope.core.linalg.arrays import meets_floor
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.graphs.elimination import covering_cliques, perfect_order
from elliptope.solvers.chordal import complete_chordal
from elliptope.solvers.projection.certificate import check_certificate
from elliptope.solvers.projection.cliques.conic import SparseOutcome, SparseProblem, conic_cost, solve_sparse
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.outcome import Outcome, Task
from elliptope.solvers.projection.problem import Problem

_FEWEST_VARIABLES = 64
"""On fewer, a dense method has finished before Clarabel and SciPy's sparse arrays are set up."""
_LARGEST_CLIQUE = 60
"""Clarabel takes seconds over one block of this size."""
_MOST_NEIGHBOURS, _SPARSEST = 40, 5
"""A pattern is examined only if a variable has at most this many entries on average, and one in this many of all."""


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The entries of a pattern above the diagonal, and cliques that cover them."""

    first: IntArray
    second: IntArray
    cliques: list[list[int]]
    cost: float
    """The expected time of a solve, in flops."""

    @classmethod
    def of(cls, pattern: BoolArray) -> Self | None:
        """Return None unless the pattern is large and splits into small cliques."""
        dim = len(pattern)
        if dim < _FEWEST_VARIABLES or np.count_nonzero(pattern) > dim * min(_MOST_NEIGHBOURS, dim / _SPARSEST):
            return None
        first, second = np.divmod(np.flatnonzero(pattern), dim)
        first, second = first[first < second], second[first < second]
        cliques = covering_cliques(dim, first, second, _LARGEST_CLIQUE) if len(first) else None
        return None if cliques is None else cls(first, second, cliques, conic_cost(cliques))


def decompose(problem: Problem) -> tuple[Decomposition, bool] | None:
    """Return the entries that matter, and whether the others are zero. If not, they are free and have no weight."""
    constraints = problem.constraints
    if constraints.dim < _FEWEST_VARIABLES:
        return None
    if found := Decomposition.of((constraints.low != 0) | (constraints.high != 0)):
        return found, True
    if isinstance(problem.weights, float) and problem.weights:
        return None
    matter = (constraints.low > -1) | (constraints.high < 1) | (problem.pull != 0) | (problem.weights != 0)
    found = Decomposition.of(matter if constraints.total is None else matter | (constraints.total.counts != 0))
    return None if found is None else (found, False)


def solve_by_cliques(parts: Decomposition, rest_is_zero: bool, task: Task) -> Outcome:
    """Return a matrix within `tol` of the cone, which must have no face. The task holds NumPy arrays."""
    problem, listed = task.problem, (parts.first, parts.second)
    constraints, total = problem.constraints, problem.constraints.total
    arrays = constraints.low, constraints.high, np.broadcast_to(problem.weights, problem.pull.shape), problem.pull
    total = None if total is None else replace(total, counts=total.counts[listed])
    low, high, weights, pull = (array[listed] for array in arrays)
    sparse = SparseProblem(constraints.dim, *listed, low, high, weights, pull, total, rest_is_zero)
    found = solve_sparse(sparse, parts.cliques, task.cone.floor, task.tol, task.budget)
    if not (np.isfinite(found.dual).all() and np.isfinite(found.values).all()):
        return Outcome("stalled", problem.target, np.inf, found.iterations)
    dual = completed(found, parts.cliques, found.dual) if rest_is_zero else found.dense(found.dual, 0)
    if found.status != "solved" and (proof := check_certificate(constraints, task.cone, dual)):
        return Outcome.refuted(proof, found.iterations)
    if rest_is_zero:
        matrix = found.dense(found.values, 0)
    else:
        matrix = completed(found, parts.cliques, found.values - task.floor * (found.first == found.second))
        matrix[found.first, found.second] = matrix[found.second, found.first] = found.values
    solved = found.status == "solved" and meets_floor(np, matrix, task.floor)
    gap = found.duality_gap + (task.cone.floor - task.floor) * float(np.trace(dual))
    return Outcome("solved" if solved else "stalled", matrix, found.residual, found.iterations, dual, gap)


def completed(found: SparseOutcome, cliques: list[list[int]], values: FloatArray) -> FloatArray:
    """Return a semidefinite matrix with these values on the cliques. Its diagonal is raised if they need that."""
    matrix = found.dense(values, np.nan)
    lowest = min(np.linalg.eigvalsh(matrix[np.ix_(clique, clique)])[0] for clique in cliques)
    diagonal = np.einsum("ii->i", matrix)
    diagonal += max(-2 * lowest, 0) + 1e-15 * diagonal.max() + 1e-300
    lengths = np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
    pattern = ~np.isnan(matrix)
    order = perfect_order(pattern)
    assert order is not None
    np.fill_diagonal(pattern, False)
    return np.asarray(complete_chordal(matrix / lengths, pattern, order).matrix * lengths)


def with_a_hub(constraints: Constraints, weights: FloatArray) -> Problem | None:
    """Return a problem whose optimum starts with the matrix of largest w'Cw, or None unless it has small cliques.

    That objective weighs every entry. But the length of Σ w_i x_i is its largest inner product with a unit vector, so
    one more variable, joined to all the others, takes its place.
    """
    if constraints.is_plain():
        return None
    low, high = (
        np.pad(bound, (0, 1), constant_values=end) for bound, end in ((constraints.low, -1), (constraints.high, 1))
    )
    low[-1, -1], gain = 1, np.zeros_like(low)
    gain[-1, :-1] = gain[:-1, -1] = weights
    problem = Problem.linear(Constraints(low, high), gain)
    return problem if decompose(problem) else None
