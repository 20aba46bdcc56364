"""Densities, conversions, construction and simulation."""

from functools import partial

import numpy as np
import pandas as pd
from baselines import numpy_lkj
from harness import Comparison
from scipy import stats

import elliptope as el


def log_determinants(matrices):
    return np.log(np.einsum("nii->ni", np.linalg.cholesky(matrices))).sum(axis=1)


def by_stack(dim, count, rng):
    size, law, vine = f"p = {dim}, {count:,} matrices", el.LKJ(dim, 3.1), el.FixedExpectation(dim, 0.2, permute=False)
    matrices = law.sample(count, rng=rng)
    factors, partials, angles = np.linalg.cholesky(matrices), el.to_partials(matrices), el.to_angles(matrices)
    cholesky = ("NumPy's Cholesky", partial(log_determinants, matrices))
    product = ("NumPy's LL'", lambda: factors @ factors.mT)
    draw = ("`numpy_lkj`", partial(numpy_lkj, dim, count, rng))
    rows, columns = np.triu_indices(dim, 1)
    for name, ours, peer in [
        ("LKJ.logpdf", partial(law.logpdf, matrices), cholesky),
        ("CVine.logpdf", partial(vine.logpdf, matrices), cholesky),
        ("to_partials", partial(el.to_partials, matrices), cholesky),
        ("to_angles", partial(el.to_angles, matrices), cholesky),
        ("from_partials", partial(el.from_partials, partials), product),
        ("from_angles", partial(el.from_angles, angles), product),
        (
            "average_correlation",
            partial(el.average_correlation, matrices),
            ("NumPy's mean of the triangle", lambda: matrices[:, rows, columns].mean(axis=1)),
        ),
        ("LKJ.sample_cholesky", partial(law.sample_cholesky, count, rng=rng), draw),
        ("FixedExpectation.sample_cholesky", partial(el.FixedExpectation(dim, 0.2).sample_cholesky, count), draw),
        ("LKJ.batches", lambda: sum(map(len, law.batches(count, rng=rng))), draw),
    ]:
        yield Comparison(f"`{name}`, {size}", ours, *peer)


def comparisons():
    rng = np.random.default_rng(2)
    for dim, count in [(6, 100_000), (270, 60)]:
        yield from by_stack(dim, count, rng)

    for dim in (6, 700):
        one = ("one `numpy_lkj` draw", partial(numpy_lkj, dim, 1, rng))
        labels = [f"risk {k}" for k in range(dim)]
        weights = pd.Series(rng.lognormal(size=dim), labels)[::-1]
        for name, build in [
            ("LKJ(...).var()", lambda: el.LKJ(dim).var()),  # noqa: B023
            ("CVine(...).var()", lambda: el.CVine(dim, (2, 3)).var()),  # noqa: B023
            ("FixedExpectation(...)", partial(el.FixedExpectation, dim, 0.3)),
            ("FixedAverage(labels, weights)", partial(el.FixedAverage, labels, 0.3, weights=weights)),
            ("average_bounds(labels, weights)", partial(el.average_bounds, labels, weights)),
        ]:
            yield Comparison(f"`{name}`, p = {dim}", build, *one)

    trees = el.CVine(12, stats.triang(0.7, -1, 2))
    yield Comparison(
        "`CVine` of SciPy laws, p = 12, 30,000 draws",
        partial(trees.sample, 30_000),
        "their variates alone",
        partial(trees.partials[0].rvs, 30_000 * 66, rng),
    )

    for dim, n in [(6, 200), (6, 500_000), (300, 10_000)]:
        matrix = el.LKJ(dim, 2).sample(rng=rng)
        peer = partial(rng.multivariate_normal, np.zeros(dim), matrix, n, method="cholesky")
        for name, options in [
            ("simulate", {}),
            ("simulate(exact, autocorrelation)", {"exact": True, "autocorrelation": 0.6}),
        ]:
            ours = partial(el.simulate, matrix, n, rng=rng, **options)
            yield Comparison(f"`{name}`, p = {dim}, n = {n:,}", ours, "NumPy's `multivariate_normal`", peer)
