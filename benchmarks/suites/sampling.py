"""Drawing matrices."""

from functools import partial

import numpy as np
from baselines import numpy_lkj
from harness import Comparison

import elliptope as el

ENTRIES = 8_000_000
"""The size of a batch: 64 MB."""


def batch(name, law, entries=ENTRIES, **goal):
    count, rng = max(2, entries // law.dim**2), np.random.default_rng(1)
    ours, peer = partial(law.sample, count, rng=rng), partial(numpy_lkj, law.dim, count, rng)
    return Comparison(f"`{name}`, p = {law.dim}, {count:,} draws", ours, "`numpy_lkj`", peer, **goal)


def comparisons():
    for dim in (3, 10, 100, 1000):
        yield batch("LKJ", el.LKJ(dim), faster=3 if dim == 1000 else 5)
    for dim in (7, 23, 317, 3000):
        yield batch("LKJ(eta=2.7)", el.LKJ(dim, 2.7))
    yield batch("LKJ", el.LKJ(10), entries=10 * ENTRIES)
    rng = np.random.default_rng(1)
    one = partial(el.LKJ(10).sample, rng=rng)
    yield Comparison("`LKJ`, p = 10, one draw", one, "`numpy_lkj`", partial(numpy_lkj, 10, 1, rng), within=1)

    for dim in (10, 100, 1000):
        yield batch("Gram", el.Gram(dim), within=1.5)
        yield batch("CVine((2, 5))", el.CVine(dim, (2, 5)), within=1.5)
        yield batch("Tuitman(0.4)", el.Tuitman(dim, 0.4), within=1.5)
        yield batch("FixedExpectation(0.4)", el.FixedExpectation(dim, 0.4), within=1.5)
    for dim in (3, 5, 10, 30, 100, 1000):
        for name, average in [("-1/p", -1 / dim), ("0.1", 0.1), ("0.4", 0.4), ("0.9", 0.9)]:
            yield batch(f"FixedAverage({name})", el.FixedAverage(dim, average), within=1)
    for dim in (6, 47):
        weights = np.random.default_rng(dim).lognormal(size=dim)
        yield batch("FixedAverage(0.27, weights)", el.FixedAverage(dim, 0.27, weights=weights))
        yield batch("FixedAverage((0.1, 0.6))", el.FixedAverage(dim, (0.1, 0.6)))
