"""The set of all 3 x 3 correlation matrices, drawn as a body in space."""

import itertools
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import LightSource, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection

from elliptope.core.checks import as_count, as_floats
from elliptope.core.errors import InputError
from elliptope.core.types import Dim, FloatArray, Numbers
from elliptope.plot.canvas import COLOURS, line_style, new_figure
from elliptope.plot.inputs import NamedDraws, as_levels, named_draws
from elliptope.plot.text import entry_name, legend, plain

_ROWS, _COLUMNS = np.triu_indices(3, 1)
_CORNERS = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]


def elliptope(
    draws: NamedDraws | None = None,
    *,
    averages: float | Numbers = (),
    slices: float | Numbers = (),
    labels: Dim | None = None,
    view: tuple[float, float] = (18, -32),
    max_points: int = 3000,
    ax: Axes3D | None = None,
) -> Axes3D:
    """Draw the body 1 + 2xyz - x² - y² - z² ≥ 0 of the valid entries of three variables, with draws inside it.

    Parameters
    ----------
    draws : array_like of shape (..., 3, 3), or a mapping from names to such arrays, optional
        Each matrix is a point. An invalid one lies outside the body.
    averages : float or list of floats
        Show the slices on which the average correlation has these values.
    slices : float or list of floats
        Show the horizontal slices on which the last entry has these values.
    labels : list, optional
        The names of the three variables.
    view : (elevation, azimuth)
        In degrees. ``(35.3, 45)`` looks straight at the slices of fixed average.
    max_points : int
        Show only this many of each stack's first draws.
    ax : Axes3D, optional
        Axes made with ``projection="3d"``.

    References
    ----------
    Van der Brug (2025), Generating random correlation matrices with constraints, figure 1.1.

    Examples
    --------
    >>> import elliptope as el
    >>> ax = el.plot.elliptope(el.FixedAverage(3, 0.4).sample(500, rng=1), averages=0.4)
    >>> ax.get_zlabel()
    'C(1, 2)'
    """
    clouds, labels = named_draws(np.eye(3) if draws is None else draws, labels)
    if sizes := [stack.shape[-1] for _, stack in clouds if stack.shape[-1] != 3]:
        raise InputError(f"Only 3 variables can be drawn in space, got {sizes[0]}. Choose three: draws[:, :3, :3].")
    planes = [
        (f"average {level:zg}", np.full(3, level), np.ones(3)) for level in as_levels(averages, "averages", -0.5, 1)
    ]
    planes += [
        (f"{entry_name(labels, (1, 2))} = {level:zg}", np.array([0, 0, level]), np.array([0.0, 0, 1]))
        for level in as_levels(slices, "slices", -1, 1)
    ]
    max_points, angles = as_count(max_points, "max_points", minimum=1), as_floats(view, "view")
    if angles.shape != (2,) or not np.isfinite(angles).all():
        raise InputError(f"view must be an elevation and an azimuth in degrees, got {view!r}.")
    if ax is None:
        ax = new_figure(6, 5.5).add_subplot(projection="3d")
    elif not isinstance(ax, Axes3D):
        raise InputError("ax must be three-dimensional. Make it with figure.add_subplot(projection='3d').")

    _draw_body(ax)
    keys: list[tuple[Artist, str]] = []
    for index, (name, centre, normal) in enumerate(planes):
        colour = line_style(index)["color"] if draws is None else "0.15"  # Colour is for the draws, if any.
        look: dict[str, Any] = {"facecolor": to_rgba(colour, 0.3 if draws is None else 0.03), "edgecolor": colour}
        ax.add_collection3d(Poly3DCollection([_section(centre, normal)], linewidth=0.9, **look))
        keys += [(Patch(**look), name)] * (draws is None)
    for index, (name, stack) in enumerate(clouds if draws is not None else []):
        colour, points = line_style(index)["color"], stack[:max_points, _ROWS, _COLUMNS]
        size = float(np.clip(70 / np.sqrt(len(points)), 1.8, 7))
        ax.plot(*points.T, "o", color=colour, markersize=size, markeredgewidth=0, alpha=min(1, 0.5 + size / 14))
        keys += [(Line2D([], [], color=colour, marker="o", linestyle=""), name)] * bool(name)
    if keys:
        legend(ax, keys, below=2 if len(keys) == 4 else 3, handletextpad=0.4)

    ax.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), zlim=(-1.1, 1.1))
    ax.set_box_aspect((1, 1, 1), zoom=0.93)
    ax.view_init(*angles)
    ax.grid(False)
    for axis, entry in zip((ax.xaxis, ax.yaxis, ax.zaxis), itertools.combinations(range(3), 2), strict=True):
        long = len(entry_name(labels, entry)) > 24
        name = entry_name(labels, entry, ",\n" if long else ", ")
        axis.set_ticks([-1, 0, 1])
        axis.set_tick_params(pad=-2, labelsize="small")
        axis.set_pane_color((0.5, 0.5, 0.5, 0.05))
        axis.line.set_color("0.6")
        axis.set_label_text(name, fontsize="x-small" if long else "medium", **plain(name))
        axis.labelpad = -2 if long else -5
    for corner, outward in [((0, 0), -1), ((1, 0), 1)]:  # Layout engines ignore 3D labels, so blanks hold their room.
        ax.annotate(" ", corner, (12 * outward, -4), xycoords="axes fraction", textcoords="offset points")
    return ax


def _draw_body(ax: Axes3D) -> None:
    # A singular matrix is three unit vectors in a plane, so the surface is (cos a, cos b, cos(a + b)).
    a, b = np.meshgrid(np.linspace(0, np.pi, 25), np.linspace(0, 2 * np.pi, 49))
    surface = np.stack([np.cos(a), np.cos(b), np.cos(a + b)], axis=-1)
    tiles = np.stack([surface[:-1, :-1], surface[1:, :-1], surface[1:, 1:], surface[:-1, 1:]], axis=2).reshape(-1, 4, 3)
    skin = Poly3DCollection(tiles, facecolors=COLOURS[5], shade=True, lightsource=LightSource(300, 50), linewidth=0)
    skin.set(alpha=0.07, antialiased=False)
    ax.computed_zorder = False  # The translucent skin goes first, so that it never veils a point.
    ax.add_collection3d(skin)
    ax.add_collection3d(Line3DCollection(surface[:, ::2].swapaxes(0, 1), colors="0.45", linewidths=0.3, alpha=0.45))
    ax.add_collection3d(Line3DCollection(list(itertools.combinations(_CORNERS, 2)), colors="0.35", linewidths=0.7))


def _section(centre: FloatArray, normal: FloatArray) -> FloatArray:
    """Return the outline of the slice through `centre`: C + tD stays valid up to t = -1 / λmin(C⁻¹D)."""
    turns = np.linspace(0, 2 * np.pi, 361)
    directions = np.column_stack([np.cos(turns), np.sin(turns)]) @ np.linalg.svd(normal[None]).Vh[1:]
    steps, middle = np.zeros((len(turns), 3, 3)), np.eye(3)
    steps[:, _ROWS, _COLUMNS] = steps[:, _COLUMNS, _ROWS] = directions
    middle[_ROWS, _COLUMNS] = middle[_COLUMNS, _ROWS] = centre * (1 - 1e-9)  # At an end of the range C is singular.
    whitener = np.linalg.inv(np.linalg.cholesky(middle))
    return np.asarray(centre - directions / np.linalg.eigvalsh(whitener @ steps @ whitener.T)[:, :1])
