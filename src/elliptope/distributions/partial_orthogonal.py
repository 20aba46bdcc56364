"""Random vectors, each made orthogonal to those of its non-neighbours."""

import numpy as np

from elliptope.core.types import BoolArray, FloatArray
from elliptope.distributions.conditioning.ellipsoid import (
    border,
    draw_change,
    factor_free_block,
    list_entries,
    shift_entry,
)
from elliptope.distributions.conditioning.row_sampler import RowSampler, Work
from elliptope.distributions.engine.on_graph import OnGraph
from elliptope.graphs.adjacency import GraphLike
from elliptope.runtime.jit import kernel


class PartialOrthogonal(OnGraph):
    """Inner products of random vectors after a partial Gram-Schmidt pass.

    Each node gets a standard normal vector of p coordinates. In the order of the nodes, each vector is
    made orthogonal to those of the earlier nodes that are *not* its neighbours, and scaled to length 1.
    The law depends on that order. The vectors are never formed: a draw costs O(p³ + Σ degree³).

    Parameters
    ----------
    graph : networkx.Graph or symmetric 0/1 matrix
        The pairs that may be correlated.

    References
    ----------
    Córdoba, Varando, Bielza and Larrañaga (2020), International Journal of Approximate Reasoning 125, 240-250.

    Examples
    --------
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> float(PartialOrthogonal(path).sample(rng=1)[0, 2])
    0.0
    """

    _sampler: RowSampler

    def __init__(self, graph: GraphLike) -> None:
        super().__init__(graph)
        self._set(_sampler=_Orthogonal(start=np.eye(self.dim), free=self.graph.copy(), eta=0.5))

    @property
    def _block_size(self) -> int:
        return min(super()._block_size, self._sampler.block_size)

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        self._sampler.draw(rng, out)


class _Orthogonal(RowSampler):
    """Vectors in p - 1 + 2 eta dimensions, each orthogonal to the earlier ones with which it has no free entry.

    They are never formed: each row is drawn in its ellipsoid, given the earlier rows.
    """

    def _advance(self, rng: np.random.Generator, work: Work) -> None:
        _add_rows(rng, self.eta, self.free, work)


@kernel
def _add_rows(rng: np.random.Generator, eta: float, free: BoolArray, work: Work) -> None:
    first, stop, stack, inverses, factor, vectors, places, status = work
    dim = stack.shape[1]
    slopes, change, added = vectors[0], vectors[1], vectors[2]
    for n in range(len(stack)):
        inverse = inverses[min(n, len(inverses) - 1)]
        for i in range(first, stop):
            for j in range(i):
                slopes[j] = 0.0
            row, count = stack[n, i], list_entries(free[i], i, places)
            slack = 1 + factor_free_block(inverse, slopes, places, count, factor, status)
            residual = draw_change(rng, eta + (dim - 1 - i) / 2, factor, count, slack, change) if count else 1.0
            for a in range(count):
                shift_entry(inverse, i, places[a], change[a], row, slopes)
                stack[n, places[a], i] = change[a]

            border(slopes, i, i, residual, added)
            for j in range(i if count else 0):
                weight = added[j]
                for k in range(i):
                    inverse[j, k] += weight * added[k]
            for j in range(i + 1):
                inverse[i, j] = inverse[j, i] = added[i] * added[j]
