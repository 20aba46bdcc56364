"""The cosine c of a von Mises-Fisher vector, with density proportional to (1 - c²)^(b - 1) exp(κc).

Wood's (1994) method proposes c = (x + w) / (1 + xw), where w has density (1 - w²)^(b - 1),
x = κ / (b + r) and r = sqrt(b² + κ²). It also gives the normalising constant, which relative to κ = 0 is

    exp(r - b) ((b + r) / 2b)^(-b) P(x²),

where P is the chance of accepting a proposal. Only log P has no closed form. It lies between -1/2 and 0
and is smooth, so it is tabulated.
"""

import functools
import math

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.engine.variates import gamma_pair
from elliptope.runtime.jit import lean_helper

_INTERVALS = 256


@functools.lru_cache(maxsize=64)
def acceptance_table(b: float) -> FloatArray:
    """Return the cubics that interpolate log P over x² in [0, 1], to about 1e-10, for b of at least 1/2."""
    # In atanh(w) the integrand is smooth and dies out fast, so the trapezoid rule converges geometrically.
    reach = 16 / b + 8 / math.sqrt(b)
    t = np.linspace(-reach, reach, 2 * int(reach / min(0.15, 0.25 / math.sqrt(b))) + 1)
    w, mass = np.tanh(t), np.exp(-b * np.log1p(np.sinh(t) ** 2))
    y = np.maximum(np.sqrt(np.linspace(0, 1, _INTERVALS + 1))[:, None] * w, 1e-15 - 1)
    accepted = mass * np.exp(2 * b * (y / (1 + y) - np.log1p(y)))
    values = np.log(accepted.sum(axis=1) / mass.sum())
    slopes = -b * (accepted * (w / (1 + y)) ** 2).sum(axis=1) / accepted.sum(axis=1) / _INTERVALS
    rise, left, right = np.diff(values), slopes[:-1], slopes[1:]
    return np.column_stack([values[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])


@lean_helper
def log_acceptance(table: FloatArray, x: float) -> tuple[float, float]:
    """Return log P and its derivative, both as functions of x²."""
    position = x * x * _INTERVALS
    k = max(0, min(int(position), _INTERVALS - 1))
    t = position - k
    value = table[k, 0] + t * (table[k, 1] + t * (table[k, 2] + t * table[k, 3]))
    return value, _INTERVALS * (table[k, 1] + t * (2 * table[k, 2] + 3 * t * table[k, 3]))


@lean_helper
def log_less_linear(z: float) -> float:
    """Return log(1 + z) - z. Rounding 1 + z alike in both terms is as accurate as log1p, and far faster."""
    rounded = 1 + z
    return math.log(rounded) - (rounded - 1)


@lean_helper
def tilted_cosine(rng: np.random.Generator, b: float, kappa: float, r: float, x: float) -> tuple[float, float]:
    """Draw c, and return 1 + c and 1 - c."""
    a = b - 1
    spread = 1 / math.sqrt(2 * a) if a >= 0.5 else 0.0
    while True:
        if spread > 0:
            # A normal variate stands in for w, and the same test rejects its excess.
            w = spread * rng.standard_normal()
            if abs(w) >= 1:
                continue
            plus, minus, borrowed = 1 + w, 1 - w, a
        else:
            plus, minus = gamma_pair(rng, b, b)
            scale = 2 / (plus + minus)
            plus, minus, borrowed = plus * scale, minus * scale, 0.0
            w = (plus - minus) / 2
        y = x * w
        inverse = (b + r) / (b + r + kappa * w)  # 1 / (1 + y), without waiting for x.
        allowance, room = rng.standard_exponential(), plus * minus
        # An upper bound on the cost, without logarithms, settles most proposals.
        if (allowance - b * y * y * inverse * max(inverse, 1.0)) * room > borrowed * w * w * w * w / 2:
            break
        cost = 2 * b * (log_less_linear(y) + y * y * inverse)
        if borrowed > 0:
            cost -= borrowed * log_less_linear(-w * w)
        if not cost > allowance:
            break
    one_minus_x = b * (b + r + kappa) / ((r + kappa) * (b + r)) if kappa > 0 else 1 - x
    return (1 + x) * plus * inverse, one_minus_x * minus * inverse
