"""Choose the methods that suit a problem, fastest first.

A method aims a margin above the floor and stops within that margin of its cone. So the matrix that meets the
other constraints exactly also meets the floor. A set that is thinner than the margin needs a method without one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from elliptope.core.linalg.arrays import slack
from elliptope.solvers.projection.cone import Cone, Face
from elliptope.solvers.projection.methods.alternating import solve_by_projections
from elliptope.solvers.projection.methods.dual_newton import solve_unit_diagonal
from elliptope.solvers.projection.methods.interior import solve_by_interior_points
from elliptope.solvers.projection.methods.scaling import solve_scaled, variable_scales
from elliptope.solvers.projection.methods.splitting import solve_by_splitting
from elliptope.solvers.projection.outcome import Attempt, Outcome, Task
from elliptope.solvers.projection.problem import Problem

Family: TypeAlias = Literal["newton", "projections"]

DEFAULT_FLOOR = 1e-8
"""Enough for a Cholesky factorisation to succeed."""

_INTERIOR_POINT_LIMIT = 128 * 127 // 2
"""Free entries. The interior-point method stores the square of this number."""
_DUAL_NEWTON_STEPS, _INTERIOR_POINT_STEPS = 40, 120
"""Several times what these methods take when they succeed."""
_SPLITTING_STEPS, _PROJECTIONS = 2000, 50_000
"""For a method that has none after it. `max_iterations` takes their place."""
_THIN_SPLITTING_STEPS = 200
"""The least for a splitting with no margin, which has to reach rounding error."""


@dataclass(frozen=True)
class Effort:
    """How exactly, by which methods and for how long to solve."""

    tol: float = 1e-8
    family: Family = "newton"
    max_iterations: int | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """A method and its task."""

    name: str
    method: Callable[[Task], Outcome]
    task: Task


def plan(
    problem: Problem, face: Face | None, floor: float | None, effort: Effort, attempts: Sequence[Attempt]
) -> Iterator[Step]:
    """Yield steps until one solves the problem. The caller appends each one's record to `attempts`."""
    wanted, least, free = DEFAULT_FLOOR if floor is None else floor, floor or 0.0, problem.constraints.free_entries
    small = free <= _INTERIOR_POINT_LIMIT
    budget = _interior_point_cost(free, problem.constraints.dim) if small else effort.max_iterations or _SPLITTING_STEPS

    def task(problem: Problem, floor: float, margin: float, tol: float, budget: int) -> Task:
        if face is None:
            return Task(problem, Cone(problem.xp, floor + margin), floor, tol, budget)
        moved = Face(problem.on_device(face.basis), problem.on_device(face.null), least)
        return Task(problem, Cone(problem.xp, floor + margin, moved), least, tol, budget)

    for tol in sorted({effort.tol, min(effort.tol, DEFAULT_FLOOR)}, reverse=True):  # A wide margin may not fit.
        yield from _with_a_margin(task(problem, wanted, tol, tol, budget), effort)
        if not any(attempt.status == "infeasible" for attempt in attempts):
            if effort.family == "projections" or not small:
                return
            break
    for level in sorted({wanted, least}, reverse=True):
        if small:
            direct = task(replace(problem, model=None), level, 0.0, tol, _INTERIOR_POINT_STEPS)
            yield Step("interior point", solve_by_interior_points, direct)
            if face is not None:  # Ill-conditioned blocks give an inexact face, and then the whole cone does better.
                yield Step("interior point", solve_by_interior_points, replace(direct, cone=Cone(np, least)))
        exact = task(problem, level, 0.0, slack(problem.constraints.dim), max(budget, _THIN_SPLITTING_STEPS))
        yield Step("splitting", solve_by_splitting, exact)


def _with_a_margin(task: Task, effort: Effort) -> Iterator[Step]:
    problem, roomy = task.problem, task.cone.face is None and task.cone.floor < 1
    if effort.family == "projections":
        yield Step("projections", solve_by_projections, replace(task, budget=effort.max_iterations or _PROJECTIONS))
        return
    if roomy and isinstance(problem.weights, float) and problem.weights and problem.constraints.is_plain():
        yield Step("dual Newton", solve_unit_diagonal, replace(task, budget=_DUAL_NEWTON_STEPS))
    if roomy and (scales := variable_scales(problem)) is not None:
        yield Step("scaled splitting", partial(solve_scaled, scales), task)
    yield Step("splitting", solve_by_splitting, task)


def _interior_point_cost(free: int, dim: int) -> int:
    """Return the time of an interior-point solve in steps of the splitting, which may spend as much before it."""
    overhead, dense_steps = 15, min(dim // 12, 40)
    forming, factorising = 0.2 * (free / dim) ** 2, free**3 / dim**2 / 4000
    return min(overhead + dense_steps + int(forming + factorising), _SPLITTING_STEPS)
