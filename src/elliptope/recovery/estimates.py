"""Read a user's graph or matrix as a decision about each pair."""

from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np

from elliptope.core.labels import Matrix, in_order, split_matrix
from elliptope.core.matrices import require_finite
from elliptope.core.types import BoolArray, FloatArray, Labels
from elliptope.graphs.adjacency import aligned_adjacency
from elliptope.recovery.pairs import to_pairs


class InferredGraph(nx.Graph):  # type: ignore[type-arg]
    """A NetworkX graph that also remembers how its method ranked every pair, edge or not.

    Attributes
    ----------
    ranking : ndarray, DataFrame or None
        A symmetric matrix that is larger for a likelier edge. `score` takes the area under the ROC curve from it.
    """

    ranking: "Matrix | None" = None


def read_estimate(
    estimate: Any, dim: int, labels: Labels | None
) -> tuple[BoolArray, FloatArray | None, FloatArray | None]:
    """Return the edges, and their signed weights and ranking where it has any, in the order of `labels`."""
    found = to_pairs(aligned_adjacency(estimate, dim, labels))
    if isinstance(estimate, nx.Graph):
        return found, None, _ranking_of(estimate, labels)
    values, own = split_matrix(estimate.toarray() if hasattr(estimate, "toarray") else estimate, "The estimate")
    values = np.where(np.eye(dim, dtype=bool), 0, values)
    require_finite(values, "The estimate", own)
    weights = to_pairs(_reordered(np.where(np.abs(values) >= np.abs(values.T), values, values.T), own, labels))
    return (found, None, None) if np.array_equal(weights, found) else (found, weights, np.abs(weights))


def _ranking_of(graph: "nx.Graph[Any]", labels: Labels | None) -> FloatArray | None:
    if not isinstance(graph, InferredGraph) or graph.ranking is None:
        return None
    values, ranked = split_matrix(graph.ranking, "The ranking")
    if set(graph) != set(ranked or range(len(values))):
        return None  # The nodes have changed since.
    nodes = tuple(sorted(graph) if all(isinstance(node, Integral) for node in graph) else graph)
    return to_pairs(_reordered(_reordered(values, ranked, nodes), nodes, labels))


def _reordered(matrix: FloatArray, own: Labels | None, labels: Labels | None) -> FloatArray:
    """Align by label where both sides have the same ones, as `aligned_adjacency` does."""
    labels = labels or tuple(range(len(matrix)))
    return in_order(matrix, own, labels, "the estimate") if set(own or ()) == set(labels) else matrix
