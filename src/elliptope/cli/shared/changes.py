"""List and draw what a command changed in a matrix."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import elliptope as el

if TYPE_CHECKING:
    from elliptope.core.types import Frame

HIGH_CONDITION = 1e6
"""From here on, an inverse is so sensitive that a summary says how to lower the condition number."""


def largest_changes(before: "Frame", after: "Frame", count: int, *, filled: bool = False) -> list[dict[str, Any]]:
    """Return the `count` pairs that moved most, largest first. With `filled`, the gaps follow."""
    import numpy as np

    old, new, labels = before.to_numpy(), after.to_numpy(), before.columns.tolist()
    sizes = np.triu(np.abs(new - old), 1).ravel()
    moved = np.flatnonzero(sizes > 0)
    if len(moved) > count:
        moved = np.sort(moved[np.argpartition(-sizes[moved], count)[:count]])
    # Changes that differ only by rounding keep the order of the file.
    moved = moved[np.argsort(-(sizes[moved] / sizes[moved].max(initial=1e-300)).round(10), kind="stable")]
    rows, across = np.divmod(np.append(moved, np.flatnonzero(np.isnan(sizes) & filled)), len(old))
    return [
        {"first": labels[i], "second": labels[j], "before": was, "after": now, "change": now - was}
        for i, j, was, now in zip(rows, across, old[rows, across].tolist(), new[rows, across].tolist(), strict=True)
    ]


def condition_figure(condition: float) -> tuple[str, object]:
    return "condition number", condition if math.isfinite(condition) else "infinite: the result is singular"


def draw_changes(path: Path, before: "Frame", after: "Frame", title: str, groups: Any) -> None:
    from elliptope.cli.shared.figures import saved_figure, with_names

    gaps = before.isna().to_numpy()
    with saved_figure(path, 13, 5.6) as figure:
        left, right = figure.subplots(1, 2)
        el.plot.heatmap(with_names(after), highlight=gaps if gaps.any() else None, groups=groups, ax=left).set_title(
            title
        )
        el.plot.changes(with_names(before), with_names(after), groups=groups, ax=right).set_title("Changes")
