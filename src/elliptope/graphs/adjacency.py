"""Turn a graph argument into a boolean adjacency matrix. NetworkX is never imported here."""

import numbers
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.labels import positions_of, split_matrix
from elliptope.core.matrices import first_entry
from elliptope.core.types import BoolArray, FloatArray, Graph, Labels, MatrixLike
from elliptope.runtime.memory import require_memory


@dataclass(frozen=True, eq=False)
class PlainGraph:
    """Stands for a NetworkX graph wherever one is taken, and spares a command the time to load that library."""

    nodes: Sequence[Hashable] | None
    """In the order of the rows. None for a table without labels, which is matched by position."""
    adjacency: BoolArray


GraphLike: TypeAlias = Graph | MatrixLike | PlainGraph
"""A NetworkX graph, or a symmetric 0/1 matrix."""


def as_adjacency(graph: Any) -> tuple[BoolArray, Labels | None]:
    """Return a new adjacency matrix, False on the diagonal, and the labels of its rows.

    Integer nodes are sorted and other nodes keep the graph's order. Nodes 0 to p - 1 are mere
    positions, so they give no labels. Weights and self-loops are ignored.
    """
    if _is_networkx(graph):
        graph = _from_networkx(graph)
    adjacency, labels = _in_order(graph) if isinstance(graph, PlainGraph) else _from_matrix(graph)
    np.fill_diagonal(adjacency, False)
    return adjacency, labels


def aligned_adjacency(graph: Any, dim: int, labels: Labels | None) -> BoolArray:
    """Return the adjacency matrix in the order of `dim` variables: by label if both sides have labels."""
    adjacency, own = as_adjacency(graph)
    positions = tuple(range(dim))
    has_nodes = _is_networkx(graph) or (isinstance(graph, PlainGraph) and graph.nodes is not None)
    if own is None and labels is not None and has_nodes and set(labels) == set(positions):
        own = tuple(range(len(adjacency)))
    if labels is None and own is not None and set(own) == set(positions):
        labels = positions
    if own is not None and labels is not None:
        order = positions_of(labels, own, "the graph")
        return adjacency[np.ix_(order, order)]
    if len(adjacency) != dim:
        raise InputError(
            f"The graph has {len(adjacency)} nodes, but there are {dim} variables. "
            "Give each variable a node, even one without edges."
        )
    return adjacency


def _is_networkx(graph: object) -> TypeGuard[Graph]:
    return "networkx" in sys.modules and isinstance(graph, sys.modules["networkx"].Graph)


def require_room(dim: int) -> None:
    require_memory(8 * dim**2, f"One matrix for a graph of {dim} nodes", "Use a smaller graph.")


def _from_networkx(graph: Graph) -> PlainGraph:
    if graph.is_directed():
        raise InputError("The graph is directed, but correlation has no direction. Pass graph.to_undirected().")
    nodes = list(graph)
    if not nodes:
        raise InputError("The graph has no nodes. Give it one for each variable.")
    require_room(len(nodes))
    position = {node: index for index, node in enumerate(nodes)}
    adjacency = np.zeros((len(nodes), len(nodes)), dtype=bool)
    for node, neighbours in graph.adjacency():
        adjacency[position[node]][np.fromiter(map(position.__getitem__, neighbours), np.intp)] = True
    return PlainGraph(nodes, adjacency)


def _in_order(graph: PlainGraph) -> tuple[BoolArray, Labels | None]:
    nodes: list[Any] = list(graph.nodes or range(len(graph.adjacency)))
    if not all(isinstance(node, numbers.Integral) for node in nodes):
        return graph.adjacency.copy(), tuple(nodes)
    order = sorted(range(len(nodes)), key=nodes.__getitem__)
    labels = tuple(int(nodes[index]) for index in order)
    return graph.adjacency.take(order, 0).take(order, 1), None if labels == tuple(range(len(nodes))) else labels


def _from_matrix(graph: Any) -> tuple[BoolArray, Labels | None]:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(graph):
        require_room(max(graph.shape))
        graph = graph.toarray()
    try:
        values, labels = split_matrix(graph, "graph")
    except InputError as error:
        raise InputError(f"{error} A graph is a networkx.Graph or a symmetric 0/1 matrix.") from error
    return nonzeros(values, labels), labels


def nonzeros(values: FloatArray, labels: Labels | None) -> BoolArray:
    """Return the adjacency matrix that a table of numbers stands for."""
    unknown = np.isnan(values)
    np.fill_diagonal(unknown, False)
    if unknown.any():
        raise InputError(f"The graph has no value at {first_entry(unknown, labels)[1]}. Write 1 for an edge, else 0.")
    adjacency = np.ascontiguousarray(values != 0)
    one_way = adjacency & ~adjacency.T
    if one_way.any():
        raise InputError(
            f"The graph is not symmetric: it has the edge {first_entry(one_way, labels)[1]} but not its mirror "
            "image. Correlation has no direction, so give both or neither."
        )
    return adjacency
