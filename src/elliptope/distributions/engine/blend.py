"""A one-factor matrix V to blend with a C-vine R, which gives entries any spread.

V has the entries XᵢXⱼ off its diagonal. It is independent of R, so tV + (1 - t)R has the variance
t² var V + (1 - t)² var R, and its smallest eigenvalue is at least 1 - t times R's.
"""

import math
from dataclasses import dataclass

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.engine.trees import BetaTree
from elliptope.distributions.engine.variates import gamma_pair, permutations
from elliptope.runtime.jit import kernel

_NEAR_LIMIT = 0.9999
"""How close sd may come to its limit, at which every draw is singular."""
_WEIGHT_POWER = 0.1
"""t is this power of the variance's share of its limit. With a larger power the loadings gather at ±1."""


@dataclass(frozen=True)
class Blend:
    weight: float
    """t."""
    loadings: BetaTree | None
    """The law of independent X. They cannot give a negative mean, so for that X are signs."""
    balanced: float = 0.0
    """The chance that half of the signs are negative. Otherwise they are independent."""

    @classmethod
    def of(cls, dim: int, mean: float, sd: float, vine_variance: float) -> "Blend":
        """Return the blend with this mean and sd, given that R has `vine_mean` and a variance below sd²."""
        if mean < 0:
            # V has the mean square 1, and its mean must be (mean - (1 - t) E R) / t. That is a quadratic in t.
            inner = vine_mean(dim, mean, sd)
            gap, leading = mean - inner, 1 - inner**2 + vine_variance
            centre = (gap * inner + vine_variance) / leading
            weight = centre + math.sqrt(centre**2 + (sd**2 + gap**2 - vine_variance) / leading)
            return cls(weight, None, (inner + gap / weight) / _balanced_mean(dim))
        weight = (sd**2 / ((1 - mean) * (1 + mean))) ** _WEIGHT_POWER
        variance = (sd**2 - (1 - weight) ** 2 * vine_variance) / weight**2
        # V has the mean (E X)² and the mean square (E X²)².
        size = (1 - mean) * (math.sqrt(mean**2 + variance) + mean) / variance - 1
        plus = 1 + math.sqrt(mean)
        return cls(weight, BetaTree(size * plus / 2, size * (1 - mean) / plus / 2))

    def mix_into(self, rng: np.random.Generator, stack: FloatArray) -> None:
        """Replace each R by its blend with a new V."""
        count, dim = stack.shape[:2]
        if self.loadings is None:
            halves, coins = permutations(rng, count, dim) % 2, rng.integers(2, size=(count, dim))
            loadings = 2.0 * np.where(rng.random((count, 1)) < self.balanced, halves, coins) - 1
        else:
            _fill_betas(rng, *self.loadings, (loadings := np.empty((count, dim))).reshape(-1))
        _mix(self.weight, loadings, stack)


def vine_mean(dim: int, mean: float, sd: float) -> float:
    """Return the mean that R must have. An odd number of signs cannot cancel, and R makes up for that."""
    if mean >= (signs_mean := _balanced_mean(dim)):
        return mean
    weight = sd / math.sqrt(1 - signs_mean**2)
    return mean + weight * (mean - signs_mean) / (1 - weight)


def largest_sd(dim: int, mean: float) -> float:
    """Return the largest sd of a blend, rounded down to 6 digits."""
    limit = math.sqrt((1 - mean) * (1 + mean))
    if mean < (signs_mean := _balanced_mean(dim)):
        lowest = -1 / (dim - 1)
        limit = (mean - lowest) / (signs_mean - lowest) * math.sqrt(1 - signs_mean**2)
    unit = 10.0 ** (math.floor(math.log10(limit)) - 5)
    return float(f"{math.floor(_NEAR_LIMIT * limit / unit) * unit:.6g}")


def _balanced_mean(dim: int) -> float:
    """Return the mean product of two signs, when half of all are negative."""
    return -1 / (dim - 1 + dim % 2)


@kernel
def _fill_betas(rng: np.random.Generator, a: float, b: float, out: FloatArray) -> None:
    for i in range(len(out)):
        plus, minus = gamma_pair(rng, a, b)
        out[i] = (plus - minus) / (plus + minus)


@kernel
def _mix(weight: float, loadings: FloatArray, stack: FloatArray) -> None:
    for n in range(len(stack)):
        for i in range(stack.shape[1]):
            for j in range(stack.shape[1]):
                entry = weight * (loadings[n, i] * loadings[n, j]) + (1 - weight) * stack[n, i, j]
                stack[n, i, j] = min(max(entry, -1.0), 1.0)
            stack[n, i, i] = 1.0
