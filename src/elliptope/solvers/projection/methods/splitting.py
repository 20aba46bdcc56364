"""Douglas-Rachford splitting, solved by damped semismooth Newton steps.

A point Z splits into its projection S onto the cone and a normal. The proximal step of the objective
at 2S - Z gives a matrix X that meets every other constraint. The problem is solved where the mismatch
F(Z) = X - S is zero. F is monotone, so (J + damping) is invertible for its derivative J (Xiao, Li, Wen
and Zhang, 2018). If the problem is infeasible, -F tends to a proof of that.
"""

import math

import numpy as np

from elliptope.core.linalg.arrays import norm, symmetric_part
from elliptope.core.linalg.krylov import ShiftedGmres
from elliptope.runtime.devices import Array
from elliptope.solvers.projection.certificate import check_certificate, duality_gap
from elliptope.solvers.projection.cone import Cone, Eigensystem, Projection
from elliptope.solvers.projection.methods.proximal import Objective, ProximalStep
from elliptope.solvers.projection.outcome import Outcome, Task
from elliptope.solvers.projection.problem import Problem

_ROUGH = 3e-6
"""Single precision serves while the mismatch is expected to stay above this, relative to the point."""
_PATIENCE = 150
"""Iterations to wait for the mismatch to halve."""
_ROUGH_STEPS = 10
"""A run that needs more is hard, and the error of single precision may be the cause."""
_GRADIENT_SLACK = 30
"""The gradient may be off by this many times `tol`. It decides only the last digits, and never validity."""
_SLOW = 0.7
"""A step that keeps this share of the mismatch hints at infeasibility, which then pays for a search for a proof."""
_LOOSEST_SOLVE, _TIGHTEST_SOLVE = 0.18, 2e-5
"""Accuracies of the Newton system: what took the least time in all, and what GMRES reaches in single precision."""
_FIRST_CAUTION, _RELIEF, _BACK_OFF = 0.2, 5, 4
"""The damping over the relative mismatch; its divisor after a good step; and its factor after a bad one."""
_TOLERATED_RISE = 1.5
"""A step may raise the mismatch by this factor, since crossing a kink of the projection often does."""
_BALANCE, _DEAD_BAND = 1.4, 1.33
"""The ratio of the matrix's move to the normal's that took fewest steps, and a change too small to be worth making."""
_SHORTEST_BASIS, _LONGEST_BASIS, _BASIS_ENTRIES = 26, 200, 2**22
"""Limits of GMRES. The first keeps a large problem within 40 matrices of memory, and the last is for the cache."""


class _Iterate:
    """A split point, the proximal step from it, and their mismatch."""

    def __init__(self, projection: Projection, step: ProximalStep) -> None:
        self.projection, self.step = projection, step
        self.stepped = step(projection.matrix + projection.push)
        self.mismatch = self.stepped.matrix - projection.matrix
        self.residual = norm(step.objective.xp, self.mismatch)

    def at(self, point: Array, *, rough: bool) -> "_Iterate":
        return _Iterate(Eigensystem.of(self.projection.eigensystem.cone, point, rough=rough).split(point), self.step)

    def rebalanced(self, previous: "_Iterate", eagerness: float, least: float, most: float) -> "_Iterate":
        """Change the penalty so that the matrix and the normal move alike, which is what conditions J."""
        xp, now, before = self.step.objective.xp, self.projection, previous.projection
        ratio = (norm(xp, now.push - before.push) + 1e-300) / (norm(xp, now.matrix - before.matrix) + 1e-300)
        factor = min(max(_BALANCE * ratio, 0.01), 100) ** eagerness
        factor = max(min(factor, max(most, 0.1)), min(least, 2.0))
        penalty = factor * self.step.penalty
        if 1 / _DEAD_BAND < factor < _DEAD_BAND or not 1e-4 < penalty < 1e15:
            return self
        return _Iterate(now.rescaled(1 / factor), ProximalStep(self.step.objective, penalty))


def solve_by_splitting(task: Task) -> Outcome:
    """Return a matrix within `tol` of the cone. A stack is solved as one problem, and gets no certificate."""
    problem, cone, floor, tol = task.problem, task.cone, task.floor, task.tol
    xp, stacked = cone.xp, problem.pull.ndim > 2
    now, rough = _start(problem, cone), True
    size = norm(xp, now.projection.matrix)
    caution, best, best_iteration, previous_residual = _FIRST_CAUTION, math.inf, 0, math.inf
    for iteration in range(task.budget + 1):
        # The mismatch times the penalty is the error in the gradient, so a large penalty needs a smaller one.
        normal = norm(xp, now.projection.push)
        gradient_goal = _GRADIENT_SLACK * tol + 1e-12 * normal * now.step.penalty
        goal = min(tol, gradient_goal / now.step.penalty)
        if now.residual <= goal and not rough:
            if cone.vouches_for(now.stepped.matrix, floor):
                return _solution(problem, floor, now, now.residual * tol / goal, iteration)
            tol = goal = now.residual / 100
        if now.residual < best / 2:
            best, best_iteration = now.residual, iteration
        if iteration in (task.budget, best_iteration + _PATIENCE):
            break
        if iteration > 2 and now.residual > _SLOW * previous_residual and not stacked:
            for candidate in (now.projection.push, -now.mismatch):
                if proof := check_certificate(problem.constraints, cone, candidate):
                    return Outcome.refuted(proof, iteration)
        previous_residual, relative = now.residual, now.residual / size
        # Solve no more exactly than the linear model holds, the goal needs, or the precision allows.
        enough = max(0.55 * goal, rough * _ROUGH * size / 3) / (now.residual + 1e-300)
        rtol = max(min(_LOOSEST_SOLVE, 10 * relative), enough, _TIGHTEST_SOLVE)
        rough = rough and iteration < _ROUGH_STEPS and relative * rtol > _ROUGH and now.residual * rtol > goal
        following, caution = _newton_step(now, relative, caution, rtol, rough, _krylov_limit(now.mismatch, iteration))
        if following.residual > 1e3 * goal or (following.residual > goal and iteration > best_iteration + 1):
            # Rounding error buries the goal if the normal is huge, and the gradient if the penalty is.
            limits = 3e-15 * normal / max(tol, 1e-10), gradient_goal / (3e-15 * size * now.step.penalty)
            following = following.rebalanced(now, 0.5 if iteration < 40 else 0.25, *limits)
        now = following
        del following
        task.advance(1)
    return Outcome("stalled", now.stepped.matrix, now.residual, iteration)


def _start(problem: Problem, cone: Cone) -> _Iterate:
    """Project the target under all but the cone, and guess the penalty."""
    objective, weights = Objective(problem), problem.weights
    typical = 1.0 if isinstance(weights, float) else math.exp(np.log(np.maximum(weights, 1.0)).mean())
    share_free = float(cone.xp.mean(objective.free))
    penalty = typical * min(1.5 / (share_free + 1e-9), 10.0)
    point = ProximalStep(objective, 1e-3 if np.any(weights) else 1.0)(problem.on_device(problem.target)).matrix
    projection = Eigensystem.of(cone, point, rough=True).split(point)
    return _Iterate(projection.rescaled(typical / penalty), ProximalStep(objective, penalty))


def _krylov_limit(mismatch: Array, iteration: int) -> int:
    """Allow longer bases as a problem proves hard."""
    return max(_SHORTEST_BASIS, min(5 * iteration, _LONGEST_BASIS, _BASIS_ENTRIES // math.prod(mismatch.shape)))


def _newton_step(
    now: _Iterate, relative: float, caution: float, rtol: float, rough: bool, limit: int
) -> tuple[_Iterate, float]:
    """Return the next iterate, and the next ratio of the damping to the relative residual."""
    xp, residual = now.step.objective.xp, now.residual
    point = now.projection.matrix - now.projection.push
    if residual > 0:
        sign, reflect_cone = now.projection.reflection()
        reflect_step = now.step.reflection(now.stepped, sign)
        damping = max(caution * relative, 1e-8)
        # 2J is the identity minus the product of the two reflections.
        direction = xp.astype(now.mismatch / residual, xp.float32)
        space = ShiftedGmres(xp, lambda v: reflect_step(reflect_cone(v)), direction, 1 + 2 * damping, rtol, limit)
        for attempt in range(3):
            move = xp.astype(space.solution(1 + 2 * damping), xp.float64)
            move = (move + move.mT) * residual
            trial = now.at(point + move, rough=rough)
            if trial.residual < _TOLERATED_RISE * residual:
                return trial, damping / relative / (1 if attempt else _RELIEF)
            del trial  # Free its arrays for the next one.
            damping = max(_BACK_OFF * damping, 0.3 * residual / (norm(xp, move) + residual))
        caution = damping / relative
    return now.at(point + now.mismatch, rough=rough), caution


def _solution(problem: Problem, floor: float, last: _Iterate, residual: float, iterations: int) -> Outcome:
    matrix, penalty = symmetric_part(last.stepped.matrix), last.step.penalty
    dual = penalty * last.projection.push
    gap = math.nan if matrix.ndim > 2 else duality_gap(problem, floor, matrix, dual, penalty * last.stepped.shift)
    return Outcome("solved", matrix, residual, iterations, dual, gap)
