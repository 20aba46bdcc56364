"""Walk a graph's adjacency matrix: its components, its cliques, and orders in which Cholesky keeps its zeros."""

from collections.abc import Iterator

import numpy as np

from elliptope.core.types import BoolArray, IntArray


def components(adjacency: BoolArray) -> Iterator[IntArray]:
    """Yield the nodes of each connected component. Each node but the first is joined to an earlier one."""
    unseen = np.ones(len(adjacency), dtype=bool)
    for root in range(len(adjacency)):
        if unseen[root]:
            members, unseen[root] = [root], False
            for node in members:
                reached = np.flatnonzero(adjacency[node] & unseen)
                unseen[reached] = False
                members += reached.tolist()
            yield np.array(members)


def _search_order(adjacency: BoolArray) -> IntArray:
    """Visit next the node with the most visited neighbours: maximum cardinality search (Tarjan and Yannakakis 1984)."""
    dim = len(adjacency)
    order = np.empty(dim, dtype=np.int64)
    visited_neighbours = np.zeros(dim, dtype=np.int64)
    for step in range(dim):
        node = order[step] = visited_neighbours.argmax()
        visited_neighbours[node] = -dim - 1  # Too low for its neighbours to lift it back to zero.
        visited_neighbours += adjacency[node]
    return order


def perfect_order(adjacency: BoolArray) -> IntArray | None:
    """Return an order in which each node's earlier neighbours form a clique, or None if the graph is not chordal.

    It takes O(p²). The reverse of the result is a perfect elimination order.
    """
    dim, order = len(adjacency), _search_order(adjacency)
    # By induction, it is enough that a node's last earlier neighbour is joined to all its other earlier ones.
    earlier = np.tril(adjacency[order][:, order], -1)
    last = dim - 1 - earlier[:, ::-1].argmax(axis=1)
    uncovered = earlier & ~earlier[last]
    uncovered[np.arange(dim), last] = False
    return None if uncovered.any() else order


def cliques(adjacency: BoolArray) -> Iterator[IntArray]:
    """Yield cliques of two or more nodes. In a chordal graph, these are all the maximal ones."""
    visited = np.zeros(len(adjacency), dtype=bool)
    members: list[int] = []
    for node in _search_order(adjacency).tolist():
        if adjacency[node, members].all():
            members.append(node)
        else:
            if len(members) > 1:
                yield np.array(members)
            candidates, members = visited & adjacency[node], [node]
            while candidates.any():
                members.append(int(candidates.argmax()))
                candidates &= adjacency[members[-1]]
                candidates[members[-1]] = False
        visited[node] = True
    if len(members) > 1:
        yield np.array(members)
