"""The closed form of the largest determinant, for known entries that form a chordal graph."""

import math
from dataclasses import dataclass

import numpy as np

from elliptope.core.linalg.arrays import cholesky
from elliptope.core.matrices import eigenvalue_noise
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.solvers.conflicts import find_conflict, is_invalid

_TINY_PIVOT = 1e-6


@dataclass(frozen=True, eq=False)
class Completion:
    matrix: FloatArray
    log_determinant: float
    """NaN if the search stopped short of the maximum."""
    iterations: int = 0
    residual: float = 0.0


class NoCompletion(Exception):
    """The known entries among `suspects`, likeliest first, cannot hold together."""

    def __init__(self, suspects: IntArray) -> None:
        self.suspects = suspects


def complete_chordal(values: FloatArray, adjacency: BoolArray, order: IntArray) -> Completion:
    """Add one maximal clique at a time, independent of the earlier variables given those that it shares with them.

    `order` comes from maximum cardinality search, in which each clique's new nodes are consecutive.
    """
    matrix, earlier = values[np.ix_(order, order)], np.tril(adjacency[np.ix_(order, order)])
    counts = earlier.sum(axis=1)
    starts = np.flatnonzero(np.diff(counts, prepend=0) <= 0).tolist()
    cliques = [
        (np.flatnonzero(earlier[start]), start, stop)
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=True)
    ]
    log_determinant = _fill(matrix, cliques, 0.0)
    if log_determinant is None:
        # Completing the matrix plus a rounding error's worth of I needs no decision on any rank.
        lowest, singular = _lowest_eigenvalue(matrix, cliques, order)
        shift = eigenvalue_noise(0, 1) / 2 - min(lowest, 0) if singular else math.ulp(0)
        while (log_determinant := _fill(matrix, cliques, shift)) is None:
            shift = max(2 * shift, math.ulp(1))
        log_determinant = -math.inf if singular else log_determinant
    back = np.argsort(order)
    return Completion(np.where(np.isnan(values), matrix[np.ix_(back, back)], values), log_determinant)


def _fill(matrix: FloatArray, cliques: list[tuple[IntArray, int, int]], shift: float) -> float | None:
    """Fill the gaps of matrix + shift·I in place. Return its log determinant, or None at a singular clique."""
    log_determinant = 0.0
    np.fill_diagonal(matrix, 1 + shift)
    for shared, start, stop in cliques:
        members, size = np.concatenate([shared, np.arange(start, stop)]), len(shared)
        block = matrix[members[:, None], members]
        if (factor := cholesky(np, block)) is None:
            return None
        pivots = factor.diagonal()[size:]
        if not shift and pivots.min() < _TINY_PIVOT:
            return None
        log_determinant += 2 * float(np.log(pivots).sum())
        slopes = np.linalg.solve(factor[:size, :size].T, factor[size:, :size].T)
        rows = slopes.T @ matrix[shared, :start]
        rows[:, shared] = block[size:, :size]
        matrix[start:stop, :start], matrix[:start, start:stop] = rows, rows.T
    return log_determinant


def _lowest_eigenvalue(
    matrix: FloatArray, cliques: list[tuple[IntArray, int, int]], order: IntArray
) -> tuple[float, bool]:
    """Return the lowest eigenvalue of any clique and whether one is singular, or raise if one is invalid."""
    np.fill_diagonal(matrix, 1)
    lowest, singular = 1.0, False
    for shared, start, stop in cliques:
        members = np.concatenate([shared, np.arange(start, stop)])
        block = matrix[members[:, None], members]
        eigenvalues = np.linalg.eigvalsh(block)
        if is_invalid(eigenvalues):
            raise NoCompletion(order[members[find_conflict(block, *np.linalg.eigh(block))]])
        lowest = min(lowest, float(eigenvalues[0]))
        singular |= bool(eigenvalues[0] <= eigenvalue_noise(len(block), eigenvalues[-1]))
    return lowest, singular
