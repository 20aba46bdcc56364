"""The distribution of capital, or of a portfolio's risk, over draws."""

import numpy as np
from matplotlib.axes import Axes

from elliptope.core.checks import as_floats, as_real
from elliptope.core.errors import InputError
from elliptope.core.types import VectorLike
from elliptope.plot.canvas import COLOURS, flat_axes, open_frame
from elliptope.plot.text import legend

_MARKED = (0.05, 0.5, 0.95)
_MOST_BINS = 60
_CONSTANT = 1e-9  # A relative spread below this is rounding error.


def aggregates(values: VectorLike, *, reference: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw a histogram of the aggregates that `Distribution.aggregate` gives, with their median and 90% range.

    Parameters
    ----------
    values : array_like
        One aggregate for each draw.
    reference : float, optional
        Mark this value, such as the aggregate of your own matrix.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Examples
    --------
    >>> import elliptope as el
    >>> ax = aggregates(el.LKJ(3).aggregate([3, 4, 5], 1000, rng=1), reference=7)
    >>> ax.get_legend().get_texts()[-1].get_text()
    'input matrix: 7'
    """
    totals = as_floats(values, "values")
    if totals.ndim != 1 or not len(totals) or not np.isfinite(totals).all():
        raise InputError("values must be one finite number for each draw, as law.aggregate gives them.")
    marks = [(f"{level:.0%}", float(np.quantile(totals, level)), "0.3", ":") for level in _MARKED]
    if reference is not None:
        marks.append(("input matrix", as_real(reference, "reference"), COLOURS[1], "-"))
    ax = flat_axes(ax)
    if np.ptp(totals) > _CONSTANT * np.abs(totals).max():
        ax.hist(totals, bins=min(_MOST_BINS, int(np.sqrt(len(totals))) + 1), color=COLOURS[0], alpha=0.6)
    else:
        marks[: len(_MARKED)] = [("every draw", float(totals[0]), COLOURS[0], "--")]
    legend(ax, [(ax.axvline(x, color=colour, linestyle=dash), f"{name}: {x:.5g}") for name, x, colour, dash in marks])
    ax.set(xlabel="aggregate, √(w'Cw)", ylabel="draws")
    open_frame(ax)
    return ax
