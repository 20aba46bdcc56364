"""The likelihood of two or three variables, with its critical points and the path of Newton's iteration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm

from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray, MatrixLike
from elliptope.estimation.critical.naive_newton import NewtonPath, newton_raphson
from elliptope.estimation.critical.points import critical_points
from elliptope.estimation.likelihood import log_likelihoods
from elliptope.estimation.moments import single_moments
from elliptope.plot.canvas import COLOURS, colour_bar, flat_axes, open_frame
from elliptope.plot.inputs import Entries, as_entries, as_levels
from elliptope.plot.text import entry_name, legend, plain

_MARKERS = {"highest maximum": "*", "maximum": "^", "saddle": "X", "minimum": "v", "degenerate": "s"}
_MARKER_LOOK: dict[str, Any] = {"color": "white", "markeredgecolor": "black", "zorder": 4, "clip_on": False}


def likelihood(
    moments: MatrixLike,
    n: int,
    *,
    newton: bool = True,
    start: MatrixLike | None = None,
    entries: Entries | None = None,
    third: float | None = None,
    check_scale: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the log-likelihood with its critical points: a curve for two variables, a contour map for three.

    The map spans two entries, and at each place the third takes its most likely value. So every
    maximum that the map shows is a maximum of the likelihood. The critical points and Newton's path
    are projected onto it, whatever their third entry.

    Parameters
    ----------
    moments, n, check_scale
        As in `fit_moments`, for one matrix.
    newton : bool
        Show the path of `newton_raphson`.
    start : array_like or DataFrame, optional
        Where that path starts. By default, at the sample correlation.
    entries : two pairs of variables, optional
        The entries on the axes, for three variables. By default, the two in the first row.
    third : float, optional
        Hold the third entry at this value instead. The map is then blank where the matrix is invalid.
    ax : Axes, optional

    References
    ----------
    Święchowicz and Xiang, Numerical methods for estimating correlation coefficient of trivariate Gaussians, figure 3.

    Examples
    --------
    >>> import numpy as np, elliptope as el
    >>> ax = el.plot.likelihood(np.array([[1, 2], [2, 6]]) / 17, 17)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['highest maximum', 'maximum', 'minimum', 'Newton: start', 'Newton: ends at a lower maximum']
    """
    checked = single_moments(moments, n, check_scale)
    [values], labels = checked.stack, checked.labels
    if len(values) not in (2, 3):
        raise InputError(f"The likelihood can be drawn for 2 or 3 variables, got {len(values)}. Choose some of them.")
    if len(values) == 2 and not (entries is None and third is None):
        raise InputError("entries and third apply to three variables, and there are two. Leave them out.")
    pairs = [(0, 1), (0, 2)] if entries is None else as_entries(entries, 3, labels)
    if len(pairs) != 2 or set(pairs[0]) == set(pairs[1]):
        raise InputError(f"entries must be two different pairs of variables, got {entries!r}.")
    held = None if third is None else as_levels(third, "third", -0.999, 0.999)
    if held is not None and len(held) != 1:
        raise InputError(f"third must be one number, got {third!r}.")
    points = critical_points(moments, n, check_scale=check_scale).points
    run = newton_raphson(moments, n, start, check_scale=check_scale) if newton else None
    matrices = np.array([np.asarray(point.matrix) for point in points]).reshape(-1, *values.shape)
    ax = flat_axes(ax, 6.4, 4.6 if len(values) == 2 else 5.8)

    def place(stack: FloatArray) -> tuple[FloatArray, FloatArray]:
        if len(values) == 2:
            return stack[:, 0, 1], np.nan_to_num(log_likelihoods(stack, values, checked.n), neginf=np.nan)
        return stack[:, pairs[0][0], pairs[0][1]], stack[:, pairs[1][0], pairs[1][1]]

    if len(values) == 2:
        _draw_curve(ax, values, checked.n, matrices[:, 0, 1])
    else:
        [pivot] = set(pairs[0]) & set(pairs[1])
        order = [pivot, sum(pairs[0]) - pivot, sum(pairs[1]) - pivot]
        _draw_map(ax, values[np.ix_(order, order)], checked.n, place(matrices), held[0] if held else None)
        name = entry_name(labels, pairs[1])
        ax.set_ylabel(name, **plain(name))
    name = entry_name(labels, pairs[0])
    ax.set_xlabel(name, **plain(name))

    best = max((point.loglik for point in points), default=-np.inf)
    kinds = np.array([_kind(point.kind, point.loglik, best) for point in points])
    keys: list[tuple[Artist, str]] = []
    for kind, marker in _MARKERS.items():
        if (chosen := kinds == kind).any():
            size = 15 if marker == "*" else 8
            keys.append((ax.plot(*place(matrices[chosen]), marker, markersize=size, **_MARKER_LOOK)[0], kind))
    if run is not None:
        x, y = place(run.path)
        [origin] = ax.plot(x[:1], y[:1], "o", color=COLOURS[1], markeredgecolor="black", zorder=3)
        [path] = ax.plot(x, y, ".-", color=COLOURS[1], linewidth=1.3)
        keys += [(origin, "Newton: start"), (path, f"Newton: {_ending(run, best)}")]
    if keys:
        legend(ax, keys, below=2)
    return ax


def _kind(kind: str, loglik: float, best: float) -> str:
    return "highest maximum" if kind == "maximum" and loglik >= best - 1e-9 * (1 + abs(best)) else kind


def _ending(run: NewtonPath[Any], best: float) -> str:
    endings = {
        "highest maximum": "ends at the highest maximum",
        "maximum": "ends at a lower maximum",
        "degenerate": "ends at a degenerate point",
        "not positive definite": "ends at an invalid matrix",
    }
    kind = _kind(run.outcome, run.loglik, best)
    return endings.get(kind, f"ends at a {kind}" if run.converged else kind)


def _grid(count: int, peaks: FloatArray) -> FloatArray:
    """Return points in (-1, 1) that crowd towards the ends, where the likelihood is steep, and include `peaks`."""
    return np.union1d(np.cos(np.linspace(0, np.pi, count + 2)[1:-1]), peaks)


def _draw_curve(ax: Axes, moments: FloatArray, n: int, critical: FloatArray) -> None:
    grid = _grid(800, critical)
    heights = log_likelihoods(np.eye(2) + grid[:, None, None] * (1 - np.eye(2)), moments, n)
    ax.plot(grid, heights, color=COLOURS[0], linewidth=2)
    top, bottom = heights.max(), min(heights[np.isin(grid, critical)].min(initial=np.inf), np.quantile(heights, 0.5))
    ax.set(
        xlim=(-1.03, 1.03), ylim=(bottom - 0.4 * (top - bottom), top + 0.1 * (top - bottom)), ylabel="log-likelihood"
    )
    open_frame(ax)


def _draw_map(ax: Axes, moments: FloatArray, n: int, critical: Sequence[FloatArray], third: float | None) -> None:
    x, y = np.meshgrid(_grid(141, critical[0]), _grid(141, critical[1]))
    heights = np.ma.masked_invalid(profile(moments, n, x, y, third))
    if heights.count() > 1 and heights.max() > heights.min():
        # The surface falls without bound towards the edge, so the levels follow its quantiles.
        shares = 1 - np.linspace(0.92, 0, 15) ** 2
        levels = np.unique(np.quantile(heights.compressed(), shares))
        colours = colormaps["cividis"]
        scale = BoundaryNorm(levels, colours.N, extend="min")
        filled = ax.contourf(x, y, heights, levels, cmap=colours, norm=scale, extend="min")
        quantity = "profile log-likelihood" if third is None else f"log-likelihood, third entry {third:g}"
        decimals = int(np.clip(1.5 - np.log10(levels[-1] - levels[max(-3, -len(levels))]), 0, 6))
        colour_bar(ax, filled, quantity, ticks=levels[::2], format=f"%.{decimals}f").minorticks_off()
    ax.set(xlim=(-1, 1), ylim=(-1, 1), xticks=np.linspace(-1, 1, 5), yticks=np.linspace(-1, 1, 5))


def profile(moments: FloatArray, n: int, x: FloatArray, y: FloatArray, third: float | None) -> FloatArray:
    """Return the log-likelihood at r01 = x and r02 = y, with r12 at `third` or else at its best. NaN means invalid.

    Given the first variable, the other two have the partial correlation w and standardised residuals with
    squares that sum to q and cross moment c. So the best w solves the bivariate cubic w³ - cw² + (q - 1)w - c = 0.
    """
    first, second = 1 - x**2, 1 - y**2
    root = np.sqrt(first * second)
    q = (moments[1, 1] - 2 * x * moments[0, 1] + x**2 * moments[0, 0]) / first
    q += (moments[2, 2] - 2 * y * moments[0, 2] + y**2 * moments[0, 0]) / second
    c = (moments[1, 2] - y * moments[0, 1] - x * moments[0, 2] + x * y * moments[0, 0]) / root
    if third is None:
        # The best w has the sign of c, and the cubic has just one root of that sign in (-1, 1).
        low, high, size = np.zeros(x.shape), np.ones(x.shape), np.abs(c)
        for _ in range(45):
            w = (low + high) / 2
            beyond = ((w - size) * w + q - 1) * w > size
            low, high = np.where(beyond, low, w), np.where(beyond, w, high)
        w = np.copysign(low, c)
    else:
        w = (third - x * y) / root
    room = np.where(np.abs(w) < 1, 1 - w**2, np.nan)
    return np.asarray(
        -n / 2 * (3 * np.log(2 * np.pi) + np.log(root**2 * room) + moments[0, 0] + (q - 2 * w * c) / room)
    )
