"""Random vectors, each made orthogonal to those of its non-neighbours."""

import numpy as np

from elliptope.core.types import FloatArray
from elliptope.distributions.conditioning.orthogonal import Orthogonal
from elliptope.distributions.engine.on_graph import OnGraph
from elliptope.graphs.adjacency import GraphLike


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

    _sampler: Orthogonal

    def __init__(self, graph: GraphLike) -> None:
        super().__init__(graph)
        self._set(_sampler=Orthogonal(start=np.eye(self.dim), free=self.graph.copy(), eta=0.5))

    @property
    def _block_size(self) -> int:
        return min(super()._block_size, self._sampler.block_size)

    def _draw_matrices(self, rng: np.random.Generator, out: FloatArray) -> None:
        self._sampler.draw(rng, out)
