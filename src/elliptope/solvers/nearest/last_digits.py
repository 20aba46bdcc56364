"""Local search among matrices with a fixed number of decimals, by moves of one last digit."""

import copy
import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from elliptope.core.linalg.arrays import cholesky, eigh, meets_floor
from elliptope.core.types import FloatArray, IntArray
from elliptope.solvers.projection.problem import Problem


class Grid:
    """The free entries of a problem, as whole numbers of last digits.

    The search lowers ``objective - barrier * log det(C - floor I)``. One inverse gives the exact effect of every
    single move. The best moves are then made together, and fewer are tried if they spoil each other.
    """

    def __init__(self, problem: Problem, decimals: int, advance: Callable[[int], None]) -> None:
        constraints, self.scale, self.advance = problem.constraints, 10.0**decimals, advance
        self.fixed, self.total = constraints.low, constraints.total
        self.free = np.nonzero(np.triu(constraints.low < constraints.high))
        self.low, self.high = self._digits(constraints.low), self._digits(constraints.high)
        self.weights = np.broadcast_to(problem.weights, self.fixed.shape)[self.free]
        self.target = problem.target[self.free] * self.scale
        self.rounds = max(3, min(400, int(2e9 / constraints.dim**3)))
        if self.total is not None:
            self.counts = self.total.counts[self.free]
            base = float(np.vdot(self.total.counts, self._matrix(np.zeros_like(self.low))))
            self.range = [np.rint((bound - base) * self.scale / 2) for bound in (self.total.low, self.total.high)]

    def nearest(self, matrix: FloatArray) -> FloatArray:
        """Round each entry. To keep the total, round the other way where that costs least."""
        digits = np.clip(self._digits(matrix), self.low, self.high)
        if missing := self._missing(digits):
            moves = np.sign(missing * self.counts)
            costs = (1 + 2 * moves * (digits - matrix[self.free] * self.scale)) / np.maximum(np.abs(self.counts), 1)
            movable = np.flatnonzero((moves != 0) & (self.low <= digits + moves) & (digits + moves <= self.high))
            for entry in movable[np.argsort(costs[movable])]:
                if abs(self.counts[entry]) <= abs(missing) or self.range[0] < self.range[1]:
                    digits[entry] += moves[entry]
                    missing -= moves[entry] * self.counts[entry]
                    if missing * moves[entry] * self.counts[entry] <= 0:
                        break
        return self._matrix(digits)

    def accepts(self, matrix: FloatArray, floor: float) -> bool:
        """Whether a matrix on the grid meets the total and the floor."""
        return not self._missing(self._digits(matrix)) and meets_floor(np, matrix, floor)

    def closer(self, matrix: FloatArray, floor: float, optimum: FloatArray) -> FloatArray:
        """Bring an accepted matrix nearer to the target, by lowering the barrier in stages."""
        best = digits = self._digits(matrix)
        least = self._objective(optimum[self.free] * self.scale)
        barrier = (self._objective(digits) - least) / len(matrix)
        for stage in range(7) if len(matrix) <= 1500 else (3, 6):
            if self._objective(best) <= 1.001 * least:
                break
            digits = self._descend(digits, floor, barrier / 3**stage)
            if self._objective(digits) < self._objective(best) and self.accepts(self._matrix(digits), floor):
                best = digits
        return self._matrix(best)

    def lifted(self, matrix: FloatArray, floor: float) -> FloatArray:
        """Lift the eigenvalues below `floor` by a correction that is rounded at random, so without bias.

        In a large matrix of equal blocks, whole blocks round the same way, and no small margin absorbs that.
        """
        rng = np.random.default_rng(0)
        precision = np.float32 if len(matrix) * self.scale < 1e6 else np.float64  # Its error stays under a last digit.
        for _ in range(3):
            values, vectors = eigh(np, matrix.astype(precision))
            count = int(np.count_nonzero(values < floor + 0.1 / self.scale))
            if count == 0 or count > len(values) / 20:  # Many corrections would add more noise than they remove.
                break
            lift = 1.1 * (floor - values[:count]) + 2 / self.scale
            correction = ((vectors[:, :count] * lift) @ vectors[:, :count].T)[self.free] * self.scale
            digits = self._digits(matrix) + np.floor(correction + rng.random(len(correction)))
            matrix = self._matrix(np.clip(digits, self.low, self.high))
            if meets_floor(np, matrix, floor):
                break
        return matrix

    def repaired(self, unrounded: FloatArray, floor: float) -> FloatArray:
        """Round a valid matrix, and try to lift the result to `floor` with a barrier that stays just below it."""
        anchored, matrix = copy.copy(self), self.nearest(unrounded)
        anchored.target, anchored.weights = unrounded[self.free] * self.scale, np.ones_like(self.target)
        for barrier, gap in itertools.product((1, 4, 16), (1, 0.3, 0.1, 0.01)):
            if self.accepts(matrix, floor):
                break
            smallest = float(np.linalg.eigvalsh(matrix)[0])
            below = smallest - gap * abs(floor - smallest) - 1e-13
            matrix = self._matrix(anchored._descend(self._digits(matrix), below, barrier))
        return matrix

    def _digits(self, matrix: FloatArray) -> FloatArray:
        return np.asarray(np.rint(matrix[self.free] * self.scale))

    def _matrix(self, digits: FloatArray) -> FloatArray:
        matrix = self.fixed.copy()
        matrix[self.free] = matrix[self.free[::-1]] = digits / self.scale + 0.0
        return matrix

    def _objective(self, digits: FloatArray) -> float:
        return float(self.weights @ (digits - self.target) ** 2)

    def _missing(self, digits: FloatArray) -> float:
        """Return how many last digits the total lacks. Less than rounding error counts as none."""
        if self.total is None:
            return 0.0
        reached = float(self.counts @ digits)
        missing = float(min(max(reached, self.range[0]), self.range[1])) - reached
        return missing if abs(missing) > 1e-14 * self.scale * self.total.entries else 0.0

    def _descend(self, digits: FloatArray, floor: float, barrier: float) -> FloatArray:
        shift = floor * np.eye(len(self.fixed))

        def merit(digits: FloatArray) -> float:
            if (factor := cholesky(np, self._matrix(digits) - shift)) is None:
                return math.inf
            return self._objective(digits) - 2 * barrier * float(np.log(np.diagonal(factor)).sum())

        value, batch = merit(digits), len(digits) // 16 + 1
        for _ in range(self.rounds if math.isfinite(value) else 0):
            try:
                costs = self._costs(digits, np.linalg.inv(self._matrix(digits) - shift), barrier)
            except np.linalg.LinAlgError:
                break
            while batch:
                trial, moved = self._move(digits, costs, batch)
                if moved and (trial_value := merit(trial)) < value:
                    break
                batch = min(batch, moved) // 2
            if not batch:
                break
            digits, value, batch = trial, trial_value, batch + batch // 2 + 1
            self.advance(1)
        return digits

    def _costs(self, digits: FloatArray, inverse: NDArray[np.floating], barrier: float) -> FloatArray:
        """Return the change of merit from moving each entry up (first row) or down (second row)."""
        moves, diagonal = np.array([[1.0], [-1.0]]), np.diagonal(inverse) / self.scale
        cross = 1 + moves * (inverse[self.free] / self.scale)
        ratio = cross * np.abs(cross) - diagonal[self.free[0]] * diagonal[self.free[1]]  # Of the determinants.
        costs = self.weights * (1 + 2 * moves * (digits - self.target)) - barrier * np.log(np.maximum(ratio, 1e-300))
        return np.where((ratio > 0) & np.stack([digits < self.high, digits > self.low]), costs, np.inf)

    def _move(self, digits: FloatArray, costs: FloatArray, batch: int) -> tuple[FloatArray, int]:
        """Make up to `batch` of the best moves, in pairs if the total needs that. Return how many."""
        chosen = _cheapest(costs.ravel(), batch)
        chosen = chosen[costs.ravel()[chosen] < 0]
        trial = digits.copy()
        trial[chosen % len(digits)] += np.where(chosen < len(digits), 1, -1)
        if not self._missing(trial):
            return trial, len(chosen)
        costs = np.where(self.counts == 1, costs, np.inf)
        ups, downs = _cheapest(costs[0], batch), _cheapest(costs[1], batch)
        good = costs[0, ups] + costs[1, downs] < 0
        trial = digits.copy()
        trial[ups[good]] += 1
        trial[downs[good]] -= 1
        return trial, int(good.sum())


def _cheapest(costs: FloatArray, count: int) -> IntArray:
    chosen = np.argpartition(costs, count)[:count] if count < len(costs) else np.arange(len(costs))
    return np.asarray(chosen[np.argsort(costs[chosen])])
