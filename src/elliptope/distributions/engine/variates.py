"""Gamma, chi and Beta variates for kernels, from a Generator's normal and uniform ones.

Unlike ``Generator.standard_gamma``, these are inlined, and they stay accurate for tiny shapes.
"""

import math

import numpy as np

from elliptope.core.checks import as_positive
from elliptope.core.errors import InputError
from elliptope.core.types import IntArray
from elliptope.runtime.jit import kernel, lean_helper

SMALLEST_SHAPE, LARGEST_SHAPE = 1e-100, 1e100


def as_shape(value: object, name: str) -> float:
    """Return a shape parameter, such as eta, within the range that the variates can serve."""
    shape = as_positive(value, name)
    if not SMALLEST_SHAPE <= shape <= LARGEST_SHAPE:
        raise InputError(f"{name} must be between {SMALLEST_SHAPE:g} and {LARGEST_SHAPE:g}, got {shape:g}.")
    return shape


@lean_helper
def gamma(rng: np.random.Generator, shape: float) -> float:
    """Draw Gamma(shape) for a shape of at least 1 (Marsaglia and Tsang, 2000)."""
    centre = shape - 1 / 3
    spread = 1 / math.sqrt(9 * centre)
    while True:
        normal = rng.standard_normal()
        step = spread * normal
        if step <= -1:
            continue
        cube = (1 + step) * (1 + step) * (1 + step)
        # The log of the acceptance ratio is 3 centre (log(1 + step) - its cubic Taylor polynomial),
        # whose remainder is at most step^4 / (4 min(1, 1 + step)). That nearly always spares the logs.
        uniform = 1 - rng.random()
        if uniform * min(1.0, 1 + step) > normal * normal * step * step / 12:
            return centre * cube
        if math.log1p(-uniform) < 3 * centre * (math.log1p(step) - step * (1 - step * (0.5 - step / 3))):
            return centre * cube


@lean_helper
def chi(rng: np.random.Generator, shape: float) -> float:
    """Draw the root of a chi-square with 2 `shape` degrees of freedom, for any positive shape."""
    if shape == 0.5:
        return abs(rng.standard_normal())
    if shape == 1:
        return math.sqrt(2 * rng.standard_exponential())
    root = math.sqrt(2 * gamma(rng, shape + (shape < 1)))
    return root * math.exp(-rng.standard_exponential() / (2 * shape)) if shape < 1 else root


@lean_helper
def gamma_pair(rng: np.random.Generator, a: float, b: float) -> tuple[float, float]:
    """Draw two numbers in the ratio of a Gamma(a) to a Gamma(b). The first's share is Beta(a, b)."""
    first, second = gamma(rng, a + (a < 1)), gamma(rng, b + (b < 1))
    if a >= 1 and b >= 1:
        return first, second
    # Gamma(a) is Gamma(a + 1) exp(-E / a). Scaling only the smaller keeps both from vanishing.
    tilt = (rng.standard_exponential() / a if a < 1 else 0.0) - (rng.standard_exponential() / b if b < 1 else 0.0)
    shrink = math.exp(-abs(tilt))
    return (first * shrink, second) if tilt > 0 else (first, second * shrink)


@lean_helper
def cosine_and_sine(plus: float, minus: float) -> tuple[float, float]:
    """Return c and sqrt(1 - c²), given 1 + c and 1 - c up to a common factor. Both stay accurate near ±1."""
    scale = 1 / (plus + minus)
    return (plus - minus) * scale, 2 * math.sqrt(plus * minus) * scale


def permutations(rng: np.random.Generator, count: int, dim: int) -> IntArray:
    """Draw `count` uniform permutations of `dim` variables."""
    orders = np.empty((count, dim), np.int64)
    _shuffle(rng.integers(np.arange(1, dim + 1)[:, None], size=(dim, count), dtype=np.uint32), orders)
    return orders


@kernel
def _shuffle(choices: IntArray, orders: IntArray) -> None:
    for n in range(len(orders)):
        for i in range(orders.shape[1]):
            orders[n, i] = orders[n, choices[i, n]]
            orders[n, choices[i, n]] = i
