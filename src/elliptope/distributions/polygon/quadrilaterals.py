"""Closed quadrilaterals in at most three dimensions: three variables with eta <= 1/2.

There the closing weight of the bridge is unbounded, but only the diagonal is random. Its square is
floor + u, for u in (0, span), with density proportional to

    (u (u + near) v (v + far))^(eta - 1/2) (u + floor)^(-eta),    v = span - u.

Replacing each sum by its larger term bounds that by five powers, which are drawn from by inversion.
"""

import math

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.engine.variates import cosine_and_sine
from elliptope.distributions.polygon.partial_sums import COSINE, SINE, WEIGHT
from elliptope.distributions.polygon.walks import LEAD, LONGEST, SLACK, closing_angle
from elliptope.runtime.jit import kernel


@kernel
def draw_quadrilaterals(rng: np.random.Generator, eta: float, closures: FloatArray, steps: FloatArray) -> int:
    """Fill in the angles of `steps`, and return the number of proposals."""
    a = eta - 0.5
    powers = (a + 1, 2 * eta, eta, a + 1, 2 * eta)  # Of each piece's distribution function.
    tops, drops, masses = np.empty(5), np.empty(5), np.empty(5)
    proposals = 0
    for n in range(len(steps)):
        closure = closures[min(n, len(closures) - 1)]
        first, second, third = steps[n, 0, WEIGHT], steps[n, 1, WEIGHT], steps[n, 2, WEIGHT]
        lead, longest, spread = closure[LEAD], closure[LONGEST], second - first
        if closure[SLACK] <= 0:
            steps[n, 1, COSINE], steps[n, 1, SINE], steps[n, 2, COSINE], steps[n, 2, SINE] = 1.0, 0.0, 1.0, 0.0
            continue
        shortest = max(lead, spread)
        floor, near = shortest * shortest, abs(lead - spread) * (lead + spread)
        span = closure[SLACK] * (first + second + lead) if lead > spread else 4 * first * second
        far = ((longest - second) + (third - first)) * (longest + third + first + second)
        half = span / 2

        # The bound for u below half is `left` u^a max(u, near)^a max(u, floor)^(-eta), and likewise for v.
        left = (half * (half + far)) ** a
        right = (half * (half + near)) ** a * (half + floor) ** -eta
        tops[0], tops[1], tops[2], tops[3], tops[4] = min(near, half), min(floor, half), half, min(far, half), half
        total = 0.0
        for k in range(5):
            top, bottom = tops[k], 0.0 if k % 3 == 0 else tops[k - 1]
            if top > bottom:
                drops[k] = -math.expm1(powers[k] * math.log(bottom / top))
                height = left * max(top, near) ** a * max(top, floor) ** -eta if k < 3 else right * max(top, far) ** a
                total += height * top ** (a + 1) * drops[k] / powers[k]
            masses[k] = total

        while True:
            proposals += 1
            k, chosen = 0, total * rng.random()
            while k < 4 and masses[k] <= chosen:
                k += 1
            # The floor is far below rounding error in the matrix, and keeps the ratios finite.
            distance = max(tops[k] * math.exp(math.log1p(-drops[k] * rng.random()) / powers[k]), 1e-100 * span)
            u, v = (distance, span - distance) if k < 3 else (span - distance, distance)
            if k < 3:
                ratio = ((u + near) / max(u, near) * v * (v + far)) ** a * ((u + floor) / max(u, floor)) ** -eta / left
            else:
                ratio = ((v + far) / max(v, far) * u * (u + near)) ** a * (u + floor) ** -eta / right
            if not rng.random() >= ratio:
                break
        steps[n, 1, COSINE], steps[n, 1, SINE] = cosine_and_sine(u + near if lead > spread else u, v)
        length = math.sqrt(floor + u)
        overshoot = (u if lead > spread else u + near) / (length + lead)
        steps[n, 2, COSINE], steps[n, 2, SINE] = closing_angle(length, overshoot, third, lead)
    return proposals
