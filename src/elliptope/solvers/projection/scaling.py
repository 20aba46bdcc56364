"""Even out the weights by rescaling the variables. That maps the cone onto itself, so any method still applies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.runtime.devices import to_numpy
from elliptope.solvers.projection.cone import Cone
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.problem import Problem, Solution


def variable_scales(problem: Problem) -> FloatArray | None:
    """Return a scale of at least 1 for each variable, or None if they would hardly differ."""
    if isinstance(problem.weights, float):
        return None
    weights = np.maximum(problem.weights, 1.0)
    np.fill_diagonal(weights, 1.0)
    fit = np.ones(len(weights))
    for _ in range(12):  # Fit the weights by an outer product.
        fit = np.sqrt(fit * (weights @ (1 / fit)))
    # The power 1/2 would remove an outer product entirely, but a little less costs fewer digits.
    scales = (fit / fit.min()) ** 0.375
    return scales if scales.max() > 3 else None


def solve_scaled(
    problem: Problem, cone: Cone, floor: float, scales: FloatArray, solver: Callable[[Problem, Cone], Solution]
) -> Solution:
    """Run `solver` on D (C - cone.floor I) D, for D = diag(scales), and scale its answer back."""
    old, outer = problem.constraints, np.outer(scales, scales)
    shift = cone.floor * np.eye(old.dim)
    total = None if old.total is None else replace(old.total, counts=old.total.counts / outer)
    constraints = Constraints(outer * (old.low - shift), outer * (old.high - shift), total)
    weights = problem.weights / outer**2
    unit = float(weights.min(initial=1.0, where=(weights > 0) & (old.low < old.high)))
    scaled = Problem(constraints, outer * problem.target, weights / unit, problem.pull / outer / unit, problem.model)
    solution = solver(scaled, Cone(cone.xp, 0.0))
    dual = unit * outer * to_numpy(solution.dual)
    return replace(
        solution,
        matrix=np.clip(to_numpy(solution.matrix) / outer, old.low, old.high),
        dual=dual,
        duality_gap=unit * solution.duality_gap + (cone.floor - floor) * float(np.trace(dual)),
    )
