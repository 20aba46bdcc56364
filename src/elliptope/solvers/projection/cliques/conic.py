"""A problem on few entries as a conic program with one small cone for each clique, solved by Clarabel.

On a chordal graph, a matrix that is zero off the graph is semidefinite exactly when it is a sum of semidefinite blocks
on the cliques (Agler, Helton, McCullough and Rodman, 1988). A matrix that is free off the graph can be made
semidefinite exactly when each of those blocks is (Grone, Johnson, Sá and Wolkowicz, 1984).
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from elliptope.core.types import FloatArray, IntArray
from elliptope.solvers.projection.constraints import Total
from elliptope.solvers.projection.outcome import Status

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ITERATIONS, _ENTRY_PAIR_COST, _CONE_COST = 18, 4500, 180_000
"""Clarabel's usual number of iterations, and the time of one in flops: per pair of a block's entries, and per block."""
_FEASIBILITY, _OPTIMALITY = 0.1, 0.01
"""Shares of `tol`. The margin must absorb the first, and a nearest matrix is far less accurate than the second."""


@dataclass(frozen=True, eq=False)
class SparseProblem:
    """A `Problem` with one value for each listed entry above the diagonal. The total counts both triangles."""

    dim: int
    first: IntArray
    second: IntArray
    low: FloatArray
    high: FloatArray
    weights: FloatArray
    pull: FloatArray
    total: Total | None
    rest_is_zero: bool
    """Otherwise the entries that are not listed are free, and have no part in the objective."""


@dataclass(frozen=True, eq=False)
class SparseOutcome:
    """Values on the entries of the cliques, with the diagonal. The listed entries stand at `listed`."""

    status: Status
    first: IntArray
    second: IntArray
    listed: IntArray
    values: FloatArray
    dual: FloatArray
    """The multiplier of the cone, or a candidate for a proof of infeasibility."""
    residual: float
    duality_gap: float
    iterations: int

    def dense(self, values: FloatArray, rest: float) -> FloatArray:
        """Return the symmetric matrix with these values on the cliques."""
        dim = self.first[-1] + 1
        matrix = np.zeros((dim, dim)) if rest == 0 else np.full((dim, dim), rest)
        matrix[self.first, self.second] = matrix[self.second, self.first] = values
        return matrix


def conic_cost(cliques: list[list[int]]) -> float:
    """Return the expected time of `solve_sparse`, in flops."""
    sizes = np.array([len(clique) for clique in cliques])
    return float(_ITERATIONS * np.sum(_CONE_COST + _ENTRY_PAIR_COST * (sizes * (sizes + 1) / 2) ** 2))


def solve_sparse(
    problem: SparseProblem, cliques: list[list[int]], floor: float, tol: float, budget: int
) -> SparseOutcome:
    """Aim at the eigenvalue `floor`. The values meet the bounds and the total exactly, and the floor to about `tol`."""
    import clarabel
    from scipy import sparse

    sizes, places = _places(cliques, problem.dim)
    keys, owners, entries = np.unique(places, return_index=True, return_inverse=True)
    first, second = np.divmod(keys, problem.dim)
    listed, free = np.searchsorted(keys, problem.first * problem.dim + problem.second), problem.low < problem.high
    values = np.where(first == second, 1 - floor, 0.0)
    values[listed[~free]] = problem.low[~free]

    # The first unknowns are the free entries, and the others let the blocks vary without changing those.
    unknowns = listed[free]
    if problem.rest_is_zero:  # One block owns each entry, less the shares that the other blocks hold.
        shares = np.setdiff1d(np.arange(len(places)), owners, assume_unique=True)
        constant = np.zeros(len(places))
        constant[owners] = values
        helping = _selection(shares, len(places)) - _selection(owners[entries[shares]], len(places))
        blocks = sparse.vstack([_selection(owners[unknowns], len(places)), helping]).T
    else:
        unknowns = np.concatenate([unknowns, np.setdiff1d(np.flatnonzero(first != second), listed)])
        constant, blocks = values[entries], _selection(entries, len(keys)) @ _selection(unknowns, len(keys)).T
    count, lengths = blocks.shape[1], np.where(first == second, 1, math.sqrt(2))[entries]
    rows, limits, equalities = _linear_constraints(problem, count)

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.chordal_decomposition_enable, settings.max_threads = False, False, 1
    settings.max_iter, settings.tol_feas = budget, _FEASIBILITY * tol
    settings.tol_gap_abs = settings.tol_gap_rel = (_OPTIMALITY if problem.weights.any() else _FEASIBILITY) * tol
    # Plain graphs are well scaled as they are, and these two would take a quarter of the time.
    plain = problem.rest_is_zero and free.all() and not (len(limits) or np.ptp(problem.weights))
    settings.equilibrate_enable = settings.iterative_refinement_enable = not plain
    weights, pull = (np.pad(array[free], (0, count - free.sum())) for array in (problem.weights, problem.pull))
    unit = max(float(np.abs(pull).max(initial=0)), float(weights.max(initial=0))) or 1.0
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(limits) - equalities)]
    found = clarabel.DefaultSolver(
        sparse.diags_array(weights / unit, format="csc"),
        -pull / unit,
        sparse.vstack([rows, sparse.diags_array(-lengths) @ blocks], format="csc"),
        np.concatenate([limits, lengths * constant]),
        cones + [clarabel.PSDTriangleConeT(size) for size in sizes],
        settings,
    ).solve()

    values[unknowns], values[first == second] = np.array(found.x)[: len(unknowns)], 1
    values[listed] = _made_exact(problem, values[listed])
    multipliers = 2 * unit * np.array(found.z)[len(limits) :] / lengths
    dual = multipliers[owners] if problem.rest_is_zero else np.bincount(entries, multipliers).astype(np.float64)
    gap = abs(found.obj_val - found.obj_val_dual)
    error, size = max(found.r_prim, found.r_dual), max(abs(found.obj_val), 1)
    residual = max(error, gap / size)
    status: Status = (
        "infeasible" if "PrimalInfeasible" in str(found.status) else "solved" if residual <= tol else "stalled"
    )
    return SparseOutcome(
        status, first, second, listed, values, dual, residual, 2 * unit * (gap + error * size), found.iterations
    )


def _places(cliques: list[list[int]], dim: int) -> tuple[list[int], IntArray]:
    """Return the size of each block, and ``i * dim + j`` for the upper triangle of each, column by column."""
    by_size = defaultdict(list)
    for clique in cliques:
        by_size[len(clique)].append(clique)
    sizes, places = [], []
    for size, group in by_size.items():
        members, (columns, rows) = np.array(group), np.tril_indices(size)
        sizes += [size] * len(group)
        places.append((members[:, rows] * dim + members[:, columns]).ravel())
    return sizes, np.concatenate(places)


def _selection(chosen: IntArray, count: int) -> "csr_array[Any]":
    """Return the matrix that picks these of `count` numbers."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(chosen)), chosen, np.arange(len(chosen) + 1)), (len(chosen), count))


def _linear_constraints(problem: SparseProblem, count: int) -> "tuple[csr_array[Any], FloatArray, int]":
    """Return A and b for the total and the bounds, as Ax ≤ b, and how many of the first rows are equalities."""
    from scipy import sparse

    free, total = problem.low < problem.high, problem.total
    low, high = problem.low[free], problem.high[free]
    above, below = np.flatnonzero(low > -1), np.flatnonzero(high < 1)
    rows, limits = [-_selection(above, count), _selection(below, count)], [-low[above], high[below]]
    if total is not None:
        share = 2 * total.counts / math.sqrt(total.entries)
        rows.insert(0, sparse.csr_array(-np.pad(share[free], (0, count - len(low)))[None]))
        limits.insert(0, np.array([share[~free] @ problem.low[~free] - total.low / math.sqrt(total.entries)]))
    return sparse.vstack(rows, format="csr"), np.concatenate(limits), int(total is not None and total.low == total.high)


def _made_exact(problem: SparseProblem, values: FloatArray) -> FloatArray:
    """Clip the values to their bounds, and spread what the total lacks over the room that they have."""
    values, total = np.clip(values, problem.low, problem.high), problem.total
    if total is None:
        return values
    reached = 2 * float(total.counts @ values)
    missing = min(max(reached, total.low), total.high) - reached
    room = (np.where(missing * total.counts > 0, problem.high, problem.low) - values) * (total.counts != 0)
    share = missing / (2 * float(total.counts @ room) or 1.0)
    return np.asarray(np.clip(values + share * room, problem.low, problem.high))
