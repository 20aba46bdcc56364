"""The largest value of a linear function within a distance of a matrix.

For some price, the answer is the nearest matrix to ``center + price * gain``. Its distance grows with the price.
"""

import math
from dataclasses import dataclass

import numpy as np

from elliptope.core.errors import ConvergenceError, InfeasibleError
from elliptope.core.types import FloatArray
from elliptope.solvers.projection.constraints import Constraints
from elliptope.solvers.projection.infeasibility import solved
from elliptope.solvers.projection.outcome import Effort
from elliptope.solvers.projection.problem import Problem
from elliptope.solvers.projection.solve import solve

_GAP = 1e-9
"""The answer is proven to be this close to the best, as a share of the largest value that the function could have."""
_TRIALS, _LARGEST_RAISE = 60, 30.0
_EFFORT = Effort(1e-10)


@dataclass(frozen=True, eq=False)
class _Trial:
    price: float
    matrix: FloatArray
    distance: float


class Ball:
    """The valid matrices that meet the constraints and lie within `radius` of `center`."""

    def __init__(self, constraints: Constraints, center: FloatArray, radius: float) -> None:
        self.constraints, self.center, self.radius = constraints, center, radius
        self._nearest = self._try(0.0, center)
        if (least := self._nearest.distance) > radius:
            raise InfeasibleError(
                f"No valid matrix that meets the constraints lies within {radius:g} of the center: the nearest is "
                f"{least:.6g} away. Raise the radius, or repair the center first.",
                (least, math.inf),
            )

    def _try(self, price: float, gain: FloatArray) -> _Trial:
        problem = Problem.distance(self.constraints, self.center + price * gain)
        matrix = solved(solve(problem, 0.0, _EFFORT), self.constraints).matrix
        return _Trial(price, matrix, float(np.linalg.norm(matrix - self.center)))

    def maximiser(self, gain: FloatArray, extreme: FloatArray) -> FloatArray:
        """Return the matrix with the largest ``sum(gain * C)``, given an `extreme` one at any distance."""
        gain, radius = np.where(self.constraints.low < self.constraints.high, gain, 0.0), self.radius
        if np.linalg.norm(extreme - self.center) <= radius:
            return extreme
        if not gain.any() or radius == self._nearest.distance:
            return self._nearest.matrix
        gain = gain / np.abs(gain).max()
        gain /= np.linalg.norm(gain)
        ceiling, enough = float(np.vdot(gain, extreme)), _GAP * float(np.abs(gain).sum())
        short, over = self._nearest, _Trial(math.inf, extreme, math.inf)
        price, last = radius, short
        for _ in range(_TRIALS):
            before, last = last, self._try(price, gain)
            short, over = (last, over) if last.distance <= radius else (short, last)
            # By weak duality, no matrix in the ball does better than this.
            ceiling = min(ceiling, float(np.vdot(gain, last.matrix)) + (radius**2 - last.distance**2) / (2 * price))
            best = self._on_the_edge(short.matrix, over.matrix)
            if ceiling - np.vdot(gain, best) <= enough:
                return best
            if (rise := last.distance - before.distance) * (last.price - before.price) > 0:
                price += (radius - last.distance) * (last.price - before.price) / rise
            limit = min(over.price, _LARGEST_RAISE * short.price or math.inf)
            if not short.price < price < limit:
                price = limit if over.price == math.inf else (short.price + limit) / 2
        raise ConvergenceError(
            "The search for the extreme within the radius stalled. Change the radius a little.", best
        )

    def _on_the_edge(self, inside: FloatArray, outside: FloatArray) -> FloatArray:
        """Return the mix of two valid matrices that lies at the radius."""
        offset, step = inside - self.center, outside - inside
        square, overlap = float(np.vdot(step, step)), float(np.vdot(offset, step))
        room = max(self.radius**2 - float(np.vdot(offset, offset)), 0.0)
        share = (math.sqrt(overlap**2 + square * room) - overlap) / square
        return np.asarray(np.clip(inside + share * step, self.constraints.low, self.constraints.high))
