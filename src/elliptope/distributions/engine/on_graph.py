"""What the laws with a graph's zeros share."""

import numpy as np

from elliptope.core.labels import Matrix, with_labels
from elliptope.core.types import BoolArray
from elliptope.distributions.engine.base import Distribution
from elliptope.graphs.adjacency import GraphLike, as_adjacency


class OnGraph(Distribution):
    """A law that is zero off a graph's edges, and gives each entry and its negative the same chance.

    Attributes
    ----------
    graph : ndarray of bool
        The adjacency matrix, in the order of the draws' rows.
    """

    graph: BoolArray
    _parameter_names: tuple[str, ...] = ("graph",)

    def __init__(self, graph: GraphLike) -> None:
        adjacency, labels = as_adjacency(graph)
        super().__init__(labels or len(adjacency))
        self._set(graph=adjacency)

    def mean(self) -> Matrix:
        """Return the exact mean of each entry: the identity."""
        return with_labels(np.eye(self.dim), self.labels)
