"""The axes and the colours that all pictures share."""

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure

from elliptope.core.errors import InputError

CORRELATION_MAP = mpl.colormaps["RdBu_r"].with_extremes(bad="0.72")
CHANGE_MAP = mpl.colormaps["PuOr_r"].with_extremes(bad="0.72")
"""Two of ColorBrewer's colour-blind-safe diverging maps. Grey stands for an unknown entry."""

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's colour-blind-safe palette, without its yellow, which is faint on white."""
_DASHES = ("-", "--", ":", "-.")


def line_style(index: int) -> dict[str, Any]:
    """Return the look of one of several curves. Dashes tell them apart once the colours run out."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": _DASHES[turn % len(_DASHES)]}


def new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt  # Only here: a caller who brings axes needs no backend.

    return plt.figure(figsize=(width, height), layout="constrained")


def flat_axes(ax: object, width: float = 6.0, height: float = 4.0) -> Axes:
    """Return `ax`, or new axes on a figure of this many inches. Call it once the input has been checked."""
    if ax is None:
        return new_figure(width, height).add_subplot()
    if not isinstance(ax, Axes) or ax.name == "3d":
        raise InputError(f"ax must be one two-dimensional Matplotlib Axes, got {type(ax).__name__}.")
    return ax


def open_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, **options: Any) -> Colorbar:
    """Add a bar that is as tall as the axes, and belongs to them."""
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label, **options)
    bar.outline.set_visible(False)
    return bar
