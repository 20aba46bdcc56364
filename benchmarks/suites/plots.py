"""Pictures, from the data to the bytes of a PNG, beside the same picture in plain Matplotlib or its usual helpers."""

import io
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from harness import Comparison, process
from matplotlib.figure import Figure

import elliptope as el

RISKS = Path(__file__).parents[2] / "examples" / "risks.csv"


def rendered(draw, projection=None):
    def call():
        figure = Figure((6.6, 5.6), dpi=100, layout="constrained")
        draw(ax=figure.add_subplot(projection=projection))
        figure.savefig(io.BytesIO(), format="png")

    return call


def versus(name, ours, peer_name, peer, projection=None):
    return Comparison(name, rendered(ours, projection), peer_name, rendered(peer, projection), within=2)


def upper(draws):
    return draws[:, *np.triu_indices(draws.shape[-1], 1)]


def imshow(matrix, ax):
    ax.figure.colorbar(ax.imshow(matrix, "RdBu_r", vmin=-1, vmax=1))
    if isinstance(matrix, pd.DataFrame):
        ax.set_xticks(range(len(matrix)), matrix.columns, rotation=45)
        ax.set_yticks(range(len(matrix)), matrix.columns)
        for (i, j), value in np.ndenumerate(matrix):
            ax.text(j, i, f"{value:.2f}", ha="center", va="center")


def hist(values, ax):
    ax.hist(values(), 60, density=True, histtype="step")


def boxplot(draws, ax):
    ax.boxplot(upper(draws), whis=(0, 100))


def scatter_and_surface(draws, ax):
    a, b = np.meshgrid(np.linspace(0, np.pi, 25), np.linspace(0, 2 * np.pi, 49))
    ax.plot_surface(np.cos(a), np.cos(b), np.cos(a + b), alpha=0.1)
    ax.scatter(*upper(draws).T, s=3)


def contour(moments, ax):
    x, y = np.meshgrid(*[np.linspace(-0.99, 0.99, 141)] * 2)
    matrices = np.tile(np.eye(3), (*x.shape, 1, 1))
    matrices[..., 0, 1], matrices[..., 0, 2] = matrices[..., 1, 0], matrices[..., 2, 0] = x, y
    ax.figure.colorbar(ax.contourf(x, y, np.ma.masked_invalid(el.loglik(matrices, moments, 20)), 15))


def pivot_plot(table, value, x, by, ax):
    table.pivot_table(value, x, by).plot(ax=ax, marker="o")


def comparisons():
    for count in (2000, 1_000_000):
        draws = el.LKJ(4).sample(count, rng=1)
        for name, values in [
            ("marginals", partial(upper, draws)),
            ("pooled", lambda draws=draws: upper(draws).ravel()),
            ("averages", lambda draws=draws: upper(draws).mean(axis=1)),
        ]:
            ours = partial(getattr(el.plot, name), draws)
            yield versus(f"`plot.{name}`, p = 4, {count:,} draws", ours, "`hist`", partial(hist, values))
        ours = partial(el.plot.boxes, draws)
        yield versus(f"`plot.boxes`, p = 4, {count:,} draws", ours, "`boxplot`", partial(boxplot, draws))
    draws = el.LKJ(3).sample(3000, rng=1)
    ours, peer = partial(el.plot.elliptope, draws), partial(scatter_and_surface, draws)
    yield versus("`plot.elliptope`, 3,000 draws", ours, "`plot_surface` and `scatter`", peer, "3d")

    for matrix in (el.read_matrix(RISKS), *(el.Gram(dim, 20).sample(rng=1) for dim in (170, 3000))):
        dim, peer = len(matrix), partial(imshow, matrix)
        yield versus(f"`plot.heatmap`, p = {dim}", partial(el.plot.heatmap, matrix), "`imshow`", peer)
        yield versus(f"`plot.changes`, p = {dim}", partial(el.plot.changes, np.eye(dim), matrix), "`imshow`", peer)
    for dim in (25, 150):
        graph = el.graphs.watts_strogatz(dim, 0.15, rng=1)
        peer = partial(nx.draw_kamada_kawai, graph, with_labels=dim < 30)
        matrix = el.DiagonalDominance(graph).sample(rng=1)
        yield versus(f"`plot.graph`, p = {dim}", partial(el.plot.graph, matrix), "NetworkX", peer)

    def beside(ax, ours):
        figure = ax.figure
        ax.remove()
        left, right = figure.subplots(1, 2)
        return el.plot.graph_and_matrix(matrix, ax=(left, right)) if ours else (peer(ax=left), imshow(matrix, right))

    both = partial(beside, ours=True), "NetworkX and `imshow`", partial(beside, ours=False)
    yield versus("`plot.graph_and_matrix`, p = 150", *both)

    moments = np.array([[3, 1, 0], [1, 4, 1], [0, 1, 5]]) / 20
    ours = partial(el.plot.likelihood, moments, 20)
    yield versus("`plot.likelihood`, p = 3", ours, "`contourf` of one slice", partial(contour, moments))
    table = el.recovery.benchmark(dim=12, rng=1)
    plain = partial(pivot_plot, table, "mcc", "min_edge_mean", "method")
    yield versus(f"`plot.benchmark`, {len(table):,} rows", partial(el.plot.benchmark, table), "pandas", plain)
    limits = table.assign(max_edge_mean=table["edge_mean"])
    plain = partial(pivot_plot, limits, "max_edge_mean", "density", "model")
    yield versus(f"`plot.feasibility`, {len(table):,} rows", partial(el.plot.feasibility, limits), "pandas", plain)

    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder) / "figure.png"
        floor = "import sys, pandas, scipy.linalg, matplotlib.pyplot as p; p.imshow([[1]]); p.savefig(sys.argv[1])"
        for command in (["repair", RISKS], ["sample", "lkj", "--dim", 3, "-n", 1000]):
            ours = process("-m", "elliptope", *command, "--plot", picture)
            name = f"`elliptope {command[0]} --plot`"
            yield Comparison(name, ours, "the imports and one `imshow`", process("-c", floor, picture), within=2)
