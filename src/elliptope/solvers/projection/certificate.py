"""Proofs of infeasibility, and of optimality."""

import math

import numpy as np

from elliptope.core.linalg.arrays import inner, slack, symmetric_part
from elliptope.core.types import FloatArray
from elliptope.runtime.devices import Array, to_numpy
from elliptope.solvers.projection.cone import Cone
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.outcome import Proof
from elliptope.solvers.projection.problem import Problem

BRACKET = 1e-6
"""A linear objective often has no strictly complementary optimum, and then converges slowly. It counts as solved once
a valid matrix is proven to be this close to the best, as a share of the largest value that the objective could have."""


def check_certificate(constraints: Constraints, cone: Cone, candidate: Array) -> Proof | None:
    """Return a proof, if the symmetric `candidate` shows that no matrix of the cone meets the constraints.

    If Y is positive semidefinite with trace 1, the smallest eigenvalue of C is at most sum(Y * C), whose
    largest value under the constraints is a linear program with a closed form. Any candidate is
    made semidefinite first, so the proof does not depend on where the candidate came from.
    """
    xp, dim = cone.xp, constraints.dim
    proof = to_numpy(candidate)
    # Making it semidefinite is the costly part, and can only weaken it.
    if cone.face is None and _largest_product(constraints, proof) >= cone.floor * np.trace(proof):
        return None
    values = to_numpy(xp.linalg.eigvalsh(cone.restrict(symmetric_part(candidate))))
    lift = max(-float(values[0]), 0.0)
    trace = float(values.sum()) + lift * len(values)
    if not trace > 1e-6 * np.abs(values).max():
        return None
    proof = (symmetric_part(proof) + lift * np.eye(dim)) / trace
    ceiling = _largest_product(constraints, proof) + slack(dim) * max(1.0, float(np.abs(proof).sum()))
    if cone.face is not None:
        ceiling -= cone.face.eigenvalue * (float(np.trace(proof)) - 1)
    return Proof(ceiling, np.abs(proof).sum(axis=0), proof) if ceiling < cone.floor else None


def _largest_product(constraints: Constraints, proof: FloatArray) -> float:
    """Return the largest sum(proof * C) within the bounds and the total, through the total's best multiplier."""
    low, high, total = constraints.low, constraints.high, constraints.total
    best = np.where(proof > 0, high, low)
    reached = 0.0 if total is None else float(np.vdot(total.counts, best))
    if total is None or total.low <= reached <= total.high:
        return float(np.vdot(proof, best))
    goal = total.low if reached < total.low else total.high
    counts = math.copysign(1, goal - reached) * total.counts
    # Buy the missing part of the total from the entries that give it most cheaply.
    room = counts * (np.where(counts > 0, high, low) - best)
    movable = room > 0
    if not movable.any():
        return float(np.vdot(proof, best))
    prices = -proof[movable] / counts[movable]
    order = np.argsort(prices)
    last = min(int(np.searchsorted(np.cumsum(room[movable][order]), abs(goal - reached))), len(order) - 1)
    price = math.copysign(prices[order[last]], goal - reached)
    priced = proof + price * total.counts
    return float(np.vdot(priced, np.where(priced > 0, high, low))) - price * goal


def duality_gap(problem: Problem, floor: float, matrix: Array, dual: Array, price: Array | float) -> float:
    """Return how far the objective at `matrix` can be above the optimum, given the multipliers of cone and total."""
    xp, constraints = problem.xp, problem.constraints
    weights = problem.on_device(problem.weights + 1e-200)
    descent = problem.on_device(problem.pull) + dual - weights * matrix
    if constraints.total is not None:
        descent += price * problem.on_device(constraints.total.counts)
    best = xp.maximum(matrix + descent / weights, problem.on_device(constraints.low))
    move = xp.minimum(best, problem.on_device(constraints.high)) - matrix
    complementarity = inner(xp, dual, matrix) - floor * float(xp.linalg.trace(dual))
    return max(inner(xp, move, descent - weights / 2 * move) + complementarity, 0.0)


def bracket_width(problem: Problem) -> float:
    """Return the duality gap within which a linear problem counts as solved."""
    lengths = np.sqrt(np.diagonal(problem.constraints.low))
    return BRACKET * float(lengths @ np.abs(problem.pull) @ lengths)
