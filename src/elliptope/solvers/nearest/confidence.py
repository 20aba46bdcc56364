"""Read confidence weights, and solve with weights so far apart that rounding error would hide the light ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from elliptope.core.checks import as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import align_matrix, align_vector, split_vector
from elliptope.core.matrices import symmetrised
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.projection.certificate import duality_gap
from elliptope.solvers.projection.outcome import Effort, Family, Outcome
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_WIDEST_GAP = 1e7
"""Between squared weights. The lighter then barely moves the heavier, so a wider gap changes almost nothing."""
_LARGEST_OBJECTIVE, _LARGEST_EXACT_OBJECTIVE = 1e14, 1e8
"""Above these, double precision keeps fewer than two digits, and eight digits, of the lightest entries' part."""


def read_confidence(
    confidence: Any, free: BoolArray, labels: Labels | None, method: Family
) -> tuple[FloatArray, float]:
    """Return the squared weights, in a unit that makes the lightest free one 1, and that unit."""
    confidence, dim = to_numpy(confidence), len(free)
    if isinstance(confidence, Mapping) or as_floats(confidence, "confidence").ndim < 2:
        given = align_vector(_with_every_label(confidence, labels), "confidence", dim, labels)
    else:
        given = symmetrised(align_matrix(confidence, "confidence", dim, labels), "confidence", labels)
        np.fill_diagonal(given, 0)
    given = np.where(np.isnan(given), 1.0, given)
    if not ((given == 0) | ((given > 1e-30) & (given < 1e30))).all():
        raise InputError(
            "confidence must be 0 or a positive number between 1e-30 and 1e30. To keep an entry exactly, use known."
        )
    weights = given if given.ndim == 2 else np.outer(given, given) * (1 - np.eye(dim))
    if method == "projections" and (weights[free] == 0).any():
        raise InputError(
            "Alternating projections need a positive confidence in every free entry. Use the method newton."
        )
    counted = weights[free & (weights > 0)]
    unit = float(counted.min()) if len(counted) else 1.0
    return (weights / unit) ** 2, unit


def _with_every_label(confidence: Any, labels: Labels | None) -> Any:
    values, own = split_vector(confidence, "confidence")
    if own is None or labels is None:
        return confidence
    return dict.fromkeys(labels, 1.0) | dict(zip(own, values, strict=True))


def solve_weighted(problem: Problem, floor: float | None, effort: Effort) -> Outcome:
    """Solve as `solve` does, but also when heavy entries must move, which swamps the objective of the light ones."""
    weights, free = problem.weights, problem.constraints.low < problem.constraints.high
    if isinstance(weights, float) or weights.max() <= _WIDEST_GAP or effort.family == "projections":
        return solve(problem, floor, effort)
    for widest in (_WIDEST_GAP, _WIDEST_GAP / 10):
        narrowed = _narrowed(weights, free, widest)
        solution = _resolved(problem, narrowed, floor, effort, _LARGEST_OBJECTIVE)
        if narrowed is weights or solution.status != "stalled":
            break
    if narrowed is weights or not solution.solved:
        return solution
    # If the heavy entries can stay, their full weight does no harm.
    heavy_stay = np.sum(narrowed * (solution.matrix - problem.target) ** 2, where=narrowed < weights / 1.001) < 1
    if heavy_stay and (exact := _resolved(problem, weights, floor, effort, _LARGEST_EXACT_OBJECTIVE)).solved:
        return exact
    # Any multiplier bounds the gap of the problem as given, and this one suits its heaviest entries.
    dual = (
        np.zeros_like(narrowed) if solution.dual is None else solution.dual * np.max(problem.weights) / narrowed.max()
    )
    gap = duality_gap(replace(problem, model=None), floor or 0.0, solution.matrix, dual, 0.0)
    return replace(solution, dual=None, duality_gap=gap)


def _narrowed(weights: FloatArray, free: BoolArray, widest: float) -> FloatArray:
    """Close each gap between the sorted weights to `widest`. Return them as they are if none is wider."""
    counted = free & (weights > 0)
    levels, positions = np.unique(weights[counted], return_inverse=True)
    gaps = levels[1:] / levels[:-1]
    if not (gaps > widest).any():
        return weights
    narrowed = np.zeros_like(weights)
    narrowed[counted] = np.cumprod([levels[0], *np.minimum(gaps, widest)])[positions]
    return narrowed


def _resolved(problem: Problem, weights: FloatArray, floor: float | None, effort: Effort, largest: float) -> Outcome:
    """Solve with these weights. An objective above `largest` hides the lightest entries, so it counts as a stall."""
    outcome = solve(Problem.distance(problem.constraints, problem.target, weights, problem.model), floor, effort)
    if outcome.proof or outcome.remedy:
        return outcome
    free = problem.constraints.low < problem.constraints.high
    objective = np.sum(weights * (outcome.matrix - problem.target) ** 2, where=free)
    if outcome.solved and (objective <= largest or not outcome.iterations):
        return outcome
    remedy = (
        "The confidence weights are too far apart for the lightest entries to be found accurately. "
        "Bring them closer together, and use known for entries that must not move."
    )
    return replace(outcome, status="stalled", remedy=remedy)
