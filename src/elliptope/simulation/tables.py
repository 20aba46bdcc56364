"""Turn latent variates into margins, through tables of polynomials in place of SciPy's slow functions.

The line is folded onto (-1, 1) by x = t / (c + |t|) and cut into equal cells. Each cell's polynomial is
checked against the true curve at both its ends, where an interpolant is worst. A cell that fails, as the
outermost ones and any with a kink do, is not used: its variates go to the true curve.
"""

import math
from collections.abc import Sequence

import numpy as np

from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.runtime.jit import kernel
from elliptope.runtime.threads import run_tasks
from elliptope.simulation.copula import Latent
from elliptope.simulation.margins import Margin

_CELLS, _TERMS = 128, 8
_FOLD = 2.0  # c. Half of the cells lie within this distance of 0.
_TOLERANCE = 1e-11  # Relative to the values in the cell.
_LOW, _HIGH = _TERMS, _TERMS + 1  # After its coefficients, a cell holds its values at both ends.
_FEWEST_TABULATED = 2 * _CELLS * _TERMS  # With fewer variates, a table costs more than it saves.
_ENTRIES_PER_TASK, _FEWEST_ROWS = 2**16, 256

_NODES = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_NODES)).T
_FOLDED = (2 * np.arange(1, _CELLS - 1)[:, None] + 1 + np.append(_NODES, [-1, 1])) / _CELLS - 1
"""For each inner cell, Chebyshev's nodes and then its two ends."""


def apply_margins(margins: Sequence[Margin], latent: Latent, rows: FloatArray, workers: int | None) -> None:
    """Replace each column of latent variates by its margin's values."""
    distinct = list(dict.fromkeys(margins))
    # All margins with steps have the same curve: the latent distribution function.
    keys = [margin if margin.continuous else None for margin in margins]
    owners = dict(zip(keys, margins, strict=True))
    missed = np.ones(rows.shape, bool)
    if rows.size >= _FEWEST_TABULATED * len(owners):
        tails = latent.tails(_FOLD * _FOLDED / (1 - np.abs(_FOLDED)))
        tables = np.stack([_tabulate(margin.curve(*tails)) for margin in owners.values()])
        place = {key: index for index, key in enumerate(owners)}
        which, step = np.array([place[key] for key in keys]), max(_ENTRIES_PER_TASK // len(keys), _FEWEST_ROWS)

        def look_up(task: int) -> None:
            part = slice(task * step, (task + 1) * step)
            _look_up(tables, which, rows[part], missed[part])

        run_tasks(look_up, -(-len(rows) // step), workers)

    # A call to SciPy is costly however small, so each margin gets all its misses at once.
    places = np.flatnonzero(missed)
    number = {margin: index for index, margin in enumerate(distinct)}
    kinds = np.array([number[margin] for margin in margins])[places % len(margins)]
    flat, order = rows.reshape(-1), np.argsort(kinds, kind="stable")
    cuts = np.searchsorted(kinds[order], np.arange(1, len(distinct)))
    for margin, chosen in zip(distinct, np.split(places[order], cuts), strict=True):
        if len(chosen):
            flat[chosen] = margin.curve(*latent.tails(flat[chosen]))
    for column, margin in enumerate(margins):
        if not margin.continuous:
            rows[:, column] = margin.finish(rows[:, column])


def _tabulate(values: FloatArray) -> FloatArray:
    table = np.full((_CELLS, _TERMS + 2), np.nan)
    with np.errstate(all="ignore"):
        low, ends = values[:, _LOW, None], values[:, _LOW:]
        coefficients = (values[:, :_TERMS] - low) @ _TO_COEFFICIENTS
        coefficients[:, -1:] += low
        errors = np.abs(coefficients @ np.vander([-1.0, 1.0], _TERMS).T - ends).max(axis=1)
        good = errors <= _TOLERANCE * np.abs(ends).max(axis=1)
    table[1:-1][good] = np.hstack([coefficients, ends])[good]
    return table


@kernel
def _look_up(tables: FloatArray, which: IntArray, rows: FloatArray, missed: BoolArray) -> None:
    for j in range(rows.shape[1]):
        table = tables[which[j]]
        for i in range(len(rows)):
            position = (rows[i, j] / (_FOLD + abs(rows[i, j])) + 1) * (_CELLS / 2)
            cell = np.uint64(min(max(int(position), 0), _CELLS - 1))
            x = 2 * (position - cell) - 1
            value = table[cell, 0]
            for k in range(1, _TERMS):
                value = value * x + table[cell, k]
            if not math.isnan(value):
                # Staying between the cell's ends keeps every value inside the margin's support.
                rows[i, j], missed[i, j] = min(max(value, table[cell, _LOW]), table[cell, _HIGH]), False
