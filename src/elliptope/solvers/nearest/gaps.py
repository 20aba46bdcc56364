"""The nearest matrix to a target with gaps: mend the given entries, then fill the rest so as to assume least."""

import math
from dataclasses import replace

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.linalg.arrays import meets_floor, symmetric_part
from elliptope.core.linalg.krylov import conjugate_gradients
from elliptope.core.types import BoolArray, FloatArray
from elliptope.solvers.chordal import NoCompletion
from elliptope.solvers.completion.complete import find_completion
from elliptope.solvers.nearest.confidence import solve_weighted
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.methods.splitting import GRADIENT_SLACK
from elliptope.solvers.projection.outcome import Attempt, Effort, Outcome
from elliptope.solvers.projection.plan import DEFAULT_FLOOR
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_PRESSED = 1e-5
"""A smaller eigenvalue of the multiplier may be the solver's error."""
_PROBE_TOL, _PROBE_STEPS, _UNSEEN = 1e-10, 500, 1e-3
"""Each free direction hides a standard normal part of the probe, which is seldom as small as the last of these."""
_REFILL = Effort(max_iterations=200)
"""The mended entries leave the gaps almost no room. If that takes longer, the fill that came with them stays."""


def solve_with_gaps(problem: Problem, gaps: BoolArray, floor: float | None, effort: Effort) -> Outcome:
    """Solve a problem that has no weight on its `gaps`, and give those the largest determinant that is allowed."""
    constraints = problem.constraints
    gaps = gaps & (constraints.low < constraints.high)
    given = np.minimum(np.maximum(problem.target, constraints.low), constraints.high)
    if (filled := _filled(given, gaps, floor or 0.0)) is not None and constraints.admit(filled):
        attempts = (Attempt("completion", "solved", 0, 0.0, floor or 0.0),)
        return Outcome("solved", filled, dual=np.zeros_like(filled), attempts=attempts)
    if effort.family == "projections" and gaps.any():
        raise InputError("Alternating projections cannot mend a target with gaps. Use the method newton.")
    if not (mended := solve_weighted(problem, floor, effort)).solved:
        return mended
    if floor is None:
        floor = DEFAULT_FLOOR if meets_floor(np, mended.matrix, DEFAULT_FLOOR) else 0.0
    # An entry outside the conflict has moved only by the solver's error, and should keep its digits.
    restored = np.where(np.abs(mended.matrix - given) < GRADIENT_SLACK * effort.tol, given, mended.matrix)
    if mended.dual is not None and _are_forced(gaps, mended.dual):
        restored = np.where(gaps, mended.matrix, restored)
        return (
            replace(mended, matrix=restored)
            if constraints.admit(restored) and meets_floor(np, restored, floor)
            else mended
        )
    # Otherwise, what the solver left in the gaps is only one of their possible values.
    for candidate in (restored, mended.matrix):
        if (filled := _filled(candidate, gaps, floor)) is not None and constraints.admit(filled):
            return replace(mended, matrix=filled)
    refilled = _nearest_fill(constraints, mended.matrix, gaps, problem.target if filled is None else filled, floor)
    return replace(mended, matrix=refilled.matrix) if refilled.solved else mended


def _are_forced(gaps: BoolArray, dual: FloatArray) -> bool:
    """Whether the mended entries leave the gaps no choice, as is usual when conflicts are everywhere.

    Two optima differ by a matrix D that is zero off the gaps and has DZ = 0, for the multiplier Z. There is no such D
    if a random matrix on the gaps can be recovered from its product with Z.
    """
    values, vectors = np.linalg.eigh(dual)
    pressed = vectors[:, values > _PRESSED * max(values[-1], 1.0)]
    dim, rank = pressed.shape
    if np.count_nonzero(gaps) > rank * (2 * dim - rank + 1):  # More unknowns than equations.
        return False

    def seen(change: FloatArray) -> FloatArray:
        return np.asarray(gaps * symmetric_part(pressed @ (pressed.T @ change)))

    probe = gaps * symmetric_part(np.random.default_rng(0).standard_normal(gaps.shape))
    recovered = conjugate_gradients(np, seen, seen(probe), _PROBE_TOL, _PROBE_STEPS).step
    return bool(np.linalg.norm(recovered - probe) < _UNSEEN)


def _filled(matrix: FloatArray, gaps: BoolArray, floor: float) -> FloatArray | None:
    """Return the completion of largest determinant or, if that misses the floor, of largest det(C - floor I)."""
    for shift in sorted({0.0, floor} - {1.0}):
        known = np.where(gaps, np.nan, matrix / (1 - shift))
        np.fill_diagonal(known, 1)
        try:
            found = find_completion(known, optimise=True)
        except NoCompletion:
            return None
        filled = np.where(gaps, (1 - shift) * np.clip(found.matrix, -1, 1), matrix)
        if not math.isnan(found.log_determinant) and (not floor or meets_floor(np, filled, floor)):
            return filled
    return None


def _nearest_fill(
    constraints: Constraints, mended: FloatArray, gaps: BoolArray, wanted: FloatArray, floor: float
) -> Outcome:
    low, high = (np.where(gaps, bound, mended) for bound in (constraints.low, constraints.high))
    return solve(Problem.distance(replace(constraints, low=low, high=high), wanted), floor, _REFILL)
