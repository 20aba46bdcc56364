"""Compiled moves of one row that keep its entries within bounds and leave its conditional law unchanged."""

import math

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.conditioning.ellipsoid import Places, leave_ball, shift_entry
from elliptope.distributions.engine.variates import chi
from elliptope.runtime.jit import lean_helper


@lean_helper
def redraw_entries(
    rng: np.random.Generator,
    eta: float,
    inverse: FloatArray,
    places: Places,
    count: int,
    low: FloatArray,
    high: FloatArray,
    row: FloatArray,
    slopes: FloatArray,
    residual: float,
) -> float:
    """Redraw each free entry given all others, and return the new residual variance.

    On its chord of the ellipsoid, scaled to (-1, 1), an entry has density (1 - x²)^(eta - 1).
    Unless that is flat, it takes one slice step (Neal 2003), whose slice is known exactly.
    """
    for a in range(count):
        j = places[a]
        offset = slopes[j] / inverse[j, j]
        slack = residual + offset * slopes[j]
        half_width = math.sqrt(slack / inverse[j, j])
        left = max((low[j] - row[j] + offset) / half_width, -1.0)
        right = min((high[j] - row[j] + offset) / half_width, 1.0)
        reach = 1.0
        if eta > 0.5 and eta != 1:
            drop = rng.standard_exponential() / (eta - 1 if eta > 1 else eta - 0.5)
            reach = math.sqrt((offset * slopes[j] - residual * math.expm1(-drop)) / slack)
        left, right = max(left, -reach), min(right, reach)
        if eta < 1:  # The density has poles, but that of the angle arcsin x is (1 - x²)^(eta - 1/2).
            left, right = math.asin(left), math.asin(right)
        x = left + (right - left) * rng.random()
        if eta < 1:
            x = math.sin(x)
        shift_entry(inverse, len(row), j, x * half_width - offset, row, slopes)
        row[j] = low[j] if row[j] < low[j] else high[j] if row[j] > high[j] else row[j]  # Keeps a NaN visible.
        residual = slack * (1 - x) * (1 + x)
    return residual


@lean_helper
def billiard(
    rng: np.random.Generator,
    eta: float,
    factor: FloatArray,
    count: int,
    residual: float,
    slack: float,
    change: FloatArray,
    vectors: FloatArray,
) -> float:
    """Move the row a quarter turn along a random great circle, bouncing off its bounds.

    The row is the shadow of a uniform point on a sphere of squared radius `slack` with 2 eta more
    dimensions, and the billiard keeps that law. The first two `vectors` hold how far each entry may
    fall (a negative number) and rise. Return the new residual variance, or -1 for no move after too many bounces.
    """
    low, high, x, v, spare = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    # The path stays in one plane of the extra dimensions, where its position is (height, side).
    height, side = math.sqrt(residual), 0.0
    rise, drift = rng.standard_normal(), chi(rng, eta - 0.5) if eta > 0.5 else 0.0
    outward = rise * height
    for a in range(count):
        x[a], v[a] = factor[count, a], rng.standard_normal()
        outward += x[a] * v[a]
    rise -= outward / slack * height
    squares = rise * rise + drift * drift
    for a in range(count):
        v[a] -= outward / slack * x[a]
        squares += v[a] * v[a]
    speed = math.sqrt(slack / squares)
    rise, drift = speed * rise, speed * drift
    leave_ball(factor, count, x)
    leave_ball(factor, count, v)
    for a in range(count):
        low[a], high[a], v[a], change[a] = x[a] + low[a], x[a] + high[a], speed * v[a], -x[a]

    remaining = 1.0  # Times are tangents of half the angle, which needs no trigonometry.
    for _ in range(2 * count + 20):
        for a in range(count):
            spare[a] = min(_time_to_wall(x[a], v[a], high[a]), _time_to_wall(-x[a], -v[a], -low[a]))
        time, hit = remaining, -1
        for a in range(count):
            if spare[a] < time:
                time, hit = spare[a], a
        cos, sin = (1 - time * time) / (1 + time * time), 2 * time / (1 + time * time)
        for a in range(count):
            x[a], v[a] = cos * x[a] + sin * v[a], cos * v[a] - sin * x[a]
        height, rise = cos * height + sin * rise, cos * rise - sin * height
        side, drift = cos * side + sin * drift, cos * drift - sin * side
        if hit < 0:
            for a in range(count):
                change[a] += x[a]
            return height * height + side * side
        remaining = (remaining - time) / (1 + remaining * time)

        # Reflect in the wall's normal, less the part of it that leaves the sphere.
        _inverse_column(factor, count, hit, spare)
        lean = x[hit] / slack
        push = 2 * v[hit] / (spare[hit] - lean * x[hit])
        for a in range(count):
            v[a] -= push * (spare[a] - lean * x[a])
        rise, drift = rise + push * lean * height, drift + push * lean * side
    return -1.0


@lean_helper
def _time_to_wall(x: float, v: float, wall: float) -> float:
    """Return tan(t / 2) for the first t in [0, π) at which x cos t + v sin t rises through `wall`."""
    root = math.sqrt(v * v - (wall - x) * (wall + x))
    top, bottom = (wall - x, v + root) if v > 0 else (root - v, -wall - x)
    return top / bottom if bottom > 0 and root >= 0 else math.inf


@lean_helper
def _inverse_column(factor: FloatArray, count: int, column: int, out: FloatArray) -> None:
    """Write one column of the inverse of LL'."""
    for a in range(count):
        total = 1.0 if a == column else 0.0
        for b in range(np.uint64(column), np.uint64(a)):
            total -= factor[a, b] * out[b]
        out[a] = total / factor[a, a]
    leave_ball(factor, count, out)
