"""LKJ conditioned on its weighted average correlation.

The weighted unit vectors behind a matrix and their sum, of length s, close a polygon. Its sides are
taken in ascending order with s among them, which keeps the rejection rate of the bridge bounded.
"""

import math
from typing import Any

import numpy as np

from elliptope.core.checks import is_ordered
from elliptope.core.errors import InputError
from elliptope.core.groups import Groups, GroupsLike, as_groups
from elliptope.core.labels import Matrix, with_labels
from elliptope.core.linalg.factors import triangular_root
from elliptope.core.types import Dim, FloatArray, IntArray, Labels, MatrixLike, VectorLike
from elliptope.distributions.conditioning.group_sums import as_table, place_sums
from elliptope.distributions.conditioning.spin import Part, Spin
from elliptope.distributions.engine.averaged import AveragedDistribution
from elliptope.distributions.engine.variates import as_shape
from elliptope.distributions.lkj import LKJ
from elliptope.distributions.polygon.bridge import draw_angles
from elliptope.distributions.polygon.partial_sums import WEIGHT, rows_from_steps
from elliptope.distributions.polygon.walks import LEAD, LONGEST, SLACK
from elliptope.runtime.jit import kernel

_LARGEST_ETA = 1e9
_BLOCK_ENTRIES_PER_GROUP, _MOST_BLOCK_GROUPS = (
    2**16,
    16,
)  # Each group costs a block some calls, so blocks grow with them.


class FixedAverage(AveragedDistribution):
    """`LKJ` conditioned exactly on its weighted average correlation, or on a table of averages by group.

    At ``eta=1`` this is uniform over all correlation matrices with that average. Draws are exact and
    independent, and have the average within 1e-12. One costs an LKJ draw and about p^1.5 more variates.

    Parameters
    ----------
    dim : int or list of labels
        The number of variables.
    average : float, pair of float or table
        The value of `average_correlation` for every draw, within `average_bounds`. With
        ``(low, high)``, each draw has its own average, uniform on that interval.
        With `groups`, a table of the averages within each group and between each two. It is labelled
        by group, or else in the order in which the groups first appear. A cell with no pair of
        variables behind it, as within a group of one, is ignored.
    groups : list, Series or dict, optional
        Each variable's group, such as its sector.
    weights : array_like, Series or dict, optional
        A weight per variable, equal by default. It may be 0, or negative for a short position.
        The average then fixes `aggregate` for these weights.
    eta : float
        The density is proportional to ``det(C) ** (eta - 1)``. At most 1e9.

    Raises
    ------
    InfeasibleError
        If no correlation matrix has that average. The message gives the range, or names the groups at fault.

    Examples
    --------
    >>> from elliptope import average_correlation
    >>> average_correlation(FixedAverage(50, 0.4).sample(3, rng=1)).round(12)
    array([0.4, 0.4, 0.4])
    """

    average: float | tuple[float, float] | FloatArray
    groups: Labels | None
    eta: float
    _average: float | tuple[float, float]
    _spin: Spin | None = None
    _index: IntArray
    _signs: FloatArray | None
    _ascending: FloatArray
    _rows: IntArray | None
    _parameter_names = ("average", "groups", "weights", "eta")

    def __init__(
        self,
        dim: Dim,
        average: float | tuple[float, float] | MatrixLike,
        *,
        groups: GroupsLike | None = None,
        weights: VectorLike | None = None,
        eta: float = 1.0,
    ) -> None:
        super().__init__(dim, weights)
        eta = as_shape(eta, "eta")
        if eta > _LARGEST_ETA:
            raise InputError(f"eta must be at most {_LARGEST_ETA:g} for a fixed average, got {eta:g}.")
        self._set(eta=eta, groups=None)
        if (
            groups is not None
            and (average := self._set_groups(average, as_groups(groups, self.dim, self.labels))) is None
        ):
            return
        sizes = self._weighting.weights
        order = np.argsort(np.where(sizes > 0, sizes, np.inf), kind="stable")
        self._set(
            _average=self._as_average(average),
            _ascending=sizes[order[: np.count_nonzero(sizes)]],
            _signs=self._weighting.signs[order] if self._weighting.signs.min() < 0 else None,
            _rows=np.argsort(order) if (np.diff(order) < 0).any() else None,
        )
        if groups is None:
            self._set(average=self._average)

    def _set_groups(self, average: Any, groups: Groups) -> Any:
        """Plan the draws. If only one group has weight there is nothing to join, so return its average instead."""
        weights = self._weighting.signs * self._weighting.weights
        table = as_table(average, groups, weights)
        placed, axes = place_sums(table, groups, weights)
        self._set(average=table, groups=tuple(groups.names[k] for k in groups.index), _index=groups.index)
        if len(weighted := np.unique(groups.index[weights != 0])) == 1:
            return table[weighted[0], weighted[0]]

        def part(members: IntArray, group: int) -> Part:
            # This eta keeps the part in as many dimensions as the whole.
            size, eta = len(members), min(self.eta + (self.dim - len(members)) / 2, _LARGEST_ETA)
            fixed = group >= 0 and size > 1
            law = (
                FixedAverage(size, table[group, group], weights=weights[members], eta=eta) if fixed else LKJ(size, eta)
            )
            return Part(members, law, int(np.searchsorted(placed, group)) if group in placed else -1)

        parts = [part(groups.members[k][weights[groups.members[k]] != 0], k) for k in weighted]
        parts += [part(np.flatnonzero(weights == 0), -1)] if not weights.all() else []
        self._set(_spin=Spin(tuple(parts), np.ascontiguousarray(axes), weights, self.eta))
        return None

    @property
    def _block_size(self) -> int:
        if self._spin is None:
            return super()._block_size
        return max(1, _BLOCK_ENTRIES_PER_GROUP * min(len(self._spin.parts), _MOST_BLOCK_GROUPS) // self.dim**2)

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        if self._spin is None:
            super()._draw_matrices(rng, out)
        else:
            self._spin.draw(rng, out, roots=False)

    def _draw_cholesky(self, rng: np.random.Generator, out: FloatArray) -> None:
        if self._spin is None:
            super()._draw_cholesky(rng, out)
        else:
            self._spin.draw(rng, out, roots=True)
            out[...] = triangular_root(out)

    def _as_average(self, average: Any) -> float | tuple[float, float]:
        if not is_ordered(average):
            return self._weighting.attainable(average)
        ends = [self._weighting.attainable(end) for end in average]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise InputError(f"average must be a number or a pair (low, high) with low <= high, got {average!r}.")
        return ends[0], ends[1]

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray | None:
        count, size = len(out), len(self._ascending)
        averages = rng.uniform(*self._average, count) if isinstance(self._average, tuple) else np.array([self._average])
        if size == self.dim:
            self._draw_given(rng, averages, out)
        else:  # Variables without weight come last, and keep the rows that LKJ gives them.
            self._draw_given(rng, averages, weighted := np.empty((count, size, size)))
            LKJ(self.dim, self.eta)._draw_factors(rng, out)
            out[:, :size, :size] = weighted
        if self._signs is not None:
            out *= np.outer(self._signs, self._signs)
        return self._rows

    def _draw_given(self, rng: np.random.Generator, averages: FloatArray, out: FloatArray) -> None:
        """Draw the weighted variables' factors in ascending order of weight, given one average for all or for each."""
        size = len(self._ascending)
        eta = self.eta + (self.dim - size) / 2
        sides, closures, places = self._polygons(averages)
        steps = np.empty((len(out), size, 3))
        steps[:, :, WEIGHT] = sides
        draw_angles(rng, eta, closures, steps)
        directions = rows_from_steps(rng, eta, steps, out)
        if places.min() < size:
            _swap_sum_for_longest(places, directions, out)

    def _polygons(self, averages: FloatArray) -> tuple[FloatArray, FloatArray, IntArray]:
        """Return, for each average, the p shortest sides, how the longest closes them, and the place of s."""
        weighting, ascending = self._weighting, self._ascending
        length, excess = weighting.length(averages)
        least = max(1 - weighting.others, 0)
        # A side of length 0 has no direction. This floor moves no average, even between groups, by over 1e-13.
        side = np.maximum(length, 1e-13 * ascending[0])
        places = np.where(excess >= 0, len(ascending), np.searchsorted(ascending[:-1], side))
        columns = np.arange(len(ascending))
        sides = np.where(columns == places[:, None], side[:, None], ascending[columns - (columns > places[:, None])])

        closures = np.empty((len(averages), 3))
        closures[:, LONGEST] = np.maximum(side, 1)
        closures[:, LEAD] = np.where(places >= len(ascending) - 1, np.abs(excess), 1 - ascending[-2])
        above_lowest = weighting.cross * (averages - weighting.lowest) / (side + least)
        closures[:, SLACK] = np.where(
            excess >= 0,
            weighting.cross * (1 - averages) / (1 + weighting.others + length),
            above_lowest if weighting.others <= 1 else side + (weighting.others - 1),
        )
        return sides, closures, places

    def mean(self) -> Matrix:
        """Return the exact mean of each entry, which is known if the weights within each group are of one size."""
        if self._spin is None:
            return self._common_mean(float(np.mean(self._average)), exchangeable=True)
        sizes, signs = self._weighting.weights, self._weighting.signs
        if not sizes.all() or any(np.ptp(sizes[part.members]) for part in self._spin.parts):
            raise self._no_closed_form("mean")
        entries = np.asarray(self.average)[np.ix_(self._index, self._index)] * np.outer(signs, signs)
        np.fill_diagonal(entries, 1)
        return with_labels(entries, self.labels)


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
