"""The variance of a correlation that is found from the scores of two columns with ties.

With the staircases g and h, a row moves the estimate by ψ / m'(ρ), where m is the correlation of the scores and
ψ = g(X)h(Y) - A(X) - B(Y). The terms A and B allow for the thresholds being estimated: at each threshold t,
A rises by g's jump times E[h(Y) | X = t]. The moments of ψ come from the probabilities of the table's cells.
"""

import math

import numpy as np

from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.estimation.copula.scores import Scores
from elliptope.runtime.jit import kernel, lean_helper
from elliptope.runtime.threads import run_tasks

_FINEST_STEP = 0.1
"""Rounding scores to this adds under 2% to a variance, up to ρ = 0.9, and keeps a table below 100 x 100 cells."""
_SLIGHT = 0.02
"""Ties that take less than this share of 1 - ρ² change the variance as little, and need no table."""
_NODES = 24  # Gauss-Legendre nodes. They resolve the cells up to about ρ = 0.999.
_PAIRS_PER_TASK = 64


def slight_tie_variances(lost: FloatArray, latent: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the variances if ties are slight, for a table or a stack. Mark above the diagonal where they are not."""
    both, rest = lost[..., None] + lost[..., None, :], 1 - latent**2
    return 1 + both / np.maximum(rest, _SLIGHT), np.triu(both > _SLIGHT * rest, 1)


def tie_variances(scores: Scores, latent: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the variance of one row on Fisher's scale, and at (i, j) the variance of A - m g²/2 for column i.

    The second part cancels in a complete table. With gaps, the thresholds rest on other rows than the products.
    """
    slight, rough = slight_tie_variances(scores.lost, latent)
    variances, pairs = np.stack([slight, np.zeros(latent.shape)]), np.argwhere(rough)
    if len(pairs):
        stairs = scores.staircases(_FINEST_STEP)
        arrays = stairs.sizes, stairs.shares, stairs.thresholds, stairs.levels, *np.polynomial.legendre.leggauss(_NODES)
        run_tasks(
            lambda task: _fill(pairs[task * _PAIRS_PER_TASK :][:_PAIRS_PER_TASK].copy(), latent, *arrays, variances),
            -(-len(pairs) // _PAIRS_PER_TASK),
        )
    return variances[0], variances[1]


@kernel
def _fill(
    pairs: IntArray,
    latent: FloatArray,
    sizes: IntArray,
    shares: FloatArray,
    thresholds: FloatArray,
    levels: FloatArray,
    nodes: FloatArray,
    weights: FloatArray,
    variances: FloatArray,
) -> None:
    longest = levels.shape[1]
    below, terms, angles = np.zeros((longest + 1, longest + 1)), np.zeros((2, longest)), np.empty((2, len(nodes)))
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        rho = latent[i, j]
        rest, angle, slope = 1 - rho * rho, math.asin(rho), 0.0
        for node in range(len(nodes)):
            angles[0, node] = sine = math.sin(angle * (1 + nodes[node]) / 2)
            angles[1, node] = 1 / (1 - sine * sine)
        # The bivariate normal's distribution function is its density integrated over ρ = sin θ (Plackett, 1954).
        for a in range(sizes[i]):
            for b in range(sizes[j]):
                total = 0.0
                if a < sizes[i] - 1 and b < sizes[j] - 1:
                    s, t = thresholds[i, a], thresholds[j, b]
                    product, half = s * t, (s * s + t * t) / 2
                    for node in range(len(nodes)):
                        total += weights[node] * math.exp((product * angles[0, node] - half) * angles[1, node])
                    jumps = (levels[i, a + 1] - levels[i, a]) * (levels[j, b + 1] - levels[j, b])
                    slope += jumps * math.exp((product * rho - half) / rest) / (2 * math.pi * math.sqrt(rest))
                below[a + 1, b + 1] = shares[i, a] * shares[j, b] + total * angle / (4 * math.pi)
        _threshold_terms(i, j, rho, sizes, thresholds, levels, terms, 0)
        _threshold_terms(j, i, rho, sizes, thresholds, levels, terms, 1)
        correlation, mean, square = 0.0, 0.0, 0.0
        for a in range(sizes[i]):
            for b in range(sizes[j]):
                cell = below[a + 1, b + 1] - below[a, b + 1] - below[a + 1, b] + below[a, b]
                product = levels[i, a] * levels[j, b]
                influence = product - terms[0, a] - terms[1, b]
                correlation, mean, square = (
                    correlation + cell * product,
                    mean + cell * influence,
                    square + cell * influence**2,
                )
        scale = 1 / (slope * rest) ** 2
        variances[0, i, j] = variances[0, j, i] = scale * max(square - mean * mean, 0.0)
        for side in range(2):
            own, mean, square = pairs[pair, side], 0.0, 0.0
            for a in range(sizes[own]):
                share = shares[own, a] - (shares[own, a - 1] if a else 0.0)
                excess = terms[side, a] - correlation * levels[own, a] ** 2 / 2
                mean, square = mean + share * excess, square + share * excess**2
            variances[1, own, pairs[pair, 1 - side]] = scale * max(square - mean * mean, 0.0)


@lean_helper
def _threshold_terms(
    own: int,
    other: int,
    rho: float,
    sizes: IntArray,
    thresholds: FloatArray,
    levels: FloatArray,
    terms: FloatArray,
    side: int,
) -> None:
    """Write A at each level of the column `own`."""
    scale = 1 / math.sqrt(2 * (1 - rho * rho))
    for a in range(sizes[own] - 1):
        expected = levels[other, 0]
        for b in range(sizes[other] - 1):
            above = math.erfc((thresholds[other, b] - rho * thresholds[own, a]) * scale) / 2
            expected += (levels[other, b + 1] - levels[other, b]) * above
        terms[side, a + 1] = terms[side, a] + (levels[own, a + 1] - levels[own, a]) * expected
