"""Curves from tidy tables: the feasible edge mean against density, and the scores of a benchmark."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from elliptope.core.checks import as_floats
from elliptope.core.errors import InputError
from elliptope.core.labels import listing
from elliptope.plot.canvas import flat_axes, line_style, open_frame
from elliptope.plot.text import legend, plain, shown

_MARKERS = "osD^vP<>X"
_MOST_CURVES = 28
_QUANTITIES = {
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "fdr": "false discovery rate",
    "mcc": "Matthews correlation",
    "auc": "area under the ROC curve",
    "n": "observations",
    "min_edge_mean": "bound on the edge mean",
    "edge_mean": "edge mean",
}
_SETTINGS = ("min_edge_mean", "n", "density", "model")


def feasibility(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Shade the bounds on the edge mean that each graph model can meet, against the density.

    Every graph in the table can meet a bound in the shaded region, and none can above the whiskers.
    The line is the median.

    Parameters
    ----------
    table : DataFrame
        One row for each graph, with the columns ``density``, ``max_edge_mean`` and, optionally, ``model``.
    ax : Axes, optional

    References
    ----------
    Fakhar, Polisano, Gannaz and Achard (2025), Generating correlation matrices with graph structures
    using convex optimization, IEEE Statistical Signal Processing Workshop.

    Examples
    --------
    >>> import elliptope as el, pandas as pd
    >>> table = pd.DataFrame({"density": [0.3, 0.6, 0.9]})
    >>> table["max_edge_mean"] = [el.max_edge_mean(el.graphs.chordal(8, d, rng=1)) for d in table["density"]]
    >>> el.plot.feasibility(table).get_xlabel()
    'density'
    """
    by = "model" if isinstance(table, pd.DataFrame) and "model" in table else None
    groups, places = _curves(table, "density", "max_edge_mean", by)
    if places:
        raise InputError(f"The column 'density' must hold numbers, got {listing(places, 3)}.")
    ax, handles = flat_axes(ax), []
    for index, limits in enumerate(groups.values()):
        style, x, middle = line_style(index), limits.index.to_numpy(), limits["median"]
        ax.fill_between(x, 0, limits["min"], color=style["color"], alpha=0.3 / len(groups), linewidth=0)
        ax.vlines(x, limits["min"], limits["max"], color=style["color"], linewidth=1)
        handles += ax.plot(x, middle, marker=_MARKERS[index % len(_MARKERS)], markersize=4, **style)
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="density", ylabel="largest feasible edge mean")
    if by is not None:
        legend(ax, zip(handles, map(shown, groups), strict=True))
    open_frame(ax)
    return ax


def benchmark(
    table: pd.DataFrame, *, x: str | None = None, y: str = "mcc", by: str | None = "method", ax: Axes | None = None
) -> Axes:
    """Draw a score against a setting, with a curve for each method and bars of one standard error.

    Each point is the mean of all rows with that setting and method, so select the rows of any other setting
    first. Where every row failed or was infeasible, the curve has a gap.

    Parameters
    ----------
    table : DataFrame
        The result of `elliptope.recovery.benchmark`, or some of its rows.
    x : str, optional
        The column of the setting. By default, the first of ``min_edge_mean``, ``n``, ``density`` and ``model``
        that varies, or else the methods themselves.
    y : str
        The column of the score.
    by : str or None
        The column that tells the curves apart.
    ax : Axes, optional

    Examples
    --------
    >>> import elliptope as el, pandas as pd
    >>> table = pd.DataFrame({"method": ["bh", "bh"], "n": [100, 400], "tpr": [0.5, 0.9]})
    >>> el.plot.benchmark(table, y="tpr").get_xlabel()
    'observations'
    """
    if x is None:
        x = next(iter(varying_settings(table)), "method")
    by = None if by == x else by
    groups, places = _curves(table, x, y, by)
    ax, handles = flat_axes(ax), []
    for index, scores in enumerate(groups.values()):
        look = {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 4.5, **line_style(index)}
        positions = scores.index.to_numpy(dtype=float)
        if places:  # Nothing lies between two categories, so their points stand side by side, unjoined.
            look["linestyle"], positions = "", positions + 0.6 * ((index + 0.5) / len(groups) - 0.5)
        ax.vlines(positions, scores["mean"] - scores["sem"], scores["mean"] + scores["sem"], color=look["color"])
        handles += ax.plot(positions, scores["mean"], **look)
    settings = sorted({setting for scores in groups.values() for setting in scores.index})
    if places:
        names = [shown(place, 18) for place in places]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 30 else {}
        ax.set_xticks(range(len(names)), names, **slant, **plain(*names))
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif len(settings) <= 8:
        if settings[0] > 0 and settings[-1] >= 10 * settings[0]:
            ax.set_xscale("log")
            ax.minorticks_off()
        ax.set_xticks(settings, [f"{setting:g}" for setting in settings])
    for axis, column in ((ax.xaxis, x), (ax.yaxis, y)):
        name = _QUANTITIES.get(column, shown(column))
        axis.set_label_text(name, **plain(name))
    if all(scores["mean"].isna().all() for scores in groups.values()):
        ax.text(0.5, 0.5, "no result", ha="center", color="0.4", transform=ax.transAxes)
    if by is not None:
        legend(ax, zip(handles, map(shown, groups), strict=True), ncols=1 + (len(groups) > 8))
    open_frame(ax)
    return ax


def varying_settings(table: pd.DataFrame) -> list[str]:
    """Return the settings of a benchmark that take several values, the most telling first."""
    _require_columns(table, [])
    names = [name for name in _SETTINGS if name in table and table[name].nunique(dropna=False) > 1]
    both_vary = "model" in names and "density" in names
    if both_vary and table.groupby("model")["density"].nunique().min() < table["density"].nunique():
        names.remove("density")  # Each of the user's own truths has its own, so it is no setting.
    return names


def _require_columns(table: object, names: list[Any]) -> None:
    if not isinstance(table, pd.DataFrame) or table.empty or not table.columns.is_unique:
        raise InputError("table must be a DataFrame with at least one row, and with no column name twice.")
    if missing := [name for name in names if name not in list(table.columns)]:
        raise InputError(f"table has no column {listing(missing)}. Its columns are {listing(table.columns, 30)}.")


def _curves(table: pd.DataFrame, x: str, y: str, by: str | None) -> tuple[dict[Any, pd.DataFrame], list[str]]:
    """Return each curve's statistics at each x. If x is not all numbers, it is a position among the names returned."""
    _require_columns(table, [x, y, *[by] * (by is not None)])
    scores = as_floats(table[y], f"The column {y!r}")
    settings, places = table[x], []
    if x == "min_edge_mean":
        settings = settings.mask(settings.isin([-1]))  # It stands for no bound, and is not a place on the axis.
    if settings.dtype.kind in "iuf" and np.isfinite(as_floats(settings, x)).all():
        positions = as_floats(settings, x)
    else:
        codes, distinct = pd.factorize(_names(settings))
        positions, places = codes.astype(float), list(distinct)
    rows = pd.DataFrame({"x": positions, "y": np.where(np.isfinite(scores), scores, np.nan)})
    rows["by"] = "" if by is None else _names(table[by]).to_numpy()
    if (count := rows["by"].nunique()) > _MOST_CURVES:
        raise InputError(f"The column {by!r} would give {count} curves, and {_MOST_CURVES} fit. Select fewer rows.")
    statistics = rows.groupby(["by", "x"])["y"].agg(["mean", "sem", "median", "min", "max"])
    return {name: pd.DataFrame(statistics.xs(name)) for name in rows["by"].unique()}, places


def _names(column: "pd.Series[Any]") -> "pd.Series[str]":
    names = column.map("{:g}".format) if column.dtype == np.float64 else column.astype(str)
    return names.where(column.notna(), "none")
