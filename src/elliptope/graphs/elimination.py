"""Orders in which a Cholesky factor keeps a graph's zeros."""

import numpy as np

from elliptope.core.types import BoolArray, IntArray


def perfect_order(adjacency: BoolArray) -> IntArray | None:
    """Return an order in which each node's earlier neighbours form a clique, or None if the graph is not chordal.

    This is maximum cardinality search (Tarjan and Yannakakis 1984), in O(p²). The reverse of the
    result is a perfect elimination order. The diagonal of `adjacency` must be False.
    """
    dim = len(adjacency)
    order = np.empty(dim, dtype=np.int64)
    visited_neighbours = np.zeros(dim, dtype=np.int64)
    for step in range(dim):
        node = order[step] = visited_neighbours.argmax()
        visited_neighbours[node] = -dim  # Too low for its neighbours to lift it back to zero.
        visited_neighbours += adjacency[node]

    # By induction, it is enough that a node's last earlier neighbour is joined to all its other earlier ones.
    earlier = np.tril(adjacency[order][:, order])
    last = dim - 1 - earlier[:, ::-1].argmax(axis=1)
    uncovered = earlier & ~earlier[last]
    uncovered[np.arange(dim), last] = False
    return None if uncovered.any() else order
