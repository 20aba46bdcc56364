"""Graphs, and drawing under zeros, known entries, bounds or a spectrum."""

import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from baselines import numpy_lkj
from harness import Comparison, process
from scipy import stats

import elliptope as el

RNG = np.random.default_rng(1)
UNIT_BATCH = 200


def in_units(name, law, count, within):
    """Beside as many matrices of a `numpy_lkj` batch at p = 100."""
    ours, peer = partial(law.sample, count, rng=RNG), partial(numpy_lkj, 100, UNIT_BATCH, RNG)
    job = f"{name}, p = 51, density 0.5, {count} draws"
    return Comparison(job, ours, "`numpy_lkj` at p = 100", peer, within=within, peer_scale=count / UNIT_BATCH)


def beside_lkj(name, law, count, **goal):
    ours, peer = partial(law.sample, count, rng=RNG), partial(numpy_lkj, law.dim, count, RNG)
    return Comparison(f"{name}, p = {law.dim}, {count:,} draws", ours, "`numpy_lkj`", peer, **goal)


def scipy_around(center, df, count):
    scatter = stats.wishart(df, center).rvs(count, random_state=RNG)
    scales = np.sqrt(np.einsum("nii->ni", scatter))
    return scatter / scales[:, None] / scales[..., None]


def scipy_spectrum(eigenvalues, count):
    return [stats.random_correlation.rvs(eigenvalues, random_state=RNG, tol=1e-9) for _ in range(count)]


def models():
    for dim, density in ((51, 0.5), (900, 0.05)):
        edges, degree = round(density * dim * (dim - 1) / 2), round(density * dim)
        chances = np.where(np.eye(3), 1.8, 0.6) * density
        peers = {
            "erdos_renyi": (nx.gnm_random_graph, dim, edges),
            "barabasi_albert": (nx.barabasi_albert_graph, dim, round(dim / 2 * (1 - np.sqrt(1 - 1.96 * density)))),
            "watts_strogatz": (nx.watts_strogatz_graph, dim, degree, 0.1),
            "stochastic_block": (nx.stochastic_block_model, [dim // 3] * 3, chances),
            "chordal": (nx.gnm_random_graph, dim, edges),
        }
        for name, (peer, *arguments) in peers.items():
            ours = partial(el.graphs.MODELS[name], dim, density, rng=RNG)
            job = f"`graphs.{name}`, p = {dim}, density {density}"
            yield Comparison(job, ours, f"NetworkX `{peer.__name__}`", partial(peer, *arguments))


def graph_laws():
    graph, chordal = el.graphs.erdos_renyi(51, 0.5, rng=RNG), el.graphs.chordal(51, 0.5, rng=RNG)
    yield in_units("`DiagonalDominance`", el.DiagonalDominance(graph), 1000, 0.5)
    yield in_units("`PartialOrthogonal`", el.PartialOrthogonal(graph), 1000, 1)
    yield in_units("`GraphLKJ`, chordal", el.GraphLKJ(chordal), 1000, 0.5)
    yield in_units("`GraphLKJ`, not chordal", el.GraphLKJ(graph), 100, 30)
    for dim, density, count in ((9, 0.4, 20_000), (310, 0.08, 4)):
        graph, chordal = el.graphs.watts_strogatz(dim, density, rng=RNG), el.graphs.chordal(dim, density, rng=RNG)
        yield beside_lkj(f"`DiagonalDominance`, density {density}", el.DiagonalDominance(graph), count)
        yield beside_lkj(f"`PartialOrthogonal`, density {density}", el.PartialOrthogonal(graph), count)
        yield beside_lkj(f"`GraphLKJ`, chordal, density {density}", el.GraphLKJ(chordal), count)
        yield beside_lkj(f"`GraphLKJ`, not chordal, density {density}", el.GraphLKJ(graph), count)
    law = el.GraphLKJ(chordal)
    draws = law.sample(20, rng=RNG)
    yield Comparison(
        "`GraphLKJ`, making one, p = 310",
        partial(el.GraphLKJ, chordal),
        "NetworkX `is_chordal`",
        partial(nx.is_chordal, chordal),
    )
    yield Comparison(
        "`GraphLKJ.logpdf`, p = 310, 20 matrices",
        partial(law.logpdf, draws),
        "NumPy `slogdet`",
        partial(np.linalg.slogdet, draws),
    )


def constrained_laws():
    for dim, count in ((12, 20_000), (400, 10)):
        center, blocks = el.LKJ(dim, 5).sample(rng=RNG), RNG.integers(3, size=dim)
        law = el.ConstrainedLKJ(dim, known=np.where(blocks[:, None] == blocks, center, np.nan))
        yield beside_lkj("`ConstrainedLKJ`, three known blocks", law, count)
    half = np.where(np.tril(RNG.random((50, 50)) < 0.5), el.LKJ(50, 5).sample(rng=RNG), np.nan)
    for name, arguments in (("half known", {"known": half}), ("0.6 to 0.9", {"lower": 0.6, "upper": 0.9})):
        make = partial(el.ConstrainedLKJ, 50, **arguments)
        yield beside_lkj(f"`ConstrainedLKJ`, {name}", make(), 20)
        yield Comparison(
            f"`ConstrainedLKJ`, {name}, making one, p = 50", make, "20 of its draws", partial(make().sample, 20)
        )
    for dim, count in ((5, 2000), (60, 200), (700, 4)):
        center, size = el.LKJ(dim, 5).sample(rng=RNG), f"p = {dim}, {count:,} draws"
        ours, peer = el.Around(center, 2 * dim).sample, partial(scipy_around, center, 2 * dim, count)
        yield Comparison(f"`Around`, {size}", partial(ours, count), "SciPy `wishart`", peer, faster=2)
        eigenvalues = np.linalg.eigvalsh(center)
        ours, peer = el.Spectrum(eigenvalues).sample, partial(scipy_spectrum, eigenvalues, count)
        yield Comparison(f"`Spectrum`, {size}", partial(ours, count), "SciPy `random_correlation`", peer, faster=2)


def commands():
    with tempfile.TemporaryDirectory() as folder:
        matrix, output = Path(folder, "matrix.csv"), Path(folder, "draws.npy")
        el.write_matrix(el.LKJ(10).sample(rng=RNG), matrix)
        model = ["--model", "erdos-renyi", "--dim", 10, "--density", 0.5]
        for law, *options in [
            ("graph-projection", *model),
            ("graph-lkj", *model),
            ("diagonal-dominance", *model),
            ("partial-orthogonal", *model),
            ("constrained-lkj", "--dim", 10, "--lower", 0),
            ("around", matrix, "--df", 30),
            ("spectrum", "--eigenvalues", "2,0.7,0.3"),
        ]:
            ours = process("-m", "elliptope", "sample", law, *options, "-n", 10, "-o", output)
            floor = "import numba, scipy.linalg"
            yield Comparison(f"`elliptope sample {law}`, small", ours, f"`{floor}`", process("-c", floor), within=1.5)


def comparisons():
    for group in (models, graph_laws, constrained_laws, commands):
        yield from group()
