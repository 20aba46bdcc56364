"""The figure that each command draws for ``--plot``. Import this only then, since it loads Matplotlib."""

import math
import sys
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import elliptope as el
from elliptope.cli.shared.summaries import printable
from elliptope.core.labels import with_labels
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.files.write.atomic import replacing
from elliptope.plot.canvas import line_style, open_frame
from elliptope.plot.text import legend, plain, shown

if TYPE_CHECKING:
    import pandas as pd

    from elliptope.estimation.result import FitResult

_LARGEST_GRAPH, _MOST_COLUMNS, _MOST_PANELS = 100, 6, 36
_SERIES_SHOWN, _ROWS_SHOWN = 3, 60
_VISIBLE_CHANGE = 5e-7  # The summary prints six decimals.


def draws(
    path: Path, stack: FloatArray, total: int, labels: Labels | None, weights: Any, edges: BoolArray | None
) -> None:
    """Show where the first of `total` draws lie, and how their entries and their average are distributed."""
    count, dim = stack.shape[:2]
    first, has_edges = with_labels(stack[0], labels), edges is not None and bool(edges.any())
    if dim == 1:
        with saved_figure(path, 4, 3.4) as figure:
            el.plot.heatmap(first, ax=figure.add_subplot()).set_title("First draw")
        return
    with saved_figure(path, 12, 9.6) as figure:
        figure.suptitle(
            f"The first {count:,} of {total:,} draws" if count < total else f"{count:,} draw{'s' * (count > 1)}"
        )
        el.plot.heatmap(first, ax=figure.add_subplot(221)).set_title("First draw")
        if dim == 3:
            body = el.plot.elliptope(stack, labels=labels, ax=figure.add_subplot(222, projection="3d"))
            body.set_title("Among all valid matrices")
        elif has_edges and dim <= _LARGEST_GRAPH:
            el.plot.graph(first, ax=figure.add_subplot(222)).set_title("Its graph")
        else:
            el.plot.boxes(stack, labels=labels, ax=figure.add_subplot(222)).set_title("Entry by entry")
        if dim <= 5 and not has_edges and count >= 100:
            el.plot.marginals(stack, labels=labels, ax=figure.add_subplot(223)).set_title("Each entry")
        else:
            nonzero = has_edges and np.count_nonzero(stack) > count * dim
            el.plot.pooled(stack, nonzero=nonzero, ax=figure.add_subplot(223)).set_title(
                "All edges together" if nonzero else "All entries together"
            )
        el.plot.averages(stack, weights=weights, labels=labels, ax=figure.add_subplot(224)).set_title(
            "Each draw's average"
        )


def check(path: Path, matrix: "pd.DataFrame", conflict: Sequence[Hashable], eigenvalues: FloatArray) -> None:
    among = matrix.columns.isin(conflict)
    zoomed = 0 < len(conflict) < len(matrix)
    with saved_figure(path, 11 + 4.5 * zoomed, 5.6) as figure:
        left, *middle, right = figure.subplots(1, 2 + zoomed, width_ratios=(5, *[3.5] * (1 + zoomed)))
        for ax in middle:
            el.plot.heatmap(matrix.loc[among, among], ax=ax).set_title("The conflict")
            ax.set_box_aspect(1)
        el.plot.heatmap(with_names(matrix), highlight=np.outer(among, among), ax=left)
        left.set_title("Invalid: the outlined variables conflict" if conflict else "Valid")
        ranks, negative = np.arange(len(matrix), 0, -1), (eigenvalues < 0) & bool(conflict)
        right.axhline(0, color="0.5", linewidth=0.8)
        right.plot(ranks[~negative], eigenvalues[~negative], "o", color=line_style(0)["color"], markersize=5)
        right.plot(ranks[negative], eigenvalues[negative], "v", color=line_style(1)["color"], markersize=7)
        right.set(xlabel="rank", ylabel="eigenvalue", title=f"The smallest eigenvalue is {eigenvalues[0]:.3g}")
        right.locator_params(axis="x", integer=True, min_n_ticks=1)
        open_frame(right)


def complete(path: Path, known: "pd.DataFrame", matrix: "pd.DataFrame") -> None:
    missing = np.isnan(known.to_numpy()) & ~np.eye(len(known), dtype=bool)
    with saved_figure(path, 13, 5.6) as figure:
        left, right = figure.subplots(1, 2)
        gaps = missing & missing.T
        el.plot.heatmap(with_names(matrix.mask(gaps)), ax=left).set_title("Known")
        el.plot.heatmap(with_names(matrix), highlight=gaps, ax=right).set_title("Completed")


def fit(path: Path, result: "FitResult[Any]") -> None:
    """Show the estimate. Beside it goes the likelihood that it maximises, or else what it changed, if anything."""
    matrix, sample = result.matrix, result.sample_correlation
    surface = len(matrix) in (2, 3) and result.maximises_moments
    beside = surface or not np.allclose(matrix, sample, rtol=0, atol=_VISIBLE_CHANGE)
    with saved_figure(path, 13 if beside else 7, 5.8) as figure:
        left, *right = figure.subplots(1, 1 + beside, squeeze=False)[0]
        el.plot.heatmap(with_names(matrix), ax=left).set_title("Estimate")
        if surface:
            ax = el.plot.likelihood(result.moments, result.n, newton=False, check_scale=False, ax=right[0])
            ax.set_title("Likelihood")
        elif beside:
            el.plot.changes(with_names(sample), with_names(matrix), ax=right[0]).set_title(
                "Estimate minus the scores' correlation" if result.is_copula else "Estimate minus sample correlation"
            )


def simulate(path: Path, data: "pd.DataFrame") -> None:
    with saved_figure(path, 13, 5.6) as figure:
        left, right = figure.subplots(1, 2)
        with np.errstate(all="ignore"):  # One row has no correlations, and shows as gaps.
            centred = data.to_numpy() - data.to_numpy().mean(axis=0)
            centred /= np.linalg.norm(centred, axis=0)
            sample = np.clip(centred.T @ centred, -1, 1)
        np.fill_diagonal(sample, 1)
        el.plot.heatmap(with_names(with_labels(sample, tuple(data.columns))), ax=left).set_title("Sample correlation")
        head = data.iloc[:_ROWS_SHOWN, :_SERIES_SHOWN]
        lines = [right.plot(column, marker=".", **line_style(k))[0] for k, column in enumerate(head.to_numpy().T)]
        legend(right, zip(lines, map(shown, head.columns), strict=True))
        right.set(xlabel="row", title="The first rows of the first variables")
        open_frame(right)


def benchmark(path: Path, table: "pd.DataFrame") -> None:
    """Draw the scores against the first setting that varies, with panels for the other settings."""
    from elliptope.plot.curves import varying_settings

    x, *others = varying_settings(table) or ["method"]
    parts = list(table.groupby(others, sort=False, dropna=False)) if others else [((), table)]
    scores = ("tpr", "fdr", "mcc") if len(parts) <= _MOST_COLUMNS else ("mcc",)
    panels = [(score, values, part) for score in scores for values, part in parts[:_MOST_PANELS]]
    across = min(len(parts), _MOST_COLUMNS) if others else len(scores)
    if len(scores) == 1 and 2 < table[others[0]].nunique() <= _MOST_COLUMNS:
        across = table[others[0]].nunique()
    down = math.ceil(len(panels) / across)
    with saved_figure(path, 3.4 * across + 1.6, 3 * down + 0.6) as figure:
        for place, (score, values, part) in enumerate(panels):
            ax = el.plot.benchmark(part, x=x, y=score, ax=figure.add_subplot(down, across, place + 1))
            title = "\n".join(_setting(name, value) for name, value in zip(others, values, strict=True))
            ax.set_title(title, fontsize="medium", **plain(title))
            ax.set_ylim(min(ax.get_ylim()[0], -0.03), 1.03)
            _move_legend_out(ax, keep=place == across - 1)
        if len(parts) > _MOST_PANELS:
            figure.suptitle(f"The first {_MOST_PANELS} of {len(parts)} combinations of settings")


def _setting(name: str, value: Any) -> str:
    return shown(value) if name == "model" else f"{name} = {value:g}"


def _move_legend_out(ax: Axes, *, keep: bool) -> None:
    if (box := ax.get_legend()) is not None:
        box.set(visible=keep, loc="upper left", bbox_to_anchor=(1.02, 1))


def with_names(matrix: Any) -> Any:
    """Drop labels that are mere positions, so that a large matrix gets a plain numbered axis."""
    return matrix.to_numpy() if list(matrix.columns) == list(range(len(matrix))) else matrix


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure that needs no display, and write it to `path` if the block succeeds."""
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "elliptope", "text.usetex": False}):
        figure = Figure((width, height), dpi=110, layout="constrained")
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph|Matplotlib currently does not support")
            yield figure
            kind = path.suffix[1:].lower()
            with replacing(path) as temporary:
                figure.savefig(
                    temporary, format=kind, metadata={"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
                )
    if kind != "svg" and any(str(warning.message).startswith("Glyph") for warning in caught):
        advice = "No installed font has all the letters of the labels. An .svg file keeps them as text."
        print("elliptope:", printable(f"{path}: {advice}"), file=sys.stderr)
