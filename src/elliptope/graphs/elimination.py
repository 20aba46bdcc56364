"""Walk a graph's adjacency matrix: its components, its cliques, and orders in which Cholesky keeps its zeros."""

import heapq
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


def covering_cliques(dim: int, first: IntArray, second: IntArray, largest: int) -> list[list[int]] | None:
    """Return the maximal cliques of a chordal graph that holds these edges, or None if one has over `largest` nodes.

    The node with the fewest neighbours goes first, and its neighbours are joined to each other.
    """
    neighbours: list[set[int]] = [set() for _ in range(dim)]
    for i, j in zip(first.tolist(), second.tolist(), strict=True):
        neighbours[i].add(j)
        neighbours[j].add(i)
    waiting = sorted((len(others), node) for node, others in enumerate(neighbours))
    found, gone = [], [False] * dim
    while waiting:
        degree, node = heapq.heappop(waiting)
        if gone[node] or degree != len(neighbours[node]):
            continue
        if degree >= largest:
            return None
        clique = neighbours[node] | {node}
        found.append(sorted(clique))
        enclosed = {member for member in clique if neighbours[member] <= clique}
        staying = clique - enclosed
        for member in enclosed:
            gone[member] = True
        for member in staying:
            neighbours[member] |= staying
            neighbours[member] -= enclosed
            neighbours[member].discard(member)
            heapq.heappush(waiting, (len(neighbours[member]), member))
    return found
