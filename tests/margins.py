"""Simulated tables whose columns are rising functions of correlated normal variables."""

import numpy as np
from scipy import special, stats

MARGINS = {
    "normal": lambda z: z,
    "continuous": np.exp,
    "five points": lambda z: np.digitize(z, [-1.2, -0.4, 0.4, 1.2]),
    "skewed ordinal": lambda z: np.digitize(z, special.ndtri([0.55, 0.8, 0.92, 0.97])),
    "binary": lambda z: z > 0.25,
    "count": lambda z: np.digitize(z, special.ndtri(stats.poisson(2).cdf(np.arange(12)))),
    "half zero": lambda z: np.maximum(z, 0) ** 2,
}
MIXED = list(MARGINS)[1:]


def equicorrelated(dim, r):
    return r + (1 - r) * np.eye(dim)


def tables(truth, shape, rng, margins=None, gaps=0.0):
    """Rows of the given leading shape, with each value missing at the rate `gaps`."""
    rng = np.random.default_rng(rng)
    values = rng.standard_normal((*np.atleast_1d(shape), len(truth))) @ np.linalg.cholesky(truth).T
    for column, name in enumerate(margins or ()):
        values[..., column] = MARGINS[name](values[..., column])
    return np.where(rng.random(values.shape) < gaps, np.nan, values)


def coverage(result, truth):
    """For each pair, the share of a stack's 95% intervals that hold the truth."""
    low, high = result.interval()
    return ((low <= truth) & (truth <= high)).mean(axis=0)[np.triu_indices(len(truth), 1)]


def market(dim, rng):
    """One common factor and ten sectors."""
    loadings = np.zeros((dim, 11))
    loadings[:, 0] = rng.uniform(0.35, 0.7, dim)
    loadings[np.arange(dim), 1 + np.arange(dim) % 10] = rng.uniform(0.25, 0.55, dim)
    return np.where(np.eye(dim), 1, loadings @ loadings.T)
