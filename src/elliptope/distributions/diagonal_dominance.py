"""Random matrices on a graph that are valid because their diagonal dominates."""

import math

import numpy as np

from elliptope.core.types import FloatArray, IntArray
from elliptope.distributions.engine.on_graph import OnGraph
from elliptope.graphs.adjacency import GraphLike
from elliptope.runtime.jit import kernel


class DiagonalDominance(OnGraph):
    """Random entries on a graph's edges, scaled down until the diagonal dominates.

    Each edge gets a weight w, uniform on (-1, 1). Node i gets the diagonal d_i = Σ_j abs(w_ij) + u_i,
    with u_i uniform on (0, 1), and the result is w_ij / √(d_i d_j). Gershgorin's theorem makes it
    positive definite. Its correlations are small: about 1 / degree. A draw costs O(p²).

    Parameters
    ----------
    graph : networkx.Graph or symmetric 0/1 matrix
        The pairs that may be correlated.

    References
    ----------
    Fakhar, Polisano, Gannaz and Achard (2025), who compare their projection with it.

    Examples
    --------
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> float(DiagonalDominance(path).sample(rng=1)[0, 2])
    0.0
    """

    _edges: IntArray

    def __init__(self, graph: GraphLike) -> None:
        super().__init__(graph)
        self._set(_edges=np.argwhere(np.tril(self.graph)).astype(np.uint32))

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        out[...] = 0
        _fill_edges(rng, self._edges, out, np.empty(len(self._edges)), np.empty(self.dim))


@kernel
def _fill_edges(
    rng: np.random.Generator, edges: IntArray, out: FloatArray, weights: FloatArray, diagonal: FloatArray
) -> None:
    for n in range(len(out)):
        for i in range(len(diagonal)):
            diagonal[i] = 1 - rng.random()
        for e in range(len(edges)):
            weights[e] = 2 * rng.random() - 1
            diagonal[edges[e, 0]] += abs(weights[e])
            diagonal[edges[e, 1]] += abs(weights[e])
        for i in range(len(diagonal)):
            diagonal[i], out[n, i, i] = 1 / math.sqrt(diagonal[i]), 1.0
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            out[n, i, j] = out[n, j, i] = weights[e] * diagonal[i] * diagonal[j]
