"""The correlation of g(X) and h(Y), for rising functions g and h of standard normals with correlation ρ.

Expand g and h, standardised, in the orthonormal Hermite polynomials, with coefficients aₖ and bₖ. By Mehler's
formula the correlation is Σ aₖbₖρᵏ. It rises with ρ, so it has an inverse. Here each function is a
staircase, which with fine steps can stand for any margin.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.runtime.jit import kernel, lean_helper, reduction
from elliptope.runtime.threads import run_tasks

_TERMS = 256
"""Enough for six digits up to |ρ| = 0.96. Beyond that, the exact value at ±1 accounts for what is left out."""
_TAIL_POWER = 3 * _TERMS + 1
"""What is left out falls like k^(-3/2), and one odd power of about this size follows its sum best."""
_INSIDE = 0.9  # Up to this |ρ| the series alone is exact, and the ends need not be known.
_INSIDE_POWERS = np.reshape([-_INSIDE, _INSIDE], (2, 1, 1, 1)) ** np.arange(1, _TERMS + 1)
_NEGLIGIBLE = 1e-13
_MOST_STEPS = 60  # Bisection alone would reach the last digit.
_ROWS_PER_TASK = 32


@dataclass(frozen=True, eq=False)
class Staircases:
    """For each variable, a rising function of a standard normal. The arrays are padded to the longest one."""

    sizes: IntArray
    """The number of levels, at least 2."""
    shares: FloatArray
    """The probability of each level or a lower one."""
    levels: FloatArray
    """The values, with mean 0 and variance 1."""

    @cached_property
    def thresholds(self) -> FloatArray:
        """Where each level ends."""
        return np.asarray(ndtri(self.shares))

    @cached_property
    def coefficients(self) -> FloatArray:
        """a₁, a₂, ... for each variable."""
        coefficients = np.zeros((len(self.sizes), _TERMS))
        _expand(self.sizes, self.thresholds, self.levels, coefficients)
        return coefficients

    def attainable(self, pairs: BoolArray | None = None) -> FloatArray:
        """Return the matrices of the lowest and the highest correlations, which ρ = -1 and ρ = 1 give.

        With `pairs`, the entries that are not marked are left at -1 and 1. It may be a stack, as below.
        """
        pairs = np.ones((len(self.sizes),) * 2, bool) if pairs is None else pairs
        ends, dim = np.ones((2, *pairs.shape)), pairs.shape[-1]
        ends[0] = -1
        _find_ends(self.sizes, self.shares, self.levels, pairs.reshape(-1, dim), ends.reshape(2, -1, dim))
        return ends

    def normal_correlations(
        self, correlations: FloatArray, margin: FloatArray | float = 0.0
    ) -> tuple[FloatArray, BoolArray]:
        """Return the ρ that gives each entry of a symmetric matrix, and mark the entries that were out of reach.

        Those are first moved to the end of their range, or `margin` inside it, but never over halfway to 0.
        In a stack of matrices, each takes the next p of the variables.
        """
        coefficients, dim = self.coefficients, correlations.shape[-1]
        groups = coefficients.reshape(-1, dim, _TERMS)
        low, high = ((groups * _INSIDE_POWERS) @ groups.mT).reshape(2, *correlations.shape)
        ends = self.attainable((correlations - margin < low) | (correlations + margin > high))
        low, high = ends - np.copysign(np.minimum(margin, np.abs(ends) / 2), ends)
        found = np.ascontiguousarray(np.clip(correlations, low, high))
        moved, tasks = found != correlations, -(-dim // _ROWS_PER_TASK)
        arrays = coefficients, ends.reshape(2, -1, dim), found.reshape(-1, dim)
        if tasks > 1:
            run_tasks(lambda task: _invert(*arrays, task, tasks), tasks)
        else:
            _invert(*arrays, 0, 1)
        return found, moved


@kernel
def _expand(sizes: IntArray, thresholds: FloatArray, levels: FloatArray, coefficients: FloatArray) -> None:
    """aₖ = Σ jump · φ(t) Heₖ₋₁(t) / √k!, over the thresholds t."""
    previous, current = np.empty(levels.shape[1]), np.empty(levels.shape[1])
    for column in range(len(sizes)):
        for step in range(sizes[column] - 1):
            density = math.exp(-(thresholds[column, step] ** 2) / 2) / math.sqrt(2 * math.pi)
            previous[step], current[step] = 0.0, (levels[column, step + 1] - levels[column, step]) * density
        for k in range(_TERMS):
            coefficients[column, k] = _recur(thresholds, column, sizes[column] - 1, k, previous, current)


@reduction
def _recur(thresholds: FloatArray, column: int, count: int, k: int, previous: FloatArray, current: FloatArray) -> float:
    """Return one coefficient, and raise the degree of the polynomials by their three-term recurrence."""
    total, root, scale = 0.0, math.sqrt(k), 1 / math.sqrt(k + 1)
    for step in range(count):
        value = current[step]
        total += value
        current[step] = scale * (thresholds[column, step] * value - root * previous[step])
        previous[step] = value
    return scale * total


@kernel
def _find_ends(sizes: IntArray, shares: FloatArray, levels: FloatArray, pairs: BoolArray, ends: FloatArray) -> None:
    """Pair the levels of two staircases in opposite order, and then in the same order."""
    for i in range(len(sizes)):
        own = i % pairs.shape[1]
        for other in range(own):
            j = i - own + other
            for rising in range(2 * pairs[i, other]):
                total, reached, a, b = 0.0, 0.0, 0, 0
                while a < sizes[i] and b < sizes[j]:
                    level = b if rising else sizes[j] - 1 - b
                    theirs = shares[j, level] if rising else 1 - shares[j, level - 1] if level else 1.0
                    end = min(shares[i, a], theirs)
                    total += (end - reached) * levels[i, a] * levels[j, level]
                    reached, a, b = end, a + (shares[i, a] == end), b + (theirs == end)
                ends[rising, i, other] = ends[rising, j, own] = total


@kernel
def _invert(coefficients: FloatArray, ends: FloatArray, matrix: FloatArray, first: int, stride: int) -> None:
    """Newton's method for each pair, with bisection as a safeguard. The matrices of a stack lie one below another."""
    for i in range(first, len(matrix), stride):
        own = i % matrix.shape[1]
        matrix[i, own] = 1.0
        for other in range(own):
            j = i - own + other
            target, slope = matrix[i, other], coefficients[i, 0] * coefficients[j, 0]
            sign = 1.0 if target >= 0 else -1.0
            end = ends[1, i, other] if target >= 0 else ends[0, i, other]
            if abs(target) >= abs(end):
                rho = sign
            else:
                low, high, rho, tail = (
                    min(sign, 0.0),
                    max(sign, 0.0),
                    sign * min(abs(target) / slope, _INSIDE),
                    math.nan,
                )
                for _ in range(_MOST_STEPS):
                    value, slope = _series(coefficients, i, j, rho)
                    if abs(rho) > _NEGLIGIBLE ** (1 / _TAIL_POWER):
                        if math.isnan(tail):
                            tail = sign * (end - _series(coefficients, i, j, sign)[0])
                        part = tail * math.pow(abs(rho), _TAIL_POWER - 1.0)
                        value, slope = value + part * rho, slope + part * _TAIL_POWER
                    low, high = (rho, high) if value < target else (low, rho)
                    step = (target - value) / slope
                    inside = low <= rho + step <= high
                    rho = rho + step if inside else (low + high) / 2
                    if inside and step * step < _NEGLIGIBLE:
                        break
            matrix[i, other] = matrix[j, own] = rho


@lean_helper
def _series(coefficients: FloatArray, i: int, j: int, rho: float) -> tuple[float, float]:
    """Return the sum and its derivative."""
    value, slope, power = 0.0, 0.0, 1.0
    for k in range(_TERMS):
        term = coefficients[i, k] * coefficients[j, k] * power
        value, slope, power = value + term, slope + (k + 1) * term, power * rho
        if abs(power) < _NEGLIGIBLE:
            break
    return value * rho, slope
