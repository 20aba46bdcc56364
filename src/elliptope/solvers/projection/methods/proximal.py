"""The objective together with every constraint but the cone: its proximal step, and that step's derivative."""

import math
from dataclasses import dataclass

import numpy as np

from elliptope.core.linalg.arrays import LinearMap, inner
from elliptope.runtime.devices import Array, Namespace
from elliptope.solvers.projection.problem import Problem


class Objective:
    """A problem's arrays on its device. Its pull may be a stack, if no entry has an inequality."""

    def __init__(self, problem: Problem) -> None:
        constraints, move = problem.constraints, problem.on_device
        free = constraints.low < constraints.high
        self.xp, self.total = problem.xp, constraints.total
        self.weights, self.pull = move(problem.weights), move(problem.pull)
        self.free = move(free.astype(np.float64))
        self.fixed = move(np.where(free, 0.0, constraints.low))
        self.counts: Array = None if self.total is None else move(self.total.counts)
        self.box = (move(constraints.low), move(constraints.high)) if constraints.has_inequalities else None


@dataclass(frozen=True, eq=False)
class Stepped:
    """The result of a proximal step."""

    matrix: Array
    shift: Array | float
    """How far the total moved the entries: its multiplier over the penalty."""


class ProximalStep:
    """Minimise the objective plus ``penalty / 2`` times the squared distance to a point."""

    def __init__(self, objective: Objective, penalty: float) -> None:
        self.objective, self.penalty = objective, penalty
        share = objective.free / (objective.weights + penalty)
        self._keep = penalty * share
        self._offset = objective.pull * share + objective.fixed
        if objective.counts is not None:
            self._slope = objective.counts * self._keep
            self._rate = inner(objective.xp, objective.counts, self._slope)

    def __call__(self, point: Array) -> Stepped:
        objective, xp = self.objective, self.objective.xp
        matrix = self._keep * point
        matrix += self._offset
        if objective.total is None or self._rate == 0:
            return Stepped(self._clip(matrix), 0.0)
        if objective.box is not None:
            return self._meet_total_in_box(matrix)
        reached = _inner_with(xp, objective.counts)(matrix)
        shift = (xp.minimum(xp.maximum(reached, objective.total.low), objective.total.high) - reached) / self._rate
        matrix += shift * self._slope
        return Stepped(matrix, shift)

    def _clip(self, matrix: Array) -> Array:
        xp, box = self.objective.xp, self.objective.box
        return matrix if box is None else xp.minimum(xp.maximum(matrix, box[0]), box[1])

    def _unclipped(self, matrix: Array) -> Array:
        """Return the share of a change that each entry follows: none where it is fixed or at a bound."""
        xp, box = self.objective.xp, self.objective.box
        return self._keep if box is None else xp.where((matrix > box[0]) & (matrix < box[1]), self._keep, 0.0)

    def _meet_total_in_box(self, raw: Array) -> Stepped:
        """Solve for the shift, on which the total depends piecewise linearly, by safeguarded Newton steps."""
        xp, counts, total = self.objective.xp, self.objective.counts, self.objective.total
        assert total is not None
        matrix = self._clip(raw)
        reached = inner(xp, counts, matrix)
        goal = min(max(reached, total.low), total.high)
        shift, left, right = 0.0, -math.inf, math.inf
        for _ in range(200):
            if abs(goal - reached) <= total.noise:
                break
            left, right = (shift, right) if reached < goal else (left, shift)
            rate = inner(xp, counts, counts * self._unclipped(matrix))
            shift += (goal - reached) / rate if rate else math.copysign(1 + abs(shift), goal - reached)
            if not left < shift < right:
                shift = (left + right) / 2
                if not left < shift < right:
                    shift = left if math.isfinite(left) else right
                    break
            matrix = self._clip(raw + shift * self._slope)
            reached = inner(xp, counts, matrix)
        return Stepped(matrix, shift)

    def reflection(self, at: Stepped, sign: float) -> LinearMap:
        """Return ``sign * (2D - I)`` in single precision, for the step's derivative D."""
        xp, counts = self.objective.xp, self.objective.counts
        keep = self._unclipped(at.matrix)
        factors = xp.astype(2 * sign * keep - sign, xp.float32)
        active = at.shift != 0
        if not (active if isinstance(active, bool) else xp.any(active)):
            return lambda change: factors * change
        slope = keep * counts
        rate = inner(xp, counts, slope) or 1.0
        slope = xp.astype(slope, xp.float32)
        scale = 2 * sign / rate * (1.0 if isinstance(active, bool) else xp.astype(active, xp.float32))
        correction, along_slope = scale * slope, _inner_with(xp, slope)

        def reflect(change: Array) -> Array:
            reflected = factors * change
            reflected -= along_slope(change) * correction
            return reflected

        return reflect


def _inner_with(xp: Namespace, matrix: Array) -> LinearMap:
    """Return the inner product with `matrix`, of one matrix or of each in a stack, shaped to scale that."""
    column = xp.reshape(matrix, (-1, 1))

    def product(stack: Array) -> Array:
        shape = (*stack.shape[:-2], 1, -1)
        return (stack.reshape(shape) if xp is np else xp.reshape(stack, shape)) @ column

    return product
