"""Put the sources of error together, into the sampling law of each correlation."""

from dataclasses import replace

import numpy as np

from elliptope.core.matrices import unit_diagonal
from elliptope.core.stacks import map_stack
from elliptope.core.types import BoolArray, FloatArray
from elliptope.estimation.copula.scores import Scores
from elliptope.estimation.gaussian.gaps import Patterns
from elliptope.estimation.model import Model, Spread
from elliptope.estimation.uncertainty import information
from elliptope.estimation.uncertainty.rows import (
    autocorrelation_factors,
    is_autocorrelated,
    is_heavy_tailed,
    tail_factors,
    unit_columns,
)
from elliptope.estimation.uncertainty.ties import tie_variances

_NEARLY_CONTINUOUS = 0.02
"""A column whose ties take less of its variance has the tails, and the noisy ranks, of a continuous one."""
_PIECE_ENTRIES = 2**20


def plain_spread(
    model: Model, matrices: FloatArray, moments: FloatArray, n: int, tables: FloatArray | None, serial: bool
) -> Spread:
    """Return the spread of a (k, p, p) stack of fits to complete tables without ties. A NaN fit is passed over."""
    unit, rows = np.ones(matrices.shape), np.full(matrices.shape, float(n))
    if model.estimator == "likelihood":
        # The variances of the scores tend to 1. While they fall short, the fit magnifies their correlations.
        variances = moments.diagonal(axis1=1, axis2=2)[..., None]
        with np.errstate(divide="ignore"):
            unit = 1 / (variances * variances.mT)
    elif model.unit_variances:
        unit = map_stack(information.with_known_variances, matrices, matrices.shape[1:])
    spread = Spread(matrices, unit, rows, _drag(matrices, n) if model.estimator == "scores" else 0.0)
    if tables is None:
        return spread
    fitted, widened = np.flatnonzero(~np.isnan(matrices[:, 0, 0])), set()
    for piece in np.array_split(fitted, max(1, min(len(fitted), tables.size // _PIECE_ENTRIES))):
        units, sizes = unit[piece], rows[piece]
        widened |= _widen(tables[piece], units, sizes, np.ones(tables.shape[-1], bool), serial)
        unit[piece], rows[piece] = units, sizes
    return replace(spread, widened=tuple(sorted(widened)))


def moments_spread(model: Model, matrix: FloatArray, n: int, serial: bool) -> Spread:
    """Return the spread of a fit to moments, on a graph."""
    return Spread(matrix, information.with_constraints(matrix, model, None), np.full(matrix.shape, float(n)))


def table_spread(
    model: Model,
    table: FloatArray,
    scores: Scores | None,
    moments: FloatArray,
    centre: FloatArray,
    df: float | None,
    serial: bool,
) -> Spread:
    """Return the spread of the fit to any one table of standardised values or scores."""
    n, dim = table.shape
    patterns = Patterns(table) if np.isnan(table).any() else None
    if patterns is None and model.unit_variances and model.edges is None:
        spread = plain_spread(model, centre[None], moments[None], n, table[None], serial)
        return replace(spread, centre=centre, unit=spread.unit[0], rows=spread.rows[0])
    unit, rows, drag = np.ones((dim, dim)), np.full((dim, dim), float(n)), 0.0 * centre
    if patterns is not None:
        rows = information.effective_rows(unit_diagonal(moments), patterns)
    continuous = np.ones(dim, bool)
    if scores is not None:
        unit, of_thresholds = tie_variances(scores, centre)
        of_thresholds *= np.maximum(0, 1 - rows / scores.counts[:, None])
        unit = unit + of_thresholds + of_thresholds.T
        continuous = scores.lost < _NEARLY_CONTINUOUS
        drag = _drag(centre, np.maximum(rows, 3)) * np.outer(continuous, continuous)
    if df is not None:
        unit = unit * _student_factor(centre, df)
        continuous = np.zeros(dim, bool)  # The model has the tails already.
    if model.edges is not None or model.unit_variances:
        exact = patterns if scores is None else None
        constrained = information.with_constraints(centre, model, exact)
        if scores is None:
            unit = constrained * rows / n
        else:  # The noise that ties and gaps add is taken to gain nothing from the graph.
            unit = np.where(constrained > 0, unit - (1 - constrained) * rows / n, 0)
        if model.precision:
            unit, rows = np.where(rows, unit, constrained), np.where(rows, rows, n)
    widened = _widen(table[None], unit[None], rows[None], continuous, serial)
    return Spread(centre, unit, rows, drag, tuple(sorted(widened)))


def _student_factor(matrix: FloatArray, df: float) -> FloatArray:
    return np.full(matrix.shape, (df + len(matrix) + 2) / (df + len(matrix)))


def _drag(r: FloatArray, rows: FloatArray | int) -> FloatArray:
    """Return the bias of atanh(r) toward zero, for normal scores. Fitted to simulations of 10 to 400 rows."""
    with np.errstate(divide="ignore"):
        return np.clip((np.log(rows) - 1) / (2 * rows) * r * np.abs(r) / np.sqrt(1 - r**2), -1, 1)


def _widen(tables: FloatArray, unit: FloatArray, rows: FloatArray, continuous: BoolArray, serial: bool) -> set[str]:
    """Allow, in place, for what a stack of tables shows. Return what that was."""
    columns, found = unit_columns(tables), set()
    for index in np.flatnonzero(is_autocorrelated(columns)) if serial else ():
        rows[index] /= autocorrelation_factors(columns[index])
        found.add("autocorrelation")
    columns = columns[..., continuous]
    for index in np.flatnonzero(is_heavy_tailed(columns)):
        factors = tail_factors(columns[index], ~np.isnan(tables[index][:, continuous]))
        unit[index][np.ix_(continuous, continuous)] *= factors
        found.add("heavy tails")
    return found
