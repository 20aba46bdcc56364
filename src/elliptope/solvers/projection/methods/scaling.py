"""Even out the weights by rescaling the variables. That maps the cone onto itself, so any method still applies."""

from dataclasses import replace

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.projection.cone import Cone
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.methods.splitting import solve_by_splitting
from elliptope.solvers.projection.outcome import Outcome, Task
from elliptope.solvers.projection.problem import Problem

_POWER = 0.375
"""The power 1/2 would remove an outer product of weights entirely, but a little less costs fewer digits."""
_WORTHWHILE = 3
"""The splitting's own penalty copes with scales that differ by less."""


def variable_scales(problem: Problem) -> FloatArray | None:
    """Return a scale of at least 1 for each variable, or None if they would hardly differ."""
    if isinstance(problem.weights, float):
        return None
    weights = np.maximum(problem.weights, 1.0)
    np.fill_diagonal(weights, 1.0)
    fit = np.ones(len(weights))
    for _ in range(12):  # Fit the weights by an outer product.
        fit = np.sqrt(fit * (weights @ (1 / fit)))
    scales = (fit / fit.min()) ** _POWER
    return scales if scales.max() > _WORTHWHILE else None


def solve_scaled(scales: FloatArray, task: Task) -> Outcome:
    """Run the splitting on D (C - cone.floor I) D, for D = diag(scales), and scale its answer back."""
    problem, cone = task.problem, task.cone
    old, outer = problem.constraints, np.outer(scales, scales)
    shift = cone.floor * np.eye(old.dim)
    total = None if old.total is None else replace(old.total, counts=old.total.counts / outer)
    constraints = Constraints(outer * (old.low - shift), outer * (old.high - shift), total)
    weights = problem.weights / outer**2
    unit = float(weights.min(initial=1.0, where=(weights > 0) & (old.low < old.high)))
    scaled = Problem(constraints, outer * problem.target, weights / unit, problem.pull / outer / unit, problem.model)
    solution = solve_by_splitting(replace(task, problem=scaled, cone=Cone(cone.xp, 0.0), floor=0.0))
    if solution.proof:  # A proof has to be in the user's scale.
        return Outcome("stalled", problem.target, solution.residual, solution.iterations)
    matrix = np.clip(to_numpy(solution.matrix) / outer, old.low, old.high)
    if not solution.solved:
        return replace(solution, matrix=matrix)
    dual = unit * outer * to_numpy(solution.dual)
    gap = unit * solution.duality_gap + (cone.floor - task.floor) * float(np.trace(dual))
    return replace(solution, matrix=matrix, dual=dual, duality_gap=gap)
