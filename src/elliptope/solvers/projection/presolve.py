"""Remove what known entries force to be singular, so that the solvers see a set with an interior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from elliptope.core.errors import ConvergenceError
from elliptope.core.matrices import eigenvalue_noise
from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.projection.cone import Face
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.problem import Problem, Solution, Unattainable


def solve_reduced(problem: Problem, floor: float | None, solver: Callable[[Problem], Solution]) -> Solution:
    """Run `solver` on an equivalent problem with no entry of ±1 and no total at the end of its reach."""
    constraints = _pinned_by_total(problem.constraints)
    if constraints is not problem.constraints:
        return replace(solve_reduced(replace(problem, constraints=constraints), floor, solver), dual=None)
    merger = _Merger.find(constraints)
    if merger is None:
        return solver(problem)
    if floor:
        raise Unattainable(0.0, (np.bincount(merger.groups)[merger.groups] > 1).astype(np.float64))
    merged = merger.reduce(problem)
    try:
        solution = solve_reduced(merged, floor, solver)
    except Unattainable as proof:
        raise Unattainable(proof.ceiling, proof.involvement[merger.groups]) from None
    except ConvergenceError as error:
        error.last_iterate = merger.expand(to_numpy(error.last_iterate))
        raise
    return replace(solution, matrix=merger.expand(solution.matrix), dual=None)


def _pinned_by_total(constraints: Constraints) -> Constraints:
    """Fix the entries that a total at the end of its reach holds at their bounds, and refuse a total beyond it."""
    total, low, high = constraints.total, constraints.low, constraints.high
    if total is None:
        return constraints
    for sign, goal in ((1, total.low), (-1, -total.high)):
        extreme = np.where(sign * total.counts > 0, high, low)
        spare = sign * float(np.vdot(total.counts, extreme)) - goal
        if spare < -1e-14 * total.entries:
            raise Unattainable(-np.inf, np.ones(constraints.dim))
        if spare <= 1e-14 * total.entries:
            counted = total.counts != 0
            return replace(
                constraints, low=np.where(counted, extreme, low), high=np.where(counted, extreme, high), total=None
            )
    return constraints


@dataclass(frozen=True, eq=False)
class _Merger:
    """Groups of variables that are one variable up to sign, because an entry of ±1 joins them."""

    groups: IntArray
    signs: FloatArray

    @classmethod
    def find(cls, constraints: Constraints) -> "_Merger | None":
        """Return the groups, or None if there is no such entry."""
        joined = (constraints.low == 1) | (constraints.high == -1)
        if np.count_nonzero(joined) == constraints.dim:
            return None
        groups, signs = np.full(constraints.dim, -1), np.ones(constraints.dim)
        for first in range(constraints.dim):
            if groups[first] < 0:
                groups[first], members = groups.max() + 1, [first]
                for member in members:
                    new = np.flatnonzero(joined[member] & (groups < 0))
                    groups[new], signs[new] = groups[first], signs[member] * constraints.low[member, new]
                    members.extend(new.tolist())
        return cls(groups, signs)

    def expand(self, matrix: FloatArray) -> FloatArray:
        """Return the matrix of all variables from that of the groups."""
        return np.asarray(np.outer(self.signs, self.signs) * matrix[np.ix_(self.groups, self.groups)] + 0.0)

    def reduce(self, problem: Problem) -> Problem:
        """Return the problem with one variable for each group."""
        old, signs = problem.constraints, np.outer(self.signs, self.signs)
        low = self._combine(np.maximum, np.where(signs > 0, old.low, -old.high))
        high = self._combine(np.minimum, np.where(signs > 0, old.high, -old.low))
        if (low > high).any():
            pair = np.argwhere(low > high)[0]
            raise Unattainable(-np.inf, np.isin(self.groups, pair).astype(np.float64))
        total = old.total
        if total is not None:
            counts = self._combine(np.add, signs * total.counts)
            inside = float(np.trace(counts))
            np.fill_diagonal(counts, 0)
            total = replace(total, counts=counts, low=total.low - inside, high=total.high - inside)
        weights = self._combine(np.add, np.broadcast_to(problem.weights, signs.shape))
        pull = self._combine(np.add, signs * problem.pull)
        sizes = np.bincount(self.groups)
        unweighted = self._combine(np.add, signs * problem.target) / np.outer(sizes, sizes)
        target = np.divide(pull, weights, out=np.where(pull == 0, unweighted, np.sign(pull)), where=weights > 0)
        return Problem(Constraints(low, high, total), target, weights, pull, problem.model)

    def _combine(self, operation: np.ufunc, matrix: FloatArray) -> FloatArray:
        order = np.argsort(self.groups, kind="stable")
        starts = np.flatnonzero(np.diff(self.groups[order], prepend=-1))
        blocks = operation.reduceat(operation.reduceat(matrix[np.ix_(order, order)], starts), starts, axis=1)
        return np.asarray(np.triu(blocks) + np.triu(blocks, 1).T)


def find_face(constraints: Constraints, floor: float) -> Face | None:
    """Return the null space that ``C - floor I`` must have, or None if no known block is singular.

    A null vector of a known block is a null vector of the whole matrix. Raises `Unattainable` if a
    known block has an eigenvalue below `floor`.
    """
    dim, known = constraints.dim, constraints.low == constraints.high
    total = constraints.total
    # The least average makes all entries sum to p times the floor, so the ones are a null vector too.
    least_average = total is not None and abs(total.high + dim * (1 - floor)) <= eigenvalue_noise(dim, dim)
    least_average = least_average and total is not None and bool((total.counts + np.eye(dim) == 1).all())
    has_values = np.count_nonzero(known & (constraints.low != 0)) > dim
    if not (has_values or least_average):
        return None
    null = np.full((dim, dim), least_average / dim)
    for block in _cliques(known) if has_values else ():
        values, vectors = np.linalg.eigh(constraints.low[np.ix_(block, block)])
        noise = min(eigenvalue_noise(len(block), values[-1]), eigenvalue_noise(dim, 4.0))
        if values[0] < floor - noise:
            involvement = np.zeros(dim)
            involvement[block] = np.abs(vectors[:, 0]) + 1e-9
            raise Unattainable(float(values[0]), involvement)
        singular = vectors[:, values < floor + noise]
        null[np.ix_(block, block)] += singular @ singular.T
    if not null.any():
        return None
    values, vectors = np.linalg.eigh(null)
    if values[0] >= 1e-10:
        raise Unattainable(floor - eigenvalue_noise(dim, 1.0), np.diagonal(null))
    return Face(vectors[:, values < 1e-10], vectors[:, values >= 1e-10], floor)


def _cliques(known: BoolArray) -> Iterator[IntArray]:
    """Yield fully known blocks by maximum cardinality search: all the maximal ones, if the pattern is chordal."""
    dim = len(known)
    visited, seen = np.zeros(dim, dtype=bool), np.zeros(dim)
    block = np.empty(0, dtype=np.int64)
    for _ in range(dim):
        variable = int(np.argmax(seen))
        if known[variable, block].all():
            block = np.append(block, variable)
        else:
            if len(block) > 1:
                yield block
            candidates, members = visited & known[variable], [variable]
            while candidates.any():
                members.append(int(np.argmax(candidates)))
                candidates &= known[members[-1]]
                candidates[members[-1]] = False
            block = np.array(members)
        visited[variable] = True
        seen += known[variable]
        seen[variable] = -np.inf
    if len(block) > 1:
        yield block
