"""Remove what known entries force to be singular, so that the solvers see a set with an interior."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elliptope.core.matrices import eigenvalue_noise
from elliptope.graphs.elimination import cliques
from elliptope.solvers.projection.cone import Face, KnownBlock, block_noise
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.outcome import Outcome, Proof
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.twins import Twins

_CLEAR_GAP = 1e-5
"""An eigenvalue this close to the null ones blurs their vectors, and a blurred face can refute a sound problem."""


def solve_reduced(problem: Problem, floor: float | None, solver: Callable[[Problem], Outcome]) -> Outcome:
    """Run `solver` on an equivalent problem with no entry of ±1 and no total at the end of its reach."""
    constraints = _pinned_by_total(problem.constraints)
    if constraints is None:
        return Outcome.refuted(Proof(-np.inf, np.ones(problem.constraints.dim)))
    if constraints is not problem.constraints:
        return replace(solve_reduced(replace(problem, constraints=constraints), floor, solver), dual=None)
    if (twins := Twins.within(constraints.low, constraints.high)) is None:
        return solver(problem)
    if floor:
        return Outcome.refuted(Proof(0.0, (np.bincount(twins.groups)[twins.groups] > 1).astype(np.float64)))
    merged = _merged(problem, twins)
    if len(clashes := np.argwhere(merged.constraints.low > merged.constraints.high)):
        return Outcome.refuted(Proof(-np.inf, np.isin(twins.groups, clashes[0]).astype(np.float64)))
    outcome = solve_reduced(merged, floor, solver)
    if outcome.proof:
        return replace(outcome, proof=replace(outcome.proof, involvement=outcome.proof.involvement[twins.groups]))
    return replace(outcome, matrix=twins.spread(outcome.matrix), dual=None)


def _pinned_by_total(constraints: Constraints) -> Constraints | None:
    """Fix the entries that a total at the end of its reach holds at their bounds. Return None if it is beyond that."""
    total, low, high = constraints.total, constraints.low, constraints.high
    if total is None:
        return constraints
    for sign, goal in ((1, total.low), (-1, -total.high)):
        extreme = np.where(sign * total.counts > 0, high, low)
        spare = sign * float(np.vdot(total.counts, extreme)) - goal
        if spare < -total.noise:
            return None
        if spare <= total.noise:
            counted = total.counts != 0
            return replace(
                constraints, low=np.where(counted, extreme, low), high=np.where(counted, extreme, high), total=None
            )
    return constraints


def _merged(problem: Problem, twins: Twins) -> Problem:
    """Return the problem with one variable for each group of twins."""
    old, signs, total = problem.constraints, np.outer(twins.signs, twins.signs), problem.constraints.total
    if total is not None:
        counts = twins.combine(np.add, signs * total.counts)
        inside = float(np.trace(counts))
        np.fill_diagonal(counts, 0)
        total = replace(total, counts=counts, low=total.low - inside, high=total.high - inside, null=None)
    weights = twins.combine(np.add, np.broadcast_to(problem.weights, signs.shape))
    pull = twins.combine(np.add, signs * problem.pull)
    sizes = np.bincount(twins.groups)
    unweighted = twins.combine(np.add, signs * problem.target) / np.outer(sizes, sizes)
    target = np.divide(pull, weights, out=np.where(pull == 0, unweighted, np.sign(pull)), where=weights > 0)
    return Problem(Constraints(*twins.bounds(old.low, old.high), total), target, weights, pull, problem.model)


def known_blocks(constraints: Constraints) -> list[KnownBlock]:
    """Return fully known blocks other than the identity: all the maximal ones, if the known pattern is chordal."""
    known = constraints.low == constraints.high
    if np.count_nonzero(known & (constraints.low != 0)) == constraints.dim:
        return []
    return [KnownBlock(block, *np.linalg.eigh(constraints.low[np.ix_(block, block)])) for block in cliques(known)]


def find_face(constraints: Constraints, blocks: list[KnownBlock], floor: float) -> Face | Proof | None:
    """Return the null space that ``C - floor I`` must have, or None if no known block is singular.

    A null vector of a known block is a null vector of the whole matrix. A known block with an
    eigenvalue below `floor` gives a proof instead.
    """
    dim, total = constraints.dim, constraints.total
    # The least average makes all entries sum to p times the floor, so the ones are a null vector too.
    least_average = total is not None and abs(total.high + dim * (1 - floor)) <= eigenvalue_noise(dim, dim)
    least_average = least_average and total is not None and bool((total.counts + np.eye(dim) == 1).all())
    blocks = [block for block in blocks if block.values[0] < floor + block_noise(block.values, dim)]
    hedge = None if total is None or floor else total.null
    if not (blocks or least_average or hedge is not None):
        return None
    null = np.full((dim, dim), least_average / dim) if hedge is None else np.outer(hedge, hedge)
    for block in blocks:
        noise = block_noise(block.values, dim)
        if block.values[0] < floor - noise:
            involvement = np.zeros(dim)
            involvement[block.members] = np.abs(block.vectors[:, 0]) + 1e-9
            return Proof(float(block.values[0]), involvement)
        if not ((block.values >= floor + noise) & (block.values < floor + _CLEAR_GAP)).any():
            singular = block.vectors[:, block.values < floor + noise]
            null[np.ix_(block.members, block.members)] += singular @ singular.T
    if not null.any():
        return None
    values, vectors = np.linalg.eigh(null)
    if values[0] >= 1e-10:
        return Proof(floor - eigenvalue_noise(dim, 1.0), np.diagonal(null))
    return Face(vectors[:, values < 1e-10], vectors[:, values >= 1e-10], floor)
