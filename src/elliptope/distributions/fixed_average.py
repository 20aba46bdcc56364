"""LKJ conditioned on its weighted average correlation.

The weighted unit vectors behind a matrix and their sum, of length s, close a polygon. Its sides are
taken in ascending order with s among them, which keeps the rejection rate of the bridge bounded.
"""

import math
from typing import Any

import numpy as np

from elliptope.core.checks import is_ordered
from elliptope.core.errors import InputError
from elliptope.core.labels import Matrix
from elliptope.core.types import Dim, FloatArray, IntArray, VectorLike
from elliptope.distributions.engine.averaged import AveragedDistribution
from elliptope.distributions.engine.variates import as_shape
from elliptope.distributions.polygon.bridge import draw_angles
from elliptope.distributions.polygon.partial_sums import WEIGHT, rows_from_steps
from elliptope.distributions.polygon.walks import LEAD, LONGEST, SLACK
from elliptope.runtime.jit import kernel

_LARGEST_ETA = 1e9


class FixedAverage(AveragedDistribution):
    """`LKJ` conditioned exactly on its weighted average correlation.

    At ``eta=1`` this is uniform over all correlation matrices with that average. Draws are exact and
    independent, and have the average within 1e-12. One costs an LKJ draw and about p^1.5 more variates.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    average : float or pair of float
        The value of `average_correlation` for every draw, within `average_bounds`. With
        ``(low, high)``, each draw has its own average, uniform on that interval.
    weights : array_like, Series or dict, optional
        A positive weight per variable. Equal by default.
    eta : float
        The density is proportional to ``det(C) ** (eta - 1)``. At most 1e9.

    Raises
    ------
    InfeasibleError
        If no correlation matrix has that average. The message gives the range.

    Examples
    --------
    >>> from elliptope import average_correlation
    >>> average_correlation(FixedAverage(50, 0.4).sample(3, rng=1)).round(12)
    array([0.4, 0.4, 0.4])
    """

    average: float | tuple[float, float]
    eta: float
    _ascending: FloatArray
    _rows: IntArray | None
    _parameter_names = ("average", "weights", "eta")

    def __init__(
        self, dim: Dim, average: float | tuple[float, float], *, weights: VectorLike | None = None, eta: float = 1.0
    ) -> None:
        super().__init__(dim, weights)
        eta = as_shape(eta, "eta")
        if eta > _LARGEST_ETA:
            raise InputError(f"eta must be at most {_LARGEST_ETA:g} for a fixed average, got {eta:g}.")
        order = np.argsort(self._weighting.weights, kind="stable")
        self._set(
            average=self._as_average(average),
            eta=eta,
            _ascending=self._weighting.weights[order],
            _rows=np.argsort(order) if (np.diff(order) < 0).any() else None,
        )

    def _as_average(self, average: Any) -> float | tuple[float, float]:
        if not is_ordered(average):
            return self._weighting.attainable(average)
        ends = [self._weighting.attainable(end) for end in average]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise InputError(f"average must be a number or a pair (low, high) with low <= high, got {average!r}.")
        return ends[0], ends[1]

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray | None:
        count = len(out)
        averages = rng.uniform(*self.average, count) if isinstance(self.average, tuple) else np.array([self.average])
        self._draw_given(rng, averages, out)
        return self._rows

    def _draw_given(self, rng: np.random.Generator, averages: FloatArray, out: FloatArray) -> None:
        """Draw factors in ascending order of weight, given one average for all or one for each."""
        sides, closures, places = self._polygons(averages)
        steps = np.empty((len(out), self.dim, 3))
        steps[:, :, WEIGHT] = sides
        draw_angles(rng, self.eta, closures, steps)
        directions = rows_from_steps(rng, self.eta, steps, out)
        if places.min() < self.dim:
            _swap_sum_for_longest(places, directions, out)

    def _polygons(self, averages: FloatArray) -> tuple[FloatArray, FloatArray, IntArray]:
        """Return, for each average, the p shortest sides, how the longest closes them, and the place of s."""
        weighting, ascending = self._weighting, self._ascending
        length, excess = weighting.length(averages)
        least = max(1 - weighting.others, 0)
        # A side of length 0 has no direction. This floor moves the average by 1e-18 at most.
        side = np.maximum(length, 1e-9 * ascending[0])
        places = np.where(excess >= 0, self.dim, np.searchsorted(ascending[:-1], side))
        columns = np.arange(self.dim)
        sides = np.where(columns == places[:, None], side[:, None], ascending[columns - (columns > places[:, None])])

        closures = np.empty((len(averages), 3))
        closures[:, LONGEST] = np.maximum(side, 1)
        closures[:, LEAD] = np.where(places >= self.dim - 1, np.abs(excess), 1 - ascending[-2])
        above_lowest = weighting.cross * (averages - weighting.lowest) / (side + least)
        closures[:, SLACK] = np.where(
            excess >= 0,
            weighting.cross * (1 - averages) / (1 + weighting.others + length),
            above_lowest if weighting.others <= 1 else side + (weighting.others - 1),
        )
        return sides, closures, places

    def mean(self) -> Matrix:
        """Return the exact mean of each entry, which is known for equal weights."""
        return self._common_mean(float(np.mean(self.average)), exchangeable=True)


@kernel
def _swap_sum_for_longest(places: IntArray, directions: FloatArray, factors: FloatArray) -> None:
    """Drop the row that stands for s, append the side that closes the polygon, and restore the triangle.

    The rows after the dropped one reach one column too far, which Givens rotations undo.
    """
    dim = factors.shape[1]
    cosines, sines = np.empty(dim), np.empty(dim)
    for n in range(len(factors)):
        place = places[min(n, len(places) - 1)]
        for i in range(place, dim):
            source = factors[n, i + 1] if i < dim - 1 else directions[n]
            sign = 1.0 if i < dim - 1 else -1.0
            for j in range(place):
                factors[n, i, j] = sign * source[j]
            carried = sign * source[place]
            for j in range(place, i):
                entry = sign * source[j + 1]
                factors[n, i, j] = cosines[j] * carried + sines[j] * entry
                carried = cosines[j] * entry - sines[j] * carried
            beyond = source[i + 1] if i < dim - 1 else 0.0
            diagonal = factors[n, i, i] = math.sqrt(carried * carried + beyond * beyond)
            cosines[i], sines[i] = (carried / diagonal, beyond / diagonal) if diagonal > 1e-150 else (1.0, 0.0)
