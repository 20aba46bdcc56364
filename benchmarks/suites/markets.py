"""Matrices that look like markets: group averages, factor models and the matrix logarithm."""

from functools import partial

import numpy as np
from harness import Comparison
from scipy import linalg
from suites.sampling import batch

import elliptope as el


def market(dim, count):
    groups = np.random.default_rng(dim).integers(count, size=dim)
    return groups, el.Factor(dim, (0.3, 0.7), groups=groups, group_loadings=(0.2, 0.5))


def fixed_point(parameters, tolerance=1e-12):
    """Archakov and Hansen's iteration, run until it is as accurate as `from_log`."""
    logarithm = parameters + parameters.T
    while True:
        matrix = linalg.expm(logarithm)
        step = np.log(matrix.diagonal())
        if np.abs(step).max() < tolerance:
            return matrix
        logarithm[np.diag_indices_from(logarithm)] -= step


def comparisons():
    for dim, count in [(30, 3), (30, 10), (100, 2), (100, 11), (300, 60), (1000, 2), (1000, 20)]:
        groups, factor = market(dim, count)
        table = el.average_correlation(factor.sample(rng=1), groups=groups)
        yield batch(f"FixedAverage({count} groups)", el.FixedAverage(dim, table, groups=groups), within=2)
    for dim in (30, 100, 1000):
        yield batch("Factor(11 groups)", market(dim, 11)[1], faster=1)
        yield batch("FixedExpectation(0.6, sd=0.3)", el.FixedExpectation(dim, 0.6, sd=0.3))
    for dim in (5, 25, 100, 400):
        for name, law in [("a market", market(dim, 5)[1]), ("uniform", el.LKJ(dim))]:
            parameters = el.to_log(law.sample(rng=1))
            ours, peer = partial(el.from_log, parameters), partial(fixed_point, parameters)
            yield Comparison(f"`from_log`, {name}, p = {dim}", ours, "fixed point with `expm`", peer, faster=5)
