"""The nearest correlation matrix with no other constraint, by Newton's method on the dual (Qi and Sun, 2006).

The answer is the projection of ``target + diag(y)`` onto the cone, for the y that gives it a unit diagonal.
"""

import numpy as np

from elliptope.core.linalg.arrays import inner, norm, symmetric_part
from elliptope.core.linalg.krylov import conjugate_gradients
from elliptope.runtime.devices import Array, to_numpy
from elliptope.solvers.projection.cone import Cone, Eigensystem
from elliptope.solvers.projection.outcome import Outcome, Task

_ROUGH = 3e-7
"""Single precision serves while the residual is expected to stay above this, relative to the point."""
_LAST_ROUGH_RESIDUAL = 1e-3
"""Two exact steps finish from here, so single precision is worth nothing below it."""
_ROUGH_STEPS = 8
"""A run that needs more is hard, and the error of single precision may be the cause."""
_LOOSEST_SOLVE, _TIGHTEST_SOLVE = 0.02, 1e-6
"""Accuracies of the Newton system. A product is cheap beside a step, and single precision gives six digits."""
_MOST_PRODUCTS = 200
_SUFFICIENT_FALL = 1e-4
"""Armijo's constant."""


class _Iterate:
    """A value of y, with the dual objective and its gradient there."""

    def __init__(self, shifts: Array, eigensystem: Eigensystem) -> None:
        xp, floor = eigensystem.cone.xp, eigensystem.cone.floor
        self.shifts, self.eigensystem = shifts, eigensystem
        clipped = eigensystem.most
        kept, vectors = eigensystem.excess[clipped:], eigensystem.vectors[:, clipped:]
        self.gradient = xp.astype((vectors * vectors) @ kept, xp.float64) - (1 - floor)
        self.residual = norm(xp, self.gradient)
        self.objective = inner(xp, kept, kept) / 2 - (1 - floor) * float(xp.sum(shifts))

    def direction(self, rtol: float) -> Array:
        """Solve the Newton system in single precision."""
        xp = self.eigensystem.cone.xp
        sign, near, far, ratios = self.eigensystem.derivative()
        ratios, squares = sign * ratios.mT, near * near
        direct = sign * xp.sum(squares, axis=1) + ((sign < 0) + 1e-6 * min(self.residual, 1.0))

        def hessian(change: Array) -> Array:
            mixed = ratios * (far.mT @ (change[:, None] * near))
            return xp.vecdot(near, far @ mixed) + direct * change

        diagonal = xp.maximum(xp.vecdot(squares, (far * far) @ ratios) + direct, 1e-6)
        # The diagonal grows about exponentially with y, so aim at its logarithm. That saves a step or two.
        goal = 1 - self.eigensystem.cone.floor
        excess = xp.maximum(self.gradient / goal, -0.9)
        rhs = xp.astype(goal * (1 + excess) * xp.log1p(excess) / -self.residual, xp.float32)
        found = conjugate_gradients(xp, hessian, rhs, rtol, _MOST_PRODUCTS, precondition=lambda left: left / diagonal)
        return self.residual * xp.astype(found.step, xp.float64)


def solve_unit_diagonal(task: Task) -> Outcome:
    """Return a matrix with a unit diagonal, within `tol` of the cone."""
    cone, tol = task.cone, task.tol
    xp, target = cone.xp, task.problem.on_device(task.problem.target)
    diagonal = xp.eye(target.shape[0], dtype=xp.bool, device=target.device)

    def point(shifts: Array) -> Array:
        return xp.where(diagonal, 1 + shifts, target)

    now, rough = _start(cone, target), True
    size = norm(xp, xp.astype(now.eigensystem.excess, xp.float64))
    for iteration in range(task.budget + 1):
        if now.residual <= tol and not rough:
            push = now.eigensystem.split(point(now.shifts)).push
            matrix = xp.where(diagonal, 1.0, symmetric_part(target + push))
            gap = inner(xp, push, matrix) - task.floor * float(xp.linalg.trace(push))
            return Outcome("solved", matrix, now.residual, iteration, push, max(gap, 0.0))
        if iteration == task.budget:
            break
        relative = now.residual / target.shape[0] ** 0.5
        rtol = max(min(_LOOSEST_SOLVE, 0.1 * relative), 0.2 * tol / (now.residual + 1e-300), _TIGHTEST_SOLVE)
        coarse = now.residual * relative > max(_ROUGH * size, _LAST_ROUGH_RESIDUAL) and now.residual * rtol > tol
        rough = rough and coarse and iteration < _ROUGH_STEPS
        direction = now.direction(rtol) if now.residual > 0 else 0 * now.shifts
        slope = min(inner(xp, now.gradient, direction), 0.0)
        for halvings in range(20):
            shifts = now.shifts + 0.5**halvings * direction
            trial = _Iterate(shifts, Eigensystem.of(cone, point(shifts), rough=rough))
            # Near the end, the fall in the objective is lost in rounding, but that of the residual is not.
            converging = trial.residual < max(0.9 * now.residual, 10 * _ROUGH * size)
            if converging or trial.objective < now.objective + _SUFFICIENT_FALL * 0.5**halvings * slope:
                break
        now = trial
        task.advance(1)
    return Outcome("stalled", now.eigensystem.split(point(now.shifts)).matrix, now.residual, task.budget)


def _start(cone: Cone, target: Array) -> _Iterate:
    """Shift all eigenvalues alike, so that the projection has the right trace. That needs no new eigenvectors."""
    xp, first = cone.xp, Eigensystem.of(cone, target, rough=True)
    descending = to_numpy(first.excess)[::-1].astype(np.float64)
    dim = len(descending)
    shift = -float(np.max((np.cumsum(descending) - dim * (1 - cone.floor)) / np.arange(1, dim + 1)))
    shifts = xp.full(dim, shift, dtype=xp.float64, device=target.device)
    return _Iterate(shifts, Eigensystem(cone, first.vectors, first.excess + shift))
