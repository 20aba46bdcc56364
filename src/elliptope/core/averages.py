"""The weighted average correlation, the range that it can take, and the aggregate √(w'Cw)."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from elliptope.core.checks import as_real
from elliptope.core.errors import InfeasibleError, InputError
from elliptope.core.groups import Groups, GroupsLike, as_groups
from elliptope.core.labels import Matrix, align_vector, name_variables, split_dim, split_matrix, with_labels
from elliptope.core.matrices import as_unit_diagonal, eigenvalue_noise, require_finite
from elliptope.core.stacks import map_stack
from elliptope.core.types import Dim, FloatArray, Frame, Labels, MatrixLike, VectorLike

END_TOLERANCE = 5e-13
"""An average this close to an end of its range counts as that end."""
_WIDEST_WEIGHT_RATIO = 1e12


def as_weights(weights: VectorLike | None, dim: int, labels: Labels | None) -> FloatArray:
    """Return a weight per variable for an average, in the order of `labels`. None means equal weights."""
    if dim < 2:
        raise InputError("An average correlation needs at least 2 variables, and there is 1.")
    if weights is None:
        return np.ones(dim)
    values = as_exposures(weights, dim, labels)
    if len(sizes := np.abs(values[values != 0])) < 2:
        raise InputError(f"An average correlation needs at least 2 weights that are not 0, and there is {len(sizes)}.")
    if sizes.min() < sizes.max() / _WIDEST_WEIGHT_RATIO:
        raise InputError(
            f"weights run from {sizes.min():g} to {sizes.max():g} in size, and may differ by a factor of "
            f"{_WIDEST_WEIGHT_RATIO:g} at most. Raise the smallest, or make it 0."
        )
    return values


@dataclass(frozen=True, eq=False)
class Weighting:
    """Sums of the weights σ, arranged so that nothing cancels when one weight dominates.

    With unit vectors t behind the variables, the average correlation ρ fixes the length s of Σσt:
    s² = Σσ² + ρ Σ_{i≠j} σ_i σ_j. A negative weight counts by its size, with its vector reversed.
    """

    weights: FloatArray
    """Their sizes, scaled so that the largest is 1."""
    signs: FloatArray
    others: float
    """The sum of all weights but one largest."""
    other_squares: float
    cross: float
    """Σ_{i≠j} σ_i σ_j."""

    @classmethod
    def of(cls, weights: FloatArray) -> "Weighting":
        scaled = np.abs(weights) / np.abs(weights).max()
        ascending = np.sort(scaled)
        others = ascending[:-1]
        cross = 2 * float(ascending[1:] @ others.cumsum())
        return cls(scaled, np.where(weights < 0, -1.0, 1.0), float(others.sum()), float(others @ others), cross)

    @property
    def lowest(self) -> float:
        """The lowest average: where s is 0, or else where all others oppose the largest weight."""
        opposed = min(self.others, 1.0)
        return max(-1.0, (opposed * (opposed - 2) - self.other_squares) / self.cross)

    def attainable(self, average: Any) -> float:
        """Return the average as a float within its range, or raise with that range."""
        value = as_real(average, "average")
        if not self.lowest - END_TOLERANCE <= value <= 1 + END_TOLERANCE:
            weighted = "" if self.weights.min() == 1 else " with these weights"
            raise InfeasibleError(
                f"No correlation matrix has the average {value:.15g}. For {len(self.weights)} variables{weighted} "
                f"it must be at least {self.lowest:.15g} and at most 1.",
                (self.lowest, 1.0),
            )
        return self.lowest if value < self.lowest + END_TOLERANCE else 1.0 if value > 1 - END_TOLERANCE else value

    def length(self, average: Any) -> tuple[Any, Any]:
        """Return s and s - 1 for one or many averages, each to full relative accuracy."""
        length = np.sqrt(max(1 - self.others, 0) ** 2 + self.cross * (average - self.lowest))
        # s² - 1 in the form that is exact where it is small: when the largest weight dominates.
        return length, (self.other_squares + self.cross * average) / (length + 1) if self.others < 1 else length - 1

    def average(self, stack: FloatArray) -> FloatArray:
        """Return the weighted average off the diagonal of each matrix."""
        signed = self.signs * self.weights
        pairs = np.outer(signed, signed / self.cross)
        np.fill_diagonal(pairs, 0)
        # Summing row by row keeps the error far below 1e-12 for thousands of variables.
        return np.asarray(np.vecdot(stack, pairs) @ np.ones(len(pairs)))


@overload
def average_correlation(matrix: Frame, weights: VectorLike | None = None, *, groups: None = None) -> float: ...
@overload
def average_correlation(matrix: Frame, weights: VectorLike | None = None, *, groups: GroupsLike) -> Frame: ...
@overload
def average_correlation(
    matrix: MatrixLike, weights: VectorLike | None = None, *, groups: None = None
) -> float | FloatArray: ...
@overload
def average_correlation(matrix: MatrixLike, weights: VectorLike | None = None, *, groups: GroupsLike) -> Matrix: ...
def average_correlation(
    matrix: MatrixLike, weights: VectorLike | None = None, *, groups: GroupsLike | None = None
) -> float | Matrix:
    """Return the average off the diagonal, Σ σ_i σ_j C_ij / Σ abs(σ_i σ_j) over i ≠ j.

    Parameters
    ----------
    matrix : array_like or DataFrame
        One matrix, or a stack of them.
    weights : array_like, Series or dict, optional
        A weight σ per variable, such as its volatility or capital. Equal by default. With a negative
        weight, a short position, the variable's correlations count with their signs reversed.
    groups : list, Series or dict, optional
        Each variable's group. The result is then a table of the averages within each group and between
        each two, in the order in which the groups first appear. It has NaN where there is no pair to
        average, as within a group of one.

    Returns
    -------
    float, or an array for a stack
        With `groups`, a table for each matrix, which is a DataFrame if the matrix is one.

    Examples
    --------
    >>> round(average_correlation([[1, 0.2, 0.4], [0.2, 1, 0.9], [0.4, 0.9, 1]]), 12)
    0.5
    """
    values, labels = split_matrix(matrix, "matrix", stack=True)
    weighting = Weighting.of(as_weights(weights, values.shape[-1], labels))
    if groups is not None:
        found = as_groups(groups, values.shape[-1], labels)
        require_finite(values, "matrix", labels, "To fill the gaps of a matrix, use complete.")
        return with_labels(_group_averages(values, weighting, found), labels and found.names)
    with np.errstate(invalid="ignore"):
        averages = weighting.average(values)
    if not np.isfinite(averages).all():
        require_finite(values, "matrix", labels, "To fill the gaps of a matrix, use complete.")
    return averages if averages.ndim else float(averages)


def _group_averages(stack: FloatArray, weighting: Weighting, groups: Groups) -> FloatArray:
    members = (groups.index[:, None] == np.arange(len(groups))) * weighting.weights[:, None]
    signed, apart = members * weighting.signs[:, None], 1 - np.eye(len(members))
    # Leaving out the diagonal first avoids cancellation when one weight dominates.
    sums = map_stack(lambda piece: signed.T @ (piece * apart) @ signed, stack, (len(groups), len(groups)))
    totals = members.T @ apart @ members
    with np.errstate(invalid="ignore"):
        return np.asarray((sums + sums.mT) / (totals + totals.T))


def average_bounds(dim: Dim, weights: VectorLike | None = None) -> tuple[float, float]:
    """Return the lowest and the highest weighted average that a correlation matrix can have.

    The lowest is -1 / (p - 1) for equal weights. In general it is where the weighted sum of unit
    vectors has its least length, max(2 max σ - Σσ, 0).

    Examples
    --------
    >>> average_bounds(5)
    (-0.25, 1.0)
    """
    size, labels = split_dim(dim)
    if weights is None and size > 1:
        return -1 / (size - 1), 1.0
    return Weighting.of(as_weights(weights, size, labels)).lowest, 1.0


def as_exposures(weights: VectorLike, dim: int, labels: Labels | None) -> FloatArray:
    """Return one finite weight per variable, of any sign, in the order of `labels`."""
    values = align_vector(weights, "weights", dim, labels)
    if len(faults := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"weights must be finite, but variable {name_variables(labels, faults[:1].tolist())} "
            f"has {values[faults[0]]:g}. Give it a number, or 0 to leave it out."
        )
    return values


def aggregate_of(stack: FloatArray, weights: FloatArray) -> FloatArray:
    """Return √(w'Cw) for each matrix. A square below zero by more than rounding is refused."""
    scale = np.abs(weights).max() or 1.0
    scaled = weights / scale
    squares = np.vecdot(np.vecdot(stack, scaled), scaled)
    if squares.min(initial=0) < -eigenvalue_noise(len(scaled), np.abs(scaled).sum() ** 2):
        raise InputError(
            f"These weights have the negative variance {squares.min() * scale**2:.6g}, "
            "so the matrix is not a valid correlation matrix. Repair it with nearest first."
        )
    return np.asarray(scale * np.sqrt(np.maximum(squares, 0)))


@overload
def aggregate(matrix: Frame, weights: VectorLike) -> float: ...
@overload
def aggregate(matrix: MatrixLike, weights: VectorLike) -> float | FloatArray: ...
def aggregate(matrix: MatrixLike, weights: VectorLike) -> float | FloatArray:
    """Return √(w'Cw): the total of stand-alone capitals w, or the volatility of a portfolio.

    Parameters
    ----------
    matrix : array_like or DataFrame
        One correlation matrix, or a stack of them. It may be indefinite, as some regulatory tables
        are, as long as w'Cw is not negative.
    weights : array_like, Series or dict
        A number w per variable, such as its capital, or its position times its volatility.
        It may be zero or negative. Labelled weights are aligned with a labelled matrix.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> aggregate([[1, 0], [0, 1]], [3, 4])
    5.0
    """
    values, labels = as_unit_diagonal(matrix, "matrix", stack=True)
    totals = aggregate_of(values, as_exposures(weights, values.shape[-1], labels))
    return totals if totals.ndim else float(totals)
