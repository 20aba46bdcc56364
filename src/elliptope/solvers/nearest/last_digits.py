"""Local search among matrices with a fixed number of decimals, by moves of one last digit."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from elliptope.core.linalg.arrays import cholesky, log_det, meets_floor, triangular_inverse
from elliptope.core.types import FloatArray, IntArray
from elliptope.solvers.projection.problem import Problem

_ROUNDS, _SMALL_WORK, _LARGE_WORK = 45, 6000, 2e11
"""Rounds of the search, each about one eigendecomposition. A small matrix gets more, and a huge one fewer."""
_BARRIERS = (0.5, 0.1, 0.003)
"""The barrier, as a share of the excess per variable. It falls slowly to the second value, and then quickly."""
_CLOSE_ENOUGH = 1.001
"""Times the optimum's squared distance."""
_NEAR = 1.2
_DELIVERED = 0.4
"""Moves that are made together must gain this share of what they promised one by one."""


class Grid:
    """The free entries of a problem, as whole numbers of last digits.

    The search lowers ``objective - barrier * log det(C - floor I)``. One inverse gives the exact effect of every
    single move. The best moves are then made together, and fewer are tried if they spoil each other.
    """

    def __init__(self, problem: Problem, decimals: int, advance: Callable[[int], None]) -> None:
        constraints, self.scale, self.advance = problem.constraints, 10.0**decimals, advance
        self.fixed, self.total = constraints.low, constraints.total
        self.free = np.nonzero(np.triu(constraints.low < constraints.high))
        self.weights = np.broadcast_to(problem.weights, self.fixed.shape)[self.free]
        self.target = problem.target[self.free] * self.scale
        dim = constraints.dim
        self.places = self.free[0] * dim + self.free[1], self.free[1] * dim + self.free[0]
        self.rounds = min(max(_ROUNDS, _SMALL_WORK // max(dim, 30)), max(int(_LARGE_WORK / dim**3), 6))
        self.low, self.high = self._digits(constraints.low), self._digits(constraints.high)
        if self.total is not None:
            self.counts = self.total.counts[self.free]
            base = float(np.vdot(self.total.counts, self._matrix(np.zeros_like(self.low))))
            self.range = [np.rint((bound - base) * self.scale / 2) for bound in (self.total.low, self.total.high)]

    def nearest(self, matrix: FloatArray) -> FloatArray:
        """Round each entry. To keep the total, round the other way where that costs least."""
        digits = np.clip(self._digits(matrix), self.low, self.high)
        if self._missing(digits):
            error = digits - matrix[self.free] * self.scale
            digits = self._meet_total(digits, np.stack([1 + 2 * error, 1 - 2 * error]))
        return self._matrix(digits)

    def with_total(self, matrix: FloatArray, floor: float) -> FloatArray:
        """Make a definite matrix on the grid meet the total, by the moves that lower its determinant least."""
        digits = self._digits(matrix)
        if not self._missing(digits) or (factor := self._factor(digits, floor)) is None:
            return matrix
        return self._matrix(self._meet_total(digits, -self._log_ratios(factor, np.array([[1.0], [-1.0]]))))

    def accepts(self, matrix: FloatArray, floor: float) -> bool:
        """Whether a matrix on the grid meets the total and the floor."""
        return not self._missing(self._digits(matrix)) and meets_floor(np, matrix, floor)

    def is_near(self, matrix: FloatArray, optimum: FloatArray) -> bool:
        """Whether the distance is within a fifth of the optimum's, plus that of one last digit in every entry."""
        distance, least = (math.sqrt(self._objective(found[self.free] * self.scale)) for found in (matrix, optimum))
        return distance <= _NEAR * least + math.sqrt(self.weights.sum())

    def closer(self, matrix: FloatArray, floor: float, optimum: FloatArray) -> FloatArray:
        """Bring an accepted matrix nearer to the target, by lowering the barrier in stages."""
        digits, least = self._digits(matrix), self._objective(optimum[self.free] * self.scale)
        first, middle, last = ((self._objective(digits) - least) / len(matrix) * share for share in _BARRIERS)
        if self._objective(digits) <= _CLOSE_ENOUGH * least:
            return matrix
        quick = self.rounds // 6
        barriers = np.concatenate([np.geomspace(first, middle, self.rounds - quick), np.geomspace(middle, last, quick)])
        best = digits
        for trial in self._descend(digits, floor, barriers):
            if self._objective(trial) < self._objective(best):
                best = trial
                if self._objective(best) <= _CLOSE_ENOUGH * least:
                    break
        return self._matrix(best)

    def repaired(self, unrounded: FloatArray, floor: float) -> FloatArray:
        """Round a valid matrix, and try to lift the result to `floor` with a barrier that stays just below it."""
        anchored, matrix = copy.copy(self), self.nearest(unrounded)
        anchored.target, anchored.weights = unrounded[self.free] * self.scale, np.ones_like(self.target)
        for barrier, gap in itertools.product((1, 4, 16), (1, 0.3, 0.1, 0.01)):
            if self.accepts(matrix, floor):
                break
            smallest = float(np.linalg.eigvalsh(matrix)[0])
            below = smallest - gap * abs(floor - smallest) - 1e-13
            for digits in anchored._descend(self._digits(matrix), below, np.full(self.rounds, barrier)):
                matrix = self._matrix(digits)
        return matrix

    def _digits(self, matrix: FloatArray) -> FloatArray:
        return np.asarray(np.rint(matrix.take(self.places[0]) * self.scale))

    def _matrix(self, digits: FloatArray) -> FloatArray:
        matrix = self.fixed.copy()
        flat = matrix.reshape(-1)
        flat[self.places[0]] = flat[self.places[1]] = digits / self.scale + 0.0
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

    def _meet_total(self, digits: FloatArray, costs: FloatArray) -> FloatArray:
        """Make the cheapest moves that supply what the total lacks. `costs` has a row for up and one for down."""
        digits, missing = digits.copy(), self._missing(digits)
        moves = np.sign(missing * self.counts)
        prices = np.where(moves > 0, *costs) / np.maximum(np.abs(self.counts), 1)
        movable = np.flatnonzero((moves != 0) & (self.low <= digits + moves) & (digits + moves <= self.high))
        for entry in movable[np.argsort(prices[movable])]:
            if abs(self.counts[entry]) <= abs(missing) or self.range[0] < self.range[1]:
                digits[entry] += moves[entry]
                missing -= moves[entry] * self.counts[entry]
                if missing * moves[entry] * self.counts[entry] <= 0:
                    break
        return digits

    def _factor(self, digits: FloatArray, floor: float) -> FloatArray | None:
        matrix = self._matrix(digits)
        np.fill_diagonal(matrix, 1 - floor)
        return cholesky(np, matrix)

    def _log_ratios(self, factor: FloatArray, moves: FloatArray) -> FloatArray:
        """Return the change of log det from each single move."""
        root = triangular_inverse(np, factor)
        inverse = root.T @ root / self.scale
        diagonal, cross = inverse.diagonal().copy(), 1 + moves * inverse.take(self.places[0])
        ratios = cross * np.abs(cross) - diagonal.take(self.free[0]) * diagonal.take(self.free[1])
        return np.asarray(np.log(np.maximum(ratios, 1e-300)))

    def _descend(self, digits: FloatArray, floor: float, barriers: FloatArray) -> Iterator[FloatArray]:
        """Make a round of moves for each barrier, and yield the digits after each that made any."""
        if (factor := self._factor(digits, floor)) is None:
            return
        directions, batch, ratios = np.array([[1.0], [-1.0]]), len(digits) // 16 + 1, None
        for barrier in barriers:
            if ratios is None:
                ratios = self._log_ratios(factor, directions)
                ratios[np.stack([digits >= self.high, digits <= self.low]) | (ratios < -600)] = -np.inf
                steps = self.weights * (1 + 2 * directions * (digits - self.target))
            costs = steps - barrier * ratios
            while len(chosen := self._moves(digits, costs, batch)):
                trial = self._moved(digits, chosen)
                if (new := self._factor(trial, floor)) is not None:
                    change = steps.take(chosen).sum() - barrier * (log_det(np, new) - log_det(np, factor))
                    if change < _DELIVERED * costs.take(chosen).sum():
                        digits, factor, ratios = trial, new, None
                        yield digits
                        break
                batch = min(batch, len(chosen)) // 2
            batch += batch // 2 + 1
            self.advance(1)

    def _moves(self, digits: FloatArray, costs: FloatArray, batch: int) -> IntArray:
        """Return up to `batch` of the best moves, as places in `costs`. They come in pairs if the total needs that."""
        chosen = np.flatnonzero(costs < 0)
        chosen = chosen[_cheapest(costs.take(chosen), batch)]
        if self.total is None or not self._missing(self._moved(digits, chosen)):
            return chosen
        costs = np.where(self.counts == 1, costs, np.inf)
        ups, downs = _cheapest(costs[0], batch), _cheapest(costs[1], batch)
        good = costs[0, ups] + costs[1, downs] < 0
        return np.concatenate([ups[good], downs[good] + len(digits)])

    def _moved(self, digits: FloatArray, chosen: IntArray) -> FloatArray:
        trial = digits.copy()
        np.add.at(trial, chosen % len(digits), np.where(chosen < len(digits), 1.0, -1.0))
        return trial


def _cheapest(costs: FloatArray, count: int) -> IntArray:
    chosen = np.argpartition(costs, count)[:count] if count < len(costs) else np.arange(len(costs))
    return np.asarray(chosen[np.argsort(costs[chosen])])
