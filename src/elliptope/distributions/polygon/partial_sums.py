"""Build Cholesky factors whose weighted rows add up to given lengths (van der Brug's Algorithm 3)."""

import math

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.engine.variates import chi
from elliptope.runtime.jit import kernel

WEIGHT, COSINE, SINE = range(3)
"""The last axis of `steps`: each row's weight, and its angle to the weighted sum of the rows before it."""


def rows_from_steps(rng: np.random.Generator, eta: float, steps: FloatArray, out: FloatArray) -> FloatArray:
    """Fill `out` with factors whose rows are LKJ(eta) rows conditioned on their angles in `steps`.

    Return the unit direction of each draw's whole weighted sum.
    """
    directions = np.zeros(out.shape[:2])
    _rows_from_steps(rng, eta, steps, directions, out)
    return directions


@kernel
def _rows_from_steps(
    rng: np.random.Generator, eta: float, steps: FloatArray, directions: FloatArray, out: FloatArray
) -> None:
    dim = out.shape[1]
    for n in range(len(out)):
        length = steps[n, 0, WEIGHT]
        directions[n, 0] = 1.0
        for j in range(dim):
            out[n, 0, j] = directions[n, j]
        for i in range(1, dim):
            # Draw a vector perpendicular to the first axis, and reflect that axis onto the direction.
            # Unlike a projection, this is accurate for every draw.
            last = 1.0 if i == 1 else chi(rng, eta + (dim - 1 - i) / 2)
            squares, overlap = last * last, 0.0
            for j in range(1, i):
                normal = rng.standard_normal()
                out[n, i, j] = normal
                squares += normal * normal
                overlap += normal * directions[n, j]
            first = directions[n, 0]
            shift = overlap / (1 + abs(first))
            out[n, i, 0], out[n, i, i] = -math.copysign(1.0, first) * shift, last

            weight, cosine, sine = steps[n, i, WEIGHT], steps[n, i, COSINE], steps[n, i, SINE]
            along, across = length + weight * cosine, weight * sine
            length = math.sqrt(along * along + across * across)
            along, across = (along / length, across / length) if length > 0 else (1.0, 0.0)
            scale = 1 / math.sqrt(squares)
            for j in range(i + 1):
                perpendicular = scale * (out[n, i, j] - shift * directions[n, j])
                out[n, i, j] = cosine * directions[n, j] + sine * perpendicular
                directions[n, j] = along * directions[n, j] + across * perpendicular
            for j in range(i + 1, dim):
                out[n, i, j] = 0.0
