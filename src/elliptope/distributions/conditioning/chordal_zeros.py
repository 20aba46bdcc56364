"""LKJ conditioned on the zeros of a chordal graph, exactly."""

import math

import numpy as np

from elliptope.core.types import BoolArray, FloatArray, IntArray
from elliptope.distributions.engine.factored import FactoredDistribution
from elliptope.distributions.engine.variates import chi
from elliptope.runtime.jit import kernel


class ChordalZeros(FactoredDistribution):
    """In a perfect elimination order, the Cholesky factor has the graph's zeros and independent rows.

    Row v holds normals at its earlier neighbours and a chi variate with (later neighbours + 2 eta)
    degrees of freedom, scaled to length 1.
    """

    _rows: IntArray
    _earlier: BoolArray
    _shapes: FloatArray
    _columns: IntArray
    _counts: IntArray

    def __init__(self, adjacency: BoolArray, perfect_order: IntArray, eta: float) -> None:
        super().__init__(len(adjacency))
        order = perfect_order[::-1]
        earlier = np.tril(adjacency[order][:, order])
        self._set(_rows=np.argsort(order), _earlier=earlier, _shapes=eta + earlier.sum(axis=0) / 2)
        self._set(_columns=earlier.nonzero()[1].astype(np.uint32), _counts=earlier.sum(axis=1))

    def _draw_factors(self, rng: np.random.Generator, out: FloatArray) -> IntArray:
        out[...] = 0
        _sparse_rows(rng, self._shapes, self._counts, self._columns, out, np.empty(self.dim))
        return self._rows

    def log_volume(self) -> float:
        """Return the log of the integral of det^(eta - 1) over the edges' entries."""
        from scipy.special import betaln

        # A row's ball is integrated one entry at a time.
        place_in_row = np.cumsum(self._earlier, axis=1)[self._earlier] - 1
        return float(betaln(0.5, np.repeat(self._shapes, self._counts) + place_in_row / 2).sum())

    def var(self) -> FloatArray:
        squares = (self._earlier + np.diag(2 * self._shapes)) / (self._counts + 2 * self._shapes)[:, None]
        variances = squares @ squares.T  # Signs are symmetric, so the cross terms of (LL')² have mean zero.
        np.fill_diagonal(variances, 0)
        return np.asarray(variances[np.ix_(self._rows, self._rows)])


@kernel
def _sparse_rows(
    rng: np.random.Generator,
    shapes: FloatArray,
    counts: IntArray,
    columns: IntArray,
    out: FloatArray,
    normals: FloatArray,
) -> None:
    for n in range(len(out)):
        entry = np.uint64(0)
        for i in range(len(shapes)):
            last = chi(rng, shapes[i]) if counts[i] else 1.0
            squares = last * last
            for a in range(counts[i]):
                normals[a] = rng.standard_normal()
                squares += normals[a] * normals[a]
            scale = 1 / math.sqrt(squares)
            for a in range(counts[i]):
                out[n, i, columns[entry]] = scale * normals[a]
                entry += np.uint64(1)
            out[n, i, i] = scale * last
