"""How the entries of a stack of draws, and their average, are distributed."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from elliptope.core.averages import Weighting, as_weights
from elliptope.core.checks import as_count, as_real
from elliptope.core.errors import InputError
from elliptope.core.types import Dim, FloatArray, MatrixLike, VectorLike
from elliptope.plot.canvas import COLOURS, flat_axes, line_style, open_frame
from elliptope.plot.inputs import Entries, NamedDraws, as_draws, as_entries, named_draws
from elliptope.plot.text import entry_name, legend, plain

_MOST_CURVES, _MOST_BOXES, _MOST_BINS = 10, 28, 10_000
_WHOLE_RANGE = {"xlim": (-1.03, 1.03), "xticks": (-1, -0.5, 0, 0.5, 1)}
_CONSTANT = 1e-7
"""Values that span no more than this differ only by rounding, or by a solver's tolerance."""


def marginals(
    draws: MatrixLike,
    *,
    entries: Entries | None = None,
    labels: Dim | None = None,
    bins: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the density of each entry, as a histogram. An entry that never varies is a vertical line.

    Parameters
    ----------
    draws : array_like, shape (..., p, p)
    entries : list of pairs of variables, optional
        By default all, or ten that are evenly spread from the first to the last.
    labels : list, optional
        The names of the variables, such as a distribution's `labels`.
    bins : int, optional
        The number of bins over each entry's own range. By default it grows with the cube root of the draws.
    ax : Axes, optional

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.marginals(el.LKJ(3).sample(1000, rng=1), labels=["a", "b", "c"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['C(a, b)', 'C(a, c)', 'C(b, c)']
    """
    series, note = _entry_series(draws, entries, labels, _MOST_CURVES)
    ax = _histograms(ax, series, bins, "correlation", note)
    ax.set(**_WHOLE_RANGE)
    return ax


def pooled(draws: NamedDraws, *, nonzero: bool = False, bins: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the density of all entries off the diagonal together, for one law or several.

    Parameters
    ----------
    draws : array_like of shape (..., p, p), or a mapping from names to such arrays
    nonzero : bool
        Leave out the exact zeros, so that draws on a graph show only their edges.
    bins, ax
        As in `marginals`.

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.pooled({f"eta = {eta}": el.LKJ(5, eta).sample(1000, rng=1) for eta in (1, 10)})
    >>> len(ax.get_legend().get_texts())
    2
    """
    series = []
    for name, stack in named_draws(draws)[0]:
        above = np.flatnonzero(~np.tri(stack.shape[-1], dtype=bool))
        values = stack.reshape(len(stack), -1).take(above, axis=1).ravel()
        series.append((name, values[values != 0] if nonzero else values))
        if not len(series[-1][1]):
            raise InputError(f"Every entry of {name or 'draws'} is zero, so nonzero=True leaves nothing to draw.")
    ax = _histograms(ax, series, bins, "non-zero correlation" if nonzero else "correlation")
    ax.set(**_WHOLE_RANGE)
    return ax


def averages(
    draws: NamedDraws,
    *,
    weights: VectorLike | None = None,
    target: float | None = None,
    labels: Dim | None = None,
    bins: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the density of each matrix's average correlation. For a single law, mark its mean too.

    Parameters
    ----------
    draws : array_like of shape (..., p, p), or a mapping from names to such arrays
    weights : array_like, Series or dict, optional
        As in `average_correlation`. Labelled weights are aligned with `labels`.
    target : float, optional
        Mark this value.
    labels, bins, ax
        As in `marginals`.

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.averages(el.FixedAverage(4, 0.3).sample(100, rng=1))
    >>> ax.get_legend().get_texts()[0].get_text()
    'always 0.3'
    """
    stacks, labels = named_draws(draws, labels)
    series = [
        (name, Weighting.of(as_weights(weights, stack.shape[-1], labels)).average(stack)) for name, stack in stacks
    ]
    marks = [] if target is None else [(f"target {as_real(target, 'target'):zg}", float(target), "--")]
    name, values = series[0]
    if len(series) == 1 and np.ptp(values) > _CONSTANT:
        marks.append((f"mean {values.mean():z.3f}", values.mean(), ":"))
    elif len(series) == 1 and not name:
        series = [(f"{'always ' * (len(values) > 1)}{round(values[0], 9):zg}", values)]
    quantity = "average correlation" if weights is None else "weighted average correlation"
    ax = _histograms(ax, series, bins, quantity, marks=marks)
    if all(np.ptp(values) <= _CONSTANT for _, values in series):
        ax.set(**_WHOLE_RANGE)
    return ax


def boxes(
    draws: MatrixLike, *, entries: Entries | None = None, labels: Dim | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a box for each entry: its median and quartiles, with whiskers to its least and greatest value.

    Parameters
    ----------
    draws, labels, ax
        As in `marginals`.
    entries : list of pairs of variables, optional
        By default all, or 28 that are evenly spread from the first to the last.

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.boxes(el.Tuitman(5, 0.4).sample(1000, rng=1))
    >>> len(ax.get_xticks())
    10
    """
    series, note = _entry_series(draws, entries, labels, _MOST_BOXES)
    names = [name for name, _ in series]
    quartiles = np.quantile([values for _, values in series], [0, 0.25, 0.5, 0.75, 1], axis=1).T
    ax = flat_axes(ax)
    ax.bxp(
        [dict(zip(("whislo", "q1", "med", "q3", "whishi"), row, strict=True)) for row in quartiles],
        showfliers=False,
        manage_ticks=False,
        patch_artist=True,
        widths=0.6,
        boxprops={"facecolor": to_rgba(COLOURS[0], 0.25), "edgecolor": COLOURS[0]},
        medianprops={"color": COLOURS[1], "linewidth": 2},
    )
    rotation = 0 if sum(map(len, names)) < 30 else 90
    size = "x-small" if max(map(len, names)) > 20 else "medium"
    ax.set_xticks(range(1, len(names) + 1), names, rotation=rotation, fontsize=size, **plain(*names))
    ax.set(xlim=(0.4, len(names) + 0.6), ylim=(-1.03, 1.03), xlabel=note, ylabel="correlation")
    open_frame(ax)
    return ax


def _entry_series(
    draws: MatrixLike, entries: Entries | None, labels: Dim | None, most: int
) -> tuple[list[tuple[str, FloatArray]], str]:
    """Return the chosen entries' names and values, and a note if the choice was ours."""
    stack, labels = as_draws(draws, labels)
    rows, columns = np.triu_indices(stack.shape[-1], 1)
    if entries is None:
        chosen = np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)
        pairs = list(zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True))
    else:
        pairs = as_entries(entries, stack.shape[-1], labels)
    note = f"{most} of {len(rows):,} entries" if entries is None and len(rows) > most else ""
    return [(entry_name(labels, pair), stack[:, pair[0], pair[1]].copy()) for pair in pairs], note


def _histograms(
    ax: Axes | None,
    series: Sequence[tuple[str, FloatArray]],
    bins: int | None,
    quantity: str,
    note: str = "",
    marks: Sequence[tuple[str, float, str]] = (),
) -> Axes:
    """Bin each series over its own range. A kernel estimate would put mass where no matrix is valid."""
    if bins is not None and (bins := as_count(bins, "bins", minimum=1)) > _MOST_BINS:
        raise InputError(f"bins must be at most {_MOST_BINS}, got {bins}.")
    ax = flat_axes(ax)
    keys: list[tuple[Artist, str]] = []
    for index, (name, values) in enumerate(series):
        style, low, high = line_style(index), values.min(), values.max()
        if high - low <= _CONSTANT:
            ax.axvline(low, linewidth=2, **style)
        else:
            counts, edges = np.histogram(values, bins or int(np.clip(1.5 * len(values) ** (1 / 3), 5, 80)), (low, high))
            heights = counts / (len(values) * np.diff(edges))
            if len(series) <= 5:
                ax.stairs(heights, edges, fill=True, color=style["color"], alpha=0.3 / len(series), linewidth=0)
            ax.stairs(heights, edges, linewidth=1.4, **style)
        keys += [(Line2D([], [], **style), name)] * bool(name)
    keys += [(ax.axvline(value, color="0.15", linestyle=dashes, linewidth=1.2), name) for name, value, dashes in marks]
    ax.set(xlabel=quantity, ylabel="density")
    across = 1 + (len(keys) > 6)
    if ax.patches:
        ax.set_ylim(0, ax.dataLim.y1 * min(1.6, 1.05 + 0.1 * len(keys) / across))  # Room for the legend.
    else:
        ax.set(yticks=[], ylabel="")
    if keys:
        legend(ax, keys, note, ncols=across)
    open_frame(ax)
    return ax
