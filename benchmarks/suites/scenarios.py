"""Scenarios with given margins. The peers, statsmodels and probabilit, are used if they are installed."""

import importlib.util
from functools import partial

import numpy as np
from harness import Comparison
from scipy import stats

import elliptope as el

SIZES = [(100_000, 5), (200_000, 10), (10_000, 100)]


def target(dim):
    return el.FixedAverage(dim, 0.3, eta=2 * dim).sample(rng=1)


def margins(name, dim):
    shapes = np.linspace(0.5, 1.5, dim)
    return [stats.lognorm(shape, scale=100) if name == "lognormal" else stats.gamma(2 * shape) for shape in shapes]


def copulas():
    from statsmodels.distributions.copula.api import CopulaDistribution, StudentTCopula

    for name in ("lognormal", "gamma"):
        for count, dim in SIZES:
            matrix, laws = target(dim), margins(name, dim)
            ours = partial(el.simulate, matrix, count, margins=laws, measure="copula", df=4.5, rng=1)
            peer = partial(CopulaDistribution(StudentTCopula(matrix, df=4.5, k_dim=dim), laws).rvs, count)
            title = f"`simulate`, t copula, {name} margins, {count:,} x {dim}"
            yield Comparison(title, ours, "statsmodels' `CopulaDistribution`", peer, faster=5)


def reorderings():
    from probabilit.correlation import ImanConover

    for count, dim in [*SIZES, (1_000_000, 5)]:
        matrix, data = target(dim), np.random.default_rng(1).lognormal(size=(count, dim))
        ours, peer = partial(el.reorder, data, matrix, rng=1), partial(ImanConover().set_target(matrix), data)
        yield Comparison(f"`reorder`, {count:,} x {dim}", ours, "probabilit's `ImanConover`", peer, faster=10)


def comparisons():
    if importlib.util.find_spec("statsmodels"):
        yield from copulas()
    if importlib.util.find_spec("probabilit"):
        yield from reorderings()
