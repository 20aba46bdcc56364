"""A matrix, or the change from one matrix to another, as coloured cells."""

import math

import numpy as np
from matplotlib.axes import Axes

from elliptope.core.errors import InputError
from elliptope.core.groups import Groups, GroupsLike, as_groups
from elliptope.core.labels import align_matrix, split_matrix
from elliptope.core.matrices import first_entry
from elliptope.core.types import BoolArray, FloatArray, IntArray, Labels, MatrixLike
from elliptope.plot.canvas import CHANGE_MAP, CORRELATION_MAP, colour_bar, flat_axes
from elliptope.plot.text import plain, variable_names

_MOST_ANNOTATED, _MOST_CELLS, _MOST_GROUPS = 12, 500, 40
_LARGEST_VALUE = 1e100
_NO_CHANGE = 1e-12


def heatmap(
    matrix: MatrixLike,
    *,
    highlight: MatrixLike | None = None,
    groups: GroupsLike | None = None,
    annotate: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a matrix with red for positive entries, blue for negative ones and grey for gaps.

    The scale runs from -1 to 1, or further if an entry does. Above 500 variables, neighbouring cells are averaged.

    Parameters
    ----------
    matrix : array_like or DataFrame
        It need not be valid.
    highlight : boolean matrix or DataFrame, optional
        Outline these cells, such as the filled gaps ``known.isna()``.
    groups : list, Series or dict, optional
        Each variable's group. The variables are then drawn group by group, with lines between the groups.
    annotate : bool, optional
        Write each value in its cell. By default, for up to 12 variables.
    ax : Axes, optional

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.heatmap([[1, -0.25], [-0.25, 1]])
    >>> [text.get_text() for text in ax.texts]
    ['1', '−.25', '−.25', '1']
    """
    values, labels = drawable(matrix, "matrix")
    marked = None if highlight is None else align_matrix(highlight, "highlight", len(values), labels) > 0
    sectors = None if groups is None else as_groups(groups, len(values), labels)
    ax = _draw_groups(ax, values, labels, sectors, annotate, signed=False)
    if marked is not None:
        _outline(ax, marked if sectors is None else marked[np.ix_(_order(sectors), _order(sectors))])
    return ax


def changes(
    before: MatrixLike,
    after: MatrixLike,
    *,
    groups: GroupsLike | None = None,
    annotate: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw ``after - before``, with orange for a rise and purple for a fall, scaled to the largest change.

    Above 500 variables, a cell shows the largest change among its neighbours, so that none is lost to sight.

    Parameters
    ----------
    before, after : array_like or DataFrame
        Such as a target and its repair. DataFrames are aligned by label.
    groups, annotate, ax
        As in `heatmap`. An unchanged cell stays empty.

    Examples
    --------
    >>> import elliptope as el
    >>> target = [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    >>> ax = el.plot.changes(target, el.nearest(target).matrix)
    >>> ax.texts[0].get_text()
    '−.24'
    """
    (old, labels), (new, new_labels) = drawable(before, "before"), drawable(after, "after")
    if len(old) != len(new):
        raise InputError(f"before has {len(old)} variables and after has {len(new)}. Give both the same ones.")
    difference = (new if labels is None else align_matrix(after, "after", len(old), labels)) - old
    difference[np.abs(difference) < _NO_CHANGE] = 0
    sectors = None if groups is None else as_groups(groups, len(old), labels or new_labels)
    return _draw_groups(ax, difference, labels or new_labels, sectors, annotate, signed=True)


def drawable(matrix: MatrixLike, name: str) -> tuple[FloatArray, Labels | None]:
    """Return a square array, perhaps with gaps, that a colour scale can span, and its labels."""
    values, labels = split_matrix(matrix, name)
    if (faults := np.abs(values) > _LARGEST_VALUE).any():
        index, entry = first_entry(faults, labels)
        raise InputError(f"{name} has {values[index]:g} at {entry}, which no colour can show. Correct that entry.")
    return values, labels


def _order(groups: Groups) -> IntArray:
    return np.concatenate(groups.members)


def _draw_groups(
    ax: Axes | None,
    values: FloatArray,
    labels: Labels | None,
    groups: Groups | None,
    annotate: bool | None,
    *,
    signed: bool,
) -> Axes:
    """Draw the cells group by group, with each group's name above its columns."""
    if groups is None:
        return _draw_cells(ax, values, labels, annotate, signed=signed)
    order, ends = _order(groups), groups.sizes.cumsum() - 0.5
    moved = tuple(position if labels is None else labels[position] for position in order.tolist())
    ax = _draw_cells(ax, values[np.ix_(order, order)], moved, annotate, signed=signed)
    if len(groups) <= _MOST_GROUPS:
        for draw_lines in (ax.hlines, ax.vlines):
            draw_lines(ends[:-1], -0.5, ends[-1], colors="0.2", linewidths=0.8)
        names, above = variable_names(groups.names, len(groups)), ax.secondary_xaxis("top")
        above.set_xticks(ends - groups.sizes / 2, names, fontsize=9, rotation=90 * (len(groups) > 5), **plain(*names))
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
    return ax


def _draw_cells(
    ax: Axes | None, values: FloatArray, labels: Labels | None, annotate: bool | None, *, signed: bool
) -> Axes:
    """Draw correlations or, if `signed`, changes."""
    dim, largest = len(values), float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
    limit, colours = (largest or 1.0, CHANGE_MAP) if signed else (max(1.0, largest), CORRELATION_MAP)
    if annotate and dim > 100:
        raise InputError(f"There is room to annotate 100 variables at most, got {dim}. Leave annotate out.")
    ax, block = flat_axes(ax, 6.6, 5.6), math.ceil(dim / _MOST_CELLS)
    cells = values if block == 1 else _coarsened(values, block, extremes=signed)
    end = block * len(cells) - 0.5
    image = ax.imshow(cells, colours, vmin=-limit, vmax=limit, origin="upper", extent=(-0.5, end, end, -0.5))
    image.set_interpolation("nearest" if dim <= 200 else "auto")
    # With a fixed aspect, Matplotlib's layout engines cut off labels. So the cells fill the axes.
    ax.set(xlim=(-0.5, dim - 0.5), ylim=(dim - 0.5, -0.5), aspect="auto")
    colour_bar(ax, image, "change" if signed else "correlation")
    ax.grid(False)
    ax.spines[:].set_color("0.8")
    ax.tick_params(length=0)

    side_points = float(min(ax.bbox.size)) * 72 / ax.figure.dpi  # Before any layout engine has moved the axes.
    cell_points = 0.85 * side_points / dim
    if labels is not None or dim <= _MOST_ANNOTATED:
        step = math.ceil(5.5 / cell_points)
        names = variable_names(labels, dim)[::step]
        look = {"fontsize": min(10, 0.95 * step * cell_points), **plain(*names)}
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if dim <= 20 else {"rotation": 90}
        ax.set_xticks(range(0, dim, step), names, **look, **(slant if max(map(len, names)) > 2 or dim > 20 else {}))
        ax.set_yticks(range(0, dim, step), names, **look)
    else:
        ax.locator_params(integer=True, nbins=6)
    if annotate or (annotate is None and dim <= _MOST_ANNOTATED):
        places = np.argwhere(values != 0 if signed else np.ones((dim, dim))).tolist()
        numbers = [_number(values[i, j], limit, signed) for i, j in places]
        size = min(10, cell_points / (0.3 + 0.62 * max(map(len, numbers), default=1)))
        for (i, j), number in zip(places, numbers, strict=True):
            ink = "white" if abs(values[i, j]) > 0.6 * limit else "black"
            ax.text(j, i, number, color=ink, fontsize=size, ha="center", va="center", usetex=False, in_layout=False)
    return ax


def _number(value: float, limit: float, signed: bool) -> str:
    """Write a value in few characters. Only an exact whole number loses its decimals, so 0 means zero."""
    if math.isnan(value):
        return "?"
    sign, decimals = "+" if signed else "-", max(2, 1 - math.floor(math.log10(limit)))
    if decimals > 4 or limit >= 100:
        text = f"{value:{sign}.0e}"
    else:
        text = f"{value:{sign}.{0 if value == round(value) else decimals}f}"
    return (text.replace("0.", ".", 1) if abs(value) < 1 else text).replace("-", "−")


def _coarsened(values: FloatArray, block: int, *, extremes: bool) -> FloatArray:
    """Reduce each square of cells to its mean, or to its value furthest from zero. A gap takes its whole square."""
    starts = np.arange(0, len(values), block)

    def reduced(function: np.ufunc) -> FloatArray:
        rows = np.array([function.reduce(values[start : start + block]) for start in starts])
        return np.asarray(function.reduceat(rows, starts, axis=1))

    if extremes:
        highest, lowest = reduced(np.maximum), reduced(np.minimum)
        return np.where(highest >= -lowest, highest, lowest)
    sizes = np.diff(starts, append=len(values))
    return np.asarray(reduced(np.add) / np.outer(sizes, sizes))


def _outline(ax: Axes, marked: BoolArray) -> None:
    """Draw the border of the marked region, as one path of the sides between a marked and an unmarked cell."""
    padded = np.pad(marked, 1)
    rows, columns = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    x, y = [np.add.outer(columns, [-0.5, 0.5, np.nan])], [np.add.outer(rows, [-0.5, -0.5, np.nan])]
    rows, columns = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    x, y = [*x, np.add.outer(columns, [-0.5, -0.5, np.nan])], [*y, np.add.outer(rows, [-0.5, 0.5, np.nan])]
    width = min(2.0, max(0.2, 40 / len(marked)))
    ax.plot(np.concatenate(x).ravel(), np.concatenate(y).ravel(), "k", linewidth=width, clip_on=False, zorder=3)
