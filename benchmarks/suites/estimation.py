"""Maximum likelihood and critical points."""

import importlib.util
import shutil
import subprocess
import tempfile
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
from harness import Comparison, process
from scipy import special, stats

import elliptope as el


def observations(dim, n, rng, shape=(), eta=None):
    """Gaussian rows under a two-factor correlation matrix, or else under one drawn from LKJ(eta)."""
    if eta:
        truth = baselines.numpy_lkj(dim, 1, rng, eta)[0]
    else:
        loadings = rng.uniform(-0.65, 0.65, (dim, 2))
        truth = loadings @ loadings.T
        np.fill_diagonal(truth, 1)
    return rng.standard_normal((*shape, n, dim)) @ np.linalg.cholesky(truth).T


def moments_of(data):
    return data.mT @ data / data.shape[-2]


def beside_scipy(name, moments, n, faster=None):
    def ours():
        return el.fit_moments(moments, n)

    def peer():
        theirs = baselines.scipy_mle(n * moments, n)
        if not checked:  # Only in the warm-up call.
            checked.append(ours().loglik)
            assert checked[0] >= el.loglik(theirs, moments, n) - 1e-12 * abs(checked[0])

    checked = []
    return Comparison(name, ours, "SciPy L-BFGS-B", peer, faster=faster)


def fits(rng):
    for dim, goal in [(3, 5), (10, 5), (17, None), (50, 5), (200, 15)]:
        moments = moments_of(observations(dim, 20 * dim, rng))
        yield beside_scipy(f"fit_moments, p = {dim}, n = 20p", moments, 20 * dim, goal)
    moments = moments_of(observations(50, 1000, rng, eta=1))
    yield beside_scipy("fit_moments, p = 50, n = 20p, ill-conditioned", moments, 1000, 5)
    yield beside_scipy("fit_moments, p = 60, n = 75", moments_of(observations(60, 75, rng)), 75)

    for dim, n, count, goal in [(3, 60, 100_000, 100), (3, 5, 10_000, None), (8, 160, 10_000, None)]:
        stack = moments_of(observations(dim, n, rng, (count,)))
        yield Comparison(
            f"fit_moments, {count:,} fits at p = {dim}, n = {n}",
            lambda stack=stack, n=n: el.fit_moments(stack, n),
            "SciPy L-BFGS-B in a loop",
            lambda stack=stack, n=n: [baselines.scipy_mle(n * one, n) for one in stack[:100]],
            faster=goal,
            peer_scale=count / 100,
        )
    for kind, eta in [("", None), (", ill-conditioned", 1)]:
        large = moments_of(observations(1000, 20_000, rng, eta=eta))
        yield Comparison(
            f"fit_moments, p = 1000, n = 20p{kind}",
            lambda large=large: el.fit_moments(large, 20_000),
            "eigh",
            lambda large=large: baselines.eigh(large),
            within=15,
        )


def scipy_copula(data):
    scores = special.ndtri(stats.rankdata(data, axis=0) / (len(data) + 1))
    return baselines.scipy_mle(scores.T @ scores, len(data))


def from_data(rng):
    for dim, n in [(4, 200), (30, 100_000)]:
        data = observations(dim, n, rng) * 3 + 1
        frame = pd.DataFrame(data).add_prefix("x")

        def scipy_fit(data=data):
            standard = (data - 1) / 3
            return baselines.scipy_mle(standard.T @ standard, len(data))

        size = f"p = {dim}, n = {n:,}"
        yield Comparison(f"fit, {size}", lambda data=data: el.fit(data, mean=1, sd=3), "NumPy and SciPy", scipy_fit)
        yield Comparison(
            f"fit_copula of a DataFrame, {size}",
            lambda frame=frame: el.fit_copula(frame),
            "NumPy and SciPy",
            lambda frame=frame: scipy_copula(frame),
        )
    moments, rows = moments_of(observations(200, 4000, rng)), rng.standard_normal((200 * 199 // 2, 200))
    yield Comparison(
        "fit_moments and stderr, p = 200",
        lambda: el.fit_moments(moments, 4000).stderr,
        "its p⁴ flops as one product",
        lambda: rows @ moments,
    )


def phc_call(moments, folder):
    """Run PHCpack's blackbox solver on R + RΛR = S."""
    dim = len(moments)

    def entry(i, j):
        return "1" if i == j else f"r{min(i, j)}{max(i, j)}"

    def product(*factors):
        return "*".join(factor for factor in factors if factor != "1")

    equations = [
        " + ".join([entry(i, j), *(product(entry(i, k), f"l{k}", entry(j, k)) for k in range(dim))])
        + f" {-moments[i, j]:+.16f};"
        for i, j in zip(*np.triu_indices(dim), strict=True)
    ]

    def call():
        # phc appends its solutions to the input, and asks before it replaces an output.
        (folder / "system").write_text("\n".join([str(len(equations)), *equations, ""]))
        (folder / "solutions").unlink(missing_ok=True)
        subprocess.run(["phc", "-b", "system", "solutions"], cwd=folder, check=True, capture_output=True, input=b"")

    return call


def algebra(rng, folder):
    for dim, goal in [(3, 500), (4, 1500)]:
        moments = moments_of(observations(dim, 20, rng))
        if shutil.which("phc"):
            yield Comparison(
                f"critical_points, p = {dim}",
                lambda moments=moments: el.critical_points(moments, 20),
                "PHCpack (no stored start)",
                phc_call(moments, folder),
                faster=goal,
            )
    for dim, paths in [(5, 1077), (6, 13695)]:
        moments, size = moments_of(observations(dim, 20, rng)), dim * (dim + 1) // 2
        systems = rng.standard_normal((paths, size, size, 2)).view(complex)[..., 0]
        yield Comparison(
            f"critical_points, p = {dim}",
            lambda moments=moments: el.critical_points(moments, 20),
            "100 LAPACK solves per path",
            lambda systems=systems, size=size: np.linalg.solve(systems, np.ones(size)),
            peer_scale=100,
        )
    data = observations(3, 60, rng)
    small, grid = moments_of(data), baselines.numpy_lkj(3, 40_000, rng)
    yield Comparison(
        "newton_raphson, p = 3",
        lambda: el.newton_raphson(small, 60),
        "SciPy L-BFGS-B",
        lambda: baselines.scipy_mle(60 * small, 60),
    )
    yield Comparison(
        "loglik of 40,000 matrices, p = 3",
        lambda: el.loglik(grid, small, 60),
        "NumPy slogdet and solve",
        lambda: np.linalg.slogdet(grid)[1] + np.linalg.solve(grid, small).trace(axis1=1, axis2=2),
    )


def beside_scikit_learn():
    from sklearn.covariance import EmpiricalCovariance

    from elliptope.sklearn import CorrelationMLE

    for dim, n in [(5, 300), (120, 20_000)]:
        data = el.simulate(el.LKJ(dim, 4).sample(rng=dim), n, rng=n)
        yield Comparison(
            f"CorrelationMLE.fit, p = {dim}, n = {n:,}",
            lambda data=data: CorrelationMLE(mean=0, sd=1).fit(data),
            "scikit-learn EmpiricalCovariance",
            lambda data=data: EmpiricalCovariance().fit(data),
        )


def comparisons():
    if importlib.util.find_spec("sklearn"):
        yield from beside_scikit_learn()
    rng = np.random.default_rng(1729)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from fits(rng)
        yield from from_data(rng)
        yield from algebra(rng, folder)
        pd.DataFrame(observations(20, 1000, rng)).add_prefix("x").to_csv(folder / "data.csv", index=False)
        yield Comparison(
            "elliptope fit --copula, p = 20, n = 1000",
            process("-m", "elliptope", "fit", folder / "data.csv", "--copula"),
            "import pandas, scipy.optimize, scipy.stats",
            process("-c", "import pandas, scipy.optimize, scipy.stats"),
        )
